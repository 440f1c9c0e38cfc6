"""What `multivariate` needs once a pass and not at each occasion: inverses, the information and the M-step."""

import math

from ..runtime import LOG_ROOT_TWO_PI, Floats, inline, kernel
from ..structures import UNMEASURED, Part


def derived_size(sets: int, d: int) -> int:
    return sets * (d * d + d + 1)


@inline
def triangle(a: int) -> int:
    """Where row a of a lower triangle starts."""
    return a * (a + 1) // 2


@inline
def set_of(part: Part, u: int) -> int:
    return min(u, len(part.index) - 1)


@inline
def has_slopes(part: Part) -> bool:
    return part.n_location > part.width * len(part.joint.members)


@inline
def derived(part: Part, theta: Floats, u: int) -> Floats:
    """A state's Q (d × d), 1 / σ (d) and log f at its mean."""
    d = len(part.joint.members)
    return theta[part.joint.derived + set_of(part, u) * (d * d + d + 1) :]


@kernel
def prepare(part: Part, theta: Floats) -> float:
    """Fill `derived`, by Gauss-Jordan elimination. The share of a variance that the others leave is 1 / Q[a, a]."""
    d, narrowest = len(part.joint.members), 1.0
    for u in range(len(part.index)):
        places, known, peak = part.index[u], derived(part, theta, u), -d * LOG_ROOT_TWO_PI
        for a in range(d):
            known[a * d + a], known[d * d + a] = 1.0, 1.0 / theta[places[triangle(a) + a]]
            for b in range(a):
                known[a * d + b] = known[b * d + a] = theta[places[triangle(a) + b]]
        for a in range(d):
            row, pivot = known[a * d :], known[a * d + a]
            if not pivot > 0.0:
                return 0.0
            peak += math.log(known[d * d + a]) - 0.5 * math.log(pivot)
            row[a] = 1.0
            for c in range(d):
                row[c] /= pivot
            for b in range(d):
                other, factor = known[b * d :], known[b * d + a]
                if b != a:
                    other[a] = 0.0
                    for c in range(d):
                        other[c] -= factor * row[c]
        known[d * d + d] = peak
        for a in range(d):
            narrowest = min(narrowest, 1.0 / known[a * d + a])
    return narrowest


@inline
def _support(part: Part, curvature: Floats, u: int) -> float:
    return curvature[part.support - part.curvature + u]


@kernel
def _complete_means(part: Part, theta: Floats, curvature: Floats) -> None:
    k, d = part.width, len(part.joint.members)
    for u in range(k):
        known, count = derived(part, theta, u), _support(part, curvature, u)
        for a in range(d):
            for b in range(a + 1):
                place = (a * k + u) * d * k + b * k + u
                curvature[place] = count * known[a * d + b] * known[d * d + a] * known[d * d + b]


@kernel
def complete(part: Part, theta: Floats, curvature: Floats) -> None:
    """An observation's information is ½ tr(Σ⁻¹ ∂Σ Σ⁻¹ ∂Σ), which is Q[a, c] Q[b, e] + Q[a, e] Q[b, c] for R[a, b] and
    R[c, e]; ([a = c] + [a = e]) Q[c, e] / σ[a] for σ[a] and R[c, e]; and ([a = c] + Q[a, c] R[a, c]) / σ[a] σ[c].

    A state with next to no support counts as having some, so that it does not close in on the little that it has.
    """
    d, size = len(part.joint.members), len(part.index[0])
    if not has_slopes(part):
        _complete_means(part, theta, curvature)
    for u in range(len(part.index)):
        q, places = derived(part, theta, u), part.index[u]
        count = max(_support(part, curvature, u if len(part.index) > 1 else part.width), UNMEASURED)
        for a in range(d):
            for b in range(a + 1):
                row = curvature[part.joint.completed + (u * size + triangle(a) + b) * size :]
                for c in range(a + 1):
                    out, per_sd = row[triangle(c) :], q[d * d + c]
                    if b < a:
                        for e in range(c):
                            out[e] = count * (q[a * d + c] * q[b * d + e] + q[a * d + e] * q[b * d + c])
                        out[c] = count * q[a * d + b] * per_sd if c in (a, b) else 0.0
                    else:
                        for e in range(c):
                            out[e] = count * q[c * d + e] * q[d * d + a] if c == a else 0.0
                        product = q[a * d + c] * theta[places[triangle(a) + c]] if c < a else 1.0 + q[a * d + a]
                        out[c] = count * product * q[d * d + a] * per_sd


@kernel
def _moved(part: Part, curvature: Floats, step: Floats, own: int, a: int, b: int) -> float:
    """The mean product of the steps in the means a and b, over the states of a set; 0 if there are slopes."""
    k, members, product, total = part.width, part.joint.members, 0.0, 0.0
    for u in range(k):
        if set_of(part, u) == own and not has_slopes(part):
            count = _support(part, curvature, u)
            product, total = product + count * step[members[a].offset + u] * step[members[b].offset + u], total + count
    return product / total if total > UNMEASURED else 0.0


@kernel
def _new_sd(part: Part, theta: Floats, curvature: Floats, step: Floats, own: int, a: int) -> float:
    place = part.index[own, triangle(a) + a]
    variance = theta[place] * (theta[place] + 2.0 * step[place]) - _moved(part, curvature, step, own, a, a)
    return math.sqrt(max(variance, 1e-16 * theta[place] ** 2))


@kernel
def exact_step(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """Taken as a change in Σ, the Newton step leads to the mean product of the residuals. That is the M-step, once the
    steps in the means are allowed for."""
    for own in range(len(part.index)):
        places = part.index[own]
        for a in range(len(part.joint.members) - 1, -1, -1):
            ours, new_sd = places[triangle(a) + a], _new_sd(part, theta, curvature, step, own, a)
            for b in range(a):
                place, theirs = places[triangle(a) + b], places[triangle(b) + b]
                growth = 1.0 + step[ours] / theta[ours] + step[theirs] / theta[theirs]
                covariance = theta[ours] * theta[theirs] * (theta[place] * growth + step[place])
                covariance -= _moved(part, curvature, step, own, a, b)
                step[place] = covariance / (new_sd * _new_sd(part, theta, curvature, step, own, b)) - theta[place]
            step[ours] = new_sd - theta[ours]
