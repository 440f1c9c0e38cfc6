"""Student's t, with a location μ, a scale σ and ν degrees of freedom."""

from ..runtime import (
    LOG_ROOT_TWO_PI,
    Floats,
    LaneRow,
    Lanes,
    any_lane,
    kernel,
    log,
    log1p,
    shortfall,
    special,
    stirling,
    where,
)

_stdtrit = special("stdtrit", 2)


@kernel
def _keep_constants(df: Lanes, kept: LaneRow) -> None:
    """kept = ν, 1 / ν, 1 / (ν + 3), c, c′ and the information of ν.

    c(ν) = log Γ((ν + 1) / 2) - log Γ(ν / 2) - ½ log(ν / 2) fades as -1 / 4ν.
    """
    per_df, per_one_more, per_three_more = 1.0 / df, 1.0 / (df + 1.0), 1.0 / (df + 3.0)
    above, below, gap = stirling(0.5 * df + 0.5), stirling(0.5 * df), shortfall(per_df, log1p(per_df))
    kept[0], kept[1], kept[2] = df, per_df, per_three_more
    kept[3] = above[0] - below[0] - 0.5 * df * gap
    kept[4] = 0.5 * (above[1] - below[1] + per_df * per_one_more - gap)
    bend = 0.25 * (above[2] - below[2]) - 0.5 * per_df * per_one_more * per_one_more
    # The two terms cancel to order 1 / ν⁴, which is all that is left of them for a large ν.
    exact = 1.5 * per_df * per_three_more * per_one_more * (per_df - 1.0 / 3.0) - bend
    kept[5] = where(df < 1e4, exact, 3.5 * per_df * per_df * per_df * per_df)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    """log f = c(ν) - log √2π σ - ½ (ν + 1) log(1 + q), with q = (y - μ)² / νσ² (Lange, Little and Taylor, 1989)."""
    location, scale, df = parameters[0], parameters[1], parameters[2]
    if any_lane(df != kept[0]):
        _keep_constants(df, kept)
    if any_lane(scale != kept[6]):
        kept[6], kept[7], kept[8] = scale, 1.0 / scale, log(scale)
    per_df, per_three_more, per_scale = kept[1], kept[2], kept[7]
    z = (y - location) * per_scale
    q = z * z * per_df
    damping, growth = 1.0 / (1.0 + q), log1p(q)
    weight = (1.0 + per_df) * damping
    score[0] = weight * z * per_scale
    score[1] = (weight * z * z - 1.0) * per_scale
    score[2] = kept[4] + 0.5 * (q * damping * per_df - shortfall(-q * damping, -growth))
    information[0] = (df + 1.0) * per_three_more * per_scale * per_scale
    information[1], information[3] = 0.0, 0.0
    information[2] = 2.0 * df * per_three_more * per_scale * per_scale
    information[4] = -2.0 * per_three_more * per_scale / (df + 1.0)
    information[5] = kept[5]
    return kept[3] - LOG_ROOT_TWO_PI - kept[8] - 0.5 * (df + 1.0) * growth


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    return parameters[0] + parameters[1] * _stdtrit(parameters[2], share)
