"""What a pass says about each occasion or sequence, rather than about the parameters.

Each reader takes a task, the pass with its θ, the row of `out` at which each sequence's results go, and `out`, to which
it adds them. Only `by_sequence` knows of classes. Where stays have durations, `recall` stands in for the others.
"""

import math
from collections.abc import Callable

from .classes import share_out, tally_membership
from .estep import WANTED, Pass, join_for_smoothing, join_pieces, prepare
from .recursions.logspace import trace_back
from .recursions.scaled import normalise
from .runtime import WIDTH, FloatMatrix, Ints, LaneMatrix, Record, apart, exp, kernel, splat, where
from .structures import BEST_PATH, FILTERED, SURPRISES, Layout, Task
from .tiles import cells_of, expect, forward_in_logs, likelihood, scaled_forward, tally


class Decoding(Record):
    read: Callable[[Task, Pass, Ints, FloatMatrix], None]
    tasks: tuple[Task, ...]  # each has one start: its θ
    bounds: Ints  # (tasks + 1) where each one's sequences start
    rows: Ints  # (sequences)
    state: Pass
    out: FloatMatrix


@kernel
def decode(decoding: Decoding) -> None:
    """Run a reader on every task."""
    for number in range(len(decoding.tasks)):
        task = decoding.tasks[number]
        for j in range(task.model.size):
            decoding.state.theta[j] = task.starts[0, j]
        prepare(task.model, decoding.state.theta)
        decoding.read(task, decoding.state, decoding.rows[decoding.bounds[number] :], decoding.out)


@kernel
def _unpack(layout: Layout, rows: Ints, tile: int, values: LaneMatrix, summed: int, out: FloatMatrix) -> None:
    """From column `summed` on, what a piece has for the occasion that it shares with the next counts too."""
    for lane in range(WIDTH):
        piece, steps = tile * WIDTH + lane, int(apart(layout.last)[tile, lane]) + 1
        for t in range(steps):
            row = out[rows[layout.sequence[piece]] + layout.begin[piece] + t]
            for u in range(summed if t == steps - layout.continued[piece] else 0, len(row)):
                row[u] += apart(values)[t, u, lane]


@kernel
def filtered(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, k) = P(state | the responses so far)."""
    process, data, links, s = task.model.classes[0], task.data, state.links[0], state.scratch
    join_pieces(task, state, 0, FILTERED, True)
    for tile in range(len(data.layout.last)):
        logs = not scaled_forward(process, state.theta, data, tile, links, s)
        if logs:
            forward_in_logs(process, state.theta, data, tile, False, links, s)
        for t in range(len(cells_of(data, tile))):
            if logs:
                for u in range(process.k):
                    s.alpha[t, u] = exp(s.alpha[t, u])
            normalise(process.k, s.alpha[t])
        _unpack(data.layout, rows, tile, s.alpha, process.k, out)


@kernel
def smoothed(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, k) = P(state | all the responses)."""
    process, data, s = task.model.classes[0], task.data, state.scratch
    join_for_smoothing(task, state)
    for tile in range(len(data.layout.last)):
        expect(process, state.theta, data, tile, splat(1.0), False, state.links[0], s)
        _unpack(data.layout, rows, tile, s.posterior, process.k, out)


@kernel
def viterbi(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, 2) = the most probable path, and terms that sum to its joint log probability."""
    process, data, s = task.model.classes[0], task.data, state.scratch
    join_pieces(task, state, 0, BEST_PATH, True)
    for tile in range(len(data.layout.last)):
        forward_in_logs(process, state.theta, data, tile, True, state.links[0], s)
        trace_back(process.chain, len(cells_of(data, tile)), data.layout.last[tile], s)
        _unpack(data.layout, rows, tile, s.path, 1, out)


@kernel
def surprises(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, 1) = log P(responses | the earlier ones)."""
    process, data, s = task.model.classes[0], task.data, state.scratch
    join_pieces(task, state, 0, SURPRISES, True)
    for tile in range(len(data.layout.last)):
        forward_in_logs(process, state.theta, data, tile, False, state.links[0], s)
        for t in range(len(cells_of(data, tile))):
            s.path[t, 0] = -math.inf
            for u in range(process.k):
                s.path[t, 0] = where(s.alpha[t, u] > -math.inf, s.scale[t], s.path[t, 0])
        _unpack(data.layout, rows, tile, s.path, 0, out)


@kernel
def recall(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """What the board has as WANTED. Two things are for durations alone, both (occasions, k) given earlier responses:

    PREDICTED is the probability of each state, and ENTERED the log probability that a stay in it begins there.
    """
    layout = task.data.layout
    join_pieces(task, state, 0, state.board[WANTED], True)
    for tile in range(len(layout.last)):
        _unpack(layout, rows, tile, state.links[0].by_occasion[layout.rows[tile] :], len(out[0]), out)


@kernel
def by_sequence(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """Each sequence's log-likelihood in column 0 and, if there are 1 + θ columns, its sums in the rest.

    With classes, a unit's first sequence has the log-likelihood of them all.
    """
    model, data, theta, s = task.model, task.data, state.theta, state.scratch
    size, mixed = len(out[0]) - 1, len(model.classes) > 1
    join_for_smoothing(task, state)
    for tile in range(len(data.layout.last)):
        for j in range(size):
            s.sums[j] = 0.0
        loglik = share_out(model, data, tile, state.links) if mixed else splat(0.0)
        if size and mixed:
            tally_membership(model, theta, data, tile, splat(1.0), False, state.links, s)
        if size:
            for number in range(len(model.classes)):
                process, links = model.classes[number], state.links[number]
                expect(process, theta, data, tile, links.shares[tile] if mixed else splat(1.0), False, links, s)
                tally(process, theta, data, tile, False, s)
        if not mixed:
            loglik = s.loglik[0] if size else likelihood(model.classes[0], theta, data, tile, state.links[0], s)
        s.loglik[0] = loglik
        for lane in range(WIDTH):
            sequence = data.layout.sequence[tile * WIDTH + lane]
            if sequence >= 0:
                out[rows[sequence], 0] += apart(s.loglik)[0, lane]
                for j in range(size):
                    out[rows[sequence], 1 + j] += apart(s.sums)[j, lane]
