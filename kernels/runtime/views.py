"""Views: bare views of contiguous NumPy arrays, whose items may be lanes or records.

A view takes `len`, whole-number indices and a slice of its first axis. Indices never count from the end, and are
checked only under NUMBA_BOUNDSCHECK=1. In Python, a view of lanes is an array with a last axis of WIDTH.
"""

import math
import operator
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from .lanes import VECTOR, WIDTH, as_vector, lanes_type

WORD = ir.IntType(64)


class ViewType(types.Type):
    def __init__(self, item: Any, ndim: int) -> None:
        self.item, self.ndim = item, ndim
        self.dtype = np.dtype(np.float64 if item in (types.float64, lanes_type) else np.int64)
        self.tail = (WIDTH,) if item == lanes_type else ()
        super().__init__(f"view({item}, {ndim})")

    def words(self, array: NDArray[Any]) -> tuple[int, ...]:
        """The address and shape of an array, which must have this view's dtype and layout."""
        fits = array.ndim == self.ndim + len(self.tail) and array.shape[self.ndim :] == self.tail
        if not (fits and array.dtype == self.dtype and array.flags.c_contiguous):
            raise TypeError(f"Expected a contiguous {self}, got {array.dtype} of shape {array.shape}")
        return (array.ctypes.data, *array.shape[: self.ndim])


Floats = Annotated[NDArray[Any], ViewType(types.float64, 1)]
FloatMatrix = Annotated[NDArray[Any], ViewType(types.float64, 2)]
Ints = Annotated[NDArray[Any], ViewType(types.int64, 1)]
IntMatrix = Annotated[NDArray[Any], ViewType(types.int64, 2)]
LaneRow = Annotated[NDArray[Any], ViewType(lanes_type, 1)]
LaneMatrix = Annotated[NDArray[Any], ViewType(lanes_type, 2)]
LaneCube = Annotated[NDArray[Any], ViewType(lanes_type, 3)]


def lane_zeros(*shape: int) -> NDArray[Any]:
    """A view of lanes that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * WIDTH
    memory = np.zeros(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size].reshape(*shape, WIDTH)


@register_model(ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: ViewType) -> None:
        axes = [(f"axis{axis}", types.int64) for axis in range(kind.ndim)]
        super().__init__(manager, kind, [("data", types.CPointer(kind.item)), *axes])


def _indices(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _indexed(view: ViewType, index: Any) -> Any:
    """The type of view[index]."""
    if isinstance(index, types.SliceType):
        return view
    if not all(isinstance(kind, types.Integer) for kind in _indices(index)):
        return None
    left = view.ndim - len(_indices(index))
    return ViewType(view.item, left) if left else view.item


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, kinds: Any, _: Any) -> Any:
        result = isinstance(kinds[0], ViewType) and _indexed(*kinds)
        return result(*kinds) if isinstance(result, types.Type) else None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, kinds: Any, _: Any) -> Any:
        view = kinds[0]
        return types.none(*kinds) if isinstance(view, ViewType) and _indexed(view, kinds[1]) == view.item else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, kinds: Any, _: Any) -> Any:
        return types.int64(*kinds) if isinstance(kinds[0], ViewType) else None


def align_stack(function: Any) -> None:
    """Or spilled lanes straddle cache lines, at a cost of up to a fifth. Whatever spills reads lanes or a record."""
    function.attributes.alignstack = 64
    function.attributes.add("nounwind")  # llvmlite prints the alignment only beside another attribute


def locate(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, list[Any]]:
    """The pointer to view[index], and the shape of what lies there."""
    data, *shape = cgutils.unpack_tuple(builder, values[0], kinds[0].ndim + 1)
    if isinstance(kinds[1], types.SliceType):
        span = context.make_helper(builder, kinds[1], values[1])
        stop = builder.select(builder.icmp_signed("<", span.stop, shape[0]), span.stop, shape[0])
        indices, left = [span.start], [builder.sub(stop, span.start), *shape[1:]]
    else:
        given = cgutils.unpack_tuple(builder, values[1]) if isinstance(kinds[1], types.BaseTuple) else [values[1]]
        indices = [context.cast(builder, *pair, types.int64) for pair in zip(given, _indices(kinds[1]))]
        left = shape[len(indices) :]
        for index, size in zip(indices, shape) if config.BOUNDSCHECK else ():
            cgutils.do_boundscheck(context, builder, index, size)
    offset = indices[0]
    for axis in range(1, len(shape)):
        offset = builder.add(builder.mul(offset, shape[axis]), indices[axis] if axis < len(indices) else WORD(0))
    return builder.gep(data, [offset], inbounds=True), left


@lower_builtin(operator.getitem, ViewType, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer, shape = locate(context, builder, signature.args, values)
    if signature.args[0].item == lanes_type:
        align_stack(builder.function)
    return cgutils.pack_struct(builder, [pointer, *shape]) if shape else builder.load(pointer, align=8)


@lower_builtin(operator.setitem, ViewType, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view, _, given = signature.args
    if view.item == lanes_type:
        value = as_vector(context, builder, values[2], given)
    else:
        value = context.cast(builder, values[2], given, view.item)
    builder.store(value, locate(context, builder, signature.args, values)[0], align=8)
    return context.get_dummy_value()


@lower_builtin(len, ViewType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@intrinsic
def apart(_: Any, view: Any) -> Any:
    """The same memory as a view of lanes, seen as numbers: the lane is a last index."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, *shape = cgutils.unpack_tuple(builder, values[0], view.ndim + 1)
        return cgutils.pack_struct(builder, [builder.bitcast(data, ir.DoubleType().as_pointer()), *shape, WORD(WIDTH)])

    return ViewType(types.float64, view.ndim + 1)(view), build


@intrinsic
def together(_: Any, view: Any) -> Any:
    """The same memory as a row of numbers, seen as a row of lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, size = cgutils.unpack_tuple(builder, values[0], 2)
        lanes = builder.bitcast(data, VECTOR.as_pointer())
        return cgutils.pack_struct(builder, [lanes, builder.sdiv(size, WORD(WIDTH))])

    return ViewType(lanes_type, 1)(view), build


@intrinsic
def registers(_: Any) -> Any:
    """A local row of 16 lanes, not yet set. If every index is a constant once loops unroll, it needs no memory."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = cgutils.alloca_once(builder, ir.ArrayType(VECTOR, 16), zfill=False)
        return cgutils.pack_struct(builder, [builder.bitcast(row, VECTOR.as_pointer()), WORD(16)])

    return ViewType(lanes_type, 1)(), build
