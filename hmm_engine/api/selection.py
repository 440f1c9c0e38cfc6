"""Choosing between models: by criteria, or by a test."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..checks import MAX_REPLICATES, one_of, whole_number
from ..errors import ModelError
from ..estimation.cells import cells_table, grid_of
from ..estimation.criteria import CRITERIA
from ..estimation.estimate import AnyFit, Fitted, criterion_of, refuse_selected, with_data
from ..estimation.messages import UNSETTLED
from ..estimation.options import FitOptions, Options
from ..estimation.selection import select_one
from ..inference import likelihood_ratio
from ..inference.bootstrap import p_value
from ..inference.cautions import cautions
from ..inference.comparable import refuse_incomparable
from ..inference.hypothesis import LABELS, null_of
from ..model.spec import Spec, spec_of
from .display import Shown, Summary, warn
from .fit import Fit, fit_of
from .hmm import HMM
from .panel import Panel, data_of
from .results import LikelihoodRatio, failure_note

_OUT_OF_REACH = 20  # in a criterion, so 10 in the log-likelihood


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """The choice of a number of states, or of classes, by a criterion, as `select` returns it.

    Attributes
    ----------
    criterion : str
        The criterion that chose.
    table : pandas.DataFrame
        A row for each model, with the columns of `compare`.
    best : Fit
        The fit with the lowest criterion.
    fits : dict
        The fits by number of states or, if `classes` were given, by (states, classes). Any that could not be made is
        left out.
    """

    criterion: str
    table: pd.DataFrame
    best: Fit
    fits: Mapping[Any, Fit]

    def summary(self) -> Summary:
        """Show the criteria and the choice.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        return Summary.of(
            ("Information criteria", self.table),
            f"{self.criterion} chooses {_size(spec_of(self.best.model), 'classes' in self.table)}.",
        )


def select(
    model: HMM,
    panel: Panel,
    states: int | Iterable[int] | None = None,
    criterion: str = "bic",
    *,
    classes: int | Iterable[int] | None = None,
    **options: Unpack[FitOptions],
) -> Selection:
    """Fit each number of states and of classes, and choose by an information criterion.

    Parameters
    ----------
    model : HMM
        The model, whose number of states is varied.
    panel : Panel
        The data.
    states : int or list of int, optional
        The numbers of states to try. By default the model's own.
    criterion : {"aic", "bic", "bic_units", "aic_adjusted", "bic_adjusted"}, default "bic"
        The property of `Fit` to minimise. None of them allows for `penalty`; see `cross_validate`.
    classes : int or list of int, optional
        The numbers of classes to try with each. By default the model's own.
    **options
        The options of `HMM.fit`, except `start`.

    Returns
    -------
    Selection
        With the chosen fit in `best`.

    Examples
    --------
    >>> he.select(he.HMM(he.Categorical("y"), states=2), he.datasets.toy(), states=[1, 2]).best.model.states
    2
    """
    grid, by_class = grid_of(spec_of(model), states, None, classes), classes is not None
    best, found = select_one(grid, data_of(panel), criterion, Options.of(**options))
    notes = {_size(spec, by_class): _notes_on(each, best, criterion) for spec, each in found.items()}
    warn(f"With {size}: {message}" for size, messages in notes.items() for message in messages if message)
    fits = {spec: fit_of(each) for spec, each in found.items() if isinstance(each, Fitted)}
    rows = [_row(fits[spec]) if spec in fits else {"status": "failed"} for spec in grid]
    table = cells_table(grid).join(pd.DataFrame(rows, columns=list(_row(fit_of(best)))))
    keyed = {(spec.states, spec.n_classes) if by_class else spec.states: fit for spec, fit in fits.items()}
    return Selection(criterion, table, fits[best.structure.spec], keyed)


def _size(spec: Spec, with_classes: bool) -> str:
    return f"{spec.states} states" + f" and {spec.n_classes} class{'es' * (spec.n_classes > 1)}" * with_classes


def _notes_on(found: Fitted | ValueError, best: Fitted, criterion: str) -> list[str]:
    """That a search is unsettled matters only if a higher maximum could change the choice."""
    if isinstance(found, ValueError):
        return [str(found)]
    if criterion_of(found, criterion) < criterion_of(best, criterion) + _OUT_OF_REACH:
        return cautions(found)
    return [message.removesuffix(UNSETTLED).strip() for message in cautions(found)]


def compare(fits: Sequence[Fit] | Mapping[Any, Fit]) -> pd.DataFrame:
    """Tabulate the information criteria of several fits.

    Parameters
    ----------
    fits : list or dict of Fit
        They must score the same observations, and condition on the same ones.

    Returns
    -------
    pandas.DataFrame
        A row for each fit, by position or key: `states`, any `classes`, `penalty`, `loglik`, `n_params`,
        `n_params_adjusted`, each criterion and `status`.

    Examples
    --------
    >>> fits = {f"k={k}": he.HMM(he.Categorical("y"), states=k).fit(he.datasets.toy()) for k in (1, 2)}
    >>> he.compare(fits)["bic"].idxmin()
    'k=2'
    """
    named = dict(fits) if isinstance(fits, Mapping) else dict(enumerate(fits))
    refuse_incomparable(_estimates(named.values()))
    table = cells_table([spec_of(fit.model) for fit in named.values()]).join(pd.DataFrame(map(_row, named.values())))
    return table.set_axis(pd.Index(list(named), name="model", tupleize_cols=False))


def lr_test(
    restricted: Fit,
    full: Fit,
    bootstrap: int | None = None,
    *,
    labels: str | None = None,
    **options: Unpack[FitOptions],
) -> LikelihoodRatio:
    """Test a restricted fit against a full one by their likelihood ratio.

    Parameters
    ----------
    restricted, full : Fit
        Fits of nested models to the same observations.
    bootstrap : int, optional
        A number of replicates to draw from the restricted fit, to which both models are refitted. By default the
        test is by χ², which is refused where it does not hold, as for different numbers of states or classes, an
        inequality, a penalty or a null on the boundary.
    labels : {"full", "restricted"}, optional
        Which states a constraint names. "full": those that the full fit numbers so; the restricted model is fitted
        again under its labels. "restricted": whichever fit best. It is needed only where the two differ.
    **options
        The options of `HMM.fit`, except `start`, for the bootstrap's refits. By default each model is searched on a
        replicate as it was on the data. The χ² test takes only `threads` and `progress`.

    Returns
    -------
    LikelihoodRatio
        With `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> union, model = he.datasets.union(), he.HMM(he.Logit("union ~ married"), states=2)
    >>> test = he.lr_test(model.replace(constraints=["union.married = 0"]).fit(union), model.fit(union))
    >>> test.df, round(test.p_value, 2)
    (1, 0.68)
    """
    small, large = map(with_data, _estimates([restricted, full]))
    for each in (each for each in (small, large) if each.relaxed):
        refuse_selected(each, "a test")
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
        **{name: getattr(fit, name) for name in ("loglik", "n_params", "n_params_adjusted")},
        **{name: criterion_of(fit._valued, name) for name in CRITERIA},
        "status": fit.status,
    }
