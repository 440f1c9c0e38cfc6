"""exp, log, sin and cos of lanes, to about one unit in the last place. Numba has no vector form of any."""

import functools
import math
from typing import Any

from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic

from .jit import inline
from .lanes import BITS, VECTOR, WIDTH, Lanes, as_vector, function, lanes_type, maximum, minimum, where

_LN2_HIGH = 0.693145751953125  # few enough bits that its product with an exponent is exact
_LN2_LOW = 1.42860682030941723212e-6
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then sits in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(21, 0, -2))
_ROOT_TWO = math.sqrt(2)
_PI_HIGH, _PI_LOW = 3.1415926218032837, 3.178650954705639e-08  # as for log 2
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11, -1, -1))
_COSINE_SERIES = tuple((-1) ** n / math.factorial(2 * n) for n in range(11, -1, -1))
_SHORTFALL_SERIES = tuple((-1) ** n / n for n in range(9, 1, -1))


def _bits(value: int) -> Any:
    return BITS([value] * WIDTH)


@function(lanes_type)
def _power_of_two(builder: Any, rounded: Any) -> Any:
    """2ⁿ from n + _ROUNDER."""
    return builder.bitcast(builder.shl(builder.add(builder.bitcast(rounded, BITS), _bits(1023)), _bits(52)), VECTOR)


@function(lanes_type)
def _exponent(builder: Any, x: Any) -> Any:
    field = builder.or_(builder.lshr(builder.bitcast(x, BITS), _bits(52)), _bits(1075 << 52))
    return builder.fsub(builder.bitcast(field, VECTOR), VECTOR([2.0**52 + 1023] * WIDTH))


@function(lanes_type)
def _mantissa(builder: Any, x: Any) -> Any:
    fraction = builder.and_(builder.bitcast(x, BITS), _bits(2**52 - 1))
    return builder.bitcast(builder.or_(fraction, _bits(1023 << 52)), VECTOR)


@intrinsic
def polynomial(_: Any, coefficients: Any, x: Any) -> Any:
    """From a tuple with the highest power first, unrolled. Odd and even terms are summed apart, to halve the wait."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def step(so_far: Any, factor: Any, term: Any) -> Any:
            return builder.fadd(builder.fmul(so_far, factor, flags=["contract"]), term, flags=["contract"])

        terms = [as_vector(context, builder, each, types.float64) for each in unpack_tuple(builder, values[0])]
        square = builder.fmul(values[1], values[1])
        odd, even = (
            functools.reduce(lambda so_far, term: step(so_far, square, term), own[::-1])
            for own in (terms[-2::-2], terms[::-2])
        )
        return step(odd, values[1], even)

    return lanes_type(coefficients, x), build


@inline
def moderate_exp(x: Lanes) -> Lanes:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ log 2, for |x| ≤ 700."""
    rounded = x * _LOG2_E + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    return polynomial(_EXP_SERIES, r) * _power_of_two(rounded)


@inline
def exp(x: Lanes) -> Lanes:
    """It is 0 below -700 and stays at e⁷⁰⁰ above 700."""
    return where(x < -700.0, 0.0, moderate_exp(minimum(700.0, maximum(-700.0, x))))


@inline
def log(x: Lanes) -> Lanes:
    """log x = n log 2 + 2 artanh((m - 1) / (m + 1)) for finite x = 2ⁿ m; -inf unless x is positive."""
    subnormal = x < 1e-300
    lifted = where(subnormal, x * 2.0**100, x)
    mantissa = _mantissa(lifted)
    high = mantissa > _ROOT_TWO
    n = _exponent(lifted) + where(high, 1.0, 0.0) - where(subnormal, 100.0, 0.0)
    mantissa = where(high, 0.5 * mantissa, mantissa)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return where(x > 0.0, n * _LN2_HIGH + (n * _LN2_LOW + s * polynomial(_LOG_SERIES, s * s)), -math.inf)


@inline
def log1p(x: Lanes) -> Lanes:
    """log(1 + x) for x > -1. The second term restores what rounding took from a small x."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inline
def shortfall(x: Lanes, logarithm: Lanes) -> Lanes:
    """x - log(1 + x), given that logarithm. Near 0, where the two cancel, a series takes over."""
    return where(abs(x) < 0.02, x * x * polynomial(_SHORTFALL_SERIES, x), x - logarithm)


@inline
def sin_and_cos(x: Lanes) -> tuple[Lanes, Lanes]:
    """From x = nπ + r with |r| ≤ π / 2. The error is absolute, and grows beyond |x| = 10⁸."""
    n = (x * (1.0 / math.pi) + _ROUNDER) - _ROUNDER
    r = x - n * _PI_HIGH - n * _PI_LOW
    sign = where((0.5 * n + _ROUNDER) - _ROUNDER == 0.5 * n, 1.0, -1.0)
    return sign * r * polynomial(_SINE_SERIES, r * r), sign * polynomial(_COSINE_SERIES, r * r)
