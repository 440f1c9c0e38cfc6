"""Compiling, caching and calling kernels.

Numba normally copies a callee into each caller and optimises it again, so a deep program compiles many times over.
A `kernel` is instead compiled once, on first use and for the types in its annotations. Other kernels call it by
symbol, and Python calls it through ctypes, which releases the GIL. Only `inline` helpers are copied.
"""

import ctypes
import dis
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

import llvmlite.binding
from numba import config, njit, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_constant
from numba.extending import is_jitted, lower_builtin

from .cache import Cache
from .foreign import Foreign
from .records import FunctionType, RecordType, numba_type
from .support import leave_if_abandoned, numba_internals, require_compiler
from .views import WORD, ViewType

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
_C_TYPES: dict[Any, Any] = {types.float64: ctypes.c_double, types.boolean: ctypes.c_bool}


@functools.cache
def _announce() -> None:
    print("hmm-engine: compiling kernels for this machine; this happens once.", file=sys.stderr, flush=True)


class Kernel:
    def __init__(self, function: Callable[..., Any], origin: Any = None, **options: Any) -> None:
        functools.update_wrapper(self, function)
        self._function, self._origin, self._options = function, origin or function, options

    def copied(self) -> Any:
        """As an `inline` helper."""
        return inline(self._function)

    def host(self, function: Callable[..., Any], variant: str) -> "Kernel":
        """A kernel of a function that holds a copy of this one, and so is named and cached along with it."""
        function.__module__ = self._function.__module__
        function.__name__ = function.__qualname__ = f"{self._function.__name__}_in_{function.__name__}_{variant}"
        return Kernel(function, self._function)

    @functools.cached_property
    def _numba_type_(self) -> FunctionType:
        hints = {name: numba_type(hint) for name, hint in get_type_hints(self._function, include_extras=True).items()}
        symbol = f"{self._function.__module__}.{self._function.__name__}"
        return FunctionType(hints.pop("return")(*hints.values()), symbol)

    @property
    def address(self) -> int:
        """Where the machine code lies. The first call loads or compiles it, after all that it calls."""
        if "_address" not in self.__dict__:
            require_compiler()
            with global_compiler_lock:
                self._address: int = self.__dict__.get("_address") or self._compile()
        return self._address

    def _compile(self) -> int:
        for callee in _callees(self._function):
            _ = callee.address
        with numba_internals():
            return self._machine_code()

    def _machine_code(self) -> int:
        signature = self._numba_type_.signature
        self._dispatcher = dispatcher = njit(**_OPTIONS, **self._options)(self._function)
        cache = Cache(self._origin, self._function.__name__, dispatcher.targetctx)
        compiled = cache.load()
        if compiled is None:
            leave_if_abandoned()
            _announce()
            dispatcher.compile(signature)
            compiled = dispatcher.overloads[signature.args]
            cache.save(compiled)
        self._library = compiled.library  # owns the machine code
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        llvmlite.binding.add_symbol(self._numba_type_.symbol, address)
        return address

    @functools.cached_property
    def _from_python(self) -> Any:
        words: list[Any] = [ctypes.c_void_p, ctypes.c_void_p]  # Numba's convention: the result, then any exception
        for kind in self._numba_type_.signature.args:
            words += [_C_TYPES.get(kind, ctypes.c_int64)] * (kind.ndim + 1 if isinstance(kind, ViewType) else 1)
        return ctypes.CFUNCTYPE(ctypes.c_int, *words)(self.address)

    def __call__(self, *arguments: Any) -> Any:
        signature = self._numba_type_.signature
        words: list[Any] = []
        for kind, value in zip(signature.args, arguments, strict=True):
            if type(kind) is ViewType:
                words += kind.words(value)
            elif type(kind) is RecordType and getattr(value, "record", type(value)) is not kind.record:
                raise TypeError(f"Expected a {kind}, got {type(value).__name__}")
            else:
                words.append(value.address if type(kind) is RecordType else value)
        result = _C_TYPES.get(signature.return_type, ctypes.c_int64)()
        if self._from_python(ctypes.byref(result), ctypes.byref(ctypes.c_void_p()), *words) > 0:
            raise IndexError(f"{self._numba_type_.symbol} went out of bounds")  # only under NUMBA_BOUNDSCHECK=1
        return None if signature.return_type == types.none else result.value


def _callees(function: Any) -> Iterator[Kernel | Foreign]:
    names = {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}
    for value in [*map(function.__globals__.get, names), *(cell.cell_contents for cell in function.__closure__ or ())]:
        if isinstance(value, Kernel | Foreign):
            yield value
        elif is_jitted(value):
            yield from _callees(value.py_func)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function on its own. Python may call it, unless it takes or returns single `Lanes`."""
    return cast(Callable[Arguments, Result], Kernel(function))


def summing_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return cast(Callable[Arguments, Result], Kernel(function, fastmath={"reassoc", "contract"}))


def parallel_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel with a `prange` loop. It takes numbers alone."""
    return cast(Callable[Arguments, Result], Kernel(function, parallel=True))


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A small helper, copied into each kernel that calls it."""
    return cast(Callable[Arguments, Result], njit(forceinline=True, **_OPTIONS)(function))


@lower_constant(FunctionType)
def _constant(context: Any, builder: Any, kind: FunctionType, value: Kernel) -> Any:
    return WORD.as_pointer()(None)  # called by symbol: an address would not survive the disk cache


@lower_builtin(FunctionType, FunctionType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind = call.args[0]
    result, arguments = kind.signature.return_type, kind.signature.args
    shape = context.call_conv.get_function_type(result, arguments)
    if kind.symbol:
        target = cgutils.get_or_insert_function(builder.module, shape, kind.symbol)
    else:
        target = builder.bitcast(values[0], shape.as_pointer())
    status, value = context.call_conv.call_function(builder, target, result, arguments, values[1:])
    if config.BOUNDSCHECK:
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
    return value
