"""A beta response with the log odds η of its mean μ, and a precision φ. Further columns hold log y and log(1 - y)."""

import math

from ..runtime import (
    LOG_ROOT_TWO_PI,
    Floats,
    LaneRow,
    Lanes,
    any_lane,
    kernel,
    log,
    maximum,
    minimum,
    shortfall,
    special,
    stirling,
)
from .logit import log_shares

_betaincinv = special("betaincinv", 3)
_FARTHEST = 100.0  # log odds


@kernel
def _keep_constants(eta: Lanes, precision: Lanes, kept: LaneRow) -> None:
    """kept = η, φ, μ, 1 - μ, their logarithms and inverses, and the constants of log f, score and information."""
    mean, rest, log_mean, log_rest = log_shares(minimum(_FARTHEST, maximum(-_FARTHEST, eta)))
    per_mean, per_rest, per_precision = 1.0 / mean, 1.0 / rest, 1.0 / precision
    per_a, per_b, spread = per_mean * per_precision, per_rest * per_precision, precision * mean * rest
    of_a, of_b, of_both = stirling(mean * precision), stirling(rest * precision), stirling(precision)
    bend_a, bend_b = 0.5 * per_a * per_a + of_a[2], 0.5 * per_b * per_b + of_b[2]  # ψ′(x) - 1 / x
    kept[0], kept[1], kept[2], kept[3] = eta, precision, mean, rest
    kept[4], kept[5], kept[6], kept[7] = log_mean, log_rest, per_mean, per_rest
    kept[8] = 0.5 * log(spread) - LOG_ROOT_TWO_PI - of_a[0] - of_b[0] + of_both[0]
    kept[9] = 0.5 * (per_a - per_b) - of_a[1] + of_b[1]
    kept[10] = 0.5 * per_precision - mean * of_a[1] - rest * of_b[1] + of_both[1]
    kept[11] = spread + spread * spread * (bend_a + bend_b)
    kept[12] = spread * (mean * bend_a - rest * bend_b)
    kept[13] = mean * mean * bend_a + rest * rest * bend_b - 0.5 * per_precision * per_precision - of_both[2]


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = ½ log(ab / 2πφ) - δ(a) - δ(b) + δ(φ) - φ D - log y (1 - y), with a = μφ and b = φ - a.

    D = μ log(μ / y) + (1 - μ) log((1 - μ) / (1 - y)), and δ is Stirling's remainder.
    """
    precision, log_y, log_other = parameters[1], parameters[2], parameters[3]
    if any_lane((parameters[0] != kept[0]) | (precision != kept[1])):
        _keep_constants(parameters[0], precision, kept)
    mean, rest, low, high = kept[2], kept[3], log_y - kept[4], log_other - kept[5]
    deviance = mean * shortfall((y - mean) * kept[6], low) + rest * shortfall((1.0 - y - rest) * kept[7], high)
    score[0], score[1] = precision * mean * rest * (low - high + kept[9]), kept[10] - deviance
    information[0], information[1], information[2] = kept[11], kept[12], kept[13]
    return kept[8] - precision * deviance - log_y - log_other


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """A draw that would round to 0 or 1 stays just inside."""
    odds = math.exp(min(max(parameters[0], -_FARTHEST), _FARTHEST))
    b = parameters[1] / (1.0 + odds)
    return min(max(_betaincinv(odds * b, b, share), 1e-300), 1.0 - 2.0**-53)
