"""Design matrices, and what they keep from the data that they were first built on."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Mask
from ...checks import listed
from ...data.columns import Factor, Level, level_name, match, to_factor
from ...errors import DataError, ModelError, suggestion
from .evaluation import Evaluation
from .source import Source
from .syntax import Formula, Variable, parse

MAX_COLUMNS = 1000


class Learnt(NamedTuple):
    """How one variable is coded."""

    levels: tuple[Level | None, ...] = ()  # of a factor, the reference first; None there is whichever the data add
    width: int = 1  # of a numeric variable
    transforms: str | None = ""  # see `Evaluation`


@dataclass(frozen=True)
class Design:
    """A formula with its coding. `learnt` is None until it has met data."""

    text: str
    learnt: tuple[Learnt, ...] | None = None

    @cached_property
    def formula(self) -> Formula:
        return parse(self.text)

    @cached_property
    def _factors(self) -> list[list[list[tuple[int, int, str]]]]:
        """For each term and each of its variables, the (variable, level or column, label) that it contributes."""
        assert self.learnt is not None
        present = {frozenset(), *map(frozenset, self.formula.terms)}
        result: list[list[list[tuple[int, int, str]]]] = []
        for term in self.formula.terms:
            result.append([])
            for number in term:
                name, (levels, width, _) = self.formula.variables[number].name, self.learnt[number]
                if levels:  # R's rule: a factor loses its reference level where the term's margin is in the model
                    codes = range(frozenset(term) - {number} in present, len(levels))
                    result[-1].append([(number, code, f"{name}[{levels[code]}]") for code in codes])
                else:
                    result[-1].append([(number, c, f"{name}[{c + 1}]" if width > 1 else name) for c in range(width)])
        if sum(math.prod([len(parts) for parts in term]) for term in result) > MAX_COLUMNS:
            raise ModelError(f"The formula {self.text!r} gives more than {MAX_COLUMNS:,} columns.")
        return result

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            ":".join(part[2] for part in parts) for term in self._factors for parts in itertools.product(*term)
        )

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The term that each column comes from."""
        pairs = zip(self.formula.terms, self._factors)
        return tuple(self.formula.term_name(term) for term, factors in pairs for _ in itertools.product(*factors))

    def counted_from(self, number: int) -> Mask:
        """Which of the intercept and the columns change their meaning with the reference level of one variable."""
        terms = [frozenset(), *map(frozenset, self.formula.terms)]
        coded = [term for term in terms if number in term and term - {number} in terms]
        widths = [1, *(math.prod(map(len, factors)) for factors in self._factors)]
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
            found = Evaluation(variable, source, known.transforms if known else None)
            used = ~found.missing if needed is None else needed & ~found.missing
            known = known or _learn(variable, found, used, _reference_of(variable, reference or {}))
            value = (_codes if known.levels else _numbers)(variable, found, known, used, source)
            unusable |= found.missing | (value < 0 if known.levels else ~np.isfinite(value).all(axis=0))
            learnt.append(known._replace(transforms=found.learnt))
            values.append(value)
        design = self if self.learnt == tuple(learnt) else Design(self.text, tuple(learnt))
        matrix = np.ones((len(design.names), source.size))
        columns = (parts for term in design._factors for parts in itertools.product(*term))
        with np.errstate(invalid="ignore"):
            for column, parts in zip(matrix, columns):
                for number, code, _ in parts:
                    column *= values[number] == code if learnt[number].levels else values[number][code]
        if unusable.any():
            matrix[:, unusable] = np.nan
        return design, matrix

    def lacking(self, source: Source, place: int) -> str:
        """The first variable that is missing at a row, for messages."""
        variables = self.formula.variables
        return next((each.name for each in variables if Evaluation(each, source, None).missing[place]), self.text)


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
