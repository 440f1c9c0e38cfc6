"""exp(QΔ) by uniformisation, and the derivatives that pass through it.

With λ the largest rate of leaving, R = I + Q / λ is a transition matrix, and exp(QΔ) is the mean of its powers Rⁿ
under a Poisson law of mean λΔ. A long interval is halved s times, and its matrix squared as often. Nothing is
subtracted, so every entry keeps its relative accuracy, whatever the eigenvalues or the sizes of the rates. The powers
serve all the intervals that have the same rates.

Matrices are flat, and the rows of `memory`. `index` is as in `rates`.
"""

from ..recursions.scaled import LEAST
from ..runtime import IntMatrix, LaneMatrix, LaneRow, Lanes, any_lane, inline, kernel, largest, maximum, splat, where

MOST_MEAN = 4.0  # of λΔ / 2ˢ
_MOST_TERMS = 32  # which that needs, beyond the depth of the chain
STEP, DERIVATIVE, ADJOINT, RESULT, _SPARE, _POWERS = range(6)  # STEP is R by entry of `index`, as is DERIVATIVE


def n_rows(k: int) -> int:
    return _POWERS + 3 * (_MOST_TERMS + k)


@inline
def _row(index: IntMatrix, kind: int, n: int) -> int:
    """Of term n: its power (0), the derivative by that (1), or its weight (2)."""
    return _POWERS + kind * (_MOST_TERMS + index[0, 0]) + n


@inline
def _reach(index: IntMatrix, i: int) -> tuple[int, int]:
    """The columns outside which row i is always 0."""
    return index[1 + i, 2], index[1 + i, 3]


@kernel
def terms_for(index: IntMatrix, mean: float) -> int:
    """The highest power that counts. The furthest entries begin only at the chain's depth."""
    n, term = 0, 1.0
    while term > 1e-14 and n < _MOST_TERMS - 1:
        n += 1
        term *= mean * (1.0 / n)
    return n + index[0, 3] - 1


@kernel
def halvings(mean: Lanes, most: float) -> int:
    count, longest = 0, largest(maximum(mean, 0.0))
    while longest > most and count < 1000:
        count, longest = count + 1, 0.5 * longest
    return count


@kernel
def set_powers(index: IntMatrix, terms: int, memory: LaneMatrix) -> None:
    """Rⁿ up to n = terms, from STEP."""
    k, step = index[0, 0], memory[STEP]
    for n in range(terms + 1):
        power, before = memory[_row(index, 0, n)], memory[_row(index, 0, max(n - 1, 0))]
        for i in range(k):
            for move in range(i * k + _reach(index, i)[0], i * k + _reach(index, i)[1]):
                power[move] = step[i] * before[move] if n else splat(1.0 if move == i * k + i else 0.0)
        for entry in range(k, len(index) - 1 if n else 0):
            i, m, weight = index[1 + entry, 0], index[1 + entry, 1], step[entry]
            for j in range(_reach(index, m)[0], _reach(index, m)[1]):
                power[i * k + j] += weight * before[m * k + j]


@kernel
def clear_derivatives(index: IntMatrix, terms: int, memory: LaneMatrix) -> None:
    k = index[0, 0]
    for n in range(terms + 1):
        for i in range(k):
            for move in range(i * k + _reach(index, i)[0], i * k + _reach(index, i)[1]):
                memory[_row(index, 1, n), move] = 0.0


@kernel
def _set_weights(index: IntMatrix, mean: Lanes, terms: int, memory: LaneMatrix) -> Lanes:
    """The Poisson probabilities, but for a factor, which it returns."""
    weight, total = splat(1.0), splat(0.0)
    for n in range(terms + 1):
        memory[_row(index, 2, n), 0] = weight
        total, weight = total + weight, weight * (mean * (1.0 / (n + 1)))
    return 1.0 / total


@inline
def _floored(value: Lanes) -> Lanes:
    return where(value > 0.0, maximum(value, LEAST), 0.0)


@kernel
def _mix(index: IntMatrix, terms: int, factor: Lanes, memory: LaneMatrix, out: LaneRow) -> None:
    k, powers, weights = index[0, 0], memory[_row(index, 0, 0) :], memory[_row(index, 2, 0) :]
    for move in range(k * k):
        out[move] = 0.0
    for i in range(k):
        stop = i * k + _reach(index, i)[1]
        for move in range(i * k + _reach(index, i)[0], stop, 2):  # two at a time share each weight
            other, a, b = min(move + 1, stop - 1), splat(0.0), splat(0.0)
            for n in range(terms + 1):
                a, b = a + weights[n, 0] * powers[n, move], b + weights[n, 0] * powers[n, other]
            out[move], out[other] = _floored(factor * a), _floored(factor * b)


@kernel
def _square(k: int, matrix: LaneRow, spare: LaneRow) -> None:
    """Its rows then sum to 1 again, so that errors do not double."""
    for i in range(k):
        for j in range(k):
            value = splat(0.0)
            for m in range(k):
                value += matrix[i * k + m] * matrix[m * k + j]
            spare[i * k + j] = value
    for i in range(k):
        total = splat(0.0)
        for j in range(k):
            total += spare[i * k + j]
        inverse = 1.0 / total
        for j in range(k):
            matrix[i * k + j] = _floored(spare[i * k + j] * inverse)


@kernel
def exponentiate(index: IntMatrix, mean: Lanes, most: float, memory: LaneMatrix) -> None:
    """RESULT, for λΔ = mean. It needs the powers for a mean of `most`, or for this one if that is less."""
    squarings = halvings(mean, most)
    mean = mean * 0.5**squarings
    terms = terms_for(index, largest(maximum(mean, 0.0)))
    _mix(index, terms, _set_weights(index, mean, terms, memory), memory, memory[RESULT])
    for _ in range(squarings):
        _square(index[0, 0], memory[RESULT], memory[_SPARE])


@kernel
def add_adjoint(index: IntMatrix, mean: Lanes, most: float, memory: LaneMatrix) -> None:
    """Pass ADJOINT, the derivative G by that result, on to the powers.

    Through a squaring of P it becomes G P′ + P′ G. Those maps commute, so they can be taken as the squares arise.
    """
    k, squarings = index[0, 0], halvings(mean, most)
    mean, adjoint, power, spare = mean * 0.5**squarings, memory[ADJOINT], memory[RESULT], memory[_SPARE]
    terms = terms_for(index, largest(maximum(mean, 0.0)))
    factor = _set_weights(index, mean, terms, memory)
    if squarings:
        _mix(index, terms, factor, memory, power)
    for _ in range(squarings):
        for i in range(k):
            for j in range(k):
                value = splat(0.0)
                for m in range(k):
                    value += adjoint[i * k + m] * power[j * k + m] + power[m * k + i] * adjoint[m * k + j]
                spare[i * k + j] = value
        for move in range(k * k):
            adjoint[move] = spare[move]
        _square(k, power, spare)
    derivatives, weights = memory[_row(index, 1, 0) :], memory[_row(index, 2, 0) :]
    for i in range(k):
        for move in range(i * k + _reach(index, i)[0], i * k + _reach(index, i)[1]):
            if any_lane(adjoint[move] > 0.0):  # the data often rule a move out
                pull = factor * adjoint[move]
                for n in range(1, terms + 1):
                    derivatives[n, move] += pull * weights[n, 0]


@kernel
def set_derivative(index: IntMatrix, terms: int, memory: LaneMatrix) -> None:
    """DERIVATIVE, that by R, from those by its powers."""
    k, step, out = index[0, 0], memory[STEP], memory[DERIVATIVE]
    for entry in range(len(index) - 1):
        out[entry] = 0.0
    for n in range(terms, 0, -1):
        later, earlier, before = memory[_row(index, 1, n)], memory[_row(index, 1, n - 1)], memory[_row(index, 0, n - 1)]
        for entry in range(len(index) - 1):
            i, m, weight, value = index[1 + entry, 0], index[1 + entry, 1], step[entry], out[entry]
            for j in range(_reach(index, m)[0], _reach(index, m)[1]):
                value += later[i * k + j] * before[m * k + j]
                earlier[m * k + j] += weight * later[i * k + j]
            out[entry] = value
