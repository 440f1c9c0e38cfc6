"""Information criteria."""

from typing import Any

import numpy as np

from ..errors import ModelError

CRITERIA = ("aic", "bic", "bic_units", "aic_adjusted", "bic_adjusted")


def criteria(loglik: Any, n_params: Any, n_adjusted: Any, n_obs: Any, n_units: Any) -> dict[str, Any]:
    """Of numbers, or of arrays. `bic_units` is NaN for one unit."""
    charges = (
        2 * n_params,
        np.log(n_obs) * n_params,
        np.where(n_units > 1, np.log(n_units), np.nan) * n_params,
        2 * n_adjusted,
        np.log(n_obs) * n_adjusted,
    )
    return {name: charge - 2 * loglik for name, charge in zip(CRITERIA, charges)}


def check_criterion(name: str, n_units: float) -> None:
    if name == "bic_units" and n_units < 2:
        raise ModelError("bic_units charges log(units) a parameter, which is nothing for one unit. Use bic.")
