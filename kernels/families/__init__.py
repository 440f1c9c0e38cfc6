"""One file a family, each with the `emit`, `tally` and `settle` kernels that `structures.Part` describes.

A family is reached through pointers, so it is compiled only when a model uses it.
"""
