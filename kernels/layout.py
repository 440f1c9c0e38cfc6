"""Laying sequences out in lanes.

Sequences of like length go side by side. Those that would leave most lanes idle, or are too long for the cache,
are cut along time into linked pieces. So the lanes are full for any data, and a pass needs only one parameter set.
"""

import math

import numpy as np

from .runtime import WIDTH, Ints
from .structures import Layout

_LONGEST_WHOLE = 1024
_SHORTEST_CUT = 2 * WIDTH
_PIECE = 128  # the length of a piece, when there is plenty to cut
_LINKED_COST = 3  # about how much more a linked piece costs than a whole sequence
_CHUNK_ROWS, _MOST_CHUNKS = 512, 256
_MOST_SUMS = 2**23  # over all chunks, each of which has its own


def _count_to_cut(descending: Ints) -> int:
    padded = np.concatenate([[0], np.cumsum(descending), np.full(WIDTH, descending.sum())])
    beside = (padded[WIDTH:] - padded[:-WIDTH])[: len(descending)]
    wasteful = (descending >= _SHORTEST_CUT) & (_LINKED_COST * beside < WIDTH * descending)
    whole = np.flatnonzero(~wasteful & (descending <= _LONGEST_WHOLE))
    return int(whole[0]) if len(whole) else len(descending)


def _in_blocks(values: Ints, empty: int) -> Ints:
    return np.concatenate([values, np.full(-len(values) % WIDTH, empty)])


def lay_out(lengths: Ints, sums: int = 1) -> Layout:
    """`sums` is about how many numbers a pass adds up."""
    order = np.argsort(-lengths, kind="stable")
    cut, whole = np.split(order, [_count_to_cut(lengths[order])])
    amount = max(lengths[cut].sum(), 1)
    counts = np.maximum(lengths[cut] * WIDTH * math.ceil(amount / WIDTH / _PIECE) // amount, 1)
    owner, count = np.repeat(cut, counts), np.repeat(counts, counts)
    number = np.arange(len(owner)) - np.repeat(np.cumsum(counts) - counts, counts)
    begin, end = lengths[owner] * number // count, lengths[owner] * (number + 1) // count
    continued = (number + 1 < count).astype(np.int64)

    def pieces(linked: Ints, unlinked: Ints, empty: int) -> Ints:
        return np.concatenate([_in_blocks(linked, empty), _in_blocks(unlinked, empty)])

    steps = pieces(end - begin + continued, lengths[whole], 0).reshape(-1, WIDTH)
    heights = steps.max(axis=1)
    rows = np.concatenate([[0], np.cumsum(heights)])
    n_chunks = max(min(rows[-1] // _CHUNK_ROWS, _MOST_CHUNKS, _MOST_SUMS // sums), 1)
    return Layout(
        rows=rows,
        last=steps - 1.0,
        sequence=pieces(owner, whole, -1),
        begin=pieces(begin, np.zeros_like(whole), 0),
        continued=pieces(continued, np.zeros_like(whole), 0),
        chunks=np.unique(np.searchsorted(rows, np.arange(n_chunks + 1) * rows[-1] // n_chunks)),
        n_linked=math.ceil(len(owner) / WIDTH),
        tallest=int(heights.max()),
    )
