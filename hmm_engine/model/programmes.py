"""Linear programmes over a system of constraints. Their tolerances are absolute, so each is posed in natural units."""

from typing import Any

import numpy as np

from ..arrays import Array, Mask

_ORDINARY = 1e3  # units are powers of this, so constraints of an ordinary size stay as they are


def solve(cost: Array, upper: Any, limits: Array, equal: Array, targets: Array, bounds: Any = (None, None)) -> Any:
    """The x of least cost with upper x ≤ limits and equal x = targets, or None."""
    from scipy.optimize import linprog

    options = {"primal_feasibility_tolerance": 1e-10}
    return linprog(cost, upper, limits, equal, targets, bounds, options=options).x


def normalised(matrix: Array, targets: Array) -> tuple[Array, Array]:
    """Rows scaled to a largest coefficient of 1."""
    scale = np.abs(matrix).max(axis=1, initial=0)
    scale[scale == 0] = 1
    return matrix / scale[:, None], targets / scale


def natural_units(matrix: Array, targets: Array, free: Mask) -> tuple[Array, Array]:
    """An origin and a unit for each `free` column, in which the system's numbers are near 1."""
    origin, units = np.zeros(len(free)), np.ones(len(free))
    if (rows := matrix[:, free].any(axis=1)).any():
        matrix, targets = matrix[rows], targets[rows]
        units[free] = _balancing(matrix, targets, free)
        scaled, wanted = normalised(matrix * units, targets)
        middle = free * np.linalg.lstsq(scaled, wanted, rcond=None)[0]
        origin = units * np.where(np.abs(middle) > 1e-13, middle, 0.0)
        units[free] *= _balancing(matrix * units, remainder(matrix, targets, origin), free)
    return origin, units


def remainder(matrix: Any, targets: Array, origin: Array) -> Array:
    """The targets as seen from an origin, without its rounding error."""
    rest = targets - matrix @ origin
    return np.where(np.abs(rest) > 1e-14 * (abs(matrix) @ np.abs(origin)), rest, 0.0)


def _balancing(matrix: Array, targets: Array, free: Mask) -> Array:
    """The scales that bring the logarithms within each row closest together (Curtis and Reid)."""
    entries = np.abs(np.c_[matrix, targets])
    there = entries > 0
    logs, counts = np.log(np.where(there, entries, 1.0)) / np.log(_ORDINARY), there.sum(axis=1, keepdims=True)
    own, apart = there[:, :-1][:, free] * 1.0, (logs - logs.sum(axis=1, keepdims=True) / counts)[:, :-1][:, free]
    powers = np.linalg.lstsq(np.diag(own.sum(axis=0)) - own.T @ (own / counts), -(own * apart).sum(axis=0), 1e-9)[0]
    return _ORDINARY ** np.trunc(powers.round(6))


def most_inside(upper: Any, limits: Array, equal: Array, targets: Array) -> tuple[Array, float] | None:
    """The point whose smallest slack is largest, up to 1, and that slack."""
    from scipy import sparse

    count, size = upper.shape
    found = solve(
        np.r_[np.zeros(size), -1.0],
        sparse.hstack([sparse.csr_array(upper), np.ones((count, 1))]),
        limits,
        np.c_[equal, np.zeros(len(equal))],
        targets,
        [(None, None)] * size + [(None, 1)],
    )
    return None if found is None else (found[:-1], found[-1])


def nearest_inside(point: Array, upper: Array, limits: Array, equal: Array, targets: Array) -> Array | None:
    """The nearest to a point that is well inside, or None if the set is too thin to tell."""
    inside = most_inside(upper, limits, equal, targets)
    if inside is None or inside[1] < 1e-8:
        return None
    room = limits - upper @ point - inside[1] / 2
    moves = solve(
        np.ones(2 * len(point)), np.c_[upper, -upper], room, np.c_[equal, -equal], targets - equal @ point, (0, None)
    )
    return None if moves is None else point + moves[: len(point)] - moves[len(point) :]
