"""The feasible set and the penalty as the kernels take them: on the scale of the search."""

import functools
from collections.abc import Mapping

import numpy as np

from hmm_kernels.structures import FIXED, NONNEGATIVE, REAL, Rules

from ..arrays import Array, Indices
from ..model.blocks.base import Glance
from ..model.blocks.responses import Coefficients
from ..model.feasible import Feasible
from ..model.structure import Structure
from .scaling import Scaling, units_of

_COLLAPSED = 1e-7  # a standard deviation, relative to the spread of its response


def finenesses(structure: Structure, glances: Mapping[str, Glance], count: int) -> Array:
    """(data sets, size) what the threshold of collapse is multiplied by: 1, unless far-apart clusters make a
    response's spread vast beside the usual gap between its values."""
    result = np.ones((count, structure.size))
    for block in (block for block in structure.responses if block.spreads):
        gaps = np.sort(np.diff(glances[block.title].values, axis=1), axis=1)
        middle = ((gaps <= 0).sum(axis=1) + gaps.shape[1] - 1) // 2  # the median of those that are not ties
        width = gaps.shape[1] * gaps[np.arange(count), middle]
        result[:, block.span] = np.where((width > 0) & (width < 1e-2), width.clip(1e-6), 1.0)[:, None]
    return result


def depends_on_data(structure: Structure, feasible: Feasible) -> bool:
    penalised = _penalised(structure)
    moved = any(block.has_unit or block.n_by_state > block.k for block in penalised)
    return moved or bool((feasible.touched & units_of(structure).changed).any())


@functools.lru_cache(maxsize=256)
def shared_rules(structure: Structure, feasible: Feasible) -> Rules:
    """Rules for any data set, where they do not depend on it."""
    columns = len(structure.blanks) + 1
    return make_rules(structure, feasible, Scaling(structure, np.zeros((1, columns)), np.ones((1, columns))))


def make_rules(structure: Structure, feasible: Feasible, scaling: Scaling, fineness: Array | float = 1.0) -> Rules:
    """`scaling` and `fineness` are those of one data set."""
    domain, slacks = structure.domain, len(feasible.limits)
    kind = np.where(domain.probability, np.where(feasible.fixed | structure.derived, FIXED, NONNEGATIVE), REAL)
    centre = np.where(feasible.touched, feasible.centre, scaling.to_user(domain.centre[None, None])[0, 0])
    centre = scaling.to_search(centre[None, None])[0, 0]
    stated = np.vstack([feasible.equalities, feasible.inequalities])
    matrix, targets = scaling.rows_to_search(stated[None])[0], np.r_[feasible.targets, feasible.limits]
    norms = np.abs(matrix).max(axis=1, initial=0)
    matrix, targets = matrix / norms[:, None], (targets - stated @ scaling.shift[0, 0]) / norms
    room = (targets - matrix @ centre)[len(feasible.targets) :]
    matrix = np.c_[matrix, np.eye(len(matrix))[:, len(feasible.targets) :]]
    rows, columns = np.nonzero(matrix)
    reach = np.concatenate([np.full(len(block.names), block.reach) for block in structure.blocks])
    blocks = _curvature_blocks(structure)
    pairs, strengths = _penalty(structure, scaling, blocks)
    return Rules(
        kind=np.r_[kind, np.full(slacks, NONNEGATIVE)],
        centre=np.r_[centre, room],
        floor=np.where(domain.spread & ~feasible.fixed, _COLLAPSED * fineness, -np.inf),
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


def _penalised(structure: Structure) -> list[Coefficients]:
    return [block for block in structure.responses if isinstance(block, Coefficients) and structure.spec.penalty]


def _curvature_blocks(structure: Structure) -> Indices:
    starts = [block.offset + sum(block.runs[:run]) for block in structure.blocks for run in range(len(block.runs))]
    squares = np.square(structure.runs)
    return np.column_stack([starts, structure.runs, np.cumsum(squares) - squares]).astype(np.int64)


def _penalty(structure: Structure, scaling: Scaling, blocks: Indices) -> tuple[Indices, Array]:
    """Σ (α - ᾱ)² on the user's scale, as a quadratic form in the search's parameters."""
    pairs, strengths = [np.zeros((0, 3), np.int64)], [np.zeros(0)]
    for block in _penalised(structure):
        intercepts = scaling.rows_to_search(np.eye(block.k, structure.size, block.offset)[None])[0][:, block.span]
        apart = intercepts - intercepts[0]  # what the states share cancels exactly here
        apart -= apart.mean(axis=0)
        form = apart.T @ apart
        i, j = np.nonzero(form)
        place = np.where(i >= j, blocks[blocks[:, 0] == block.offset, 2] + i * len(form) + j, -1)
        pairs.append(np.column_stack([block.offset + i, block.offset + j, place]))
        strengths.append(form[i, j])
    return np.vstack(pairs), np.concatenate(strengths)
