"""Running the starts of many problems as one batch, with any that are proposed later, and choosing the winners."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.codes import (
    COLLAPSED,
    CONVERGED,
    FROM_NEAR,
    IMPOSSIBLE,
    ITERATIONS,
    LOGLIK,
    OBJECTIVE,
    SEPARATED,
    STATUS,
    ZERO,
)
from ..engine.problem import Jobs, Problem, run_jobs
from ..engine.subsets import slabs
from ..errors import ModelError
from ..model.angles import turned, wrapped
from ..model.blocks.base import ROUND
from ..model.matching import in_stable_order, largest_class_first
from ..model.shrunk import shrunk_of
from ..model.spreads import spreads_of
from .exploring import Exploration
from .options import Options
from .progress import Progress
from .spreads import charges_of, collapsed_in, heaps, mark_collapses, with_support
from .starts import ORIGINS, Proposal, drawn_starts
from .suiting import reordered_to_suit
from .vetting import vet_classes, vet_exact_states, vet_families
from .visser import run_visser
from .walking import Walkers

SAME_MAXIMUM = 1e-3  # objectives this close count as one maximum
STATUS_NAMES = np.array(["converged", "max_iter", "separated", "failed", "failed", "failed", "spike"], object)
SPIKE = len(STATUS_NAMES) - 1  # a start that ended above the winner, and was passed over
MAX_START_CELLS = 50_000_000
_ENOUGH_HITS = 4
_ROOM = 8  # times that of its opening starts, which the default search needs for its moves
_NEARLY_ALL = 0.8  # the share of starts whose collapse onto a heap of equal values discredits the rest


class Search:
    """The search on each of a problem's data sets that has no fault.

    `given` (data sets or 1, any, size) are starts in the user's units. Unless the options count the starts, they are
    the only ones, or join the default search if it is `thorough`. If they are `the_users`, any that breaks the model's
    zeros is also tried in the order that suits those. If only some data sets are `opened`, the others wait for an
    `offer`.
    """

    def __init__(
        self,
        problem: Problem,
        options: Options,
        given: Array | None = None,
        thorough: bool = False,
        the_users: bool = False,
        opened: Indices | None = None,
    ) -> None:
        count, size = problem.data.count, problem.structure.size
        self._opened = np.setdiff1d(np.arange(count) if opened is None else opened, list(problem.data.faults))
        self._n_stated = 0 if given is None else given.shape[1]
        if given is not None and the_users:
            given = np.concatenate([given, reordered_to_suit(problem.structure, given[0])[None]], axis=1)
        self.problem, self.options, self._given = problem, options, given
        self._n_given = 0 if given is None else given.shape[1]
        by_default = options.starts is None and (thorough or given is None)
        self._n_drawn = ROUND if by_default else max((options.starts or 0) - self._n_given, 0)
        # Visser's ways with ties are no maximisers, so there is no telling which of their ends to improve on.
        kind = Walkers if problem.structure.membership else Exploration
        self._exploration = kind(problem, options) if by_default and options.equality == "exact" else None
        if (total := self._n_given + self._n_drawn) * size > MAX_START_CELLS:
            raise ModelError(
                f"{total:,} starts of {size:,} parameters each are beyond the limit of {MAX_START_CELLS:,} "
                "for starts times parameters. Use fewer starts."
            )
        vet_families(problem)
        vet_exact_states(problem.structure)
        vet_classes(problem)
        self.spreads = spreads_of(problem.structure)
        width = int(len(problem.data.faults) == count)
        self.trials = np.full((count, width, 4), np.nan)  # every start's result; NaN where a data set had none
        self.origins = np.zeros((count, width), np.int64)
        self.charges = np.zeros((count, width))  # what each start is charged for its spikes
        self.collapses = np.zeros((count, len(self.spreads)))  # the opening starts in which each spread did
        self.ends = np.zeros((count, with_support(problem.structure)))  # each winner's θ, and then its support
        self.winners = np.zeros(count, np.int64)
        self._seconds = np.zeros(count)
        self._opening: Jobs | None = None
        self._offered: list[Proposal] = []

    def next_proposal(self) -> Proposal | None:
        if not self.trials.shape[1]:
            return self._opening_starts()
        if self._offered:
            return self._offered.pop(0)
        return self._exploration.next() if self._exploration else None

    def _opening_starts(self) -> Proposal:
        problem, count, chosen = self.problem, self._n_drawn, self._opened
        if self._exploration:
            _, starts, origins = self._exploration.opening(chosen)
        else:
            drawn = drawn_starts(problem, self.options.seed, 0, count, chosen)
            _, starts, origins = Proposal.of("random", chosen, drawn)
        if self._given is not None:
            starts = np.concatenate([problem.scaling.to_search(self._given)[chosen], starts], axis=1)
            own = np.where(np.arange(self._n_given) < self._n_stated, *map(ORIGINS.index, ("given", "reordered")))
            origins = np.c_[np.tile(own, (len(chosen), 1)), origins]
        return Proposal(chosen, starts, origins)

    def offer(self, proposal: Proposal, stage: int) -> None:
        """Further starts for a search that has ended. The default one goes on from any that is better."""
        self._offered.append(proposal)
        if self._exploration:
            self._exploration.resume(stage)

    def take(self, jobs: Jobs, origins: Indices, seconds: Array) -> None:
        chosen, done = jobs.chosen, self.trials.shape[1]
        self._seconds[chosen] += seconds
        mark_collapses(jobs)
        results = jobs.results.copy()
        results[..., [OBJECTIVE, LOGLIK]] += self.problem.data.jacobian[chosen, None, None]
        results[results[..., STATUS] == COLLAPSED, : LOGLIK + 1] = np.nan  # unbounded, and no maximum
        self.trials = _extended(self.trials, chosen, results, np.nan)
        self.origins = _extended(self.origins, chosen, origins, 0)
        self.charges = _extended(self.charges, chosen, charges_of(jobs), 0.0)
        merits = self.trials[chosen, :, OBJECTIVE] - self.charges[chosen]
        winners = _winners(merits, self.trials[chosen, :, STATUS], self.winners[chosen], done)
        new = np.flatnonzero(winners >= done)
        self.ends[chosen[new]], self.winners[chosen] = jobs.outputs[new, winners[new] - done], winners
        if not done:
            self._opening = jobs
            for number, spread in enumerate(self.spreads):
                self.collapses[chosen, number] = collapsed_in(spread, jobs).sum(axis=1)
        if self._exploration and done:
            self._exploration.take(jobs, merits[:, done:])
        elif self._exploration:
            self._exploration.opened(jobs, merits)

    @property
    def seconds(self) -> Array:
        return self._seconds + (self._exploration.seconds if self._exploration else 0)

    @property
    def unsettled(self) -> Mask:
        """Whether the default search ended with signs that there is a higher maximum."""
        return self._exploration.unsettled if self._exploration else np.zeros(len(self.trials), bool)

    @property
    def best(self) -> Array:
        """(data sets, 4) the winners' results."""
        return self.trials[np.arange(len(self.trials)), self.winners]

    @property
    def merits(self) -> Array:
        """(data sets) the winners' objectives, less their charges."""
        return self.best[:, OBJECTIVE] - self.charges[np.arange(len(self.trials)), self.winners]

    @property
    def pinpointed(self) -> bool:
        """For one data set: did several starts reach the maximum, all at one point? A ridge would spread them.

        Sorting sets labels aside. A row of probabilities without any data ends uniform from every start.
        """
        assert self._opening is not None
        structure, objectives = self.problem.structure, self._opening.results[0, :, OBJECTIVE]
        tied = np.abs(objectives + self.problem.data.jacobian[0] - self.best[0, OBJECTIVE]) < 1e-6
        points, end = self._opening.outputs[0, tied, : structure.size], self.ends[0]
        points = np.sort(np.abs(np.where(structure.traits.angle, wrapped(points), points)))
        rows = (end[start:stop][~structure.domain.forbidden[start:stop]] for start, stop in structure.domain.rows)
        uniform = any(len(row) > 1 and np.ptp(row) < 1e-6 for row in rows)
        return bool(not uniform and len(points) >= _ENOUGH_HITS and np.ptp(points, axis=0).max() < 1e-3)

    @property
    def n_opening(self) -> int:
        """The number of starts that do not depend on each other."""
        return self._n_given + self._n_drawn

    @property
    def statuses(self) -> Indices:
        """A data set with a fault counts as impossible."""
        statuses = np.nan_to_num(self.best[:, STATUS], nan=IMPOSSIBLE).astype(np.int64)
        for spread, count in zip(self.spreads, self.collapses.T):
            doubtful = (count > 0) & (count >= _NEARLY_ALL * self.n_opening)
            if self._given is None and doubtful.any():
                statuses[doubtful & heaps(self.problem, spread)[1]] = COLLAPSED
        return statuses

    @property
    def usable(self) -> Mask:
        """Whether a data set has estimates. Where it has none it has failed, and `fit` would raise an error."""
        statuses = self.statuses
        return (statuses != COLLAPSED) & (statuses != IMPOSSIBLE)

    def estimates(self) -> Array:
        """(data sets, size) in the user's units. Labels take the stable order, unless a given start won."""
        structure, feasible, usable = self.problem.structure, self.problem.feasible, self.usable
        points, drawn = self.ends[:, : structure.size].copy(), usable & (self.winners >= self._n_given)
        if drawn.any():
            points[drawn] = largest_class_first(structure, points[drawn])
        theta = self.problem.scaling.to_user(points[:, None])[:, 0]
        theta = turned(theta, theta, structure.traits.angle, feasible)
        if drawn.any():
            theta[drawn] = in_stable_order(structure, theta[drawn])
        theta[:, feasible.fixed] = feasible.centre[feasible.fixed]
        by_lasso = shrunk_of(structure).by_lasso
        if by_lasso.any():  # an intercept comes back from the search's units with rounding error
            theta[by_lasso & (np.abs(self.problem.to_search(theta) - self.problem.towards) < ZERO)] = 0
        feasible.bounds.enforce(theta)
        theta[~usable] = np.nan
        return theta

    @property
    def starts(self) -> Array:
        """(data sets, starts, 4) each start's objective, iterations, status and origin; NaN where there was none."""
        objectives, iterations, statuses = (self.trials[..., column] for column in (OBJECTIVE, ITERATIONS, STATUS))
        passed_over = (self.charges > 0) & (objectives > self.best[:, OBJECTIVE, None] + SAME_MAXIMUM)
        columns = np.where(passed_over, np.nan, objectives), iterations, np.where(passed_over, SPIKE, statuses)
        return np.stack([*columns, self.origins], axis=-1)


def search_slabs(cells: Indices, size: int, options: Options, n_given: int = 0) -> list[slice]:
    """`slabs` of data sets with these numbers of cells, for searches of `size` parameters."""
    starts = options.starts or n_given or ROUND
    growth = 1 if options.starts or n_given else _ROOM
    return list(slabs(cells, starts, size * growth, options.n_threads))


def run(searches: Sequence[Search], progress: Progress | None = None, near: bool = False) -> None:
    """Finish searches that have the same options. Their first starts may be `near` the maxima that they will reach."""
    while pending := [(search, proposal) for search in searches if (proposal := search.next_proposal())]:
        options = searches[0].options
        method = FROM_NEAR if near and options.method != "em" else options.method_code
        near = False  # what follows are the search's own moves
        batch = [search.problem.jobs(each.starts, each.chosen, search.ends.shape[1]) for search, each in pending]
        if progress:
            progress.expect(sum(jobs.results[..., 0].size for jobs in batch))
        if options.equality == "exact":
            advance = progress.advance if progress else None
            seconds = run_jobs(batch, method, options.iteration_cap, options.tolerance, options.n_threads, advance)
        else:
            seconds = sum(run_visser(jobs, options) for jobs in batch)
        rate = seconds / sum(jobs.work.sum() for jobs in batch)
        for (search, proposal), jobs in zip(pending, batch):
            search.take(jobs, proposal.origins, rate * jobs.work)


def solve(
    problem: Problem,
    options: Options,
    given: Array | None = None,
    progress: Progress | None = None,
    thorough: bool = False,
) -> Search:
    search = Search(problem, options, given, thorough)
    run([search], progress)
    return search


def _winners(merits: Array, statuses: Array, so_far: Indices, done: int) -> Indices:
    """The highest merit wins. Among those that tie to rounding, a known status does, and then the first."""
    objectives, numbers = np.nan_to_num(merits, nan=-1e308), np.arange(merits.shape[1])
    objectives[(numbers < done) & (numbers != so_far[:, None])] = -np.inf
    top = objectives.max(axis=1, keepdims=True)
    tied = objectives >= top - 1e-7 - 1e-13 * np.abs(top.clip(-1e300))
    return (tied * (1 + (statuses == CONVERGED) + 2 * (statuses == SEPARATED))).argmax(axis=1)


def _extended(table: Any, chosen: Indices, rows: Any, blank: float) -> Any:
    """With further columns, which are blank but in the chosen rows."""
    further = np.full((len(table), *rows.shape[1:]), blank)
    further[chosen] = rows
    return np.concatenate([table, further], axis=1)
