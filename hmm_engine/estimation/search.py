"""Running the starts of many problems as one batch, adding starts while they are needed, and choosing the winners."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hmm_kernels.batch import Jobs, run_batch
from hmm_kernels.structures import COLLAPSED, CONVERGED, IMPOSSIBLE, ITERATIONS, LOGLIK, OBJECTIVE, SEPARATED, STATUS

from ..arrays import Array, Indices, Mask
from ..model.blocks.base import ROUND
from ..model.labels import in_stable_order
from .options import Options
from .problem import Problem
from .progress import Progress
from .visser import run_visser

SAME_MAXIMUM = 1e-3  # objectives this close count as one maximum
STATUS_NAMES = np.array(["converged", "max_iter", "separated", "failed", "failed", "failed"], object)
MOST_STARTS = 8 * ROUND
_ENOUGH_HITS, _RARE = 4, 0.1


class Search:
    """The search on each of a problem's data sets. `given` (data sets or 1, any, size) are the user's starts."""

    def __init__(self, problem: Problem, options: Options, given: Array | None = None) -> None:
        self.problem, self.options, self._given = problem, options, given
        self._n_given = 0 if given is None else given.shape[1]
        self._active = np.arange(problem.data.count)
        self._target = max(options.starts or self._n_given or ROUND, self._n_given)
        self.trials = np.zeros((problem.data.count, 0, 4))  # every start's result; NaN beyond a data set's last
        self._ends = np.zeros((problem.data.count, problem.structure.size))  # where each winner ended
        self.winners = np.zeros(problem.data.count, np.int64)

    def next_jobs(self) -> Jobs | None:
        done = self.trials.shape[1]
        if not len(self._active) or done == self._target:
            return None
        first = max(done - self._n_given, 0)
        starts = self.problem.starts(self.options.seed, first, self._target - self._n_given, self._active)
        if self._given is not None and not done:
            starts = np.concatenate([self.problem.scaling().to_search(self._given), starts], axis=1)
        return self.problem.jobs(starts, self._active)

    def take(self, jobs: Jobs) -> None:
        active, done = self._active, self.trials.shape[1]
        results = np.full((len(self.trials), *jobs.results.shape[1:]), np.nan)
        results[active] = jobs.results
        results[..., [OBJECTIVE, LOGLIK]] += self.problem.data.jacobian[:, None, None]
        results[results[..., STATUS] == COLLAPSED, : LOGLIK + 1] = np.nan  # unbounded, and no maximum
        self.trials = np.concatenate([self.trials, results], axis=1)
        winners = _winners(self.trials[active], self.winners[active], done)
        new = np.flatnonzero(winners >= done)
        self._ends[active[new]], self.winners[active] = jobs.outputs[new, winners[new] - done], winners
        if self.options.starts is None and self._given is None and self._target < MOST_STARTS:
            self._active, self._target = active[_unsettled(self.trials[active])], 2 * self._target

    @property
    def best(self) -> Array:
        """(data sets, 4) the winners' results."""
        return self.trials[np.arange(len(self.trials)), self.winners]

    @property
    def statuses(self) -> Indices:
        return self.best[:, STATUS].astype(np.int64)

    @property
    def usable(self) -> Mask:
        """Whether a data set has estimates at all."""
        return (self.statuses != COLLAPSED) & (self.statuses != IMPOSSIBLE)

    def estimates(self) -> Array:
        """(data sets, size) in the user's units. States take the stable order, unless a given start won."""
        structure, feasible = self.problem.structure, self.problem.feasible
        theta = self.problem.scaling().to_user(self._ends[:, None])[:, 0]
        if (drawn := self.usable & (self.winners >= self._n_given)).any():
            theta[drawn] = in_stable_order(structure, theta[drawn])
        theta[:, feasible.fixed] = feasible.centre[feasible.fixed]
        theta[~self.usable] = np.nan
        return theta

    def starts_of(self, number: int) -> Array:
        """(starts, 3) the objective, the iterations and the status of each start of one data set."""
        trials = self.trials[number]
        return trials[~np.isnan(trials[:, STATUS])][:, [OBJECTIVE, ITERATIONS, STATUS]]


def run(searches: Sequence[Search], progress: Progress | None = None) -> None:
    """Finish searches that have the same options."""
    options = searches[0].options
    while pending := [(search, jobs) for search in searches if (jobs := search.next_jobs()) is not None]:
        if progress:
            progress.total = max(progress.total, progress.done + sum(jobs.results[..., 0].size for _, jobs in pending))
        if options.equality == "exact":
            run_batch(
                [jobs for _, jobs in pending],
                options.for_kernel(),
                options.n_threads,
                progress.advance if progress else None,
            )
        for search, jobs in pending:
            if options.equality != "exact":
                run_visser(search.problem.structure, jobs, options)
            search.take(jobs)


def solve(problem: Problem, options: Options, given: Array | None = None, progress: Progress | None = None) -> Search:
    run([search := Search(problem, options, given)], progress)
    return search


def _winners(trials: Array, so_far: Indices, done: int) -> Indices:
    """The highest objective wins. Among those that tie to rounding, a known status does, and then the first."""
    objectives, statuses = np.nan_to_num(trials[..., OBJECTIVE], nan=-1e308), trials[..., STATUS]
    numbers = np.arange(trials.shape[1])
    objectives[(numbers < done) & (numbers != so_far[:, None])] = -np.inf
    top = objectives.max(axis=1, keepdims=True)
    tied = objectives >= top - 1e-7 - 1e-13 * np.abs(top.clip(-1e300))
    return (tied * (1 + (statuses == CONVERGED) + 2 * (statuses == SEPARATED))).argmax(axis=1)


def _unsettled(trials: Array) -> Mask:
    """Whether the best maximum is still rare, or maxima seen once (Good's estimate of the unseen) are still common."""
    objectives = -np.sort(-trials[..., OBJECTIVE], axis=1)
    with np.errstate(invalid="ignore"):
        hits = (objectives >= objectives[:, :1] - SAME_MAXIMUM).sum(axis=1)
        apart = ~(np.diff(objectives, axis=1, prepend=np.inf, append=-np.inf) > -SAME_MAXIMUM)
    once = (apart[:, :-1] & apart[:, 1:] & np.isfinite(objectives)).sum(axis=1)
    return (hits < _ENOUGH_HITS) | (once > _RARE * objectives.shape[1])
