"""The numbers of one fit, as a plain record, and how they come from a search."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hmm_kernels.structures import COLLAPSED, IMPOSSIBLE, ITERATIONS, LOGLIK, OBJECTIVE

from ..arrays import Array
from ..data.panel import PanelData
from ..errors import DataError, ModelError
from ..model.structure import Structure
from ..model.values import read_start
from ..prediction.applied import Applied
from ..prediction.setting import Setting
from .counting import adjustment, count_parameters
from .criteria import criteria
from .messages import messages_of
from .options import Options
from .problem import Problem
from .progress import Progress
from .search import STATUS_NAMES, Search, solve

Starts = Sequence[Mapping[str, Array]]


class Counts(NamedTuple):
    n_obs: int  # weighted, as is the next
    n_units: int
    inserted: int
    conditioned: int
    left_out: int


@dataclass(frozen=True, eq=False)
class Estimate(Setting):
    """A loaded one has no panel, and comes with what the cached properties would have found."""

    loglik: float
    objective: float
    status: str
    message: str
    iterations: int
    trials: Array  # see `Search.starts`
    options: Options
    counts: Counts
    panel: PanelData | None
    pinpointed: bool = False  # see `Search`
    covariances: dict[str, Any] = field(default_factory=dict)  # kept here by the inference layer

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "problem"}

    @property
    def data(self) -> PanelData:
        if self.panel is None:
            raise ModelError(
                "A saved fit holds none of the data, and this needs them. Use model.fit(panel, start=fit)."
            )
        return self.panel

    @cached_property
    def roles(self) -> dict[str, Any]:
        """How the command line reads new data for this fit."""
        missing = self.data.missing
        if isinstance(missing, dict):  # new data need not have the other columns
            missing = {name: marks for name, marks in missing.items() if name in self.structure.spec.variables}
        roles: dict[str, Any] = {"id": list(self.data.id), "time": self.data.time, "missing": missing}
        if self.data.grid.explicit:
            roles["step"] = self.data.step
        if not self.data.labels:
            roles["labels"] = False
        return roles

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.structure.spec, self.data, self.structure.coding)

    def knowing(self, problem: Problem) -> Estimate:
        """Spares reading the panel again."""
        vars(self)["problem"] = problem
        return self

    def without_data(self) -> Estimate:
        """Enough to simulate from, with the averages that stand in for a way to start that the data did not have."""
        bare = replace(self, panel=None, trials=self.trials[:0], covariances={})
        vars(bare).update(initial=self.initial, transition=self.transition)
        return bare

    def average_initial(self, theta: Array) -> Array:
        if self.structure.initials[-1].span.stop == self.structure.k and self.structure.initials[0].row_length:
            return theta[: self.structure.k]
        data = self.problem.data
        each = self.structure.initial_of(theta, data.sample.heads[:, data.subsets.members])
        return np.average(each, axis=0, weights=data.subsets.weights)

    @property
    def applied(self) -> Applied:
        """On the fitted data."""
        return Applied(self.structure, self.theta, self.problem.data.sample, self.data)

    @cached_property
    def initial(self) -> Array:
        return self.average_initial(self.theta)

    @cached_property
    def transition(self) -> Array:
        """Each row is averaged over the time spent in its state, or over all moves if there is none."""
        if not self.structure.transition.n_columns:
            return super().transition
        sample = self.problem.data.sample
        rows, sequences = sample.moves()
        origins = np.nan_to_num(self.applied.probabilities(smoothed=True)[rows - 1]) + 1e-200
        weights = self.data.weights[sample.units[sequences], None] * origins
        matrices = np.nan_to_num(self.structure.transition_of(self.theta, sample.cells[:, rows]))
        return np.einsum("ni,nij->ij", weights / weights.sum(axis=0), matrices)

    @cached_property
    def n_params(self) -> int:
        return int(count_parameters(self.problem)[0])

    @cached_property
    def n_params_adjusted(self) -> int:
        """What is estimated at 0 is read from the maximum, which a search that stopped short is first taken to."""
        theta, options = self.theta, self.options
        if self.status == "max_iter" or options.tol is not None or options.equality != "exact":
            finished = solve(self.problem, Options(threads=options.threads), theta[None, None])
            theta = finished.estimates()[0] if finished.usable[0] else theta
        return self.n_params + int(adjustment(self.structure, theta[None])[0])

    def criterion(self, name: str) -> float:
        adjusted = self.n_params_adjusted if name.endswith("adjusted") else 0
        return float(criteria(self.loglik, self.n_params, adjusted, self.counts.n_obs, self.counts.n_units)[name])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two fits if they score the same observations, whatever their families."""
        sample, digest = self.problem.data.sample, hashlib.sha256()
        weights = np.repeat(self.data.weights, np.diff(self.data.bounds))
        for block in sorted([*self.structure.responses, *self.structure.known], key=lambda block: block.title):
            y = sample.cells[block.column]
            values = y[(seen := (y == y) & (weights > 0))]
            if levels := getattr(block, "levels", ()):
                numbers = np.argsort(np.argsort(list(map(str, levels)))) if isinstance(levels[0], str) else levels
                values = np.array(numbers, float)[values.astype(int)]
            digest.update(values.tobytes() + weights[seen].tobytes())
        return digest.hexdigest()

    @property
    def warnings(self) -> list[str]:
        count = self.counts.left_out
        left_out = f"{count:,} response{'s are' if count > 1 else ' is'} left out because a covariate is missing there."
        return [text for text in (left_out * (count > 0), self.message) if text]


def given_starts(structure: Structure, starts: Starts) -> Array | None:
    return np.array([[read_start(structure, values) for values in starts]]) if starts else None


def estimate(problem: Problem, panel: PanelData, options: Options, starts: Starts = ()) -> Estimate:
    with Progress(options.progress) as progress:
        return outcome(solve(problem, options, given_starts(problem.structure, starts), progress), panel)


def outcome(search: Search, panel: PanelData) -> Estimate:
    """The estimate of a search on one whole panel."""
    structure, data, status, best = search.problem.structure, search.problem.data, search.statuses[0], search.best[0]
    if status == IMPOSSIBLE:
        raise impossible(structure, panel)
    message = messages_of(search)[0]
    if status == COLLAPSED:
        raise DataError(message)
    sample = data.sample
    counts = Counts(
        int(data.n_obs[0]), int(panel.weights.sum()), panel.n_inserted, len(sample.conditioned), len(sample.left_out)
    )
    return Estimate(
        structure,
        search.estimates()[0],
        loglik=float(best[LOGLIK]),
        objective=float(best[OBJECTIVE]),
        status=STATUS_NAMES[status],
        message=message,
        iterations=int(best[ITERATIONS]),
        trials=search.starts[0],
        options=replace(search.options, progress=None),
        counts=counts,
        panel=panel,
        pinpointed=search.pinpointed,
    ).knowing(search.problem)


def impossible(structure: Structure, panel: PanelData) -> DataError:
    """At a point inside the feasible set, only what the constraints forbid has probability 0."""
    logliks = Applied.of(Setting(structure, structure.with_stationary(structure.feasible.centre)), panel).unit_logliks()
    units = np.flatnonzero(np.isneginf(logliks) & (panel.weights > 0))
    if not len(units):
        return DataError("The likelihood is not finite at any start. Look for extreme values in the data or in start=.")
    others = f", and of {len(units) - 1:,} more" * (len(units) > 1)
    cause = "constraints and the known states" if structure.known else "constraints"
    return DataError(f"The {cause} make the responses of {panel.unit_name(units[0])} impossible{others}.")
