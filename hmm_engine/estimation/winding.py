"""Starts for a mean angle that winds round the circle with a covariate, too fast for a climb from a slope of 0."""

import numpy as np

from ..arrays import Array, Indices
from ..engine.problem import Problem
from ..model.blocks.responses import ResponseBlock
from .births import Spots

_SHARES = np.arange(128) * (5**0.5 - 1) / 2 % 1  # of the way through the data, in step with no cycle
_STEP, _STEEPEST, _GENTLE = 0.5, 10.0, 2.0  # radians per standard deviation
_BEYOND_CHANCE = 12.0  # for uniform angles the power has a mean of 2


def winding_slopes(problem: Problem, chosen: Indices, block: ResponseBlock) -> Array:
    """(chosen, covariates) the peak of each one's periodogram, on the scale of the search; 0 unless steep and clear."""
    data, spots = problem.data, Spots.at(problem, chosen, _SHARES)
    rows, location = spots.first + spots.step, block.locations[0]
    grid = np.arange(-_STEEPEST, _STEEPEST + _STEP, _STEP)
    points = np.nan_to_num(np.exp(1j * data.sample.cells[block.column, rows]))
    seen = (points != 0).sum(axis=1).clip(1)
    distinct = np.minimum(seen, data.n_obs[chosen] / data.mean_weights[chosen])
    slopes = np.zeros((len(chosen), len(location.covariates)))
    for number, slope in enumerate(slopes.T):
        column = block.column + location.first_column + number
        x = np.nan_to_num(data.sample.cells[column, rows] / data.scales[chosen, column, None])
        rest, turn, powers = points * np.exp(-1j * grid[0] * x), np.exp(-1j * _STEP * x), []
        for _ in grid:  # the doubled angles show states that point opposite ways
            powers.append(distinct * (np.abs(rest.sum(axis=1)) ** 2 + np.abs((rest * rest).sum(axis=1)) ** 2) / seen**2)
            rest *= turn
        power = np.transpose(powers)
        # A covariate with a few evenly spaced values repeats its peaks, so the gentlest of the high ones is taken.
        high = power >= 0.7 * power.max(axis=1, keepdims=True)
        peak = grid[np.where(high, np.abs(grid), np.inf).argmin(axis=1)]
        slope[:] = np.where((np.abs(peak) >= _GENTLE) & (power.max(axis=1) > _BEYOND_CHANCE), peak, 0.0)
        points *= np.exp(-1j * slope[:, None] * x)
    return slopes
