"""A progress bar that stays out of the way."""

import sys
import threading
import time
from typing import Any, Self

_PATIENCE = 2.0  # seconds


class Progress:
    """Shown if `wanted`; by default, once work at a terminal or in a notebook has gone on for a while."""

    def __init__(self, wanted: bool | None, total: int = 0, unit: str = "fit") -> None:
        self.total, self.done, self._unit = total, 0, unit
        watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._due = 0.0 if wanted else time.monotonic() + _PATIENCE if wanted is None and watched else float("inf")
        self._bar: Any = None
        self._lock = threading.Lock()

    def expect(self, count: int) -> None:
        """That many more are about to be done."""
        self.total = max(self.total, self.done + count)

    def advance(self, count: int) -> None:
        with self._lock:
            self.done += count
            self._show()

    def _show(self) -> None:
        if self._bar is None and time.monotonic() > self._due:
            from tqdm import tqdm

            self._bar = tqdm(total=self.total, unit=self._unit, leave=False, dynamic_ncols=True)
        if self._bar is not None:
            self._bar.total = max(self.total, self.done)
            self._bar.update(self.done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
