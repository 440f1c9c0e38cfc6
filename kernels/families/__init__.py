"""One file a family. It needs one kernel, `density`, which `general` turns into what `structures.Part` describes.

A family that has been tuned supplies `emit`, `tally` and `exact_step` itself. `quantile(share, parameters, constants)`
lets `sampling` draw from it step by step. All are reached through pointers, so a model compiles only its own.
"""
