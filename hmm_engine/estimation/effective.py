"""The number of parameters that criteria charge for, in which a ridge's coefficients count only in part."""

import numpy as np

from ..arrays import Array, Mask
from ..engine.problem import Problem
from ..model.shrunk import shrunk_of
from .counting import count_parameters
from .information import MAX_SIZE, Information, groups_of


def effective_parameters(problem: Problem, theta: Array, separated: Mask, threads: int) -> np.ndarray:
    """(data sets) at maxima. They are whole numbers unless there is a ridge.

    With observed information H and a ridge of curvature S, that is tr H (H + S)⁻¹ = the count - tr S (H + S)⁻¹.
    """
    structure, counts = problem.structure, count_parameters(problem, theta)
    shrunk = shrunk_of(structure)
    if not shrunk.by_ridge.any() or structure.size > MAX_SIZE:
        return counts
    curvatures = 2 * shrunk.squares(np.zeros(1)) * problem.data.scales.take(structure.traits.per, 1) ** 2
    variances = np.zeros(theta.shape)
    for own in groups_of(*theta.shape):
        matrices, _ = Information(problem.only(own), theta[own], separated[own], threads).covariances("observed")
        variances[own] = np.einsum("gii->gi", matrices)
    return counts - np.nansum(curvatures * variances, axis=1)
