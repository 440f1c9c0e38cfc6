"""What the kernels need of Numba, and what to say when it is not there."""

from collections.abc import Iterator
from contextlib import contextmanager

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
