import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array, Mask
from ..parameters import Parameter
from .base import Marginal, Regression, transformed_starts


@dataclass(frozen=True, repr=False)
class Gamma(Regression):
    """A positive response with log mean η, and ``y.shape[state]``. Its variance is mean² / shape.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of its log mean, such as ``"y ~ x"``.
    shape : str, optional
        Covariates of the logarithm of the shape, such as ``"~ z"``.
    zero : bool or str
        Whether to add a mass at 0, ``y.zero[state]``; or the covariates of its log odds, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Gamma("step ~ hour", zero=True)
    Gamma('step ~ hour', zero=True)
    """

    _: KW_ONLY
    shape: str | None = None
    zero: bool | str = False
    parameters = (
        Parameter("mean", "positive", reach=2.0),
        Parameter("shape", "positive", reach=2.0, collapses_at=math.inf),
    )
    kernels = "hmm_kernels.families.gamma"
    admitted = "It takes positive numbers."

    def admits(self, y: Array) -> Mask:
        return y > 0

    def statistics(self, y: Array) -> tuple[Array]:
        return (np.log(y),)

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        mean, shape = parameters
        return stats.gamma(shape, scale=mean / shape)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        locations, scales = transformed_starts(shares, spread, marginal, np.log(marginal.values))
        return np.exp(locations), (1 + scales) / scales**2
