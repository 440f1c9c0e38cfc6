"""The numbers of one fit: as a plain record, with the data that they came from, or as they were saved."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..data.panel import PanelData
from ..engine.problem import Problem
from ..engine.rows import initial_probabilities, transition_probabilities
from ..errors import ModelError
from ..model.shrunk import shrunk_of
from ..model.spec import Spec
from ..model.structure import Structure
from ..prediction.on_data import ModelOnData
from ..prediction.valued import Averaged, ValuedModel
from .counting import adjusted_counts
from .criteria import criteria
from .effective import effective_parameters
from .options import Options
from .outcomes import Outcomes, Solved
from .progress import Progress
from .reading import Reading, read_one
from .search import Search, run
from .starts import Starts, given_starts

_CELLS_AT_ONCE = 2_000_000


class Counts(NamedTuple):
    n_obs: int  # weighted, as is the next
    n_units: int
    inserted: int
    conditioned: int
    left_out: int


@dataclass(frozen=True, eq=False)
class Estimate(ValuedModel):
    """What a search found on one data set."""

    loglik: float
    objective: float
    status: str
    message: str
    iterations: int
    trials: Array  # see `Search.starts`
    options: Options
    counts: Counts
    relaxed: bool = field(default=False, kw_only=True)  # whether a lasso chose its slopes, on the same data

    @property
    def selected(self) -> bool:
        """Whether the data chose its slopes, which tests and intervals make no allowance for."""
        return self.relaxed or bool(shrunk_of(self.structure).groups)

    @property
    def warnings(self) -> list[str]:
        count = self.counts.left_out
        left_out = f"{count:,} response{'s are' if count > 1 else ' is'} left out because a covariate is missing there."
        return [text for text in (left_out * (count > 0), self.message) if text]


@dataclass(frozen=True, eq=False)
class Loaded(Estimate, Averaged):
    """An estimate from a file, with what `Fitted` had found out from the data."""

    n_params: float
    n_params_adjusted: float
    fingerprint: str
    roles: dict[str, Any]
    covariances: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Fitted(Estimate):
    """An estimate with its data, from which the rest is found when it is asked for."""

    data: PanelData
    at_hand: Reading | None = None  # spares reading the data again
    pinpointed: bool = False  # see `Search`
    covariances: dict[str, Any] = field(default_factory=dict)  # kept here by the inference layer

    @classmethod
    def of(cls, structure: Structure, outcome: Outcomes, counts: Counts, options: Options, panel: PanelData) -> Fitted:
        """From the outcome of one data set, as `Outcomes.only` gives it for a number."""
        return cls(
            structure,
            outcome.theta,
            loglik=float(outcome.loglik),
            objective=float(outcome.objective),
            status=str(outcome.status),
            message=str(outcome.message),
            iterations=int(outcome.iterations),
            trials=outcome.trials[~np.isnan(outcome.trials[:, 2])],
            options=replace(options, progress=None),
            counts=counts,
            data=panel,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "reading"} | {"at_hand": None}

    @cached_property
    def reading(self) -> Reading:
        return self.at_hand or read_one(self.structure.spec, self.data, self.structure.coding)

    @property
    def problem(self) -> Problem:
        return self.reading.problem

    @property
    def on_data(self) -> ModelOnData:
        return ModelOnData(self.structure, self.theta[None], self.problem.data.sample, self.data)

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

    def average_initials(self, thetas: Array, number: int = 0) -> Array:
        """(any, k) a class's initial probabilities under each of thetas (any, size), averaged over the fitted data."""
        structure, thetas = self.structure.components[number], thetas[:, self.structure.places[number]]
        if structure.transition.offset == structure.k and structure.initials[0].row_length:
            return thetas[:, : structure.k]
        heads, weights = self._distinct_heads
        found = []
        for some in np.array_split(thetas, -(-len(thetas) * heads.size // _CELLS_AT_ONCE)):
            each = initial_probabilities(
                structure, some, np.tile(heads, len(some)), len(weights) * np.arange(len(some) + 1)
            )
            found.append(np.average(each.reshape(len(some), len(weights), structure.k), axis=1, weights=weights))
        return np.vstack(found)

    @cached_property
    def _distinct_heads(self) -> tuple[Array, Array]:
        data = self.problem.data
        heads = data.sample.heads[: self.structure.initials[-1].after.column, data.subsets.members]
        _, firsts, which = np.unique(np.nan_to_num(heads, nan=np.inf), return_index=True, return_inverse=True, axis=1)
        return heads[:, firsts], np.bincount(which.ravel(), data.subsets.weights)

    @cached_property
    def initial(self) -> Array:
        classes = range(self.structure.n_classes)
        return self.structure.by_class([self.average_initials(self.theta[None], number)[0] for number in classes])

    @cached_property
    def transition(self) -> Array:
        """Each row is averaged over the time spent in its state, or over all moves if there is none."""
        structure, sample = self.structure, self.problem.data.sample
        if not structure.transition.n_columns or (structure.spec.rates and not structure.transition.sloped):
            return super().transition
        (rows, sequences), on_data, found = sample.moves(), self.on_data, []
        origins = np.nan_to_num(on_data.probabilities(smoothed=True)[rows - 1]) + 1e-200
        weights, cells = self.data.weights[sample.units[sequences], None] * origins, sample.cells[:, rows]
        if structure.spec.rates:
            weights, cells[0] = weights * cells[0, :, None], 1.0
        for number, each in enumerate(on_data.classes):
            own = weights[:, structure.hidden[0] == number]
            matrices = np.nan_to_num(transition_probabilities(each.structure, each.thetas, cells))
            found.append(np.einsum("ni,nij->ij", own / own.sum(axis=0), matrices))
        return structure.by_class(found)

    @cached_property
    def n_params(self) -> float:
        separated = np.array([self.status == "separated"])
        return effective_parameters(self.problem, self.theta[None], separated, self.options.n_threads).item()

    @cached_property
    def n_params_adjusted(self) -> float:
        statuses = np.array([self.status])
        return self.n_params + int(adjusted_counts(self.problem, self.theta[None], statuses, self.options)[0])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two fits if they score the same observations, whatever their families."""
        sample, digest = self.problem.data.sample, hashlib.sha256()
        weights = np.repeat(self.data.weights, np.diff(self.data.bounds))
        for block in sorted([*self.structure.responses, *self.structure.known], key=lambda block: block.title):
            y = sample.cells[block.column]
            seen = (y == y) & (weights > 0)
            values = y[seen]
            if levels := getattr(block, "levels", ()):
                numbers = np.argsort(np.argsort(list(map(str, levels)))) if isinstance(levels[0], str) else levels
                values = np.array(numbers, float)[values.astype(int)]
            digest.update(values.tobytes() + weights[seen].tobytes())
        if self.structure.spec.exact:  # the density of an entry depends on the unit of time
            digest.update(sample.cells[self.structure.transition.column].tobytes())
        return digest.hexdigest()


AnyFit = Fitted | Loaded


def with_data(found: AnyFit) -> Fitted:
    if isinstance(found, Loaded):
        raise ModelError("A saved fit holds none of the data, and this needs them. Use model.fit(panel, start=fit).")
    return found


def refuse_selected(found: AnyFit, what: str) -> None:
    if found.selected:
        raise ModelError(
            f"A lasso chose this fit's slopes from the same data, so {what} would not be valid. The lasso fit's "
            "bootstrap() gives how often each is kept. For tests and intervals, fit relaxed().model to other data."
        )


def criterion_of(found: AnyFit, name: str) -> float:
    adjusted = found.n_params_adjusted if name.endswith("adjusted") else 0
    return float(criteria(found.loglik, found.n_params, adjusted, found.counts.n_obs, found.counts.n_units)[name])


def fitted_by(search: Search, reading: Reading, outcomes: Outcomes | None = None) -> Fitted:
    """The result of a search on one data set, or its `outcomes` under other labels. It raises any failure."""
    outcomes, panel = outcomes or Outcomes.of(search), reading.panel(0)
    for error in Solved(reading, outcomes).failures().values():
        raise error
    n_obs, n_units = int(reading.problem.data.n_obs[0]), int(reading.n_units[0])
    counts = Counts(n_obs, n_units, panel.n_inserted, int(reading.conditioned[0]), int(reading.left_out[0]))
    found = Fitted.of(reading.problem.structure, outcomes.only(0), counts, search.options, panel)
    return replace(found, at_hand=reading, pinpointed=search.pinpointed)


def fit_one(spec: Spec, panel: PanelData, options: Options, starts: Starts = ()) -> Fitted:
    reading = read_one(spec, panel, threads=options.n_threads)
    search = Search(reading.problem, options, given_starts(reading.problem.structure, starts), the_users=True)
    with Progress(options.progress) as progress:
        run([search], progress)
    return fitted_by(search, reading)
