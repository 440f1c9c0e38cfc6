"""Transition probabilities in continuous time, P = exp(QΔ), with their exact gradient.

The cells are Δ, the covariates and, if there are exact states, two multipliers u and v. The move into such a state d is
then u P[i, d] + v Σₘ P[i, m] Q[m, d]: the probability of being there, or the density of entering it just then.

Row 0 of part.index holds k, the number of coefficients of a rate, whether they are on the log scale, and the depth: the
most jumps that one state is from another. Each further row is an *entry* of Q, with its origin and destination. The k
on the diagonal add the first state that can be reached and one past the last. The jumps add their place in θ, and
whether they lead to an exact state. The rows of `values` past those of the cells are memory to work in.
"""

from ..families.table import exact_step
from ..runtime import (
    Floats,
    LaneMatrix,
    LaneRow,
    Lanes,
    any_lane,
    exp,
    inline,
    kernel,
    largest,
    maximum,
    minimum,
    splat,
    where,
)
from ..structures import Part, Scratch
from .exponential import (
    ADJOINT,
    DERIVATIVE,
    MOST_MEAN,
    RESULT,
    STEP,
    add_adjoint,
    clear_derivatives,
    exponentiate,
    n_rows,
    set_derivative,
    set_powers,
    terms_for,
)

__all__ = ["emit", "exact_step", "n_rows", "tally"]

_FASTEST = 1e30  # a rate, times which no sum overflows
_SHORT = 0.25  # λΔ / 2ˢ for an interval that has its powers to itself, so that squaring is the cheaper
_TELLING = 2.0  # expected jumps of one kind in an interval; its two ends cannot show more information than about this


@kernel
def _end_of_run(part: Part, cells: LaneMatrix, first: int) -> int:
    """The first step at which some interval has other covariates."""
    for t in range(first + 1, len(cells)):
        for column in range(part.column + 1, part.column + part.index[0, 1]):
            if any_lane((cells[t, column] != cells[first, column]) & (cells[t, part.column] > 0.0)):
                return t
    return len(cells)


@kernel
def _set_step(part: Part, theta: Floats, cells: LaneRow, step: LaneRow) -> Lanes:
    """R by entry. Returns λ."""
    k, index, fastest = part.index[0, 0], part.index, splat(1e-100)
    for i in range(k):
        step[i] = 0.0
    for entry in range(k, len(index) - 1):
        origin, place = index[1 + entry, 0], index[1 + entry, 2]
        rate = splat(theta[place])
        for a in range(1, index[0, 1]):
            rate += theta[place + a] * cells[part.column + a]
        step[entry] = minimum(maximum(exp(rate) if index[0, 2] else rate, 0.0), _FASTEST)
        step[origin] += step[entry]
        fastest = maximum(step[origin], fastest)
    inverse = 1.0 / fastest
    for entry in range(len(index) - 1):
        step[entry] = (fastest - step[entry] if entry < k else step[entry]) * inverse
    return fastest


@inline
def _begin_run(part: Part, theta: Floats, cells: LaneMatrix, memory: LaneMatrix) -> tuple[Lanes, float, int]:
    """Sets R for cells with the same rates. Returns λ, the most that λΔ / 2ˢ may be, and the highest power."""
    fastest, longest = _set_step(part, theta, cells[0], memory[STEP]), splat(0.0)
    for t in range(len(cells)):
        longest = maximum(cells[t, part.column], longest)
    most = MOST_MEAN if len(cells) > 1 else _SHORT
    return fastest, most, terms_for(part.index, min(largest(fastest * longest), most))


@kernel
def _set_entries(part: Part, cells: LaneRow, fastest: Lanes, memory: LaneMatrix, out: LaneRow) -> None:
    """The moves into exact states."""
    k, index, plain = part.index[0, 0], part.index, memory[RESULT]
    for entry in range(k, len(index) - 1):
        end = index[1 + entry, 1]
        for i in range(k if index[1 + entry, 3] else 0):
            out[i * k + end] = plain[i * k + end] * cells[part.extras] if i != end else splat(1.0)
    for entry in range(k, len(index) - 1):
        density = fastest * memory[STEP, entry] * cells[part.extras + 1]
        for i in range(k if index[1 + entry, 3] else 0):
            out[i * k + index[1 + entry, 1]] += plain[i * k + index[1 + entry, 0]] * density


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, i k + j] = P[i, j] over the interval that ends at t. cells (steps, 1 + p, and then any u and v)."""
    memory, first = values[len(cells) :], 0
    while first < len(cells):
        stop = _end_of_run(part, cells, first)
        fastest, most, terms = _begin_run(part, theta, cells[first:stop], memory)
        set_powers(part.index, terms, memory)
        for t in range(first, stop):
            exponentiate(part.index, fastest * cells[t, part.column], most, memory)
            for move in range(part.width):
                values[t, move] = memory[RESULT, move]
            if part.n_extras:
                _set_entries(part, cells[t], fastest, memory, values[t])
        first = stop
    return False


@kernel
def _set_adjoint(
    part: Part, cells: LaneRow, values: LaneRow, flows: LaneRow, fastest: Lanes, memory: LaneMatrix, direct: LaneRow
) -> None:
    """ADJOINT, the derivative by P. What that by a rate gains directly from an exact entry is added to `direct`."""
    k, index, adjoint, by_value = part.index[0, 0], part.index, memory[ADJOINT], memory[RESULT]
    for move in range(k * k):
        adjoint[move] = by_value[move] = where(flows[move] > 0.0, flows[move] / values[move], 0.0)
    for entry in range(k, len(index) - 1):
        origin, end = index[1 + entry, 0], index[1 + entry, 1]
        for i in range(k if index[1 + entry, 3] else 0):
            if i != end:
                pull = by_value[i * k + end] * cells[part.extras + 1]
                adjoint[i * k + end] = by_value[i * k + end] * cells[part.extras]
                adjoint[i * k + origin] += pull * fastest * memory[STEP, entry]
                direct[entry] += pull * values[i * k + origin]


@kernel
def _add_scores(
    part: Part,
    cells: LaneRow,
    fastest: Lanes,
    intervals: Lanes,
    curved: bool,
    memory: LaneMatrix,
    direct: LaneRow,
    sums: LaneRow,
) -> None:
    """The derivative by a rate q is N / q - T, for the expected number N of its jumps and time T in its origin.

    Those are the derivatives by its entry and by the diagonal. The information on log q is q T, up to a limit.
    """
    k, index, terms, inverse = part.index[0, 0], part.index, part.index[0, 1], 1.0 / fastest
    for entry in range(k, len(index) - 1):
        rate, time = fastest * memory[STEP, entry], memory[DERIVATIVE, index[1 + entry, 0]] * inverse
        slope = memory[DERIVATIVE, entry] * inverse - time + direct[entry]
        bend = minimum(rate * time, _TELLING * intervals)
        if index[0, 2]:
            slope *= rate
        else:
            bend = where(rate > 0.0, bend / (rate * rate), 0.0)
        curvature = sums[part.curvature + (entry - k) * terms * terms :]
        for a in range(terms):
            x = cells[part.column + a] if a else splat(1.0)
            sums[index[1 + entry, 2] + a] += slope * x
            for b in range(a + 1 if curved else 0):
                curvature[a * terms + b] += bend * x * (cells[part.column + b] if b else splat(1.0))


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """From the expected moves, posterior (steps, k²)."""
    memory, direct, first = values[len(cells) :], posterior[0], 1  # no move leads into the first step
    while first < len(cells):
        stop, intervals = _end_of_run(part, cells, first), splat(0.0)
        fastest, most, terms = _begin_run(part, theta, cells[first:stop], memory)
        if first > 1 or stop < len(cells):  # else `emit` has left them
            set_powers(part.index, terms, memory)
        clear_derivatives(part.index, terms, memory)
        for entry in range(len(part.index) - 1):
            direct[entry] = 0.0
        for t in range(first, stop):
            _set_adjoint(part, cells[t], values[t], posterior[t], fastest, memory, direct)
            add_adjoint(part.index, fastest * cells[t, part.column], most, memory)
            for move in range(part.width if curved else 0):
                intervals += posterior[t, move]
        set_derivative(part.index, terms, memory)
        _add_scores(part, cells[first], fastest, intervals, curved, memory, direct, s.sums)
        first = stop
