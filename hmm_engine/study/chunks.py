"""Cutting what is left of a study into chunks. No result depends on where the cuts fall."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Indices
from ..engine.subsets import slabs
from .draws import Recipe
from .procedure import Procedure
from .replicates import Chunk

_SECONDS_A_STEP = 1e-7  # about what one start takes for each observation and pair of states
_LONGEST = 5.0  # seconds of one core, which is all that is lost of a chunk if its run is killed
_SHORTEST_SENT, _MANY_SENT = 0.2, 200  # seconds that are worth a task, and tasks enough to keep many workers busy
_FIRST_SAVED = 4  # replicates


def chunks_of(
    left: Sequence[tuple[Recipe, Indices]], procedures: Mapping[Any, Procedure], threads: int | None, saved: bool
) -> Iterator[Chunk]:
    """For `threads` of this process or, given None, for an executor.

    Chunks that are `saved` start small and double, so that a run that ends early has something to show.
    """
    starts = sum(each.searches for each in procedures.values())
    steps = sum(each.searches * each.grid[-1].states ** 2 for each in procedures.values())
    size = max(each.grid[-1].rough_size for each in procedures.values())
    occasions = [recipe.blank.n_occasions for recipe, _ in left]
    total = _SECONDS_A_STEP * steps * sum(count * len(replicates) for count, (_, replicates) in zip(occasions, left))
    seconds = _LONGEST if threads else float(np.clip(total / _MANY_SENT, _SHORTEST_SENT, _LONGEST))
    most = _FIRST_SAVED if saved else np.inf
    for count, (recipe, replicates) in zip(occasions, left):
        cells = np.full(len(replicates), count * len(recipe.truth.structure.spec.variables))
        overlapping = threads if threads and len(left) < 4 else 1
        length = min(next(slabs(cells, starts, size, overlapping)).stop, seconds / (_SECONDS_A_STEP * steps * count))
        while len(replicates):
            own, replicates = np.split(replicates, [max(int(min(length, most)), 1)])
            most *= 2 if len(own) >= most else 1
            yield Chunk(recipe, procedures, own)
