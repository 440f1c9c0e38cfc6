from dataclasses import dataclass

from ...arrays import Array
from ...data.columns import Level, plain
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression


@dataclass(frozen=True, repr=False)
class Logit(Regression):
    """A binary response with logit P(event) = η.

    Parameters
    ----------
    formula : str or list of str
        The response and its covariates, such as ``"y ~ x + lag(y)"``.
    event : optional
        The value that counts as the event. It is needed unless the values are 0/1, boolean or yes/no.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Logit("status ~ age + lag(status)", event="ill")
    Logit('status ~ age + lag(status)', event='ill')
    """

    event: Level | None = None
    parameters = (Parameter("log_odds"),)
    kernels = "hmm_kernels.families.logit"
    outcome = "binary"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "event", None if self.event is None else plain(self.event))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array]:
        return (log_odds(marginal.mean.clip(0.001, 0.999))[:, None, None] + 1.2 * spread * log_odds(shares),)
