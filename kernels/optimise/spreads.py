"""Standard deviations, whose likelihood has no bound as they near 0: when they are held up, and when they collapse."""

import math

from ..runtime import kernel
from ..structures import LOG_SPREAD, Task
from .state import HAS_COLLAPSED, Point, Workspace

UNMEASURED = 0.5  # a state with fewer expected observations than this says nothing of its spread


@kernel
def hold_spreads(task: Task, w: Workspace) -> bool:
    """Set w.support and w.least at w.here, whose curvature is known. Returns whether a spread was let go.

    The information of a spread σ is 2 × support / σ², and that of log σ is 2 × support. One without support may not
    shrink, or its state would close in on whichever observation it has a trace of.
    """
    rules, here, released = task.rules, w.here, False
    for run in range(len(rules.runs)):
        start, size, at = rules.runs[run, 0], rules.runs[run, 1], rules.runs[run, 2]
        for j in range(start, start + size):
            unit = 1.0 if rules.role[j] == LOG_SPREAD else here.z[j]
            w.support[j] = 0.5 * unit**2 * w.metric.curvature[at + (j - start) * (size + 1)]
            if task.bounds[j] > -math.inf:
                least = here.z[j] if w.support[j] < UNMEASURED else task.bounds[j]
                released = released or least < here.z[j] <= w.least[j]
                w.least[j] = least
                if here.z[j] <= least:
                    here.gradient[j] = max(here.gradient[j], 0.0)
    detach_held(task, w, here)
    return released


@kernel
def detach_held(task: Task, w: Workspace, point: Point) -> None:
    """Take the items that press on their bounds out of the others' curvature, so that no step counts on moving them."""
    rules = task.rules
    for run in range(len(rules.runs)):
        start, size, at = rules.runs[run, 0], rules.runs[run, 1], rules.runs[run, 2]
        for j in range(size):
            if point.z[start + j] <= w.least[start + j] and point.gradient[start + j] == 0.0:
                for other in range(size):
                    if other != j:
                        w.metric.curvature[at + max(j, other) * size + min(j, other)] = 0.0


@kernel
def has_collapsed(task: Task, w: Workspace) -> bool:
    for j in range(task.model.size):
        if w.here.z[j] < task.floors[j]:
            w.counters[HAS_COLLAPSED] = 1
    return w.counters[HAS_COLLAPSED] > 0
