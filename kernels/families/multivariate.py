"""d normal responses with standard deviations σ and a correlation matrix R. Each member part predicts its own mean.

With z = (y - μ) / σ, Q = R⁻¹ and s = Q z, log f = -½ (d log 2π + log |R| + z′s) - Σ log σ. Where cells are missing, the
same holds over the others, and Q is the inverse of their own correlations.

part.index (sets, d (d + 1) / 2) holds places in θ as a lower triangle, with σ on the diagonal and R below it. There is
a set for each state, or one for all. A row of `values` holds the k log densities, the number of cells observed, each
state's z and s, and room for one Q.
"""

from ..runtime import (
    LOG_ROOT_TWO_PI,
    Floats,
    Ints,
    LaneMatrix,
    LaneRow,
    Lanes,
    any_lane,
    inline,
    kernel,
    log,
    splat,
    where,
)
from ..structures import Part, Scratch
from .covariances import complete, derived, derived_size, exact_step, has_slopes, prepare, set_of, triangle
from .regression import add_design, add_products, predict

__all__ = ["complete", "derived_size", "emit", "exact_step", "prepare", "room", "tally"]
_ROWS = 10  # at a time, so that a state's products are summed within the cache


def room(k: int, d: int) -> int:
    return (k + 1 + 2 * k * d + d * (d + 1) // 2 + d) | 1  # odd, or rows would fight over the same cache lines


@inline
def _own(part: Part, values: LaneMatrix, t: int, u: int) -> LaneRow:
    """z, and then s."""
    return values[t][part.width + 1 + 2 * u * len(part.joint.members) :]


@inline
def _has_gaps(part: Part, values: LaneMatrix, t: int) -> bool:
    return any_lane((values[t, part.width] > 0.0) & (values[t, part.width] < len(part.joint.members)))


@kernel
def _without_missing(part: Part, known: Floats, row: LaneRow, seen: Lanes, out: LaneRow) -> Lanes:
    """out = the lower triangle of each lane's own Q, by sweeping out what it lacks. Returns what log f gains."""
    members, gain = part.joint.members, splat(0.0)
    d = len(members)
    column = out[triangle(d) :]
    for a in range(d):
        for b in range(a + 1):
            out[triangle(a) + b] = known[a * d + b]
    for gone in range(d):
        missing = (row[members[gone].column] != row[members[gone].column]) & (seen > 0.0)
        if not any_lane(missing):
            continue
        for a in range(d):
            column[a] = out[triangle(max(a, gone)) + min(a, gone)]
        per_sd = known[d * d + gone]
        gain += where(missing, LOG_ROOT_TWO_PI - 0.5 * log(column[gone] * per_sd * per_sd), 0.0)
        factor = where(missing, 1.0 / column[gone], 0.0)
        for a in range(d):
            scaled, own = factor * column[a], out[triangle(a) :]
            for b in range(a + 1):
                own[b] -= scaled * column[b]
    return gain


@inline
def _multiply(d: int, matrix: Floats, own: LaneRow) -> None:
    """s = Q z, two rows at a time."""
    for a in range(0, d, 2):
        b, first, second = min(a + 1, d - 1), splat(0.0), splat(0.0)
        for c in range(d):
            first, second = first + matrix[a * d + c] * own[c], second + matrix[b * d + c] * own[c]
        own[d + a], own[d + b] = first, second


@inline
def _multiply_by_lane(d: int, lower: LaneRow, own: LaneRow) -> None:
    for a in range(d):
        total = lower[triangle(a) + a] * own[a]
        for b in range(a):
            total += lower[triangle(a) + b] * own[b]
            own[d + b] += lower[triangle(a) + b] * own[a]
        own[d + a] = total


@kernel
def _emit_rows(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> None:
    k, members = part.width, part.joint.members
    d = len(members)
    for t in range(len(cells)):
        seen = splat(0.0)
        for a in range(d):
            seen += where(cells[t, members[a].column] == cells[t, members[a].column], 1.0, 0.0)
        values[t, k] = seen
    for a in range(d):
        member, sloped = members[a], members[a].n_location > k
        if sloped:
            predict(member, theta, cells, values)
        for u in range(k):
            mean, per_sd, at = theta[member.offset + u], derived(part, theta, u)[d * d + a], k + 1 + 2 * u * d + a
            for t in range(len(cells)):
                y = cells[t, member.column]
                values[t, at] = where(y == y, (y - (values[t, u] if sloped else splat(mean))) * per_sd, 0.0)
    for t in range(len(cells)):
        for u in range(k):
            known, own, lower = derived(part, theta, u), _own(part, values, t, u), _own(part, values, 0, k)
            peak = splat(known[d * d + d])
            if _has_gaps(part, values, t):
                peak += _without_missing(part, known, cells[t], values[t, k], lower)
                _multiply_by_lane(d, lower, own)
            else:
                _multiply(d, known, own)
            distance = own[0] * own[d]
            for a in range(1, d):
                distance += own[a] * own[d + a]
            values[t, u] = where(values[t, k] > 0.0, peak - 0.5 * distance, 0.0)


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """log f as above, or 0 where every cell is missing."""
    for t in range(0, len(cells), _ROWS):
        _emit_rows(part, theta, cells[t : t + _ROWS], values[t : t + _ROWS])
    return True


@kernel
def _add_products(
    part: Part, inverse: Floats, a: int, u: int, steps: int, count: Lanes, values: LaneMatrix, places: Ints, s: Scratch
) -> None:
    """sums[places[b]] += Σₜ s.slope[t, 0] s[t, b] - count × inverse[b] for b < a, three at a time."""
    at, sums, weighted = part.width + 1 + (2 * u + 1) * len(part.joint.members), s.sums, s.slope
    for b in range(0, a, 3):  # the terms beyond a are not kept
        first, second, third = splat(0.0), splat(0.0), splat(0.0)
        for t in range(steps):
            weight, own = weighted[t, 0], values[t][at + b :]
            first, second, third = first + weight * own[0], second + weight * own[1], third + weight * own[2]
        sums[places[b]] += first - count * inverse[b]
        if b + 1 < a:
            sums[places[b + 1]] += second - count * inverse[b + 1]
        if b + 2 < a:
            sums[places[b + 2]] += third - count * inverse[b + 2]


@kernel
def _tally_state(
    part: Part,
    known: Floats,
    u: int,
    cells: LaneMatrix,
    values: LaneMatrix,
    weights: LaneMatrix,
    s: Scratch,
    curved: bool,
) -> None:
    """In state u: ∂ log f / ∂σ[a] = (z[a] s[a] - 1) / σ[a], ∂ log f / ∂R[a, b] = s[a] s[b] - Q[a, b], and the
    derivative by a mean that has no slopes."""
    k, members, places, count, any_gaps = part.width, part.joint.members, part.index[set_of(part, u)], splat(0.0), False
    d = len(members)
    for t in range(len(cells)):
        count += weights[t, u]
        if _has_gaps(part, values, t):
            any_gaps, lower = True, _own(part, values, 0, k)
            _without_missing(part, known, cells[t], values[t, k], lower)
            for a in range(d):
                for b in range(a):
                    s.sums[places[triangle(a) + b]] += weights[t, u] * (known[a * d + b] - lower[triangle(a) + b])
    for a in range(d):
        member, row, at = members[a], places[triangle(a) :], k + 1 + 2 * u * d + a
        support, total, squares = count, splat(0.0), splat(0.0)
        for t in range(len(cells)):
            s.slope[t, 0] = term = weights[t, u] * values[t, at + d]
            total, squares = total + term, squares + term * values[t, at]
        if any_gaps:
            for t in range(len(cells)):
                support -= where(cells[t, member.column] == cells[t, member.column], 0.0, weights[t, u])
        s.sums[row[a]] += (squares - support) * known[d * d + a]
        if member.n_location == k:
            s.sums[member.offset + u] += total * known[d * d + a]
        if curved:
            s.sums[member.support + (u if len(part.index) == k else k)] += support
        _add_products(part, known[a * d :], a, u, len(cells), count, values, row, s)
    if curved:
        s.sums[part.support + u] += count
        s.sums[part.support + k] += count


@kernel
def _tally_slopes_information(part: Part, theta: Floats, cells: LaneMatrix, s: Scratch) -> None:
    """That of the coefficients of means a and b is Σ weight x x′ Q[a, b] / σ[a] σ[b], as if no cell were missing."""
    members, row = part.joint.members, 0
    d = len(members)
    for a in range(d):
        column = 0
        for b in range(a + 1):
            for u in range(part.width):
                known = derived(part, theta, u)
                factor = known[a * d + b] * known[d * d + a] * known[d * d + b]
                for t in range(len(cells)):
                    s.slope[t, u] = factor * s.bend[t, u]
            out = s.sums[part.curvature + row * part.n_location + column :]
            add_products(members[a], 0, members[b], 0, cells, s.slope, s.sleep, out, part.n_location)
            column += members[b].n_location
        row += members[a].n_location


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """∂ log f / ∂μ[a] = s[a] / σ[a]. `complete` has the information that involves no covariate."""
    k, members = part.width, part.joint.members
    d = len(members)
    for t in range(len(cells)):
        for u in range(k):
            s.bend[t, u] = where(values[t, k] > 0.0, posterior[t, u], 0.0)
    for first in range(0, len(cells), _ROWS):
        some, own, weights = cells[first : first + _ROWS], values[first:], s.bend[first:]
        for u in range(k):
            _tally_state(part, derived(part, theta, u), u, some, own, weights, s, curved)
        for a in range(d):
            if members[a].n_location == k:
                continue
            for u in range(k):
                per_sd = derived(part, theta, u)[d * d + a]
                for t in range(len(some)):
                    s.slope[t, u] = weights[t, u] * _own(part, own, t, u)[d + a] * per_sd
            add_design(members[a], some, s.slope, s.sleep, s.sums[members[a].offset :])
    if curved and has_slopes(part):
        _tally_slopes_information(part, theta, cells, s)
