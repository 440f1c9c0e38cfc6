"""Data sets as weighted choices of a sample's sequences, and slabs: as many data sets as are worked on at once."""

from collections.abc import Iterator

import numpy as np

from hmm_kernels.structures import Sequences, Subsets

from ..arrays import Array, Indices
from ..data.grid import offsets, ranges
from ..model.encoding import Sample
from ..model.structure import Structure
from .threads import MOST_IN_FLIGHT

__all__ = ["Subsets", "as_sequences", "by_runs", "by_units", "only", "slabs", "where_weighted"]

_SLAB_CELLS, _SLAB_SETS, _SLAB_STARTS = 1_000_000, 2_000, 10_000_000
_WORTH_A_SLAB = 50_000  # cells times starts; less would take about as long as a slab's own Python


def as_sequences(structure: Structure, sample: Sample, lengths: Indices) -> tuple[Sequences, Sequences, Indices]:
    """A sample's cells, heads and units, as the kernels read them. A class lasts across a unit's restarts."""
    restarts = structure.membership is not None and (np.diff(sample.units) == 0).any()
    heads = Sequences(sample.heads[: structure.n_heads], np.arange(len(lengths)), np.ones(len(lengths), np.int64))
    return Sequences(sample.cells, sample.sources, lengths), heads, sample.units[: None if restarts else 0]


def where_weighted(bounds: Indices, members: Indices, weights: Array) -> Subsets:
    """Runs of members, without those of weight 0."""
    kept = np.flatnonzero(weights)
    return Subsets(kept.searchsorted(bounds), members[kept], weights[kept])


def by_runs(sample: Sample, unit_weights: Array, cuts: Indices) -> Subsets:
    """A data set for each run of units between consecutive cuts."""
    weights = unit_weights[sample.units] * (sample.spans > 0)
    return where_weighted(sample.units.searchsorted(cuts), np.arange(len(weights)), weights)


def by_units(sample: Sample, unit_weights: Array) -> Subsets:
    """A data set for each row of weights (data sets, units)."""
    count, size = len(unit_weights), len(sample.units)
    weights = unit_weights[:, sample.units] * (sample.spans > 0)
    return where_weighted(size * np.arange(count + 1), np.tile(np.arange(size), count), weights.ravel())


def only(subsets: Subsets, chosen: Indices) -> Subsets:
    """Some of the data sets, in any order and as often as they are named."""
    sizes = np.diff(subsets.bounds)[chosen]
    places = ranges(subsets.bounds[chosen], sizes)
    return Subsets(offsets(sizes), subsets.members[places], subsets.weights[places])


def slabs(cells: Indices, starts: int = 1, size: int = 1, threads: int = 1) -> Iterator[slice]:
    """Runs of data sets with these numbers of cells, each to be searched from `starts` values of `size` parameters.

    A run is small enough that memory does not grow with the data sets, and that a pipeline has several to overlap.
    """
    ends = offsets(cells)
    count = int(np.clip(ends[-1] * starts // _WORTH_A_SLAB, 1, min(threads, MOST_IN_FLIGHT)))
    most_cells = min(_SLAB_CELLS, -(-ends[-1] // count))
    first, most_sets = 0, int(np.clip(_SLAB_STARTS // (starts * size), 1, _SLAB_SETS))
    while first < len(cells):
        stop = int(ends.searchsorted(ends[first] + most_cells))
        stop = min(max(stop, first + 1), first + most_sets, len(cells))
        yield slice(first, stop)
        first = stop
