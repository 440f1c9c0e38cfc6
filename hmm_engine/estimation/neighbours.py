"""Searches over a grid of states, classes and penalties, in which neighbouring cells seed each other.

They share their data sets, so nothing passes from one data set or training fold to another.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Array, Indices
from ..engine.codes import OBJECTIVE, STALLED, STATUS
from ..engine.problem import Jobs, run_jobs
from ..model.mixed import Mixed
from ..model.states import States
from ..model.structure import Structure
from .class_moves import ClassMover
from .moves import Mover
from .progress import Progress
from .search import SAME_MAXIMUM, Search, run
from .starts import Proposal, drawn_in

_TRACE = 1e-12  # the probability of entering a state that is to change nothing


def run_grid(searches: Sequence[Search], progress: Progress | None = None) -> None:
    """`run`, and then hand each cell's best to its neighbours, for as long as one gains."""
    run(searches, progress)
    pairs = list(_neighbours(searches)) if searches[0].options.equality == "exact" else []
    told = np.full((len(pairs), searches[0].problem.data.count), -np.inf)
    for stage in itertools.count(1):
        news = np.array([source.usable & (source.merits > own + SAME_MAXIMUM) for (source, _), own in zip(pairs, told)])
        if not news.any() or stage > _most_stages(searches):
            break
        for (source, target), own, chosen in zip(pairs, told, map(np.flatnonzero, news)):
            own[chosen] = source.merits[chosen]
            for proposal in _seeds(source, target, chosen, stage) if len(chosen) else ():
                target.offer(proposal, stage)
        run(searches, progress)
    for source, target in sorted(pairs, key=lambda pair: pair[1].problem.structure.n_hidden):
        if source.problem.structure.n_hidden < target.problem.structure.n_hidden:
            _fall_back(source, target)


def _most_stages(searches: Sequence[Search]) -> int:
    """Enough to cross the grid many times. Searches that max_iter cuts short could go on gaining for ever."""
    return 10 + 2 * len(searches)


def _neighbours(searches: Sequence[Search]) -> Iterator[tuple[Search, Search]]:
    """Sources with their targets. One state has but one maximum."""
    specs = [search.problem.structure.spec for search in searches]
    cells = np.array([(spec.states, spec.n_classes, spec.penalty) for spec in specs])
    places = np.transpose([np.unique(each, return_inverse=True)[1] for each in cells.T])
    for (source, here), (target, there) in itertools.permutations(zip(searches, places), 2):
        if np.abs(here - there).sum() == 1 and target.problem.structure.n_hidden > 1:
            yield source, target


def _seeds(source: Search, target: Search, chosen: Indices, stage: int) -> Iterator[Proposal]:
    theirs, ours, options = source.problem.structure, target.problem.structure, target.options
    ends = source.ends[chosen, None, : theirs.size]
    rng = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=(stage, theirs.n_hidden, ours.n_hidden)))
    if theirs.shape == ours.shape:
        yield Proposal.of("other penalty", chosen, drawn_in(ours, ends))
    elif theirs.n_classes != ours.n_classes:
        mover = ClassMover(target.problem, chosen, rng, options.n_threads)
        yield Proposal.of(_origin(theirs, ours), chosen, _of_other_classes(mover, theirs, ours.n_classes, ends))
    elif ours.membership:
        if theirs.k < ours.k:
            mover, more = (
                ClassMover(target.problem, chosen, rng, options.n_threads),
                _contained(theirs, ours, ends, 0.1),
            )
            yield Proposal.of("fewer states", chosen, mover.renewed(more.repeat(3, axis=1)))
    elif abs(theirs.k - ours.k) == 1:
        starts = _of_other_states(Mover(target.problem, chosen, rng, options.n_threads), theirs, ours.k, ends)
        yield Proposal.of(_origin(theirs, ours), chosen, starts)
    below = ~(target.best[chosen, OBJECTIVE] >= source.best[chosen, OBJECTIVE])
    if theirs.n_hidden < ours.n_hidden and below.any():
        yield Proposal.of(_origin(theirs, ours), chosen[below], _contained(theirs, ours, ends[below]))


def _origin(theirs: Structure, ours: Structure) -> str:
    kind = "states" if theirs.n_classes == ours.n_classes else "classes"
    return f"{'fewer' if theirs.n_hidden < ours.n_hidden else 'more'} {kind}"


def _of_other_states(mover: Mover, theirs: Structure, k: int, ends: Array) -> Array:
    if theirs.k > k:
        return mover.finished(mover.merged(theirs, ends.repeat(2, axis=1), np.arange(2)))
    one, two = (States.of(theirs, drawn_in(theirs, ends).repeat(count, axis=1)) for count in (1, 2))
    return np.concatenate([mover.split(two), mover.birth(one)], axis=1)


def _of_other_classes(mover: ClassMover, theirs: Structure, count: int, ends: Array) -> Array:
    """Each class in turn is the first to be left out, or the one to get twins."""
    turns = [np.roll(np.arange(theirs.n_classes), -first) for first in range(theirs.n_classes)]
    if theirs.n_classes > count:
        return np.hstack([mover.regrouped(theirs, ends, sorted(turn[-count:])) for turn in turns])
    choices = [[*range(len(turn)), *np.resize(turn, count - len(turn)).tolist()] for turn in turns]
    return np.hstack([mover.regrouped(theirs, ends.repeat(3, axis=1), each) for each in choices])


def _contained(smaller: Structure, larger: Structure, theta: Array, entering: float = _TRACE) -> Array:
    """The same objective in a larger model. Further states and classes are all but never entered."""
    old, new = smaller.n_classes, larger.n_classes - smaller.n_classes
    sources, mixed = [*range(old), *[0] * new], Mixed.of(smaller, theta)
    shares, mixed = mixed.shares[..., sources] * np.r_[np.ones(old), np.full(new, entering)], mixed.taking(sources)
    parts = [
        States.of(smaller.components[source], part).with_more(ours.k, entering).theta(ours)
        for source, part, ours in zip(sources, mixed.parts, larger.components)
    ]
    return Mixed(shares, mixed.slopes, parts).theta(larger)


def _fall_back(smaller: Search, larger: Search) -> None:
    """Where the larger model is still below, as its further state collapses if it is used, leave that state idle."""
    problem, theirs, options = larger.problem, smaller.problem.structure, larger.options
    wanted = smaller.best[:, OBJECTIVE] - SAME_MAXIMUM
    if len(below := np.flatnonzero(smaller.usable & larger.usable & (larger.best[:, OBJECTIVE] < wanted))):
        starts = _contained(theirs, problem.structure, smaller.ends[below, None, : theirs.size])
        jobs = problem.jobs(starts, below, larger.ends.shape[1])
        run_jobs([jobs], options.method_code, 0, options.tolerance, options.n_threads)
        jobs.results[..., STATUS] = STALLED
        # Constraints may keep the larger model from containing the smaller.
        own = jobs.results[:, 0, OBJECTIVE] + problem.data.jacobian[below] >= wanted[below]
        if own.any():
            idle = Proposal.of(_origin(theirs, problem.structure), below[own], starts[own])
            kept = Jobs(problem, idle.chosen, idle.starts, jobs.outputs[own], jobs.results[own])
            larger.take(kept, idle.origins, np.zeros(own.sum()))
