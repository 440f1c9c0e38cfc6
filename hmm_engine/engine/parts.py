"""A structure as the kernels take it."""

import functools
import importlib
from typing import Any

import numpy as np

from hmm_kernels.chains import dense, sparse, varying
from hmm_kernels.chains.stationary import fill_stationary
from hmm_kernels.families import general
from hmm_kernels.runtime import Kernel
from hmm_kernels.structures import IDENTITY, LOG, Chain, Model, Part
from hmm_kernels.workspace import new_elimination

from ..arrays import Array
from ..errors import ModelError
from ..model.blocks.base import Block
from ..model.structure import NOT_STATIONARY, Structure

_USES = ("emit", "tally", "exact_step")
_SPARSE = 0.3  # the share of all moves below which going edge by edge is the faster


def kernels_of(block: Block) -> Any:
    return importlib.import_module(block.kernels)


def room_of(block: Block) -> int:
    """How many columns of values its kernels write, at most."""
    return max(block.width, 3 * block.k + 2, general.room(block.k, len(block.predictors), block.n_extras))


def _is_tuned(block: Block) -> bool:
    """Tuned kernels know covariates on the first parameter alone."""
    return hasattr(kernels_of(block), "emit") and not any(each.linked for each in block.placements[1:])


def part_of(block: Block, uses: tuple[str, ...] = _USES, curvature: int = 0) -> Part:
    """The part with those of its kernels that are going to be used, since only those are then compiled."""
    own, tuned, predicted = kernels_of(block), _is_tuned(block), block.predictors
    if not tuned and not isinstance(getattr(own, "density", None), Kernel):
        raise ModelError(f"The module {block.kernels} needs a function `density`, marked with @kernel.")
    source = own if tuned else general
    functions: Any = {name: getattr(source, name) if name in uses else None for name in _USES}
    functions["density"] = own.density if uses and not tuned else None
    links = [LOG if each.linked and each.parameter.support == "positive" else IDENTITY for each in predicted]
    return Part(
        **functions,
        width=block.width,
        column=block.column,
        offset=block.offset,
        size=len(block.names),
        curvature=curvature,
        index=np.ascontiguousarray(block.index(), np.int64),
        links=np.array(links, np.int64),
        n_location=len(predicted[0].places) if predicted else 0,
        extras=block.after.column - block.n_extras,
        n_extras=block.n_extras,
        has_offset=block.has_offset,
    )


def _chain_of(structure: Structure, part: Part) -> Chain:
    k, block = structure.k, structure.transition
    if block.n_columns:
        forward, backward = varying.forward, varying.backward
    elif 2 <= k <= 4:
        forward, backward = dense.forward_few, dense.backward_few
    elif block.allowed.mean() < _SPARSE:
        forward, backward = sparse.forward, sparse.backward
    else:
        forward, backward = dense.forward, dense.backward
    edges = np.ascontiguousarray(np.argwhere(block.allowed))
    return Chain(forward, backward, k, edges, part, block.n_columns > 0, structure.stationary)


@functools.lru_cache(maxsize=256)
def kernel_model(structure: Structure) -> Model:
    squares = [sum(size**2 for size in block.runs) for block in structure.blocks]
    starts = structure.size + np.cumsum([0, *squares])
    parts = [part_of(block, curvature=int(start)) for block, start in zip(structure.blocks, starts)]
    n, general_blocks = len(structure.initials), [block for block in structure.responses if not _is_tuned(block)]
    room = max([3 * structure.k + 2, *map(room_of, general_blocks)])
    chain = _chain_of(structure, parts[n])
    return Model(structure.k, structure.size, sum(squares), tuple(parts[n + 1 :]), tuple(parts[:n]), chain, room)


def with_stationary(structure: Structure, theta: Array) -> Array:
    """θ (..., size) with the derived parameters filled in."""
    if not structure.stationary:
        return theta
    filled = np.array(theta, order="C")
    rows, k = filled.reshape(-1, structure.size), structure.k
    if not fill_stationary(k, structure.transition.offset, rows, new_elimination(k)):
        raise ModelError(NOT_STATIONARY)
    return filled
