"""The results of a study, and their summaries. docs/studies.md defines each column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..api.display import Summary, picture
from ..errors import ModelError, suggestion
from ..inference.reported import places_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELL, _FIT = ["scenario", "estimator"], ["scenario", "estimator", "replicate"]
_STATUSES = ("converged", "separated", "max_iter", "failed")


@dataclass(frozen=True, eq=False, repr=False)
class StudyResults:
    """The results of a study, as `Study.run` and `load_study` return them.

    Fits take the truth's labels. Separated and unconverged ones are counted, and their estimates included. Failed
    ones are counted, and have none. In the summaries, columns that end in `_mcse` are Monte Carlo standard errors.

    Attributes
    ----------
    scenarios : pandas.DataFrame
        A row for each scenario: `true_states` and its labels.
    fits : pandas.DataFrame
        A row for each fit: `status`, `message`, `seconds`, `iterations`, `loglik`, `states`, `penalty` and `release`;
        and `classes` if any fit has several, and `strength` if any chose one.
    estimates : pandas.DataFrame
        A row for each fit and parameter: `truth`, `estimate`, `se`, `status`, the 95% Wald interval from `lower` to
        `upper`, and whether it is `estimated` rather than fixed.

    Examples
    --------
    >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
    >>> results = he.Study({"toy": he.Scenario(fit, 1, 1000)}, {"plain": fit.model}, replicates=3).run()
    >>> results.summary(parameters="transition[0,*]")[["parameter", "n_estimates"]]
             parameter  n_estimates
    0  transition[0,0]            3
    1  transition[0,1]            3
    """

    scenarios: pd.DataFrame
    fits: pd.DataFrame
    estimates: pd.DataFrame

    def overview(self, baseline: Any = None, parameters: Any = None) -> pd.DataFrame:
        """Summarise each estimator in each scenario.

        Parameters
        ----------
        baseline : hashable, optional
            An estimator's name. Adds the percentage changes against it: `rmsre_change`, `mean_se_change` and
            `seconds_change`. By default there are none.
        parameters : str or list of str, optional
            The names that `rmsre` and `mean_se` cover, in which * means each index. By default all that are
            estimated. RMSRE leaves out those whose true value is 0.

        Returns
        -------
        pandas.DataFrame
            A row for each scenario and estimator: the count of each status, `convergence`, `right_states` (how often
            k is right), `rmsre`, `rmsre_median`, `mean_se`, `seconds` and the scenario's labels.
        """
        estimates = self._chosen(parameters).query("estimated and truth == truth")
        squares = ((estimates["estimate"] / estimates["truth"].replace(0, np.nan) - 1) ** 2).rename("rmsre")
        per_fit = pd.concat([estimates[[*_FIT, "se"]], squares], axis=1).groupby(_FIT, sort=False).mean().reset_index()
        fits = self.fits.merge(per_fit, "left").merge(self.scenarios[["scenario", "true_states"]], "left")
        fits = fits.assign(
            rmsre=np.sqrt(fits["rmsre"]), right_states=fits["states"] == fits["true_states"], mean_se=fits["se"]
        )
        groups = fits.assign(**{status: fits["status"] == status for status in _STATUSES}).groupby(_CELL, sort=False)
        table = groups[list(_STATUSES)].sum()
        table.insert(0, "replicates", groups.size())
        table["convergence"] = table["converged"] / table["replicates"]
        table["convergence_mcse"] = _binomial_error(table["convergence"], table["replicates"])
        for name in ("right_states", "rmsre", "mean_se", "seconds"):
            table[name], table[f"{name}_mcse"] = groups[name].mean(), groups[name].sem()
        table["rmsre_median"] = groups["rmsre"].median()
        return self._labelled(
            self._against(table.reset_index(), baseline, ["scenario"], ("rmsre", "mean_se", "seconds"))
        )

    def summary(self, baseline: Any = None, parameters: Any = None) -> pd.DataFrame:
        """Summarise each parameter, for each estimator in each scenario.

        Parameters
        ----------
        baseline : hashable, optional
            An estimator's name. Adds the percentage changes against it, such as `rmse_change` and `mean_se_change`.
            By default there are none.
        parameters : str or list of str, optional
            Parameter names, in which * means each index. By default all.

        Returns
        -------
        pandas.DataFrame
            A row for each scenario, estimator and parameter: `truth`, `mean`, `bias`, `sd` and `rmse` over
            `n_estimates` fits, `mean_se` over `n_se`, and `coverage`, with Monte Carlo standard errors. An interval
            that does not exist, or a failed fit, is a miss. The `overview` is joined on.
        """
        rows = self._chosen(parameters)
        error = rows["estimate"] - rows["truth"]
        covered = self._covered().loc[rows.index]
        groups = rows.assign(error=error, square=error**2, covered=covered).groupby([*_CELL, "parameter"], sort=False)
        table = pd.DataFrame(
            {
                "truth": groups["truth"].first(),
                "n_estimates": groups["estimate"].count(),
                "mean": groups["estimate"].mean(),
            }
        )
        table["bias"], table["bias_mcse"], table["sd"] = (
            groups["error"].mean(),
            groups["error"].sem(),
            groups["estimate"].std(),
        )
        table["rmse"] = np.sqrt(groups["square"].mean())
        table["rmse_mcse"] = groups["square"].sem() / (2 * table["rmse"])
        table["n_se"], table["mean_se"], table["mean_se_mcse"] = (
            groups["se"].count(),
            groups["se"].mean(),
            groups["se"].sem(),
        )
        table["coverage"] = groups["covered"].mean()
        table["coverage_mcse"] = _binomial_error(table["coverage"], groups["covered"].count())
        table = self._against(table.reset_index(), baseline, ["scenario", "parameter"], ("rmse", "mean_se"))
        overview = self.overview(baseline, parameters)
        overview = overview.drop(columns=["mean_se", "mean_se_mcse", "mean_se_change"], errors="ignore")
        return table.merge(overview, "left", _CELL, suffixes=("", "_label"))

    def _covered(self) -> pd.Series:
        """An interval that does not exist is a miss. NaN without a truth, for what is fixed, and under `cov=None`."""
        rows = self.estimates
        estimated = rows.groupby([*_CELL, "parameter"], sort=False)["estimated"].transform("any")
        asked = rows.groupby("estimator", sort=False)["se"].transform("count") > 0
        covered = rows["truth"].between(rows["lower"], rows["upper"]).astype(float)
        return covered.where(rows["truth"].notna() & estimated & asked)

    def selection(self) -> pd.DataFrame:
        """Count how often each estimator ended with each number of states, penalty and any number of classes.

        Returns
        -------
        pandas.DataFrame
            `count` and `rate`, by scenario, estimator, `states` and `penalty`. Failed fits have neither of the last
            two.
        """
        table = (
            self.fits.groupby(
                [*_CELL, "states", *["classes"] * ("classes" in self.fits), "penalty"], sort=False, dropna=False
            )
            .size()
            .rename("count")
            .reset_index()
        )
        totals = table.groupby(_CELL, sort=False)["count"].transform("sum")
        return self._labelled(
            table.assign(rate=table["count"] / totals, rate_mcse=_binomial_error(table["count"] / totals, totals))
        )

    def plot(self, measure: str = "rmsre", **options: Any) -> Axes:
        """Draw one measure by scenario and estimator. It needs matplotlib.

        Parameters
        ----------
        measure : str, default "rmsre"
            A column of `overview`, or one parameter's "bias", "rmse" or "coverage".
        **options
            `baseline`, `parameters` and `ax`, as for `hmm_engine.plots.study`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return picture("study")(self, measure, **options)

    def _shown(self) -> Summary:
        columns = [*_CELL, "replicates", *_STATUSES, "right_states", "rmsre", "mean_se", "seconds"]
        return Summary.of(("Study overview", self.overview()[columns]), release_note(self.fits))

    def __repr__(self) -> str:
        return str(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()

    def _chosen(self, parameters: Any) -> pd.DataFrame:
        if parameters is None:
            return self.estimates
        names = list(self.estimates["parameter"].unique())
        return self.estimates[
            self.estimates["parameter"].isin([names[place] for place in places_of(names, parameters)])
        ]

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.merge(self.scenarios.drop(columns="true_states"), "left", "scenario", suffixes=("", "_label"))

    def _against(self, table: pd.DataFrame, baseline: Any, keys: list[str], measures: tuple[str, ...]) -> pd.DataFrame:
        if baseline is None:
            return table
        names = list(self.fits["estimator"].unique())
        if baseline not in names:
            raise ModelError(f"There is no estimator {baseline!r}.{suggestion(str(baseline), map(str, names))}")
        base = table[keys].merge(table[table["estimator"].isin([baseline])], "left", keys)
        return table.assign(**{f"{name}_change": 100 * (table[name] / base[name] - 1) for name in measures})


def release_note(fits: pd.DataFrame) -> str:
    """What to say if the fits were made by more than one release, after an upgrade or on unlike workers."""
    counts = fits["release"].value_counts().sort_index()
    parts = ", ".join(f"{count:,} by {release}" for release, count in counts.items())
    note = f"The fits were made by different releases of hmm-engine: {parts}. See the column release of .fits."
    return note if len(counts) > 1 else ""


def convergence_note(fits: pd.DataFrame) -> str:
    counts = fits["status"].value_counts().drop("converged", errors="ignore")
    if not len(counts):
        return ""
    parts = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    failed = fits["message"][fits["status"] == "failed"]
    first = f" The first failure: {failed.iloc[0]}" if len(failed) else ""
    return f"Of {len(fits):,} fits, some did not converge: {parts}. The summaries count them.{first}"


def _binomial_error(rate: pd.Series, count: pd.Series) -> pd.Series:
    return np.sqrt(rate * (1 - rate) / count)
