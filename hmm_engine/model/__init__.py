"""What a model is: its specification, its parameters and their constraints, and how it reads a panel."""
