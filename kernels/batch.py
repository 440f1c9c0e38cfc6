"""The one parallel driver: threads take jobs from a shared counter, then help with the passes of those left."""

import threading
from collections.abc import Callable

import numpy as np

from .estep import TASK, claim, finish
from .optimise.run import run_job
from .optimise.state import Workspace
from .runtime import Floats, Ints, Record, Records, atomic_add, atomic_read, kernel, launch, nap, thread_seconds
from .structures import EVALUATE, Plan, Task
from .workspace import Sizes, new_workspace

_TAKEN, _DONE = 0, 8  # a cache line apart
_SPINS = 200_000  # how often a helper looks for work before it takes a nap
_BRIEF = 500  # chunks times k²: a few milliseconds of passes, not worth starting threads for
_spare = threading.local()


class Queue(Record):
    tasks: tuple[Task, ...]
    ends: Ints  # (tasks) the running count of jobs
    plan: Plan
    workspaces: tuple[Workspace, ...]  # one a thread
    counters: Ints
    stop: Ints
    seconds: Floats  # (threads) of CPU, which each spent on its own jobs
    shared: bool  # whether a pass has several chunks


@kernel
def _take_jobs(queue: Queue, slot: int) -> None:
    w, number = queue.workspaces[slot], 0
    while atomic_read(queue.stop, 0) == 0:
        job = atomic_add(queue.counters, _TAKEN, 1)
        if job >= queue.ends[len(queue.ends) - 1]:
            return
        while job >= queue.ends[number]:
            number += 1
        task = queue.tasks[number]
        w.data_pass.board[TASK] = number
        run_job(task, w, queue.plan, job - queue.ends[number] + len(task.starts))
        atomic_add(queue.counters, _DONE, 1)


@kernel
def _serve(queue: Queue, slot: int) -> None:
    """Take jobs, and then chunks of other threads' passes, until every job is done."""
    if queue.plan.method == EVALUATE:
        _take_jobs(queue, slot)
    else:
        began = thread_seconds()
        _take_jobs(queue, slot)
        queue.seconds[slot] = thread_seconds() - began
    idle, total = 0, queue.ends[len(queue.ends) - 1]
    while queue.shared and atomic_read(queue.counters, _DONE) < total and atomic_read(queue.stop, 0) == 0:
        idle += 1
        if idle % _SPINS == 0:
            nap()
        state = queue.workspaces[(slot + idle) % len(queue.workspaces)].data_pass
        chunk = claim(state)
        while chunk >= 0:
            finish(queue.tasks[state.board[TASK]], state, chunk, queue.workspaces[slot].data_pass.scratch)
            chunk, idle = claim(state), 0


def _memory(sizes: Sizes, threads: int) -> tuple[Ints, tuple[Workspace, ...]]:
    """A stop flag and each thread's memory: those of the caller's last batch, if it ended well and they fit."""
    if memory := vars(_spare).pop("memory", {}).get((sizes, threads)):
        return memory
    stop = np.zeros(1, np.int64)
    return stop, tuple(new_workspace(sizes, stop) for _ in range(threads))


def run_batch(
    tasks: Records, counts: Ints, sizes: Sizes, plan: Plan, threads: int, tick: Callable[[int], object]
) -> float:
    """Run the `counts` jobs of each task, filling its outputs and results. Returns the CPU seconds of searches.

    `tick` is told from time to time how many jobs have finished.
    """
    ends = np.cumsum(counts)
    chunks = int(ends[-1]) * sizes.chunks
    brief = plan.method == EVALUATE and chunks * sizes.k**2 <= _BRIEF
    threads = 1 if brief else min(threads, chunks)
    stop, workspaces = _memory(sizes, threads)
    counters, seconds = np.zeros(16, np.int64), np.zeros(threads)
    queue = Queue(tasks, ends, plan, workspaces, counters, stop, seconds, sizes.chunks > 1)  # type: ignore[arg-type]
    stop[0] = 0
    if brief:
        _serve(queue, 0)
    else:
        launch(_serve, queue, threads, stop, lambda: tick(int(counters[_DONE])))
    _spare.memory = {(sizes, threads): (stop, workspaces)}
    return float(seconds.sum())
