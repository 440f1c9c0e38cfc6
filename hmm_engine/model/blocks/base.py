"""What every block offers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Indices
from ..families.base import Marginal
from ..parameters import Placement

ROUND = 25  # starts are drawn this many at a time, so that asking for more leaves the earlier ones as they were


class Place(NamedTuple):
    offset: int  # of the block's parameters in θ
    column: int  # of its first column in the data


class Block:
    """Its columns of data are a gate, NaN where the block says nothing, then the covariates, then any extras."""

    kernels: str  # the name of their module
    title: str
    k: int
    width: int  # how many probabilities it gives for an occasion
    names: list[str]
    placements: Sequence[Placement] = ()
    centre: Array  # a point strictly inside its domain
    row_length: int = 0  # of its rows of probabilities; 0 for coefficients
    runs: Sequence[Indices] = ()  # the places in θ of each square along the diagonal of its curvature
    members: Sequence["Block"] = ()  # the responses that its kernels serve in their place
    completed: Sequence[Indices] = ()  # further runs, whose squares need no sums over the data
    n_columns: int = 1
    n_extras: int = 0
    has_offset: bool = False  # whether the first extra column is added to the first linear predictor
    gate_blank: float = np.nan

    def __init__(self, place: Place, k: int, title: str) -> None:
        self.offset, self.column, self.k, self.title = *place, k, title

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + len(self.names))

    @property
    def after(self) -> Place:
        return Place(self.span.stop, self.column + self.n_columns)

    @property
    def extras_column(self) -> int:
        """Where its `n_extras` further columns start. A count's offset or trials are the first."""
        return self.after.column - self.n_extras

    @property
    def sloped(self) -> list[Placement]:
        """One placement for each run of covariates. The levels of a response share theirs."""
        return list({each.first_column: each for each in self.placements if each.covariates}.values())

    @property
    def has_unit(self) -> bool:
        """Whether its gate is a measurement, which the search standardises."""
        return any(placement.parameter.unit == "location" for placement in self.placements)

    @property
    def can_collapse(self) -> bool:
        return bool(self.members) or any(each.parameter.collapses_at is not None for each in self.placements)

    @property
    def predictors(self) -> list[Placement]:
        """The parameters of a regression that have one value in each state."""
        return [each for each in self.placements if each.parameter.support in ("real", "positive", "share")]

    def own(self, columns: Array) -> Array:
        return columns[self.column : self.column + self.n_columns]

    def index(self) -> Indices:
        """What its kernels take as `Part.index`."""
        raise NotImplementedError

    def fill(self, value: Array) -> Array:
        """The block's θ from one array that a user gave under its title."""
        raise NotImplementedError

    def relabel(self, theta: Array, orders: Indices) -> Array:
        """The block's θ (fits, size) with state orders[fit, i] renamed i."""
        raise NotImplementedError

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        """(wanted, size) or (data sets, wanted, size), out of a round of starts. Its first does not depend on `rng`."""
        raise NotImplementedError


def reordered(values: Array, orders: Indices, axis: int) -> Array:
    """Values (fits, ...) with one axis of states taken in each fit's order."""
    shape = [len(orders), *[1] * (values.ndim - 1)]
    shape[axis] = -1
    return np.take_along_axis(values, orders.reshape(shape), axis)
