"""Records: frozen dataclasses that compiled code reads through one pointer.

A record keeps its arrays alive and lays its fields out as 64-bit words. Fields are annotated `int`, `bool`,
`float`, a view, another record, `tuple[SomeRecord, ...]`, or a `Callable`, which holds a kernel or None.
"""

import collections.abc
import ctypes
import dataclasses
import functools
import math
import struct
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, cast, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model
from numpy.typing import NDArray

from .views import WORD, ViewType, align_stack

_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64, None: types.none, type(None): types.none}


class RecordType(types.Type):
    def __init__(self, record: type) -> None:
        self.record = record
        super().__init__(f"record({record.__name__})")


class FunctionType(types.Callable):
    """A compiled function that other compiled code calls: by its symbol if it has one, else through a pointer."""

    def __init__(self, signature: Any, symbol: str = "") -> None:
        self.signature, self.symbol = signature, symbol
        super().__init__(f"function({symbol}{signature})")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        matches = len(args) == len(self.signature.args) and all(
            context.can_convert(*pair) is not None for pair in zip(args, self.signature.args)
        )
        return self.signature.replace(recvr=self, args=self.signature.args) if matches else None

    def get_call_signatures(self) -> Any:
        return [self.signature], False

    def get_impl_key(self, signature: Any) -> Any:
        return FunctionType


@register_model(RecordType)
@register_model(FunctionType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


def numba_type(hint: Any) -> Any:
    """The Numba type that a type annotation stands for."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return arguments[1]
    if origin is collections.abc.Callable:
        return FunctionType(numba_type(arguments[1])(*map(numba_type, arguments[0])))
    if origin is tuple:
        return ViewType(numba_type(arguments[0]), 1)
    return _SCALARS[hint] if hint in _SCALARS else RecordType(hint)


@functools.cache
def _layout(record: Any) -> tuple[dict[str, tuple[Any, int]], struct.Struct]:
    """Each field's type and first word, and the format of all the words."""
    fields, codes = {}, ""
    for name, hint in get_type_hints(record, include_extras=True).items():
        kind = numba_type(hint)
        fields[name] = kind, len(codes)
        codes += "q" * (kind.ndim + 1) if isinstance(kind, ViewType) else "d" if kind == types.float64 else "q"
    return fields, struct.Struct(codes)


class Runs(NamedTuple):
    """An array cut along its first axis, into runs of any lengths."""

    items: NDArray[Any]
    bounds: NDArray[np.int64]


@dataclasses.dataclass(frozen=True, eq=False)
class Records:
    """Many records of one kind. Where a kernel takes a single record, it gets the first."""

    record: type
    addresses: NDArray[np.int64]
    owner: Any  # keeps alive what the addresses point to

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, chosen: Any) -> "Records":
        return Records(self.record, self.addresses[chosen], self.owner)

    @property
    def address(self) -> int:
        return int(self.addresses[0])

    @staticmethod
    def join(parts: Sequence["Records"]) -> "Records":
        return Records(parts[0].record, np.concatenate([part.addresses for part in parts]), parts)


@dataclass_transform(frozen_default=True)
class Record:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        fields, packer = _layout(cast(Any, type(self)))
        words: list[Any] = []
        kept: list[Any] = []
        for name, (kind, _) in fields.items():
            value = self.__dict__[name]
            if type(kind) is ViewType:
                if type(value) is tuple:
                    value = np.array([record.address for record in value], np.int64)
                    kept.append(value)
                words += kind.words(value.addresses if type(value) is Records else value)
            elif type(kind) in (RecordType, FunctionType):
                words.append(0 if value is None else value.address)
            else:
                words.append(value)
        self.__dict__["_memory"] = ctypes.create_string_buffer(packer.pack(*words)), kept

    @classmethod
    def many(cls, count: int, **values: Any) -> Records:
        """`count` records, without a loop over them.

        Each gets its own row of an array, its own run of `Runs` and its own of `Records`. A single one serves all.
        """
        fields, packer = _layout(cast(Any, cls))
        words = np.empty((count, packer.size // 8), np.int64)
        for name, (kind, first) in fields.items():
            value = values[name]
            if type(value) is Runs:
                address, _, *shape = kind.words(value.items)
                words[:, first] = address + math.prod(value.items.shape[1:]) * value.items.itemsize * value.bounds[:-1]
                words[:, first + 1] = np.diff(value.bounds)
                words[:, first + 2 : first + 1 + kind.ndim] = shape
            elif type(kind) is ViewType:
                address, *shape = kind.words(value[0])
                words[:, first] = address + value.strides[0] * np.arange(len(value))
                words[:, first + 1 : first + 1 + kind.ndim] = shape
            elif type(kind) is RecordType:
                words[:, first] = value.addresses if type(value) is Records else value.address
            else:
                words.view(np.float64 if kind == types.float64 else np.int64)[:, first] = value
        return Records(cls, words.ctypes.data + packer.size * np.arange(count), (words, values))

    @property
    def address(self) -> int:
        return ctypes.addressof(self.__dict__["_memory"][0])

    def __reduce__(self) -> Any:
        raise TypeError("A record holds addresses, which mean nothing in another process")


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        return _layout(kind.record)[0][name][0]


@lower_getattr_generic(RecordType)
def _field(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    field, first = _layout(kind.record)[0][name]
    align_stack(builder.function)

    def word(offset: int, stored: Any) -> Any:
        value = builder.load(builder.bitcast(builder.gep(record, [WORD(first + offset)]), stored.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets loops keep it in a register
        return value

    stored = context.get_value_type(field)
    if field == types.boolean:
        return builder.trunc(word(0, WORD), stored)
    if isinstance(stored, ir.LiteralStructType):
        return cgutils.pack_struct(builder, [word(*item) for item in enumerate(stored.elements)])
    return word(0, stored)
