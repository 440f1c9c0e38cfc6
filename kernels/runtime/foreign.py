"""C functions that kernels call: SciPy's special functions, a pause and a clock."""

import ctypes
import re
import time
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from numba import types
from numba.extending import get_cython_function_address


class Foreign:
    """A C function that is called by symbol, since an address would not survive the disk cache."""

    def __init__(self, name: str, signature: Any, find: Callable[[], Any]) -> None:
        self._symbol, self._find = f"hmm_kernels.{name}", find
        self._numba_type_ = types.ExternalFunction(self._symbol, signature)

    @property
    def address(self) -> int:
        address = self._find()
        llvmlite.binding.add_symbol(self._symbol, address)
        return address


def special(name: str, arguments: int) -> Any:
    """The function of `scipy.special` with that name, for that many numbers. It takes no lanes."""

    def find() -> int:
        from scipy.special import cython_special

        wanted = f"double ({'double, ' * arguments}int "  # Cython exports one variant for each type of argument
        exported = next(
            key
            for key, capsule in cython_special.__pyx_capi__.items()
            if re.fullmatch(rf"(__pyx_fuse_\d+)?{name}", key) and wanted in repr(capsule)
        )
        return get_cython_function_address(cython_special.__name__, exported)

    return Foreign(name, types.float64(*[types.float64] * arguments), find)


def _from_python(name: str, function: Callable[[], Any]) -> Any:
    """A Python function that returns a number. It takes the GIL, so it is for seldom use."""
    callback = ctypes.CFUNCTYPE(ctypes.c_double)(function)
    return Foreign(name, types.float64(), lambda: ctypes.cast(callback, ctypes.c_void_p).value)


def _nap() -> float:
    time.sleep(1e-4)
    return 0.0


nap, thread_seconds = _from_python("nap", _nap), _from_python("thread_seconds", time.thread_time)
