"""Starts that suit a model's zeros: the moves that are forbidden, and the probabilities that are fixed at 0.

The search cannot mend the order of such a model's states, and a random start seldom has it right. Nor does it
have a state that is left far faster than the others, which data in continuous time may show.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.problem import Problem
from ..model.chains.allowed import reachable
from ..model.chains.rates import ChainRates
from ..model.labels import orders, relabel, swap
from ..model.states import States, places_of
from ..model.structure import Structure
from .births import Spots, born

_MOST_STATES, _ALL_ORDERS = 12, 5
_SOFTENING = 0.02
_SOME = 48  # observations of each stretch of time
_INTERVALS, _WIDE = 256, 30  # how many are looked at, and how many times shorter than their mean some must be


class Zeros(NamedTuple):
    moves: Mask  # (k, k)
    entries: Mask  # (k) of the start
    own: Mask  # (k, items) of the responses

    @property
    def ranks(self) -> Indices | None:
        """Each state's place in time, if none can be returned to."""
        reach = reachable(~self.moves)
        return reach.sum(axis=0).argsort(kind="stable").argsort() if (reach & reach.T).sum() == len(reach) else None


@functools.lru_cache(maxsize=256)
def zeros_of(structure: Structure) -> Zeros | None:
    """None if there are none, or if known states settle the labels. With classes, each component has its own."""
    if structure.membership or structure.coding.known or structure.spec.exact:
        return None
    centre = States.of(structure, structure.feasible.centre)
    own = (centre.own == 0) & structure.traits.probability[places_of(structure).own]
    zeros = Zeros(centre.matrix == 0, centre.rows[0].sum(axis=0)[0] == 0, own)
    return zeros if any(each.any() for each in zeros) else None


def can_be_suited(structure: Structure) -> bool:
    return structure.k <= _MOST_STATES and zeros_of(structure) is not None


def suited(structure: Structure, states: States) -> States:
    """In the order that leaves the least probability where the structure has zeros."""
    return states.renamed(_suiting_orders(structure, states)) if can_be_suited(structure) else states


def reordered_to_suit(structure: Structure, starts: Array) -> Array:
    """Those of some starts (any, size) that another order suits better, in it. They rule out no data."""
    if not can_be_suited(structure):
        return starts[:0]
    found = _suiting_orders(structure, States.of(structure, starts))
    starts = relabel(structure, starts, found)[(found != np.arange(structure.k)).any(axis=1)]
    return starts + _SOFTENING * structure.traits.probability * (structure.feasible.centre - starts)


def _suiting_orders(structure: Structure, states: States) -> Indices:
    zeros, k = zeros_of(structure), structure.k
    assert zeros is not None
    alone = states.own @ zeros.own.T + states.rows[0].mean(axis=-3).swapaxes(-1, -2) * zeros.entries
    return _best_orders(states.matrix.reshape(-1, k, k), alone.reshape(-1, k, k), zeros.moves).reshape(alone.shape[:-1])


def _best_orders(matrices: Array, alone: Array, forbidden: Mask) -> Indices:
    """(any, k) for transition matrices (any, k, k), and the cost (any, state, label) of each label by itself."""
    k = len(forbidden)
    changes = _changes(k)
    labels = changes.argsort(axis=1)
    charged = np.c_[forbidden[labels[:, :, None], labels[:, None]], np.eye(k)[labels]].reshape(len(changes), -1)
    found, each = np.tile(np.arange(k), (len(matrices), 1)), np.arange(len(matrices))[:, None]
    matrices, alone = (1e6 * matrices).round(), (1e6 * alone).round()  # so that sums are exact, and ties are ties
    while True:
        now = np.c_[matrices[each[..., None], found[:, :, None], found[:, None]], alone[each, found]]
        best = (now.reshape(len(now), 1, -1) @ charged.T)[:, 0].argmin(axis=1)  # one by one, or BLAS starts threads
        found = np.take_along_axis(found, changes[best], 1)
        if k <= _ALL_ORDERS or not best.any():
            return found


@functools.cache
def _changes(k: int) -> Indices:
    """Every order of a few states. Of more, those that move one state or swap two. The identity is first."""
    if k <= _ALL_ORDERS:
        return np.array(list(orders(k)))
    states, pairs = np.arange(k), list(itertools.permutations(range(k), 2))
    moved = [np.insert(np.delete(states, i), j, i) for i, j in pairs]
    return np.unique([states, *moved, *(swap(k, i, j) for i, j in pairs)], axis=0)


def from_stretches(problem: Problem, chosen: Indices, drawn: Array, ranks: Indices, rng: np.random.Generator) -> Array:
    """Starts (chosen, any, size) with each state on its own stretch of every sequence. The first has equal ones."""
    structure, count = problem.structure, drawn.shape[1]
    widths = rng.dirichlet(np.full(structure.k, 2.0), count)
    widths[0] = 1 / structure.k
    shares = (widths.cumsum(axis=1)[..., None] - widths[..., None] * rng.random(_SOME))[:, ranks].clip(0, 1 - 1e-9)
    spots = Spots.at(problem, chosen, rng.random(shares.shape))
    states = States.of(structure, drawn)
    own = born(problem, chosen, spots.first + (shares * spots.length).astype(np.int64), states.own)
    moves = 0.8 * np.eye(structure.k) + 0.2 * states.rows[-1]
    return states._replace(own=own, rows=[*states.rows[:-1], moves]).theta(structure)


def with_a_fast_state(
    problem: Problem, chosen: Indices, drawn: Array, rng: np.random.Generator
) -> tuple[Indices, Array]:
    """The chosen with intervals far shorter than their mean, and their starts with one state left that fast."""
    block, spots = problem.structure.transition, Spots.at(problem, chosen, rng.random(_INTERVALS))
    assert isinstance(block, ChainRates)
    gaps = np.nan_to_num(problem.data.sample.cells[block.column, spots.first + spots.step], nan=np.inf)
    ranges = problem.data.scales[chosen, block.column] / np.quantile(gaps.clip(1e-300, 1e300), 0.05, axis=1)
    own, count = np.flatnonzero(ranges > _WIDE), drawn.shape[1]
    powers = rng.uniform(0.3, 1, (count, 1)) * np.eye(block.k)[np.arange(count) % block.k]
    starts = drawn[own]
    starts[..., block.span] = block.faster(
        starts[..., block.span], (ranges[own, None, None] ** powers)[:, :, None, :, None]
    )
    return own, starts
