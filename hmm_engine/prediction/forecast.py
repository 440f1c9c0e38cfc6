"""Predictions past the end of each unit."""

from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.frames import to_frame
from ..data.future import extend
from ..data.panel import PanelData
from ..data.storage import series_of
from ..errors import DataError, ModelError
from ..model.encoding import read_responses
from ..model.formulas.source import missing
from .carrying import Carrier
from .on_data import ModelOnData
from .valued import ValuedModel


def default_steps(valued: ValuedModel, panel: PanelData, future: Any) -> int:
    """In continuous time there is no next occasion but those that are asked for."""
    if future is None or not valued.structure.spec.rates:
        return 1
    rows = (
        len(to_frame(future)) if isinstance(future, PanelData) else max(map(len, series_of(future).values()), default=0)
    )
    return max(-(-rows // panel.n_units), 1)


def forecast(
    valued: ValuedModel, panel: PanelData, steps: int, future: Any
) -> tuple[PanelData, Indices, dict[str, Array]]:
    """The extended panel, the rows that are forecast, and the predictions there.

    A unit without responses gets NaN where its forecast would need one of them, or a covariate that it lacks.
    """
    spec, coding = valued.structure.spec, valued.structure.coding
    panel = coding.aligned(panel)
    silent = _silent_units(valued, panel)
    if spec.transition == "by_time" and coding.times:
        _refuse_beyond_times(valued, extend(panel, steps, future if coding.step == "row" else None))
    panel = extend(panel, steps, future, silent)
    rows = (panel.bounds[1:, None] - steps + np.arange(steps)).ravel()
    coding, responses = read_responses(spec, coding, panel)
    responses = [y.copy() for y in responses]
    for y in responses:
        y[rows] = np.nan  # whatever `future` holds
    panel = panel.with_columns(
        {f.column: f.write(y, own) for f, y, own in zip(spec.responses, responses, coding.levels)}
    )
    on_data = ModelOnData.of(valued, panel)
    on_data.refuse_impossible()
    if spec.lagged:
        carrier = Carrier(on_data, responses, steps)
        columns, silent = carrier.predictions(), silent | carrier.too_short
    else:
        columns = {name: values[rows] for name, values in on_data.predictions().items()}
    for name, values in columns.items():
        if (lacking := np.isnan(values) & np.repeat(~on_data.impossible & ~silent, steps)).any():
            read = sorted(spec.covariates)
            absent = [name for name in read if missing(panel.column(name))[rows].any()]
            covariates = ", ".join(absent or read)
            raise DataError(
                f"{name} cannot be forecast at {panel.where(rows[lacking.argmax()])}: a covariate is missing "
                f"there or on the way. Give {covariates} in future=."
            )
    return panel, rows, columns


def _silent_units(valued: ValuedModel, panel: PanelData) -> Mask:
    """Those that have no response at all, or no value of a response whose lag is needed."""
    spec = valued.structure.spec
    responses = read_responses(spec, valued.structure.coding, panel)[1]
    never = np.array([~np.logical_or.reduceat(y == y, panel.bounds[:-1]) for y in responses])
    silent: Mask = np.all(never, axis=0) | np.any(never[spec.lagged], axis=0)
    if silent.all() and spec.covariates:  # then the message on covariates says more than NaN would
        return np.zeros(panel.n_units, bool)
    return silent


def _refuse_beyond_times(valued: ValuedModel, longer: PanelData) -> None:
    if longer.time is None and valued.structure.coding.step == "row":
        raise ModelError("The transitions are by time, so with step='row' the times ahead must be given in future=.")
    times = longer.times()
    last = times.levels[times.codes[longer.bounds[1:] - 1].max()]
    if last not in valued.structure.coding.times:
        raise ModelError(f"The transitions are by time, and the model has none into time {last}.")
