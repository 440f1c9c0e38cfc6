"""Whether one model is a special case of another, found by rewriting one of its points in the other's parameters."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..data.columns import level_name
from ..estimation.estimate import Estimate
from ..model.blocks.chain import ChainBlock, ChainLogits
from ..model.blocks.responses import Coefficients, ResponseBlock
from ..model.families import Logit
from ..model.families.base import log_odds
from ..model.labels import generic_point, orders, relabel


class Embedding(NamedTuple):
    order: Indices  # the relabelling that it took
    on_boundary: bool


class _NotNested(Exception):
    pass


def embed(restricted: Estimate, full: Estimate) -> Embedding | None:
    """The fits have the same states and observations, and no penalty. None if they are not nested."""
    step = generic_point(restricted.structure) - restricted.theta
    length = np.abs(np.diff(restricted.problem.scaling().to_search(np.array([[0 * step, step]])), axis=1)).max()
    theta = restricted.structure.with_stationary(restricted.theta + step * 0.3 / max(length, 1))
    try:
        image, emptied = _rewritten(restricted, theta, full)
    except _NotNested:
        return None
    wanted, feasible = restricted.problem.evaluator()(theta[None])[0][0], full.structure.feasible
    for order in orders(full.structure.k):
        point = relabel(full.structure, image, order)
        gaps = np.r_[(point - feasible.centre)[feasible.fixed], feasible.equalities @ point - feasible.targets]
        slack = feasible.limits - feasible.inequalities @ point
        if np.abs(gaps).max(initial=0) > 1e-8 or slack.min(initial=0) < -1e-8:
            continue
        if abs(full.problem.evaluator()(point[None])[0][0] - wanted) < 1e-7 + 1e-11 * abs(wanted):
            estimated = full.structure.domain.probability & ~feasible.fixed & ~full.structure.derived
            return Embedding(order, bool(emptied or (point[estimated] == 0).any() or slack.min(initial=1) < 1e-12))
    return None


def _rewritten(source: Estimate, theta: Array, target: Estimate) -> tuple[Array, bool]:
    """The target's θ that comes nearest, and whether it sends a logit of the chain to infinity."""
    ours, theirs = source.problem.data, target.problem.data
    if not np.array_equal(ours.sample.spans[ours.subsets.members], theirs.sample.spans[theirs.subsets.members]):
        raise _NotNested
    heads, cells = (theirs.sample.heads[:, theirs.subsets.members], theirs.sample.cells[:, theirs.sample.moves()[0]])
    initial = source.structure.initial_of(theta, ours.sample.heads[:, ours.subsets.members])[:, None]
    moves = source.structure.transition_of(theta, ours.sample.cells[:, ours.sample.moves()[0]])
    chain = [
        *((block, initial, heads) for block in target.structure.initials),
        (target.structure.transition, moves, cells),
    ]
    parts = [_chain(block, probabilities, block.own(columns)) for block, probabilities, columns in chain]
    emptied = any(isinstance(block, ChainLogits) and ((each == 0) & block.allowed).any() for block, each, _ in chain)
    blocks = {block.title: block for block in source.structure.responses}
    for block in target.structure.responses:
        if block.title not in blocks:
            raise _NotNested
        own, columns = blocks[block.title], block.own(theirs.sample.cells)
        own_columns = own.own(ours.sample.cells)
        parts.append(
            _response(
                block,
                columns[:, columns[0] == columns[0]],
                own,
                theta[own.span],
                own_columns[:, own_columns[0] == own_columns[0]],
            )
        )
    return np.concatenate(parts), emptied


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
    if columns.shape[1] != own_columns.shape[1]:
        raise _NotNested
    if isinstance(block, Coefficients) and isinstance(own, Coefficients) and type(block.family) is type(own.family):
        eta, further = own.linear(theta, own_columns), theta[own.n_linear :]
        if block.family.n_extras:  # the first is an offset
            eta = eta + (own_columns[1 + len(own.covariates)] - columns[1 + len(block.covariates)])[:, None]
    else:
        names, wanted = list(map(level_name, own.levels)), list(map(level_name, block.levels))
        if not names or not set(names) <= set(wanted):
            raise _NotNested
        table = np.zeros((block.k, len(wanted)))
        table[:, list(map(wanted.index, names))] = own.distribution(theta, own_columns).expectation().mean(axis=0)
        if not isinstance(block, Coefficients):
            return table.ravel()
        if not isinstance(block.family, Logit):
            raise _NotNested
        eta, further = np.tile(log_odds(table[:, 1].clip(1e-15, 1 - 1e-15)), (columns.shape[1], 1)), theta[:0]
    if len(further) != len(block.names) - block.n_linear:
        raise _NotNested
    matrix = _regress(columns[1 : 1 + len(block.covariates)], eta).T
    return np.r_[np.vstack([matrix, matrix.mean(axis=0)])[block.index[:, 0], block.index[:, 1]], further]
