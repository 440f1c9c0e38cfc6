from collections.abc import Sequence
from dataclasses import dataclass

from ...data.columns import Level
from ...errors import ModelError
from ..formulas.syntax import sides
from ..parameters import Parameter
from .base import Family, checked_levels


@dataclass(frozen=True, repr=False)
class Categorical(Family):
    """A response with a free probability for each level in each state, named ``y[state,level]``.

    Parameters
    ----------
    formula : str
        The response's column.
    levels : list, optional
        The levels, in order. By default, those in the data.

    Examples
    --------
    >>> he.Categorical("answer", levels=["no", "maybe", "yes"])
    Categorical('answer', levels=('no', 'maybe', 'yes'))
    """

    levels: Sequence[Level] | None = None
    parameters = (Parameter("probability", "simplex"),)
    kernels = "hmm_kernels.families.table"
    outcome = "nominal"

    def __post_init__(self) -> None:
        super().__post_init__()
        if sides(self.formula)[1] != "1":
            raise ModelError(f"Categorical takes no covariates, as in {self.formula!r}. Logit and Ordinal do.")
        object.__setattr__(self, "levels", checked_levels(self.levels))
