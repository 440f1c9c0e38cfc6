"""Any regression family, from its one kernel: the linear predictors, the links and any mass at zero.

`density(y, parameters, score, information, kept)` returns log f(y) for one occasion and state. `parameters` holds the
p parameters on their own scales, and then any further columns of data. It writes ∂ log f / ∂parameter to score (p),
and the lower triangle of the expected information, row by row, to information (p (p + 1) / 2). `kept` (16) starts as
NaN and lasts from call to call, for costly constants. A missing y is 1, and the results are ignored.

It is compiled into `emit`. A mass at zero is one more parameter, of which it knows nothing.

A row of `values` holds the k log densities, each state's parameters, each state's score and information, and `kept`.
"""

import functools
import math

from ..runtime import (
    Floats,
    Kernel,
    LaneMatrix,
    LaneRow,
    Lanes,
    any_lane,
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

__all__ = ["emit_of", "exact_step", "parameters_of", "predict_parameters", "room", "tally"]
_FARTHEST = 200.0  # of a link from 0, so that a kernel may divide by the parameter, and square it
_KEPT = 16
_SURE = 34.0  # log odds beyond which a share would round to 1


def room(k: int, parameters: int) -> int:
    """How many columns of `values` a part takes."""
    return k + k * (2 * parameters + parameters * (parameters + 1) // 2) + _KEPT


@inline
def parameters_of(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    """One state's parameters."""
    size = len(part.links)
    return values[t][part.width + u * size : part.width + (u + 1) * size]


@inline
def _outputs(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    p = len(part.links)
    return values[t][part.width * (1 + p) + u * (p + p * (p + 1) // 2) :]


@inline
def _unlinked(link: int, eta: Lanes) -> Lanes:
    if link == IDENTITY:
        return eta
    power = moderate_exp(minimum(_FARTHEST if link == LOG else _SURE, maximum(-_FARTHEST, eta)))
    return power if link == LOG else power / (1.0 + power)


@kernel
def predict_parameters(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """Parameter a of state u is link⁻¹(intercept[a, u] + x′β[a, u]). It goes to place a of `parameters_of`."""
    k, index, beta = part.width, part.index, theta[part.offset :]
    for a in range(len(part.links)):
        first, stop, offset = part.bounds[a], part.bounds[a + 1], a == 0 and part.has_offset
        varies = offset or index[stop - 1, 1] > 0
        for u in range(k):
            intercept = splat(beta[first if index[first, 0] == k else first + u])
            constant = intercept if varies else _unlinked(part.links[a], intercept)
            for t in range(len(cells)):
                parameters_of(part, values, t, u)[a] = constant
            if not varies:
                continue
            for j in range(first + k, stop):
                if index[j, 0] in (u, k) and beta[j] != 0.0:
                    for t in range(len(cells)):
                        parameters_of(part, values, t, u)[a] += beta[j] * cells[t, part.column + index[j, 1]]
            for t in range(len(cells)):
                row = parameters_of(part, values, t, u)
                row[a] = _unlinked(part.links[a], row[a] + cells[t, part.extras] if offset else row[a])
    return False


@inline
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


@inline
def _is_constant(part: Part) -> bool:
    """Whether the parameters are the same at every occasion. Only those of the first are then kept."""
    return part.size == part.width * len(part.links) and not part.has_offset


@kernel
def _add_mass(part: Part, cells: LaneMatrix, values: LaneMatrix) -> None:
    for t in range(len(cells)):
        y = cells[t, part.column]
        for u in range(part.width):
            row = parameters_of(part, values, 0 if _is_constant(part) else t, u)
            value = _with_mass(part, y, values[t, u], row[len(row) - 1], _outputs(part, values, t, u))
            values[t, u] = where(y == y, value, 0.0)


@functools.cache
def emit_of(density: Kernel, own: int, n_extras: int) -> Kernel:
    """For a family with that many parameters and further columns, which are constants so that loops unroll."""
    copied = density.copied()

    def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
        """values[t, u] = log f(y[t]) in state u, or 0 where y is missing."""
        p, constant, row, kept = len(part.links), _is_constant(part), registers(), _outputs(part, values, 0, part.width)
        for place in range(_KEPT):
            kept[place] = math.nan
        predict_parameters(part, theta, cells[:1] if constant else cells, values)
        for u in range(part.width):
            for t in range(len(cells)):
                y, outputs = cells[t, part.column], _outputs(part, values, t, u)
                for a in range(own):
                    row[a] = parameters_of(part, values, 0 if constant else t, u)[a]
                for extra in range(n_extras):
                    row[own + extra] = cells[t, part.extras + extra]
                values[t, u] = where(y == y, copied(where(y == y, y, 1.0), row, outputs, outputs[p:], kept), 0.0)
        if part.mass != NO_MASS:
            _add_mass(part, cells, values)
        return True

    return density.host(emit, f"{own}_{n_extras}")


@inline
def _by_predictor(part: Part, row: LaneRow, a: int, term: Lanes) -> Lanes:
    """A derivative by a parameter, turned into one by its linear predictor."""
    if part.links[a] == IDENTITY:
        return term
    value = row[a]
    return term * value * (1.0 - value) if part.links[a] == LOGIT else term * value


@inline
def _output_of(part: Part, a: int, b: int) -> int:
    """The place of parameter a's score or, unless b < 0, of the information of a and b."""
    return a if b < 0 else len(part.links) + a * (a + 1) // 2 + b


@inline
def _by_predictors(part: Part, row: LaneRow, a: int, b: int, term: Lanes) -> Lanes:
    term = _by_predictor(part, row, a, term)
    return term if b < 0 else _by_predictor(part, row, b, term)


@kernel
def _add_constant(part: Part, a: int, b: int, steps: int, values: LaneMatrix, s: Scratch) -> None:
    """As `_add_varying`, where a state's terms can be summed first."""
    k, place = part.width, _output_of(part, a, b)
    for u in range(k):
        total = splat(0.0)
        for t in range(steps):
            total += s.bend[t, u] * _outputs(part, values, t, u)[place]
        if any_lane(total != total):  # a term without weight need not be finite
            total = splat(0.0)
            for t in range(steps):
                total += where(s.bend[t, u] > 0.0, s.bend[t, u] * _outputs(part, values, t, u)[place], 0.0)
        at = part.offset + a * k + u if b < 0 else part.curvature + (a * k + u) * part.size + b * k + u
        s.sums[at] += _by_predictors(part, parameters_of(part, values, 0, u), a, b, total)


@kernel
def _add_varying(part: Part, a: int, b: int, cells: LaneMatrix, values: LaneMatrix, s: Scratch) -> None:
    """The gradient of parameter a's coefficients or, unless b < 0, their curvature with b's. s.bend has the weights."""
    place = _output_of(part, a, b)
    for t in range(len(cells)):
        for u in range(part.width):
            term = _by_predictors(part, parameters_of(part, values, t, u), a, b, _outputs(part, values, t, u)[place])
            s.slope[t, u] = where(s.bend[t, u] > 0.0, s.bend[t, u] * term, 0.0)
    if b < 0:
        add_scores(part, a, cells, s)
    else:
        add_products(part, a, part, b, cells, s.slope, s.sleep, s.sums[part.curvature :], part.size)


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The gradient is Σₜ Σᵤ posterior × score × x, and the curvature Σₜ Σᵤ posterior × information × x x′."""
    least = 0.0 if part.mass == BESIDE_DENSITY else -math.inf  # zeros are no measurements
    for u in range(part.width):
        support = splat(0.0)
        for t in range(len(cells)):
            y = cells[t, part.column]
            s.bend[t, u] = where(y == y, posterior[t, u], 0.0)
            support += where(y > least, posterior[t, u], 0.0)
        if curved and part.support >= 0:
            s.sums[part.support + u] += support
    for a in range(len(part.links)):
        for b in range(-1, a + 1 if curved else 0):
            if _is_constant(part):
                _add_constant(part, a, b, len(cells), values, s)
            else:
                _add_varying(part, a, b, cells, values, s)
