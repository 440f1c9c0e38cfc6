"""Initial and transition probabilities: as tables, or as multinomial logits in covariates."""

from collections.abc import Iterator, Sequence

import numpy as np

from hmm_kernels.families import multinomial, table

from ...arrays import Array, Indices, Mask
from .base import ROUND, Block, Glance, Place, Slopes


class ChainBlock(Block):
    """Rows of k probabilities: one for the start, or one for each origin of a move."""

    def __init__(self, place: Place, k: int, title: str) -> None:
        super().__init__(place, k, title)
        self.origins = k if title == "transition" else 1
        self.width = self.origins * k
        self.gate_blank = 0.0 if title == "transition" else np.nan  # padding needs a proper matrix too

    def name(self, origin: int, state: int, given: str = "") -> str:
        return f"transition[{origin},{state}]" if self.title == "transition" else f"initial[{state}{given}]"

    def probabilities(self, theta: Array, columns: Array) -> Array:
        """(rows, origins, k) for the block's own θ and columns; NaN where it does not apply."""
        raise NotImplementedError

    def holding(self, rows: Array) -> Array:
        """The θ (..., size) that gives the probabilities (..., origins, k) everywhere."""
        raise NotImplementedError

    def starts(self, rng: np.random.Generator, glance: Glance) -> Array:
        """Flat and persistent chains in turn: each kind finds maxima that the other never does."""
        rows = rng.dirichlet(np.full(self.k, 1.0 if self.origins > 1 else 2.0), (ROUND, self.origins))
        rows[0] = 1 / self.k
        if self.origins > 1:
            staying = np.where(np.arange(ROUND) % 2, 0.0, rng.uniform(0.4, 0.95, ROUND))[:, None, None]
            staying[0] = 0.7
            rows = staying * np.eye(self.k) + (1 - staying) * rows
        return self.holding(0.995 * rows + 0.005 / self.k)


class ChainTable(ChainBlock):
    """Free probabilities, one set for each of `cases`: the ways to start, or the times. The gate holds the case."""

    kernels = table

    def __init__(self, place: Place, k: int, title: str, cases: Sequence[str]) -> None:
        super().__init__(place, k, title)
        self.row_length, self.shape = k, (len(cases), self.origins, k)
        self.names = [
            self.name(i, j, case) + (case if title == "transition" else "")
            for case in cases
            for i, j in np.ndindex(self.shape[1:])
        ]
        self.index = place.offset + np.arange(len(self.names)).reshape(len(cases), self.width).T
        self.centre = np.full(len(self.names), 1 / k)
        self.n_columns = int(title == "initial" or list(cases) != [""])

    def probabilities(self, theta: Array, columns: Array) -> Array:
        if not self.n_columns:
            return theta.reshape(self.shape)
        tables = np.concatenate([theta.reshape(self.shape), np.full((1, *self.shape[1:]), np.nan)])
        return tables[np.nan_to_num(columns[0], nan=-1).astype(int)]

    def holding(self, rows: Array) -> Array:
        return np.tile(rows.reshape(*rows.shape[:-2], self.width), self.shape[0])

    def relabel(self, theta: Array, order: Indices) -> Array:
        places = np.arange(len(self.names)).reshape(self.shape)[:, order if self.origins > 1 else slice(None)]
        return theta[..., places[..., order].ravel()]


class ChainLogits(ChainBlock):
    """Log odds against staying, or against state 0 at the start; against the first allowed state if that is not."""

    kernels = multinomial

    def __init__(
        self,
        place: Place,
        k: int,
        title: str,
        allowed: Mask,
        stated: Sequence[str],
        automatic: Sequence[str] = (),
        given: str = "",
    ) -> None:
        super().__init__(place, k, title)
        covariates, self.n_automatic = [*stated, *automatic], len(automatic)
        self.covariates, self.allowed, self.n_columns = covariates, allowed, 1 + len(covariates)
        origin = np.arange(self.origins)
        self.reference = np.where(allowed[origin, origin], origin, allowed.argmax(axis=1))
        self.free = allowed & (np.arange(k) != self.reference[:, None])
        terms = ["intercept", *covariates]
        self.names = [f"{self.name(i, j, given)}.{term}" for i, j in np.argwhere(self.free) for term in terms]
        self.index = np.full((self.origins, k + 1), len(terms))
        self.index[:, :k] = np.where(allowed, multinomial.REFERENCE, multinomial.FORBIDDEN)
        self.index[:, :k][self.free] = place.offset + np.arange(0, len(self.names), len(terms))
        self.runs = [int(count) * len(terms) for count in self.free.sum(axis=1) if count]
        self.centre = np.zeros(len(self.names))

    def slopes(self) -> Iterator[Slopes]:
        columns = np.arange(1, self.n_columns)
        return (Slopes(first, first + columns, columns) for first in range(0, len(self.names), self.n_columns))

    def _spread(self, theta: Array) -> Array:
        """(..., origins, k, terms), with zeros at the references."""
        full = np.zeros((*theta.shape[:-1], *self.free.shape, self.n_columns))
        full[..., self.free, :] = theta.reshape(*theta.shape[:-1], self.free.sum(), self.n_columns)
        return full

    def gathered(self, full: Array) -> Array:
        """θ from coefficients (..., origins, k, terms) against any reference."""
        full = full - full[..., np.arange(self.origins), self.reference, :][..., None, :]
        return full[..., self.free, :].reshape(*full.shape[:-3], len(self.names))

    def probabilities(self, theta: Array, columns: Array) -> Array:
        full = self._spread(theta)
        eta = np.tensordot(columns[1:], full[..., 1:], (0, 2)) + full[..., 0] + 0 * columns[0][:, None, None]
        eta = np.where(self.allowed, eta, -np.inf)
        odds = np.exp(eta - eta.max(axis=2, keepdims=True))
        return odds / odds.sum(axis=2, keepdims=True)

    def holding(self, rows: Array) -> Array:
        full = np.zeros((*rows.shape, self.n_columns))
        full[..., 0] = np.log(np.maximum(rows, 1e-100))
        return self.gathered(full)

    def relabel(self, theta: Array, order: Indices) -> Array:
        return self.gathered(self._spread(theta)[..., order if self.origins > 1 else slice(None), :, :][..., order, :])
