"""Held-out log-likelihoods over a grid of models. Each training set is standardised and started by itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from hmm_kernels.structures import CONVERGED, SEPARATED

from ..arrays import Array, Indices
from ..checks import MAX_REPLICATES, whole_number
from ..data.panel import PanelData
from ..data.pieces import reorder
from ..errors import DataError, ModelError
from ..model.blocks.base import ROUND
from ..model.sample import Sample, encode
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from ..prediction.applied import Applied
from .datasets import DataSets, by_units, slabs
from .options import Options
from .problem import Problem
from .progress import Progress
from .search import Search, run, start_cells
from .softening import softened

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RULED_OUT = np.log(1000)  # how much less probable than under the softened fit a held-out unit must be


class FoldResults(NamedTuple):
    """The first four are (models, folds)."""

    scores: Array  # NaN without a training fit
    separated: Array
    unconverged: Array
    impossible: Array  # the weighted units that the softened fit scored
    sizes: Array  # (folds) the held-out observations
    faults: dict[int, str]  # why no model can be fitted to a fold's training units


def held_out_weights(panel: PanelData, folds: Any, groups: Any, seed: int) -> csr_array:
    """(folds, units) how many copies of each unit each fold holds out. It is sparse, for leave-one-out."""
    weights = panel.weights
    if isinstance(folds, Mapping | pd.Series):
        if groups is not None:
            raise ModelError("Give either groups= or a mapping in folds=, which already says what stays together.")
        codes = _per_unit(panel, folds, "folds")
        if len(used := np.unique(codes[weights > 0])) < 2:
            raise ModelError("folds= must put the units in two folds or more.")
        return _membership(codes, weights)[used]
    codes = np.arange(panel.n_units) if groups is None else _per_unit(panel, groups, "groups")
    copies = weights.astype(np.int64) if groups is None else (np.bincount(codes, weights) > 0).astype(np.int64)
    count, total = whole_number("folds", folds, 2, MAX_REPLICATES), int(copies.sum())
    if count > total:
        what = "units" if groups is None else "groups"
        raise ModelError(
            f"Cross-validation splits by unit, and {count} folds need at least as many {what}, not {total}."
        )
    dealt = _dealt(copies, count, np.random.default_rng(seed))
    return dealt if groups is None else dealt @ _membership(codes, weights)


def _membership(codes: Indices, weights: Array) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((weights, (codes, np.arange(len(codes)))))


def _dealt(copies: Indices, count: int, rng: np.random.Generator) -> csr_array:
    """(folds, items) the items' copies, shared out at random in folds of like size."""
    from scipy.sparse import csr_array

    total, left, taken = int(copies.sum()), copies, []
    for fold in range(count):
        share = rng.multivariate_hypergeometric(left, (total + count - 1 - fold) // count)
        left, items = left - share, np.flatnonzero(share)
        taken.append([np.full(len(items), fold), items, share[items]])
    folds, items, shares = np.concatenate(taken, axis=1)
    return csr_array((shares * 1.0, (folds, items)), shape=(count, len(copies)))


def _per_unit(panel: PanelData, given: Any, name: str) -> np.ndarray:
    """A column's values, or a mapping's, as codes."""
    if isinstance(given, str):
        return pd.factorize(panel.per_unit(given), sort=True)[0]
    if not isinstance(given, Mapping | pd.Series):
        raise ModelError(f"{name}= must be a column or a mapping from unit ids, not {given!r:.60}.")
    lookup = dict(given.items())
    codes = pd.factorize(pd.Series([lookup.get(unit) for unit in panel.units]), sort=True)[0]
    if codes.min() < 0:
        raise DataError(f"{name}= has no entry for {panel.unit_name(int(codes.argmin()))}.")
    return codes


def score_folds(specs: Sequence[Spec], panel: PanelData, held_out: csr_array, options: Options) -> FoldResults:
    """The models differ only in their states and penalty."""
    scores, separated, unconverged, impossible = np.zeros((4, len(specs), held_out.shape[0]))
    results = FoldResults(scores, separated, unconverged, impossible, np.zeros(held_out.shape[0]), {})
    with Progress(options.progress, scores.size * (options.starts or ROUND)) as progress:
        for folds, structure, sample in _readings(specs, panel, held_out, options):
            own = held_out[folds].toarray()
            data = DataSets(structure, sample, by_units(sample, panel.weights - own))
            results.sizes[folds] = own[:, sample.units] @ sample.scored
            results.faults.update({folds.start + number: fault for number, fault in data.faults.items()})
            searches = [Search(Problem(structure_of(spec, structure.coding), data), options) for spec in specs]
            run(searches, progress)
            for cell, search in enumerate(searches):
                separated[cell, folds] = search.usable & (search.statuses == SEPARATED)
                unconverged[cell, folds] = search.usable & ~np.isin(search.statuses, (CONVERGED, SEPARATED))
                scores[cell, folds], impossible[cell, folds] = _held_out_scores(search, panel, own)
    return results


def _held_out_scores(search: Search, panel: PanelData, held_out: Array) -> tuple[Array, Array]:
    """(folds) the log-likelihoods, and the units that an estimated 0 rules out, which the softened fit scores."""
    structure, sample = search.problem.structure, search.problem.data.sample
    scores, counts = np.full(len(held_out), np.nan), np.zeros(len(held_out))
    estimates, (soft_estimates, needed) = search.estimates(), softened(search)
    for fold in np.flatnonzero(search.usable):
        weights = held_out[fold]
        logliks = Applied(structure, estimates[fold], sample, panel).unit_logliks(weights > 0)
        if needed[fold]:
            soft = Applied(structure, soft_estimates[fold], sample, panel).unit_logliks(weights > 0)
            ruled_out = logliks < soft - _RULED_OUT
            logliks, counts[fold] = np.where(ruled_out, soft, logliks), weights @ ruled_out
        scores[fold] = np.sum(weights * logliks)
    return scores, counts


def _readings(
    specs: Sequence[Spec], panel: PanelData, held_out: csr_array, options: Options
) -> Iterator[tuple[slice, Structure, Sample]]:
    """Runs of folds that share a sample. Levels come from the whole panel, transforms from the training units."""
    spec = min(specs, key=lambda spec: spec.states)
    whole, count = Problem.of(spec, panel), held_out.shape[0]
    structure, sample = whole.structure, whole.data.sample
    if not any(formula.learns for formula in spec.formulas):
        searched = sum(start_cells(structure_of(each, structure.coding), options) for each in specs)
        yield from ((folds, structure, sample) for folds in slabs(np.full(count, sample.cells.size), searched))
        return
    for fold in range(count):
        training = reorder(panel, np.flatnonzero(panel.weights > held_out[[fold]].toarray()[0]))
        coding, _ = encode(spec, structure.coding.forgetting_transforms(), training, fitting=True)
        yield slice(fold, fold + 1), structure_of(spec, coding), encode(spec, coding, panel, fitting=True)[1]
