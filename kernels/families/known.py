"""Partly known states, as a response without parameters."""

from ..runtime import Floats, LaneMatrix, kernel, where
from ..structures import Part, Scratch
from .table import exact_step

__all__ = ["emit", "exact_step", "tally"]


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, u] = 0 where the state is known to be another, and 1 elsewhere."""
    for t in range(len(cells)):
        state = cells[t, part.column]
        for u in range(part.width):
            values[t, u] = where((state < u) | (state > u), 0.0, 1.0)
    return False


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """There is nothing to count."""
