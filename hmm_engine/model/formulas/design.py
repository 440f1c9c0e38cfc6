"""Design matrices, and what they keep from the data that they were first built on."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Mask
from ...checks import listed
from ...data.columns import Factor, Level, level_name, match, to_factor
from ...errors import DataError, ModelError, suggestion
from .evaluation import Evaluation
from .expansion import MAX_COLUMNS
from .source import Source
from .syntax import Formula, Variable, parse

Multiplier = tuple[int, int, str]  # a variable, its level or column, and the label


class Learnt(NamedTuple):
    """How one variable is coded."""

    levels: tuple[Level | None, ...] = ()  # of a factor, the reference first; None there is whichever the data add
    width: int = 1  # of a numeric variable
    transforms: str | None = ""  # see `Evaluation`, for this and the next
    constant_pi: bool | None = None


@dataclass(frozen=True)
class Design:
    """A formula with its coding. `learnt` is None until it has met data.

    The terms `by_state` keep their columns where shared ones are redundant, or a slope would lose its states.
    """

    text: str
    learnt: tuple[Learnt, ...] | None = None
    by_state: tuple[str, ...] = ()

    @cached_property
    def formula(self) -> Formula:
        return parse(self.text)

    @cached_property
    def columns(self) -> list[list[tuple[Multiplier, ...]]]:
        """For each term and each of its columns, the parts that are multiplied."""
        assert self.learnt is not None
        present = {frozenset(), *map(frozenset, self.formula.terms)}
        result: list[list[list[Multiplier]]] = []
        for term in self.formula.terms:
            result.append([])
            for number in term:
                name, (levels, width, *_) = self.formula.variables[number].name, self.learnt[number]
                if levels:  # R's rule: a factor loses its reference level where the term's margin is in the model
                    codes = range(frozenset(term) - {number} in present, len(levels))
                    result[-1].append([(number, code, f"{name}[{levels[code]}]") for code in codes])
                else:
                    result[-1].append([(number, c, f"{name}[{c + 1}]" if width > 1 else name) for c in range(width)])
        if sum(math.prod([len(parts) for parts in term]) for term in result) > MAX_COLUMNS:
            raise ModelError(f"The formula {self.text!r} gives more than {MAX_COLUMNS:,} columns.")
        columns = [list(itertools.product(*term)) for term in result]
        ranks = [(self.formula.term_name(term) not in self.by_state, len(term)) for term in self.formula.terms]
        preferred = (parts for at in sorted(range(len(ranks)), key=ranks.__getitem__) for parts in columns[at][::-1])
        kept = _independent(list(preferred), self.learnt)
        return [[parts for parts in term if parts in kept] for term in columns]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(":".join(part[2] for part in parts) for term in self.columns for parts in term)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The term that each column comes from."""
        pairs = zip(self.formula.terms, self.columns)
        return tuple(self.formula.term_name(term) for term, columns in pairs for _ in columns)

    def counted_from(self, number: int) -> Mask:
        """Which of the intercept and the columns change their meaning with the reference level of one variable."""
        terms = [frozenset(), *map(frozenset, self.formula.terms)]
        coded = [term for term in terms if number in term and term - {number} in terms]
        widths = [1, *map(len, self.columns)]
        return np.repeat([term | {number} in coded for term in terms], widths)

    def forgetting_transforms(self) -> Design:
        return replace(self, learnt=self.learnt and tuple(each._replace(transforms=None) for each in self.learnt))

    def build(
        self, source: Source, needed: Mask | None = None, reference: Mapping[str, Level] | None = None
    ) -> tuple[Design, Array]:
        """The design, having learnt what it did not know, and its matrix (columns, rows) without the intercept.

        A row that lacks a covariate is NaN throughout. A faulty value is an error in `needed` rows, else missing.
        """
        learnt, values, unusable = [], [], np.zeros(source.size, bool)
        for number, variable in enumerate(self.formula.variables):
            known = None if self.learnt is None else self.learnt[number]
            found = Evaluation(variable, source, *((known.transforms, known.constant_pi) if known else (None,)))
            used = ~found.missing if needed is None else needed & ~found.missing
            known = known or _learn(variable, found, used, _reference_of(variable, reference or {}))
            value = (_codes if known.levels else _numbers)(variable, found, known, used, source)
            unusable |= found.missing | (value < 0 if known.levels else ~np.isfinite(value).all(axis=0))
            learnt.append(known._replace(transforms=found.learnt, constant_pi=found.constant_pi))
            values.append(value)
        design = self if self.learnt == tuple(learnt) else replace(self, learnt=tuple(learnt))
        matrix = np.empty((len(design.names), source.size))
        columns = (parts for term in design.columns for parts in term)
        with np.errstate(invalid="ignore"):
            for column, parts in zip(matrix, columns):
                first, *others = (
                    values[at] == code if learnt[at].levels else values[at][code] for at, code, _ in parts
                )
                column[:] = first
                for other in others:
                    column *= other
        if unusable.any():
            matrix[:, unusable] = np.nan
        return design, matrix

    def values_of(self, number: int, source: Source) -> Array:
        """(levels or width, rows) what one variable multiplies a column by, and NaN where it has no usable value."""
        assert self.learnt is not None
        variable, known, unused = self.formula.variables[number], self.learnt[number], np.zeros(source.size, bool)
        found = Evaluation(variable, source, known.transforms, known.constant_pi)
        if not known.levels:
            return np.where(found.missing, np.nan, _numbers(variable, found, known, unused, source))
        codes = _codes(variable, found, known, ~found.missing & (known.levels[0] is None), source)
        return np.where(codes < 0, np.nan, codes == np.arange(len(known.levels))[:, None])

    def lacking(self, source: Source, place: int) -> Variable:
        """The first variable that is missing at a row, for messages."""
        assert self.learnt is not None
        pairs = zip(self.formula.variables, self.learnt)
        absent = (each for each, known in pairs if Evaluation(each, source, *known[2:]).missing[place])
        return next(absent, self.formula.variables[0])


def _independent(columns: list[tuple[Multiplier, ...]], learnt: tuple[Learnt, ...]) -> set[tuple[Multiplier, ...]]:
    """The columns that those before them do not span whatever the data, as some do in a:b or a:x + b:x.

    A reference level's indicator is 1 less those of the other levels. Products of the others are independent, so each
    column is written as a sum of those, and reduced by the columns before it.
    """

    def as_sum(variable: int, code: int) -> list[tuple[Any, int]]:
        if code or not (levels := learnt[variable].levels):
            return [(((variable, code),), 1)]
        return [((), 1), *((((variable, other),), -1) for other in range(1, len(levels)))]

    if all(code or not learnt[variable].levels for parts in columns for variable, code, _ in parts):
        return set(columns)
    kept, basis = set(), {(): {(): Fraction(1)}}  # by the leading product, starting with the intercept
    for parts in columns:
        products = (zip(*each) for each in itertools.product(*(as_sum(*part[:2]) for part in sorted(parts))))
        rest = {sum(keys, ()): Fraction(math.prod(signs)) for keys, signs in products}
        while rest and (lead := max(rest, key=lambda key: (len(key), key))) in basis:
            factor = rest[lead] / basis[lead][lead]
            rest |= {key: rest.get(key, 0) - factor * value for key, value in basis[lead].items()}
            rest = {key: value for key, value in rest.items() if value}
        if rest:
            basis[lead] = rest
            kept.add(parts)
    return kept


def check_names(what: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise ModelError(f"{what} names {name!r}, which is not in the formula.{suggestion(name, known)}")


def _reference_of(variable: Variable, reference: Mapping[str, Level]) -> Level | None:
    return next((level for name, level in reference.items() if variable.name in (name, f"C({name})")), None)


def _learn(variable: Variable, found: Evaluation, used: Mask, reference: Level | None) -> Learnt:
    value = found.value
    if reference is not None and not isinstance(value, Factor):
        value = to_factor(np.where(used, value, np.nan), variable.name, str)
    if not isinstance(value, Factor):
        return Learnt((), len(np.atleast_2d(value)))
    levels = [value.levels[code] for code in np.flatnonzero(np.bincount(value.codes[used]))]
    if len(levels) < 2:
        raise DataError(
            f"{variable.name} has {f'only the level {levels[0]!r}' if levels else 'no value'} where it is used."
        )
    if reference is not None:
        names = list(map(level_name, levels))
        if level_name(reference) not in names:
            raise DataError(f"The reference {reference!r} is not a level of {variable.name} ({listed(names)}).")
        levels.insert(0, levels.pop(names.index(level_name(reference))))
    return Learnt(tuple(levels))


def _codes(variable: Variable, found: Evaluation, known: Learnt, used: Mask, source: Source) -> np.ndarray:
    factor = found.value
    if not isinstance(factor, Factor):
        factor = to_factor(np.where(found.missing, np.nan, factor), variable.name, source.where)
    seen = np.append(np.bincount(factor.codes[used], minlength=len(factor.levels)) > 0, False)
    levels = [level for level in known.levels if level is not None]
    names = set(map(level_name, levels))
    if known.levels[0] is None:
        others = [level for level, there in zip(factor.levels, seen) if there and level_name(level) not in names]
        if len(others) > 1:
            raise DataError(f"No slope is given for {variable.name} at {listed(others)}; only one level may lack it.")
        levels.insert(0, others[0] if others else "(reference)")
    seen[:-1] |= [level_name(level) in names for level in factor.levels]
    kept = Factor(np.where(used | seen[factor.codes] & ~found.missing, factor.codes, -1), factor.levels)
    return match(kept, levels, variable.name, source.where).codes


def _numbers(variable: Variable, found: Evaluation, known: Learnt, used: Mask, source: Source) -> Array:
    value = found.value
    if isinstance(value, Factor):
        if not value.numeric:
            raise DataError(f"The model takes {variable.name} for a number, but it holds text: {listed(value.levels)}.")
        value = value.numbers()
    value = np.broadcast_to(value, (known.width, source.size))
    if (faulty := used & ~np.isfinite(value).all(axis=0)).any():
        raise DataError(f"The term {variable.name} is not a finite number at {source.where(int(faulty.argmax()))}.")
    return value
