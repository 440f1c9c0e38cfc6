"""Held-out log-likelihoods over a grid of models. Each training set is standardised and started by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..data.grid import owners
from ..data.joining import repeated
from ..data.pieces import reorder
from ..engine.datasets import DataSets
from ..engine.passes import sequence_logliks
from ..engine.subsets import Subsets, only, where_weighted
from ..engine.threads import pipeline
from ..model.blocks.base import ROUND
from ..model.encoding import encode
from ..model.spec import Spec
from ..model.structure import structure_of
from .options import Options
from .outcomes import AT_MAXIMUM
from .paths import along, anchors
from .progress import Progress
from .reading import Reading, read_alike
from .search import STATUS_NAMES, Search, search_slabs
from .softening import softened

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RULED_OUT = np.log(1000)  # how much less probable than under the softened fit a held-out unit must be


class FoldResults(NamedTuple):
    """The first four are (cells, data sets, folds). A cell is a model at one of the strengths."""

    scores: Array  # NaN without a training fit
    separated: Array
    unconverged: Array
    impossible: Array  # the weighted units that the softened fit scored
    sizes: Array  # (data sets, folds) the held-out observations
    seconds: Array  # (data sets, folds) of all the searches
    faults: np.ndarray  # (data sets, folds) why no model can be fitted to the training units, or ""


class _Splits(NamedTuple):
    """Some splits into training and held-out units: of which of a reading's data sets, and by which folds."""

    reading: Reading
    numbers: Indices
    folds: Indices
    sets: Indices  # the same data sets, as the results count them


def score_folds(
    specs: Sequence[Spec],
    strengths: Array | None,
    reading: Reading,
    held_out: csr_array,
    options: Options,
    progress: Progress,
) -> FoldResults:
    """The models differ only in their states, classes and penalty, and the data sets have the same units."""
    shape, options = (len(reading), held_out.shape[0]), options.for_any_thread()
    steps = 1 if strengths is None else len(strengths)
    scores, separated, unconverged, impossible = tables = np.zeros((4, len(specs) * steps, *shape))
    results = FoldResults(
        scores, separated, unconverged, impossible, np.zeros(shape), np.zeros(shape), np.full(shape, "", object)
    )
    progress.expect(scores.size // steps * len(anchors(steps)) * (options.starts or ROUND))

    def score(splits: _Splits) -> None:
        structure, sample = splits.reading.problem.structure, splits.reading.problem.data.sample
        training, held = _subsets(splits, held_out)
        data, own = DataSets(structure, sample, training, options.n_threads), (splits.sets, splits.folds)
        results.sizes[own] = np.bincount(owners(held.bounds), held.weights * sample.scored[held.members], data.count)
        for number, fault in data.faults.items():
            results.faults[splits.sets[number], splits.folds[number]] = fault
        structures = [structure_of(spec, structure.coding) for spec in specs]
        held = only(held, np.arange(data.count).repeat(steps))
        for number, search in enumerate(along(structures, data, strengths, options, progress)):
            status, cells = STATUS_NAMES[search.statuses], slice(number * steps, (number + 1) * steps)
            logliks, ruled_out = _held_out_scores(search, search.estimates(), held)
            found = logliks, status == "separated", search.usable & ~np.isin(status, AT_MAXIMUM), ruled_out
            tables[:, cells, splits.sets, splits.folds] = np.reshape(found, (4, -1, steps)).swapaxes(1, 2)
            results.seconds[own] += search.seconds.reshape(-1, steps).sum(axis=1)

    if specs[0].learns:
        count, splits = results.sizes.size, _split_and_read(reading, held_out)
    else:
        slabs = _slabs(specs, reading, shape[1], options)
        count, splits = len(slabs), iter(slabs)
    for _ in pipeline(score, splits, count, options.n_threads):
        pass
    return results


def _slabs(specs: Sequence[Spec], reading: Reading, n_folds: int, options: Options) -> list[_Splits]:
    numbers, folds = np.divmod(np.arange(len(reading) * n_folds), n_folds)
    size = sum(structure_of(each, reading.problem.structure.coding).size for each in specs)
    cells = np.full(len(folds), reading.problem.data.sample.cells.size // len(reading))
    return [_Splits(reading, numbers[own], folds[own], numbers[own]) for own in search_slabs(cells, size, options)]


def _split_and_read(reading: Reading, held_out: csr_array) -> Iterator[_Splits]:
    """Each split by itself: levels come from the whole data set, and transforms from the training units."""
    spec, coding = reading.problem.structure.spec, reading.problem.structure.coding
    for number, fold in np.ndindex(len(reading), held_out.shape[0]):
        panel = reading.panel(number)
        training = reorder(panel, np.flatnonzero(panel.weights > held_out[[fold]].toarray()[0]))
        learnt, _ = encode(spec, coding.forgetting_transforms(), training, fitting=True)
        own = read_alike(spec, learnt, repeated(panel, 1))
        yield _Splits(own, np.array([0]), np.array([fold]), np.array([number]))


def _subsets(splits: _Splits, held_out: csr_array) -> tuple[Subsets, Subsets]:
    """The training sequences of each split, and those held out."""
    data = splits.reading.problem.data
    whole = only(data.subsets, splits.numbers)
    split = owners(whole.bounds)
    units = data.sample.units[whole.members] - splits.reading.first_units[splits.numbers][split]
    held = held_out[splits.folds].toarray()[split, units]
    training = where_weighted(whole.bounds, whole.members, whole.weights - held)
    return training, where_weighted(whole.bounds, whole.members, held)


def _held_out_scores(search: Search, theta: Array, held: Subsets) -> tuple[Array, Array]:
    """(splits) the log-likelihoods, and the units that an estimated 0 rules out, which the softened fit scores."""
    structure, sample, count = search.problem.structure, search.problem.data.sample, len(theta)
    split = owners(held.bounds)
    opens = (np.diff(split, prepend=-1) != 0) | (np.diff(sample.units[held.members], prepend=-1) != 0)
    unit, weights = np.cumsum(opens) - 1, held.weights[opens]

    def unit_logliks(values: Array, chosen: np.ndarray) -> Array:
        subsets = where_weighted(held.bounds, held.members, 1.0 * chosen[split])
        return np.bincount(unit[chosen[split]], sequence_logliks(structure, values, sample, subsets), len(weights))

    soft_theta, needed = softened(search)
    logliks, soft = unit_logliks(theta, search.usable), unit_logliks(soft_theta, needed)
    ruled_out = needed[split[opens]] & (logliks < soft - _RULED_OUT)
    scores = np.bincount(split[opens], weights * np.where(ruled_out, soft, logliks), count)
    return np.where(search.usable, scores, np.nan), np.bincount(split[opens], weights * ruled_out, count)
