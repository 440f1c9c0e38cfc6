"""One model on many separate data sets, a slab at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Indices
from ..data.joining import joined, narrowed, some_of
from ..data.panel import PanelData
from ..data.pieces import Pieces
from ..engine.threads import pipeline
from ..errors import DataError, ModelError
from ..model.blocks.base import ROUND
from ..model.coding import Coding
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from .counting import adjustment
from .criteria import criteria
from .estimate import Counts, Fitted
from .options import Options
from .outcomes import Outcomes, Solved, solve_all
from .progress import Progress
from .reading import Failures, Reader
from .search import search_slabs
from .starts import Starts


@dataclass(frozen=True, eq=False)
class Kept:
    """The results of some data sets, without their data."""

    structure: Structure
    positions: Indices
    outcomes: Outcomes
    n_params: np.ndarray
    n_obs: Indices
    n_units: Indices
    conditioned: Indices
    left_out: Indices

    @classmethod
    def of(cls, solved: Solved, threads: int) -> Kept:
        reading, problem = solved.reading, solved.reading.problem
        n_params, n_obs = solved.n_params(threads), problem.data.n_obs.astype(np.int64)
        counts = n_params, n_obs, reading.n_units, reading.conditioned, reading.left_out
        return cls(problem.structure, reading.positions, solved.outcomes, *counts)

    def columns(self, names: Sequence[str]) -> dict[str, Any]:
        found, status = self.outcomes, self.outcomes.status
        adjusted = np.where(status == "max_iter", np.nan, self.n_params + adjustment(self.structure, found.theta))
        return {
            "status": status,
            "message": found.message,
            "loglik": found.loglik,
            "objective": found.objective,
            "iterations": found.iterations,
            "n_obs": self.n_obs,
            "n_units": self.n_units,
            "n_params": self.n_params,
            **criteria(found.loglik, self.n_params, adjusted, self.n_obs, self.n_units),
            **dict(zip(names, found.theta.T)),
        }

    def fitted(self, number: int, panel: PanelData, options: Options) -> Fitted:
        n_obs, n_units, conditioned, left_out = (
            int(each[number]) for each in (self.n_obs, self.n_units, self.conditioned, self.left_out)
        )
        counts = Counts(n_obs, n_units, panel.n_inserted, conditioned, left_out)
        structure = structure_of(self.structure.spec, replace(self.structure.coding, step=panel.step))
        return Fitted.of(structure, self.outcomes.only(number), counts, options, panel)


class ManyFits:
    """`kept` and `failures` (by position) account for every data set. No start or scale is shared between them.

    An error among the `panels` stands for a data set that was no panel.
    """

    def __init__(self, spec: Spec, panels: Sequence[Any], options: Options, starts: Starts = ()) -> None:
        self.spec, self.panels, self.options = spec, panels, replace(options, progress=None)
        self.kept: list[Kept] = []
        self.failures = Failures()
        options, coding = options.for_any_thread(), Coding.blank(spec)
        if isinstance(panels, Pieces):
            coding, positions = _with_shared_levels(spec, panels.panel), np.arange(len(panels))
            lengths = np.diff(panels.panel.bounds[panels.cuts])
        else:
            self.failures = {place: each for place, each in enumerate(panels) if isinstance(each, DataError)}
            positions = np.delete(np.arange(len(panels)), list(self.failures))
            lengths = np.array([panels[place].grid.bounds[-1] for place in positions.tolist()], np.int64)
        slabs = search_slabs(lengths * len(spec.variables), spec.rough_size, options, len(starts))
        with Progress(options.progress, (options.starts or len(starts) or ROUND) * len(panels)) as progress:

            def fit(slab: slice) -> tuple[list[Kept], Failures]:
                reader = self._read(coding, positions[slab], options.n_threads)
                solved, failures = solve_all(reader.readings, options, starts, progress)
                return [Kept.of(each, options.n_threads) for each in solved], reader.failures | failures

            for kept, failures in pipeline(fit, slabs, len(slabs), options.n_threads):
                self.kept += kept
                self.failures |= failures
        errors = self.failures.values()
        if not self.kept and len(set(map(str, errors))) == 1 and all(isinstance(each, ModelError) for each in errors):
            raise next(iter(errors))  # the model's fault, and none of the data's

    def _read(self, coding: Coding, positions: Indices, threads: int) -> Reader:
        spec, panels = self.spec, self.panels
        reader = Reader(spec, coding, panels.__getitem__, threads)
        if isinstance(panels, Pieces):
            own = some_of(panels, positions)
            reader.add(Pieces(narrowed(own.panel, spec.columns_needed), own.cuts), positions)
        else:
            own_panels = [panels[position] for position in positions.tolist()]
            for places, pieces in joined(own_panels, spec.columns_needed, spec.reads_times):
                reader.add(pieces, positions[places])
        return reader

    def fitted(self, position: int) -> Fitted:
        if position in self.failures:
            error = self.failures[position]
            raise type(error)(*error.args)
        kept = next(
            each
            for each in self.kept
            if each.positions[0] <= position <= each.positions[-1] and position in each.positions
        )
        return kept.fitted(int(kept.positions.searchsorted(position)), self.panels[position], self.options)

    @property
    def warning(self) -> str:
        statuses, noted, lacking = ["failed"] * len(self.failures), 0, 0
        for kept in self.kept:
            status = kept.outcomes.status
            statuses += status[status != "converged"].tolist()
            noted += int(((status == "converged") & (kept.outcomes.message != "")).sum())
            lacking += int((kept.left_out > 0).sum())
        names, counts = np.unique(statuses, return_counts=True)
        parts = [
            f"{count:,} {'reached max_iter' if name == 'max_iter' else name}" for name, count in zip(names, counts)
        ]
        parts += [f"{noted:,} converged with a message to heed"] * (noted > 0)
        parts += [f"{lacking:,} lost responses for want of a covariate"] * (lacking > 0)
        return (
            f"Of {len(self.panels):,} data sets, {', '.join(parts)}. The table has each one's status." if parts else ""
        )


def _with_shared_levels(spec: Spec, panel: PanelData) -> Coding:
    """The responses' levels come from the whole panel, unless a bad value somewhere prevents it."""
    try:
        return replace(Coding.blank(spec), levels=tuple(response.learn_levels(panel) for response in spec.responses))
    except DataError:
        return Coding.blank(spec)
