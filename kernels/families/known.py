"""Partly known states, as a response without parameters."""

from ..runtime import Floats, LaneMatrix, kernel, where
from ..structures import Part, Scratch
from .table import exact_step

__all__ = ["emit", "exact_step", "tally"]


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, u] = 0 where the state is known to be another, and 1 elsewhere.

    A cell of -1 - n stands for a set, and part.index (k, sets) says which states set n holds.
    """
    for t in range(len(cells)):
        state = cells[t, part.column]
        for u in range(part.width):
            possible = where((state < u) | (state > u), 0.0, 1.0)
            for number in range(len(part.index[u])):
                possible = where(state == -1 - number, part.index[u, number], possible)
            values[t, u] = possible
    return False


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """There is nothing to count."""
