"""The recursions in logarithms: slow, but safe from underflow. With maxima in place of sums, they are Viterbi's.

They serve every chain, edge by edge. Here s.values[0], s.entering, s.leaving, s.alpha and s.ahead hold logarithms,
and s.log_moves those of the edges.
"""

import math

from ..runtime import Lanes, exp, inline, kernel, log, maximum, minimum, splat, where
from ..structures import Chain, Scratch


@kernel
def _log_add(a: Lanes, b: Lanes) -> Lanes:
    larger = maximum(a, b)
    return where(larger > -math.inf, larger + log(1.0 + exp(minimum(a, b) - larger)), larger)


@inline
def _log_move(chain: Chain, s: Scratch, t: int, i: int, j: int) -> Lanes:
    return s.log_moves[t if chain.varying else 0, i * chain.k + j]


@kernel
def log_forward(chain: Chain, steps: int, last: Lanes, best: bool, s: Scratch) -> None:
    """α[t, j] = e[t, j] + ⊕ᵢ (α[t-1, i] + log A[i, j]) - c[t], where ⊕ is log-sum-exp, or max if `best`.

    c[t] makes ⊕ⱼ α[t, j] = 0. Writes s.alpha (steps, k), s.scale = c and s.loglik = Σ c.
    """
    s.loglik[0] = 0.0
    for t in range(steps):
        alpha, scale = s.alpha[t], splat(-math.inf)
        for j in range(chain.k):
            alpha[j] = splat(-math.inf) if t else s.entering[j]
        if t:
            for edge in range(len(chain.edges)):
                i, j = chain.edges[edge, 0], chain.edges[edge, 1]
                path = s.alpha[t - 1, i] + _log_move(chain, s, t, i, j)
                alpha[j] = maximum(alpha[j], path) if best else _log_add(alpha[j], path)
        for j in range(chain.k):
            alpha[j] += s.values[0, t, j]
            scale = maximum(scale, alpha[j]) if best else _log_add(scale, alpha[j])
        s.loglik[0] += where(last >= t, scale, 0.0)
        s.scale[t] = where(scale > -math.inf, scale, 0.0)
        for j in range(chain.k):
            alpha[j] -= s.scale[t]


@kernel
def log_backward(chain: Chain, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    """b[t, j] = e[t, j] + β[t, j] - c[t], with β[t, i] = ⊕ⱼ (log A[i, j] + b[t+1, j]), or `leaving` at the end.

    The posterior and the expected transitions come out as plain numbers, where `scaled` puts them.
    """
    k, beta = chain.k, s.spare[0]
    if chain.varying:
        for t in range(steps):
            for move in range(k * k):
                s.flows[t, move] = 0.0
    for t in range(steps - 1, -1, -1):
        for i in range(k):
            beta[i] = where(last == t, s.leaving[i], -math.inf)
        if t + 1 < steps:
            flows = s.flows[t + 1] if chain.varying else s.sums[chain.part.offset :]
            for edge in range(len(chain.edges)):
                i, j = chain.edges[edge, 0], chain.edges[edge, 1]
                path = _log_move(chain, s, t + 1, i, j) + s.ahead[t + 1, j]
                beta[i] = _log_add(beta[i], path)
                flows[i * k + j] += weight * exp(s.alpha[t, i] + path)
        for i in range(k):
            s.posterior[t, i] = weight * exp(s.alpha[t, i] + beta[i])
            s.ahead[t, i] = s.values[0, t, i] + beta[i] - s.scale[t]


@kernel
def trace_back(chain: Chain, steps: int, last: Lanes, s: Scratch) -> None:
    """The most probable path, into s.path (steps, 2), after `log_forward` with `best`. Ties go to the lower state."""
    onward = s.spare[0]
    for t in range(steps - 1, -1, -1):
        for i in range(chain.k):
            onward[i] = where(last > t, -math.inf, s.leaving[i])
        if t + 1 < steps:
            for edge in range(len(chain.edges)):
                i, j = chain.edges[edge, 0], chain.edges[edge, 1]
                onward[i] = where((last > t) & (s.path[t + 1, 0] == j), _log_move(chain, s, t + 1, i, j), onward[i])
        top, state = splat(-math.inf), splat(0.0)
        for i in range(chain.k):
            score = s.alpha[t, i] + onward[i]
            state = where(score > top, i, state)
            top = maximum(score, top)
        s.path[t, 0], s.path[t, 1] = state, s.scale[t] + where(last == t, top, 0.0)
