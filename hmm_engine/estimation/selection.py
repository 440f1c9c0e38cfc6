"""Choosing a cell of a grid of states and penalties."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import listed, one_of
from ..data.panel import PanelData
from ..errors import DataError, ModelError
from ..model.spec import Spec
from .criteria import CRITERIA, check_criterion
from .cross_validation import held_out_weights, score_folds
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
    specs: Sequence[Spec], panel: PanelData, criterion: str, options: Options
) -> tuple[Estimate, dict[int, Estimate | DataError]]:
    """The best fit, and for each number of states its fit or the reason that it has none."""
    one_of("criterion", criterion, CRITERIA)
    first = Problem.of(specs[0], panel)
    check_criterion(criterion, panel.weights.sum())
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
    specs: Sequence[Spec], panel: PanelData, folds: Any, groups: Any, rule: str, options: Options
) -> Validated:
    one_of("rule", rule, RULES)
    results = score_folds(specs, panel, held_out_weights(panel, folds, groups, options.seed), options)
    used = ~np.isin(np.arange(len(results.sizes)), list(results.faults))
    if used.sum() < 2:
        raise DataError(f"Too few folds leave training units that can be fitted. {next(iter(results.faults.values()))}")
    scores = results.scores[:, used]
    table = pd.DataFrame({"states": [spec.states for spec in specs], "penalty": [spec.penalty for spec in specs]})
    by_fold = pd.DataFrame(results.scores, pd.MultiIndex.from_frame(table)).rename_axis(columns="fold")
    table["score"], table["se"] = scores.mean(axis=1), _se(scores, results.sizes[used])
    for name in ("separated", "impossible", "unconverged"):
        table[name] = getattr(results, name).sum(axis=1).astype(int)
    table["failed"] = np.isnan(results.scores).sum(axis=1)
    chosen = _choose(table, rule)
    best = estimate(Problem.of(specs[chosen], panel), panel, options)
    return Validated(table, by_fold, best, " ".join(_notes(table, chosen, results.faults)))


def _se(scores: Array, sizes: Array) -> Array:
    """From how far each fold's score lies from what its number of observations would lead one to expect."""
    with np.errstate(invalid="ignore"):
        residuals = scores - scores.sum(axis=1, keepdims=True) * sizes / sizes.sum()
        return residuals.std(axis=1, ddof=1) / np.sqrt(len(sizes))


def _choose(table: pd.DataFrame, rule: str) -> int:
    """Ties up to rounding go to the first cell."""
    scored = table[np.isfinite(table["score"])]
    if scored.empty:
        raise DataError("No cell of the grid could be fitted in every fold. Fit one model to all the data to see why.")
    best = (scored["score"] >= scored["score"].max() - 1e-7).idxmax()
    if rule == "best":
        return best
    close = scored[scored["score"] >= scored["score"][best] - scored["se"][best]]
    return close.sort_values(["states", "penalty"], ascending=[True, False]).index[0]


def _notes(table: pd.DataFrame, chosen: int, faults: dict[int, str]) -> Iterator[str]:
    if faults:
        yield (
            f"Every score leaves out fold {listed(sorted(faults))}, whose training units cannot be fitted. "
            f"{faults[min(faults)]}"
        )
    if len(unscored := table[~np.isfinite(table["score"])]):
        cells = (f"(states={cell.states}, penalty={cell.penalty:g})" for cell in unscored.itertuples())
        yield f"A training fit failed for {listed(cells)}, which could therefore not be chosen."
    if table["unconverged"][chosen]:
        yield f"{table['unconverged'][chosen]} training fits of the chosen cell did not converge."
