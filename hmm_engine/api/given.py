"""A model with values for its parameters: what `HMM.at` returns, and what every `Fit` is too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import one_of, whole_number
from ..data.panel import PanelData
from ..data.pieces import copies
from ..errors import DataError, ModelError
from ..model.structure import Structure
from ..model.values import as_mapping
from ..prediction.forecast import default_steps, forecast
from ..prediction.on_data import ModelOnData
from ..prediction.simulation import simulate
from ..prediction.valued import ValuedModel
from .display import picture
from .panel import Panel, data_of, panel_of
from .values import Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Given(Values):
    """A model with values for its parameters, to simulate from or to apply to data.

    `HMM.at` returns one, and every `Fit` is one too. Its tables by occasion are indexed by unit and time. They
    include skipped occasions, and leave out those that are conditioned on.

    Attributes
    ----------
    model : HMM
        The model.
    params : pandas.Series
        The values, by name.
    initial, transition : numpy.ndarray
        The probabilities of the chain.

    Examples
    --------
    >>> values = {"initial": [1, 0], "transition": [[0.9, 0.1], [0.2, 0.8]], "y": [[0.9, 0.1], [0.1, 0.9]]}
    >>> given = he.HMM(he.Categorical("y"), states=2).at(values)
    >>> given.decode(he.Panel({"y": [0, 0, 1, 1, 1]})).tolist()
    [0, 0, 1, 1, 1]
    """

    if TYPE_CHECKING:
        _PLOTS: ClassVar[tuple[str, ...]]
    _PLOTS = ("transition", "states", "paths", "response")

    def at(self, values: Any) -> Given:
        """Change some values, under the same levels and transforms.

        Parameters
        ----------
        values : dict, pandas.Series or Fit
            As for `HMM.at`. What is not given stays, and the rest of a row of probabilities keeps its proportions.

        Returns
        -------
        Given
            A new one.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.at({"transition[0,0]": 0.75}).transition[0]
        array([0.75, 0.25])
        """
        return given_of(self._valued.changed(as_mapping(params_of(values))))

    def score(self, panel: Panel) -> float:
        """Compute the log-likelihood of a panel.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        float
            Never penalised, and -inf for impossible data.
        """
        return ModelOnData.of(self._complete, data_of(panel)).loglik()

    def filter(self, panel: Panel) -> pd.DataFrame:
        """Compute the probability of each state, given the responses so far.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.DataFrame
            A row for each occasion and a column for each state, as in `smooth`.
        """
        return self._probabilities(panel, smoothed=False)

    def smooth(self, panel: Panel) -> pd.DataFrame:
        """Compute the probability of each state, given all the unit's responses.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.DataFrame
            A row for each occasion and a column for each state. If classes have their own responses, the columns are
            each class and state.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.smooth(fit.panel).shape
        (1000, 2)
        """
        return self._probabilities(panel, smoothed=True)

    def _probabilities(self, panel: Panel, smoothed: bool) -> pd.DataFrame:
        on_data = ModelOnData.of(self._complete, data_of(panel))
        on_data.refuse_impossible()
        found = on_data.where_possible(on_data.probabilities(smoothed))
        if on_data.structure.membership and not on_data.structure.spec.own_responses:
            found = found.reshape(len(found), -1, self.model.states).sum(axis=1)
        return _by_occasion(on_data, found, state_index(on_data.structure))

    def membership(self, panel: Panel) -> pd.DataFrame:
        """Compute the probability of each class, given all the unit's responses.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.DataFrame
            A row for each unit and a column for each class.

        Examples
        --------
        >>> union = he.datasets.union()
        >>> fit = he.HMM(he.Logit("union"), states=1, classes=he.Classes(2, responses="own")).fit(union)
        >>> fit.membership(union).mean().round(2).tolist()
        [0.73, 0.27]
        """
        on_data = ModelOnData.of(self._complete, data_of(panel))
        on_data.refuse_impossible()
        found = on_data.membership()
        return pd.DataFrame(found, on_data.panel.units, pd.RangeIndex(found.shape[1], name="class"))

    def decode(self, panel: Panel) -> pd.Series | pd.DataFrame:
        """Find each unit's most probable path of states (Viterbi), jointly with its class if there are any.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            The state at each occasion. ``frame.join(path, on=[id, time])`` adds it to your table. If classes have their
            own responses, it is a table of the `class` and the `state` in it.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.panel.to_frame().join(fit.decode(fit.panel), on=["id", "t"]).columns.tolist()
        ['id', 't', 'y', 'state']
        """
        on_data = ModelOnData.of(self._complete, data_of(panel))
        on_data.refuse_impossible()
        path = _by_occasion(on_data, on_data.path(), ["class", "state"])
        kind = "Int64" if path["state"].hasnans else "int64"
        return (path if state_index(on_data.structure).nlevels > 1 else path["state"]).astype(kind)

    def fitted(self, panel: Panel) -> pd.DataFrame:
        """Compute the expected response in each state.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.DataFrame
            A row for each occasion and a column for each state. Several responses, or text levels, add a level of
            columns.
        """
        on_data = ModelOnData.of(self._complete, data_of(panel))
        states = state_index(on_data.structure)
        found = {
            name: _by_occasion(on_data, each[:, : len(states)], states) for name, each in on_data.expectations().items()
        }
        return pd.concat(found, axis=1, names=["response"]) if len(found) > 1 else found.popitem()[1]

    def predict(self, panel: Panel) -> pd.DataFrame:
        """Predict each response from the earlier ones.

        Parameters
        ----------
        panel : Panel
            The data, with the model's responses and covariates.

        Returns
        -------
        pandas.DataFrame
            A row for each occasion, with each response's mean, its event's probability, or a column `y[level]` for
            each level.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.predict(fit.panel).columns.tolist()
        ['y[1]', 'y[2]', 'y[3]']
        """
        on_data = ModelOnData.of(self._complete, data_of(panel))
        found = on_data.predictions()
        return _by_occasion(on_data, np.column_stack(list(found.values())), list(found))

    def forecast(self, panel: Panel, steps: int | None = None, future: Any = None) -> pd.DataFrame:
        """Predict the responses past each unit's end.

        Parameters
        ----------
        panel : Panel
            The data so far.
        steps : int, optional
            The number of occasions ahead. By default 1 or, in continuous time, as many as `future` has for each unit.
        future : table, dict or Panel, optional
            The ids, times and covariates of those occasions. A column that is constant within units is carried
            forward without it. In continuous time it has all their times, or else each is one unit of time on.

        Returns
        -------
        pandas.DataFrame
            As from `predict`, for those occasions. A unit without responses gets NaN where one would be needed.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> len(fit.forecast(fit.panel, steps=3))
        3
        """
        data = data_of(panel)
        future = data_of(future) if isinstance(future, Panel) else future
        steps = default_steps(self._complete, data, future) if steps is None else steps
        extended, rows, columns = forecast(self._complete, data, whole_number("steps", steps, 1), future)
        return pd.DataFrame(columns, extended.index(rows))

    def simulate(
        self,
        units: int | None = None,
        length: Any = None,
        *,
        like: Panel | None = None,
        seed: int | np.random.Generator | None = None,
        state_column: str = "state",
    ) -> Panel:
        """Draw a panel, either of a given size or like another.

        Parameters
        ----------
        units : int, optional
            The number of units. By default, one for each length.
        length : int or list of int, optional
            The number of occasions: one for all units, or one for each. Needed without `like`.
        like : Panel, optional
            Gives the covariates, lengths, missing cells and conditioned values, in place of `units` and `length`.
            Its weighted units become independent copies, told apart by a new id column.
        seed : int or numpy.random.Generator, optional
            By default each call draws afresh.
        state_column : str, default "state"
            The name of the column that gets the true path. Classes go to `class`, or to any other name plus `_class`.

        Returns
        -------
        Panel
            With the responses and the true path.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> fit.simulate(units=10, length=20, seed=1)
        <Panel: 10 units, 200 occasions, step 1; columns id, t, y, state>
        """
        if (like is None) == (length is None) or (like is not None and units is not None):
            raise ModelError("Give either units= and length=, or like= a panel.")
        if like is None:
            data = PanelData.blank(np.size(length) if units is None else units, length)
            if lacking := sorted(self._valued.structure.spec.covariates - set(data.columns)):
                raise ModelError(
                    f"The model needs the covariates {', '.join(lacking)}. Give like= a panel that has them."
                )
        elif not isinstance(like, Panel):
            raise DataError(f"like= must be a Panel, not a {type(like).__name__}.")
        else:
            data = data_of(like)
            data = self._valued.structure.coding.aligned(data if data.weight is None else copies(data, 1))
        uniforms = np.random.default_rng(seed).random((1 + len(self._valued.structure.responses), data.n_occasions))
        return panel_of(simulate(self._valued, data, uniforms, state_column))

    def plot(self, kind: str = "transition", *arguments: Any, **options: Any) -> Axes:
        """Draw one of the pictures in `hmm_engine.plots`. It needs matplotlib.

        Parameters
        ----------
        kind : str, default "transition"
            "transition", "states", "paths" or "response". A fit also has "coefficients", "starts" and "profile".
        *arguments, **options
            For the function of that name in `hmm_engine.plots`, such as `panel` and `ax`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return picture(one_of("kind", kind, self._PLOTS))(self, *arguments, **options)


def given_of(valued: ValuedModel) -> Given:
    """What users get for a model with values."""
    return Given._holding(_valued=valued)


def valued_of(given: Given) -> Any:
    """What a model with values holds, or a fit, for the layers beside this one."""
    return given._valued


def params_of(values: Any) -> Any:
    """A fit, or a model with values, stands for its parameters."""
    return values.params if isinstance(values, Given) else values


def state_index(structure: Structure) -> pd.Index:
    """States that mean the same in every class are only numbered."""
    if structure.membership and structure.spec.own_responses:
        return pd.MultiIndex.from_arrays(structure.hidden, names=["class", "state"])
    return pd.RangeIndex(structure.k, name="state")


def _by_occasion(on_data: ModelOnData, values: Array, columns: Any) -> pd.DataFrame:
    rows = on_data.sample.rows if len(on_data.sample.conditioned) else None
    return pd.DataFrame(values if rows is None else values[rows], on_data.panel.index(rows), columns)
