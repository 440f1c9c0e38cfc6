from dataclasses import KW_ONLY, dataclass
from typing import Any

from ...arrays import Array
from ..parameters import Parameter
from .base import Marginal, Regression, located_starts


@dataclass(frozen=True, repr=False)
class Gaussian(Regression):
    """A normal response with mean η and a standard deviation for each state, named ``y.sd[state]``.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of its mean, such as ``"y ~ x + lag(y)"``.
    sd : str, optional
        Covariates of the logarithm of the standard deviation, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Gaussian("rt ~ trial", by_state=True)
    Gaussian('rt ~ trial', by_state=True)
    """

    _: KW_ONLY
    sd: str | None = None
    parameters = (Parameter("mean", unit="location"), Parameter("sd", "positive", unit="scale", reach=2.0))
    kernels = "hmm_kernels.families.gaussian"

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        return stats.norm(*parameters)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, Array]:
        return located_starts(shares, spread, marginal)
