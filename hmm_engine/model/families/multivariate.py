import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from ...checks import one_of
from ...errors import ModelError
from ..formulas.syntax import halves
from .base import Family, Regression, texts_of
from .gaussian import Gaussian


@dataclass(frozen=True, repr=False)
class MultivariateGaussian(Regression):
    """Normal responses that are correlated within a state. Any of them may be missing at an occasion.

    Each has the parameters of a `Gaussian`, such as ``a.intercept[state]`` and ``a.sd[state]``, and each pair has
    ``corr(a,b)[state]``.

    Parameters
    ----------
    formula : str or list of str
        The responses and the covariates of their means, such as ``"a + b ~ x"``. In a list, each has its own formula.
    covariance : {"full", "tied"}, default "full"
        Whether each state has its own standard deviations and correlations, or all share ``a.sd`` and ``corr(a,b)``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.MultivariateGaussian("gdp + prices ~ lag(gdp) + lag(prices)", covariance="tied")
    MultivariateGaussian('gdp + prices ~ lag(gdp) + lag(prices)', covariance='tied')
    """

    _: KW_ONLY
    covariance: Literal["full", "tied"] = "full"
    parameters = Gaussian.parameters
    kernels = "hmm_kernels.families.multivariate"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("covariance", self.covariance, ("full", "tied"))
        if len(self.members) < 2:
            raise ModelError(
                f"MultivariateGaussian needs two responses or more, as in 'a + b ~ x', not {self.formula!r}. For one, "
                "use Gaussian."
            )

    @property
    def members(self) -> tuple[Family, ...]:
        """The distribution of each column by itself."""
        formulas = texts_of(self)
        if isinstance(self.formula, str):
            left, right = halves(self.formula)
            formulas = tuple(f"{column.strip()} ~ {right}" for column in re.findall(r"(?:`[^`]*`|[^+`])+", left))
        return tuple(Gaussian(text, by_state=self.by_state, reference=self.reference) for text in formulas)
