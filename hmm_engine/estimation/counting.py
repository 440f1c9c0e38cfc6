"""How many parameters a fit has: those that its data bear on, and Visser's adjusted count."""

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.problem import Problem
from ..model.programmes import normalised
from ..model.shrunk import shrunk_of
from ..model.structure import Structure
from .options import Options
from .search import solve

AT_ZERO = 1e-12  # the search puts a probability at 0 where the optimality conditions do; a stationary chain keeps less


def freedom(structure: Structure, chosen: Mask) -> Indices:
    """For each row of `chosen` (any, size), in how many independent ways those parameters can feasibly vary."""
    feasible, domain = structure.feasible, structure.domain
    chosen = chosen & ~feasible.fixed & ~structure.derived
    alone = chosen & ~feasible.touched
    whole_rows = row_totals(structure, 1.0 * ~(alone | domain.forbidden))[:, domain.rows[:, 0]] == 0
    counts = alone.sum(axis=1) - whole_rows.sum(axis=1)
    if (tied := feasible.touched & ~feasible.fixed).any():
        rows = np.vstack([domain.row_sums(), feasible.equalities * feasible.units])[:, tied]
        rows = normalised(rows, np.zeros(1))[0]
        patterns, which = np.unique(chosen[:, tied], axis=0, return_inverse=True)
        # The chosen lose a way to vary for each equality that the others cannot absorb.
        lost = _rank(rows) - np.array([_rank(rows[:, ~each]) for each in patterns])
        counts += (patterns.sum(axis=1) - lost)[which.ravel()]
    return counts


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, 1e-10)) if matrix.size else 0


def row_totals(structure: Structure, values: Array) -> Array:
    """Values (any, size), with that of each probability replaced by the sum over its row."""
    totals = values.copy()
    for block in (block for block in structure.blocks if block.row_length):
        rows = values[:, block.span].reshape(len(values), -1, block.row_length)
        totals[:, block.span] = np.repeat(rows.sum(axis=2), block.row_length, axis=1)
    return totals


def unused(problem: Problem) -> Mask:
    """(data sets, size) the parameters that the likelihood does not involve, such as moves that nobody can make."""
    structure, count = problem.structure, problem.data.count
    fixed = structure.feasible.fixed & (structure.domain.probability | structure.traits.amount)
    zeros = fixed.any() or not all(block.allowed.all() for block in structure.chain)
    if not (zeros or structure.known or structure.coding.times or not _has_moves(problem).all()):
        return np.zeros((count, structure.size), bool)
    centres = problem.rules.centres + np.zeros((count, 1))
    found = row_totals(structure, problem.information(centres)) == 0
    if structure.stationary:  # the start involves every move
        found[:, : structure.chain_size] = False
    return found


def _has_moves(problem: Problem) -> Mask:
    subsets = problem.data.subsets
    return np.maximum.reduceat(problem.data.sample.spans[subsets.members], subsets.bounds[:-1]) > 1


def count_parameters(problem: Problem, theta: Array) -> Indices:
    """(data sets) the dimension of the feasible set, less what the likelihood does not involve or a lasso has at 0."""
    structure, idle = problem.structure, unused(problem)
    counts = freedom(structure, ~idle) if idle.any() else np.full(len(idle), structure.feasible.dimension)
    if (dropped := shrunk_of(structure).dropped(theta) & ~idle).any():
        counts -= freedom(structure, dropped)
    if structure.stationary and not (moving := _has_moves(problem)).all():
        chain = freedom(structure, np.arange(structure.size)[None] < structure.chain_size)
        counts -= ~moving * np.maximum(chain - (structure.n_hidden - 1), 0)  # only the start that it implies is seen
    return counts


def adjustment(structure: Structure, theta: Array) -> Indices:
    """For maxima (fits, size): the free probabilities estimated at 1, less those at 0. Tied ones count once."""
    probability = structure.domain.probability
    ones, zeros = probability & (theta >= 1 - 100 * AT_ZERO), probability & (theta <= AT_ZERO)
    return freedom(structure, ones) - freedom(structure, zeros)


def adjusted_counts(problem: Problem, theta: Array, statuses: np.ndarray, options: Options) -> Indices:
    """The `adjustment` of each data set's maximum, which a search that stopped short is first taken to."""
    short = np.flatnonzero((statuses == "max_iter") | (options.tol is not None or options.equality != "exact"))
    if len(short):
        finished = solve(problem.only(short), Options(threads=options.threads), theta[short, None])
        theta = theta.copy()
        theta[short[finished.usable]] = finished.estimates()[finished.usable]
    return adjustment(problem.structure, theta)
