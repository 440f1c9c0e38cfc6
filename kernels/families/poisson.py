"""A count with log mean η + offset. After the covariates, cells hold the offset and log y! ."""

import math

from ..runtime import Floats, LaneMatrix, LaneRow, Lanes, any_lane, exp, kernel, log, special, where
from ..structures import Part, Scratch
from .counts import LARGEST_MEAN, SMALL_MEAN, counted_up, searched_by
from .regression import add_gradient, add_information, predict

_pdtr, _ndtri = special("pdtr", 2), special("ndtri", 1)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """As in `emit`, for use beside a mass at zero."""
    if any_lane(parameters[0] != kept[0]):
        kept[0], kept[1], kept[2] = parameters[0], 1.0 / parameters[0], log(parameters[0])
    score[0], information[0] = y * kept[1] - 1.0, kept[1]
    return y * kept[2] - parameters[0] - parameters[2]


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
def _cdf(y: float, parameters: Floats) -> float:
    return _pdtr(y, parameters[0])


_searched = searched_by(_cdf)


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    mean = parameters[0]
    if mean < SMALL_MEAN:
        return counted_up(share, math.exp(-mean), mean, 0.0)
    if 1e6 <= mean < LARGEST_MEAN:  # here the Cornish-Fisher expansion is more exact than the distribution function
        z = _ndtri(share)
        return float(int(mean + math.sqrt(mean) * z + (z * z - 1.0) / 6.0 + 0.5))
    return _searched(share, parameters, mean, mean)
