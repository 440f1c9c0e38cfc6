"""What a task consists of: packed data, a model, and the rules that its parameters obey.

θ is the flat vector of all parameters. Probabilities stand in it as they are, whole rows of them.
"""

from __future__ import annotations

from collections.abc import Callable

from .runtime import FloatGrid, Floats, IntGrid, Ints, LaneCube, LaneGrid, LaneRow, Record

# What an item of θ is.
FIXED, NONNEGATIVE, REAL = range(3)
# What a job does with its start.
ACCELERATED, PLAIN_EM, EVALUATE = range(3)
# The columns of a job's result, and the statuses.
OBJECTIVE, LOGLIK, ITERATIONS, STATUS = range(4)
CONVERGED, MAX_ITER, SEPARATED, STALLED, COLLAPSED, IMPOSSIBLE = range(6)


class Sequences(Record):
    """Data before packing. NaN marks a missing response, or a covariate that is not needed."""

    columns: FloatGrid  # (columns, occasions)
    sources: Ints  # (sequences) the first occasion of each
    lengths: Ints  # (sequences)


class Subsets(Record):
    """Data sets as weighted choices of sequences. Folds, resamples and separate data sets are all of this kind."""

    bounds: Ints  # (data sets + 1) where each one's members start
    members: Ints
    weights: Floats  # (members)


class Layout(Record):
    """Where sequences lie in the lanes. A block is WIDTH pieces side by side, time running down its rows.

    A piece is a whole sequence or, in the first `n_linked` blocks, a stretch of one. A piece that is continued ends
    with an unobserved copy of the next piece's first occasion, so every transition lies inside one piece.
    """

    rows: Ints  # (blocks + 1) the first row of each block
    last: LaneRow  # (blocks) each piece's last step; -1 in an empty lane
    sequence: Ints  # (pieces) the sequence that a piece belongs to, counted within its data set; -1 in an empty lane
    begin: Ints  # (pieces) its first occasion, counted within that sequence
    continued: Ints  # (pieces) 1 if the next piece carries on the same sequence
    chunks: Ints  # (chunks + 1) runs of blocks that one thread sums, so that threads cannot change a result
    n_linked: int
    tallest: int


class Data(Record):
    """One data set, in lanes."""

    layout: Layout
    cells: LaneGrid  # (rows, columns) responses, NaN where missing, and covariates
    heads: LaneGrid  # (blocks, columns) what the initial probabilities depend on
    weights: LaneRow  # (blocks)
    observations: float  # weighted; sets the size of rounding error


class Scratch(Record):
    """One thread's memory for one block. Axes may be longer than a model needs."""

    values: LaneCube  # (parts, steps, 3k + 2) what each part emits; the first becomes their product
    entering: LaneRow  # (k) the distribution at the first step, before its response
    leaving: LaneRow  # (k) the likelihood of what follows the piece, given its last state
    alpha: LaneGrid  # (steps, k)
    scale: LaneRow  # (steps)
    rescaled: Ints  # (steps) whether `scale` applies
    ahead: LaneGrid  # (steps, k) the likelihood of this step and all later ones
    posterior: LaneGrid  # (steps, k) weighted
    moves: LaneGrid  # (steps, k²) transition matrices, where they vary
    log_moves: LaneGrid  # (steps, k²)
    flows: LaneGrid  # (steps, k²) expected transitions, where their matrices vary
    slope: LaneGrid  # (steps, k + 1) for a family's own use
    bend: LaneGrid  # (steps, k + 1) likewise
    spare: LaneGrid  # (2, k) for the recursions
    sums: LaneRow  # (size + curvature) expected counts for probabilities, derivatives for the rest
    loglik: LaneRow  # (1) each piece's log-likelihood


class Part(Record):
    """A response, or the initial or transition probabilities: a family's kernels and where their inputs lie.

    `emit(part, θ, cells, values)` writes each state's probability of each row to values[t, :width], or its
    logarithm, and returns whether it wrote logarithms. The further columns are its own.

    `tally(part, θ, cells, values, posterior, scratch, curved)` adds to `scratch.sums` the expected counts of its
    probabilities, or the gradient of its coefficients and, if `curved`, the lower triangle of their complete-data
    information.

    `settle(part, θ, gradient, curvature, step)` may turn a Newton step into the exact M-step.
    """

    emit: Callable[[Part, Floats, LaneGrid, LaneGrid], bool]
    tally: Callable[[Part, Floats, LaneGrid, LaneGrid, LaneGrid, Scratch, bool], None]
    settle: Callable[[Part, Floats, Floats, Floats, Floats], None]
    width: int  # k, or k² for transitions
    column: int  # of the response; covariates follow it
    offset: int  # of its parameters in θ
    size: int
    curvature: int  # offset of its information matrix among the curvatures
    index: IntGrid  # each family says what this holds


class Model(Record):
    k: int
    size: int  # of θ
    curvature_size: int
    responses: tuple[Part, ...]
    initials: tuple[Part, ...]
    transition: Part
    varying: bool  # whether transition matrices come from `transition.emit`, or one stands in θ
    stationary: bool  # whether θ[:k] is derived from that matrix


class Rules(Record):
    """The feasible set and the penalty, over z: θ followed by a nonnegative slack for each inequality.

    Each row of probabilities sums to 1, and A z = b, with A stored by sparse rows. A slack is its row's last entry.
    The first `n_coupled` rows may be anything. Each of the others bounds one probability.
    """

    kind: Ints  # (z)
    centre: Floats  # (z) a point strictly inside the set, which also holds the fixed values
    exempt: Ints  # (θ) 1 for a coefficient that may run off without the fit counting as separated
    reach: Floats  # (θ) the longest sensible Newton step for a coefficient
    rows: IntGrid  # (rows, 2) start and stop of each row of probabilities
    blocks: IntGrid  # (blocks, 3) start and size of each run of coefficients, and the offset of its curvature
    pointers: Ints  # (constraints + 1)
    columns: Ints
    coefficients: Floats
    targets: Floats  # (constraints) b
    pairs: IntGrid  # (pairs, 3) the penalty is Σ strength θᵢ θⱼ: i, j, and the curvature's offset or -1
    strengths: Floats  # (pairs)
    n_coupled: int


class Task(Record):
    """Jobs that differ in their start alone."""

    model: Model
    data: Data
    rules: Rules
    floors: Floats  # (θ) a spread below its floor has collapsed; -inf for other items
    bounds: Floats  # (θ) a spread is held at or above its bound; -inf for items that are never held
    starts: FloatGrid  # (jobs, θ)
    outputs: FloatGrid  # (jobs, θ) estimates, or gradients under EVALUATE; then, if there is room, support or curvature
    results: FloatGrid  # (jobs, 4)


class Options(Record):
    method: int
    max_iter: int
    tol: float
