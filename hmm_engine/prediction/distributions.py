"""A response given its state, at many rows at once. Densities come from its kernels, and the rest from scipy.stats."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..engine import rows
from ..errors import Explosion
from ..model.blocks.responses import ResponseBlock
from ..model.responses import log_factorial

_CELLS_AT_ONCE = 1_000_000
_LARGEST_COUNT = 1e15  # floats hold every count up to here


class ResponseAt:
    """Results are (rows, k) or, if `states` names one for each row, (rows). See `engine.rows` for the rest."""

    def __init__(
        self,
        block: ResponseBlock,
        thetas: Array,
        columns: Array,
        bounds: Indices | None = None,
        states: Indices | None = None,
    ) -> None:
        self.block, self.thetas, self.columns, self.states = block, thetas, columns, states
        self.bounds = np.array([0, columns.shape[1]]) if bounds is None else bounds

    def _picked(self, by_state: Array) -> Array:
        return by_state if self.states is None else by_state[np.arange(len(self.states)), self.states]

    def density(self, y: Array) -> Array:
        """Of one value for each row."""
        columns = self.columns.copy()
        columns[0] = y
        if self.block.response.counts:
            columns[-1] = log_factorial(y)
        return self._picked(rows.densities(self.block, self.thetas, columns, self.bounds))

    @cached_property
    def _parameters(self) -> list[Array]:
        return [self._picked(each) for each in rows.parameters(self.block, self.thetas, self.columns, self.bounds)]

    def _law(self, extra_axis: bool = False) -> Any:
        return self.block.response.family.distribution(
            *(each[..., None] if extra_axis else each for each in self._parameters)
        )

    def cdf(self, y: Array) -> Array:
        return self._law().cdf(y)

    def quantile(self, shares: Array) -> Array:
        return self._law().ppf(shares)

    def expectation(self) -> Array:
        """Along a new last axis: the probability of each level, or the mean, or the median if there is no mean."""
        if self.block.response.discrete:
            return self._picked(self._level_probabilities())
        mean = self._parameters[0] if self.block.placements[0].parameter.name == "mean" else self._law().mean()
        if self.block.placements[0].parameter.name != "mean" and not np.isfinite(mean).all():
            mean = np.where(np.isfinite(mean), mean, self._law().median())
        if self.block.response.counts and (mean > _LARGEST_COUNT).any():
            name = self.block.title
            raise Explosion(f"The mean of {name} passes {_LARGEST_COUNT:.0e}. Does its lag make it explode?")
        return mean[..., None]

    def _level_probabilities(self) -> Array:
        block, m = self.block, len(self.block.levels)
        if not block.response.regression:
            return np.repeat(self.thetas[:, block.span].reshape(-1, block.k, m), np.diff(self.bounds), axis=0)
        columns = np.repeat(self.columns, m, axis=1)
        columns[0].reshape(-1, m)[:] = np.arange(m)
        return rows.densities(block, self.thetas, columns, m * self.bounds).reshape(-1, m, block.k).swapaxes(1, 2)

    def outcomes(self) -> tuple[Array, Array]:
        """Values and their weights along a new last axis: all there are, or a quadrature rule."""
        if self.block.response.discrete:
            return np.arange(float(len(self.block.levels))), self.expectation()
        law = self._law(extra_axis=True)
        if self.block.response.counts:  # 64 about the mean: consecutive ones, unless that would cover too little
            mean, stride = self.expectation(), np.maximum(np.ceil(law.std() / 4.5), 1)
            values = np.maximum(np.floor(mean) - 28 * stride, 0) + stride * np.arange(64)
            weights = law.pmf(values)
            return values, weights / weights.sum(axis=-1, keepdims=True)
        from scipy.special import ndtr

        nodes, weights = np.polynomial.hermite_e.hermegauss(31)  # each tail is counted from its own end
        values = np.concatenate([law.ppf(ndtr(nodes[:16])), law.isf(ndtr(-nodes[16:]))], axis=-1)
        return values, weights / weights.sum()


def stretches(block: ResponseBlock, count: int) -> Iterator[slice]:
    """Runs of rows, short enough that a probability for each of their states and levels takes little memory."""
    length = max(_CELLS_AT_ONCE // (block.k * max(len(block.levels), 1)), 1)
    return (slice(first, first + length) for first in range(0, count, length))
