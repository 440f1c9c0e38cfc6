"""The stationary distribution π of a transition matrix, and the gradient that passes through it.

States are eliminated one by one without subtraction (Grassmann, Taksar and Heyman), which stays accurate for a
matrix that is all but reducible.
"""

from ..runtime import FloatMatrix, Floats, Ints, Record, kernel


class Elimination(Record):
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


@kernel
def pass_gradient(
    k: int, matrix: Floats, pi: Floats, of_pi: Floats, of_matrix: Floats, stiffness: Floats, e: Elimination
) -> None:
    """of_matrix[i, j] += πᵢ (hⱼ - hᵢ), where (I - A) h = f - π′f and f = `of_pi`. Follows `solve_stationary`.

    stiffness[i, j] is about the information that first occasions hold on log A[i, j], over A[i, j]. It damps the
    M-step, which has no closed form here, and is large enough to keep that step's counts positive.
    """
    a, order, h = e.matrix, e.order, e.value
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
        leaving = 1e-300
        for j in range(k):
            leaving += matrix[i * k + j] if j != i else 0.0
        for j in range(k):
            pull = pi[i] * (h[j] - h[i])
            of_matrix[i * k + j] += pull
            stiffness[i * k + j] = max(units * pi[i] * (1.0 - pi[i]) / leaving, -2.0 * pull) if j != i else 0.0


@kernel
def fill_stationary(k: int, offset: int, thetas: FloatMatrix, e: Elimination) -> bool:
    """θ[:k] = π of the matrix at `offset`, in each row of thetas. Returns whether all are unique."""
    unique = True
    for row in range(len(thetas)):
        if not solve_stationary(k, thetas[row][offset:], thetas[row], e):
            unique = False
    return unique
