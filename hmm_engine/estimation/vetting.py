"""Checks before a search, of what would give wrong results without any sign."""

import itertools

import numpy as np

from ..engine.problem import Problem
from ..errors import ModelError
from ..model.families import FAMILIES
from ..model.structure import Structure
from .starts import drawn_starts

_STEP, _TOLERANCE = 1e-5, 1e-3
_passed: set[type] = set(FAMILIES.values())


def vet_families(problem: Problem) -> None:
    """At a start, once in a process: the scores against finite differences, and that there is information.

    A wrong score in a user's own family can give right estimates with wrong standard errors.
    """
    blocks = [each for each in problem.structure.regressions if type(each.response.family) not in _passed]
    sound = np.delete(np.arange(problem.data.count), list(problem.data.faults))[:1] if blocks else ()
    for block in blocks if len(sound) else ():
        one, name = problem.only(np.asarray(sound)), type(block.response.family).__name__
        point, places = drawn_starts(one, 0, 1, 2, np.array([0]))[0, 0], [p.intercepts[0] for p in block.predictors]
        steps = _STEP * np.eye(len(point))[places]
        objectives, gradients = one.evaluate(np.vstack([point, point + steps, point - steps])[None])
        if not np.isfinite(objectives).all():
            continue
        slopes = np.subtract(*np.split(objectives[0, 1:], 2)) / (2 * _STEP)
        found = zip(block.predictors, slopes, gradients[0, 0, places], one.information(point[None])[0, places])
        for placement, slope, gradient, information in found:
            if abs(slope - gradient) > _TOLERANCE * abs(slope) + 1e-8 * abs(objectives[0, 0]):
                raise ModelError(
                    f"The score of {name} for {placement.parameter.name} is not the derivative of its log density: "
                    f"over the data it gives {gradient:.4g}, where finite differences give {slope:.4g}."
                )
            if gradient and not information > 0:
                raise ModelError(f"The kernel of {name} gives no information for {placement.parameter.name}.")
        _passed.add(type(block.response.family))


def vet_exact_states(structure: Structure) -> None:
    """An entry has a density and a visit a probability. A fit that could mistake them would depend on the unit."""
    if structure.spec.exact and structure.spec.exact_by_known_states:
        return
    for emitted, state in itertools.product(structure.emitted, structure.spec.exact):
        tables = (
            structure.feasible.centre[each.span].reshape(each.k, -1) > 0
            for each in emitted.responses
            if each.row_length
        )
        if not any(not (np.delete(table, structure.spec.exact, 0) & table[state]).any() for table in tables):
            raise ModelError(
                f"The data must show when state {state} is entered, since it is exact. Name it in a column of "
                f"known_states=, or give it a level of its own: constraints such as 'y[{state},dead] = 1', and "
                "'y[i,dead] = 0' for each other state i."
            )


def vet_classes(problem: Problem) -> None:
    subsets = problem.data.subsets
    if problem.structure.membership and not problem.data.faults:
        units, firsts = problem.data.sample.units[subsets.members], subsets.bounds[:-1]
        if (np.minimum.reduceat(units, firsts) == np.maximum.reduceat(units, firsts)).all():
            raise ModelError("A unit stays in one class, so classes need several units, and the data have only one.")
