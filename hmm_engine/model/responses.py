"""A family's column as the library has it: a float, which is its value or its level's number. NaN is missing."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Mask
from ..checks import listed
from ..data.columns import Factor, Level, level_name, plain, truth
from ..data.panel import PanelData
from ..data.storage import Coded
from ..errors import DataError
from .angles import wrapped
from .families.base import Family, Levels, Regression, declared, further_formulas
from .formulas.design import Design, Learnt
from .formulas.source import Column, Source
from .formulas.syntax import Formula, sides
from .parameters import ZERO, Parameter

UNKNOWN_REFERENCE = "(reference)"  # stands for a first level that only data can tell


class Response:
    """A number. The subclasses are the other kinds of `Family.outcome`.

    `joint` is the family that correlates it with other responses, if there is one.
    """

    discrete = False  # whether it has levels
    counts = False  # whether it is a whole number
    angular = False
    regression = True  # or else a table of probabilities
    has_offset = False
    placeholder = 0.5  # a value that it can take, for a response that is yet to be drawn
    given: Design | None = None  # of a count's offset or trials

    def __init__(self, family: Family, joint: Any = None) -> None:
        self.family: Any = family
        self.column, self.joint, self.parameters = family.column, joint, declared(family)
        self.inflated = ZERO in self.parameters
        self.by_state = getattr(family, "by_state", False)
        self.references: dict[str, Level] = dict(getattr(family, "reference", None) or ())
        texts = {family.parameters[0]: sides(family.formula)[1], **further_formulas(family)}
        self.linked: tuple[Parameter, ...] = tuple(texts)
        self.designs = tuple(Design(text, by_state=self._listed(parameter)) for parameter, text in texts.items())

    @property
    def has_mass(self) -> bool:
        """Whether its likelihood is a probability, and not a density."""
        return self.discrete or self.counts

    @property
    def has_atoms(self) -> bool:
        """Whether it is a number whose distribution function jumps."""
        return self.counts or self.inflated

    @property
    def has_hurdle(self) -> bool:
        """Whether it has a mass at zero beside a density."""
        return self.inflated and not self.counts

    @property
    def tied(self) -> bool:
        return self.joint is not None and self.joint.covariance == "tied"

    @cached_property
    def n_extras(self) -> int:
        """How many further columns the kernels read: a count's offset or trials, and then the `statistics`."""
        return self.counts + len(self.statistics(np.zeros(0), np.zeros(0)))

    @cached_property
    def formulas(self) -> list[Formula]:
        return [design.formula for design in (*self.designs, self.given) if design]

    def _listed(self, parameter: Parameter) -> tuple[str, ...]:
        """The terms that `by_state` names for one parameter."""
        terms = () if isinstance(self.by_state, bool) else self.by_state
        return tuple(dict.fromkeys((*terms, *(term.removeprefix(f"{parameter.name}.") for term in terms))))

    def varies(self, term: str, design: Design) -> bool:
        """Whether the slopes of a term of one of its designs differ by state."""
        return self.by_state is True or term in design.by_state

    def titles(self, levels: Levels) -> list[str]:
        """What the names of the first formula's coefficients begin with. Each has a predictor of its own."""
        return [self.column]

    def assumed_levels(self) -> Levels:
        """The levels as far as they are known without data."""
        return tuple(getattr(self.family, "levels", None) or ())

    def learn_levels(self, panel: PanelData) -> Levels:
        return ()

    def completed_levels(self, levels: Levels, panel: PanelData) -> Levels:
        """With whatever is not known of them yet."""
        return levels or self.learn_levels(panel)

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
            faulty = (y == y) & ((y != 0) | (not self.inflated))
            faulty[faulty] = ~self.family.admits(y[faulty])
            advice = self.family.admitted
            if hasattr(self.family, "zero") and not y[faulty.argmax()]:
                advice = "For a mass at 0, give zero=True."
            self._refuse(faulty, y, panel.where, f"outside the range of a {kind} response. {advice}".strip(". "))
        return y

    def _refuse(self, faulty: Mask, y: Array, where: Callable[[int], str], fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise DataError(f"Column {self.column!r} has {plain(y[row])} at {where(row)}, which is {fault}.")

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
        """The columns of a prediction, from what `ResponseAt.expectation` has along the last axis."""
        return {self.column: expectation[..., 0]}

    def statistics(self, y: Array, given: Array) -> list[Array]:
        """They are 0 where they have no finite value, as at a missing response or a mass at zero."""
        with np.errstate(all="ignore"):
            return [np.where(np.isfinite(each), each, 0.0) for each in self.family.statistics(y)]

    def extras(self, source: Source, y: Array, needed: Mask) -> list[Array]:
        """The `n_extras` columns."""
        return self.statistics(y, y)


class Angle(Response):
    angular = True

    def read(self, panel: PanelData, levels: Levels) -> Array:
        return wrapped(super().read(panel, levels))

    def predicted(self, expectation: Array, levels: Levels) -> dict[str, Array]:
        return {self.column: wrapped(np.arctan2(expectation[..., 1], expectation[..., 0]))}


class Count(Response):
    """Its extra columns begin with an offset and log y! ."""

    counts = has_offset = True
    placeholder = 1.0

    def __init__(self, family: Family, joint: Any = None) -> None:
        super().__init__(family, joint)
        text = getattr(family, "offset" if self.has_offset else "trials", None)
        self.given = Design(text, (Learnt(),)) if isinstance(text, str) else None
        self._constant = 0.0 if self.given or text is None else float(text)

    def read(self, panel: PanelData, levels: Levels) -> Array:
        y = super().read(panel, levels)
        self._refuse((y < 0) | (y > np.floor(y)), y, panel.where, "not a count")
        return y

    def statistics(self, y: Array, given: Array) -> list[Array]:
        return [_log_factorial(y), *super().statistics(y, given)]

    def extras(self, source: Source, y: Array, needed: Mask) -> list[Array]:
        given = np.full(source.size, self._constant) if self.given is None else self.given.build(source, needed)[1][0]
        return [given, *self.statistics(y, given)]


class Successes(Count):
    """Its extra columns are the number of trials n and log C(n, y)."""

    has_offset = False
    placeholder = 0.0

    def statistics(self, y: Array, given: Array) -> list[Array]:
        return [_log_factorial(given) - _log_factorial(y) - _log_factorial(given - y)]

    def extras(self, source: Source, y: Array, needed: Mask) -> list[Array]:
        trials, ways = super().extras(source, y, needed)
        if (faulty := needed & ((trials < 0) | (trials > np.floor(trials)))).any():
            row = int(faulty.argmax())
            raise DataError(
                f"The trials of {self.column!r} are {plain(trials[row])} at {source.where(row)}, which is not a count."
            )
        faulty = y > trials
        self._refuse(faulty, y, source.where, f"more than its {plain(trials[faulty.argmax()])} trials")
        return [trials, ways]


class WithLevels(Response):
    discrete = True
    placeholder = 0.0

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


class Nominal(WithLevels):
    """With covariates, each level after the first has a predictor."""

    def __init__(self, family: Family, joint: Any = None) -> None:
        super().__init__(family, joint)
        self.regression = bool(self.designs[0].formula.terms)

    def titles(self, levels: Levels) -> list[str]:
        if len(levels) < 2:
            raise DataError(f"With covariates, {self.column!r} needs two levels or more, and it has {len(levels)}.")
        return [f"{self.column}[{label}]" for label in self.labels(levels)[1:]]

    def completed_levels(self, levels: Levels, panel: PanelData) -> Levels:
        if levels[:1] == (UNKNOWN_REFERENCE,) and self.column in panel.columns:
            named = set(self.labels(levels))
            others = [level for level in panel.factor(self.column).levels if level_name(level) not in named]
            if len(others) > 1:
                raise DataError(
                    f"No values are given for {self.column} at {listed(others)}; only one level may lack them."
                )
            return (*(others or levels[:1]), *levels[1:])
        return super().completed_levels(levels, panel)


class Ordered(WithLevels):
    def learn_levels(self, panel: PanelData) -> Levels:
        factor = panel.factor(self.column, self.assumed_levels() or None)
        if not (factor.numeric or self.assumed_levels() or panel.is_ordered(self.column)):
            raise DataError(f"The order of {listed(factor.levels)} in {self.column!r} is unknown. Give it in levels=.")
        return factor.levels

    def labels(self, levels: Levels) -> list[str]:
        if len(levels) < 2:
            raise DataError(f"An Ordinal response needs two levels or more, and {self.column!r} has {len(levels)}.")
        return super().labels(levels)


class Binary(WithLevels):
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


def _log_factorial(y: Array) -> Array:
    from scipy.special import gammaln

    return gammaln(np.fmax(y, 0) + 1)


_KINDS = {
    "number": Response,
    "angle": Angle,
    "count": Count,
    "successes": Successes,
    "binary": Binary,
    "nominal": Nominal,
    "ordered": Ordered,
}


def responses_of(family: Family) -> list[Response]:
    """One for each of its columns."""
    joint = family if hasattr(family, "covariance") else None
    return [_KINDS[member.outcome](member, joint) for member in family.members]
