"""Choosing between models: by criteria, by a test, or by cross-validation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from ..checks import MAX_REPLICATES, one_of, whole_number
from ..errors import ModelError
from ..estimation.criteria import CRITERIA
from ..estimation.estimate import AnyFit, Fitted, criterion_of, with_data
from ..estimation.options import FitOptions, Options, SearchOptions
from ..estimation.selection import grid_of, select_one, validate_one
from ..inference import likelihood_ratio
from ..inference.bootstrap import p_value
from ..inference.cautions import cautions
from ..inference.comparable import refuse_incomparable
from ..inference.hypothesis import LABELS, null_of
from ..model.spec import spec_of
from .display import Shown, Summary, picture, warn
from .fit import Fit
from .hmm import HMM
from .panel import Panel, data_of
from .results import LikelihoodRatio, failure_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """`table` has a row for each number of states, and `fits` their fits."""

    criterion: str
    table: pd.DataFrame
    best: Fit
    fits: Mapping[int, Fit]

    def summary(self) -> Summary:
        return Summary.of(
            ("Information criteria", self.table), f"{self.criterion} chooses {self.best.model.states} states."
        )


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Shown):
    """`table` has a row for each cell of the grid, `scores` a column for each fold. `best` is fitted to all data."""

    rule: str
    table: pd.DataFrame
    scores: pd.DataFrame
    best: Fit
    note: str

    def summary(self) -> Summary:
        title, model = f"Held-out log-likelihood, mean of {self.scores.shape[1]} folds", self.best.model
        choice = f"The rule {self.rule!r} chooses states={model.states}, penalty={model.penalty:g}."
        return Summary.of((title, self.table), f"{choice} {self.note}".strip())

    def plot(self, **options: Any) -> Axes:
        return picture("cross_validation")(self, **options)


def cross_validate(
    model: HMM,
    panel: Panel,
    states: int | Iterable[int] | None = None,
    penalties: float | Iterable[float] | None = None,
    folds: int | Mapping[Any, Any] = 10,
    groups: str | Mapping[Any, Any] | None = None,
    starts: int | None = 25,
    rule: str = "best",
    **options: Unpack[SearchOptions],
) -> CrossValidation:
    """Choose the number of states and the penalty by the log-likelihood of held-out units. Takes `fit`'s options.

    folds: a count, or a mapping from unit to fold. groups: a column, or a mapping, whose units stay together.
    rule: "best", or "one_se" for the fewest states and then the largest penalty within a standard error of the best.
    A held-out unit that an estimated 0 rules out is scored by a softened training fit, and counted as `impossible`.
    """
    found = validate_one(
        grid_of(spec_of(model), states, penalties),
        data_of(panel),
        folds,
        groups,
        rule,
        Options.of(starts=starts, **options),
    )
    warn([found.note, *cautions(found.best)])
    return CrossValidation(rule, found.table, found.scores, Fit(found.best), found.note)


def select(
    model: HMM, panel: Panel, states: int | Iterable[int], criterion: str = "bic", **options: Unpack[FitOptions]
) -> Selection:
    """Fit each number of states, with `fit`'s options, and choose by a criterion.

    That is "aic", "bic", "bic_units", "aic_adjusted" or "bic_adjusted".
    """
    best, found = select_one(grid_of(spec_of(model), states, None), data_of(panel), criterion, Options.of(**options))
    notes = {k: [str(each)] if isinstance(each, ValueError) else cautions(each) for k, each in found.items()}
    warn(f"With {k} states: {message}" for k, messages in notes.items() for message in messages)
    fits = {k: Fit(each) for k, each in found.items() if isinstance(each, Fitted)}
    rows = [_row(fits[k]) if k in fits else {"states": k, "status": "failed"} for k in found]
    return Selection(criterion, pd.DataFrame(rows, columns=list(_row(Fit(best)))), fits[best.structure.k], fits)


def compare(fits: Sequence[Fit] | Mapping[Any, Fit]) -> pd.DataFrame:
    """A row of criteria for each of a list or dict of fits, which must score the same observations."""
    named = dict(fits) if isinstance(fits, Mapping) else dict(enumerate(fits))
    refuse_incomparable(_estimates(named.values()))
    return pd.DataFrame(map(_row, named.values()), pd.Index(list(named), name="model", tupleize_cols=False))


def lr_test(
    restricted: Fit,
    full: Fit,
    bootstrap: int | None = None,
    *,
    labels: str | None = None,
    **options: Unpack[FitOptions],
) -> LikelihoodRatio:
    """Test a restricted fit against a full one, by χ² or by `bootstrap` replicates refitted with `fit`'s options.

    labels: which states a constraint names. "full": those that the full fit numbers so; the restricted model is
        fitted again under its labels. "restricted": whichever fit best. It is needed only where the two differ.
    By default each model is searched on a replicate as it was on the data.
    """
    small, large = map(with_data, _estimates([restricted, full]))
    settings = Options.for_refits([small.options.equality, large.options.equality], **options)
    count = 0 if bootstrap is None else whole_number("bootstrap", bootstrap, 1, MAX_REPLICATES)
    if not count and (idle := sorted(options.keys() & settings.that_matter().keys())):
        raise ModelError(f"{idle[0]}= is for the refits of bootstrap=, and the chi-squared test has none.")
    labels = labels if labels is None else one_of("labels", labels, LABELS)
    refuse_incomparable([small, large])
    embedding = likelihood_ratio.nested(small, large)
    if not count:
        likelihood_ratio.check_models(small, large, embedding)
    null = null_of(small, large, labels, settings.threads)
    if not count:
        likelihood_ratio.check_estimates(null, large, embedding)
    statistic, df = likelihood_ratio.statistic(null.estimate, large), full.n_params - restricted.n_params
    notes = [
        f"The {name} fit is not an exact, finite maximum (status {each.status}), so the test is approximate."
        for name, each in (("restricted", null.estimate), ("full", large))
        if each.status != "converged" or each.options.equality != "exact"
    ]
    if count:
        values = pd.Series(likelihood_ratio.replicated_statistics(null, large, count, settings), name="statistic")
        p = p_value(statistic, values.dropna().to_numpy()) if values.count() else np.nan
        notes.append(failure_note(count - values.count(), count))
    else:
        from scipy.special import chdtrc

        values, p = None, chdtrc(df, statistic)
    warn(notes)
    if null.estimate is not small:
        notes.append(f"The restricted model was fitted again, to a log-likelihood of {null.estimate.loglik:.4f}.")
    return LikelihoodRatio(statistic, df, float(p), values, " ".join(filter(None, notes)))


def _estimates(fits: Iterable[Any]) -> list[AnyFit]:
    fits = list(fits)
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise ModelError("Give fits, as model.fit(panel) returns them.")
    return [fit._valued for fit in fits]


def _row(fit: Fit) -> dict[str, Any]:
    return {
        "states": fit.model.states,
        "penalty": fit.model.penalty,
        **{name: getattr(fit, name) for name in ("loglik", "n_params", "n_params_adjusted")},
        **{name: criterion_of(fit._valued, name) for name in CRITERIA},
        "status": fit.status,
    }
