"""Sequentially consistent access to an item of a view of integers, for counters that threads share."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from .views import locate


@intrinsic
def atomic_add(_: Any, view: Any, index: Any, amount: Any) -> Any:
    """Add to view[index], and return what it held before."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", locate(context, builder, signature.args, values)[0], values[2], "seq_cst")

    return types.int64(view, types.int64, types.int64), build


@intrinsic
def atomic_write(_: Any, view: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("xchg", locate(context, builder, signature.args, values)[0], values[2], "seq_cst")

    return types.int64(view, types.int64, types.int64), build


@intrinsic
def atomic_read(_: Any, view: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(locate(context, builder, signature.args, values)[0], "seq_cst", 8)

    return types.int64(view, types.int64), build
