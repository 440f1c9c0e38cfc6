"""Choosing, for each data set, a cell of a grid of states, classes and penalties."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Indices, Mask
from ..checks import listed, one_of
from ..data.panel import PanelData
from ..errors import DataError, ModelError
from ..model.blocks.base import ROUND
from ..model.spec import Spec
from .counting import adjusted_counts, count_parameters
from .criteria import CRITERIA, check_criterion, criteria
from .cross_validation import FoldResults, score_folds
from .estimate import Fitted, fit_one, fitted_by
from .folds import held_out_weights
from .neighbours import run_grid
from .options import Options
from .outcomes import Outcomes, Solved, sifted, solve_all
from .progress import Progress
from .reading import Failures, Reading, read_one
from .search import Search

RULES = ("best", "one_se")
_NONE = -1  # no cell can be chosen


class Validated(NamedTuple):
    table: pd.DataFrame
    scores: pd.DataFrame
    best: Fitted
    note: str


def grid_of(spec: Spec, states: Any, penalties: Any, classes: Any = None) -> list[Spec]:
    """Ascending in classes, then in states, then in the penalty. So the last can read the data for all."""

    def values(given: Any, default: Any) -> list[Any]:
        return [default] if given is None else list(given) if isinstance(given, Iterable) else [given]

    counts, sizes = values(classes, spec.n_classes), values(states, spec.states)
    if spec.classes.states and any(k != spec.states for k in sizes):
        raise ModelError("Classes has states= of its own, so they cannot vary. Fit each choice, and compare() them.")
    pairs = list(itertools.product(counts, sizes))
    # Classes that share one state are all alike.
    pairs = [(count, k) for count, k in pairs if k != 1 or count == 1 or spec.own_responses] or pairs
    cells = {
        spec.with_classes(count, states=k, penalty=each)
        for count, k in pairs
        for each in values(penalties, spec.penalty)
    }
    if not cells:
        raise ModelError("states, classes and penalties need at least one value each.")
    return sorted(cells, key=lambda cell: (cell.n_classes, cell.states, cell.penalty))


def cells_table(specs: Sequence[Spec]) -> pd.DataFrame:
    """`states` and `penalty`, and `classes` if any model has several."""
    rows = [(spec.states, spec.n_classes, spec.penalty) for spec in specs]
    table = pd.DataFrame(rows, columns=["states", "classes", "penalty"])
    return table if (table["classes"] > 1).any() else table.drop(columns="classes")


def named(cell: Any) -> str:
    """A row of that table."""
    return ", ".join(f"{name}={value:g}" for name, value in cell.items())


def _by_criterion(
    specs: Sequence[Spec], reading: Reading, criterion: str, options: Options, progress: Progress
) -> tuple[list[Search], list[Solved], Indices]:
    """Every cell's search and results, and each data set's choice. One that has none gets the first."""
    check_criterion(one_of("criterion", criterion, CRITERIA), reading.n_units.min())
    readings = [reading.under(spec) for spec in specs]
    searches = [Search(each.problem, options) for each in readings]
    run_grid(searches, progress)
    solved = [Solved(each, Outcomes.of(search)) for each, search in zip(readings, searches)]
    values = np.full((len(specs), len(reading)), np.inf)
    for row, each in zip(values, solved):
        if len(usable := np.flatnonzero(each.outcomes.usable)):
            own, found = each.only(usable)
            n_params = adjusted = count_parameters(own.problem)
            if criterion.endswith("adjusted"):
                adjusted = n_params + adjusted_counts(own.problem, found.theta, found.status, options)
            row[usable] = criteria(found.loglik, n_params, adjusted, own.problem.data.n_obs, own.n_units)[criterion]
    return searches, solved, values.argmin(axis=0)


def select_one(
    specs: Sequence[Spec], panel: PanelData, criterion: str, options: Options
) -> tuple[Fitted, dict[Spec, Fitted | ValueError]]:
    """The best fit, and for each cell its fit or the reason that it has none."""
    one_of("criterion", criterion, CRITERIA)
    reading = read_one(specs[-1], panel, threads=options.n_threads)
    with Progress(options.progress) as progress:
        searches, solved, (chosen,) = _by_criterion(specs, reading, criterion, options, progress)
    found = {
        spec: each.failures().get(0) or fitted_by(search, each.reading)
        for spec, search, each in zip(specs, searches, solved)
    }
    best = found[specs[chosen]]
    if isinstance(best, ValueError):
        raise best
    return best, found


def select_each(
    specs: Sequence[Spec], reading: Reading, criterion: str, options: Options
) -> tuple[list[Solved], Failures]:
    """Each data set's chosen fit, charged with the time of all its fits."""
    _, solved, chosen = _by_criterion(specs, reading, criterion, options, Progress(False))
    seconds = sum(each.outcomes.seconds for each in solved)
    for each in solved:
        each.outcomes.seconds[:] = seconds
    return sifted([solved[cell].only(np.flatnonzero(chosen == cell)) for cell in np.unique(chosen)], {})


class _Scores(NamedTuple):
    """Each is (cells, data sets), over the folds whose training units can be fitted."""

    means: Array
    errors: Array

    @classmethod
    def of(cls, results: FoldResults) -> _Scores:
        """The error comes from how far each fold's score lies from what its size would lead one to expect."""
        used: Mask = results.faults == ""
        count, sizes, scores = used.sum(axis=1), results.sizes * used, np.where(used, results.scores, 0.0)
        with np.errstate(invalid="ignore", divide="ignore"):
            totals = np.where(count >= 2, scores.sum(axis=2), np.nan)
            residuals = scores - totals[..., None] * sizes / sizes.sum(axis=1, keepdims=True)
            return cls(totals / count, np.sqrt((residuals**2).sum(axis=2) / (count - 1) / count))

    def choose(self, specs: Sequence[Spec], rule: str) -> Indices:
        """Ties up to rounding go to the first cell."""
        scored = np.isfinite(self.means)
        means = np.where(scored, self.means, -np.inf)
        chosen = (means >= means.max(axis=0) - 1e-7).argmax(axis=0)
        if rule == "one_se":
            sizes = [(spec.states * spec.n_classes, spec.n_classes, -spec.penalty) for spec in specs]
            simplest = np.array(sorted(range(len(specs)), key=sizes.__getitem__))
            close = means >= np.take_along_axis(self.means - self.errors, chosen[None], 0)
            chosen = simplest[close[simplest].argmax(axis=0)]
        return np.where(scored.any(axis=0), chosen, _NONE)


def _no_choice(faults: np.ndarray) -> DataError:
    if (faults == "").sum() < 2:
        return DataError(f"Too few folds leave training units that can be fitted. {faults[faults != ''][0]}")
    return DataError("No cell of the grid could be fitted in every fold. Fit one model to all the data to see why.")


def _for_the_chosen(options: Options) -> Options:
    """The one fit that is reported deserves the default search, unless the user chose another number of starts."""
    return replace(options, starts=None) if options.starts == ROUND else options


def validate_one(
    specs: Sequence[Spec], panel: PanelData, folds: Any, groups: Any, rule: str, options: Options
) -> Validated:
    one_of("rule", rule, RULES)
    held_out = held_out_weights(panel, folds, groups, options.seed)
    with Progress(options.progress) as progress:
        results = score_folds(specs, read_one(specs[-1], panel), held_out, options, progress)
    scores = _Scores.of(results)
    (chosen,) = scores.choose(specs, rule)
    if chosen == _NONE:
        raise _no_choice(results.faults[0])
    table = cells_table(specs)
    by_fold = pd.DataFrame(results.scores[:, 0], pd.MultiIndex.from_frame(table)).rename_axis(columns="fold")
    table["score"], table["se"] = scores.means[:, 0], scores.errors[:, 0]
    for name in ("separated", "impossible", "unconverged"):
        table[name] = getattr(results, name).sum(axis=(1, 2)).astype(int)
    table["failed"] = np.isnan(results.scores).sum(axis=(1, 2))
    note = " ".join(_notes(table, chosen, results.faults[0]))
    return Validated(table, by_fold, fit_one(specs[chosen], panel, _for_the_chosen(options)), note)


def validate_each(
    specs: Sequence[Spec], reading: Reading, folds: Any, rule: str, options: Options
) -> tuple[list[Solved], Failures]:
    """The same for data sets that have the same units. Each is charged with the time of all its fits."""
    failures, sound = Failures(), np.ones(len(reading), bool)
    for number, fault in reading.problem.data.faults.items():
        failures[int(reading.positions[number])], sound[number] = DataError(fault), False
    if not sound.any():
        return [], failures
    reading = reading.only(np.flatnonzero(sound))
    try:
        held_out = held_out_weights(reading.panel(0), folds, None, options.seed)
    except (DataError, ModelError) as error:
        return [], failures | dict.fromkeys(reading.positions.tolist(), error.with_traceback(None))
    results = score_folds(specs, reading, held_out, options, Progress(False))
    chosen = _Scores.of(results).choose(specs, rule)
    for number in np.flatnonzero(chosen == _NONE).tolist():
        failures[int(reading.positions[number])] = _no_choice(results.faults[number])
    cells = [
        reading.only(np.flatnonzero(chosen == cell)).under(specs[cell]) for cell in np.unique(chosen[chosen != _NONE])
    ]
    solved, further = solve_all(cells, _for_the_chosen(options))
    for each in solved:
        each.outcomes.seconds[:] += results.seconds.sum(axis=1)[reading.positions.searchsorted(each.reading.positions)]
    return solved, failures | further


def _notes(table: pd.DataFrame, chosen: int, faults: np.ndarray) -> Iterator[str]:
    if len(faulty := np.flatnonzero(faults != "")):
        yield f"Every score leaves out fold {listed(faulty)}, whose training units cannot be fitted."
        yield faults[faulty[0]]
    if len(unscored := table[~np.isfinite(table["score"])]):
        cells = (f"({named(cell)})" for _, cell in unscored.loc[:, :"penalty"].iterrows())
        yield f"A training fit failed for {listed(cells)}, which could therefore not be chosen."
    if table["unconverged"][chosen]:
        yield f"{table['unconverged'][chosen]} training fits of the chosen cell did not converge."
