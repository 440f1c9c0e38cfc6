"""The profile of the objective: its maximum with one parameter held at each of many values.

Each point starts from its neighbour nearer the estimate. One whose states have changed places, so that the value is
held for another state, is found again with the states in order.
"""

import functools
import math

import numpy as np

from ..arrays import Array
from ..engine.codes import OBJECTIVE, VAST_SHAPE
from ..engine.problem import Problem
from ..errors import DataError, ModelError
from ..estimation.estimate import Fitted, fitted_by
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.search import solve
from ..model.constraints import Relation
from ..model.feasible import extreme
from ..model.labels import Pair, generic_point, interchangeable, n_labels, pairs_in, relabel, swap
from ..model.structure import Structure
from .covariance import covariance
from .reported import reported_names
from .wald import critical_value

_FAR = 1e6  # times a parameter's size, and at least 1e9, stands for no bound
_HIGHER = 1e-4  # a gain that shows that the fit was not the highest maximum
_WIDEST = 300  # how far a coefficient is followed, on the scale of the search


@functools.lru_cache(maxsize=1024)
def _edge(structure: Structure, place: int, far: float) -> Array:
    centre = structure.feasible.centre
    return extreme(structure.domain, structure.relations, centre, place, centre[place] + far)


def _pairs_that_move(structure: Structure, place: int) -> list[Pair]:
    """The interchangeable labels whose swap would make the parameter another."""
    point = generic_point(structure)
    swapped = {
        pair: relabel(structure, point, swap(n_labels(structure), *pair))
        for pair in pairs_in(interchangeable(structure))
    }
    return [pair for pair, other in swapped.items() if not math.isclose(other[place], point[place], rel_tol=1e-9)]


def can_profile(structure: Structure, place: int) -> bool:
    return place < structure.size and not (structure.derived[place] or structure.feasible.fixed[place])


class Profiler:
    def __init__(self, estimate: Fitted, place: int) -> None:
        self.estimate, self.structure, self.place = estimate, estimate.structure, place
        if not can_profile(self.structure, place):
            name = reported_names(self.structure)[place]
            raise ModelError(f"{name} is fixed, or derived from other parameters, so it has no profile.")
        self.value = float(estimate.theta[place])
        self.points: dict[float, tuple[float, Array]] = {self.value: (estimate.objective, estimate.theta)}
        self._options = Options(threads=estimate.options.threads)
        self._labels = Labels(estimate.problem, estimate.theta, _pairs_that_move(self.structure, place))
        # How far a step of 1 in the search can move it. An intercept also moves with its slopes.
        row = estimate.problem.scaling.rows_to_search(np.eye(1, self.structure.size, place)[None])
        self._unit = float(np.linalg.norm(row))
        # A shape or an amount moves by factors, so its steps grow with it.
        traits = self.structure.traits
        self._stride = max(self._unit, self.value) if traits.shape[place] or traits.amount[place] else self._unit
        far = _FAR * max(1e3, self._unit, abs(self.value))
        self._edges = [_edge(self.structure, place, sign * far) for sign in (-1, 1)]
        self.low, self.high = (float(edge[place]) for edge in self._edges)

    def objective(self, value: float) -> float:
        if not self.low - 1e-12 <= value <= self.high + 1e-12:
            raise ModelError(
                f"{self.structure.names[self.place]} lies from {self.low:g} to {self.high:g}, not at {value:g}."
            )
        if value not in self.points:
            inner = [seen for seen in self.points if min(value, self.value) <= seen <= max(value, self.value)]
            nearest = min(inner, key=lambda seen: abs(seen - value))
            starts = np.array([[self.points[seen][1] for seen in {nearest: 0, self.value: 0}]])
            self.points[value] = self._maximum(value, self._moved(starts, value)) or (-math.inf, starts[0, 0])
        return self.points[value][0]

    def _maximum(self, value: float, starts: Array) -> tuple[float, Array] | None:
        problem = self._holding(value)
        search = solve(problem, self._options, starts)
        if search.usable[0] and not self._labels.kept_by(search.estimates()[0]):
            held = Relation({self.place: 1.0}, problem.feasible.centre[self.place], True, "profile")
            try:
                ordered = self._labels.feasible(held)
            except ModelError:
                return None
            search = solve(Problem(self.structure, problem.data, ordered), self._options, starts)
        return (float(search.best[0, OBJECTIVE]), search.estimates()[0]) if search.usable[0] else None

    def _moved(self, starts: Array, value: float) -> Array:
        """The starts with a probability's row rescaled to the value. Projecting from afar could lose their labels."""
        fixed, moved = self.structure.feasible.fixed, starts.copy()
        for first, stop in self.structure.domain.rows:
            if first <= self.place < stop:
                row = np.arange(first, stop)
                others, room = row[~fixed[row] & (row != self.place)], 1 - self.estimate.theta[row[fixed[row]]].sum()
                shares = starts[..., others] + 1e-12
                moved[..., others] = (room - value) * shares / shares.sum(axis=-1, keepdims=True)
                moved[..., self.place] = value
        return moved

    def _holding(self, value: float) -> Problem:
        """A point between the centre and the edge is strictly inside; the edge itself is approached, not reached."""
        feasible, place = self.structure.feasible, self.place
        centre, edge = feasible.centre, self._edges[int(value > feasible.centre[place])]
        length = abs(edge[place] - centre[place])
        share, rest = abs(value - centre[place]) / length, abs(value - edge[place]) / length
        if share < rest:  # counting from the nearer end keeps the digits
            inside = centre + share * (edge - centre)
        else:
            inside = edge + max(rest, 1e-9 * min(self._unit / length, 1)) * (centre - edge)
        return Problem(self.structure, self.estimate.problem.data, feasible.holding(place, inside[place], inside))

    def _distance(self, value: float) -> float:
        """The root of the deviance, which is close to linear in the parameter."""
        return math.sqrt(min(max(2 * (self.estimate.objective - self.objective(value)), 0), 1e4))

    def bound(self, sign: int, level: float) -> float:
        """Where the deviance first passes χ²₁ on one side; else the edge of the range, or infinity."""
        from scipy.optimize import brentq

        wanted, edge, se = (
            critical_value(level),
            self.high if sign > 0 else self.low,
            covariance(self.estimate).se[self.place],
        )
        if self.structure.traits.angle[self.place]:  # half a turn each way is the whole circle
            edge = float(np.clip(edge, self.value - math.pi * self._unit, self.value + math.pi * self._unit))
        guess = 0.1 if math.isfinite(self.structure.traits.upper[self.place]) else self._stride
        room, step, inner = (
            abs(edge - self.value),
            min(1.05 * wanted * se, guess) if se > 0 else 0.1 * guess,
            self.value,
        )
        while room > 1e-12 * self._unit:
            outer = self.value + sign * step if step < room else edge
            if (distance := self._distance(outer)) >= wanted:
                within = 1e-5 * min(abs(outer - self.value), self._unit)
                return brentq(lambda value: self._distance(value) - wanted, inner, outer, xtol=within)
            if step >= room:
                break
            if step > _WIDEST * self._stride + max(-sign * self.value, 0):  # a separated estimate may be far from 0
                return sign * math.inf
            inner, step = outer, step * min(1.1 * wanted / max(distance, 1e-9), 2.0)
        return edge + 0.0

    def grid(self, lower: float, upper: float, points: int) -> Array:
        """Values that reach a little beyond an interval."""
        lower, upper = max(lower, min(self.points)), min(upper, max(self.points))
        if self.structure.traits.shape[self.place]:  # in logarithms, and not far into the flat towards its limit
            lower = max(lower, 1e-3)
            upper = min(upper, max(VAST_SHAPE, 10 * lower))
            margin = (upper / lower) ** 0.1
            return np.geomspace(max(lower / margin, self.low), min(upper * margin, self.high), points)
        margin = 0.2 * (upper - lower)
        return np.linspace(max(lower - margin, self.low), min(upper + margin, self.high), points)

    def curve(self, values: Array) -> Array:
        for value in sorted(values, key=lambda value: abs(value - self.value)):
            self.objective(float(value))
        return np.array([self.points[float(value)][0] for value in values])

    def better(self) -> Fitted | None:
        """The maximum that lies beyond the highest point found, if that is above the fit.

        It raises a DataError if a state collapses on the way, or ends as a spike that `fit` would pass over.
        """
        objective, theta = max(self.points.values(), key=lambda point: point[0])
        if objective < self.estimate.objective + _HIGHER:
            return None
        search = solve(self.estimate.problem, self._options, np.array([[theta, self.estimate.theta]]))
        if search.winners[0] and np.isnan(search.starts[0, 0, 0]):
            raise DataError("The higher maximum is degenerate.")
        # A held value may pass the bound that rounding sets on a spread, which the fit cannot.
        gain = search.best[0, OBJECTIVE] - self.estimate.objective
        return None if gain < _HIGHER else fitted_by(search, self.estimate.reading)
