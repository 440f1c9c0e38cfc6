from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

import numpy as np

from hmm_kernels.families import poisson

from ...arrays import Array, Mask
from ...data.columns import plain
from ...data.panel import PanelData
from ...errors import DataError, Explosion, ModelError
from ..blocks.base import Glance
from ..distributions import Count, Distribution
from ..formulas.design import Design, Learnt
from ..formulas.source import Source
from ..formulas.syntax import Formula
from .base import Levels, Regression, log_odds

_LARGEST_MEAN = 1e15  # floats hold every count up to here


@dataclass(frozen=True, repr=False)
class Poisson(Regression):
    """A count with log mean η + offset. `offset` is a column or an expression, such as "log(exposure)"."""

    offset: str | None = None
    counts, n_extras = True, 2
    kernels: ClassVar[ModuleType] = poisson
    reach = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset is not None:
            formula = self._offset.formula if isinstance(self.offset, str) else Formula()
            if formula.terms != ((0,),) or formula.learns:
                raise ModelError(f"offset is one column or expression, such as 'log(exposure)', not {self.offset!r}.")

    @property
    def _offset(self) -> Design:
        return Design(str(self.offset), (Learnt(),))

    def formulas(self) -> list[Formula]:
        return super().formulas() + ([] if self.offset is None else [self._offset.formula])

    def read(self, panel: PanelData, levels: Levels) -> Array:
        y = super().read(panel, levels)
        if (faulty := (y < 0) | (y > np.floor(y))).any():
            row = int(faulty.argmax())
            raise DataError(f"Column {self.column!r} has {plain(y[row])} at {panel.where(row)}, which is not a count.")
        return y

    def extras(self, source: Source, y: Array, needed: Mask) -> Array:
        from scipy.special import gammaln

        offset = np.zeros(source.size) if self.offset is None else self._offset.build(source, needed)[1][0]
        return np.stack([offset, gammaln(np.nan_to_num(y) + 1)])

    def distribution(self, eta: Array, further: Array, extras: Array) -> Distribution:
        if (eta + extras[0] > np.log(_LARGEST_MEAN)).any():
            raise Explosion(f"The mean of {self.column} passes {_LARGEST_MEAN:.0e}. Does its lag make it explode?")
        return Count(np.exp(eta + extras[0]))

    def starts(self, shares: Array, spread: Array, glance: Glance, levels: Levels) -> tuple[Array, float]:
        typical = glance.quantiles(shares) + 0.5 * glance.mean.clip(0.01, 1)[:, None, None]
        return np.log(typical) + 0.1 * spread * log_odds(shares) - glance.offset[:, None, None], 0.0
