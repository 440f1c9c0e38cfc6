"""A chain with one matrix, at a cost of its edges alone. `recursions.scaled` gives the formulas."""

from ..recursions.scaled import forward_by, is_sound, step_back
from ..runtime import Floats, LaneRow, Lanes, inline, kernel, splat, where
from ..structures import Chain, Scratch

_NOTHING = 1e-150  # a backward variable that would otherwise dwindle through the subnormal numbers, which are slow


@inline
def _predict(k: int, chain: Chain, matrix: Floats, t: int, joint: LaneRow, prior: LaneRow, s: Scratch) -> None:
    for j in range(k):
        total = splat(0.0)
        for edge in range(chain.arrivals[j], chain.arrivals[j + 1]):
            i = chain.origins[edge]
            total += joint[i] * matrix[i * k + j]
        prior[j] = total


_forward = forward_by(_predict)


@kernel
def forward(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    return _forward(chain.k, chain, theta[chain.part.offset :], False, steps, s.spare[0], s.spare[1], s)


@kernel
def backward(chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, s: Scratch) -> bool:
    k, matrix, counts = chain.k, theta[chain.part.offset :], s.sums[chain.part.offset :]
    beta, ahead, pairs = s.spare[0], s.spare[1], s.flows[0]
    for i in range(k):
        beta[i] = 0.0
    for edge in range(len(chain.edges)):
        pairs[edge] = 0.0
    for t in range(steps - 1, -1, -1):
        step_back(k, t, last, weight, beta, ahead, s)
        if not t:
            break
        for i in range(k):
            total, before = splat(0.0), s.alpha[t - 1, i]
            for edge in range(chain.departures[i], chain.departures[i + 1]):
                j = chain.edges[edge, 1]
                onward = matrix[i * k + j] * ahead[j]
                total += onward
                pairs[edge] += before * onward
            beta[i] = where(total > _NOTHING, total, 0.0)
    if checked and not is_sound(k, steps, weight, s):
        return False
    for edge in range(len(chain.edges)):
        counts[chain.edges[edge, 0] * k + chain.edges[edge, 1]] += pairs[edge]
    return True
