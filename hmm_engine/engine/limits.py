"""How far a measurement's spread may shrink. docs/methods.md has the rules. All is on the scale of the search."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..model.families import Marginal
from ..model.feasible import Feasible
from ..model.spreads import Spread, spreads_of
from ..model.structure import Structure
from .codes import SINGULAR

_COLLAPSED = 1e-7  # a spread, relative to that of its response
_WITHOUT_UNIT = 1e-6  # and the width of a response that is not standardised


class Limits(NamedTuple):
    """Each is (data sets, size); see `Task`."""

    floors: Array
    bounds: Array


def limits_of(structure: Structure, feasible: Feasible, marginals: Mapping[str, Marginal], count: int) -> Limits:
    """A constraint on a spread takes the place of its bound. Correlations are watched by their own kernels."""
    floors, bounds = np.full((2, count, structure.size), -np.inf)
    for spread in (each for each in spreads_of(structure) if not each.is_joint):
        places, widening = spread.places, structure.traits.widening[spread.places[0]]
        floor, bound = np.full(count, _WITHOUT_UNIT), np.zeros(count)
        if spread.block.has_unit:
            floor, step = floor_and_step(marginals[spread.block.title])
            bound = step / 2 * (structure.n_hidden > 1)
        elif spread.block.response.angular:  # so that 1 / √concentration is half a step
            step = floor_and_step(marginals[spread.block.title])[1]
            bound = step / np.hypot(2, step) * (structure.n_hidden > 1)
        floors[:, places[~feasible.fixed[places]]] = widening * spread.items(floor[:, None])
        bounds[:, places[~feasible.touched[places]]] = widening * spread.items(bound[:, None])
    return Limits(floors, bounds)


def as_widths(structure: Structure, spread: Spread, limits: Array) -> Array:
    """(data sets, places) one spread's floors or bounds."""
    if spread.is_joint:
        return np.full((len(limits), len(spread.places)), SINGULAR**0.5)
    return spread.widths(limits * structure.traits.widening)


def floor_and_step(marginal: Marginal) -> tuple[Array, Array]:
    """(data sets) the width below which a state has collapsed, and the step that the values are rounded to, or 0."""
    gaps = np.sort(np.diff(marginal.values, axis=1), axis=1)
    ties = (gaps <= 0).sum(axis=1)
    usual = gaps[np.arange(len(gaps)), (ties + gaps.shape[1] - 1) // 2]  # the median of those that are not ties
    width = gaps.shape[1] * usual  # far less than the spread, where that is inflated by far-apart clusters
    fineness = np.where((width > 0) & (width < 1e-2), width.clip(1e-6), 1.0)
    return _COLLAPSED * fineness, _rounding(gaps, ties, usual, marginal.n_obs)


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
