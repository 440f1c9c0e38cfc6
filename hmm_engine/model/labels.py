"""The states' labels: which may be swapped, their stable order, and matching them to another set of values."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from ..arrays import Array, Indices
from .blocks.chain import ChainLogits
from .feasible import null_space
from .structure import Structure


def relabel(structure: Structure, theta: Array, order: Indices) -> Array:
    """θ (..., size) with state order[i] renamed i."""
    return np.concatenate([block.relabel(theta[..., block.span], order) for block in structure.blocks], axis=-1)


def generic_point(structure: Structure) -> Array:
    """A feasible point at which nothing holds by coincidence."""
    feasible, domain, rng = structure.feasible, structure.domain, np.random.default_rng(0)
    step = np.where(feasible.fixed | structure.derived, 0.0, rng.uniform(-1, 1, structure.size))
    rows = [(start, stop) for start, stop in domain.rows if not feasible.touched[start]]
    for start, stop in rows:
        step[start:stop] -= step[start:stop].mean()
    if (touched := feasible.touched & ~feasible.fixed).any():
        sums = domain.row_sums()[:, touched]
        directions = null_space(np.vstack([sums, feasible.equalities[:, touched]]))
        step[touched] = directions @ (step[touched] @ directions)
    bounded = (domain.probability | domain.spread) & (step != 0)
    room = np.r_[feasible.centre[bounded], feasible.limits - feasible.inequalities @ feasible.centre]
    use = np.r_[-step[bounded], feasible.inequalities @ step]
    return structure.with_stationary(feasible.centre + 0.7 * step * np.min(room / np.maximum(use, 1e-300), initial=1.0))


@functools.lru_cache(maxsize=256)
def interchangeable(structure: Structure) -> list[list[int]]:
    """Groups of states that can swap labels without changing the model."""
    free = [state for state in range(structure.k) if state not in structure.coding.known]
    if not structure.spec.constraints:
        return [free]
    point, groups = generic_point(structure), list[list[int]]()
    for state in free:
        group = next((group for group in groups if _can_swap(structure, point, group[0], state)), None)
        if group is None:
            groups.append(group := [])
        group.append(state)
    return groups


def _can_swap(structure: Structure, point: Array, a: int, b: int) -> bool:
    order = np.arange(structure.k)
    order[[a, b]] = b, a
    for block in structure.blocks:
        if isinstance(block, ChainLogits):
            swapped = block.allowed[order if block.origins > 1 else slice(None)][:, order]
            if (swapped != block.allowed).any():
                return False
    feasible, other = structure.feasible, relabel(structure, point, order)
    slacks = [np.sort(feasible.limits - feasible.inequalities @ each) for each in (point, other)]
    gaps = np.r_[(other - point)[feasible.fixed], feasible.equalities @ (other - point)]
    return bool(np.abs(gaps).max(initial=0) < 1e-9 and _same_values(*slacks))


def _same_values(a: Array, b: Array) -> bool:
    """Whether two sets of numbers are the same, however often each occurs."""
    close = np.abs(a[:, None] - b) < 1e-9
    return bool(close.any(axis=0).all() and close.any(axis=1).all())


def in_stable_order(structure: Structure, theta: Array) -> Array:
    """θ (fits, size) with interchangeable states sorted by the responses in turn."""
    keys = np.array([block.rank(theta[:, block.span]) for block in reversed(structure.responses)])
    keys[1:] = np.round(keys[1:] / (np.abs(keys[1:]).max(axis=2, keepdims=True) + 1e-300), 9)  # so that ties are seen
    orders = np.tile(np.arange(structure.k), (len(theta), 1))
    for group in map(np.array, interchangeable(structure)):
        if len(group) > 1:
            orders[:, group] = group[np.lexsort(keys[:, :, group])]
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


def crossing(structure: Structure, theta: Array, target: Array) -> Indices | None:
    """The order that undoes a swap of states which constraints tell apart, if a matched θ has made one.

    A constraint such as sd[0] = 1 may suit another state as well, and the fit then hands that one the label.
    """
    logits = [block for block in structure.blocks if isinstance(block, ChainLogits)]
    if not structure.relations or not all(block.allowed.all() for block in logits):
        return None
    free = [state for state in range(structure.k) if state not in structure.coding.known]
    order = _assignment(structure, theta, target, [free])
    judged = slice(structure.transition.offset, None)  # one sequence says little about its start
    swapped, as_is = (np.linalg.norm((each - target)[judged]) for each in (relabel(structure, theta, order), theta))
    return order if swapped < as_is - 1e-9 else None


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
