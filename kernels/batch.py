"""The one parallel driver: threads take jobs from a shared counter, then help with the passes of those left.

They are plain Python threads inside compiled code that holds no GIL. Unlike `prange`, that balances uneven jobs,
needs no threading layer, and so is safe after a fork and inside other threads. The caller's thread stays in
Python, where it reports progress and hears Ctrl-C.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .estep import TASK, claim, finish
from .optimise.run import run_job
from .optimise.state import Search
from .runtime import Ints, Record, Records, atomic_add, atomic_read, kernel
from .structures import EVALUATE, Model, Options, Rules, Task
from .workspace import Sizes, new_search

_TAKEN, _DONE = 0, 8
_SPINS = 200_000  # how often a helper looks for work before it takes a nap
_BRIEF = 500  # chunks times k²: a few milliseconds of passes, not worth starting threads for
_spare = threading.local()


class Batch(Record):
    tasks: tuple[Task, ...]
    ends: Ints  # (tasks) the running count of jobs
    options: Options
    searches: tuple[Search, ...]  # one a thread
    counters: Ints
    stop: Ints


@kernel
def _work(batch: Batch, thread: int) -> None:
    w, number = batch.searches[thread], 0
    while atomic_read(batch.stop, 0) == 0:
        job = atomic_add(batch.counters, _TAKEN, 1)
        if job >= batch.ends[len(batch.ends) - 1]:
            return
        while job >= batch.ends[number]:
            number += 1
        task = batch.tasks[number]
        w.data_pass.board[TASK] = number
        run_job(task, w, batch.options, job - batch.ends[number] + len(task.starts))
        atomic_add(batch.counters, _DONE, 1)


@kernel
def _help(batch: Batch, thread: int) -> bool:
    """Do chunks of other threads' passes until none comes for a while. Returns whether any job is unfinished."""
    idle = 0
    while atomic_read(batch.counters, _DONE) < batch.ends[len(batch.ends) - 1] and atomic_read(batch.stop, 0) == 0:
        idle += 1
        if idle > _SPINS:
            return True
        state = batch.searches[(thread + idle) % len(batch.searches)].data_pass
        chunk = claim(state)
        while chunk >= 0:
            finish(batch.tasks[state.board[TASK]], state, chunk, batch.searches[thread].data_pass.scratch)
            chunk, idle = claim(state), 0
    return False


class Jobs(NamedTuple):
    """One model on several data sets, each from several starts."""

    model: Model
    data: Records  # (data sets)
    rules: Records | Rules  # (data sets), or one for all
    floors: NDArray[np.float64]  # (data sets, θ)
    bounds: NDArray[np.float64]
    starts: NDArray[np.float64]  # (data sets, starts, θ)
    outputs: NDArray[np.float64]  # (data sets, starts, θ or more)
    results: NDArray[np.float64]  # (data sets, starts, 4)
    sizes: Sizes

    def tasks(self) -> Records:
        return Task.many(len(self.starts), **self._asdict())


def _memory(sizes: Sizes, threads: int) -> tuple[Ints, tuple[Search, ...]]:
    """A stop flag and each thread's memory: those of the caller's last batch, if it ended well and they fit."""
    if memory := vars(_spare).pop("memory", {}).get((sizes, threads)):
        return memory
    stop = np.zeros(1, np.int64)
    return stop, tuple(new_search(sizes, stop) for _ in range(threads))


def run_batch(
    jobs: Sequence[Jobs], options: Options, threads: int, advance: Callable[[int], object] | None = None
) -> None:
    """Run every job, filling the outputs and results. `advance` is told how many more have finished."""
    ends = np.cumsum(np.concatenate([np.full(*each.starts.shape[:2]) for each in jobs]))
    sizes = Sizes(*map(max, zip(*(each.sizes for each in jobs))))
    threads = min(threads, int(ends[-1]) * sizes.chunks)
    stop, searches = _memory(sizes, threads)
    tasks: Any = Records.join([each.tasks() for each in jobs])
    batch = Batch(tasks, ends, options, searches, np.zeros(16, np.int64), stop)
    stop[0] = 0
    if options.method == EVALUATE and ends[-1] * sizes.chunks * sizes.k**2 <= _BRIEF:
        _work(batch, 0)
    else:
        _run_in_threads(batch, sizes.chunks > 1, advance)
    _spare.memory = {(sizes, threads): (stop, searches)}


def _run_in_threads(batch: Batch, shared: bool, advance: Callable[[int], object] | None) -> None:
    batch.stop[0] = 1  # an idle call compiles in this thread, where Ctrl-C is heard
    _work(batch, 0)
    _help(batch, 0)
    batch.stop[0] = reported = 0

    def serve(thread: int) -> None:
        _work(batch, thread)
        while shared and _help(batch, thread):
            time.sleep(1e-4)

    with ThreadPoolExecutor(len(batch.searches)) as pool:
        try:
            running = {pool.submit(serve, thread) for thread in range(len(batch.searches))}
            while running:
                finished, running = wait(running, timeout=0.1)
                for future in finished:
                    future.result()
                done = int(batch.counters[_DONE])
                if advance:
                    advance(done - reported)
                reported = done
        finally:
            batch.stop[0] = 1
