"""Any regression family, from its one kernel: the linear predictors, the links and the sums against the design.

`density(y, parameters, score, information, kept)` returns log f(y) for one occasion and state. `parameters` holds the
p parameters on their own scales, and then any further columns of data. It writes ∂ log f / ∂parameter to score (p),
and the lower triangle of the expected information, row by row, to information (p (p + 1) / 2). `kept` (16) starts at 0
and lasts from call to call, for what is costly and seldom changes. y may be NaN, and the results are then ignored.

A row of `values` holds the k log densities, and then those three rows for each state in turn.
"""

from ..runtime import Floats, LaneMatrix, LaneRow, Lanes, exp, inline, kernel, maximum, minimum, registers, splat, where
from ..structures import LOG, Part, Scratch
from .regression import information, pool, weigh
from .table import exact_step

__all__ = ["emit", "exact_step", "predict_parameters", "room", "tally"]
_FARTHEST = 200.0  # of a log link from 0, so that a kernel may divide by the parameter, and square it


def room(k: int, parameters: int, extras: int) -> int:
    """How many columns of `values` a part takes."""
    return k + k * (parameters + extras + parameters + parameters * (parameters + 1) // 2)


@inline
def own_row(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    """One state's parameters, further columns, score and information."""
    p = len(part.links)
    return values[t][part.width + u * (p + part.n_extras + p + p * (p + 1) // 2) :]


@kernel
def predict_parameters(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """Parameter a of state u is link⁻¹(intercept[a, u] + x′β[a, u]). It goes to place a of `own_row`."""
    k, index, p = part.width, part.index, len(part.links)
    for j in range(len(index)):
        state, column, a, beta = index[j, 0], index[j, 1], index[j, 2], theta[part.offset + j]
        first, stop = (0, k) if state == k else (state, state + 1)
        for u in range(first, stop):
            for t in range(len(cells)):
                row = own_row(part, values, t, u)
                row[a] = row[a] + beta * cells[t, part.column + column] if column else splat(beta)
    for t in range(len(cells)):
        for u in range(k):
            row = own_row(part, values, t, u)
            for extra in range(part.n_extras):
                row[p + extra] = cells[t, part.extras + extra]
            if part.has_offset:
                row[0] += row[p]
            for a in range(p):
                if part.links[a] == LOG:
                    row[a] = exp(minimum(_FARTHEST, maximum(-_FARTHEST, row[a])))
    return False


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, u] = log f(y[t]) in state u, or 0 where y is missing."""
    p, kept = len(part.links), registers()
    for place in range(len(kept)):
        kept[place] = 0.0
    predict_parameters(part, theta, cells, values)
    for u in range(part.width):
        for t in range(len(cells)):
            y, row = cells[t, part.column], own_row(part, values, t, u)
            score = row[p + part.n_extras :]
            values[t, u] = where(y == y, part.density(y, row, score, score[p:], kept), 0.0)
    return True


@inline
def _by_predictor(part: Part, row: LaneRow, a: int) -> Lanes:
    """The derivative of a parameter by its linear predictor."""
    return row[a] if part.links[a] == LOG else splat(1.0)


@kernel
def _weights(
    part: Part, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, a: int, b: int, out: LaneMatrix
) -> None:
    """out (steps, k + 1) = posterior × the score of predictor a or, unless b < 0, the information of a and b."""
    p = len(part.links)
    place = p + part.n_extras + (a if b < 0 else p + a * (a + 1) // 2 + b)
    for t in range(len(cells)):
        y = cells[t, part.column]
        for u in range(part.width):
            row = own_row(part, values, t, u)
            term = row[place] * _by_predictor(part, row, a)
            if b >= 0:
                term *= _by_predictor(part, row, b)
            out[t, u] = where((y == y) & (posterior[t, u] > 0.0), posterior[t, u] * term, 0.0)
    pool(part.width, len(cells), out)


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The gradient is Σₜ Σᵤ posterior × score × x, and the curvature Σₜ Σᵤ posterior × information × x x′."""
    k, index = part.width, part.index
    for a in range(len(part.links)):
        _weights(part, cells, values, posterior, a, -1, s.slope)
        for j in range(len(index)):
            if index[j, 2] == a:
                s.sums[part.offset + j] += weigh(s.slope, index[j, 0], cells, part.column, index[j, 1], 0)
    if not curved:
        return
    for a in range(len(part.links)):
        for b in range(a + 1):
            _weights(part, cells, values, posterior, a, b, s.bend)
            for j in range(len(index)):
                for other in range(j + 1):
                    state = min(index[j, 0], index[other, 0])
                    meet = max(index[j, 0], index[other, 0]) in (state, k)
                    if index[j, 2] == a and index[other, 2] == b and meet:
                        total = weigh(s.bend, state, cells, part.column, index[j, 1], index[other, 1])
                        information(part, s, j)[other] += total
