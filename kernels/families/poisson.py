"""A count with log mean η + offset. After the covariates, cells hold the offset and log y! ."""

import math

from ..runtime import Floats, LaneMatrix, exp, kernel, special, where
from ..structures import Part, Scratch
from .regression import add_gradient, add_information, predict

_LARGEST_MEAN = 1e15  # floats hold every count up to here
_SMALL_MEAN = 50.0
_pdtr, _ndtri = special("pdtr", 2), special("ndtri", 1)


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """log f = y log m - m - log y!, and ∂ log f / ∂η = y - m, for the mean m. cells (steps, 1 + p + 2)."""
    k, extra = part.width, part.extras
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
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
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
def exact_step(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """Without covariates, each mean is multiplied by its state's observed over expected total."""
    if part.size > part.width:
        return
    for u in range(part.width):
        expected = curvature[u * part.size + u]
        if expected > 1e-8:
            step[part.offset + u] = math.log(max(1.0 + gradient[part.offset + u] / expected, 1e-4))


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """The least y with P(Y ≤ y) ≥ share: counted up from 0, or else from the Cornish-Fisher guess."""
    mean = parameters[0]
    if mean < _SMALL_MEAN:
        y, mass = 0.0, math.exp(-mean)
        total = mass
        while total < share and (y < mean or mass > 1e-17):
            y += 1.0
            mass *= mean / y
            total += mass
        return y
    if not mean < _LARGEST_MEAN:
        return math.inf
    z = _ndtri(share)
    y = float(max(int(mean + math.sqrt(mean) * z + (z * z - 1.0) / 6.0 + 0.5), 0))
    if mean < 1e6:  # beyond it the guess is the more exact
        while _pdtr(y, mean) < share:
            y += 1.0
        while y > 0.0 and _pdtr(y - 1.0, mean) >= share:
            y -= 1.0
    return y
