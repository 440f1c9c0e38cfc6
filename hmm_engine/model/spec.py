"""The specification of a model, checked as far as it can be without data."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..checks import nonnegative, one_of, whole_number
from ..errors import ModelError
from .chains.allowed import checked_allowed
from .chains.kinds import MAX_CLASSES, MAX_STATES, Classes, Durations, Rates
from .constraints import parse_constraint
from .families import Family
from .formulas.design import Design
from .formulas.syntax import Formula, lag_name, sides, spelling
from .marks import class_in, unmarked
from .responses import Response, responses_of
from .shrinkage import Lasso, Ridge, checked_shrink


@dataclass(frozen=True, repr=False)
class Arguments:
    """What users write. `HMM` documents it, and adds what they can do with it."""

    response: Family | Sequence[Family]
    states: int
    penalty: float = 0.0
    initial: str = "auto"
    transition: str | Rates | Durations = "constant"
    constraints: Sequence[str] = ()
    known_states: str | None = None
    allowed: Any = dataclasses.field(default=None, kw_only=True)
    classes: int | Classes = dataclasses.field(default=1, kw_only=True)
    shrink: Sequence[Lasso | Ridge] = dataclasses.field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        constraints = (self.constraints,) if isinstance(self.constraints, str) else self.constraints or ()
        if not isinstance(constraints, Iterable):
            raise ModelError(f"constraints is a list of strings, not {constraints!r}.")
        states = whole_number("states", self.states, 1, MAX_STATES)
        classes = (
            self.classes if isinstance(self.classes, Classes) else whole_number("classes", self.classes, 1, MAX_CLASSES)
        )
        if own := getattr(classes, "states", None):
            if states not in own:
                raise ModelError(f"The classes have {list(own)} states, so states must be {max(own)}, not {states}.")
            if len(set(own)) > 1 and not isinstance(self.allowed, str | None):
                raise ModelError(
                    "The classes differ in their states, so allowed= is a pattern. Give zeros as constraints."
                )
            states = max(own)
        checked = {
            "classes": classes,
            "response": tuple(self.response) if isinstance(self.response, list | tuple) else self.response,
            "states": states,
            "penalty": nonnegative("penalty", self.penalty),
            "constraints": tuple(constraints),
            "shrink": checked_shrink(self.shrink),
            "allowed": checked_allowed(self.allowed, states, isinstance(self.transition, Rates | Durations)),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if not self.responses or not all(isinstance(family, Family) for family in self.responses):
            raise ModelError(
                f"response is a family such as Categorical('y'), or a list of them, not {self.response!r}."
            )
        spec_of(self)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __repr__(self) -> str:
        shown = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)[1:]
            if getattr(self, field.name) != field.default
        }
        shown |= {name: list(shown[name]) for name in ("constraints", "shrink") if name in shown}
        if isinstance(self.allowed, tuple):
            shown["allowed"] = np.array(self.allowed, int).tolist()
        response = self.response if isinstance(self.response, Family) else list(self.response)
        return f"{type(self).__name__}({response!r}, {', '.join(f'{name}={each!r}' for name, each in shown.items())})"

    def replace(self, **changes: Any) -> Self:
        """Make the same model with some arguments changed.

        Parameters
        ----------
        **changes
            Any of the model's arguments, such as ``states=3``.

        Returns
        -------
        HMM
        """
        return dataclasses.replace(self, **changes)

    @property
    def responses(self) -> tuple[Family, ...]:
        """The families, as a tuple even if there is one."""
        return self.response if isinstance(self.response, tuple) else (self.response,)

    @cached_property
    def _spec(self) -> Spec:
        return Spec(self)


def spec_of(model: Arguments) -> Spec:
    if not isinstance(model, Arguments):
        raise ModelError(f"The model must be an HMM, not {model!r:.60}.")
    return model._spec


class Condition(NamedTuple):
    """A value before a sequence, of a response with its own lag, on which the sequence's start may depend."""

    number: int
    back: int
    response: Response

    @property
    def lag(self) -> str:
        return lag_name(self.response.column, self.back)

    @property
    def label(self) -> str:
        """As in `initial[0|y=1]`."""
        return self.response.column if self.back == 1 else self.lag


class Spec:
    """A `model` as the library works with it."""

    def __init__(self, model: Arguments) -> None:
        self.model: Any = model
        self.states, self.penalty, self.constraints = model.states, model.penalty, model.constraints
        self.initial, self.transition, self.allowed = model.initial, model.transition, model.allowed
        self.known_states, self.shrink = model.known_states, model.shrink
        self.rates = model.transition if isinstance(model.transition, Rates) else None
        self.durations = model.transition if isinstance(model.transition, Durations) else None
        self.classes = model.classes if isinstance(model.classes, Classes) else Classes(model.classes)
        self.n_classes, self.own_responses = self.classes.count, self.classes.responses == "own"
        self.responses = tuple(response for family in model.responses for response in responses_of(family))
        if not isinstance(self.known_states, str | None):
            raise ModelError(f"known_states is the name of a column, not {self.known_states!r}.")
        self._check_chain()
        self._check_columns()
        if self.penalty and not any(response.regression for response in self.responses):
            raise ModelError(
                "The penalty acts on state intercepts, and a Categorical response has none without covariates."
            )
        for text in self.constraints:
            parse_constraint(text)
        self._check_classes()

    def _check_chain(self) -> None:
        for name, choices in (("initial", ("auto", "free", "stationary")), ("transition", ("constant", "by_time"))):
            value = getattr(self, name)
            has_kind = name == "transition" and (self.rates or self.durations)
            if not (has_kind or (isinstance(value, str) and value.lstrip().startswith("~"))):
                one_of(name, value, (*choices, "~ formula"))
        design = self.transition_design
        varies = (
            bool(design.formula.terms)
            if self.rates and design
            else self.transition != "constant" and not self.durations
        )
        if self.initial == "stationary" and varies:
            raise ModelError("A chain whose transitions vary has no stationary distribution. Choose another initial=.")
        if self.exact and self.initial == "stationary":
            raise ModelError(
                "An exact state is never left, so a stationary chain would begin in it. Let it start freely."
            )
        for state in self.exact:
            if state >= (fewest := min(self.classes.states or [self.states])):
                raise ModelError(f"exact names the state {state}, but the states run from 0 to {fewest - 1}.")
            if isinstance(self.allowed, tuple) and sum(self.allowed[state]) > 1:
                raise ModelError(f"An exact state is absorbing, but allowed= lets the chain leave state {state}.")

    def _check_classes(self) -> None:
        if self.n_classes == 1:
            return
        design, responses = self.membership_design, {response.column for response in self.responses}
        for column, _ in design.formula.reads() if design else ():
            if column in responses:
                raise ModelError(f"A class lasts for the whole unit, so it cannot depend on the response {column!r}.")
        if self.states == 1 and not self.own_responses:
            raise ModelError("With one state and shared responses, the classes are all alike. Give responses='own'.")

    def _check_columns(self) -> None:
        columns = [response.column for response in self.responses]
        for column in columns:
            if [*columns, self.known_states].count(column) > 1:
                raise ModelError(f"The column {column!r} is modelled twice.")
            if column in ("initial", "transition", *["rate"] * bool(self.rates), *["class"] * (self.n_classes > 1)):
                raise ModelError(f"A response cannot be called {column!r}, which names other parameters. Rename it.")
        for column, back in sorted(read for formula in self.formulas for read in formula.reads()):
            if column in columns and back == 0:
                raise ModelError(
                    f"The response {column!r} cannot be a covariate at the same occasion; lag({column}) can."
                )
            if column == self.known_states:
                raise ModelError(f"The known states in {column!r} cannot be a covariate too.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.model == other.model

    def __hash__(self) -> int:
        return hash(self.model)

    def __reduce__(self) -> Any:
        return spec_of, (self.model,)

    def replace(self, **changes: Any) -> Spec:
        return spec_of(self.model.replace(**changes))

    @property
    def open_terms(self) -> list[Lasso | Ridge]:
        """Those whose strength is left to be chosen."""
        return [term for term in self.shrink if term.strength is None]

    def at_strength(self, strength: float) -> Spec:
        chosen = {term: dataclasses.replace(term, strength=strength) for term in self.open_terms}
        return self.replace(shrink=[chosen.get(term, term) for term in self.shrink])

    @property
    def penalised(self) -> bool:
        return bool(self.penalty) or any(term.strength != 0 for term in self.shrink)

    @property
    def learns(self) -> bool:
        """Whether a formula has a transform that learns from the data."""
        return any(formula.learns for formula in self.formulas)

    @property
    def lagged(self) -> list[int]:
        """The numbers of the responses that some formula has the lag of."""
        return [number for number, response in enumerate(self.responses) if response.column in self.columns_read]

    def lags_of(self, column: str, formulas: Iterable[Formula] | None = None) -> list[int]:
        """How many occasions back some formulas, or all, read a column."""
        reads = (read for formula in (self.formulas if formulas is None else formulas) for read in formula.reads())
        return sorted({back for name, back in reads if name == column})

    def correlated_with(self, response: Response) -> list[Response]:
        """Itself among them."""
        return [each for each in self.responses if each is response or (each.joint and each.joint is response.joint)]

    @property
    def initial_design(self) -> Design | None:
        return Design(sides(self.initial)[1]) if "~" in self.initial else None

    @property
    def transition_design(self) -> Design | None:
        text = self.rates.formula if self.rates else "" if self.durations else str(self.transition)
        return Design(sides(text)[1]) if "~" in text else None

    @property
    def membership_design(self) -> Design | None:
        design = Design(sides(self.classes.formula)[1]) if self.n_classes > 1 else None
        return design if design and design.formula.terms else None

    @property
    def exact(self) -> Sequence[int]:
        return self.rates.exact if self.rates else ()

    @cached_property
    def exact_by_known_states(self) -> bool:
        """Whether that column shows the exact states, and no response does by its constraints."""
        prefixes = tuple(f"{response.column}[{state}," for response in self.responses for state in self.exact)
        named = (spelling(name) for text in self.constraints for each in parse_constraint(text) for name in each.terms)
        return self.known_states is not None and not any(name.startswith(prefixes) for name in named)

    @property
    def reads_times(self) -> bool:
        return self.transition == "by_time" or self.rates is not None

    @cached_property
    def components(self) -> list[Spec]:
        """Each class as a model of its own, with the constraints on single parameters of it."""
        if self.n_classes == 1:
            return [self]
        names = {text: {name for each in parse_constraint(text) for name in each.terms} for text in self.constraints}
        alone = {text: own.pop() for text, own in names.items() if len(own) == 1}
        single = {text: class_in(name) for text, name in alone.items() if not name.startswith("class[")}
        for text, number in single.items():
            if number is not None and number >= self.n_classes:
                raise ModelError(f"The constraint {text!r} names a class, but they run from 0 to {self.n_classes - 1}.")
        return [
            self.replace(
                classes=1, states=k, constraints=[unmarked(text) for text in single if single[text] in (None, number)]
            )
            for number, k in enumerate(self.classes.states or [self.states] * self.n_classes)
        ]

    def with_classes(self, count: Any, **changes: Any) -> Spec:
        if count != self.n_classes and self.classes.states:
            raise ModelError("Classes has states= for its own number of classes, so that number cannot vary.")
        stated = isinstance(self.model.classes, Classes)
        return self.replace(classes=dataclasses.replace(self.classes, count=count) if stated else count, **changes)

    @cached_property
    def formulas(self) -> list[Formula]:
        chain = [
            design.formula for design in (self.initial_design, self.transition_design, self.membership_design) if design
        ]
        return [*chain, *(formula for response in self.responses for formula in response.formulas)]

    @cached_property
    def columns_read(self) -> frozenset[str]:
        """The columns that formulas use, lagged responses included."""
        return frozenset(column for formula in self.formulas for column, _ in formula.reads())

    @cached_property
    def covariates(self) -> frozenset[str]:
        """The columns that formulas use, apart from responses."""
        return self.columns_read - {response.column for response in self.responses}

    @cached_property
    def variables(self) -> frozenset[str]:
        """The covariates and the responses."""
        return self.columns_read | {response.column for response in self.responses}

    @cached_property
    def columns_needed(self) -> tuple[str, ...]:
        """All that reading looks for in a panel. A column `pi` takes the place of the number."""
        pi = ["pi"] * any(variable.may_use_pi for formula in self.formulas for variable in formula.variables)
        return tuple(sorted({*self.variables, *filter(None, [self.known_states]), *pi}))

    @property
    def rough_size(self) -> int:
        """About how many parameters there are, before the data have shown their levels."""
        return self.n_classes * self.states * (self.states + 10 * len(self.variables))

    @cached_property
    def self_lagged(self) -> tuple[int, ...]:
        """The numbers of the responses that depend on their own lag."""
        return tuple(number for number, each in enumerate(self.responses) if self.lags_of(each.column, each.formulas))

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The latest value of each of those, and whichever earlier ones it depends on."""
        lagged = ((number, self.responses[number]) for number in self.self_lagged)
        return tuple(
            Condition(number, back, response)
            for number, response in lagged
            for back in sorted({1, *self.lags_of(response.column, response.formulas)})
        )

    @cached_property
    def corrected(self) -> tuple[int, ...]:
        """Those of them whose lag the start's formula gains, because it neither adds nor removes that itself."""
        if (design := self.initial_design) is None:
            return ()
        columns = {number: self.responses[number].column for number in self.self_lagged}
        return tuple(
            number
            for number, column in columns.items()
            if not self.lags_of(column, [design.formula])
            and not re.search(rf"lag\({re.escape(spelling(column))}[,)]", spelling(design.text))
        )
