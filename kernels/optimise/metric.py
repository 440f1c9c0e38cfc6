"""Steps that respect the constraints: d maximises v′d - ½ d′W⁻¹d over the feasible set's affine hull.

W is diagonal for nonnegative items and block-diagonal for coefficients. Rows of probabilities and bounds on single
probabilities are dealt with in closed form, and the remaining constraints through their Schur complement.
"""

from ..runtime import Floats, inline, kernel
from ..structures import AMOUNT, CORRELATED_SPREAD, FIXED, NONNEGATIVE, REAL, SHAPE, SHARE, SPREAD, Rules, Task
from .lasso import has_lasso, hold_zeros, stop_at_zero
from .linear import add_multiple, cholesky, copy, solve
from .roots import set_roots
from .state import FLOOR, Metric, Point, Workspace, held, just_above

_ALL_BUT = 1.0 - 1e-15  # a share stays below this during a search, as it stays above FLOOR
_HELD = 1e-30  # the weight of a coefficient that the lasso has at 0: it moves only if a constraint needs it to


@inline
def constraint_value(rules: Rules, row: int, z: Floats) -> float:
    value = 0.0
    for entry in range(rules.pointers[row], rules.pointers[row + 1]):
        value += rules.coefficients[entry] * z[rules.columns[entry]]
    return value


@kernel
def set_slack(task: Task, row: int, z: Floats) -> None:
    """If a constraint is an inequality, let its slack take up whatever room z leaves."""
    rules = task.rules
    slack = rules.columns[rules.pointers[row + 1] - 1]
    if slack >= task.model.size:
        z[slack] = 0.0
        z[slack] = max(rules.targets[row] - constraint_value(rules, row, z), 0.0)


@kernel
def violation(rules: Rules, z: Floats) -> float:
    """How far z is from meeting the general constraints, each relative to the size of its terms."""
    worst = 0.0
    for row in range(len(rules.targets)):
        size = 1.0
        for entry in range(rules.pointers[row], rules.pointers[row + 1]):
            size += abs(rules.coefficients[entry] * z[rules.columns[entry]])
        worst = max(worst, abs(constraint_value(rules, row, z) - rules.targets[row]) / size)
    return worst


@kernel
def set_rates(task: Task, z: Floats, gradient: Floats, stiffness: Floats, least: float, m: Metric) -> None:
    """rate = the row's expected count over its free probability, plus the stiffness, plus `least`.

    A slack has no counts. Its rate is its latest multiplier, which is the curvature that it meets at its bound.
    """
    rules = task.rules
    for row in range(len(rules.rows)):
        count, mass = 0.0, 1e-300
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            if rules.kind[j] == NONNEGATIVE:
                count, mass = count + z[j] * gradient[j], mass + z[j]
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            m.rate[j] = max(count / mass, 0.0) + stiffness[j] + least
    for j in range(task.model.size, len(rules.kind)):
        m.rate[j] = min(abs(m.reduced[j]), task.data.observations) + 1.0


@kernel
def _gather(rules: Rules, run: int, m: Metric) -> None:
    """Find a run's members, and copy their curvature to its factor, with that of the lasso's groups."""
    first, size, at = rules.runs[run, 0], rules.runs[run, 1], rules.runs[run, 2]
    items, members, count = rules.items[first:], m.members[first:], 0
    for place in range(size):
        if not m.apart[items[place]]:
            members[count] = place
            count += 1
    m.sizes[run] = count
    if count == size and not has_lasso(rules):
        copy(size * size, m.curvature[at:], m.factor[at:])
        return
    for a in range(count):
        i, row, out = items[members[a]], m.curvature[at + members[a] * size :], m.factor[at + a * count :]
        for b in range(a + 1):
            j = items[members[b]]
            out[b] = row[members[b]] if a == b or not (m.lacking[i] or m.lacking[j]) else 0.0
            if rules.group[i] == rules.group[j] >= 0:
                out[b] += m.bend[i] * ((a == b) - m.heading[i] * m.heading[j])


@kernel
def factor_runs(rules: Rules, z: Floats, gradient: Floats, ridge: float, m: Metric) -> None:
    """Factor the curvature, raised where a Newton step would otherwise overshoot a coefficient's reach.

    Unless z is empty, a shape's reach and ridge are relative to its value there, and a step keeps it positive.
    """
    damping = 4e-15 if len(rules.correlations) else 1e-12  # theirs has the square of their condition
    for run in range(len(rules.runs)):
        _gather(rules, run, m)
        first, size, factor = rules.runs[run, 0], m.sizes[run], m.factor[rules.runs[run, 2] :]
        for j in range(size):
            item = rules.items[first + m.members[first + j]]
            reach, unit = rules.reach[item], 1.0
            if len(z) and rules.role[item] == SHAPE:
                unit = z[item]
                reach = reach if gradient[item] > 0.0 else reach / (1.0 + reach)
            diagonal = max(factor[j * size + j], abs(gradient[item]) / (reach * unit))
            factor[j * size + j] = diagonal * (1.0 + damping) + ridge / (unit * unit)
            m.spare[j] = 1e-15 * diagonal
        m.borders[run] = cholesky(size, factor, m.spare)


@kernel
def factor_at(rules: Rules, point: Point, m: Metric) -> None:
    """`factor_runs` for steps from a point, which leave at 0 what is 0 there."""
    hold_zeros(rules, point.z, m)
    factor_runs(rules, point.z, point.gradient, 1e-12, m)


@inline
def _bound(rules: Rules, row: int) -> tuple[int, float, int]:
    """A bound is c zⱼ + zₛ = b, with c = ±1. Returns j, c and s."""
    entry = rules.pointers[row]
    return rules.columns[entry], rules.coefficients[entry], rules.columns[entry + 1]


@inline
def _shortfall(rules: Rules, row: int, base: Floats) -> float:
    return rules.targets[row] - constraint_value(rules, row, base) if len(base) else 0.0


@kernel
def defer_to_slacks(rules: Rules, m: Metric) -> None:
    """Let a probability with a lower bound just follow its slack, which takes over its rate.

    A search in roots then meets the bound as it meets 0, and not with two roots that must be kept in step.
    """
    for row in range(rules.n_coupled, len(rules.targets)):
        j, c, s = _bound(rules, row)
        if c < 0.0:
            m.rate[s] = m.rate[j]
    for row in range(rules.n_coupled, len(rules.targets)):
        j, c, s = _bound(rules, row)
        if c < 0.0:
            m.rate[j] = 1e-8 * m.rate[s]


@kernel
def _narrow(rules: Rules, m: Metric) -> None:
    """A bounded item moves with its slack, so 1 / narrowedⱼ = 1 / Wⱼ + 1 / Wₛ. Place s keeps the value before."""
    copy(len(rules.kind), m.weight, m.narrowed)
    for row in range(rules.n_coupled, len(rules.targets)):
        j, _, s = _bound(rules, row)
        m.narrowed[s] = m.narrowed[j]
        m.narrowed[j] *= m.weight[s] / (m.weight[s] + m.narrowed[j] + 1e-300)


@kernel
def _fold_bounds(rules: Rules, m: Metric, v: Floats, base: Floats) -> None:
    """forceⱼ = vⱼ + c (g / Wₛ - vₛ), where g is the bound's shortfall. Place s keeps the value before."""
    copy(len(rules.kind), v, m.force)
    for row in range(rules.n_coupled, len(rules.targets)):
        j, c, s = _bound(rules, row)
        m.force[s] = m.force[j]
        m.force[j] += c * (_shortfall(rules, row, base) / (m.weight[s] + 1e-300) - v[s])


@kernel
def _unfold_bounds(rules: Rules, m: Metric, v: Floats, base: Floats, out: Floats) -> None:
    """The slacks' steps. g - c dⱼ would lose all its digits near a bound, so they come from the multipliers."""
    for row in range(len(rules.targets) - 1, rules.n_coupled - 1, -1):
        j, c, s = _bound(rules, row)
        pull = m.narrowed[s] * (v[s] - c * (m.force[s] - m.resistance[j])) + _shortfall(rules, row, base)
        reduced = pull / (m.narrowed[s] + m.weight[s] + 1e-300)
        out[s] = m.weight[s] * reduced
        m.resistance[j] += c * (v[s] - reduced)


@kernel
def _apply(rules: Rules, m: Metric, v: Floats, base: Floats, out: Floats) -> None:
    """out = W (v - multipliers) for the rows and bounds alone. `base` is as in `find_step`."""
    bounded, force, weights = len(rules.targets) > rules.n_coupled, v, m.weight
    if bounded:
        _fold_bounds(rules, m, v, base)
        force, weights = m.force, m.narrowed
    for j in range(len(rules.kind)):
        out[j] = force[j] if rules.kind[j] == REAL and not m.apart[j] else weights[j] * force[j]
    for row in range(len(rules.rows)):
        excess, weight = -1.0 if len(base) else 0.0, 0.0
        if len(base):
            for j in range(rules.rows[row, 0], rules.rows[row, 1]):
                excess += base[j]
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            excess, weight = excess + out[j], weight + weights[j]
        multiplier = excess / weight if weight > 0.0 else 0.0
        for j in range(rules.rows[row, 0], rules.rows[row, 1]):
            out[j], m.resistance[j] = weights[j] * (force[j] - multiplier), multiplier
    if bounded:
        _unfold_bounds(rules, m, v, base, out)
    for run in range(len(rules.runs)):
        items, members, size = rules.items[rules.runs[run, 0] :], m.members[rules.runs[run, 0] :], m.sizes[run]
        for j in range(size):
            m.gathered[j] = out[items[members[j]]]
        solve(size, m.borders[run], m.factor[rules.runs[run, 2] :], m.gathered)
        for j in range(size):
            out[items[members[j]]] = m.gathered[j]


@kernel
def factor_constraints(rules: Rules, m: Metric) -> None:
    """Factor A W A′. Must follow any change to the weights or the runs."""
    count = rules.n_coupled
    if len(rules.targets) > count:
        _narrow(rules, m)
    for row in range(count):
        for j in range(len(rules.kind)):
            m.spare[j] = 0.0
        m.multipliers[row] = 0.0
        for entry in range(rules.pointers[row], rules.pointers[row + 1]):
            j, coefficient = rules.columns[entry], rules.coefficients[entry]
            m.spare[j] = coefficient
            m.multipliers[row] += 1e-14 * coefficient * coefficient * m.weight[j]
        _apply(rules, m, m.spare, m.spare[:0], m.images[row])
        for other in range(row + 1):
            m.schur[row * count + other] = constraint_value(rules, other, m.images[row])
        m.multipliers[row] += 1e-14 * m.schur[row * count + row]
    m.borders[len(rules.runs)] = cholesky(count, m.schur, m.multipliers)


@kernel
def weigh_by_size(rules: Rules, z: Floats, m: Metric) -> None:
    """W = z / rate, with which a step along the gradient is EM's."""
    for j in range(len(rules.kind)):
        m.weight[j] = z[j] / m.rate[j] if rules.kind[j] == NONNEGATIVE else _HELD * (rules.group[j] >= 0)
    factor_constraints(rules, m)


@kernel
def find_step(rules: Rules, m: Metric, v: Floats, base: Floats) -> None:
    """m.step = W (v - multipliers) and m.reduced = v - multipliers.

    `base` + step meets the equalities or, if `base` is empty, the step runs along them.
    """
    n, count = len(rules.kind), rules.n_coupled
    _apply(rules, m, v, base, m.step)
    copy(n, v, m.reduced)
    if count:
        for row in range(count):
            gap = constraint_value(rules, row, base) - rules.targets[row] if len(base) else 0.0
            m.multipliers[row] = gap + constraint_value(rules, row, m.step)
        solve(count, m.borders[len(rules.runs)], m.schur, m.multipliers)
        for row in range(count):
            add_multiple(n, -m.multipliers[row], m.images[row], m.step)
            for entry in range(rules.pointers[row], rules.pointers[row + 1]):
                m.reduced[rules.columns[entry]] -= m.multipliers[row] * rules.coefficients[entry]
    for j in range(n):
        if rules.kind[j] != REAL:
            m.reduced[j] = m.step[j] / m.weight[j] if m.weight[j] > 0.0 else 0.0


@kernel
def restore(task: Task, w: Workspace, point: Point) -> bool:
    """Pull a point that is nearly feasible onto the feasible set, and set its roots. Returns whether that worked."""
    rules, m, z, zero = task.rules, w.metric, point.z, w.vector
    for j in range(len(rules.kind)):
        zero[j] = 0.0
        z[j] = rules.centre[j] if rules.kind[j] == FIXED else z[j] if rules.kind[j] == REAL else max(z[j], FLOOR)
    weigh_by_size(rules, z, m)
    if rules.n_coupled:
        find_step(rules, m, zero, z)
    else:
        _apply(rules, m, zero, z, m.step)
    for j in range(len(rules.kind)):
        z[j] += m.step[j]
        if rules.kind[j] == NONNEGATIVE:
            if not z[j] > -1e-15:
                return False
            z[j] = max(z[j], FLOOR)
        elif rules.role[j] == AMOUNT:
            if not z[j] > rules.lowest[j] - 1e-12:
                return False
            z[j] = max(z[j], just_above(rules.lowest[j]))
        elif rules.role[j] == SHARE:
            if not -1e-12 < z[j] < 1.0 + 1e-12:
                return False
            z[j] = min(max(z[j], FLOOR), _ALL_BUT)
        else:
            z[j] = held(task, w, j, z[j])
            if rules.role[j] in (SPREAD, CORRELATED_SPREAD, SHAPE) and not z[j] > 0.0:
                return False
    stop_at_zero(rules, z, z)
    set_roots(rules, point)
    return violation(rules, z) < 1e-10


@kernel
def restore_trial(task: Task, w: Workspace) -> bool:
    """`restore` w.trial, once the lasso's groups that passed 0 on the way from w.here are put there, and held."""
    if stop_at_zero(task.rules, w.here.z, w.trial.z) and task.rules.n_coupled:
        hold_zeros(task.rules, w.trial.z, w.metric)
        factor_runs(task.rules, w.here.z, w.here.gradient, 1e-12, w.metric)
    return restore(task, w, w.trial)
