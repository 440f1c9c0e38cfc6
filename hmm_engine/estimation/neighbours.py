"""Searches over a grid of states and penalties, in which neighbouring cells seed each other.

They share their data sets, so nothing passes from one data set or training fold to another.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Array, Indices
from ..engine.codes import OBJECTIVE, STALLED, STATUS
from ..engine.problem import Jobs, run_jobs
from ..model.states import States
from ..model.structure import Structure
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
    for source, target in sorted(pairs, key=lambda pair: pair[1].problem.structure.k):
        if source.problem.structure.k < target.problem.structure.k:
            _fall_back(source, target)


def _most_stages(searches: Sequence[Search]) -> int:
    """Enough to cross the grid many times. Searches that max_iter cuts short could go on gaining for ever."""
    return 10 + 2 * len(searches)


def _neighbours(searches: Sequence[Search]) -> Iterator[tuple[Search, Search]]:
    """Sources with their targets. One state has but one maximum."""
    specs = [search.problem.structure.spec for search in searches]
    states, penalties = (sorted({getattr(spec, name) for spec in specs}) for name in ("states", "penalty"))
    places = [(states.index(spec.states), penalties.index(spec.penalty)) for spec in specs]
    for (source, here), (target, there) in itertools.permutations(zip(searches, places), 2):
        if abs(here[0] - there[0]) + abs(here[1] - there[1]) == 1 and target.problem.structure.k > 1:
            yield source, target


def _seeds(source: Search, target: Search, chosen: Indices, stage: int) -> Iterator[Proposal]:
    theirs, ours, options = source.problem.structure, target.problem.structure, target.options
    ends = source.ends[chosen, None, : theirs.size]
    rng = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=(stage, theirs.k, ours.k)))
    mover = Mover(target.problem, chosen, rng, options.n_threads)
    if theirs.k == ours.k:
        yield Proposal.of("other penalty", chosen, drawn_in(ours, ends))
    elif theirs.k == ours.k + 1:
        merged = mover.merged(theirs, ends.repeat(2, axis=1), np.arange(2))
        yield Proposal.of("more states", chosen, mover.finished(merged))
    elif theirs.k == ours.k - 1:
        one, two = (States.of(theirs, drawn_in(theirs, ends).repeat(count, axis=1)) for count in (1, 2))
        yield Proposal.of("fewer states", chosen, np.concatenate([mover.split(two), mover.birth(one)], axis=1))
    below = ~(target.best[chosen, OBJECTIVE] >= source.best[chosen, OBJECTIVE])
    if theirs.k < ours.k and below.any():
        yield Proposal.of("fewer states", chosen[below], _contained(theirs, ours, ends[below]))


def _contained(smaller: Structure, larger: Structure, theta: Array) -> Array:
    """The same objective in a larger model. The further states are all but never entered, and cost no penalty."""
    old, new = smaller.k, larger.k - smaller.k
    sources, entries = (np.r_[np.eye(old), np.full((new, old), share)] for share in (1 / old, _TRACE))
    return States.of(smaller, theta).regrouped(sources, entries).theta(larger)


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
            idle = Proposal.of("fewer states", below[own], starts[own])
            kept = Jobs(problem, idle.chosen, idle.starts, jobs.outputs[own], jobs.results[own])
            larger.take(kept, idle.origins, np.zeros(own.sum()))
