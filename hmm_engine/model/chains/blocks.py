"""The probabilities of the start, the moves or the classes: as tables, or as multinomial logits in covariates."""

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
        self.of_moves = title not in ("initial", "class")
        self.gate_blank = 0.0 if self.of_moves else np.nan  # padding needs a proper matrix too

    def name(self, origin: int, state: int, given: str = "") -> str:
        return f"{self.title}[{origin},{state}]" if self.of_moves else f"{self.title}[{state}{given}]"

    def as_probabilities(self, columns: Array) -> Array:
        """The block's columns, such that its kernels give probabilities and no densities."""
        return columns

    def unpacked(self, theta: Array) -> tuple[Array, Array]:
        """The probabilities (..., cases, origins, k) at covariates of 0, and the slopes (..., any, origins, k)."""
        raise NotImplementedError

    def packed(self, rows: Array, slopes: Array) -> Array:
        """The opposite of `unpacked`."""
        raise NotImplementedError

    def holding(self, rows: Array) -> Array:
        """The θ (..., size) that gives the probabilities (..., origins, k) everywhere."""
        cases, slopes = (len(each) for each in self.unpacked(self.centre))
        rows = np.repeat(rows[..., None, :, :], cases, axis=-3)
        return self.packed(rows, np.zeros((*rows.shape[:-3], slopes, *self.allowed.shape)))

    def keeps_edges(self, order: Indices) -> bool:
        return bool((self._renamed(self.allowed[None], order[None], 1) == self.allowed).all())

    def _renamed(self, values: Array, orders: Indices, axis: int) -> Array:
        """Values (fits, ...) whose origins lie along an axis, and whose destinations lie along the next."""
        return reordered(reordered(values, orders, axis) if self.of_moves else values, orders, axis + 1)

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
            self.name(i, j, case) + (case if self.of_moves else "")
            for case in cases
            for i, j in np.ndindex(allowed.shape)
        ]
        self.centre = np.tile((allowed / allowed.sum(axis=1, keepdims=True)).ravel(), len(cases))
        self.n_columns = int(not self.of_moves or list(cases) != [""])
        items = np.arange(len(self.names))
        self.placements = [Placement(self.parameter, title, False, place.offset + items, items // self.k, 0 * items)]

    def index(self) -> Indices:
        return self.placements[0].places.reshape(-1, self.width).T

    def unpacked(self, theta: Array) -> tuple[Array, Array]:
        return theta.reshape(*theta.shape[:-1], *self.shape), np.zeros((*theta.shape[:-1], 0, *self.allowed.shape))

    def packed(self, rows: Array, slopes: Array) -> Array:
        return rows.reshape(*rows.shape[:-3], len(self.names))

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
        self.centre = np.zeros(len(self.names))
        items = np.arange(len(self.names))
        origins = np.repeat(np.nonzero(self.free)[0], len(terms))
        self.runs = [place.offset + items[origins == origin] for origin in np.unique(origins)]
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
        """θ from coefficients (..., origins, k, terms) against any reference."""
        full = full - full[..., np.arange(self.origins), self.reference, :][..., None, :]
        return full[..., self.free, :].reshape(*full.shape[:-3], len(self.names))

    def _scattered(self, theta: Array) -> Array:
        full = np.zeros((*theta.shape[:-1], *self.free.shape, self.n_columns))
        full[..., self.free, :] = theta.reshape(*theta.shape[:-1], self.free.sum(), self.n_columns)
        return full

    def unpacked(self, theta: Array) -> tuple[Array, Array]:
        terms = np.moveaxis(self._scattered(theta), -1, -3)
        logits = np.where(self.allowed, terms[..., :1, :, :], -np.inf)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True), terms[..., 1:, :, :]

    def packed(self, rows: Array, slopes: Array) -> Array:
        return self.gathered(np.moveaxis(np.concatenate([np.log(rows.clip(1e-100)), slopes], axis=-3), -3, -1))

    def fill(self, value: Array) -> Array:
        rows = shaped(self.title, value, self.allowed.shape)
        if (rows < 0).any() or (np.abs(rows.sum(axis=-1) - 1) > SUM_TOLERANCE).any():
            raise ModelError(f"The {self.title} probabilities must be 0 or more, and sum to 1 by rows.")
        return self.holding(rows)

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return self.gathered(self._renamed(self._scattered(theta), orders, 1))
