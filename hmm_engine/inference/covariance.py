"""The covariance of the estimates, along the directions that the constraints and the active bounds leave open.

The directions are scaled so that the complete-data information is the identity. The observed information, from
central differences of the exact gradient, then has eigenvalues that are shares of it. A share of about 0 marks a
direction that the data do not identify, whatever the units or the size of the sample.
"""

import contextlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmm_kernels.decoding import by_sequence
from hmm_kernels.optimise.spreads import UNMEASURED

from ..arrays import Array, Mask
from ..checks import one_of
from ..errors import ModelError
from ..estimation.counting import AT_ZERO, unused
from ..estimation.estimate import Estimate
from ..estimation.scaling import RUNNING_OFF
from ..estimation.spreads import measurements
from ..model.feasible import AT_BOUND, null_space
from ..prediction.applied import one_pass
from .reported import derived_from, reported

KINDS = ("observed", "sandwich", "complete")
MAX_SIZE = 5_000
TOO_LARGE = f"Standard errors are computed for up to {MAX_SIZE:,} parameters."
_STEP = 2e-4  # in complete-data standard errors
_WORTH_THREADS = 100_000  # observations over all passes; fewer take less time than starting a thread
_UNIDENTIFIED = 1e-5  # the share of a quantity's variation that may lie along flat directions


class Covariance(NamedTuple):
    """Over the reported quantities. Those with a reason have no standard error, and are NaN in the matrix."""

    values: Array
    matrix: Array
    reasons: list[str]  # "", "fixed", "unused", "boundary" or "unidentified"

    @property
    def se(self) -> Array:
        return np.sqrt(np.diag(self.matrix).clip(0))  # a sandwich of 0 can round to less


def covariance(estimate: Estimate, kind: str = "observed") -> Covariance:
    if one_of("The kind of covariance", kind, KINDS) not in estimate.covariances:
        if estimate.structure.size > MAX_SIZE:
            raise ModelError(TOO_LARGE)
        estimate.covariances[kind] = _Information(estimate).covariance(kind)
    return estimate.covariances[kind]


def every_covariance(estimate: Estimate) -> dict[str, Covariance]:
    """The kinds that the fit has. They share the observed information, which is most of the work."""
    lacking = [kind for kind in KINDS if kind not in estimate.covariances]
    if lacking and estimate.panel is not None and estimate.structure.size <= MAX_SIZE:
        information = _Information(estimate)
        for kind in lacking:
            with contextlib.suppress(ModelError):  # the sandwich of too few units
                estimate.covariances[kind] = information.covariance(kind)
    return {kind: estimate.covariances[kind] for kind in KINDS if kind in estimate.covariances}


def unidentified(estimate: Estimate) -> list[str]:
    """Such as the chain, once two states respond alike. A coefficient at infinity is flat for another reason."""
    if estimate.status == "separated" or estimate.structure.size > MAX_SIZE:
        return []
    reasons = zip(estimate.structure.names, covariance(estimate).reasons)
    return [name for name, reason in reasons if reason == "unidentified"]


def is_active(estimate: Estimate, inequalities: Array, limits: Array) -> Mask:
    size = np.abs(inequalities) @ np.abs(estimate.theta) + np.abs(limits)
    unit = estimate.problem.scaling().row_sizes(inequalities)
    return limits - inequalities @ estimate.theta <= 1e-9 * size + AT_ZERO * unit


class _Information:
    """Directions are rows. Each comes on the scale of the search, and as the change in the reported quantities."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.structure, self.problem = estimate, estimate.structure, estimate.problem
        self.scaling = self.problem.scaling()
        self.point = self.scaling.to_search(estimate.theta[None, None])[0, 0]
        feasible, domain, size = self.structure.feasible, self.structure.domain, self.structure.size
        self.moving = ~(domain.probability & (feasible.fixed | self.structure.derived | (estimate.theta <= AT_ZERO)))
        self.active = is_active(estimate, feasible.inequalities, feasible.limits)
        self.moving[feasible.bounds.places[feasible.bounds.slack(estimate.theta) < AT_BOUND]] = False
        output = self.problem.evaluate(self.point[None, None], curved=True)[1][0, 0]
        self.gradient, complete = output[:size], self._complete_information(output)
        self.unmeasured = self._unmeasured(np.diag(complete))
        at_bound = self.point <= self.problem.limits.bounds[0] * (1 + 1e-9)
        self.moving &= ~(at_bound | self.unmeasured & domain.spread)
        self.held = np.vstack([domain.row_sums(), feasible.equalities, feasible.inequalities[self.active]])
        self.run_off = self.structure.automatic & (np.abs(self.point[self.structure.automatic]) > RUNNING_OFF).any()
        widest = np.where(domain.probability, np.sqrt(self.point.clip(0)), 1.0)
        unit = np.minimum(np.diag(complete).clip(1e-300) ** -0.5, widest)[self.moving]
        basis = null_space(self.scaling.rows_to_search(self.held[None])[0][:, self.moving] * unit).T
        directions = np.zeros((len(basis), size))
        directions[:, self.moving] = basis * unit
        amounts, rotation = np.linalg.eigh(directions @ complete @ directions.T)
        self.informed = amounts > (1e-4 if estimate.status == "separated" or self.run_off.any() else 1e-11)
        self.directions = rotation.T @ directions / np.sqrt(np.where(self.informed, amounts, 1.0))[:, None]

    def _unmeasured(self, information: Array) -> Mask:
        """A state's own parameters of a measurement that is never made in it, unless constraints supply them."""
        found = np.zeros(self.structure.size, bool)
        for block, places in measurements(self.structure):
            support = 0.5 * self.point[places] ** 2 * information[places]
            found[block.offset + block.by_state[:, support < UNMEASURED]] = True
        return found & ~self.structure.feasible.touched

    def _complete_information(self, output: Array) -> Array:
        size, probability = self.structure.size, self.structure.domain.probability & self.moving
        matrix = np.diag(np.where(probability, output[:size].clip(0) / np.where(probability, self.point, 1), 0.0))
        for start, width, at in self.problem.rules[0].blocks:
            lower = np.tril(output[size + at :][: width * width].reshape(width, width))
            matrix[start : start + width, start : start + width] = lower + np.tril(lower, -1).T
        return matrix

    @cached_property
    def steps(self) -> Array:
        """(directions, 1) short enough to keep every probability, spread and gap between thresholds near its value."""
        domain, feasible, moves = self.structure.domain, self.structure.feasible, np.abs(self.directions)
        room = np.where(domain.probability | domain.spread, self.point, 1.0)
        shares = (moves[:, self.moving] / room[self.moving]).max(axis=1, initial=0)
        if domain.orderings:
            loose, slack = feasible.inequalities[~self.active], feasible.limits[~self.active]
            closing = np.abs(self.scaling.steps_to_user(self.directions[None])[0] @ loose.T)
            shares = np.maximum(shares, (closing / (slack - loose @ self.estimate.theta)).max(axis=1, initial=0))
        return np.minimum(_STEP, 1e-3 / shares)[:, None]

    @cached_property
    def effects(self) -> Array:
        """(directions, reported)"""
        theta, moves = self.estimate.theta, self.scaling.steps_to_user(self.directions[None])[0]
        effects = np.zeros((len(moves), len(self.values)))
        if self.structure.stationary or len(self.values) > len(theta):
            for effect, move, step in zip(effects, moves, self.steps):
                effect[:] = (
                    reported(self.estimate, theta + step * move) - reported(self.estimate, theta - step * move)
                ) / (2 * step)
        effects[:, np.flatnonzero(~self.structure.derived)] = moves[:, ~self.structure.derived]
        return effects

    @cached_property
    def values(self) -> Array:
        return reported(self.estimate, self.estimate.theta)

    @cached_property
    def _observed(self) -> Array:
        directions, steps = self.directions[self.informed], self.steps[self.informed]
        if not len(directions):
            return np.zeros((0, 0))
        points = self.point + np.vstack([steps * directions, -steps * directions])
        threads = self.estimate.options.n_threads if len(points) * self.problem.data.n_obs[0] > _WORTH_THREADS else 1
        ahead, behind = np.split(self.problem.evaluate(points[None], threads=threads)[1][0], 2)
        information = (behind - ahead) / (2 * steps) @ directions.T
        return (information + information.T) / 2

    def covariance(self, kind: str) -> Covariance:
        shares, rotation = np.linalg.eigh(self._observed)
        # Short of the maximum, a flat ridge that bends seems to hold about as much information as there is gradient.
        least = np.clip(np.linalg.norm(self.directions[self.informed] @ self.gradient), 1e-7, 1e-3)
        good, effects = shares > least, self.effects[self.informed]
        flat = np.vstack([self.effects[~self.informed], rotation[:, ~good].T @ effects])
        reasons = self._reasons((flat**2).sum(axis=0) > _UNIDENTIFIED * (self.effects**2).sum(axis=0))
        inverse = rotation[:, good] / shares[good] @ rotation[:, good].T
        if kind == "sandwich":
            inverse = inverse @ self._spread_of_scores() @ inverse
        matrix = effects.T @ (effects if kind == "complete" else inverse @ effects)
        unknown = reasons != ""
        matrix[unknown], matrix[:, unknown] = np.nan, np.nan
        return Covariance(self.values, (matrix + matrix.T) / 2, reasons.tolist())

    def _reasons(self, unidentified: Mask) -> np.ndarray:
        structure, still = self.structure, np.abs(self.effects).max(axis=0, initial=0) <= 1e-11 * np.abs(self.values)
        ordinary = np.flatnonzero(~structure.derived)
        still[ordinary] = ~self.moving[ordinary]
        still[np.flatnonzero(self.moving)] = np.abs(null_space(self.held[:, self.moving])).max(axis=1, initial=0) < 1e-9
        reasons = np.where(still, "boundary", np.where(unidentified, "unidentified", "")).astype(object)
        ran_off = self.run_off & unidentified[: structure.size]
        for block in (block for block in structure.initials if block.n_automatic):  # not the slopes that were asked for
            ran_off[block.span].reshape(-1, block.n_columns)[:, 1 : -block.n_automatic] = False
        reasons[np.flatnonzero(ran_off)] = "boundary"
        idle = unused(self.problem)[0]
        reasons[np.flatnonzero(self.unmeasured | idle)] = "unidentified"
        reasons[np.flatnonzero(idle[: structure.transition.span.stop])] = "unused"  # moves that nobody can make
        reasons[np.flatnonzero(structure.feasible.fixed)] = "fixed"
        reasons[structure.size :][still[structure.size :]] = "fixed"
        reasons[structure.size :][derived_from(structure, self.unmeasured | idle)] = "unidentified"
        return reasons

    def _spread_of_scores(self) -> Array:
        """Σ w (s - s̄)(s - s̄)′ over units. The mean score is not 0 under a penalty."""
        structure, data, weights = self.structure, self.problem.data, self.estimate.data.weights
        directions = self.directions[self.informed].copy()
        directions[:, structure.derived] = self.effects[self.informed, : structure.size][:, structure.derived]
        sums = np.zeros((len(data.subsets.members), 1 + structure.size))
        by_sequence(*one_pass(structure, self.point, data.pack(merge=False)), sums)
        divisor = np.where(structure.domain.probability & (self.point > 0), self.point, 1.0)
        units, which = np.unique(data.sample.units[data.subsets.members], return_inverse=True)
        if weights[units].sum() <= len(directions):
            raise ModelError(f"The sandwich needs more units than the {len(directions)} parameters that it covers.")
        scores = np.zeros((len(units), len(directions)))
        np.add.at(scores, which, sums[:, 1:] / divisor @ directions.T)
        scores -= np.average(scores, axis=0, weights=weights[units])
        return scores.T @ (weights[units, None] * scores)
