"""One file for each kind of chain, with the kernels that `structures.Chain` holds.

They are reached through pointers, so a model compiles only its own. `logits` gives probabilities that depend on
covariates, and `rates`, by `exponential`, those of continuous time. `durations` has its laws in `stays` and its
recursions in `semi_markov`. `stationary` gives the start that a chain implies.
"""
