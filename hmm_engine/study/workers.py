"""Where a study's chunks run: in this process, in worker processes on this machine, or on the user's executor."""

import contextlib
import multiprocessing
import pickle
import queue
import time
from collections.abc import Generator, Sequence
from typing import Any

from ..api.display import warn
from .replicates import Chunk, Run

Finished = Generator[tuple[Chunk, list[Run]], None, None]
_WORTH_WORKERS = 15.0  # seconds of work left; a worker takes a few to start
_PATIENCE = 10.0  # seconds without a result, after which a Dask cluster is asked whether it has workers


def run_locally(chunks: Sequence[Chunk], cores: int) -> Finished:
    """Small fits spend much of their time in Python, which threads cannot share, so a long study moves to processes."""
    may_move = cores > 1 and not multiprocessing.current_process().daemon  # a daemon can have no children
    for done, chunk in enumerate(chunks, 1):
        began = time.monotonic()
        yield chunk, chunk.run(cores)
        # The first chunk is no guide, as it loads the kernels.
        if may_move and done > 1 and (time.monotonic() - began) * (len(chunks) - done) > _WORTH_WORKERS:
            import loky  # unlike multiprocessing, it is safe in a script without a main guard

            pool = loky.ProcessPoolExecutor(min(cores, len(chunks) - done))
            try:
                yield from run_on(pool, chunks[done:])
            finally:
                pool.shutdown(kill_workers=True)
            return


def run_on(executor: Any, chunks: Sequence[Chunk]) -> Finished:
    """Chunks as they finish. Those still waiting are cancelled on the way out."""
    import cloudpickle  # a scenario's covariates are often a lambda

    pool = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
    futures, done = {}, queue.SimpleQueue[Any]()
    try:
        for chunk in chunks:
            future = pool.submit(_run_on_one_core, cloudpickle.dumps(chunk))
            futures[future] = chunk
            future.add_done_callback(done.put)
        for left in range(len(chunks), 0, -1):
            future = _next_done(done, executor, left)
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


def _next_done(done: queue.SimpleQueue[Any], executor: Any, left: int) -> Any:
    """Dask waits for ever without workers. So do we, as a cluster's jobs may only be queued, but we say so."""
    said = False
    while True:
        with contextlib.suppress(queue.Empty):
            return done.get(timeout=_PATIENCE)
        if not said and hasattr(executor, "nthreads") and not executor.nthreads():
            said = True
            warn([
                f"The Dask cluster has no workers, and {left:,} chunks of the study are waiting for one. Add workers, "
                "or interrupt it: with directory=, running it again does only what is missing."
            ])  # fmt: skip


def _run_on_one_core(chunk: bytes) -> list[Run]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return pickle.loads(chunk).run(1)
