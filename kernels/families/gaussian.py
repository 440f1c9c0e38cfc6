"""A normal response with mean η. `emit`, `tally` and `exact_step` serve a plain standard deviation for each state."""

import math

from ..runtime import Floats, LaneMatrix, LaneRow, Lanes, any_lane, kernel, log, special, splat, where
from ..structures import Part, Scratch
from .regression import add_gradient, add_information, information, predict

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_ndtri = special("ndtri", 1)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = -log √2π σ - z² / 2, with z = (y - μ) / σ."""
    if any_lane(parameters[1] != kept[0]):
        kept[0], kept[1], kept[2] = parameters[1], 1.0 / parameters[1], -log(_ROOT_TWO_PI * parameters[1])
    per_sd = kept[1]
    z = (y - parameters[0]) * per_sd
    score[0], score[1] = z * per_sd, (z * z - 1.0) * per_sd
    information[0], information[1], information[2] = per_sd * per_sd, splat(0.0), 2.0 * per_sd * per_sd
    return kept[2] - 0.5 * z * z


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return parameters[0] + parameters[1] * _ndtri(share)


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """log f = -log √2π - log σ - (y - η)² / 2σ² and, with slopes, ∂ log f / ∂η = (y - η) / σ². cells (steps, 1 + p)."""
    sloped = (
        part.n_location > part.width
    )  # else η is a constant, and `tally` saves memory by finding the derivative itself
    if sloped:
        predict(part, theta, cells, values)
    for u in range(part.width):
        mean, sd = splat(theta[part.offset + u]), theta[part.offset + part.n_location + u]
        peak, precision = -math.log(_ROOT_TWO_PI * sd), 1.0 / (sd * sd)
        for t in range(len(cells)):
            y = cells[t, part.column]
            residual = where(y == y, y - (values[t, u] if sloped else mean), 0.0)
            slope = residual * precision
            values[t, u] = where(y == y, peak - 0.5 * residual * slope, 0.0)
            if sloped:
                values[t, part.width + u] = slope
    return True


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """∂ log f / ∂σ = ((y - η)² / σ² - 1) / σ. The expected information is 1 / σ² for η and 2 / σ² for σ."""
    sloped = part.n_location > part.width  # else one pass over each state does it all
    if sloped:
        add_gradient(part, cells, values, posterior, s)
    for u in range(part.width):
        at = part.n_location + u
        mean, sd = theta[part.offset + u], theta[part.offset + at]
        precision, count, pull, squares = 1.0 / (sd * sd), splat(0.0), splat(0.0), splat(0.0)
        for t in range(len(cells)):
            y = cells[t, part.column]
            weight = where(y == y, posterior[t, u], 0.0)
            slope = values[t, part.width + u] if sloped else where(y == y, (y - mean) * precision, 0.0)
            term = weight * slope
            count, pull, squares = count + weight, pull + term, squares + term * slope
            if sloped:
                s.bend[t, u] = weight * precision
        if not sloped:
            s.sums[part.offset + u] += pull
        s.sums[part.offset + at] += (squares - count * precision) * sd
        if curved:
            information(part, s, at)[at] += count * (2.0 * precision)
            s.sums[part.support + u] += count
            if not sloped:
                information(part, s, u)[u] += count * precision
    if curved and sloped:
        add_information(part, cells, s)


@kernel
def exact_step(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """σ² becomes the mean squared residual, less what the step in the state's own coefficients explains."""
    unshared = part.index[part.n_location - 1, 0] < part.width
    for u in range(part.width):
        at = part.n_location + u
        sd = theta[part.offset + at]
        count = 0.5 * sd * sd * curvature[at * part.size + at]
        excess = gradient[part.offset + at] * sd
        for j in range(part.n_location):
            if unshared and part.index[j, 0] == u:
                excess -= gradient[part.offset + j] * step[part.offset + j]
        if count > 1e-8:
            step[part.offset + at] = sd * math.sqrt(max(1.0 + excess / count, 1e-4)) - sd
