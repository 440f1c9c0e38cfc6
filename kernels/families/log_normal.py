"""A positive response whose logarithm is normal. The further column holds log y."""

import math

from ..runtime import Floats, LaneRow, Lanes, kernel
from .gaussian import density as normal_density
from .gaussian import quantile as normal_quantile


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f(y) = log φ(log y) - log y."""
    return normal_density(parameters[2], parameters, score, information, kept) - parameters[2]


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return max(math.exp(normal_quantile(share, parameters, constants)), 1e-300)
