"""The rates of a chain in continuous time. Its columns are those that `hmm_kernels.chains.rates` describes."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Indices, Mask
from ...checks import shaped
from ...errors import ModelError
from ..blocks.base import Place
from ..families.base import Marginal
from ..formulas.design import Design
from ..parameters import Amount, Placement
from .blocks import ChainBlock


class ChainRates(ChainBlock):
    """θ holds each jump in turn: its rate or, with covariates, the coefficients of its log rate.

    As probabilities, which starts and moves deal in, each rate is the odds of its move against staying.
    """

    kernels = "hmm_kernels.chains.rates"

    def __init__(self, place: Place, allowed: Mask, design: Design, exact: Sequence[int]) -> None:
        super().__init__(place, "rate", allowed)
        self.jumps, self.exact, self.linked = allowed & ~np.eye(self.k, dtype=bool), exact, bool(design.names)
        self.terms, self.n_extras = 1 + len(design.names), 2 * bool(exact)
        self.n_columns = self.terms + self.n_extras
        labels = [f".{term}" for term in ("intercept", *design.names)] if self.linked else [""]
        self.names = [self.name(i, j) + label for i, j in np.argwhere(self.jumps) for label in labels]
        items = np.arange(len(self.names))
        owners, columns = np.divmod(items, self.terms)
        self.centre = -2.0 * (columns == 0) if self.linked else np.full(len(items), 0.125)
        self.runs = list((place.offset + items).reshape(-1, self.terms))
        parameter = Amount("rate", "positive", reach=2.0, per_time=True)
        self.placements = [
            Placement(parameter, "rate", self.linked, place.offset + items, owners, columns, design, 1, design.names)
        ]

    def index(self) -> Indices:
        reached, depth = self.allowed, 1
        while ((further := reached @ self.allowed) != reached).any():
            reached, depth = further, depth + 1
        origins, ends = np.nonzero(self.jumps)
        edges = np.column_stack([origins, ends, self.placements[0].intercepts, np.isin(ends, self.exact)])
        states = np.arange(self.k)
        diagonal = np.column_stack([states, states, reached.argmax(axis=1), self.k - reached[:, ::-1].argmax(axis=1)])
        return np.vstack([[self.k, self.terms, self.linked, depth], diagonal, edges])

    def as_probabilities(self, columns: Array) -> Array:
        ordinary = np.zeros((self.n_extras, columns.shape[1])) + np.array([[1.0], [0.0]])[: self.n_extras]
        return np.vstack([columns[: self.terms], ordinary])

    def scattered(self, theta: Array) -> Array:
        """(..., k, k, terms), with 0 where there is no jump."""
        full = np.zeros((*theta.shape[:-1], self.k, self.k, self.terms))
        full[..., self.jumps, :] = theta.reshape(*theta.shape[:-1], self.jumps.sum(), self.terms)
        return full

    def gathered(self, full: Array) -> Array:
        return full[..., self.jumps, :].reshape(*full.shape[:-3], len(self.names))

    def unpacked(self, theta: Array) -> tuple[Array, Array]:
        terms = np.moveaxis(self.scattered(theta), -1, -3)
        rates = (np.exp(terms[..., :1, :, :].clip(None, 50)) if self.linked else terms[..., :1, :, :]) * self.jumps
        odds = rates + np.eye(self.k)
        return odds / odds.sum(axis=-1, keepdims=True), terms[..., 1:, :, :]

    def packed(self, rows: Array, slopes: Array) -> Array:
        rates = rows / np.einsum("...ii->...i", rows)[..., None].clip(1e-15)
        first = np.log(rates.clip(1e-100)) if self.linked else rates
        return self.gathered(np.moveaxis(np.concatenate([first, slopes], axis=-3), -3, -1))

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        """The drawn chance of staying is that of making no jump."""
        rows, slopes = self.unpacked(super().starts(rng, marginal, wanted))
        staying = np.einsum("...ii->...i", rows)[..., None]
        return self.faster(self.packed(rows, slopes), np.log(staying) * staying / (staying - 1).clip(None, -1e-9))

    def faster(self, theta: Array, factors: Array) -> Array:
        """With the rates out of each state multiplied by factors (..., 1, k, 1)."""
        full, factors = self.scattered(theta), factors[..., 0, :, :].clip(1e-100)
        full[..., 0] = full[..., 0] + np.log(factors) if self.linked else full[..., 0] * factors
        return self.gathered(full)

    def fill(self, value: Array) -> Array:
        """From Q, whatever its diagonal."""
        rates = shaped(self.title, value, self.allowed.shape) * ~np.eye(self.k, dtype=bool)
        if (rates < 0).any() or rates[~self.allowed].any():
            raise ModelError("The rates must be 0 or more, and 0 for a jump that is not allowed.")
        full = np.zeros((self.k, self.k, self.terms))
        full[..., 0] = np.log(rates.clip(1e-100)) if self.linked else rates
        return self.gathered(full)

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return self.gathered(self._renamed(self.scattered(theta), orders, 1))
