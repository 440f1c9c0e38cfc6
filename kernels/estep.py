"""One pass over a task's data, in chunks that idle threads may share.

The thread that runs a job posts a phase on its board and counts the chunks down. Any thread may claim one. Each
chunk has its own row of totals, and the rows are added in order, so the result is the same whoever did the work.
"""

from .recursions.scaled import LEAST
from .recursions.stitch import Links, log_stitch, stitch
from .runtime import (
    FloatMatrix,
    Floats,
    Ints,
    Record,
    atomic_add,
    atomic_read,
    atomic_write,
    inline,
    kernel,
    total,
    where,
)
from .structures import REAL, Model, Scratch, Task
from .tiles import expect, summarise, tally

# The board. TASK numbers the task within its batch; LOGS is 1 for linked pieces in logarithms, 2 for all pieces.
TASK, PHASE, LOGS, UNCLAIMED, FINISHED, UNSAFE, BOARD_SIZE = range(7)
SUMMARISE, SUMMARISE_BEST, GRADIENT, CURVATURE = range(4)


class Pass(Record):
    board: Ints
    stop: Ints  # (1) shared by a batch: set to abandon it
    theta: Floats
    links: Links
    totals: FloatMatrix  # (chunks, size + curvature + 1) the sums, then the log-likelihood
    scratch: Scratch


@inline
def in_logs(task: Task, state: Pass, tile: int) -> bool:
    return state.board[LOGS] > (0 if tile < task.data.layout.n_linked else 1)


@kernel
def _run_chunk(task: Task, state: Pass, chunk: int, s: Scratch) -> None:
    model, data, phase = task.model, task.data, state.board[PHASE]
    first, stop = data.layout.chunks[chunk], data.layout.chunks[chunk + 1]
    if phase < GRADIENT:
        for tile in range(first, min(stop, data.layout.n_linked)):
            if not summarise(model, state.theta, data, tile, state.board[LOGS] > 0, phase > SUMMARISE, state.links, s):
                state.board[UNSAFE] = 1
                return
        return
    size = model.size + (model.tallied_size if phase == CURVATURE else 0)
    for j in range(size + 1):
        s.sums[j] = 0.0
    for tile in range(first, stop):
        weight = data.weights[tile]
        expect(model, state.theta, data, tile, weight, in_logs(task, state, tile), state.links, s)
        tally(model, state.theta, data, tile, phase == CURVATURE, s)
        s.sums[size] += where(weight > 0.0, weight * s.loglik[0], 0.0)
    for j in range(size + 1):
        state.totals[chunk, j] = total(s.sums[j])


@kernel
def claim(state: Pass) -> int:
    """Take a chunk from a board. Returns its number, or a negative one if there is none."""
    return atomic_add(state.board, UNCLAIMED, -1) - 1 if atomic_read(state.board, UNCLAIMED) > 0 else -1


@kernel
def finish(task: Task, state: Pass, chunk: int, s: Scratch) -> None:
    """Do a claimed chunk of the phase on a board."""
    if atomic_read(state.stop, 0) == 0:
        _run_chunk(task, state, chunk, s)
    atomic_add(state.board, FINISHED, 1)


@kernel
def _run_phase(task: Task, state: Pass, phase: int) -> None:
    chunks = len(task.data.layout.chunks) - 1
    state.board[PHASE] = phase
    if chunks == 1:
        _run_chunk(task, state, 0, state.scratch)
        return
    state.board[FINISHED] = 0
    atomic_write(state.board, UNCLAIMED, chunks)
    while atomic_read(state.board, FINISHED) < chunks:
        chunk = claim(state)
        if chunk >= 0:
            finish(task, state, chunk, state.scratch)


@kernel
def prepare(model: Model, theta: Floats) -> float:
    """Must precede a pass at a new θ. Returns the least that any `Joint.prepare` does."""
    narrowest = 1.0
    for number in range(len(model.joints)):
        part = model.joints[number]
        narrowest = min(narrowest, part.joint.prepare(part, theta))
    return narrowest


@kernel
def join_pieces(task: Task, state: Pass, best: bool) -> None:
    """Find what enters and leaves each linked piece at state.theta, and decide what needs logarithms."""
    layout, board = task.data.layout, state.board
    board[LOGS], board[UNSAFE] = 2 if best else 0, 0
    for j in range(task.model.size):
        if task.rules.kind[j] != REAL and 0.0 < state.theta[j] < LEAST:
            board[LOGS] = 2
    if layout.n_linked and not board[LOGS]:
        _run_phase(task, state, SUMMARISE)
        if board[UNSAFE] or not stitch(task.model.k, layout, state.links):
            board[LOGS] = 1
    if layout.n_linked and board[LOGS]:
        _run_phase(task, state, SUMMARISE_BEST if best else SUMMARISE)
        log_stitch(task.model.k, layout, state.links, best)


@kernel
def run_pass(task: Task, state: Pass, curved: bool) -> float:
    """The E-step at state.theta. Returns the log-likelihood and leaves the sums in state.totals[0]."""
    join_pieces(task, state, False)
    _run_phase(task, state, CURVATURE if curved else GRADIENT)
    size = task.model.size + (task.model.tallied_size if curved else 0)
    for chunk in range(1, len(task.data.layout.chunks) - 1):
        for j in range(size + 1):
            state.totals[0, j] += state.totals[chunk, j]
    return state.totals[0, size]
