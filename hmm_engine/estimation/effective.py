"""The number of parameters that criteria charge for, in which a ridge's coefficients count only in part."""

import numpy as np

from ..arrays import Array, Mask
from ..engine.problem import Problem
from ..model.shrunk import shrunk_of
from .counting import count_parameters
from .information import MAX_SIZE, Information, groups_of


def effective_parameters(problem: Problem, theta: Array, separated: Mask, threads: int) -> np.ndarray:
    """(data sets) at maxima. They are whole numbers unless there is a ridge."""
    counts = count_parameters(problem, theta)
    if not shrunk_of(problem.structure).by_ridge.any():
        return counts
    return counts - taken_by_ridge(problem, theta, separated, threads).sum(axis=1)


def taken_by_ridge(problem: Problem, theta: Array, separated: Mask, threads: int) -> Array:
    """(data sets, size) the diagonal of S (H + S)⁻¹, with observed information H and a ridge of curvature S.

    It is the share by which each coefficient is shrunk, and the count less its sum is tr H (H + S)⁻¹.
    """
    structure, variances = problem.structure, np.zeros(theta.shape)
    shrunk = shrunk_of(structure)
    if not shrunk.by_ridge.any() or structure.size > MAX_SIZE:
        return variances
    for own in groups_of(*theta.shape):
        some = problem.only(own)
        matrices = np.nan_to_num(Information(some, theta[own], separated[own], threads).covariances("observed")[0])
        matrices = some.scaling.steps_to_search(some.scaling.steps_to_search(matrices).swapaxes(1, 2))
        variances[own] = np.einsum("gii->gi", matrices)
    return 2 * shrunk.squares(np.zeros(1)) * problem.data.scales.take(structure.traits.of, 1) ** 2 * variances
