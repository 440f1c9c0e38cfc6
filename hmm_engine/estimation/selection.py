"""Choosing a cell of a grid of states and penalties."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Mask
from ..checks import one_of
from ..data.panel import Panel
from ..errors import DataError, ModelError
from ..model.spec import Spec
from .criteria import CRITERIA
from .cross_validation import FoldResults, held_out_weights, score_folds
from .estimate import Estimate, estimate, outcome
from .options import Options
from .problem import Problem
from .progress import Progress
from .search import Search, run

RULES = ("best", "one_se")


class Validated(NamedTuple):
    table: pd.DataFrame
    scores: pd.DataFrame
    best: Estimate
    note: str


def grid_of(spec: Spec, states: Any, penalties: Any) -> list[Spec]:
    """Ascending in states, then in the penalty."""
    if not isinstance(spec, Spec):
        raise ModelError(f"The model must be an HMM, not {spec!r:.60}.")

    def values(given: Any, default: Any) -> list[Any]:
        return [default] if given is None else list(given) if isinstance(given, Iterable) else [given]

    cells = {
        spec.replace(states=k, penalty=each)
        for k in values(states, spec.states)
        for each in values(penalties, spec.penalty)
    }
    if not cells:
        raise ModelError("states and penalties need at least one value each.")
    return sorted(cells, key=lambda cell: (cell.states, cell.penalty))


def by_criterion(
    specs: Sequence[Spec], panel: Panel, criterion: str, options: Options
) -> tuple[Estimate, dict[int, Estimate | DataError]]:
    """The best fit, and for each number of states its fit or the reason that it has none."""
    one_of("criterion", criterion, CRITERIA)
    first = Problem.of(specs[0], panel)
    searches = [Search(first.under(spec), options) for spec in specs]
    with Progress(options.progress) as progress:
        run(searches, progress)
    found: dict[int, Any] = {}
    for spec, search in zip(specs, searches):
        try:
            found[spec.states] = outcome(search, panel)
        except DataError as error:
            found[spec.states] = error
    if not (fitted := [each for each in found.values() if isinstance(each, Estimate)]):
        raise found[specs[0].states]
    return min(fitted, key=lambda each: each.criterion(criterion)), found


def by_cross_validation(
    specs: Sequence[Spec], panel: Panel, folds: Any, groups: Any, rule: str, options: Options
) -> Validated:
    one_of("rule", rule, RULES)
    if not isinstance(panel, Panel):
        raise DataError(f"The data must be a Panel, not a {type(panel).__name__}.")
    results = score_folds(specs, panel, held_out_weights(panel, folds, groups, options.seed), options)
    scores = np.where(results.impossible > 0, -np.inf, results.scores)
    table = pd.DataFrame({"states": [spec.states for spec in specs], "penalty": [spec.penalty for spec in specs]})
    by_fold = pd.DataFrame(scores, pd.MultiIndex.from_frame(table)).rename_axis(columns="fold")
    table["score"], table["se"] = scores.mean(axis=1), np.where(np.isfinite(scores).all(axis=1), _se(results), np.nan)
    for name in ("separated", "impossible", "unconverged"):
        table[name] = getattr(results, name).sum(axis=1).astype(int)
    eligible, note = _eligible(results)
    chosen = _choose(specs, results, eligible, rule)
    unhindered = _choose(specs, results, np.isfinite(results.scores.sum(axis=1)), rule)
    if not eligible[unhindered]:
        cell = specs[unhindered]
        note += (
            f"states={cell.states}, penalty={cell.penalty:g} would be chosen on its scores, but is passed over for its "
            f"{table.separated[unhindered]} separated folds and {table.impossible[unhindered]} impossible units. "
        )
    if table.unconverged[chosen]:
        note += f"{table.unconverged[chosen]} training fits of the chosen cell did not converge."
    return Validated(table, by_fold, estimate(Problem.of(specs[chosen], panel), panel, options), note.strip())


def _se(results: FoldResults) -> np.ndarray:
    return results.scores.std(axis=1, ddof=1) / np.sqrt(results.scores.shape[1])


def _eligible(results: FoldResults) -> tuple[Mask, str]:
    scored, impossible = np.isfinite(results.scores).all(axis=1), results.impossible.sum(axis=1)
    if not scored.any():
        raise DataError("No cell of the grid could be fitted in every fold. Fit one model to all the data to see why.")
    clean = scored & (impossible == 0) & ~results.separated.any(axis=1)
    if clean.any():
        return clean, ""
    note = "Every cell has a separated fold or an impossible held-out unit, so the choice is doubtful. "
    return scored & (impossible == impossible[scored].min()), note


def _choose(specs: Sequence[Spec], results: FoldResults, eligible: Mask, rule: str) -> int:
    """By the scores of the possible units. Ties up to rounding go to the first cell."""
    scores = np.where(eligible, results.scores.mean(axis=1), -np.inf)
    best = int((scores >= scores.max() - 1e-7).argmax())
    if rule == "best":
        return best
    close = np.flatnonzero(scores >= scores[best] - _se(results)[best]).tolist()
    return int(min(close, key=lambda cell: (specs[cell].states, -specs[cell].penalty)))
