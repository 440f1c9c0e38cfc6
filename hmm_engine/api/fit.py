"""The result of a fit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..checks import MAX_REPLICATES, one_of, whole_number
from ..errors import DataError, ModelError, suggestion
from ..estimation.criteria import check_criterion
from ..estimation.estimate import AnyFit, Fitted, criterion_of, with_data
from ..estimation.options import Options, SearchOptions
from ..estimation.search import STATUS_NAMES
from ..inference.bootstrap import bootstrap, irregular
from ..inference.covariance import TOO_LARGE, covariance
from ..inference.information import MAX_SIZE
from ..inference.profile import Profiler, can_profile
from ..inference.reported import places_of, reported_names
from ..inference.wald import wald_table
from . import storage
from .assessment import Assessment, assess
from .display import Summary, warn
from .given import Given
from .panel import Panel, data_of, panel_of
from .results import Bootstrap, Profile
from .summary import summarise

_MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Given):
    _valued: AnyFit
    _PLOTS = (*Given._PLOTS, "coefficients", "starts", "profile")

    def __repr__(self) -> str:
        return f"<Fit of {self.model!r}: {self.status}, log-likelihood {self.loglik:.4f}>"

    @property
    def panel(self) -> Panel:
        """The data that were fitted. A loaded fit has none."""
        return panel_of(with_data(self._valued).data)

    @property
    def loglik(self) -> float:
        return self._valued.loglik

    @property
    def objective(self) -> float:
        """The log-likelihood less the penalty."""
        return self._valued.objective

    @property
    def status(self) -> str:
        """One of "converged", "max_iter", "separated" (the maximum lies at infinity) and "failed"."""
        return self._valued.status

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        return self._valued.iterations

    @property
    def seed(self) -> int:
        return self._valued.options.seed

    @property
    def starts(self) -> pd.DataFrame:
        """Where each start ended. The objective is NaN if a Gaussian state collapsed, or was passed over as a spike."""
        objective, iterations, status = self._valued.trials.T
        columns = {
            "objective": objective,
            "iterations": iterations.astype(int),
            "status": STATUS_NAMES[status.astype(int)],
        }
        return pd.DataFrame(columns, copy=True).rename_axis("start")

    @property
    def n_params(self) -> int:
        """The dimension of the feasible set, less what the likelihood does not involve, such as moves nobody makes."""
        return self._valued.n_params

    @property
    def n_params_adjusted(self) -> int:
        """Visser's count: the free parameters, less those estimated at 0, plus those estimated at 1."""
        return self._valued.n_params_adjusted

    @property
    def n_obs(self) -> int:
        """The weighted number of occasions with a scored response."""
        return self._valued.counts.n_obs

    @property
    def n_units(self) -> int:
        return self._valued.counts.n_units

    @property
    def aic(self) -> float:
        return criterion_of(self._valued, "aic")

    @property
    def bic(self) -> float:
        """With log(n_obs), as in Visser's chapter and depmixS4."""
        return criterion_of(self._valued, "bic")

    @property
    def bic_units(self) -> float:
        """With log(n_units), as in LMest. One unit has none."""
        check_criterion("bic_units", self.n_units)
        return criterion_of(self._valued, "bic_units")

    @property
    def aic_adjusted(self) -> float:
        return criterion_of(self._valued, "aic_adjusted")

    @property
    def bic_adjusted(self) -> float:
        return criterion_of(self._valued, "bic_adjusted")

    @property
    def se(self) -> pd.Series:
        """From the observed information. NaN for a parameter that is fixed, on the boundary or unidentified."""
        index = self.params.index
        return pd.Series(covariance(self._valued).se[: len(index)], index, name="se")

    def cov(self, kind: str = "observed") -> pd.DataFrame:
        """`kind` is "observed", "sandwich" (by unit), or "complete" (complete-data information, which is too small)."""
        index = self.params.index
        return pd.DataFrame(covariance(self._valued, kind).matrix[: len(index), : len(index)], index, index, copy=True)

    def table(self, cov: str = "observed", level: float = 0.95) -> pd.DataFrame:
        """Estimates with Wald tests and intervals, followed by each regression's `mu` and `alpha`.

        Probabilities, standard deviations and thresholds have no test against 0.
        """
        warn([TOO_LARGE] if self._valued.structure.size > MAX_SIZE else [])
        return wald_table(self._valued, cov, level)

    def conf_int(
        self, names: str | Sequence[str] | None = None, level: float = 0.95, method: str = "wald", **options: Any
    ) -> pd.DataFrame:
        """`method` is "wald" (which takes `cov=`), "profile", or "bootstrap" (which takes the options of `bootstrap`).

        If a profile finds a higher maximum, there is a warning, and that fit is in the table's `attrs["better"]`.
        """
        structure = self._valued.structure
        known = reported_names(structure)
        places = list(range(structure.size)) if names is None else places_of(known, names)  # type: ignore[arg-type]
        if one_of("method", method, ("wald", "profile", "bootstrap")) == "wald":
            _refuse_others(options, method, "cov")
            covariance(self._valued, options.get("cov", "observed"))  # refuses a fit that is too large
            return self.table(level=level, **options).iloc[places][["lower", "upper"]]
        if method == "bootstrap":
            return self.bootstrap(**options).conf_int(level).iloc[places]
        _refuse_others(options, method)
        bounds, better = np.full((len(places), 2), np.nan), list[Fitted]()
        for row, place in zip(bounds, places):
            if can_profile(structure, place) or not (names is None or place < structure.size):
                profiler = Profiler(with_data(self._valued), place)
                row[:] = profiler.bound(-1, level), profiler.bound(1, level)
                better += filter(None, [_higher(profiler)])
        table = pd.DataFrame(bounds, pd.Index(known, name="parameter")[places], ["lower", "upper"])
        if better:
            table.attrs["better"] = self._handed_back(max(better, key=lambda each: each.objective), "attrs['better']")
        return table

    def profile(
        self, name: str, values: Sequence[float] | None = None, level: float = 0.95, points: int = 21
    ) -> Profile:
        """The highest objective with one parameter held at each of `values`, by default around its interval."""
        known = reported_names(self._valued.structure)
        if len(places := places_of(known, name)) > 1:
            raise ModelError(f"A profile is of one parameter, and {name!r} stands for {len(places)}.")
        profiler = Profiler(with_data(self._valued), places[0])
        lower, upper = profiler.bound(-1, level), profiler.bound(1, level)
        grid = (
            profiler.grid(lower, upper, whole_number("points", points, 2, _MOST_POINTS))
            if values is None
            else np.array(values, float, ndmin=1)
        )
        curve, better = profiler.curve(grid), _higher(profiler)
        table = pd.DataFrame({"value": grid, "objective": curve, "deviance": 2 * (self.objective - curve)})
        return Profile(
            known[places[0]],
            profiler.value,
            lower,
            upper,
            level,
            table,
            self._handed_back(better, "better") if better else None,
        )

    def _handed_back(self, better: Fitted, where: str) -> Fit:
        warn([
            f"The profile found a higher maximum, by {better.objective - self.objective:.4f}, so its intervals "
            f"are about the wrong point. The higher fit is in the result's .{where}."
        ])  # fmt: skip
        return Fit(replace(better, options=self._valued.options))

    def bootstrap(
        self,
        replicates: int = 500,
        kind: str = "parametric",
        *,
        starts: int | None = 5,
        **options: Unpack[SearchOptions],
    ) -> Bootstrap:
        """Refit to data drawn from the fit ("parametric") or to resampled units ("unit").

        Each replicate starts from the estimate, and from `starts - 1` fresh points. It takes `fit`'s other options.
        """
        kind = one_of("kind", "unit" if kind == "units" else kind, ("parametric", "unit"))
        settings = self._for_refits(starts=starts, **options)
        rows, statuses = bootstrap(
            with_data(self._valued), whole_number("replicates", replicates, 2, MAX_REPLICATES), kind, settings
        )
        names = pd.Index(reported_names(self._valued.structure), name="parameter")
        estimates = pd.DataFrame(rows, columns=names).rename_axis("replicate")
        result = Bootstrap(
            kind, estimates, pd.Series(statuses, name="status"), tuple(irregular(with_data(self._valued)))
        )
        warn([result.note])
        return result

    def assess(
        self,
        panel: Panel | None = None,
        replicates: int = 199,
        *,
        starts: int | None = 3,
        **options: Unpack[SearchOptions],
    ) -> Assessment:
        """Goodness of fit on the fitted data or a held-out `panel`, with p-values from a refitting bootstrap."""
        count = whole_number("replicates", replicates, 0, MAX_REPLICATES)
        held_out = None if panel is None else data_of(panel)
        result = assess(with_data(self._valued), held_out, count, self._for_refits(starts=starts, **options))
        warn([result.note])
        return result

    def _for_refits(self, **options: Any) -> Options:
        return Options.for_refits([self._valued.options.equality], **options)

    def summary(self, cov: str = "observed") -> Summary:
        return summarise(self._valued, cov)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, without any row of the data. `hmm_engine.load` reads it back."""
        storage.save(self._valued, path)


def _refuse_others(options: dict[str, Any], method: str, *known: str) -> None:
    for name in options.keys() - set(known):
        raise ModelError(f"method={method!r} takes no option {name!r}.{suggestion(name, known)}")


def _higher(profiler: Profiler) -> Fitted | None:
    try:
        return profiler.better()
    except DataError:
        warn([
            f"The profile of {profiler.structure.names[profiler.place]} rises towards a Gaussian state that collapses "
            "onto a few observations, so its interval is too wide. Give the standard deviations a lower bound."
        ])  # fmt: skip
        return None
