"""A chain with a matrix for each occasion, in s.moves (steps, k²). `recursions.scaled` gives the formulas."""

from ..recursions.scaled import forward_by, is_sound, step_back
from ..runtime import Floats, LaneRow, Lanes, inline, kernel, splat
from ..structures import Chain, Scratch


@inline
def _carry(k: int, vector: LaneRow, matrix: LaneRow, along: int, across: int, out: LaneRow) -> None:
    """out[j] = Σᵢ vector[i] matrix[i along + j across]."""
    for j in range(k):
        total = vector[0] * matrix[j * across]
        for i in range(1, k):
            total += vector[i] * matrix[i * along + j * across]
        out[j] = total


@inline
def _predict(k: int, chain: Chain, matrix: Floats, t: int, joint: LaneRow, prior: LaneRow, s: Scratch) -> None:
    _carry(k, joint, s.moves[t], k, 1, prior)


_forward = forward_by(_predict)


@kernel
def forward(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    return _forward(chain.k, chain, theta, False, steps, s.spare[0], s.spare[1], s)


@kernel
def backward(chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, s: Scratch) -> bool:
    k, beta = chain.k, s.spare[0]
    for i in range(k):
        beta[i] = 0.0
    for t in range(steps - 1, -1, -1):
        step_back(k, t, last, weight, beta, s.ahead[t], s)
        _carry(k, s.ahead[t], s.moves[t], 1, k, beta)
        for i in range(k):
            for j in range(k):
                move = i * k + j
                s.flows[t, move] = s.alpha[t - 1, i] * s.moves[t, move] * s.ahead[t, j] if t else splat(0.0)
    return not checked or is_sound(k, steps, weight, s)
