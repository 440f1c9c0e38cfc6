"""Choosing, for each data set, a cell of a grid of states, classes, penalties and strengths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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
from .cells import Strengths, cells_table, named
from .counting import adjusted_counts
from .criteria import CRITERIA, check_criterion, criteria
from .cross_validation import FoldResults, score_folds
from .estimate import Fitted, fit_one, fitted_by
from .folds import held_out_weights
from .ladder import ladder
from .neighbours import run_grid
from .options import Options
from .outcomes import Outcomes, Solved, sifted, solve_all
from .paths import fit_on_path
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
    chosen: int  # its row
    path: Array | None  # (strengths, size) the estimates of its model on all the data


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
            own, found = some = each.only(usable)
            n_params = adjusted = some.n_params(options.n_threads)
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
            steps = range(len(means) // len(specs))
            sizes = [
                (each.states * each.n_classes, each.n_classes, step, -each.penalty) for each in specs for step in steps
            ]
            simplest = np.array(sorted(range(len(sizes)), key=sizes.__getitem__))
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
    specs: Sequence[Spec], wanted: Strengths, panel: PanelData, folds: Any, groups: Any, rule: str, options: Options
) -> Validated:
    one_of("rule", rule, RULES)
    held_out = held_out_weights(panel, folds, groups, options.seed)
    reading = read_one(specs[-1], panel)
    strengths = ladder(specs, reading, options) if isinstance(wanted, str) else wanted
    with Progress(options.progress) as progress:
        results = score_folds(specs, strengths, reading, held_out, options, progress)
    scores = _Scores.of(results)
    (chosen,) = scores.choose(specs, rule)
    if chosen == _NONE:
        raise _no_choice(results.faults[0])
    table = cells_table(specs, strengths)
    by_fold = pd.DataFrame(results.scores[:, 0], pd.MultiIndex.from_frame(table)).rename_axis(columns="fold")
    table["score"], table["se"] = scores.means[:, 0], scores.errors[:, 0]
    for name in ("separated", "impossible", "unconverged"):
        table[name] = getattr(results, name).sum(axis=(1, 2)).astype(int)
    table["failed"] = np.isnan(results.scores).sum(axis=(1, 2))
    note = " ".join(_notes(table, chosen, results.faults[0]))
    if strengths is None:
        return Validated(table, by_fold, fit_one(specs[chosen], panel, _for_the_chosen(options)), note, chosen, None)
    model, step = divmod(chosen, len(strengths))
    reading = read_one(specs[model].at_strength(strengths[step]), panel, reading.problem.structure.coding)
    best, path = fit_on_path(specs[model], reading, strengths, step, options, _for_the_chosen(options))
    return Validated(table, by_fold, best, note, chosen, path)


def validate_each(
    specs: Sequence[Spec], wanted: Strengths, reading: Reading, folds: Any, rule: str, options: Options
) -> tuple[list[Solved], Failures]:
    """The same for data sets that have the same units, or for one if it needs a ladder of strengths.

    Each is charged with the time of all its fits.
    """
    failures, sound = Failures(), np.ones(len(reading), bool)
    for number, fault in reading.problem.data.faults.items():
        failures[int(reading.positions[number])], sound[number] = DataError(fault), False
    if not sound.any():
        return [], failures
    reading = reading.only(np.flatnonzero(sound))
    try:
        held_out = held_out_weights(reading.panel(0), folds, None, options.seed)
        strengths = ladder(specs, reading, options) if isinstance(wanted, str) else wanted
    except (DataError, ModelError) as error:
        return [], failures | dict.fromkeys(reading.positions.tolist(), error.with_traceback(None))
    results = score_folds(specs, strengths, reading, held_out, options, Progress(False))
    chosen = _Scores.of(results).choose(specs, rule)
    for number in np.flatnonzero(chosen == _NONE).tolist():
        failures[int(reading.positions[number])] = _no_choice(results.faults[number])
    models = specs if strengths is None else [spec.at_strength(each) for spec in specs for each in strengths]
    cells = [
        reading.only(np.flatnonzero(chosen == cell)).under(models[cell]) for cell in np.unique(chosen[chosen != _NONE])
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
        cells = (f"({named(cell)})" for _, cell in unscored.loc[:, :"score"].iloc[:, :-1].iterrows())
        yield f"A training fit failed for {listed(cells)}, which could therefore not be chosen."
    if table["unconverged"][chosen]:
        yield f"{table['unconverged'][chosen]} training fits of the chosen cell did not converge."
