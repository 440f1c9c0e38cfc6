"""Copying data sets into lanes, standardised on the way."""

from typing import Any, NamedTuple

import numpy as np

from .layout import Layouts, lay_out
from .runtime import (
    WIDTH,
    FloatMatrix,
    Floats,
    Ints,
    Record,
    Records,
    Runs,
    apart,
    atomic_add,
    inline,
    kernel,
    lane_zeros,
    launch,
)
from .structures import Data, Sequences, Subsets

_MIXER = 6364136223846793005
_WORTH_MERGING = 4 * WIDTH  # sequences
_WORTH_THREADS = 500_000  # cells


class Unpacked(Record):
    """What is packed. The last three fields run over the columns of `cells`, then those of `heads`."""

    cells: Sequences
    heads: Sequences  # one occasion for each sequence
    units: Ints  # (sequences) empty unless the sequences of a unit must be known as such
    blanks: Floats  # what stands in for NaN and fills the padding: NaN for a response, 0 for a covariate
    means: FloatMatrix  # (data sets, columns)
    scales: FloatMatrix


class Packed(NamedTuple):
    data: Records
    layouts: Layouts
    merged: bool  # whether any sequence stands for others too


class _Hashing(Record):
    source: Unpacked
    members: Ints
    hashes: Ints  # (members)
    counter: Ints


class _Filling(Record):
    source: Unpacked
    subsets: Subsets
    data: tuple[Data, ...]
    owners: Ints  # (tiles) the data set of each
    tiles: Ints  # (data sets + 1)
    counter: Ints


@inline
def _mixed(mix: int, value: float) -> int:
    mix = (mix + (int(value * 2.0**30) if abs(value) < 2.0**30 else 1)) * _MIXER
    return mix ^ (mix >> 29)


@kernel
def _hash(job: _Hashing, slot: int) -> None:
    """A number for each member that equal sequences share."""
    cells, heads = job.source.cells, job.source.heads.columns
    while True:
        first = atomic_add(job.counter, 0, 1024)
        if first >= len(job.members):
            return
        for member in range(first, min(first + 1024, len(job.members))):
            s = job.members[member]
            mix = cells.lengths[s]
            for c in range(len(cells.columns)):
                for t in range(cells.sources[s], cells.sources[s] + cells.lengths[s]):
                    mix = _mixed(mix, cells.columns[c, t])
            for c in range(len(heads)):
                mix = _mixed(mix, heads[c, s])
            job.hashes[member] = mix


@kernel
def _equal(data: Sequences, s: int, other: int) -> bool:
    if data.lengths[s] != data.lengths[other]:
        return False
    for c in range(len(data.columns)):
        for t in range(data.lengths[s]):
            a, b = data.columns[c, data.sources[s] + t], data.columns[c, data.sources[other] + t]
            if a != b and (a == a or b == b):
                return False
    return True


@kernel
def _merge(source: Unpacked, subsets: Subsets, hashes: Ints, table: Ints) -> None:
    """Move each sequence's weight to the first one of its data set that is equal to it, by an open hash table."""
    members, weights = subsets.members, subsets.weights
    for number in range(len(subsets.bounds) - 1):
        first, stop = subsets.bounds[number], subsets.bounds[number + 1]
        if stop - first <= _WORTH_MERGING:
            continue
        size = 2 * (stop - first) + 1
        for slot in range(size):
            table[slot] = -1
        for member in range(first, stop):
            slot = hashes[member] % size
            while table[slot] >= 0:
                other = table[slot]
                if hashes[other] == hashes[member]:
                    s, twin = members[member], members[other]
                    if _equal(source.cells, s, twin) and _equal(source.heads, s, twin):
                        weights[other] += weights[member]
                        weights[member] = 0.0
                        break
                slot = slot + 1 if slot + 1 < size else 0
            if table[slot] < 0:
                table[slot] = member


@inline
def _standard(value: float, mean: float, inverse: float, blank: float) -> float:
    return (value - mean) * inverse if value == value else blank


@kernel
def _fill_tile(source: Unpacked, subsets: Subsets, number: int, data: Data, tile: int) -> None:
    columns, heads, blanks = source.cells.columns, source.heads.columns, source.blanks
    layout, means, scales = data.layout, source.means[number], source.scales[number]
    cells = apart(data.cells[layout.rows[tile] : layout.rows[tile + 1]])
    for lane in range(WIDTH):
        piece, steps = tile * WIDTH + lane, int(apart(layout.last)[tile, lane]) + 1
        member = subsets.bounds[number] + max(layout.sequence[piece], 0)
        s = subsets.members[member]
        apart(data.weights)[tile, lane] = subsets.weights[member] if steps else 0.0
        for c in range(len(columns)):
            values, inverse = columns[c][source.cells.sources[s] + layout.begin[piece] :], 1.0 / scales[c]
            mean, blank = means[c], blanks[c]
            copied = steps - layout.continued[piece] if blank != blank else steps
            for t in range(copied):
                cells[t, c, lane] = _standard(values[t], mean, inverse, blank)
            for t in range(copied, len(cells)):
                cells[t, c, lane] = blank
        for h in range(len(heads)):
            c, first = len(columns) + h, steps > 0 and layout.begin[piece] == 0
            value = _standard(heads[h, s], means[c], 1.0 / scales[c], blanks[c])
            apart(data.heads)[tile, h, lane] = value if first else blanks[c]


@kernel
def _fill(job: _Filling, slot: int) -> None:
    while True:
        first = atomic_add(job.counter, 0, 64)
        if first >= len(job.owners):
            return
        for tile in range(first, min(first + 64, len(job.owners))):
            number = job.owners[tile]
            _fill_tile(job.source, job.subsets, number, job.data[number], tile - job.tiles[number])


def _run(work: Any, job: Record, threads: int) -> None:
    if threads > 1:
        launch(work, job, threads, np.zeros(1, np.int64))
    else:
        work(job, 0)


def _merged(source: Unpacked, subsets: Subsets, threads: int) -> Subsets:
    bounds, members = subsets.bounds, subsets.members
    if (largest := np.diff(bounds).max()) <= _WORTH_MERGING:
        return subsets
    hashes, weights = np.empty(len(members), np.int64), subsets.weights.copy()
    _run(_hash, _Hashing(source, members, hashes, np.zeros(1, np.int64)), threads)
    _merge(source, Subsets(bounds, members, weights), hashes, np.empty(2 * largest + 1, np.int64))
    kept = np.flatnonzero(weights)
    return Subsets(kept.searchsorted(bounds), members[kept], weights[kept])


def _leaders(units: Ints, subsets: Subsets) -> Runs:
    """See `Data.leaders`. The sequences of a unit follow one another."""
    if not len(units):
        return Runs(units, 0 * subsets.bounds)
    places, opens = np.arange(len(subsets.members)), np.diff(units[subsets.members], prepend=-1) != 0
    opens[subsets.bounds[:-1]] = True
    firsts = np.maximum.accumulate(places * opens) - np.repeat(subsets.bounds[:-1], np.diff(subsets.bounds))
    return Runs(firsts, subsets.bounds)


def pack(source: Unpacked, subsets: Subsets, observations: Floats, merge: bool, sums: int, threads: int) -> Packed:
    """Pack data sets, none of them empty. With `merge`, equal sequences of a data set are packed once."""
    if source.cells.lengths[subsets.members].sum() * len(source.cells.columns) < _WORTH_THREADS:
        threads = 1
    given, subsets = subsets, _merged(source, subsets, threads) if merge and not len(source.units) else subsets
    layouts = lay_out(source.cells.lengths[subsets.members], subsets.bounds, sums)
    tiles, rows, count = layouts.tiles, layouts.rows, len(observations)
    data = Data.many(
        count,
        layout=layouts.records,
        cells=Runs(lane_zeros(rows[-1], len(source.cells.columns)), rows),
        heads=Runs(lane_zeros(tiles[-1], len(source.heads.columns)), tiles),
        weights=Runs(lane_zeros(tiles[-1]), tiles),
        leaders=_leaders(source.units, subsets),
        observations=observations,
    )
    owners = np.repeat(np.arange(count), np.diff(tiles))
    _run(_fill, _Filling(source, subsets, data, owners, tiles, np.zeros(1, np.int64)), threads)  # type: ignore[arg-type]
    return Packed(data, layouts, len(subsets.members) < len(given.members))
