"""Whether one model is a special case of another, found by rewriting one of its points in the other's parameters."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..data.columns import level_name
from ..engine import rows
from ..engine.parts import with_stationary
from ..engine.problem import Problem
from ..estimation.class_moves import component_of
from ..estimation.estimate import Fitted
from ..estimation.starts import as_start
from ..model.blocks.responses import ResponseBlock
from ..model.chains.blocks import ChainBlock, ChainLogits
from ..model.chains.rates import ChainRates
from ..model.labels import generic_point, numberings, relabel
from ..model.parameters import ZERO
from ..model.spec import Spec
from ..model.states import States
from ..model.structure import Structure
from ..prediction.distributions import ResponseAt

_NAMES_A_STATE = re.compile(r"\[\s*\d|\b(initial|transition|rate)\[")
_NAMES_A_CLASS = re.compile(r"\bclass\s*[=\[]")
_INFINITE = 1e13


class Embedding(NamedTuple):
    order: Indices  # the relabelling that it took
    on_boundary: bool


class _NotNested(Exception):
    pass


def embed(restricted: Fitted, full: Fitted) -> Embedding | None:
    """None if the models are not nested. The fits have the same observations, and penalties are set aside.

    A full model with more states or classes must contain the restricted one at that one's numbers, under those of its
    constraints that name no state or class.
    """
    if (spec := _at_the_size_of(restricted.structure, full.structure)) is None:
        return None
    source = restricted.problem.under(restricted.structure.spec.replace(penalty=0, shrink=()))
    target = full.problem.under(spec)
    finite = np.where(source.feasible.touched, restricted.theta, as_start(source, restricted.theta)[0, 0])
    step = generic_point(restricted.structure) - finite
    length = np.abs(source.scaling.steps_to_search(step[None, None])).max()
    theta = with_stationary(restricted.structure, finite + step * 0.3 / max(length, 1))
    try:
        image, emptied = _rewritten(source, theta, target)
    except _NotNested:
        return None
    (wanted,), (gradient,) = source.evaluate_user(theta[None])
    rounding = 1e-14 * np.abs(source.scaling.steps_to_search(theta[None, None])).max()  # from an origin far away
    tolerance, feasible = 1e-7 + 1e-11 * abs(wanted) + rounding * np.abs(gradient).sum(), target.feasible
    equal, unequal = (target.scaling.row_sizes(each)[0] for each in (feasible.equalities, feasible.inequalities))
    for order in numberings(target.structure):
        point = relabel(target.structure, image, order)
        held = (point - feasible.centre)[feasible.fixed & target.structure.domain.probability]
        gaps = np.r_[held, (feasible.equalities @ point - feasible.targets) / equal]
        slack = feasible.slack(point, unequal)
        if np.abs(gaps).max(initial=0) > 1e-8 + rounding or slack.min(initial=0) < -1e-8 - rounding:
            continue
        if abs(target.evaluate_user(point[None])[0][0] - wanted) < tolerance:
            estimated = target.structure.traits.closed & ~feasible.fixed & ~target.structure.derived
            at_an_end = (target.structure.traits.room(point)[estimated] == 0).any()
            return Embedding(order, bool(emptied or at_an_end or slack.min(initial=1) < 1e-12))
    return None


def _at_the_size_of(small: Structure, large: Structure) -> Spec | None:
    spec, count = large.spec, small.n_classes
    if count > large.n_classes or any(
        k > most for k, most in zip(sorted(small.shape)[::-1], sorted(large.shape)[::-1])
    ):
        return None
    same_states = small.shape == large.shape[:count]
    kept = [text for text in spec.constraints if same_states or not _NAMES_A_STATE.search(text)]
    kept = [text for text in kept if count == large.n_classes or not _NAMES_A_CLASS.search(text)]
    if len(set(small.shape)) > 1 and not spec.own_responses:
        return None
    classes = replace(spec.classes, count=count, states=small.shape)
    allowed = spec.allowed if same_states or isinstance(spec.allowed, str) else None
    transition = small.spec.transition if spec.exact and not same_states else spec.transition
    return spec.replace(
        penalty=0, shrink=(), states=small.k, classes=classes, constraints=kept, allowed=allowed, transition=transition
    )


def rewritten(source: Fitted, target: Fitted) -> Array | None:
    """One fit's estimates in another's parameters, as nearly as those allow. Both have the same states and data."""
    if source.structure.names == target.structure.names:
        return source.theta
    try:
        return _rewritten(source.problem, source.theta, target.problem)[0]
    except _NotNested:
        return None


def _rewritten(source: Problem, theta: Array, target: Problem) -> tuple[Array, bool]:
    """The target's θ that comes nearest, and whether it sends a logit of the chain, a shape or a mass to its limit."""
    ours, theirs = source.structure, target.structure
    if ours.membership is None or theirs.membership is None:
        return _rewritten_class(source, theta, target)
    image, emptied = np.empty(theirs.size), False
    for number, places in enumerate(theirs.places):
        own = theta[ours.places[number]]
        image[places], at_a_limit = _rewritten_class(component_of(source, number), own, component_of(target, number))
        emptied |= at_a_limit
    heads = [each.data.sample.heads[:, each.data.subsets.members] for each in (source, target)]
    shares = rows.chain_probabilities(ours.membership, theta[None], ours.membership.own(heads[0]))
    image[theirs.membership.span] = _chain(theirs.membership, shares, theirs.membership.own(heads[1]))
    return image, emptied


def _moves(source: Problem, theta: Array, target: Problem) -> tuple[list[Array], bool]:
    """The θ of the target's blocks of moves and of stays, and whether any is at its limit."""
    ours, theirs = source.structure, target.structure
    own, columns = (
        each.structure.transition.own(each.data.sample.cells)[:, each.data.sample.moves()[0]]
        for each in (source, target)
    )
    block, mine = theirs.transition, ours.transition
    if isinstance(block, ChainRates) and isinstance(mine, ChainRates):
        predictors = mine.scattered(theta[mine.span]) @ np.vstack([np.ones(own.shape[1]), own[1 : mine.terms]])
        rates = (np.exp(predictors) if mine.linked else predictors) * mine.jumps[..., None]
        if not block.linked:
            return [block.gathered(rates.mean(axis=2, keepdims=True))], False
        logs = _regress(columns[1 : block.terms], np.log(rates.clip(1e-100)).reshape(block.width, -1).T)
        return [block.gathered(logs.T.reshape(block.k, block.k, -1))], bool((rates[block.jumps] == 0).any())
    if ours.spec.rates or theirs.spec.rates:
        raise _NotNested
    moves = States.of(ours, theta).matrix[None] if ours.stays else rows.transition_probabilities(ours, theta[None], own)
    if theirs.stays is None:
        return [_chain(block, moves, columns)], bool(not block.row_length and ((moves == 0) & block.allowed).any())
    matrix, sizes = moves.mean(axis=0), np.ones(block.k)
    if ours.stays:
        sizes = np.vstack([ours.stays.scattered(theta[ours.stays.span]), _INFINITE * sizes])[1]
    leaving = matrix * block.allowed + 1e-300 * block.allowed
    laws = np.array([1 / (1 - np.diag(matrix)).clip(1e-13), sizes])[: len(theirs.stays.placements)]
    return [(leaving / leaving.sum(axis=1, keepdims=True)).ravel(), theirs.stays.gathered(laws)], bool(
        (laws >= _INFINITE).any()
    )


def _rewritten_class(source: Problem, theta: Array, target: Problem) -> tuple[Array, bool]:
    ours, theirs = source.data, target.data
    if not np.array_equal(ours.sample.spans[ours.subsets.members], theirs.sample.spans[theirs.subsets.members]):
        raise _NotNested
    heads = theirs.sample.heads[:, theirs.subsets.members]
    initial = rows.initial_probabilities(source.structure, theta[None], ours.sample.heads[:, ours.subsets.members])
    moves, emptied = _moves(source, theta, target)
    parts = [*(_chain(block, initial[:, None], block.own(heads)) for block in target.structure.initials), *moves]
    emptied |= any(
        not block.row_length and ((initial == 0) & block.allowed).any() for block in target.structure.initials
    )
    blocks = {block.title: block for block in source.structure.responses}
    for block in target.structure.emissions:
        if not isinstance(block, ResponseBlock):
            parts.append(_correlations(block, source.structure, theta))
            continue
        if block.title not in blocks:
            raise _NotNested
        own = blocks[block.title]
        columns, own_columns = _where_scored(block, theirs.sample.cells), _where_scored(own, ours.sample.cells)
        parts.append(_response(block, columns, own, theta, own_columns))
        lacking = zip(block.predictors, _counterparts(own, block) or ())
        emptied |= any(not target.feasible.fixed[each.intercepts].all() for each, number in lacking if number is None)
    return np.concatenate(parts), emptied


def _counterparts(simpler: ResponseBlock, block: ResponseBlock) -> list[int | None] | None:
    """Which of a simpler family's parameters each of another's stands for; None for one that must be at its limit.

    So the Gaussian is found in the t, the Poisson in the negative binomial, and any family in itself with a mass.
    """
    ours, theirs = (
        [each.parameter for each in own.predictors if each.parameter is not ZERO] for own in (simpler, block)
    )
    further, same = theirs[len(ours) :], type(simpler.response.family) is type(block.response.family)
    alike = [each.unit for each in ours] == [each.unit for each in theirs[: len(ours)]]
    if not (ours and alike and (same or further) and all(each.limit for each in further)):
        return None
    found: list[int | None] = [*range(len(ours)), *[None] * len(further)]
    if block.response.inflated:
        found.append(len(ours) if simpler.response.inflated else None)
    return found


def _correlations(block: Any, source: Structure, theta: Array) -> Array:
    """The θ of a block of `Correlations`. What the source does not correlate is 0."""
    found, titles = np.tile(np.eye(len(block.members)), (block.k, 1, 1)), [each.title for each in block.members]
    for own in source.correlations:
        shared = [(titles.index(each.title), at) for at, each in enumerate(own.members) if each.title in titles]
        here, there = np.array(shared, np.int64).reshape(-1, 2).T
        found[:, here[:, None], here] = own.matrices(theta)[:, there[:, None], there]
    return block.fill(found if block.sets == block.k else found.mean(axis=0))


def _where_scored(block: ResponseBlock, cells: Array) -> Array:
    return block.own(cells)[:, ~np.isnan(cells[block.column])]


def _regress(columns: Array, values: Array) -> Array:
    """Least squares on an intercept and the columns, which are standardised for accuracy. (1 + columns, values)"""
    mean, scale = columns.mean(axis=1), columns.std(axis=1)
    slopes = np.linalg.lstsq((columns.T - mean) / scale, values - values.mean(axis=0), rcond=None)[0] / scale[:, None]
    return np.vstack([values.mean(axis=0) - mean @ slopes, slopes])


def _chain(block: ChainBlock, probabilities: Array, columns: Array) -> Array:
    if not block.n_columns:
        return probabilities.mean(axis=0).ravel()
    probabilities = np.broadcast_to(probabilities, (columns.shape[1], block.origins, block.k))
    if isinstance(block, ChainLogits):
        if not (applies := columns[0] == columns[0]).any():
            return block.centre
        logs = np.log(probabilities[applies].clip(1e-100)).reshape(-1, block.width)
        return block.gathered(_regress(columns[1:, applies], logs).T.reshape(block.origins, block.k, -1))
    return np.ravel([probabilities[columns[0] == case].mean(axis=0) for case in range(len(block.names) // block.width)])


def _response(block: ResponseBlock, columns: Array, own: ResponseBlock, theta: Array, own_columns: Array) -> Array:
    """The θ of `block` that comes nearest to what the source's θ says of the same response, its `own`."""
    if columns.shape[1] != own_columns.shape[1]:
        raise _NotNested
    if block.response.family.outcome != "nominal" and (counterparts := _counterparts(own, block)):
        values, plain = rows.parameters(own, theta[None], own_columns), own.placements[len(own.predictors) :]
        limits = (np.full(values.shape[1:], 0.0 if each.parameter is ZERO else _INFINITE) for each in block.predictors)
        predicted = [limit if number is None else values[number] for number, limit in zip(counterparts, limits)]
        return _coefficients(block, columns, predicted, [theta[each.places] for each in plain])
    names, wanted = list(map(level_name, own.levels)), list(map(level_name, block.levels))
    if not names or not set(names) <= set(wanted) or block.response.family.outcome == "ordered":
        raise _NotNested
    table = np.zeros((columns.shape[1], block.k, len(wanted)))
    table[..., list(map(wanted.index, names))] = ResponseAt([own], theta[None], own_columns).expectation()
    if not block.response.regression:
        return table.mean(axis=0).ravel()
    logs = np.moveaxis(np.log(table.clip(1e-100)), 2, 0)
    return _coefficients(block, columns, list(logs[1:] - logs[0]), [])


def _coefficients(block: ResponseBlock, columns: Array, predicted: list[Array], plain: list[Array]) -> Array:
    """From the values (parameters, rows, k) of those that each state has, and those of the rest as they stand."""
    parts = []
    for placement, values in zip(block.predictors, predicted):
        if not placement.linked:
            parts.append(values.mean(axis=0) if len(placement.places) == block.k else values.mean().reshape(1))
            continue
        eta = placement.as_items(values)
        if block.has_offset and not parts:
            eta = eta - columns[-block.n_extras, :, None]
        first = placement.first_column
        matrix = _regress(columns[first : first + len(placement.covariates)], eta).T
        parts.append(np.vstack([matrix, matrix.mean(axis=0)])[placement.owners, placement.terms])
    theta = np.concatenate([*parts, *plain])
    if len(theta) != len(block.names):
        raise _NotNested
    return theta
