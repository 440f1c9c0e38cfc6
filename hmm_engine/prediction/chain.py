"""The initial and transition probabilities at given values of their covariates."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..data.columns import Factor, level_name
from ..data.frames import to_frame
from ..data.panel import PanelData
from ..engine.rows import initial_probabilities, transition_probabilities
from ..errors import DataError, ModelError
from ..model.coding import Coding
from ..model.formulas.design import Design
from ..model.formulas.source import Column, Source
from ..model.formulas.syntax import lag_name
from ..model.restarts import start_columns, with_starts
from .valued import ValuedModel


def initial_at(valued: ValuedModel, table: PanelData) -> Array:
    """(rows, k) or (rows, classes, k). A response that is conditioned on is read from its column, or `lag(y)`."""
    spec, coding = valued.structure.spec, valued.structure.coding
    before = np.full((len(spec.conditions), table.n_occasions), np.nan)
    for row, condition in zip(before, spec.conditions):
        if spec.initial == "auto" or coding.corrections:
            needed = any(name.startswith(condition.lag) for name in coding.corrections or ())
            row[:] = _response(valued, condition.number, condition.back, table, needed)
    stated = np.zeros((0, table.n_occasions)) if coding.initial is None else _columns(valued, coding.initial, table)
    coding = with_starts(spec, coding, before, stated, np.ones(table.n_occasions))
    structure, theta = valued.under(coding)
    heads, classes = start_columns(spec, coding, before, stated), zip(structure.components, structure.places)
    return structure.by_class([initial_probabilities(own, theta[None, places], heads) for own, places in classes], 1)


def transition_at(valued: ValuedModel, table: PanelData, elapsed: Array | None) -> Array:
    """(rows, k, k) or (rows, classes, k, k). By time, the table needs one column of the times."""
    structure, coding = valued.structure, valued.structure.coding
    if elapsed is not None and not structure.spec.rates:
        raise ModelError("elapsed= is for Rates. This chain moves one occasion at a time.")
    if coding.transition is None and not coding.times:
        return np.repeat(valued.transition[None], table.n_occasions, axis=0)
    columns = _times(coding, table) if coding.transition is None else _columns(valued, coding.transition, table)
    if structure.spec.rates:
        gaps = np.ones(1) if elapsed is None else elapsed
        if (
            gaps.ndim != 1
            or not ((gaps >= 0) & (gaps < np.inf)).all()
            or {len(gaps), table.n_occasions} - {1, max(len(gaps), table.n_occasions)}
        ):
            raise ModelError("elapsed= is a time of 0 or more, or one for each row.")
        columns = columns + np.eye(len(columns), 1) * gaps
    classes = zip(structure.components, structure.places)
    return structure.by_class(
        [transition_probabilities(own, valued.theta[None, places], columns) for own, places in classes], 1
    )


def _times(coding: Coding, table: PanelData) -> Array:
    names, frame = list(map(level_name, coding.times)), to_frame(table)
    cases = [pd.Index(names).get_indexer(frame[column].map(level_name)) for column in frame]
    if len(fitting := [each for each in cases if each.min() >= 0]) != 1:
        raise DataError(f"Give one column that holds times from {names[0]} to {names[-1]}, and no other that does.")
    return fitting[0][None].astype(float)


def _response(valued: ValuedModel, number: int, back: int, table: PanelData, needed: bool) -> Array:
    response, levels = valued.structure.spec.responses[number], valued.structure.coding.levels[number]
    names = [lag_name(response.column, back), *[response.column] * (back == 1)]
    for name in names:
        if name in table.columns:
            column = table.factor(name) if response.discrete else table.column(name)
            if response.family.outcome == "binary" and isinstance(column, Factor) and set(column.levels) <= {0, 1}:
                return column.numbers()  # the event itself, as the lag has it
            return response.read(PanelData.blank(table.n_occasions, 1).with_columns({response.column: column}), levels)
    if needed:
        raise DataError(f"The table needs a column {' or '.join(map(repr, names))} with the previous response.")
    return np.full(table.n_occasions, np.nan)


def _columns(valued: ValuedModel, design: Design, table: PanelData) -> Array:
    """Rows stand alone, so a lag is read from the column `lag(x)` or, without one, `x`."""
    spec, previous = valued.structure.spec, dict[tuple[str, int], Column]()
    numbers = {response.column: number for number, response in enumerate(spec.responses)}
    for name, back in design.formula.reads():
        if back and name in numbers:
            values = _response(valued, numbers[name], back, table, needed=True)
            previous[name, back] = spec.responses[numbers[name]].as_covariate(
                values, valued.structure.coding.levels[numbers[name]]
            )
        elif back:
            previous[name, back] = table.column(lag_name(name, back) if lag_name(name, back) in table.columns else name)
    source = Source(table, {}, None, previous, alone=True)
    return np.vstack([np.zeros(table.n_occasions), design.build(source)[1]])
