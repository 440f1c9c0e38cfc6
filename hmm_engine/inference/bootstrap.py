"""Refitting to resamples, a slab at a time: drawn from the fitted model, or from the units."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array
from ..data.joining import narrowed, repeated
from ..data.panel import PanelData
from ..data.pieces import copies
from ..engine.datasets import DataSets
from ..engine.problem import Problem
from ..engine.subsets import by_units
from ..engine.threads import pipeline
from ..errors import ModelError
from ..estimation.counting import AT_ZERO
from ..estimation.effective import taken_by_ridge
from ..estimation.estimate import Fitted
from ..estimation.information import MAX_SIZE, at_limit
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.outcomes import Outcomes, Solved
from ..estimation.progress import Progress
from ..estimation.reading import read_alike
from ..estimation.search import search_slabs, solve
from ..estimation.starts import as_start
from ..model.blocks.base import ROUND
from ..model.feasible import Feasible
from ..prediction.simulation import Draws, Template
from .covariance import covariance
from .reported import derived, reported_names

Result = TypeVar("Result")

_SHRUNK_MUCH = 0.05


def template_of(fitted: Fitted, like: PanelData, columns: Iterable[str] = ()) -> Template:
    """For drawing from a fit, with each unit as often as its weight says. The draws keep the further `columns`."""
    like = narrowed(like, {*fitted.structure.spec.columns_needed, *columns, like.weight or ""})
    return Template(fitted, repeated(like if like.weight is None else copies(like, 1), 1))


def in_slabs(
    fitted: Fitted,
    replicates: int,
    options: Options,
    chance: Callable[[int], Any],
    work: Callable[[Any], Result],
    bulk: int = 1,
) -> Iterator[Result]:
    """`work` on what `chance` draws for each slab, given its count. The draws are made in order, on this thread.

    `bulk` is how many times as much memory the work needs as a refit does.
    """
    panel = fitted.data
    cells = int((panel.weights * np.diff(panel.bounds)).sum()) * len(fitted.problem.data.sample.cells) * bulk
    slabs = search_slabs(np.full(replicates, cells), fitted.structure.size, options)
    return pipeline(work, (chance(slab.stop - slab.start) for slab in slabs), len(slabs), options.n_threads)


def refit(
    fitted: Fitted, draws: Draws, options: Options, progress: Progress, feasible: Feasible | None = None
) -> Solved:
    """The fit's model on each draw, under the fit's coding."""
    structure = fitted.structure
    reading = read_alike(structure.spec, structure.coding, draws.pieces, options.n_threads, feasible, draws.failures)
    return Solved(reading, _searched(fitted, reading.problem, options, progress))


def _searched(fitted: Fitted, problem: Problem, options: Options, progress: Progress) -> Outcomes:
    """From the estimate, as well as afresh."""
    options = replace(options, equality=fitted.options.equality)
    return Outcomes.of(solve(problem, options, as_start(fitted.problem, fitted.theta), progress, thorough=True))


def bootstrap(fitted: Fitted, replicates: int, kind: str, options: Options) -> tuple[Array, list[str]]:
    """The reported quantities of each replicate, aligned to the fit and NaN if it failed, and the statuses."""
    rng, options, weights = np.random.default_rng(options.seed), options.for_any_thread(), fitted.data.weights
    structure, sample, labels = fitted.structure, fitted.problem.data.sample, Labels(fitted.problem, fitted.theta)
    if kind == "unit" and weights.sum() < 2:
        raise ModelError("Resampling units needs more than one. For a single sequence use kind='parametric'.")
    template = template_of(fitted, fitted.data) if kind == "parametric" else None

    def chance(count: int) -> Array:
        if template:
            return template.uniforms(rng, count)
        return rng.multinomial(int(weights.sum()), weights / weights.sum(), count).astype(float)

    def replicate(drawn: Array) -> tuple[Array, list[str]]:
        if template:
            reading, outcomes = refit(fitted, template.draw(drawn), options, progress)
            problem = reading.problem
        else:
            problem = Problem(structure, DataSets(structure, sample, by_units(sample, drawn), options.n_threads))
            outcomes = _searched(fitted, problem, options, progress)
        outcomes = labels.align(problem, outcomes, options)
        theta = np.where(outcomes.at_maximum[:, None], outcomes.theta, fitted.theta)
        rows = np.c_[np.where(at_limit(structure, theta), np.inf, theta), derived(fitted, theta)]
        rows[~outcomes.at_maximum] = np.nan
        return rows, outcomes.status.tolist()

    with Progress(options.progress, replicates * (options.starts or ROUND)) as progress:
        rows, statuses = zip(*in_slabs(fitted, replicates, options, chance, replicate))
    return np.vstack(rows), [status for own in statuses for status in own]


def irregular(estimate: Fitted) -> list[str]:
    """What the bootstrap cannot judge. Draws from an estimated 0 never leave it, nor refits an arbitrary value."""
    structure = estimate.structure
    if structure.size > MAX_SIZE:
        at_edge = (estimate.theta <= AT_ZERO) | (estimate.theta >= 1 - AT_ZERO)
        return np.array(structure.names)[at_edge & structure.domain.probability & ~structure.feasible.fixed].tolist()
    reasons = np.array(covariance(estimate).reasons)
    found = ~np.isin(reasons, ("", "fixed"))
    if found[: structure.transition.offset].any():  # a certain start holds its state's support point at 0
        found[structure.size :] |= reasons[structure.size :] == "fixed"
    return np.array(reported_names(structure))[found].tolist()


def biased(estimate: Fitted) -> list[str]:
    """What a ridge shrinks much. Replicates are shrunk again, so their percentiles would have the bias twice."""
    separated = np.array([estimate.status == "separated"])
    shares = taken_by_ridge(estimate.problem, estimate.theta[None], separated, estimate.options.n_threads)[0]
    return np.array(estimate.structure.names)[shares > _SHRUNK_MUCH].tolist()


def p_value(observed: Array | float, replicated: Array) -> Array:
    """(1 + exceedances) / (1 + replicates), along the first axis. What ties up to rounding counts as exceeding."""
    with np.errstate(invalid="ignore"):
        exceeding = (replicated >= observed) | np.isclose(replicated, observed, rtol=1e-9, atol=1e-7)
    return np.where(np.isnan(observed), np.nan, (1 + exceeding.sum(axis=0)) / (1 + len(replicated)))
