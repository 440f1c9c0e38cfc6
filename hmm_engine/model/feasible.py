"""The set of parameter values that a model allows: what it fixes, its dimension, and a point strictly inside it.

Linear programmes find what the constraints imply. They see only the parameters that constraints touch, with the
rest of their rows, so a model without constraints solves none. A large system is split into independent parts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..checks import listed
from ..data.grid import ranges
from ..errors import ModelError
from .constraints import Forms, Relation
from .programmes import most_inside, natural_units, normalised, remainder, solve

TOLERANCE = 1e-9
AT_BOUND = 1e-11
RISING = "thresholds rise"  # the text of a domain's orderings
_PART = 200  # parameters; independent ones share a programme up to this many, since each has a fixed cost


@dataclass(frozen=True, eq=False)
class Domain:
    """What holds before any constraint."""

    names: Sequence[str]
    centre: Array
    rows: Indices  # (rows, 2) start and stop of each row of probabilities
    probability: Mask
    lower: Array  # the ends of each one's range, less what its row implies
    upper: Array
    closed: Mask  # whether it may lie at them
    forbidden: Mask  # the probabilities of moves that are no edge
    orderings: Sequence[Relation]

    def row_sums(self) -> Array:
        places = np.arange(len(self.centre))
        return ((places >= self.rows[:, :1]) & (places < self.rows[:, 1:])).astype(float)


class Bounds(NamedTuple):
    """signs × θ[places] ≤ limits, on probabilities. There can be thousands, so they are no rows of a matrix."""

    places: Indices = np.zeros(0, np.int64)
    signs: Array = np.zeros(0)
    limits: Array = np.zeros(0)

    def slack(self, theta: Array) -> Array:
        return self.limits - self.signs * theta[..., self.places]

    def enforce(self, theta: Array) -> None:
        """Put θ (any, size) exactly on the bounds that it has reached to within rounding error."""
        fits, reached = np.nonzero(self.limits - self.signs * theta[:, self.places] < AT_BOUND)
        theta[fits, self.places[reached]] = (self.signs * self.limits)[reached]


@dataclass(frozen=True, eq=False)
class Feasible:
    """Besides the domain's rows: `equalities` θ = `targets`, each adding something, `inequalities` θ ≤ `limits`, and
    the `bounds`.

    A fixed probability appears in neither, and its value is in `centre`. A fixed coefficient is an equality as well.
    """

    centre: Array
    fixed: Mask
    equalities: Array
    targets: Array
    inequalities: Array
    limits: Array
    dimension: int
    touched: Mask  # by a constraint or an ordering
    units: Array  # each parameter's size, as far as the constraints suggest one
    bounds: Bounds

    def slack(self, theta: Array, sizes: Array | float = 1.0) -> Array:
        """The room in each inequality, in units of its size, and then in each bound."""
        return np.r_[(self.limits - self.inequalities @ theta) / sizes, self.bounds.slack(theta)]

    def holding(self, place: int, value: float, inside: Array) -> Feasible:
        """The same with one more parameter held at a value, given a point strictly inside at which it has it."""
        row = np.arange(len(inside)) == place
        return replace(
            self,
            centre=inside,
            equalities=np.vstack([self.equalities, row]),
            targets=np.append(self.targets, value),
            dimension=self.dimension - 1,
            touched=self.touched | row | (inside != self.centre),
        )


def null_space(matrix: Array) -> Array:
    """Orthonormal columns that span the solutions of matrix × v = 0."""
    matrix = matrix[matrix.any(axis=1)]
    if not matrix.size:
        return np.eye(matrix.shape[1])
    _, values, vectors = np.linalg.svd(matrix / np.abs(matrix).max(axis=1, keepdims=True))
    return vectors[(values > 1e-11).sum() :].T


def _row_space(matrix: Array) -> Array:
    """Orthonormal rows that span those of a matrix."""
    if not matrix.size:
        return matrix
    _, values, vectors = np.linalg.svd(normalised(matrix, np.zeros(1))[0], full_matrices=False)
    return vectors[values > 1e-11]


def _spanned(rows: Any, span: Array) -> Mask:
    """Which rows of a sparse matrix lie in a row space. Lengths rule out most, and the rest are checked in full."""
    along = rows @ span.T
    found = (along**2).sum(axis=1) >= (1 - 1e-6) * (rows * rows).sum(axis=1)
    found[found] = np.abs(rows[found].toarray() - along[found] @ span).max(axis=1, initial=0) < TOLERANCE
    return found


def analyse(domain: Domain, relations: Sequence[Relation]) -> Feasible:
    size, lengths = len(domain.centre), domain.rows[:, 1] - domain.rows[:, 0]
    fixed, in_rows = domain.forbidden.copy(), ranges(domain.rows[:, 0], lengths)
    fixed[in_rows] |= domain.centre[in_rows] == 1
    dimension = int((~domain.probability).sum() + (lengths - 1).sum() - domain.forbidden.sum())
    orderings = Forms(() if relations else domain.orderings)
    order, limits = orderings.dense(size), orderings.targets
    none = np.zeros((0, size)), np.zeros(0)
    touched, centre = np.any(order, axis=0), domain.centre.copy()
    feasible = Feasible(centre, fixed, *none, order, limits, dimension, touched, np.ones(size), Bounds())
    for part in _parts(domain, relations) if relations else ():
        feasible = _narrowed(feasible, domain, part)
    return feasible


def _parts(domain: Domain, relations: Sequence[Relation]) -> Iterator[list[Relation]]:
    """The relations and orderings, in lists that share no parameter and no row of probabilities."""
    everything = [*relations, *domain.orderings]
    if len(domain.centre) <= _PART:
        yield everything
        return
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(range(len(domain.centre)))
    for first, *others in [*(range(*row) for row in domain.rows), *(each.terms for each in everything)]:
        for other in others:
            linked.merge(first, other)
    groups: dict[int, list[Relation]] = {}
    for relation in everything:
        groups.setdefault(linked[next(iter(relation.terms))], []).append(relation)
    part, size = list[Relation](), 0
    for root, group in groups.items():
        if part and size + linked.subset_size(root) > _PART:
            yield part
            part, size = [], 0
        part, size = part + group, size + linked.subset_size(root)
    yield part


def _narrowed(feasible: Feasible, domain: Domain, relations: Sequence[Relation]) -> Feasible:
    """The set under further relations, on parameters that none has touched so far."""
    from scipy import sparse

    system = _System(domain, relations)
    tight = system.tight()
    if tight is None:
        raise _contradiction(domain, relations)
    for place in system.bounded[tight[system.n_general :] & ~domain.closed[system.bounded]]:
        value = "positive value" if domain.lower[place] == 0 else "value strictly between -1 and 1"
        raise ModelError(f"The constraints leave {domain.names[place]} no {value}.")
    equalities, targets = (
        np.vstack([system.equalities, system.inequalities[tight].toarray()]),
        np.r_[system.targets, system.limits[tight]],
    )
    point, span = system.inside(tight, equalities, targets), _row_space(equalities)
    held = _spanned(sparse.eye_array(len(point), format="csr"), span)
    point, places = system.origin + system.units * point, system.places
    point[held & (np.abs(point) <= 1e-14 * (system.units + np.abs(system.origin)))] = 0.0
    point[held] = [float(f"{value:.13g}") for value in point[held]]  # as it was typed
    substituted = held & domain.probability[places]

    def stated(rows: Indices) -> tuple[Any, Array]:
        matrix, values = (each[rows] for each in system.stated)
        return matrix @ sparse.diags_array(1.0 * ~substituted), values - matrix @ (point * substituted)

    def placed(whole: Array, own: Array | bool) -> Array:
        whole = whole.copy()
        whole[..., places] = own
        return whole

    def stacked(whole: Array, own: Any) -> Array:
        return np.vstack([whole, placed(np.zeros((own.shape[0], whole.shape[1])), own.toarray())])

    needed = _independent(np.where(substituted, 0.0, equalities))
    needed[: system.n_rows] = False
    loose = ~tight & ~_spanned(system.inequalities, span)
    loose[system.n_general :] = False
    count = len(system.targets)
    equalities, targets = stated(np.r_[np.arange(count), count + np.flatnonzero(tight)][needed])
    inequalities, limits = stated(count + np.flatnonzero(loose))
    terms = (inequalities != 0) * 1
    single = (terms.sum(axis=1) == 1) & (terms @ domain.probability[places] == 1)
    factors = inequalities[single].sum(axis=1)
    bounds = terms[single] @ places, np.sign(factors), limits[single] / np.abs(factors)
    return Feasible(
        centre=placed(feasible.centre, point),
        fixed=placed(feasible.fixed, held),
        equalities=stacked(feasible.equalities, equalities),
        targets=np.r_[feasible.targets, targets],
        inequalities=stacked(feasible.inequalities, inequalities[~single]),
        limits=np.r_[feasible.limits, limits[~single]],
        dimension=feasible.dimension - (len(span) - system.n_rows),
        touched=placed(feasible.touched, True),
        units=placed(feasible.units, system.units),
        bounds=Bounds(*map(np.concatenate, zip(feasible.bounds, bounds))),
    )


def extreme(domain: Domain, relations: Sequence[Relation], centre: Array, place: int, toward: float) -> Array:
    """A feasible point at which one parameter is as near to `toward` as it can be."""
    from scipy import sparse

    sign = 1.0 if toward > centre[place] else -1.0
    mark = Relation({place: 0.0}, 0.0, False, "")  # says nothing, but brings the parameter into a part
    system = _System(domain, next(part for part in _parts(domain, [*relations, mark]) if mark in part))
    row, own = sign * (system.places == place), system.places.searchsorted(place)
    limit = sign * (toward - system.origin[own]) / system.units[own]
    upper, limits = sparse.vstack([system.inequalities, row[None]]), np.append(system.limits, min(limit, 1e18))
    point = centre.copy()
    point[system.places] = system.origin + system.units * solve(-row, upper, limits, system.equalities, system.targets)
    return point


class _System:
    """The domain's equalities and then the stated ones; inequalities and then the ends of ranges.

    Columns are the touched `places`. They count from `origin` in `units`. `stated` has all the rows in the parameters'
    own units. That and `inequalities` are sparse, as each probability has a row or more.
    """

    def __init__(self, domain: Domain, relations: Sequence[Relation]) -> None:
        from scipy import sparse

        size = len(domain.centre)
        touched = np.zeros(size, bool)
        touched[[place for relation in relations for place in relation.terms]] = True
        rows = [range(start, stop) for start, stop in domain.rows if touched[start:stop].any()]
        touched[[place for row in rows for place in row]] = True
        self.places = np.flatnonzero(touched)
        low, high = (np.flatnonzero(touched & np.isfinite(ends)) for ends in (domain.lower, domain.upper))
        self.bounded = np.r_[low, high]
        sums = [Relation(dict.fromkeys(row, 1.0), 1.0, True, "") for row in rows]
        sums += [Relation({place: 1.0}, 0.0, True, "") for place in np.flatnonzero(touched & domain.forbidden)]
        bounds = [Relation({place: -1.0}, 0.0 - domain.lower[place], False, "") for place in low]
        bounds += [Relation({place: 1.0}, domain.upper[place], False, "") for place in high]
        general = [relation for relation in relations if not relation.equality]
        equal = [*sums, *(each for each in relations if each.equality)]
        forms, free = Forms([*equal, *general, *bounds]), ~domain.probability[touched]
        matrix, targets = self.stated = forms.sparse(size)[:, self.places], forms.targets
        unitful = abs(matrix) @ free > 0
        self.origin, self.units = natural_units(matrix[unitful].toarray(), targets[unitful], free)
        scaled = matrix @ sparse.diags_array(self.units)
        largest = abs(scaled).max(axis=1).toarray().ravel()
        largest[largest == 0] = 1
        scaled, targets = sparse.diags_array(1 / largest) @ scaled, remainder(matrix, targets, self.origin) / largest
        scaled = scaled.tocsr()
        self.equalities, self.inequalities = scaled[: len(equal)].toarray(), scaled[len(equal) :]
        self.targets, self.limits = np.split(targets, [len(equal)])
        self.n_rows, self.n_general = len(sums), len(general)

    def tight(self) -> Mask | None:
        """Which inequalities hold as equalities at every feasible point; None if there is no such point.

        Scaling the system by τ ≥ 1 lets every other inequality have a slack of 1 at once (Freund, Roundy and Todd).
        """
        from scipy import sparse

        count, size = self.inequalities.shape
        solution = solve(
            np.r_[np.zeros(size + 1), -np.ones(count)],
            sparse.hstack([self.inequalities, -self.limits[:, None], sparse.eye_array(count)]),
            np.zeros(count),
            sparse.hstack([np.c_[self.equalities, -self.targets], sparse.csr_array((len(self.targets), count))]),
            np.zeros(len(self.targets)),
            [(None, None)] * size + [(1, 1e9)] + [(0, 1)] * count,
        )
        return None if solution is None else solution[size + 1 :] < 0.5

    def inside(self, tight: Mask, equalities: Array, targets: Array) -> Array:
        """A point well inside, polished so that it meets the equalities to rounding error."""
        found = most_inside(self.inequalities[~tight], self.limits[~tight], equalities, targets)
        assert found is not None
        return found[0] - np.linalg.lstsq(equalities, equalities @ found[0] - targets, rcond=1e-11)[0]


def _independent(matrix: Array) -> Mask:
    """The rows that those before them do not span."""
    basis, chosen = np.zeros((0, matrix.shape[1])), np.zeros(len(matrix), bool)
    for number, row in enumerate(matrix):
        for _ in range(2):  # a second pass restores the digits that the first loses
            row = row - (basis @ row) @ basis
        if (length := np.linalg.norm(row)) > TOLERANCE:
            basis, chosen[number] = np.vstack([basis, row / length]), True
    return chosen


def _contradiction(domain: Domain, relations: Sequence[Relation]) -> ModelError:
    """Drops each constraint that the contradiction does without."""
    texts = list(dict.fromkeys(relation.text for relation in relations))
    for text in list(texts):
        rest = [relation for relation in relations if relation.text in texts and relation.text != text]
        if text != RISING and rest and _System(domain, rest).tight() is None:
            texts.remove(text)
    texts = [text for text in texts if text != RISING]
    subject = "The constraint {} cannot hold" if len(texts) == 1 else "The constraints {} contradict each other"
    zeros = " Moves that allowed= leaves out are 0." if domain.forbidden.any() else ""
    zeros += " Rates are 0 or more, and mean stays 1 or more." * bool(
        (domain.closed & np.isinf(domain.upper))[~domain.probability].any()
    )
    return ModelError(
        f"{subject.format(listed(map(repr, texts)))}, given that probabilities lie in [0, 1] and sum to 1 by rows, "
        f"spreads and shapes are positive, correlations lie between -1 and 1 and thresholds rise.{zeros}"
    )
