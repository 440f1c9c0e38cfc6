"""A response given its state, at many rows at once. Densities come from its kernels, and the rest from scipy.stats."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..engine import rows
from ..errors import Explosion
from ..model.angles import wrapped
from ..model.blocks.responses import ResponseBlock

_CELLS_AT_ONCE = 1_000_000
_LARGEST_COUNT = 1e15  # floats hold every count up to here


class ResponseAt:
    """Results are (rows, k) or, if `states` names one for each row, (rows). See `engine.rows` for the rest.

    There is a block for each class, and the k states are those of all the classes in turn.
    """

    def __init__(
        self,
        blocks: Sequence[ResponseBlock],
        thetas: Array,
        columns: Array,
        bounds: Indices | None = None,
        states: Indices | None = None,
    ) -> None:
        self.blocks, self.block, self.thetas, self.columns, self.states = blocks, blocks[0], thetas, columns, states
        self.bounds = np.array([0, columns.shape[1]]) if bounds is None else bounds

    def _in_states(self, function: Callable[[ResponseBlock], Array], axis: int = 1) -> Array:
        found = {block: function(block) for block in dict.fromkeys(self.blocks)}
        return np.concatenate([found[block] for block in self.blocks], axis) if self.blocks[1:] else found[self.block]

    def _picked(self, by_state: Array) -> Array:
        return by_state if self.states is None else by_state[np.arange(len(self.states)), self.states]

    def density(self, y: Array) -> Array:
        """Of one value for each row."""
        columns = self.columns.copy()
        columns[0] = y
        if statistics := self.block.response.statistics(y, self._given):
            columns[-len(statistics) :] = statistics
        return self._picked(self._in_states(lambda block: rows.densities(block, self.thetas, columns, self.bounds)))

    @property
    def _given(self) -> Array:
        """A count's offset or trials."""
        return self.columns[-self.block.n_extras]

    @cached_property
    def parameters(self) -> list[Array]:
        found = self._in_states(lambda block: rows.parameters(block, self.thetas, self.columns, self.bounds), 2)
        return [self._picked(each) for each in found]

    @property
    def _mass(self) -> Array:
        """At zero."""
        return self.parameters[-1] if self.block.response.inflated else np.zeros(())

    def _law(self, extra_axis: bool = False) -> Any:
        """Without that mass."""
        response = self.block.response
        values = self.parameters[: len(response.family.parameters)]
        if response.counts and not response.has_offset:
            values = [*values, self._given if self.states is not None else self._given[:, None]]
        return response.family.distribution(*(each[..., None] if extra_axis else each for each in values))

    def cdf(self, y: Array) -> Array:
        return self._mass + (1 - self._mass) * self._law().cdf(y)

    def quantile(self, shares: Array) -> Array:
        rest = (shares - self._mass) / np.maximum(1 - self._mass, 1e-300)
        return np.where(shares <= self._mass, 0.0, self._law().ppf(rest))

    def _mean(self) -> Array:
        """Without the mass at zero. The median stands in where there is no mean."""
        if self.block.placements[0].parameter.name == "mean":
            mean = self.parameters[0]
        elif not np.isfinite(mean := self._law().mean()).all():
            mean = np.where(np.isfinite(mean), mean, self._law().median())
        if self.block.response.counts and (mean > _LARGEST_COUNT).any():
            name = self.block.title
            raise Explosion(f"The mean of {name} passes {_LARGEST_COUNT:.0e}. Does its lag make it explode?")
        return mean

    def expectation(self) -> Array:
        """Along a new last axis: the probability of each level, or the mean."""
        if self.block.response.discrete:
            return self._picked(self._in_states(self._level_probabilities))
        return ((1 - self._mass) * self._mean())[..., None]

    def _level_probabilities(self, block: ResponseBlock) -> Array:
        m = len(block.levels)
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
        values, weights = _over_counts(law, self._mean()[..., None]) if self.block.response.counts else quadrature(law)
        if not self.block.response.inflated:
            return values, weights
        mass = self._mass[..., None]
        return np.concatenate([0 * mass, values], axis=-1), np.concatenate([mass, (1 - mass) * weights], axis=-1)


class AngleAt(ResponseAt):
    def cdf(self, y: Array) -> Array:
        """Counted from -π."""
        return self._law().cdf(y) - self._law().cdf(-np.pi)

    def expectation(self) -> Array:
        """The means of the cosine and the sine, since those can be mixed."""
        from scipy.special import i0e, i1e

        direction, concentration = self.parameters
        return (i1e(concentration) / i0e(concentration))[..., None] * np.stack(
            [np.cos(direction), np.sin(direction)], -1
        )

    def outcomes(self) -> tuple[Array, Array]:
        direction, concentration = (each[..., None] for each in self.parameters)
        turns = np.minimum(np.pi, 8 / np.sqrt(concentration)) * (np.arange(32) - 15.5) / 16
        weights = np.exp(concentration * (np.cos(turns) - 1))
        return wrapped(direction + turns), weights / weights.sum(axis=-1, keepdims=True)


def response_at(blocks: Sequence[ResponseBlock], *arguments: Any, **options: Any) -> ResponseAt:
    return (AngleAt if blocks[0].response.angular else ResponseAt)(blocks, *arguments, **options)


def quadrature(law: Any) -> tuple[Array, Array]:
    """Gauss-Hermite, at a continuous distribution's quantiles. Each tail is counted from its own end."""
    from scipy.special import ndtr

    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    values = np.concatenate([law.ppf(ndtr(nodes[:16])), law.isf(ndtr(-nodes[16:]))], axis=-1)
    low, high = law.support()
    return values.clip(low + 1e-300, np.nextafter(high, -np.inf)), weights / weights.sum()


def _over_counts(law: Any, mean: Array) -> tuple[Array, Array]:
    """64 about the mean: consecutive ones, unless that would cover too little. A long tail gets bins that widen."""
    stride, steps = np.maximum(np.ceil(law.std() / 4.5), 1), np.arange(65)
    values = np.maximum(np.floor(mean) - 28 * stride, 0) + stride * steps[:-1]
    weights = law.pmf(values) * stride
    if (skewed := (np.abs(weights.sum(axis=-1, keepdims=True) - 1) > 1e-6) & (values[..., :1] == 0)).any():
        edges = steps - 1 + np.floor(np.maximum(law.isf(1e-9) - 63, 0) * (steps / 64) ** 4)
        middles, masses = (edges[..., 1:] + edges[..., :-1] + 1) / 2, np.diff(law.cdf(edges))
        wide = middles * (np.diff(edges) > 1)  # their values give way, so that the mean is exact
        middles += (
            wide
            * (mean - (middles * masses).sum(-1, keepdims=True))
            / (wide * masses).sum(-1, keepdims=True).clip(1e-9)
        )
        values, weights = np.where(skewed, middles, values), np.where(skewed, masses, weights)
    return values, weights / weights.sum(axis=-1, keepdims=True)


def stretches(block: ResponseBlock, k: int, count: int) -> Iterator[slice]:
    """Runs of rows, short enough that a probability for each of their states and levels takes little memory."""
    length = max(_CELLS_AT_ONCE // (k * max(len(block.levels), 1)), 1)
    return (slice(first, first + length) for first in range(0, count, length))
