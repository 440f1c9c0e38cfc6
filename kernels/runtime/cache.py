"""Machine code on disk: one file a kernel, whose name says what it was compiled from, by what and for what.

Numba's own cache writes an index before the data and reuses the data's file name, so after an upgrade one process
can load what another has not yet replaced. Here a name never stands for two things, and a file appears whole.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl
from numba.core.serialize import dumps


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


# Read on import, since an upgrade may replace the files while this process still runs the old ones.
_SOURCES = _digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))).hex()[:10]
_CHECKSUM = len(_digest(b""))


class Cache:
    """Any failure to load or save is a miss, such as a damaged file, a full disk or no folder to write in."""

    def __init__(self, function: Callable[..., Any], name: str, context: Any) -> None:
        """The file lies by the function's source, and changes with it."""
        self._function, self._name, self._context = function, name, context

    def _locate(self) -> tuple[Any, Path]:
        """Numba's packer for the function, and the file."""
        packer = CompileResultCacheImpl(self._function)
        _, processor, _ = machine = self._context.codegen().magic_tuple()
        python = sys.implementation.cache_tag
        rest = machine, llvmlite.__version__, python, numba.config.BOUNDSCHECK, packer.locator.get_source_stamp()
        name = f"{self._stem}{_SOURCES}-{numba.__version__}-{processor}-{_digest(repr(rest).encode()).hex()[:10]}.nbc"
        return packer, Path(packer.locator.get_cache_path(), name)

    @property
    def _stem(self) -> str:
        return f"{self._function.__module__.rpartition('.')[2]}.{self._name}-"

    def load(self) -> Any:
        with contextlib.suppress(Exception):
            packer, path = self._locate()
            stored = path.read_bytes()
            if stored[:_CHECKSUM] == _digest(stored[_CHECKSUM:]):  # damaged code would crash the process
                return packer.rebuild(self._context, pickle.loads(stored[_CHECKSUM:]))
        return None

    def save(self, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            packer, path = self._locate()
            if not packer.check_cachable(compiled):
                return
            content, draft = dumps(packer.reduce(compiled)), path.with_name(f"{uuid.uuid4().hex}.tmp")
            try:
                draft.write_bytes(_digest(content) + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            for other in path.parent.glob(f"{self._stem}*"):
                if _SOURCES not in other.name:  # of the release that this one replaced
                    other.unlink()
