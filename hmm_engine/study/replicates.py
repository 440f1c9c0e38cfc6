"""The work of a study: drawing a replicate, fitting it with every estimator, and aligning the results."""

import dataclasses
import hashlib
import re
import time
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..api.panel import Panel, data_of
from ..arrays import Array
from ..errors import DataError, Explosion, ModelError
from ..estimation.estimate import Estimate, outcome
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.problem import Problem
from ..estimation.search import solve
from ..inference.wald import wald_columns
from ..model.blocks.responses import Coefficients
from ..model.contrasts import comparable_names, usual_levels
from ..model.labels import without_orderings
from ..model.structure import Structure
from ..prediction.applied import Applied
from ..version import __version__
from .design import Estimator, Scenario

Run = dict[str, Any]  # one estimator on one replicate
PER_PARAMETER = ("parameter", "truth", "estimate", "se", "lower", "upper", "estimated")
_LOADED: set[ModuleType] = set()


def digest(name: Any) -> str:
    return hashlib.sha256(str(name).encode()).hexdigest()[:16]


def draw(seed: int, name: Any, scenario: Scenario, replicate: int) -> Panel:
    return scenario.draw(np.random.default_rng([seed, int(digest(name), 16), replicate]))


class Chunk(NamedTuple):
    """Replicates of one scenario that are sent, and saved, together."""

    seed: int
    name: Any
    scenario: Scenario
    estimators: Mapping[Any, Estimator]
    replicates: list[int]

    def run(self, threads: int) -> list[Run]:
        return [
            {"estimator": str(label), "replicate": replicate, "release": __version__, **run}
            for replicate in self.replicates
            for label, run in zip(self.estimators, self._fits(replicate, threads))
        ]

    def _fits(self, replicate: int, threads: int) -> list[Run]:
        setting = self.scenario.truth._setting
        try:
            truth = Applied.of(setting, data_of(draw(self.seed, self.name, self.scenario, replicate)))
        except Explosion as error:
            return [_failure(error, setting.structure, setting.theta)] * len(self.estimators)
        seen: dict[Any, Problem] = {}
        return [_run(estimator, truth, seen, threads) for estimator in self.estimators.values()]


def _failure(error: Exception, structure: Structure, theta: Array) -> Run:
    return {"status": "failed", "message": str(error), "parameter": structure.names, "truth": theta}


def _run(estimator: Estimator, truth: Applied, seen: dict[Any, Problem], threads: int) -> Run:
    known = dict(zip(truth.structure.names, truth.theta))
    try:
        problem = estimator.read(truth.panel, seen)
        _load_kernels(problem)
        began = time.perf_counter()
        found = estimator.fit(problem, truth.panel, threads)
        seconds, structure = time.perf_counter() - began, found.structure
        wanted = _true_values(structure, truth.structure, known)
        if structure.k == truth.structure.k:
            found = _aligned(found, wanted)
    except (DataError, ModelError) as error:
        return _failure(error, truth.structure, truth.theta)
    names = comparable_names(structure, usual_levels([truth.structure]))
    return {
        "status": found.status,
        "message": found.message,
        "seconds": seconds,
        "iterations": found.iterations,
        "loglik": found.loglik,
        "states": structure.k,
        "penalty": structure.spec.penalty,
        "parameter": names,
        "truth": np.where(np.equal(names, structure.names), wanted, np.nan),
        "estimate": found.theta,
        "estimated": ~structure.feasible.fixed,
        **_uncertainty(found, estimator.cov),
    }


def _aligned(found: Estimate, wanted: Array) -> Estimate:
    """The fit under the truth's labels. If it has given a constraint to another state, it is found again."""
    problem, known = found.problem, ~np.isnan(wanted)
    labels = Labels(problem, np.where(known, wanted, found.theta))
    if labels.has_crossed(labels.matched(found.theta), known):
        if (spec := without_orderings(found.structure)) != found.structure.spec:
            freed = problem.under(spec)
            return _aligned(dataclasses.replace(found, structure=freed.structure).knowing(freed), wanted)
        found = outcome(labels.refit(problem, found.options), found.data)
    return dataclasses.replace(found, theta=labels.matched(found.theta)).knowing(problem)


def _load_kernels(problem: Problem) -> None:
    """Once in each process, or the first estimator would be timed for it."""
    if not (needed := {block.kernels for block in problem.structure.blocks}) <= _LOADED:
        solve(problem, Options(starts=1, max_iter=0, threads=1))
        _LOADED.update(needed)


def _uncertainty(found: Estimate, kind: str | None) -> dict[str, np.ndarray]:
    columns = wald_columns(found, kind, 0.95) if kind else {}
    return {
        name: values[: found.structure.size] for name, values in columns.items() if name in ("se", "lower", "upper")
    }


def _true_values(structure: Structure, truth: Structure, known: dict[str, float]) -> np.ndarray:
    """NaN where a parameter has no counterpart. With other numbers of states, only what the states share has one."""
    values = np.array([known.get(name, np.nan) if structure.k == truth.k else np.nan for name in structure.names])
    theirs = {block.title: block for block in truth.responses}
    for block in structure.responses:
        other = theirs.get(block.title)
        if not (isinstance(block, Coefficients) and other and type(other.family) is type(block.family)):
            continue
        for place, (state, column) in enumerate(block.index, block.offset):
            term = block.covariates[column - 1] if column else None
            if term and np.isnan(values[place]) and (state == block.k or structure.k == truth.k):
                absent = not set(re.findall(r"\w+", term)) - {"lag"} & truth.spec.columns_read
                values[place] = known.get(f"{block.title}.{term}", 0.0 if absent else np.nan)
    return values
