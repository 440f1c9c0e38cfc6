"""A response with levels, each after the first with its own log odds against that one.

There are as many parameters as levels less one, so only their probabilities are kept, in place of those.
"""

import math

from ..runtime import Floats, LaneMatrix, exp, kernel, log, maximum, splat, where
from ..structures import Part, Scratch
from .general import parameters_of, predict_parameters
from .regression import add_products, add_scores
from .table import exact_step

__all__ = ["emit", "exact_step", "quantile", "room", "tally"]


def room(k: int, parameters: int) -> int:
    return k + k * parameters


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """log P(y = c) = η[c] - log Σ exp η, with η = 0 at the first level. cells (steps, 1 + p)."""
    predict_parameters(part, theta, cells, values)
    for t in range(len(cells)):
        y = cells[t, part.column]
        for u in range(part.width):
            row, top, seen = parameters_of(part, values, t, u), splat(0.0), splat(0.0)
            for a in range(len(row)):
                top, seen = maximum(top, row[a]), where(y == a + 1, row[a], seen)
            scale = exp(-top)
            for a in range(len(row)):
                row[a] = exp(row[a] - top)
                scale += row[a]
            values[t, u], inverse = where(y == y, seen - top - log(scale), 0.0), 1.0 / scale
            for a in range(len(row)):
                row[a] *= inverse
    return True


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The score of level a is [y = a] - P[a], and the information of a and b is P[a] ([a = b] - P[b])."""
    for a in range(len(part.links)):
        for t in range(len(cells)):
            y = cells[t, part.column]
            for u in range(part.width):
                surprise = where(y == a + 1, 1.0, 0.0) - parameters_of(part, values, t, u)[a]
                s.slope[t, u] = where(y == y, posterior[t, u] * surprise, 0.0)
        add_scores(part, a, cells, s)
        if not curved:
            continue
        for b in range(a + 1):
            for t in range(len(cells)):
                y = cells[t, part.column]
                for u in range(part.width):
                    row = parameters_of(part, values, t, u)
                    s.bend[t, u] = where(y == y, posterior[t, u] * row[a] * (1.0 * (a == b) - row[b]), 0.0)
            add_products(part, a, part, b, cells, s.bend, s.sleep, s.sums[part.curvature :], part.size)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """The level at which the running sum of the probabilities passes the share."""
    top = 0.0
    for a in range(len(parameters)):
        top = max(top, parameters[a])
    left = (share - 1.0) * math.exp(-top)
    for a in range(len(parameters)):
        left += share * math.exp(parameters[a] - top)
    level = 0
    while left >= 0.0 and level < len(parameters):
        left, level = left - math.exp(parameters[level] - top), level + 1
    return float(level)
