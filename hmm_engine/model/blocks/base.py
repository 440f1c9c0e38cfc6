"""What every block offers."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from hmm_kernels.structures import Part

from ...arrays import Array, Indices

ROUND = 25  # starts are drawn this many at a time, so that asking for more leaves the earlier ones as they were


class Place(NamedTuple):
    offset: int  # of the block's parameters in θ
    column: int  # of its first column in the data


class Glance(NamedTuple):
    """A response in several data sets, on the scale of the search: all that starts and limits may depend on."""

    n_obs: Array  # (data sets) weighted
    mean: Array  # (data sets)
    variance: Array  # (data sets)
    values: Array  # (data sets, m) a sorted sample
    offset: Array  # (data sets) the mean of the first extra column, or 0

    def quantiles(self, shares: Array) -> Array:
        return self.values[:, (shares * self.values.shape[1]).astype(int)]


class Slopes(NamedTuple):
    """Slopes that go with one intercept: places in the block, and columns counted from its first."""

    intercept: int
    places: Indices
    columns: Indices


class Block:
    """Its columns of data are a gate, NaN where the block says nothing, then the covariates, then any extras."""

    kernels: ModuleType
    title: str
    k: int
    width: int  # how many probabilities it gives for an occasion
    names: list[str]
    index: Indices  # see the kernel family
    centre: Array  # a point strictly inside its domain
    row_length: int = 0  # of its rows of probabilities; 0 for coefficients
    runs: Sequence[int] = ()  # the sizes of the blocks of its curvature
    covariates: Sequence[str] = ()
    n_automatic: int = 0  # how many of them, at the end, the user did not ask for
    n_columns: int = 1
    gate_blank: float = np.nan
    reach: float = 4.0  # the longest sensible step in a standardised coefficient
    spreads: Sequence[int] = ()  # places of standard deviations
    rising: Sequence[int] = ()  # places of coefficients that rise from 0
    has_unit: bool = False  # whether its gate is a measurement, which the search standardises
    uses_glance: bool = False

    def __init__(self, place: Place, k: int, title: str) -> None:
        self.offset, self.column, self.k, self.title = *place, k, title

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + len(self.names))

    def own(self, columns: Array) -> Array:
        return columns[self.column : self.column + self.n_columns]

    def part(self, curvature: int) -> Part:
        module, index = self.kernels, np.ascontiguousarray(self.index, np.int64)
        size = len(self.names)
        return Part(
            module.emit, module.tally, module.settle, self.width, self.column, self.offset, size, curvature, index
        )

    def slopes(self) -> Iterator[Slopes]:
        return iter(())

    def relabel(self, theta: Array, order: Indices) -> Array:
        """The block's θ (..., size) with state order[i] renamed i."""
        raise NotImplementedError

    def starts(self, rng: np.random.Generator, glance: Glance) -> Array:
        """(ROUND, size) or (data sets, ROUND, size). The first does not depend on `rng`."""
        raise NotImplementedError
