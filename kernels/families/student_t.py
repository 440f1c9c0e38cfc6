"""Student's t, with a location μ, a scale σ and ν degrees of freedom."""

import math

from ..runtime import Floats, LaneRow, Lanes, any_lane, kernel, log, log1p, special, splat, where

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_SERIES = (-1 / 4, 1 / 24, -1 / 20, 17 / 112, -31 / 36)  # of c(ν) in 1/ν, 1/ν³, and so on; exact to rounding from 40
_stdtrit = special("stdtrit", 2)


@kernel
def _constants(df: Lanes, out: LaneRow) -> None:
    """out = ν, c, c′ and c″, for c(ν) = log Γ((ν + 1) / 2) - log Γ(ν / 2) - ½ log(ν / 2), which fades as -1 / 4ν.

    They come from c(ν) = c(ν + 2) + ½ log(1 - 1 / (ν + 1)²) and the series, so a vast ν loses no digits.
    """
    x, shortfall, first, second = df, splat(0.0), splat(0.0), splat(0.0)
    for _ in range(20):
        step = 1.0 / (x * (x + 2.0))
        shortfall += step + shortfall * step
        first += step / (x + 1.0)
        second -= step * step * (3.0 - 1.0 / ((x + 1.0) * (x + 1.0)))
        x += 2.0
    value, power = -0.5 * log1p(shortfall), 1.0 / x
    for term in range(len(_SERIES)):
        n = 2 * term + 1
        value += _SERIES[term] * power
        first -= n * _SERIES[term] * power / x
        second += n * (n + 1) * _SERIES[term] * power / (x * x)
        power /= x * x
    out[0], out[1], out[2], out[3] = df, value, first, second


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = c(ν) - log √2π σ - ½ (ν + 1) log(1 + q), with q = (y - μ)² / νσ² (Lange, Little and Taylor, 1989)."""
    location, scale, df = parameters[0], parameters[1], parameters[2]
    if any_lane((abs(df - kept[0]) > 0.0) | (abs(scale - kept[4]) > 0.0)):
        if any_lane(abs(df - kept[0]) > 0.0):
            _constants(df, kept)
            kept[7], kept[8] = 1.0 / df, 1.0 / (df + 3.0)
            # The two terms cancel to order 1 / ν⁴, which is all that is left of them for a large ν.
            exact = 1.5 * kept[7] * kept[8] / (df + 1.0) * (kept[7] - 1.0 / 3.0) - kept[3]
            kept[9] = where(df < 1e4, exact, 3.5 * kept[7] * kept[7] * kept[7] * kept[7])
        kept[4], kept[5], kept[6] = scale, 1.0 / scale, log(scale)
    per_scale, per_df, per_three_more = kept[5], kept[7], kept[8]
    z = (y - location) * per_scale
    q = z * z * per_df
    damping, growth = 1.0 / (1.0 + q), log1p(q)
    weight = (1.0 + per_df) * damping
    excess = where(q < 1e-4, q * q * (0.5 - q * (2.0 / 3.0 - 0.75 * q)), growth - q * damping)
    score[0] = weight * z * per_scale
    score[1] = (weight * z * z - 1.0) * per_scale
    score[2] = kept[2] + 0.5 * (q * damping * per_df - excess)
    information[0] = (df + 1.0) * per_three_more * per_scale * per_scale
    information[1], information[3] = 0.0, 0.0
    information[2] = 2.0 * df * per_three_more * per_scale * per_scale
    information[4] = -2.0 * per_three_more * per_scale / (df + 1.0)
    information[5] = kept[9]
    return kept[1] - _LOG_ROOT_TWO_PI - kept[6] - 0.5 * (df + 1.0) * growth


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return parameters[0] + parameters[1] * _stdtrit(parameters[2], share)
