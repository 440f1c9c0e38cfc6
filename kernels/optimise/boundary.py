"""The optimality conditions: the projected gradient at the bounds, and maxima that lie at infinity."""

import math

from ..runtime import kernel
from ..structures import AMOUNT, NONNEGATIVE, OBJECTIVE, REAL, SHAPE, SHARE, Rules, Task
from .em import step_towards
from .lasso import admit_the_best, changes_zeros, hold_zeros, stop_at_zero, threshold, weigh_groups
from .linear import dot
from .metric import factor_constraints, factor_runs, find_step, restore, set_rates, set_slack, violation
from .objective import evaluate
from .state import FLOOR, Workspace, copy_point, held, just_above, noise

FINITE, INFINITE, IMPROVED = range(3)
_FLAT = 1e-4  # information below which a direction in standardised coefficients is worth a probe
_NO_CHANGE = 1e-6
_VAST = 1e3
_ROUNDS = 30  # in which to find what a projected gradient puts at 0
VAST_SHAPE = 1e4  # beyond this, a shape has as good as reached its limit
TINY = 1e-6  # and within this of an end of its range, so has a shape, a share or an amount


@kernel
def projected_gradient(task: Task, w: Workspace, whole: bool) -> float:
    """g′d for the d that maximises g′d - ½ d′W⁻¹d, less any lasso, with z + d feasible. w.target = z + d.

    It is 0 exactly where the optimality conditions hold, and elsewhere about the squared distance that EM would
    move, in standard errors. Unlike EM's weights, these do not vanish at zero, so a false boundary shows. Unless
    `whole`, g is that of the real items alone. It needs that of the lasso's zeros, and a recent curvature.
    """
    rules, m, here, n, pinned = task.rules, w.metric, w.here, len(task.rules.kind), w.pinned
    set_rates(task, here.z, here.gradient, here.stiffness, 0.1, m)
    for j in range(n):
        pinned[j], w.pull[j] = 0.0, here.gradient[j] if whole or rules.kind[j] == REAL else 0.0
        w.vector[j] = max(here.z[j], 1.0 / (m.rate[j] + 100.0)) / m.rate[j] if rules.kind[j] == NONNEGATIVE else 0.0
    hold_zeros(rules, here.z, m)
    weigh_groups(task, w)
    factor_runs(rules, here.z, here.gradient, 1e-12, m)
    for _ in range(_ROUNDS):
        for j in range(n):
            m.weight[j] = w.vector[j] * (1e-12 if pinned[j] else 1.0)
            w.base[j] = (rules.towards[j] if rules.kind[j] == REAL else 0.0) if pinned[j] else here.z[j]
        factor_constraints(rules, m)
        find_step(rules, m, w.pull, w.base)
        settled = threshold(task, w)
        for j in range(n):
            if rules.kind[j] == NONNEGATIVE:
                at_zero = here.z[j] + w.vector[j] * m.reduced[j] <= 10.0 * FLOOR
                settled = settled and at_zero == (pinned[j] > 0.0)
                pinned[j] = 1.0 if at_zero else 0.0
        if settled:
            break
    distance = 0.0
    for j in range(n):
        w.target[j] = (rules.towards[j] if rules.kind[j] == REAL else 0.0) if pinned[j] else w.base[j] + m.step[j]
        distance += abs(m.reduced[j] * (w.target[j] - here.z[j]))
    return distance


@kernel
def follow_projection(task: Task, w: Workspace) -> bool:
    """Search along the projected gradient, which lets items leave or reach zero. Returns whether w.here gained."""
    n, start = len(task.rules.kind), w.here.value[OBJECTIVE]
    admit_the_best(task, w)
    margin, share, anew = noise(task, w.here), 1.0, changes_zeros(task, w)
    value = step_towards(task, w, w.target, share, False)
    while not value >= start - margin and share > 1e-8:
        share *= 0.25
        value = step_towards(task, w, w.target, share, False)
    if not value >= start - margin:
        return False
    copy_point(n, w.trial, w.kept)
    while share >= 1.0 and step_towards(task, w, w.target, 4.0 * share, False) > w.kept.value[OBJECTIVE] + margin:
        share *= 4.0
        copy_point(n, w.trial, w.kept)
    copy_point(n, w.kept, w.here)
    if anew:  # for the curvature of what has left 0
        evaluate(task, w, w.here, True)
    return w.here.value[OBJECTIVE] > start + margin


@kernel
def snap_to_bounds(task: Task, w: Workspace) -> None:
    """Set to exactly 0 what the optimality conditions put there, unless that lowers the objective.

    Under a stationary start transitions keep a trace, so that the distribution stays unique.
    """
    rules, trial, any_pinned = task.rules, w.trial, False
    projected_gradient(task, w, True)
    for j in range(len(rules.kind)):
        trial.z[j] = held(task, w, j, w.target[j]) if j < task.model.size else w.target[j]
        if rules.kind[j] == NONNEGATIVE and w.target[j] <= 0.0:
            trial.z[j], any_pinned = FLOOR if w.here.stiffness[j] > 0.0 else 0.0, True
        if rules.role[j] == SHARE and min(w.here.z[j], 1.0 - w.here.z[j]) < TINY:
            end = float(round(w.here.z[j]))
            if abs(end - w.here.z[j]) < TINY * TINY or (end - w.here.z[j]) * w.here.gradient[j] > 0.0:
                trial.z[j], any_pinned = end, True
        if rules.role[j] == AMOUNT and w.here.z[j] - rules.lowest[j] < TINY:
            lowest = rules.lowest[j]
            if w.here.z[j] - lowest < TINY * TINY or w.here.gradient[j] < 0.0:
                trial.z[j], any_pinned = just_above(lowest) if w.here.stiffness[j] > 0.0 else lowest, True
    for row in range(len(rules.rows)):  # the largest free item takes up the rounding, so that a lone one is exactly 1
        largest, rest = -1, 1.0
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            if rules.kind[j] == NONNEGATIVE and (largest < 0 or trial.z[j] > trial.z[largest]):
                largest = j
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            rest -= trial.z[j] if j != largest else 0.0
        trial.z[largest] = rest
    stop_at_zero(rules, trial.z, trial.z)
    lowest = w.here.value[OBJECTIVE] - noise(task, w.here)
    if any_pinned and violation(rules, trial.z) < 1e-10 and evaluate(task, w, trial, False) >= lowest:
        copy_point(len(rules.kind), trial, w.here)


@kernel
def probe_infinity(task: Task, w: Workspace) -> int:
    """Whether the coefficients are running off, at a point whose curvature is known.

    v is their part in the directions that hold no information. They are INFINITE if doubling v costs nothing while
    removing it does, unless all that run are exempt. If a shorter v is better, the search overshot: w.here moves there
    and is IMPROVED.
    """
    rules, m, here, n, v = task.rules, w.metric, w.here, len(task.rules.kind), w.direction
    for j in range(n):
        w.vector[j] = 0.0
        m.weight[j] = 1e3 / _FLAT if j >= task.model.size and here.z[j] > 1e-6 else 0.0
        may_run_off = rules.kind[j] == REAL and rules.role[j] != SHAPE and rules.reach[j] < math.inf
        v[j] = here.z[j] if may_run_off else 0.0
    if dot(n, v, v) == 0.0:
        return FINITE
    hold_zeros(rules, here.z, m)
    factor_runs(rules, v[:0], w.vector, _FLAT, m)
    factor_constraints(rules, m)
    size, judged = 0.0, 0.0
    for _ in range(3):
        find_step(rules, m, v, v[:0])
        size, judged = 0.0, 0.0
        for j in range(task.model.size):
            v[j] = _FLAT * m.step[j]
            size = max(size, abs(v[j]))
            judged = max(judged, 0.0 if rules.exempt[j] else abs(v[j]))
    if size < 1.0:
        return FINITE
    for j in range(n):
        w.target[j] = here.z[j] + _FLAT * m.step[j]
    value, inner = here.value[OBJECTIVE], 0.0
    change = max(_NO_CHANGE, 10.0 * noise(task, here))
    for share in (-0.25, -0.5, -0.75, -0.9, -1.0):
        inner = step_towards(task, w, w.target, share, False)
        if inner > value + change:
            copy_point(n, w.trial, here)
            evaluate(task, w, here, True)
            return IMPROVED
    if judged < 1.0:
        return FINITE
    outer = step_towards(task, w, w.target, 1.0, False)
    # A vast v is known only roughly, so doubling it may cost something. At a finite maximum it costs as removing does.
    allowed = max(change, 0.01 * (value - inner)) if size > _VAST else change
    return INFINITE if outer > value - allowed and value - change > inner else FINITE


@kernel
def _brought_back(rules: Rules, j: int, value: float, gradient: float) -> float:
    role = rules.role[j]
    if role == AMOUNT and value < rules.lowest[j] + TINY and gradient > 0.0:
        return rules.lowest[j] + 100.0 * TINY
    if role == SHAPE and value > VAST_SHAPE and gradient < 0.0:
        return VAST_SHAPE
    if role in (SHAPE, SHARE) and value < TINY and gradient > 0.0:
        return 100.0 * TINY
    if role == SHARE and value > 1.0 - TINY and gradient < 0.0:
        return 1.0 - 100.0 * TINY
    return value


@kernel
def leave_limits(task: Task, w: Workspace) -> bool:
    """Bring back the real items that would rather leave an end of their range. Returns whether w.here gained.

    Out there a step gains so little that such a point passes for a maximum.
    """
    rules, here, any_back = task.rules, w.here, False
    for j in range(len(rules.kind)):
        w.trial.z[j], w.trial.root[j] = _brought_back(rules, j, here.z[j], here.gradient[j]), here.root[j]
        any_back = any_back or w.trial.z[j] != here.z[j]
    if not any_back:
        return False
    for row in range(len(rules.targets)):
        set_slack(task, row, w.trial.z)
    if not (restore(task, w, w.trial) and evaluate(task, w, w.trial, False) > here.value[OBJECTIVE] + _NO_CHANGE):
        return False
    copy_point(len(rules.kind), w.trial, here)
    evaluate(task, w, here, True)
    return True
