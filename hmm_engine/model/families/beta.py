import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array, Mask
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression, transformed_starts


@dataclass(frozen=True, repr=False)
class Beta(Regression):
    """A proportion with logit mean η, and ``y.precision[state]``, which is a + b.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of the log odds of its mean, such as ``"y ~ x"``.
    precision : str, optional
        Covariates of the logarithm of the precision, such as ``"~ z"``.
    zero : bool or str
        Whether to add a mass at 0, ``y.zero[state]``; or the covariates of its log odds, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Beta("cover ~ rain", zero=True)
    Beta('cover ~ rain', zero=True)
    """

    _: KW_ONLY
    precision: str | None = None
    zero: bool | str = False
    parameters = (
        Parameter("log_odds", reach=2.0),
        Parameter("precision", "positive", reach=2.0, collapses_at=math.inf),
    )
    kernels = "hmm_kernels.families.beta"
    admitted = (
        "It takes proportions between 0 and 1. If some are exactly 1, model the complement with zero=True; if they "
        "come from counts, use Binomial."
    )

    def admits(self, y: Array) -> Mask:
        return (y > 0) & (y < 1)

    def statistics(self, y: Array) -> tuple[Array, Array]:
        return np.log(y), np.log1p(-y)

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        eta, precision = parameters
        return stats.beta(precision / (1 + np.exp(-eta)), precision / (1 + np.exp(eta)))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        locations, scales = transformed_starts(shares, spread, marginal, log_odds(marginal.values))
        locations = locations.clip(-10, 10)
        return locations, (2 + 2 * np.cosh(locations)) * (1 + scales) / scales**2
