"""The small dialect of Numba that the kernels are written in. Nothing here is about HMMs.

Kernels allocate nothing and count no references. They see their memory through grids and records that Python
owns, and compute on `Lanes`: sixteen float64 values handled as one.
"""

from .support import numba_internals

with numba_internals():
    from .atomics import atomic_add, atomic_read, atomic_write
    from .elementary import exp, log, moderate_exp
    from .grids import FloatGrid, Floats, IntGrid, Ints, LaneCube, LaneGrid, LaneRow, apart, lane_zeros, registers
    from .jit import inline, kernel, summing_kernel
    from .lanes import WIDTH, Lanes, any_lane, maximum, minimum, splat, total, where
    from .records import Record, Records

__all__ = [
    "WIDTH",
    "FloatGrid",
    "Floats",
    "IntGrid",
    "Ints",
    "LaneCube",
    "LaneGrid",
    "LaneRow",
    "Lanes",
    "Record",
    "Records",
    "any_lane",
    "apart",
    "atomic_add",
    "atomic_read",
    "atomic_write",
    "exp",
    "inline",
    "kernel",
    "lane_zeros",
    "log",
    "maximum",
    "minimum",
    "moderate_exp",
    "registers",
    "splat",
    "summing_kernel",
    "total",
    "where",
]
