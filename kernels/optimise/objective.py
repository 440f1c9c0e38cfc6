"""The penalised log-likelihood at a point, with its gradient and curvature."""

import math

from ..chains.stationary import derive_start, pass_gradient
from ..estep import prepare, run_pass
from ..runtime import kernel
from ..structures import ANGLE, LOGLIK, OBJECTIVE, REAL, Task
from .lasso import mark_zeros, take_lasso
from .linear import copy
from .spreads import detach_held
from .state import NARROWEST, Point, Workspace, presses


@kernel
def evaluate(task: Task, w: Workspace, point: Point, curved: bool) -> float:
    """See `_evaluate`. A group that the lasso has at 0 gets a gradient to rely on only if `curved`."""
    mark_zeros(task.rules, point.z, w.data_pass.at_zero)
    return _evaluate(task, w, point, curved)


@kernel
def find_every_gradient(task: Task, w: Workspace) -> None:
    """At w.here, with the groups at 0, and without the cost of the curvature."""
    for j in range(task.model.size):
        w.data_pass.at_zero[j] = 0
    _evaluate(task, w, w.here, False)


@kernel
def _evaluate(task: Task, w: Workspace, point: Point, curved: bool) -> float:
    """ℓ(θ) less the penalties, or -inf. By Fisher's identity, ∂ℓ/∂p is the expected count of p over p.

    Two angles count as unit vectors, so their product is the cosine of their difference.

    If `curved`, the complete-data information of the coefficients goes to w.metric.curvature. An item that presses
    on its bound in w.least has a gradient of 0. A group that the lasso has at 0 has that of the other terms.
    """
    model, rules, z, gradient = task.model, task.rules, point.z, point.gradient
    point.value[OBJECTIVE] = -math.inf
    point.value[LOGLIK] = -math.inf
    for number in range(len(model.classes)):
        chain = model.classes[number].chain
        if chain.stationary and not derive_start(chain, z, w.eliminations[number]):
            return -math.inf
    copy(model.size, z, w.data_pass.theta)
    point.value[NARROWEST] = prepare(model, w.data_pass.theta)
    if not point.value[NARROWEST] > 0.0:
        return -math.inf
    loglik = run_pass(task, w.data_pass, curved)
    sums, checksum = w.data_pass.totals[0], loglik
    penalty = take_lasso(rules, z, sums)
    for pair in range(len(rules.pairs)):
        i, j, strength = rules.pairs[pair, 0], rules.pairs[pair, 1], rules.strengths[pair]
        if rules.role[i] == ANGLE:
            penalty += strength * math.cos(z[i] - z[j])
            sums[i] += 2.0 * strength * math.sin(z[i] - z[j])
        else:
            penalty += strength * (z[i] - rules.towards[i]) * (z[j] - rules.towards[j])
            sums[i] -= 2.0 * strength * (z[j] - rules.towards[j])
    for j in range(len(rules.kind)):
        point.stiffness[j] = 0.0
        gradient[j] = 0.0
        if j < model.size and (rules.kind[j] == REAL or z[j] > 0.0):
            gradient[j] = sums[j] if rules.kind[j] == REAL else sums[j] / z[j]
            checksum += gradient[j]
            if presses(task, w, point, j):
                gradient[j] = 0.0
    if not math.isfinite(checksum):
        return -math.inf
    for number in range(len(model.classes)):
        chain = model.classes[number].chain
        if chain.stationary:
            pass_gradient(chain, z, gradient, point.stiffness, w.eliminations[number])
    if curved:
        copy(model.tallied_size, sums[model.size :], w.metric.curvature)
        for number in range(len(model.joints)):
            part = model.joints[number]
            part.joint.complete(part, w.data_pass.theta, w.metric.curvature[part.curvature - model.size :])
        for pair in range(len(rules.pairs)):
            if rules.pairs[pair, 2] >= 0:
                w.metric.curvature[rules.pairs[pair, 2]] += 2.0 * rules.strengths[pair]
        for j in range(model.size):
            w.metric.lacking[j] = w.data_pass.at_zero[j]
        detach_held(task, w, point)
    point.value[OBJECTIVE] = loglik - penalty
    point.value[LOGLIK] = loglik
    return loglik - penalty
