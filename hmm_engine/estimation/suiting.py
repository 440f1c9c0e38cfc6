"""Starts that suit a chain with forbidden moves.

Such a chain cannot mend the order of its states, and a random start seldom has it right. So the start first climbs
with every move allowed, and its states are then put in the order in which the forbidden moves are the least used.
"""

import itertools

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.codes import ACCELERATED, COLLAPSED, IMPOSSIBLE, STATUS
from ..engine.problem import Problem, run_jobs
from ..model.labels import orders, relabel
from ..model.structure import Structure
from .options import Options
from .starts import drawn_in, drawn_starts

_MOST_STATES, _ALL_ORDERS = 12, 6
_ITERATIONS, _TOLERANCE = 60, 0.1  # enough to choose the hill
_SOFTENING = 0.02  # the share of each probability that is spread evenly, so that no data are impossible


def can_be_suited(structure: Structure) -> bool:
    return not (structure.transition.allowed.all() or structure.coding.known) and structure.k <= _MOST_STATES


def suited_starts(problem: Problem, options: Options, first: int, stop: int, chosen: Indices) -> Array:
    """As `drawn_starts`, with every other one suited to the chain."""
    structure, chain = problem.structure, problem.structure.transition
    starts = drawn_starts(problem, options.seed, first, stop, chosen)
    even = slice(first % 2, None, 2)
    free = problem.under(structure.spec.replace(allowed=None, constraints=()))
    jobs = free.jobs(drawn_starts(free, options.seed, first, stop, chosen)[:, even], chosen, free.structure.size)
    run_jobs([jobs], ACCELERATED, _ITERATIONS, _TOLERANCE, options.n_threads)
    climbed = ~np.isin(jobs.results[..., STATUS], (COLLAPSED, IMPOSSIBLE))
    if climbed.any():
        open_chain, ends = free.structure.transition, drawn_in(free.structure, jobs.outputs[climbed])
        ends += _SOFTENING * free.structure.traits.probability * (free.structure.domain.centre - ends)
        ends = relabel(free.structure, ends, best_orders(open_chain.held(ends[:, open_chain.span]), chain.allowed))
        rows = (open_chain.held(ends[:, open_chain.span]) + _SOFTENING / structure.k) * chain.allowed
        moves = chain.holding(rows / rows.sum(axis=-1, keepdims=True))
        starts[:, even][climbed] = np.c_[ends[:, : open_chain.offset], moves, ends[:, open_chain.span.stop :]]
    return starts


def best_orders(matrices: Array, allowed: Mask) -> Indices:
    """(any, k) orders that leave the least of transition matrices (any, k, k) on moves that are not allowed."""
    k = len(allowed)
    changes = np.array(list(orders(k))) if k <= _ALL_ORDERS else _reinsertions(k)
    places = changes.argsort(axis=1)
    forbidden = ~allowed[places[:, :, None], places[:, None]].reshape(len(changes), -1)
    found, each = np.tile(np.arange(k), (len(matrices), 1)), np.arange(len(matrices))[:, None, None]
    whole = (1e6 * matrices).round()  # whose sums are exact, so that ties do not depend on the batch
    while True:
        costs = whole[each, found[:, :, None], found[:, None]].reshape(len(found), -1) @ forbidden.T
        if not (best := costs.argmin(axis=1)).any():
            return found
        found = np.take_along_axis(found, changes[best], 1)


def _reinsertions(k: int) -> Indices:
    """The orders that move one state to another place, the identity first."""
    states = np.arange(k)
    return np.array([np.insert(np.delete(states, i), j, i) for i, j in itertools.product(states, states)])
