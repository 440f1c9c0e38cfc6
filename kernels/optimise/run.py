"""One job, from its start to its status."""

import math

from ..runtime import atomic_read, inline, kernel
from ..structures import (
    ACCELERATED,
    COLLAPSED,
    CONVERGED,
    EVALUATE,
    IMPOSSIBLE,
    ITERATIONS,
    LOGLIK,
    MAX_ITER,
    OBJECTIVE,
    PLAIN_EM,
    SEPARATED,
    STALLED,
    STATUS,
    Plan,
    Task,
)
from .boundary import (
    IMPROVED,
    INFINITE,
    follow_projection,
    leave_limits,
    probe_infinity,
    projected_gradient,
    snap_to_bounds,
)
from .em import em_step, enter
from .lasso import changes_zeros, has_lasso
from .linear import copy
from .metric import factor_at
from .objective import evaluate, find_every_gradient
from .quasi_newton import climb
from .spreads import has_collapsed, hold_spreads
from .state import HAS_COLLAPSED, ITERATION, N_UPDATES, NARROWEST, Workspace, noise

_WARM_UP = 6  # EM iterations that choose the hill before quasi-Newton steps climb it
_NEAR = 1e-6  # a projected gradient that counts as zero where rounding allows no less


@inline
def _running(task: Task, w: Workspace, max_iter: int) -> bool:
    return w.counters[ITERATION] < max_iter and not has_collapsed(task, w) and atomic_read(w.data_pass.stop, 0) == 0


@kernel
def _revise_zeros(task: Task, w: Workspace) -> bool:
    """Let the lasso's groups leave or reach 0, as an M-step does not. Returns whether w.here gained."""
    if not has_lasso(task.rules):
        return False
    projected_gradient(task, w, False)
    return changes_zeros(task, w) and follow_projection(task, w)


@kernel
def _plain_em(task: Task, w: Workspace, max_iter: int, tolerance: float) -> int:
    while _running(task, w, max_iter):
        before = w.here.value[OBJECTIVE]
        revised = _revise_zeros(task, w)
        moved = em_step(task, w) or revised
        w.counters[ITERATION] += 1
        # The projected gradient is never less than the gain, so a large gain spares computing it.
        if tolerance > 0.0 and w.here.value[OBJECTIVE] - before <= 10.0 * (tolerance + noise(task, w.here)):
            distance = projected_gradient(task, w, True)
            if distance <= tolerance or not moved:
                return CONVERGED if distance <= max(tolerance, _NEAR) else STALLED
    return MAX_ITER


@kernel
def _accelerated(task: Task, w: Workspace, max_iter: int, tolerance: float) -> int:
    """Climb to ever finer goals, and after each look for items that should leave or reach their bounds."""
    goal = 1e-2
    w.counters[N_UPDATES] = 0
    factor_at(task.rules, w.here, w.metric)
    while _running(task, w, max_iter):
        stuck = not climb(task, w, goal, max_iter)
        final = stuck or goal <= tolerance
        if final and task.model.curvature_size:
            evaluate(task, w, w.here, True)
            if hold_spreads(task, w):
                evaluate(task, w, w.here, True)
        elif has_lasso(task.rules):
            find_every_gradient(task, w)
        distance = projected_gradient(task, w, True)
        if final and distance <= tolerance and tolerance > 0.0:
            return CONVERGED
        if (final or distance > 3.0 * goal) and _running(task, w, max_iter):
            w.counters[ITERATION] += 1
            if not follow_projection(task, w) and stuck and tolerance > 0.0:
                return CONVERGED if distance <= max(_NEAR, 10.0 * noise(task, w.here)) else STALLED
        goal = max(0.3 * goal, 1e-4 * tolerance) if goal <= tolerance else max(1e-2 * goal, tolerance)
    return MAX_ITER


@kernel
def _search(task: Task, w: Workspace, plan: Plan) -> int:
    tolerance, max_iter = plan.tol * plan.tol, plan.max_iter
    warm_up = max_iter if plan.method == PLAIN_EM else _WARM_UP if plan.method == ACCELERATED else 1
    status = _plain_em(task, w, min(warm_up, max_iter), tolerance)
    while True:
        if plan.method != PLAIN_EM and status != CONVERGED:
            status = _accelerated(task, w, max_iter, tolerance)
        if has_collapsed(task, w):
            return COLLAPSED
        if status == MAX_ITER:
            return status
        verdict = IMPROVED if leave_limits(task, w) else probe_infinity(task, w)
        if verdict != IMPROVED:
            if status == CONVERGED:
                snap_to_bounds(task, w)
            return SEPARATED if verdict == INFINITE else status
        w.counters[ITERATION] += 1
        status = _plain_em(task, w, max_iter, tolerance) if plan.method == PLAIN_EM else MAX_ITER


@kernel
def run_job(task: Task, w: Workspace, plan: Plan, job: int) -> None:
    """Fill row `job` of the task's outputs and results."""
    size, here, output, result = task.model.size, w.here, task.outputs[job], task.results[job]
    for j in range(size):
        w.least[j] = -math.inf if plan.method == EVALUATE else task.bounds[j]
        w.support[j] = math.inf
    if plan.method == EVALUATE:
        copy(size, task.starts[job], here.z)
        evaluate(task, w, here, len(output) > size)
        copy(size, here.gradient, output)
        copy(len(output) - size, w.metric.curvature, output[size:])
    else:
        w.counters[ITERATION], w.counters[HAS_COLLAPSED] = 0, 0
        here.value[OBJECTIVE], here.value[LOGLIK], here.value[NARROWEST] = -math.inf, -math.inf, 1.0
        result[STATUS] = _search(task, w, plan) if enter(task, w, task.starts[job]) else IMPOSSIBLE
        result[ITERATIONS] = w.counters[ITERATION]
        copy(size, here.z, output)
        copy(len(output) - size, w.support, output[size:])
    copy(2, here.value, result)
