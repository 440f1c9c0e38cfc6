"""How wide each state's distribution of a measurement is. As that nears 0, the likelihood has no bound."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array, Indices
from .parameters import Placement
from .structure import Structure


@dataclass(frozen=True, eq=False)
class Spread:
    """A response's scale, or 1 / √(1 + precision). With covariates, it is taken where the search has them at 0."""

    block: Any
    placement: Placement
    is_joint: ClassVar[bool] = False  # whether it is of several responses

    @property
    def places(self) -> Indices:
        """One for each state, or one for all."""
        return self.placement.intercepts

    @property
    def located(self) -> Indices:
        """The places of the coefficients that it is the natural unit of."""
        return self.block.locations[0].places

    @property
    def n_coefficients(self) -> int:
        """Those with which a state can pass through observations. A narrow one makes the shared slopes its own."""
        return 1 + len(self.block.locations[0].covariates)

    @property
    def _is_precision(self) -> bool:
        return self.placement.parameter.collapses_at == math.inf

    def widths(self, theta: Array) -> Array:
        with np.errstate(all="ignore"):  # a start that failed may have ended anywhere
            values = np.exp(theta[..., self.places]) if self.placement.linked else theta[..., self.places]
            return (1 + values) ** -0.5 if self._is_precision else values

    def items(self, widths: Array) -> Array:
        """The opposite of `widths`."""
        return self.placement.as_items(widths.clip(1e-100) ** -2 - 1 if self._is_precision else widths)


class Flatness(Spread):
    """Of correlated responses: the least share of one's standard deviation that the others leave."""

    is_joint = True

    @property
    def places(self) -> Indices:
        return self.placement.places[: self.block.sets]

    @property
    def n_coefficients(self) -> int:
        return len(self.block.members) + max(len(each.locations[0].covariates) for each in self.block.members)

    def widths(self, theta: Array) -> Array:
        values, vectors = np.linalg.eigh(np.nan_to_num(self.block.matrices(theta)).clip(-1, 1))
        return (vectors**2 / values.clip(1e-100)[..., None, :]).sum(axis=-1).max(axis=-1) ** -0.5


@functools.lru_cache(maxsize=256)
def spreads_of(structure: Structure) -> list[Spread]:
    placed = ((block, placement) for block in structure.regressions for placement in block.placements)
    own = [Spread(block, placement) for block, placement in placed if placement.parameter.collapses_at is not None]
    return own + [Flatness(block, block.placements[0]) for block in structure.correlations]
