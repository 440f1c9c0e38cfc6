"""The parameters of a model with values, before it meets any responses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import listed
from ..data.panel import PanelData
from ..errors import ModelError
from ..prediction import chain
from ..prediction.valued import ValuedModel
from .display import Summary
from .held import Held
from .panel import Panel


class Values(Held):
    """The part of `Given` that reports its parameters and its chain."""

    if TYPE_CHECKING:
        _valued: ValuedModel

    @property
    def model(self) -> Any:
        """The `HMM` that these values belong to."""
        return self._valued.structure.spec.model

    @property
    def params(self) -> pd.Series:
        """The parameters, as a Series by name. Its `attrs` carry what transforms learnt."""
        index = pd.Index(self._valued.structure.names, name="parameter")
        params = pd.Series(self._valued.theta, index, name="estimate", copy=True)
        if transforms := self._valued.transforms:
            params.attrs["transforms"] = transforms
        return params

    @property
    def _complete(self) -> ValuedModel:
        """The setting, if it can be applied to data without learning from them."""
        if unlearnt := [name for name, state in self._valued.transforms.items() if state is None]:
            raise ModelError(
                f"These values do not say what {listed(unlearnt)} learnt from data, and learning it afresh would "
                "change their meaning. Use fit.at(values), or make the transformed variable a column."
            )
        return self._valued

    @property
    def initial(self) -> Array:
        """The k probabilities of the first state, averaged over the fitted data where they vary.

        Where they depend on covariates and nothing was fitted, use `initial_at`. Classes add a first axis, with NaN for
        the states that one lacks.
        """
        return self._valued.initial.copy()

    @property
    def transition(self) -> Array:
        """The k × k probabilities of moving from the row's state to the column's.

        Where they vary, each row is its mean over the time that the fitted data spend in its state. Where they
        depend on covariates and nothing was fitted, use `transition_at`. Under `Rates` they are over one unit of time,
        and under `Durations` given that a stay ends. Classes add a first axis, as in `initial`.
        """
        return self._valued.transition.copy()

    def initial_at(self, frame: Any) -> Array:
        """Compute the initial probabilities at each row of a table.

        Parameters
        ----------
        frame : table, dict or Panel
            The covariates, and any response that is conditioned on. A lag is read from a column `lag(x)` or else `x`.

        Returns
        -------
        numpy.ndarray
            (rows, k), or (rows, classes, k).
        """
        return chain.initial_at(self._complete, _as_rows(frame))

    def transition_at(self, frame: Any = None, *, elapsed: Any = None) -> Array:
        """Compute the transition matrix at each row of a table.

        Parameters
        ----------
        frame : table, dict or Panel, optional
            The covariates or, under "by_time", one column of times. A lag is read as in `initial_at`. By default there
            is one row, without any.
        elapsed : float or list of float, optional
            Under `Rates`, the time that passes at those covariates: one for all rows, or one for each. By default 1.

        Returns
        -------
        numpy.ndarray
            (rows, k, k), from the second axis's state to the third's; or (rows, classes, k, k).

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("union"), states=2, transition="~ married").fit(he.datasets.union())
        >>> fit.transition_at({"married": [0, 1]}).shape
        (2, 2, 2)
        """
        try:
            gaps = None if elapsed is None else np.array(elapsed, ndmin=1).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise ModelError(
                f"elapsed= is a number or a list of them, in days for dates, not {elapsed!r:.60}."
            ) from None
        return chain.transition_at(self._complete, PanelData.blank(1, 1) if frame is None else _as_rows(frame), gaps)

    def summary(self) -> Summary:
        """Show the model and its values.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        return Summary.of((repr(self.model), self.params.to_frame("value")))


def _as_rows(frame: Any) -> PanelData:
    return PanelData.from_table(frame.to_frame() if isinstance(frame, Panel) else frame)
