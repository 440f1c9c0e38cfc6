"""Copying data sets into lanes, standardised on the way. Data sets of one shape share a layout and a kernel call."""

from typing import NamedTuple

import numpy as np

from .layout import lay_out
from .runtime import WIDTH, FloatGrid, Floats, Ints, Record, Records, apart, inline, kernel, lane_zeros
from .structures import Data, Layout, Sequences, Subsets

_MIXER = 6364136223846793005
_WORTH_MERGING = 4 * WIDTH  # sequences


class Source(Record):
    """What is packed. The last three fields run over the columns of `cells`, then those of `heads`."""

    cells: Sequences
    heads: Sequences  # one occasion for each sequence
    blanks: Floats  # what stands in for NaN and fills the padding: NaN for a response, 0 for a covariate
    means: FloatGrid  # (data sets, columns)
    scales: FloatGrid


class Packed(NamedTuple):
    data: Records
    layouts: list[Layout]


class _Stack(Record):
    data: tuple[Data, ...]
    numbers: Ints  # (data) which data set each is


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
def _merge(source: Source, members: Ints, weights: Floats, table: Ints) -> None:
    """Move each sequence's weight to the first one equal to it, by an open hash table that comes filled with -1."""
    cells = source.cells
    for member in range(len(members)):
        s = members[member]
        mix = cells.lengths[s]
        for c in range(len(source.blanks)):
            data = cells if c < len(cells.columns) else source.heads
            values = data.columns[c if c < len(cells.columns) else c - len(cells.columns)][data.sources[s] :]
            for t in range(data.lengths[s]):
                mix = (mix + (int(values[t] * 2.0**30) if abs(values[t]) < 2.0**30 else 1)) * _MIXER
                mix ^= mix >> 29
        slot = mix % len(table)
        while table[slot] >= 0:
            if _equal(cells, s, members[table[slot]]) and _equal(source.heads, s, members[table[slot]]):
                weights[table[slot]] += weights[member]
                weights[member] = 0.0
                break
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = member


@inline
def _standard(value: float, mean: float, inverse: float, blank: float) -> float:
    return (value - mean) * inverse if value == value else blank


@kernel
def _fill(source: Source, subsets: Subsets, stack: _Stack) -> None:
    columns, heads, blanks = source.cells.columns, source.heads.columns, source.blanks
    for place in range(len(stack.numbers)):
        data, number = stack.data[place], stack.numbers[place]
        layout, means, scales = data.layout, source.means[number], source.scales[number]
        for piece in range(len(layout.sequence)):
            block, lane = piece // WIDTH, piece % WIDTH
            cells = apart(data.cells[layout.rows[block] : layout.rows[block + 1]])
            steps = int(apart(layout.last)[block, lane]) + 1
            member = subsets.bounds[number] + max(layout.sequence[piece], 0)
            s = subsets.members[member]
            apart(data.weights)[block, lane] = subsets.weights[member] if steps else 0.0
            for c in range(len(columns)):
                values, inverse = columns[c][source.cells.sources[s] + layout.begin[piece] :], 1.0 / scales[c]
                copied = steps - layout.continued[piece] if blanks[c] != blanks[c] else steps
                for t in range(len(cells)):
                    cells[t, c, lane] = _standard(values[t], means[c], inverse, blanks[c]) if t < copied else blanks[c]
            for h in range(len(heads)):
                c, first = len(columns) + h, steps > 0 and layout.begin[piece] == 0
                value = _standard(heads[h, s], means[c], 1.0 / scales[c], blanks[c])
                apart(data.heads)[block, h, lane] = value if first else blanks[c]


def _merged(source: Source, subsets: Subsets) -> Subsets:
    bounds, weights = subsets.bounds, subsets.weights.copy()
    for number in np.flatnonzero(np.diff(bounds) > _WORTH_MERGING):
        own = slice(bounds[number], bounds[number + 1])
        _merge(source, subsets.members[own], weights[own], np.full(2 * (own.stop - own.start) + 1, -1))
    kept = np.flatnonzero(weights)
    return Subsets(kept.searchsorted(bounds), subsets.members[kept], weights[kept])


def pack(source: Source, subsets: Subsets, observations: Floats, merge: bool, sums: int = 1) -> Packed:
    """Pack data sets, none of them empty. With `merge`, equal sequences of a data set are packed once."""
    subsets = _merged(source, subsets) if merge else subsets
    lengths, ends = source.cells.lengths[subsets.members].tobytes(), (8 * subsets.bounds).tolist()
    shapes: dict[bytes, list[int]] = {}
    for number in range(len(ends) - 1):
        shapes.setdefault(lengths[ends[number] : ends[number + 1]], []).append(number)
    layouts, stacks = [], []
    for shape, numbers in shapes.items():
        layout, count = lay_out(np.frombuffer(shape, np.int64), sums), len(numbers)
        data = Data.many(
            count,
            layout=layout,
            cells=lane_zeros(count, layout.rows[-1], len(source.cells.columns)),
            heads=lane_zeros(count, len(layout.last), len(source.heads.columns)),
            weights=lane_zeros(count, len(layout.last)),
            observations=observations[numbers],
        )
        _fill(source, subsets, _Stack(data, np.array(numbers)))  # type: ignore[arg-type]
        layouts.append(layout)
        stacks.append(data)
    return Packed(Records.join(stacks)[np.argsort(np.concatenate([*shapes.values()]))], layouts)
