"""A statistic for whether responses depend on each other within a state, beyond what the model says."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array
from ..prediction.on_data import ModelOnData


def dependence(series: Sequence[Any], jitters: Array) -> Array:
    """(responses, data sets) the sum of z² over the states, a response's `surprises` and those of all the others.

    z is the sum of a product of two surprises, weighted by the state's posterior, over what its standard deviation
    would be were the states known. For normal scores it is the score test of a correlation.
    """
    on_data = series[0].on_data
    panel, k = on_data.panel, on_data.structure.n_hidden
    each = [own.surprises(jitter) for own, jitter in zip(series, jitters)]
    bounds = np.cumsum([0, *(surprises.shape[2] for surprises, _ in each)])
    values, variances = np.zeros((2, k, panel.n_occasions, bounds[-1]))
    for own, found, (first, stop) in zip(series, each, pairwise(bounds)):
        for table, part in zip((values, variances), found):
            table[:, own.rows, first:stop] = np.broadcast_to(part, found[0].shape).swapaxes(0, 1)
    weights = np.nan_to_num(on_data.probabilities(smoothed=True)).T * np.repeat(panel.weights, np.diff(panel.bounds))
    statistics = np.zeros((len(series), len(on_data.thetas)))
    for number, (first, stop) in enumerate(pairwise(on_data.row_bounds)):
        products, spreads = (
            (table[:, first:stop] * weights[:, first:stop, None]).swapaxes(1, 2) @ table[:, first:stop]
            for table in (values, variances)
        )
        products -= spreads * _expected(on_data, number, bounds)
        squares = (products**2 / (spreads + 1)).sum(axis=0)  # the 1 keeps a rare pair of levels from deciding
        by_pair = np.add.reduceat(np.add.reduceat(squares, bounds[:-1]), bounds[:-1], axis=1)
        statistics[:, number] = (by_pair * (1 - np.eye(len(series)))).sum(axis=1)
    return statistics


def _expected(on_data: ModelOnData, number: int, bounds: Array) -> Array:
    """(k, surprises, surprises) the mean products in one data set: ρ for normal scores, and ρ² for their squares."""
    structure = on_data.structure
    expected = np.zeros((structure.n_hidden, bounds[-1], bounds[-1]))
    for place, block in enumerate(structure.emitted[0].correlations):
        matrices = structure.correlation_matrices(place, on_data.thetas[number])
        places = bounds[[structure.responses.index(member) for member in block.members]]
        for power in (0, 1):
            expected[:, places[:, None] + power, places + power] = matrices ** (1 + power)
    return expected
