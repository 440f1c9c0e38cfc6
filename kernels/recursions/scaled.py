"""The steps of the scaled forward and backward recursions, and the test that says when scaling is not enough.

A chain builds two kernels of them, and supplies only the products with its matrix A:

`forward(chain, θ, steps, s)` finds α[t, j] = c[t] e[t, j] Σᵢ α[t-1, i] A[i, j], and returns whether it can be
trusted. c[t] is 1 until α grows small, and then makes it sum to 1. It reads e = s.values[0] (steps, k) and s.entering
(k), and writes s.alpha, s.loglik, s.rescaled and, at those steps, s.scale = c.

`backward(chain, θ, steps, last, weight, checked, s)` finds b[t, j] = c[t] e[t, j] β[t, j], with
β[t, i] = Σⱼ A[i, j] b[t+1, j], or weight × leaving / Σ α at the end. It writes s.posterior = α β (steps, k). The
expected transitions α[t-1, i] A[i, j] b[t, j] go to s.flows (steps, k²) where A varies, and are otherwise added to
s.sums. If `checked`, it first asks `is_sound`, and returns False with nothing added if that fails.

Emissions and forward variables are no smaller than LEAST unless they are truly 0, so nothing underflows to 0 unnoticed.
The error that this floor makes is negligible for as long as every predicted probability and every sum of forward
variables is 0 or at least TINY, which is what `forward` tests. Under a sparse chain that seldom holds, but the floor
adds at most LEAST c β to the likelihood, which `is_sound` bounds. Only if both fail is a tile redone in logarithms.
"""

from collections.abc import Callable

from ..runtime import Floats, LaneRow, Lanes, any_lane, inline, kernel, log, maximum, minimum, splat, where
from ..structures import Chain, Scratch

TINY, LEAST = 1e-50, 1e-125
HUGE = 1e200  # only the backward variable of an unreachable state gets here, and must not become infinite
RESCALE = 1e-10
SOUND = 1e80  # the most that c β may be


@inline
def times(a: Lanes, b: Lanes) -> Lanes:
    """A product that is 0 only if a factor is."""
    return where(minimum(a, b) > 0.0, maximum(a * b, LEAST), 0.0)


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
def rescale(
    k: int, t: int, joint: LaneRow, total: Lanes, loglik: Lanes, product: Lanes, s: Scratch
) -> tuple[Lanes, Lanes]:
    """Take the total out of `joint`. Returns the likelihood so far, as a logarithm and a further factor."""
    s.scale[t] = scale = where(total > 0.0, 1.0 / total, 0.0)
    for j in range(k):
        joint[j] *= scale
    product = product * total
    if any_lane(product < 1e-180):
        return loglik + log(product), splat(1.0)
    return loglik, product


def forward_by(predict: Callable[..., None]) -> Callable[..., bool]:
    """The forward recursion, given `predict(k, chain, matrix, t, joint, prior, s)`: prior = joint A[t].

    If `safe`, no prediction after the first can be tiny, and none is looked at.
    """

    @inline
    def forward(
        k: int, chain: Chain, matrix: Floats, safe: bool, steps: int, prior: LaneRow, joint: LaneRow, s: Scratch
    ) -> bool:
        loglik, product, total, smallest = splat(0.0), splat(1.0), splat(1.0), splat(1.0)
        for j in range(k):
            prior[j] = s.entering[j]
        for t in range(steps):
            if t:
                predict(k, chain, matrix, t, joint, prior, s)
            if safe and t:
                for j in range(k):
                    joint[j] = prior[j] * s.values[0, t, j]
            else:
                for j in range(k):
                    smallest = minimum(smallest, where(prior[j] > 0.0, prior[j], 1.0))
                    joint[j] = times(prior[j], s.values[0, t, j])
            total = _sum(k, joint)
            s.rescaled[t] = small = any_lane(total < RESCALE)
            if small:
                smallest = where(total > 0.0, minimum(smallest, total), smallest)
                loglik, product = rescale(k, t, joint, total, loglik, product, s)
                total = splat(1.0)
            for j in range(k):
                s.alpha[t, j] = joint[j]
        s.loglik[0] = loglik + log(product * total)
        return not any_lane(smallest < TINY)

    return forward


@inline
def add_ends(k: int, t: int, last: Lanes, weight: Lanes, beta: LaneRow, s: Scratch) -> None:
    """β[t] of the pieces that end at t."""
    if any_lane(last == t):
        total = _sum(k, s.alpha[t])
        closing = where((last == t) & (total > 0.0), weight / total, 0.0)
        for i in range(k):
            beta[i] += closing * s.leaving[i]


@inline
def step_back(k: int, t: int, last: Lanes, weight: Lanes, beta: LaneRow, ahead: LaneRow, s: Scratch) -> None:
    """From β[t] without its ends, the posterior and b[t]."""
    add_ends(k, t, last, weight, beta, s)
    for i in range(k):
        ahead[i] = s.values[0, t, i] * beta[i]
    if s.rescaled[t]:
        for i in range(k):
            ahead[i] = minimum(ahead[i] * s.scale[t], HUGE)
    for i in range(k):
        s.posterior[t, i] = s.alpha[t, i] * beta[i]


@kernel
def is_sound(k: int, steps: int, weight: Lanes, s: Scratch) -> bool:
    """After the backward recursion: whether c β is so small everywhere that the floors have changed nothing."""
    for t in range(steps):
        limit, excess = SOUND * weight / s.scale[t] if s.rescaled[t] else SOUND * weight, splat(0.0)
        for i in range(k):
            excess = maximum(s.posterior[t, i] - limit * s.alpha[t, i], excess)
        if any_lane(excess > 0.0):
            return False
    return True
