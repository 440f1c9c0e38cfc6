"""The E-step on one tile: gather the parts' likelihoods, run the recursions, let the parts tally."""

import math

from .recursions.logspace import log_backward, log_forward
from .recursions.scaled import LEAST, normalise
from .recursions.stitch import Links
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
from .structures import Chain, Data, Model, Scratch

_LOG_LEAST = math.log(LEAST)


@inline
def cells_of(data: Data, tile: int) -> LaneMatrix:
    return data.cells[data.layout.rows[tile] : data.layout.rows[tile + 1]]


@inline
def _times(a: Lanes, b: Lanes) -> Lanes:
    return where((a > 0.0) & (b > 0.0), maximum(a * b, LEAST), 0.0)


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
    for t in range(len(values)):  # in a loop of its own, exp keeps to the registers
        for u in range(width):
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
            out[t, u] = a[t, u] + b[t, u] if logs else _times(a[t, u], b[t, u])


@kernel
def _emit_responses(model: Model, theta: Floats, cells: LaneMatrix, logs: bool, s: Scratch) -> Lanes:
    """Their product goes to s.values[0]. Logarithms are added up first, so that they are left only once."""
    k, steps, sum_at, product_at = model.k, len(cells), -1, -1
    for number in range(len(model.responses)):
        part, values = model.responses[number], s.values[number][:steps]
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
def gather(model: Model, theta: Floats, data: Data, tile: int, logs: bool, s: Scratch) -> Lanes:
    """Fill the emissions, the transitions and the initial probabilities. Returns the log-likelihood factored out."""
    k, chain, cells = model.k, model.chain, cells_of(data, tile)
    offset = _emit_responses(model, theta, cells, logs, s)
    for number in range(len(model.initials)):
        part, values = model.initials[number], s.values[len(model.responses) + number]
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
def summarise(
    model: Model, theta: Floats, data: Data, tile: int, logs: bool, best: bool, links: Links, s: Scratch
) -> bool:
    """The M and r that `stitch` needs, by a forward pass from each state. Returns whether they can be trusted."""
    k, steps, last = model.k, len(cells_of(data, tile)), data.layout.last[tile]
    transfer, first = links.transfer[tile], s.leaving
    gather(model, theta, data, tile, logs, s)
    for i in range(k):  # the first step goes into r, or an unlikely start would look like underflow
        first[i] = s.entering[i] + s.values[0, 0, i] if logs else _times(s.entering[i], s.values[0, 0, i])
        s.values[0, 0, i] = 0.0 if logs else 1.0
    for i in range(k):
        for j in range(k):
            s.entering[j] = (0.0 if i == j else -math.inf) if logs else (1.0 if i == j else 0.0)
        if logs:
            log_forward(model.chain, steps, last, best, s)
        elif not model.chain.forward(model.chain, theta, steps, s):
            return False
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
        transfer[i, k] = first[i] + s.slope[0, i] if logs else _times(first[i], s.slope[0, i])
    return True


@kernel
def link(k: int, data: Data, tile: int, logs: bool, links_in_logs: bool, links: Links, s: Scratch) -> None:
    """Bring in what enters and leaves the pieces of a tile, after `gather`."""
    for u in range(k):
        if tile >= data.layout.n_linked:
            s.leaving[u] = 0.0 if logs else 1.0
        elif logs:
            s.entering[u] += links.entering[tile, u] if links_in_logs else log(links.entering[tile, u])
            s.leaving[u] = links.leaving[tile, u] if links_in_logs else log(links.leaving[tile, u])
        else:
            s.entering[u] *= links.entering[tile, u]
            s.leaving[u] = links.leaving[tile, u]


@kernel
def expect(
    model: Model, theta: Floats, data: Data, tile: int, weight: Lanes, logs: bool, links: Links, s: Scratch
) -> bool:
    """Forward and backward: s.loglik, s.alpha and s.posterior. Returns whether it took logarithms to get them.

    `logs` asks for logarithms at once, and says that the links are in logarithms.
    """
    steps, last = len(cells_of(data, tile)), data.layout.last[tile]
    if not logs:
        offset = gather(model, theta, data, tile, False, s)
        link(model.k, data, tile, False, False, links, s)
        if model.chain.forward(model.chain, theta, steps, s):
            s.loglik[0] += offset
            model.chain.backward(model.chain, theta, steps, last, weight, s)
            return False
    gather(model, theta, data, tile, True, s)
    link(model.k, data, tile, True, logs, links, s)
    log_forward(model.chain, steps, last, False, s)
    log_backward(model.chain, steps, last, weight, s)
    return True


@kernel
def tally(model: Model, theta: Floats, data: Data, tile: int, curved: bool, s: Scratch) -> None:
    """Add every part's counts and derivatives to s.sums, after `expect`."""
    cells = cells_of(data, tile)
    for number in range(len(model.responses) + len(model.initials)):
        initial = number - len(model.responses)
        part = model.responses[number] if initial < 0 else model.initials[initial]
        rows = cells if initial < 0 else data.heads[tile : tile + 1]
        part.tally(part, theta, rows, s.values[number], s.posterior, s, curved)
    if model.chain.varying:
        model.chain.part.tally(model.chain.part, theta, cells, s.moves, s.flows, s, curved)
