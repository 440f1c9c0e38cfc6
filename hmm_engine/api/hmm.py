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
from ..estimation.starts import Starts
from ..inference.cautions import cautions
from ..model.spec import Arguments, spec_of
from ..model.values import as_mapping
from ..prediction.valued import valued_at
from . import storage
from .display import warn
from .fit import Fit
from .fits import Fits
from .given import Given, params_of
from .panel import Panel, data_of


class HMM(Arguments):
    """A hidden Markov model.

    response: a family such as `Logit("y ~ x")`, or a list of them, independent given the state.
    states: the number of hidden states, which count from 0.
    penalty: λ in ℓ - λ Σ(α - ᾱ)², on the state intercepts of each regression response. They stand at the
        covariates' means, and those of a measurement are in its standard deviations.
    initial: "auto" (free, by the response conditioned on where a lag is unknown), "free", "stationary" or "~ x".
        A formula gains the lag of such a response by itself; "~ x - lag(y)" leaves it out.
    transition: "constant", "by_time" or "~ x".
    constraints: linear relations between parameter names, such as "transition[2,0] = 2 * initial[0]".
    known_states: a column that holds the state where it is known.
    """

    def at(self, values: Any) -> Given:
        """The model with given parameters: numbers by name, or arrays for blocks such as "transition" and "y".

        A fit, or its `params`, also brings what `scale`, `poly` and other transforms learnt; see `Fit.at`.
        """
        values = params_of(values)
        return Given(valued_at(spec_of(self), as_mapping(values), getattr(values, "attrs", {}).get("transforms", {})))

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
        """Maximise the likelihood, less the penalty, from many starts.

        starts: how many. By default 25, and up to 200 while the best maximum is rare or new ones keep appearing.
        start: values as for `at`, a `Fit`, or a list of those. Alone, they are the only starts.
        method: "auto" for EM and then quasi-Newton steps, or "em" for plain EM.
        equality: "exact", or Visser's "weighted", "search" or "unweighted".
        tol: the size of the projected gradient to stop at, 1e-5 by default. 0 runs to `max_iter`.
        threads: by default, every core. The result does not depend on it.
        """
        options = Options(starts, seed, method, equality, max_iter, tol, threads, progress)
        found = fit_one(spec_of(self), data_of(panel), options, given_starts(start))
        warn(cautions(found))
        return Fit(found)

    def fit_many(
        self, panels: Any, by: str | Sequence[str] | None = None, *, start: Any = None, **options: Unpack[FitOptions]
    ) -> Fits:
        """Fit each of a list or dict of panels, or each part of one panel split `by` columns, with `fit`'s options."""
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
        return Fits(batch, keys)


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
    """Read a fit that `Fit.save` wrote. It holds none of the data, and is applied to a panel like any other."""
    return Fit(storage.read(path, HMM))
