"""Between parameters in the user's units and those of the search, in which data are standardised."""

import numpy as np

from ..arrays import Array, Mask
from ..model.structure import Structure

RUNNING_OFF = 8  # a coefficient of the search beyond this may be on its way to infinity


def rescaled(structure: Structure) -> Mask:
    """The parameters whose values in the search depend on the data."""
    traits = structure.traits
    found = (traits.per >= 0) | (traits.of >= 0) | (traits.log_of >= 0) | (traits.log_per >= 0)
    found[[intercept for intercept, _ in traits.slopes]] = True
    return found


class Scaling:
    """θ_user = T θ_search + shift, for several data sets. Parameters come as (data sets, any, size)."""

    def __init__(self, structure: Structure, means: Array, scales: Array) -> None:
        traits, means, scales = structure.traits, means[:, None], scales[:, None]
        self._slopes = [(intercept, places, means.take(traits.per[places], -1)) for intercept, places in traits.slopes]
        self._factors = scales.take(traits.of, -1) / scales.take(traits.per, -1)
        self.shift = means.take(traits.origin, -1) + np.log(
            scales.take(traits.log_of, -1) / scales.take(traits.log_per, -1)
        )

    def steps_to_user(self, steps: Array) -> Array:
        result = steps * self._factors
        for intercept, places, means in self._slopes:
            result[..., intercept] -= (result.take(places, -1) * means).sum(axis=-1)
        return result

    def to_user(self, theta: Array) -> Array:
        return self.steps_to_user(theta) + self.shift

    def to_search(self, theta: Array) -> Array:
        return self.steps_to_search(theta - self.shift)

    def steps_to_search(self, steps: Array) -> Array:
        result = steps + np.zeros_like(self.shift)
        for intercept, places, means in self._slopes:
            result[..., intercept] += (result.take(places, -1) * means).sum(axis=-1)
        return result / self._factors

    def rows_to_search(self, rows: Array) -> Array:
        """rows T: the same linear forms, of the search's parameters."""
        result = rows + np.zeros_like(self.shift)
        for intercept, places, means in self._slopes:
            result[..., places] -= result[..., intercept, None] * means
        return result * self._factors

    def row_sizes(self, rows: Array) -> Array:
        """(data sets, rows) the most that a step of 1 in one of the search's parameters moves each linear form."""
        return np.abs(self.rows_to_search(rows[None])).max(axis=2, initial=0)
