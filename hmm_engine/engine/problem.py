"""A model on some data sets, ready to become jobs, and the running of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hmm_kernels.batch import run_batch
from hmm_kernels.runtime import Records, Runs
from hmm_kernels.structures import Plan, Task
from hmm_kernels.workspace import Sizes

from ..arrays import Array, Indices, Mask
from ..data.grid import offsets
from ..model.feasible import Feasible
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from .codes import EVALUATE, ITERATIONS, OBJECTIVE
from .curvature import curvature_of
from .datasets import DataSets
from .limits import Limits, limits_of
from .parts import kernel_model
from .penalties import towards
from .rules import RuleSet, rules_of
from .scaling import Scaling

ALL = slice(None)


class Jobs(NamedTuple):
    """The `chosen` data sets of a problem, each from several starts on the scale of the search."""

    problem: Problem
    chosen: Indices
    starts: Array  # (data sets, starts, size)
    outputs: Array  # (data sets, starts, size or more) the estimates, and then the support of each spread
    results: Array  # (data sets, starts, 4)

    @property
    def work(self) -> Array:
        """(data sets) in proportion to the time that each took."""
        passes = (self.results[..., ITERATIONS] + 1).sum(axis=1)
        return passes * self.problem.data.n_obs[self.chosen] * self.problem.structure.n_hidden


class Problem:
    """`feasible` may be narrower than the structure's own, as in a profile.

    `ridge` times the sum of squares of the standardised coefficients that may run off is taken from the objective.
    """

    def __init__(
        self, structure: Structure, data: DataSets, feasible: Feasible | None = None, ridge: float = 0.0
    ) -> None:
        self.structure, self.data, self.feasible, self.ridge = structure, data, feasible or structure.feasible, ridge

    def under(self, spec: Spec) -> Problem:
        """The same data under a model that differs only in its states, penalties, edges, constraints or durations.

        It may have fewer classes.
        """
        return Problem(structure_of(spec, self.structure.coding), self.data)

    def only(self, chosen: Indices) -> Problem:
        """Some of the data sets, in ascending order."""
        if len(chosen) == self.data.count:
            return self
        return Problem(self.structure, self.data.only(chosen), self.feasible, self.ridge)

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.structure, self.data.means, self.data.scales)

    def to_search(self, theta: Array) -> Array:
        """θ (data sets, size) on the scale of the search. With one data set, it may be (..., size)."""
        return self.scaling.to_search(theta.reshape(self.data.count, -1, theta.shape[-1])).reshape(theta.shape)

    @cached_property
    def rules(self) -> RuleSet:
        return rules_of(self.structure, self.feasible, self.data, self.ridge)

    @cached_property
    def towards(self) -> Array:
        """(data sets, size) the point of the search that shrinkage draws towards."""
        return towards(self.structure, self.data)

    @cached_property
    def limits(self) -> Limits:
        return limits_of(self.structure, self.feasible, self.data.marginals, self.data.count)

    @cached_property
    def sizes(self) -> Sizes:
        layouts, model = self.data.packed.layouts, kernel_model(self.structure)
        return Sizes.of(model, layouts, self.rules.items, self.rules.coupled)

    def jobs(self, starts: Array, chosen: Indices, width: int) -> Jobs:
        shape = starts.shape[:2]
        return Jobs(self, chosen, np.ascontiguousarray(starts), np.zeros((*shape, width)), np.zeros((*shape, 4)))

    def tasks(self, chosen: Indices | slice, **rows: Array | Runs) -> Records:
        """`rows` are the starts, the outputs and the results."""
        data, rules = self.data.packed.data[chosen], self.rules.records
        floors, bounds = (each[chosen] for each in self.limits)
        rules, model = rules[chosen] if len(rules) > 1 else rules, kernel_model(self.structure)
        return Task.many(len(data), model=model, data=data, rules=rules, floors=floors, bounds=bounds, **rows)

    def evaluate(
        self, points: Array, curved: bool = False, threads: int = 1, wanted: Mask | None = None
    ) -> tuple[Array, Array]:
        """Objectives and gradients (then curvatures, if `curved`) at points (data sets, any, size) of the search.

        Where a point is not `wanted`, its gradient is 0.
        """
        wanted = np.ones(points.shape[:2], bool) if wanted is None else wanted
        counts, width = wanted.sum(axis=1), self.structure.size + curved * curvature_of(self.structure).size
        rows = {
            "starts": points[wanted],
            "outputs": np.zeros((counts.sum(), width)),
            "results": np.zeros((counts.sum(), 4)),
        }
        if counts.any():
            tasks = self.tasks(ALL, **{name: Runs(each, offsets(counts)) for name, each in rows.items()})
            _run(tasks, counts, self.sizes, Plan(EVALUATE, 0, 0.0), threads, None)
        objectives, outputs = np.zeros(wanted.shape), np.zeros((*wanted.shape, width))
        objectives[wanted], outputs[wanted] = rows["results"][:, OBJECTIVE], rows["outputs"]
        return objectives + self.data.jacobian[:, None], outputs

    def curvature(self, points: Array, threads: int = 1) -> tuple[Array, list[tuple[Indices, Array]], Array]:
        """At a point (data sets, size) of the search: the gradients; each run of coefficients, with the lower triangles
        (data sets, run, run) of its complete-data information; and the support of each item that is a spread."""
        layout, output = curvature_of(self.structure), self.evaluate(points[:, None], True, threads)[1][:, 0]
        gradients, found = np.split(output, [self.structure.size], axis=1)
        squares = [(run, found[:, at : at + len(run) ** 2].reshape(-1, len(run), len(run))) for run, at in layout.runs]
        return gradients, squares, output[:, self.structure.size + layout.support]

    def information(self, points: Array) -> Array:
        """What the data say of each parameter at a point (data sets, size) of the search, were the states known.

        That is a probability's expected count, or a coefficient's complete-data information.
        """
        gradients, squares, _ = self.curvature(points)
        found = (points * gradients).clip(0)
        for run, square in squares:
            found[:, run] = np.einsum("gii->gi", square)
        return found

    def evaluate_user(self, points: Array) -> tuple[Array, Array]:
        """For one data set, objectives at points (any, size) in the user's units, with the search's gradients."""
        objectives, gradients = self.evaluate(self.scaling.to_search(points[None]))
        return objectives[0], gradients[0]


def run_jobs(
    jobs: Sequence[Jobs],
    method: int,
    max_iter: int,
    tol: float,
    threads: int,
    advance: Callable[[int], Any] | None = None,
) -> float:
    """Fill the outputs and results, as one batch, and return its CPU seconds. `advance` hears of jobs that end."""
    tasks = [
        each.problem.tasks(each.chosen, starts=each.starts, outputs=each.outputs, results=each.results) for each in jobs
    ]
    counts = np.concatenate([np.full(*each.starts.shape[:2]) for each in jobs])
    sizes = Sizes(*map(max, zip(*(each.problem.sizes for each in jobs))))
    return _run(Records.join(tasks), counts, sizes, Plan(method, max_iter, tol), threads, advance)


def _run(
    tasks: Records, counts: Indices, sizes: Sizes, plan: Plan, threads: int, advance: Callable[[int], Any] | None
) -> float:
    reported = 0

    def tick(done: int) -> None:
        nonlocal reported
        if advance:
            advance(done - reported)
        reported = done

    return run_batch(tasks, counts, sizes, plan, threads, tick)
