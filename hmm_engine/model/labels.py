"""The states' labels: which may be swapped, their stable order, and matching them to another set of values."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Array, Indices, Mask
from .blocks.chain import ChainLogits
from .constraints import Forms
from .programmes import normalised
from .spec import Spec
from .structure import Structure

Pair = tuple[int, int]


def relabel(structure: Structure, theta: Array, order: Indices) -> Array:
    """θ (..., size) with state order[i] renamed i."""
    return np.concatenate([block.relabel(theta[..., block.span], order) for block in structure.blocks], axis=-1)


@functools.lru_cache(maxsize=256)
def generic_point(structure: Structure) -> Array:
    """A feasible point at which nothing holds by coincidence."""
    feasible, domain, rng = structure.feasible, structure.domain, np.random.default_rng(0)
    step = np.where(feasible.fixed | structure.derived, 0.0, rng.uniform(-1, 1, structure.size))
    rows = [(start, stop) for start, stop in domain.rows if not feasible.touched[start]]
    for start, stop in rows:
        step[start:stop] -= step[start:stop].mean()
    if (touched := feasible.touched & ~feasible.fixed).any():
        sums = domain.row_sums()[:, touched]
        held = normalised(np.vstack([sums, (feasible.equalities * feasible.units)[:, touched]]), np.zeros(1))[0]
        across = np.linalg.lstsq(held, held @ step[touched], rcond=1e-11)[0]
        step[touched] = feasible.units[touched] * (step[touched] - across)
    bounded = (domain.probability | domain.spread) & (step != 0)
    room = np.r_[feasible.centre[bounded], feasible.slack(feasible.centre)]
    use = np.r_[-step[bounded], feasible.inequalities @ step, feasible.bounds.signs * step[feasible.bounds.places]]
    share = np.min(room[use > 0] / use[use > 0], initial=1.0)
    return structure.with_stationary(feasible.centre + 0.7 * share * step)


@functools.lru_cache(maxsize=256)
def interchangeable(structure: Structure) -> list[list[int]]:
    """Groups of states that can swap labels without changing the model."""
    if not structure.spec.constraints:
        return swappable(structure)
    point = generic_point(structure)
    return _groups(structure, lambda order: _keeps_moves(structure, order) and _keeps_set(structure, point, order))


@functools.lru_cache(maxsize=256)
def swappable(structure: Structure) -> list[list[int]]:
    """Groups of states that only constraints could tell apart: none is known, and formulas allow them like moves."""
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
    logits = [block for block in structure.blocks if isinstance(block, ChainLogits)]
    return all(
        (each.allowed[order if each.origins > 1 else slice(None)][:, order] == each.allowed).all() for each in logits
    )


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
    for block in structure.responses:
        own = block.keys(theta[:, block.span])
        keys.append(own.round(9) if block.row_length else own)  # so that equal probabilities are seen to tie
    if not structure.transition.n_columns:
        keys.append(theta[:, None, structure.transition.span][..., :: structure.k + 1])
    return np.concatenate(keys, axis=1).swapaxes(0, 1)


def in_stable_order(structure: Structure, theta: Array) -> Array:
    """θ (fits, size) with interchangeable states sorted by the first parameter in which they differ."""
    keys, orders = _keys(structure, theta), np.tile(np.arange(structure.k), (len(theta), 1))
    generic = (
        _keys(structure, generic_point(structure)[None] / structure.feasible.units) if structure.relations else None
    )
    for group in map(np.array, interchangeable(structure)):
        # Values that constraints tie differ by rounding error, which must not decide.
        telling = np.ones(len(keys), bool) if generic is None else np.ptp(generic[:, 0, group], axis=1) > 1e-9
        if len(group) > 1 and telling.any():
            orders[:, group] = group[np.lexsort(keys[telling][::-1][:, :, group])]
    if len(theta) == 1:
        return relabel(structure, theta, orders[0])
    distinct, which = np.unique(orders, axis=0, return_inverse=True)
    result = np.empty_like(theta)
    for number, order in enumerate(distinct):
        chosen = which.ravel() == number
        result[chosen] = relabel(structure, theta[chosen], order)
    return result


def matching(structure: Structure, theta: Array, target: Array) -> Indices:
    """The order that brings interchangeable states of θ nearest to those of the target, by optimal assignment.

    Both come on the scale of the search, so that the covariates' origins and units have no say.
    """
    return _assignment(structure, theta, target, interchangeable(structure))


def has_crossed(structure: Structure, theta: Array, target: Array, judged: Mask) -> bool:
    """Whether a matched θ has swapped states that constraints tell apart, going by the `judged` parameters.

    A constraint such as sd[0] = 1 may suit another state as well, and the fit then hands that one the label.
    """
    if interchangeable(structure) == swappable(structure):
        return False
    order = _assignment(structure, theta, target, swappable(structure))
    gaps = (np.array([relabel(structure, theta, order), theta]) - target) * judged
    gaps = gaps[:, structure.transition.offset :]  # one sequence says little about its start
    swapped, as_is = np.linalg.norm(gaps.clip(-2, 2), axis=1)  # a coefficient that ran off must not decide
    return bool(swapped < as_is - 1e-9)


def _assignment(structure: Structure, theta: Array, target: Array, groups: list[list[int]]) -> Indices:
    from scipy.optimize import linear_sum_assignment

    ours, theirs = (_features(structure, each, target) for each in (theta, target))
    cost = ((theirs[:, None] - ours) ** 2).sum(axis=2)
    order = np.arange(structure.k)
    for group in map(np.array, groups):
        if len(group) > 1:
            order[group] = group[linear_sum_assignment(cost[np.ix_(group, group)])[1]]
    return order


def _features(structure: Structure, theta: Array, target: Array) -> Array:
    """(k, f) Responses in comparable units, and a little of the chain, for states that respond alike."""
    parts = []
    for block in structure.responses:
        unit = target[block.span][block.spreads].mean() if block.spreads else 1.0
        parts.append(block.features(theta[block.span]) / unit)
    if not structure.transition.n_columns:
        matrix = theta[structure.transition.span].reshape(structure.k, -1)
        parts += [0.1 * np.diag(matrix)[:, None], 0.1 * matrix @ parts[0]]
    return np.hstack(parts)


def orders(k: int, most: int = 720) -> Iterator[Indices]:
    """Relabellings, the identity first."""
    return map(np.array, itertools.islice(itertools.permutations(range(k)), most))
