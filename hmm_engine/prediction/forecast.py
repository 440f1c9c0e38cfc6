"""Predictions past the end of each unit.

A response that later occasions depend on is unknown there, so the forecast carries a weighted list of cases: a
state, and a value for each lagged response. For discrete responses the list is complete and the sum is exact. For
a count or a measurement it follows a quadrature rule, and close values are pooled at their mean.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Indices, Mask
from ..data.future import extend
from ..data.panel import PanelData
from ..engine.rows import transition_probabilities
from ..errors import DataError, Explosion, ModelError
from ..model.encoding import read_responses, source_of
from ..model.formulas.source import Source, missing
from .distributions import ResponseAt
from .on_data import ModelOnData
from .valued import ValuedModel

_BINS_PER_SD = 8
_RUNAWAY = 1e6  # times the largest value seen
_UNITS_AT_ONCE = 20_000  # divided by the states, and by far more where values are pooled


class _Cases(NamedTuple):
    unit: Indices
    state: Indices
    weight: Array
    lags: Array  # (cases, lagged responses)

    def take(self, chosen: Any) -> "_Cases":
        return _Cases(*(each[chosen] for each in self))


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
        columns = _Carrier(on_data, responses, spec.lagged, steps).predictions()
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


class _Carrier:
    def __init__(self, on_data: ModelOnData, responses: list[Array], lagged: list[int], steps: int) -> None:
        self.on_data, self.responses, self.lagged, self.steps = on_data, responses, lagged, steps
        self.structure, self.panel = on_data.structure, on_data.panel
        self.whole = source_of(self.structure.spec, self.structure.coding, self.panel, responses)
        self.pooled = [not self.structure.responses[number].response.discrete for number in lagged]
        known = np.flatnonzero(np.all([responses[number] == responses[number] for number in lagged], axis=0))
        self.ends = self.panel.bounds[1:]
        # Each unit's cases begin just after the last occasion at which every lagged response is known.
        self.origins = np.maximum(np.r_[-1, known][known.searchsorted(self.ends)] + 1, self.panel.bounds[:-1])

    def predictions(self) -> dict[str, Array]:
        blocks, n = self.structure.responses, self.panel.n_units
        totals = [np.zeros((n * self.steps, max(len(block.levels), 1))) for block in blocks]
        size = max(_UNITS_AT_ONCE // self.structure.k // (200 if any(self.pooled) else 1), 1)
        for first in range(0, n, size):
            for cases, rows, distributions in self._walk(np.arange(first, min(first + size, n))):
                ahead = rows - self.ends[cases.unit] + self.steps
                for total, distribution in zip(totals, distributions):
                    weighted = cases.weight[:, None] * distribution.expectation()
                    np.add.at(total, (cases.unit * self.steps + ahead)[ahead >= 0], weighted[ahead >= 0])
        columns: dict[str, Array] = {}
        for block, total in zip(blocks, totals):
            columns |= block.response.predicted(total, block.levels)
        return columns

    def _walk(self, units: Indices) -> Iterator[tuple[_Cases, Indices, list[ResponseAt]]]:
        k, origins = self.structure.k, self.origins[units]
        before = np.column_stack([self.responses[number][origins - 1] for number in self.lagged])
        before[origins == self.panel.bounds[units]] = np.nan
        cases = _Cases(
            np.repeat(units, k),
            np.tile(np.arange(k), len(units)),
            self.on_data.priors[origins].ravel(),
            np.repeat(before, k, axis=0),
        )
        for step in range((self.ends[units] - origins).max()):
            cases = cases.take(self.origins[cases.unit] + step < self.ends[cases.unit])
            if step:
                self._refuse_runaway_spreads(cases, step)
                cases = self._moved(cases, step)
            rows = self.origins[cases.unit] + step
            distributions = list(self._distributions(cases, rows))
            yield cases, rows, distributions
            cases = self._emitted(cases, rows, distributions)

    def _refuse_runaway_spreads(self, cases: _Cases, step: int) -> None:
        """A spread that grows exponentially with its response's lag soon leaves the response without a mean."""
        for number, lags in zip(self.lagged, cases.lags.T):
            block, y = self.structure.responses[number], self.responses[number]
            if len(block.response.linked) > 1 and np.isfinite(y).any():
                sizes = np.bincount(cases.unit, cases.weight * np.abs(np.nan_to_num(lags)))
                if sizes.max(initial=0) > _RUNAWAY * np.nanmax(np.abs(y)):
                    raise Explosion(
                        f"{block.title} has no mean {step + 1} steps past its last value, as its spread grows without "
                        "bound with its lag. Forecast fewer steps, or let the spread depend on a logarithm of the lag."
                    )

    def _source(self, cases: _Cases, rows: Indices) -> Source:
        blocks = [self.structure.responses[number] for number in self.lagged]
        previous = {
            each.title: each.response.as_covariate(lags, each.levels) for each, lags in zip(blocks, cases.lags.T)
        }
        return self.whole.at(rows, previous)

    def _moved(self, cases: _Cases, step: int) -> _Cases:
        structure, k, rows = self.structure, self.structure.k, self.origins[cases.unit] + step
        cells = self.on_data.sample.cells[:1, rows]
        if design := structure.coding.transition:
            cells = np.vstack([np.zeros(len(rows)), design.build(self._source(cases, rows))[1]])
        matrices = np.broadcast_to(transition_probabilities(structure, self.on_data.thetas, cells), (len(rows), k, k))
        weights = cases.weight[:, None] * matrices[np.arange(len(rows)), cases.state]
        cases = cases.take(np.repeat(np.arange(len(rows)), k))
        return self._merged(cases._replace(state=np.tile(np.arange(k), len(rows)), weight=weights.ravel()))

    def _distributions(self, cases: _Cases, rows: Indices) -> Iterator[ResponseAt]:
        source, blank = self._source(cases, rows).for_responses(), np.zeros(len(rows))
        for block, designs in zip(self.structure.responses, self.structure.coding.designs):
            extras = block.response.extras(source, blank, np.ones(len(rows), bool))
            columns = np.vstack([blank, *(design.build(source)[1] for design in designs), extras])
            yield ResponseAt(block, self.on_data.thetas, columns, states=cases.state)

    def _emitted(self, cases: _Cases, rows: Indices, distributions: list[ResponseAt]) -> _Cases:
        """Weigh the cases by what is observed at the rows, and branch them over each lagged response that is not."""
        weight = cases.weight
        for y, distribution in zip(self.responses, distributions):
            weight = weight * np.where(y[rows] == y[rows], distribution.density(np.nan_to_num(y[rows])), 1.0)
        parents, lags = np.arange(len(rows)), np.zeros((len(rows), 0))
        for number in self.lagged:
            values, shares = (each[parents] for each in np.broadcast_arrays(*distributions[number].outcomes()))
            seen = self.responses[number][rows[parents], None]
            values, shares = np.where(seen == seen, seen, values), np.where(seen == seen, 1 / shares.shape[1], shares)
            width = shares.shape[1]
            parents, weight = np.repeat(parents, width), (weight[:, None] * shares).ravel()
            lags = np.c_[np.repeat(lags, width, axis=0), values.ravel()]
        cases = cases.take(parents)._replace(weight=weight, lags=lags)
        return self._merged(cases._replace(weight=weight / np.bincount(cases.unit, weight)[cases.unit]))

    def _merged(self, cases: _Cases) -> _Cases:
        cases = cases.take(~(cases.weight <= 1e-17))
        keys = [cases.unit, cases.state]
        for lags, pooled in zip(cases.lags.T, self.pooled):
            if pooled:
                lags = lags - np.bincount(cases.unit, cases.weight * lags)[cases.unit]
                sd = np.sqrt(np.bincount(cases.unit, cases.weight * lags**2))[cases.unit]
                lags = np.round(_BINS_PER_SD * lags / np.maximum(sd, 1e-300))
            keys.append(np.nan_to_num(lags).astype(np.int64))
        which = pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup().to_numpy()
        weight, first = np.bincount(which, cases.weight), np.unique(which, return_index=True)[1]
        merged = cases.take(first)._replace(weight=weight)
        for place in np.flatnonzero(self.pooled):
            merged.lags[:, place] = np.bincount(which, cases.weight * cases.lags[:, place]) / weight
        return merged
