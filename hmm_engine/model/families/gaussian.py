import math
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

from hmm_kernels.families import gaussian

from ...arrays import Array
from ..blocks.base import Glance
from ..distributions import Distribution, Normal
from .base import Further, Levels, Regression, log_odds


@dataclass(frozen=True, repr=False)
class Gaussian(Regression):
    """A normal response with mean η and a standard deviation for each state."""

    kernels: ClassVar[ModuleType] = gaussian
    reach = math.inf
    has_unit = True

    def further(self, k: int, levels: Levels) -> Further:
        return Further([f"sd[{i}]" for i in range(k)], by_state=True, spreads=True)

    def distribution(self, eta: Array, further: Array, extras: Array) -> Distribution:
        return Normal(eta, further)

    def starts(self, shares: Array, spread: Array, glance: Glance, levels: Levels) -> tuple[Array, Array]:
        """Means at quantiles, nudged apart where those tie. The standard deviations differ too."""
        return glance.quantiles(shares) + 0.05 * log_odds(shares), spread * (0.4 + 0.4 * (7 * shares % 1))
