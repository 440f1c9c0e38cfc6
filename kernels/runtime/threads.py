"""Running one kernel on several threads: under `numba.prange` or, where Numba's pool is unsafe, on plain threads.

Each thread is a slot that calls the same kernel, which takes its work from an atomic counter. So the work is
balanced however unevenly it comes, and a result cannot depend on which kind of thread made it.
"""

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any

import numba
from numba import prange, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from .jit import parallel_kernel
from .support import leave_if_abandoned
from .views import WORD, Ints

_STOPPED, _OUT_OF_BOUNDS = 1, 2
_MOST_THREADS = 100_000  # a thread is started only when none is idle
_LAUNCHER, _HELPER = "hmm-engine-launcher", "hmm-engine-helper"


def _layer() -> str | None:
    """Numba's threading layer, once its pool has started."""
    try:
        return numba.threading_layer()
    except ValueError:
        return None


class _Process:
    """What belongs to one process. Its threads are kept, as new ones may share one core for their first 50 ms."""

    def __init__(self, owns_pool: bool) -> None:
        self.owns_pool = owns_pool
        self.launchers = ThreadPoolExecutor(_MOST_THREADS, _LAUNCHER)  # under OpenMP, each keeps a team
        self.helpers = ThreadPoolExecutor(_MOST_THREADS, _HELPER)


# GNU OpenMP kills a forked child that uses its parent's pool. One that is already running may be a parent's.
process = _Process(owns_pool=_layer() is None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Process.__init__(process, owns_pool=False))


def helpers() -> ThreadPoolExecutor:
    """Plain threads, as many as are asked for at once."""
    return process.helpers


def thread_limit() -> int | None:
    """What `numba.set_num_threads` or NUMBA_NUM_THREADS asks of the calling thread, if either does."""
    most = numba.config.NUMBA_NUM_THREADS
    limit = numba.get_num_threads() if _layer() else most
    return limit if limit < most or "NUMBA_NUM_THREADS" in os.environ else None


@intrinsic
def _call(_: Any, kernel: Any, record: Any, slot: Any, stop: Any) -> Any:
    """Call a kernel of a record and a slot, and flag it in `stop` if it goes out of bounds. All come as addresses."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (types.int64, types.int64)
        target = builder.inttoptr(values[0], context.call_conv.get_function_type(types.none, arguments).as_pointer())
        status, _ = context.call_conv.call_function(builder, target, types.none, arguments, values[1:3])
        with cgutils.if_unlikely(builder, status.is_error):
            builder.store(WORD(_OUT_OF_BOUNDS), builder.inttoptr(values[3], WORD.as_pointer()))
        return context.get_dummy_value()

    return types.none(*[types.int64] * 4), build


@parallel_kernel
def _in_slots(kernel: int, record: int, slots: int, stop: int) -> None:
    for slot in prange(slots):
        _call(kernel, record, slot, stop)


@functools.cache
def _start_pool() -> None:
    with global_compiler_lock:
        method = multiprocessing.get_start_method(allow_none=True)
        numba.get_num_threads()  # starts the pool, and fixes a start method that is the user's to choose
        multiprocessing.set_start_method(method, force=True)
        _ = _in_slots.address  # type: ignore[attr-defined]


def pool_serves(threads: int) -> bool:
    """Whether Numba's pool can safely run that many threads for the caller. Asking starts it."""
    if not (process.owns_pool and 1 < threads <= numba.config.NUMBA_NUM_THREADS):
        return False
    _start_pool()
    # The workqueue layer aborts the process if two threads use it at once, and any other thread might.
    if _layer() != "workqueue":
        return True
    others = (each for each in threading.enumerate() if not each.name.startswith((_LAUNCHER, _HELPER)))
    return list(others) == [threading.current_thread()]


def _under_prange(work: Any, record: Any, threads: int, stop: Ints) -> None:
    numba.set_num_threads(threads)  # for this thread alone
    _in_slots(work.address, record.address, threads, stop.ctypes.data)
    if stop[0] == _OUT_OF_BOUNDS:  # only under NUMBA_BOUNDSCHECK=1
        raise IndexError(f"{work.__name__} went out of bounds")


def launch(work: Any, record: Any, threads: int, stop: Ints, tick: Callable[[], object] | None = None) -> None:
    """Call `work(record, slot)` for each of `threads` slots at once.

    The caller's thread stays in Python, where it hears Ctrl-C and calls `tick` ten times a second. If either raises,
    stop[0] is set, at which the kernel must return.
    """
    _ = work.address  # compiles in this thread, where Ctrl-C is heard
    running: list[Future[None]] = []
    served = pool_serves(threads)
    # TBB cannot prepare for a fork while a thread that has used it lives.
    launchers = ThreadPoolExecutor(1, _LAUNCHER) if _layer() == "tbb" else process.launchers
    try:
        if served:
            running.append(launchers.submit(_under_prange, work, record, threads, stop))
        else:
            running.extend(process.helpers.submit(work, record, slot) for slot in range(threads))
        finished = False
        while not finished:
            done, waiting = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            leave_if_abandoned()
            if tick:
                tick()
            finished = not waiting
    finally:
        stop[0] = _STOPPED
        wait(running)  # the record's memory must outlive the kernel
        if launchers is not process.launchers:
            launchers.shutdown()
