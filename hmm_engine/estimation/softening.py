"""Estimates moved off the boundary and in from infinity, so that they rule out nothing that the model allows."""

import numpy as np

from ..arrays import Array, Mask
from ..engine.parts import with_stationary
from ..engine.problem import Problem
from ..engine.scaling import RUNNING_OFF
from .counting import row_totals
from .options import Options
from .search import Search, solve
from .starts import as_start

_NEXT_TO_NOTHING = 0.1  # of what softening adds
_RIDGE = 1 / (2 * 2.5**2)  # a normal prior with a standard deviation of 2.5


def softened(search: Search) -> tuple[Array, Mask]:
    """The estimates (data sets, size), with a ridge on coefficients that run off and half a count in every cell.

    The mask has the data sets that needed it: those with such a coefficient, or a probability of next to 0.
    """
    problem, structure, traits = search.problem, search.problem.structure, search.problem.structure.traits
    centre, probability = structure.feasible.centre, traits.probability
    points = np.where(search.usable[:, None], search.ends[:, : structure.size], structure.domain.centre)
    needed = search.usable & (np.abs(points[:, traits.may_run_off]) > RUNNING_OFF).any(axis=1)
    if len(running := np.flatnonzero(needed)):
        ridged = Problem(structure, problem.only(running).data, ridge=_RIDGE)
        starts = as_start(ridged, ridged.scaling.to_user(points[running, None]))
        found = solve(ridged, Options(threads=search.options.threads), starts)
        points[running[found.usable]] = found.ends[found.usable, : structure.size]
    theta = problem.scaling.to_user(points[:, None])[:, 0]
    added = row_totals(structure, 0.5 * (probability & ~structure.feasible.fixed)[None])
    shares = added / (row_totals(structure, problem.information(points)) + added + 1e-300)
    needed |= (theta < _NEXT_TO_NOTHING * shares * centre)[:, probability].any(axis=1)
    for block in structure.regressions:  # thresholds that meet leave a level no room
        places, share = block.offset + np.flatnonzero(traits.rising[block.span]), 2 / (problem.data.n_obs[:, None] + 2)
        shares[:, places] = share
        needed |= (np.diff(theta[:, places], prepend=0) < _NEXT_TO_NOTHING * share).any(axis=1)
    share = 1 / (problem.data.n_obs[:, None] + 1)  # and half a count for and against a mass at zero
    shares[:, traits.share] = share
    needed |= (traits.room(theta) < _NEXT_TO_NOTHING * share)[:, traits.share & ~structure.feasible.fixed].any(axis=1)
    if (amounts := traits.amount & ~structure.feasible.fixed).any():  # and about half an event for a rate or a stay
        centre = np.where(
            traits.amount, problem.scaling.to_user(problem.rules.centres[:, None] + 0 * points[:, None])[:, 0], centre
        )
        shares[:, amounts] = share
        needed |= (traits.room(theta) < _NEXT_TO_NOTHING * share * traits.room(centre))[:, amounts].any(axis=1)
    moved = np.where(search.usable[:, None], theta + shares * (centre - theta), centre)
    return with_stationary(structure, moved), needed & search.usable
