from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

import numpy as np

from hmm_kernels.families import ordinal

from ...arrays import Array
from ...checks import listed
from ...data.columns import Level
from ...data.panel import PanelData
from ...errors import DataError
from ..blocks.base import Glance
from ..distributions import Distribution, Thresholded
from .base import Further, Levels, Regression, checked_levels, log_odds


@dataclass(frozen=True, repr=False)
class Ordinal(Regression):
    """An ordered response with logit P(y ≥ c) = η - cut[c], and a first cut of 0. `levels` run from low to high."""

    levels: Sequence[Level] | None = None
    discrete = True
    kernels: ClassVar[ModuleType] = ordinal

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "levels", checked_levels(self.levels))

    def assumed_levels(self) -> Levels:
        return tuple(self.levels or ())

    def learn_levels(self, panel: PanelData) -> Levels:
        factor = panel.factor(self.column, self.levels)
        if not (factor.numeric or self.levels or panel.is_ordered(self.column)):
            raise DataError(f"The order of {listed(factor.levels)} in {self.column!r} is unknown. Give it in levels=.")
        return factor.levels

    def further(self, k: int, levels: Levels) -> Further:
        if len(levels) < 2:
            raise DataError(f"An Ordinal response needs two levels or more, and {self.column!r} has {len(levels)}.")
        return Further([f"cut[{label}]" for label in self.labels(levels)[2:]], rising=True)

    def distribution(self, eta: Array, further: Array, extras: Array) -> Distribution:
        return Thresholded(eta, np.r_[-np.inf, 0.0, further, np.inf])

    def starts(self, shares: Array, spread: Array, glance: Glance, levels: Levels) -> tuple[Array, Array]:
        """The cuts of the pooled responses, stretched to make room for the spread of the states."""
        counts = (glance.values[:, :, None] == np.arange(len(levels))).sum(axis=1) + 0.5
        cuts = log_odds(counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True))
        cuts = cuts[:, None, :] * np.sqrt(1 + 0.5 * spread**2)
        return spread * log_odds(shares) - cuts[..., :1], cuts[..., 1:] - cuts[..., :1]
