"""Estimates moved off the boundary and in from infinity, so that they rule out nothing that the model allows."""

import numpy as np

from ..arrays import Array
from .counting import row_totals
from .options import Options
from .problem import Problem
from .search import Search, solve

_RUNNING_OFF = 8  # a standardised coefficient beyond which the softened fit is a ridge fit
_RIDGE = 1 / (2 * 2.5**2)  # a normal prior with a standard deviation of 2.5


def softened(search: Search) -> Array:
    """(data sets, size) the estimates, with a ridge on coefficients that run off and half a count in every cell."""
    problem, structure = search.problem, search.problem.structure
    scaling, centre = problem.scaling(), structure.feasible.centre
    points = np.where(search.usable[:, None], search.ends[:, : structure.size], structure.domain.centre)
    if (far := (np.abs(points[:, structure.may_run_off]) > _RUNNING_OFF).any(axis=1)).any():
        starts = problem.as_start(scaling.to_user(points[:, None]))
        options = Options(threads=search.options.threads)
        ridged = solve(Problem(structure, problem.data, ridge=_RIDGE), options, starts)
        points = np.where((far & ridged.usable)[:, None], ridged.ends[:, : structure.size], points)
    added = row_totals(structure, 0.5 * (structure.domain.probability & ~structure.feasible.fixed)[None])
    shares = added / (row_totals(structure, problem.information(points)) + added + 1e-300)
    for block in structure.responses:  # thresholds that meet leave a level no room
        shares[:, [block.offset + place for place in block.rising]] = 2 / (problem.data.n_obs[:, None] + 2)
    theta = scaling.to_user(points[:, None])[:, 0]
    return np.array([structure.with_stationary(each) for each in theta + shares * (centre - theta)])
