"""The recursions of one whole sequence whose stays have durations, in logarithms. The lanes run over a stay's start.

    exit[j, t]  = ⊕ₛ entry[j, s] + Σ e[j, s..t] + log P(X = t - s)
    entry[j, t] = ⊕ᵢ exit[i, t - 1] + log A[i, j]

⊕ is log-sum-exp, or max for the best path. At the last occasion P(X ≥ t - s) takes the place of the mass. The running
sums of the emissions e are kept in two parts, high and low, so that an outlier costs the rest no digits.

No stay is cut off at a fixed length. Two stays in one state meet the same data from now on, and under a log-concave law
the older can only lose on the younger. So a start is forgotten once it is _MARGIN behind a later one, which keeps the
time linear. A negative binomial with r < 1 is not log-concave, but lets the older gain less than n / r.
"""

import math

from ..runtime import (
    WIDTH,
    Floats,
    Lanes,
    any_lane,
    inline,
    kernel,
    largest,
    maximum,
    moderate_exp,
    splat,
    together,
    total,
    where,
)
from ..structures import BEST_PATH, ENTERED, FILTERED, PREDICTED, SURPRISES, Chain, Stays
from .stays import ENDED, FIRST_ENDED, RUNNING, law_of, parameters_of

_MARGIN = 32.0  # and more by the logarithm of the least probability, so that its gradient stays exact too
_ABSURD = -1e13  # an emission against the best at its occasion
_FIRST, _SPARE, _ENDING, _MARGINS = range(4)  # the rows of `Stays.vectors`


@inline
def _term(w: Stays, j: int, start: int, stop: int) -> float:
    """A stay's entry and its emissions before `stop`."""
    return w.entries[j, start] + ((w.high[j, stop] - w.high[j, start]) + (w.low[j, stop] - w.low[j, start]))


@inline
def _terms(w: Stays, j: int, start: int, stop: int, law: Floats) -> Lanes:
    """The same for a lane's width of starts, with their `law`."""
    high, low = together(w.high[j][start:])[0], together(w.low[j][start:])[0]
    return (
        together(w.entries[j][start:])[0]
        + ((w.high[j, stop] - high) + (w.low[j, stop] - low))
        + together(law[start:])[0]
    )


@inline
def _first_table(chain: Chain, table: int) -> int:
    return table + FIRST_ENDED if chain.stationary else table


@inline
def _first_term(chain: Chain, w: Stays, j: int, stop: int, table: int, column: int) -> float:
    """Of the stay with which the sequence begins, unless an emission before `stop` has ruled that out."""
    if stop > w.vectors[_FIRST, j]:
        return -math.inf
    return _term(w, j, 0, stop) + law_of(w.laws, j, _first_table(chain, table))[0, column]


@inline
def _exp(x: Lanes) -> Lanes:
    return where(x > -200.0, moderate_exp(maximum(x, -200.0)), 0.0)


@inline
def _share(gap: float) -> float:
    """eᵍ, without the call where there is no need. Like `_exp`, it is 0 far below."""
    return 1.0 if gap == 0.0 else math.exp(gap) if gap > -200.0 else 0.0


@kernel
def _over_starts(chain: Chain, w: Stays, n: int, j: int, t: int, stop: int, table: int, best: bool) -> float:
    """⊕ over the stays in j that reach t. Under the table ENDED, it forgets those that are too far behind."""
    law, oldest, peaks = law_of(w.laws, j, table)[0][n - 1 - t :], int(w.oldest[j, t]), splat(-math.inf)
    for start in range(oldest, t + 1, WIDTH):
        peaks = maximum(_terms(w, j, start, stop, law), peaks)
    peak, first = largest(peaks), _first_term(chain, w, j, stop, table, n - 1 - t)
    top, sums = max(peak, first), splat(0.0)
    if table == ENDED:
        kept = oldest
        while kept <= t and not _term(w, j, kept, stop) + law[kept] > peak - w.vectors[_MARGINS, j]:
            kept += 1
        w.oldest[j, t + 1] = kept
    if best or not top > -math.inf:
        return top
    for start in range(oldest, t + 1, WIDTH):
        gaps = _terms(w, j, start, stop, law) - top
        if any_lane(gaps > -w.vectors[_MARGINS, j]):
            sums += _exp(gaps)
    return top + math.log(total(sums) + _share(first - top))


@kernel
def _over_states(k: int, values: Floats, best: bool) -> float:
    top, scale = -math.inf, 0.0
    for j in range(k):
        top = max(top, values[j])
    if best or k == 1 or not top > -math.inf:
        return top
    for j in range(k):
        scale += _share(values[j] - top)
    return top + math.log(scale)


@inline
def _enter(chain: Chain, w: Stays, t: int, best: bool) -> None:
    for j in range(chain.k):
        count = chain.arrivals[j + 1] - chain.arrivals[j]
        for number in range(count):
            i = chain.origins[chain.arrivals[j] + number]
            w.vectors[_SPARE, number] = w.exits[i, t - 1] + w.log_moves[i, j]
        w.entries[j, t] = _over_states(count, w.vectors[_SPARE], best)


@inline
def _emit(k: int, w: Stays, t: int, level: float) -> float:
    """Add occasion t to the running sums, less a shift that keeps all near 0. Returns the shift."""
    top = -1e300
    for j in range(k):
        top = max(top, w.values[j, t])
    for j in range(k):
        value = max(w.values[j, t] - top, _ABSURD) - level
        if not w.values[j, t] > -math.inf:  # ends every stay in j
            value, w.oldest[j, t], w.vectors[_FIRST, j] = 0.0, t + 1, min(w.vectors[_FIRST, j], t)
        high = w.high[j, t] + value
        added = high - w.high[j, t]
        w.high[j, t + 1], w.low[j, t + 1] = high, w.low[j, t] + ((w.high[j, t] - (high - added)) + (value - added))
    return top + level


@kernel
def _report(k: int, w: Stays, t: int, wanted: int) -> None:
    """Replace the emissions at t by what is wanted, given the log priors in the row _ENDING."""
    priors, joint = w.vectors[_ENDING], w.vectors[_SPARE]
    for j in range(k):
        joint[j] = priors[j] + w.values[j, t]
    before, after = _over_states(k, priors, False), _over_states(k, joint, False)
    for j in range(k):
        if wanted == FILTERED:
            w.values[j, t] = math.exp(joint[j] - after)
        else:
            w.values[j, t] = math.exp(priors[j] - before) if wanted == PREDICTED else w.entries[j, t] - before
    if wanted == SURPRISES:
        w.values[0, t] = after - before if after > -math.inf else after


@kernel
def forward(chain: Chain, theta: Floats, w: Stays, n: int, length: int, wanted: int, least: float) -> float:
    """From the log start in entries[:, 0] and the emissions in `values`, with laws of length n. Returns log L.

    `least` is the smallest positive parameter, down to the floor of a probability.
    """
    k, best, loglik, level = chain.k, wanted == BEST_PATH, 0.0, 0.0
    stepwise = wanted in (FILTERED, PREDICTED, ENTERED, SURPRISES)
    for j in range(k):
        dispersion = parameters_of(chain.stays, theta, j)[1]
        w.vectors[_MARGINS, j] = _MARGIN - math.log(least) + (math.log(n * dispersion) if dispersion > 1.0 else 0.0)
        w.high[j, 0], w.low[j, 0], w.oldest[j, 0], w.vectors[_FIRST, j] = 0.0, 0.0, 1, length
    for t in range(length):
        if t:
            _enter(chain, w, t, best)
        if stepwise:
            for j in range(k):
                w.vectors[_ENDING, j] = _over_starts(chain, w, n, j, t, t, RUNNING, False)
        loglik += _emit(k, w, t, level)
        if stepwise:
            _report(k, w, t, wanted)
        level = -math.inf
        for j in range(k):
            w.exits[j, t] = _over_starts(chain, w, n, j, t, t + 1, ENDED if t + 1 < length else RUNNING, best)
            level = max(level, w.exits[j, t])
        level = level if level > -math.inf else 0.0
    for j in range(k):
        w.vectors[_ENDING, j] = w.exits[j, length - 1]
    return loglik + _over_states(k, w.vectors[_ENDING], best)


@inline
def _share_out(chain: Chain, w: Stays, n: int, j: int, t: int, table: int) -> float:
    """Divide the posterior of a stay's ending at t among its starts. Returns that of being in j at t."""
    law, counts = law_of(w.laws, j, table)[0][n - 1 - t :], w.counts[4 * j + table][n - 1 - t :]
    ending, exit, occupied = w.vectors[_ENDING, j], w.exits[j, t], splat(0.0)
    least = -w.vectors[_MARGINS, j] if ending > 1e-50 else math.inf
    for start in range(int(w.oldest[j, t]), t + 1, WIDTH):
        begun = together(w.begun[j][start:])
        gaps = _terms(w, j, start, t + 1, law) - exit
        if any_lane(gaps > least):
            stays = ending * _exp(gaps)
            begun[0] += stays
            together(counts[start:])[0] += stays
        occupied += begun[0]
    if ending > 0.0:
        first = ending * _share(_first_term(chain, w, j, t + 1, table, n - 1 - t) - exit)
        w.begun[j, 0] += first
        w.counts[4 * j + _first_table(chain, table), n - 1 - t] += first
    return total(occupied) + w.begun[j, 0]


@kernel
def backward(chain: Chain, w: Stays, n: int, length: int, moves: Floats) -> None:
    """After `forward` with SMOOTHED: the posterior into `values`, and expected stays and moves (k²) added to theirs.

    begun[j, s] gathers the posterior of the stays from s that end at t or later, so nothing is ever subtracted.
    """
    k, ending = chain.k, w.vectors[_ENDING]
    whole = _over_states(k, ending, False)
    for j in range(k):
        ending[j] = _share(ending[j] - whole)
        for t in range(length + WIDTH):
            w.begun[j, t] = 0.0
    for t in range(length - 1, -1, -1):
        for j in range(k):
            w.values[j, t] = _share_out(chain, w, n, j, t, ENDED if t + 1 < length else RUNNING)
            ending[j] = 0.0
        if not t:
            return
        for edge in range(len(chain.edges)):
            i, j = chain.edges[edge, 0], chain.edges[edge, 1]
            flow = w.begun[j, t] * _share(w.exits[i, t - 1] + w.log_moves[i, j] - w.entries[j, t])
            ending[i], moves[i * k + j] = ending[i] + flow, moves[i * k + j] + flow
        for j in range(k):
            w.begun[j, t] = 0.0


@kernel
def trace_back(chain: Chain, w: Stays, n: int, length: int) -> None:
    """After `forward` with BEST_PATH: the path into values[0]. Ties go to the lower state and the longer stay."""
    t, state, table = length - 1, 0, RUNNING
    for j in range(chain.k):
        state = j if w.exits[j, t] > w.exits[state, t] else state
    while t >= 0:
        law, start = law_of(w.laws, state, table)[0][n - 1 - t :], 0
        top = _first_term(chain, w, state, t + 1, table, n - 1 - t)
        for other in range(int(w.oldest[state, t]), t + 1):
            if _term(w, state, other, t + 1) + law[other] > top:
                start, top = other, _term(w, state, other, t + 1) + law[other]
        for step in range(start, t + 1):
            w.values[0, step] = state
        t, table, top, entered = start - 1, ENDED, -math.inf, state
        for edge in range(chain.arrivals[entered], chain.arrivals[entered + 1] if start else 0):
            i = chain.origins[edge]
            if w.exits[i, t] + w.log_moves[i, entered] > top:
                state, top = i, w.exits[i, t] + w.log_moves[i, entered]
