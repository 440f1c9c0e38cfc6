"""The moves that a chain can make, which are its edges."""

from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Mask
from ...checks import one_of
from ...errors import ModelError

PATTERNS = ("left_right", "next")
Allowed = str | tuple[tuple[bool, ...], ...] | None


def checked_allowed(allowed: Any, k: int, always_stays: bool) -> Allowed:
    """`HMM`'s argument in a form that can be hashed and saved."""
    if allowed is None or isinstance(allowed, str):
        return allowed if allowed is None else one_of("allowed", allowed, PATTERNS)
    if isinstance(allowed, pd.DataFrame) and set(allowed.index) == set(allowed.columns) == set(range(k)):
        allowed = allowed.loc[range(k), range(k)]
    try:
        matrix = np.array(allowed, float)
    except (TypeError, ValueError):
        raise ModelError(
            f"allowed is 'left_right', 'next' or a square array of booleans, not {allowed!r:.60}."
        ) from None
    if matrix.shape != (k, k):
        shape = " × ".join(map(str, matrix.shape)) or "one value"
        raise ModelError(f"allowed must be {k} × {k}, with a row and a column for each state, not {shape}.")
    if len(odd := matrix[(matrix != 0) & (matrix != 1)]):
        raise ModelError(f"allowed holds True or False for each move, not {odd[0]:g}. For zeros, give matrix > 0.")
    matrix = np.maximum(matrix, always_stays * np.eye(k))
    if not matrix.any(axis=1).all():
        state = matrix.any(axis=1).argmin()
        raise ModelError(f"allowed leaves state {state} nowhere to go. To make it absorbing, allow it to stay.")
    return tuple(map(tuple, matrix.astype(bool).tolist()))


def allowed_moves(allowed: Allowed, k: int) -> Mask:
    """(k, k) from the row's state to the column's."""
    if isinstance(allowed, tuple):
        return np.array(allowed)
    ahead = np.arange(k) - np.arange(k)[:, None]
    return {None: np.ones((k, k), bool), "left_right": ahead >= 0, "next": (ahead == 0) | (ahead == 1)}[allowed]


def reachable(moves: Mask) -> Mask:
    """(k, k) whether the column's state can be reached from the row's, in any number of moves."""
    reach = (moves | np.eye(len(moves), dtype=bool)) * 1.0
    for _ in range(len(moves).bit_length()):
        reach = np.sign(reach @ reach)
    return reach > 0


def has_one_closed_class(moves: Mask) -> bool:
    """Whether some state can be reached from every other, which makes the stationary distribution unique."""
    return bool(reachable(moves).all(axis=0).any())
