"""Between parameters in the user's units and those of the search, in which covariates are standardised."""

import functools
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..model.structure import Structure

RUNNING_OFF = 8  # a coefficient of the search beyond this may be on its way to infinity


class Units(NamedTuple):
    """For each parameter, the data column (or -1) whose scale or mean it carries."""

    per: Indices  # a slope is per unit of its covariate
    of: Indices  # a Gaussian response's parameters are in its unit
    origin: Indices  # and its intercepts count from its origin
    slopes: list[tuple[int, Indices]]  # each intercept with the slopes whose covariates' means it absorbs
    changed: Mask


@functools.lru_cache(maxsize=256)
def units_of(structure: Structure) -> Units:
    per, of, origin = np.full((3, structure.size), -1)
    slopes = []
    for block, column in zip(structure.blocks, structure.first_columns):
        for intercept, places, columns in block.slopes():
            per[block.offset + places] = column + columns
            slopes += [(block.offset + intercept, block.offset + places)] * (len(places) > 0)
        if block.has_unit:
            of[block.span] = origin[block.offset : block.offset + block.k] = column
    changed = (per >= 0) | (of >= 0) | np.isin(np.arange(structure.size), [intercept for intercept, _ in slopes])
    return Units(per, of, origin, slopes, changed)


class Scaling:
    """θ_user = T θ_search + shift, for several data sets. Parameters come as (data sets, any, size)."""

    def __init__(self, structure: Structure, means: Array, scales: Array) -> None:
        units = units_of(structure)
        self._slopes, self._means = units.slopes, means[:, None, units.per]
        self._factors = scales[:, None, units.of] / scales[:, None, units.per]
        self.shift = means[:, None, units.origin]

    def steps_to_user(self, steps: Array) -> Array:
        result = steps * self._factors
        for intercept, places in self._slopes:
            result[..., intercept] -= (result[..., places] * self._means[..., places]).sum(axis=-1)
        return result

    def to_user(self, theta: Array) -> Array:
        return self.steps_to_user(theta) + self.shift

    def to_search(self, theta: Array) -> Array:
        return self.steps_to_search(theta - self.shift)

    def steps_to_search(self, steps: Array) -> Array:
        result = steps + np.zeros_like(self.shift)
        for intercept, places in self._slopes:
            result[..., intercept] += (result[..., places] * self._means[..., places]).sum(axis=-1)
        return result / self._factors

    def rows_to_search(self, rows: Array) -> Array:
        """rows T: the same linear forms, of the search's parameters."""
        result = rows + np.zeros_like(self.shift)
        for intercept, places in self._slopes:
            result[..., places] -= result[..., intercept, None] * self._means[..., places]
        return result * self._factors

    def row_sizes(self, rows: Array) -> Array:
        """For one data set, the most that a step of 1 in one of the search's parameters moves each linear form."""
        return np.abs(self.rows_to_search(rows[None])[0]).max(axis=1, initial=0)
