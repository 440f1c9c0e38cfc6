"""What a task consists of: packed data, a model, and the rules that its parameters obey.

θ is the flat vector of all parameters. Probabilities stand in it as they are, whole rows of them.
"""

from __future__ import annotations

from collections.abc import Callable

from .runtime import FloatMatrix, Floats, IntMatrix, Ints, LaneCube, LaneMatrix, LaneRow, Lanes, Record

# What an item of θ is.
FIXED, NONNEGATIVE, REAL = range(3)
# What a real item is besides. A spread is a standard deviation, a shape moves by factors, and a share lies from 0 to 1.
# An amount, such as a rate, may lie at its lower end.
ORDINARY, SPREAD, CORRELATED_SPREAD, SHAPE, SHARE, ANGLE, AMOUNT = range(7)
# How a parameter follows from its linear predictor.
IDENTITY, LOG, LOGIT = range(3)
# Whether a regression's last parameter is a mass at 0, and whether its family has zeros of its own.
NO_MASS, BESIDE_DENSITY, BESIDE_COUNTS = range(3)
# What a pass spares a coefficient that is held at 0: nothing, its information with others, or everything.
AWAKE, DOZING, ASLEEP = range(3)
# What a job does with its start. FROM_NEAR is ACCELERATED with less warm-up, for a start that is close to its maximum.
ACCELERATED, PLAIN_EM, EVALUATE, FROM_NEAR = range(4)
# The columns of a job's result, and the statuses.
OBJECTIVE, LOGLIK, ITERATIONS, STATUS = range(4)
CONVERGED, MAX_ITER, SEPARATED, STALLED, COLLAPSED, IMPOSSIBLE = range(6)
# What is wanted of each occasion. See `decoding`.
SMOOTHED, FILTERED, BEST_PATH, SURPRISES, PREDICTED, ENTERED = range(6)
# `Links.flags`. LOGS is 1 for linked pieces in logarithms, and 2 for all pieces. A pass that is HOPEFUL goes on with
# DOUBTFUL links and class likelihoods, which its backward recursions may yet find UNSAFE.
LOGS, HOPEFUL, DOUBTFUL, UNSAFE = range(4)

UNMEASURED = 0.5  # a state with fewer expected observations than this says nothing of its spread


class Sequences(Record):
    """Data before packing. NaN marks a missing response, or a covariate that is not needed."""

    columns: FloatMatrix  # (columns, occasions)
    sources: Ints  # (sequences) the first occasion of each
    lengths: Ints  # (sequences)


class Subsets(Record):
    """Data sets as weighted choices of sequences. Folds, resamples and separate data sets are all of this kind."""

    bounds: Ints  # (data sets + 1) where each one's members start
    members: Ints
    weights: Floats  # (members)


class Layout(Record):
    """Where sequences lie in the lanes. A tile is WIDTH pieces side by side, time running down its rows.

    A piece is a whole sequence or, in the first `n_linked` tiles, a stretch of one. A piece that is continued ends
    with an unobserved copy of the next piece's first occasion, so every transition lies inside one piece.
    """

    rows: Ints  # (tiles + 1) the first row of each tile
    last: LaneRow  # (tiles) each piece's last step; -1 in an empty lane
    sequence: Ints  # (pieces) the sequence that a piece belongs to, counted within its data set; -1 in an empty lane
    begin: Ints  # (pieces) its first occasion, counted within that sequence
    continued: Ints  # (pieces) 1 if the next piece carries on the same sequence
    chunks: Ints  # (chunks + 1) runs of tiles that one thread sums, so that threads cannot change a result
    n_linked: int


class Data(Record):
    """One data set, in lanes."""

    layout: Layout
    cells: LaneMatrix  # (rows, columns) responses, NaN where missing, and covariates
    heads: LaneMatrix  # (tiles, columns) what the initial probabilities depend on
    weights: LaneRow  # (tiles)
    leaders: Ints  # (sequences) the first of each one's unit; empty if every unit has but one
    observations: float  # weighted; sets the size of rounding error


class Links(Record):
    """What passes between the pieces of a data set in one class. Only what a model needs has any rows."""

    flags: Ints
    transfer: LaneCube  # (linked tiles, k, k + 1) see `recursions.stitch`, as for the next two
    entering: LaneMatrix  # (linked tiles, k)
    leaving: LaneMatrix  # (linked tiles, k)
    by_occasion: LaneMatrix  # (rows, k + 1) see `chains.durations`, as for the next
    by_piece: LaneMatrix  # (tiles, 1 + k² + 4 k)
    shares: LaneRow  # (tiles) see `classes`, as for the next
    by_unit: Floats  # (sequences)


class Stays(Record):
    """One thread's memory for a whole sequence under durations. See `chains.semi_markov`."""

    laws: FloatMatrix  # (12 k, occasions) see `chains.stays`
    counts: FloatMatrix  # (4 k, occasions) expected stays, in the columns of the laws
    log_moves: FloatMatrix  # (k, k)
    values: FloatMatrix  # (k + 1, occasions) log emissions, and then what is wanted
    entries: FloatMatrix  # (k, occasions) as are the next five
    exits: FloatMatrix
    high: FloatMatrix
    low: FloatMatrix
    oldest: FloatMatrix
    begun: FloatMatrix
    vectors: FloatMatrix  # (4, k)
    found: Floats  # a row of `Links.by_piece`


class Scratch(Record):
    """One thread's memory for one tile. Axes may be longer than a model needs."""

    values: LaneCube  # (parts, steps, Process.room) what each part emits; the first becomes their product
    entering: LaneRow  # (k) the distribution at the first step, before its response
    leaving: LaneRow  # (k) the likelihood of what follows the piece, given its last state
    alpha: LaneMatrix  # (steps, k)
    scale: LaneRow  # (steps)
    rescaled: Ints  # (steps) whether `scale` applies
    ahead: LaneMatrix  # (steps, k) the likelihood of this step and all later ones
    posterior: LaneMatrix  # (steps, k) weighted
    moves: LaneMatrix  # (steps + Chain.spare_rows, k²) transition matrices, where they vary
    log_moves: LaneMatrix  # (steps, k²)
    flows: LaneMatrix  # (steps, k²) expected transitions, where their matrices vary
    counted: LaneMatrix  # (1, 4 k) what the stays say of their laws
    path: LaneMatrix  # (steps, 2) the most probable states, and what each step adds to their log probability
    slope: LaneMatrix  # (steps, k + 1) for a family's own use
    bend: LaneMatrix  # (steps, k + 1) likewise
    spare: LaneMatrix  # (2, k) for the recursions
    sums: LaneRow  # (size + curvature) expected counts for probabilities, derivatives for the rest
    loglik: LaneRow  # (1) each piece's log-likelihood
    sleep: Ints  # (θ) AWAKE and so on; a family need not heed it
    stays: Stays


class Part(Record):
    """A response, or probabilities of the chain or the classes: a family's kernels and where their inputs lie.

    `emit(part, θ, cells, values)` writes each state's probability of each row to values[t, :width], or its
    logarithm, and returns whether it wrote logarithms. The further columns are its own.

    `tally(part, θ, cells, values, posterior, scratch, curved)` adds to `scratch.sums` the expected counts of its
    probabilities, or the gradient of its coefficients and, if `curved`, the lower triangle of their complete-data
    information.

    `exact_step(part, θ, gradient, curvature, step)` may turn a Newton step into the exact M-step.

    `families.general` makes all three for a family that has only a `density`.
    """

    emit: Callable[[Part, Floats, LaneMatrix, LaneMatrix], bool]
    tally: Callable[[Part, Floats, LaneMatrix, LaneMatrix, LaneMatrix, Scratch, bool], None]
    exact_step: Callable[[Part, Floats, Floats, Floats, Floats], None]
    width: int  # k, or k² for transitions
    column: int  # of the response; covariates follow it
    offset: int  # of its parameters in θ
    size: int
    curvature: int  # offset of its information matrix among the curvatures
    support: int  # likewise, of the expected number of measurements in each state and in all; -1 if it has no spread
    joint: Joint  # None unless it stands for several responses
    index: IntMatrix  # each family says what this holds
    links: Ints  # (parameters) of a regression, as are the rest
    bounds: Ints  # (parameters + 1) where each one's coefficients start
    mass: int  # NO_MASS, BESIDE_DENSITY or BESIDE_COUNTS
    n_location: int  # the coefficients of its first parameter
    extras: int  # the column at which its further columns of data start
    n_extras: int
    has_offset: bool  # whether the first of those is added to the first linear predictor


class Joint(Record):
    """Responses with one density, which has work to do once a pass.

    `prepare(part, θ)` writes what follows from θ behind it, from `derived` on. It returns the least share of a
    response's variance that the others leave, which is not positive if θ is no distribution.

    `complete(part, θ, curvature)` fills in the information that follows from the support alone.
    """

    prepare: Callable[[Part, Floats], float]
    complete: Callable[[Part, Floats, Floats], None]
    members: tuple[Part, ...]
    derived: int
    completed: int  # the offset of that information, from the part's own


class Chain(Record):
    """The hidden chain: its edges, their probabilities, and the recursions that suit them.

    Moves are numbered i k + j, and those that are no edge have probability 0. `recursions.scaled` has the contract of
    `forward` and `backward`. A chain whose stays have durations has `stays`, and `recur` in their place.
    """

    forward: Callable[[Chain, Floats, int, Scratch], bool]
    backward: Callable[[Chain, Floats, int, Lanes, Lanes, bool, Scratch], bool]
    recur: Callable[[Chain, Floats, Data, int, int, Links, Stays], None]
    k: int
    edges: IntMatrix  # (edges, 2) origin and destination, in ascending order
    departures: Ints  # (k + 1) where each origin's edges start
    origins: Ints  # (edges) in the order of the destinations
    arrivals: Ints  # (k + 1) where each destination's origins start
    part: Part
    stays: Part
    spare_rows: int  # of `moves`, for `part` to work in
    varying: bool  # whether the probabilities come from `part.emit`, or one matrix stands in θ
    remembers: bool  # whether it has `stays`
    stationary: bool  # whether the initial probabilities are derived
    start: int  # their place in θ, if so
    flux: IntMatrix  # (k, k + 1) the place of each move's probability or rate, and of the mean stay; or -1


class Process(Record):
    """A chain with its responses: a whole model, or one of its classes."""

    k: int
    responses: tuple[Part, ...]
    initials: tuple[Part, ...]
    chain: Chain
    room: int  # the most columns of `values` that a part writes


class Model(Record):
    size: int  # of θ
    derived_size: int  # of what `Joint.prepare` writes
    curvature_size: int
    tallied_size: int  # how much of the curvature is summed over the data
    responses: tuple[Part, ...]  # of all classes, each once
    joints: tuple[Part, ...]  # those of them that have a `Joint`
    classes: tuple[Process, ...]
    membership: Part  # None with one class


class Rules(Record):
    """The feasible set and the penalty, over z: θ followed by a nonnegative slack for each inequality.

    Each row of probabilities sums to 1, and A z = b, with A stored by sparse rows. A slack is its row's last entry.
    The first `n_coupled` rows may be anything. Each of the others bounds one probability.
    """

    kind: Ints  # (z)
    centre: Floats  # (z) a point strictly inside the set, which also holds the fixed values
    exempt: Ints  # (θ) 1 for a coefficient that may run off without the fit counting as separated
    role: Ints  # (z) ORDINARY and so on
    correlations: IntMatrix  # (any, 3) the places of a correlation and of its two spreads
    lowest: Floats  # (θ) the lower end of an amount
    widening: Floats  # (θ) -1 for a precision, which narrows a distribution as it grows, and 1 for the rest
    support: Ints  # (θ) where the curvature holds the support of a spread or a precision; -1 for the rest
    reach: Floats  # (θ) the longest sensible Newton step for a coefficient, or for a shape's logarithm
    rows: IntMatrix  # (rows, 2) start and stop of each row of probabilities
    runs: IntMatrix  # (runs, 3) each run of coefficients: its start in `items`, its size and its curvature's offset
    items: Ints  # places in θ
    pointers: Ints  # (constraints + 1)
    columns: Ints
    coefficients: Floats
    targets: Floats  # (constraints) b
    towards: Floats  # (θ) where the penalties draw each item; b is θ less this
    pairs: IntMatrix  # (pairs, 3) one penalty is Σ strength bᵢ bⱼ: i, j, and the place in the curvature or -1
    strengths: Floats  # (pairs)
    shrunk: Ints  # places in θ, group after group; the other penalty is Σ weight ‖b‖ over the groups
    groups: Ints  # (groups + 1) where each starts among those
    group: Ints  # (z) each item's, or -1
    weights: Floats  # (groups)
    n_coupled: int
    refresh: int  # quasi-Newton iterations between evaluations of the curvature


class Task(Record):
    """Jobs that differ in their start alone."""

    model: Model
    data: Data
    rules: Rules
    floors: Floats  # (θ) an item has collapsed if it is below its floor, once multiplied by `Rules.widening`
    bounds: Floats  # (θ) and it is held at or above its bound likewise; -inf for items that are never held
    starts: FloatMatrix  # (jobs, θ)
    outputs: (
        FloatMatrix  # (jobs, θ) estimates, or gradients under EVALUATE; then, if there is room, support or curvature
    )
    results: FloatMatrix  # (jobs, 4)


class Plan(Record):
    """What every job of a batch does."""

    method: int
    max_iter: int
    tol: float
