"""The table of estimates, with Wald tests and intervals."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import one_of, share
from ..estimation.estimate import AnyFit
from ..estimation.information import KINDS, MAX_SIZE
from ..model.parameters import log_odds
from ..model.structure import Structure
from .covariance import covariance
from .reported import reported_names


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + share("level", level)) / 2)


def wald_intervals(structure: Structure, values: Array, se: Array, level: float) -> Array:
    """(2, ..., quantities) the lower and the upper ends, for the parameters and then any others.

    They stay in range, as they are symmetric in the log of what is positive, and in the log odds of what has two ends.
    For a correlation that is Fisher's z. An angle's reaches at most half a turn each way.
    """
    traits, reach = structure.traits, critical_value(level) * np.array([-se, se])
    ends = values + reach
    between, positive, angle = map(
        np.flatnonzero, (np.isfinite(traits.upper), traits.positive | traits.amount, traits.angle)
    )
    low, width = traits.lower[between], (traits.upper - traits.lower)[between]
    with np.errstate(all="ignore"):
        own = (values[..., between] - low) / width
        ends[..., between] = low + width / (
            1 + np.exp(-log_odds(own) - reach[..., between] / (width * own * (1 - own)))
        )
        above = values[..., positive] - traits.lower[positive]
        ends[..., positive] = traits.lower[positive] + above * np.exp(reach[..., positive] / above)
    ends[..., angle] = values[..., angle] + reach[..., angle].clip(-math.pi, math.pi)
    return ends


def wald_table(estimate: AnyFit, kind: str, level: float) -> pd.DataFrame:
    """What is bounded by 0 gets no test against it, and a fit whose slopes were selected no tests or intervals at all.

    One that is too large for standard errors has only estimates.
    """
    one_of("The kind of covariance", kind, KINDS)
    structure, traits = estimate.structure, estimate.structure.traits
    if structure.size > MAX_SIZE:
        values, se = estimate.theta, np.full(structure.size, np.nan)
    else:
        found = covariance(estimate, kind)
        values, se = found.values, found.se
    valid = np.full(len(se), np.nan) if estimate.selected else se
    lower, upper = wald_intervals(structure, values, valid, level)
    with np.errstate(all="ignore"):
        z = values / valid
    z[np.flatnonzero(traits.closed | traits.positive | traits.rising)] = np.nan
    p = np.array([math.erfc(abs(each) / math.sqrt(2)) for each in z])
    columns = {"estimate": values, "se": se, "z": z, "p": p, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, pd.Index(reported_names(structure)[: len(values)], name="parameter"), copy=True)
