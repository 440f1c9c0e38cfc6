"""Labels: renaming states and classes, and which may be swapped without changing the model.

An *order* is a permutation of all the labels: those of each set of states, and then those of any classes. Classes that
share their responses share one set of states.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from .constraints import Forms
from .programmes import normalised
from .shrunk import shrunk_of
from .spec import Spec
from .structure import Structure

Pair = tuple[int, int]
Groups = list[list[int]]
_ALL_ORDERS = 6  # states; with more, only the turns and reflections of a ring are tried as mirror images


class StateSet(NamedTuple):
    labels: range
    classes: list[int]  # that have these states


@functools.lru_cache(maxsize=256)
def state_sets(structure: Structure) -> list[StateSet]:
    if not structure.spec.own_responses:
        return [StateSet(range(structure.k), list(range(structure.n_classes)))]
    bounds = itertools.pairwise(itertools.accumulate((chain.k for chain in structure.chains), initial=0))
    return [StateSet(range(*each), [number]) for number, each in enumerate(bounds)]


def class_labels(structure: Structure) -> range:
    """Empty with one class."""
    first = state_sets(structure)[-1].labels.stop
    return range(first, first + structure.n_classes * (structure.n_classes > 1))


def n_labels(structure: Structure) -> int:
    return class_labels(structure).stop


def within(labels: range, groups: Groups) -> Groups:
    """The groups among some labels, counted from the first of those."""
    return [[label - labels.start for label in group] for group in groups if group[0] in labels]


def relabel(structure: Structure, theta: Array, order: Indices) -> Array:
    """θ (..., size) with label order[..., i] renamed i. Either may be a single one. Classes are renamed first."""
    fits = np.broadcast_shapes(theta.shape[:-1], order.shape[:-1])
    theta, order = (
        np.broadcast_to(each, (*fits, each.shape[-1])).reshape(-1, each.shape[-1]) for each in (theta, order)
    )
    if structure.membership is None:
        parts = [block.relabel(theta[:, block.span], order) for block in structure.blocks]
        return np.concatenate(parts, axis=1).reshape(*fits, structure.size)
    renamed, block, labels = np.empty(theta.shape), structure.membership, class_labels(structure)
    classes = order[:, labels] - labels.start
    renamed[:, block.span] = block.relabel(theta[:, block.span], classes)
    for states in state_sets(structure):
        for number in states.classes:
            own = structure.places[number]
            sources = np.array([each if len(each) == len(own) else own for each in structure.places])
            values = np.take_along_axis(theta, sources[classes[:, number]], 1)
            renamed[:, own] = relabel(
                structure.components[number], values, order[:, states.labels] - states.labels.start
            )
    return renamed.reshape(*fits, structure.size)


@functools.lru_cache(maxsize=256)
def generic_point(structure: Structure) -> Array:
    """A feasible point at which nothing holds by coincidence. Its derived items are arbitrary."""
    feasible, domain, rng = structure.feasible, structure.domain, np.random.default_rng(0)
    step = np.where(feasible.fixed | structure.derived, 0.0, rng.uniform(-1, 1, structure.size))
    rows = [(start, stop) for start, stop in domain.rows if not feasible.touched[start]]
    for start, stop in rows:
        loose = start + np.flatnonzero(~feasible.fixed[start:stop])
        step[loose] -= step[loose].sum() / max(len(loose), 1)
    if (touched := feasible.touched & ~feasible.fixed).any():
        sums = domain.row_sums()[:, touched]
        held = normalised(np.vstack([sums, (feasible.equalities * feasible.units)[:, touched]]), np.zeros(1))[0]
        across = np.linalg.lstsq(held, held @ step[touched], rcond=1e-11)[0]
        step[touched] = feasible.units[touched] * (step[touched] - across)
    room = np.r_[feasible.centre - domain.lower, domain.upper - feasible.centre, feasible.slack(feasible.centre)]
    use = np.r_[-step, step, feasible.inequalities @ step, feasible.bounds.signs * step[feasible.bounds.places]]
    share = np.min(room[use > 0] / use[use > 0], initial=1.0)
    while not all(block.are_possible(feasible.centre + 0.7 * share * step) for block in structure.correlations):
        share /= 2
    return feasible.centre + 0.7 * share * step


@functools.lru_cache(maxsize=256)
def interchangeable(structure: Structure) -> Groups:
    """Groups of labels that can be swapped without changing the model."""
    if not (structure.spec.constraints or structure.spec.shrink or structure.domain.forbidden.any()):
        return swappable(structure)
    point = generic_point(structure)

    def harmless(a: int, b: int) -> bool:
        order = swap(n_labels(structure), a, b)
        return _keeps_edges(structure, a, b) and _keeps_moves(structure, order) and _keeps_set(structure, point, order)

    return _groups(structure, harmless)


@functools.lru_cache(maxsize=256)
def swappable(structure: Structure) -> Groups:
    """Groups of labels that only constraints, zeros or shrinkage could tell apart, as none is known or special."""
    return _groups(structure, lambda a, b: _keeps_moves(structure, swap(n_labels(structure), a, b)))


def pairs_in(groups: Groups) -> set[Pair]:
    return {pair for group in groups for pair in itertools.combinations(group, 2)}


def swap(k: int, a: int, b: int) -> Indices:
    order = np.arange(k)
    order[[a, b]] = b, a
    return order


def _groups(structure: Structure, harmless: Callable[[int, int], bool]) -> Groups:
    groups: Groups = []
    named = {*structure.coding.known, *structure.spec.exact}
    sets = [[each.labels[i] for i in range(len(each.labels)) if i not in named] for each in state_sets(structure)]
    for labels in (*sets, class_labels(structure)):
        own: Groups = []
        for label in labels:
            group = next((group for group in own if harmless(group[0], label)), None)
            if group is None:
                own.append(group := [])
            group.append(label)
        groups += own
    return groups


def _keeps_edges(structure: Structure, a: int, b: int) -> bool:
    """A quick look at a swap of two states, which rules out most of them in a large sparse chain."""
    for labels, classes in state_sets(structure):
        if a in labels:
            pair, edges = [a - labels.start, b - labels.start], structure.edges[classes[0]]
            return bool((edges[pair][:, swap(len(labels), *pair)] == edges[pair[::-1]]).all())
    return True


def _keeps_moves(structure: Structure, order: Indices) -> bool:
    """Whether the same parameters exist under an order, and the data's sets of states are the same."""
    names, classes = [each.names for each in structure.components], class_labels(structure)
    if any(names[old - classes.start] != own for old, own in zip(order[classes], names)):
        return False
    for labels, numbers in state_sets(structure):
        own, chains = order[labels] - labels.start, (structure.chains[number] for number in numbers)
        if any((np.isin(own, each) != np.isin(range(len(own)), each)).any() for each in structure.coding.sets):
            return False
        for chain in chains:
            if not all(block.row_length or block.keeps_edges(own) for block in (*chain.initials, chain.transition)):
                return False
            if chain.stays and (chain.stays.leaves[own] != chain.stays.leaves).any():
                return False
    return True


def _keeps_set(structure: Structure, point: Array, order: Indices) -> bool:
    """And the shrinkage, which may name a state, or act on logits against state 0."""
    feasible, other, shrunk = structure.feasible, relabel(structure, point, order), shrunk_of(structure)
    if not math.isclose(shrunk.charge(point, math.pi), shrunk.charge(other, math.pi), rel_tol=1e-12):
        return False
    sizes = [
        np.abs(rows * feasible.units).max(axis=1, initial=0) for rows in (feasible.equalities, feasible.inequalities)
    ]
    slacks = [feasible.slack(each, sizes[1]) for each in (point, other)]
    gaps = np.r_[((other - point) / feasible.units)[feasible.fixed], feasible.equalities @ (other - point) / sizes[0]]
    return bool(np.abs(gaps).max(initial=0) < 1e-9 and _same_values(*slacks))


def _same_values(a: Array, b: Array) -> bool:
    """Whether two sets of numbers are the same, however often each occurs."""

    def among(values: Array, others: Array) -> bool:
        others = np.sort(others)
        return bool((others.searchsorted(values + 1e-9) > others.searchsorted(values - 1e-9)).all())

    return among(a, b) and among(b, a)


def without_orderings(structure: Structure) -> Spec:
    """The model without constraints such as `y.sd[0] <= y.sd[1]`, which only say how to number the states."""
    point, pairs = generic_point(structure), pairs_in(swappable(structure))
    forms = Forms(structure.relations)
    reversed_by_a_swap = np.zeros(len(forms.targets), bool)
    for pair in pairs:
        other = relabel(structure, point, swap(n_labels(structure), *pair))
        reversed_by_a_swap |= np.isclose(forms.at(other), -forms.at(point), atol=0)
    ordering = reversed_by_a_swap & (forms.targets == 0) & ~forms.equality
    texts = np.array([relation.text for relation in structure.relations])
    idle = set(texts[ordering]) - set(texts[~ordering])
    return structure.spec.replace(constraints=[text for text in structure.spec.constraints if text not in idle])


@functools.lru_cache(maxsize=256)
def mirrorings(structure: Structure, number: int) -> Indices:
    """(any, k) the orders of one set of states that keep the model though no swap does, as a banded chain's reverse."""
    labels, classes = state_sets(structure)[number]
    allowed, k = structure.chains[classes[0]].transition.allowed, len(labels)
    if (
        (allowed | np.eye(k, dtype=bool) * bool(structure.stays)).all()
        or structure.coding.known
        or structure.spec.exact
    ):
        return np.arange(k)[None]
    shifts = np.array([np.roll(np.arange(k), shift) for shift in range(k)])
    tried = np.array(list(orders(k))) if k <= _ALL_ORDERS else np.vstack([shifts, shifts[:, ::-1]])
    group_of = np.zeros(k, np.int64)
    for group in within(labels, interchangeable(structure)):
        group_of[group] = group[0]
    tried = tried[np.sort(np.unique(group_of[tried], axis=0, return_index=True)[1])]
    tried = tried[(allowed[tried[:, :, None], tried[:, None]] == allowed).all(axis=(1, 2))]
    point, whole = generic_point(structure), np.tile(np.arange(n_labels(structure)), (len(tried), 1))
    whole[:, labels] = labels.start + tried
    return tried[[_keeps_moves(structure, each) and _keeps_set(structure, point, each) for each in whole]]


def orders(k: int, most: int = 720) -> Iterator[Indices]:
    """Relabellings, the identity first."""
    return map(np.array, itertools.islice(itertools.permutations(range(k)), most))


def numberings(structure: Structure, most: int = 720) -> Iterator[Indices]:
    """Orders of all the labels, the identity first. A class takes the place only of one with the same parameters."""
    if structure.membership is None:
        return orders(structure.k, most)
    names, first = [each.names for each in structure.components], class_labels(structure).start
    classes = [first + each for each in orders(len(names), most) if [names[old] for old in each] == names]
    states = [[labels.start + each for each in orders(len(labels), most)] for labels, _ in state_sets(structure)]
    return map(np.concatenate, itertools.islice(itertools.product(*states, classes), most))
