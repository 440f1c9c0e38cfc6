from dataclasses import KW_ONLY, dataclass
from typing import Any

from ...arrays import Array
from ...checks import whole_number
from ...errors import ModelError
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression, check_column


@dataclass(frozen=True, repr=False)
class Binomial(Regression):
    """The number of successes among some trials, each with logit P(success) = η.

    Parameters
    ----------
    formula : str or list of str
        The response and its covariates, such as ``"y ~ x"``.
    trials : int or str
        Their number, or a column or an expression that holds it.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Binomial("correct ~ session", trials=20)
    Binomial('correct ~ session', trials=20)
    """

    _: KW_ONLY
    trials: int | str | None = None
    parameters = (Parameter("log_odds"),)
    kernels = "hmm_kernels.families.binomial"
    outcome = "successes"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trials is None:
            raise ModelError("Binomial needs trials=: their number, or the column that holds it.")
        if isinstance(self.trials, str):
            check_column("trials", self.trials, "I(right + wrong)")
        else:
            object.__setattr__(self, "trials", whole_number("trials", self.trials, 1))

    def distribution(self, *parameters: Array) -> Any:
        from scipy import special, stats

        eta, trials = parameters
        return stats.binom(trials, special.expit(eta))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        share = (marginal.mean / marginal.given.clip(1e-9)).clip(0.001, 0.999)
        return (log_odds(share)[:, None, None] + 0.6 * spread * log_odds(shares),)
