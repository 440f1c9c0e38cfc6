"""One pass over each of many data sets, each at its own θ: likelihoods, scores, state probabilities and paths."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hmm_kernels import decoding
from hmm_kernels.estep import WANTED
from hmm_kernels.packing import Packed, Unpacked, pack
from hmm_kernels.structures import (
    BEST_PATH,
    ENTERED,
    FILTERED,
    NONNEGATIVE,
    PREDICTED,
    REAL,
    SMOOTHED,
    SURPRISES,
    Rules,
    Subsets,
    Task,
)
from hmm_kernels.workspace import Sizes, new_pass

from ..arrays import Array, Indices
from ..model.encoding import Sample
from ..model.structure import Structure
from .datasets import DataSets
from .parts import kernel_model
from .subsets import as_sequences

_KINDS = {  # each with its columns, where those are not the states
    "smoothed": (SMOOTHED, 0),
    "filtered": (FILTERED, 0),
    "viterbi": (BEST_PATH, 2),
    "surprises": (SURPRISES, 1),
    "predicted": (PREDICTED, 0),
    "entered": (ENTERED, 0),
}


def sequence_logliks(structure: Structure, thetas: Array, sample: Sample, subsets: Subsets) -> Array:
    """(members) unweighted, and -inf for a sequence that is impossible. With classes, a unit's first has it all."""
    out = np.zeros((len(subsets.members), 1))
    _read_sample(decoding.by_sequence, structure, thetas, sample, sample.spans, subsets, np.arange(len(out)), out)
    return np.fmax(out[:, 0], -np.inf)


def sequence_sums(structure: Structure, points: Array, data: DataSets) -> Array:
    """(members, size) at points of the search: each sequence's expected counts, and its gradient by the rest."""
    out = np.zeros((len(data.subsets.members), 1 + structure.size))
    _read(decoding.by_sequence, structure, points, data.unmerged(), data.subsets.bounds, np.arange(len(out)), out)
    return out[:, 1:]


def by_occasion(kind: str, structure: Structure, thetas: Array, sample: Sample, bounds: Indices) -> Array:
    """What one of the kernels' `decoding` readers says of a model with one class. See there for the kinds.

    Each θ is for the sequences between two `bounds`. Occasions outside every sequence are NaN.
    """
    count, (wanted, width) = len(sample.sources), _KINDS[kind]
    out = np.zeros((sample.cells.shape[1], width or structure.k))
    subsets, reader = (
        Subsets(bounds, np.arange(count), np.ones(count)),
        getattr(decoding, "recall" if structure.stays else kind),
    )
    _read_sample(reader, structure, thetas, sample, sample.lengths, subsets, sample.sources, out, wanted)
    if sample.lengths.sum() < len(out):
        out[np.delete(np.arange(len(out)), sample.rows)] = np.nan
    return out


def _read_sample(
    reader: Callable[..., None],
    structure: Structure,
    thetas: Array,
    sample: Sample,
    lengths: Indices,
    subsets: Subsets,
    rows: Indices,
    out: Array,
    wanted: int = SMOOTHED,
) -> None:
    """In the user's units, and without the data sets that have no sequence."""
    filled = np.flatnonzero(np.diff(subsets.bounds))
    if len(filled):
        bounds, shape = np.append(subsets.bounds[filled], subsets.bounds[-1]), (len(filled), len(structure.blanks))
        source = Unpacked(*as_sequences(structure, sample, lengths), structure.blanks, np.zeros(shape), np.ones(shape))
        packed = pack(source, Subsets(bounds, subsets.members, subsets.weights), np.zeros(len(filled)), False, 1, 1)
        _read(reader, structure, thetas[filled], packed, bounds, rows, out, wanted)


def _read(
    reader: Callable[..., None],
    structure: Structure,
    thetas: Array,
    packed: Packed,
    bounds: Indices,
    rows: Indices,
    out: Array,
    wanted: int = SMOOTHED,
) -> None:
    model, layouts = kernel_model(structure), packed.layouts
    no_rows, no_limits = np.zeros((1, 0, 0)), np.zeros((1, 0))
    tasks: Any = Task.many(
        len(thetas),
        model=model,
        data=packed.data,
        rules=_kinds_alone(structure),
        starts=np.ascontiguousarray(thetas)[:, None],
        **{"outputs": no_rows, "results": no_rows, "floors": no_limits, "bounds": no_limits},
    )
    state = new_pass(Sizes.of(model, layouts, structure.size, 0), np.zeros(1, np.int64))
    state.board[WANTED] = wanted
    decoding.decode(decoding.Decoding(reader, tasks, bounds, rows, state, out))


@functools.lru_cache(maxsize=256)
def _kinds_alone(structure: Structure) -> Rules:
    """A pass reads only which parameters are probabilities."""
    floats, ints, none = np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
    kind = np.where(structure.traits.probability, NONNEGATIVE, REAL)
    return Rules(
        kind=kind,
        **dict.fromkeys(("centre", "lowest", "widening", "reach", "coefficients", "targets"), floats),
        **dict.fromkeys(("towards", "strengths", "weights"), floats),
        **dict.fromkeys(
            ("exempt", "role", "support", "items", "pointers", "columns", "shrunk", "groups", "group"), ints
        ),
        **dict.fromkeys(("rows", "runs", "pairs", "correlations"), none),
        n_coupled=0,
        refresh=1,
    )
