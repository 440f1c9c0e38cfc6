"""What a pass says about each occasion or sequence, rather than about the parameters. θ is in state.theta."""

from .blocks import cells_of, expect, gather, link, tally
from .estep import Pass, in_logs, join_pieces
from .recursions.logspace import log_forward, trace_back
from .recursions.scaled import normalise
from .runtime import WIDTH, FloatGrid, Ints, LaneGrid, apart, exp, kernel, splat
from .structures import Layout, Task


@kernel
def _unpack(layout: Layout, sources: Ints, block: int, values: LaneGrid, out: FloatGrid) -> None:
    for lane in range(WIDTH):
        piece = block * WIDTH + lane
        for t in range(int(apart(layout.last)[block, lane]) + 1 - layout.continued[piece]):
            row = out[sources[layout.sequence[piece]] + layout.begin[piece] + t]
            for u in range(len(row)):
                row[u] = apart(values)[t, u, lane]


@kernel
def state_probabilities(task: Task, state: Pass, sources: Ints, smoothed: bool, out: FloatGrid) -> None:
    """out (occasions, k) = P(state | the responses so far), or given all of them if `smoothed`."""
    model, data, s = task.model, task.data, state.scratch
    join_pieces(task, state, False)
    for block in range(len(data.layout.last)):
        logs = expect(model, state.theta, data, block, splat(1.0), in_logs(task, state, block), state.links, s)
        for t in range(0 if smoothed else len(cells_of(data, block))):
            for u in range(model.k):
                s.posterior[t, u] = exp(s.alpha[t, u]) if logs else s.alpha[t, u]
            normalise(model.k, s.posterior[t])
        _unpack(data.layout, sources, block, s.posterior, out)


@kernel
def viterbi(task: Task, state: Pass, sources: Ints, out: FloatGrid) -> None:
    """out (occasions, 1) = the most probable path."""
    model, data, s = task.model, task.data, state.scratch
    join_pieces(task, state, True)
    for block in range(len(data.layout.last)):
        steps, last = len(cells_of(data, block)), data.layout.last[block]
        gather(model, state.theta, data, block, True, s)
        link(model.k, data, block, True, True, state.links, s)
        log_forward(model, steps, last, True, s)
        trace_back(model, steps, last, s)
        for t in range(steps):
            s.posterior[t, 0] = s.scale[t]
        _unpack(data.layout, sources, block, s.posterior, out)


@kernel
def by_sequence(task: Task, state: Pass, out: FloatGrid) -> None:
    """Add each sequence's log-likelihood to out[:, 0] and, if there are 1 + θ columns, its sums to the rest."""
    model, data, s = task.model, task.data, state.scratch
    size = len(out[0]) - 1
    join_pieces(task, state, False)
    for block in range(len(data.layout.last)):
        for j in range(size):
            s.sums[j] = 0.0
        expect(model, state.theta, data, block, splat(1.0), in_logs(task, state, block), state.links, s)
        if size:
            tally(model, state.theta, data, block, False, s)
        for lane in range(WIDTH):
            sequence = data.layout.sequence[block * WIDTH + lane]
            if sequence >= 0:
                out[sequence, 0] += apart(s.loglik)[0, lane]
                for j in range(size):
                    out[sequence, 1 + j] += apart(s.sums)[j, lane]
