"""One model on many separate data sets. Those with the same coding are read, packed and searched together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from hmm_kernels.structures import CONVERGED, IMPOSSIBLE, ITERATIONS, LOGLIK, MAX_ITER, OBJECTIVE

from ..arrays import Array, Indices
from ..data.grid import offsets
from ..data.panel import PanelData
from ..data.pieces import Pieces
from ..errors import DataError, ModelError
from ..model.blocks.base import ROUND
from ..model.coding import Coding
from ..model.restarts import start_columns, with_starts
from ..model.sample import NOTHING_TO_FIT, Sample, encode, read_responses
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from .counting import adjustment, count_parameters
from .criteria import criteria
from .datasets import DataSets, by_runs, slabs
from .estimate import Counts, Estimate, Starts, given_starts, impossible
from .messages import messages_of
from .options import Options
from .problem import Problem
from .progress import Progress
from .search import STATUS_NAMES, Search, run, start_cells


class _Group(NamedTuple):
    """Data sets that are runs of one sample's sequences."""

    structure: Structure
    sample: Sample
    weights: Array  # (sequences)
    bounds: Indices  # (data sets + 1)
    positions: Indices  # (data sets) in the batch
    n_units: Array
    left_out: Indices
    conditioned: Indices


@dataclass(frozen=True, eq=False)
class Solved:
    """The results of a slab of data sets, without their data."""

    structure: Structure
    positions: Indices
    theta: Array
    best: Array  # see `Search`
    statuses: Indices
    messages: np.ndarray
    trials: Array
    n_params: Indices
    counts: Indices  # (data sets, 4) observations, units, conditioned, left out

    def columns(self, names: Sequence[str]) -> dict[str, Any]:
        loglik, n_params, (n_obs, n_units) = self.best[:, LOGLIK], self.n_params, self.counts.T[:2]
        adjusted = np.where(self.statuses == MAX_ITER, np.nan, n_params + adjustment(self.structure, self.theta))
        return {
            "status": STATUS_NAMES[self.statuses],
            "message": self.messages,
            "loglik": loglik,
            "objective": self.best[:, OBJECTIVE],
            "iterations": self.best[:, ITERATIONS],
            "n_obs": n_obs,
            "n_units": n_units,
            "n_params": n_params,
            **criteria(loglik, n_params, adjusted, n_obs, n_units),
            **dict(zip(names, self.theta.T)),
        }

    def estimate(self, number: int, panel: PanelData, options: Options) -> Estimate:
        best, status, trials = self.best[number], self.statuses[number], self.trials[number]
        n_obs, n_units, conditioned, left_out = self.counts[number].tolist()
        spec, coding = self.structure.spec, replace(self.structure.coding, step=panel.step)
        return Estimate(
            structure_of(spec, coding),
            self.theta[number],
            loglik=float(best[LOGLIK]),
            objective=float(best[OBJECTIVE]),
            status=STATUS_NAMES[status],
            message=self.messages[number],
            iterations=int(best[ITERATIONS]),
            trials=trials[~np.isnan(trials[:, 2])],
            options=options,
            counts=Counts(n_obs, n_units, panel.n_inserted, conditioned, left_out),
            panel=panel,
        )


class Batch:
    """`solved` and `failures` (by position) account for every data set. No start or scale is shared between them.

    An error among the `panels` stands for a data set that was refused already.
    """

    def __init__(
        self, spec: Spec, panels: Sequence[PanelData | DataError], options: Options, starts: Starts = ()
    ) -> None:
        self.spec, self.panels, self.options = spec, panels, replace(options, progress=None)
        self.solved: list[Solved] = []
        self.failures: dict[int, ValueError] = {}
        coding, apart = Coding.blank(spec), np.arange(len(panels))
        each = options.starts or len(starts) or ROUND
        with Progress(options.progress, each * len(panels)) as progress:
            if isinstance(panels, Pieces):
                coding = _with_shared_levels(spec, panels.panel)
                apart = self._run_together(coding, panels, starts, progress)
            self._run_apart(coding, apart.tolist(), starts, progress)
        errors = self.failures.values()
        if not self.solved and len(set(map(str, errors))) == 1 and all(isinstance(each, ModelError) for each in errors):
            raise next(iter(errors))  # the model's fault, and none of the data's

    def _panel(self, position: int) -> PanelData:
        panel = self.panels[position]
        if isinstance(panel, DataError):
            raise panel
        return panel

    def _run_together(self, coding: Coding, pieces: Pieces, starts: Starts, progress: Progress) -> Indices:
        """Fit the pieces of one panel as it stands. Returns those that have to be read by themselves."""
        spec, panel, everyone = self.spec, pieces.panel, np.arange(len(pieces))
        if spec.transition == "by_time" or spec.known_states or any(formula.learns for formula in spec.formulas):
            return everyone
        try:
            coding, sample = encode(spec, coding, panel, fitting=True)
        except DataError:
            return everyone
        bounds, weights = sample.units.searchsorted(pieces.cuts), panel.weights[sample.units]
        owner, ends = np.repeat(everyone, np.diff(bounds)), panel.bounds[pieces.cuts]
        scored = np.bincount(owner, weights * sample.scored, len(pieces)) > 0
        counts = (
            np.add.reduceat(panel.weights, pieces.cuts[:-1]),
            *(np.diff(rows.searchsorted(ends)) for rows in (sample.left_out, sample.conditioned)),
        )
        for own, heads, chosen in _by_start(spec, coding, sample, weights, bounds, everyone[scored]):
            try:
                structure = structure_of(spec, own)
            except (DataError, ModelError) as error:
                self.failures |= dict.fromkeys(chosen.tolist(), error)
                continue
            runs = weights * np.isin(owner, chosen), np.append(bounds[chosen], bounds[-1])
            group = _Group(structure, replace(sample, heads=heads), *runs, chosen, *(each[chosen] for each in counts))
            for slab in slabs(np.diff(ends)[chosen] * len(sample.cells), start_cells(structure, self.options)):
                self._run([(group, slab)], starts, progress)
        again = sorted({*everyone[~scored].tolist(), *self.failures})
        self.failures.clear()  # a level that a piece lacks is a fault only under the whole panel's coding
        return np.array(again, np.int64)

    def _run_apart(self, coding: Coding, positions: list[int], starts: Starts, progress: Progress) -> None:
        for groups in self._read(coding, positions):
            cuts = [slabs(np.ones_like(each.positions), start_cells(each.structure, self.options)) for each in groups]
            for together in zip_longest(*cuts):
                self._run([(group, slab) for group, slab in zip(groups, together) if slab], starts, progress)

    def _read(self, blank: Coding, positions: list[int]) -> Iterator[list[_Group]]:
        sizes = np.array([getattr(self.panels[position], "n_occasions", 0) for position in positions], np.int64)
        for slab in slabs(sizes * (len(self.spec.columns_read) + 1)):
            read: dict[Structure, list[tuple[int, PanelData, Sample]]] = {}
            for position in positions[slab]:
                try:
                    coding, sample = encode(self.spec, blank, panel := self._panel(position), fitting=True)
                    structure = structure_of(self.spec, coding)
                    if not panel.weights[sample.units] @ sample.scored:
                        raise DataError(NOTHING_TO_FIT)
                    read.setdefault(structure, []).append((position, panel, sample))
                except (DataError, ModelError) as error:
                    self.failures[position] = error.with_traceback(None)
            yield [_joined(structure, *zip(*members)) for structure, members in read.items()]

    def _run(self, parts: list[tuple[_Group, slice]], starts: Starts, progress: Progress) -> None:
        searches = []
        for group, slab in parts:
            try:
                subsets = by_runs(group.sample, group.weights, group.bounds[slab.start : slab.stop + 1])
                problem = Problem(group.structure, DataSets(group.structure, group.sample, subsets))
                searches.append((group, slab, Search(problem, self.options, given_starts(group.structure, starts))))
            except (DataError, ModelError) as error:
                self.failures |= dict.fromkeys(group.positions[slab].tolist(), error.with_traceback(None))
        if searches:
            run([search for _, _, search in searches], progress)
        for group, slab, search in searches:
            self._keep(group, slab, search)

    def _keep(self, group: _Group, slab: slice, search: Search) -> None:
        data, positions, good, statuses = search.problem.data, group.positions[slab], search.usable, search.statuses
        messages = messages_of(search)
        for number in np.flatnonzero(~good).tolist():
            position = int(positions[number])
            if statuses[number] == IMPOSSIBLE and number not in data.faults:
                self.failures[position] = impossible(group.structure, self._panel(position))
            else:
                self.failures[position] = DataError(messages[number])
        if good.any():
            counts = np.c_[data.n_obs, group.n_units[slab], group.conditioned[slab], group.left_out[slab]]
            found = search.estimates(), search.best, statuses, messages, search.starts
            parts = (positions, *found, count_parameters(search.problem), counts.astype(np.int64))
            self.solved.append(Solved(group.structure, *(part[good] for part in parts)))

    def estimate(self, position: int) -> Estimate:
        for solved in self.solved:
            if len(found := np.flatnonzero(solved.positions == position)):
                return solved.estimate(found[0], self._panel(position), self.options)
        raise type(error := self.failures[position])(*error.args)

    @property
    def warning(self) -> str:
        statuses = [
            name for solved in self.solved for name in STATUS_NAMES[solved.statuses[solved.statuses != CONVERGED]]
        ]
        names, counts = np.unique(statuses + ["failed"] * len(self.failures), return_counts=True)
        parts = [
            f"{count:,} {'reached max_iter' if name == 'max_iter' else name}" for name, count in zip(names, counts)
        ]
        if noted := sum(int((solved.messages[solved.statuses == CONVERGED] != "").sum()) for solved in self.solved):
            parts.append(f"{noted:,} converged with a message to heed")
        if lacking := sum(int((solved.counts[:, 3] > 0).sum()) for solved in self.solved):
            parts.append(f"{lacking:,} lost responses for want of a covariate")
        return (
            f"Of {len(self.panels):,} data sets, {', '.join(parts)}. The table has each one's status." if parts else ""
        )


def _with_shared_levels(spec: Spec, panel: PanelData) -> Coding:
    """The responses' levels come from the whole panel, unless a bad value somewhere prevents it."""
    try:
        return read_responses(spec, Coding.blank(spec), panel)[0]
    except DataError:
        return Coding.blank(spec)


def _by_start(
    spec: Spec, coding: Coding, sample: Sample, weights: Array, bounds: Indices, pieces: Indices
) -> Iterator[tuple[Coding, Array, Indices]]:
    """The pieces in groups, by the ways to start that each would have alone, with each group's coding and heads."""
    if not spec.self_lagged:
        yield coding, sample.heads, pieces
        return
    stated = sample.heads[: 0 if coding.initial is None else 1 + len(coding.initial.names)]
    blank, weights = replace(coding, classes=(), corrections=None), weights * (sample.spans > 0)
    groups: dict[Coding, list[int]] = {}
    for piece in pieces.tolist():
        own = slice(bounds[piece], bounds[piece + 1])
        found = with_starts(spec, blank, sample.before[:, own], stated[:, own], weights[own])
        groups.setdefault(found, []).append(piece)
    for found, members in groups.items():
        yield found, start_columns(spec, found, sample.before, stated), np.array(members)


def _joined(
    structure: Structure, positions: Sequence[int], panels: Sequence[PanelData], samples: Sequence[Sample]
) -> _Group:
    return _Group(
        structure,
        Sample.join(samples),
        np.concatenate([panel.weights[sample.units] for panel, sample in zip(panels, samples)]),
        offsets(np.array([len(sample.units) for sample in samples])),
        np.array(positions),
        np.array([panel.weights.sum() for panel in panels]),
        np.array([len(sample.left_out) for sample in samples]),
        np.array([len(sample.conditioned) for sample in samples]),
    )
