"""Times that are a little early or late, moved to the occasions that they stand for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .steps import Step, advance, steps_between
from .times import Calendar

NEAR = 0.1 + 1e-9  # the part of a step by which a time may be off


def snap(
    ticks: NDArray[Any], bounds: NDArray[np.int64], calendar: Calendar, step: Step
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each row's occasion, as a tick and as a count of steps within its unit, and whether the row is too far from it.

    A unit's occasions are whole multiples of the step if those suit it. Otherwise they keep time with its median row.
    """
    starts, lengths = bounds[:-1], np.diff(bounds)
    unit = np.repeat(np.arange(len(starts)), lengths)
    elapsed = steps_between(ticks[starts][unit], ticks, calendar, step)
    counts = np.rint(elapsed).clip(max=2**53).astype(np.int64)
    medians = np.lexsort([elapsed - counts, unit])[starts + (lengths - 1) // 2]
    moved = counts - counts[medians][unit]
    nominal = advance(ticks[medians], np.arange(len(bounds)), unit, moved, calendar, step)
    if step.unit in ("", "microsecond"):
        multiples = np.rint(ticks / step.size).clip(-(2**53), 2**53).astype(np.int64) * step.size
        suited = np.logical_and.reduceat(np.abs(ticks - multiples) <= NEAR * step.size, starts)
        nominal = np.where(suited[unit], multiples, nominal)
    return nominal, counts, np.abs(steps_between(nominal, ticks, calendar, step)) > NEAR
