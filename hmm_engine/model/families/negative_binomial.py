from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from ..parameters import Parameter
from .base import Marginal, Regression, check_column
from .poisson import count_starts


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Regression):
    """A count with log mean η + offset, and ``y.size[state]``. Its variance is mean + mean² / size.

    Where a state's counts vary no more than a Poisson's, its size grows vast, and is reported as on the boundary.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of its log mean, such as ``"y ~ x"``.
    offset : str, optional
        A column or an expression.
    size : str, optional
        Covariates of the logarithm of the size, such as ``"~ z"``.
    zero : bool or str
        Whether to add a mass at 0, ``y.zero[state]``; or the covariates of its log odds, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.NegativeBinomial("seizures ~ dose", offset="log(days)")
    NegativeBinomial('seizures ~ dose', offset='log(days)')
    """

    _: KW_ONLY
    offset: str | None = None
    size: str | None = None
    zero: bool | str = False
    parameters = (Parameter("mean", "positive", reach=2.0), Parameter("size", "positive", reach=2.0, limit=True))
    kernels = "hmm_kernels.families.negative_binomial"
    outcome = "count"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset is not None:
            check_column("offset", self.offset, "log(exposure)")

    def statistics(self, y: Array) -> tuple[Array, Array]:
        from scipy.special import gammaln

        log_y = np.log(y)
        by_series = 0.5 * (log_y + np.log(2 * np.pi)) + 1 / (12 * y)
        return log_y, np.where(y < 1000, gammaln(y + 1) - y * log_y + y, by_series)

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        mean, size = parameters
        size = np.minimum(size, 1e8 * mean)  # beyond it SciPy's probability of success would lose its digits
        return stats.nbinom(size, size / (size + mean))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        excess = (marginal.variance - marginal.mean).clip(1e-9)
        size = (marginal.mean**2 / excess).clip(0.2, 20)[:, None, None]
        return count_starts(shares, spread, marginal), 3 * size / spread
