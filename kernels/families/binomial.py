"""Successes among n trials, with log odds η. Further columns hold n and log C(n, y)."""

import math

from ..runtime import Floats, LaneRow, Lanes, any_lane, kernel, special
from ..structures import Part
from .counts import SMALL_MEAN, counted_up, searched_by
from .logit import log_shares

_betainc = special("betainc", 3)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = log C(n, y) + y log P + (n - y) log(1 - P)."""
    trials = parameters[1]
    if any_lane(parameters[0] != kept[0]):
        kept[0], (kept[1], kept[2], kept[3], kept[4]) = parameters[0], log_shares(parameters[0])
    score[0], information[0] = y * kept[2] - (trials - y) * kept[1], trials * kept[1] * kept[2]
    return parameters[2] + y * kept[3] + (trials - y) * kept[4]


@kernel
def exact_step(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """Without covariates, the odds become the state's successes over its failures."""
    if part.size > part.width:
        return
    for u in range(part.width):
        at, information = part.offset + u, curvature[u * part.size + u]
        if information > 1e-8:
            newton, yes = gradient[at] / information, 1.0 / (1.0 + math.exp(-theta[at]))
            step[at] = math.log(max(1.0 + newton * (1.0 - yes), 1e-4) / max(1.0 - newton * yes, 1e-4))


@kernel
def _cdf(y: float, parameters: Floats) -> float:
    return _betainc(parameters[1] - y, y + 1.0, 1.0 / (1.0 + math.exp(parameters[0]))) if y < parameters[1] else 1.0


_searched = searched_by(_cdf)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """Where successes are the commoner, the failures are counted."""
    trials, odds = parameters[1], math.exp(-abs(parameters[0]))
    rarer = odds / (1.0 + odds)
    if trials * rarer >= SMALL_MEAN:
        mean = trials * (rarer if parameters[0] < 0.0 else 1.0 - rarer)
        return _searched(share, parameters, mean, trials * rarer * (1.0 - rarer))
    none = math.exp(-trials * math.log1p(odds))
    count = min(counted_up(share if parameters[0] < 0.0 else 1.0 - share, none, trials * odds, -odds), trials)
    return count if parameters[0] < 0.0 else trials - count
