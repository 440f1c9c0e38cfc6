from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...data.columns import Level
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression, checked_levels


@dataclass(frozen=True, repr=False)
class Ordinal(Regression):
    """An ordered response with logit P(y ≥ c) = η - ``y.cut[c]``, and a first cut of 0.

    Parameters
    ----------
    formula : str or list of str
        The response and its covariates, such as ``"y ~ x + lag(y)"``.
    levels : list, optional
        From low to high. They are needed for text, unless the column is an ordered categorical.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Ordinal("health ~ age", levels=["poor", "fair", "good"])
    Ordinal('health ~ age', levels=('poor', 'fair', 'good'))
    """

    levels: Sequence[Level] | None = None
    parameters = (Parameter("log_odds"), Parameter("cut", "ordered"))
    kernels = "hmm_kernels.families.ordinal"
    outcome = "ordered"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "levels", checked_levels(self.levels))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, Array]:
        # The cuts of the pooled responses, stretched to make room for the spread of the states.
        counts = (marginal.values[:, :, None] == np.arange(marginal.n_levels)).sum(axis=1) + 0.5
        cuts = log_odds(counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True))
        cuts = cuts[:, None, :] * np.sqrt(1 + 0.5 * spread**2)
        return spread * log_odds(shares) - cuts[..., :1], cuts[..., 1:] - cuts[..., :1]
