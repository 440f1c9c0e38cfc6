"""What a study consists of: where its data come from, and how they are fitted."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..api.given import Given
from ..api.hmm import HMM, given_starts
from ..api.panel import Panel, panel_of
from ..api.storage import describe
from ..checks import one_of
from ..data.grid import positions
from ..data.panel import PanelData
from ..data.storage import series_of
from ..errors import DataError, ModelError
from ..estimation.criteria import CRITERIA
from ..estimation.estimate import Estimate, estimate
from ..estimation.options import Options
from ..estimation.problem import Problem
from ..estimation.selection import RULES, by_criterion, by_cross_validation, grid_of
from ..inference.covariance import KINDS
from ..model.families import Regression
from ..model.formulas.syntax import options_of

_COLUMNS = ("scenario", "estimator", "replicate", "parameter", "truth", "estimate", "se", "status", "states", "penalty")


@dataclass(frozen=True, eq=False)
class Scenario:
    """A true model, from `model.at(values)` or a fit, and the size of the panels to draw from it.

    `covariates(rng, units, length)` returns a table with a row for each occasion, unit after unit, or for each unit.
    `labels`, such as {"separation": "wide"}, become columns of the study's tables.
    """

    truth: Given
    units: int
    length: Any
    covariates: Callable[[np.random.Generator, int, Any], Any] | None = None
    labels: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.truth, Given):
            raise ModelError("The truth of a scenario needs parameter values: give model.at(values), or a fit.")
        if taken := set(self.labels or ()) & set(_COLUMNS):
            raise ModelError(f"The label {taken.pop()!r} is a column of the study's tables already. Rename it.")
        lacking = self.truth.model.covariates - set(PanelData.blank(self.units, self.length).columns)
        if lacking and self.covariates is None:
            raise ModelError(f"The true model needs {', '.join(sorted(lacking))}. Give covariates= to draw them.")

    def without_data(self) -> Scenario:
        """What workers are sent. Drawing from a fit needs none of the data that it was fitted to."""
        setting = self.truth._setting
        return replace(self, truth=Given(setting.without_data())) if isinstance(setting, Estimate) else self

    def draw(self, rng: np.random.Generator) -> Panel:
        if self.covariates is None:
            return self.truth.simulate(self.units, self.length, seed=rng)
        return self.truth.simulate(like=self._design(rng), seed=rng)

    def _design(self, rng: np.random.Generator) -> Panel:
        assert self.covariates is not None
        columns = {name: each.array for name, each in series_of(self.covariates(rng, self.units, self.length)).items()}
        blank, own = PanelData.blank(self.units, self.length), {"id", "t"} & set(columns)
        if len(own) < 2:
            bounds, rows = blank.bounds, max(map(len, columns.values()), default=0)
            if rows not in (bounds[-1], self.units):
                raise DataError(
                    f"covariates returned {rows:,} rows for {self.units:,} units on {bounds[-1]:,} occasions."
                )
            units = np.repeat(np.arange(self.units), np.diff(bounds))
            columns = columns if rows == len(units) else {name: each.take(units) for name, each in columns.items()}
            columns = {"id": units, "t": positions(bounds)} | columns
        panel = PanelData.from_table(columns, id="id", time="t")
        if not own:
            panel = replace(panel, grid=blank.grid)  # only counted, so they suit a fit with any step
        return panel_of(panel)

    def description(self) -> dict[str, Any]:
        """A function cannot be stored, so `covariates` is known by what it draws."""
        drawn = self.covariates and self._design(np.random.default_rng(0)).to_frame().to_csv(
            float_format="%.8g", lineterminator="\n"
        )
        return {
            "model": describe(self.truth.model),
            "params": {name: float(f"{value:.12g}") for name, value in self.truth.params.items()},
            "units": self.units,
            "length": np.asarray(self.length),
            "covariates": drawn and hashlib.sha256(drawn.encode()).hexdigest(),
        }


class Estimator:
    """A model with `fit`'s options or, given `states` or `penalties` to choose from, a selection procedure.

    criterion: one of `select`'s, or "cv" with `cross_validate`'s `folds` and `rule`. By default "bic", or "cv" if
        there are penalties, folds or a rule.
    cov: the kind of standard errors, or None to save the time.
    """

    def __init__(
        self,
        model: HMM,
        *,
        states: Any = None,
        penalties: Any = None,
        criterion: str | None = None,
        folds: Any = None,
        rule: str | None = None,
        cov: str | None = "observed",
        start: Any = None,
        **options: Any,
    ) -> None:
        self.model, self._grid, self._starts = model, grid_of(model, states, penalties), given_starts(start)
        if criterion is None and (states is not None or penalties is not None):
            criterion = "bic" if penalties is None and folds is None and rule is None else "cv"
        if criterion is not None:
            one_of("criterion", criterion, (*CRITERIA, "cv"))
            if self._starts or (criterion != "cv" and penalties is not None):
                raise ModelError("A selection takes no start=, and only criterion='cv' can choose among penalties.")
        if criterion != "cv" and (folds is not None or rule is not None):
            raise ModelError("folds= and rule= belong to criterion='cv', with states= or penalties= to choose from.")
        self._criterion, self._folds, self._rule = criterion, folds or 10, one_of("rule", rule or "best", RULES)
        self.cov = cov and one_of("cov", cov, KINDS)
        defaults = {"starts": 25} if criterion == "cv" else {}
        self._options = Options.of(**(defaults | options | {"progress": False}))

    @property
    def redefined(self) -> bool:
        """Whether it estimates something else than it did in a study folder of version 1."""
        rescaled = any(
            isinstance(family, Regression) and (family.has_unit or family.by_state) for family in self.model.responses
        )
        penalised = any(cell.penalty for cell in self._grid)
        calls = (call for formula in self.model.formulas for each in formula.variables for call in each.calls())
        knots = [np.array(options_of(call).get("knots", ())) for call in calls]
        if any((np.diff(each) < 0).any() for each in knots):
            return True
        return bool(self.model.corrected) or self._criterion == "cv" or (penalised and rescaled)

    def read(self, panel: PanelData, seen: dict[Any, Problem]) -> Problem:
        """`seen` holds what other estimators made of the panel, since most read it alike."""
        model = self._grid[0]
        key = repr([model.response, model.initial, model.transition, model.known_states and model])
        if key not in seen:
            seen[key] = Problem.of(model, panel)
            _ = seen[key].data.packed  # now, so that no estimator is timed for it
        return seen[key].under(model)

    def fit(self, problem: Problem, panel: PanelData, threads: int) -> Estimate:
        options = replace(self._options, threads=threads)
        if self._criterion is None:
            return estimate(problem, panel, options, self._starts)
        if self._criterion == "cv":
            return by_cross_validation(self._grid, panel, self._folds, None, self._rule, options).best
        return by_criterion(self._grid, panel, self._criterion, options)[0]

    def description(self) -> dict[str, Any]:
        return {
            "model": describe(self.model),
            "grid": [[cell.states, cell.penalty] for cell in self._grid],
            "selection": [self._criterion, str(self._folds), self._rule],
            "options": self._options.that_matter(),
            "start": self._starts,
            "cov": self.cov,
        }
