"""The numbers by which the kernels name the columns of a job's result, its status and its method; and two limits."""

from hmm_kernels.optimise.boundary import VAST_SHAPE
from hmm_kernels.optimise.spreads import UNMEASURED
from hmm_kernels.structures import (
    ACCELERATED,
    COLLAPSED,
    CONVERGED,
    EVALUATE,
    IMPOSSIBLE,
    ITERATIONS,
    LOGLIK,
    MAX_ITER,
    OBJECTIVE,
    PLAIN_EM,
    SEPARATED,
    STALLED,
    STATUS,
)

__all__ = [
    "ACCELERATED",
    "COLLAPSED",
    "CONVERGED",
    "EVALUATE",
    "IMPOSSIBLE",
    "ITERATIONS",
    "LOGLIK",
    "MAX_ITER",
    "OBJECTIVE",
    "PLAIN_EM",
    "SEPARATED",
    "STALLED",
    "STATUS",
    "UNMEASURED",
    "VAST_SHAPE",
]
