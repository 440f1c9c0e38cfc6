"""Refitting to resamples, many at a time: drawn from the fitted model, or from the units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array, Mask
from ..data.panel import PanelData
from ..data.pieces import Pieces, copies
from ..errors import ModelError
from ..estimation.counting import AT_ZERO
from ..estimation.datasets import DataSets, by_runs, by_units, slabs
from ..estimation.estimate import Estimate
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.problem import Problem
from ..estimation.progress import Progress
from ..estimation.search import STATUS_NAMES, Search, solve, start_cells
from ..model.feasible import Feasible
from ..model.sample import encode
from ..prediction.simulation import simulate
from .covariance import MAX_SIZE, covariance
from .reported import reported, reported_names


def slab_sizes(estimate: Estimate, replicates: int, options: Options) -> list[int]:
    panel = estimate.data
    cells = int(panel.weights @ np.diff(panel.bounds)) * (
        len(estimate.problem.data.sample.cells) + 2 * estimate.structure.k
    )
    runs = slabs(np.full(replicates, cells), start_cells(estimate.structure, options))
    return [slab.stop - slab.start for slab in runs]


def drawn(estimate: Estimate, like: PanelData, count: int, rng: np.random.Generator) -> Pieces:
    """`count` data sets from the fitted model, as the pieces of one panel."""
    panel = simulate(estimate, copies(like, count), rng, state_column=None)
    return Pieces(panel, np.arange(count + 1) * (panel.n_units // count))


def refit(
    estimate: Estimate, pieces: Pieces, options: Options, progress: Progress, feasible: Feasible | None = None
) -> Search:
    """The estimate's model on each piece, starting from the estimate as well as afresh."""
    structure = estimate.structure
    sample = encode(structure.spec, structure.coding, pieces.panel, fitting=True)[1]
    subsets = by_runs(sample, np.ones(len(sample.units)), sample.units.searchsorted(pieces.cuts))
    return _search(estimate, Problem(structure, DataSets(structure, sample, subsets), feasible), options, progress)


def _search(estimate: Estimate, problem: Problem, options: Options, progress: Progress) -> Search:
    options = replace(options, equality=estimate.options.equality)
    return solve(problem, options, estimate.problem.as_start(estimate.theta), progress, thorough=True)


def statuses_of(search: Search) -> np.ndarray:
    statuses = STATUS_NAMES[search.statuses]
    statuses[list(search.problem.data.faults)] = "failed"
    return statuses


def succeeded(search: Search) -> np.ndarray:
    """A maximum at infinity is a result too: leaving those out would bias the rest."""
    return np.isin(statuses_of(search), ("converged", "separated"))


def _resampled(estimate: Estimate, count: int, rng: np.random.Generator) -> Problem:
    weights, sample = estimate.data.weights, estimate.problem.data.sample
    if weights.sum() < 2:
        raise ModelError("Resampling units needs more than one. For a single sequence use kind='parametric'.")
    picks = rng.multinomial(int(weights.sum()), weights / weights.sum(), count).astype(float)
    return Problem(estimate.structure, DataSets(estimate.structure, sample, by_units(sample, picks)))


def searches(estimate: Estimate, replicates: int, kind: str, options: Options) -> Iterator[Search]:
    rng = np.random.default_rng(options.seed)
    with Progress(options.progress, replicates * (options.starts or 1)) as progress:
        for count in slab_sizes(estimate, replicates, options):
            if kind == "parametric":
                yield refit(estimate, drawn(estimate, estimate.data, count, rng), options, progress)
            else:
                yield _search(estimate, _resampled(estimate, count, rng), options, progress)


def bootstrap(estimate: Estimate, replicates: int, kind: str, options: Options) -> tuple[Array, list[str]]:
    """The reported quantities of each replicate, aligned to the estimate and NaN if it failed, and the statuses."""
    rows, statuses, blank = [], [], np.nan * reported(estimate, estimate.theta)
    labels = Labels(estimate.problem, estimate.theta)
    for search in searches(estimate, replicates, kind, options):
        thetas, good, own = _aligned(labels, search)
        if swapped := [n for n in np.flatnonzero(good) if labels.has_crossed(thetas[n])]:
            again = _aligned(labels, labels.refit(search.problem, options))  # renaming would break the constraints
            thetas[swapped], good[swapped], own[swapped] = (each[swapped] for each in again)
        rows += [reported(estimate, theta) if usable else blank for theta, usable in zip(thetas, good)]
        statuses += own.tolist()
    return np.array(rows), statuses


def _aligned(labels: Labels, search: Search) -> tuple[Array, Mask, np.ndarray]:
    """The replicates' estimates with their states matched to the estimate's, which succeeded, and their statuses."""
    thetas, good = search.estimates(), succeeded(search)
    for n in np.flatnonzero(good):
        thetas[n] = labels.matched(thetas[n])
    return thetas, good, statuses_of(search)


def irregular(estimate: Estimate) -> list[str]:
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


def p_value(observed: Array | float, replicated: Array) -> Array:
    """(1 + exceedances) / (1 + replicates), along the first axis. What ties up to rounding counts as exceeding."""
    with np.errstate(invalid="ignore"):
        exceeding = (replicated >= observed) | np.isclose(replicated, observed, rtol=1e-9, atol=1e-7)
    return np.where(np.isnan(observed), np.nan, (1 + exceeding.sum(axis=0)) / (1 + len(replicated)))
