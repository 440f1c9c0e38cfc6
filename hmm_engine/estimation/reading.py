"""The first stage of every batch: data sets become samples. Those that would learn the same coding are read as one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, Indices
from ..data.joining import repeated, some_of
from ..data.panel import PanelData
from ..data.pieces import Pieces
from ..engine.datasets import DataSets
from ..engine.problem import Problem
from ..engine.subsets import by_runs
from ..errors import DataError, ModelError
from ..model.coding import Coding
from ..model.encoding import Sample, encode, read_responses
from ..model.feasible import Feasible
from ..model.restarts import start_columns, start_patterns, with_starts
from ..model.shrunk import refuse_idle_terms
from ..model.spec import Spec
from ..model.structure import structure_of

Failures = dict[int, ValueError]  # by position in the batch: the error that fitting the data set alone would raise
_FEW = 8  # data sets, among which one with a bad value is sought one by one and not by halves


@dataclass(frozen=True, eq=False)
class Reading:
    """Data sets of one coding, as runs of one sample's units. Each array has a row for each."""

    problem: Problem
    positions: Indices  # in the batch
    first_units: Indices  # in the sample
    n_units: Indices  # weighted
    conditioned: Indices
    left_out: Indices
    panel_at: Callable[[int], PanelData]  # a data set by its position

    def __len__(self) -> int:
        return len(self.positions)

    def panel(self, number: int) -> PanelData:
        return self.panel_at(int(self.positions[number]))

    def only(self, chosen: Indices) -> Reading:
        arrays = (self.positions, self.first_units, self.n_units, self.conditioned, self.left_out)
        positions, first_units, n_units, conditioned, left_out = (each[chosen] for each in arrays)
        return Reading(self.problem.only(chosen), positions, first_units, n_units, conditioned, left_out, self.panel_at)

    def under(self, spec: Spec) -> Reading:
        return replace(self, problem=self.problem.under(spec))


def read_alike(
    spec: Spec,
    coding: Coding,
    pieces: Pieces,
    threads: int = 1,
    feasible: Feasible | None = None,
    faults: Mapping[int, str] = {},
) -> Reading:
    """The pieces under one coding, which learns from all of them whatever it lacks."""
    coding, sample = encode(spec, coding, pieces.panel, fitting=True)
    return _reading(spec, coding, sample, pieces, threads, feasible, faults)


def read_one(spec: Spec, panel: PanelData, coding: Coding | None = None, threads: int = 1) -> Reading:
    """A batch of one, which raises its failure."""
    reading = read_alike(spec, coding or Coding.blank(spec), repeated(panel, 1), threads)
    if faults := reading.problem.data.faults:
        raise DataError(faults[0])
    return replace(reading, panel_at=lambda _: panel)


def _reading(
    spec: Spec,
    coding: Coding,
    sample: Sample,
    pieces: Pieces,
    threads: int,
    feasible: Feasible | None = None,
    faults: Mapping[int, str] = {},
) -> Reading:
    structure, weights, cuts = structure_of(spec, coding), pieces.panel.weights, pieces.cuts
    refuse_idle_terms(structure)
    data = DataSets(structure, sample, by_runs(sample, weights, cuts), threads, faults)
    ends, n_units = pieces.panel.bounds[cuts], np.add.reduceat(weights, cuts[:-1]).astype(np.int64)
    conditioned, left_out = (np.diff(rows.searchsorted(ends)) for rows in (sample.conditioned, sample.left_out))
    problem, positions = Problem(structure, data, feasible), np.arange(len(pieces))
    return Reading(problem, positions, cuts[:-1], n_units, conditioned, left_out, pieces.__getitem__)


class Reader:
    """Gives each data set the coding that it would learn alone, beyond what `coding` knows already.

    `readings` and `failures` account for every data set that was added.
    """

    def __init__(self, spec: Spec, coding: Coding, panel_at: Callable[[int], PanelData], threads: int) -> None:
        self.spec, self.coding, self._panel_at, self._threads = spec, coding, panel_at, threads
        self.readings: list[Reading] = []
        self.failures: Failures = {}

    def add(self, pieces: Pieces, positions: Indices) -> None:
        if len(pieces) == 1 or self.spec.learns:
            self._add_apart(pieces, positions)
            return
        try:
            coding, responses = read_responses(self.spec, self.coding, pieces.panel)
            coding, sample = encode(self.spec, coding, pieces.panel, fitting=True, responses=responses)
        except (DataError, ModelError):
            if len(pieces) <= _FEW:
                self._add_apart(pieces, positions)
            else:
                self._add_in_groups(pieces, positions, 2 * np.arange(len(pieces)) // len(pieces))
            return
        patterns = self._patterns(coding, responses, sample, pieces)
        if (patterns != patterns[0]).any():
            self._add_in_groups(pieces, positions, np.unique(patterns, axis=0, return_inverse=True)[1].ravel())
        else:
            self._add_alike(*self._with_own_starts(coding, sample, pieces), pieces, positions)

    def _add_in_groups(self, pieces: Pieces, positions: Indices, groups: Indices) -> None:
        for group in range(groups.max() + 1):
            chosen = np.flatnonzero(groups == group)
            self.add(some_of(pieces, chosen), positions[chosen])

    def _add_alike(self, coding: Coding, sample: Sample, pieces: Pieces, positions: Indices) -> None:
        """A data set that lacks a level of a covariate shows as faulty, and is read again."""
        if not (reading := self._reading(coding, sample, pieces, positions)):
            return
        faults, designs = reading.problem.data.faults, (each.design for each in reading.problem.structure.placements)
        if faults and any(each.levels for design in designs if design for each in design.learnt or ()):
            faulty = np.array(sorted(faults))
            self._add_apart(some_of(pieces, faulty), positions[faulty])
            if len(sound := np.setdiff1d(np.arange(len(pieces)), faulty)):
                self.readings.append(reading.only(sound))
        else:
            self.readings.append(reading)

    def _add_apart(self, pieces: Pieces, positions: Indices) -> None:
        """Learn each one's coding by itself, or the error that names its fault."""
        groups: dict[tuple[Coding, str], list[tuple[int, Sample]]] = {}
        for number, position in enumerate(positions.tolist()):
            try:
                coding, sample = encode(self.spec, self.coding, self._panel_at(position), fitting=True)
                groups.setdefault((coding, repr(coding)), []).append((number, sample))  # the text tells 1 from True
            except (DataError, ModelError) as error:
                self.failures[position] = error.with_traceback(None)
        for (coding, _), members in groups.items():
            chosen = np.array([number for number, _ in members])
            own = some_of(pieces, chosen)
            sample = members[0][1] if len(own) == 1 else encode(self.spec, coding, own.panel, fitting=True)[1]
            if reading := self._reading(coding, sample, own, positions[chosen]):
                self.readings.append(reading)

    def _reading(self, coding: Coding, sample: Sample, pieces: Pieces, positions: Indices) -> Reading | None:
        try:
            reading = _reading(self.spec, coding, sample, pieces, self._threads)
        except (DataError, ModelError) as error:
            self.failures |= dict.fromkeys(positions.tolist(), error.with_traceback(None))
            return None
        return replace(reading, positions=positions, panel_at=self._panel_at)

    def _patterns(self, coding: Coding, responses: list[Array], sample: Sample, pieces: Pieces) -> Indices:
        """(data sets, any) which levels, known states, times and ways to start each one has."""
        spec, panel, count = self.spec, pieces.panel, len(pieces)
        coded = [
            (y, len(levels))
            for response, y, levels, known in zip(spec.responses, responses, coding.levels, self.coding.levels)
            if not known and response.learns_levels(panel)
        ]
        if spec.known_states is not None:
            known = sample.cells[-1]
            coded.append((np.where(known < 0, spec.states - 1 - known, known), spec.states + len(coding.sets)))
        if coding.times:
            cases, moves = np.full(panel.n_occasions, np.nan), sample.moves()[0]
            cases[moves] = sample.cells[0, moves]
            coded.append((cases, len(coding.times)))
        patterns: list[Indices] = [np.zeros((count, 0), np.int64)]
        lengths = np.diff(panel.bounds[pieces.cuts])
        for codes, width in coded:
            cells = np.repeat(np.arange(count) * (width + 1) + 1, lengths) + np.fmax(codes, -1).astype(np.int64)
            patterns.append(np.bincount(cells, minlength=count * (width + 1)).reshape(count, -1)[:, 1:] > 0)
        if spec.self_lagged:
            bounds = sample.units.searchsorted(pieces.cuts)
            patterns.append(start_patterns(spec, coding, *_starts_of(coding, sample, panel), bounds))
        return np.hstack(patterns)

    def _with_own_starts(self, coding: Coding, sample: Sample, pieces: Pieces) -> tuple[Coding, Sample]:
        """How rich a start can be depends on the size of one data set, and not on that of all."""
        if not self.spec.self_lagged:
            return coding, sample
        before, stated, weights = _starts_of(coding, sample, pieces.panel)
        first, blank = slice(sample.units.searchsorted(pieces.cuts[1])), replace(coding, starts=(), corrections=None)
        coding = with_starts(self.spec, blank, before[:, first], stated[:, first], weights[first])
        classes = (self.spec.n_classes > 1) * (1 + len(coding.membership.names if coding.membership else ()))
        heads = np.vstack(
            [start_columns(self.spec, coding, before, stated), sample.heads[len(sample.heads) - classes :]]
        )
        return coding, replace(sample, heads=heads)


def _starts_of(coding: Coding, sample: Sample, panel: PanelData) -> tuple[Array, Array, Array]:
    """What `restarts` takes: the responses before, the stated columns and the weights."""
    stated = sample.heads[: 0 if coding.initial is None else 1 + len(coding.initial.names)]
    return sample.before, stated, panel.weights[sample.units] * (sample.spans > 0)
