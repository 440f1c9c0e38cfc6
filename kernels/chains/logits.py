"""Initial or transition probabilities as multinomial logits in covariates.

part.index (origins, k + 1) holds for each destination the place in θ of its coefficients, intercept first, or
REFERENCE, or FORBIDDEN; the last column holds how many coefficients a destination has. Each origin has an
information matrix of its own. The first column of the cells is NaN where the part does not apply.
"""

import math

from ..families.regression import weigh
from ..families.table import exact_step
from ..recursions.scaled import LEAST
from ..runtime import Floats, LaneMatrix, exp, kernel, maximum, splat, where
from ..structures import ASLEEP, Part, Scratch

__all__ = ["FORBIDDEN", "REFERENCE", "emit", "exact_step", "tally"]

REFERENCE, FORBIDDEN = -1, -2


@kernel
def emit(part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix) -> bool:
    """values[t, i k + j] = exp(η[i, j]) / Σₗ exp(η[i, l]), with η = 0 at the reference. cells (steps, 1 + p)."""
    k = len(part.index[0]) - 1
    for i in range(len(part.index)):
        for t in range(len(cells)):
            row, top, scale = values[t][i * k :], splat(0.0), splat(0.0)
            for j in range(k):
                at = part.index[i, j]
                eta = splat(theta[at] if at >= 0 else 0.0 if at == REFERENCE else -math.inf)
                if at >= 0:
                    for a in range(1, part.index[i, k]):
                        if theta[at + a] != 0.0:
                            eta += theta[at + a] * cells[t, part.column + a]
                row[j] = eta
                top = maximum(top, eta)
            for j in range(k):
                row[j] = maximum(exp(row[j] - top), LEAST) if part.index[i, j] != FORBIDDEN else splat(0.0)
                scale += row[j]
            inverse = 1.0 / scale
            for j in range(k):
                row[j] = where(cells[t, part.column] == cells[t, part.column], row[j] * inverse, 1.0)
    return False


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """The gradient is Σₜ (nⱼ - n Pⱼ) x and the information Σₜ n Pⱼ (δⱼₗ - Pₗ) x x′, for the counts nⱼ of an origin."""
    k, curvature = len(part.index[0]) - 1, s.sums[part.curvature :]
    for i in range(len(part.index)):
        index, terms, first, size = part.index[i], part.index[i, k], len(theta), 0
        for t in range(len(cells)):
            applies, count = cells[t, part.column] == cells[t, part.column], splat(0.0)
            for j in range(k):
                count += where(applies, posterior[t, i * k + j], 0.0)
            s.slope[t, k] = count
            for j in range(k):
                s.slope[t, j] = where(applies, posterior[t, i * k + j], 0.0) - count * values[t, i * k + j]
        for j in range(k):
            if index[j] >= 0:
                for a in range(terms):
                    if s.sleep[index[j] + a] != ASLEEP:
                        s.sums[index[j] + a] += weigh(s.slope, j, cells, part.column, a, 0)
                first, size = min(first, index[j]), size + terms
        if not curved:
            continue
        for j in range(k):
            for other in range(j + 1):
                if index[j] < 0 or index[other] < 0:
                    continue
                for t in range(len(cells)):
                    spread = (1.0 if j == other else 0.0) - values[t, i * k + other]
                    s.bend[t, 0] = s.slope[t, k] * values[t, i * k + j] * spread
                for a in range(terms):
                    row, stop = index[j] + a, a + 1 if j == other else terms
                    for b in range((a if j == other else stop) if s.sleep[row] else 0, stop):
                        column = index[other] + b
                        if row == column or not s.sleep[column]:
                            at = (row - first) * size + column - first
                            curvature[at] += weigh(s.bend, 0, cells, part.column, a, b)
        curvature = curvature[size * size :]
