"""The recursions in logarithms: slow, but safe from underflow. With maxima in place of sums, they are Viterbi's.

Here s.values[0], s.entering, s.leaving, s.alpha and s.ahead hold logarithms, and s.log_moves the transitions.
"""

import math

from ..runtime import LaneRow, Lanes, exp, inline, kernel, log, maximum, minimum, splat, where
from ..structures import Model, Scratch


@kernel
def _log_add(a: Lanes, b: Lanes) -> Lanes:
    larger = maximum(a, b)
    return where(larger > -math.inf, larger + log(1.0 + exp(minimum(a, b) - larger)), larger)


@inline
def _log_moves(model: Model, s: Scratch, t: int) -> LaneRow:
    return s.log_moves[t if model.varying else 0]


@kernel
def log_forward(model: Model, steps: int, last: Lanes, best: bool, s: Scratch) -> None:
    """α[t, j] = e[t, j] + ⊕ᵢ (α[t-1, i] + log A[i, j]) - c[t], where ⊕ is log-sum-exp, or max if `best`.

    c[t] makes ⊕ⱼ α[t, j] = 0. Writes s.alpha (steps, k), s.scale = c and s.loglik = Σ c.
    """
    k = model.k
    s.loglik[0] = 0.0
    for t in range(steps):
        scale = splat(-math.inf)
        for j in range(k):
            prior = splat(-math.inf) if t else s.entering[j]
            for i in range(k if t else 0):
                path = s.alpha[t - 1, i] + _log_moves(model, s, t)[i * k + j]
                prior = maximum(prior, path) if best else _log_add(prior, path)
            s.alpha[t, j] = prior + s.values[0, t, j]
            scale = maximum(scale, s.alpha[t, j]) if best else _log_add(scale, s.alpha[t, j])
        s.loglik[0] += where(last >= t, scale, 0.0)
        s.scale[t] = where(scale > -math.inf, scale, 0.0)
        for j in range(k):
            s.alpha[t, j] -= s.scale[t]


@kernel
def log_backward(model: Model, steps: int, last: Lanes, weight: Lanes, s: Scratch) -> None:
    """b[t, j] = e[t, j] + β[t, j] - c[t], with β[t, i] = ⊕ⱼ (log A[i, j] + b[t+1, j]), or `leaving` at the end.

    The posterior and the expected transitions come out as plain numbers, where `scaled.backward` puts them.
    """
    k = model.k
    for t in range(steps - 1, -1, -1):
        for i in range(k):
            beta = where(last == t, s.leaving[i], -math.inf)
            for j in range(k if t + 1 < steps else 0):
                path = _log_moves(model, s, t + 1)[i * k + j] + s.ahead[t + 1, j]
                beta = _log_add(beta, path)
                flow = weight * exp(s.alpha[t, i] + path)
                if model.varying:
                    s.flows[t + 1, i * k + j] = flow
                else:
                    s.sums[model.transition.offset + i * k + j] += flow
            s.posterior[t, i] = weight * exp(s.alpha[t, i] + beta)
            s.ahead[t, i] = s.values[0, t, i] + beta - s.scale[t]
    for move in range(k * k if model.varying else 0):
        s.flows[0, move] = 0.0


@kernel
def trace_back(model: Model, steps: int, last: Lanes, s: Scratch) -> None:
    """The most probable path, into s.scale (steps), after `log_forward` with `best`. Ties go to the lower state."""
    k, following = model.k, splat(0.0)
    for t in range(steps - 1, -1, -1):
        top, state = splat(-math.inf), splat(0.0)
        for i in range(k):
            onward = s.leaving[i]
            for j in range(k if t + 1 < steps else 0):
                onward = where((last > t) & (following == j), _log_moves(model, s, t + 1)[i * k + j], onward)
            score = s.alpha[t, i] + onward
            state = where(score > top, i, state)
            top = maximum(score, top)
        s.scale[t] = state
        following = state
