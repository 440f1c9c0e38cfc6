"""What a pass says about each occasion or sequence, rather than about the parameters.

Each reader takes a task, the pass with its θ, the row of `out` at which each sequence's results go, and `out`.
"""

from collections.abc import Callable

from .estep import Pass, in_logs, join_pieces, prepare
from .recursions.logspace import log_forward, trace_back
from .recursions.scaled import normalise
from .runtime import WIDTH, FloatMatrix, Ints, LaneMatrix, Record, apart, exp, kernel, splat
from .structures import Layout, Task
from .tiles import cells_of, expect, gather, link, tally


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
def _unpack(layout: Layout, rows: Ints, tile: int, values: LaneMatrix, out: FloatMatrix) -> None:
    for lane in range(WIDTH):
        piece = tile * WIDTH + lane
        for t in range(int(apart(layout.last)[tile, lane]) + 1 - layout.continued[piece]):
            row = out[rows[layout.sequence[piece]] + layout.begin[piece] + t]
            for u in range(len(row)):
                row[u] = apart(values)[t, u, lane]


@kernel
def filtered(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, k) = P(state | the responses so far)."""
    model, data, s = task.model, task.data, state.scratch
    join_pieces(task, state, False)
    for tile in range(len(data.layout.last)):
        logs = expect(model, state.theta, data, tile, splat(1.0), in_logs(task, state, tile), state.links, s)
        for t in range(len(cells_of(data, tile))):
            if logs:
                for u in range(model.k):
                    s.alpha[t, u] = exp(s.alpha[t, u])
            normalise(model.k, s.alpha[t])
        _unpack(data.layout, rows, tile, s.alpha, out)


@kernel
def smoothed(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, k) = P(state | all the responses)."""
    model, data, s = task.model, task.data, state.scratch
    join_pieces(task, state, False)
    for tile in range(len(data.layout.last)):
        expect(model, state.theta, data, tile, splat(1.0), in_logs(task, state, tile), state.links, s)
        _unpack(data.layout, rows, tile, s.posterior, out)


@kernel
def viterbi(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """out (occasions, 1) = the most probable path."""
    model, data, s = task.model, task.data, state.scratch
    join_pieces(task, state, True)
    for tile in range(len(data.layout.last)):
        steps, last = len(cells_of(data, tile)), data.layout.last[tile]
        gather(model, state.theta, data, tile, True, s)
        link(model.k, data, tile, True, True, state.links, s)
        log_forward(model.chain, steps, last, True, s)
        trace_back(model.chain, steps, last, s)
        _unpack(data.layout, rows, tile, s.path, out)


@kernel
def by_sequence(task: Task, state: Pass, rows: Ints, out: FloatMatrix) -> None:
    """Add each sequence's log-likelihood to column 0 and, if there are 1 + θ columns, its sums to the rest."""
    model, data, s = task.model, task.data, state.scratch
    size = len(out[0]) - 1
    join_pieces(task, state, False)
    for tile in range(len(data.layout.last)):
        for j in range(size):
            s.sums[j] = 0.0
        expect(model, state.theta, data, tile, splat(1.0), in_logs(task, state, tile), state.links, s)
        if size:
            tally(model, state.theta, data, tile, False, s)
        for lane in range(WIDTH):
            sequence = data.layout.sequence[tile * WIDTH + lane]
            if sequence >= 0:
                out[rows[sequence], 0] += apart(s.loglik)[0, lane]
                for j in range(size):
                    out[rows[sequence], 1 + j] += apart(s.sums)[j, lane]
