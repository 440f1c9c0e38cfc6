"""Angles, which are the same after a full turn."""

import math

import numpy as np

from ..arrays import Array, Mask
from .feasible import Feasible

TURN = 2 * math.pi


def turns_in(angles: Array) -> Array:
    """The multiple of 2π that takes each from (-π, π] to where it is."""
    return TURN * np.ceil((angles - math.pi) / TURN)


def wrapped(angles: Array) -> Array:
    return angles - turns_in(angles)


def turned(theta: Array, gaps: Array, angles: Mask, feasible: Feasible) -> Array:
    """θ (fits, size) with its `angles` turned until their `gaps` to some target are at most π.

    Those that constraints tie or bound stay as they are, if the turn would break a constraint.
    """
    if not angles.any():
        return theta
    turns = np.where(angles, np.nan_to_num(turns_in(gaps)), 0.0)
    loose = np.where(feasible.fixed, 0.0, turns)
    changes = loose @ feasible.inequalities.T
    broken = (np.abs(loose @ feasible.equalities.T) > 1e-9).any(axis=1)
    broken |= ((changes < 0) & (theta @ feasible.inequalities.T - changes > feasible.limits + 1e-9)).any(axis=1)
    return theta - np.where(broken[:, None] & feasible.touched, turns - loose, turns)
