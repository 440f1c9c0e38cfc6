"""Starts near a maximum that may lead to a higher one. All is on the scale of the search.

At a wrong maximum, as a rule, two states do the work of one, while another does the work of two or some observations
have no state at all. So most moves merge a pair, and put the state that this frees to use. They read only what the
parameters declare. Each takes and gives (data sets, moves, ...), and the same random numbers serve every data set.
"""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..engine.problem import Problem
from ..model.matching import distances
from ..model.parameters import log_odds
from ..model.spreads import Spread, spreads_of
from ..model.states import States, places_of
from ..model.structure import Structure
from .births import Spots, born, mean_lengths
from .starts import drawn_in
from .suiting import suited, zeros_of

_SOFTENING = 0.03  # the share of each row of probabilities that is spread evenly
TRIES = 12  # ways to make one move, which a pass over the data chooses among
_SOME = 16  # observations that a state is born of
_NEWBORN = 0.03  # the share of all moves that go into it


class Mover:
    """Makes starts for the `chosen` data sets of a problem with one class."""

    def __init__(self, problem: Problem, chosen: Indices, rng: np.random.Generator, threads: int) -> None:
        self._problem, self._structure, self._chosen = problem, problem.structure, chosen
        self._rng, self._threads = rng, threads

    def objectives(self, points: Array) -> Array:
        """(data sets, any) by which tries are ranked."""
        return self._problem.only(self._chosen).evaluate(points, threads=self._threads)[0]

    def round(self, counts: Mapping[str, int], parents: Array, donors: Array, drawn: Array) -> Array:
        """So many moves of each kind, those that merge first. Each has its parent and its random start."""
        merging = counts["split"] + counts["birth"] + counts["graft"]
        fewer: Any = self.merged(self._structure, parents[:, :merging]) if merging else None
        makers: dict[str, Callable[[slice], Array]] = {
            "split": lambda own: self.split(fewer.map(lambda each: each[:, own])),
            "birth": lambda own: self.birth(fewer.map(lambda each: each[:, own])),
            "graft": lambda own: self.graft(
                fewer.map(lambda each: each[:, own]), donors[:, self._rng.integers(1, donors.shape[1], counts["graft"])]
            ),
            "shake": lambda own: self.shaken(parents[:, own], drawn[:, own]),
            "steepen": lambda own: self.steepened(parents[:, own]),
            "stretch": lambda own: self.stretched(parents[:, own]),
            "swap": lambda own: self.swapped(parents[:, own]),
            "random": lambda own: drawn[:, own],
        }
        stops = zip(counts.items(), itertools.accumulate(counts.values()))
        return np.hstack([makers[name](slice(stop - count, stop)) for (name, count), stop in stops if count])

    def finished(self, states: States) -> Array:
        """As a start that rules nothing out, in the order that suits any zeros."""
        return suited(self._structure, states.softened(self._structure, _SOFTENING)).theta(self._structure)

    def merged(self, structure: Structure, theta: Array, ranks: Indices | None = None) -> States:
        """One state fewer. Pairs are ranked by Ward's criterion, and by default the closest go the most often."""
        k, states = structure.k, States.of(structure, drawn_in(structure, theta))
        shares, (i, j) = states.occupancy(mean_lengths(self._problem, self._chosen)[:, None]), np.triu_indices(k, 1)
        flat = theta.reshape(-1, structure.size)
        apart = distances(structure, flat, flat).reshape(*theta.shape[:2], k, k)[..., i, j]
        costs = apart * shares[..., i] * shares[..., j] / (shares[..., i] + shares[..., j])
        if ranks is None:
            ranks = np.asarray(self._rng.geometric(min(3 / k, 0.5), theta.shape[1])) - 1
        pair = np.take_along_axis(costs.argsort(kind="stable"), (ranks % len(i))[None, :, None], -1)
        remaining = np.arange(k - 1) + (np.arange(k - 1) >= j[pair])
        entries = np.eye(k)[remaining] + (remaining == i[pair])[..., None] * np.eye(k)[j[pair]]
        sources = entries * shares[..., None, :]
        sources /= sources.sum(axis=-1, keepdims=True)
        fewer, angles = states.regrouped(sources, entries), structure.traits.angle[places_of(structure).own[0]]
        fewer.own[..., angles] = np.angle(sources @ np.exp(1j * states.own[..., angles]))
        return fewer

    def split(self, states: States) -> Array:
        """One state more, by pulling one apart. Those that gain the most at once go the most often."""
        rng, k, count = self._rng, self._structure.k, states.own.shape[1]
        parents = rng.permuted(np.tile(np.arange(k - 1), (count, 1)), axis=1)[:, :TRIES]
        sources = np.concatenate([np.tile(np.eye(k - 1), (*parents.shape, 1, 1)), np.eye(k - 1)[parents, None]], axis=2)
        twins = states.map(lambda each: each[:, :, None].repeat(parents.shape[1], axis=2))
        twins = twins.regrouped(sources, sources / sources.sum(axis=2, keepdims=True))
        signs = np.eye(k)[-1] - np.eye(k)[parents]
        rows = [*twins.rows[:-1], self._parted_moves(twins.rows[-1], signs)]
        twins = twins._replace(own=self._parted(twins, signs), rows=rows)
        return self._one_of(twins, (rng.geometric(0.5, count) - 1) % parents.shape[1])

    def _parted(self, twins: States, signs: Array) -> Array:
        """Twins (moves, tries, k), marked -1 and 1, step apart at random. Mostly they share out one measurement."""
        rng, traits, places = self._rng, self._structure.traits, places_of(self._structure).own[0]
        count = len(signs)
        steps = signs[..., None] * rng.normal(size=(*signs.shape[:2], 1, len(places)))
        steps *= rng.uniform(0.3, 1.0, (count, 1, 1, 1))
        spreads = _own_spreads(self._structure)
        for move in np.flatnonzero(rng.random(count) < 0.7 * (len(spreads) > 0)):
            _, item, located = spreads[rng.choice(len(spreads))]
            steps[move] *= 0.3
            steps[move, ..., rng.choice(located)] = 0.8 * signs[move]
            if item is not None:  # narrower, which keeps the variance of the two together
                steps[move, ..., item] = -np.abs(signs[move]) * traits.widening[places[item]]
        return _stepped(self._structure, twins, steps)

    def _parted_moves(self, rows: Array, signs: Array) -> Array:
        """Twins either seldom swap, or differ in where they come from and lead to."""
        rng, k = self._rng, self._structure.k
        lasting = rng.random((len(signs), 1, 1, 1)) < 0.5
        noise = signs[..., None] * rng.normal(size=(len(signs), 1, 1, k))
        noise += signs[..., None, :] * rng.normal(size=(len(signs), 1, k, 1))
        rows = rows * np.exp(noise * np.where(lasting, 0.3, 1.0))[:, :, None]
        swaps = 0.9 * rows * (lasting * (signs[..., None] * signs[..., None, :] < 0))[:, :, None]
        return rows - swaps + swaps.sum(axis=-1, keepdims=True) * np.eye(k)

    def birth(self, states: States) -> Array:
        """One state more, on an observation or a stretch of them. It is as narrow as the narrower of the others."""
        rng, structure, count = self._rng, self._structure, states.own.shape[1]
        widths = rng.choice([1, 1, 4, _SOME], count)[:, None, None]
        spots = self.spots((count, TRIES, 1))
        rows = spots.first + np.clip(spots.step + np.arange(_SOME) * widths // _SOME - widths // 2, 0, spots.length - 1)
        like = states.own[:, np.arange(count)[:, None], rng.integers(structure.k - 1, size=(count, TRIES))]
        spreads = [item for _, item, _ in _own_spreads(structure) if item is not None]
        widening = structure.traits.widening[places_of(structure).own[0, spreads]]
        ranked = np.sort(widening * states.own[..., spreads], axis=-2)
        like[..., spreads] = widening * ranked[:, :, None, (structure.k - 1) // 4]
        return self._joined(states, born(self._problem, self._chosen, rows, like), np.where(widths > 4, 0.9, 0.6))

    def spots(self, shape: tuple[int, ...]) -> Spots:
        """(data sets, *shape) where states may be born."""
        return Spots.at(self._problem, self._chosen, self._rng.random(shape))

    def graft(self, states: States, donors: Array) -> Array:
        """One state more, from another maximum."""
        others = self.offered(donors)
        some = self._rng.permutation(others.shape[2])[: min(TRIES, (others.shape[2] + 1) // 2)]
        return self._joined(states, others[:, :, some], self._rng.uniform(0.2, 0.9, (donors.shape[1], 1, 1)))

    def offered(self, donors: Array) -> Array:
        """(data sets, moves, any, items) the states that may be grafted."""
        return States.of(self._structure, drawn_in(self._structure, donors)).own

    def _joined(self, states: States, newcomers: Array, staying: Array) -> Array:
        """With the best of some further states (data sets, moves, tries, items)."""
        k = self._structure.k
        sources = np.r_[np.eye(k - 1), np.full((1, k - 1), 1 / (k - 1))]
        entries = np.r_[(1 - _NEWBORN) * np.eye(k - 1), np.full((1, k - 1), _NEWBORN)]
        states = states.regrouped(sources, entries).as_lasting_as(self._structure, states)
        states.rows[-1][..., -1, :] += staying * (np.eye(k)[-1] - states.rows[-1][..., -1, :])
        tries = states.map(lambda each: each[:, :, None].repeat(newcomers.shape[2], axis=2))
        tries.own[..., -1, :] = newcomers
        if (zeros := zeros_of(self._structure)) and np.all(zeros.ranks == np.arange(k)):
            # Each move has its own place in time, most often the last. One pass cannot tell which is best.
            earlier = np.arange(k - 1) < self._rng.integers(1, k + k // 2, (newcomers.shape[1], 1, 1, 1))
            tries.rows[-1][..., :-1, -1] *= earlier
            tries.rows[-1][..., -1, :-1] *= ~earlier
        return self._one_of(tries, np.zeros(newcomers.shape[1], np.int64))

    def _one_of(self, tries: States, ranks: Indices) -> Array:
        """Of each move's tries (data sets, moves, tries), the one whose objective has that rank."""
        points = self.finished(tries)
        if points.shape[2] == 1:
            return points[:, :, 0]
        objectives = self.objectives(points.reshape(len(points), -1, points.shape[-1]))
        order = (-objectives.reshape(points.shape[:-1])).argsort(kind="stable")
        return np.take_along_axis(points, order[:, np.arange(len(ranks)), ranks, None, None], 2)[:, :, 0]

    def shaken(self, theta: Array, drawn: Array) -> Array:
        """Part of the way to a random start, above all in the chain, whose zeros are what holds many a maximum."""
        rng, count, structure = self._rng, theta.shape[1], self._structure
        states, fresh = States.of(structure, drawn_in(structure, theta)), States.of(structure, drawn)
        shares = rng.uniform(0.1, 0.9, (count, 1, 1, 1))
        rows = [ours + shares * (theirs - ours) for ours, theirs in zip(states.rows, fresh.rows)]
        states = states.softened(structure, rng.uniform(0, 0.5, count))._replace(rows=rows)
        steps = rng.uniform(0.3, 1.0, (count, 1, 1)) * rng.normal(size=states.own.shape[1:])
        return self.finished(states._replace(own=_stepped(structure, states, steps)))

    def steepened(self, theta: Array) -> Array:
        """One logit of the chain turns more sharply, and somewhat elsewhere."""
        rng, count, theta = self._rng, theta.shape[1], drawn_in(self._structure, theta)
        logits = logits_of(self._structure)
        for move, which in enumerate(rng.permutation(len(logits) * count)[:count] % len(logits)):
            own = theta[:, move, logits[which]] * rng.uniform(2, 6)
            own[:, 0] += rng.normal(0, 0.5) * np.linalg.norm(own[:, 1:], axis=1)
            theta[:, move, logits[which]] = own
        return theta

    def stretched(self, theta: Array) -> Array:
        """One state's stays last a multiple or a fraction as long. A narrow law often takes one stay for two."""
        assert self._structure.stays is not None
        means, count, theta = (
            self._structure.stays.placements[0].places,
            theta.shape[1],
            drawn_in(self._structure, theta),
        )
        factors, states = np.divmod(self._rng.permutation(max(count, 2 * len(means)))[:count], len(means))
        places = (slice(None), np.arange(count), means[states])
        theta[places] = np.maximum(theta[places] * np.array([2, 0.5, 3])[factors % 3], 1.2)
        return self.finished(States.of(self._structure, theta))

    def swapped(self, theta: Array) -> Array:
        """Two states trade their labels, which matters where constraints or forbidden moves tell them apart."""
        structure, count = self._structure, theta.shape[1]
        orders, (i, j) = np.tile(np.arange(structure.k), (count, 1)), np.triu_indices(structure.k, 1)
        pair = self._rng.permutation(len(i) * count)[:count] % len(i)
        orders[np.arange(count), i[pair]], orders[np.arange(count), j[pair]] = j[pair], i[pair]
        states = States.of(structure, drawn_in(structure, theta)).renamed(orders)
        return states.softened(structure, 3 * _SOFTENING).theta(structure)


def logits_of(structure: Structure) -> list[Indices]:
    """The places of each logit of the transitions that has covariates, its intercept first."""
    chain = structure.transition
    if chain.n_columns < 2 or structure.spec.rates:
        return []
    return list(np.arange(chain.offset, chain.span.stop).reshape(-1, chain.n_columns))


@functools.lru_cache(maxsize=256)
def _own_spreads(structure: Structure) -> list[tuple[Spread, int | None, Indices]]:
    """Each response's spread, with where it and its location are among a state's own items. A tied one is not there."""
    places = places_of(structure).own[0]
    return [
        (
            spread,
            next(iter(np.flatnonzero(places == spread.places[0]).tolist()), None),
            np.flatnonzero(np.isin(places, spread.located)),
        )
        for spread in spreads_of(structure)
        if not spread.is_joint
    ]


def _stepped(structure: Structure, states: States, steps: Array) -> Array:
    """Each state's own parameters after steps of about 1: a location by its width, the rest by their reach."""
    traits, places, own = structure.traits, places_of(structure), states.own
    theta, items = np.zeros((*own.shape[:-2], structure.size)), places.own[0]
    theta[..., places.own], theta[..., places.shared] = own, states.shared
    sizes = np.where(traits.spread[items], 0.5, np.minimum(traits.reach[items] / 4, 1)) * ~traits.correlation[items]
    sizes = np.tile(sizes, (*own.shape[:-1], 1))
    for spread, _, located in _own_spreads(structure):
        sizes[..., located] = spread.widths(theta).clip(1e-13, 1e13)[..., None]
    in_logs, steps = (traits.probability | traits.positive)[items], steps * sizes
    own = np.where((traits.shape & traits.limit)[items], own.clip(None, 30), own)
    moved, shares = np.where(in_logs, own * np.exp(steps * in_logs), own + steps), traits.share[items]
    moved[..., shares] = 1 / (1 + np.exp(-log_odds(own[..., shares].clip(1e-3, 1 - 1e-3)) - steps[..., shares]))
    return moved
