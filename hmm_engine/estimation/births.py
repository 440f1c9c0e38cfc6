"""States that are born of a few observations, on the scale of the search."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..data.grid import offsets
from ..engine.problem import Problem
from ..engine.rows import densities
from ..model.blocks.responses import ResponseBlock
from ..model.families import Marginal
from ..model.families.base import without_zeros
from ..model.parameters import ZERO, Placement

_CANDIDATES = 4096  # occasions, among which those that fit worst are sought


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


def ill_fitted(
    problem: Problem, chosen: Indices, points: Array, rng: np.random.Generator, shape: tuple[int, ...]
) -> Spots:
    """Spots drawn the more often, the worse the best state of points (chosen, 1, size) explains them."""
    structure, spots = problem.structure, Spots.at(problem, chosen, rng.random(_CANDIDATES))
    cells, thetas = (
        problem.data.sample.cells[:, (spots.first + spots.step).ravel()],
        problem.only(chosen).scaling.to_user(points)[:, 0],
    )
    bounds, fits = _CANDIDATES * np.arange(len(chosen) + 1), []
    for emitted in dict.fromkeys(structure.emitted):
        each = (densities(block, thetas, block.own(cells), bounds) for block in emitted.responses)
        fits.append(sum(np.log(np.nan_to_num(own, nan=1.0).clip(1e-10, 1e100)) for own in each))
    best = np.hstack(fits).max(axis=1).reshape(len(chosen), -1)
    weights = ((np.median(best, axis=1, keepdims=True) - best).clip(0, 10) ** 2 + 1e-6).cumsum(axis=1)
    wanted = rng.random(shape).ravel()
    places = np.array([own.searchsorted(wanted * own[-1]) for own in weights])
    return Spots(*(np.take_along_axis(each, places, 1).reshape(-1, *shape) for each in spots))


def mean_lengths(problem: Problem, chosen: Indices) -> Array:
    subsets = problem.data.subsets
    totals = offsets(problem.data.sample.spans[subsets.members])[subsets.bounds]
    return (np.diff(totals) / np.diff(subsets.bounds))[chosen]


def born(problem: Problem, chosen: Indices, rows: Indices, like: Array) -> Array:
    """(chosen, ..., items) a state's own parameters, centred on the observations at rows (chosen, ..., some).

    What those do not settle, such as its spread, it takes from `like`.
    """
    own, structure, stop = like.copy(), problem.structure, 0
    for block in structure.emissions:
        first, stop = stop, stop + len(block.by_state)
        if not isinstance(block, ResponseBlock):
            continue
        y = problem.data.sample.cells[block.column, rows]
        if block.row_length:
            cells = block.row_length * np.arange(y[..., 0].size).reshape(*y.shape[:-1], 1) + np.nan_to_num(y)
            counts = np.bincount(cells.astype(np.int64).ravel(), (y == y).ravel(), own[..., first:stop].size)
            counts = counts.reshape(*y.shape[:-1], -1) + 0.1 * y.shape[-1] / block.row_length
            own[..., first:stop] = counts / counts.sum(axis=-1, keepdims=True)
        else:
            for placement, values in _centred(problem, chosen, block, rows):
                item = first + list(block.offset + block.by_state[:, 0]).index(placement.intercepts[0])
                own[..., item] = np.where(np.isfinite(values), values, own[..., item])
    return own


def _centred(problem: Problem, chosen: Indices, block: Any, rows: Indices) -> Iterator[tuple[Placement, Array]]:
    """The family's own start for one state's location and mass at zero, were these few rows all the data."""
    data, shape, size = problem.data, rows.shape[:-1], rows.shape[-1]
    centre, scale = (np.repeat(each[chosen, block.column], rows[0, ..., 0].size) for each in (data.means, data.scales))
    rows = rows.reshape(-1, size)
    values = (data.sample.cells[block.column, rows] - centre[:, None]) / scale[:, None]
    counts, given = (values == values).sum(axis=1), np.zeros(len(rows))
    if block.response.counts:
        given = np.where(values == values, data.sample.cells[block.extras_column, rows], 0).sum(axis=1)
    values = np.take_along_axis(np.sort(values), np.arange(size) * counts[:, None] // size, 1)
    zeros = (values == 0).mean(axis=1)
    if block.response.has_hurdle:
        values = without_zeros(values, np.full(len(rows), np.nan))
    few = Marginal(
        counts, values.mean(axis=1), values.var(axis=1), values, zeros, given / counts.clip(1), len(block.levels)
    )
    with np.errstate(all="ignore"):
        proposed = zip(block.placements, block.proposed(np.full((1, 1), 0.5), np.ones((1, 1)), few))
    for number, (placement, items) in enumerate(proposed):
        if number < len(block.locations) or placement.parameter is ZERO:
            known = np.isfinite(values[:, 0]) if number < len(block.locations) else counts > 0
            yield placement, np.where(known, np.broadcast_to(items, (len(rows), 1, 1))[:, 0, 0], np.nan).reshape(shape)
