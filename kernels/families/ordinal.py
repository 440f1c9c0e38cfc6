"""An ordered response with logit P(y ≥ c) = η - cut[c]. cut[1] = 0, and cut[2:] follow the coefficients in θ.

With a = η - cut[y] and b = η - cut[y + 1], P(y) = σ(a) - σ(b) = σ(a) σ(-b) (1 - exp(b - a)), which loses no digits.
"""

import math

from ..runtime import WIDTH, Floats, LaneMatrix, apart, exp, inline, kernel, log, minimum, splat, where
from ..structures import Part, Scratch
from .regression import add_design, add_gradient, add_information, information, predict
from .table import FEW, exact_step

__all__ = ["emit", "exact_step", "quantile", "tally"]


@inline
def _levels(part: Part) -> int:
    return part.size - part.n_location + 2


@kernel
def _cut(part: Part, theta: Floats, level: int) -> float:
    if level == 0 or level == _levels(part):
        return math.inf if level else -math.inf
    return theta[part.offset + part.n_location + level - 2] if level > 1 else 0.0


@kernel
def _cuts(part: Part, theta: Floats, cells: LaneMatrix, out: LaneMatrix, column: int, above: int) -> None:
    """out[t, column] = the cut below y[t], or above it. A missing y lies between -inf and inf."""
    for t in range(len(cells)):
        out[t, column] = math.inf if above else -math.inf
    if _levels(part) > FEW:
        for t in range(len(cells)):
            for lane in range(WIDTH):
                y = apart(cells)[t, part.column, lane]
                if y == y:
                    apart(out)[t, column, lane] = _cut(part, theta, int(y) + above)
        return
    for level in range(_levels(part)):
        cut = _cut(part, theta, level + above)
        for t in range(len(cells)):
            out[t, column] = where(cells[t, part.column] == level, cut, out[t, column])


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """log P(y) as above, and ∂ log P / ∂η = σ(-a) - σ(b). cells (steps, 1 + p).

    The two cuts go in columns 2k and 2k + 1 of `values`, and σ(-a) in the k after them.
    """
    k = part.width
    predict(part, theta, cells, values)
    _cuts(part, theta, cells, values, 2 * k, 0)
    _cuts(part, theta, cells, values, 2 * k + 1, 1)
    for t in range(len(cells)):
        below, above = values[t, 2 * k], values[t, 2 * k + 1]
        between = 1.0 - exp(below - above)
        for u in range(k):
            a, b = values[t, u] - below, values[t, u] - above
            small_a, small_b = exp(-abs(a)), exp(-abs(b))
            both = 1.0 / ((1.0 + small_a) * (1.0 + small_b))
            values[t, u] = minimum(a, 0.0) + minimum(-b, 0.0) + log(between * both)
            under, over = where(a > 0.0, small_a, 1.0), where(b > 0.0, 1.0, small_b)
            values[t, k + u] = (under * (1.0 + small_b) - over * (1.0 + small_a)) * both
            values[t, 2 * k + 2 + u] = under * (1.0 + small_b) * both
    return True


@kernel
def _tally_lane_by_lane(part: Part, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch) -> None:
    """The gradient of the cuts, as in `tally`, at a cost that does not grow with the number of levels."""
    k, first = part.width, part.offset + part.n_location - 2
    for t in range(len(cells)):
        for lane in range(WIDTH):
            y = apart(cells)[t, part.column, lane]
            if y != y:
                continue
            q = 1.0 / max(math.expm1(apart(values)[t, 2 * k + 1, lane] - apart(values)[t, 2 * k, lane]), 1e-100)
            below, above = 0.0, 0.0
            for u in range(k):
                weight, under = apart(posterior)[t, u, lane], apart(values)[t, 2 * k + 2 + u, lane]
                below -= weight * (under + q)
                above += weight * (under - apart(values)[t, k + u, lane] + q)
            if y >= 2:
                apart(s.sums)[first + int(y), lane] += below
            if 2 <= y + 1 < _levels(part):
                apart(s.sums)[first + int(y) + 1, lane] += above


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """∂ log P / ∂cut is -σ(-a) - q below y and σ(b) + q above it, with q = 1 / (exp(a - b) - 1).

    The information is σ(a)σ(-a) along a, σ(b)σ(-b) along b, and q (1 + q) along a - b.
    """
    k = part.width
    add_gradient(part, cells, values, posterior, s)
    if _levels(part) > FEW and not curved:
        _tally_lane_by_lane(part, cells, values, posterior, s)
        return
    for level in range(2, _levels(part)):
        at = part.n_location + level - 2
        cut = _cut(part, theta, level)
        q_below = 1.0 / max(math.expm1(cut - _cut(part, theta, level - 1)), 1e-100)
        q_above = 1.0 / max(math.expm1(_cut(part, theta, level + 1) - cut), 1e-100)
        n_below, n_above, slope, bend = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        for t in range(len(cells)):
            below, above = cells[t, part.column] == level - 1, cells[t, part.column] == level
            for u in range(k):
                under = values[t, 2 * k + 2 + u]
                tail = where(above, under, where(below, under - values[t, k + u], 0.0))
                n_below += where(below, posterior[t, u], 0.0)
                n_above += where(above, posterior[t, u], 0.0)
                slope += posterior[t, u] * where(above, -tail, tail)
                s.bend[t, u] = -posterior[t, u] * tail * (1.0 - tail)
                bend -= s.bend[t, u]
        s.sums[part.offset + at] += slope + n_below * q_below - n_above * q_above
        if curved:
            row = information(part, s, at)
            add_design(part, cells, s.bend, s.sleep, row)
            row[at] += bend + n_below * (q_below * (1.0 + q_below)) + n_above * (q_above * (1.0 + q_above))
            if level > 2:
                row[at - 1] -= n_below * (q_below * (1.0 + q_below))
    if curved:
        for t in range(len(cells)):
            for u in range(k):
                under = values[t, 2 * k + 2 + u]
                over = under - values[t, k + u]
                s.bend[t, u] = posterior[t, u] * (under * (1.0 - under) + over * (1.0 - over))
        add_information(part, cells, s)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """How many cuts η plus logistic noise reaches. The constants are cut[2:]."""
    latent = parameters[0] + math.log(share / (1.0 - share))
    if latent < 0.0:
        return 0.0
    low, high = 0, len(constants)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if constants[middle] <= latent else (low, middle)
    return 1.0 + low
