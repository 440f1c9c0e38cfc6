"""An estimator at work: on a batch of draws, from reading them to standard errors under the truth's labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..api.storage import describe
from ..arrays import Array, Indices
from ..data.pieces import Pieces
from ..errors import DataError, ModelError
from ..estimation.cells import Strengths
from ..estimation.labelling import under_labels_of
from ..estimation.options import Options
from ..estimation.outcomes import Solved, sifted, solve_all
from ..estimation.reading import Failures, Reader, Reading
from ..estimation.selection import select_each, validate_each
from ..estimation.starts import Starts
from ..inference.covariance import standard_errors
from ..inference.wald import wald_intervals
from ..model.blocks.base import ROUND
from ..model.coding import Coding
from ..model.contrasts import comparable_names, usual_levels
from ..model.formulas.syntax import options_of
from ..model.parameters import SHARED
from ..model.shrinkage import Lasso
from ..model.spec import Spec
from ..model.structure import Structure
from ..prediction.valued import ValuedModel
from .runs import Runs, failed_runs

_PATH = 3  # about how many fits a path of strengths costs


@dataclass(frozen=True, eq=False)
class Procedure:
    """What an `Estimator` stands for. The `grid` has one cell unless there is a `criterion`."""

    spec: Spec
    grid: list[Spec]
    strengths: Strengths
    criterion: str | None
    folds: Any
    rule: str
    cov: str | None
    starts: Starts
    options: Options

    @property
    def searches(self) -> int:
        """How many starts one replicate takes, were each cell of the grid to need no more than the first round."""
        folds = self.folds if isinstance(self.folds, int) else len(set(dict(self.folds.items()).values()))
        each = self.options.starts or len(self.starts) or ROUND
        return (
            each * len(self.grid) * (1 if self.strengths is None else _PATH) * (folds if self.criterion == "cv" else 1)
        )

    @property
    def redefined(self) -> bool:
        """Whether it estimates something else than it did in a study folder of version 1."""
        rescaled = any(each.family.parameters[0].unit or each.by_state for each in self.spec.responses)
        penalised = any(cell.penalty for cell in self.grid)
        calls = (call for formula in self.spec.formulas for each in formula.variables for call in each.calls())
        knots = [np.array(options_of(call).get("knots", ())) for call in calls]
        if any((np.diff(each) < 0).any() for each in knots):
            return True
        return bool(self.spec.corrected) or self.criterion == "cv" or (penalised and rescaled)

    def description(self) -> dict[str, Any]:
        return {
            "model": describe(self.spec),
            "grid": [[cell.states, cell.penalty, *[cell.n_classes] * (cell.n_classes > 1)] for cell in self.grid],
            "selection": [self.criterion, str(self.folds), self.rule],
            "options": self.options.that_matter(),
            "start": self.starts,
            "cov": self.cov,
        } | ({} if self.strengths is None else {"strengths": self.strengths})

    def read(self, draws: Pieces, replicates: Indices, panel_at: Any, seen: dict[str, Reader], threads: int) -> Reader:
        """`seen` holds what other estimators made of the draws, since most read them alike."""
        bare = self.grid[-1].replace(penalty=0)
        if not (bare.exact or bare.known_states or bare.shrink or bare.n_classes > 1):
            bare = bare.replace(constraints=(), allowed=None, states=1)
        key = repr(bare.model)
        if key not in seen:
            seen[key] = Reader(bare, Coding.blank(bare), panel_at, threads)
            seen[key].add(draws, replicates)
        return seen[key]

    def run(self, reader: Reader, truth: ValuedModel, threads: int) -> Iterator[Runs]:
        """The results on every replicate that was read."""
        options, failures = replace(self.options, threads=threads), dict(reader.failures)
        for reading in reader.readings:
            try:
                solved, failed = self._fit(reading.under(self.grid[-1]), options)
                aligned = [part for each in solved for part in _aligned(each, truth, options)]
                solved, failed = sifted(aligned, failed)
            except (DataError, ModelError) as error:
                solved, failed = [], dict.fromkeys(reading.positions.tolist(), error)
            failures |= failed
            yield from (self._runs(each, truth, threads) for each in solved)
        if failures:
            yield failed_runs({number: str(error) for number, error in failures.items()}, truth)

    def _fit(self, reading: Reading, options: Options) -> tuple[list[Solved], Failures]:
        if self.criterion is None:
            return solve_all([reading], options, self.starts)
        if self.criterion != "cv":
            return select_each(self.grid, reading, self.criterion, options)
        alike = reading.positions if isinstance(self.strengths, str) else reading.n_units  # a ladder is one draw's
        parts = (reading.only(np.flatnonzero(alike == each)) for each in np.unique(alike))
        found = [validate_each(self.grid, self.strengths, each, self.folds, self.rule, options) for each in parts]
        return [each for solved, _ in found for each in solved], {
            n: error for _, failed in found for n, error in failed.items()
        }

    def _runs(self, solved: Solved, truth: ValuedModel, threads: int) -> Runs:
        structure, found = solved.structure, solved.outcomes
        names = comparable_names(structure, usual_levels([truth.structure]))
        runs: Runs = {
            "states": structure.k,
            "classes": structure.n_classes,
            "penalty": structure.spec.penalty,
            "parameter": names,
            "truth": np.where(np.equal(names, structure.names), _true_values(structure, truth), np.nan),
            "estimated": ~structure.feasible.fixed,
            "replicate": solved.reading.positions,
            "status": found.status,
            "message": found.message,
            "seconds": found.seconds,
            "iterations": found.iterations.astype(np.int64),
            "loglik": found.loglik,
            "estimate": found.theta,
        }
        for ours, theirs in zip(self.spec.shrink, structure.spec.shrink):
            if ours.strength is None:
                runs["strength"] = theirs.strength
        if self.cov and not any(isinstance(term, Lasso) and term.strength != 0 for term in self.spec.shrink):
            runs["se"] = standard_errors(solved, self.cov, threads)
            runs["lower"], runs["upper"] = wald_intervals(structure, found.theta, runs["se"], 0.95)
        return runs


def _aligned(solved: Solved, truth: ValuedModel, options: Options) -> list[Solved]:
    if solved.structure.shape != truth.structure.shape:
        return [solved]
    return under_labels_of(_true_values(solved.structure, truth), solved, options)


def _true_values(structure: Structure, truth: ValuedModel) -> Array:
    """NaN where a parameter has no counterpart. With other numbers of states, only what the states share has one."""
    known, same_states = dict(zip(truth.structure.names, truth.theta)), structure.shape == truth.structure.shape
    values = np.array([known.get(name, np.nan) if same_states else np.nan for name in structure.names])
    if bool(structure.stays) != bool(truth.structure.stays):  # under durations a move is given that the stay ends
        for chain in structure.chains:
            values[chain.transition.span] = np.nan
    theirs = {block.title: type(block.response.family) for block in truth.structure.responses}
    for block in (each for each in structure.regressions if theirs.get(each.title) is type(each.response.family)):
        for placement in block.placements:
            for place, owner, column in zip(placement.places, placement.owners, placement.terms):
                if column and np.isnan(values[place]) and (owner == SHARED or same_states):
                    term = placement.covariates[column - 1]
                    absent = not set(re.findall(r"\w+", term)) - {"lag"} & truth.structure.spec.columns_read
                    values[place] = known.get(f"{placement.title}.{term}", 0.0 if absent else np.nan)
    return values
