"""Which units each fold of a cross-validation holds out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Array, Indices
from ..checks import MAX_REPLICATES, whole_number
from ..data.panel import PanelData
from ..errors import DataError, ModelError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def held_out_weights(panel: PanelData, folds: Any, groups: Any, seed: int) -> csr_array:
    """(folds, units) how many copies of each unit each fold holds out. It is sparse, for leave-one-out."""
    weights = panel.weights
    if isinstance(folds, Mapping | pd.Series):
        if groups is not None:
            raise ModelError("Give either groups= or a mapping in folds=, which already says what stays together.")
        codes = _per_unit(panel, folds, "folds")
        if len(used := np.unique(codes[weights > 0])) < 2:
            raise ModelError("folds= must put the units in two folds or more.")
        return _membership(codes, weights)[used]
    codes = np.arange(panel.n_units) if groups is None else _per_unit(panel, groups, "groups")
    copies = weights.astype(np.int64) if groups is None else (np.bincount(codes, weights) > 0).astype(np.int64)
    count, total = whole_number("folds", folds, 2, MAX_REPLICATES), int(copies.sum())
    if count > total:
        what = "units" if groups is None else "groups"
        raise ModelError(
            f"Cross-validation splits by unit, and {count} folds need at least as many {what}, not {total}."
        )
    dealt = _dealt(copies, count, np.random.default_rng(seed))
    return dealt if groups is None else dealt @ _membership(codes, weights)


def _membership(codes: Indices, weights: Array) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((weights, (codes, np.arange(len(codes)))))


def _dealt(copies: Indices, count: int, rng: np.random.Generator) -> csr_array:
    """(folds, items) the items' copies, shared out at random in folds of like size."""
    from scipy.sparse import csr_array

    total, left, taken = int(copies.sum()), copies, []
    for fold in range(count):
        share = rng.multivariate_hypergeometric(left, (total + count - 1 - fold) // count)
        left, items = left - share, np.flatnonzero(share)
        taken.append([np.full(len(items), fold), items, share[items]])
    folds, items, shares = np.concatenate(taken, axis=1)
    return csr_array((shares * 1.0, (folds, items)), shape=(count, len(copies)))


def _per_unit(panel: PanelData, given: Any, name: str) -> np.ndarray:
    """A column's values, or a mapping's, as codes."""
    if isinstance(given, str):
        return pd.factorize(panel.per_unit(given), sort=True)[0]
    if not isinstance(given, Mapping | pd.Series):
        raise ModelError(f"{name}= must be a column or a mapping from unit ids, not {given!r:.60}.")
    lookup = dict(given.items())
    codes = pd.factorize(pd.Series([lookup.get(unit) for unit in panel.units]), sort=True)[0]
    if codes.min() < 0:
        raise DataError(f"{name}= has no entry for {panel.unit_name(int(codes.argmin()))}.")
    return codes
