"""How many threads to use, and a pipeline that keeps them busy while Python prepares the next slab of data sets."""

import contextlib
import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, TypeVar

from hmm_kernels.runtime import abandon, pool_serves, thread_limit

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_IN_FLIGHT = 4  # slabs; more would only queue for the GIL

# The slabs of a pipeline take turns at the driver, since each uses every thread there.
turn: ContextVar[Any] = ContextVar("turn", default=contextlib.nullcontext())  # noqa: B039


def default_threads() -> int:
    """What Numba was told, as by joblib in its workers, or else the cores that this process may use."""
    return thread_limit() or _usable_cores()


@functools.cache
def _usable_cores() -> int:
    """Numba counts the cores of the host, even in a container that is allowed the time of only a few."""
    import joblib

    return joblib.cpu_count()


def pipeline(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """`work` of each item, in order, with a few under way at once. The items are made on the caller's thread."""
    items = iter(items)
    first = list(itertools.islice(items, min(threads, 2)))
    if len(first) < 2:
        yield from map(work, itertools.chain(first, items))
        return
    depth, abandoned, lock = min(threads, MOST_IN_FLIGHT), threading.Event(), threading.Lock()
    pool_serves(threads)  # TBB wants to be started by the thread that may later fork

    def prepare() -> None:
        abandon.set(abandoned)
        turn.set(lock)

    with ThreadPoolExecutor(depth, initializer=prepare) as pool:
        under_way: deque[Future[Result]] = deque()
        try:
            for item in itertools.chain(first, items):
                under_way.append(pool.submit(work, item))
                if len(under_way) > depth:
                    yield _awaited(under_way.popleft())
            while under_way:
                yield _awaited(under_way.popleft())
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def _awaited(future: Future[Result]) -> Result:
    while not wait([future], timeout=0.1).done:  # on Windows, a wait without an end is deaf to Ctrl-C
        pass
    return future.result()
