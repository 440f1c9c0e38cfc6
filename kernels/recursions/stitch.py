"""Joining the pieces of sequences that were cut along time.

A piece is summarised by M[i, j], the probability of ending in j given a start in i and the piece's responses, and
by r[i], the likelihood of those responses. These act as a transition and an emission, so the forward and backward
recursions over pieces give each one exactly what enters and leaves it.
"""

import math

from ..runtime import WIDTH, LaneCube, LaneGrid, Record, apart, inline, kernel
from ..structures import Layout
from .scaled import HUGE, TINY


class Links(Record):
    transfer: LaneCube  # (linked blocks, k, k + 1) M, then r in column k
    entering: LaneGrid  # (linked blocks, k)
    leaving: LaneGrid  # (linked blocks, k)


@inline
def _place(piece: int) -> tuple[int, int]:
    return piece // WIDTH, piece % WIDTH


@kernel
def stitch(k: int, layout: Layout, links: Links) -> bool:
    """entering' ∝ (entering ∘ r) M and leaving = r' ∘ (M' leaving'), where ' marks the next piece.

    Returns whether the result can be trusted, by the test of `scaled.forward`.
    """
    transfer, entering, leaving = apart(links.transfer), apart(links.entering), apart(links.leaving)
    for block in range(layout.n_linked):
        for i in range(k):
            links.entering[block, i] = 1.0
            links.leaving[block, i] = 1.0
    for piece in range(layout.n_linked * WIDTH):
        block, lane = _place(piece)
        scale = 0.0
        for i in range(k):
            scale += entering[block, i, lane] * transfer[block, i, k, lane]
        if 0.0 < scale < TINY:
            return False
        inverse = 1.0 / scale if scale > 0.0 else 0.0
        for i in range(k):
            transfer[block, i, k, lane] *= inverse
        next_block, next_lane = _place(piece + 1)
        for j in range(k if layout.continued[piece] else 0):
            prior = 0.0
            for i in range(k):
                prior += entering[block, i, lane] * transfer[block, i, k, lane] * transfer[block, i, j, lane]
            if 0.0 < prior < TINY:
                return False
            entering[next_block, j, next_lane] = prior
    for piece in range(layout.n_linked * WIDTH - 1, 0, -1):
        block, lane = _place(piece)
        earlier_block, earlier_lane = _place(piece - 1)
        for i in range(k if layout.continued[piece - 1] else 0):
            beta = 0.0
            for j in range(k):
                beta += transfer[block, i, j, lane] * leaving[block, j, lane]
            leaving[earlier_block, i, earlier_lane] = min(beta * transfer[block, i, k, lane], HUGE)
    return True


@kernel
def _add(a: float, b: float, best: bool) -> float:
    larger = max(a, b)
    return larger if best or larger == -math.inf else larger + math.log1p(math.exp(-abs(a - b)))


@kernel
def log_stitch(k: int, layout: Layout, links: Links, best: bool) -> None:
    """`stitch` in logarithms. If `best`, sums become maxima, and each cut is pinned to its state on the best path."""
    transfer, entering, leaving = apart(links.transfer), apart(links.entering), apart(links.leaving)
    for block in range(layout.n_linked):
        for i in range(k):
            links.entering[block, i] = 0.0
            links.leaving[block, i] = 0.0
    for piece in range(layout.n_linked * WIDTH):
        block, lane = _place(piece)
        scale = -math.inf
        for i in range(k):
            scale = _add(scale, entering[block, i, lane] + transfer[block, i, k, lane], best)
        for i in range(k if scale > -math.inf else 0):
            transfer[block, i, k, lane] -= scale
        next_block, next_lane = _place(piece + 1)
        for j in range(k if layout.continued[piece] else 0):
            prior = -math.inf
            for i in range(k):
                path = entering[block, i, lane] + transfer[block, i, k, lane] + transfer[block, i, j, lane]
                prior = _add(prior, path, best)
            entering[next_block, j, next_lane] = prior
    for piece in range(layout.n_linked * WIDTH - 1, 0, -1):
        block, lane = _place(piece)
        earlier_block, earlier_lane = _place(piece - 1)
        chosen, top = 0, -math.inf
        for i in range(k if layout.continued[piece - 1] else 0):
            beta = -math.inf
            for j in range(k):
                beta = _add(beta, transfer[block, i, j, lane] + leaving[block, j, lane], best)
            beta += transfer[block, i, k, lane]
            leaving[earlier_block, i, earlier_lane] = beta
            if entering[block, i, lane] + beta > top:
                chosen, top = i, entering[block, i, lane] + beta
        for i in range(k if best and layout.continued[piece - 1] else 0):
            pin = 0.0 if i == chosen else -math.inf
            entering[block, i, lane] = pin
            leaving[earlier_block, i, earlier_lane] = pin
