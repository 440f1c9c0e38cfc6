"""What a family declares, and the arguments that regressions share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from typing import Any, ClassVar, Literal

import numpy as np

from ...arrays import Array, Indices, Mask
from ...data.columns import Level, level_name, plain
from ...errors import ModelError
from ..formulas.design import check_names
from ..formulas.syntax import Formula, parse, sides, spelling
from ..parameters import Parameter

Levels = tuple[Level, ...]


@dataclass(frozen=True)
class Marginal:
    """A response in several data sets, on the scale of the search: all that starts and limits may depend on."""

    n_obs: Array  # (data sets) weighted
    mean: Array  # (data sets)
    variance: Array  # (data sets)
    values: Array  # (data sets, m) a sorted sample
    offset: Array  # (data sets) the mean of its offset, or 0
    n_levels: int

    def quantiles(self, shares: Array) -> Array:
        """(data sets, *shares.shape)"""
        return self.values[:, (shares * self.values.shape[1]).astype(int)]

    def only(self, chosen: Indices) -> Marginal:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[:-1]})


@dataclass(frozen=True, repr=False)
class Family:
    """The distribution of one column, given the state.

    Attributes
    ----------
    parameters : tuple of Parameter
        The first is the one that `formula` governs.
    kernels : str
        The name of the module that holds its `density` kernel.
    outcome : {"number", "count", "binary", "nominal", "ordered"}
        How its column is read.
    """

    formula: str
    parameters: ClassVar[tuple[Parameter, ...]]
    kernels: ClassVar[str]
    outcome: ClassVar[Literal["number", "count", "binary", "nominal", "ordered"]] = "number"

    def __post_init__(self) -> None:
        _check_declaration(type(self))
        column, _ = sides(self.formula)
        if not column:
            raise ModelError(f"The formula {self.formula!r} needs the response column before '~'.")
        if "(" in column and "~" in self.formula and "`" not in self.formula.partition("~")[0]:
            raise ModelError(f"The response {column!r} must be a column. Add it to the data, or quote it in backticks.")

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in arguments_of(self).items() if name != "formula"]
        return f"{type(self).__name__}({', '.join([repr(self.formula), *options])})"

    @property
    def column(self) -> str:
        """The name of the response."""
        return sides(self.formula)[0]


@dataclass(frozen=True, repr=False)
class Regression(Family):
    """A family whose first parameter has the linear predictor η = intercept[state] + x′β.

    Subclass it to add a family; docs/families.md has an example.

    Parameters
    ----------
    formula : str
        The response and its covariates, such as ``"y ~ x + lag(y)"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.
    """

    _: KW_ONLY
    by_state: bool | Sequence[str] = False
    reference: Mapping[str, Level] | Sequence[tuple[str, Level]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        formulas = [parse(sides(self.formula)[1]), *map(parse, further_formulas(self).values())]
        if not isinstance(self.by_state, bool):
            object.__setattr__(self, "by_state", _checked_terms(self.by_state, formulas))
        if self.reference is not None:
            pairs = tuple((name, plain(level)) for name, level in dict(self.reference).items())
            names = [variable.name for formula in formulas for variable in formula.variables]
            check_names("reference", dict(pairs), [*names, *(name[2:-1] for name in names if name.startswith("C("))])
            object.__setattr__(self, "reference", pairs)

    def admits(self, y: Array) -> Mask:
        """Say which values the response can take. By default, any.

        Parameters
        ----------
        y : numpy.ndarray
            The responses that are not missing.

        Returns
        -------
        numpy.ndarray of bool
        """
        return np.ones(len(y), bool)

    def distribution(self, *parameters: Array) -> Any:
        """Give the response's distribution, for quantiles and residuals. A response with levels needs none.

        Parameters
        ----------
        *parameters : numpy.ndarray
            The declared parameters, on their own scales.

        Returns
        -------
        A frozen distribution of scipy.stats.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method `distribution`.")

    def starts(self, shares: Array, spread: Array, marginal: Marginal) -> Sequence[Array | float]:
        """Propose starting values, for slopes of 0.

        Parameters
        ----------
        shares : numpy.ndarray
            (starts, k) numbers between 0 and 1, which place each state in the response's range.
        spread : numpy.ndarray
            (starts, 1) numbers about 1, to vary how far apart or how wide the states are.
        marginal : Marginal
            The response in each data set, standardised if a parameter has a unit. It has `mean` and `variance` (data
            sets), and `quantiles(shares)` (data sets, starts, k).

        Returns
        -------
        sequence of numpy.ndarray
            Each parameter on its own scale, in a shape that broadcasts to (data sets, starts, k).
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method `starts`.")


def _check_declaration(family: type[Family]) -> None:
    name, parameters = family.__name__, getattr(family, "parameters", None)
    if not (isinstance(parameters, tuple | list) and parameters and all(isinstance(p, Parameter) for p in parameters)):
        raise ModelError(f"{name}.parameters must be a tuple of he.Parameter. One alone needs a comma after it.")
    if not isinstance(getattr(family, "kernels", None), str):
        raise ModelError(f"{name}.kernels must be the name of the module that holds its density kernel.")
    if any(each.unit for each in parameters) and parameters[0].unit != "location":
        raise ModelError(f"The first parameter of {name} must have unit='location', or else none may have a unit.")


def arguments_of(family: Family) -> dict[str, Any]:
    """Those that differ from their defaults."""
    given = {field.name: (getattr(family, field.name), field.default) for field in fields(family)}
    changed = {name: value for name, (value, default) in given.items() if default is MISSING or value is not default}
    return {name: dict(value) if name == "reference" else value for name, value in changed.items()}


def further_formulas(family: Family) -> dict[Parameter, str]:
    """The right-hand sides that give covariates to parameters after the first."""
    found = {}
    for parameter in family.parameters[1:]:
        text = getattr(family, parameter.name, None)
        if text is None:
            continue
        if not (isinstance(text, str) and text.lstrip().startswith("~")):
            raise ModelError(
                f"{parameter.name}= takes a formula such as '~ x', not {text!r:.60}. To hold it at a value, give "
                f"the model a constraint such as '{family.column}.{parameter.name}[*] = 4'."
            )
        if parse(sides(text)[1]).terms:
            found[parameter] = sides(text)[1]
    return found


def _checked_terms(given: Any, formulas: list[Formula]) -> tuple[str, ...]:
    if not isinstance(given, Iterable):
        raise ModelError(f"by_state is True, False or a list of terms, not {given!r}.")
    asked = [given] if isinstance(given, str) else map(str, given)
    known = {spelling(name): name for formula in formulas for name in map(formula.term_name, formula.terms)}
    names = tuple(known.get(spelling(term), term) for term in asked)
    check_names("by_state", names, known.values())
    return names


def checked_levels(levels: Iterable[Any] | None) -> Levels | None:
    if levels is None:
        return None
    if isinstance(levels, str | set) or not isinstance(levels, Iterable):
        raise ModelError(f"levels must be a list, in the order wanted, not {levels!r}.")
    result = tuple(map(plain, levels))
    if not result or len(set(map(level_name, result))) < len(result):
        raise ModelError(f"levels must list each level once, not {list(result)}.")
    return result


def log_odds(share: Array) -> Array:
    return np.log(share) - np.log1p(-share)


def located_starts(shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, Array]:
    """Locations at quantiles, nudged apart where those tie, and scales that differ too."""
    return marginal.quantiles(shares) + 0.05 * log_odds(shares), spread * (0.4 + 0.4 * (7 * shares % 1))
