"""The model that users write down."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import pandas as pd

from ..data.panel import PanelData
from ..data.pieces import split
from ..errors import DataError, ModelError
from ..estimation.estimate import fit_one
from ..estimation.many import ManyFits
from ..estimation.options import Equality, FitOptions, Method, Options
from ..estimation.relaxing import still_relaxed
from ..estimation.starts import Starts
from ..inference.cautions import cautions
from ..model.spec import Arguments, spec_of
from ..model.values import as_mapping
from ..prediction.valued import valued_at
from . import storage
from .display import warn
from .fit import Fit, fit_of
from .fits import Fits, fits_of
from .given import Given, given_of, params_of, valued_of
from .panel import Panel, data_of


class HMM(Arguments):
    """A hidden Markov model.

    A model cannot be changed: `replace` makes another. Its arguments are its attributes.

    Parameters
    ----------
    response : family or list of families
        Such as ``Logit("y ~ x")``. Several are independent given the state.
    states : int
        The number of hidden states, which count from 0.
    penalty : float, default 0
        λ in ℓ - λ Σ(α - ᾱ)², on the state intercepts of each regression response. They stand at the covariates'
        means, and those of a measurement are in its standard deviations.
    initial : str, default "auto"
        "auto" is free, and by the response conditioned on where a lag is unknown. "free" is one distribution for
        all, and "stationary" that of the chain. "~ x" is a multinomial logit against state 0. A formula gains the lag
        of such a response by itself; "~ x - lag(y)" leaves it out.
    transition : str, Rates or Durations, default "constant"
        "constant", "by_time" for a matrix at each calendar time, or "~ x" for a multinomial logit against staying,
        in which the move into an occasion uses x there. `Rates` is continuous time, and `Durations` semi-Markov.
    constraints : list of str, optional
        Linear relations between parameter names, by =, <= or >=, such as "transition[2,0] = 2 * initial[0]". A *
        means each index. By default there are none.
    known_states : str, optional
        A column that holds the state where it is known, or a set such as "1|2", and is missing elsewhere. By default
        none is known.
    allowed : array of bool, "left_right" or "next", optional
        The possible moves from state i to state j: a k × k array, "left_right" for j >= i, or "next" for j = i or
        i + 1. The diagonal governs staying, and other moves are fixed at 0. By default all are possible. Keyword only.
    classes : int or Classes, default 1
        Latent classes of units, each with its own start and transitions. Keyword only.
    shrink : list of Lasso or Ridge, optional
        Penalties on coefficients, such as ``[Lasso("y", 20), Ridge("transition", 0.1)]``. By default there are none.
        Keyword only.

    Examples
    --------
    >>> model = he.HMM(he.Logit("union ~ married"), states=2, penalty=0.05)
    >>> model.fit(he.datasets.union()).status
    'converged'
    >>> he.HMM(he.Gaussian("y"), states=3, allowed="left_right")
    HMM(Gaussian('y'), states=3, allowed='left_right')
    """

    def at(self, values: Any) -> Given:
        """Give the model values for its parameters.

        Parameters
        ----------
        values : dict, pandas.Series or Fit
            Numbers by name, or arrays for blocks such as "initial", "transition", "y" and "y.intercept". What the
            model determines can be left out. A fit, or its `params`, also brings what `scale`, `poly` and other
            transforms learnt; see `Fit.at`.

        Returns
        -------
        Given
            To simulate from, or to apply to data.

        Examples
        --------
        >>> values = {"initial": [1, 0], "transition": [[0.9, 0.1], [0.2, 0.8]], "y": [[0.7, 0.3], [0.1, 0.9]]}
        >>> he.HMM(he.Categorical("y"), states=2).at(values).transition
        array([[0.9, 0.1],
               [0.2, 0.8]])
        """
        values = params_of(values)
        return given_of(
            valued_at(spec_of(self), as_mapping(values), getattr(values, "attrs", {}).get("transforms", {}))
        )

    def fit(
        self,
        panel: Panel,
        starts: int | None = None,
        seed: int = 0,
        start: Any = None,
        method: Method = "auto",
        equality: Equality = "exact",
        max_iter: int | None = None,
        tol: float | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Fit:
        """Maximise the likelihood, less any penalties, from many starts.

        Parameters
        ----------
        panel : Panel
            The data.
        starts : int, optional
            Exactly that many plain starts, of which the first is deterministic. By default 25 are followed by moves
            that merge and split the states of the best maxima, which as a rule does better than any number.
        seed : int, default 0
            The seed of the random starts.
        start : dict, Fit or list of those, optional
            Values as for `at`. Alone, they are the only starts; `starts` adds others up to that total.
        method : {"auto", "em"}, default "auto"
            EM and then quasi-Newton steps, or plain EM.
        equality : {"exact", "weighted", "search", "unweighted"}, default "exact"
            How equality constraints are met: exactly, or in one of Visser's three ways.
        max_iter : int, optional
            The most iterations of a start. By default 5,000, or 50,000 for plain EM and Visser's ways.
        tol : float, optional
            The size of the projected gradient to stop at, by default 1e-5. 0 runs to `max_iter`.
        threads : int, optional
            By default every usable core, or what `numba.set_num_threads` or NUMBA_NUM_THREADS says. The result does
            not depend on it.
        progress : bool, optional
            Whether to show a bar. By default one appears after two seconds, at a terminal or in a notebook.

        Returns
        -------
        Fit
            From the best start. A `FitWarning` comes with one that needs care, as when it has not converged.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.status, round(fit.loglik, 1)
        ('converged', -886.7)
        """
        options = Options(starts, seed, method, equality, max_iter, tol, threads, progress)
        found = fit_one(spec_of(self), data_of(panel), options, given_starts(start))
        if isinstance(start, Fit) and start.model == self:
            found = still_relaxed(found, valued_of(start))
        warn(cautions(found))
        return fit_of(found)

    def fit_many(
        self, panels: Any, by: str | Sequence[str] | None = None, *, start: Any = None, **options: Unpack[FitOptions]
    ) -> Fits:
        """Fit the model to each of many data sets.

        A data set that is bad or fails gets a row with the reason. The others finish, and the batch warns once.

        Parameters
        ----------
        panels : list or dict of Panel, or Panel
            The data sets, or one panel to split, which is faster.
        by : str or list of str, optional
            The columns to split one panel by. Its parts take the step and the responses' levels from the whole.
            Leave it out for a list or dict.
        start : dict, Fit or list of those, optional
            Starting values for every data set, as for `HMM.fit`.
        **options
            The other options of `HMM.fit`.

        Returns
        -------
        Fits
            For each data set, what `fit` gives for it.

        Examples
        --------
        >>> toy = he.datasets.toy().to_frame()
        >>> halves = he.Panel(toy.assign(half=np.repeat(["first", "second"], 500)), id="half", time="t")
        >>> he.HMM(he.Categorical("y"), states=2).fit_many(halves, by="half").table["n_obs"].to_dict()
        {'first': 500, 'second': 500}
        """
        if isinstance(panels, Panel) != (by is not None):
            raise ModelError("Give either a list of panels, or one panel and by=, the column to split it by.")
        parts: Sequence[PanelData | DataError]
        if by is not None:
            keys, parts = split(data_of(panels), by)
        elif isinstance(panels, dict):
            keys, parts = pd.Index(list(panels)), list(map(_data_or_error, panels.values()))
        elif isinstance(panels, Iterable) and not isinstance(panels, pd.DataFrame | str):
            parts = list(map(_data_or_error, panels))
            keys = pd.RangeIndex(len(parts), name="data_set")
        else:
            raise DataError(f"fit_many takes a list of panels, not a {type(panels).__name__}.")
        if not len(keys):
            raise DataError("There are no data sets to fit.")
        batch = ManyFits(spec_of(self), parts, Options.of(**options), given_starts(start))
        warn([batch.warning])
        return fits_of(batch, keys)


def _data_or_error(panel: Any) -> PanelData | DataError:
    """What is not a panel fails alone, and leaves the other data sets to be fitted."""
    try:
        return data_of(panel)
    except DataError as error:
        return error.with_traceback(None)


def given_starts(start: Any) -> Starts:
    starts = [] if start is None else start if isinstance(start, list | tuple) else [start]
    return [as_mapping(params_of(each)) for each in starts]


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote.

    No code is run from the file. A damaged, edited or newer file is refused.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Fit
        It holds none of the data, and is applied to a panel like any other. Profiles, the bootstrap and `assess`
        need the data again: ``fit.model.fit(panel, start=fit)``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder, "fit.json"))
    ...     he.load(pathlib.Path(folder, "fit.json")).loglik == fit.loglik
    True
    """
    return fit_of(storage.read(path, HMM))
