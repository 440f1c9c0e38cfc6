"""One thread's memory for a search. Vectors run over z (see `Rules`) and may be longer than a task needs."""

from ..chains.stationary import Elimination
from ..estep import Pass
from ..runtime import FloatMatrix, Floats, Ints, Record, inline, kernel
from ..structures import Task
from .linear import copy

# Free probabilities stay above this during a search, so that each has a gradient and can come back.
FLOOR = 1e-20
MEMORY = 20  # the number of quasi-Newton updates kept
# Workspace.counters
ITERATION, N_UPDATES, HAS_COLLAPSED = range(3)
NARROWEST = 2  # in Point.value: what `estep.prepare` returned


class Point(Record):
    z: Floats
    root: Floats  # see `roots`
    gradient: Floats
    stiffness: Floats  # see `stationary.pass_gradient`
    value: Floats  # (3) OBJECTIVE, LOGLIK and NARROWEST


class Metric(Record):
    """The inverse of the complete-data information: `factor` for coefficients, and `weight` for the other items."""

    rate: Floats  # for a probability, about the expected count of its row
    weight: Floats
    curvature: Floats
    factor: Floats  # Cholesky factors of the curvature's runs
    borders: Ints  # what `cholesky` returned for each run, and then for `schur`
    members: Ints  # of each run's factor in turn, counted within the run
    sizes: Ints  # (runs) how many those are
    apart: Ints  # 1 for a coefficient that has a weight, and is no member
    lacking: Ints  # 1 for one of which the curvature has only the diagonal
    heading: Floats  # b / ‖b‖ in the lasso's groups,
    bend: Floats  # and weight / ‖b‖, their curvature across that
    narrowed: Floats  # the weights under bounds,
    force: Floats  # the vector that they apply to,
    resistance: Floats  # and the multipliers that act on each probability
    images: FloatMatrix  # (coupled constraints, z) the metric applied to each
    schur: Floats  # (coupled constraints²)
    multipliers: Floats
    spare: Floats
    gathered: Floats  # one run of a vector
    step: Floats  # the result of `metric.find_step`
    reduced: Floats  # and the gradient less its multipliers


class Workspace(Record):
    data_pass: Pass
    eliminations: tuple[Elimination, ...]  # (classes)
    metric: Metric
    counters: Ints
    here: Point
    trial: Point
    kept: Point  # the best trial so far
    support: Floats  # the expected number of observations behind each spread
    least: Floats  # what each item is held at or above for now, as in `Task.bounds`
    target: Floats  # the point that an M-step or a projected gradient leads to
    counts: Floats  # the expected counts of an M-step
    base: Floats  # the point that a step starts from
    vector: Floats  # what a step is being found for
    pinned: Floats  # 1 for the items that the projected gradient puts at 0
    pull: Floats  # the gradient, with the lasso's part taken where the projected gradient ends
    turn: Floats  # the latest fall in slope
    slope: Floats  # the reduced gradient by roots
    direction: Floats
    moves: FloatMatrix  # (MEMORY, z) steps taken
    turns: FloatMatrix  # (MEMORY, z) the fall in slope over each
    scalars: FloatMatrix  # (2, MEMORY)


@kernel
def copy_point(n: int, source: Point, target: Point) -> None:
    copy(n, source.z, target.z)
    copy(n, source.root, target.root)
    copy(n, source.gradient, target.gradient)
    copy(n, source.stiffness, target.stiffness)
    copy(3, source.value, target.value)


@inline
def noise(task: Task, point: Point) -> float:
    """A change in the objective that rounding could explain. Inverting close correlations magnifies it."""
    return 1e-14 * (abs(point.value[0]) + task.data.observations / point.value[NARROWEST])


@inline
def just_above(lowest: float) -> float:
    """What an amount stays above during a search, as a probability stays above FLOOR."""
    return lowest * (1.0 + 1e-14) + FLOOR


@inline
def held(task: Task, w: Workspace, j: int, value: float) -> float:
    """A value for item j of θ, kept to what it is held at."""
    widening = task.rules.widening[j]
    return widening * max(widening * value, w.least[j])


@inline
def presses(task: Task, w: Workspace, point: Point, j: int) -> bool:
    """Whether item j of θ is held, and would go further if it could."""
    widening = task.rules.widening[j]
    return widening * point.z[j] <= w.least[j] and widening * point.gradient[j] <= 0.0
