"""The modified Bessel functions I₀ and I₁ of lanes, by their power series and, further out, their asymptotic ones."""

import math

from .elementary import log, polynomial
from .jit import inline
from .lanes import Lanes, maximum, minimum, where

_FAR = 20.0


def _asymptotic(order: int, n: int) -> float:
    return math.prod(((2 * i - 1) ** 2 - 4 * order**2) / (8 * i) for i in range(1, n + 1))


_NEAR_0 = tuple(1 / math.factorial(n) ** 2 for n in range(38, -1, -1))
_NEAR_1 = tuple(1 / math.factorial(n) / math.factorial(n + 1) for n in range(38, -1, -1))
_FAR_0 = tuple(float(_asymptotic(0, n)) for n in range(30, -1, -1))
_FAR_GAP = tuple(float(_asymptotic(0, n) - _asymptotic(1, n)) for n in range(30, -1, -1))


@inline
def bessel(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """log(I₀(x) e⁻ˣ), A = I₁(x) / I₀(x) and 1 - A, for x ≥ 0. Each keeps its digits where it is small."""
    half, per, near = 0.5 * minimum(x, _FAR), 1.0 / maximum(x, _FAR), x < _FAR
    near_0, far_0 = polynomial(_NEAR_0, half * half), polynomial(_FAR_0, per)
    ratio, gap = half * polynomial(_NEAR_1, half * half) / near_0, polynomial(_FAR_GAP, per) / far_0
    logarithm = log(where(near, near_0, far_0 * far_0 * per * (0.5 / math.pi)))
    return where(near, logarithm - x, 0.5 * logarithm), where(near, ratio, 1.0 - gap), where(near, 1.0 - ratio, gap)
