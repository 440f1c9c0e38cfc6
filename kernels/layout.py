"""Laying sequences out in lanes, for many data sets at once.

Sequences of like length go side by side. Those that would leave most lanes idle, or are too long for the cache,
are cut along time into linked pieces. So the lanes are full for any data, and a pass needs only one parameter set.
"""

from typing import NamedTuple

import numpy as np

from .runtime import WIDTH, Ints, Records, Runs
from .structures import Layout

_LONGEST_WHOLE = 1024
_SHORTEST_CUT = 2 * WIDTH
_PIECE = 128  # the length of a piece, when there is plenty to cut
_LINKED_COST = 3  # about how much more a linked piece costs than a whole sequence
_CHUNK_ROWS, _MOST_CHUNKS = 512, 256
_MOST_SUMS = 2**23  # over all chunks, each of which has its own


class Layouts(NamedTuple):
    """A `Layout` for each data set, and the most that one of them has of steps, linked tiles and chunks."""

    records: Records
    tiles: Ints  # (data sets + 1) where each one's tiles start
    rows: Ints  # (data sets + 1) and its rows
    steps: int
    linked: int
    chunks: int
    longest: int  # of all sequences


def _bounds(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)])


def _runs(counts: Ints) -> tuple[Ints, Ints]:
    """For runs of these lengths end to end: each item's run, and its place in that."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - _bounds(counts)[owner]


def _count_to_cut(descending: Ints, bounds: Ints, owner: Ints) -> Ints:
    """(data sets) how many of the longest sequences."""
    places, running = np.arange(len(descending)), _bounds(descending)
    beside = running[np.minimum(places + WIDTH, bounds[1:][owner])] - running[:-1]
    wasteful = (descending >= _SHORTEST_CUT) & (_LINKED_COST * beside < WIDTH * descending)
    whole = np.where(wasteful | (descending > _LONGEST_WHOLE), len(places), places)
    return np.minimum(np.minimum.reduceat(whole, bounds[:-1]), bounds[1:]) - bounds[:-1]


def lay_out(lengths: Ints, bounds: Ints, sums: int = 1) -> Layouts:
    """The sequences of data set g have lengths[bounds[g] : bounds[g + 1]]. A pass adds up about `sums` numbers."""
    count, sizes = len(bounds) - 1, np.diff(bounds)
    owner, rank = _runs(sizes)
    longest = int(lengths.max())
    order = np.argsort(owner * longest - lengths, kind="stable")
    lengths, sequence = lengths[order], rank[order]
    n_cut = _count_to_cut(lengths, bounds, owner) if longest >= _SHORTEST_CUT else np.zeros(count, np.int64)
    cut = np.flatnonzero(rank < n_cut[owner])

    # Each data set's cut sequences fill whole tiles, shared out by length.
    amount = np.bincount(owner[cut], lengths[cut], count).astype(np.int64)[owner[cut]]
    shares = np.maximum(lengths[cut] * WIDTH * -(-amount // (WIDTH * _PIECE)) // amount, 1)
    n_pieces = np.bincount(owner[cut], shares, count).astype(np.int64)
    n_linked = -(-n_pieces // WIDTH)
    tiles = _bounds(n_linked - (n_cut - sizes) // WIDTH)
    steps, begin, continued = np.zeros((3, tiles[-1] * WIDTH), np.int64)
    held = np.full(len(steps), -1)

    whole = slice(None) if not len(cut) else np.flatnonzero(rank >= n_cut[owner])
    places = (WIDTH * (tiles[:-1] + n_linked) - n_cut)[owner[whole]] + rank[whole]
    steps[places], held[places] = lengths[whole], sequence[whole]

    parent, number = _runs(shares)
    length, parts, places = lengths[cut][parent], shares[parent], _places(WIDTH * tiles, n_pieces)
    begin[places], continued[places], held[places] = length * number // parts, number + 1 < parts, sequence[cut][parent]
    steps[places] = length * (number + 1) // parts - begin[places] + continued[places]

    steps = steps.reshape(-1, WIDTH)
    heights = steps.max(axis=1)
    rows = _bounds(heights)
    tile_owner, tile = _runs(np.diff(tiles) + 1)
    own_rows = rows[tiles[tile_owner] + tile] - rows[tiles[tile_owner]]
    chunks = _chunks(rows, tiles, sums)
    records = Layout.many(
        count,
        rows=Runs(own_rows, tiles + np.arange(count + 1)),
        last=Runs(steps - 1.0, tiles),
        sequence=Runs(held, WIDTH * tiles),
        begin=Runs(begin, WIDTH * tiles),
        continued=Runs(continued, WIDTH * tiles),
        chunks=chunks,
        n_linked=n_linked,
    )
    most_chunks = int(np.diff(chunks.bounds).max()) - 1
    return Layouts(records, tiles, rows[tiles], int(heights.max()), int(n_linked.max()), most_chunks, longest)


def _places(starts: Ints, counts: Ints) -> Ints:
    owner, number = _runs(counts)
    return starts[owner] + number


def _chunks(rows: Ints, tiles: Ints, sums: int) -> Runs:
    """For each data set, the tiles at which runs of about equally many rows start, and then the end."""
    heights = np.diff(rows[tiles])
    counts = np.maximum(np.minimum(heights // _CHUNK_ROWS, min(_MOST_CHUNKS, _MOST_SUMS // sums)), 1)
    owner, number = _runs(counts + 1)
    first = tiles[owner]
    starts = rows.searchsorted(rows[first] + number * heights[owner] // counts[owner]) - first
    kept = (number == 0) | (starts > np.roll(starts, 1))
    return Runs(starts[kept], owner[kept].searchsorted(np.arange(len(counts) + 1)))
