"""What a family declares, and the arguments that regressions share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Literal

import numpy as np

from ...arrays import Array, Indices, Mask
from ...data.columns import Level, level_name, plain
from ...errors import ModelError
from ..formulas.design import check_names
from ..formulas.syntax import Formula, parse, sides, spelling
from ..parameters import ZERO, Parameter, log_odds

Levels = tuple[Level, ...]
_MOST_PARAMETERS = 8  # so that a kernel's row of 16 has room for further columns


@dataclass(frozen=True)
class Marginal:
    """A response in several data sets, on the scale of the search: all that starts and limits may depend on."""

    n_obs: Array  # (data sets) weighted
    mean: Array  # (data sets)
    variance: Array  # (data sets)
    values: Array  # (data sets, m) a sorted sample, without the zeros that are a mass beside a density
    zeros: Array  # (data sets) the share of zeros in the whole sample
    given: Array  # (data sets) the mean of its offset or its trials, or 0
    n_levels: int

    def quantiles(self, shares: Array) -> Array:
        """(data sets, *shares.shape)"""
        return self.values[:, (shares * self.values.shape[1]).astype(int)]

    def only(self, chosen: Indices) -> Marginal:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[:-1]})


@dataclass(frozen=True, repr=False)
class Family:
    """The distribution of one column, given the state. With a list of columns or formulas, each has its own.

    Attributes
    ----------
    parameters : tuple of Parameter
        The first is the one that `formula` governs.
    kernels : str
        The name of the module that holds its `density` kernel.
    outcome : {"number", "angle", "count", "successes", "binary", "nominal", "ordered"}
        How its column is read.
    """

    formula: Any
    parameters: ClassVar[tuple[Parameter, ...]]
    kernels: ClassVar[str]
    outcome: ClassVar[Literal["number", "angle", "count", "successes", "binary", "nominal", "ordered"]] = "number"

    def __post_init__(self) -> None:
        _check_declaration(type(self))
        if not isinstance(self.formula, str):
            object.__setattr__(self, "formula", _checked_list(self.formula))
        for text in texts_of(self):
            column, _ = sides(text)
            if not column:
                raise ModelError(f"The formula {text!r} needs the response column before '~'.")
            if "(" in column and "~" in text and "`" not in text.partition("~")[0]:
                raise ModelError(
                    f"The response {column!r} must be a column. Add it to the data, or quote it in backticks."
                )

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in arguments_of(self).items() if name != "formula"]
        formula = self.formula if isinstance(self.formula, str) else list(self.formula)
        return f"{type(self).__name__}({', '.join([repr(formula), *options])})"

    @property
    def column(self) -> str:
        """The name of the response, or of the first."""
        return self.members[0].column if self.members != (self,) else sides(self.formula)[0]

    @property
    def members(self) -> tuple[Family, ...]:
        """A family for each of its columns."""
        return (self,) if isinstance(self.formula, str) else tuple(replace(self, formula=text) for text in self.formula)


@dataclass(frozen=True, repr=False)
class Regression(Family):
    """A family whose first parameter has the linear predictor η = intercept[state] + x′β.

    Subclass it to add a family; docs/families.md has an example.

    Parameters
    ----------
    formula : str or list of str
        The response and its covariates, such as ``"y ~ x + lag(y)"``.
    by_state : bool or list of str
        Whether all slopes differ by state, or the terms whose slopes do.
    reference : dict, optional
        The reference level of each factor that should not have its first.
    """

    _: KW_ONLY
    by_state: bool | Sequence[str] = False
    reference: Mapping[str, Level] | Sequence[tuple[str, Level]] | None = None
    admitted: ClassVar[str] = ""  # what a message says of the values that `admits` takes

    def __post_init__(self) -> None:
        super().__post_init__()
        formulas = [*(parse(sides(text)[1]) for text in texts_of(self)), *map(parse, further_formulas(self).values())]
        if not isinstance(self.by_state, bool):
            object.__setattr__(self, "by_state", _checked_terms(self.by_state, self))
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

    def statistics(self, y: Array) -> Sequence[Array]:
        """Give costly functions of the response, which the kernel then finds after its parameters. By default, none.

        Parameters
        ----------
        y : numpy.ndarray
            The responses, with NaN where they are missing.

        Returns
        -------
        sequence of numpy.ndarray
        """
        return ()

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
    if len(parameters) > _MOST_PARAMETERS:
        raise ModelError(f"{name} has more than {_MOST_PARAMETERS} parameters, which is the limit.")
    if not isinstance(getattr(family, "kernels", None), str):
        raise ModelError(f"{name}.kernels must be the name of the module that holds its density kernel.")
    if any(each.unit in ("location", "scale") for each in parameters) and parameters[0].unit != "location":
        raise ModelError(f"The first parameter of {name} must have unit='location', or else none may have a unit.")


def _checked_list(given: Any) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, set | Mapping | bytes) else ()
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ModelError(f"A formula is a string such as 'y ~ x', or a list of them, not {given!r:.80}.")
    return tuple(map(str, texts))


def texts_of(family: Family) -> tuple[str, ...]:
    return (family.formula,) if isinstance(family.formula, str) else family.formula


def declared(family: Family) -> tuple[Parameter, ...]:
    """Its parameters, and then any mass at zero."""
    zero = getattr(family, "zero", False)
    if not isinstance(zero, bool | np.bool_ | str):
        raise ModelError(f"zero is True, False or a formula such as '~ x', not {zero!r:.60}.")
    return (*family.parameters, *[ZERO] * bool(zero))


def arguments_of(family: Family) -> dict[str, Any]:
    """Those that differ from their defaults."""
    given = {field.name: (getattr(family, field.name), field.default) for field in fields(family)}
    changed = {name: value for name, (value, default) in given.items() if value != default}
    return {name: dict(value) if name == "reference" else value for name, value in changed.items()}


def further_formulas(family: Family) -> dict[Parameter, str]:
    """The right-hand sides that give covariates to parameters after the first."""
    found = {}
    for parameter in declared(family)[1:]:
        text = getattr(family, parameter.name, None)
        if text is None or (parameter is ZERO and not isinstance(text, str)):
            continue
        if not (isinstance(text, str) and text.lstrip().startswith("~")):
            value = 0.1 if parameter is ZERO else 4
            raise ModelError(
                f"{parameter.name}= takes a formula such as '~ x', not {text!r:.60}. To hold it at a value, give "
                f"the model a constraint such as '{family.column}.{parameter.name}[*] = {value}'."
            )
        if parse(sides(text)[1]).terms:
            found[parameter] = sides(text)[1]
    return found


def _checked_terms(given: Any, family: Family) -> tuple[str, ...]:
    """A term alone is that of every formula which has it, and one such as `sd.x` that of one parameter."""
    if not isinstance(given, Iterable):
        raise ModelError(f"by_state is True, False or a list of terms, not {given!r}.")
    asked = [given] if isinstance(given, str) else map(str, given)
    texts = [*((family.parameters[0], sides(text)[1]) for text in texts_of(family)), *further_formulas(family).items()]
    terms = [(own.name, parse(text).term_name(term)) for own, text in texts for term in parse(text).terms]
    known = {spelling(name): name for parameter, term in terms for name in (term, f"{parameter}.{term}")}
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


def check_column(name: str, text: Any, example: str) -> None:
    formula = parse(text) if isinstance(text, str) else Formula()
    if formula.terms != ((0,),) or formula.learns:
        raise ModelError(f"{name} is one column or expression, such as {example!r}, not {text!r}.")


def located_starts(shares: Array, spread: Array, marginal: Marginal) -> tuple[Array, Array]:
    """Locations at quantiles, nudged apart where those tie, and scales that differ too."""
    return marginal.quantiles(shares) + 0.05 * log_odds(shares), spread * (0.4 + 0.4 * (7 * shares % 1))


def transformed_starts(shares: Array, spread: Array, marginal: Marginal, values: Array) -> tuple[Array, Array]:
    """The same for a response that is not standardised, on a scale on which its sample is `values`."""
    unit = values.std(axis=1).clip(1e-4)[:, None]
    locations, scales = located_starts(shares, spread, replace(marginal, values=values / unit))
    return locations * unit[..., None], scales * unit[..., None]


def without_zeros(values: Array, otherwise: Array) -> Array:
    """Sorted samples (data sets, m) with their positive values spread over all m places, or `otherwise` if none is."""
    size, zeros = values.shape[1], (values == 0).sum(axis=1, keepdims=True)
    places = np.minimum(zeros + np.arange(size) * (size - zeros) // size, size - 1)
    return np.where(zeros < size, np.take_along_axis(values, places, 1), otherwise[:, None])
