"""The feasible set and the penalty as the kernels take them: on the scale of the search."""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hmm_kernels.structures import FIXED, NONNEGATIVE, REAL, Rules

from ..arrays import Array, Indices
from ..model.blocks.responses import Coefficients, ResponseBlock
from ..model.feasible import Feasible
from ..model.programmes import nearest_inside
from ..model.structure import Structure
from .datasets import DataSets
from .scaling import Scaling, units_of

_FAR = 1e4  # on the scale of the search; a centre beyond this, or within its inverse of a limit, costs digits
_MANY_THRESHOLDS = 20


def depends_on_data(structure: Structure, feasible: Feasible) -> bool:
    measured = any(block.has_unit for block in _penalised(structure))
    return measured or bool(_finely_graded(structure) or (feasible.touched & units_of(structure).changed).any())


def _finely_graded(structure: Structure) -> list[ResponseBlock]:
    return [block for block in structure.responses if len(block.rising) > _MANY_THRESHOLDS]


def without_idle_orderings(structure: Structure, feasible: Feasible, data: DataSets, number: int) -> Feasible:
    """The likelihood itself keeps apart the thresholds around a level that occurs, and constraints cost their cube.

    Thresholds that other constraints involve keep theirs, since a start is projected without the likelihood.
    """
    for block in _finely_graded(structure):
        places = block.offset + np.array(block.rising)
        own = feasible.inequalities[:, places]
        orderings = own.any(axis=1)
        if orderings.sum() == len(places) and not feasible.equalities[:, places].any():
            idle = orderings & np.isin(1 + own.argmin(axis=1), data.values(block.column, number))
            feasible = replace(feasible, inequalities=feasible.inequalities[~idle], limits=feasible.limits[~idle])
    return feasible


@functools.lru_cache(maxsize=256)
def shared_rules(structure: Structure, feasible: Feasible, ridge: float) -> Rules:
    """Rules for any data set, where they do not depend on it."""
    columns = len(structure.blanks) + 1
    return make_rules(structure, feasible, Scaling(structure, np.zeros((1, columns)), np.ones((1, columns))), {}, ridge)


def make_rules(
    structure: Structure, feasible: Feasible, scaling: Scaling, variances: Mapping[str, float], ridge: float
) -> Rules:
    """`scaling` and the responses' `variances` are those of one data set."""
    domain, bounds = structure.domain, feasible.bounds
    kind = np.where(domain.probability, np.where(feasible.fixed | structure.derived, FIXED, NONNEGATIVE), REAL)
    centre = np.where(feasible.touched, feasible.centre, scaling.to_user(domain.centre[None, None])[0, 0])
    centre = scaling.to_search(centre[None, None])[0, 0]
    stated = np.vstack([feasible.equalities, feasible.inequalities])
    matrix, targets = scaling.rows_to_search(stated[None])[0], np.r_[feasible.targets, feasible.limits]
    norms = np.abs(matrix).max(axis=1, initial=0)
    matrix, targets = matrix / norms[:, None], (targets - stated @ scaling.shift[0, 0]) / norms
    centre = _near_the_data(structure, feasible, centre, matrix, targets)
    room = (targets - matrix @ centre)[len(feasible.targets) :]
    matrix = np.c_[matrix, np.eye(len(matrix))[:, len(feasible.targets) :]]
    rows, columns = np.nonzero(matrix)
    pointers, count = rows.searchsorted(np.arange(len(matrix) + 1)), len(bounds.places)
    room = np.r_[room, bounds.slack(centre)]
    reach = np.concatenate([np.full(len(block.names), block.reach) for block in structure.blocks])
    blocks = _curvature_blocks(structure)
    pairs, strengths = _penalty(structure, variances, ridge, blocks)
    return Rules(
        kind=np.r_[kind, np.full(len(room), NONNEGATIVE)],
        centre=np.r_[centre, room],
        exempt=structure.automatic.astype(np.int64),
        reach=reach,
        rows=np.array([row for row in domain.rows if (kind[slice(*row)] != FIXED).any()], np.int64).reshape(-1, 2),
        blocks=blocks,
        pointers=np.r_[pointers, pointers[-1] + 2 * np.arange(1, count + 1)],
        columns=np.r_[columns, np.c_[bounds.places, matrix.shape[1] + np.arange(count)].ravel()],
        coefficients=np.r_[matrix[rows, columns], np.c_[bounds.signs, np.ones(count)].ravel()],
        targets=np.r_[targets, bounds.limits],
        pairs=pairs,
        strengths=strengths,
        n_coupled=len(matrix),
    )


def _near_the_data(structure: Structure, feasible: Feasible, centre: Array, matrix: Array, targets: Array) -> Array:
    """The centre, with its coefficients found again on the scale of the search if the user's units misplaced them."""
    domain, count = structure.domain, len(feasible.targets)
    moved = feasible.touched & ~domain.probability
    rows = matrix[:, moved].any(axis=1)
    equal, upper = rows & (np.arange(len(matrix)) < count), rows & (np.arange(len(matrix)) >= count)
    room = np.r_[(targets - matrix @ centre)[upper], centre[moved & domain.spread]]
    if np.abs(centre[moved]).max(initial=0) < _FAR and room.min(initial=1) > 1 / _FAR:
        return centre
    own, rest = matrix[:, moved], targets - matrix[:, ~moved] @ centre[~moved]
    positive = -np.eye(moved.sum())[domain.spread[moved]]
    limits = np.r_[rest[upper], np.zeros(len(positive))]
    found = nearest_inside(domain.centre[moved], np.vstack([own[upper], positive]), limits, own[equal], rest[equal])
    if found is not None:
        centre[moved] = found
    return centre


def _penalised(structure: Structure) -> list[Coefficients]:
    return [block for block in structure.responses if isinstance(block, Coefficients) and structure.spec.penalty]


def _curvature_blocks(structure: Structure) -> Indices:
    starts = [block.offset + sum(block.runs[:run]) for block in structure.blocks for run in range(len(block.runs))]
    squares = np.square(structure.runs)
    return np.column_stack([starts, structure.runs, np.cumsum(squares) - squares]).astype(np.int64)


def _penalty(
    structure: Structure, variances: Mapping[str, float], ridge: float, blocks: Indices
) -> tuple[Indices, Array]:
    """λ Σ (α - ᾱ)² and the ridge, as a quadratic form.

    The search's intercepts stand at the covariates' means, so only a measurement's variance is left to divide by.
    """
    pairs, strengths = [np.zeros((0, 3), np.int64)], [np.zeros(0)]
    for block in _penalised(structure):
        ((start, size, at),) = blocks[blocks[:, 0] == block.offset]
        i, j = np.indices((block.k, block.k)).reshape(2, -1)
        pairs.append(np.column_stack([start + i, start + j, np.where(i >= j, at + i * size + j, -1)]))
        variance = variances[block.title] or 1.0 if block.has_unit else 1.0
        strengths.append(structure.spec.penalty / variance * ((i == j) - 1 / block.k))
    for start, size, at in blocks if ridge else ():
        own = np.flatnonzero(structure.may_run_off[start : start + size])
        pairs.append(np.column_stack([start + own, start + own, at + own * (size + 1)]))
        strengths.append(np.full(len(own), ridge))
    return np.vstack(pairs), np.concatenate(strengths)
