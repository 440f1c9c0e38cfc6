"""How long the stay in progress has lasted, which a forecast under durations has to carry beside the state."""

import numpy as np
import pandas as pd

from ..arrays import Array, Indices
from ..data.grid import offsets, ranges
from ..engine.rows import stay_laws
from .in_class import InClass


def ages_at(own: InClass, origins: Indices) -> tuple[Indices, Indices, Indices, Array]:
    """The ways to be at each of some rows: which row, the age, whether the stay is its sequence's first, and (ways, k)
    its probability given the state and the earlier responses.

    That is in proportion to the chance of entering then, of each response since, and of lasting so long.
    """
    sample = own.sample
    counts = origins - sample.sources[sample.sources.searchsorted(origins, "right") - 1] + 1
    which, ages = np.repeat(np.arange(len(origins)), counts), ranges(0 * counts, counts)
    rows, first = origins[which] - ages, 1 * (ages == counts[which] - 1)
    with np.errstate(all="ignore"):
        gains = np.log(own.probabilities(smoothed=False)[rows] / own.priors[rows])
    gains = np.where(ages[:, None] > 0, np.fmax(gains, -1e6), 0.0)
    lasting = stay_laws(own.structure, own.thetas[0], int(counts.max()))[first, 1, :, ages]
    logs = (
        np.fmax(own.by_occasion("entered")[rows] + lasting, -1e200)
        + pd.DataFrame(gains).groupby(which).cumsum().to_numpy()
    )
    odds = np.exp(logs - np.maximum.reduceat(logs, offsets(counts)[:-1])[which])
    return which, ages, first, odds / np.add.reduceat(odds, offsets(counts)[:-1])[which]
