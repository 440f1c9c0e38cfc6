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
from ..errors import ModelError
from .formulas.design import Design

SHARED = -1  # the owner of an item that serves every state
NO_COLUMN = -1
_RANGES = {
    "real": (-math.inf, math.inf),
    "positive": (0, math.inf),
    "share": (0, 1),
    "correlation": (-1, 1),
    "ordered": (-math.inf, math.inf),  # the domain's orderings keep them apart
    "simplex": (0, 1),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family or of the chain.

    Parameters
    ----------
    name : str
        As in ``y.sd[0]``. A family's field of this name, if there is one, holds a formula for the parameter.
    support : {"real", "positive", "share", "correlation", "ordered", "simplex"}
        With covariates, a positive parameter has a log link, and a share or a simplex a logit link. A share lies from
        0 to 1. Ordered values rise from 0, and serve every state. The others differ by state.
    unit : {None, "location", "scale", "angle"}
        Whether it is in the response's unit, and counts from its origin or from 0; or is in radians.
    reach : float
        The longest sensible step on the scale of its link.
    limit : bool
        Whether infinity on that scale is a simpler model, and so a boundary and not a failure.
    collapses_at : {None, 0, math.inf}
        Where the distribution closes in on one value, so that the likelihood has no bound. For a scale it is 0.
    """

    name: str
    support: Literal["real", "positive", "share", "correlation", "ordered", "simplex"] = "real"
    unit: Literal["location", "scale", "angle"] | None = None
    reach: float = 4.0
    limit: bool = False
    collapses_at: float | None = None

    def __post_init__(self) -> None:
        one_of("support", self.support, _RANGES)
        if self.unit is not None:
            one_of("unit", self.unit, ("location", "scale", "angle"))
        if self.unit == "scale":
            object.__setattr__(self, "collapses_at", 0)
        if self.collapses_at is not None and (self.collapses_at not in (0, math.inf) or self.support != "positive"):
            raise ModelError(f"{self.name} must be positive to collapse, and then does so at 0 or at math.inf.")


@dataclass(frozen=True)
class Amount(Parameter):
    """A parameter of the chain that may lie at its `lowest`. One that is `per_time` is per unit of its block's gate."""

    lowest: float = 0.0
    per_time: bool = False


ZERO = Parameter("zero", "share", limit=True)


def log_odds(share: Array) -> Array:
    return np.log(share) - np.log1p(-share)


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

    def as_items(self, values: Array) -> Array:
        """Values of the parameter, on the scale on which θ holds them."""
        support = self.parameter.support
        if self.linked and support == "positive":
            return np.log(values.clip(1e-300))
        return log_odds(values.clip(1e-80, 1 - 1e-15)) if self.linked and support == "share" else values

    def slopes(self) -> Iterator[tuple[int, Indices]]:
        """The place of each intercept, with those of the slopes in its predictor."""
        if self.covariates and self.linked:
            for place, owner in zip(self.intercepts, self.owners[self.columns == 0]):
                yield int(place), self.places[(self.columns > 0) & np.isin(self.owners, (owner, SHARED))]


class Traits:
    """What the declarations say of each item of θ, as arrays over it.

    `placed` pairs each block's placements with the column of the data at which it starts.
    """

    def __init__(self, size: int, placed: Sequence[tuple[Sequence[Placement], int]]) -> None:
        def mask() -> Mask:
            return np.zeros(size, bool)

        def column() -> Indices:
            return np.full(size, NO_COLUMN)

        # Of items that stand as they are.
        self.probability, self.positive, self.share, self.correlation = mask(), mask(), mask(), mask()
        self.rising, self.spread = mask(), mask()  # a spread is a positive item that collapses at 0
        self.amount = mask()
        self.slope = mask()  # a coefficient of a covariate
        self.lower, self.upper = np.full(size, -math.inf), np.full(size, math.inf)
        self.angle = mask()  # an intercept that is the same after a full turn
        self.widening = np.ones(size)  # -1 for a precision, or the intercept of its logarithm
        self.may_run_off = mask()  # whose maximum can lie at infinity
        self.limit = mask()  # where that is a boundary, as it is for a start that depends, unasked, on a lag
        self.reach: Array = np.full(size, math.inf)
        self.per = column()  # a slope is per unit of its covariate
        self.log_per = column()  # and a log rate is per unit of time
        self.of, self.origin, self.log_of = column(), column(), column()  # how an item carries the response's unit
        self.slopes: list[tuple[int, Indices]] = []
        for placements, first in placed:
            for placement in placements:
                self._add(placement, first)
                self._add_unit(placement, first)
                if isinstance(placement.parameter, Amount):
                    self._add_amount(placement, placement.parameter, first)
            if any(each.parameter.collapses_at is not None for each in placements):  # a location stays among the data
                self.may_run_off[placements[0].places] = False
        self.shape = self.positive & ~self.spread
        self.closed = self.probability | self.share | self.amount  # which may lie at an end

    def _add(self, placement: Placement, first: int) -> None:
        parameter, places, linked = placement.parameter, placement.places, placement.linked
        support, precision = parameter.support, parameter.collapses_at == math.inf
        if not linked:
            self.probability[places], self.positive[places] = support == "simplex", support == "positive"
            self.share[places], self.correlation[places] = support == "share", support == "correlation"
            self.rising[places], self.spread[places] = support == "ordered", parameter.collapses_at == 0
            self.lower[places], self.upper[places] = _RANGES[support]
        self.widening[placement.intercepts] = -1 if precision else 1
        self.may_run_off[places] = parameter.collapses_at != 0 and (linked or support == "ordered")
        # As a precision falls to 0, an angle becomes uniform.
        self.limit[places] = parameter.limit or placement.n_automatic > 0 or (precision and linked)
        self.slope[places] = placement.columns > 0
        self.per[places] = np.where(placement.columns > 0, first + placement.columns, NO_COLUMN)
        self.slopes += placement.slopes()
        if parameter.unit != "location" and not (self.spread | self.share | self.correlation)[places].any():
            self.reach[places] = parameter.reach

    def _add_unit(self, placement: Placement, first: int) -> None:
        unit, places, intercepts = placement.parameter.unit, placement.places, placement.intercepts
        if unit == "location":
            self.of[places], self.origin[intercepts], self.may_run_off[places] = first, first, False
        elif unit == "scale" and placement.linked:
            self.log_of[intercepts] = first
        elif unit == "scale":
            self.of[places] = first
        elif unit == "angle":
            self.angle[intercepts] = True

    def _add_amount(self, placement: Placement, amount: Amount, first: int) -> None:
        places, time = placement.intercepts, first if amount.per_time else NO_COLUMN
        if placement.linked:
            self.log_per[places] = time
        else:
            self.amount[places], self.positive[places], self.lower[places] = True, False, amount.lowest
            self.per[places], self.reach[places] = time, math.inf

    def room(self, theta: Array) -> Array:
        """How far each item is from the nearer end of its range. A probability's row sees to its upper end."""
        return np.minimum(theta - self.lower, np.where(self.probability, math.inf, self.upper - theta))
