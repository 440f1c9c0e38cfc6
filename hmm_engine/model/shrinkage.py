"""What users write to shrink coefficients: a lasso or a ridge."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..checks import nonnegative, one_of
from ..errors import ModelError
from .chains.kinds import Kind

GROUPS = ("term", "states", "both")
_STRONGEST = 1e100


@dataclass(frozen=True, repr=False)
class Shrinkage(Kind):
    on: str | Sequence[str]
    strength: float | None = None
    _POSITIONAL = 2

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if isinstance(self.on, Iterable) and not isinstance(self.on, str):
            object.__setattr__(self, "on", tuple(self.on))
        if not (isinstance(self.on, str | tuple) and self.on and all(isinstance(each, str) for each in self.names)):
            raise ModelError(
                f"{kind} first takes a block such as 'y', a name, or a list of those, not {self.on!r:.60}."
            )
        if self.strength is not None:
            object.__setattr__(self, "strength", checked_strength(self.strength))

    @property
    def names(self) -> Sequence[str]:
        """What it is `on`, as a tuple even if that is one name."""
        return (self.on,) if isinstance(self.on, str) else self.on


@dataclass(frozen=True, repr=False)
class Lasso(Shrinkage):
    """A penalty that sets coefficients to exactly 0, for `shrink=`: the objective loses strength × Σ|b|.

    Each b is a slope times its column's standard deviation. What the data choose in this way has no valid Wald test or
    interval, so the fit shows none. See `Fit.relaxed` and `Bootstrap.kept`.

    Parameters
    ----------
    on : str or list of str
        A response, "initial", "transition", "rate" or "class", which means its slopes. Or names of coefficients, in
        which * stands for anything, such as "y.gene*" or "transition[0,*].x". Those may include intercepts.
    strength : float, optional
        In units of the log-likelihood. By default it is left for `cross_validate` to choose.
    group : {"term", "states", "both"}, optional
        What leaves together: the columns of a term, such as a factor's; a column's slopes in all states, moves, levels
        and classes; or all of a term's slopes. A group of m costs strength × √(m Σb²). By default each is alone.

    Examples
    --------
    >>> model = he.HMM(he.Logit("union ~ married + educ + black"), states=1, shrink=[he.Lasso("union", 60)])
    >>> model.fit(he.datasets.union()).params.iloc[3:].round(2).to_dict()
    {'union.married': 0.09, 'union.educ': 0.0, 'union.black': 0.52}
    """

    group: Literal["term", "states", "both"] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group is not None:
            one_of("group", self.group, GROUPS)


@dataclass(frozen=True, repr=False)
class Ridge(Shrinkage):
    """A penalty that draws coefficients towards 0, for `shrink=`: the objective loses strength × Σb².

    Each b is a slope times its column's standard deviation. It is a normal prior with a variance of 1 / (2 strength),
    so 0.1 is enough to keep a separated fit finite, and changes little else.

    Parameters
    ----------
    on : str or list of str
        A block, which means its slopes, or names of coefficients, as for `Lasso`.
    strength : float, optional
        In units of the log-likelihood. By default it is left for `cross_validate` to choose.

    Examples
    --------
    >>> model = he.HMM(he.Logit("union ~ married + educ + black"), states=1, shrink=[he.Ridge("union", 60)])
    >>> round(model.fit(he.datasets.union()).n_params, 1)
    3.6
    """


SHRINKAGES = {kind.__name__: kind for kind in (Lasso, Ridge)}


def checked_strength(value: Any) -> float:
    if (strength := nonnegative("A strength", value)) > _STRONGEST:
        raise ModelError(f"A strength is at most {_STRONGEST:g}, not {strength:g}.")
    return strength


def checked_shrink(shrink: Any) -> tuple[Lasso | Ridge, ...]:
    terms = tuple(shrink) if isinstance(shrink, list | tuple) else () if shrink is None else (shrink,)
    if not all(isinstance(term, Lasso | Ridge) for term in terms):
        raise ModelError(f"shrink is a list such as [Lasso('y', 20), Ridge('transition', 0.1)], not {shrink!r:.60}.")
    return terms
