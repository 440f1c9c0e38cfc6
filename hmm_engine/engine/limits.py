"""How far a measurement's spread may shrink. docs/methods.md has the rules. All is on the scale of the search."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..model.blocks.responses import ResponseBlock
from ..model.families import Marginal
from ..model.feasible import Feasible
from ..model.parameters import Placement
from ..model.structure import Structure

_COLLAPSED = 1e-7  # a spread, relative to that of its response


class Limits(NamedTuple):
    """Each is (data sets, size); see `Task`."""

    floors: Array
    bounds: Array


class Spread(NamedTuple):
    """A response's scale in each state. With covariates, it is taken at their means."""

    block: ResponseBlock
    placement: Placement

    @property
    def places(self) -> Indices:
        return self.placement.intercepts

    def values(self, theta: Array) -> Array:
        with np.errstate(over="ignore"):  # a start that failed may have ended anywhere
            return np.exp(theta[..., self.places]) if self.placement.linked else theta[..., self.places]

    def items(self, values: Array) -> Array:
        """The opposite of `values`."""
        return np.log(values.clip(1e-300)) if self.placement.linked else values


def spreads_of(structure: Structure) -> Iterator[Spread]:
    for block in structure.regressions:
        yield from (Spread(block, each) for each in block.placements if each.parameter.unit == "scale")


def limits_of(structure: Structure, feasible: Feasible, marginals: Mapping[str, Marginal], count: int) -> Limits:
    """A constraint on a spread takes the place of its bound."""
    floors, bounds = np.full((2, count, structure.size), -np.inf)
    for spread in spreads_of(structure):
        marginal, places = marginals[spread.block.title], spread.places
        gaps = np.sort(np.diff(marginal.values, axis=1), axis=1)
        ties = (gaps <= 0).sum(axis=1)
        usual = gaps[np.arange(count), (ties + gaps.shape[1] - 1) // 2]  # the median of those that are not ties
        width = gaps.shape[1] * usual  # far less than the spread, where that is inflated by far-apart clusters
        fineness = np.where((width > 0) & (width < 1e-2), width.clip(1e-6), 1.0)
        floors[:, places[~feasible.fixed[places]]] = spread.items(_COLLAPSED * fineness[:, None])
        step = _rounding(gaps, ties, usual, marginal.n_obs) * (structure.k > 1)
        bounds[:, places[~feasible.touched[places]]] = spread.items(step[:, None] / 2)
    return Limits(floors, bounds)


def _rounding(gaps: Array, ties: Indices, usual: Array, counts: Array) -> Array:
    """The step of values that are rounded so coarsely that many repeat, or 0. `gaps` are sorted.

    It is the usual gap if half of the gaps are that, which allows for strays, or else the least if it divides all.
    """
    steps, n_gaps = np.zeros(len(gaps)), gaps.shape[1] - ties
    coarse = (n_gaps >= 2) & (n_gaps < 0.75 * np.minimum(counts, gaps.shape[1]))
    gaps, usual, least = gaps[coarse], usual[coarse], gaps[coarse, ties[coarse]]
    alike = (np.abs(gaps / usual[:, None] - 1) < 0.1).sum(axis=1)
    multiples = gaps / least[:, None]
    divides = (np.abs(multiples - multiples.round()) < 0.01).all(axis=1)
    steps[coarse] = np.where(alike >= np.maximum(n_gaps[coarse] / 2, 2), usual, least * divides)
    return steps
