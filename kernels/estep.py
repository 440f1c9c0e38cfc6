"""One pass over a task's data, in chunks that idle threads may share.

The thread that runs a job posts a phase on its board and counts the chunks down. Any thread may claim one. Each
chunk has its own row of totals, and the rows are added in order, so the result is the same whoever did the work.
"""

from .classes import join_units, share_out, tally_membership, weigh
from .recursions.scaled import LEAST
from .recursions.stitch import log_stitch, stitch
from .runtime import (
    FloatMatrix,
    Floats,
    IntMatrix,
    Ints,
    Record,
    atomic_add,
    atomic_read,
    atomic_write,
    kernel,
    splat,
    total,
    where,
)
from .structures import (
    ASLEEP,
    AWAKE,
    BEST_PATH,
    DOUBTFUL,
    DOZING,
    HOPEFUL,
    LOGS,
    REAL,
    SMOOTHED,
    UNSAFE,
    Links,
    Model,
    Scratch,
    Task,
)
from .tiles import expect, set_aside, summarise, tally

# The board. TASK numbers the task within its batch, and WANTED is as in `decoding`.
TASK, CLASS, PHASE, WANTED, N_SPANS, UNCLAIMED, FINISHED, BOARD_SIZE = range(8)
SUMMARISE, SET_ASIDE, RECUR, WEIGH, GRADIENT, CURVATURE = range(6)


class Pass(Record):
    board: Ints
    stop: Ints  # (1) shared by a batch: set to abandon it
    theta: Floats
    at_zero: Ints  # (θ) 1 for a coefficient that is held there
    spans: IntMatrix  # (any, 2) the start and the stop of each stretch of the sums that is wanted
    links: tuple[Links, ...]  # (classes)
    totals: FloatMatrix  # (chunks, size + curvature + 1) the sums, then the log-likelihood
    scratch: Scratch


@kernel
def _sum_chunk(task: Task, state: Pass, chunk: int, s: Scratch) -> None:
    """One class's part of the chunk's totals."""
    model, data, number, curved = task.model, task.data, state.board[CLASS], state.board[PHASE] == CURVATURE
    process, links, mixed = model.classes[number], state.links[number], len(model.classes) > 1
    size = model.size + (model.tallied_size if curved else 0)
    for j in range(model.size):
        s.sleep[j] = (DOZING if curved else ASLEEP) if state.at_zero[j] else AWAKE
    for span in range(state.board[N_SPANS]):
        for j in range(state.spans[span, 0], state.spans[span, 1]):
            s.sums[j] = 0.0
    for tile in range(data.layout.chunks[chunk], data.layout.chunks[chunk + 1]):
        weight, loglik = data.weights[tile], splat(0.0)
        if mixed and not number:
            loglik = share_out(model, data, tile, state.links)
            tally_membership(model, state.theta, data, tile, weight, curved, state.links, s)
        expect(process, state.theta, data, tile, weight * links.shares[tile] if mixed else weight, mixed, links, s)
        tally(process, state.theta, data, tile, curved, s)
        s.sums[size] += where(weight > 0.0, weight * (loglik if mixed else s.loglik[0]), 0.0)
    for span in range(state.board[N_SPANS]):
        for j in range(state.spans[span, 0], state.spans[span, 1]):
            state.totals[chunk, j] = total(s.sums[j]) + (state.totals[chunk, j] if number else 0.0)


@kernel
def _run_chunk(task: Task, state: Pass, chunk: int, s: Scratch) -> None:
    model, data, phase, number = task.model, task.data, state.board[PHASE], state.board[CLASS]
    process, links = model.classes[number], state.links[number]
    if phase >= GRADIENT:
        _sum_chunk(task, state, chunk, s)
        return
    if phase == RECUR:
        process.chain.recur(process.chain, state.theta[: model.size], data, chunk, state.board[WANTED], links, s.stays)
        return
    for tile in range(data.layout.chunks[chunk], data.layout.chunks[chunk + 1]):
        if phase == WEIGH:
            weigh(model, state.theta, data, tile, number, links, s)
        elif phase == SET_ASIDE:
            set_aside(process, state.theta, data, tile, links, s)
        elif tile < data.layout.n_linked:
            summarise(process, state.theta, data, tile, state.board[WANTED] == BEST_PATH, links, s)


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
def _find_spans(task: Task, state: Pass, curved: bool) -> None:
    """All the sums, but that a coefficient at 0 has only the diagonal of its row. Among hundreds, that is the bulk."""
    model, rules, spans, count = task.model, task.rules, state.spans, 0
    spans[0, 0] = 0
    for run in range(len(rules.runs) if curved else 0):
        items, size, at = rules.items[rules.runs[run, 0] :], rules.runs[run, 1], rules.runs[run, 2]
        for j in range(size if at < model.tallied_size else 0):
            if state.at_zero[items[j]]:
                row = model.size + at + j * size
                spans[count, 1], spans[count + 1, 0], spans[count + 1, 1] = row, row + j, row + j + 1
                spans[count + 2, 0] = row + size
                count += 2
    spans[count, 1] = model.size + (model.tallied_size if curved else 0) + 1
    state.board[N_SPANS] = count + 1


@kernel
def _run_phase(task: Task, state: Pass, phase: int) -> None:
    chunks = len(task.data.layout.chunks) - 1
    state.board[PHASE] = phase
    if phase >= GRADIENT:
        _find_spans(task, state, phase == CURVATURE)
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
def join_pieces(task: Task, state: Pass, number: int, wanted: int, strict: bool) -> None:
    """In one class, find what enters and leaves each linked piece at state.theta, and decide what needs logarithms.

    Unless `strict`, the caller must heed the flag UNSAFE.
    """
    layout, links, process = task.data.layout, state.links[number], task.model.classes[number]
    state.board[CLASS], state.board[WANTED] = number, wanted
    links.flags[LOGS], links.flags[HOPEFUL] = 2 if wanted == BEST_PATH else 0, not strict
    links.flags[DOUBTFUL], links.flags[UNSAFE] = 0, 0
    if process.chain.remembers:
        _run_phase(task, state, SET_ASIDE)
        _run_phase(task, state, RECUR)
        return
    for j in range(task.model.size):
        if task.rules.kind[j] != REAL and 0.0 < state.theta[j] < LEAST:
            links.flags[LOGS] = 2
    if not layout.n_linked:
        return
    if not links.flags[LOGS]:
        _run_phase(task, state, SUMMARISE)
        if stitch(process.k, layout, links) and not (strict and links.flags[DOUBTFUL]):
            return
    links.flags[LOGS], links.flags[DOUBTFUL] = max(links.flags[LOGS], 1), 0
    _run_phase(task, state, SUMMARISE)
    log_stitch(process.k, layout, links, wanted == BEST_PATH)


@kernel
def _join_all(task: Task, state: Pass, strict: bool) -> None:
    """`join_pieces` in every class and, if there are several, what `classes.share_out` needs."""
    for number in range(len(task.model.classes)):
        join_pieces(task, state, number, SMOOTHED, strict)
        if len(task.model.classes) > 1:
            _run_phase(task, state, WEIGH)
            join_units(task.data, state.links[number])


@kernel
def _sum_classes(task: Task, state: Pass, curved: bool, strict: bool) -> bool:
    """Fill each chunk's totals. Returns whether they are safe."""
    _join_all(task, state, strict)
    for number in range(len(task.model.classes)):
        state.board[CLASS] = number
        _run_phase(task, state, CURVATURE if curved else GRADIENT)
        if state.links[number].flags[UNSAFE]:
            return False
    return True


@kernel
def join_for_smoothing(task: Task, state: Pass) -> None:
    """`_join_all`, with nothing left to heed. A pass that tries doubtful links costs far less than logarithms do."""
    hopeful = len(task.model.classes) == 1 and task.data.layout.n_linked > 0
    _join_all(task, state, not hopeful)
    if hopeful and state.links[0].flags[DOUBTFUL]:
        _run_phase(task, state, GRADIENT)
        if state.links[0].flags[UNSAFE]:
            _join_all(task, state, True)
    state.links[0].flags[HOPEFUL] = 0


@kernel
def run_pass(task: Task, state: Pass, curved: bool) -> float:
    """The E-step at state.theta. Returns the log-likelihood and leaves the sums in state.totals[0]."""
    if not _sum_classes(task, state, curved, False):
        _sum_classes(task, state, curved, True)
    for chunk in range(1, len(task.data.layout.chunks) - 1):
        for span in range(state.board[N_SPANS]):
            for j in range(state.spans[span, 0], state.spans[span, 1]):
                state.totals[0, j] += state.totals[chunk, j]
    for span in range(1, state.board[N_SPANS]):
        for j in range(state.spans[span - 1, 1], state.spans[span, 0]):
            state.totals[0, j] = 0.0
    return state.totals[0, task.model.size + (task.model.tallied_size if curved else 0)]
