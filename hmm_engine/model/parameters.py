"""Declared parameters, and what follows from a declaration for each item of θ.

Names, relabelling, standardising, the feasible set and the scale of intervals are all read from here.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..checks import one_of
from .formulas.design import Design

SHARED = -1  # the owner of an item that serves every state
NO_COLUMN = -1


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family or of the chain.

    Parameters
    ----------
    name : str
        As in ``y.sd[0]``. A family's field of this name, if there is one, holds a formula for the parameter.
    support : {"real", "positive", "ordered", "simplex"}
        With covariates, a positive parameter has a log link and a simplex a logit link. Ordered values rise from 0,
        and serve every state. The others differ by state.
    unit : {None, "location", "scale"}
        Whether it is in the response's unit, and counts from its origin or from 0.
    reach : float
        The longest sensible step on the scale of its link.
    limit : bool
        Whether infinity is a simpler model, and so a boundary and not a failure.
    """

    name: str
    support: Literal["real", "positive", "ordered", "simplex"] = "real"
    unit: Literal["location", "scale"] | None = None
    reach: float = 4.0
    limit: bool = False

    def __post_init__(self) -> None:
        one_of("support", self.support, ("real", "positive", "ordered", "simplex"))
        if self.unit is not None:
            one_of("unit", self.unit, ("location", "scale"))


class Placement(NamedTuple):
    """Where a parameter lies in θ. If it is `linked`, its items are the coefficients of linear predictors."""

    parameter: Parameter
    title: str  # what its names begin with
    linked: bool
    places: Indices
    owners: Indices  # each item's state, row of probabilities or move; or SHARED
    columns: Indices  # each item's covariate, counted from the block's first column; 0 for none
    design: Design | None = None
    first_column: int = 1  # of its covariates
    covariates: Sequence[str] = ()
    n_automatic: int = 0  # how many of those, at the end, the user did not ask for

    @property
    def intercepts(self) -> Indices:
        """The places of the items that have no covariate."""
        return self.places[self.columns == 0]

    @property
    def terms(self) -> Indices:
        """Each item's column of its own design, with 0 for the intercept."""
        return np.where(self.columns > 0, self.columns - self.first_column + 1, 0)

    def slopes(self) -> Iterator[tuple[int, Indices]]:
        """The place of each intercept, with those of the slopes in its predictor."""
        if self.covariates:
            for place, owner in zip(self.intercepts, self.owners[self.columns == 0]):
                yield int(place), self.places[(self.columns > 0) & np.isin(self.owners, (owner, SHARED))]


class Traits:
    """What the declarations say of each item of θ, as arrays over it.

    `placed` pairs each placement with the column of the data at which its block starts.
    """

    def __init__(self, size: int, placed: Sequence[tuple[Placement, int]]) -> None:
        def mask() -> Mask:
            return np.zeros(size, bool)

        def column() -> Indices:
            return np.full(size, NO_COLUMN)

        self.probability, self.positive, self.rising = mask(), mask(), mask()  # of items that stand as they are
        self.spread, self.log_spread = mask(), mask()  # a scale of the response, or the intercept of its logarithm
        self.may_run_off = mask()  # whose maximum can lie at infinity
        self.limit = mask()  # where that is a boundary, as it is for a start that depends, unasked, on a lag
        self.reach: Array = np.full(size, math.inf)
        self.per = column()  # a slope is per unit of its covariate
        self.of, self.origin, self.log_of = column(), column(), column()  # how an item carries the response's unit
        self.slopes: list[tuple[int, Indices]] = []
        for placement, first in placed:
            self._add(placement, first)
        self.shape = self.positive & ~self.spread

    def _add(self, placement: Placement, first: int) -> None:
        parameter, places, linked = placement.parameter, placement.places, placement.linked
        support, unit = parameter.support, parameter.unit
        self.probability[places] = support == "simplex" and not linked
        self.positive[places] = support == "positive" and not linked
        self.rising[places] = support == "ordered"
        self.may_run_off[places] = unit is None and (linked or support == "ordered")
        self.limit[places] = parameter.limit or placement.n_automatic > 0
        self.per[places] = np.where(placement.columns > 0, first + placement.columns, NO_COLUMN)
        self.slopes += placement.slopes()
        if unit == "location":
            self.of[places], self.origin[placement.intercepts] = first, first
        elif unit == "scale" and not linked:
            self.of[places], self.spread[places] = first, True
        else:
            self.reach[places] = parameter.reach
            if unit == "scale":
                self.log_of[placement.intercepts], self.log_spread[placement.intercepts] = first, True
