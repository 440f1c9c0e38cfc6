"""A family's column as the library has it: a float, which is its value or its level's number. NaN is missing."""

from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Mask
from ..checks import listed
from ..data.columns import Factor, Level, level_name, plain, truth
from ..data.panel import PanelData
from ..data.storage import Coded
from ..errors import DataError
from .families.base import Family, Levels, Regression, further_formulas
from .formulas.design import Design, Learnt
from .formulas.source import Column, Source
from .formulas.syntax import Formula, sides
from .parameters import Parameter


class Response:
    """A number. The subclasses are the other kinds of `Family.outcome`."""

    discrete = False  # whether it has levels
    counts = False  # whether it is a whole number
    n_extras = 0

    def __init__(self, family: Family) -> None:
        self.family: Any = family
        self.column = family.column
        self.regression = family.parameters[0].support != "simplex"
        self.by_state = getattr(family, "by_state", False)
        self.references: dict[str, Level] = dict(getattr(family, "reference", None) or ())
        texts = {family.parameters[0]: sides(family.formula)[1], **further_formulas(family)}
        listed_terms = self.by_state if isinstance(self.by_state, tuple) else ()
        self.linked: tuple[Parameter, ...] = tuple(texts)
        self.designs = tuple(Design(text, by_state=listed_terms) for text in texts.values())
        offset = getattr(family, "offset", None)
        self.offset = None if offset is None else Design(offset, (Learnt(),))

    @property
    def has_mass(self) -> bool:
        """Whether its likelihood is a probability, and not a density."""
        return self.discrete or self.counts

    @cached_property
    def formulas(self) -> list[Formula]:
        return [design.formula for design in (*self.designs, self.offset) if design]

    def varies(self, term: str, in_first: bool) -> bool:
        """Whether a term's slopes differ by state. `by_state=True` is about the first parameter alone."""
        return self.by_state and in_first if isinstance(self.by_state, bool) else term in self.by_state

    def assumed_levels(self) -> Levels:
        """The levels as far as they are known without data."""
        return tuple(getattr(self.family, "levels", None) or ())

    def learn_levels(self, panel: PanelData) -> Levels:
        return ()

    def learns_levels(self, panel: PanelData) -> bool:
        """Whether its levels depend on which values occur."""
        return False

    def read(self, panel: PanelData, levels: Levels) -> Array:
        y, kind = panel.column(self.column), type(self.family).__name__
        if isinstance(y, Factor) and not y.numeric:
            raise DataError(
                f"A {kind} response needs numbers, but {self.column!r} holds {listed(y.levels)}.{y.on_codes}"
            )
        y = y.numbers() if isinstance(y, Factor) else y
        if type(self.family).admits is not Regression.admits:
            faulty = y == y
            faulty[faulty] = ~self.family.admits(y[faulty])
            self._refuse(faulty, y, panel, f"outside the range of a {kind} response")
        return y

    def _refuse(self, faulty: Mask, y: Array, panel: PanelData, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise DataError(f"Column {self.column!r} has {plain(y[row])} at {panel.where(row)}, which is {fault}.")

    def write(self, values: Array, levels: Levels) -> Column:
        """The opposite of `read`."""
        return values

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
        """The columns of a prediction, from the mean or each level's probability along the last axis."""
        return {self.column: expectation[..., 0]}

    def extras(self, source: Source, y: Array, needed: Mask) -> Array:
        """(n_extras, rows) further columns that the kernels read."""
        return np.empty((0, source.size))


class Count(Response):
    """Its extra columns are an offset and log y! ."""

    counts = True
    n_extras = 2

    def read(self, panel: PanelData, levels: Levels) -> Array:
        y = super().read(panel, levels)
        self._refuse((y < 0) | (y > np.floor(y)), y, panel, "not a count")
        return y

    def extras(self, source: Source, y: Array, needed: Mask) -> Array:
        offset = np.zeros(source.size) if self.offset is None else self.offset.build(source, needed)[1][0]
        return np.stack([offset, log_factorial(y)])


class Nominal(Response):
    discrete = True

    def learn_levels(self, panel: PanelData) -> Levels:
        return self.assumed_levels() or panel.factor(self.column).levels

    def learns_levels(self, panel: PanelData) -> bool:
        cells = panel.stored(self.column)[0]
        declared = isinstance(cells, Factor) or (isinstance(cells, Coded) and cells.dtype is not None)
        return not (declared or self.assumed_levels())

    def read(self, panel: PanelData, levels: Levels) -> Array:
        return np.append(np.arange(float(len(levels))), np.nan).take(panel.factor(self.column, levels).codes)

    def write(self, values: Array, levels: Levels) -> Column:
        return Factor(np.fmax(values, -1).astype(np.int32), levels, True)

    def predicted(self, expectation: Array, levels: Levels) -> dict[str, Array]:
        return dict(zip([f"{self.column}[{label}]" for label in self.labels(levels)], np.moveaxis(expectation, -1, 0)))


class Ordered(Nominal):
    def learn_levels(self, panel: PanelData) -> Levels:
        factor = panel.factor(self.column, self.assumed_levels() or None)
        if not (factor.numeric or self.assumed_levels() or panel.is_ordered(self.column)):
            raise DataError(f"The order of {listed(factor.levels)} in {self.column!r} is unknown. Give it in levels=.")
        return factor.levels

    def labels(self, levels: Levels) -> list[str]:
        if len(levels) < 2:
            raise DataError(f"An Ordinal response needs two levels or more, and {self.column!r} has {len(levels)}.")
        return super().labels(levels)


class Binary(Nominal):
    @property
    def _event(self) -> Level | None:
        return getattr(self.family, "event", None)

    def assumed_levels(self) -> Levels:
        """The non-event, then the event."""
        return _with_opposite(1 if self._event is None else self._event)

    def learn_levels(self, panel: PanelData) -> Levels:
        return self._split(panel)[0]

    def learns_levels(self, panel: PanelData) -> bool:
        return True

    def read(self, panel: PanelData, levels: Levels) -> Array:
        named = self._event is not None and level_name(levels[0]) != f"not {self._event}"
        return super().read(panel, levels) if named and truth(levels[1]) is None else self._split(panel)[1]

    def _split(self, panel: PanelData) -> tuple[Levels, Array]:
        factor = panel.factor(self.column)
        counts = np.bincount(factor.codes + 1, minlength=len(factor.levels) + 1)[1:]
        seen = [factor.levels[code] for code in np.argsort(-counts, kind="stable") if counts[code]]
        if len(seen) > 2:
            odd = next((level for level in seen[::-1] if truth(level) is None), seen[-1])
            where = panel.where(int((factor.codes == factor.levels.index(odd)).argmax()))
            raise DataError(
                f"A Logit response has two values, but {self.column!r} has {odd!r} as well, at {where}. "
                f"It holds {listed(seen)}."
            )
        wanted = True if self._event is None else truth(self._event)
        if wanted is not None and None not in map(truth, seen):
            events = [level for level in seen if truth(level) == wanted]
        elif self._event is None:
            raise DataError(f"Column {self.column!r} holds {listed(seen)}. Say which is the event with event=.")
        else:
            events = [level for level in seen if level_name(level) == level_name(self._event)]
            if not events and (len(seen) == 2 or self._event not in factor.levels):
                raise DataError(
                    f"The event {self._event!r} is not among the values of {self.column!r}: {listed(seen)}."
                )
        others = [level for level in seen if level not in events]
        if len(events) > 1 or len(others) > 1:
            raise DataError(f"Column {self.column!r} mixes two ways of writing one value: {listed(seen)}.")
        event = events[0] if events else _with_opposite(others[0])[0] if others and self._event is None else self._event
        levels = (others[0], event) if others and event is not None else _with_opposite(1 if event is None else event)
        return levels, np.array([*(float(level in events) for level in factor.levels), np.nan])[factor.codes]

    def as_covariate(self, values: Array, levels: Levels) -> Column:
        return values

    def labels(self, levels: Levels) -> list[str]:
        return ["0", "1"]

    def scores(self, levels: Levels) -> Array:
        return np.array([0.0, 1.0])

    def predicted(self, expectation: Array, levels: Levels) -> dict[str, Array]:
        return {self.column: expectation[..., 1]}


def _with_opposite(level: Level) -> Levels:
    if isinstance(level, str):
        opposites = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
        return opposites.get(level.lower(), f"not {level}"), level
    return (f"not {level}" if truth(level) is None else type(level)(not level)), level


def log_factorial(y: Array) -> Array:
    from scipy.special import gammaln

    return gammaln(np.fmax(y, 0) + 1)


def response_of(family: Family) -> Response:
    kinds = {"number": Response, "count": Count, "binary": Binary, "nominal": Nominal, "ordered": Ordered}
    return kinds[family.outcome](family)
