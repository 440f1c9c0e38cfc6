"""What a profile, a bootstrap and a likelihood-ratio test return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..checks import listed, share
from .display import Shown, Summary, number, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Shown):
    """`table` has the columns `value`, `objective` and `deviance`. `better` is a higher maximum, if one turned up."""

    name: str
    estimate: float
    lower: float
    upper: float
    level: float
    table: pd.DataFrame
    better: Any

    def summary(self) -> Summary:
        interval = f"{100 * self.level:g}% profile interval {number(self.lower)} to {number(self.upper)}"
        note = f"A higher maximum, {self.better.objective:.4f}, is in .better." if self.better else ""
        return Summary.of((f"{self.name} = {number(self.estimate)}, {interval}", self.table), note)

    def plot(self, **options: Any) -> Axes:
        return picture("profile")(self, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Shown):
    """`estimates` has a row for each replicate, with its states aligned to the fit's, or NaN if it failed.

    `irregular` names the estimates that are on the boundary or unidentified. They get no error and no interval.
    """

    kind: str
    estimates: pd.DataFrame
    status: pd.Series
    irregular: tuple[str, ...]

    @property
    def n_failed(self) -> int:
        return int(self.status.isin(["failed", "max_iter"]).sum())

    @property
    def _regular(self) -> pd.DataFrame:
        return self.estimates.assign(**dict.fromkeys(self.irregular, float("nan")))

    @property
    def se(self) -> pd.Series:
        return self._regular.std().rename("se")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals."""
        tail = (1 - share("level", level)) / 2
        return self._regular.quantile([tail, 1 - tail]).set_axis(["lower", "upper"]).T

    @property
    def note(self) -> str:
        separated = int((self.status == "separated").sum())
        notes = [failure_note(self.n_failed, len(self.status))]
        notes.append(f"{separated} have their maximum at infinity: trust the intervals, not the se." * (separated > 0))
        return " ".join(filter(None, notes))

    def summary(self) -> Summary:
        title = f"Bootstrap ({self.kind}), {len(self.status):,} replicates"
        lacking = f"On the boundary or not identified, so use a profile interval: {listed(self.irregular, 40)}."
        table = pd.concat([self.se, self.conf_int()], axis=1)
        return Summary.of((title, table), lacking * bool(self.irregular), self.note)


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Shown):
    """`replicates` holds the bootstrap's statistics, NaN where a refit failed; it is None for the χ² test."""

    statistic: float
    df: int
    p_value: float
    replicates: pd.Series | None = None
    note: str = ""

    @property
    def n_failed(self) -> int:
        return 0 if self.replicates is None else int(self.replicates.isna().sum())

    def summary(self) -> Summary:
        how = "chi-squared" if self.replicates is None else f"parametric bootstrap, {len(self.replicates):,} replicates"
        table = pd.DataFrame({"statistic": [self.statistic], "df": [self.df], "p_value": [self.p_value]})
        return Summary.of((f"Likelihood-ratio test ({how})", table), self.note)


def failure_note(failed: int, replicates: int) -> str:
    return f"{failed:,} of {replicates:,} replicates failed to converge and are left out." if failed else ""
