"""Degenerate maxima of a measurement's likelihood: spikes, and heaps to collapse onto. docs/methods.md has the rules.

Everything here is on the scale of the search.
"""

import numpy as np

from ..arrays import Array, Mask
from ..engine.codes import UNMEASURED
from ..model.blocks.responses import ResponseBlock
from ..model.families import Marginal

_NARROW, _FEW = 4.0, 10  # a spike is this much narrower than the widest state, with fewer observations a parameter
_MARGIN = 8.0  # in log-likelihood: what a spike must gain, beyond what the freedom to place it explains
_HANDFUL = 3, 7  # observations beyond its coefficients, over which that fades
_EXTREME = 8, 20  # and ratios of width, over which it returns


def n_coefficients(block: ResponseBlock) -> int:
    """Those of one state. A narrow state weighs so much that the shared slopes are its own too."""
    return 1 + len(block.placements[0].covariates)


def spikes(block: ResponseBlock, sds: Array, support: Array, fixed: Mask) -> Array:
    """(..., k) what each state is charged for being narrow on a few distinct observations, or 0.

    By chance alone, a state with q coefficients gains about q log(widest / sd) where points happen to agree.
    """
    q = n_coefficients(block)
    with np.errstate(all="ignore"):  # a start that failed may have ended anywhere
        ratio = np.where(support > q + 1, sds, 0).max(axis=-1, keepdims=True) / sds
        suspect = (ratio > _NARROW) & (support >= UNMEASURED) & (support < _FEW * (q + 1)) & ~fixed
        margin = _MARGIN * np.maximum(np.interp(support - q, _HANDFUL, (1, 0)), np.interp(ratio, _EXTREME, (0, 1)))
        return np.where(suspect, margin + q * np.log(ratio), 0.0).round(2)  # so that equal maxima still tie


def heaps(marginal: Marginal) -> tuple[Array, Mask]:
    """(data sets) the commonest value, and whether it holds 5 observations and a twentieth of all."""
    values, places = marginal.values, np.arange(marginal.values.shape[1])
    new = np.diff(values, axis=1, prepend=-np.inf) > 0
    runs = places + 1 - np.maximum.accumulate(places * new, axis=1)
    share = runs.max(axis=1) / len(places)
    return values[np.arange(len(values)), runs.argmax(axis=1)], (share >= 0.05) & (share * marginal.n_obs > 4.5)
