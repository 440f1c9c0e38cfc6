"""Where a study's chunks run: on this process's threads, or on the user's executor."""

import contextlib
import pickle
import queue
from collections.abc import Callable, Sequence
from typing import Any

from ..api.display import warn
from ..engine.threads import pipeline
from .draws import Ingredients
from .replicates import Chunk
from .runs import Runs

Keep = Callable[[Chunk, list[Runs]], None]  # takes each chunk's results as it finishes
_PATIENCE = 10.0  # seconds without a result, after which a Dask cluster is asked whether it has workers


def run_locally(chunks: Sequence[Chunk], threads: int, keep: Keep) -> None:
    def work(item: tuple[Chunk, list[Ingredients]]) -> None:
        chunk, ingredients = item
        keep(chunk, chunk.run(ingredients, threads))

    for _ in pipeline(work, ((chunk, chunk.ingredients()) for chunk in chunks), len(chunks), threads):
        pass


def run_on(executor: Any, chunks: Sequence[Chunk], keep: Keep) -> None:
    """Chunks that are still waiting are cancelled on the way out."""
    import cloudpickle  # a scenario's covariates are often a lambda

    pool = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
    futures, done = {}, queue.SimpleQueue[Any]()
    try:
        for chunk in chunks:
            future = pool.submit(_run_on_one_core, cloudpickle.dumps(chunk))
            futures[future] = chunk
            future.add_done_callback(done.put)
        left = sum(len(chunk.replicates) for chunk in chunks)
        while left:
            future = _next_done(done, executor, left)
            left -= len(futures[future].replicates)
            keep(futures[future], future.result())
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
                f"The Dask cluster has no workers, and {left:,} replicates of the study wait for one. Add workers, "
                "or interrupt it: with directory=, running it again does only what is missing."
            ])  # fmt: skip


def _run_on_one_core(pickled: bytes) -> list[Runs]:
    from threadpoolctl import threadpool_limits

    chunk = pickle.loads(pickled)
    with threadpool_limits(1):
        return chunk.run(chunk.ingredients(), 1)
