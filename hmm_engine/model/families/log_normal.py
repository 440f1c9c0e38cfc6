from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array, Mask
from ..parameters import Parameter
from .base import Marginal, Regression, transformed_starts


@dataclass(frozen=True, repr=False)
class LogNormal(Regression):
    """A positive response whose logarithm is normal, with mean η and the standard deviation ``y.sd[state]``.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of the mean of its logarithm, such as ``"y ~ x"``.
    sd : str, optional
        Covariates of the logarithm of the standard deviation, such as ``"~ z"``.
    zero : bool or str
        Whether to add a mass at 0, ``y.zero[state]``; or the covariates of its log odds, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.LogNormal("rt ~ trial")
    LogNormal('rt ~ trial')
    """

    _: KW_ONLY
    sd: str | None = None
    zero: bool | str = False
    parameters = (Parameter("log_median"), Parameter("sd", "positive", reach=2.0, collapses_at=0))
    kernels = "hmm_kernels.families.log_normal"
    admitted = "It takes positive numbers."

    def admits(self, y: Array) -> Mask:
        return y > 0

    def statistics(self, y: Array) -> tuple[Array]:
        return (np.log(y),)

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        log_median, sd = parameters
        return stats.lognorm(sd, scale=np.exp(log_median))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        return transformed_starts(shares, spread, marginal, np.log(marginal.values))
