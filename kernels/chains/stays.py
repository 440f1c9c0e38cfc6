"""The law of a stay: 1 + X, where X is negative binomial with a mean λ and a size r, or Poisson if r is infinite.

Each state has four tables, and each table three rows of `Stays.laws`: a log probability, and its derivatives by λ and
by r. ENDED is P(X = x) and RUNNING is P(X ≥ x). The next two are the same for what is left of a stay at a time chosen
at random, which is how a stationary chain begins. They run backwards, with x in column n - 1 - x, so that stays which
began one after another lie side by side.

part.index (k, 2) holds the places in θ of each state's mean stay and size, or -1. Without a mean, a stay is 1.
"""

import math

from ..families.table import exact_step
from ..runtime import WIDTH, FloatMatrix, Floats, LaneMatrix, inline, kernel
from ..structures import Part, Scratch

__all__ = ["exact_step", "tally"]

ENDED, RUNNING, FIRST_ENDED, FIRST_RUNNING = range(4)


@inline
def law_of(laws: FloatMatrix, state: int, table: int) -> FloatMatrix:
    return laws[12 * state + 3 * table :]


@inline
def parameters_of(part: Part, theta: Floats, state: int) -> tuple[float, float]:
    """λ, and the dispersion 1 / r."""
    mean, size = part.index[state, 0], part.index[state, 1]
    return theta[mean] - 1.0 if mean >= 0 else 0.0, 1.0 / theta[size] if size >= 0 else 0.0


@inline
def _next(x: int, mean: float, dispersion: float) -> tuple[float, float]:
    """P(x + 1) / P(x), and what the derivative by r gains from x to x + 1."""
    here, usual = 1.0 + dispersion * x, 1.0 + dispersion * mean
    return mean * here / ((x + 1.0) * usual), dispersion * dispersion * (mean - x) / (here * usual)


@inline
def _by_mean(x: int, mean: float, dispersion: float) -> float:
    return (x - mean) / (mean * (1.0 + dispersion * mean)) if mean > 0.0 else 0.0


@kernel
def _fill_masses(n: int, mean: float, dispersion: float, law: FloatMatrix) -> None:
    share = dispersion * mean / (1.0 + dispersion * mean)
    value = -math.log1p(dispersion * mean) / dispersion if dispersion > 0.0 else -mean
    by_size = share - math.log1p(dispersion * mean)
    if share < 1e-4:
        by_size = -share * share * (0.5 + share * (1.0 / 3.0 + share / 4.0))
    for x in range(n):
        law[0, n - 1 - x], law[1, n - 1 - x], law[2, n - 1 - x] = value, _by_mean(x, mean, dispersion), by_size
        ratio, gain = _next(x, mean, dispersion)
        value, by_size = value + math.log(ratio), by_size + gain


@kernel
def _sum_beyond(n: int, mean: float, dispersion: float, order: int, masses: FloatMatrix, out: FloatMatrix) -> bool:
    """Column 0 of `out` from Σ P(x) (x - n + 2)^order over x ≥ n - 1. Returns False if the series is too long."""
    term, by_size, total, of_mean, of_size = 1.0, masses[2, 0], 0.0, 0.0, 0.0
    for x in range(n - 1, 20 * n + 10_000 if n > mean else 0):
        weight = term * (x - n + 2.0 if order else 1.0)
        total += weight
        of_mean, of_size = of_mean + weight * _by_mean(x, mean, dispersion), of_size + weight * by_size
        if weight < 1e-20 * total:
            out[0, 0], out[1, 0], out[2, 0] = masses[0, 0] + math.log(total), of_mean / total, of_size / total
            return True
        ratio, gain = _next(x, mean, dispersion)
        term, by_size = term * ratio, by_size + gain
    return False


@kernel
def _fill_tails(n: int, mean: float, dispersion: float, order: int, laws: FloatMatrix, out: FloatMatrix) -> None:
    """The sums from each x on: of the masses if the order is 0, and of their own such sums if it is 1."""
    terms = laws[3 * order :]
    if not _sum_beyond(n, mean, dispersion, order, laws, out):  # then much is left, and subtracting is safe
        rest, of_mean, of_size = 1.0 + order * mean, 1.0 * order, 0.0
        for at in range(1, n):
            term = math.exp(terms[0, at])
            rest, of_mean, of_size = rest - term, of_mean - term * terms[1, at], of_size - term * terms[2, at]
        rest = max(rest, 1e-16)
        out[0, 0], out[1, 0], out[2, 0] = math.log(rest), of_mean / rest, of_size / rest
    for at in range(1, n):
        gap = terms[0, at] - out[0, at - 1]
        small = math.exp(-abs(gap)) if gap == gap else 0.0
        share = (small if gap < 0.0 else 1.0) / (1.0 + small)
        out[0, at] = max(terms[0, at], out[0, at - 1]) + math.log1p(small)
        for row in range(1, 3):
            out[row, at] = share * terms[row, at] + (1.0 if gap < 0.0 else small) / (1.0 + small) * out[row, at - 1]


@kernel
def fill_laws(part: Part, theta: Floats, n: int, stationary: bool, laws: FloatMatrix) -> None:
    """The tables for x from 0 to n - 1, then a lane's width of impossible ones. The last two only if `stationary`."""
    for state in range(len(part.index)):
        mean, dispersion = parameters_of(part, theta, state)
        own = law_of(laws, state, ENDED)
        _fill_masses(n, mean, dispersion, own)
        _fill_tails(n, mean, dispersion, 0, own, law_of(laws, state, RUNNING))
        for at in range(n, n + WIDTH):
            own[0, at] = law_of(laws, state, RUNNING)[0, at] = -math.inf
        if stationary:
            running, ended = law_of(laws, state, RUNNING), law_of(laws, state, FIRST_ENDED)
            left, log_mean = law_of(laws, state, FIRST_RUNNING), math.log1p(mean)
            _fill_tails(n, mean, dispersion, 1, own, left)
            for at in range(n):
                ended[0, at], left[0, at] = running[0, at] - log_mean, left[0, at] - log_mean
                ended[1, at], left[1, at] = running[1, at] - 1.0 / (1.0 + mean), left[1, at] - 1.0 / (1.0 + mean)
                ended[2, at] = running[2, at]


@kernel
def tally(
    part: Part, theta: Floats, cells: LaneMatrix, values: LaneMatrix, posterior: LaneMatrix, s: Scratch, curved: bool
) -> None:
    """posterior (1, 4 k) has each state's derivatives by λ and by r, and then its information on each."""
    for state in range(len(part.index)):
        for a in range(2):
            place = part.index[state, a]
            if place >= 0:
                s.sums[place] += posterior[0, 4 * state + a]
                if curved:
                    s.sums[part.curvature + place - part.offset] += posterior[0, 4 * state + 2 + a]
