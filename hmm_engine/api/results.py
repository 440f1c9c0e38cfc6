"""What a profile, a bootstrap and a likelihood-ratio test return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..checks import listed, share
from ..errors import ModelError
from .display import Shown, Summary, number, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Shown):
    """The profile of one parameter, as `Fit.profile` returns it.

    Attributes
    ----------
    name : str
        The parameter.
    estimate : float
        Its value in the fit.
    lower, upper : float
        The interval in which the deviance is below the χ² quantile with one degree of freedom.
    level : float
        The confidence level.
    table : pandas.DataFrame
        The curve: `value`, `objective` and `deviance`.
    better : Fit or None
        A higher maximum, if one turned up.
    """

    name: str
    estimate: float
    lower: float
    upper: float
    level: float
    table: pd.DataFrame
    better: Any

    def summary(self) -> Summary:
        """Show the interval and the curve.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        interval = f"{100 * self.level:g}% profile interval {number(self.lower)} to {number(self.upper)}"
        note = f"A higher maximum, {self.better.objective:.4f}, is in .better." if self.better else ""
        return Summary.of((f"{self.name} = {number(self.estimate)}, {interval}", self.table), note)

    def plot(self, **options: Any) -> Axes:
        """Draw the curve with its interval. It needs matplotlib.

        Parameters
        ----------
        **options
            `ax`, as for `hmm_engine.plots.profile`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return picture("profile")(self, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Shown):
    """The replicates of a fit, as `Fit.bootstrap` returns them.

    Attributes
    ----------
    kind : str
        "parametric" or "unit".
    estimates : pandas.DataFrame
        A row for each replicate, with its states aligned to the fit's, or NaN if it failed.
    status : pandas.Series
        Each replicate's status, as for `Fit.status`.
    irregular : tuple of str
        The estimates that are on the boundary or unidentified. They get no error and no interval.
    by_lasso : tuple of str
        The coefficients that a lasso acts on. They get no error, and with any of them there are no intervals.
    biased : tuple of str
        The coefficients that a ridge shrinks by over 5%. They get no interval, since replicates repeat that bias.
    """

    kind: str
    estimates: pd.DataFrame
    status: pd.Series
    irregular: tuple[str, ...]
    by_lasso: tuple[str, ...] = ()
    biased: tuple[str, ...] = ()

    @property
    def kept(self) -> pd.Series:
        """The share of the replicates in which each coefficient under a lasso is not 0. Failed ones are left out."""
        if not self.by_lasso:
            raise ModelError("kept is for the coefficients under a Lasso, and this model has none in shrink=.")
        return (self.estimates[list(self.by_lasso)].dropna() != 0).mean().rename("kept")

    @property
    def n_failed(self) -> int:
        """The number of replicates that failed or reached `max_iter`, and are left out."""
        return int(self.status.isin(["failed", "max_iter"]).sum())

    @property
    def _regular(self) -> pd.DataFrame:
        return self.estimates.assign(**dict.fromkeys(self.irregular, float("nan")))

    @property
    def se(self) -> pd.Series:
        """The standard deviation of each estimate over the replicates; NaN if it is `irregular`, or ever infinite."""
        estimates = self._regular
        return estimates.loc[:, ~np.isinf(estimates).any()].std().reindex(estimates.columns).rename("se")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Compute percentile intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        pandas.DataFrame
            `lower` and `upper`, by parameter. NaN for the `irregular` and the `biased` ones.
        """
        if self.by_lasso:
            raise ModelError("Percentiles of a lasso's estimates are no valid intervals. See kept, and estimates.")
        tail = (1 - share("level", level)) / 2
        limits = self._regular.clip(upper=1e300).quantile([tail, 1 - tail])  # infinity cannot be interpolated
        limits[list(self.biased)] = np.nan
        return limits.mask(limits > 1e200, np.inf).set_axis(["lower", "upper"]).T

    @property
    def note(self) -> str:
        """The warning about failed or separated replicates, or an empty string."""
        separated = int((self.status == "separated").sum())
        notes = [failure_note(self.n_failed, len(self.status))]
        notes.append(f"{separated} have their maximum at infinity: trust the intervals, not the se." * (separated > 0))
        return " ".join(filter(None, notes))

    def summary(self) -> Summary:
        """Show the standard errors and the 95% intervals or, under a lasso, how often each coefficient is kept.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        title = f"Bootstrap ({self.kind}), {len(self.status):,} replicates"
        if self.by_lasso:
            ranked = self.kept.sort_values(ascending=False, kind="stable").to_frame()
            return Summary.of((f"{title}: how often the lasso keeps each", ranked), self.note)
        lacking = f"On the boundary or not identified, so use a profile interval: {listed(self.irregular, 40)}."
        shrunk = f"Shrunk by the ridge, which replicates repeat, so use a Wald interval: {listed(self.biased, 40)}."
        table = pd.concat([self.se, self.conf_int()], axis=1)
        return Summary.of((title, table), lacking * bool(self.irregular), shrunk * bool(self.biased), self.note)


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Shown):
    """A likelihood-ratio test, as `lr_test` returns it.

    Attributes
    ----------
    statistic : float
        Twice the full fit's gain over the restricted one.
    df : int or float
        The difference in `n_params`.
    p_value : float
        From χ², or (1 + exceedances) / (1 + replicates) over the replicates that did not fail.
    replicates : pandas.Series or None
        The bootstrap's statistics, NaN where a refit failed. None for the χ² test.
    note : str
        Any warnings, and whether the restricted model was fitted again. Otherwise empty.
    """

    statistic: float
    df: float
    p_value: float
    replicates: pd.Series | None = None
    note: str = ""

    @property
    def n_failed(self) -> int:
        """The number of replicates that failed, and are left out. 0 for the χ² test."""
        return 0 if self.replicates is None else int(self.replicates.isna().sum())

    def summary(self) -> Summary:
        """Show the statistic, its degrees of freedom and the p-value.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        how = "chi-squared" if self.replicates is None else f"parametric bootstrap, {len(self.replicates):,} replicates"
        table = pd.DataFrame({"statistic": [self.statistic], "df": [self.df], "p_value": [self.p_value]})
        return Summary.of((f"Likelihood-ratio test ({how})", table), self.note)


def failure_note(failed: int, replicates: int) -> str:
    return f"{failed:,} of {replicates:,} replicates failed to converge and are left out." if failed else ""
