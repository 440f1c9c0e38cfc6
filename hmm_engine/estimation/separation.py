"""Which coefficients of a separated fit run off, and so which term would keep them finite."""

import numpy as np

from ..arrays import Array, Mask
from ..checks import listed
from ..engine.problem import Problem
from ..model.blocks.base import Block
from ..model.parameters import Placement
from ..model.shrinkage import Ridge
from ..model.structure import Structure

_FLAT = 1e-3  # information, and a gradient, that count as none
_FAR = 0.5  # a standardised coefficient's part in the flat directions
_ENOUGH = 0.1  # the strength of a ridge
_AT_ONCE = 5_000_000  # entries of the curvature


def advice_on(problem: Problem, points: Array) -> list[str]:
    """For each data set, at a point (data sets, size) of the search that is on its way to infinity."""
    structure, found = problem.structure, []
    count = -(-len(points) * sum(len(run) ** 2 for run in structure.runs) // _AT_ONCE)
    for own in np.array_split(np.arange(len(points)), min(count, len(points))):
        found.append(_running_off(problem.only(own), points[own]))
    patterns, which = np.unique(np.vstack(found), axis=0, return_inverse=True)
    texts = [_advice(structure, pattern) for pattern in patterns]
    return [texts[number] for number in which.ravel()]


def _running_off(problem: Problem, points: Array) -> Mask:
    """(data sets, size) the slopes that do, and the intercepts that would even without those."""
    structure, slope = problem.structure, problem.structure.traits.slope
    free = structure.traits.may_run_off & ~structure.feasible.fixed
    slopes = _flat(problem, points, free)[0] & slope
    intercepts, gradients = _flat(problem, np.where(slopes, 0.0, points), free & ~slope)
    return (slopes | intercepts & (np.abs(gradients) < _FLAT)) & ~structure.traits.limit


def _flat(problem: Problem, points: Array, chosen: Mask) -> tuple[Mask, Array]:
    """Which of the chosen coefficients lie far out along directions without information, and the gradients."""
    gradients, squares, _ = problem.curvature(points)
    parts = np.zeros(points.shape)
    for run, square in squares:
        if (own := chosen[run]).any():
            amounts, directions = np.linalg.eigh(square[:, own][..., own])
            flat = directions * (amounts < _FLAT)[:, None]
            parts[:, run[own]] = (flat @ (flat.swapaxes(1, 2) @ points[:, run[own], None]))[..., 0]
    return np.abs(parts) > _FAR, gradients


def _intercepts(block: Block, placement: Placement, structure: Structure) -> str:
    """Their pattern."""
    if block in structure.emissions:
        return f"{placement.title}.intercept[*]"
    return f"{block.title}[{'*' if block in structure.heads else '*,*'}].intercept"


def _is_location(structure: Structure, placement: Placement) -> bool:
    return any(placement is each for block in structure.regressions for each in block.locations)


def _advice(structure: Structure, running: Mask) -> str:
    names, by_penalty, slope = dict[str, None](), False, structure.traits.slope
    for block in structure.blocks:
        for placement in (each for each in block.placements if each.linked):
            if (running & slope)[placement.places].any():
                names[block.title] = None
            if running[placement.intercepts].any():
                if block.k > 1 and not structure.spec.penalty and _is_location(structure, placement):
                    by_penalty = True
                else:
                    names[_intercepts(block, placement, structure)] = None
    cures = ["penalty=0.01"] * by_penalty
    if names:
        terms = [*structure.spec.shrink, *(Ridge(name, _ENOUGH) for name in names)]
        cures.append(f"shrink={terms!r}")
    if not cures:
        return "No penalty acts on them: look for a level that never occurs."
    subject = listed(np.array(structure.names)[running], 4)
    return f"They include {subject}. To keep them finite, give {' and '.join(cures)}."
