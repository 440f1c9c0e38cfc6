"""Keeping the states as some reference values number them, in fits to other data or under other constraints."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Array, Mask
from ..engine.problem import Problem
from ..errors import ModelError
from ..model.angles import turned, turns_in
from ..model.constraints import Forms, Relation
from ..model.feasible import Feasible, analyse
from ..model.labels import (
    Pair,
    class_labels,
    interchangeable,
    pairs_in,
    relabel,
    state_sets,
    swappable,
    without_orderings,
)
from ..model.matching import has_crossed, matching
from ..model.structure import Structure
from .counting import row_totals
from .options import Options
from .outcomes import Outcomes, Solved
from .search import Search, solve
from .starts import as_start

_CLEAR = 3.0  # complete-data standard errors; a key also loses to one that is this many times as clear


class Labels:
    """The states of `reference`, which need not be feasible. `problem` has one data set, and supplies the scales.

    Where renaming cannot bring a fit's states back, each pair that constraints tell apart is held to the order of the
    first parameter of a response in which it clearly differs. So are the `strict` pairs, for which that order is all
    that says which is which.
    """

    def __init__(self, problem: Problem, reference: Array, strict: Collection[Pair] = ()) -> None:
        feasible, angles = problem.structure.feasible, problem.structure.traits.angle
        reference = reference - np.where(angles & feasible.fixed, turns_in(reference - feasible.centre), 0.0)
        self.problem, self.structure, self.reference = problem, problem.structure, reference
        self._strict, self._target = set(strict), problem.to_search(reference)
        self.pairs = self._strict | (pairs_in(swappable(self.structure)) - pairs_in(interchangeable(self.structure)))

    def matched(self, theta: Array) -> Array:
        """θ (size) or (fits, size) with its interchangeable states renamed and its angles turned, to match."""
        return _matched(self.problem, np.atleast_2d(theta), self.reference[None]).reshape(theta.shape)

    def has_crossed(self, theta: Array) -> Mask:
        """Whether each matched θ (fits, size) would be nearer to the reference under labels that constraints forbid."""
        everything = np.ones(self.structure.size, bool)
        return has_crossed(self.structure, self.problem.to_search(theta), self._target[None], everything)

    def kept_by(self, theta: Array) -> bool:
        """Whether a matched θ has these labels."""
        wanted = [order for pair, order in self._wanted.items() if pair in self._strict]
        gaps = Forms(wanted).at(_turned_towards(self.problem, theta[None], self._target)[0])
        broken = any(gap > 0 and order in self.orders for order, gap in zip(wanted, gaps))
        return not (broken or self.has_crossed(theta[None])[0])

    @cached_property
    def _wanted(self) -> dict[Pair, Relation]:
        structure, point, size = self.structure, self._target, self.structure.size
        if not self.pairs:
            return {}
        information = row_totals(structure, self.problem.information(point[None]))[0]
        variances = np.where(structure.domain.probability, 0.25, 1.0) / (information + 1e-9)
        per_step = self.problem.scaling.steps_to_search(np.eye(size)[None])[0]
        orders = {}
        for i, j in sorted(self.pairs):
            contrasts = _contrasts(structure, i, j)
            z = contrasts @ point / np.sqrt(contrasts**2 @ variances + 1e-300)
            clearest = np.abs(z).max()
            key = (np.abs(z) >= min(clearest, max(_CLEAR, clearest / _CLEAR))).argmax()
            if clearest > 1e-6:
                row = -np.sign(z[key]) * per_step @ contrasts[key]
                orders[i, j] = Relation({int(at): row[at] for at in np.flatnonzero(row)}, 0.0, False, "labels")
        return orders

    @cached_property
    def orders(self) -> list[Relation]:
        """The inequalities that keep the pairs in order, as far as the model's constraints leave them room."""
        if self._have_room(wanted := list(self._wanted.values())):
            return wanted
        kept: list[Relation] = []
        for order in wanted:
            if self._have_room([*kept, order]):
                kept.append(order)
        return kept

    def _have_room(self, orders: list[Relation]) -> bool:
        try:
            narrower = analyse(self.structure.domain, [*self.structure.relations, *orders])
        except ModelError:
            return False
        return narrower.dimension == self.structure.feasible.dimension

    def feasible(self, *further: Relation) -> Feasible:
        return analyse(self.structure.domain, [*self.structure.relations, *self.orders, *further])

    def refit(self, problem: Problem, options: Options) -> Search:
        """On each data set, the maximum nearest to the reference that has the states in order."""
        start = as_start(self.problem, self.reference)
        options = Options(max_iter=options.max_iter, tol=options.tol, threads=options.threads)
        return solve(Problem(self.structure, problem.data, self.feasible()), options, start)

    def align(self, problem: Problem, outcomes: Outcomes, options: Options) -> Outcomes:
        """A problem's outcomes under these labels. Where renaming would break the constraints, they are refitted."""
        outcomes = self._renamed(outcomes)
        good = np.flatnonzero(outcomes.at_maximum)
        if len(good) and len(crossed := good[self.has_crossed(outcomes.theta[good])]):
            again = Outcomes.of(self.refit(problem.only(crossed), options))
            outcomes = outcomes.replacing(crossed, self._renamed(again))
        return outcomes

    def _renamed(self, outcomes: Outcomes) -> Outcomes:
        theta, usable = outcomes.theta.copy(), outcomes.usable
        if usable.any():
            theta[usable] = self.matched(theta[usable])
        return replace(outcomes, theta=theta)


def _contrasts(structure: Structure, a: int, b: int) -> Array:
    """(any, size) the differences between two labels: in the responses for states, and in everything for classes."""
    unit, classes = np.eye(structure.size), class_labels(structure)
    if a in classes:
        return unit[structure.places[a - classes.start][::-1]] - unit[structure.places[b - classes.start][::-1]]
    labels, numbers = next(each for each in state_sets(structure) if a in each.labels)
    keys = np.concatenate([block.keys(unit[:, block.span]) for block in structure.emitted[numbers[0]].blocks], axis=1)
    return (keys[..., a - labels.start] - keys[..., b - labels.start]).T


def _matched(problem: Problem, theta: Array, references: Array) -> Array:
    structure, targets = problem.structure, problem.to_search(references)
    theta = relabel(structure, theta, matching(structure, problem.to_search(theta), targets))
    return _turned_towards(problem, theta, targets)


def _turned_towards(problem: Problem, theta: Array, targets: Array) -> Array:
    """With each angle within half a turn of its target, which is on the scale of the search."""
    structure = problem.structure
    if not structure.traits.angle.any():
        return theta
    return turned(theta, problem.to_search(theta) - targets, structure.traits.angle, structure.feasible)


def under_labels_of(truth: Array, solved: Solved, options: Options) -> list[Solved]:
    """Fits under the labels of true values, which are NaN where unknown. Each data set supplies its own scales.

    A fit that has given a constraint to another state is found again, unless the constraint only orders the states.
    """
    reading, outcomes = solved
    problem, structure, known = reading.problem, solved.structure, ~np.isnan(truth)
    references = np.where(known, truth, outcomes.theta)
    outcomes = replace(outcomes, theta=_matched(problem, outcomes.theta, references))
    crossed = has_crossed(structure, problem.to_search(outcomes.theta), problem.to_search(references), known)
    if crossed.any() and (spec := without_orderings(structure)) != structure.spec:
        freed = solved.only(np.flatnonzero(crossed))
        others = [Solved(reading, outcomes).only(np.flatnonzero(~crossed))] if not crossed.all() else []
        return others + under_labels_of(truth, Solved(freed.reading.under(spec), freed.outcomes), options)
    for number in np.flatnonzero(crossed)[:, None]:  # which orders hold the states apart depends on the data set
        labels = Labels(problem.only(number), references[number[0]])
        outcomes = outcomes.replacing(number, labels._renamed(Outcomes.of(labels.refit(labels.problem, options))))
    return [Solved(reading, outcomes)]
