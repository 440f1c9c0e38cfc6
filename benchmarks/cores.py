"""Keeps every contender on the same cores. Imports nothing that starts threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

CAN_PIN = hasattr(os, "sched_setaffinity")
AVAILABLE = sorted(os.sched_getaffinity(0)) if CAN_PIN else list(range(os.cpu_count() or 1))


def limit_library_threads() -> None:
    """Thread pools are sized on import, so this must come first. Child processes inherit it."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false " + os.environ.get("XLA_FLAGS", "")


@contextmanager
def pinned(count: int) -> Iterator[None]:
    """Holds this thread, and the threads and processes that it starts, to `count` cores."""
    if not CAN_PIN:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, AVAILABLE[-count:])  # the first core tends to serve interrupts
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
