"""What a study consists of: where its data come from, and how they are fitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np

from ..api.given import Given, valued_of
from ..api.hmm import HMM, given_starts
from ..checks import one_of, whole_number
from ..data.panel import PanelData
from ..errors import ModelError
from ..estimation.cells import grid_of, strengths_of
from ..estimation.criteria import CRITERIA
from ..estimation.information import KINDS
from ..estimation.options import FitOptions, Options
from ..estimation.selection import RULES
from ..model.spec import spec_of
from .procedure import Procedure

_COLUMNS = ("scenario", "estimator", "replicate", "parameter", "truth", "estimate", "se", "status", "states", "penalty")


@dataclass(frozen=True, eq=False)
class Scenario:
    """A true model, and the size of the panels that a `Study` draws from it.

    Parameters
    ----------
    truth : Given
        From ``model.at(values)``, or a fit.
    units : int
        The number of units.
    length : int or list of int
        The number of occasions: one for all units, or one for each.
    covariates : callable, optional
        ``covariates(rng, units, length)`` returns a table with a row for each occasion, unit after unit, or for each
        unit. It must draw from `rng` alone. A local study calls it in order, on the caller's thread. Without it the
        panels have only `id` and `t` to serve as covariates. Under `Rates`, its own column `t` may be irregular.
    labels : dict, optional
        Such as ``{"separation": "wide"}``. They become columns of the study's tables. By default there are none.

    Examples
    --------
    >>> truth = he.HMM(he.Logit("y ~ x"), states=1).at({"y.intercept": [0], "y.x": 1})
    >>> def covariates(rng, units, length):
    ...     return {"x": rng.normal(size=units * length)}
    >>> he.Scenario(truth, units=100, length=10, covariates=covariates, labels={"n": 100}).labels
    {'n': 100}
    """

    truth: Given
    units: int
    length: Any
    covariates: Callable[[np.random.Generator, int, Any], Any] | None = None
    labels: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.truth, Given):
            raise ModelError("The truth of a scenario needs parameter values: give model.at(values), or a fit.")
        if not (self.covariates is None or callable(self.covariates)):
            raise ModelError(
                f"covariates is a function of (rng, units, length), not a {type(self.covariates).__name__}."
            )
        if not isinstance(self.labels, Mapping | None):
            raise ModelError(f"labels is a dict, such as {{'n': 100}}, not {self.labels!r:.60}.")
        if taken := set(self.labels or ()) & set(_COLUMNS):
            raise ModelError(f"The label {taken.pop()!r} is a column of the study's tables already. Rename it.")
        lacking = valued_of(self.truth).structure.spec.covariates - set(
            PanelData.blank(self.units, self.length).columns
        )
        if lacking and self.covariates is None:
            raise ModelError(f"The true model needs {', '.join(sorted(lacking))}. Give covariates= to draw them.")


class Estimator:
    """How a `Study` fits each draw: a model with its options, or a selection among states, classes and penalties.

    Parameters
    ----------
    model : HMM
        The model. Its constraints name the truth's states.
    states : int or list of int, optional
        The numbers of states to choose from. By default the model's own.
    penalties : float or list of float, optional
        The penalties to choose from, by cross-validation only. By default the model's own.
    classes : int or list of int, optional
        The numbers of classes to choose from. By default the model's own.
    strengths : list of float or "path", optional
        As for `cross_validate`, and by default "path" if a term of `shrink` has no strength.
    criterion : str, optional
        One of `select`'s, or "cv" for cross-validation. Where there is a choice it is by default "bic", or "cv" if
        there are penalties, strengths, folds or a rule.
    folds : int or dict, optional
        As for `cross_validate`, and by default 10.
    rule : {"best", "one_se"}, optional
        As for `cross_validate`, and by default "best".
    cov : {"observed", "sandwich", "complete", None}, default "observed"
        The kind of standard errors, as for `Fit.cov`, or None to save the time. A lasso has none.
    start : dict, Fit or list of those, optional
        Starting values, as for `HMM.fit`. A selection takes none.
    **options
        The other options of `HMM.fit`. Under "cv", `starts` is 25 by default. `Study.run` decides `threads` and
        `progress`.

    Examples
    --------
    >>> model = he.HMM(he.Gaussian("y"), states=2)
    >>> plain = he.Estimator(model, starts=3)
    >>> by_bic = he.Estimator(model, states=[1, 2, 3], criterion="bic", cov=None)
    >>> by_bic.model
    HMM(Gaussian('y'), states=2)
    """

    def __init__(
        self,
        model: HMM,
        *,
        states: int | Iterable[int] | None = None,
        penalties: float | Iterable[float] | None = None,
        classes: int | Iterable[int] | None = None,
        strengths: float | Iterable[float] | Literal["path"] | None = None,
        criterion: str | None = None,
        folds: int | Mapping[Any, Any] | None = None,
        rule: Literal["best", "one_se"] | None = None,
        cov: Literal["observed", "sandwich", "complete"] | None = "observed",
        start: Any = None,
        **options: Unpack[FitOptions],
    ) -> None:
        grid, starts = grid_of(spec_of(model), states, penalties, classes), given_starts(start)
        tried = strengths_of(spec_of(model), strengths)
        penalised = penalties is not None or tried is not None
        if criterion is None and (penalised or states is not None or classes is not None):
            criterion = "cv" if penalised or folds is not None or rule is not None else "bic"
        if criterion is not None:
            one_of("criterion", criterion, (*CRITERIA, "cv"))
            if starts or (criterion != "cv" and penalised):
                raise ModelError(
                    "A selection takes no start=, and only criterion='cv' can choose a penalty or strength."
                )
        if criterion != "cv" and (folds is not None or rule is not None):
            raise ModelError("folds= and rule= belong to criterion='cv', with states= or penalties= to choose from.")
        if not (folds is None or hasattr(folds, "items")):
            whole_number("folds", folds, 2)
        defaults = {"starts": 25} if criterion == "cv" else {}
        self._procedure = Procedure(
            spec=spec_of(model),
            grid=grid,
            strengths=tried,
            criterion=criterion,
            folds=10 if folds is None else folds,
            rule=one_of("rule", rule or "best", RULES),
            cov=one_of("cov", cov, KINDS) if cov else None,
            starts=starts,
            options=Options.of(**(defaults | options | {"progress": False})),
        )

    @property
    def model(self) -> HMM:
        """The model, as it was given."""
        return self._procedure.spec.model
