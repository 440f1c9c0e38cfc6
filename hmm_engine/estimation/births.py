"""States that are born of a few observations, on the scale of the search."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..data.grid import offsets
from ..engine.problem import Problem
from ..model.blocks.responses import ResponseBlock
from ..model.families import Marginal
from ..model.states import places_of


class Spots(NamedTuple):
    """Occasions, each within its sequence. All are (data sets, ...)."""

    first: Indices  # the row at which the sequence starts
    length: Indices
    step: Indices

    @classmethod
    def at(cls, problem: Problem, chosen: Indices, shares: Array) -> "Spots":
        """Those that lie these shares (...) of the way through each data set."""
        sample, subsets = problem.data.sample, problem.data.subsets
        spans = sample.spans[subsets.members]
        starts = offsets(spans)
        low, high = (starts[subsets.bounds[chosen + end]].reshape(-1, *[1] * shares.ndim) for end in (0, 1))
        positions = low + (shares * (high - low)).astype(np.int64)
        members = starts.searchsorted(positions, "right") - 1
        return cls(sample.sources[subsets.members[members]], spans[members], positions - starts[members])


def mean_lengths(problem: Problem, chosen: Indices) -> Array:
    subsets = problem.data.subsets
    totals = offsets(problem.data.sample.spans[subsets.members])[subsets.bounds]
    return (np.diff(totals) / np.diff(subsets.bounds))[chosen]


def born(problem: Problem, chosen: Indices, rows: Indices, like: Array) -> Array:
    """(chosen, ..., items) a state's own parameters, centred on the observations at rows (chosen, ..., some).

    What those do not settle, such as its spread, it takes from `like`.
    """
    own, structure, stop = like.copy(), problem.structure, 0
    for block in structure.responses:
        first, stop = stop, stop + len(block.by_state)
        y = problem.data.sample.cells[block.column, rows]
        if block.row_length:
            cells = block.row_length * np.arange(y[..., 0].size).reshape(*y.shape[:-1], 1) + np.nan_to_num(y)
            counts = np.bincount(cells.astype(np.int64).ravel(), (y == y).ravel(), own[..., first:stop].size)
            counts = counts.reshape(*y.shape[:-1], -1) + 0.1 * y.shape[-1] / block.row_length
            own[..., first:stop] = counts / counts.sum(axis=-1, keepdims=True)
        else:
            intercepts = _intercepts(problem, chosen, block, y)
            own[..., first] = np.where(np.isfinite(intercepts), intercepts, own[..., first])
    assert stop == places_of(structure).own.shape[1]
    return own


def _intercepts(problem: Problem, chosen: Indices, block: ResponseBlock, y: Array) -> Array:
    """The family's own start for one state, were these few values (chosen, ..., some) all the data."""
    data, shape = problem.data, y.shape[:-1]
    centre, scale, offset = (
        np.repeat(each[chosen], y[0, ..., 0].size)
        for each in (data.means[:, block.column], data.scales[:, block.column], data.marginals[block.title].offset)
    )
    values = (y.reshape(len(centre), -1) - centre[:, None]) / scale[:, None]
    counts = (values == values).sum(axis=1)
    values = np.take_along_axis(np.sort(values), np.arange(y.shape[-1]) * counts[:, None] // y.shape[-1], 1)
    few = Marginal(counts, values.mean(axis=1), values.var(axis=1), values, offset, len(block.levels))
    first = block.response.family.starts(np.full((1, 1), 0.5), np.ones((1, 1)), few)[0]
    first = np.broadcast_to(first, (len(centre), 1, 1))[:, 0, 0]
    in_logs = block.placements[0].parameter.support == "positive"
    return np.where(counts > 0, (np.log(first) if in_logs else first) - offset, np.nan).reshape(shape)
