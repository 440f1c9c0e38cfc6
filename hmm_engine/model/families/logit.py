from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

import numpy as np

from hmm_kernels.families import logit

from ...arrays import Array
from ...checks import listed
from ...data.columns import Level, level_name, plain, truth
from ...data.panel import PanelData
from ...errors import DataError
from ..blocks.base import Glance
from ..distributions import Discrete, Distribution
from ..formulas.source import Column
from .base import Levels, Regression, log_odds, logistic


@dataclass(frozen=True, repr=False)
class Logit(Regression):
    """A binary response with logit P(event) = η. `event` is needed unless the values are 0/1, boolean or yes/no."""

    event: Level | None = None
    discrete = True
    kernels: ClassVar[ModuleType] = logit

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "event", None if self.event is None else plain(self.event))

    def assumed_levels(self) -> Levels:
        """The non-event, then the event."""
        return _with_opposite(1 if self.event is None else self.event)

    def learn_levels(self, panel: PanelData) -> Levels:
        return self._split(panel)[0]

    def read(self, panel: PanelData, levels: Levels) -> Array:
        named = self.event is not None and level_name(levels[0]) != f"not {self.event}"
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
        wanted = True if self.event is None else truth(self.event)
        if wanted is not None and None not in map(truth, seen):
            events = [level for level in seen if truth(level) == wanted]
        elif self.event is None:
            raise DataError(f"Column {self.column!r} holds {listed(seen)}. Say which is the event with event=.")
        else:
            events = [level for level in seen if level_name(level) == level_name(self.event)]
            if not events and (len(seen) == 2 or self.event not in factor.levels):
                raise DataError(f"The event {self.event!r} is not among the values of {self.column!r}: {listed(seen)}.")
        others = [level for level in seen if level not in events]
        if len(events) > 1 or len(others) > 1:
            raise DataError(f"Column {self.column!r} mixes two ways of writing one value: {listed(seen)}.")
        event = events[0] if events else _with_opposite(others[0])[0] if others and self.event is None else self.event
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

    def distribution(self, eta: Array, further: Array, extras: Array) -> Distribution:
        return Discrete(logistic(np.stack([-eta, eta], axis=-1)))

    def starts(self, shares: Array, spread: Array, glance: Glance, levels: Levels) -> tuple[Array, float]:
        return log_odds(glance.mean.clip(0.001, 0.999))[:, None, None] + 1.2 * spread * log_odds(shares), 0.0


def _with_opposite(level: Level) -> Levels:
    if isinstance(level, str):
        opposites = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
        return opposites.get(level.lower(), f"not {level}"), level
    return (f"not {level}" if truth(level) is None else type(level)(not level)), level
