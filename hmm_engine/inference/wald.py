"""The table of estimates, with Wald tests and intervals."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..checks import one_of, share
from ..estimation.estimate import Estimate
from ..model.families.base import log_odds, logistic
from .covariance import KINDS, MAX_SIZE, covariance
from .reported import reported_names


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + share("level", level)) / 2)


def wald_columns(estimate: Estimate, kind: str, level: float) -> dict[str, np.ndarray]:
    """Intervals are symmetric in the log odds of a probability and the log of a spread, so they stay in range.

    Those, and thresholds, get no test against 0, which is the edge of their range. A fit that is too large for
    standard errors has only its estimates.
    """
    one_of("The kind of covariance", kind, KINDS)
    domain = estimate.structure.domain
    if estimate.structure.size > MAX_SIZE:
        value = estimate.theta
        se = np.full(len(value), np.nan)
    else:
        found = covariance(estimate, kind)
        value, se = found.values, found.se
    reach = critical_value(level) * se * np.array([[-1.0], [1.0]])
    probability, spread = (np.pad(mask, (0, len(value) - len(mask))) for mask in (domain.probability, domain.spread))
    with np.errstate(all="ignore"):
        of_probability = logistic(log_odds(value) + reach / (value * (1 - value)))
        lower, upper = np.select([probability, spread], [of_probability, value * np.exp(reach / value)], value + reach)
        z = np.where(probability | spread, np.nan, value / se)
    z[[block.offset + place for block in estimate.structure.responses for place in block.rising]] = np.nan
    p = np.array([math.erfc(abs(each) / math.sqrt(2)) for each in z])
    return {"estimate": value, "se": se, "z": z, "p": p, "lower": lower, "upper": upper}


def wald_table(estimate: Estimate, kind: str, level: float) -> pd.DataFrame:
    columns = wald_columns(estimate, kind, level)
    index = pd.Index(reported_names(estimate.structure)[: len(columns["estimate"])], name="parameter")
    return pd.DataFrame(columns, index, copy=True)
