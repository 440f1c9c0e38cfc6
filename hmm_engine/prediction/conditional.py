"""A Gaussian response, given the values at the same occasion of some that it is correlated with."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .distributions import ResponseAt, quadrature


class Normal(NamedTuple):
    """It answers as a `ResponseAt` with one state for each row does."""

    mean: Array
    sd: Array

    def density(self, y: Array) -> Array:
        return np.exp(-0.5 * ((y - self.mean) / self.sd) ** 2) / (np.sqrt(2 * np.pi) * self.sd)

    def expectation(self) -> Array:
        return self.mean[:, None]

    def outcomes(self) -> tuple[Array, Array]:
        from scipy import stats

        return quadrature(stats.norm(self.mean[:, None], self.sd[:, None]))


def given_the_others(
    own: ResponseAt, place: int, others: Mapping[int, tuple[ResponseAt, Array]], matrices: Array
) -> Normal:
    """`place`, and the keys of the others with their values or NaN, are rows of the correlations (rows, d, d)."""
    (mean, sd), places = own.parameters, list(others)
    if not places:
        return Normal(mean, sd)
    z = np.column_stack([(y - each.parameters[0]) / each.parameters[1] for each, y in others.values()])
    seen = z == z
    among = np.where(seen[:, None] & seen[..., None], matrices[:, places][..., places], np.eye(len(places)))
    with_own = matrices[:, place, places] * seen
    slopes = np.linalg.solve(among, with_own[..., None])[..., 0]
    return Normal(
        mean + sd * (slopes * np.nan_to_num(z)).sum(axis=1), sd * np.sqrt(1 - (slopes * with_own).sum(axis=1))
    )
