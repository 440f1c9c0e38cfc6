"""What a response family says about its column, and what regressions add to that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...arrays import Array, Mask
from ...checks import listed
from ...data.columns import Factor, Level, level_name, plain
from ...data.panel import PanelData
from ...errors import DataError, ModelError
from ..blocks.base import Glance, Place
from ..blocks.responses import Coefficients, ResponseBlock
from ..distributions import Distribution
from ..formulas.design import Design, check_names
from ..formulas.source import Column, Source
from ..formulas.syntax import Formula, sides, spelling

Levels = tuple[Level, ...]


@dataclass(frozen=True, repr=False)
class Family:
    """Inside the library a response is a float: its value or, if it has levels, its level's number. NaN is missing."""

    formula: str
    n_extras: ClassVar[int] = 0
    discrete: ClassVar[bool] = False  # whether it has levels
    counts: ClassVar[bool] = False  # whether it is a whole number

    def __post_init__(self) -> None:
        column, _ = sides(self.formula)
        if not column:
            raise ModelError(f"The formula {self.formula!r} needs the response column before '~'.")
        if "(" in column and "~" in self.formula and "`" not in self.formula.partition("~")[0]:
            raise ModelError(f"The response {column!r} must be a column. Add it to the data, or quote it in backticks.")

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self.arguments().items() if name != "formula"]
        return f"{type(self).__name__}({', '.join([repr(self.formula), *options])})"

    def arguments(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        given = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        changed = {
            name: value for name, (value, default) in given.items() if default is MISSING or value is not default
        }
        return {name: dict(value) if name == "reference" else value for name, value in changed.items()}

    @property
    def column(self) -> str:
        return sides(self.formula)[0]

    @property
    def has_mass(self) -> bool:
        """Whether its likelihood is a probability, and not a density."""
        return self.discrete or self.counts

    @property
    def design(self) -> Design:
        return Design(sides(self.formula)[1])

    @property
    def references(self) -> dict[str, Level]:
        return {}

    def formulas(self) -> list[Formula]:
        return [self.design.formula]

    def learn_levels(self, panel: PanelData) -> Levels:
        return ()

    def assumed_levels(self) -> Levels:
        """The levels as far as they are known without data."""
        return ()

    def read(self, panel: PanelData, levels: Levels) -> Array:
        if self.discrete:
            codes = panel.factor(self.column, levels).codes
            return np.append(np.arange(float(len(levels))), np.nan)[codes]
        values = panel.column(self.column)
        if isinstance(values, Factor) and not values.numeric:
            kind = type(self).__name__
            raise DataError(
                f"A {kind} response needs numbers, but {self.column!r} holds {listed(values.levels)}.{values.on_codes}"
            )
        return values.numbers() if isinstance(values, Factor) else values

    def write(self, values: Array, levels: Levels) -> Column:
        """The opposite of `read`."""
        return Factor(np.nan_to_num(values, nan=-1).astype(np.int32), levels, True) if self.discrete else values

    def as_covariate(self, values: Array, levels: Levels) -> Column:
        """What `lag` sees."""
        return self.write(values, levels)

    def labels(self, levels: Levels) -> list[str]:
        """What parameter names call the levels."""
        return list(map(level_name, levels))

    def scores(self, levels: Levels) -> Array | None:
        """The numbers that the levels stand for, if any."""
        return None if any(isinstance(level, str) for level in levels) else np.array(levels, float)

    def predicted(self, expectation: Array, levels: Levels) -> dict[str, Array]:
        """The columns of a prediction, from `Distribution.expectation`."""
        names = [f"{self.column}[{label}]" for label in self.labels(levels)] if self.discrete else [self.column]
        return dict(zip(names, np.moveaxis(expectation, -1, 0)))

    def extras(self, source: Source, y: Array, needed: Mask) -> Array:
        """(n_extras, rows) further columns that the kernel reads."""
        return np.empty((0, source.size))

    def block(self, place: Place, k: int, levels: Levels, design: Design) -> ResponseBlock:
        raise NotImplementedError


class Further(NamedTuple):
    """A regression's parameters beyond its coefficients."""

    names: Sequence[str] = ()
    by_state: bool = False  # one for each state
    spreads: bool = False  # positive, and collapsed when all but 0
    rising: bool = False  # in order, from 0 up


@dataclass(frozen=True, repr=False)
class Regression(Family):
    """A response with the linear predictor η = intercept[state] + x′β.

    `by_state` is True, or lists the terms whose slopes differ by state. `reference` picks factors' reference levels.
    """

    _: KW_ONLY
    by_state: bool | Sequence[str] = False
    reference: Mapping[str, Level] | Sequence[tuple[str, Level]] | None = None
    kernels: ClassVar[ModuleType]
    reach: ClassVar[float] = 4.0  # see `Block`
    has_unit: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        formula = self.design.formula
        if not isinstance(self.by_state, bool):
            if not isinstance(self.by_state, Iterable):
                raise ModelError(f"by_state is True, False or a list of terms, not {self.by_state!r}.")
            asked = [self.by_state] if isinstance(self.by_state, str) else map(str, self.by_state)
            known = {spelling(name): name for name in map(formula.term_name, formula.terms)}
            names = [known.get(spelling(term), term) for term in asked]
            check_names("by_state", names, known.values())
            object.__setattr__(self, "by_state", tuple(names))
        if self.reference is not None:
            pairs = tuple((name, plain(level)) for name, level in dict(self.reference).items())
            names = [variable.name for variable in formula.variables]
            check_names("reference", dict(pairs), [*names, *(name[2:-1] for name in names if name.startswith("C("))])
            object.__setattr__(self, "reference", pairs)

    @property
    def references(self) -> dict[str, Level]:
        return dict(self.reference or ())

    @property
    def design(self) -> Design:
        return Design(sides(self.formula)[1], by_state=self.by_state if isinstance(self.by_state, tuple) else ())

    def varies(self, term: str) -> bool:
        return self.by_state if isinstance(self.by_state, bool) else term in self.by_state

    def block(self, place: Place, k: int, levels: Levels, design: Design) -> ResponseBlock:
        return Coefficients(place, k, self, levels, design)

    def further(self, k: int, levels: Levels) -> Further:
        return Further()

    def distribution(self, eta: Array, further: Array, extras: Array) -> Distribution:
        """The response, given arrays that broadcast against η. Parameters by state run along its last axis."""
        raise NotImplementedError

    def starts(self, shares: Array, spread: Array, glance: Glance, levels: Levels) -> tuple[Array, Array | float]:
        """Intercepts (data sets, starts, k) and further parameters (data sets, starts, f), for zero slopes.

        `shares` (starts, k) places each state in the response's range, and `spread` (starts, 1), about 1, varies.
        """
        raise NotImplementedError


def checked_levels(levels: Iterable[Any] | None) -> Levels | None:
    if levels is None:
        return None
    if isinstance(levels, str | set) or not isinstance(levels, Iterable):
        raise ModelError(f"levels must be a list, in the order wanted, not {levels!r}.")
    result = tuple(map(plain, levels))
    if not result or len(set(map(level_name, result))) < len(result):
        raise ModelError(f"levels must list each level once, not {list(result)}.")
    return result


def log_odds(share: Array) -> Array:
    return np.log(share) - np.log1p(-share)


def logistic(eta: Array) -> Array:
    with np.errstate(invalid="ignore"):  # NaN marks a missing covariate
        return np.exp(-np.logaddexp(0, -eta))
