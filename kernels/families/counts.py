"""Inverting the distribution of a count, for the families in which P(y + 1) / P(y) = (a + b y) / (y + 1)."""

import math
from collections.abc import Callable

from ..runtime import Floats, inline, kernel, special

LARGEST_MEAN = 1e15  # floats hold every count up to here
SMALL_MEAN = 100.0
_ndtri = special("ndtri", 1)


@kernel
def counted_up(share: float, mass: float, a: float, b: float) -> float:
    """The least y with P(Y ≤ y) ≥ share, from the mass at 0."""
    y, total = 0.0, mass
    while total < share and a + b * y > 0.0 and mass > 1e-17 * total:
        mass *= (a + b * y) / (y + 1.0)
        y, total = y + 1.0, total + mass
    return y


def searched_by(cdf: Callable[[float, Floats], float]) -> Callable[[float, Floats, float, float], float]:
    """The same from `cdf(y, parameters)`: strides that double from the normal guess, and then halves."""

    @inline
    def searched(share: float, parameters: Floats, mean: float, variance: float) -> float:
        if not mean + math.sqrt(variance) < LARGEST_MEAN:
            return math.inf
        high = float(max(int(mean + math.sqrt(variance) * _ndtri(share) + 0.5), 0))
        low, stride = high - 1.0, 1.0
        while cdf(high, parameters) < share and high < LARGEST_MEAN:
            low, high, stride = high, high + stride, 2.0 * stride
        while low >= 0.0 and cdf(low, parameters) >= share:
            low, high, stride = max(low - stride, -1.0), low, 2.0 * stride
        while high - low > 1.0:
            middle = float(int(0.5 * (low + high)))
            low, high = (middle, high) if cdf(middle, parameters) < share else (low, middle)
        return high

    return searched
