"""The M-step under any linear constraints, and the EM iteration built on it."""

import math

from ..runtime import Floats, kernel
from ..structures import FIXED, NONNEGATIVE, OBJECTIVE, REAL, Task
from .linear import copy
from .metric import (
    factor_at,
    factor_runs,
    find_step,
    restore,
    restore_trial,
    set_rates,
    set_slack,
    violation,
    weigh_by_size,
)
from .objective import evaluate
from .spreads import hold_spreads
from .state import FLOOR, NARROWEST, Workspace, copy_point, noise

_PSEUDO_COUNT = 1e-14  # makes the M-step unique: a row without any data becomes uniform


@kernel
def _maximise(task: Task, w: Workspace, z: Floats, gradient: Floats, stiffness: Floats) -> None:
    """w.target maximises Σ counts log p - stiffness′p + the coefficients' quadratic about z, over the feasible set.

    It is concave, and primal-dual Newton steps from z solve p × rate = counts. Without general constraints the
    first step is the textbook M-step. A step that would cross zero is cut short, and the next is aimed inwards.
    """
    rules, m, x, n = task.rules, w.metric, w.target, len(task.rules.kind)
    copy(n, z, x)
    inward = 0.0
    for _ in range(200):
        for j in range(n):
            w.base[j] = z[j] if rules.kind[j] == REAL else x[j]
            w.vector[j] = (w.counts[j] + inward) / x[j] - stiffness[j] if rules.kind[j] == NONNEGATIVE else gradient[j]
        weigh_by_size(rules, x, m)
        find_step(rules, m, w.vector, w.base)
        if len(rules.targets) == 0:
            for j in range(n):
                x[j] = w.base[j] + m.step[j]
            return
        primal, dual = 1.0, 1.0
        for j in range(n):
            if rules.kind[j] == NONNEGATIVE:
                w.vector[j] += stiffness[j] - m.reduced[j] - m.rate[j]  # now the step in the rate
                primal = min(primal, -0.9999 * x[j] / m.step[j] if m.step[j] < 0.0 else 1.0)
                dual = min(dual, -0.9999 * m.rate[j] / w.vector[j] if w.vector[j] < 0.0 else 1.0)
        gap, scale = 0.0, 1.0
        for j in range(n):
            x[j] += primal * (w.base[j] + m.step[j] - x[j])
            if rules.kind[j] == NONNEGATIVE:
                m.rate[j] += dual * w.vector[j]
                gap, scale = gap + abs(x[j] * m.rate[j] - w.counts[j]), scale + w.counts[j]
        if gap < 1e-11 * scale and primal > 0.99:
            return
        inward = 0.3 * (1.0 - min(primal, dual)) ** 2 * gap / n


@kernel
def enter(task: Task, w: Workspace, start: Floats) -> bool:
    """Put w.here at a start or, if that is not feasible, at its projection: the M-step with the start as counts."""
    rules, m, here, n = task.rules, w.metric, w.here, len(task.rules.kind)
    for j in range(n):
        here.z[j] = rules.centre[j] if rules.kind[j] == FIXED else start[j] if j < task.model.size else 0.0
        here.root[j], here.stiffness[j], m.reduced[j], m.rate[j] = 1.0, 0.0, 0.0, 1.0
    for row in range(len(rules.targets)):
        set_slack(task, row, here.z)
    for j in range(task.model.curvature_size):
        m.curvature[j] = 0.0
    for j in range(n):
        here.gradient[j] = 0.0
        m.apart[j], m.lacking[j], m.bend[j], m.heading[j] = rules.kind[j] == FIXED and here.z[j] == 0.0, 0, 0.0, 0.0
    factor_runs(rules, here.z[:0], here.gradient, 1.0, m)
    if violation(rules, here.z) > 1e-9:
        for j in range(n):
            w.counts[j] = max(here.z[j], 1e-6) if j < task.model.size else 0.05
            here.gradient[j] = here.z[j] - rules.centre[j]
        _maximise(task, w, rules.centre, here.gradient, here.stiffness)
        copy(n, w.target, here.z)
    for _ in range(20):  # a projection may leave a spread negative, or correlations at odds; the centre does not
        copy(n, here.z, w.target)
        if restore(task, w, here):
            value = evaluate(task, w, here, True)
            if here.value[NARROWEST] > 0.0:
                return value > -math.inf
        for j in range(n):
            here.z[j] = 0.5 * (w.target[j] + rules.centre[j])
    return False


@kernel
def step_towards(task: Task, w: Workspace, target: Floats, share: float, curved: bool) -> float:
    """Evaluate w.trial at a share of the way from w.here to a target."""
    for j in range(len(task.rules.kind)):
        w.trial.z[j] = w.here.z[j] + share * (target[j] - w.here.z[j])
        w.trial.root[j] = w.here.root[j]
    return evaluate(task, w, w.trial, curved) if restore_trial(task, w) else -math.inf


@kernel
def em_step(task: Task, w: Workspace) -> bool:
    """Move w.here, whose curvature is known, by an M-step and an E-step. Returns False if it could not move.

    Coefficients take one Newton step, which is halved until the objective does not fall.
    """
    model, rules, m, here, n = task.model, task.rules, w.metric, w.here, len(task.rules.kind)
    if hold_spreads(task, w):
        evaluate(task, w, here, True)
    for j in range(n):
        w.counts[j] = max(here.z[j] * (here.gradient[j] + here.stiffness[j]), 0.0) + _PSEUDO_COUNT
        w.vector[j] = w.counts[j] / max(here.z[j], FLOOR) - here.stiffness[j]
    set_rates(task, here.z, w.vector, here.stiffness, _PSEUDO_COUNT, m)
    factor_at(rules, here, m)
    _maximise(task, w, here.z, here.gradient, here.stiffness)
    for j in range(n):
        w.direction[j] = w.target[j] - here.z[j]
    if len(rules.targets) == 0:
        for number in range(len(model.responses)):
            part = model.responses[number]
            curvature = m.curvature[max(part.curvature - model.size, 0) :]
            part.exact_step(part, here.z, here.gradient, curvature, w.direction)
    for j in range(n):
        w.direction[j] = w.target[j] if m.apart[j] else w.direction[j] + here.z[j]
    lowest, share = here.value[OBJECTIVE] - noise(task, here), 1.0
    value = step_towards(task, w, w.direction, share, True)
    while not value >= lowest and share > 1e-12:
        share *= 0.5
        value = step_towards(task, w, w.target, share, True)
    if not value >= lowest:
        evaluate(task, w, here, True)
        return False
    copy_point(n, w.trial, here)
    return True
