"""The lasso, Σ weight ‖b‖ over groups of coefficients. A plain lasso's groups have one each.

It is smooth while the same groups are 0. So the search climbs with those held, and stops any other that reaches 0.
The projected gradient is a proximal step, which is what lets a group leave 0 and shows that none should.
"""

import math

from ..runtime import Floats, Ints, inline, kernel
from ..structures import FIXED, Rules, Task
from .state import Metric, Workspace

ZERO = 1e-11  # a length, on the scale of the search, that only rounding can have left
_FEW = 12  # groups that may always leave 0 at once


@inline
def has_lasso(rules: Rules) -> bool:
    return len(rules.weights) > 0


@inline
def _items(rules: Rules, group: int) -> Ints:
    return rules.shrunk[rules.groups[group] : rules.groups[group + 1]]


@kernel
def _product(rules: Rules, group: int, x: Floats, y: Floats) -> float:
    """b′b of a group, with the first at x and the second at y."""
    items, result = _items(rules, group), 0.0
    for at in range(len(items)):
        j = items[at]
        result += (x[j] - rules.towards[j]) * (y[j] - rules.towards[j])
    return result


@inline
def _length(rules: Rules, group: int, z: Floats) -> float:
    return math.sqrt(_product(rules, group, z, z))


@kernel
def mark_zeros(rules: Rules, z: Floats, marks: Ints) -> bool:
    """1 for each item that is fixed at 0, or whose group is 0. Returns whether a mark changed."""
    changed = False
    for j in range(len(rules.kind)):
        if rules.group[j] < 0:
            marks[j] = rules.kind[j] == FIXED and z[j] == 0.0
    for group in range(len(rules.weights)):
        items, length = _items(rules, group), _length(rules, group, z)
        for at in range(len(items)):
            changed = changed or marks[items[at]] != (length == 0.0)
            marks[items[at]] = length == 0.0
    return changed


@kernel
def take_lasso(rules: Rules, z: Floats, gradient: Floats) -> float:
    """Returns the penalty, and takes its gradient from that of each group that is not 0."""
    penalty = 0.0
    for group in range(len(rules.weights)):
        items, length, weight = _items(rules, group), _length(rules, group, z), rules.weights[group]
        penalty += weight * length
        for at in range(len(items) if length else 0):
            gradient[items[at]] -= weight * (z[items[at]] - rules.towards[items[at]]) / length
    return penalty


@kernel
def hold_zeros(rules: Rules, z: Floats, m: Metric) -> bool:
    """Set apart what is 0 at z, and find how the other groups bend. Returns whether the runs need factoring again."""
    changed = mark_zeros(rules, z, m.apart)
    for group in range(len(rules.weights)):
        items, length = _items(rules, group), _length(rules, group, z)
        for at in range(len(items)):
            j = items[at]
            m.heading[j] = (z[j] - rules.towards[j]) / length if length else 0.0
            m.bend[j] = rules.weights[group] / length if length and len(items) > 1 else 0.0
            changed = changed or m.bend[j] > 0.0
    return changed


@kernel
def first_zero(rules: Rules, z: Floats, direction: Floats) -> float:
    """The least multiple of a direction that takes a group to 0, or past it."""
    least = math.inf
    for group in range(len(rules.weights)):
        items, inward = _items(rules, group), 0.0
        for at in range(len(items)):
            inward -= direction[items[at]] * (z[items[at]] - rules.towards[items[at]])
        if inward > 0.0:
            least = min(least, _product(rules, group, z, z) / inward)
    return least


@kernel
def stop_at_zero(rules: Rules, before: Floats, z: Floats) -> bool:
    """Put at 0 each group that has reached or passed it since `before`. Returns whether one was not there yet."""
    stopped = False
    for group in range(len(rules.weights)):
        items, old = _items(rules, group), _length(rules, group, before)
        if (_product(rules, group, before, z) / old if old else _length(rules, group, z)) < ZERO:
            stopped = stopped or old > 0.0
            for at in range(len(items)):
                z[items[at]] = rules.towards[items[at]]
    return stopped


@kernel
def weigh_groups(task: Task, w: Workspace) -> None:
    """Begin a proximal step from w.here. In it a group's items share one weight, which goes to w.vector.

    That is 1 over their largest information, or less if a step would overshoot their reach.
    """
    rules, m, here = task.rules, w.metric, w.here
    for run in range(len(rules.runs)):
        items, size, at = rules.items[rules.runs[run, 0] :], rules.runs[run, 1], rules.runs[run, 2]
        for place in range(size):
            j = items[place]
            m.spare[j] = max(m.curvature[at + place * size + place], abs(here.gradient[j]) / rules.reach[j])
    for group in range(len(rules.weights)):
        items, information = _items(rules, group), 1e-12
        for at in range(len(items)):
            information = max(information, m.spare[items[at]])
        for at in range(len(items)):
            j = items[at]
            w.vector[j], w.pinned[j], m.apart[j] = 1.0 / information, m.apart[j], 1


@kernel
def threshold(task: Task, w: Workspace) -> bool:
    """Revise w.pinned and w.pull of the groups, from the latest multipliers. Returns whether they had settled.

    With r the reduced gradient without the lasso, a group ends at 0 if y = b / w.vector + r is no longer than its
    weight, and otherwise along y. One that would turn round is pinned first, or constraints could make it swing.
    """
    rules, m, here, settled = task.rules, w.metric, w.here, True
    for group in range(len(rules.weights)):
        items, weight, y = _items(rules, group), rules.weights[group], m.spare
        square, along, was_pinned = 0.0, 0.0, w.pinned[items[0]] > 0.0
        for at in range(len(items)):
            j = items[at]
            lasso = here.gradient[j] + weight * m.heading[j] - w.pull[j]
            y[j] = (here.z[j] - rules.towards[j]) / w.vector[j] + m.reduced[j] + lasso
            square, along = square + y[j] * y[j], along + y[j] * lasso
        at_zero = square <= weight * weight or (along < 0.0 and not was_pinned)
        settled = settled and at_zero == was_pinned
        for at in range(len(items)):
            j = items[at]
            pull = here.gradient[j] + (0.0 if at_zero else weight * (m.heading[j] - y[j] / math.sqrt(square)))
            settled = settled and abs(pull - w.pull[j]) <= 1e-10 * weight
            w.pinned[j], w.pull[j] = at_zero, pull
    return settled


@kernel
def changes_zeros(task: Task, w: Workspace) -> bool:
    """Whether w.target has other groups at 0 than w.here."""
    for group in range(len(task.rules.weights)):
        if (_length(task.rules, group, w.target) < ZERO) != (_length(task.rules, group, w.here.z) == 0.0):
            return True
    return False


@kernel
def admit_the_best(task: Task, w: Workspace) -> None:
    """Put back at 0 the least promising of the groups that w.target frees, so that the free ones at most double.

    Correlated covariates all seem wanted until the first few are in, and the curvature costs the square of their
    number. A group in a constraint is let be, so that the target stays feasible.
    """
    rules, promise, free = task.rules, w.metric.spare, 0
    for group in range(len(rules.weights)):
        at_zero = _length(rules, group, w.here.z) == 0.0
        promise[group] = _product(rules, group, w.target, w.target) / w.vector[_items(rules, group)[0]] * at_zero
        free += not at_zero
    for entry in range(len(rules.columns)):
        if rules.group[rules.columns[entry]] >= 0:
            promise[rules.group[rules.columns[entry]]] = 0.0
    for group in range(len(rules.weights)):
        items, better = _items(rules, group), 0
        for other in range(len(rules.weights) if promise[group] else 0):
            better += promise[other] > promise[group]
        for at in range(len(items) if better >= max(free, _FEW) else 0):
            w.target[items[at]] = rules.towards[items[at]]
