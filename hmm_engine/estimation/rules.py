"""The feasible set and the penalty as the kernels take them: on the scale of the search."""

import functools
from collections.abc import Mapping

import numpy as np

from hmm_kernels.structures import FIXED, NONNEGATIVE, REAL, Rules

from ..arrays import Array, Indices
from ..model.blocks.responses import Coefficients
from ..model.feasible import Feasible
from ..model.programmes import nearest_inside
from ..model.structure import Structure
from .scaling import Scaling, units_of

_FAR = 1e4  # on the scale of the search; a centre beyond this, or within its inverse of a limit, costs digits


def depends_on_data(structure: Structure, feasible: Feasible) -> bool:
    measured = any(block.has_unit for block in _penalised(structure))
    return measured or bool((feasible.touched & units_of(structure).changed).any())


@functools.lru_cache(maxsize=256)
def shared_rules(structure: Structure, feasible: Feasible, ridge: float) -> Rules:
    """Rules for any data set, where they do not depend on it."""
    columns = len(structure.blanks) + 1
    return make_rules(structure, feasible, Scaling(structure, np.zeros((1, columns)), np.ones((1, columns))), {}, ridge)


def make_rules(
    structure: Structure, feasible: Feasible, scaling: Scaling, variances: Mapping[str, float], ridge: float
) -> Rules:
    """`scaling` and the responses' `variances` are those of one data set."""
    domain, slacks = structure.domain, len(feasible.limits)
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
    reach = np.concatenate([np.full(len(block.names), block.reach) for block in structure.blocks])
    blocks = _curvature_blocks(structure)
    pairs, strengths = _penalty(structure, variances, ridge, blocks)
    return Rules(
        kind=np.r_[kind, np.full(slacks, NONNEGATIVE)],
        centre=np.r_[centre, room],
        exempt=structure.automatic.astype(np.int64),
        reach=reach,
        rows=np.array([row for row in domain.rows if (kind[slice(*row)] != FIXED).any()], np.int64).reshape(-1, 2),
        blocks=blocks,
        pointers=rows.searchsorted(np.arange(len(matrix) + 1)),
        columns=columns.copy(),
        coefficients=matrix[rows, columns],
        targets=targets,
        pairs=pairs,
        strengths=strengths,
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
