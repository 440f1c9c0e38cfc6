"""The hidden chain: which moves it allows, and the blocks that give their probabilities."""
