"""A chain whose stays have durations. Its pieces fill the lanes for the responses, but it runs over whole sequences.

`Links.by_occasion` brings the log emissions, and takes back what is wanted. `Links.by_piece` brings the log start in
columns 1 to k. At a sequence's first piece it takes back the log-likelihood, the expected moves (k²) and what
`stays.tally` reads.
"""

import math

from ..runtime import WIDTH, Floats, apart, inline, kernel
from ..structures import BEST_PATH, SMOOTHED, Chain, Data, Layout, Links, Stays
from .semi_markov import backward, forward, trace_back
from .stays import fill_laws, law_of, parameters_of


@inline
def _opens(layout: Layout, piece: int) -> bool:
    return layout.sequence[piece] >= 0 and layout.begin[piece] == 0


@inline
def _steps(layout: Layout, piece: int) -> int:
    """Without the occasion that it shares with the next."""
    return int(apart(layout.last)[piece // WIDTH, piece % WIDTH]) + 1 - layout.continued[piece]


@kernel
def _length(layout: Layout, piece: int) -> int:
    while layout.continued[piece]:
        piece += 1
    return layout.begin[piece] + _steps(layout, piece)


@kernel
def _fetch(k: int, layout: Layout, first: int, links: Links, w: Stays) -> None:
    for j in range(k):
        w.entries[j, 0] = apart(links.by_piece)[first // WIDTH, 1 + j, first % WIDTH]
    for piece in range(first, len(layout.sequence)):
        rows = apart(links.by_occasion[layout.rows[piece // WIDTH] :])
        for t in range(_steps(layout, piece)):
            for j in range(k):
                w.values[j, layout.begin[piece] + t] = rows[t, j, piece % WIDTH]
        if not layout.continued[piece]:
            return


@kernel
def _hand_back(k: int, layout: Layout, first: int, w: Stays, links: Links) -> None:
    for piece in range(first, len(layout.sequence)):
        tile, lane, steps = piece // WIDTH, piece % WIDTH, _steps(layout, piece)
        rows = apart(links.by_occasion[layout.rows[tile] : layout.rows[tile + 1]])
        for t in range(len(rows)):
            for j in range(k + 1):
                rows[t, j, lane] = w.values[j, layout.begin[piece] + t] if t < steps else 0.0
        for j in range(1 + k * k + 4 * k):
            apart(links.by_piece)[tile, j, lane] = w.found[j] if piece == first else 0.0
        if not layout.continued[piece]:
            return


@kernel
def _score_stays(chain: Chain, theta: Floats, n: int, length: int, w: Stays, out: Floats) -> None:
    """From the expected stays, which it clears. A stay informs λ by 1 / Var X, and r by its squared score."""
    for j in range(chain.k):
        stays, own = 0.0, out[4 * j :]
        for table in range(4 if chain.stationary else 2):
            law, counts = law_of(w.laws, j, table), w.counts[4 * j + table]
            for at in range(n - length, n):
                count, counts[at] = counts[at], 0.0
                if count > 0.0:
                    stays, own[0], own[1] = stays + count, own[0] + count * law[1, at], own[1] + count * law[2, at]
                    own[3] += count * law[2, at] * law[2, at]
        mean, dispersion = parameters_of(chain.stays, theta, j)
        own[2] = stays / (mean * (1.0 + dispersion * mean)) if mean > 0.0 else 0.0


@kernel
def _least(chain: Chain, theta: Floats) -> float:
    """See `semi_markov.forward`. The start has no say, since the first stay is never forgotten."""
    least = 1.0
    for j in range(chain.part.offset, len(theta)):
        least = min(least, theta[j]) if theta[j] > 0.0 else least
    for state in range(chain.k):
        mean = parameters_of(chain.stays, theta, state)[0]
        least = min(least, mean) if mean > 0.0 else least
    return max(least, 1e-20)


@kernel
def recur(chain: Chain, theta: Floats, data: Data, chunk: int, wanted: int, links: Links, w: Stays) -> None:
    """The sequences that begin in one chunk."""
    k, layout, n, least = chain.k, data.layout, 0, _least(chain, theta)
    first, stop = WIDTH * layout.chunks[chunk], WIDTH * layout.chunks[chunk + 1]
    for piece in range(first, stop):
        n = max(n, _length(layout, piece)) if _opens(layout, piece) else n
    if n:
        fill_laws(chain.stays, theta, n, chain.stationary, w.laws)
    for i in range(k):
        for j in range(k):
            w.log_moves[i, j] = math.log(theta[chain.part.offset + i * k + j])
    for piece in range(first, stop):
        for j in range(len(w.found)):
            w.found[j] = 0.0
        if _opens(layout, piece):
            length = _length(layout, piece)
            _fetch(k, layout, piece, links, w)
            w.found[0] = forward(chain, theta, w, n, length, wanted, least)
            if wanted == SMOOTHED:
                backward(chain, w, n, length, w.found[1:])
                _score_stays(chain, theta, n, length, w, w.found[1 + k * k :])
            elif wanted == BEST_PATH:
                trace_back(chain, w, n, length)
                for t in range(length):
                    w.values[1, t] = 0.0 if t else w.found[0]
        if layout.sequence[piece] < 0 or _opens(layout, piece):
            _hand_back(k, layout, piece, w, links)
