"""The specification of a model, checked as far as it can be without data."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from ..checks import nonnegative, one_of, whole_number
from ..errors import ModelError
from .constraints import parse_constraint
from .families import Family, Regression
from .formulas.design import Design
from .formulas.syntax import Formula, sides, spelling

MAX_STATES = 100


@dataclass(frozen=True, repr=False)
class Spec:
    response: Family | Sequence[Family]
    states: int
    penalty: float = 0.0
    initial: str = "auto"
    transition: str = "constant"
    constraints: Sequence[str] = ()
    known_states: str | None = None

    def __post_init__(self) -> None:
        constraints = (self.constraints,) if isinstance(self.constraints, str) else self.constraints or ()
        if not isinstance(constraints, Iterable):
            raise ModelError(f"constraints is a list of strings, not {constraints!r}.")
        vars(self).update(
            response=tuple(self.response) if isinstance(self.response, list | tuple) else self.response,
            states=whole_number("states", self.states, 1, MAX_STATES),
            penalty=nonnegative("penalty", self.penalty),
            constraints=tuple(constraints),
        )
        if not self.responses or not all(isinstance(family, Family) for family in self.responses):
            raise ModelError(
                f"response is a family such as Categorical('y'), or a list of them, not {self.response!r}."
            )
        if not isinstance(self.known_states, str | None):
            raise ModelError(f"known_states is the name of a column, not {self.known_states!r}.")
        self._check_chain()
        self._check_columns()
        if self.penalty and not any(isinstance(family, Regression) for family in self.responses):
            raise ModelError("The penalty acts on state intercepts, and a Categorical response has none.")
        for text in self.constraints:
            parse_constraint(text)

    def _check_chain(self) -> None:
        for name, choices in (("initial", ("auto", "free", "stationary")), ("transition", ("constant", "by_time"))):
            value = getattr(self, name)
            if not (isinstance(value, str) and value.lstrip().startswith("~")):
                one_of(name, value, (*choices, "~ formula"))
        if self.initial == "stationary" and self.transition != "constant":
            raise ModelError("A chain whose transitions vary has no stationary distribution. Choose another initial=.")

    def _check_columns(self) -> None:
        columns = [family.column for family in self.responses]
        for column in columns:
            if [*columns, self.known_states].count(column) > 1:
                raise ModelError(f"The column {column!r} is modelled twice.")
            if column in ("initial", "transition"):
                raise ModelError(f"A response cannot be called {column!r}, which names other parameters. Rename it.")
        for column, back in sorted(read for formula in self.formulas for read in formula.reads()):
            if column in columns and back == 0:
                raise ModelError(
                    f"The response {column!r} cannot be a covariate at the same occasion; lag({column}) can."
                )
            if column in columns and back > 1:
                raise ModelError(f"The response {column!r} can be lagged by one occasion only.")
            if column == self.known_states:
                raise ModelError(f"The known states in {column!r} cannot be a covariate too.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __repr__(self) -> str:
        response = self.response if isinstance(self.response, Family) else list(self.response)
        changed = [field.name for field in dataclasses.fields(self)[1:] if getattr(self, field.name) != field.default]
        options = (
            f"{name}={list(self.constraints) if name == 'constraints' else getattr(self, name)!r}" for name in changed
        )
        return f"{type(self).__name__}({response!r}, {', '.join(options)})"

    def replace(self, **changes: Any) -> Self:
        """The same model with some arguments changed."""
        return dataclasses.replace(self, **changes)

    @property
    def responses(self) -> tuple[Family, ...]:
        return self.response if isinstance(self.response, tuple) else (self.response,)

    @property
    def initial_design(self) -> Design | None:
        return Design(sides(self.initial)[1]) if "~" in self.initial else None

    @property
    def transition_design(self) -> Design | None:
        return Design(sides(self.transition)[1]) if "~" in self.transition else None

    @cached_property
    def formulas(self) -> list[Formula]:
        chain = [design.formula for design in (self.initial_design, self.transition_design) if design]
        return [*chain, *(formula for family in self.responses for formula in family.formulas())]

    @cached_property
    def columns_read(self) -> frozenset[str]:
        """The columns that formulas use, lagged responses included."""
        return frozenset(column for formula in self.formulas for column, _ in formula.reads())

    @cached_property
    def covariates(self) -> frozenset[str]:
        """The columns that formulas use, apart from responses."""
        return self.columns_read - {family.column for family in self.responses}

    @cached_property
    def variables(self) -> frozenset[str]:
        """The covariates and the responses."""
        return self.columns_read | {family.column for family in self.responses}

    @cached_property
    def self_lagged(self) -> tuple[int, ...]:
        """The numbers of the responses that depend on their own lag."""
        reads = [{read for formula in family.formulas() for read in formula.reads()} for family in self.responses]
        return tuple(number for number, family in enumerate(self.responses) if (family.column, 1) in reads[number])

    @cached_property
    def corrected(self) -> tuple[int, ...]:
        """Those of them whose lag the start's formula gains, because it neither adds nor removes that itself."""
        if (design := self.initial_design) is None:
            return ()
        columns = {number: self.responses[number].column for number in self.self_lagged}
        return tuple(
            number
            for number, column in columns.items()
            if (column, 1) not in design.formula.reads() and spelling(f"lag({column})") not in spelling(design.text)
        )
