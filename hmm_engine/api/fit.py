"""The result of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..checks import MAX_REPLICATES, one_of, whole_number
from ..errors import DataError, ModelError, suggestion
from ..estimation.estimate import AnyFit, Fitted, refuse_selected, with_data
from ..estimation.options import FitOptions, Options, SearchOptions
from ..estimation.relaxing import relaxed
from ..inference.bootstrap import biased, bootstrap, irregular
from ..inference.cautions import cautions
from ..inference.covariance import covariance
from ..inference.profile import Profiler, can_profile
from ..inference.reported import places_of, reported_names
from ..model.shrunk import shrunk_of
from .assessment import Assessment, assess
from .display import warn
from .estimated import Estimated
from .panel import Panel, data_of
from .results import Bootstrap, Profile

_MOST_POINTS = 10_000


class Fit(Estimated):
    """A fitted model: its estimates, their uncertainty, and all that a `Given` does.

    `HMM.fit` and `load` return one. It cannot be changed, and can be pickled.

    Attributes
    ----------
    params, se : pandas.Series
        The estimates and their standard errors, by name.
    initial, transition : numpy.ndarray
        The probabilities of the chain.
    loglik, objective : float
        The log-likelihood, and that less any penalties.
    status : str
        "converged", "max_iter", "separated" or "failed". See also `converged`, `iterations`, `starts` and `seed`.
    aic, bic, bic_units, aic_adjusted, bic_adjusted : float
        The information criteria.
    n_params, n_params_adjusted, n_obs, n_units : int
        The counts behind them. Under a ridge, the first two are fractions.
    model : HMM
        The model.
    panel : Panel
        The data.

    Examples
    --------
    >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
    >>> fit.transition.round(1)
    array([[0.9, 0.1],
           [0.3, 0.7]])
    """

    _PLOTS = (*Estimated._PLOTS, "coefficients", "starts", "profile")

    def __repr__(self) -> str:
        return f"<Fit of {self.model!r}: {self.status}, log-likelihood {self.loglik:.4f}>"

    def conf_int(
        self, names: str | Sequence[str] | None = None, level: float = 0.95, method: str = "wald", **options: Any
    ) -> pd.DataFrame:
        """Compute confidence intervals.

        Parameters
        ----------
        names : str or list of str, optional
            Parameter names, in which * means each index. By default all of `params`.
        level : float, default 0.95
            The confidence level.
        method : {"wald", "profile", "bootstrap"}, default "wald"
            Wald intervals are symmetric in the log odds of a probability and the log of a standard deviation.
            Profile intervals exist on the boundary too. Those of the bootstrap are percentiles.
        **options
            `cov` for "wald", as in `table`. For "bootstrap", the arguments of `bootstrap`, which takes options of
            `HMM.fit`. "profile" takes none.

        Returns
        -------
        pandas.DataFrame
            `lower` and `upper`, by parameter. If a profile finds a higher maximum, there is a warning, and that fit
            is in the table's ``attrs["better"]``.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.conf_int("transition[0,0]", method="profile").round(2).to_dict("records")
        [{'lower': 0.85, 'upper': 0.96}]
        """
        refuse_selected(self._valued, "an interval")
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
        """Find the highest objective with one parameter held at each of several values.

        Parameters
        ----------
        name : str
            The parameter. Derived quantities, such as `y.mu`, have no profile.
        values : list of float, optional
            Where to hold it. By default a grid that reaches a little beyond its interval.
        level : float, default 0.95
            The confidence level.
        points : int, default 21
            The size of the default grid.

        Returns
        -------
        Profile
            The curve and the interval.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> curve = fit.profile("transition[0,0]", points=5)
        >>> round(float(curve.lower), 2), round(float(curve.upper), 2), len(curve.table)
        (0.85, 0.96, 5)
        """
        refuse_selected(self._valued, "a profile")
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
        return fit_of(replace(better, options=self._valued.options))

    def bootstrap(
        self,
        replicates: int = 500,
        kind: str | None = None,
        *,
        starts: int | None = 5,
        **options: Unpack[SearchOptions],
    ) -> Bootstrap:
        """Refit the model to replicates of the data.

        Parameters
        ----------
        replicates : int, default 500
            How many.
        kind : {"parametric", "unit"}, optional
            Draw from the fit, with the data's covariates and missing cells, or resample units. By default it draws,
            unless `Rates` has exact states: draws would be followed only until the real entries, and so vary too much.
            Under a lasso it resamples too, since draws from the fit would lack every slope that it dropped.
        starts : int, default 5
            Each replicate starts from the estimate, and from ``starts - 1`` fresh points.
        **options
            The other options of `HMM.fit`, except `start`. `seed` also governs the draws, and `equality` stays the
            fit's own.

        Returns
        -------
        Bootstrap
            The replicates' estimates, with standard errors and percentile intervals; or, under a lasso, how often each
            coefficient is `kept`.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.bootstrap(replicates=20).estimates.shape
        (20, 12)
        """
        structure = self._valued.structure
        by_lasso = tuple(np.array(structure.names, object)[shrunk_of(structure).by_lasso])
        if self._valued.relaxed:
            refuse_selected(self._valued, "a bootstrap that does not choose them again")
        if kind is None:
            kind = "unit" if structure.spec.exact or (by_lasso and self.n_units > 1) else "parametric"
        kind = one_of("kind", "unit" if kind == "units" else kind, ("parametric", "unit"))
        settings = self._for_refits(starts=starts, **options)
        rows, statuses = bootstrap(
            with_data(self._valued), whole_number("replicates", replicates, 2, MAX_REPLICATES), kind, settings
        )
        names = pd.Index(reported_names(self._valued.structure), name="parameter")
        estimates = pd.DataFrame(rows, columns=names).rename_axis("replicate")
        fitted, status = with_data(self._valued), pd.Series(statuses, name="status")
        result = Bootstrap(kind, estimates, status, tuple(irregular(fitted)), by_lasso, tuple(biased(fitted)))
        warn([result.note])
        return result

    def relaxed(self, **options: Unpack[FitOptions]) -> Fit:
        """Refit the coefficients that a lasso kept, without it, so that they are no longer shrunk.

        Parameters
        ----------
        **options
            The options of `HMM.fit`, except `start`.

        Returns
        -------
        Fit
            Its model fixes the other coefficients at 0. The data chose its slopes, so it has no tests or intervals,
            and its standard errors are too small. Fitting its `model` to other data gives valid ones.

        Examples
        --------
        >>> model = he.HMM(he.Logit("union ~ married + educ + black"), states=1, shrink=[he.Lasso("union", 60)])
        >>> model.fit(he.datasets.union()).relaxed().params[["union.married", "union.educ"]].round(2).tolist()
        [0.27, 0.0]
        """
        found = relaxed(with_data(self._valued), Options.of(**options))
        warn(cautions(found))
        return fit_of(found)

    def assess(
        self,
        panel: Panel | None = None,
        replicates: int = 199,
        *,
        starts: int | None = 3,
        **options: Unpack[SearchOptions],
    ) -> Assessment:
        """Judge the goodness of fit by one-step-ahead predictions.

        Parameters
        ----------
        panel : Panel, optional
            Held-out data. By default the fitted data are judged.
        replicates : int, default 199
            The size of the parametric bootstrap that gives the p-values, and refits the model. 0 gives none.
        starts : int, default 3
            Each replicate starts from the estimate, and from ``starts - 1`` fresh points.
        **options
            The other options of `HMM.fit`, except `start`. `seed` also governs the draws, and `equality` stays the
            fit's own.

        Returns
        -------
        Assessment
            Prediction errors, counts or residuals, and tests.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.assess(replicates=19).tests.loc["y"].index.tolist()
        ['brier', 'log_score', 'symbols', 'pairs', 'triples']
        """
        count = whole_number("replicates", replicates, 0, MAX_REPLICATES)
        held_out = None if panel is None else data_of(panel)
        result = assess(with_data(self._valued), held_out, count, self._for_refits(starts=starts, **options))
        warn([result.note])
        return result

    def _for_refits(self, **options: Any) -> Options:
        return Options.for_refits([self._valued.options.equality], **options)


def fit_of(found: AnyFit) -> Fit:
    """What users get for an estimate."""
    return Fit._holding(_valued=found)


def _refuse_others(options: dict[str, Any], method: str, *known: str) -> None:
    for name in options.keys() - set(known):
        raise ModelError(f"method={method!r} takes no option {name!r}.{suggestion(name, known)}")


def _higher(profiler: Profiler) -> Fitted | None:
    try:
        return profiler.better()
    except DataError:
        warn([
            f"The profile of {profiler.structure.names[profiler.place]} rises towards a state that collapses "
            "onto a few observations, so its interval is too wide. Give a constraint that keeps the states wide."
        ])  # fmt: skip
        return None
