"""A chain with one matrix, at a cost of its edges alone. `recursions.scaled` gives the formulas."""

from ..recursions.scaled import forward_by, step_back
from ..runtime import Floats, LaneRow, Lanes, inline, kernel
from ..structures import Chain, Scratch


@inline
def _predict(k: int, chain: Chain, matrix: Floats, t: int, joint: LaneRow, prior: LaneRow, s: Scratch) -> None:
    for j in range(k):
        prior[j] = 0.0
    for edge in range(len(chain.edges)):
        i, j = chain.edges[edge, 0], chain.edges[edge, 1]
        prior[j] += joint[i] * matrix[i * k + j]


_forward = forward_by(_predict)


@kernel
def forward(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    return _forward(chain.k, chain, theta[chain.part.offset :], False, steps, s.spare[0], s.spare[1], s)


@kernel
def backward(chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    k, matrix, counts = chain.k, theta[chain.part.offset :], s.sums[chain.part.offset :]
    beta, ahead = s.spare[0], s.spare[1]
    for i in range(k):
        beta[i] = 0.0
    for t in range(steps - 1, -1, -1):
        step_back(k, t, last, weight, beta, ahead, s)
        if t:
            for i in range(k):
                beta[i] = 0.0
            for edge in range(len(chain.edges)):
                i, j = chain.edges[edge, 0], chain.edges[edge, 1]
                onward = matrix[i * k + j] * ahead[j]
                beta[i] += onward
                counts[i * k + j] += s.alpha[t - 1, i] * onward
