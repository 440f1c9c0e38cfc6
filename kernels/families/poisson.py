"""A count with log mean η + offset. After the covariates, cells hold the offset and log y! ."""

import math

from ..runtime import Floats, LaneGrid, exp, kernel, where
from ..structures import Part, Scratch
from .regression import add_gradient, add_information, predict


@kernel
def emit(part: Part, theta: Floats, cells: LaneGrid, values: LaneGrid) -> bool:
    """log f = y log m - m - log y!, and ∂ log f / ∂η = y - m, for the mean m. cells (steps, 1 + p + 2)."""
    k, extra = part.width, part.column + part.index[len(part.index) - 1, 1] + 1
    predict(part, theta, cells, values)
    for t in range(len(cells)):
        y, offset = cells[t, part.column], cells[t, extra]
        for u in range(k):
            log_mean = values[t, u] + offset
            mean = exp(log_mean)
            values[t, u] = where(y == y, y * log_mean - mean - cells[t, extra + 1], 0.0)
            values[t, k + u] = where(y == y, y - mean, 0.0)
    return True


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneGrid, values: LaneGrid, posterior: LaneGrid, s: Scratch, curved: bool
) -> None:
    """The information weight is the mean."""
    add_gradient(part, cells, values, posterior, s)
    if curved:
        for t in range(len(cells)):
            y = cells[t, part.column]
            for u in range(part.width):
                s.bend[t, u] = where(y == y, posterior[t, u] * (y - values[t, part.width + u]), 0.0)
        add_information(part, cells, s)


@kernel
def settle(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """Without covariates, each mean is multiplied by its state's observed over expected total."""
    for u in range(part.width if part.size == part.width else 0):
        expected = curvature[u * part.size + u]
        if expected > 1e-8:
            step[part.offset + u] = math.log(max(1.0 + gradient[part.offset + u] / expected, 1e-4))
