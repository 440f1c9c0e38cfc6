"""The states' labels: which may be swapped, their stable order, and matching them to another set of values."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Array, Indices, Mask
from .angles import wrapped
from .constraints import Forms
from .programmes import normalised
from .spec import Spec
from .spreads import spreads_of
from .structure import Structure

Pair = tuple[int, int]
_ALL_ORDERS = 6  # states; with more, only the turns and reflections of a ring are tried as mirror images
_FEW_STATES = 4


def relabel(structure: Structure, theta: Array, order: Indices) -> Array:
    """θ (..., size) with state order[..., i] renamed i. Either may be a single one."""
    fits = np.broadcast_shapes(theta.shape[:-1], order.shape[:-1])
    theta, order = (
        np.broadcast_to(each, (*fits, each.shape[-1])).reshape(-1, each.shape[-1]) for each in (theta, order)
    )
    parts = [block.relabel(theta[:, block.span], order) for block in structure.blocks]
    return np.concatenate(parts, axis=1).reshape(*fits, structure.size)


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
def interchangeable(structure: Structure) -> list[list[int]]:
    """Groups of states that can swap labels without changing the model."""
    if not (structure.spec.constraints or structure.domain.forbidden.any()):
        return swappable(structure)
    point = generic_point(structure)
    return _groups(structure, lambda order: _keeps_moves(structure, order) and _keeps_set(structure, point, order))


@functools.lru_cache(maxsize=256)
def swappable(structure: Structure) -> list[list[int]]:
    """Groups of states that only constraints or zeros could tell apart: none is known, and logits treat them alike."""
    return _groups(structure, lambda order: _keeps_moves(structure, order))


def pairs_in(groups: list[list[int]]) -> set[Pair]:
    return {pair for group in groups for pair in itertools.combinations(group, 2)}


def swap(k: int, a: int, b: int) -> Indices:
    order = np.arange(k)
    order[[a, b]] = b, a
    return order


def _groups(structure: Structure, harmless: Callable[[Indices], bool]) -> list[list[int]]:
    groups: list[list[int]] = []
    for state in sorted(set(range(structure.k)) - set(structure.coding.known)):
        group = next((group for group in groups if harmless(swap(structure.k, group[0], state))), None)
        if group is None:
            groups.append(group := [])
        group.append(state)
    return groups


def _keeps_moves(structure: Structure, order: Indices) -> bool:
    return all(block.keeps_edges(order) for block in structure.chain if not block.row_length)


def _keeps_set(structure: Structure, point: Array, order: Indices) -> bool:
    feasible, other = structure.feasible, relabel(structure, point, order)
    sizes = [
        np.abs(rows * feasible.units).max(axis=1, initial=0) for rows in (feasible.equalities, feasible.inequalities)
    ]
    slacks = [feasible.slack(each, sizes[1]) for each in (point, other)]
    gaps = np.r_[((other - point) / feasible.units)[feasible.fixed], feasible.equalities @ (other - point) / sizes[0]]
    return bool(np.abs(gaps).max(initial=0) < 1e-9 and _same_values(*slacks))


def _same_values(a: Array, b: Array) -> bool:
    """Whether two sets of numbers are the same, however often each occurs."""

    def within(values: Array, others: Array) -> bool:
        others = np.sort(others)
        return bool((others.searchsorted(values + 1e-9) > others.searchsorted(values - 1e-9)).all())

    return within(a, b) and within(b, a)


def without_orderings(structure: Structure) -> Spec:
    """The model without constraints such as `y.sd[0] <= y.sd[1]`, which only say how to number the states."""
    point, pairs = generic_point(structure), pairs_in(swappable(structure))
    forms = Forms(structure.relations)
    reversed_by_a_swap = np.zeros(len(forms.targets), bool)
    for pair in pairs:
        other = relabel(structure, point, swap(structure.k, *pair))
        reversed_by_a_swap |= np.isclose(forms.at(other), -forms.at(point), atol=0)
    ordering = reversed_by_a_swap & (forms.targets == 0) & ~forms.equality
    texts = np.array([relation.text for relation in structure.relations])
    idle = set(texts[ordering]) - set(texts[~ordering])
    return structure.spec.replace(constraints=[text for text in structure.spec.constraints if text not in idle])


def _keys(structure: Structure, theta: Array) -> Array:
    """(keys, fits, k) each response's parameters in turn, and then the chance of staying."""
    keys = []
    for block in structure.emissions:
        own = block.keys(theta[:, block.span])
        keys.append(own.round(9) if block.row_length else own)  # so that equal probabilities are seen to tie
    if not structure.transition.n_columns:
        keys.append(theta[:, None, structure.transition.span][..., :: structure.k + 1])
    return np.concatenate(keys, axis=1).swapaxes(0, 1)


@functools.lru_cache(maxsize=256)
def _mirrorings(structure: Structure) -> Indices:
    """(any, k) the orders that keep the model though no swap of two states does, such as a banded chain's reverse."""
    chain, k = structure.transition, structure.k
    if chain.allowed.all() or structure.coding.known:
        return np.arange(k)[None]
    shifts = np.array([np.roll(np.arange(k), shift) for shift in range(k)])
    tried = np.array(list(orders(k))) if k <= _ALL_ORDERS else np.vstack([shifts, shifts[:, ::-1]])
    group_of = np.zeros(k, np.int64)
    for group in interchangeable(structure):
        group_of[group] = group[0]
    tried = tried[np.sort(np.unique(group_of[tried], axis=0, return_index=True)[1])]
    tried = tried[(chain.allowed[tried[:, :, None], tried[:, None]] == chain.allowed).all(axis=(1, 2))]
    point = generic_point(structure)
    return np.array([each for each in tried if _keeps_moves(structure, each) and _keeps_set(structure, point, each)])


def in_stable_order(structure: Structure, theta: Array) -> Array:
    """θ (fits, size) with interchangeable states sorted by the first parameter in which they differ."""
    keys, generic = _keys(structure, theta), None
    if structure.relations:  # values that constraints tie differ by rounding error, which must not decide
        generic = _keys(structure, generic_point(structure)[None] / structure.feasible.units)[:, 0]
    choices = []
    for mirroring in _mirrorings(structure):
        choice = np.tile(mirroring, (len(theta), 1))
        for group in (group for group in interchangeable(structure) if len(group) > 1):
            states = mirroring[group]
            telling = np.ones(len(keys), bool) if generic is None else np.ptp(generic[:, states], axis=1) > 1e-9
            if telling.any():
                choice[:, group] = states[np.lexsort(keys[telling][::-1][:, :, states])]
        choices.append(choice)
    if len(choices) == 1:
        return relabel(structure, theta, choices[0])
    # Of the mirror images, the one whose first states come lowest.
    ranks = np.lexsort(keys[::-1]).argsort(axis=1)
    ranked = np.array([np.take_along_axis(ranks, choice, 1) for choice in choices])
    lowest = np.lexsort(ranked.transpose(2, 1, 0)[::-1])[:, 0]
    return relabel(structure, theta, np.array(choices)[lowest, np.arange(len(theta))])


def matching(structure: Structure, theta: Array, target: Array) -> Indices:
    """(fits, k) the orders that bring θ nearest to the target, among those that leave the model as it is.

    Both are (fits, size), on the scale of the search, so that the covariates' origins and units have no say.
    """
    costs, mirrorings = distances(structure, theta, target), _mirrorings(structure)
    choices = np.array([each[_assignment(costs[:, :, each], interchangeable(structure))] for each in mirrorings])
    totals = [np.take_along_axis(costs, choice[..., None], 2).sum(axis=(1, 2)) for choice in choices]
    return choices[np.argmin(totals, axis=0), np.arange(len(theta))]


def has_crossed(structure: Structure, theta: Array, target: Array, judged: Mask) -> Mask:
    """(fits) whether a matched θ has swapped states that constraints tell apart, going by the `judged` parameters.

    A constraint such as sd[0] = 1 may suit another state as well, and the fit then hands that one the label.
    """
    if interchangeable(structure) == swappable(structure):
        return np.zeros(len(theta), bool)
    order = _assignment(distances(structure, theta, target), swappable(structure))
    gaps = (np.array([relabel(structure, theta, order), theta]) - target) * judged
    gaps = np.where(structure.traits.angle, wrapped(gaps), gaps)
    gaps = gaps[..., structure.transition.offset :]  # one sequence says little about its start
    swapped, as_is = np.linalg.norm(gaps.clip(-2, 2), axis=-1)  # a coefficient that ran off must not decide
    return swapped < as_is - 1e-9


def _assignment(costs: Array, groups: list[list[int]]) -> Indices:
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
    """(fits, k, k) the squared distance from each of the target's states to each of θ's."""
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
        matrices = theta[:, structure.transition.span].reshape(-1, structure.k, structure.k)
        parts += [0.1 * np.einsum("gii->gi", matrices)[..., None], 0.1 * matrices @ parts[0]]
    return np.concatenate(parts, axis=2)


def orders(k: int, most: int = 720) -> Iterator[Indices]:
    """Relabellings, the identity first."""
    return map(np.array, itertools.islice(itertools.permutations(range(k)), most))
