"""A panel as the model sees it: columns of floats, cut into the sequences over which the chain runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..checks import listed
from ..data.grid import ranges
from ..data.panel import PanelData
from ..errors import DataError
from .chains.columns import chain_columns, entry_columns, membership_columns, refuse_unsuited_times, transition_columns
from .coding import Coding
from .formulas.source import Source
from .known import read_known
from .restarts import start_columns, with_starts
from .spec import Spec

NOTHING_TO_FIT = "There is no response to fit: each is missing, lacks a covariate, or only supplies a lag."


@dataclass(frozen=True, eq=False)
class Sample:
    """`cells` holds the blocks' columns in the order transition, responses, known states.

    A unit is one sequence, or several if its chain restarts. Occasions that are conditioned on lie between them,
    unless their state is known.
    """

    cells: Array  # (columns, occasions)
    heads: Array  # (columns, sequences) the columns of the initial blocks, and then those of the classes
    before: Array  # (conditions, sequences) see `restarts`
    sources: Indices  # (sequences) the first occasion
    lengths: Indices
    spans: Indices  # (sequences) the length up to the last occasion that says anything; the rest needs no fitting
    units: Indices  # (sequences)
    scored: Indices  # (sequences) the number of occasions with a response
    left_out: Indices  # occasions at which a response is lost for want of a covariate
    conditioned: Indices  # occasions whose responses only supply a lag

    @cached_property
    def rows(self) -> Indices:
        """The occasions in sequences."""
        return ranges(self.sources, self.lengths)

    def rows_of(self, sequences: Indices) -> Indices:
        return ranges(self.sources[sequences], self.lengths[sequences])

    def moves(self) -> tuple[Indices, Indices]:
        """The occasions that the fitted chain moves into, and their sequences."""
        counts = np.maximum(self.spans - 1, 0)
        return ranges(self.sources + 1, counts), np.repeat(np.arange(len(counts)), counts)


def read_responses(spec: Spec, coding: Coding, panel: PanelData) -> tuple[Coding, list[Array]]:
    pairs = zip(spec.responses, coding.levels)
    levels = tuple(response.completed_levels(known, panel) for response, known in pairs)
    return replace(coding, levels=levels), [response.read(panel, own) for response, own in zip(spec.responses, levels)]


def source_of(spec: Spec, coding: Coding, panel: PanelData, responses: Sequence[Array]) -> Source:
    lagged = zip(spec.responses, responses, coding.levels)
    columns = {f.column: f.as_covariate(y, levels) for f, y, levels in lagged if f.column in spec.columns_read}
    return Source(panel, columns, by_unit=not coding.format_1)


def encode(
    spec: Spec, coding: Coding, panel: PanelData, fitting: bool, responses: Sequence[Array] | None = None
) -> tuple[Coding, Sample]:
    """Read a panel, learning whatever the coding lacks. `responses` stand in for the panel's own.

    Unless `fitting`, sequences without any response get a way to start too, and known states are optional.
    """
    refuse_unsuited_times(spec, panel)
    if responses is None:
        coding, responses = read_responses(spec, coding, panel)
    source = source_of(spec, coding, panel, responses)
    breaks = conditioned = _conditioned(spec, source, responses)
    coding, columns, scored, left_out = _response_columns(spec, coding, source.for_responses(), responses, conditioned)
    informative, known = scored, None
    if spec.known_states is not None:
        coding, known = read_known(spec, coding, panel, fitting)
        columns.append(known)
        if not coding.format_1:
            breaks = conditioned & np.isnan(known)  # the chain runs on through a state that is known
        used = (known == known) & ~breaks
        informative = scored | used
        coding = replace(coding, known=tuple(sorted({*coding.known, *map(int, np.unique(known[used & (known >= 0)]))})))
    sources, lengths, units = _sequences(panel.bounds, breaks)
    spans, counts = _spans(informative, sources, lengths), _counts(scored, sources)
    # Not by a dot product: that would wake BLAS's threads, which then spin on the cores that the search needs.
    if fitting and not (panel.weights[units] * counts).any():
        raise DataError(NOTHING_TO_FIT)
    if spec.transition != "constant" and not spec.durations:
        needed = np.zeros(source.size, bool)
        needed[ranges(sources, spans)] = True
        needed[sources] = False
        coding, moves = transition_columns(spec, coding, source, needed, fitting)
        columns = [*moves, *(entry_columns(spec, coding, needed, informative, known) if spec.exact else ()), *columns]
    before = np.empty((len(spec.conditions), len(sources)))
    for row, (number, back, _) in zip(before, spec.conditions):
        row[:] = np.where(sources - back >= panel.bounds[units], responses[number][(sources - back).clip(0)], np.nan)
    weights = panel.weights[units] * (spans > 0) if fitting else np.ones(len(sources))
    coding, heads = _heads(spec, coding, source.at(sources), before, spans > 0, weights)
    if spec.n_classes > 1:
        coding, classes = membership_columns(coding, source, units, spans > 0)
        heads = np.vstack([heads, classes])
    cells = np.array(columns) if len(columns) > 1 else np.ascontiguousarray(columns[0])[None]
    sample = Sample(cells, heads, before, sources, lengths, spans, units, counts, left_out, np.flatnonzero(conditioned))
    return replace(coding, step=panel.step if coding.step is None and fitting else coding.step), sample


def _conditioned(spec: Spec, source: Source, responses: Sequence[Array]) -> Mask:
    """The occasions at which a response is observed, and one of its own lags is not."""
    result = np.zeros(source.size, bool)
    for number in spec.self_lagged:
        response, y = spec.responses[number], responses[number]
        unknown = np.zeros(source.size, bool)
        for back in spec.lags_of(response.column, response.formulas):
            unknown |= np.roll(np.isnan(y), back) & (source.positions >= back)
        for position in {place for formula in response.formulas for place in formula.unfilled(response.column)}:
            unknown |= source.positions == position
        result |= unknown & (y == y)
    return result


def _response_columns(
    spec: Spec, coding: Coding, source: Source, responses: Sequence[Array], conditioned: Mask
) -> tuple[Coding, list[Array], Mask, Indices]:
    columns, designs = [], []
    scored, left_out = np.zeros(source.size, bool), np.zeros(source.size, bool)
    for response, y, own in zip(spec.responses, responses, coding.designs):
        needed = (y == y) & ~conditioned
        learnt, matrices = zip(*(design.build(source, needed, response.references) for design in own))
        others: list[Any] = [matrix for matrix in (*matrices, response.extras(source, y, needed)) if len(matrix)]
        lost = np.zeros(source.size, bool)
        for matrix in others:
            lost |= needed & np.isnan(matrix[0])
        columns.append(np.where(lost | conditioned, np.nan, y) if lost.any() or conditioned.any() else y)
        columns += [column for matrix in others for column in matrix]
        scored, left_out = scored | needed & ~lost, left_out | lost
        designs.append(learnt)
    return replace(coding, designs=tuple(designs)), columns, scored, np.flatnonzero(left_out)


def _sequences(bounds: Indices, breaks: Mask) -> tuple[Indices, Indices, Indices]:
    """The first occasion, the length and the unit of each run of occasions between the breaks."""
    if not breaks.any():
        return bounds[:-1].copy(), np.diff(bounds), np.arange(len(bounds) - 1)
    opens, closes = np.roll(breaks, 1), np.roll(breaks, -1)
    opens[bounds[:-1]] = closes[bounds[1:] - 1] = True
    sources, lasts = np.flatnonzero(opens & ~breaks), np.flatnonzero(closes & ~breaks)
    return sources, lasts + 1 - sources, bounds.searchsorted(sources, "right") - 1


def _spans(informative: Mask, sources: Indices, lengths: Indices) -> Indices:
    if informative[sources + lengths - 1].all():
        return lengths
    rows = np.r_[-1, np.flatnonzero(informative)]
    return np.maximum(rows[rows.searchsorted(sources + lengths) - 1] + 1 - sources, 0)


def _counts(scored: Mask, sources: Indices) -> Indices:
    return (
        np.diff(np.append(sources, len(scored))) if scored.all() else np.add.reduceat(scored, sources, dtype=np.int64)
    )


def _heads(
    spec: Spec, coding: Coding, source: Source, before: Array, needed: Mask, weights: Array
) -> tuple[Coding, Array]:
    stated = np.zeros((0, source.size))
    if coding.initial is not None:
        design, stated = chain_columns(coding.initial, source, needed, "initial")
        coding = replace(coding, initial=design)
    coding = with_starts(spec, coding, before, stated, weights)
    heads = start_columns(spec, coding, before, stated)
    if coding.corrections and (lacking := np.isnan(heads[0]) & needed & (weights > 0)).any():
        raise DataError(
            f"The initial probabilities need {listed(coding.corrections)}, which is missing at "
            f"{source.where(int(lacking.argmax()))}. Start the unit at its first occasion with every response."
        )
    return coding, heads
