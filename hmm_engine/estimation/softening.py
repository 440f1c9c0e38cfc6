"""Estimates moved off the boundary and in from infinity, so that they rule out nothing that the model allows."""

import numpy as np

from ..arrays import Array, Mask
from .counting import row_totals
from .options import Options
from .problem import Problem
from .scaling import RUNNING_OFF
from .search import Search, solve

_NEXT_TO_NOTHING = 0.1  # of what softening adds
_RIDGE = 1 / (2 * 2.5**2)  # a normal prior with a standard deviation of 2.5


def softened(search: Search) -> tuple[Array, Mask]:
    """The estimates (data sets, size), with a ridge on coefficients that run off and half a count in every cell.

    The mask has the data sets that needed it: those with such a coefficient, or a probability of next to 0.
    """
    problem, structure = search.problem, search.problem.structure
    scaling, centre, probability = problem.scaling(), structure.feasible.centre, structure.domain.probability
    points = np.where(search.usable[:, None], search.ends[:, : structure.size], structure.domain.centre)
    if (needed := (np.abs(points[:, structure.may_run_off]) > RUNNING_OFF).any(axis=1)).any():
        starts = problem.as_start(scaling.to_user(points[:, None]))
        ridged = solve(Problem(structure, problem.data, ridge=_RIDGE), Options(threads=search.options.threads), starts)
        points = np.where((needed & ridged.usable)[:, None], ridged.ends[:, : structure.size], points)
    theta = scaling.to_user(points[:, None])[:, 0]
    added = row_totals(structure, 0.5 * (probability & ~structure.feasible.fixed)[None])
    shares = added / (row_totals(structure, problem.information(points)) + added + 1e-300)
    needed |= (theta < _NEXT_TO_NOTHING * shares * centre)[:, probability].any(axis=1)
    for block in structure.responses:  # thresholds that meet leave a level no room
        places, share = [block.offset + place for place in block.rising], 2 / (problem.data.n_obs[:, None] + 2)
        shares[:, places] = share
        needed |= (np.diff(theta[:, places], prepend=0) < _NEXT_TO_NOTHING * share).any(axis=1)
    return np.array([structure.with_stationary(each) for each in theta + shares * (centre - theta)]), needed
