"""Compiled hidden Markov model kernels: arrays in, arrays out. docs/architecture.md has the map."""
