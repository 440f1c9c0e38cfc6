"""The blocks of responses: a table of probabilities, or a regression."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hmm_kernels.families import known, table

from ...arrays import Array, Indices
from ...data.columns import Level, level_name
from ...errors import ModelError
from ..distributions import Discrete, Distribution
from ..formulas.design import Design
from .base import ROUND, Block, Glance, Place, Slopes

if TYPE_CHECKING:
    from ..families.base import Family, Regression

_CELLS_AT_ONCE = 1_000_000


class ResponseBlock(Block):
    def __init__(self, place: Place, k: int, family: Family, levels: tuple[Level, ...]) -> None:
        super().__init__(place, k, family.column)
        self.family, self.levels, self.width = family, levels, k

    def distribution(self, theta: Array, columns: Array, states: Indices | None = None) -> Distribution:
        """The response at each row of the block's columns: in every state (rows, k), or in the given ones (rows)."""
        raise NotImplementedError

    def stretches(self, count: int) -> Iterator[slice]:
        """Runs of rows, short enough that a probability for each of their states and levels takes little memory."""
        length = max(_CELLS_AT_ONCE // (self.k * max(len(self.levels), 1)), 1)
        return (slice(first, first + length) for first in range(0, count, length))

    def keys(self, theta: Array) -> Array:
        """(..., keys, k) what states are sorted by, in turn. Each is linear in θ."""
        raise NotImplementedError

    def features(self, theta: Array) -> Array:
        """(k, f) what tells the states apart."""
        raise NotImplementedError


class CategoryTable(ResponseBlock):
    kernels = table

    def __init__(self, place: Place, k: int, family: Family, levels: tuple[Level, ...]) -> None:
        super().__init__(place, k, family, levels)
        self.row_length = len(levels)
        self.names = [f"{self.title}[{i},{level_name(level)}]" for i in range(k) for level in levels]
        self.index = place.offset + np.arange(len(self.names)).reshape(k, -1)
        self.centre = np.full(len(self.names), 1 / len(levels))

    def distribution(self, theta: Array, columns: Array, states: Indices | None = None) -> Distribution:
        rows = self.features(theta)
        return Discrete(np.broadcast_to(rows, (columns.shape[1], *rows.shape)) if states is None else rows[states])

    def keys(self, theta: Array) -> Array:
        """The mean level, and then each level's probability."""
        scores, rows = self.family.scores(self.levels), theta.reshape(*theta.shape[:-1], self.k, -1)
        scores = np.arange(self.row_length) if scores is None else scores - scores.min()
        mean = rows @ (scores / max(scores.max(), 1e-300))
        return np.concatenate([mean[..., None], rows], axis=-1).swapaxes(-1, -2)

    def features(self, theta: Array) -> Array:
        return theta.reshape(self.k, -1)

    def relabel(self, theta: Array, order: Indices) -> Array:
        return theta[..., (self.index - self.offset)[order].ravel()]

    def starts(self, rng: np.random.Generator, glance: Glance) -> Array:
        """Rows from nearly flat to nearly pure. In the first start each state favours its own stretch of levels."""
        m = self.row_length
        rows = rng.gamma(rng.choice([0.3, 1.0, 1.0, 3.0], (ROUND, 1, 1)), size=(ROUND, self.k, m)) + 1e-3
        rows[0] = np.exp(-3 * np.abs((np.arange(m) + 0.5) / m - (np.arange(self.k)[:, None] + 0.5) / self.k))
        return (rows / rows.sum(axis=2, keepdims=True)).reshape(ROUND, -1)


class Coefficients(ResponseBlock):
    """θ holds the intercepts, the slopes by state, the shared slopes, and then the family's further parameters."""

    family: Regression
    uses_glance = True

    def __init__(self, place: Place, k: int, family: Regression, levels: tuple[Level, ...], design: Design) -> None:
        super().__init__(place, k, family, levels)
        if "intercept" in design.names:
            raise ModelError(
                f"A covariate of {self.title} is called 'intercept', like the state intercepts. Rename it."
            )
        self.kernels, self.reach, self.has_unit = family.kernels, family.reach, family.has_unit
        self.covariates, self.n_columns = design.names, 1 + len(design.names) + family.n_extras
        labels = ["intercept", *design.names]
        own = [0, *(c + 1 for c, term in enumerate(design.terms) if family.varies(term))]
        shared = [c for c in range(len(labels)) if c not in own]
        self.index = np.array([*((i, c) for c in own for i in range(k)), *((k, c) for c in shared)])
        self.n_by_state, self.n_linear = len(own) * k, len(self.index)
        further = family.further(k, levels)
        self.names = [f"{self.title}.{labels[c]}" + (f"[{i}]" if i < k else "") for i, c in self.index]
        self.names += [f"{self.title}.{name}" for name in further.names]
        self.runs, self.further = [len(self.names)], further
        places = range(self.n_linear, len(self.names))
        self.spreads, self.rising = places if further.spreads else (), places if further.rising else ()
        self.centre = np.r_[np.zeros(self.n_linear), np.arange(1.0, len(places) + 1)]

    def slopes(self) -> Iterator[Slopes]:
        for i in range(self.k):
            places = np.flatnonzero(((self.index[:, 0] == i) | (self.index[:, 0] == self.k)) & (self.index[:, 1] > 0))
            yield Slopes(i, places, self.index[places, 1])

    def matrix(self, theta: Array) -> Array:
        """(k, 1 + covariates) each state's coefficients."""
        matrix = np.zeros((self.k + 1, 1 + len(self.covariates)))
        matrix[self.index[:, 0], self.index[:, 1]] = theta[: self.n_linear]
        return matrix[:-1] + matrix[-1]

    def linear(self, theta: Array, columns: Array) -> Array:
        """(rows, k) the linear predictor."""
        matrix = self.matrix(theta)
        return columns[1 : matrix.shape[1]].T @ matrix[:, 1:].T + matrix[:, 0]

    def distribution(self, theta: Array, columns: Array, states: Indices | None = None) -> Distribution:
        eta, further, extras = self.linear(theta, columns), theta[self.n_linear :], columns[1 + len(self.covariates) :]
        if states is None:
            return self.family.distribution(eta, further, extras[..., None])
        eta = np.take_along_axis(eta, states[:, None], 1)[:, 0]
        return self.family.distribution(eta, further[states] if self.further.by_state else further, extras)

    @property
    def by_state(self) -> Indices:
        """(any, k) the places of each state's own parameters."""
        further = range(self.n_linear, len(self.names)) if self.further.by_state else ()
        return np.array([*range(self.n_by_state), *further]).reshape(-1, self.k)

    def keys(self, theta: Array) -> Array:
        return theta[..., self.by_state]

    def features(self, theta: Array) -> Array:
        return self.keys(theta).T

    def relabel(self, theta: Array, order: Indices) -> Array:
        places = np.arange(len(self.names))
        places[self.by_state] = self.by_state[:, order]
        return theta[..., places]

    def starts(self, rng: np.random.Generator, glance: Glance) -> Array:
        theta = np.zeros((len(glance.mean), ROUND, len(self.names)))
        shares = rng.uniform(0.01, 0.99, (ROUND, self.k))
        shares[0] = (np.arange(self.k) + 0.5) / self.k
        spread = np.r_[1.0, np.exp(rng.uniform(-1, 1.3, ROUND - 1))][:, None]
        theta[..., : self.k], theta[..., self.n_linear :] = self.family.starts(shares, spread, glance, self.levels)
        slopes = rng.normal(0, min(self.reach / 8, 0.5), (ROUND - 1, self.n_by_state - self.k))
        theta[:, 1:, self.k : self.n_by_state] = slopes
        return theta


class KnownStates(Block):
    """A column of partly known states acts as a response without parameters."""

    kernels = known

    def __init__(self, place: Place, k: int, title: str) -> None:
        super().__init__(place, k, title)
        self.width, self.names, self.index, self.centre = k, [], np.zeros((1, 1), np.int64), np.zeros(0)

    def relabel(self, theta: Array, order: Indices) -> Array:
        return theta

    def starts(self, rng: np.random.Generator, glance: Glance) -> Array:
        return np.zeros((ROUND, 0))
