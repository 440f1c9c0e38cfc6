"""A count with mean m and variance m + m² / r. Further columns hold the offset, log y!, log y and c(y)."""

import math

from ..runtime import Floats, LaneRow, Lanes, any_lane, kernel, log, log1p, shortfall, special, stirling, where
from .counts import SMALL_MEAN, counted_up, searched_by

_betainc = special("betainc", 3)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = -r S(d) - y S(-r d / y) - ½ log(1 + y / r) + δ(y + r) - δ(r) - c(y), in which no large terms cancel.

    d = (y - m) / (m + r), S(x) = x - log(1 + x), δ is Stirling's remainder, and c(y) = log y! - y log y + y. The
    information of r has no closed form, so the square of its score stands in.
    """
    mean, size = parameters[0], parameters[1]
    if any_lane(mean != kept[0]):
        kept[0], kept[1], kept[2] = mean, 1.0 / mean, log(mean)
    if any_lane(size != kept[3]):
        kept[3], kept[4], (kept[5], kept[6], _) = size, 1.0 / size, stirling(size)
    per_sum, (value, slope, _) = 1.0 / (mean + size), stirling(y + size)
    excess = (y - mean) * per_sum
    log_ratio = log((y + size) * per_sum)
    deviance = shortfall(excess, log_ratio)
    by_size = 0.5 * y * kept[4] / (y + size) - deviance + (slope - kept[6])
    score[0], score[1] = size * excess * kept[1], by_size
    information[0], information[1], information[2] = size * per_sum * kept[1], 0.0, by_size * by_size
    balance = -size * excess
    of_count = where(y > 0.0, y * shortfall(balance / y, log_ratio + kept[2] - parameters[4]), balance)
    return (value - kept[5]) - size * deviance - of_count - 0.5 * log1p(y * kept[4]) - parameters[5]


@kernel
def _cdf(y: float, parameters: Floats) -> float:
    mean, size = parameters[0], parameters[1]
    if size < mean:
        return _betainc(size, y + 1.0, size / (mean + size))
    return 1.0 - _betainc(y + 1.0, size, mean / (mean + size))


_searched = searched_by(_cdf)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    mean, size = parameters[0], min(parameters[1], 1e15)
    if mean + mean / size >= SMALL_MEAN:
        return _searched(share, parameters, mean, mean + mean * mean / size)
    rate = mean / (mean + size)
    return counted_up(share, math.exp(-size * math.log1p(mean / size)), size * rate, rate)
