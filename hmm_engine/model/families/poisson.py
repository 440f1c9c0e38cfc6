from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import ModelError
from ..formulas.syntax import Formula, parse
from ..parameters import Parameter
from .base import Marginal, Regression, log_odds


@dataclass(frozen=True, repr=False)
class Poisson(Regression):
    """A count with log mean η + offset.

    Parameters
    ----------
    formula : str
        The response and its covariates, such as ``"y ~ x + log1p(lag(y))"``.
    offset : str, optional
        A column or an expression.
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
    parameters = (Parameter("mean", "positive", reach=2.0),)
    kernels = "hmm_kernels.families.poisson"
    outcome = "count"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset is not None:
            formula = parse(self.offset) if isinstance(self.offset, str) else Formula()
            if formula.terms != ((0,),) or formula.learns:
                raise ModelError(f"offset is one column or expression, such as 'log(exposure)', not {self.offset!r}.")

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        return stats.poisson(*parameters)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array]:
        typical = marginal.quantiles(shares) + 0.5 * marginal.mean.clip(0.01, 1)[:, None, None]
        return (typical * np.exp(0.1 * spread * log_odds(shares)),)
