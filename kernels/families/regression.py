"""What regression families share: the linear predictor η[t, u] and sums against the design.

Row j of part.index describes coefficient j: its state, or k if all states share it, and its column counted from the
response, or 0 for an intercept. The k intercepts come first and shared slopes last. A family's further parameters
follow the coefficients in θ. Its `emit` leaves ∂ log f / ∂η, 0 where y is missing, in values[t, k + u].
"""

from ..runtime import Floats, LaneGrid, LaneRow, Lanes, inline, kernel, splat
from ..structures import Part, Scratch


@inline
def has_slopes_by_state(part: Part) -> bool:
    return len(part.index) > part.width and part.index[part.width, 0] < part.width


@kernel
def predict(part: Part, theta: Floats, cells: LaneGrid, values: LaneGrid) -> None:
    """values[t, u] = η[t, u] = intercept[u] + x[t]′β[u]."""
    k, beta = part.width, theta[part.offset :]
    for t in range(len(cells)):
        shared = splat(0.0)
        for u in range(k):
            values[t, u] = beta[u]
        for j in range(k, len(part.index)):
            term = beta[j] * cells[t, part.column + part.index[j, 1]]
            if part.index[j, 0] == k:
                shared += term
            else:
                values[t, part.index[j, 0]] += term
        for u in range(k):
            values[t, u] += shared


@inline
def weigh(weights: LaneGrid, state: int, cells: LaneGrid, base: int, a: int, b: int) -> Lanes:
    """Σₜ weights[t, state] x[t, a] x[t, b], where column 0 stands for a constant."""
    result = splat(0.0)
    if a and b:
        for t in range(len(cells)):
            result += weights[t, state] * cells[t, base + a] * cells[t, base + b]
    elif a or b:
        for t in range(len(cells)):
            result += weights[t, state] * cells[t, base + a + b]
    else:
        for t in range(len(cells)):
            result += weights[t, state]
    return result


@inline
def _pool(k: int, steps: int, weights: LaneGrid) -> None:
    for t in range(steps):
        pooled = weights[t, 0]
        for u in range(1, k):
            pooled += weights[t, u]
        weights[t, k] = pooled


@kernel
def add_design(part: Part, cells: LaneGrid, weights: LaneGrid, sums: LaneRow) -> None:
    """sums[j] += Σₜ Σᵤ weights[t, u] ∂η[t, u] / ∂βⱼ, for weights (steps, k + 1)."""
    _pool(part.width, len(cells), weights)
    for j in range(len(part.index)):
        sums[j] += weigh(weights, part.index[j, 0], cells, part.column, part.index[j, 1], 0)


@kernel
def add_gradient(part: Part, cells: LaneGrid, values: LaneGrid, posterior: LaneGrid, s: Scratch) -> None:
    """The gradient of the coefficients: `add_design` of posterior × ∂ log f / ∂η."""
    k = part.width
    for t in range(len(cells)):
        for u in range(k):
            s.slope[t, u] = posterior[t, u] * values[t, k + u]
    add_design(part, cells, s.slope, s.sums[part.offset :])


@inline
def information(part: Part, s: Scratch, row: int) -> LaneRow:
    """The sums that hold one row of a part's information matrix."""
    return s.sums[part.curvature + row * part.size :]


@kernel
def add_information(part: Part, cells: LaneGrid, s: Scratch) -> None:
    """information[j, l] += Σₜ Σᵤ s.bend[t, u] (∂η / ∂βⱼ)(∂η / ∂βₗ), for l ≤ j."""
    k, index = part.width, part.index
    _pool(k, len(cells), s.bend)
    for j in range(len(index)):
        for other in range(j + 1):
            if index[j, 0] == k or index[j, 0] == index[other, 0]:
                product = weigh(s.bend, index[other, 0], cells, part.column, index[j, 1], index[other, 1])
                information(part, s, j)[other] += product
