"""Starts for a model with classes, on the scale of the search. Each is (data sets, moves, size), as in `moves`.

Within a class, they are the moves of its component. Between classes, one gives way to a twin of another.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Indices
from ..engine.problem import Problem
from ..model.labels import relabel
from ..model.matching import matching
from ..model.mixed import Mixed
from ..model.states import States
from ..model.structure import Structure
from .births import Spots, ill_fitted
from .moves import Mover
from .starts import drawn_in, drawn_starts

_SOFTENING = 0.01
_EVENING = 0.1  # the share of the membership that is spread evenly, so that a class which had died out gets a chance


def component_of(problem: Problem, number: int) -> Problem:
    return Problem(problem.structure.components[number], problem.data)


def _loosened(structure: Structure, mixed: Mixed, leader: int = 0) -> Array:
    """As a start that rules nothing out, or no unit could change its class."""
    parts = [
        States.of(own, part).softened(own, _SOFTENING).theta(own)
        for own, part in zip(structure.components, mixed.parts)
    ]
    shares = mixed.shares / mixed.shares.sum(axis=-1, keepdims=True)
    return Mixed(shares + _EVENING * (1 / shares.shape[-1] - shares), mixed.slopes, parts).theta(structure, leader)


class InOneClass(Mover):
    """Moves of one class's states, in the mixtures `base` (data sets, 1, size)."""

    def __init__(
        self, whole: Problem, number: int, base: Array, chosen: Indices, rng: np.random.Generator, threads: int
    ) -> None:
        super().__init__(component_of(whole, number), chosen, rng, threads)
        self._whole, self._number, self._base = whole, number, base

    def objectives(self, points: Array) -> Array:
        return self._whole.only(self._chosen).evaluate(self.embedded(points), threads=self._threads)[0]

    def spots(self, shape: tuple[int, ...]) -> Spots:
        """A class often rests on a few units that no other explains."""
        return ill_fitted(self._whole, self._chosen, self._base, self._rng, shape)

    def offered(self, donors: Array) -> Array:
        """Where classes have their own states, those of the others too."""
        whole, own = self._whole.structure, super().offered(donors)
        if not whole.spec.own_responses:
            return own
        parts = zip(whole.components, Mixed.of(whole, drawn_in(whole, self._base)).parts)
        others = [States.of(each, part).own for number, (each, part) in enumerate(parts) if number != self._number]
        return np.concatenate(others, axis=2).repeat(own.shape[1], axis=1)

    def embedded(self, points: Array) -> Array:
        """Shared states keep their labels as far as they can, and the other classes' chains lean to the new one."""
        whole, number, own = self._whole.structure, self._number, self._structure
        mixed = Mixed.of(whole, np.repeat(self._base, points.shape[1], axis=1))
        if not whole.spec.own_responses:
            flat, before = (each.reshape(-1, own.size) for each in (points, mixed.parts[number]))
            points = relabel(own, flat, matching(own, flat, before)).reshape(points.shape)
            moved = States.of(own, points)
            for other, component in enumerate(whole.components):
                states = States.of(component, mixed.parts[other])
                rows = [0.7 * ours + 0.3 * theirs for ours, theirs in zip(states.rows, moved.rows)]
                mixed.parts[other] = states._replace(rows=rows).theta(component)
        mixed.parts[number] = points
        return _loosened(whole, mixed, number)


class ClassMover:
    """Makes starts for the `chosen` data sets of a problem, from points of any `source` with other classes."""

    def __init__(self, problem: Problem, chosen: Indices, rng: np.random.Generator, threads: int) -> None:
        self._problem, self._structure, self._chosen, self._rng = problem, problem.structure, chosen, rng
        self._movers = [
            Mover(component_of(problem, number), chosen, rng, threads) for number in range(problem.structure.n_classes)
        ]

    def suited(self, theta: Array) -> Array:
        """With each class's own states in the order that suits its zeros."""
        if not self._structure.spec.own_responses:
            return theta
        mixed, classes = Mixed.of(self._structure, theta), zip(self._movers, self._structure.components)
        parts = [mover.finished(States.of(own, part)) for (mover, own), part in zip(classes, mixed.parts)]
        return mixed._replace(parts=parts).theta(self._structure)

    def shaken(self, number: int, theta: Array) -> Array:
        """A component's θ, part of the way to a random start. Shared responses and their labels stay."""
        component, count = self._structure.components[number], theta.shape[1]
        seed = int(self._rng.integers(2**63))
        drawn = drawn_starts(component_of(self._problem, number), seed, 1, 1 + count, self._chosen)
        if self._structure.spec.own_responses:
            return self._movers[number].shaken(theta, drawn)
        states, shares = States.of(component, theta), self._rng.uniform(0.1, 0.9, (count, 1, 1, 1))
        rows = [ours + shares * (theirs - ours) for ours, theirs in zip(states.rows, States.of(component, drawn).rows)]
        return states._replace(rows=rows).theta(component)

    def taken(self, source: Structure, theta: Array, sources: Sequence[int]) -> Mixed:
        """The source's classes as these, which have the same states but may have other zeros."""
        mixed = Mixed.of(source, theta).taking(sources)
        pairs = zip((source.components[each] for each in sources), self._structure.components, mixed.parts)
        return mixed._replace(
            parts=[part if theirs is ours else States.of(theirs, part).theta(ours) for theirs, ours, part in pairs]
        )

    def regrouped(self, source: Structure, theta: Array, sources: Sequence[int]) -> Array:
        """With these of the source's classes. Twins are shaken apart."""
        mixed = self.taken(source, drawn_in(source, theta), sources)
        for number, each in enumerate(sources):
            if list(sources).count(each) > 1:
                mixed.parts[number] = self.shaken(number, mixed.parts[number])
        return _loosened(self._structure, mixed)

    def renewed(self, theta: Array) -> Array:
        """One class gives way to a twin of another or, where none has its number of states, is shaken."""
        structure, starts = self._structure, []
        for move in range(theta.shape[1]):
            number, own = int(self._rng.integers(structure.n_classes)), theta[:, move : move + 1]
            alike = [
                other for other, k in enumerate(structure.shape) if k == structure.shape[number] and other != number
            ]
            if alike and move % 3:
                sources = np.where(
                    np.arange(structure.n_classes) == number, self._rng.choice(alike), np.arange(structure.n_classes)
                )
                starts.append(self.regrouped(structure, own, sources.tolist()))
            else:
                mixed = Mixed.of(structure, drawn_in(structure, own))
                mixed.parts[number] = self.shaken(number, mixed.parts[number])
                starts.append(_loosened(self._structure, mixed))
        return np.hstack(starts)

    def traded(self, theta: Array) -> Array:
        """Two classes trade their labels, which matters where constraints or their states tell them apart."""
        structure, order = self._structure, np.arange(self._structure.n_classes)
        pair = self._rng.choice(order, 2, replace=False)
        order[pair] = pair[::-1]
        mixed = Mixed.of(structure, drawn_in(structure, theta)).taking(order.tolist())
        for number in pair.tolist():
            theirs, ours, mover = (
                structure.components[order[number]],
                structure.components[number],
                self._movers[number],
            )
            states = States.of(theirs, mixed.parts[number])
            if not structure.spec.own_responses:
                mixed.parts[number] = states.softened(ours, 0.1).theta(ours)
            elif theirs.k == ours.k + 1:
                mixed.parts[number] = mover.finished(mover.merged(theirs, mixed.parts[number]))
            elif theirs.k <= ours.k:
                mixed.parts[number] = (
                    mover.split(states) if theirs.k == ours.k - 1 else mover.finished(states.with_more(ours.k, 0.1))
                )
            else:
                mixed.parts[number] = self.shaken(number, theta[..., structure.places[number]])
        return _loosened(self._structure, mixed)
