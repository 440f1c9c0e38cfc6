"""A normal response with mean η and a standard deviation for each state, which follow the coefficients in θ."""

import math

from ..runtime import Floats, LaneGrid, kernel, splat, where
from ..structures import Part, Scratch
from .regression import add_gradient, add_information, information, predict


@kernel
def emit(part: Part, theta: Floats, cells: LaneGrid, values: LaneGrid) -> bool:
    """log f = -log √2π - log σ - (y - η)² / 2σ², and ∂ log f / ∂η = (y - η) / σ². cells (steps, 1 + p)."""
    predict(part, theta, cells, values)
    for u in range(part.width):
        sd = theta[part.offset + len(part.index) + u]
        peak, precision = -math.log(math.sqrt(2.0 * math.pi) * sd), 1.0 / (sd * sd)
        for t in range(len(cells)):
            y = cells[t, part.column]
            residual = where(y == y, y - values[t, u], 0.0)
            slope = residual * precision
            values[t, u] = where(y == y, peak - 0.5 * residual * slope, 0.0)
            values[t, part.width + u] = slope
    return True


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneGrid, values: LaneGrid, posterior: LaneGrid, s: Scratch, curved: bool
) -> None:
    """∂ log f / ∂σ = ((y - η)² / σ² - 1) / σ. The expected information is 1 / σ² for η and 2 / σ² for σ."""
    add_gradient(part, cells, values, posterior, s)
    for u in range(part.width):
        at = len(part.index) + u
        sd = theta[part.offset + at]
        precision, count, squares = 1.0 / (sd * sd), splat(0.0), splat(0.0)
        for t in range(len(cells)):
            y = cells[t, part.column]
            weight = where(y == y, posterior[t, u], 0.0)
            count += weight
            squares += weight * values[t, part.width + u] * values[t, part.width + u]
            s.bend[t, u] = weight * precision
        s.sums[part.offset + at] += (squares - count * precision) * sd
        if curved:
            information(part, s, at)[at] += count * (2.0 * precision)
    if curved:
        add_information(part, cells, s)


@kernel
def settle(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """σ² becomes the mean squared residual, less what the step in the state's own coefficients explains."""
    for u in range(part.width):
        at = len(part.index) + u
        sd = theta[part.offset + at]
        count = 0.5 * sd * sd * curvature[at * part.size + at]
        excess = gradient[part.offset + at] * sd
        for j in range(len(part.index) if part.index[len(part.index) - 1, 0] < part.width else 0):
            if part.index[j, 0] == u:
                excess -= gradient[part.offset + j] * step[part.offset + j]
        if count > 1e-8:
            step[part.offset + at] = sd * math.sqrt(max(1.0 + excess / count, 1e-4)) - sd
