"""One file for each kind of chain, with the `forward` and `backward` kernels that `structures.Chain` holds.

They are reached through pointers, so a model compiles only its own. `logits` gives probabilities that depend on
covariates, and `stationary` the start that a matrix implies.
"""
