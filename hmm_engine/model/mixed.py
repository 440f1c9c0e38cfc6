"""θ taken apart by class, so that classes can be copied, dropped and changed one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .structure import Structure


class Mixed(NamedTuple):
    """All arrays have the same leading axes. A model with one class is a mixture too."""

    shares: Array  # (..., classes) at covariates of 0
    slopes: Array  # (..., any, classes) of their logits
    parts: list[Array]  # the θ of each component

    @classmethod
    def of(cls, structure: Structure, theta: Array) -> Mixed:
        parts, block, lead = [theta[..., each] for each in structure.places], structure.membership, theta.shape[:-1]
        if block is None:
            return cls(np.ones((*lead, 1)), np.zeros((*lead, 0, 1)), parts)
        shares, slopes = block.unpacked(theta[..., block.span])
        return cls(shares[..., 0, 0, :], slopes[..., 0, :], parts)

    def theta(self, structure: Structure, leader: int = 0) -> Array:
        """Shared responses are those of the `leader`."""
        theta = np.empty((*self.shares.shape[:-1], structure.size))
        for number in (*range(structure.n_classes), leader):
            theta[..., structure.places[number]] = self.parts[number]
        if block := structure.membership:
            shares = (self.shares / self.shares.sum(axis=-1, keepdims=True))[..., None, :]
            has_slopes = self.slopes.shape[-2] > 0
            theta[..., block.span] = (
                block.packed(shares[..., None, :, :], self.slopes[..., None, :])
                if has_slopes
                else block.holding(shares)
            )
        return theta

    def taking(self, sources: Sequence[int]) -> Mixed:
        """With these classes. Copies of one divide its share."""
        shares = self.shares[..., sources] / np.bincount(sources)[sources]
        return Mixed(shares, self.slopes[..., sources], [self.parts[source] for source in sources])
