"""How many threads to use, and a pipeline that keeps them busy while Python prepares the next slab of data sets."""

import contextvars
import functools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from hmm_kernels.runtime import abandon, helpers, pool_serves, thread_limit

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_IN_FLIGHT = 4  # slabs; more would only queue for the GIL


def default_threads() -> int:
    """What Numba was told, as by joblib in its workers, or else the cores that this process may use."""
    return thread_limit() or _usable_cores()


@functools.cache
def _usable_cores() -> int:
    """Numba counts the cores of the host, even in a container that is allowed the time of only a few."""
    import joblib

    return joblib.cpu_count()


def pipeline(
    work: Callable[[Item], Result], items: Iterable[Item], count: int, threads: int
) -> Generator[Result, None, None]:
    """`work` of each of `count` items, in order, with a few under way at once. They are made on the caller's thread."""
    if threads == 1 or count == 1:
        yield from map(work, items)
        return
    depth, abandoned = min(threads, MOST_IN_FLIGHT), threading.Event()
    pool_serves(threads)  # TBB wants to be started by the thread that may later fork
    under_way: list[Future[Result]] = []
    results: deque[Future[Result]] = deque()

    def start(item: Item) -> Result:
        abandon.set(abandoned)
        return work(item)

    try:
        for item in items:
            while len(under_way) >= depth:
                under_way = _unfinished(under_way)
            under_way.append(helpers().submit(contextvars.Context().run, start, item))
            results.append(under_way[-1])
            while results and results[0].done():
                yield results.popleft().result()
        while under_way:
            under_way = _unfinished(under_way)
        yield from (future.result() for future in results)
    finally:
        abandoned.set()
        wait(under_way)


def _unfinished(futures: list[Future[Result]]) -> list[Future[Result]]:
    """After a short wait, since on Windows one without an end is deaf to Ctrl-C. It raises any error among them."""
    done, _ = wait(futures, timeout=0.1, return_when=FIRST_COMPLETED)
    for future in done:
        future.result()
    return [future for future in futures if future not in done]
