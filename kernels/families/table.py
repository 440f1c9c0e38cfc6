"""Probabilities looked up by a level: a categorical response, initial probabilities by class, transitions by time.

part.index (width, levels) holds the place in θ of each probability.
"""

from ..runtime import WIDTH, Floats, LaneMatrix, apart, kernel, splat, where
from ..structures import Part, Scratch

FEW = 12  # up to this many levels, comparing all lanes with each level beats a look-up lane by lane


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, u] = θ[index[u, y[t]]], or 1 where y is missing."""
    levels, last = len(part.index[0]), part.width - 1
    if levels > FEW:
        for t in range(len(cells)):
            for lane in range(WIDTH):
                level = apart(cells)[t, part.column, lane]
                for u in range(part.width):
                    apart(values)[t, u, lane] = theta[part.index[u, int(level)]] if level == level else 1.0
        return False
    for u in range(0, part.width, 3):  # three states share each comparison
        v, w = min(u + 1, last), min(u + 2, last)
        for t in range(len(cells)):
            y, a, b, c = cells[t, part.column], splat(1.0), splat(1.0), splat(1.0)
            for level in range(levels):
                seen = y == level
                a = where(seen, theta[part.index[u, level]], a)
                b = where(seen, theta[part.index[v, level]], b)
                c = where(seen, theta[part.index[w, level]], c)
            values[t, u], values[t, v], values[t, w] = a, b, c
    return False


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """sums[index[u, c]] += Σₜ posterior[t, u] [y[t] = c]."""
    levels, last = len(part.index[0]), part.width - 1
    if levels > FEW:
        for t in range(len(cells)):
            for lane in range(WIDTH):
                code = apart(cells)[t, part.column, lane]
                if code == code:
                    for u in range(part.width):
                        apart(s.sums)[part.index[u, int(code)], lane] += apart(posterior)[t, u, lane]
        return
    for u in range(0, part.width, 3):
        v, w = min(u + 1, last), min(u + 2, last)
        for level in range(levels):
            a, b, c = splat(0.0), splat(0.0), splat(0.0)
            for t in range(len(cells)):
                seen = cells[t, part.column] == level
                a = where(seen, a + posterior[t, u], a)
                b = where(seen, b + posterior[t, v], b)
                c = where(seen, c + posterior[t, w], c)
            s.sums[part.index[u, level]] += a
            if v > u:
                s.sums[part.index[v, level]] += b
            if w > v:
                s.sums[part.index[w, level]] += c


@kernel
def exact_step(part: Part, theta: Floats, gradient: Floats, curvature: Floats, step: Floats) -> None:
    """Leaves the step as it is."""


@kernel
def quantile(share: float, parameters: Floats, constants: Floats) -> float:
    """The level at which the running sum of the constants, a row of probabilities, passes the share."""
    found, left = 0, share
    for level in range(len(constants)):
        if constants[level] > 0.0:  # so that rounding never reaches a forbidden level
            found, left = level, left - constants[level]
            if left < 0.0:
                break
    return float(found)
