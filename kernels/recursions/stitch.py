"""Joining the pieces of sequences that were cut along time.

A piece is summarised by M[i, j], the probability of ending in j given a start in i and the piece's responses, and
by r[i], the likelihood of those responses. These act as a transition and an emission, so the forward and backward
recursions over pieces give each one exactly what enters and leaves it. `Links.transfer` holds M, and r in column k.
"""

import math

from ..runtime import WIDTH, apart, inline, kernel
from ..structures import DOUBTFUL, Layout, Links
from .scaled import HUGE, LEAST, TINY

_SURPRISING = 1e-25  # a piece's likelihood, against that from its best start, beyond which the floor on r could matter


@inline
def _place(piece: int) -> tuple[int, int]:
    return piece // WIDTH, piece % WIDTH


@kernel
def stitch(k: int, layout: Layout, links: Links) -> bool:
    """entering' ∝ (entering ∘ r) M and leaving = r' ∘ (M' leaving'), where ' marks the next piece.

    It raises the flag DOUBTFUL by the test of `scaled.forward`, and returns False if `scaled.is_sound` could not tell.
    """
    transfer, entering, leaving = apart(links.transfer), apart(links.entering), apart(links.leaving)
    for tile in range(layout.n_linked):
        for i in range(k):
            links.entering[tile, i] = 1.0
            links.leaving[tile, i] = 1.0
    least = 1.0
    for piece in range(layout.n_linked * WIDTH):
        tile, lane = _place(piece)
        scale = 0.0
        for i in range(k):
            scale += entering[tile, i, lane] * transfer[tile, i, k, lane]
        least = min(least, scale) if scale > 0.0 else least
        inverse = 1.0 / scale if scale > 0.0 else 0.0
        for i in range(k):
            transfer[tile, i, k, lane] *= inverse
        if not layout.continued[piece]:
            continue
        next_tile, next_lane = _place(piece + 1)
        for j in range(k):
            prior = 0.0
            for i in range(k):
                start, end = entering[tile, i, lane] * transfer[tile, i, k, lane], transfer[tile, i, j, lane]
                prior += max(start * end, LEAST) if min(start, end) > 0.0 else 0.0
            if 0.0 < prior < TINY:
                links.flags[DOUBTFUL] = 1
            entering[next_tile, j, next_lane] = prior
    if least < (_SURPRISING if links.flags[DOUBTFUL] else TINY):
        return False
    for piece in range(layout.n_linked * WIDTH - 1, 0, -1):
        if not layout.continued[piece - 1]:
            continue
        tile, lane = _place(piece)
        earlier_tile, earlier_lane = _place(piece - 1)
        for i in range(k):
            beta = 0.0
            for j in range(k):
                beta += transfer[tile, i, j, lane] * leaving[tile, j, lane]
            leaving[earlier_tile, i, earlier_lane] = min(beta * transfer[tile, i, k, lane], HUGE)
    return True


@kernel
def _add(a: float, b: float, best: bool) -> float:
    larger = max(a, b)
    return larger if best or larger == -math.inf else larger + math.log1p(math.exp(-abs(a - b)))


@kernel
def log_stitch(k: int, layout: Layout, links: Links, best: bool) -> None:
    """`stitch` in logarithms. If `best`, sums become maxima, and each cut is pinned to its state on the best path."""
    transfer, entering, leaving = apart(links.transfer), apart(links.entering), apart(links.leaving)
    for tile in range(layout.n_linked):
        for i in range(k):
            links.entering[tile, i] = 0.0
            links.leaving[tile, i] = 0.0
    for piece in range(layout.n_linked * WIDTH):
        tile, lane = _place(piece)
        scale = -math.inf
        for i in range(k):
            scale = _add(scale, entering[tile, i, lane] + transfer[tile, i, k, lane], best)
        if scale > -math.inf:
            for i in range(k):
                transfer[tile, i, k, lane] -= scale
        if not layout.continued[piece]:
            continue
        next_tile, next_lane = _place(piece + 1)
        for j in range(k):
            prior = -math.inf
            for i in range(k):
                path = entering[tile, i, lane] + transfer[tile, i, k, lane] + transfer[tile, i, j, lane]
                prior = _add(prior, path, best)
            entering[next_tile, j, next_lane] = prior
    for piece in range(layout.n_linked * WIDTH - 1, 0, -1):
        if not layout.continued[piece - 1]:
            continue
        tile, lane = _place(piece)
        earlier_tile, earlier_lane = _place(piece - 1)
        chosen, top = 0, -math.inf
        for i in range(k):
            beta = -math.inf
            for j in range(k):
                beta = _add(beta, transfer[tile, i, j, lane] + leaving[tile, j, lane], best)
            beta += transfer[tile, i, k, lane]
            leaving[earlier_tile, i, earlier_lane] = beta
            if entering[tile, i, lane] + beta > top:
                chosen, top = i, entering[tile, i, lane] + beta
        if best:
            for i in range(k):
                pin = 0.0 if i == chosen else -math.inf
                entering[tile, i, lane] = pin
                leaving[earlier_tile, i, earlier_lane] = pin
