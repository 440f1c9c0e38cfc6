"""Where searches start: at values that are drawn, or at values that are given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..engine.problem import Problem
from ..model.blocks.base import ROUND
from ..model.shrunk import shrunk_of
from ..model.structure import Structure
from ..model.values import read_start
from .winding import winding_slopes

Starts = Sequence[Mapping[str, Array]]  # as users give them
WEAKER = 8  # times: a lasso under which to look for a maximum that has more slopes
_FARTHEST = 30  # a standardised coefficient in a start
_DRAWN_SLOPES = 40  # of those under a lasso
ORIGINS = (
    *("random", "given", "reordered", "free fit", "stretches"),
    *("split", "birth", "graft", "shake", "steepen", "swap"),
    *("fewer states", "more states", "other penalty"),
    *("stretch", "fast state", "one class", "new class", "fewer classes", "more classes"),
    *("weaker lasso", "other strength"),
    "",  # of a fit that was saved without them
)


class Proposal(NamedTuple):
    """Starts for some data sets, on the scale of the search."""

    chosen: Indices
    starts: Array  # (chosen, any, size)
    origins: Indices  # (chosen, any) places in ORIGINS

    @classmethod
    def of(cls, origin: str, chosen: Indices, starts: Array) -> "Proposal":
        return cls(chosen, starts, np.full(starts.shape[:2], ORIGINS.index(origin)))


def drawn_starts(problem: Problem, seed: int, first: int, stop: int, chosen: Indices) -> Array:
    """(chosen, starts, size) those numbered first to stop - 1, on the scale of the search. Start 0 is not random."""
    structure, numbers = problem.structure, np.arange(first, stop)
    starts = np.empty((len(chosen), len(numbers), structure.size))
    rounds = np.maximum(numbers - 1, 0) // (ROUND - 1)  # every round repeats start 0: skip it
    marginals: Any = {name: marginal.only(chosen) for name, marginal in problem.data.marginals.items()}
    lassoed = np.flatnonzero(shrunk_of(structure).by_lasso & structure.traits.slope)
    for number in np.unique(rounds).tolist():
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))
        own = slice(*rounds.searchsorted([number, number + 1]))
        for block in structure.blocks:
            starts[:, own, block.span] = block.starts(
                rng, marginals.get(block.title), numbers[own] - number * (ROUND - 1)
            )
        if len(lassoed) > _DRAWN_SLOPES:  # the others would only have to be led back to 0, at the cost of a dense fit
            starts[:, own, rng.permutation(lassoed)[_DRAWN_SLOPES:]] = 0
    if structure.membership and not structure.spec.own_responses and first == 0 < stop:
        starts[:, 0] = _with_classes_apart(problem, starts[:, 0], chosen)
    for block in (each for each in structure.regressions if each.response.angular and each.locations[0].covariates):
        location, slopes = block.locations[0], winding_slopes(problem, chosen, block)
        sloped, every_other = location.terms > 0, numbers[:, None] % 2 == 0
        starts[..., location.places[sloped]] += slopes[:, None, location.terms[sloped] - 1] * every_other
    return starts


def _with_classes_apart(problem: Problem, start: Array, chosen: Indices) -> Array:
    """Start 0 (chosen, size). Classes that began alike would stay so: all but the first take a fixed random start."""
    structure, other = problem.structure, drawn_starts(problem, 0, 1, 2, chosen)[:, 0]
    for places in structure.places[1:]:
        own = np.setdiff1d(places, structure.places[0])
        start[:, own] = other[:, own]
    return start


def given_starts(structure: Structure, starts: Starts) -> Array | None:
    """(1, starts, size) in the user's units."""
    return np.array([[read_start(structure, values) for values in starts]]) if starts else None


def as_start(problem: Problem, theta: Array) -> Array:
    """θ (size) or (data sets, any, size) as starts in the user's units."""
    return problem.scaling.to_user(drawn_in(problem.structure, problem.scaling.to_search(np.array(theta, ndmin=3))))


def drawn_in(structure: Structure, points: Array) -> Array:
    """Points (..., size) of the search, with what has run off drawn in. From afar, a search would only crawl back."""
    points = points.copy()
    for block in structure.blocks:
        places = block.offset + np.flatnonzero(structure.traits.may_run_off[block.span])
        farthest = np.abs(points[..., places]).max(axis=-1, keepdims=True, initial=0)
        points[..., places] /= np.maximum(farthest / _FARTHEST, 1)
    return points
