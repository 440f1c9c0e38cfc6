"""A chain with one matrix, at a cost of its edges alone. `recursions.scaled` gives the formulas.

With so few edges, passing over the states costs more than the products do. So each step makes as few passes as it can.
Distant states are bound to be tiny, so `forward` does not look: it never trusts itself, and `backward` always checks.
"""

from ..recursions.scaled import RESCALE, SOUND, add_ends, rescale, times
from ..runtime import Floats, Lanes, any_lane, kernel, log, maximum, splat, where
from ..structures import Chain, Scratch

_NOTHING = 1e-150  # a backward variable that would otherwise dwindle through the subnormal numbers, which are slow


@kernel
def forward(chain: Chain, theta: Floats, steps: int, s: Scratch) -> bool:
    k, matrix = chain.k, theta[chain.part.offset :]
    loglik, product, total = splat(0.0), splat(1.0), splat(1.0)
    for t in range(steps):
        before, alpha, emitted, total = s.alpha[max(t - 1, 0)], s.alpha[t], s.values[0, t], splat(0.0)
        for j in range(k):
            prior = splat(0.0) if t else s.entering[j]
            for edge in range(chain.arrivals[j], chain.arrivals[j + 1] if t else 0):
                i = chain.origins[edge]
                prior += before[i] * matrix[i * k + j]
            alpha[j] = joint = times(prior, emitted[j])
            total += joint
        s.rescaled[t] = small = any_lane(total < RESCALE)
        if small:
            loglik, product = rescale(k, t, alpha, total, loglik, product, s)
            total = splat(1.0)
    s.loglik[0] = loglik + log(product * total)
    return False


@kernel
def backward(chain: Chain, theta: Floats, steps: int, last: Lanes, weight: Lanes, checked: bool, s: Scratch) -> bool:
    k, matrix, counts = chain.k, theta[chain.part.offset :], s.sums[chain.part.offset :]
    beta, ahead, pairs, greatest = s.spare[0], s.spare[1], s.flows[0], splat(0.0)
    for i in range(k):
        beta[i] = 0.0
    for edge in range(len(chain.edges)):
        pairs[edge] = 0.0
    for t in range(steps - 1, -1, -1):
        add_ends(k, t, last, weight, beta, s)
        alpha, scale = s.alpha[t], s.scale[t] if s.rescaled[t] else splat(1.0)
        for i in range(k):
            scaled = where((alpha[i] > 0.0) & (beta[i] > _NOTHING), scale * beta[i], 0.0)
            s.posterior[t, i], ahead[i], greatest = (
                alpha[i] * beta[i],
                scaled * s.values[0, t, i],
                maximum(scaled, greatest),
            )
        for i in range(k if t else 0):
            total, before = splat(0.0), s.alpha[t - 1, i]
            for edge in range(chain.departures[i], chain.departures[i + 1]):
                j = chain.edges[edge, 1]
                total += matrix[i * k + j] * ahead[j]
                pairs[edge] += before * ahead[j]
            beta[i] = total
    if any_lane(greatest > SOUND * weight):
        return False
    for edge in range(len(chain.edges)):
        move = chain.edges[edge, 0] * k + chain.edges[edge, 1]
        counts[move] += pairs[edge] * matrix[move]
    return True
