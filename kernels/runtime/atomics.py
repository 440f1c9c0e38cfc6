"""Sequentially consistent access to an item of a grid of integers, for counters that threads share."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from .grids import locate


@intrinsic
def atomic_add(_: Any, grid: Any, index: Any, amount: Any) -> Any:
    """Add to grid[index], and return what it held before."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", locate(context, builder, signature.args, values)[0], values[2], "seq_cst")

    return types.int64(grid, types.int64, types.int64), build


@intrinsic
def atomic_write(_: Any, grid: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("xchg", locate(context, builder, signature.args, values)[0], values[2], "seq_cst")

    return types.int64(grid, types.int64, types.int64), build


@intrinsic
def atomic_read(_: Any, grid: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(locate(context, builder, signature.args, values)[0], "seq_cst", 8)

    return types.int64(grid, types.int64), build
