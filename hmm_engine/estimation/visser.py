"""Visser's three ways to impose equalities inside EM, kept for comparison with the exact maximum.

Each is the ordinary M-step, after which tied probabilities are made equal and the rest of their rows rescaled. The
common value is their mean, their mean weighted by the stationary distribution, or found by a secant search.
"""

import time
from collections.abc import Callable

import numpy as np

from ..arrays import Array, Indices
from ..engine import codes
from ..engine.problem import Jobs, run_jobs
from ..errors import ModelError
from ..model.structure import Structure
from .options import Options

_EDGE = 1e-9


class _Ties:
    """Groups of equal probabilities, and the rows that must make room for them."""

    def __init__(self, structure: Structure, way: str) -> None:
        feasible, rows = structure.feasible, structure.domain.rows
        self.k, self.transition = structure.k, structure.transition.span
        if (
            structure.runs
            or structure.stationary
            or structure.membership
            or structure.transition.n_columns
            or len(structure.coding.starts) > 1
        ):
            raise _undefined(
                way, "Categorical responses, free initial probabilities, constant transitions and one class"
            )
        labels = np.arange(structure.size)
        for row, target in zip(feasible.equalities, feasible.targets):
            places = np.flatnonzero(row)
            if len(places) != 2 or row.sum() or target:
                raise _undefined(way, "constraints that fix a probability or make two equal")
            labels[labels == labels[places[1]]] = labels[places[0]]
        if len(feasible.slack(feasible.centre)):
            raise _undefined(way, "equalities, and no inequality")
        self.groups = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]
        self.fixed, self.centre = feasible.fixed, feasible.centre
        self.loose = ~feasible.fixed & (np.bincount(labels)[labels] == 1)
        self.starts, self.row = rows[:, 0], np.repeat(np.arange(len(rows)), rows[:, 1] - rows[:, 0])
        if any(not self.loose[self.row == self.row[place]].any() for group in self.groups for place in group):
            raise _undefined(way, "a probability in each tied row that is neither tied nor fixed")
        if way == "weighted":
            if any(self.row[group].min() == 0 for group in self.groups):
                raise _undefined(way, "ties that leave out the initial probabilities, which have no stationary weight")
            steps = (feasible.centre[self.transition].reshape(self.k, -1) > 0) + np.eye(self.k) > 0
            if not np.linalg.matrix_power(steps, self.k).all():
                raise _undefined(way, "an ergodic chain: with an absorbing or transient state, the weights vanish")

    def totals(self, values: Array) -> Array:
        """The sum of each item's row."""
        return np.add.reduceat(values, self.starts, axis=-1)[..., self.row]

    def filled(self, theta: Array, free: np.ndarray) -> Array:
        """θ with its `free` items rescaled, so that rows sum to 1."""
        theta = np.where(self.fixed, self.centre, theta.clip(1e-300))
        return np.where(free, theta * (1 - self.totals(theta * ~free)) / self.totals(theta * free).clip(1e-300), theta)

    def holding(self, theta: Array, group: Indices, value: Array) -> Array:
        theta = theta.copy()
        theta[..., group] = value[..., None]
        return self.filled(theta, self.loose)

    def averaged(self, theta: Array, weighted: bool) -> Array:
        weights = np.ones((*theta.shape[:-1], self.k))
        if weighted:
            matrix = theta[..., self.transition].reshape(*weights.shape, self.k)
            weights = np.linalg.pinv((np.eye(self.k) - matrix + 1).swapaxes(-1, -2)).sum(axis=-1).clip(1e-300)
        theta = theta.copy()
        for group in self.groups:
            own = weights[..., (self.row[group] - 1) % self.k]
            theta[..., group] = ((own * theta[..., group]).sum(axis=-1) / own.sum(axis=-1))[..., None]
        held = self.totals(theta * ~self.loose * ~self.fixed)  # ties in one row must not overfill it
        room = (1 - _EDGE) * (1 - self.totals(self.centre * self.fixed)) / held.clip(1e-300)
        for group in self.groups:
            theta[..., group] *= np.minimum(room[..., group].min(axis=-1, keepdims=True), 1)
        return self.filled(theta, self.loose)

    def searched(self, theta: Array, gradient_at: Callable[[Array], Array]) -> Array:
        """Secant steps to where the log-likelihood is level along each tie, the other rows staying as they are."""
        for group in self.groups:
            per_row = self.totals(np.isin(np.arange(theta.shape[-1]), group) * 1.0)[group]
            value = theta[..., group[0]]
            top = value + (self.totals(theta * self.loose)[..., group] / per_row).min(axis=-1)
            direction = self.holding(theta, group, top) - self.holding(theta, group, 0 * top)
            before, value = value, value + 1e-3 * (0.5 * top - value) + _EDGE * top
            slope_before = (gradient_at(theta) * direction).sum(axis=-1)
            for _ in range(30):
                slope = (gradient_at(self.holding(theta, group, value)) * direction).sum(axis=-1)
                bend = (slope - slope_before) * np.sign(value - before)
                step = np.where(
                    bend < 0, -slope * np.abs(value - before) / np.minimum(bend, -1e-300), 0.1 * np.sign(slope)
                )
                step = np.where(np.abs(value - before) < 1e-11, 0.0, step)
                before, slope_before = value, slope
                value = (value + step).clip(0.5 * value + _EDGE * top, 0.5 * (value + top) - _EDGE * top)
                if np.abs(value - before).max() < 1e-10:
                    break
            theta = self.holding(theta, group, value)
        return theta


def _undefined(way: str, needs: str) -> ModelError:
    return ModelError(f"equality={way!r} needs {needs}. The default, equality='exact', has no such limit.")


def run_visser(jobs: Jobs, options: Options) -> float:
    """As `run_jobs`. It stops on the change in the estimates, as they need not be a maximum."""
    ties, results, began = _Ties(jobs.problem.structure, options.equality), jobs.results, time.perf_counter()

    def gradient_at(theta: Array) -> Array:
        run_jobs([jobs._replace(starts=np.ascontiguousarray(theta))], codes.EVALUATE, 0, 0.0, 1)
        return jobs.outputs.copy()

    theta = ties.averaged(ties.filled(jobs.starts, ~ties.fixed), False)
    running = np.ones(theta.shape[:2], bool)
    for _ in range(options.iteration_cap):
        moved = ties.averaged(ties.filled(theta * gradient_at(theta), ~ties.fixed), options.equality == "weighted")
        if options.equality == "search":
            moved = ties.searched(moved, gradient_at)
        change, theta = np.abs(moved - theta).max(axis=-1), np.where(running[..., None], moved, theta)
        results[..., codes.ITERATIONS] += running
        running &= change >= 0.01 * options.tolerance
        if not running.any():
            break
    gradient_at(theta)
    jobs.outputs[:] = theta
    statuses = np.where(running, codes.MAX_ITER, codes.CONVERGED)
    results[..., codes.STATUS] = np.where(results[..., codes.OBJECTIVE] > -np.inf, statuses, codes.IMPOSSIBLE)
    return time.perf_counter() - began
