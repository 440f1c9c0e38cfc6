"""Constraints as text: parsed into linear relations, never evaluated, then matched to parameter names."""

import ast
import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import ModelError, suggestion
from .formulas.syntax import spelling
from .marks import in_each_class

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TIME = re.compile(r"@(\*|`[^`]*`|\d{4}-\d\d(-\d\d)?(T[\d:]+)?|-?[\w.]+)")
_STAR = re.compile(r"(?<=[\[(,|=])\*(?=[\]),|])|(?<=@)\*$")
_ZERO = re.compile(r"(transition\[\d+, ?\d+\]) ?= ?0")
_LONGEST = 20_000
_CONSTANT = ""


class Relation(NamedTuple):
    """Σ coefficient × parameter = target, or ≤ target. Parameters are names as typed, or places in θ."""

    terms: Mapping
    target: float
    equality: bool
    text: str


def parse_constraint(text: str) -> tuple[Relation, ...]:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise ModelError(f"A constraint is a string such as 'y[0,2] = 0', not {text!r:.80}.")
    return _parse(text)


@functools.lru_cache(maxsize=32_768)
def _parse(text: str) -> tuple[Relation, ...]:
    if zero := _ZERO.fullmatch(text):  # a sparse chain may have thousands
        return (Relation({zero[1]: 1.0}, 0.0, True, text),)
    arithmetic, names = _set_names_aside(text)
    try:
        tree = ast.parse(re.sub(r"(?<![<>=!])=(?!=)", "==", arithmetic).strip(), mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise SyntaxError
        forms = [_linear(side, names, text) for side in (tree.left, *tree.comparators)]
    except (SyntaxError, RecursionError, ZeroDivisionError):
        raise ModelError(
            f"The constraint {text!r} cannot be read. Write two linear expressions joined by =, <= or >=, and put "
            "backticks around an odd name."
        ) from None
    relations = []
    for left, operator, right in zip(forms, tree.ops, forms[1:]):
        if not isinstance(operator, ast.Eq | ast.LtE | ast.GtE):
            raise ModelError(f"The constraint {text!r} must use =, <= or >=. A strict inequality has no maximum.")
        terms = _sum(right, left, -1) if isinstance(operator, ast.GtE) else _sum(left, right, -1)
        target = -terms.pop(_CONSTANT, 0.0)
        if not terms or not all(map(math.isfinite, [target, *terms.values()])):
            raise ModelError(f"The constraint {text!r} must name a parameter, and keep to finite numbers.")
        relations.append(Relation(terms, target, isinstance(operator, ast.Eq), text))
    return tuple(relations)


def _set_names_aside(text: str) -> tuple[str, dict[str, str]]:
    """The text with each parameter's name swapped for a Python identifier, and the names that those stand for."""
    pieces, names, at = [], dict[str, str](), 0
    while at < len(text):
        if number := _NUMBER.match(text, at):
            pieces.append(repr(float(number[0])) if math.isfinite(float(number[0])) else "1e999")
            at = number.end()
        elif text[at].isalpha() or text[at] in "_`":
            end = _end_of_name(text, at)
            pieces.append(alias := f" p{len(names)} ")
            names[alias.strip()], at = text[at:end].replace("`", ""), end
        else:
            pieces.append({"≤": "<=", "≥": ">=", "−": "-", "\n": " ", "#": "?"}.get(text[at], text[at]))
            at += 1
    return "".join(pieces), names


def _end_of_name(text: str, at: int) -> int:
    depth, quoted = 0, False
    while at < len(text):
        letter = text[at]
        if letter == "`":
            quoted = not quoted
        elif not quoted and letter in "[(":
            depth += 1
        elif not quoted and depth and letter in "])":
            depth -= 1
        elif not (quoted or depth or letter.isalnum() or letter in "_.:"):
            time = _TIME.match(text, at)
            return time.end() if time else at
        at += 1
    return at


def as_typed(name: str) -> str:
    """A parameter's name as a constraint reads it."""
    name = name.replace("`", "")
    return name if name[0].isalpha() and _end_of_name(f"{name} ", 0) == len(name) else f"`{name}`"


def _sum(a: Mapping[str, float], b: Mapping[str, float], factor: float) -> dict[str, float]:
    return {name: a.get(name, 0.0) + factor * b.get(name, 0.0) for name in {**a, **b}}


def _linear(node: ast.expr, names: Mapping[str, str], text: str) -> dict[str, float]:
    match node:
        case ast.Name() if node.id in names:
            return {names[node.id]: 1.0}
        case ast.Constant(value=float() as number):
            return {_CONSTANT: number}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            return _sum({}, _linear(node.operand, names, text), -1 if isinstance(node.op, ast.USub) else 1)
        case ast.BinOp():
            left, right = _linear(node.left, names, text), _linear(node.right, names, text)
            if isinstance(node.op, ast.Add | ast.Sub):
                return _sum(left, right, 1 if isinstance(node.op, ast.Add) else -1)
            if isinstance(node.op, ast.Mult) and set(left) == {_CONSTANT}:
                return _sum({}, right, left[_CONSTANT])
            if isinstance(node.op, ast.Mult | ast.Div) and set(right) == {_CONSTANT}:
                return _sum({}, left, right[_CONSTANT] if isinstance(node.op, ast.Mult) else 1 / right[_CONSTANT])
            raise ModelError(f"The constraint {text!r} is not linear in the parameters.")
    raise SyntaxError


class Vocabulary:
    """Parameter names, found however they are spaced or quoted, or by a pattern in which * means each."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact = {name: place for place, name in enumerate(names)}

    @functools.cached_property
    def _spelt(self) -> dict[str, int]:
        return {spelling(name): place for place, name in enumerate(self.names)}

    def place(self, name: str) -> int | None:
        return self.exact[name] if name in self.exact else self._spelt.get(spelling(name))

    def matches(self, name: str) -> dict[tuple[str, ...], int]:
        """Places by what the stars stand for. A name without its time, its condition or its class means each."""
        if (place := self.place(name)) is not None:
            return {(): place}
        name = spelling(name)
        wider = re.sub(r"^(initial\[[^\]|]*)\|class", r"\1|*,class", re.sub(r"^(initial\[[^\]|]*)\]", r"\1|*]", name))
        wider = f"{name}@*" if name.startswith("transition[") else wider
        for pattern in (name, *in_each_class(name), wider, *in_each_class(wider)):
            expression = re.compile(r"([^\[\]]+?)".join(map(re.escape, _STAR.split(pattern))))
            found = ((expression.fullmatch(spelt), place) for spelt, place in self._spelt.items())
            if places := {match.groups(): place for match, place in found if match}:
                return places
        return {}

    def resolve(self, relation: Relation) -> Iterator[Relation]:
        """One relation in places for each thing that the stars stand for. Starred names are paired up."""
        found = {name: self.matches(name) for name in relation.terms}
        for name, places in found.items():
            if not places:
                hint = suggestion(name, self.names)
                raise ModelError(f"The constraint {relation.text!r} names {name!r}, which is not a parameter.{hint}")
        starred = [places for places in found.values() if () not in places]
        if any(places.keys() != starred[0].keys() for places in starred):
            raise ModelError(f"The stars in the constraint {relation.text!r} do not run over the same indices.")
        for key in starred[0] if starred else [()]:
            terms: dict[int, float] = {}
            for name, coefficient in relation.terms.items():
                place = found[name][() if () in found[name] else key]
                terms[place] = terms.get(place, 0.0) + coefficient
            sizes = [abs(each) for each in terms.values() if abs(each) > 1e-15]
            if sizes and max(sizes) > 1e8 * min(sizes):  # the smaller would be taken for rounding error
                raise ModelError(
                    f"The coefficients in the constraint {relation.text!r} differ by a factor of over 1e8. Rescale "
                    "the covariates."
                )
            yield relation._replace(terms=terms)


class Forms:
    """Relations in places as linear forms, each scaled to a largest coefficient of 1. Only their terms are kept."""

    def __init__(self, relations: Sequence[Relation]) -> None:
        scales = np.array([max(map(abs, each.terms.values())) or 1.0 for each in relations])
        self._rows = np.array([row for row, each in enumerate(relations) for _ in each.terms], np.int64)
        self._places = np.array([place for each in relations for place in each.terms], np.int64)
        self._factors = np.array([value for each in relations for value in each.terms.values()]) / scales[self._rows]
        self.targets = np.array([each.target for each in relations]) / scales
        self.equality = np.array([each.equality for each in relations], bool)

    def dense(self, size: int) -> Array:
        matrix = np.zeros((len(self.targets), size))
        matrix[self._rows, self._places] = self._factors
        return matrix

    def sparse(self, size: int) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self._factors, (self._rows, self._places)), shape=(len(self.targets), size))

    def at(self, theta: Array) -> Array:
        return np.bincount(self._rows, self._factors * theta[self._places])

    def size(self, theta: Array) -> Array:
        """The sum of the magnitudes of each relation's terms, which sets its rounding error."""
        return np.bincount(self._rows, np.abs(self._factors * theta[self._places])) + np.abs(self.targets)

    def excess(self, theta: Array) -> Array:
        """By how much each relation is broken."""
        gaps = self.at(theta) - self.targets
        return np.where(self.equality, np.abs(gaps), gaps)
