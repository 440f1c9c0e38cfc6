"""Allocating one thread's memory, large enough for any of a batch's tasks."""

from typing import NamedTuple

import numpy as np

from .chains.stationary import Elimination
from .estep import BOARD_SIZE, Pass
from .optimise.state import MEMORY, Metric, Point, Workspace
from .recursions.stitch import Links
from .runtime import Ints, lane_zeros
from .structures import Model, Scratch


class Sizes(NamedTuple):
    k: int
    parts: int
    room: int
    steps: int
    varying_steps: int
    linked: int
    chunks: int
    sums: int
    z: int
    derived: int
    curvature: int
    constraints: int

    @classmethod
    def of(cls, model: Model, steps: int, linked: int, chunks: int, z: int, constraints: int) -> "Sizes":
        return cls(
            k=model.k,
            parts=len(model.responses) + len(model.initials),
            room=model.room,
            steps=steps,
            varying_steps=steps if model.chain.varying else 1,
            linked=linked,
            chunks=chunks,
            sums=model.size + model.tallied_size + 1,
            z=z,
            derived=model.derived_size,
            curvature=model.curvature_size,
            constraints=constraints,
        )


def new_pass(sizes: Sizes, stop: Ints) -> Pass:
    k, steps = sizes.k, sizes.steps
    odd = k + (k % 8 == 0)  # rows a power of two apart would fight over the same cache lines
    scratch = Scratch(
        values=lane_zeros(sizes.parts, steps, sizes.room),
        entering=lane_zeros(k),
        leaving=lane_zeros(k),
        alpha=lane_zeros(steps, odd),
        scale=lane_zeros(steps),
        rescaled=np.zeros(steps, np.int64),
        ahead=lane_zeros(steps, odd),
        posterior=lane_zeros(steps, odd),
        moves=lane_zeros(sizes.varying_steps, k * k),
        log_moves=lane_zeros(sizes.varying_steps, k * k),
        flows=lane_zeros(sizes.varying_steps, k * k),
        path=lane_zeros(steps, 1),
        slope=lane_zeros(steps, k + 1),
        bend=lane_zeros(steps, k + 1),
        spare=lane_zeros(2, k),
        sums=lane_zeros(sizes.sums),
        loglik=lane_zeros(1),
    )
    links = Links(lane_zeros(sizes.linked, k, k + 1), lane_zeros(sizes.linked, k), lane_zeros(sizes.linked, k))
    board = np.zeros(BOARD_SIZE + 16, np.int64)  # the spare words keep two boards off one cache line
    return Pass(board, stop, np.zeros(sizes.z + sizes.derived), links, np.zeros((sizes.chunks, sizes.sums)), scratch)


def new_elimination(k: int) -> Elimination:
    return Elimination(np.zeros((k, k)), np.zeros(k, np.int64), np.zeros(k), np.zeros(k))


def new_workspace(sizes: Sizes, stop: Ints) -> Workspace:
    vectors = iter(np.zeros((34, sizes.z + 2)))

    def point() -> Point:
        return Point(next(vectors), next(vectors), next(vectors), next(vectors), next(vectors))

    metric = Metric(
        rate=next(vectors),
        weight=next(vectors),
        curvature=np.zeros(sizes.curvature),
        factor=np.zeros(sizes.curvature),
        borders=np.zeros(sizes.z + 1, np.int64),
        narrowed=next(vectors),
        force=next(vectors),
        resistance=next(vectors),
        images=np.zeros((sizes.constraints, sizes.z)),
        schur=np.zeros(sizes.constraints**2),
        multipliers=np.zeros(sizes.constraints),
        spare=next(vectors),
        gathered=next(vectors),
        step=next(vectors),
        reduced=next(vectors),
    )
    return Workspace(
        data_pass=new_pass(sizes, stop),
        elimination=new_elimination(sizes.k),
        metric=metric,
        counters=np.zeros(16, np.int64),
        here=point(),
        trial=point(),
        kept=point(),
        support=next(vectors),
        least=next(vectors),
        target=next(vectors),
        counts=next(vectors),
        base=next(vectors),
        vector=next(vectors),
        pinned=next(vectors),
        turn=next(vectors),
        slope=next(vectors),
        direction=next(vectors),
        moves=np.zeros((MEMORY, sizes.z)),
        turns=np.zeros((MEMORY, sizes.z)),
        scalars=np.zeros((2, MEMORY)),
    )
