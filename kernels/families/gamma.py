"""A gamma response with mean m and shape a. The further column holds log y."""

from ..runtime import (
    LOG_ROOT_TWO_PI,
    Floats,
    LaneRow,
    Lanes,
    any_lane,
    apart,
    kernel,
    log,
    shortfall,
    special,
    stirling,
)

_gammaincinv = special("gammaincinv", 2)


@kernel
def _keep_constants(mean: Lanes, shape: Lanes, kept: LaneRow) -> None:
    """kept = m, 1 / m, log m, a, the constants of log f and of a's score and information, and whether a is so large
    that it would magnify rounding error."""
    kept[0], kept[1], kept[2] = mean, 1.0 / mean, log(mean)
    if any_lane(shape != kept[3]):
        value, slope, bend = stirling(shape)
        kept[3], kept[4] = shape, 0.5 * log(shape) - LOG_ROOT_TWO_PI - value
        kept[5], kept[6], kept[7] = 0.5 / shape - slope, 0.5 / (shape * shape) + bend, 1.0 * any_lane(shape > 1e3)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = ½ log(a / 2π) - δ(a) - a (r - 1 - log r) - log y, with r = y / m and Stirling's remainder δ."""
    mean, shape, log_y = parameters[0], parameters[1], parameters[2]
    if any_lane((mean != kept[0]) | (shape != kept[3])):
        _keep_constants(mean, shape, kept)
    excess = (y - mean) * kept[1]
    deviance = excess - (log_y - kept[2])
    if apart(kept)[7, 0]:
        deviance = shortfall(excess, log_y - kept[2])
    score[0], score[1] = shape * excess * kept[1], kept[5] - deviance
    information[0], information[1], information[2] = shape * kept[1] * kept[1], 0.0, kept[6]
    return kept[4] - shape * deviance - log_y


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return max(_gammaincinv(parameters[1], share) * parameters[0] / parameters[1], 1e-300)
