"""The numbers by which the kernels name the columns of a job's result, its status and its method; and some limits."""

from hmm_kernels.optimise.boundary import TINY, VAST_SHAPE
from hmm_kernels.optimise.lasso import ZERO
from hmm_kernels.optimise.spreads import SINGULAR
from hmm_kernels.structures import (
    ACCELERATED,
    COLLAPSED,
    CONVERGED,
    EVALUATE,
    FROM_NEAR,
    IMPOSSIBLE,
    ITERATIONS,
    LOGLIK,
    MAX_ITER,
    OBJECTIVE,
    PLAIN_EM,
    SEPARATED,
    STALLED,
    STATUS,
    UNMEASURED,
)

__all__ = [
    "ACCELERATED",
    "COLLAPSED",
    "CONVERGED",
    "EVALUATE",
    "FROM_NEAR",
    "IMPOSSIBLE",
    "ITERATIONS",
    "LOGLIK",
    "MAX_ITER",
    "OBJECTIVE",
    "PLAIN_EM",
    "SEPARATED",
    "SINGULAR",
    "STALLED",
    "STATUS",
    "TINY",
    "UNMEASURED",
    "VAST_SHAPE",
    "ZERO",
]
