"""A model with values for its parameters: what `HMM.at` returns, and what every `Fit` is too."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import listed, one_of, whole_number
from ..data.panel import PanelData
from ..data.pieces import copies
from ..errors import DataError, ModelError
from ..model.values import as_mapping
from ..prediction import chain
from ..prediction.forecast import forecast
from ..prediction.on_data import ModelOnData
from ..prediction.simulation import simulate
from ..prediction.valued import ValuedModel
from .display import Shown, Summary, picture
from .panel import Panel, data_of, panel_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Given(Shown):
    """Tables by occasion are indexed by unit and time. They have skipped occasions, not those conditioned on."""

    _valued: ValuedModel
    _PLOTS: ClassVar[tuple[str, ...]] = ("transition", "states", "paths", "response")

    @property
    def model(self) -> Any:
        return self._valued.structure.spec.model

    @property
    def params(self) -> pd.Series:
        index = pd.Index(self._valued.structure.names, name="parameter")
        params = pd.Series(self._valued.theta, index, name="estimate", copy=True)
        if transforms := self._valued.transforms:
            params.attrs["transforms"] = transforms
        return params

    def at(self, values: Any) -> Given:
        """Other values, given as for `HMM.at`, under the same levels and transforms. What is not given stays.

        The rest of a row of probabilities keeps its proportions.
        """
        return Given(self._valued.changed(as_mapping(params_of(values))))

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
        """(k), averaged over the data where it varies."""
        return self._valued.initial.copy()

    @property
    def transition(self) -> Array:
        """(k, k) from the row's state to the column's. Where it varies, each row's mean over the time in its state."""
        return self._valued.transition.copy()

    def initial_at(self, frame: Any) -> Array:
        """(rows, k) at each row of a table of covariates. A lag is read from a column `lag(x)` or else `x`."""
        return chain.initial_at(self._complete, _as_rows(frame))

    def transition_at(self, frame: Any) -> Array:
        """(rows, k, k) at each row of a table of covariates, or of times. A lag is read as in `initial_at`."""
        return chain.transition_at(self._complete, _as_rows(frame))

    def score(self, panel: Panel) -> float:
        """The log-likelihood, never penalised; -inf for impossible data."""
        return ModelOnData.of(self._complete, data_of(panel)).loglik()

    def filter(self, panel: Panel) -> pd.DataFrame:
        """The probability of each state, given the responses so far."""
        return self._probabilities(panel, smoothed=False)

    def smooth(self, panel: Panel) -> pd.DataFrame:
        """The probability of each state, given all the unit's responses."""
        return self._probabilities(panel, smoothed=True)

    def _probabilities(self, panel: Panel, smoothed: bool) -> pd.DataFrame:
        on_data = ModelOnData.of(self._complete, data_of(panel))
        on_data.refuse_impossible()
        found = on_data.where_possible(on_data.probabilities(smoothed))
        return _by_occasion(on_data, found, pd.RangeIndex(self.model.states, name="state"))

    def decode(self, panel: Panel) -> pd.Series:
        """The most probable path of states (Viterbi)."""
        on_data = ModelOnData.of(self._complete, data_of(panel))
        on_data.refuse_impossible()
        path = _by_occasion(on_data, on_data.path()[:, None], ["state"])["state"]
        return path.astype("Int64" if path.hasnans else "int64")

    def fitted(self, panel: Panel) -> pd.DataFrame:
        """The expected response in each state. Several responses, or text levels, add a level of columns."""
        on_data, states = ModelOnData.of(self._complete, data_of(panel)), pd.RangeIndex(self.model.states, name="state")
        found = on_data.expectations()
        columns = (
            states
            if len(found) == 1
            else pd.MultiIndex.from_product([list(found), states], names=["response", "state"])
        )
        return _by_occasion(on_data, np.hstack(list(found.values())), columns)

    def predict(self, panel: Panel) -> pd.DataFrame:
        """Each response given earlier ones: its mean, the event's probability, or a column `y[level]` a level."""
        on_data = ModelOnData.of(self._complete, data_of(panel))
        found = on_data.predictions()
        return _by_occasion(on_data, np.column_stack(list(found.values())), list(found))

    def forecast(self, panel: Panel, steps: int = 1, future: Any = None) -> pd.DataFrame:
        """As `predict`, for `steps` occasions past each unit's end. `future` holds ids, times and covariates."""
        data = data_of(panel)
        future = data_of(future) if isinstance(future, Panel) else future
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
        """Draw a panel, with the true path in `state_column`.

        `like` gives the covariates, lengths, missing cells and conditioned values. Its weighted units become
        independent copies, told apart by a new id column.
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
        uniforms = np.random.default_rng(seed).random((1 + len(self.model.responses), data.n_occasions))
        return panel_of(simulate(self._valued, data, uniforms, state_column))

    def plot(self, kind: str = "transition", *arguments: Any, **options: Any) -> Axes:
        """Draw one of the pictures in `hmm_engine.plots`, which takes the further arguments."""
        return picture(one_of("kind", kind, self._PLOTS))(self, *arguments, **options)

    def summary(self) -> Summary:
        return Summary.of((repr(self.model), self.params.to_frame("value")))


def valued_of(given: Given) -> Any:
    """What a model with values holds, or a fit, for the layers beside this one."""
    return given._valued


def params_of(values: Any) -> Any:
    """A fit, or a model with values, stands for its parameters."""
    return values.params if isinstance(values, Given) else values


def _as_rows(frame: Any) -> PanelData:
    return PanelData.from_table(frame.to_frame() if isinstance(frame, Panel) else frame)


def _by_occasion(on_data: ModelOnData, values: Array, columns: Any) -> pd.DataFrame:
    rows = on_data.sample.rows if len(on_data.sample.conditioned) else None
    return pd.DataFrame(values if rows is None else values[rows], on_data.panel.index(rows), columns)
