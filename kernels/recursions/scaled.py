"""The scaled forward and backward recursions, and the test that says when scaling is not enough.

Emissions arrive no smaller than LEAST unless they are truly 0, so nothing underflows to 0 unnoticed. The error
that this floor makes is negligible for as long as every predicted probability and every sum of forward variables
is 0 or at least TINY. When one is not, `forward` says so and the block is redone in logarithms.

Up to four states, k is a constant in the compiled code, and what passes from step to step stays in registers.
"""

from ..runtime import Floats, LaneGrid, LaneRow, Lanes, any_lane, inline, kernel, log, minimum, registers, splat, where
from ..structures import Model, Scratch

TINY, LEAST = 1e-50, 1e-125
HUGE = 1e200  # only the backward variable of an unreachable state gets here, and must not become infinite
_RESCALE = 1e-10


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
def _carry_lanes(k: int, vector: LaneRow, matrix: LaneRow, along: int, across: int, out: LaneRow) -> None:
    """`_carry` with a matrix for each lane."""
    for j in range(k):
        total = vector[0] * matrix[j * across]
        for i in range(1, k):
            total += vector[i] * matrix[i * along + j * across]
        out[j] = total


@inline
def _sum(k: int, vector: LaneRow) -> Lanes:
    result = vector[0]
    for i in range(1, k):
        result += vector[i]
    return result


@inline
def normalise(k: int, vector: LaneRow) -> None:
    total = _sum(k, vector)
    inverse = where(total > 0.0, 1.0 / total, 0.0)
    for i in range(k):
        vector[i] *= inverse


@inline
def _forward(k: int, varying: bool, matrix: Floats, steps: int, prior: LaneRow, joint: LaneRow, s: Scratch) -> bool:
    dense = not varying
    for move in range(k * k if dense else 0):  # if every move is likely enough, so is every prediction
        dense = dense and matrix[move] * _RESCALE > TINY
    loglik, product, total, smallest = splat(0.0), splat(1.0), splat(1.0), splat(1.0)
    for j in range(k):
        prior[j] = s.entering[j]
    for t in range(steps):
        if t and varying:
            _carry_lanes(k, joint, s.moves[t], k, 1, prior)
        elif t:
            _carry(k, joint, matrix, k, 1, prior)
        if not (dense and t):
            for j in range(k):
                smallest = where(prior[j] > 0.0, minimum(smallest, prior[j]), smallest)
        for j in range(k):
            joint[j] = prior[j] * s.values[0, t, j]
        total = _sum(k, joint)
        s.rescaled[t] = small = any_lane(total < _RESCALE)
        if small:
            smallest = where(total > 0.0, minimum(smallest, total), smallest)
            s.scale[t] = scale = where(total > 0.0, 1.0 / total, 0.0)
            for j in range(k):
                joint[j] *= scale
            product, total = product * total, splat(1.0)
            if any_lane(product < 1e-240):
                loglik, product = loglik + log(product), splat(1.0)
        for j in range(k):
            s.alpha[t, j] = joint[j]
    s.loglik[0] = loglik + log(product * total)
    return not any_lane(smallest < TINY)


@kernel
def forward(model: Model, theta: Floats, steps: int, s: Scratch) -> bool:
    """α[t, j] = c[t] e[t, j] Σᵢ α[t-1, i] A[i, j]. Returns whether it can be trusted.

    c[t] is 1 until α grows small, and then makes it sum to 1. Reads e = s.values[0] (steps, k) and s.entering (k).
    Writes s.alpha, s.loglik, s.rescaled and, at those steps, s.scale = c.
    """
    matrix = theta[model.transition.offset :]
    if not model.varying:
        if model.k == 2:
            return _forward(2, False, matrix, steps, registers(), registers(), s)
        if model.k == 3:
            return _forward(3, False, matrix, steps, registers(), registers(), s)
        if model.k == 4:
            return _forward(4, False, matrix, steps, registers(), registers(), s)
    return _forward(model.k, model.varying, matrix, steps, s.spare[0], s.spare[1], s)


@inline
def _step_back(k: int, t: int, last: Lanes, weight: Lanes, beta: LaneRow, ahead: LaneRow, s: Scratch) -> None:
    """From β[t] without its ends, the posterior and b[t]."""
    if any_lane(last == t):
        total = _sum(k, s.alpha[t])
        closing = where((last == t) & (total > 0.0), weight / total, 0.0)
        for i in range(k):
            beta[i] += closing * s.leaving[i]
    for i in range(k):
        ahead[i] = s.values[0, t, i] * beta[i]
    if s.rescaled[t]:
        for i in range(k):
            ahead[i] = minimum(ahead[i] * s.scale[t], HUGE)
    for i in range(k):
        s.posterior[t, i] = s.alpha[t, i] * beta[i]


@inline
def _backward_few(k: int, matrix: Floats, steps: int, last: Lanes, weight: Lanes, counts: LaneRow, s: Scratch) -> None:
    beta, ahead, pairs = registers(), registers(), registers()
    for i in range(k):
        beta[i] = 0.0
        for j in range(k):
            pairs[i * k + j] = 0.0
    for t in range(steps - 1, -1, -1):
        _step_back(k, t, last, weight, beta, ahead, s)
        if t:
            _carry(k, ahead, matrix, 1, k, beta)
            for i in range(k):
                for j in range(k):
                    pairs[i * k + j] += s.alpha[t - 1, i] * ahead[j]
    for i in range(k):
        for j in range(k):
            counts[i * k + j] += pairs[i * k + j] * matrix[i * k + j]


@kernel
def backward(model: Model, theta: Floats, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    """b[t, j] = c[t] e[t, j] β[t, j], with β[t, i] = Σⱼ A[i, j] b[t+1, j], or weight × leaving / Σ α at the end.

    Writes s.posterior = α β (steps, k). The expected transitions α[t-1, i] A[i, j] b[t, j] go to s.flows
    (steps, k²) where A varies, and are otherwise added to s.sums.
    """
    k, matrix, counts, beta = model.k, theta[model.transition.offset :], s.sums[model.transition.offset :], s.spare[0]
    if not model.varying:
        if k == 2:
            return _backward_few(2, matrix, steps, last, weight, counts, s)
        if k == 3:
            return _backward_few(3, matrix, steps, last, weight, counts, s)
        if k == 4:
            return _backward_few(4, matrix, steps, last, weight, counts, s)
    for i in range(k):
        beta[i] = 0.0
    for t in range(steps - 1, -1, -1):
        _step_back(k, t, last, weight, beta, s.ahead[t], s)
        if model.varying:
            _carry_lanes(k, s.ahead[t], s.moves[t], 1, k, beta)
            for i in range(k):
                for j in range(k):
                    flow = s.alpha[t - 1, i] * s.moves[t, i * k + j] * s.ahead[t, j] if t else splat(0.0)
                    s.flows[t, i * k + j] = flow
        elif t:
            _carry(k, s.ahead[t], matrix, 1, k, beta)
    if not model.varying:
        _count_transitions(k, matrix, steps, s.alpha, s.ahead, counts)


@inline
def _count_transitions(k: int, matrix: Floats, steps: int, alpha: LaneGrid, ahead: LaneGrid, counts: LaneRow) -> None:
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
