import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...arrays import Array, Mask
from ..angles import wrapped
from ..parameters import Parameter
from .base import Marginal, Regression, transformed_starts


@dataclass(frozen=True, repr=False)
class VonMises(Regression):
    """An angle in radians, with mean direction η and ``y.concentration[state]``.

    Angles may count from -π or from 0. Estimates, draws and predictions lie in (-π, π].

    Parameters
    ----------
    formula : str or list of str
        The response and the covariates of its mean direction, such as ``"y ~ x"``.
    concentration : str, optional
        Covariates of the logarithm of the concentration, such as ``"~ z"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.

    Examples
    --------
    >>> he.HMM(he.VonMises("turn"), 2, constraints=["turn.intercept[*] = 0"])
    HMM(VonMises('turn'), states=2, constraints=['turn.intercept[*] = 0'])
    """

    _: KW_ONLY
    concentration: str | None = None
    parameters = (
        Parameter("direction", unit="angle", reach=1.0),
        Parameter("concentration", "positive", reach=2.0, collapses_at=math.inf),
    )
    kernels = "hmm_kernels.families.von_mises"
    outcome = "angle"
    admitted = "It takes radians, from -2π to 2π. For degrees, use numpy.radians first."

    def admits(self, y: Array) -> Mask:
        return np.abs(y) <= 6.3  # as 2π may have been rounded

    def statistics(self, y: Array) -> tuple[Array, Array]:
        return np.cos(y), np.sin(y)

    def distribution(self, *parameters: Array) -> Any:
        from scipy import stats

        direction, concentration = parameters
        return stats.vonmises(concentration, direction)

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, ...]:
        centre = np.angle(np.exp(1j * marginal.values).mean(axis=1, keepdims=True))
        locations, scales = transformed_starts(shares, spread, marginal, np.sort(wrapped(marginal.values - centre)))
        return locations + centre[..., None], scales**-2
