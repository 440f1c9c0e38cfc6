"""Transition probabilities in continuous time: P = exp(QΔ), and the exact gradient that passes through it.

With λ the largest rate of leaving, A = (Q + λI) Δ / 2ˢ has no negative entry. So its Taylor series and the s squarings
subtract nothing, and every entry of P keeps its relative accuracy, whatever the eigenvalues or the sizes of the rates.

The cells are Δ, the covariates and, if there are exact states, two multipliers u and v. The move into such a state d is
then u P[i, d] + v Σₘ P[i, m] Q[m, d]: the probability of being there, or the density of entering it just then.

Row 0 of part.index holds k, the number of coefficients of a rate, whether they are on the log scale, and the degree of
the series. Each further row is an edge, in ascending order: its origin, its destination, its place in θ, and whether
the destination is exact. The further columns of values[0] are memory to work in, as the matrices named below.
"""

from ..families.table import exact_step
from ..recursions.scaled import LEAST
from ..runtime import Floats, LaneMatrix, LaneRow, Lanes, any_lane, exp, inline, kernel, maximum, minimum, splat, where
from ..structures import Part, Scratch

__all__ = ["emit", "exact_step", "room", "tally"]

_RATES, _STEP, _POWER, _NEXT_POWER, _ADJOINT, _INTEGRAL, _NEXT_INTEGRAL = range(1, 8)
_SMALL = 0.125  # the largest λΔ / 2ˢ
_FASTEST = 1e30  # a rate, times which no sum overflows and s stays near 100
_TELLING = 2.0  # expected jumps of one kind in an interval; its two ends cannot show more information than about this


def room(k: int, _: int) -> int:
    return 8 * k * k


@inline
def _matrix(part: Part, values: LaneMatrix, name: int) -> LaneRow:
    return values[0][name * part.width :]


@kernel
def _set_step(part: Part, theta: Floats, cells: LaneRow, rates: LaneRow, step: LaneRow) -> int:
    """The rates by edge, from rates[1], and A in step: its diagonal (k) and then likewise by edge. Returns s."""
    k, index, gap, leaving = part.index[0, 0], part.index, cells[part.column], splat(0.0)
    for i in range(k):
        step[i] = 0.0
    for edge in range(1, len(index)):
        rate = splat(theta[index[edge, 2]])
        for a in range(1, index[0, 1]):
            rate += theta[index[edge, 2] + a] * cells[part.column + a]
        rates[edge] = minimum(maximum(exp(rate) if index[0, 2] else rate, 0.0), _FASTEST)
        step[index[edge, 0]] += rates[edge]
        leaving = maximum(step[index[edge, 0]], leaving)
    squarings = 0
    while any_lane(leaving * gap > _SMALL) and squarings < 1000:
        gap, squarings = 0.5 * gap, squarings + 1
    for i in range(k):
        step[i] = (leaving - step[i]) * gap
    for edge in range(1, len(index)):
        step[k + edge - 1] = rates[edge] * gap
    return squarings


@inline
def _apply(part: Part, step: LaneRow, matrix: LaneRow, factor: float, out: LaneRow) -> None:
    """out = factor A matrix."""
    k, edge = part.index[0, 0], 1
    for i in range(k):
        weight = factor * step[i]
        for j in range(k):
            out[i * k + j] = weight * matrix[i * k + j]
        while edge < len(part.index) and part.index[edge, 0] == i:
            weight, row = factor * step[k + edge - 1], matrix[part.index[edge, 1] * k :]
            for j in range(k):
                out[i * k + j] += weight * row[j]
            edge += 1


@kernel
def _multiply(k: int, left: LaneRow, right: LaneRow, factor: float, adding: bool, out: LaneRow) -> None:
    """out = factor left right, or that is added to it. Two columns at a time share each load."""
    for i in range(k):
        for j in range(0, k, 2):
            other, a, b = min(j + 1, k - 1), splat(0.0), splat(0.0)
            for m in range(k):
                a, b = a + left[i * k + m] * right[m * k + j], b + left[i * k + m] * right[m * k + other]
            if adding:
                out[i * k + j], out[i * k + other] = out[i * k + j] + factor * a, out[i * k + other] + factor * b
            else:
                out[i * k + j], out[i * k + other] = factor * a, factor * b


@kernel
def _normalise(k: int, matrix: LaneRow, out: LaneRow) -> Lanes:
    """Rows that sum to 1, so that errors do not double, and in which nothing underflows. Returns the last factor."""
    inverse = splat(1.0)
    for i in range(k):
        total = splat(0.0)
        for j in range(k):
            total += matrix[i * k + j]
        inverse = 1.0 / total
        for j in range(k):
            out[i * k + j] = where(matrix[i * k + j] > 0.0, maximum(matrix[i * k + j] * inverse, LEAST), 0.0)
    return inverse


@kernel
def _exponentiate(part: Part, squarings: int, with_integral: bool, values: LaneMatrix) -> None:
    """P, into _POWER. With the adjoint H, also ∫ exp(QΔx) H exp(QΔ(1 - x)) dx over [0, 1], into _INTEGRAL."""
    k, step, adjoint = part.index[0, 0], _matrix(part, values, _STEP), _matrix(part, values, _ADJOINT)
    power, next_power = _matrix(part, values, _POWER), _matrix(part, values, _NEXT_POWER)
    integral, next_integral = _matrix(part, values, _INTEGRAL), _matrix(part, values, _NEXT_INTEGRAL)
    for move in range(k * k):
        power[move], integral[move] = 1.0 if move % (k + 1) == 0 else 0.0, 0.0
    for n in range(part.index[0, 3], 0, -1):  # Horner's rule, for the matrix with A twice on its diagonal and H above
        if with_integral:
            _apply(part, step, integral, 1.0 / n, next_integral)
            _multiply(k, adjoint, power, 1.0 / n, True, next_integral)
        _apply(part, step, power, 1.0 / n, next_power)
        for i in range(k):
            next_power[i * k + i] += 1.0
        power, next_power, integral, next_integral = next_power, power, next_integral, integral
    factor = _normalise(k, power, _matrix(part, values, _POWER))
    power, next_power = _matrix(part, values, _POWER), _matrix(part, values, _NEXT_POWER)
    for _ in range(squarings):
        if with_integral:
            _multiply(k, power, integral, 0.5, False, next_integral)
            _multiply(k, integral, power, 0.5, True, next_integral)
            integral, next_integral = next_integral, integral
        _multiply(k, power, power, 1.0, False, next_power)
        _normalise(k, next_power, power)
    if with_integral:
        for move in range(k * k):
            _matrix(part, values, _INTEGRAL)[move] = factor * integral[move]


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, i k + j] = P[i, j] over the interval that ends at t. cells (steps, 1 + p, and then any u and v)."""
    k, index = part.index[0, 0], part.index
    rates, power = _matrix(part, values, _RATES), _matrix(part, values, _POWER)
    for t in range(len(cells)):
        _exponentiate(part, _set_step(part, theta, cells[t], rates, _matrix(part, values, _STEP)), False, values)
        for move in range(k * k):
            values[t, move] = power[move]
        for edge in range(1, len(index)):
            if index[edge, 3]:
                for i in range(k):
                    move = i * k + index[edge, 1]
                    values[t, move] = power[move] * cells[t, part.extras] if i != index[edge, 1] else power[move]
        for edge in range(1, len(index)):
            if index[edge, 3]:
                density = rates[edge] * cells[t, part.extras + 1]
                for i in range(k):
                    values[t, i * k + index[edge, 1]] += power[i * k + index[edge, 0]] * density
    return False


@inline
def _by_move(values: LaneRow, flows: LaneRow, move: int) -> Lanes:
    """The derivative of the log-likelihood by one of the values."""
    return where(values[move] > 0.0, flows[move] / values[move], 0.0)


@kernel
def _set_adjoint(part: Part, cells: LaneRow, values: LaneRow, flows: LaneRow, rates: LaneRow, adjoint: LaneRow) -> None:
    """H[j, i] = Δ times the derivative of the log-likelihood by P[i, j]."""
    k, index, gap = part.index[0, 0], part.index, cells[part.column]
    for i in range(k):
        for j in range(k):
            adjoint[j * k + i] = gap * _by_move(values, flows, i * k + j)
    for edge in range(1, len(index)):
        origin, end = index[edge, 0], index[edge, 1]
        if index[edge, 3]:
            for i in range(k):
                if i != end:
                    pull = gap * _by_move(values, flows, i * k + end)
                    adjoint[end * k + i] = pull * cells[part.extras]
                    adjoint[origin * k + i] += pull * cells[part.extras + 1] * rates[edge]


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The derivative by a rate q is N / q - T, for the expected number N of its jumps and time T in its origin.

    The integral holds N / q at [j, i] and T at [i, i]. The information on log q is q T, up to _TELLING an interval.
    """
    k, index, terms = part.index[0, 0], part.index, part.index[0, 1]
    rates, power = _matrix(part, values, _RATES), _matrix(part, values, _POWER)
    integral = _matrix(part, values, _INTEGRAL)
    for t in range(1, len(cells)):
        row, weight = cells[t], splat(0.0)
        squarings = _set_step(part, theta, row, rates, _matrix(part, values, _STEP))
        _set_adjoint(part, row, values[t], posterior[t], rates, _matrix(part, values, _ADJOINT))
        _exponentiate(part, squarings, True, values)
        for move in range(k * k):
            weight += posterior[t, move]
        for edge in range(1, len(index)):
            origin, end, rate = index[edge, 0], index[edge, 1], rates[edge]
            slope = integral[end * k + origin] - integral[origin * k + origin]
            if index[edge, 3]:
                for i in range(k):
                    slope += (
                        _by_move(values[t], posterior[t], i * k + end) * power[i * k + origin] * row[part.extras + 1]
                    )
            bend = minimum(rate * integral[origin * k + origin], _TELLING * weight)
            if index[0, 2]:
                slope *= rate
            else:
                bend = where(rate > 0.0, bend / (rate * rate), 0.0)
            curvature = s.sums[part.curvature + (edge - 1) * terms * terms :]
            for a in range(terms):
                x = row[part.column + a] if a else splat(1.0)
                s.sums[index[edge, 2] + a] += slope * x
                if curved:
                    for b in range(a + 1):
                        curvature[a * terms + b] += bend * x * (row[part.column + b] if b else splat(1.0))
