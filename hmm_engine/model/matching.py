"""Choosing among the orders that leave a model as it is: the stable one, or that nearest to other values."""

from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from .angles import wrapped
from .labels import (
    Groups,
    class_labels,
    generic_point,
    interchangeable,
    mirrorings,
    n_labels,
    orders,
    relabel,
    state_sets,
    swappable,
    within,
)
from .spreads import spreads_of
from .states import States
from .structure import Structure

_FEW_STATES = 4


def _unchanged(structure: Structure, theta: Array) -> Indices:
    return np.tile(np.arange(n_labels(structure)), (len(theta), 1))


def _keys(structure: Structure, theta: Array) -> Array:
    """(keys, fits, k) of one class: each response's parameters in turn, and then the chance of staying."""
    keys = []
    for block in structure.emissions:
        own = block.keys(theta[:, block.span])
        keys.append(own.round(9) if block.row_length else own)  # so that equal probabilities are seen to tie
    if not structure.transition.n_columns:
        keys.append(np.einsum("gii->gi", States.of(structure, theta).matrix)[:, None])
    return np.concatenate(keys, axis=1).swapaxes(0, 1)


def in_stable_order(structure: Structure, theta: Array) -> Array:
    """θ (fits, size) with interchangeable states sorted by the first parameter in which they differ."""
    order = _unchanged(structure, theta)
    for number, (labels, _) in enumerate(state_sets(structure)):
        order[:, labels] = labels.start + _stable_order(structure, number, theta)
    return relabel(structure, theta, order)


def _stable_order(structure: Structure, number: int, theta: Array) -> Indices:
    """(fits, k) of one set of states."""
    labels, (first, *_) = state_sets(structure)[number]
    component, places = structure.components[first], structure.places[first]
    keys, generic = _keys(component, theta[:, places]), None
    if structure.relations:  # values that constraints tie differ by rounding error, which must not decide
        generic = _keys(component, (generic_point(structure) / structure.feasible.units)[None, places])[:, 0]
    choices = []
    for mirroring in mirrorings(structure, number):
        choice = np.tile(mirroring, (len(theta), 1))
        for group in (group for group in within(labels, interchangeable(structure)) if len(group) > 1):
            states = mirroring[group]
            telling = np.ones(len(keys), bool) if generic is None else np.ptp(generic[:, states], axis=1) > 1e-9
            if telling.any():
                choice[:, group] = states[np.lexsort(keys[telling][::-1][:, :, states])]
        choices.append(choice)
    if len(choices) == 1:
        return choices[0]
    # Of the mirror images, the one whose first states come lowest.
    ranks = np.lexsort(keys[::-1]).argsort(axis=1)
    ranked = np.array([np.take_along_axis(ranks, choice, 1) for choice in choices])
    lowest = np.lexsort(ranked.transpose(2, 1, 0)[::-1])[:, 0]
    return np.array(choices)[lowest, np.arange(len(theta))]


def largest_class_first(structure: Structure, points: Array) -> Array:
    """Points (fits, size) of the search, with interchangeable classes sorted by their shares at the covariates' means.

    Where constraints tie the shares, the first parameter in which the classes differ decides.
    """
    if (block := structure.membership) is None:
        return points
    order, labels = _unchanged(structure, points), class_labels(structure)
    shares = block.unpacked(points[:, block.span])[0][:, 0, 0].round(9)
    for group in map(np.array, within(labels, interchangeable(structure))):
        own = in_stable_order(structure, points)[:, [structure.places[number] for number in group]].round(6)
        order[:, labels.start + group] = (
            labels.start + group[np.lexsort([*own.transpose(2, 0, 1)[::-1], -shares[:, group]])]
        )
    return relabel(structure, points, order)


def matching(structure: Structure, theta: Array, target: Array) -> Indices:
    """(fits, labels) the orders that bring θ nearest to the target, among those that leave the model as it is.

    Both are (fits, size), on the scale of the search, so that the covariates' origins and units have no say.
    """
    return _nearest(structure, theta, target, interchangeable(structure), True)


def _nearest(structure: Structure, theta: Array, target: Array, groups: Groups, mirrored: bool) -> Indices:
    """A class is matched by how near it comes once its states are. Turning the classes round tries every pair."""
    labels, order = class_labels(structure), _unchanged(structure, theta)
    if classes := [np.array(group) for group in within(labels, groups) if len(group) > 1]:
        costs = np.zeros((len(theta), len(labels), len(labels)))
        for shift in range(max(map(len, classes))):
            for group in classes:
                order[:, labels.start + group] = labels.start + np.roll(group, shift)
            whole = _with_nearest_states(structure, theta, target, order, groups, mirrored)
            costs[:, range(len(labels)), order[0, labels] - labels.start] = _class_gaps(
                structure, relabel(structure, theta, whole), target
            )
        order[:, labels] = labels.start + _assignment(costs, within(labels, groups))
    return _with_nearest_states(structure, theta, target, order, groups, mirrored)


def _with_nearest_states(
    structure: Structure, theta: Array, target: Array, order: Indices, groups: Groups, mirrored: bool
) -> Indices:
    """Completes orders that rename the classes alone."""
    theta, order = relabel(structure, theta, order) if structure.membership else theta, order.copy()
    for number, (labels, classes) in enumerate(state_sets(structure)):
        places = [structure.places[each] for each in classes]
        costs: Any = sum(
            distances(structure.components[each], theta[:, own], target[:, own]) for each, own in zip(classes, places)
        )
        mirrors = mirrorings(structure, number)[: None if mirrored else 1]
        choices = np.array([each[_assignment(costs[:, :, each], within(labels, groups))] for each in mirrors])
        totals = [np.take_along_axis(costs, choice[..., None], 2).sum(axis=(1, 2)) for choice in choices]
        order[:, labels] = labels.start + choices[np.argmin(totals, axis=0), np.arange(len(theta))]
    return order


def _class_gaps(structure: Structure, theta: Array, target: Array) -> Array:
    """(fits, classes) squared distances. A chain counts by its probabilities, which cannot run off."""
    assert structure.membership is not None
    shares = [structure.membership.unpacked(each[:, structure.membership.span])[0][:, 0, 0] for each in (theta, target)]
    gaps = 0.1 * (shares[0] - shares[1]) ** 2
    for gap, component, places in zip(gaps.T, structure.components, structure.places):
        ours, theirs = (States.of(component, each[:, places]) for each in (theta, target))
        gap += np.einsum("gii->g", distances(component, theta[:, places], target[:, places]))
        gap += sum(((a - b) ** 2).sum(axis=(2, 3)).mean(axis=1) for a, b in zip(ours.rows, theirs.rows))
        gap += 0.1 * ((ours.slopes[-1] - theirs.slopes[-1]).clip(-2, 2) ** 2).sum(axis=(1, 2, 3))
        gap += ((ours.shared - theirs.shared).clip(-2, 2) ** 2).sum(axis=1)
    return gaps


def has_crossed(structure: Structure, theta: Array, target: Array, judged: Mask) -> Mask:
    """(fits) whether a matched θ has swapped labels that constraints tell apart, going by the `judged` parameters.

    A constraint such as sd[0] = 1 may suit another state as well, and the fit then hands that one the label.
    """
    if interchangeable(structure) == swappable(structure):
        return np.zeros(len(theta), bool)
    order = _nearest(structure, theta, target, swappable(structure), False)
    gaps = (np.array([relabel(structure, theta, order), theta]) - target) * judged
    gaps = np.where(structure.traits.angle, wrapped(gaps), gaps)
    gaps = gaps[
        ..., 0 if structure.membership else structure.transition.offset :
    ]  # one sequence says little about its start
    swapped, as_is = np.linalg.norm(gaps.clip(-2, 2), axis=-1)  # a coefficient that ran off must not decide
    return swapped < as_is - 1e-9


def _assignment(costs: Array, groups: Groups) -> Indices:
    """(fits, k) the cheapest match within each group. For a few states, all fits try every order at once."""
    order = np.tile(np.arange(costs.shape[1]), (len(costs), 1))
    for group in (np.array(group) for group in groups if len(group) > 1):
        own = costs[:, group[:, None], group]
        if len(group) <= _FEW_STATES:
            choices = np.array(list(orders(len(group))))
            matched = choices[own[:, np.arange(len(group)), choices].sum(axis=2).argmin(axis=1)]
        else:
            from scipy.optimize import linear_sum_assignment

            matched = np.array([linear_sum_assignment(each)[1] for each in own], np.int64).reshape(own.shape[:2])
        order[:, group] = group[matched]
    return order


def distances(structure: Structure, theta: Array, target: Array) -> Array:
    """(fits, k, k) the squared distance from each of the target's states to each of θ's, in one class."""
    ours, theirs = (_features(structure, each, target) for each in (theta, target))
    return np.stack([((theirs[:, [state]] - ours) ** 2).sum(axis=2) for state in range(structure.k)], axis=1)


def _features(structure: Structure, theta: Array, target: Array) -> Array:
    """(fits, k, f) Responses in comparable units, and a little of the chain, for states that respond alike."""
    traits, units, parts = structure.traits, np.ones_like(target), []
    for spread in spreads_of(structure):
        if not spread.is_joint:
            units[:, spread.located] = spread.widths(target).clip(1e-100, 1e100).mean(axis=1, keepdims=True)
            units[:, spread.places] = np.where(traits.spread[spread.places], units[:, spread.located[:1]], 1.0)
    for block in structure.emissions:
        places = block.offset + block.by_state.T
        own, angles = theta[:, places], traits.angle[places[0]]
        own = np.where(traits.shape[places], 1 / (1 + np.abs(own)), own)  # vast shapes are all alike
        on_the_circle = [turn(own[..., angles]) / units[:, places[:, angles]] for turn in (np.cos, np.sin)]
        parts.append(np.concatenate([(own / units[:, places])[..., ~angles], *on_the_circle], axis=2))
    if not structure.transition.n_columns:
        matrices = States.of(structure, theta).matrix
        parts += [0.1 * np.einsum("gii->gi", matrices)[..., None], 0.1 * matrices @ parts[0]]
    return np.concatenate(parts, axis=2)
