"""Information criteria, and Visser's adjusted count of parameters."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..model.feasible import null_space
from ..model.structure import Structure

CRITERIA = ("aic", "bic", "bic_units", "aic_adjusted", "bic_adjusted")
AT_ZERO = 1e-12  # the search puts a probability at 0 where the optimality conditions do; a stationary chain keeps less


def criteria(loglik: Any, n_params: Any, n_adjusted: Any, n_obs: Any, n_units: Any) -> dict[str, Any]:
    """Of numbers, or of arrays."""
    charges = (
        2 * n_params,
        np.log(n_obs) * n_params,
        np.log(n_units) * n_params,
        2 * n_adjusted,
        np.log(n_obs) * n_adjusted,
    )
    return {name: charge - 2 * loglik for name, charge in zip(CRITERIA, charges)}


def adjusted_count(structure: Structure, theta: Array) -> Array:
    """For maxima (fits, size): free parameters, less those estimated at 0, plus those estimated at 1.

    Parameters that constraints tie together count once, so each count is a rank.
    """
    feasible, domain = structure.feasible, structure.domain
    estimated = domain.probability & ~feasible.fixed & ~structure.derived
    zeros, ones = estimated & (theta <= AT_ZERO), estimated & (theta >= 1 - 100 * AT_ZERO)
    counts = feasible.dimension + (ones.astype(int) - zeros)[:, ~feasible.touched].sum(axis=1).astype(float)
    if (tied := estimated & feasible.touched).any():
        kept = feasible.touched & ~(feasible.fixed & domain.probability)
        directions = null_space(np.vstack([domain.row_sums(), feasible.equalities])[:, kept])[tied[kept]]
        patterns, which = np.unique(np.c_[zeros[:, tied], ones[:, tied]], axis=0, return_inverse=True)
        ranks = np.array([[_rank(directions[half]) for half in np.split(pattern, 2)] for pattern in patterns])
        counts += (ranks[:, 1] - ranks[:, 0])[which.ravel()]
    return counts


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, 1e-9)) if len(matrix) else 0
