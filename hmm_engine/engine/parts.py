"""A structure as the kernels take it."""

import functools
import importlib
from typing import Any

import numpy as np

from hmm_kernels.chains import dense, sparse, varying
from hmm_kernels.chains.stationary import fill_stationary
from hmm_kernels.families import general
from hmm_kernels.runtime import Kernel
from hmm_kernels.structures import (
    BESIDE_COUNTS,
    BESIDE_DENSITY,
    IDENTITY,
    LOG,
    LOGIT,
    NO_MASS,
    Chain,
    Joint,
    Model,
    Part,
)
from hmm_kernels.workspace import new_elimination

from ..arrays import Array
from ..errors import ModelError
from ..model.blocks.base import Block
from ..model.parameters import ZERO
from ..model.structure import NOT_STATIONARY, Structure
from .curvature import curvature_of

_USES = ("emit", "tally", "exact_step")
_LINKS = {"real": IDENTITY, "positive": LOG, "share": LOGIT}
_SPARSE = 0.3  # the share of all moves below which going edge by edge is the faster


def kernels_of(block: Block) -> Any:
    return importlib.import_module(block.kernels)


def _is_plain(block: Block) -> bool:
    """A family's tuned kernels know covariates on its first parameter alone, and the rest as each state's own."""
    plain = not any(each.linked or len(each.places) < block.k for each in block.placements[1:])
    return plain and _mass_of(block) == NO_MASS


def _is_tuned(block: Block) -> bool:
    return hasattr(own := kernels_of(block), "emit") and (_is_plain(block) or not hasattr(own, "density"))


def _mass_of(block: Block) -> int:
    if not (block.placements and block.placements[-1].parameter is ZERO):
        return NO_MASS
    return BESIDE_DENSITY if block.response.has_hurdle else BESIDE_COUNTS  # type: ignore[attr-defined]


def room_of(block: Block) -> int:
    """How many columns of values its kernels write, at most."""
    own, k, count = kernels_of(block), block.k, len(block.predictors)
    if hasattr(own, "room"):
        return own.room(k, len(block.members) or count)
    return max(3 * k + 2, k + k * count) if _is_tuned(block) else general.room(k, count)


def part_of(
    block: Block, uses: tuple[str, ...] = _USES, curvature: int = 0, support: int = -1, joint: Any = None
) -> Part:
    """The part with those of its kernels that are going to be used, since only those are then compiled."""
    own, tuned, predicted = kernels_of(block), _is_tuned(block), block.predictors
    if not tuned and not isinstance(getattr(own, "density", None), Kernel):
        raise ModelError(f"The module {block.kernels} needs a function `density`, marked with @kernel.")
    if tuned:
        found = own.emit, own.tally, own.exact_step
    else:
        step = getattr(own, "exact_step", general.exact_step) if _is_plain(block) else general.exact_step
        found = (
            general.emit_of(own.density, len(predicted) - (_mass_of(block) != NO_MASS), block.n_extras),
            general.tally,
            step,
        )
    functions: Any = {name: function if name in uses else None for name, function in zip(_USES, found)}
    links = [_LINKS[each.parameter.support] if each.linked else IDENTITY for each in predicted]
    located = block.members or [block] * bool(predicted)
    return Part(
        **functions,
        curvature=curvature,
        support=support,
        joint=joint,
        width=block.width,
        column=block.column,
        offset=block.offset,
        size=len(block.names),
        index=np.ascontiguousarray(block.index(), np.int64),
        links=np.array(links, np.int64),
        bounds=np.cumsum([0, *(len(each.places) for each in predicted)]),
        mass=_mass_of(block),
        n_location=sum(len(each.predictors[0].places) for each in located),
        extras=block.extras_column,
        n_extras=block.n_extras,
        has_offset=block.has_offset and block.response.given is not None,  # type: ignore[attr-defined]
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
    curvature, size, parts = curvature_of(structure), structure.size, list[Part]()
    supports, derived = {block: size + at for block, at in curvature.supports.items()}, size
    for block in structure.parts:
        start, joint = curvature.starts[block], None
        if block.members:
            own, members = kernels_of(block), (part_of(each, (), support=supports[each]) for each in block.members)
            joint = Joint(own.prepare, own.complete, tuple(members), derived, curvature.completed[block] - start)
            derived += own.derived_size(len(block.completed), len(block.members))
        parts.append(part_of(block, curvature=size + start, support=supports.get(block, -1), joint=joint))
    n = len(structure.initials)
    return Model(
        k=structure.k,
        size=size,
        derived_size=derived - size,
        curvature_size=curvature.size,
        tallied_size=curvature.tallied,
        responses=tuple(parts[n + 1 :]),
        joints=tuple(part for part in parts if part.joint),
        initials=tuple(parts[:n]),
        chain=_chain_of(structure, parts[n]),
        room=max(map(room_of, structure.parts)),
    )


def with_stationary(structure: Structure, theta: Array) -> Array:
    """θ (..., size) with the derived parameters filled in."""
    if not structure.stationary:
        return theta
    filled = np.array(theta, order="C")
    rows, k = filled.reshape(-1, structure.size), structure.k
    if not fill_stationary(k, structure.transition.offset, rows, new_elimination(k)):
        raise ModelError(NOT_STATIONARY)
    return filled
