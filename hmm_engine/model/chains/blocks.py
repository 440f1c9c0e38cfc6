"""Initial and transition probabilities: as tables, or as multinomial logits in covariates."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Indices, Mask
from ...checks import SUM_TOLERANCE, shaped
from ...errors import ModelError
from ..blocks.base import ROUND, Block, Place, reordered
from ..families.base import Marginal
from ..formulas.design import Design
from ..parameters import Parameter, Placement

REFERENCE, FORBIDDEN = -1, -2  # as the kernels of `ChainLogits` know them


class ChainBlock(Block):
    """Rows of k probabilities: one for the start, or one for each origin of a move. Those `allowed` are its edges."""

    def __init__(self, place: Place, title: str, allowed: Mask) -> None:
        self.allowed = allowed
        self.origins, k = allowed.shape
        super().__init__(place, k, title)
        self.parameter, self.width = Parameter(title, "simplex"), allowed.size
        self.gate_blank = 0.0 if title == "transition" else np.nan  # padding needs a proper matrix too

    def name(self, origin: int, state: int, given: str = "") -> str:
        return f"transition[{origin},{state}]" if self.title == "transition" else f"initial[{state}{given}]"

    def holding(self, rows: Array) -> Array:
        """The θ (..., size) that gives the probabilities (..., origins, k) everywhere."""
        raise NotImplementedError

    def held(self, theta: Array) -> Array:
        """The opposite of `holding`: the mean of a table's cases, or the logits' probabilities at covariates of 0."""
        raise NotImplementedError

    def gathered(self, full: Array) -> Array:
        """The θ of logits, from coefficients (..., origins, k, terms) against any reference."""
        raise NotImplementedError

    def keeps_edges(self, order: Indices) -> bool:
        return bool((self._renamed(self.allowed[None], order[None], 1) == self.allowed).all())

    def _renamed(self, values: Array, orders: Indices, axis: int) -> Array:
        """Values (fits, ...) whose origins lie along an axis, and whose destinations lie along the next."""
        return reordered(reordered(values, orders, axis) if self.title == "transition" else values, orders, axis + 1)

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        """Flat and persistent chains in turn: each kind finds maxima that the other never does."""
        rows = rng.dirichlet(np.full(self.k, 1.0 if self.origins > 1 else 2.0), (ROUND, self.origins))
        rows[0] = 1 / self.k
        if self.origins > 1:
            staying = np.where(np.arange(ROUND) % 2, 0.0, rng.uniform(0.4, 0.95, ROUND))[:, None, None]
            staying[0] = 0.7
            rows = staying * np.eye(self.k) + (1 - staying) * rows
        rows = 0.995 * rows[wanted] + 0.005 / self.k
        if not self.allowed.all():
            rows = rows * self.allowed / (rows * self.allowed).sum(axis=-1, keepdims=True)
        return self.holding(rows)


class ChainTable(ChainBlock):
    """Free probabilities, one set for each of `cases`: the ways to start, or the times. The gate holds the case."""

    kernels = "hmm_kernels.families.table"

    def __init__(self, place: Place, title: str, allowed: Mask, cases: Sequence[str]) -> None:
        super().__init__(place, title, allowed)
        self.row_length, self.shape = self.k, (len(cases), *allowed.shape)
        self.names = [
            self.name(i, j, case) + (case if title == "transition" else "")
            for case in cases
            for i, j in np.ndindex(allowed.shape)
        ]
        self.centre = self.holding(allowed / allowed.sum(axis=1, keepdims=True))
        self.n_columns = int(title == "initial" or list(cases) != [""])
        items = np.arange(len(self.names))
        self.placements = [Placement(self.parameter, title, False, place.offset + items, items // self.k, 0 * items)]

    def index(self) -> Indices:
        return self.placements[0].places.reshape(-1, self.width).T

    def holding(self, rows: Array) -> Array:
        return np.tile(rows.reshape(*rows.shape[:-2], self.width), self.shape[0])

    def held(self, theta: Array) -> Array:
        return theta.reshape(*theta.shape[:-1], *self.shape).mean(axis=-3)

    def fill(self, value: Array) -> Array:
        rows = shaped(self.title, value, self.allowed.shape, *[self.shape] * (self.shape[0] > 1))
        return np.broadcast_to(rows, self.shape).ravel()

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return self._renamed(theta.reshape(-1, *self.shape), orders, 2).reshape(theta.shape)


class ChainLogits(ChainBlock):
    """Log odds against staying, or against state 0 at the start; against the first allowed state if that is not."""

    kernels = "hmm_kernels.chains.logits"

    def __init__(
        self,
        place: Place,
        title: str,
        allowed: Mask,
        design: Design | None,
        automatic: Sequence[str] = (),
        given: str = "",
    ) -> None:
        super().__init__(place, title, allowed)
        covariates = [*(design.names if design else ()), *automatic]
        self.n_columns = 1 + len(covariates)
        origin = np.arange(self.origins)
        self.reference = np.where(allowed[origin, origin], origin, allowed.argmax(axis=1))
        self.free = allowed & (np.arange(self.k) != self.reference[:, None])
        terms = ["intercept", *covariates]
        self.names = [f"{self.name(i, j, given)}.{term}" for i, j in np.argwhere(self.free) for term in terms]
        self.runs = [int(count) * len(terms) for count in self.free.sum(axis=1) if count]
        self.centre = np.zeros(len(self.names))
        items = np.arange(len(self.names))
        moves, columns = np.divmod(items, len(terms))
        self.placements = [
            Placement(
                self.parameter, title, True, place.offset + items, moves, columns, design, 1, covariates, len(automatic)
            )
        ]

    def index(self) -> Indices:
        index = np.full((self.origins, self.k + 1), self.n_columns)
        index[:, :-1] = np.where(self.allowed, REFERENCE, FORBIDDEN)
        index[:, :-1][self.free] = self.placements[0].intercepts
        return index

    def gathered(self, full: Array) -> Array:
        full = full - full[..., np.arange(self.origins), self.reference, :][..., None, :]
        return full[..., self.free, :].reshape(*full.shape[:-3], len(self.names))

    def holding(self, rows: Array) -> Array:
        full = np.zeros((*rows.shape, self.n_columns))
        full[..., 0] = np.log(np.maximum(rows, 1e-100))
        return self.gathered(full)

    def held(self, theta: Array) -> Array:
        logits = np.tile(np.where(self.allowed, 0.0, -np.inf), (*theta.shape[:-1], 1, 1))
        logits[..., self.free] = theta[..., :: self.n_columns]
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def fill(self, value: Array) -> Array:
        rows = shaped(self.title, value, self.allowed.shape)
        if (rows < 0).any() or (np.abs(rows.sum(axis=-1) - 1) > SUM_TOLERANCE).any():
            raise ModelError(f"The {self.title} probabilities must be 0 or more, and sum to 1 by rows.")
        return self.holding(rows)

    def relabel(self, theta: Array, orders: Indices) -> Array:
        full = np.zeros((len(theta), *self.free.shape, self.n_columns))
        full[:, self.free] = theta.reshape(len(theta), self.free.sum(), self.n_columns)
        return self.gathered(self._renamed(full, orders, 1))
