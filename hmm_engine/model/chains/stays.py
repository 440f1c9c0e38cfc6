"""The laws of the stays in a chain with durations."""

import numpy as np

from ...arrays import Array, Indices, Mask
from ..blocks.base import ROUND, Block, Place, reordered
from ..families.base import Marginal
from ..parameters import Amount, Parameter, Placement

_MEAN, _SIZE = Amount("mean", "positive", lowest=1.0), Parameter("size", "positive", reach=2.0, limit=True)
_USUAL = np.array([4.0, 3.0])  # a mean and a size


class StayLaws(Block):
    """θ holds the mean of each state that can be left, and then any sizes. An absorbing state moves to itself."""

    kernels = "hmm_kernels.chains.stays"
    n_columns = 0

    def __init__(self, place: Place, leaves: Mask, with_sizes: bool) -> None:
        super().__init__(place, len(leaves), "duration")
        self.leaves, self.width, states = leaves, self.k, np.flatnonzero(leaves)
        parameters = [_MEAN, _SIZE][: 1 + with_sizes]
        self.names = [f"duration.{each.name}[{state}]" for each in parameters for state in states]
        places = place.offset + np.arange(len(self.names)).reshape(len(parameters), len(states))
        self.placements = [
            Placement(each, f"duration.{each.name}", False, own, states, 0 * states)
            for each, own in zip(parameters, places)
        ]
        self.centre, self.runs = np.repeat(_USUAL[: len(parameters)], len(states)), list(places.reshape(-1, 1))

    def index(self) -> Indices:
        index = np.full((self.k, 2), -1)
        for column, placement in zip(index.T, self.placements):
            column[self.leaves] = placement.places
        return index

    def scattered(self, theta: Array) -> Array:
        """(..., parameters, k), with 1 for an absorbing state."""
        full = np.ones((*theta.shape[:-1], len(self.placements), self.k))
        full[..., self.leaves] = theta.reshape(*full.shape[:-1], self.leaves.sum())
        return full

    def gathered(self, full: Array) -> Array:
        return full[..., self.leaves].reshape(*full.shape[:-2], len(self.names))

    def folded(self, theta: Array, rows: Array) -> tuple[Array, Array]:
        """As `ChainBlock.unpacked`: the geometric chain of the same mean stays, with any log sizes as its slopes."""
        full = self.scattered(theta)[..., None]
        leaving = 1 / full[..., :1, :, :]
        return leaving * rows + (1 - leaving) * np.eye(self.k), np.log(full[..., 1:, :, :] / _USUAL[1]) + 0 * rows

    def unfolded(self, rows: Array, slopes: Array) -> Array:
        """The opposite, with sizes that are far from their limits. Without slopes, they are the usual."""
        means = 1 / (1 - np.einsum("...ii->...i", rows) / rows.sum(axis=-1)).clip(1e-9, 0.99)
        logs = slopes.mean(axis=-1).clip(-3, 3) if slopes.shape[-3] else 0 * means
        return self.gathered(np.concatenate([means, _USUAL[1] * np.exp(logs)], axis=-2)[..., : len(self.placements), :])

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return self.gathered(reordered(self.scattered(theta), orders, 2))

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        """Short and long stays in turn."""
        logs = rng.normal(0, 0.5, (ROUND, len(self.placements), self.k))
        logs[:, 0] += rng.uniform(-2, 1.5, (ROUND, 1))
        logs[0] = 0
        lowest = np.array([[1.0], [0.0]])[: len(self.placements)]
        return self.gathered(lowest + (_USUAL[: len(lowest), None] - lowest) * np.exp(logs))[wanted]
