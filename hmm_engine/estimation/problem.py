"""A model on some data sets, ready to become jobs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from hmm_kernels import structures as kernel
from hmm_kernels.batch import Jobs, run_batch
from hmm_kernels.runtime import Records
from hmm_kernels.workspace import Sizes

from ..arrays import Array, Indices
from ..data.panel import PanelData
from ..errors import DataError
from ..model.blocks.base import ROUND, Glance
from ..model.coding import Coding
from ..model.feasible import Feasible
from ..model.sample import encode
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from .datasets import DataSets, by_units
from .rules import depends_on_data, make_rules, shared_rules, without_idle_orderings
from .scaling import Scaling
from .spreads import Limits, limits_of

ALL = slice(None)
_FARTHEST = 30  # a standardised coefficient in a start


class Problem:
    """`feasible` may be narrower than the structure's own, as in a profile.

    `ridge` times the sum of squares of the standardised coefficients that may run off is taken from the objective.
    """

    def __init__(
        self, structure: Structure, data: DataSets, feasible: Feasible | None = None, ridge: float = 0.0
    ) -> None:
        self.structure, self.data, self.feasible, self.ridge = structure, data, feasible or structure.feasible, ridge

    @classmethod
    def of(cls, spec: Spec, panel: PanelData, coding: Coding | None = None) -> Problem:
        """The whole of one panel."""
        coding, sample = encode(spec, coding or Coding.blank(spec), panel, fitting=True)
        structure = structure_of(spec, coding)
        data = DataSets(structure, sample, by_units(sample, panel.weights[None]))
        if data.faults:
            raise DataError(data.faults[0])
        return cls(structure, data)

    def under(self, spec: Spec) -> Problem:
        """The same data under a model that differs only in its states, penalty or constraints."""
        return Problem(structure_of(spec, self.structure.coding), self.data)

    def scaling(self, chosen: Indices | slice = ALL) -> Scaling:
        return Scaling(self.structure, self.data.means[chosen], self.data.scales[chosen])

    def to_search(self, theta: Array) -> Array:
        """θ (..., size) on the scale of the search, for a problem with one data set."""
        return self.scaling().to_search(theta.reshape(1, -1, theta.shape[-1])).reshape(theta.shape)

    def as_start(self, theta: Array) -> Array:
        """θ (size) or (data sets, any, size) as starts in the user's units, with what has run off drawn in.

        From afar, a search would only crawl back.
        """
        points = self.scaling().to_search(np.array(theta, ndmin=3))
        for block in self.structure.blocks:
            if block.runs and not block.has_unit:
                own = points[..., block.span]
                own /= np.maximum(np.abs(own).max(axis=-1, keepdims=True) / _FARTHEST, 1)
        return self.scaling().to_user(points)

    @cached_property
    def rules(self) -> list[kernel.Rules]:
        """One for all data sets, or one each."""
        if not depends_on_data(self.structure, self.feasible):
            return [shared_rules(self.structure, self.feasible, self.ridge)]
        return [self._rules_of(number) for number in range(self.data.count)]

    def _rules_of(self, number: int) -> kernel.Rules:
        variances = {name: glance.variance[number] for name, glance in self.data.glances.items()}
        feasible = without_idle_orderings(self.structure, self.feasible, self.data, number)
        return make_rules(self.structure, feasible, self.scaling(slice(number, number + 1)), variances, self.ridge)

    @cached_property
    def limits(self) -> Limits:
        return limits_of(self.structure, self.feasible, self.data.glances, self.data.count)

    @cached_property
    def sizes(self) -> Sizes:
        largest = max(self.rules, key=lambda rules: rules.n_coupled)
        return Sizes.of(self.structure.kernel_model, self.data.packed.layouts, largest)

    def jobs(self, starts: Array, chosen: Indices | slice = ALL, width: int | None = None) -> Jobs:
        """Jobs for starts (chosen data sets, starts, size) on the scale of the search."""
        rules: Any = self.rules[0]
        if len(self.rules) > 1:
            rules = Records(kernel.Rules, np.array([each.address for each in self.rules]), self.rules)[chosen]
        outputs, results = np.zeros((*starts.shape[:2], width or self.structure.size)), np.zeros((*starts.shape[:2], 4))
        model, data = self.structure.kernel_model, self.data.packed.data[chosen]
        floors, bounds = (each[chosen] for each in self.limits)
        return Jobs(model, data, rules, floors, bounds, np.ascontiguousarray(starts), outputs, results, self.sizes)

    def starts(self, seed: int, first: int, stop: int, chosen: Indices) -> Array:
        """Starts number first to stop - 1, on the scale of the search. Start 0 is the deterministic one."""
        structure, numbers = self.structure, np.arange(first, stop)
        rounds = np.maximum(numbers - 1, 0) // (ROUND - 1)  # every round repeats the deterministic start: skip it
        glances = {name: Glance(*(each[chosen] for each in glance)) for name, glance in self.data.glances.items()}
        starts = np.empty((len(chosen), len(numbers), structure.size))
        for number in range(rounds[0], rounds[-1] + 1) if len(numbers) else ():
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))
            own = slice(*rounds.searchsorted([number, number + 1]))
            for block in structure.blocks:
                drawn = block.starts(rng, glances.get(block.title))  # type: ignore[arg-type]
                starts[:, own, block.span] = drawn[..., numbers[own] - number * (ROUND - 1), :]
        return starts

    def evaluate(self, points: Array, curved: bool = False, threads: int = 1) -> tuple[Array, Array]:
        """Objectives and gradients (then curvatures, if `curved`) at points (data sets, any, size) of the search."""
        jobs = self.jobs(points, width=self.structure.size + curved * self.structure.kernel_model.curvature_size)
        run_batch([jobs], kernel.Options(kernel.EVALUATE, 0, 0.0), threads)
        return jobs.results[..., kernel.OBJECTIVE] + self.data.jacobian[:, None], jobs.outputs

    def information(self, points: Array) -> Array:
        """What the data say of each parameter at a point (data sets, size) of the search, were the states known.

        That is a probability's expected count, or a coefficient's complete-data information.
        """
        size, output = self.structure.size, self.evaluate(points[:, None], curved=True)[1][:, 0]
        found = (points * output[:, :size]).clip(0)
        for start, width, at in self.rules[0].blocks:
            found[:, start : start + width] = output[:, size + at :][:, : width * width : width + 1]
        return found

    def evaluator(self) -> Callable[[Array], tuple[Array, Array]]:
        """Objectives at points (any, size) in the user's units, with their gradients on the scale of the search."""
        scaling = self.scaling()

        def evaluate(points: Array) -> tuple[Array, Array]:
            objectives, gradients = self.evaluate(scaling.to_search(points[None]))
            return objectives[0], gradients[0]

        return evaluate
