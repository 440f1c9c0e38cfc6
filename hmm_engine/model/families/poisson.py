from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression, check_column


@dataclass(frozen=True, repr=False)
class Poisson(Regression):
    """A count with log mean η + offset.

    Parameters
    ----------
    formula : str or list of str
        The response and its covariates, such as ``"y ~ x + log1p(lag(y))"``.
    offset : str, optional
        A column or an expression.
    zero : bool or str
        Whether to add a mass at 0, ``y.zero[state]``; or the covariates of its log odds, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Poisson("visits ~ age", offset="log(years)")
    Poisson('visits ~ age', offset='log(years)')
    """

    offset: str | None = None
    _: KW_ONLY
    zero: bool | str = False
    parameters = (Parameter("mean", "positive", reach=2.0),)
    kernels = "hmm_kernels.families.poisson"
    outcome = "count"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset is not None:
            check_column("offset", self.offset, "log(exposure)")

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        return stats.poisson(*parameters)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array]:
        return (count_starts(shares, spread, marginal),)


def count_starts(shares: Array, spread: Array, marginal: Marginal) -> Array:
    typical = marginal.quantiles(shares) + 0.5 * marginal.mean.clip(0.01, 1)[:, None, None]
    return typical * np.exp(0.1 * spread * log_odds(shares))
