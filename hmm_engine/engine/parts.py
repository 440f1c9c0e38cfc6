"""A structure as the kernels take it."""

import functools
import importlib
from collections import defaultdict
from typing import Any

import numpy as np

from hmm_kernels.chains import dense, durations, sparse, varying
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
    Process,
)
from hmm_kernels.workspace import new_elimination

from ..arrays import Array, Indices
from ..data.grid import offsets
from ..errors import ModelError
from ..model.blocks.base import Block
from ..model.chains.rates import ChainRates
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
    return hasattr(own := kernels_of(block), "tally") and (_is_plain(block) or not hasattr(own, "density"))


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


def spare_rows_of(block: Block) -> int:
    """How many rows of values its kernels work in, past those of the cells."""
    return own.n_rows(block.k) if hasattr(own := kernels_of(block), "n_rows") else 0


def part_of(
    block: Block, uses: tuple[str, ...] = _USES, curvature: int = 0, support: int = -1, joint: Any = None
) -> Part:
    """The part with those of its kernels that are going to be used, since only those are then compiled."""
    own, tuned, predicted = kernels_of(block), _is_tuned(block), block.predictors
    if not tuned and not isinstance(getattr(own, "density", None), Kernel):
        raise ModelError(f"The module {block.kernels} needs a function `density`, marked with @kernel.")
    if tuned:
        found = getattr(own, "emit", None), own.tally, own.exact_step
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


def _flux(structure: Structure, number: int) -> Indices:
    """See `Chain.flux`."""
    chain = structure.chains[number]
    block, flux = chain.transition, np.full((chain.k, chain.k + 1), -1)
    if isinstance(block, ChainRates):
        flux[:, :-1][block.jumps] = block.placements[0].intercepts
    elif structure.stationary:
        flux[:, :-1] = np.where(np.eye(chain.k), -1, block.placements[0].places.reshape(chain.k, -1))
    if chain.stays:
        flux[:, -1] = chain.stays.index()[:, 0]
    return flux


def _chain_of(structure: Structure, number: int, parts: Any, runs: bool = True) -> Chain:
    """Unless it `runs`, it has no recursions, so that none is compiled."""
    chain, edges = structure.chains[number], structure.edges[number]
    k, block = chain.k, chain.transition
    recursions: Any = dense.forward, dense.backward, None
    if chain.stays:
        recursions = None, None, durations.recur
    elif block.n_columns:
        recursions = varying.forward, varying.backward, None
    elif 2 <= k <= 4:
        recursions = dense.forward_few, dense.backward_few, None
    elif edges.mean() < _SPARSE:
        recursions = sparse.forward, sparse.backward, None
    absent: Any = [None] * 3
    forward, backward, recur = recursions if runs else absent
    return Chain(
        forward=forward,
        backward=backward,
        recur=recur,
        k=k,
        edges=np.ascontiguousarray(np.argwhere(edges)),
        departures=offsets(edges.sum(axis=1)),
        origins=np.ascontiguousarray(np.nonzero(edges.T)[1]),
        arrivals=offsets(edges.sum(axis=0)),
        part=parts.get(block),
        stays=parts.get(chain.stays),
        spare_rows=spare_rows_of(block),
        varying=block.n_columns > 0,
        remembers=chain.stays is not None,
        stationary=structure.stationary,
        start=chain.initials[0].offset,
        flux=_flux(structure, number),
    )


@functools.lru_cache(maxsize=256)
def kernel_model(structure: Structure) -> Model:
    curvature, size, parts = curvature_of(structure), structure.size, defaultdict[Block | None, Any](lambda: None)
    supports, derived = {block: size + at for block, at in curvature.supports.items()}, size
    for block in structure.parts:
        start, joint = curvature.starts[block], None
        if block.members:
            own, members = kernels_of(block), (part_of(each, (), support=supports[each]) for each in block.members)
            joint = Joint(own.prepare, own.complete, tuple(members), derived, curvature.completed[block] - start)
            derived += own.derived_size(len(block.completed), len(block.members))
        parts[block] = part_of(block, curvature=size + start, support=supports.get(block, -1), joint=joint)
    classes = [
        Process(
            k=chain.k,
            responses=tuple(parts[block] for block in emitted.parts),
            initials=tuple(parts[block] for block in chain.initials),
            chain=_chain_of(structure, number, parts),
            room=max(map(room_of, (*chain.initials, *emitted.parts))),
        )
        for number, (chain, emitted) in enumerate(zip(structure.chains, structure.emitted))
    ]
    responses = tuple(dict.fromkeys(part for each in classes for part in each.responses))
    return Model(
        size=size,
        derived_size=derived - size,
        curvature_size=curvature.size,
        tallied_size=curvature.tallied,
        responses=responses,
        joints=tuple(part for part in responses if part.joint),
        classes=tuple(classes),
        membership=parts[structure.membership],
    )


@functools.lru_cache(maxsize=256)
def _bare_chains(structure: Structure) -> list[Chain]:
    return [_chain_of(structure, number, {}, runs=False) for number in range(structure.n_classes)]


def with_stationary(structure: Structure, theta: Array) -> Array:
    """θ (..., size) with the derived parameters filled in."""
    if not structure.stationary:
        return theta
    filled = np.array(theta, order="C")
    for chain in _bare_chains(structure):
        if not fill_stationary(chain, filled.reshape(-1, structure.size), new_elimination(chain.k)):
            raise ModelError(NOT_STATIONARY)
    return filled
