from collections.abc import Sequence
from dataclasses import dataclass

from ...data.columns import Level
from ...data.panel import PanelData
from ...errors import ModelError
from ..blocks.base import Place
from ..blocks.responses import CategoryTable, ResponseBlock
from ..formulas.design import Design
from .base import Family, Levels, checked_levels


@dataclass(frozen=True, repr=False)
class Categorical(Family):
    """A response with a free probability for each level in each state. `levels` fixes them and their order."""

    levels: Sequence[Level] | None = None
    discrete = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.design.text != "1":
            raise ModelError(f"Categorical takes no covariates, as in {self.formula!r}. Logit and Ordinal do.")
        object.__setattr__(self, "levels", checked_levels(self.levels))

    def assumed_levels(self) -> Levels:
        return tuple(self.levels or ())

    def learn_levels(self, panel: PanelData) -> Levels:
        return self.assumed_levels() or panel.factor(self.column).levels

    def block(self, place: Place, k: int, levels: Levels, design: Design) -> ResponseBlock:
        return CategoryTable(place, k, self, levels)
