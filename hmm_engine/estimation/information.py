"""The covariance of estimates in many data sets at once, along the directions that constraints and bounds leave open.

The directions are scaled so that the complete-data information is the identity. The observed information, from
central differences of the exact gradient, then has eigenvalues that are shares of it. A share of about 0 marks a
direction that the data do not identify, whatever the units or the size of the sample.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.codes import TINY, UNMEASURED, VAST_SHAPE
from ..engine.parts import with_stationary
from ..engine.passes import sequence_sums
from ..engine.problem import Problem
from ..engine.scaling import RUNNING_OFF
from ..errors import ModelError
from ..model.feasible import AT_BOUND
from ..model.parameters import ZERO
from ..model.shrunk import shrunk_of
from ..model.spreads import spreads_of
from ..model.structure import Structure
from .counting import AT_ZERO, unused

KINDS = ("observed", "sandwich", "complete")
REASONS = np.array(["", "fixed", "unused", "boundary", "unidentified"], object)  # for having no standard error
_NONE, _FIXED, _UNUSED, _BOUNDARY, _UNIDENTIFIED = range(5)
MAX_SIZE = 5_000
_STEP = 2e-4  # in complete-data standard errors
_WORTH_THREADS = 100_000  # observations over all passes; fewer take less time than starting a thread
_FLAT_SHARE = 1e-5  # the share of a quantity's variation that may lie along flat directions
_CLEAR_SHARE = 1e-3  # of the information; this much is never taken for none
_LARGE = 60  # parameters; beyond it a data set is worth working on alone, without those that cannot move
_CELLS_AT_ONCE = 500_000


def groups_of(count: int, size: int) -> Iterator[Indices]:
    """As many data sets at a time as `Information` should take."""
    step = 1 if size > _LARGE else _CELLS_AT_ONCE // size**2
    return (np.arange(first, min(first + step, count)) for first in range(0, count, step))


def active_inequalities(problem: Problem, theta: Array, inequalities: Array, limits: Array) -> Mask:
    """(data sets, inequalities)"""
    terms = inequalities * theta[:, None]
    rounding = 1e-9 * (np.abs(terms).sum(axis=2) + np.abs(limits)) + AT_ZERO * problem.scaling.row_sizes(inequalities)
    return limits - terms.sum(axis=2) <= rounding


def at_limit(structure: Structure, theta: Array) -> Mask:
    """(..., size) the shapes that are so vast as to stand for infinity, where the family has a limit."""
    return structure.traits.shape & structure.traits.limit & (theta > VAST_SHAPE)


def at_an_end(structure: Structure, theta: Array) -> Mask:
    """(..., size) at points of the search: those, the shares and amounts at an end, and the precisions as good as 0."""
    traits = structure.traits
    uniform = traits.shape & (traits.widening < 0) & (theta < TINY)
    return at_limit(structure, theta) | uniform | (traits.share | traits.amount) & (traits.room(theta) <= AT_ZERO)


class Information:
    """At a maximum theta (data sets, size) of each of a problem's data sets.

    Every array has the data sets first. Directions are rows, as many for each data set; a spare one is 0. `derived`
    gives further quantities for one data set, at each of some θ (any, size).
    """

    def __init__(
        self,
        problem: Problem,
        theta: Array,
        separated: Mask,
        threads: int,
        derived: Callable[[Array], Array] | None = None,
    ) -> None:
        structure, feasible, traits = problem.structure, problem.structure.feasible, problem.structure.traits
        self.problem, self.structure, self.theta, self._threads, self._derived = (
            problem,
            structure,
            theta,
            threads,
            derived,
        )
        self.points = points = problem.to_search(theta)
        self.gradients, squares, support = problem.curvature(points, self._threads_for(len(theta)))
        self.moving = ~(traits.probability & (feasible.fixed | structure.derived | (theta <= AT_ZERO)))
        self.moving &= ~(shrunk_of(structure).dropped(theta) | feasible.fixed & (theta == 0))
        sets, bounds = np.nonzero(feasible.bounds.slack(theta) < AT_BOUND)
        self.moving[sets, feasible.bounds.places[bounds]] = False
        complete = self._complete_information(squares)
        diagonal = np.einsum("gii->gi", complete)
        self.unmeasured = self._unmeasured(support)
        held = problem.limits.bounds
        self.moving &= ~(traits.widening * points <= held + 1e-9 * np.abs(held.clip(-1e300)))
        self.moving &= ~(
            at_an_end(structure, points) | self.unmeasured & (np.isfinite(held) | np.isfinite(traits.lower))
        )
        self.active = active_inequalities(problem, theta, feasible.inequalities, feasible.limits)
        endless = traits.limit & traits.may_run_off
        self.run_off = endless & (endless & (np.abs(points) > RUNNING_OFF)).any(axis=1, keepdims=True)
        self._columns = np.flatnonzero(self.moving.any(axis=0) if structure.size > _LARGE else ~structure.derived)
        widest = np.select([traits.probability, traits.shape | traits.amount], [np.sqrt(points.clip(0)), points], 1.0)
        units = np.minimum(diagonal.clip(1e-300) ** -0.5, widest) * self.moving
        self._find_directions(complete, units, np.where(separated | self.run_off.any(axis=1), 1e-4, 1e-11))

    def _threads_for(self, passes: int) -> int:
        return self._threads if passes * self.problem.data.n_obs.mean() > _WORTH_THREADS else 1

    def _complete_information(self, squares: list[tuple[Indices, Array]]) -> Array:
        probability, size = self.structure.traits.probability & self.moving, self.structure.size
        matrices = np.zeros((len(self.theta), size, size))
        np.einsum("gii->gi", matrices)[probability] = self.gradients[probability].clip(0) / self.points[probability]
        for run, square in squares:
            matrices[:, run[:, None], run] = np.tril(square) + np.tril(square, -1).swapaxes(1, 2)
        return matrices

    def _unmeasured(self, support: Array) -> Mask:
        """A state's own parameters of a measurement that is never made in it, unless constraints supply them."""
        found = np.zeros(self.theta.shape, bool)
        for spread in spreads_of(self.structure):
            found[:, spread.block.offset + spread.block.by_state] = (support[:, spread.places] < UNMEASURED)[:, None]
            if spread.block.placements[-1].parameter is ZERO:  # which the zeros do bear on
                found[:, spread.block.placements[-1].places] = False
        return found & ~self.structure.feasible.touched

    def _projectors(self, units: Array, on_search_scale: bool) -> Array:
        """(data sets, columns, columns) onto the moves, in these units, that keep every sum and binding constraint."""
        feasible, sums = self.structure.feasible, self.structure.domain.row_sums()
        stated = np.vstack([feasible.equalities, feasible.inequalities])
        held = np.vstack([sums, stated])[None]
        if len(stated):
            binding = np.c_[np.ones((len(units), held.shape[1] - len(feasible.limits))), self.active]
            held = (self.problem.scaling.rows_to_search(held) if on_search_scale else held) * binding[..., None]
        held = (held * units[:, None]).take(self._columns, 2)
        if len(stated):
            _, values, held = np.linalg.svd(
                held / np.abs(held).max(axis=2, keepdims=True).clip(1e-300), full_matrices=False
            )
            held = held * (values > 1e-11)[..., None]
        else:  # the sums share no parameter, so they are orthogonal already
            held /= np.sqrt((held * held).sum(axis=2, keepdims=True)).clip(1e-300)
        projectors = -(held.swapaxes(1, 2) @ held)
        np.einsum("gii->gi", projectors)[:] += self.moving[:, self._columns]
        return projectors

    def _find_directions(self, complete: Array, units: Array, least: Array) -> None:
        own, projectors = units.take(self._columns, 1), self._projectors(units, True)
        scaled = complete.take(self._columns, 1).take(self._columns, 2) * own[:, None] * own[..., None]
        closed = projectors - np.eye(len(self._columns))  # gives the directions that are closed an eigenvalue of -1
        amounts, rotations = np.linalg.eigh(projectors @ scaled @ projectors + closed)
        self.informed = amounts > least[:, None]
        lengths = (amounts > -0.5) / np.sqrt(np.where(self.informed, amounts, 1.0))
        self.directions = np.zeros((*amounts.shape, self.structure.size))
        self.directions[..., self._columns] = rotations.swapaxes(1, 2) * lengths[..., None] * own[:, None]

    @cached_property
    def _moves(self) -> Array:
        """The directions in the user's units."""
        return self.problem.scaling.steps_to_user(self.directions)

    @cached_property
    def steps(self) -> Array:
        """(data sets, directions, 1) short enough to keep every probability, spread and gap of thresholds near.

        Nor does a step take a slope across 0, where a lasso's gradient jumps.
        """
        traits, feasible = self.structure.traits, self.structure.feasible
        room = np.where(np.isfinite(traits.lower) & self.moving, traits.room(self.points), 1.0)
        for places, _ in shrunk_of(self.structure).groups:
            lengths = np.linalg.norm((self.points - self.problem.towards)[:, places], axis=1, keepdims=True)
            room[:, places] = np.where(lengths > 0, 100 * lengths, 1.0)
        shares = (np.abs(self.directions) / room[:, None]).max(axis=2, initial=0)
        if self.structure.domain.orderings:
            slack = np.where(
                self.active, np.inf, feasible.limits - (feasible.inequalities * self.theta[:, None]).sum(axis=2)
            )
            closing = np.abs(self._moves @ feasible.inequalities.T) / slack[:, None]
            shares = np.maximum(shares, closing.max(axis=2, initial=0))
        for spread in (each for each in spreads_of(self.structure) if each.is_joint):
            # Close correlations make a narrow ridge that bends, which a straight step must not leave.
            shares = np.maximum(shares, 1e-4 / spread.widths(self.points).min(axis=1, keepdims=True) ** 2)
        return np.minimum(_STEP, 1e-3 / shares.clip(1e-300))[..., None]

    def _quantities(self, theta: Array) -> Array:
        theta = with_stationary(self.structure, theta)
        return theta if self._derived is None else np.concatenate([theta, self._derived(theta[0])[None]], axis=2)

    @cached_property
    def values(self) -> Array:
        """(data sets, quantities) the parameters, and then what is derived."""
        return self._quantities(self.theta[:, None])[:, 0]

    @cached_property
    def effects(self) -> Array:
        """(data sets, directions, quantities) what each direction changes."""
        structure, moves = self.structure, self._moves
        if not moves.shape[1]:
            return np.zeros((*moves.shape[:2], self.values.shape[1]))
        if not (structure.stationary or self._derived):
            return moves
        ahead, behind = (self._quantities(self.theta[:, None] + sign * self.steps * moves) for sign in (1, -1))
        effects = (ahead - behind) / (2 * self.steps)
        effects[..., np.flatnonzero(~structure.derived)] = moves[..., ~structure.derived]
        return effects

    @cached_property
    def _observed(self) -> tuple[Array, Array]:
        return self._shares(np.ones(len(self.theta), bool))

    def _shares(self, chosen: Mask) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of the observed information, which is the identity unless `chosen`.

        A direction without complete-data information has -1.
        """
        wanted = self.informed & chosen[:, None]
        directions, both = self.directions * wanted[..., None], np.tile(wanted, 2)
        points = self.points[:, None] + np.concatenate([self.steps * directions, -self.steps * directions], axis=1)
        gradients = self.problem.evaluate(points, threads=self._threads_for(both.sum()), wanted=both)[1]
        ahead, behind = np.split(gradients, 2, axis=1)
        information = (behind - ahead) / (2 * self.steps) @ directions.swapaxes(1, 2)
        information = (information + information.swapaxes(1, 2)) / 2
        np.einsum("gii->gi", information)[~wanted] = np.where(self.informed, 1.0, -1.0)[~wanted]
        return np.linalg.eigh(information)

    def _plainly_identified(self, slopes: Array) -> Mask:
        """At a maximum where the units' scores vary in every direction. That takes one pass to see, and not dozens."""
        plain = (slopes < _CLEAR_SHARE) & (self._n_units > 2 * self.informed.sum(axis=1))
        if plain.any():
            spreads = self._spread_of_scores + ~self.informed[..., None] * np.eye(self.informed.shape[1])
            plain &= np.linalg.eigvalsh(spreads).min(axis=1, initial=1) > _CLEAR_SHARE
        return plain

    def covariances(self, kind: str) -> tuple[Array, np.ndarray]:
        """The matrices (data sets, quantities, quantities), with NaN for what has one of the REASONS, and those."""
        slopes = np.sqrt((((self.directions * self.gradients[:, None]).sum(axis=2) * self.informed) ** 2).sum(axis=1))
        shares, rotations = self._shares(~self._plainly_identified(slopes)) if kind == "complete" else self._observed
        # Short of the maximum, a flat ridge that bends seems to hold about as much information as there is gradient.
        good = shares > slopes.clip(1e-7, _CLEAR_SHARE)[:, None]
        turned = rotations.swapaxes(1, 2) @ self.effects
        variation = turned**2
        reasons = self._reasons((variation * ~good[..., None]).sum(axis=1) > _FLAT_SHARE * variation.sum(axis=1))
        inverse = (good / np.where(good, shares, 1.0))[..., None]
        if kind == "complete":
            left = right = self.effects * self.informed[..., None]
        elif kind == "observed":
            left, right = turned, inverse * turned
        else:
            needed = self.informed.sum(axis=1)
            if len(few := needed[self._n_units <= needed]):
                raise ModelError(f"The sandwich needs more units than the {few[0]} parameters that it covers.")
            left = rotations @ (inverse * turned)
            right = self._spread_of_scores @ left
        matrices = left.swapaxes(1, 2) @ right
        unknown = np.where(reasons == _NONE, 0.0, np.nan)
        return (matrices + matrices.swapaxes(1, 2)) / 2 + unknown[:, None] + unknown[..., None], REASONS[reasons]

    def _reasons(self, unidentified: Mask) -> Indices:
        structure, size = self.structure, self.structure.size
        still = np.abs(self.effects).max(axis=1, initial=0) <= 1e-11 * np.abs(self.values)
        still[:, np.flatnonzero(~structure.derived)] = True
        still[:, self._columns] = np.abs(self._projectors(1.0 * self.moving, False)).max(axis=1, initial=0) < 1e-9
        reasons = np.select([still, unidentified], [_BOUNDARY, _UNIDENTIFIED], _NONE)
        own, derived = reasons[:, :size], reasons[:, size:]
        ran_off = self.run_off & unidentified[:, :size]
        for each in (placement for placement in structure.placements if placement.n_automatic):
            asked_for = (each.columns > 0) & (each.columns <= len(each.covariates) - each.n_automatic)
            ran_off[:, each.places[asked_for]] = False
        idle = unused(self.problem)
        own[ran_off] = _BOUNDARY
        own[self.unmeasured | idle] = _UNIDENTIFIED
        expected = (np.arange(size) < structure.chain_size) | bool(structure.spec.exact)
        own[idle & expected] = _UNUSED  # moves that nobody can make, and responses after death
        own[:, structure.feasible.fixed] = _FIXED
        derived[still[:, size:]] = _FIXED
        if self._derived:  # each has a mean and k support points, which involve all its intercepts
            lost = [(self.unmeasured | idle)[0, block.span][: block.k].any() for block in structure.with_support_points]
            derived[0, np.repeat(np.array(lost, bool), 1 + structure.k)] = _UNIDENTIFIED
        return reasons

    @cached_property
    def _unit_starts(self) -> Indices:
        """The members that are the first of their units."""
        data = self.problem.data
        units = data.sample.units[data.subsets.members]
        return np.flatnonzero((np.diff(data.owners, prepend=-1) != 0) | (np.diff(units, prepend=-1) != 0))

    @property
    def _n_units(self) -> Array:
        data = self.problem.data
        return np.bincount(data.owners[self._unit_starts], data.subsets.weights[self._unit_starts])

    @cached_property
    def _spread_of_scores(self) -> Array:
        """Σ w (s - s̄)(s - s̄)′ over units, along the directions. The mean score is not 0 under a penalty."""
        structure, data = self.structure, self.problem.data
        directions = self.directions.copy()
        directions[..., structure.derived] = self.effects[..., : structure.size][..., structure.derived]
        divisors = np.where(structure.traits.probability & (self.points > 0), self.points, 1.0)
        directions *= self.informed[..., None] / divisors[:, None]
        sums = sequence_sums(structure, self.points, data)
        if len(self._unit_starts) < len(sums):
            sums = np.add.reduceat(sums, self._unit_starts)
        weights, counts = data.subsets.weights[self._unit_starts], np.bincount(data.owners[self._unit_starts])
        spreads = np.empty((data.count, directions.shape[1], directions.shape[1]))
        for count in np.unique(counts):
            sets = np.flatnonzero(counts == count)
            rows = (np.cumsum(counts) - counts)[sets, None] + np.arange(count)
            scores, own = sums[rows] @ directions[sets].swapaxes(1, 2), weights[rows][..., None]
            scores -= (own * scores).sum(axis=1, keepdims=True) / own.sum(axis=1, keepdims=True)
            spreads[sets] = scores.swapaxes(1, 2) @ (own * scores)
        return spreads
