"""Degenerate maxima of a measurement's likelihood: spikes, and heaps to collapse onto. docs/methods.md has the rules.

Everything here is on the scale of the search.
"""

from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.codes import COLLAPSED, MAX_ITER, STALLED, STATUS, UNMEASURED
from ..engine.limits import as_widths
from ..engine.problem import ALL, Jobs, Problem
from ..model.spreads import Spread, spreads_of
from ..model.structure import Structure

_NARROW, _FEW = 4.0, 10  # a spike is this much narrower than the widest state, with fewer observations a parameter
_MARGIN = 8.0  # in log-likelihood: what a spike must gain, beyond what the freedom to place it explains
_HANDFUL = 3, 7  # observations beyond its coefficients, over which that fades
_EXTREME = 8, 20  # and ratios of width, over which it returns
_NEAR_FLOOR, _NEAR_FLAT = 100, 2  # times; the second is for correlations, whose floor is far higher


def spikes(q: int, sds: Array, support: Array, fixed: Mask) -> Array:
    """(..., k) what each state is charged for being narrow on a few distinct observations, or 0.

    By chance alone, a state with q coefficients gains about q log(widest / sd) where points happen to agree.
    """
    with np.errstate(all="ignore"):  # a start that failed may have ended anywhere
        ratio = np.where(support > q + 1, sds, 0).max(axis=-1, keepdims=True) / sds
        suspect = (ratio > _NARROW) & (support >= UNMEASURED) & (support < _FEW * (q + 1)) & ~fixed
        margin = _MARGIN * np.maximum(np.interp(support - q, _HANDFUL, (1, 0)), np.interp(ratio, _EXTREME, (0, 1)))
        return np.where(suspect, margin + q * np.log(ratio), 0.0).round(2)  # so that equal maxima still tie


def with_support(structure: Structure) -> int:
    """The width of a job's output that has room for θ and, if there are spreads, for the support of each."""
    return structure.size * (1 + bool(spreads_of(structure)))


def charges_on(spread: Spread, problem: Problem, outputs: Array, chosen: Indices | slice = ALL) -> Array:
    """(chosen data sets, starts, k) the `spikes` of one spread. A copy is no new evidence."""
    structure, copies = problem.structure, problem.data.mean_weights[chosen, None, None].clip(1e-300)
    support = outputs[..., structure.size + spread.places] / copies
    fixed: Any = structure.feasible.fixed[spread.placement.intercepts].reshape(-1, len(spread.places)).all(axis=0)
    return copies * spikes(spread.n_coefficients, spread.widths(outputs), support, fixed)


def charges_of(jobs: Jobs) -> Array:
    """(chosen data sets, starts) for all states and spreads."""
    each = (
        charges_on(spread, jobs.problem, jobs.outputs, jobs.chosen) for spread in spreads_of(jobs.problem.structure)
    )
    return sum((charges.sum(axis=-1) for charges in each), np.zeros(jobs.results.shape[:2]))


def collapsed_in(spread: Spread, jobs: Jobs) -> Mask:
    """(chosen data sets, starts) whether a spread fell through its floor, or got stuck on the way, just above it."""
    floors = as_widths(jobs.problem.structure, spread, jobs.problem.limits.floors[jobs.chosen])[:, None]
    near = (spread.widths(jobs.outputs) < (_NEAR_FLAT if spread.is_joint else _NEAR_FLOOR) * floors).any(axis=-1)
    return near & np.isin(jobs.results[..., STATUS], (COLLAPSED, MAX_ITER, STALLED))


def mark_collapses(jobs: Jobs) -> None:
    for spread in spreads_of(jobs.problem.structure):
        jobs.results[collapsed_in(spread, jobs), STATUS] = COLLAPSED


def heaps(problem: Problem, spread: Spread, chosen: Indices | slice = ALL) -> tuple[Array, Mask]:
    """(chosen data sets) the response's commonest value, and whether it holds 5 observations and a twentieth of all."""
    if spread.is_joint:
        none = np.zeros_like(problem.data.n_obs[chosen])
        return none, none.astype(bool)
    marginal = problem.data.marginals[spread.block.title]
    values, places = marginal.values[chosen], np.arange(marginal.values.shape[1])
    new = np.diff(values, axis=1, prepend=-np.inf) > 0
    runs = places + 1 - np.maximum.accumulate(places * new, axis=1)
    share = runs.max(axis=1) / len(places)
    return values[np.arange(len(values)), runs.argmax(axis=1)], (share >= 0.05) & (share * marginal.n_obs[chosen] > 4.5)
