"""What a search found on each data set, and the one meaning of failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.panel import PanelData
from ..engine.codes import IMPOSSIBLE, ITERATIONS, LOGLIK, OBJECTIVE
from ..engine.parts import with_stationary
from ..errors import DataError, ModelError
from ..model.structure import Structure
from ..prediction.on_data import ModelOnData
from ..prediction.valued import ValuedModel
from .effective import effective_parameters
from .messages import messages_of
from .options import Options
from .progress import Progress
from .reading import Failures, Reading
from .search import STATUS_NAMES, Search, run
from .starts import Starts, given_starts

AT_MAXIMUM = ("converged", "separated")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each array has a row for each data set. One that is not `usable` has failed, and its message says why."""

    theta: Array
    loglik: Array
    objective: Array
    iterations: Array
    codes: Indices  # of the statuses
    message: np.ndarray
    usable: Mask
    seconds: Array
    trials: Array  # see `Search.starts`

    @classmethod
    def of(cls, search: Search) -> Outcomes:
        best = search.best
        return cls(
            theta=search.estimates(),
            loglik=best[:, LOGLIK],
            objective=best[:, OBJECTIVE],
            iterations=best[:, ITERATIONS],
            codes=search.statuses,
            message=messages_of(search),
            usable=search.usable,
            seconds=search.seconds,
            trials=search.starts,
        )

    @property
    def status(self) -> np.ndarray:
        return STATUS_NAMES[self.codes]

    @property
    def at_maximum(self) -> Mask:
        """A maximum at infinity is a result too: leaving those out of a bootstrap would bias the rest."""
        return np.isin(self.status, AT_MAXIMUM)

    def only(self, chosen: Indices | Mask | int) -> Outcomes:
        return Outcomes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def replacing(self, chosen: Indices, others: Outcomes) -> Outcomes:
        """With some rows from another search. The first one's starts and seconds stay."""
        changed = {field.name: getattr(self, field.name).copy() for field in fields(self)[:-2]}
        for name, values in changed.items():
            values[chosen] = getattr(others, name)
        return replace(self, **changed)


class Solved(NamedTuple):
    reading: Reading
    outcomes: Outcomes

    @property
    def structure(self) -> Structure:
        return self.reading.problem.structure

    def only(self, chosen: Indices) -> Solved:
        return Solved(self.reading.only(chosen), self.outcomes.only(chosen))

    def n_params(self, threads: int) -> np.ndarray:
        """Of data sets that all have estimates."""
        separated = self.outcomes.status == "separated"
        return effective_parameters(self.reading.problem, self.outcomes.theta, separated, threads)

    def failures(self) -> Failures:
        reading, outcomes, found = self.reading, self.outcomes, Failures()
        for number in np.flatnonzero(~outcomes.usable).tolist():
            error = DataError(outcomes.message[number])
            if outcomes.codes[number] == IMPOSSIBLE and number not in reading.problem.data.faults:
                error = _impossible(self.structure, reading.panel(number))
            found[int(reading.positions[number])] = error
        return found


def solve_all(
    readings: Sequence[Reading], options: Options, starts: Starts = (), progress: Progress | None = None
) -> tuple[list[Solved], Failures]:
    """Search every reading in one batch. Returns the data sets that have estimates, and the others' errors."""
    searches, failures = [], Failures()
    for reading in readings:
        try:
            given = given_starts(reading.problem.structure, starts)
            searches.append((reading, Search(reading.problem, options, given, the_users=True)))
        except ModelError as error:
            failures |= dict.fromkeys(reading.positions.tolist(), error.with_traceback(None))
    run([search for _, search in searches], progress)
    return sifted([Solved(reading, Outcomes.of(search)) for reading, search in searches], failures)


def sifted(solved: Sequence[Solved], failures: Failures) -> tuple[list[Solved], Failures]:
    """Move the data sets that have no estimates to the failures."""
    failures = failures | {position: error for each in solved for position, error in each.failures().items()}
    return [each.only(np.flatnonzero(each.outcomes.usable)) for each in solved if each.outcomes.usable.any()], failures


def _impossible(structure: Structure, panel: PanelData) -> DataError:
    """At a point inside the feasible set, only what the constraints forbid has probability 0."""
    inside = ValuedModel(structure, with_stationary(structure, structure.feasible.centre))
    units = np.flatnonzero(np.isneginf(ModelOnData.of(inside, panel).unit_logliks()) & (panel.weights > 0))
    if not len(units):
        return DataError("The likelihood is not finite at any start. Look for extreme values in the data or in start=.")
    others = f", and of {len(units) - 1:,} more" * (len(units) > 1)
    causes = ["constraints"] * (bool(structure.spec.constraints) or structure.spec.allowed is None)
    causes += ["allowed moves"] * (structure.spec.allowed is not None) + ["known states"] * bool(structure.known)
    return DataError(
        f"The {' and the '.join(causes)} make the responses of {panel.unit_name(units[0])} impossible{others}."
    )
