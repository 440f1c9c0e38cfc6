"""θ taken apart by state, so that states can be merged, split and renamed whatever the families and the chain.

It serves a model with one class, and so each component of one with several.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from .structure import Structure


class Places(NamedTuple):
    """Where the responses' parameters lie in θ."""

    own: Indices  # (k, items)
    shared: Indices
    tables: list[slice]  # the items that are rows of probabilities


@functools.lru_cache(maxsize=256)
def places_of(structure: Structure) -> Places:
    own = np.hstack([block.offset + block.by_state.T for block in structure.emissions])
    stops = np.cumsum([len(block.by_state) for block in structure.emissions]).tolist()
    tables = [slice(stop - each.row_length, stop) for each, stop in zip(structure.emissions, stops) if each.row_length]
    return Places(own, np.setdiff1d(np.arange(structure.chain_size, structure.size), own), tables)


class States(NamedTuple):
    """All arrays have the same leading axes. The lists run over the chain's blocks, the transition last."""

    own: Array  # (..., k, items) the responses' parameters
    shared: Array  # (..., items)
    rows: list[Array]  # see `ChainBlock.unpacked`
    slopes: list[Array]

    @classmethod
    def of(cls, structure: Structure, theta: Array) -> States:
        rows, slopes = map(list, zip(*(block.unpacked(theta[..., block.span]) for block in structure.chain)))
        if stays := structure.stays:
            rows[-1], slopes[-1] = stays.folded(theta[..., stays.span], rows[-1])
        places = places_of(structure)
        return cls(theta[..., places.own], theta[..., places.shared], rows, slopes)

    def theta(self, structure: Structure) -> Array:
        """Forbidden moves are dropped, and rows of probabilities are brought to a sum of 1."""
        theta, own, places = np.empty((*self.own.shape[:-2], structure.size)), self.own.copy(), places_of(structure)
        for block, rows, slopes in zip(structure.chain, self.rows, self.slopes):
            theta[..., block.span] = block.packed(_summing_to_one((rows + 1e-100) * block.allowed), slopes)
        if stays := structure.stays:
            theta[..., stays.span] = stays.unfolded(self.rows[-1], self.slopes[-1])
        for table in places.tables:
            own[..., table] = _summing_to_one(own[..., table])
        theta[..., places.own], theta[..., places.shared] = own, self.shared
        return theta

    def map(self, function: Callable[[Array], Array]) -> States:
        rows, slopes = ([function(each) for each in arrays] for arrays in (self.rows, self.slopes))
        return States(function(self.own), function(self.shared), rows, slopes)

    @property
    def matrix(self) -> Array:
        """(..., k, k) the transition matrix, over all its cases."""
        return self.rows[-1].mean(axis=-3)

    def occupancy(self, length: Array) -> Array:
        """(..., k) about the share of the time spent in each state, by sequences of a mean length (...)."""
        start = self.rows[0].mean(axis=-3)
        going_on = (1 - 1 / length.clip(1))[..., None, None] * self.matrix
        visits = np.linalg.solve((np.eye(start.shape[-1]) - going_on).swapaxes(-1, -2), start.swapaxes(-1, -2))
        return _summing_to_one(visits[..., 0].clip(0) + 1e-9)

    def regrouped(self, sources: Array, entries: Array) -> States:
        """Other states, as many as there may be. Both arguments are (..., new, old).

        A new state has the mean of the old ones' parameters, weighted by `sources`, and takes the share `entries` of
        what went into each.
        """
        means, shares = sources[..., None, :, :], entries.swapaxes(-1, -2)[..., None, :, :]
        rows = [each @ shares for each in self.rows]
        slopes = [each @ means.swapaxes(-1, -2) for each in self.slopes]
        rows[-1], slopes[-1] = means @ rows[-1], means @ slopes[-1]
        return States(sources @ self.own, self.shared, rows, slopes)

    def with_more(self, k: int, entering: float) -> States:
        """With further states like the mean one, up to k. Each takes a share of what goes into the others."""
        old = self.own.shape[-2]
        sources, entries = (np.r_[np.eye(old), np.full((k - old, old), share)] for share in (1 / old, entering))
        return self.regrouped(sources, entries)

    def renamed(self, order: Indices) -> States:
        """With state order[..., i] as state i."""
        chosen = np.eye(order.shape[-1])[order]
        return self.regrouped(chosen, chosen)

    def softened(self, structure: Structure, share: float | Array) -> States:
        """With a share (...) of each row of probabilities spread evenly, so that nothing is ruled out."""
        own, weight = self.own.copy(), np.asarray(share)[..., None, None]
        for table in places_of(structure).tables:
            own[..., table] += weight * (1 / (table.stop - table.start) - own[..., table])
        own += weight * (0.5 - own) * structure.traits.share[places_of(structure).own[0]]
        rows = [each + weight[..., None] * (1 / each.shape[-1] - each) for each in self.rows]
        return self._replace(own=own, rows=rows).as_lasting_as(structure, self)

    def as_lasting_as(self, structure: Structure, other: States) -> States:
        """Under rates or durations, with the other's chance of leaving each state that it has.

        Those may be far from 1, and a search that has lost their order of magnitude seldom finds it again.
        """
        if not (structure.stays or structure.spec.rates):
            return self
        moves, old = self.rows[-1].copy(), other.own.shape[-2]
        staying = np.einsum("...ii->...i", other.rows[-1])[..., None].clip(None, 1 - 1e-5)
        eye = np.eye(moves.shape[-1])[:old]
        leaving = moves[..., :old, :] * (1 - eye)
        moves[..., :old, :] = staying * eye + (1 - staying) * leaving / leaving.sum(axis=-1, keepdims=True).clip(1e-300)
        return self._replace(rows=[*self.rows[:-1], moves])


def _summing_to_one(rows: Array) -> Array:
    return rows / rows.sum(axis=-1, keepdims=True)
