"""Spreads and precisions, at one end of which the likelihood has no bound: when they are held, or collapse."""

import math

from ..runtime import kernel
from ..structures import UNMEASURED, Task
from .state import HAS_COLLAPSED, NARROWEST, Point, Workspace, presses

SINGULAR = 1e-6  # a share of a response's variance that the others leave; the curvature's condition is its square


@kernel
def hold_spreads(task: Task, w: Workspace) -> bool:
    """Set w.support and w.least at w.here, whose curvature is known. Returns whether a spread was let go.

    One without support may not narrow, or its state would close in on whichever observation it has a trace of.
    """
    rules, here, released = task.rules, w.here, False
    for j in range(task.model.size):
        if rules.support[j] >= 0:
            w.support[j] = w.metric.curvature[rules.support[j]]
        if task.bounds[j] > -math.inf:
            width = rules.widening[j] * here.z[j]
            least = width if w.support[j] < UNMEASURED else task.bounds[j]
            released = released or least < width <= w.least[j]
            w.least[j] = least
            if presses(task, w, here, j):
                here.gradient[j] = 0.0
    detach_held(task, w, here)
    return released


@kernel
def detach_held(task: Task, w: Workspace, point: Point) -> None:
    """Take the items that press on their bounds out of the others' curvature, so that no step counts on moving them."""
    rules = task.rules
    for run in range(len(rules.runs)):
        items, size, at = rules.items[rules.runs[run, 0] :], rules.runs[run, 1], rules.runs[run, 2]
        for j in range(size):
            if presses(task, w, point, items[j]):
                for other in range(size):
                    if other != j:
                        w.metric.curvature[at + max(j, other) * size + min(j, other)] = 0.0


@kernel
def has_collapsed(task: Task, w: Workspace) -> bool:
    if w.here.value[NARROWEST] < SINGULAR:
        w.counters[HAS_COLLAPSED] = 1
    for j in range(task.model.size):
        if task.rules.widening[j] * w.here.z[j] < task.floors[j]:
            w.counters[HAS_COLLAPSED] = 1
    return w.counters[HAS_COLLAPSED] > 0
