"""Checks on plain arguments."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from .arrays import Array
from .errors import ModelError, suggestion

MAX_REPLICATES = 1_000_000
SUM_TOLERANCE = 1e-6  # by how much given values may miss a sum of 1, or a constraint


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise ModelError(f"{name} must be a whole number, {span}, not {value!r}.")
    return int(value)


def nonnegative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ModelError(f"{name} must be a finite number, 0 or more, not {value!r}.")
    return float(value)


def share(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ModelError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ModelError(f"{name} must be one of {listed}, not {value!r}.{suggestion(str(value), choices)}")
    return value


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    names = list(map(str, names))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shaped(name: str, value: Array, *shapes: tuple[int, ...]) -> Array:
    """An array in the first of the shapes that it has, axes of length 1 aside."""
    for shape in shapes:
        if value.squeeze().shape == tuple(size for size in shape if size != 1):
            return value.reshape(shape)
    wanted = " or ".join(" × ".join(map(str, shape)) + " values" if shape else "one number" for shape in shapes)
    raise ModelError(f"{name} needs {wanted}, not {' × '.join(map(str, value.shape)) or 'one'}.")
