"""Allocating one thread's memory, large enough for any of a batch's tasks."""

from typing import NamedTuple

import numpy as np

from .chains.stationary import Elimination
from .estep import BOARD_SIZE, Pass
from .layout import Layouts
from .optimise.state import MEMORY, Metric, Point, Workspace
from .runtime import WIDTH, Ints, lane_zeros
from .structures import Links, Model, Scratch, Stays


class Sizes(NamedTuple):
    k: int  # or the number of classes, if that is more
    classes: int
    parts: int
    room: int
    steps: int
    varying_steps: int
    spare_rows: int
    linked: int
    mixed_tiles: int
    tiles: int  # these three are 0 unless stays have durations
    rows: int
    longest: int
    chunks: int
    sums: int
    z: int
    derived: int
    curvature: int
    constraints: int

    @classmethod
    def of(cls, model: Model, layouts: Layouts, z: int, constraints: int) -> "Sizes":
        classes, first = model.classes, model.classes[0]
        tiles, rows = (int(np.diff(each).max()) for each in (layouts.tiles, layouts.rows))
        return cls(
            k=max(len(classes), *(each.k for each in classes)),
            classes=len(classes),
            parts=len(first.responses) + len(first.initials),
            room=max(len(classes), *(each.room for each in classes)),
            steps=layouts.steps,
            varying_steps=layouts.steps if first.chain.varying else 1,
            spare_rows=max(each.chain.spare_rows for each in classes),
            linked=layouts.linked * (not first.chain.remembers),
            mixed_tiles=tiles * (len(classes) > 1),
            tiles=tiles * first.chain.remembers,
            rows=rows * first.chain.remembers,
            longest=layouts.longest * first.chain.remembers,
            chunks=layouts.chunks,
            sums=model.size + model.tallied_size + 1,
            z=z,
            derived=model.derived_size,
            curvature=model.curvature_size,
            constraints=constraints,
        )


def _new_stays(k: int, longest: int) -> Stays:
    occasions = longest + 2 * WIDTH if longest else 0  # whole lanes may be read past the end
    return Stays(
        laws=np.zeros((12 * k, occasions)),
        counts=np.zeros((4 * k, occasions)),
        log_moves=np.zeros((k, k)),
        values=np.zeros((k + 1, occasions)),
        **dict(zip(("entries", "exits", "high", "low", "oldest", "begun"), np.zeros((6, k, occasions)))),
        vectors=np.zeros((4, k)),
        found=np.zeros(1 + k * k + 4 * k),
    )


def _new_links(sizes: Sizes) -> Links:
    k = sizes.k
    return Links(
        flags=np.zeros(4, np.int64),
        transfer=lane_zeros(sizes.linked, k, k + 1),
        entering=lane_zeros(sizes.linked, k),
        leaving=lane_zeros(sizes.linked, k),
        by_occasion=lane_zeros(sizes.rows, k + 1),
        by_piece=lane_zeros(sizes.tiles, 1 + k * k + 4 * k),
        shares=lane_zeros(sizes.mixed_tiles),
        by_unit=np.zeros(WIDTH * sizes.mixed_tiles),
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
        moves=lane_zeros(sizes.varying_steps + sizes.spare_rows, k * k + 1),
        log_moves=lane_zeros(sizes.varying_steps, k * k),
        flows=lane_zeros(sizes.varying_steps, k * k),
        counted=lane_zeros(1, 4 * k),
        path=lane_zeros(steps, 2),
        slope=lane_zeros(steps, k + 1),
        bend=lane_zeros(steps, k + 1),
        spare=lane_zeros(2, k),
        sums=lane_zeros(sizes.sums),
        loglik=lane_zeros(1),
        sleep=np.zeros(sizes.z, np.int64),
        stays=_new_stays(k, sizes.longest),
    )
    links = tuple(_new_links(sizes) for _ in range(sizes.classes))
    board = np.zeros(BOARD_SIZE + 16, np.int64)  # the spare words keep two boards off one cache line
    return Pass(
        board=board,
        stop=stop,
        theta=np.zeros(sizes.z + sizes.derived),
        at_zero=np.zeros(sizes.z, np.int64),
        spans=np.zeros((2 * sizes.z + 1, 2), np.int64),
        links=links,
        totals=np.zeros((sizes.chunks, sizes.sums)),
        scratch=scratch,
    )


def new_elimination(k: int) -> Elimination:
    return Elimination(np.zeros(k * k), np.zeros((k, k)), np.zeros(k, np.int64), np.zeros(k), np.zeros(k))


def new_workspace(sizes: Sizes, stop: Ints) -> Workspace:
    vectors = iter(np.zeros((38, sizes.z + 2)))

    def point() -> Point:
        return Point(next(vectors), next(vectors), next(vectors), next(vectors), next(vectors))

    metric = Metric(
        rate=next(vectors),
        weight=next(vectors),
        curvature=np.zeros(sizes.curvature),
        factor=np.zeros(sizes.curvature),
        borders=np.zeros(sizes.z + 1, np.int64),
        members=np.zeros(sizes.z, np.int64),
        sizes=np.zeros(sizes.z, np.int64),
        apart=np.zeros(sizes.z, np.int64),
        lacking=np.zeros(sizes.z, np.int64),
        heading=next(vectors),
        bend=next(vectors),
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
        eliminations=tuple(new_elimination(sizes.k) for _ in range(sizes.classes)),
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
        pull=next(vectors),
        turn=next(vectors),
        slope=next(vectors),
        direction=next(vectors),
        moves=np.zeros((MEMORY, sizes.z)),
        turns=np.zeros((MEMORY, sizes.z)),
        scalars=np.zeros((2, MEMORY)),
    )
