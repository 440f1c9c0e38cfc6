"""Time columns that go round within the first, as the beeps of a day do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Level, level_name, plain
from .steps import Step, advance, count_steps
from .storage import store
from .times import Calendar, read_times

Times = tuple[NDArray[Any], Calendar]  # the ticks of a column
_MOST_FILLED = 100_000


@dataclass(frozen=True, eq=False)
class Cycle:
    """Every combination of the inner columns' values, in order. A row's *place* is the number of its own."""

    names: tuple[str, ...]
    values: tuple[Times, ...]  # of each column, ascending

    @classmethod
    def found_in(cls, names: Sequence[str], columns: Sequence[Times]) -> Cycle:
        return cls(tuple(names), tuple((_all_values(*column), column[1]) for column in columns))

    @classmethod
    def listing(cls, names: Sequence[str], listed: Sequence[Any], calendars: Sequence[Calendar]) -> Cycle:
        """From what `public` gives."""
        if len(listed) != len(names) or not all(np.ndim(each) == 1 and len(each) for each in listed):
            raise DataError(f"After the step itself, step= takes a list of the values of {' and of '.join(names)}.")
        values = []
        for name, each, calendar in zip(names, listed, calendars):
            if calendar.kind == "label":
                labels = tuple(dict.fromkeys(map(plain, each)))
                values.append((np.arange(len(labels)), Calendar("label", labels=labels)))
            else:
                ticks = read_times(store(pd.Series(list(each))), name, lambda _: "step=")[0]
                values.append((np.unique(ticks), calendar))
        return cls(tuple(names), tuple(values))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(ticks) for ticks, _ in self.values)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def public(self) -> tuple[tuple[Level, ...], ...]:
        return tuple(tuple(calendar.names(ticks)) for ticks, calendar in self.values)

    def places(self, columns: Sequence[Times]) -> NDArray[np.int64]:
        found = []
        for name, levels, (ticks, calendar) in zip(self.names, self.public, columns):
            codes, distinct = pd.factorize(ticks)
            own = list(map(level_name, calendar.names(distinct)))
            positions = pd.Index(map(level_name, levels)).get_indexer(own)
            if positions.min() < 0:
                span = f"{len(levels):,} from {levels[0]} to {levels[-1]}"
                raise DataError(f"The time {name!r} has {own[positions.argmin()]}, which is not one of its {span}.")
            found.append(positions[codes])
        return np.ravel_multi_index(found, self.shape)

    def columns(self, places: NDArray[Any]) -> list[Times]:
        """The opposite of `places`."""
        codes = np.unravel_index(places, self.shape)
        return [(ticks[own], calendar) for own, (ticks, calendar) in zip(codes, self.values)]


def _all_values(ticks: NDArray[Any], calendar: Calendar) -> NDArray[Any]:
    """Those that occur and, if they have a step, those that it puts between them."""
    if calendar.kind == "label":
        return np.arange(len(calendar.labels))
    distinct = np.sort(pd.unique(ticks))
    if len(distinct) < 3 or ticks.dtype.kind == "f":
        return distinct
    step, counts = count_steps(distinct[:-1], distinct[1:], calendar, None)
    if counts is None or counts.min() < 1 or counts.sum() > _MOST_FILLED:
        return distinct
    ahead = np.arange(counts.sum() + 1)
    return advance(distinct, np.array([0, len(distinct)]), np.zeros_like(ahead), ahead, calendar, step)


def least_step(calendar: Calendar) -> Step:
    """For a first time column that never changes within a unit."""
    return {"date": Step(1, "day"), "duration": Step(1, "day").elapsed}.get(calendar.kind, Step(1))
