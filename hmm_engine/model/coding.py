"""All that a model takes from data besides its estimates. It is the same for any number of states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.columns import Level
from ..data.panel import PanelData
from ..data.steps import CONTINUOUS
from .formulas.design import Design
from .spec import Spec

# How a stretch of the chain starts. For each of `Spec.conditions`: the level conditioned on; for a number,
# SLOPED if the start is a logit in it and FLAT if not; or UNCONDITIONED.
StartClass = tuple[int, ...]
SLOPED, UNCONDITIONED, FLAT = 0, -1, -2


@dataclass(frozen=True)
class Coding:
    levels: tuple[tuple[Level, ...], ...]  # of each response; empty for a number, or until they are known
    designs: tuple[tuple[Design, ...], ...]  # of each response's linked parameters
    initial: Design | None
    transition: Design | None
    starts: tuple[StartClass, ...] = ()
    times: tuple[Level, ...] = ()  # those with a transition matrix of their own
    known: tuple[int, ...] = ()  # the states that the data name
    step: Any = None  # as `PanelData.step`
    corrections: tuple[str, ...] | None = None  # the columns added to the start's formula; None until they are known
    format_1: bool = False  # whether data are read as in that saved format, so that its fits keep their scores
    membership: Design | None = None
    sets: tuple[tuple[int, ...], ...] = ()  # of states, in which the data say that one lies

    @classmethod
    def blank(cls, spec: Spec) -> Self:
        designs = tuple(response.designs for response in spec.responses)
        return cls(
            ((),) * len(designs),
            designs,
            spec.initial_design,
            spec.transition_design,
            membership=spec.membership_design,
        )

    def aligned(self, panel: PanelData) -> PanelData:
        """New data on the grid that the fitted data had."""
        if CONTINUOUS.public in (self.step, panel.step):  # any times will do, or else the encoding refuses them
            return panel
        return (panel.with_exact_floats() if self.format_1 else panel).with_step(self.step)

    def with_further_starts(self, starts: Iterable[StartClass]) -> Self:
        return replace(self, starts=tuple(sorted({*self.starts, *starts})))

    def forgetting_transforms(self) -> Self:
        designs = tuple(tuple(design.forgetting_transforms() for design in own) for own in self.designs)
        chain = self.initial, self.transition, self.membership
        initial, transition, membership = (design and design.forgetting_transforms() for design in chain)
        return replace(self, designs=designs, initial=initial, transition=transition, membership=membership)


def class_name(spec: Spec, coding: Coding, start: StartClass) -> str:
    """What follows the state in `initial[0|y=1]`."""
    if len(coding.starts) == 1 and set(start) <= {FLAT, UNCONDITIONED}:
        return ""
    parts = []
    for condition, code in zip(spec.conditions, start):
        if code != UNCONDITIONED:
            labels = condition.response.labels(coding.levels[condition.number])
            parts.append(condition.label + (f"={labels[code]}" if condition.response.discrete else ""))
    return "|" + ",".join(parts) if parts else ""


def measured(spec: Spec, start: StartClass) -> list[int]:
    """Which of the conditions a class's probabilities are a logit in."""
    return [row for row, code in enumerate(start) if code == SLOPED and not spec.conditions[row].response.discrete]


def tabled(spec: Spec, coding: Coding) -> list[StartClass]:
    """The classes that have free probabilities."""
    return [start for start in coding.starts if not measured(spec, start)]
