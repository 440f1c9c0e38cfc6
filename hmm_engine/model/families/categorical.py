from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...data.columns import Level
from ..parameters import Parameter, log_odds
from .base import Marginal, Regression, checked_levels


@dataclass(frozen=True, repr=False)
class Categorical(Regression):
    """A response with a free probability for each level in each state, named ``y[state,level]``.

    With covariates, each level after the first has log odds against that one: ``y[level].intercept[state]`` and slopes
    such as ``y[level].x``.

    Parameters
    ----------
    formula : str or list of str
        The response's column, or a formula such as ``"y ~ x + lag(y)"``.
    levels : list, optional
        The levels, in order. By default, those in the data.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.Categorical(["q1", "q2", "q3"], levels=["no", "maybe", "yes"])
    Categorical(['q1', 'q2', 'q3'], levels=('no', 'maybe', 'yes'))
    """

    levels: Sequence[Level] | None = None
    parameters = (Parameter("log_odds"),)
    kernels = "hmm_kernels.families.multinomial"
    outcome = "nominal"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "levels", checked_levels(self.levels))

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> list[Array]:
        # The pooled log odds. An odd multiple of a share is another share, so each level gets its own order of states.
        counts = (marginal.values[:, :, None] == np.arange(marginal.n_levels)).sum(axis=1) + 0.5
        pooled = np.log(counts[:, 1:] / counts[:, :1]).T[..., None, None]
        return [own + spread * log_odds(((2 * c + 1) * shares % 1).clip(0.02, 0.98)) for c, own in enumerate(pooled)]
