"""What the kernels need of Numba, what to say when it is not there, and when to stop waiting for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numba

TESTED_WITH = "0.68"


@contextmanager
def numba_internals() -> Iterator[None]:
    """The runtime extends Numba through parts that it does not promise to keep."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"hmm-engine cannot run on Numba {numba.__version__} ({str(error).splitlines()[0]}). Upgrade hmm-engine, "
            f"or pip install 'numba=={TESTED_WITH}.*'."
        ) from None


def require_compiler() -> None:
    if numba.config.DISABLE_JIT:
        raise ImportError("hmm-engine's kernels exist only as compiled code. Unset NUMBA_DISABLE_JIT.")


class Abandoned(Exception):
    """The thread that handed this work out was interrupted, or has failed."""


# Such a thread gives its helpers an event, and sets it when their work is no longer wanted.
abandon: ContextVar[threading.Event | None] = ContextVar("abandon", default=None)


def leave_if_abandoned() -> None:
    if (event := abandon.get()) and event.is_set():
        raise Abandoned
