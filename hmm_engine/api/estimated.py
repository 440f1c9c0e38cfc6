"""What a fit reports without fitting again."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import pandas as pd

from ..estimation.criteria import check_criterion
from ..estimation.estimate import AnyFit, criterion_of, with_data
from ..estimation.information import MAX_SIZE
from ..estimation.search import STATUS_NAMES
from ..estimation.starts import ORIGINS
from ..inference.covariance import TOO_LARGE, covariance
from ..inference.wald import wald_table
from . import storage
from .display import Summary, warn
from .given import Given
from .panel import Panel, panel_of
from .summary import summarise


class Estimated(Given):
    """The part of `Fit` that reports its search, its criteria and its standard errors."""

    if TYPE_CHECKING:
        _valued: AnyFit

    @property
    def panel(self) -> Panel:
        """The `Panel` that was fitted. A loaded fit has none, and raises `ModelError`."""
        return panel_of(with_data(self._valued).data)

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimate, without any penalty."""
        return self._valued.loglik

    @property
    def objective(self) -> float:
        """The log-likelihood less any penalties."""
        return self._valued.objective

    @property
    def status(self) -> str:
        """One of "converged", "max_iter", "separated" (the maximum lies at infinity) and "failed"."""
        return self._valued.status

    @property
    def converged(self) -> bool:
        """Whether the status is "converged"."""
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        """The number of iterations that the winning start took."""
        return self._valued.iterations

    @property
    def seed(self) -> int:
        """The seed of the random starts."""
        return self._valued.options.seed

    @property
    def starts(self) -> pd.DataFrame:
        """Where each start ended: a table of `objective`, `iterations`, `status` and `origin`.

        The objective is NaN if a Gaussian state collapsed, or was passed over with the status "spike". The origin is
        "random", "given", or the move or neighbouring model that the start came from.
        """
        objective, iterations, status, origin = self._valued.trials.T
        columns = {
            "objective": objective,
            "iterations": iterations.astype(int),
            "status": STATUS_NAMES[status.astype(int)],
            "origin": [ORIGINS[int(each)] for each in origin],
        }
        return pd.DataFrame(columns, copy=True).rename_axis("start")

    @property
    def n_params(self) -> float:
        """The dimension of the feasible set, less what the likelihood does not involve, such as moves nobody makes.

        A lasso's zeros do not count. It is an int unless there is a ridge, which counts by its effective degrees of
        freedom.
        """
        return self._valued.n_params

    @property
    def n_params_adjusted(self) -> float:
        """Visser's count: the free parameters, less those estimated at 0, plus those estimated at 1."""
        return self._valued.n_params_adjusted

    @property
    def n_obs(self) -> int:
        """The weighted number of occasions with a scored response."""
        return self._valued.counts.n_obs

    @property
    def n_units(self) -> int:
        """The weighted number of units."""
        return self._valued.counts.n_units

    @property
    def aic(self) -> float:
        """-2 loglik + 2 n_params."""
        return criterion_of(self._valued, "aic")

    @property
    def bic(self) -> float:
        """-2 loglik + log(n_obs) n_params, as in Visser's chapter and depmixS4."""
        return criterion_of(self._valued, "bic")

    @property
    def bic_units(self) -> float:
        """-2 loglik + log(n_units) n_params, as in LMest. One unit has none, and raises `ModelError`."""
        check_criterion("bic_units", self.n_units)
        return criterion_of(self._valued, "bic_units")

    @property
    def aic_adjusted(self) -> float:
        """As `aic`, with `n_params_adjusted`. It suits sparse models, and chooses too many states in dense ones."""
        return criterion_of(self._valued, "aic_adjusted")

    @property
    def bic_adjusted(self) -> float:
        """As `bic`, with `n_params_adjusted`."""
        return criterion_of(self._valued, "bic_adjusted")

    @property
    def se(self) -> pd.Series:
        """Standard errors from the observed information; NaN for what is fixed, on the boundary or unidentified.

        So they are for what a lasso acts on. The others then take its choice of slopes as given.
        """
        index = self.params.index
        return pd.Series(covariance(self._valued).se[: len(index)], index, name="se")

    def cov(self, kind: str = "observed") -> pd.DataFrame:
        """Compute the covariance of the estimates.

        Parameters
        ----------
        kind : {"observed", "sandwich", "complete"}, default "observed"
            The inverse information of the objective; the sandwich by unit, which needs more units than parameters;
            or the inverse complete-data information, which is too small, since it takes the states as known.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each parameter.
        """
        index = self.params.index
        return pd.DataFrame(covariance(self._valued, kind).matrix[: len(index), : len(index)], index, index, copy=True)

    def table(self, cov: str = "observed", level: float = 0.95) -> pd.DataFrame:
        """Tabulate the estimates with Wald tests and intervals.

        Parameters
        ----------
        cov : {"observed", "sandwich", "complete"}, default "observed"
            The kind of standard errors, as for `Fit.cov`.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `se`, `z`, `p`, `lower` and `upper` of each parameter, and then of each regression's `mu` and
            `alpha`. Probabilities, standard deviations and thresholds have no test against 0. Where a lasso chose the
            slopes, there are no tests or intervals.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.table().loc["transition[0,0]", ["estimate", "se"]].round(3).to_dict()
        {'estimate': 0.917, 'se': 0.025}
        """
        warn([TOO_LARGE] if self._valued.structure.size > MAX_SIZE else [])
        return wald_table(self._valued, cov, level)

    def summary(self, cov: str = "observed") -> Summary:
        """Show the model, its criteria, its estimates with standard errors, and notes on the search.

        Parameters
        ----------
        cov : {"observed", "sandwich", "complete"}, default "observed"
            The kind of standard errors, as for `Fit.cov`.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        return summarise(self._valued, cov)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, atomically. `hmm_engine.load` reads it back.

        The file holds no row of the data and no id. It does hold the names of levels, and what transforms learnt.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        storage.save(self._valued, path)
