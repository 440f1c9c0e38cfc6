"""The gamma function of lanes, by way of what Stirling's formula leaves out.

δ(x) = log Γ(x) - (x - ½) log x + x - log √2π fades as 1 / 12x. A density that is written with it has its large terms
cancelled on paper, and so keeps its digits at vast shapes (Loader, 2000).
"""

import math

from .elementary import log, polynomial
from .jit import inline, kernel
from .lanes import Lanes, any_lane, splat, where
from .views import LaneRow, registers

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_SHIFT = 10  # from here on, the series are exact to rounding
_BERNOULLI = {16: -3617 / 510, 14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_VALUE = tuple(number / (n * (n - 1)) for n, number in _BERNOULLI.items())
_SLOPE = tuple(-number / n for n, number in _BERNOULLI.items())
_BEND = tuple(_BERNOULLI.values())


@kernel
def _remainder(x: Lanes, out: LaneRow) -> None:
    """out (3) = δ, δ′ and δ″ at x > 0. A small x is first raised by Γ(x + n) = Γ(x) P, with P = x … (x + n - 1)."""
    small = x < _SHIFT
    per = 1.0 / where(small, x + _SHIFT, x)
    square = per * per
    out[0] = per * polynomial(_VALUE, square)
    out[1] = square * polynomial(_SLOPE, square)
    out[2] = square * per * polynomial(_BEND, square)
    if not any_lane(small):
        return
    product, first, second = x, splat(1.0), splat(0.0)  # P, P′ and P″
    for i in range(1, _SHIFT):
        product, first, second = product * (x + i), first * (x + i) + product, second * (x + i) + 2.0 * first
    per_product, per_x = 1.0 / product, 1.0 / x
    growth, slope = log((x + _SHIFT) * per_x), first * per_product
    fifth = (x + _SHIFT) * (x + _SHIFT) * (x + _SHIFT) * (x + _SHIFT) * (x + _SHIFT)
    out[0] += where(small, (x - 0.5) * growth + log(fifth * fifth * per_product) - _SHIFT, 0.0)
    out[1] += where(small, growth + 0.5 * (per_x - per) - slope, 0.0)
    out[2] += where(small, per - per_x + 0.5 * (square - per_x * per_x) + slope * slope - second * per_product, 0.0)


@inline
def stirling(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """δ(x) and its first two derivatives, for x > 0."""
    out = registers()
    _remainder(x, out)
    return out[0], out[1], out[2]


@inline
def log_gamma(x: Lanes) -> Lanes:
    return (x - 0.5) * log(x) - x + LOG_ROOT_TWO_PI + stirling(x)[0]


@inline
def digamma(x: Lanes) -> Lanes:
    return log(x) - 0.5 / x + stirling(x)[1]


@inline
def trigamma(x: Lanes) -> Lanes:
    return (1.0 + 0.5 / x) / x + stirling(x)[2]
