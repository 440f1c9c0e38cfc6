"""What users write for a chain that is more than one matrix: rates in continuous time, durations, and classes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...checks import one_of, whole_number
from ...errors import ModelError

MAX_STATES, MAX_CLASSES = 100, 100


class Kind:
    _POSITIONAL = 1  # how many arguments are shown without their names

    def __repr__(self) -> str:
        shown = []
        for number, field in enumerate(dataclasses.fields(self)):  # type: ignore[arg-type]
            if (value := getattr(self, field.name)) != field.default:
                shown.append(
                    f"{field.name}=" * (number >= self._POSITIONAL)
                    + repr(list(value) if isinstance(value, tuple) else value)
                )
        return f"{type(self).__name__}({', '.join(shown)})"


def _check_formula(kind: str, formula: Any) -> None:
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise ModelError(f"The formula of {kind} is a string such as '~ x', not {formula!r:.60}.")


def _numbers(name: str, values: Any, least: int, most: int) -> tuple[int, ...]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(whole_number(name, each, least, most) for each in (values if several else [values]))


@dataclass(frozen=True, repr=False)
class Rates(Kind):
    """A chain in continuous time, for `transition=`: the probabilities over an interval Δ are exp(QΔ).

    The parameters are `rate[i,j]`, per unit of the panel's time or, for dates, per day. `allowed` says which jumps can
    happen at once; its diagonal does not matter. Give irregular times to `Panel` with ``step="continuous"``.

    Parameters
    ----------
    formula : str, default "~ 1"
        Covariates of each log rate, `rate[i,j].intercept` and `rate[i,j].x`. They are those at the interval's start.
    exact : list of int, optional
        Absorbing states whose time of entry is the time recorded, as for death. The data must show them: by
        `known_states`, or by a level that constraints give to that state alone. By default there are none.

    Examples
    --------
    >>> model = he.HMM(he.Gaussian("y"), states=2, transition=he.Rates())
    >>> values = {"initial": [1, 0], "rate": [[0, 0.2], [0.1, 0]], "y.intercept": [0, 2], "y.sd": [1, 1]}
    >>> model.at(values).transition.round(3)
    array([[0.827, 0.173],
           [0.086, 0.914]])
    """

    formula: str = "~ 1"
    exact: Sequence[int] = dataclasses.field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        _check_formula("Rates", self.formula)
        object.__setattr__(self, "exact", tuple(sorted({*_numbers("An exact state", self.exact, 0, MAX_STATES - 1)})))


@dataclass(frozen=True, repr=False)
class Durations(Kind):
    """A semi-Markov chain, for `transition=`: a stay lasts 1 + a count, where it would otherwise be geometric.

    The parameters are `duration.mean[i]` of the whole stay, and `transition[i,j]` given that it ends. The first stay
    begins at the first occasion or, under ``initial="stationary"``, in equilibrium. The last is censored. The diagonal
    of `allowed` does not matter, and a state that it leaves no way out has no duration.

    Parameters
    ----------
    distribution : {"poisson", "negative_binomial"}
        Of the count. The second has a `duration.size[i]` too: 1 is the geometric, and infinity the Poisson.

    Examples
    --------
    >>> model = he.HMM(he.Gaussian("y"), states=2, transition=he.Durations("poisson"))
    >>> truth = model.at({"initial": [1, 0], "duration.mean": [5, 20], "y.intercept": [0, 4], "y.sd": [1, 1]})
    >>> round(float(model.fit(truth.simulate(1, 5000, seed=1), starts=1).params["duration.mean[0]"]))
    5
    """

    distribution: Literal["poisson", "negative_binomial"]

    def __post_init__(self) -> None:
        one_of("The distribution of Durations", self.distribution, ("poisson", "negative_binomial"))


@dataclass(frozen=True, repr=False)
class Classes(Kind):
    """Latent classes, for `classes=`: each unit belongs for good to one, which has its own start and transitions.

    The parameters are `class[c]`, and those of each class, as in `transition[i,j|class=c]`. In a constraint or a value,
    a name without its class means each class. Classes that only the data tell apart are numbered from the largest.

    Parameters
    ----------
    count : int
        The number of classes, which count from 0.
    formula : str, default "~ 1"
        Covariates of the log odds against class 0, `class[c].intercept` and `class[c].x`. They are those of the unit's
        first occasion.
    states : list of int, optional
        The number of states in each class, if their responses are their own. By default all have the model's.
    responses : {"shared", "own"}, default "shared"
        Whether each class has its own parameters of the responses too, as in `y[i,A|class=c]`.

    Examples
    --------
    >>> stayers = ["transition[0,0|class=1] = 1", "transition[1,1|class=1] = 1"]
    >>> model = he.HMM(he.Logit("union"), states=2, classes=he.Classes(2), constraints=stayers)
    >>> union = he.datasets.union()
    >>> model.fit(union).membership(union).shape
    (545, 2)
    """

    count: int
    formula: str = "~ 1"
    states: Sequence[int] | None = dataclasses.field(default=None, kw_only=True)
    responses: Literal["shared", "own"] = dataclasses.field(default="shared", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", whole_number("The number of classes", self.count, 1, MAX_CLASSES))
        _check_formula("Classes", self.formula)
        one_of("responses", self.responses, ("shared", "own"))
        if self.states is None:
            return
        states = _numbers("A class's number of states", self.states, 1, MAX_STATES)
        object.__setattr__(self, "states", states)
        if len(states) != self.count:
            raise ModelError(f"The states of Classes are a number for each of the {self.count}, not {list(states)}.")
        if len(set(states)) > 1 and self.responses == "shared":
            raise ModelError("Classes that share their responses have the same states. Give responses='own'.")


KINDS = {kind.__name__: kind for kind in (Rates, Durations, Classes)}
