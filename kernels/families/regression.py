"""What regression families share: the linear predictor η[t, u] and sums against the design.

Row j of part.index describes coefficient j: its state, or k if all states share it; and its column counted from the
response, or 0 for an intercept. Within a parameter the intercepts come first and shared slopes last. `add_scores` and
`add_products` serve any parameter, and the rest are tuned for the first. Their family's `emit` leaves ∂ log f / ∂η, 0
where y is missing, in values[t, k + u]. `sleep` is `Scratch.sleep`.
"""

from ..runtime import Floats, Ints, LaneMatrix, LaneRow, Lanes, inline, kernel, registers, splat
from ..structures import ASLEEP, DOZING, Part, Scratch


@inline
def has_slopes_by_state(part: Part) -> bool:
    return part.n_location > part.width and part.index[part.width, 0] < part.width


@kernel
def predict(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> None:
    """values[t, u] = η[t, u] = intercept[u] + x[t]′β[u]."""
    k, beta = part.width, theta[part.offset :]
    for t in range(len(cells)):
        shared = splat(0.0)
        for u in range(k):
            values[t, u] = beta[u]
        for j in range(k, part.n_location):
            if beta[j] == 0.0:
                continue
            term = beta[j] * cells[t, part.column + part.index[j, 1]]
            if part.index[j, 0] == k:
                shared += term
            else:
                values[t, part.index[j, 0]] += term
        for u in range(k):
            values[t, u] += shared


@inline
def weigh(weights: LaneMatrix, state: int, cells: LaneMatrix, base: int, a: int, b: int) -> Lanes:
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
def _add_slopes(
    part: Part, cells: LaneMatrix, weights: LaneMatrix, stop: int, sleep: Ints, spared: int, sums: LaneRow
) -> None:
    """sums[j] += Σₜ weights[t, state of j] x[t, j] for the slopes before `stop`. Shared ones go four at a time.

    Those whose sleep is as deep as `spared` may be left out.
    """
    k, index, j = part.width, part.index, part.width
    while j < stop:
        if sleep[part.offset + j] >= spared:
            j += 1
            continue
        state, x = index[j, 0], part.column + index[j, 1]
        if state < k or j + 4 > stop or index[j + 3, 1] != index[j, 1] + 3:
            sums[j] += weigh(weights, state, cells, x - 1, 1, 0)
            j += 1
            continue
        a, b, c, d = sums[j], sums[j + 1], sums[j + 2], sums[j + 3]
        for t in range(len(cells)):
            weight = weights[t, k]
            a, b = a + weight * cells[t, x], b + weight * cells[t, x + 1]
            c, d = c + weight * cells[t, x + 2], d + weight * cells[t, x + 3]
        sums[j], sums[j + 1], sums[j + 2], sums[j + 3] = a, b, c, d
        j += 4


@inline
def pool(k: int, steps: int, weights: LaneMatrix) -> None:
    for t in range(steps):
        pooled = weights[t, 0]
        for u in range(1, k):
            pooled += weights[t, u]
        weights[t, k] = pooled


@kernel
def add_design(part: Part, cells: LaneMatrix, weights: LaneMatrix, sleep: Ints, sums: LaneRow) -> None:
    """sums[j] += Σₜ Σᵤ weights[t, u] ∂η[t, u] / ∂βⱼ, for weights (steps, k + 1)."""
    pool(part.width, len(cells), weights)
    for u in range(part.width):
        sums[u] += weigh(weights, u, cells, 0, 0, 0)
    _add_slopes(part, cells, weights, part.n_location, sleep, ASLEEP, sums)


@inline
def _add_intercepts(
    k: int, steps: int, values: LaneMatrix, posterior: LaneMatrix, pooled: LaneMatrix, sums: LaneRow
) -> None:
    """The intercepts' gradient for k ≤ 4, kept in registers, and the weight that shared slopes need."""
    own = registers()
    for u in range(4):
        own[u] = 0.0
    for t in range(steps):
        total = splat(0.0)
        for u in range(4):
            if u < k:
                term = posterior[t, u] * values[t, k + u]
                own[u], total = own[u] + term, total + term
        pooled[t, k] = total
    for u in range(4):
        if u < k:
            sums[u] += own[u]


@kernel
def add_gradient(part: Part, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch) -> None:
    """The gradient of the coefficients: `add_design` of posterior × ∂ log f / ∂η."""
    k, sums = part.width, s.sums[part.offset :]
    if k <= 4 and not has_slopes_by_state(part):
        _add_intercepts(k, len(cells), values, posterior, s.slope, sums)
        _add_slopes(part, cells, s.slope, part.n_location, s.sleep, ASLEEP, sums)
        return
    for t in range(len(cells)):
        for u in range(k):
            s.slope[t, u] = posterior[t, u] * values[t, k + u]
    add_design(part, cells, s.slope, s.sleep, sums)


@inline
def information(part: Part, s: Scratch, row: int) -> LaneRow:
    """The sums that hold one row of a part's information matrix."""
    return s.sums[part.curvature + row * part.size :]


@kernel
def add_information(part: Part, cells: LaneMatrix, s: Scratch) -> None:
    """information[j, l] += Σₜ Σᵤ s.bend[t, u] (∂η / ∂βⱼ)(∂η / ∂βₗ), for l ≤ j. It overwrites s.slope."""
    k, index, by_state = part.width, part.index, has_slopes_by_state(part)
    sleep = s.sleep[part.offset :]
    pool(k, len(cells), s.bend)
    for j in range(part.n_location):
        row = information(part, s, j)
        if index[j, 0] < k or by_state or sleep[j]:
            for other in range(j if sleep[j] else 0, j + 1):
                if (other == j or not sleep[other]) and (index[j, 0] == k or index[j, 0] == index[other, 0]):
                    row[other] += weigh(s.bend, index[other, 0], cells, part.column, index[j, 1], index[other, 1])
            continue
        for t in range(len(cells)):
            s.slope[t, k] = s.bend[t, k] * cells[t, part.column + index[j, 1]]
        _add_slopes(part, cells, s.slope, j + 1, s.sleep, DOZING, row)
        for u in range(k):
            row[u] += weigh(s.bend, u, cells, part.column, index[j, 1], 0)


@kernel
def add_scores(part: Part, a: int, cells: LaneMatrix, s: Scratch) -> None:
    """The gradient of parameter a's coefficients, from s.slope (steps, k) = posterior × ∂ log f / ∂predictor."""
    if part.index[part.bounds[a + 1] - 1, 0] == part.width:
        pool(part.width, len(cells), s.slope)
    for j in range(part.bounds[a], part.bounds[a + 1]):
        if s.sleep[part.offset + j] != ASLEEP:
            s.sums[part.offset + j] += weigh(s.slope, part.index[j, 0], cells, part.column, part.index[j, 1], 0)


@kernel
def add_products(
    part: Part,
    a: int,
    other: Part,
    b: int,
    cells: LaneMatrix,
    weights: LaneMatrix,
    sleep: Ints,
    out: LaneRow,
    size: int,
) -> None:
    """out[j size + l] += Σₜ Σᵤ weights[t, u] x[t, j] x[t, l], for coefficients j of parameter a and l of b.

    The second may be another part's. Within one part, only l ≤ j is filled.
    """
    k = part.width
    if part.index[part.bounds[a + 1] - 1, 0] == k:
        pool(k, len(cells), weights)
    for j in range(part.bounds[a], part.bounds[a + 1]):
        ours, x = part.index[j, 0], part.index[j, 1] and part.column + part.index[j, 1]
        stop = min(other.bounds[b + 1], j + 1) if other.offset == part.offset else other.bounds[b + 1]
        diagonal = j if other.offset == part.offset else stop
        for place in range(diagonal if sleep[part.offset + j] else other.bounds[b], stop):
            if sleep[other.offset + place] and place != diagonal:
                continue
            theirs, z = other.index[place, 0], other.index[place, 1] and other.column + other.index[place, 1]
            if ours == theirs or max(ours, theirs) == k:
                out[j * size + place] += weigh(weights, min(ours, theirs), cells, 0, x, z)
