"""The set of parameter values that a model allows: what it fixes, its dimension, and a point strictly inside it.

Linear programmes find what the constraints imply. They see only the parameters that constraints touch, with the
rest of their rows, so a model without constraints solves none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..checks import listed
from ..errors import ModelError
from .constraints import Relation

TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Domain:
    """What holds before any constraint."""

    names: Sequence[str]
    centre: Array
    rows: Indices  # (rows, 2) start and stop of each row of probabilities
    probability: Mask
    spread: Mask
    orderings: Sequence[Relation]

    def row_sums(self) -> Array:
        places = np.arange(len(self.centre))
        return ((places >= self.rows[:, :1]) & (places < self.rows[:, 1:])).astype(float)


@dataclass(frozen=True, eq=False)
class Feasible:
    """Besides the domain's rows: `equalities` θ = `targets`, each adding something, and `inequalities` θ ≤ `limits`.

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


def as_matrix(relations: Sequence[Relation], size: int) -> tuple[Array, Array]:
    """Rows scaled to a largest coefficient of 1, and their targets."""
    matrix = np.zeros((len(relations), size))
    for row, relation in zip(matrix, relations):
        row[list(relation.terms)] = list(relation.terms.values())
    scale = np.abs(matrix).max(axis=1, initial=0)
    scale[scale == 0] = 1
    return matrix / scale[:, None], np.array([relation.target for relation in relations]) / scale


def analyse(domain: Domain, relations: Sequence[Relation]) -> Feasible:
    size, lengths = len(domain.centre), domain.rows[:, 1] - domain.rows[:, 0]
    centre, fixed = domain.centre.copy(), np.zeros(size, bool)
    fixed[domain.rows[lengths == 1, 0]] = True
    dimension = int((~domain.probability).sum() + (lengths - 1).sum())
    if not relations:
        order, limits = as_matrix(domain.orderings, size)
        return Feasible(
            centre, fixed, np.zeros((0, size)), np.zeros(0), order, limits, dimension, np.any(order, axis=0)
        )

    system = _System(domain, relations)
    tight = system.tight()
    if tight is None:
        raise _contradiction(domain, relations)
    if (collapsed := np.flatnonzero(tight[system.n_general :] & domain.spread[system.bounded])).size:
        raise ModelError(f"The constraints leave {domain.names[system.bounded[collapsed[0]]]} no positive value.")
    equalities, targets = (
        np.vstack([system.equalities, system.inequalities[tight]]),
        np.r_[system.targets, system.limits[tight]],
    )
    point, directions = system.inside(tight, equalities, targets), null_space(equalities)
    held = np.abs(directions).max(axis=1, initial=0) < TOLERANCE
    point[held] = [float(f"{value:.13g}") if abs(value) > 1e-14 else 0.0 for value in point[held]]  # as it was typed
    places = system.places
    centre[places], fixed[places] = point, held
    substituted = held & domain.probability[places]

    def general(matrix: Array, values: Array) -> tuple[Array, Array]:
        wide = np.zeros((len(matrix), size))
        wide[:, places] = np.where(substituted, 0.0, matrix)
        return wide, values - matrix[:, substituted] @ point[substituted]

    needed = _independent(np.where(substituted, 0.0, equalities))
    needed[: system.n_rows] = False
    loose = ~tight & (np.abs(system.inequalities @ directions).max(axis=1, initial=0) > TOLERANCE)
    loose[system.n_general :] = False
    dimension -= len(places) - system.n_rows - directions.shape[1]
    touched = np.isin(np.arange(size), places)
    kept = *general(equalities[needed], targets[needed]), *general(system.inequalities[loose], system.limits[loose])
    return Feasible(centre, fixed, *kept, dimension, touched)


def extreme(domain: Domain, relations: Sequence[Relation], centre: Array, place: int, toward: float) -> Array:
    """A feasible point at which one parameter is as near to `toward` as it can be."""
    sign = 1.0 if toward > centre[place] else -1.0
    system = _System(domain, [*relations, Relation({place: sign}, sign * toward, False, "")])
    cost = -sign * (system.places == place)
    point = centre.copy()
    point[system.places] = _solve(cost, system.inequalities, system.limits, system.equalities, system.targets)
    return point


class _System:
    """Row sums and then equalities; inequalities and then the bounds at 0. Columns are the touched `places`."""

    def __init__(self, domain: Domain, relations: Sequence[Relation]) -> None:
        size, everything = len(domain.centre), [*relations, *domain.orderings]
        touched = np.zeros(size, bool)
        touched[[place for relation in everything for place in relation.terms]] = True
        rows = [range(start, stop) for start, stop in domain.rows if touched[start:stop].any()]
        touched[[place for row in rows for place in row]] = True
        self.places = np.flatnonzero(touched)
        self.bounded = np.flatnonzero(touched & (domain.probability | domain.spread))
        sums = [Relation(dict.fromkeys(row, 1.0), 1.0, True, "") for row in rows]
        bounds = [Relation({place: -1.0}, 0.0, False, "") for place in self.bounded]
        general = [relation for relation in everything if not relation.equality]
        equalities, self.targets = as_matrix([*sums, *(each for each in relations if each.equality)], size)
        inequalities, self.limits = as_matrix([*general, *bounds], size)
        self.equalities, self.inequalities = equalities[:, touched], inequalities[:, touched]
        self.n_rows, self.n_general = len(rows), len(general)

    def tight(self) -> Mask | None:
        """Which inequalities hold as equalities at every feasible point; None if there is no such point.

        Scaling the system by τ ≥ 1 lets every other inequality have a slack of 1 at once (Freund, Roundy and Todd).
        """
        count, size = self.inequalities.shape
        solution = _solve(
            np.r_[np.zeros(size + 1), -np.ones(count)],
            np.c_[self.inequalities, -self.limits, np.eye(count)],
            np.zeros(count),
            np.c_[self.equalities, -self.targets, np.zeros((len(self.targets), count))],
            np.zeros(len(self.targets)),
            [(None, None)] * size + [(1, 1e9)] + [(0, 1)] * count,
        )
        return None if solution is None else solution[size + 1 :] < 0.5

    def inside(self, tight: Mask, equalities: Array, targets: Array) -> Array:
        """The point whose smallest slack is largest, polished so that it meets the equalities to rounding error."""
        loose, size = self.inequalities[~tight], len(self.places)
        point = _solve(
            np.r_[np.zeros(size), -1.0],
            np.c_[loose, np.ones(len(loose))],
            self.limits[~tight],
            np.c_[equalities, np.zeros(len(targets))],
            targets,
            [(None, None)] * size + [(None, 1)],
        )[:-1]
        return point - np.linalg.lstsq(equalities, equalities @ point - targets, rcond=1e-11)[0]


def _solve(cost: Array, upper: Array, limits: Array, equal: Array, targets: Array, bounds: Any = (None, None)) -> Any:
    from scipy.optimize import linprog

    options = {"primal_feasibility_tolerance": 1e-10}
    return linprog(cost, upper, limits, equal, targets, bounds, options=options).x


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
        if rest and _System(domain, rest).tight() is None:
            texts.remove(text)
    subject = "The constraint {} cannot hold" if len(texts) == 1 else "The constraints {} contradict each other"
    return ModelError(
        f"{subject.format(listed(map(repr, texts)))}, given that probabilities lie in [0, 1] and sum to 1 by rows, "
        "standard deviations are positive and thresholds rise."
    )
