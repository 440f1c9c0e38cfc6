"""Limited-memory BFGS on the `roots`, starting each direction from EM's metric.

The first direction is EM's own, and the updates learn the information that the hidden states withhold, which is what
makes EM slow.
"""

import math

from ..runtime import Floats, atomic_read, kernel
from ..structures import AMOUNT, OBJECTIVE, REAL, SHAPE, SHARE, Task
from .lasso import first_zero, hold_zeros
from .linear import add_multiple, copy, dot
from .metric import defer_to_slacks, factor_at, factor_runs, find_step, restore_trial, set_rates, weigh_by_size
from .objective import evaluate
from .roots import gradient_by_items, gradient_by_roots, set_items, step_in_roots
from .spreads import has_collapsed, hold_spreads
from .state import ITERATION, MEMORY, N_UPDATES, NARROWEST, Workspace, copy_point, noise

_LARGEST_SHAPE = 1e13
_CLOSE = 0.02  # with less of a variance left over, the curvature of correlations changes too fast to be kept
_PATIENCE = 30  # iterations without a gain that rounding could not explain


@kernel
def _leave_zeros(task: Task, w: Workspace, vector: Floats) -> None:
    for at in range(len(task.rules.shrunk)):
        if w.metric.apart[task.rules.shrunk[at]]:
            vector[task.rules.shrunk[at]] = 0.0


@kernel
def _take_slope(task: Task, w: Workspace) -> float:
    """Set the metric at w.here, and w.slope. Returns the slope's squared length."""
    rules, m, here = task.rules, w.metric, w.here
    if hold_zeros(rules, here.z, m):
        factor_runs(rules, here.z, here.gradient, 1e-12, m)
    set_rates(task, here.z, here.gradient, here.stiffness, 0.1, m)
    defer_to_slacks(rules, m)
    weigh_by_size(rules, here.z, m)
    find_step(rules, m, here.gradient, here.z[:0])
    gradient_by_roots(rules, here, m.reduced, w.slope)
    _leave_zeros(task, w, w.slope)
    return dot(len(rules.kind), m.reduced, m.step)


@kernel
def _precondition(task: Task, w: Workspace, vector: Floats, out: Floats) -> None:
    """The metric in terms of roots."""
    gradient_by_items(task.rules, w.here, vector, w.vector)
    find_step(task.rules, w.metric, w.vector, w.vector[:0])
    step_in_roots(task.rules, w.here, w.metric.step, out)


@kernel
def _find_direction(task: Task, w: Workspace) -> float:
    """w.direction by the two-loop recursion. Returns the slope along it."""
    n, updates, d = len(task.rules.kind), w.counters[N_UPDATES], w.direction
    oldest, inverse, shares = max(updates - MEMORY, 0), w.scalars[0], w.scalars[1]
    copy(n, w.slope, d)
    for update in range(updates - 1, oldest - 1, -1):
        at = update % MEMORY
        shares[at] = inverse[at] * dot(n, w.moves[at], d)
        add_multiple(n, -shares[at], w.turns[at], d)
    _precondition(task, w, d, d)
    if updates:
        at = (updates - 1) % MEMORY
        _precondition(task, w, w.turns[at], w.turn)
        factor = min(max(1.0 / (inverse[at] * dot(n, w.turns[at], w.turn)), 1.0), 1e3)
        add_multiple(n, factor - 1.0, d, d)
    for update in range(oldest, updates):
        at = update % MEMORY
        add_multiple(n, shares[at] - inverse[at] * dot(n, w.turns[at], d), w.moves[at], d)
    for j in range(task.model.size):  # on its way to a limit, a shape would take the whole of every step
        if task.rules.role[j] == SHAPE:
            d[j] = min(max(d[j], -task.rules.reach[j]), task.rules.reach[j] if w.here.z[j] < _LARGEST_SHAPE else 0.0)
    _leave_zeros(task, w, d)
    return dot(n, w.slope, d)


@kernel
def _try(task: Task, w: Workspace, length: float, curved: bool) -> float:
    for j in range(len(task.rules.kind)):
        w.trial.root[j] = w.here.root[j] + length * w.direction[j]
    set_items(task.rules, w.trial)
    return evaluate(task, w, w.trial, curved) if restore_trial(task, w) else -math.inf


@kernel
def _line_search(task: Task, w: Workspace, slope: float, curved: bool) -> bool:
    """Put w.kept at a point along w.direction that is enough of a gain, going further while the ground is convex."""
    rules, n, start = task.rules, len(task.rules.kind), w.here.value[OBJECTIVE]
    longest = 1e6
    for j in range(task.model.size):
        limit = rules.reach[j]
        if rules.kind[j] != REAL or rules.role[j] == SHARE:
            limit = 0.5
        elif rules.role[j] == AMOUNT:
            limit = 0.5 + 0.5 * abs(w.here.root[j])
        elif rules.role[j] != SHAPE:
            limit += 0.5 * abs(w.here.z[j])
        if abs(w.direction[j]) * longest > limit:
            longest = limit / abs(w.direction[j])
    length, margin, kink = min(1.0, longest), noise(task, w.here), first_zero(rules, w.here.z, w.direction)
    value = _try(task, w, length, curved)
    while not value >= start + 1e-4 * length * slope - margin:
        vertex = 0.5 * slope * length / (start + slope * length - value)  # of the parabola through what is known
        shorter = length * (min(max(vertex, 0.1), 0.5) if value > -math.inf else 0.25)
        length = kink if shorter < kink < length else shorter  # or a group would creep towards 0, and never get there
        if not length * slope > 1e-3 * margin:  # so that NaN ends the search too
            return False
        longest, value = length, _try(task, w, length, curved)
    copy_point(n, w.trial, w.kept)
    while value - start > max(0.95 * length * slope, 100.0 * margin) and length < longest:
        length = min(4.0 * length, longest)
        value = _try(task, w, length, False)
        if not value > w.kept.value[OBJECTIVE]:
            break
        copy_point(n, w.trial, w.kept)
    return True


@kernel
def climb(task: Task, w: Workspace, goal: float, max_iter: int) -> bool:
    """Iterate until the slope's squared length, and the gain still expected, are near `goal`. False if stuck."""
    n, counters, idle = len(task.rules.kind), w.counters, 0
    length = _take_slope(task, w)
    while counters[ITERATION] < max_iter and not has_collapsed(task, w) and atomic_read(w.data_pass.stop, 0) == 0:
        slope = _find_direction(task, w)
        if length <= goal and slope <= 100.0 * goal:
            return True
        due = counters[ITERATION] % task.rules.refresh == 0 or w.here.value[NARROWEST] < _CLOSE
        curved = task.model.curvature_size > 0 and due
        if idle > _PATIENCE or not (0.0 < slope < math.inf and _line_search(task, w, slope, curved)):
            if idle > _PATIENCE or counters[N_UPDATES] == 0:
                return False
            counters[N_UPDATES] = 0
            _take_slope(task, w)
            continue
        counters[ITERATION] += 1
        idle = 0 if w.kept.value[OBJECTIVE] > w.here.value[OBJECTIVE] + noise(task, w.here) else idle + 1
        move, turn = w.target, w.turn
        for j in range(n):
            move[j], turn[j] = w.kept.root[j] - w.here.root[j], w.slope[j]
        copy_point(n, w.kept, w.here)
        if curved:
            hold_spreads(task, w)
            factor_at(task.rules, w.here, w.metric)
        before, length = dot(n, move, turn), _take_slope(task, w)
        add_multiple(n, -1.0, w.slope, turn)
        bend = dot(n, move, turn)
        if bend > 1e-6 * abs(before):
            at = counters[N_UPDATES] % MEMORY
            copy(n, move, w.moves[at])
            copy(n, turn, w.turns[at])
            w.scalars[0, at] = 1.0 / bend
            counters[N_UPDATES] += 1
    return True
