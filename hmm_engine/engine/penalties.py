"""The penalties as the kernels take them: on the scale of each data set's search."""

import numpy as np

from ..arrays import Array, Indices
from ..data.grid import offsets
from ..errors import ModelError
from ..model.blocks.responses import ResponseBlock
from ..model.shrunk import shrunk_of
from ..model.structure import Structure
from .curvature import curvature_of
from .datasets import DataSets
from .scaling import Scaling

Penalties = dict[str, np.ndarray]  # the fields of `Rules`, each with a row for every data set or one for all


def depend_on_data(structure: Structure) -> bool:
    return bool(structure.spec.shrink) or any(block.has_unit for block in _penalised(structure))


def penalties_of(structure: Structure, data: DataSets | None, ridge: float) -> Penalties:
    """`data` is needed where they `depend_on_data`. See `Problem` for the `ridge`."""
    shrunk, count = shrunk_of(structure), data.count if data else 1
    strengths = _open_strengths(structure, data, count)
    # The search's slopes are per standard deviation already, but also in a unit of the response's.
    units = data.scales.take(structure.traits.of, 1) if data else np.ones((1, structure.size))
    squares = shrunk.squares(strengths) * units**2 + ridge * structure.traits.may_run_off
    ridged = np.flatnonzero(shrunk.by_ridge | (structure.traits.may_run_off & (ridge > 0)))
    pairs, charges = zip((np.tile(ridged, (2, 1)), squares[:, ridged]), *_on_support_points(structure, data, count))
    i, j = np.hstack(pairs)
    groups, group = [each.places for each in shrunk.groups], np.full(structure.size, -1)
    for number, places in enumerate(groups):
        group[places] = number
    return {
        "towards": towards(structure, data),
        "pairs": np.column_stack([i, j, curvature_of(structure).cells(i, j)])[None],
        "strengths": np.ascontiguousarray(np.hstack(charges)),
        "shrunk": np.concatenate([np.zeros(0, np.int64), *groups])[None],
        "groups": offsets(np.array(list(map(len, groups)), np.int64))[None],
        "group": group[None],
        "weights": np.ascontiguousarray(shrunk.weights(strengths) * units[:, [places[0] for places in groups]]),
    }


def towards(structure: Structure, data: DataSets | None) -> Array:
    """(data sets or 1, size) where each item that may be shrunk is 0 in the user's units, while the slopes are."""
    found = np.zeros((data.count if data else 1, structure.size))
    if data and (places := shrunk_of(structure).named & ~structure.traits.slope).any():
        found[:, places] = Scaling(structure, data.means, data.scales).to_search(found[:, None])[:, 0, places]
    return found


def _open_strengths(structure: Structure, data: DataSets | None, count: int) -> Array:
    if data and data.strengths is not None:
        return data.strengths
    for term in structure.spec.open_terms:
        raise ModelError(f"{term!r} has no strength. Give it one, or choose one by cross-validation.")
    return np.zeros(count)


def _penalised(structure: Structure) -> list[ResponseBlock]:
    return structure.regressions if structure.spec.penalty else []


def _on_support_points(structure: Structure, data: DataSets | None, count: int) -> list[tuple[Indices, Array]]:
    """λ Σ (α - ᾱ)² of each response, as a quadratic form: its pairs (2, pairs) and strengths (data sets, pairs).

    The search's intercepts stand at the covariates' means, so only a measurement's variance is left to divide by. With
    m levels it is summed over the log odds of all pairs and divided by m - 1, so that no level is special.
    """
    found = []
    for block in _penalised(structure):
        places, others = np.concatenate([each.intercepts for each in block.locations]), len(block.locations)
        form = np.kron(((others + 1) * np.eye(others) - 1) / others, np.eye(block.k) - 1 / block.k)
        variance = data.marginals[block.title].variance if data and block.has_unit else np.ones(count)
        strengths = structure.spec.penalty / np.where(variance > 0, variance, 1)[:, None] * form.ravel()
        found.append((places[np.indices(form.shape).reshape(2, -1)], strengths))
    return found
