"""The E-step on one tile: gather the parts' likelihoods, run the recursions, let the parts tally."""

import math

from .recursions.logspace import log_backward, log_forward
from .recursions.scaled import LEAST, normalise, times
from .runtime import (
    WIDTH,
    Floats,
    LaneMatrix,
    Lanes,
    apart,
    inline,
    kernel,
    log,
    maximum,
    moderate_exp,
    splat,
    where,
)
from .structures import DOUBTFUL, HOPEFUL, LOGS, UNSAFE, Chain, Data, Links, Process, Scratch

_LOG_LEAST = math.log(LEAST)


@inline
def cells_of(data: Data, tile: int) -> LaneMatrix:
    return data.cells[data.layout.rows[tile] : data.layout.rows[tile + 1]]


@kernel
def _take_logs(values: LaneMatrix, width: int, out: LaneMatrix) -> None:
    for t in range(len(values)):
        for u in range(width):
            out[t, u] = log(values[t, u])


@kernel
def _leave_logs(values: LaneMatrix, width: int) -> Lanes:
    """Turn each row of logarithms into probabilities relative to its largest. Returns the sum of those largest."""
    offset = splat(0.0)
    for t in range(len(values)):
        top = maximum(values[t, 0], -1e300)
        for u in range(1, width):
            top = maximum(top, values[t, u])
        offset += top
        for u in range(width):
            values[t, u] -= top
        for u in range(width):  # in a loop of its own, exp keeps to the registers
            values[t, u] = where(values[t, u] > -math.inf, moderate_exp(maximum(values[t, u], _LOG_LEAST)), 0.0)
    return offset


@kernel
def _take_logs_of_moves(chain: Chain, theta: Floats, steps: int, s: Scratch) -> None:
    for edge in range(len(chain.edges)):
        move = chain.edges[edge, 0] * chain.k + chain.edges[edge, 1]
        if not chain.varying:
            s.moves[0, move] = theta[chain.part.offset + move]
        for t in range(steps if chain.varying else 1):
            s.log_moves[t, move] = log(s.moves[t, move])


@kernel
def _combine(a: LaneMatrix, b: LaneMatrix, width: int, logs: bool, out: LaneMatrix) -> None:
    for t in range(len(a)):
        for u in range(width):
            out[t, u] = a[t, u] + b[t, u] if logs else times(a[t, u], b[t, u])


@kernel
def _emit_responses(process: Process, theta: Floats, cells: LaneMatrix, logs: bool, s: Scratch) -> Lanes:
    """Their product goes to s.values[0]. Logarithms are added up first, so that they are left only once."""
    k, steps, sum_at, product_at = process.k, len(cells), -1, -1
    for number in range(len(process.responses)):
        part, values = process.responses[number], s.values[number][:steps]
        in_logs = part.emit(part, theta, cells, values)
        if logs and not in_logs:
            _take_logs(values, k, values)
        so_far = sum_at if logs or in_logs else product_at
        if so_far >= 0:
            _combine(values, s.values[so_far], k, logs or in_logs, s.values[so_far])
        elif logs or in_logs:
            sum_at = number
        else:
            product_at = number
    if logs or sum_at < 0:
        return splat(0.0)
    offset = _leave_logs(s.values[sum_at][:steps], k)
    if product_at >= 0:
        _combine(s.values[sum_at][:steps], s.values[product_at], k, False, s.values[0])
    return offset


@kernel
def gather(process: Process, theta: Floats, data: Data, tile: int, logs: bool, s: Scratch) -> Lanes:
    """Fill the emissions, the transitions and the initial probabilities. Returns the log-likelihood factored out."""
    k, chain, cells = process.k, process.chain, cells_of(data, tile)
    offset = _emit_responses(process, theta, cells, logs, s)
    for number in range(len(process.initials)):
        part, values = process.initials[number], s.values[len(process.responses) + number]
        part.emit(part, theta, data.heads[tile : tile + 1], values)
        for u in range(k):
            s.entering[u] = s.entering[u] * values[0, u] if number else values[0, u]
    if chain.varying:
        chain.part.emit(chain.part, theta, cells, s.moves)
    if logs:
        _take_logs_of_moves(chain, theta, len(cells), s)
        for u in range(k):
            s.entering[u] = log(s.entering[u])
    return offset


@kernel
def summarise(process: Process, theta: Floats, data: Data, tile: int, best: bool, links: Links, s: Scratch) -> None:
    """The M and r that `stitch` needs, by a forward pass from each state. It may raise the flag DOUBTFUL."""
    k, steps, last = process.k, len(cells_of(data, tile)), data.layout.last[tile]
    transfer, first, logs = links.transfer[tile], s.leaving, links.flags[LOGS] > 0
    gather(process, theta, data, tile, logs, s)
    for i in range(k):  # the first step goes into r, or an unlikely start would look like underflow
        first[i] = s.entering[i] + s.values[0, 0, i] if logs else times(s.entering[i], s.values[0, 0, i])
        s.values[0, 0, i] = 0.0 if logs else 1.0
    for i in range(k):
        for j in range(k):
            s.entering[j] = (0.0 if i == j else -math.inf) if logs else (1.0 if i == j else 0.0)
        if logs:
            log_forward(process.chain, steps, last, best, s)
        elif not process.chain.forward(process.chain, theta, steps, s):
            links.flags[DOUBTFUL] = 1
        s.slope[0, i] = s.loglik[0]
        for lane in range(WIDTH):
            end = max(int(apart(data.layout.last)[tile, lane]), 0)
            for j in range(k):
                apart(transfer)[i, j, lane] = apart(s.alpha)[end, j, lane]
        if not logs:
            normalise(k, transfer[i])
    if not logs:
        _leave_logs(s.slope[:1], k)
    for i in range(k):
        transfer[i, k] = first[i] + s.slope[0, i] if logs else times(first[i], s.slope[0, i])


@kernel
def link(k: int, data: Data, tile: int, logs: bool, links: Links, s: Scratch) -> None:
    """Bring in what enters and leaves the pieces of a tile, after `gather`."""
    for u in range(k):
        if tile >= data.layout.n_linked:
            s.leaving[u] = 0.0 if logs else 1.0
        elif logs:
            s.entering[u] += links.entering[tile, u] if links.flags[LOGS] else log(links.entering[tile, u])
            s.leaving[u] = links.leaving[tile, u] if links.flags[LOGS] else log(links.leaving[tile, u])
        else:
            s.entering[u] = times(s.entering[u], links.entering[tile, u])
            s.leaving[u] = links.leaving[tile, u]


@inline
def _in_logs(data: Data, tile: int, links: Links) -> bool:
    return links.flags[LOGS] > (0 if tile < data.layout.n_linked else 1)


@kernel
def scaled_forward(process: Process, theta: Floats, data: Data, tile: int, links: Links, s: Scratch) -> bool:
    """s.loglik and s.alpha, unless the tile needs logarithms anyway. Returns whether they can be trusted."""
    if _in_logs(data, tile, links):
        return False
    offset = gather(process, theta, data, tile, False, s)
    link(process.k, data, tile, False, links, s)
    trusted = process.chain.forward(process.chain, theta, len(cells_of(data, tile)), s)
    s.loglik[0] += offset
    return trusted


@kernel
def forward_in_logs(
    process: Process, theta: Floats, data: Data, tile: int, best: bool, links: Links, s: Scratch
) -> None:
    gather(process, theta, data, tile, True, s)
    link(process.k, data, tile, True, links, s)
    log_forward(process.chain, len(cells_of(data, tile)), data.layout.last[tile], best, s)


@kernel
def set_aside(process: Process, theta: Floats, data: Data, tile: int, links: Links, s: Scratch) -> None:
    """The log emissions and the log start of a tile, for `Chain.recur`."""
    gather(process, theta, data, tile, True, s)
    for u in range(process.k):
        links.by_piece[tile, 1 + u] = s.entering[u]
        for t in range(len(cells_of(data, tile))):
            links.by_occasion[data.layout.rows[tile] + t, u] = s.values[0, t, u]


@kernel
def _recall(process: Process, theta: Floats, data: Data, tile: int, weight: Lanes, links: Links, s: Scratch) -> None:
    """What `Chain.recur` has found of a tile, where `expect` puts it."""
    k, found = process.k, links.by_piece[tile]
    gather(process, theta, data, tile, True, s)
    s.loglik[0] = found[0]
    for move in range(k * k):
        s.sums[process.chain.part.offset + move] += weight * found[1 + move]
    for j in range(4 * k):
        s.counted[0, j] = weight * found[1 + k * k + j]
    for t in range(len(cells_of(data, tile))):
        for u in range(k):
            s.posterior[t, u] = weight * links.by_occasion[data.layout.rows[tile] + t, u]


@kernel
def expect(
    process: Process, theta: Floats, data: Data, tile: int, weight: Lanes, weighed: bool, links: Links, s: Scratch
) -> None:
    """Forward and backward: s.loglik and s.posterior. It raises the flag UNSAFE if a hope proves wrong.

    The tile is `weighed` if its weight has come from its `likelihood`.
    """
    chain, steps, last = process.chain, len(cells_of(data, tile)), data.layout.last[tile]
    if chain.remembers:
        _recall(process, theta, data, tile, weight, links, s)
        return
    if not _in_logs(data, tile, links):
        doubtful = tile < data.layout.n_linked and links.flags[DOUBTFUL] > 0
        trusted = scaled_forward(process, theta, data, tile, links, s)
        if chain.backward(chain, theta, steps, last, weight, doubtful or not trusted, s):
            return
        if doubtful or (weighed and links.flags[HOPEFUL]):
            links.flags[UNSAFE] = 1
            return
    forward_in_logs(process, theta, data, tile, False, links, s)
    log_backward(chain, steps, last, weight, s)


@kernel
def likelihood(process: Process, theta: Floats, data: Data, tile: int, links: Links, s: Scratch) -> Lanes:
    """Each piece's log-likelihood, by the forward recursion alone where that will do. It may spoil s.sums."""
    if process.chain.remembers:
        return links.by_piece[tile, 0]
    trusted = scaled_forward(process, theta, data, tile, links, s)
    if _in_logs(data, tile, links) or not (trusted or links.flags[HOPEFUL]):
        expect(process, theta, data, tile, splat(1.0), False, links, s)
    return s.loglik[0]


@kernel
def tally(process: Process, theta: Floats, data: Data, tile: int, curved: bool, s: Scratch) -> None:
    """Add every part's counts and derivatives to s.sums, after `expect`."""
    cells, chain = cells_of(data, tile), process.chain
    for number in range(len(process.responses) + len(process.initials)):
        initial = number - len(process.responses)
        part = process.responses[number] if initial < 0 else process.initials[initial]
        rows = cells if initial < 0 else data.heads[tile : tile + 1]
        part.tally(part, theta, rows, s.values[number], s.posterior, s, curved)
    if chain.varying:
        chain.part.tally(chain.part, theta, cells, s.moves, s.flows, s, curved)
    if chain.remembers:
        chain.stays.tally(chain.stays, theta, cells, s.moves, s.counted, s, curved)
