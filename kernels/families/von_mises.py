"""An angle with mean μ and concentration κ. Further columns hold cos y and sin y."""

import math

import numpy as np

from ..runtime import (
    WIDTH,
    Floats,
    LaneRow,
    Lanes,
    any_lane,
    apart,
    bessel,
    exp,
    kernel,
    registers,
    sin_and_cos,
    special,
    total,
    where,
)

_LOG_TWO_PI = math.log(2 * math.pi)
_NODES, _WEIGHTS = (tuple(each.tolist()) for each in np.polynomial.legendre.leggauss(WIDTH))
_ndtri, _i0e = special("ndtri", 1), special("i0e", 1)


@kernel
def _keep_constants(mean: Lanes, concentration: Lanes, kept: LaneRow) -> None:
    """kept = μ, sin μ, cos μ, κ, the constants of log f and of κ's score, and the information of μ and of κ."""
    kept[0], (kept[1], kept[2]) = mean, sin_and_cos(mean)
    if any_lane(concentration != kept[3]):
        log_scaled, length, gap = bessel(concentration)
        per = 1.0 / concentration
        kept[3], kept[4], kept[5], kept[6] = concentration, -_LOG_TWO_PI - log_scaled, gap, concentration * length
        kept[7] = where(concentration < 1e4, gap * (1.0 + length) - length * per, per * per * (0.5 + 0.25 * per))


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = -κ (1 - cos(y - μ)) - log(2π I₀(κ) e⁻ᵏ). Half the squared chord gives 1 - cos without cancelling."""
    mean, concentration, cos_y, sin_y = parameters[0], parameters[1], parameters[2], parameters[3]
    if any_lane((mean != kept[0]) | (concentration != kept[3])):
        _keep_constants(mean, concentration, kept)
    distance = 0.5 * ((sin_y - kept[1]) * (sin_y - kept[1]) + (cos_y - kept[2]) * (cos_y - kept[2]))
    score[0], score[1] = concentration * (sin_y * kept[2] - cos_y * kept[1]), kept[5] - distance
    information[0], information[1], information[2] = kept[6], 0.0, kept[7]
    return kept[4] - concentration * distance


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """Counted from the side opposite to μ, by Newton's method. The lanes are the nodes of a quadrature rule."""
    concentration, rule = parameters[1], registers()
    for lane in range(WIDTH):
        apart(rule)[0, lane], apart(rule)[1, lane] = 0.5 + 0.5 * _NODES[lane], 0.5 * _WEIGHTS[lane]
    tail = max(min(share, 1.0 - share), 1e-11)
    wanted = (0.5 - tail) * 2.0 * math.pi * _i0e(concentration)
    # The guess is too small and the integral concave, so every step is forwards, and adds to what is known.
    reached, area, angle = 0.0, 0.0, min(-_ndtri(tail) / math.sqrt(concentration + 10.0), math.pi)
    for _ in range(50):
        half_chord = sin_and_cos(0.5 * (reached + (angle - reached) * rule[0]))[0]
        area += (angle - reached) * total(rule[1] * exp(-2.0 * concentration * half_chord * half_chord))
        reached, height = angle, math.exp(-2.0 * concentration * math.sin(0.5 * angle) ** 2)
        angle = min(angle + (wanted - area) / height, math.pi)
        if abs(angle - reached) <= 1e-7 * angle:
            break
    angle = parameters[0] + math.copysign(angle, share - 0.5)
    return math.pi - (math.pi - angle) % (2.0 * math.pi)
