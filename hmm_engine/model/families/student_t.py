from dataclasses import KW_ONLY, dataclass
from typing import Any

from ...arrays import Array
from ..parameters import Parameter
from .base import Marginal, Regression, located_starts


@dataclass(frozen=True, repr=False)
class StudentT(Regression):
    """A heavy-tailed response with location η, and ``y.scale[state]`` and ``y.df[state]``.

    Where a state's tails are no heavier than normal, its df grows vast, and is reported as on the boundary.

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of its location, such as ``"y ~ x + lag(y)"``.
    scale, df : str, optional
        Covariates of the logarithm of the scale, or of the degrees of freedom, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.HMM(he.StudentT("y"), 2, constraints=["y.df[0] = y.df[1]"])
    HMM(StudentT('y'), states=2, constraints=['y.df[0] = y.df[1]'])
    """

    _: KW_ONLY
    scale: str | None = None
    df: str | None = None
    parameters = (
        Parameter("location", unit="location"),
        Parameter("scale", "positive", unit="scale", reach=2.0),
        Parameter("df", "positive", reach=2.0, limit=True),
    )
    kernels = "hmm_kernels.families.student_t"

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        location, scale, df = parameters
        return stats.t(df, location, scale)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        return *located_starts(shares, spread, marginal), 8 * spread
