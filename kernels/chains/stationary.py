"""The stationary distribution π of a chain, and the gradient that passes through it.

It depends only on the flux A[i, j] between different states: a probability, a rate, or a probability over the mean
stay. States are eliminated one by one without subtraction (Grassmann, Taksar and Heyman), which stays accurate for a
matrix that is all but reducible.
"""

from ..runtime import FloatMatrix, Floats, Ints, Record, inline, kernel
from ..structures import Chain


class Elimination(Record):
    flux: Floats  # (k²)
    matrix: FloatMatrix  # (k, k)
    order: Ints  # (k) the states, last eliminated first
    outflow: Floats  # (k) by position in `order`
    value: Floats  # (k)


@kernel
def solve_stationary(k: int, matrix: Floats, pi: Floats, e: Elimination) -> bool:
    """π A = π, for the flat matrix A (k²). Returns False if π is not unique."""
    a, order = e.matrix, e.order
    for i in range(k):
        order[i] = i
        for j in range(k):
            a[i, j] = matrix[i * k + j]
    for n in range(k - 1, 0, -1):
        e.outflow[n], pivot = 0.0, n
        for i in range(n + 1):  # the state that leaves most readily goes first, so transient states are no trouble
            outflow = 0.0
            for j in range(n + 1):
                outflow += a[order[i], order[j]] if j != i else 0.0
            if outflow > e.outflow[n]:
                e.outflow[n], pivot = outflow, i
        if e.outflow[n] == 0.0:
            return False
        order[pivot], order[n] = order[n], order[pivot]
        for i in range(n):
            for j in range(n):
                a[order[i], order[j]] += a[order[i], order[n]] * a[order[n], order[j]] / e.outflow[n]
    pi[order[0]], scale = 1.0, 1.0
    for n in range(1, k):
        inflow = 0.0
        for i in range(n):
            inflow += pi[order[i]] * a[order[i], order[n]]
        pi[order[n]] = inflow / e.outflow[n]
        scale += pi[order[n]]
    for i in range(k):
        pi[i] /= scale
    return True


@inline
def _mean_stay(chain: Chain, theta: Floats, i: int) -> float:
    return theta[chain.flux[i, chain.k]] if chain.flux[i, chain.k] >= 0 else 1.0


@kernel
def derive_start(chain: Chain, theta: Floats, e: Elimination) -> bool:
    """Write π into θ. Returns False if it is not unique."""
    k = chain.k
    for i in range(k):
        for j in range(k):
            e.flux[i * k + j] = theta[chain.flux[i, j]] / _mean_stay(chain, theta, i) if chain.flux[i, j] >= 0 else 0.0
    return solve_stationary(k, e.flux, theta[chain.start :], e)


@kernel
def pass_gradient(chain: Chain, theta: Floats, gradient: Floats, stiffness: Floats, e: Elimination) -> None:
    """The derivative by A[i, j] is πᵢ (hⱼ - hᵢ), where (I - A) h = f - π′f and f is that by π. Follows `derive_start`.

    The stiffness of a move is about the information that first occasions hold on its logarithm, over its value. It
    damps the M-step, which has no closed form here, and is large enough to keep that step's counts positive.
    """
    k, a, order, h = chain.k, e.matrix, e.order, e.value
    pi, of_pi = theta[chain.start :], gradient[chain.start :]
    units = 0.0
    for i in range(k):
        units += pi[i] * of_pi[i]
    for i in range(k):
        h[i] = of_pi[i] - units
    for n in range(k - 1, 0, -1):
        for i in range(n):
            h[order[i]] += a[order[i], order[n]] * h[order[n]] / e.outflow[n]
    h[order[0]] = 0.0
    for n in range(1, k):
        for j in range(n):
            h[order[n]] += a[order[n], order[j]] * h[order[j]]
        h[order[n]] /= e.outflow[n]
    for i in range(k):
        leaving, stay = 1e-300, _mean_stay(chain, theta, i)
        for j in range(k):
            leaving += e.flux[i * k + j]
        for j in range(k):
            place, pull = chain.flux[i, j], pi[i] * (h[j] - h[i])
            if place >= 0:
                gradient[place] += pull / stay
                stiffness[place] = max(units * pi[i] * (1.0 - pi[i]) / leaving, -2.0 * pull) / stay
            if chain.flux[i, k] >= 0:
                gradient[chain.flux[i, k]] -= pull * e.flux[i * k + j] / stay


@kernel
def fill_stationary(chain: Chain, thetas: FloatMatrix, e: Elimination) -> bool:
    """`derive_start` in each row of thetas. Returns whether all are unique."""
    unique = True
    for row in range(len(thetas)):
        if not derive_start(chain, thetas[row], e):
            unique = False
    return unique
