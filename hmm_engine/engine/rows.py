"""A block's kernels on rows that stand alone: the chain's probabilities, and a response's parameters and density.

`thetas` (data sets, size) are in the user's units. The `columns` are the block's own, with each data set's rows
between two `bounds`, which one data set does without. A row that lacks a covariate gives NaN.
"""

import functools
from typing import Any

import numpy as np

from hmm_kernels.chains.stays import fill_laws
from hmm_kernels.families import general
from hmm_kernels.rows import Rows, on_rows
from hmm_kernels.runtime import WIDTH, lane_zeros

from ..arrays import Array, Indices
from ..model.blocks.base import Block
from ..model.chains.blocks import ChainBlock
from ..model.structure import Structure
from .parts import part_of, room_of, spare_rows_of

_STEPS = 8  # of lanes at a time


def densities(block: Block, thetas: Array, columns: Array, bounds: Indices | None = None) -> Array:
    """(rows, k) the probability or density of the value in the first column, in each state."""
    part = _part(block, ("emit",))
    return _run(block, part, part.emit, np.arange(block.width), thetas, columns, bounds)


def parameters(block: Block, thetas: Array, columns: Array, bounds: Indices | None = None) -> Array:
    """(parameters, rows, k) those of a regression that have one value in each state, on their own scales."""
    count = len(block.predictors)
    wanted = block.k + np.arange(block.k * count)
    found = _run(block, _part(block, ()), general.predict_parameters, wanted, thetas, columns, bounds)
    return found.reshape(len(found), block.k, count).transpose(2, 0, 1)


def chain_probabilities(block: ChainBlock, thetas: Array, columns: Array, bounds: Indices | None = None) -> Array:
    """(rows, origins, k), NaN where the block does not apply. A block without columns has a row for each θ."""
    if not block.n_columns:
        return thetas[:, block.span].reshape(-1, block.origins, block.k)
    found = densities(block, thetas, columns, bounds)
    found[np.isnan(columns[0])] = np.nan
    return found.reshape(len(found), block.origins, block.k)


def initial_probabilities(structure: Structure, thetas: Array, heads: Array, bounds: Indices | None = None) -> Array:
    """(sequences, k), NaN where what they depend on is missing."""
    each = [chain_probabilities(block, thetas, block.own(heads), bounds)[:, 0] for block in structure.initials]
    return functools.reduce(np.fmax, each)


def transition_probabilities(structure: Structure, thetas: Array, cells: Array, bounds: Indices | None = None) -> Array:
    """(occasions, k, k) the move into each occasion or, if that is constant, (data sets, k, k)."""
    block = structure.transition
    return chain_probabilities(block, thetas, block.as_probabilities(block.own(cells)), bounds)


def stay_laws(structure: Structure, theta: Array, length: int) -> Array:
    """(2, 2, k, length) the log probability that a stay lasts exactly 1 + x, and that it lasts at least that.

    The first axis has any stay, and then that with which a sequence begins.
    """
    assert structure.stays is not None
    laws = np.zeros((structure.k, 2, 2, 3, length + WIDTH))
    fill_laws(
        _part(structure.stays, ()),
        np.ascontiguousarray(theta),
        length,
        structure.stationary,
        laws.reshape(12 * structure.k, -1),
    )
    return np.moveaxis(laws[..., 0, length - 1 :: -1], 0, 2)[[0, int(structure.stationary)]]


def hazards(structure: Structure, theta: Array, length: int) -> Array:
    """(2, k, length) the chance that such a stay ends, once it has lasted 1 + x."""
    ended, running = stay_laws(structure, theta, length).swapaxes(0, 1)
    with np.errstate(invalid="ignore"):
        return np.fmin(np.exp(ended - running), 1)


_part = functools.lru_cache(maxsize=256)(part_of)


def _run(
    block: Block, part: Any, function: Any, wanted: Indices, thetas: Array, columns: Array, bounds: Indices | None
) -> Array:
    count = columns.shape[1]
    steps, out = min(_STEPS, count // WIDTH + 1), np.empty((count, len(wanted)))
    memory = (
        lane_zeros(steps, block.after.column),
        lane_zeros(steps + spare_rows_of(block), max(block.width, room_of(block))),
    )
    thetas, columns = np.ascontiguousarray(thetas), np.ascontiguousarray(columns)
    on_rows(
        Rows(part, function, thetas, np.array([0, count]) if bounds is None else bounds, columns, wanted, *memory, out)
    )
    for column in columns[1:]:
        out[np.isnan(column)] = np.nan
    return out
