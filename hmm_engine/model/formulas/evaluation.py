"""Computing a variable from its tree. Missingness is judged on the raw columns, apart from the values."""

import ast
import json
from typing import Any

import numpy as np

from ...arrays import Array, Mask
from ...data.columns import Factor, level_name, match, to_factor
from ...data.times import DATE_PARTS
from ...errors import DataError, ModelError
from .source import Source, missing
from .syntax import TRANSFORMS, Variable, function_of, lag_of, options_of

OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


class Evaluation:
    """One variable on one source. `learnt` is what its transforms know, as JSON; None lets them learn it here.

    `constant_pi` says whether pi is the number; None leaves that to whether the data have such a column.
    """

    def __init__(self, variable: Variable, source: Source, learnt: str | None, constant_pi: bool | None = None) -> None:
        if constant_pi is None and variable.may_use_pi:
            constant_pi = "pi" not in source.panel.columns
        walk = Walk(variable.name, source, learnt, constant_pi)
        self.value, absent = walk.value_of(variable.tree, 0)
        if np.ndim(absent) == 0:
            raise ModelError(f"The term {variable.name} uses no column.")
        self.missing: Mask = absent
        self.constant_pi = constant_pi
        self.learnt = json.dumps(walk.states, default=lambda value: value.tolist()) if walk.states else ""


class Walk:
    """One walk down the tree of the variable called `name`. Its transforms keep what they know in `states`."""

    def __init__(self, name: str, source: Source, learnt: str | None, constant_pi: bool | None) -> None:
        self.name, self.source, self.constant_pi = name, source, constant_pi
        self.states: list[dict[str, Any]] = json.loads(learnt) if learnt else []
        self._used = 0

    def value_of(self, node: ast.expr, back: int) -> tuple[Any, Any]:
        """The value of a tree some occasions back, and where it is missing."""
        with np.errstate(all="ignore"):
            return self._visit(node, back)

    def _visit(self, node: ast.expr, back: int) -> tuple[Any, Any]:
        match node:
            case ast.Name(id="pi") if self.constant_pi:
                return np.float64(np.pi), np.False_
            case ast.Name():
                column = self.source.column(node.id, back)
                return column, missing(column)
            case ast.Constant(value=str()):
                return node.value, np.False_
            case ast.Constant(value=int() | float() as number):
                return np.float64(number), np.False_
            case ast.BinOp():
                return self._operate(node.op, back, node.left, node.right)
            case ast.UnaryOp():
                return self._operate(node.op, back, node.operand)
            case ast.Compare():
                return self._operate(node.ops[0], back, node.left, node.comparators[0])
        assert isinstance(node, ast.Call)
        function, options = function_of(node), options_of(node)
        if function in DATE_PARTS:
            column = self.source.column(ast.unparse(node.args[0]), back, function)
            return column, missing(column)
        value, absent = self._visit(node.args[0], back + lag_of(node))
        if np.ndim(absent) == 0:
            return (
                value if function in ("I", "C", "lag") else getattr(np, function, abs)(self._numbers(value))
            ), absent
        if function == "lag":
            return self._filled(value, absent, options["fill"], back, lag_of(node)) if options else (value, absent)
        if function == "C":
            cells = value if isinstance(value, Factor) else np.where(absent, np.nan, self._numbers(value))
            return to_factor(cells, self.name, self.source.where), absent
        if function in TRANSFORMS:
            return self._transform(function, self._numbers(value), absent, options), absent
        return (value if function == "I" else getattr(np, function)(self._numbers(value))), absent

    def _operate(self, operator: ast.AST, back: int, *operands: ast.expr) -> tuple[Any, Any]:
        values, absences = zip(*(self._visit(operand, back) for operand in operands))
        absent = absences[0] | absences[-1]
        factors = [value for value in values if isinstance(value, Factor)]
        texts = [value for value in values if isinstance(value, str)]
        if factors and texts and isinstance(operator, ast.Eq | ast.NotEq):
            same = np.array([*(level_name(level) == texts[0] for level in factors[0].levels), False])[factors[0].codes]
            return (same == isinstance(operator, ast.Eq)).astype(float), absent
        return OPERATORS[type(operator)](*map(self._numbers, values)).astype(float), absent

    def _numbers(self, value: Any) -> Array:
        if isinstance(value, Factor) and value.numeric:
            return value.numbers()
        if isinstance(value, Factor | str) or np.ndim(value) > 1:
            kind = "several columns" if isinstance(value, np.ndarray) else "text"
            raise DataError(f"The term {self.name} does arithmetic on {kind}.{getattr(value, 'on_codes', '')}")
        return value

    def _filled(self, value: Any, absent: Mask, fill: Any, back: int, lag: int) -> tuple[Any, Mask]:
        first = (self.source.positions >= back) & (self.source.positions < back + lag)
        if isinstance(value, Factor):
            level = Factor(np.zeros(1, np.int32), (fill,))
            code = match(level, value.levels, self.name, lambda _: "fill=").codes[0]
            return Factor(np.where(first, code, value.codes), value.levels, value.declared), absent & ~first
        if isinstance(fill, str):
            raise ModelError(f"The fill of {self.name} must be a number, not {fill!r}.")
        return np.where(first, float(fill), value), absent & ~first

    def _transform(self, function: str, values: Array, absent: Mask, options: dict[str, Any]) -> Array:
        from formulaic.transforms import TRANSFORMS as implementations

        if self._used == len(self.states):
            self.states.append({})
        state, self._used = self.states[self._used], self._used + 1
        for name in ("alpha", "norms2") if function == "poly" and state else ():
            state[name] = {int(degree): value for degree, value in state[name].items()}  # JSON made the keys text
        if function == "cr" and state:
            state["constraints"] = np.array(state["constraints"])  # and this array a list
        if function in ("bs", "cr"):
            options = options | {"extrapolation": "extend"} | ({"constraints": "center"} if function == "cr" else {})
        usable = ~absent & np.isfinite(values)
        try:
            observed = usable & self.source.given
            if function == "bs" and not state and usable.any():
                options = _with_knots(options, values[observed if observed.any() else usable])
            if not state and observed.any() and (observed != usable).any():
                implementations[function](values[observed], _state=state, **options)
            result = implementations[function](values[usable], _state=state, **options) if usable.any() else np.empty(0)
        except (ValueError, TypeError, IndexError) as error:
            raise DataError(f"The term {self.name} cannot be computed: {error}") from None
        result = getattr(result, "__wrapped__", result)
        block = np.array([*result.values()]) if isinstance(result, dict) else np.asarray(result, float).T
        full = np.full((*block.shape[:-1], len(values)), np.nan)
        full[..., usable] = block
        return full


def _with_knots(options: dict[str, Any], values: Array) -> dict[str, Any]:
    """The options of a B-spline, with its knots in order and strictly inside the range of the values."""
    low, high, degree = values.min(), values.max(), options.get("degree", 3)
    if "knots" in options:
        if outside := [knot for knot in options["knots"] if not low < knot < high]:
            raise ValueError(f"the knot {outside[0]} is not inside the range of the data, {low:g} to {high:g}.")
        return options | {"knots": sorted(options["knots"])}
    shares = np.linspace(0, 1, max(options.get("df", 0) - degree, 0) + 2)[1:-1]
    knots = np.quantile(values, shares)
    if not len(knots) or (low < knots[0] and knots[-1] < high and np.unique_counts(knots).counts.max() <= degree + 1):
        return options
    # A floor, a ceiling or a heap holds several quantiles, so take those of the distinct values.
    knots = np.quantile(np.unique(values), shares)
    return {name: value for name, value in options.items() if name != "df"} | {"knots": knots.tolist()}
