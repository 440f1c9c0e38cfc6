"""The feasible set and the penalty as the kernels take them: on the scale of each data set's search."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hmm_kernels.runtime import Records
from hmm_kernels.structures import (
    AMOUNT,
    ANGLE,
    CORRELATED_SPREAD,
    FIXED,
    NONNEGATIVE,
    ORDINARY,
    REAL,
    SHAPE,
    SHARE,
    SPREAD,
    Rules,
)

from ..arrays import Array, Mask
from ..model.blocks.responses import ResponseBlock
from ..model.feasible import Feasible
from ..model.programmes import nearest_inside
from ..model.structure import Structure
from .curvature import curvature_of
from .datasets import DataSets
from .penalties import Penalties, depend_on_data, penalties_of
from .scaling import Scaling, rescaled

_FAR = 1e4  # on the scale of the search; a centre beyond this, or within its inverse of a limit, costs digits
_MANY_THRESHOLDS = 20
_REFRESH = 16  # iterations between evaluations of the curvature; that of the other roles changes too fast to wait


class RuleSet(NamedTuple):
    """One record for all data sets, or one each; and the most items and coupled constraints that one has."""

    records: Records
    centres: Array  # (records, size)
    items: int
    coupled: int


def rules_of(structure: Structure, feasible: Feasible, data: DataSets, ridge: float) -> RuleSet:
    if _finely_graded(structure):
        penalties = penalties_of(structure, data, ridge)
        each = [
            _rules(
                structure,
                _without_idle_orderings(structure, feasible, data, number),
                Scaling(structure, data.means[[number]], data.scales[[number]]),
                {name: rows[[number % len(rows)]] for name, rows in penalties.items()},
            )
            for number in range(data.count)
        ]
        records, centres, items, coupled = zip(*each)
        return RuleSet(Records.join(records), np.vstack(centres), max(items), max(coupled))
    if depend_on_data(structure) or (feasible.touched & rescaled(structure)).any():
        scaling = Scaling(structure, data.means, data.scales)
        return _rules(structure, feasible, scaling, penalties_of(structure, data, ridge))
    return _shared_rules(structure, feasible, ridge)


def _finely_graded(structure: Structure) -> list[ResponseBlock]:
    return [block for block in structure.regressions if structure.traits.rising[block.span].sum() > _MANY_THRESHOLDS]


def _without_idle_orderings(structure: Structure, feasible: Feasible, data: DataSets, number: int) -> Feasible:
    """The likelihood itself keeps apart the thresholds around a level that occurs, and constraints cost their cube.

    Thresholds that other constraints involve keep theirs, since a start is projected without the likelihood.
    """
    for block in _finely_graded(structure):
        places = block.offset + np.flatnonzero(structure.traits.rising[block.span])
        own = feasible.inequalities[:, places]
        orderings = own.any(axis=1)
        if orderings.sum() == len(places) and not feasible.equalities[:, places].any():
            idle = orderings & np.isin(1 + own.argmin(axis=1), data.values(block.column, number))
            feasible = replace(feasible, inequalities=feasible.inequalities[~idle], limits=feasible.limits[~idle])
    return feasible


@functools.lru_cache(maxsize=256)
def _shared_rules(structure: Structure, feasible: Feasible, ridge: float) -> RuleSet:
    return _rules(structure, feasible, _uniform_scaling(structure, 0.0), penalties_of(structure, None, ridge))


def _uniform_scaling(structure: Structure, mean: float) -> Scaling:
    columns = len(structure.blanks) + 1
    return Scaling(structure, np.full((1, columns), mean), np.ones((1, columns)))


def _without_zero_slopes(structure: Structure, feasible: Feasible) -> tuple[Feasible, Mask]:
    """The search leaves out the slopes that are fixed at 0, so hundreds cost less than none. They need no equality."""
    zero = feasible.fixed & (feasible.centre == 0) & structure.traits.slope
    needed = feasible.equalities[:, ~zero].any(axis=1)
    equalities, targets = feasible.equalities[needed], feasible.targets[needed]
    return replace(feasible, equalities=equalities, targets=targets, touched=feasible.touched & ~zero), zero


def _rules(structure: Structure, feasible: Feasible, scaling: Scaling, penalties: Penalties) -> RuleSet:
    """A record for each data set of the scaling. They differ in their numbers alone."""
    feasible, zero = _without_zero_slopes(structure, feasible)
    domain, traits, bounds, count = structure.domain, structure.traits, feasible.bounds, len(scaling.shift)
    n_equal, n_general, n_bounds = len(feasible.targets), len(feasible.limits), len(bounds.places)
    stated = np.vstack([feasible.equalities, feasible.inequalities])
    matrices = scaling.rows_to_search(stated[None])
    norms = np.abs(matrices).max(axis=2, initial=0)
    targets = (np.r_[feasible.targets, feasible.limits] - (stated * scaling.shift).sum(axis=2)) / norms
    matrices /= norms[..., None]
    centres = np.where(feasible.touched, feasible.centre, scaling.to_user(domain.centre[None, None]))
    centres = _near_the_data(structure, feasible, scaling.to_search(centres)[:, 0], matrices, targets)
    room = (targets - (matrices * centres[:, None]).sum(axis=2))[:, n_equal:]

    # Each inequality gains a slack. A constraint on an intercept involves its slopes, whatever the data's means.
    slacks = np.eye(len(stated))[:, n_equal:]
    rows, columns = np.nonzero(np.c_[_uniform_scaling(structure, -1.0).rows_to_search(np.abs(stated)[None])[0], slacks])
    coefficients = np.where(columns < structure.size, matrices[:, rows, np.minimum(columns, structure.size - 1)], 1.0)
    pointers = rows.searchsorted(np.arange(len(stated) + 1))
    bound_columns = np.c_[bounds.places, structure.size + n_general + np.arange(n_bounds)].ravel()

    def for_each(own: Array, shared: Array) -> Array:
        return np.ascontiguousarray(np.c_[own, np.broadcast_to(shared, (count, shared.shape[-1]))])

    kind = np.where(domain.probability, np.where(feasible.fixed | structure.derived, FIXED, NONNEGATIVE), REAL)
    kind[traits.closed & feasible.fixed | zero] = FIXED  # so that a mass or a rate of 0 is exactly that
    roles = {SPREAD: traits.spread, SHAPE: traits.shape, SHARE: traits.share & ~feasible.fixed, ANGLE: traits.angle}
    roles[AMOUNT] = traits.amount & ~feasible.fixed
    role, n_slacks = np.select(list(roles.values()), list(roles), ORDINARY), n_general + n_bounds
    correlations = np.vstack([np.zeros((0, 3), np.int64), *(block.with_spreads() for block in structure.correlations)])
    role[correlations[:, 1:]] = CORRELATED_SPREAD
    shared = {
        "kind": np.r_[kind, np.full(n_slacks, NONNEGATIVE)],
        "exempt": traits.limit.astype(np.int64),
        "role": np.r_[role, np.full(n_slacks, ORDINARY)],
        "reach": traits.reach,
        "rows": np.array([row for row in domain.rows if (kind[slice(*row)] != FIXED).any()], np.int64).reshape(-1, 2),
        "correlations": correlations,
        "lowest": traits.lower,
        "widening": traits.widening,
        **curvature_of(structure).as_rules(),
        "pointers": np.r_[pointers, pointers[-1] + 2 * np.arange(1, n_bounds + 1)],
        "columns": np.r_[columns, bound_columns],
        "group": np.r_[penalties["group"][0], np.full(n_slacks, -1)],
    }
    records = Rules.many(
        count,
        **penalties | {name: values[None] for name, values in shared.items()},
        centre=for_each(np.c_[centres, room], bounds.slack(centres)),
        coefficients=for_each(coefficients, np.c_[bounds.signs, np.ones(n_bounds)].ravel()),
        targets=for_each(targets, bounds.limits),
        n_coupled=len(stated),
        refresh=1 if (traits.shape | traits.share | traits.amount).any() else _REFRESH,
    )
    return RuleSet(records, centres, structure.size + n_slacks, len(stated))


def _near_the_data(structure: Structure, feasible: Feasible, centres: Array, matrices: Array, targets: Array) -> Array:
    """The centres, with coefficients found again on the scale of the search if the user's units misplaced them."""
    domain, moved = structure.domain, feasible.touched & ~structure.domain.probability
    rows: Any = matrices[..., moved].any(axis=(0, 2))
    is_equality = np.arange(len(rows)) < len(feasible.targets)
    equal, upper = rows & is_equality, rows & ~is_equality
    room = np.c_[
        (targets - (matrices * centres[:, None]).sum(axis=2))[:, upper], structure.traits.room(centres)[:, moved]
    ]
    near = (np.abs(centres[:, moved]).max(axis=1, initial=0) < _FAR) & (room.min(axis=1, initial=1) > 1 / _FAR)
    ends = np.r_[-domain.lower[moved], domain.upper[moved]]
    within = np.vstack([-np.eye(moved.sum()), np.eye(moved.sum())])[np.isfinite(ends)]
    for number in np.flatnonzero(~near):
        centre, matrix = centres[number], matrices[number]
        own, rest = matrix[:, moved], targets[number] - matrix[:, ~moved] @ centre[~moved]
        limits = np.r_[rest[upper], ends[np.isfinite(ends)]]
        found = nearest_inside(domain.centre[moved], np.vstack([own[upper], within]), limits, own[equal], rest[equal])
        if found is not None:
            centre[moved] = found
    return centres
