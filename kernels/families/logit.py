"""A binary response with logit P(y = 1) = η."""

import math

from ..runtime import (
    Floats,
    LaneMatrix,
    Lanes,
    any_lane,
    exp,
    inline,
    kernel,
    log,
    log1p,
    minimum,
    moderate_exp,
    splat,
    where,
)
from ..structures import Part, Scratch
from .regression import add_gradient, add_information, has_slopes_by_state, predict
from .table import exact_step

__all__ = ["emit", "exact_step", "quantile", "tally"]

_MODERATE = 140.0  # two terms below this keep a probability above `scaled.LEAST`


@inline
def log_shares(eta: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """P, 1 - P and their logarithms, from the log odds."""
    small = exp(-abs(eta))
    large, log_sum = 1.0 / (1.0 + small), log1p(small)
    yes, no = where(eta > 0.0, large, small * large), where(eta > 0.0, small * large, large)
    return yes, no, minimum(eta, 0.0) - log_sum, minimum(-eta, 0.0) - log_sum


@kernel
def _emit_by_odds(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """With shared slopes, one exp(x′β) serves all states. Returns False, unfinished, if a term is too large."""
    k, beta, x = part.width, theta[part.offset :], part.column + 1 - part.width
    levels = values[0][2 * k :]
    for u in range(k):
        if abs(beta[u]) > _MODERATE:
            return False
        levels[u] = math.exp(beta[u])
    for t in range(len(cells)):
        shared = splat(0.0)
        for j in range(k, part.n_location):
            if beta[j] != 0.0:
                shared += beta[j] * cells[t, x + j]
        if any_lane(abs(shared) > _MODERATE):
            return False
        y = cells[t, part.column]
        shared, event = where(y == y, moderate_exp(shared), 0.0), y == 1.0
        for u in range(k):
            odds = shared * levels[u]
            no = 1.0 / (1.0 + odds)
            yes = odds * no
            values[t, u], values[t, k + u] = where(event, yes, no), where(event, no, -yes)
    return True


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """f = 1 / (1 + exp(∓η)) for y = 1 and 0, and ∂ log f / ∂η = y - P(y = 1). cells (steps, 1 + p)."""
    if not has_slopes_by_state(part) and _emit_by_odds(part, theta, cells, values):
        return False
    predict(part, theta, cells, values)
    for t in range(len(cells)):
        y = cells[t, part.column]
        sign = where(y == 1.0, 1.0, where(y == 0.0, -1.0, 0.0))
        for u in range(part.width):
            margin = sign * values[t, u]
            small = exp(-abs(margin))
            values[t, u] = abs(sign) * (minimum(margin, 0.0) - log(1.0 + small))
            values[t, part.width + u] = sign * where(margin > 0.0, small, 1.0) / (1.0 + small)
    return True


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The information weight is P (1 - P)."""
    add_gradient(part, cells, values, posterior, s)
    if curved:
        for t in range(len(cells)):
            for u in range(part.width):
                miss = abs(values[t, part.width + u])
                s.bend[t, u] = posterior[t, u] * miss * (1.0 - miss)
        add_information(part, cells, s)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return 1.0 if share * (1.0 + math.exp(parameters[0])) >= 1.0 else 0.0
