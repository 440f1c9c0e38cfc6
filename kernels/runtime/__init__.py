"""The small dialect of Numba that the kernels are written in. Nothing here is about HMMs.

Kernels allocate nothing and count no references. They see their memory through views and records that Python
owns, and compute on `Lanes`: sixteen float64 values handled as one.
"""

from .support import abandon, numba_internals

with numba_internals():
    from .atomics import atomic_add, atomic_read, atomic_write
    from .bessel import bessel
    from .elementary import exp, log, log1p, moderate_exp, shortfall, sin_and_cos
    from .foreign import nap, special, thread_seconds
    from .gamma import LOG_ROOT_TWO_PI, digamma, log_gamma, stirling, trigamma
    from .jit import Kernel, inline, kernel, summing_kernel
    from .lanes import WIDTH, Lanes, any_lane, largest, maximum, minimum, splat, total, where
    from .records import Record, Records, Runs
    from .threads import helpers, launch, pool_serves, thread_limit
    from .views import (
        FloatMatrix,
        Floats,
        IntMatrix,
        Ints,
        LaneCube,
        LaneMatrix,
        LaneRow,
        apart,
        lane_zeros,
        registers,
        together,
    )

__all__ = [
    "LOG_ROOT_TWO_PI",
    "WIDTH",
    "FloatMatrix",
    "Floats",
    "IntMatrix",
    "Ints",
    "Kernel",
    "LaneCube",
    "LaneMatrix",
    "LaneRow",
    "Lanes",
    "Record",
    "Records",
    "Runs",
    "abandon",
    "any_lane",
    "apart",
    "atomic_add",
    "atomic_read",
    "atomic_write",
    "bessel",
    "digamma",
    "exp",
    "helpers",
    "inline",
    "kernel",
    "lane_zeros",
    "largest",
    "launch",
    "log",
    "log1p",
    "log_gamma",
    "maximum",
    "minimum",
    "moderate_exp",
    "nap",
    "pool_serves",
    "registers",
    "shortfall",
    "sin_and_cos",
    "special",
    "splat",
    "stirling",
    "summing_kernel",
    "thread_limit",
    "thread_seconds",
    "together",
    "total",
    "trigamma",
    "where",
]
