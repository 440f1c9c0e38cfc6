"""The scaled forward and backward recursions, and the test that says when scaling is not enough.

Emissions arrive no smaller than LEAST unless they are truly 0, so nothing underflows to 0 unnoticed. The error
that this floor makes is negligible for as long as every predicted probability and every scale factor is 0 or at
least TINY. When one is not, `forward` says so and the block is redone in logarithms.
"""

from ..runtime import Floats, LaneGrid, LaneRow, Lanes, any_lane, inline, kernel, log, minimum, splat, where
from ..structures import Model, Scratch

TINY, LEAST = 1e-50, 1e-125
HUGE = 1e200  # only the backward variable of an unreachable state gets here, and must not become infinite


@inline
def _carry(k: int, vector: LaneRow, varying: bool, matrix: Floats, moves: LaneGrid, t: int, at: int, by: int) -> Lanes:
    """Σᵢ vector[i] A[at + i by], with A the flat matrix of the move into step t."""
    if varying:
        carried = vector[0] * moves[t, at]
        for i in range(1, k):
            carried += vector[i] * moves[t, at + i * by]
    else:
        carried = vector[0] * matrix[at]
        for i in range(1, k):
            carried += vector[i] * matrix[at + i * by]
    return carried


@inline
def _forward(k: int, varying: bool, matrix: Floats, steps: int, s: Scratch) -> bool:
    emission, alpha = s.values[0], s.alpha
    loglik, product, inverse, smallest = splat(0.0), splat(1.0), splat(1.0), splat(1.0)
    for t in range(steps):
        scale = splat(0.0)
        for j in range(k):
            # The step before is normalised only here, so that its division overlaps with these sums.
            prior = _carry(k, alpha[t - 1], varying, matrix, s.moves, t, j, k) * inverse if t else s.entering[j]
            smallest = where(prior > 0.0, minimum(smallest, prior), smallest)
            joint = prior * emission[t, j]
            alpha[t, j] = joint
            scale += joint
        possible = scale > 0.0
        smallest = where(possible, minimum(smallest, scale), smallest)
        inverse = where(possible, 1.0 / scale, 0.0)
        s.scale[t] = inverse
        product *= scale
        if any_lane(product < 1e-250):
            loglik += log(product)
            product = splat(1.0)
    s.loglik[0] = loglik + log(product)
    return not any_lane(smallest < TINY)


@kernel
def forward(model: Model, theta: Floats, steps: int, s: Scratch) -> bool:
    """α[t, j] = e[t, j] Σᵢ α[t-1, i] A[i, j] / c[t-1], with c[t] = Σⱼ α[t, j]. Returns whether it can be trusted.

    Reads e = s.values[0] (steps, k) and s.entering (k). Writes s.alpha, s.scale = 1 / c and s.loglik = Σ log c.
    """
    matrix = theta[model.transition.offset :]
    if not model.varying:  # a known k unrolls the inner loops
        if model.k == 2:
            return _forward(2, False, matrix, steps, s)
        if model.k == 3:
            return _forward(3, False, matrix, steps, s)
        if model.k == 4:
            return _forward(4, False, matrix, steps, s)
    return _forward(model.k, model.varying, matrix, steps, s)


@inline
def _backward(k: int, varying: bool, matrix: Floats, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    emission, alpha, ahead = s.values[0], s.alpha, s.ahead
    for t in range(steps - 1, -1, -1):
        closing = where(last == t, weight * s.scale[t], 0.0)
        before = s.scale[t - 1] if t else splat(0.0)
        for i in range(k):
            beta = closing * s.leaving[i]
            if t + 1 < steps:
                beta += _carry(k, ahead[t + 1], varying, matrix, s.moves, t + 1, i * k, 1)
            s.posterior[t, i] = alpha[t, i] * beta
            ahead[t, i] = minimum(beta * (emission[t, i] * before), HUGE)


@kernel
def backward(model: Model, theta: Floats, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    """b[t, j] = e[t, j] β[t, j] / c[t-1], with β[t, i] = Σⱼ A[i, j] b[t+1, j], or weight × leaving / c at the end.

    Writes s.posterior = α β (steps, k). The expected transitions α[t-1, i] A[i, j] b[t, j] go to s.flows
    (steps, k²) where A varies, and are otherwise added to s.sums.
    """
    k, matrix = model.k, theta[model.transition.offset :]
    if model.varying:
        _backward(k, True, matrix, steps, last, weight, s)
        for t in range(steps):
            for i in range(k):
                for j in range(k):
                    move = i * k + j
                    s.flows[t, move] = s.alpha[t - 1, i] * s.moves[t, move] * s.ahead[t, j] if t else splat(0.0)
        return
    if k == 2:
        _backward(2, False, matrix, steps, last, weight, s)
    elif k == 3:
        _backward(3, False, matrix, steps, last, weight, s)
    elif k == 4:
        _backward(4, False, matrix, steps, last, weight, s)
    else:
        _backward(k, False, matrix, steps, last, weight, s)
    _count_transitions(k, matrix, steps, s.alpha, s.ahead, s.sums[model.transition.offset :])


@inline
def _count_transitions(k: int, matrix: Floats, steps: int, alpha: LaneGrid, ahead: LaneGrid, counts: LaneRow) -> None:
    """Three destinations at a time, which keeps the sums in registers and shares each load of α."""
    for i in range(k):
        for j in range(0, k, 3):
            second, third = min(j + 1, k - 1), min(j + 2, k - 1)
            a, b, c = splat(0.0), splat(0.0), splat(0.0)
            for t in range(1, steps):
                origin = alpha[t - 1, i]
                a += origin * ahead[t, j]
                b += origin * ahead[t, second]
                c += origin * ahead[t, third]
            counts[i * k + j] += a * matrix[i * k + j]
            if j + 1 < k:
                counts[i * k + second] += b * matrix[i * k + second]
            if j + 2 < k:
                counts[i * k + third] += c * matrix[i * k + third]
