"""Degenerate maxima of a measurement's likelihood: collapses, spikes and rounding. docs/methods.md has the rules.

Everything here is on the scale of the search.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hmm_kernels.optimise.spreads import UNMEASURED

from ..arrays import Array, Indices, Mask
from ..model.blocks.base import Glance
from ..model.blocks.responses import Coefficients
from ..model.feasible import Feasible
from ..model.structure import Structure

_COLLAPSED = 1e-7  # a standard deviation, relative to the spread of its response
_NARROW, _FEW = 4.0, 10  # a spike is this much narrower than the widest state, with fewer observations a parameter
_MARGIN = 8.0  # in log-likelihood: what a spike must gain, beyond what the freedom to place it explains
_HANDFUL = 3, 7  # observations beyond its coefficients, over which that fades
_EXTREME = 8, 20  # and ratios of width, over which it returns


class Limits(NamedTuple):
    """Each is (data sets, size); see `Task`."""

    floors: Array
    bounds: Array


def measurements(structure: Structure) -> Iterator[tuple[Coefficients, Indices]]:
    """The responses that have standard deviations, with their places in θ."""
    for block in structure.responses:
        if isinstance(block, Coefficients) and block.spreads:
            yield block, block.offset + np.array(block.spreads)


def limits_of(structure: Structure, feasible: Feasible, glances: Mapping[str, Glance], count: int) -> Limits:
    """A constraint on a standard deviation takes the place of its bound."""
    floors, bounds = np.full((2, count, structure.size), -np.inf)
    for block, places in measurements(structure):
        gaps = np.sort(np.diff(glances[block.title].values, axis=1), axis=1)
        ties = (gaps <= 0).sum(axis=1)
        usual = gaps[np.arange(count), (ties + gaps.shape[1] - 1) // 2]  # the median of those that are not ties
        width = gaps.shape[1] * usual  # far less than the spread, where that is inflated by far-apart clusters
        fineness = np.where((width > 0) & (width < 1e-2), width.clip(1e-6), 1.0)
        floors[:, places[~feasible.fixed[places]]] = _COLLAPSED * fineness[:, None]
        step = _rounding(gaps, ties, usual, glances[block.title].n_obs) * (structure.k > 1)
        bounds[:, places[~feasible.touched[places]]] = step[:, None] / 2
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


def n_coefficients(block: Coefficients) -> int:
    """Those of one state. A narrow state weighs so much that the shared slopes are its own too."""
    return 1 + len(block.covariates)


def spikes(block: Coefficients, sds: Array, support: Array, fixed: Mask) -> Array:
    """(..., k) what each state is charged for being narrow on a few distinct observations, or 0.

    By chance alone, a state with q coefficients gains about q log(widest / sd) where points happen to agree.
    """
    q = n_coefficients(block)
    with np.errstate(all="ignore"):  # a start that failed may have ended anywhere
        ratio = np.where(support > q + 1, sds, 0).max(axis=-1, keepdims=True) / sds
        suspect = (ratio > _NARROW) & (support >= UNMEASURED) & (support < _FEW * (q + 1)) & ~fixed
        margin = _MARGIN * np.maximum(np.interp(support - q, _HANDFUL, (1, 0)), np.interp(ratio, _EXTREME, (0, 1)))
        return np.where(suspect, margin + q * np.log(ratio), 0.0).round(2)  # so that equal maxima still tie


def heaps(glance: Glance) -> tuple[Array, Mask]:
    """(data sets) the commonest value, and whether it holds 5 observations and a twentieth of all."""
    values, places = glance.values, np.arange(glance.values.shape[1])
    new = np.diff(values, axis=1, prepend=-np.inf) > 0
    runs = places + 1 - np.maximum.accumulate(places * new, axis=1)
    share = runs.max(axis=1) / len(places)
    return values[np.arange(len(values)), runs.argmax(axis=1)], (share >= 0.05) & (share * glance.n_obs > 4.5)
