"""The default search with classes. docs/methods.md describes it.

A better maximum is often several moves away, since units must change their class as well. So the moves set out from
walkers, which go on to the best maxima that have not been visited, and start afresh if that brings nothing.
"""

import numpy as np

from ..arrays import Array, Indices
from ..engine.problem import Jobs, Problem
from ..model.blocks.base import ROUND
from ..model.labels import class_labels, interchangeable, within
from ..model.mixed import Mixed
from ..model.states import States
from ..model.structure import Structure
from .class_moves import ClassMover, InOneClass, component_of
from .exploring import Exploration, Round, counts_of, highest
from .options import Options
from .starts import ORIGINS, Proposal, drawn_in, drawn_starts

_FROM_ONE_CLASS, _SETTING_OUT = 12, 8  # of the opening starts
_NEW_CLASSES = 2  # a round, from each walker
_REMEMBERED = 60  # maxima
_WALK = 7  # rounds without a better maximum, after which the walkers start afresh
_FRUITFUL = 0.7  # what a round is let off of the patience, if it meets a new maximum that beats most opening starts
_BUDGET = 4  # times that of one class


class Walkers(Exploration):
    """The walkers are the `_latest`."""

    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem, options)
        self._visited = np.full((problem.data.count, _REMEMBERED), -np.inf)
        self._openings = self._ends[:, :1].repeat(_SETTING_OUT, axis=1)
        self._good = np.zeros(problem.data.count)  # the upper quartile of the opening merits

    def opening(self, chosen: Indices) -> Proposal:
        mover = ClassMover(self._problem, chosen, self._rng(), self._options.n_threads)
        drawn = mover.suited(drawn_starts(self._problem, self._options.seed, 0, ROUND - _FROM_ONE_CLASS, chosen))
        _, starts, origins = Proposal.of("random", chosen, np.hstack([drawn, self._from_one_class(chosen, mover)]))
        origins[:, -_FROM_ONE_CLASS:] = ORIGINS.index("one class")
        return self._with_a_weaker_lasso(Proposal(chosen, starts, origins))

    def _from_one_class(self, chosen: Indices, mover: ClassMover) -> Array:
        """Each class is shaken from a good fit to all the data: of its component, or of the freest if they share."""
        structure, rng, fits = self._problem.structure, self._rng(), dict[Structure, Array]()
        sources, own = structure.components, structure.spec.own_responses
        if not own:
            sources = [max(sources, key=lambda each: each.feasible.dimension)] * len(sources)
        for source in dict.fromkeys(sources):
            alone = Exploration(problem := Problem(source, self._problem.data), self._options)
            ends, merits = self._roughly(problem, chosen, alone.opening(chosen).starts)
            fits[source] = drawn_in(source, ends[highest(merits, _FROM_ONE_CLASS)])
            self.seconds += alone.seconds
        parts, lead = [], (len(chosen), _FROM_ONE_CLASS)
        for number, (source, component) in enumerate(zip(sources, structure.components)):
            states = States.of(source, fits[source][:, rng.permutation(_FROM_ONE_CLASS)] if own else fits[source])
            parts.append(mover.shaken(number, states.softened(source, 0.03).theta(component)))
        return Mixed(np.ones((*lead, len(parts))), np.zeros((*lead, 0, len(parts))), parts).theta(structure)

    def opened(self, jobs: Jobs, merits: Array) -> None:
        super().opened(jobs, merits)
        chosen, merits = jobs.chosen, np.nan_to_num(merits, nan=-1e300, neginf=-1e300)
        best = highest(merits, _SETTING_OUT)
        ends = jobs.outputs[best][..., : self._ends.shape[2]]
        self._openings[chosen] = np.where(merits[best][..., None] > -1e300, ends, self._ends[chosen, :1])
        self._latest[chosen], self._good[chosen] = self._ends[chosen, :1], np.quantile(merits, 0.75, axis=1)
        self._left[chosen] *= _BUDGET

    def _set_out_again(self, chosen: Indices, ends: Array, merits: Array, known: Array) -> Array:
        novel = super()._set_out_again(chosen, ends, merits, np.c_[known, self._visited[chosen]])
        self._visited[chosen] = np.c_[novel, self._visited[chosen]][:, :_REMEMBERED]
        self._quiet[chosen] -= _FRUITFUL * (novel[:, 0] > self._good[chosen])
        lost = chosen[(self._idle[chosen] > 0) & (self._idle[chosen] % _WALK == 0)]
        self._openings[lost] = np.roll(self._openings[lost], -1, axis=1)
        self._latest[lost] = self._openings[lost, :1]
        return novel

    def _round_of_moves(self, chosen: Indices, rng: np.random.Generator) -> Round:
        """Those between classes, and those within one class or, if they have their own states, two."""
        problem, structure, threads = self._problem, self._problem.structure, self._options.n_threads
        mover, walkers = ClassMover(problem, chosen, rng, threads), self._latest[chosen]
        starts = [mover.renewed(walkers.repeat(_NEW_CLASSES, axis=1))]
        counts = [{"new class": starts[0].shape[1]}]
        if len(within(class_labels(structure), interchangeable(structure))) > 1:
            starts.append(mover.traded(walkers[:, :1]))
            counts.append({"swap": 1})
        for walker in range(1 + structure.spec.own_responses):
            number, base = (self._round + walker) % structure.n_classes, walkers[:, walker, None]
            component, places = component_of(problem, number), structure.places[number]
            if component.structure.k > 1:
                counts.append(counts_of(component.structure, 0) | {"random": 0, "shake": 1})
                total, inside = sum(counts[-1].values()), InOneClass(problem, number, base, chosen, rng, threads)
                drawn = drawn_starts(component, int(rng.integers(2**63)), 1, 1 + total, chosen)
                parents, donors = base[..., places].repeat(total, axis=1), self._ends[chosen][..., places]
                starts.append(inside.embedded(np.nan_to_num(inside.round(counts[-1], parents, donors, drawn))))
        moved = np.hstack(starts)
        return Round(moved, drawn_starts(problem, int(rng.integers(2**63)), 1, 1 + moved.shape[1], chosen), counts)
