"""Any regression family, from its one kernel: the linear predictors, the links and any mass at zero.

`density(y, parameters, score, information, kept)` returns log f(y) for one occasion and state. `parameters` holds the
p parameters on their own scales, and then any further columns of data. It writes ∂ log f / ∂parameter to score (p),
and the lower triangle of the expected information, row by row, to information (p (p + 1) / 2). `kept` (16) starts as
NaN and lasts from call to call, for what is costly and seldom changes. Where y is NaN the results are ignored.

A row of `values` holds the k log densities, then each state's `inputs`, and then each state's score and information.
A mass at zero is one more parameter, of which `density` knows nothing.
"""

import math

from ..runtime import (
    Floats,
    LaneMatrix,
    LaneRow,
    Lanes,
    exp,
    inline,
    kernel,
    log,
    maximum,
    minimum,
    moderate_exp,
    registers,
    splat,
    where,
)
from ..structures import BESIDE_COUNTS, BESIDE_DENSITY, IDENTITY, LOG, LOGIT, NO_MASS, Part, Scratch
from .regression import add_products, add_scores
from .table import exact_step

__all__ = ["emit", "exact_step", "predict_parameters", "room", "tally"]
_FARTHEST = 200.0  # of a link from 0, so that a kernel may divide by the parameter, and square it
_SURE = 34.0  # log odds beyond which a share would round to 1


def room(k: int, parameters: int, extras: int) -> int:
    """How many columns of `values` a part takes."""
    return k + k * (parameters + extras + parameters + parameters * (parameters + 1) // 2)


@inline
def inputs(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    """One state's parameters, further columns and mass at zero."""
    size = len(part.links) + part.n_extras
    return values[t][part.width + u * size : part.width + (u + 1) * size]


@inline
def _place(part: Part, a: int) -> int:
    """Of a parameter among the inputs."""
    return a + part.n_extras if part.mass != NO_MASS and a == len(part.links) - 1 else a


@inline
def _outputs(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    p = len(part.links)
    return values[t][part.width * (1 + p + part.n_extras) + u * (p + p * (p + 1) // 2) :]


@inline
def _unlinked(link: int, eta: Lanes) -> Lanes:
    if link == IDENTITY:
        return eta
    power = moderate_exp(minimum(_FARTHEST if link == LOG else _SURE, maximum(-_FARTHEST, eta)))
    return power if link == LOG else power / (1.0 + power)


@kernel
def predict_parameters(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """Parameter a of state u is link⁻¹(intercept[a, u] + x′β[a, u]). It goes among the `inputs`."""
    k, index, beta = part.width, part.index, theta[part.offset :]
    for a in range(len(part.links)):
        first, stop, place, offset = part.bounds[a], part.bounds[a + 1], _place(part, a), a == 0 and part.has_offset
        varies = offset or index[stop - 1, 1] > 0
        for u in range(k):
            intercept = splat(beta[first if index[first, 0] == k else first + u])
            constant = intercept if varies else _unlinked(part.links[a], intercept)
            for t in range(len(cells)):
                inputs(part, values, t, u)[place] = constant
            if not varies:
                continue
            for j in range(first + k, stop):
                if index[j, 0] in (u, k):
                    for t in range(len(cells)):
                        inputs(part, values, t, u)[place] += beta[j] * cells[t, part.column + index[j, 1]]
            for t in range(len(cells)):
                row = inputs(part, values, t, u)
                row[place] = _unlinked(part.links[a], row[place] + cells[t, part.extras] if offset else row[place])
    first = len(part.links) - (part.mass != NO_MASS)
    for extra in range(part.n_extras):
        for t in range(len(cells)):
            for u in range(k):
                inputs(part, values, t, u)[first + extra] = cells[t, part.extras + extra]
    return False


@kernel
def _with_mass(part: Part, y: Lanes, plain: Lanes, mass: Lanes, outputs: LaneRow) -> Lanes:
    """log(π [y = 0] + (1 - π) f), from log f. The family's score and information count as far as y came from it."""
    p, zero = len(part.links), y == 0.0
    at_zero = exp(plain) if part.mass == BESIDE_COUNTS else splat(0.0)
    total = where(zero, mass + (1.0 - mass) * at_zero, 1.0 - mass)
    per_total = 1.0 / maximum(total, 1e-300)
    share = where(zero, (1.0 - mass) * at_zero * per_total, 1.0)
    last_row = p + p * (p - 1) // 2
    for place in range(last_row):
        outputs[place] = where(share > 0.0, share * outputs[place], 0.0)
    for place in range(p - 1):
        outputs[last_row + place] = 0.0
    outputs[p - 1] = where(zero, 1.0 - at_zero, -1.0) * per_total
    outputs[last_row + p - 1] = 1.0 / maximum(mass * (1.0 - mass), 1e-100)
    result = log(total) + where(zero, 0.0, plain)
    return where(zero & (mass == 0.0), plain, result) if part.mass == BESIDE_COUNTS else result


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, u] = log f(y[t]) in state u, or 0 where y is missing."""
    p, kept = len(part.links), registers()
    for place in range(len(kept)):
        kept[place] = math.nan
    predict_parameters(part, theta, cells, values)
    for u in range(part.width):
        for t in range(len(cells)):
            y, row, outputs = cells[t, part.column], inputs(part, values, t, u), _outputs(part, values, t, u)
            value = part.density(y, row, outputs, outputs[p:], kept)
            if part.mass != NO_MASS:
                value = _with_mass(part, y, value, row[len(row) - 1], outputs)
            values[t, u] = where(y == y, value, 0.0)
    return True


@inline
def _by_predictor(part: Part, row: LaneRow, a: int, term: Lanes) -> Lanes:
    """A derivative by a parameter, turned into one by its linear predictor."""
    if part.links[a] == IDENTITY:
        return term
    value = row[_place(part, a)]
    return term * value * (1.0 - value) if part.links[a] == LOGIT else term * value


@kernel
def _weights(
    part: Part, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, a: int, b: int, out: LaneMatrix
) -> None:
    """out (steps, k) = posterior × the score of predictor a or, unless b < 0, the information of a and b."""
    place = a if b < 0 else len(part.links) + a * (a + 1) // 2 + b
    for t in range(len(cells)):
        y = cells[t, part.column]
        for u in range(part.width):
            row = inputs(part, values, t, u)
            term = _by_predictor(part, row, a, _outputs(part, values, t, u)[place])
            if b >= 0:
                term = _by_predictor(part, row, b, term)
            out[t, u] = where((y == y) & (posterior[t, u] > 0.0), posterior[t, u] * term, 0.0)


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The gradient is Σₜ Σᵤ posterior × score × x, and the curvature Σₜ Σᵤ posterior × information × x x′."""
    for a in range(len(part.links)):
        _weights(part, cells, values, posterior, a, -1, s.slope)
        add_scores(part, a, cells, s)
    if not curved:
        return
    for a in range(len(part.links)):
        for b in range(a + 1):
            _weights(part, cells, values, posterior, a, b, s.bend)
            add_products(part, a, part, b, cells, s.bend, s.sums[part.curvature :], part.size)
    if part.support >= 0:
        least = 0.0 if part.mass == BESIDE_DENSITY else -math.inf
        for t in range(len(cells)):
            for u in range(part.width):
                s.sums[part.support + u] += where(cells[t, part.column] > least, posterior[t, u], 0.0)
