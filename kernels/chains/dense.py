"""A chain with one full matrix. `recursions.scaled` gives the formulas.

With two to four states, k is a constant in the compiled code, and what passes from step to step stays in registers.
"""

from ..recursions.scaled import RESCALE, TINY, forward_by, is_sound, step_back
from ..runtime import Floats, LaneMatrix, LaneRow, Lanes, inline, kernel, registers
from ..structures import Chain, Scratch


@inline
def _carry(k: int, vector: LaneRow, matrix: Floats, along: int, across: int, out: LaneRow) -> None:
    """out[j] = Σᵢ vector[i] matrix[i along + j across]. Four sums at a time share each load of the vector."""
    for j in range(0, k, 4):
        j1, j2, j3 = min(j + 1, k - 1), min(j + 2, k - 1), min(j + 3, k - 1)
        value = vector[0]
        a, b = value * matrix[j * across], value * matrix[j1 * across]
        c, d = value * matrix[j2 * across], value * matrix[j3 * across]
        for i in range(1, k):
            value, row = vector[i], matrix[i * along :]
            a, b = a + value * row[j * across], b + value * row[j1 * across]
            c, d = c + value * row[j2 * across], d + value * row[j3 * across]
        out[j3], out[j2], out[j1], out[j] = d, c, b, a


@inline
def _predict(k: int, chain: Chain, matrix: Floats, t: int, joint: LaneRow, prior: LaneRow, s: Scratch) -> None:
    _carry(k, joint, matrix, k, 1, prior)


_forward = forward_by(_predict)


@inline
def _is_safe(k: int, matrix: Floats) -> bool:
    """If every move is likely enough, so is every prediction."""
    safe = True
    for move in range(k * k):
        safe = safe and matrix[move] * RESCALE > TINY
    return safe


@inline
def _backward_few(
    k: int, matrix: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, counts: LaneRow, s: Scratch
) -> bool:
    beta, ahead, pairs = registers(), registers(), registers()
    for i in range(k):
        beta[i] = 0.0
        for j in range(k):
            pairs[i * k + j] = 0.0
    for t in range(steps - 1, -1, -1):
        step_back(k, t, last, weight, beta, ahead, s)
        if t:
            _carry(k, ahead, matrix, 1, k, beta)
            for i in range(k):
                for j in range(k):
                    pairs[i * k + j] += s.alpha[t - 1, i] * ahead[j]
    if checked and not is_sound(k, steps, weight, s):
        return False
    for i in range(k):
        for j in range(k):
            counts[i * k + j] += pairs[i * k + j] * matrix[i * k + j]
    return True


@inline
def _count_transitions(
    k: int, matrix: Floats, steps: int, alpha: LaneMatrix, ahead: LaneMatrix, counts: LaneRow
) -> None:
    """Two origins by three destinations at a time, which keeps the sums in registers and shares the loads."""
    sums = registers()
    for j in range(0, k, 3):
        for i in range(0, k, 2):
            for place in range(6):
                sums[place] = 0.0
            for t in range(1, steps):
                for a in range(2):
                    for b in range(3):
                        sums[3 * a + b] += alpha[t - 1, min(i + a, k - 1)] * ahead[t, min(j + b, k - 1)]
            for a in range(2):
                for b in range(3):
                    if i + a < k and j + b < k:
                        counts[(i + a) * k + j + b] += sums[3 * a + b] * matrix[(i + a) * k + j + b]


@kernel
def forward(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    matrix = theta[chain.part.offset :]
    return _forward(chain.k, chain, matrix, _is_safe(chain.k, matrix), steps, s.spare[0], s.spare[1], s)


@kernel
def backward(chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, s: Scratch) -> bool:
    k, matrix, beta = chain.k, theta[chain.part.offset :], s.spare[0]
    for i in range(k):
        beta[i] = 0.0
    for t in range(steps - 1, -1, -1):
        step_back(k, t, last, weight, beta, s.ahead[t], s)
        if t:
            _carry(k, s.ahead[t], matrix, 1, k, beta)
    if checked and not is_sound(k, steps, weight, s):
        return False
    _count_transitions(k, matrix, steps, s.alpha, s.ahead, s.sums[chain.part.offset :])
    return True


@kernel
def forward_few(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    matrix = theta[chain.part.offset :]
    safe = _is_safe(chain.k, matrix)
    if chain.k == 2:
        return _forward(2, chain, matrix, safe, steps, registers(), registers(), s)
    if chain.k == 3:
        return _forward(3, chain, matrix, safe, steps, registers(), registers(), s)
    return _forward(4, chain, matrix, safe, steps, registers(), registers(), s)


@kernel
def backward_few(
    chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, s: Scratch
) -> bool:
    matrix, counts = theta[chain.part.offset :], s.sums[chain.part.offset :]
    if chain.k == 2:
        return _backward_few(2, matrix, steps, last, weight, checked, counts, s)
    if chain.k == 3:
        return _backward_few(3, matrix, steps, last, weight, checked, counts, s)
    return _backward_few(4, matrix, steps, last, weight, checked, counts, s)
