"""Roots: the coordinates in which quasi-Newton steps are straight.

A probability or an amount moves by its square root and a share by the angle of which it is the squared sine, so that a
maximum at an end is an ordinary one. A shape, whose maximum may lie at infinity, moves by its logarithm.
Correlated responses move by their variances and covariances, in which the narrow ridge that close correlations make
does not bend.
"""

import math

from ..runtime import Floats, inline, kernel
from ..structures import AMOUNT, CORRELATED_SPREAD, FIXED, NONNEGATIVE, SHAPE, SHARE, Rules
from .state import Point


@inline
def _correlation(rules: Rules, number: int) -> tuple[int, int, int]:
    return rules.correlations[number, 0], rules.correlations[number, 1], rules.correlations[number, 2]


@kernel
def set_roots(rules: Rules, point: Point) -> None:
    """From point.z. Where several give that, the root stays on the side of 0 that it was on."""
    z, root = point.z, point.root
    for j in range(len(rules.kind)):
        if rules.kind[j] == NONNEGATIVE:
            root[j] = math.copysign(math.sqrt(z[j]), root[j])
        elif rules.role[j] == AMOUNT:
            root[j] = math.copysign(math.sqrt(z[j] - rules.lowest[j]), root[j])
        elif rules.role[j] == SHARE:
            zero_at = math.pi * round(root[j] / math.pi)
            root[j] = zero_at + math.copysign(math.asin(math.sqrt(z[j])), root[j] - zero_at)
        elif rules.role[j] == SHAPE:
            root[j] = math.log(z[j])
        else:
            root[j] = z[j] * z[j] if rules.role[j] == CORRELATED_SPREAD else z[j]
    for number in range(len(rules.correlations)):
        j, a, b = _correlation(rules, number)
        root[j] *= z[a] * z[b]


@kernel
def set_items(rules: Rules, point: Point) -> None:
    """The opposite of `set_roots`."""
    z, root = point.z, point.root
    for j in range(len(rules.kind)):
        if rules.kind[j] == NONNEGATIVE:
            z[j] = root[j] * root[j]
        elif rules.role[j] == AMOUNT:
            z[j] = rules.lowest[j] + root[j] * root[j]
        elif rules.role[j] == SHARE:
            z[j] = math.sin(root[j]) ** 2
        elif rules.role[j] == SHAPE:
            z[j] = math.exp(root[j])
        else:
            z[j] = math.sqrt(max(root[j], 1e-300)) if rules.role[j] == CORRELATED_SPREAD else root[j]
    for number in range(len(rules.correlations)):
        j, a, b = _correlation(rules, number)
        z[j] /= z[a] * z[b]


@inline
def _stretch(rules: Rules, point: Point, j: int) -> float:
    """The derivative of an item by its root, unless it is a correlation."""
    if rules.kind[j] == NONNEGATIVE or rules.role[j] == AMOUNT:
        return 2.0 * point.root[j]
    if rules.role[j] == SHARE:
        return math.sin(2.0 * point.root[j])
    if rules.role[j] == CORRELATED_SPREAD:
        return 0.5 / point.z[j]
    return point.z[j] if rules.role[j] == SHAPE else 1.0


@kernel
def gradient_by_roots(rules: Rules, point: Point, gradient: Floats, out: Floats) -> None:
    z = point.z
    for j in range(len(rules.kind)):
        out[j] = gradient[j] * _stretch(rules, point, j)
    for number in range(len(rules.correlations)):
        j, a, b = _correlation(rules, number)
        out[j] /= z[a] * z[b]
        out[a] -= 0.5 * gradient[j] * z[j] / (z[a] * z[a])
        out[b] -= 0.5 * gradient[j] * z[j] / (z[b] * z[b])


@kernel
def gradient_by_items(rules: Rules, point: Point, gradient: Floats, out: Floats) -> None:
    """The opposite of `gradient_by_roots`."""
    z = point.z
    for j in range(len(rules.kind)):
        out[j] = 0.0 if rules.kind[j] == FIXED else gradient[j] / _stretch(rules, point, j)
    for number in range(len(rules.correlations)):
        j, a, b = _correlation(rules, number)
        out[j] *= z[a] * z[b]
        out[a] += out[j] * z[j] / z[a]
        out[b] += out[j] * z[j] / z[b]


@kernel
def step_in_roots(rules: Rules, point: Point, step: Floats, out: Floats) -> None:
    z = point.z
    for j in range(len(rules.kind)):
        out[j] = 0.0 if rules.kind[j] == FIXED else step[j] / _stretch(rules, point, j)
    for number in range(len(rules.correlations)):
        j, a, b = _correlation(rules, number)
        out[j] = z[a] * z[b] * step[j] + z[j] * (z[b] * step[a] + z[a] * step[b])
