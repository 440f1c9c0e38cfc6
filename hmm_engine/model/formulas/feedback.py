"""The columns of designs that depend on lagged responses, as a program that a kernel can run at each occasion."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...data.columns import Factor
from .design import Design
from .evaluation import OPERATORS, Walk
from .source import Column, Source
from .syntax import ELEMENTWISE, function_of, lag_of, reads_of


class Instruction(NamedTuple):
    word: str  # of `hmm_kernels.feedback`
    number: int = 0
    back: int = 0


class _Inexpressible(Exception):
    pass


class Feedback:
    """Steps for a stack machine, with the `numbers` and the columns of `inputs` that they refer to.

    `lags` has the number of each lagged response and, if it has levels, all of them as `lag` sees them. The program is
    `complete` unless a column needs more than arithmetic on a lagged number, as its spline does.
    """

    def __init__(self, lags: Mapping[str, tuple[int, Column | None]]) -> None:
        self._lags, self.complete = lags, True
        self.steps: list[Instruction] = []
        self.numbers: list[float] = []
        self.inputs: list[Array] = []

    def add(self, design: Design, source: Source, first: int) -> None:
        """Compute those of a design's columns that change with a lag. The design starts at column `first`."""
        variables = design.formula.variables
        columns = (multipliers for term in design.columns for multipliers in term)
        for column, multipliers in enumerate(columns, first):
            own = [variables[number] for number, _, _ in multipliers]
            if not (backs := {back for variable in own for back in self._lags_in(variable.tree, 0)}):
                continue
            try:
                if len(backs) > 1 and any(lag_of(call) and call.keywords for each in own for call in each.calls()):
                    raise _Inexpressible  # one lag may still be filled when another has been drawn
                steps = [
                    step for number, code, _ in multipliers for step in self._variable(design, number, code, source)
                ]
            except _Inexpressible:
                self.complete = False
                continue
            self.steps += [
                *steps,
                *[Instruction("multiply")] * (len(multipliers) - 1),
                Instruction("store", column, min(backs)),
            ]

    def _lags_in(self, node: ast.expr, back: int) -> set[int]:
        return {further for name, further in reads_of(node, back) if name in self._lags}

    def _level_by_level(self, node: ast.expr, back: int, source: Source) -> tuple[Instruction, Source] | None:
        """If all that a tree reads is one lag of a response with levels: that, and a row for each level."""
        (name, further), *others = set(reads_of(node, back))
        number, levels = self._lags.get(name, (0, None))
        if others or levels is None:
            return None
        rows = replace(source, rows=np.zeros(len(levels), np.int64), previous={(name, further): levels}, alone=True)
        return Instruction("previous", number, further), rows

    def _variable(self, design: Design, number: int, code: int, source: Source) -> list[Instruction]:
        assert design.learnt is not None
        variable, known = design.formula.variables[number], design.learnt[number]
        if not self._lags_in(variable.tree, 0):
            return self._input(design.values_of(number, source)[code])
        if by_level := self._level_by_level(variable.tree, 0, source):
            return self._table(by_level[0], design.values_of(number, by_level[1])[code])
        if known.levels or variable.learns:
            raise _Inexpressible
        return self._tree(variable.tree, 0, Walk(variable.name, source, None, known.constant_pi))

    def _tree(self, node: ast.expr, back: int, walk: Walk) -> list[Instruction]:
        def numbers(rows: Source) -> Array:
            value, absent = Walk(walk.name, rows, None, walk.constant_pi).value_of(node, back)
            if isinstance(value, str) or (isinstance(value, Factor) and not value.numeric):
                raise _Inexpressible
            return np.where(absent, np.nan, value.numbers() if isinstance(value, Factor) else value)

        def operated(operator: ast.AST, *operands: ast.expr) -> list[Instruction]:
            steps = [step for each in operands for step in self._tree(each, back, walk)]
            return (
                steps if isinstance(operator, ast.UAdd) else [*steps, Instruction(OPERATORS[type(operator)].__name__)]
            )

        if not self._lags_in(node, back):
            return self._input(numbers(walk.source))
        if by_level := self._level_by_level(node, back, walk.source):
            return self._table(by_level[0], numbers(by_level[1]))
        match node:
            case ast.Name():
                return [Instruction("previous", self._lags[node.id][0], back)]
            case ast.BinOp():
                return operated(node.op, node.left, node.right)
            case ast.UnaryOp():
                return operated(node.op, node.operand)
            case ast.Compare():
                return operated(node.ops[0], node.left, node.comparators[0])
        assert isinstance(node, ast.Call)
        function = function_of(node)
        if function not in (*ELEMENTWISE, "lag"):
            raise _Inexpressible
        steps = self._tree(node.args[0], back + lag_of(node), walk)
        return steps if function in ("I", "lag") else [*steps, Instruction(function)]

    def _input(self, values: Array) -> list[Instruction]:
        if values.ndim == 0:
            self.numbers.append(float(values))
            return [Instruction("constant", len(self.numbers) - 1)]
        self.inputs.append(values)
        return [Instruction("input", len(self.inputs) - 1)]

    def _table(self, previous: Instruction, values: Array) -> list[Instruction]:
        self.numbers += values.tolist()
        return [previous, Instruction("table", len(self.numbers) - len(values))]
