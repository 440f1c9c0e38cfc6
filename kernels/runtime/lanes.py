"""`Lanes`: LLVM's <16 x double> as a Numba type, so that vector code reads like scalar code.

Numbers mix freely with lanes. Comparing gives a mask, for `where` and `any_lane`. Multiplications may fuse with
additions; no other fast-math liberty is taken, so NaN and infinity keep their meaning.
"""

import functools
import operator
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 16
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)


class VectorType(types.Type):
    """The type of lanes, and of the masks that comparing them gives."""


lanes_type, mask_type = VectorType("lanes"), VectorType("mask")
Lanes = Annotated[Any, lanes_type]


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, VECTOR if kind == lanes_type else ir.VectorType(ir.IntType(1), WIDTH))


def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """The LLVM vector for lanes, or for a number repeated in every lane."""
    if isinstance(kind, VectorType):
        return value
    first = builder.insert_element(VECTOR(ir.Undefined), context.cast(builder, value, kind, types.float64), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def define(name: Any, result: Any, build: Callable[..., Any]) -> Any:
    """Teach Numba an operator or function of lanes. `build(builder, *vectors)` emits its LLVM code."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(as_vector(context, builder, *pair) for pair in zip(values, signature.args)))

    def generic(_: Any, kinds: Any, keywords: Any) -> Any:
        return result(*map(types.unliteral, kinds)) if any(isinstance(k, VectorType) for k in kinds) else None

    infer_global(name, types.Function(type("LanesTemplate", (AbstractTemplate,), {"key": name, "generic": generic})))
    lower_builtin(name, VectorType, types.VarArg(types.Any))(lower)
    lower_builtin(name, types.Number, VectorType)(lower)
    return name


def function(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorator form of `define`, for a function that exists in compiled code only."""
    return lambda build: define(build, result, build)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), vectors)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    define(getattr(operator, _name), lanes_type, _arithmetic(_instruction))
    define(getattr(operator, "i" + _name), lanes_type, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    define(getattr(operator, _name), mask_type, _comparison(_symbol))
define(operator.ne, mask_type, lambda builder, a, b: builder.fcmp_unordered("!=", a, b))
define(operator.and_, mask_type, lambda builder, a, b: builder.and_(a, b))
define(operator.or_, mask_type, lambda builder, a, b: builder.or_(a, b))
define(operator.neg, lanes_type, lambda builder, a: builder.fsub(VECTOR([-0.0] * WIDTH), a))
define(abs, lanes_type, lambda builder, a: _llvm(builder, "fabs", a))


@function(lanes_type)
def where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(mask, chosen, otherwise)


@function(lanes_type)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The larger of each pair; `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@function(lanes_type)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """The smaller of each pair; `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@function(types.boolean)
def any_lane(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _by_halves(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        picks = [ir.VectorType(_INDEX, half)(list(range(first, first + half))) for first in (0, half)]
        vector = combine(*(builder.shuffle_vector(vector, vector, pick) for pick in picks))
    return builder.extract_element(vector, _INDEX(0))


@function(types.float64)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves: the order is the same on every processor."""
    return _by_halves(builder, vector, builder.fadd)


@function(types.float64)
def largest(builder: Any, vector: Any) -> Any:
    return _by_halves(builder, vector, functools.partial(maximum, builder))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return lanes_type(types.float64), lambda context, builder, _, args: as_vector(
        context, builder, args[0], types.float64
    )
