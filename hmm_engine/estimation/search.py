"""Running the starts of many problems as one batch, adding starts while they are needed, and choosing the winners."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine import codes
from ..engine.codes import COLLAPSED, CONVERGED, IMPOSSIBLE, ITERATIONS, LOGLIK, OBJECTIVE, SEPARATED, STATUS
from ..engine.limits import spreads_of
from ..engine.problem import ALL, Jobs, Problem, run_jobs
from ..engine.subsets import slabs
from ..errors import ModelError
from ..model.blocks.base import ROUND
from ..model.labels import in_stable_order
from .options import Options
from .progress import Progress
from .spreads import heaps, spikes
from .starts import drawn_starts
from .suiting import can_be_suited, suited_starts
from .vetting import vet_families
from .visser import run_visser

SAME_MAXIMUM = 1e-3  # objectives this close count as one maximum
STATUS_NAMES = np.array(["converged", "max_iter", "separated", "failed", "failed", "failed", "spike"], object)
SPIKE = len(STATUS_NAMES) - 1  # a start that ended above the winner, and was passed over
MOST_STARTS = 8 * ROUND
MAX_START_CELLS = 50_000_000
_ENOUGH_HITS, _RARE = 4, 0.1
_NEARLY_ALL = 0.8  # the share of starts whose collapse onto a heap of equal values discredits the rest


class Search:
    """The search on each of a problem's data sets that has no fault.

    `given` (data sets or 1, any, size) are starts in the user's units. Unless the options count the starts, they are
    the only ones, or join the default search if it is `thorough`.
    """

    def __init__(self, problem: Problem, options: Options, given: Array | None = None, thorough: bool = False) -> None:
        self.problem, self.options, self._given = problem, options, given
        count, size = problem.data.count, problem.structure.size
        self._n_given = 0 if given is None else given.shape[1]
        self._growing = options.starts is None and (thorough or given is None)
        self._active = np.delete(np.arange(count), list(problem.data.faults))
        self._target = max(ROUND if self._growing else options.starts or 0, self._n_given)
        if self._target * size > MAX_START_CELLS:
            raise ModelError(
                f"{self._target:,} starts of {size:,} parameters each are beyond the limit of {MAX_START_CELLS:,} "
                "for starts times parameters. Use fewer starts."
            )
        vet_families(problem)
        self.spreads = list(spreads_of(problem.structure))
        width = 0 if len(self._active) else 1
        self.trials = np.full((count, width, 4), np.nan)  # every start's result; NaN beyond a data set's last
        self.charges = np.zeros((count, width))  # what each start is charged for its spikes
        self.collapses = np.zeros((count, len(self.spreads)))  # the starts in which each spread did
        self.ends = np.zeros((count, size * (1 + bool(self.spreads))))  # each winner's θ, and then its support
        self.winners = np.zeros(count, np.int64)
        self.seconds = np.zeros(count)
        self._latest: Jobs | None = None

    def next_jobs(self) -> Jobs | None:
        done = self.trials.shape[1]
        if not len(self._active) or done == self._target:
            return None
        first, stop = max(done - self._n_given, 0), self._target - self._n_given
        if self._growing and stop > first and can_be_suited(self.problem.structure):
            starts = suited_starts(self.problem, self.options, first, stop, self._active)
        else:
            starts = drawn_starts(self.problem, self.options.seed, first, stop, self._active)
        if self._given is not None and not done:
            starts = np.concatenate([self.problem.scaling.to_search(self._given)[self._active], starts], axis=1)
        return self.problem.jobs(starts, self._active, self.ends.shape[1])

    def take(self, jobs: Jobs, seconds: Array) -> None:
        active, done, self._latest = self._active, self.trials.shape[1], jobs
        self.seconds[active] += seconds
        results = np.full((len(self.trials), *jobs.results.shape[1:]), np.nan)
        results[active] = jobs.results
        results[..., [OBJECTIVE, LOGLIK]] += self.problem.data.jacobian[:, None, None]
        results[results[..., STATUS] == COLLAPSED, : LOGLIK + 1] = np.nan  # unbounded, and no maximum
        charges = np.zeros(results.shape[:2])
        for number, spread in enumerate(self.spreads):
            charges[active] += self.spikes(number, jobs.outputs, active).sum(axis=-1)
            floors = self.problem.limits.floors[active][:, None, spread.places]
            below = (jobs.outputs[..., spread.places] < floors).any(axis=-1)
            self.collapses[active, number] += (below & (jobs.results[..., STATUS] == COLLAPSED)).sum(axis=1)
        self.trials, self.charges = np.concatenate([self.trials, results], axis=1), np.c_[self.charges, charges]
        merits = self.trials[active, :, OBJECTIVE] - self.charges[active]
        winners = _winners(merits, self.trials[active, :, STATUS], self.winners[active], done)
        new = np.flatnonzero(winners >= done)
        self.ends[active[new]], self.winners[active] = jobs.outputs[new, winners[new] - done], winners
        if self._growing and self._target < MOST_STARTS:
            self._active, self._target = active[_unsettled(merits)], 2 * self._target

    def spikes(self, number: int, ends: Array, chosen: Indices | slice = ALL) -> Array:
        """(chosen data sets, starts, k) the charges on the states of one spread. A copy is no new evidence."""
        spread, structure = self.spreads[number], self.problem.structure
        copies = self.problem.data.mean_weights[chosen, None, None].clip(1e-300)
        support = ends[..., structure.size + spread.places] / copies
        return copies * spikes(spread.block, spread.values(ends), support, structure.feasible.fixed[spread.places])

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
        assert self._latest is not None
        structure, objectives = self.problem.structure, self._latest.results[0, :, OBJECTIVE]
        tied = np.abs(objectives + self.problem.data.jacobian[0] - self.best[0, OBJECTIVE]) < 1e-6
        points, end = np.sort(np.abs(self._latest.outputs[0, tied, : structure.size])), self.ends[0]
        rows = (end[start:stop][~structure.domain.forbidden[start:stop]] for start, stop in structure.domain.rows)
        uniform = any(len(row) > 1 and np.ptp(row) < 1e-6 for row in rows)
        return bool(not uniform and len(points) >= _ENOUGH_HITS and np.ptp(points, axis=0).max() < 1e-3)

    @property
    def n_starts(self) -> Indices:
        return np.isfinite(self.trials[..., STATUS]).sum(axis=1)

    @property
    def statuses(self) -> Indices:
        """A data set with a fault counts as impossible."""
        statuses = np.nan_to_num(self.best[:, STATUS], nan=IMPOSSIBLE).astype(np.int64)
        for spread, count in zip(self.spreads, self.collapses.T):
            doubtful = (count > 0) & (count >= _NEARLY_ALL * self.n_starts)
            if self._given is None and doubtful.any():
                statuses[doubtful & heaps(self.problem.data.marginals[spread.block.title])[1]] = COLLAPSED
        return statuses

    @property
    def usable(self) -> Mask:
        """Whether a data set has estimates. Where it has none it has failed, and `fit` would raise an error."""
        statuses = self.statuses
        return (statuses != COLLAPSED) & (statuses != IMPOSSIBLE)

    def estimates(self) -> Array:
        """(data sets, size) in the user's units. States take the stable order, unless a given start won."""
        structure, feasible, usable = self.problem.structure, self.problem.feasible, self.usable
        theta = self.problem.scaling.to_user(self.ends[:, None, : structure.size])[:, 0]
        drawn = usable & (self.winners >= self._n_given)
        if drawn.any():
            theta[drawn] = in_stable_order(structure, theta[drawn])
        theta[:, feasible.fixed] = feasible.centre[feasible.fixed]
        feasible.bounds.enforce(theta)
        theta[~usable] = np.nan
        return theta

    @property
    def starts(self) -> Array:
        """(data sets, starts, 3) each start's objective, iterations and status; NaN beyond a data set's last."""
        objectives, iterations, statuses = (self.trials[..., column] for column in (OBJECTIVE, ITERATIONS, STATUS))
        passed_over = (self.charges > 0) & (objectives > self.best[:, OBJECTIVE, None] + SAME_MAXIMUM)
        columns = np.where(passed_over, np.nan, objectives), iterations, np.where(passed_over, SPIKE, statuses)
        return np.stack(columns, axis=-1)


def search_slabs(cells: Indices, size: int, options: Options, n_given: int = 0) -> list[slice]:
    """`slabs` of data sets with these numbers of cells, for searches of `size` parameters."""
    starts = options.starts or n_given or ROUND
    growth = 1 if options.starts or n_given else MOST_STARTS // ROUND
    return list(slabs(cells, starts, size * growth, options.n_threads))


def run(searches: Sequence[Search], progress: Progress | None = None) -> None:
    """Finish searches that have the same options."""
    while pending := [(search, jobs) for search in searches if (jobs := search.next_jobs()) is not None]:
        options, batch = searches[0].options, [jobs for _, jobs in pending]
        if progress:
            progress.expect(sum(jobs.results[..., 0].size for jobs in batch))
        if options.equality == "exact":
            method = codes.PLAIN_EM if options.method == "em" else codes.ACCELERATED
            advance = progress.advance if progress else None
            seconds = run_jobs(batch, method, options.iteration_cap, options.tolerance, options.n_threads, advance)
        else:
            seconds = sum(run_visser(jobs, options) for jobs in batch)
        work = [_work(jobs) for jobs in batch]
        rate = seconds / sum(each.sum() for each in work)
        for (search, jobs), own in zip(pending, work):
            search.take(jobs, rate * own)


def _work(jobs: Jobs) -> Array:
    """(chosen data sets) in proportion to the time that each took."""
    passes = (jobs.results[..., ITERATIONS] + 1).sum(axis=1)
    return passes * jobs.problem.data.n_obs[jobs.chosen] * jobs.problem.structure.k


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


def _unsettled(merits: Array) -> Mask:
    """Whether the best maximum is still rare, or maxima seen once (Good's estimate of the unseen) are still common."""
    objectives = -np.sort(-merits, axis=1)
    with np.errstate(invalid="ignore"):
        hits = (objectives >= objectives[:, :1] - SAME_MAXIMUM).sum(axis=1)
        apart = ~(np.diff(objectives, axis=1, prepend=np.inf, append=-np.inf) > -SAME_MAXIMUM)
    once = (apart[:, :-1] & apart[:, 1:] & np.isfinite(objectives)).sum(axis=1)
    return (hits < _ENOUGH_HITS) | (once > _RARE * objectives.shape[1])
