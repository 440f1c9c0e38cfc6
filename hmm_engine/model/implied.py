"""The coding that parameter values imply, before there are any data."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.columns import Factor, as_number, level_name
from ..errors import ModelError
from .coding import FLAT, SLOPED, UNCONDITIONED, Coding, StartClass
from .families.base import Levels
from .formulas.design import Design, Learnt
from .formulas.syntax import Variable, function_of, lag_name, options_of
from .marks import unmarked
from .responses import UNKNOWN_REFERENCE, Response
from .restarts import candidates
from .spec import Spec


def coding_from(spec: Spec, values: Mapping[str, Array], transforms: Mapping[str, str | None]) -> Coding:
    """`transforms` is as in `ValuedModel`."""
    if spec.n_classes > 1:  # any one class's values show the levels
        values = {unmarked(name): value for name, value in values.items()}
    names = [name.replace("`", "") for name in values]
    levels = tuple(_levels_from(spec, response, values, transforms) for response in spec.responses)
    lags = {
        lag_name(response.column, back): response.as_covariate(np.zeros(0), own)
        for response, own in zip(spec.responses, levels)
        for back in spec.lags_of(response.column)
    }
    known = {name: lag.levels for name, lag in lags.items() if isinstance(lag, Factor)}

    def coded(design: Design | None, prefix: str, response: Response | None = None) -> Any:
        if design is None:
            return None
        own = [
            name.partition(".")[2] if response is None else name[len(prefix) :]
            for name in names
            if name.startswith(prefix)
        ]
        learnt = []
        for variable in design.formula.variables:
            found = _learnt_from(variable, own, known, response, design)
            learnt.append(found._replace(transforms=transforms.get(f"{prefix[:-1]}.{variable.name}", found.transforms)))
        return _best_named(design, learnt, own)

    def designs_of(response: Response, own: Levels) -> tuple[Design, ...]:
        first = response.titles(own)[0] if response.regression else response.column
        prefixes = [f"{first}.", *(f"{response.column}.{each.name}." for each in response.linked[1:])]
        pairs = zip(response.designs, prefixes)
        return tuple(coded(design, prefix, response) for design, prefix in pairs)

    times = dict.fromkeys(name.partition("]@")[2] for name in names if re.match(r"transition\[.*\]@", name))
    coding = Coding(
        levels,
        tuple(map(designs_of, spec.responses, levels)),
        coded(spec.initial_design, "initial["),
        coded(spec.transition_design, "rate[" if spec.rates else "transition["),
        _classes_from(spec, levels, names),
        _as_levels(times) if spec.transition == "by_time" else (),
        membership=coded(spec.membership_design, "class["),
    )
    terms = {name.partition("].")[2] for name in names if name.startswith("initial[")}
    possible = zip(spec.conditions, candidates(spec, coding, np.zeros((len(spec.conditions), 0))))
    corrections = (name for own, each in possible if own.number in spec.corrected for name in each if name in terms)
    return replace(coding, corrections=tuple(corrections))


def _as_levels(labels: Any) -> Levels:
    numbers: list[Any] = [as_number(label) for label in labels]
    return tuple(labels) if None in numbers else tuple(sorted(numbers))


def _levels_from(
    spec: Spec, response: Response, values: Mapping[str, Array], transforms: Mapping[str, str | None]
) -> Levels:
    if not response.discrete or response.assumed_levels():
        return response.assumed_levels()
    column = response.column
    if learnt := transforms.get(column):
        return tuple(json.loads(learnt))
    if response.regression and response.family.outcome == "nominal":
        named = (re.fullmatch(rf"{re.escape(column)}\[(.*)\]\.intercept(\[\d+\])?", name) for name in values)
        if others := _as_levels(dict.fromkeys(found[1] for found in named if found)):
            if others == tuple(range(1, len(others) + 1)):
                return 0, *others
            if column not in spec.columns_read:
                return UNKNOWN_REFERENCE, *others
    elif response.regression:
        if f"{column}.cut" in values:
            cuts = values[f"{column}.cut"].ravel()
            return tuple(range(len(cuts) + (1 if len(cuts) and cuts[0] == 0 else 2)))
    elif column in values:
        table = values[column]
        return tuple(range(table.shape[-1] if table.ndim == 3 else table.size // spec.states))
    elif labels := dict.fromkeys(
        found[1] for name in values if (found := re.fullmatch(rf"{re.escape(column)}\[\d+, *(.*)\]", name))
    ):
        return _as_levels(labels)
    raise ModelError(f"Without data the levels of {column!r} are unknown. Give levels=, and values for its parameters.")


def _learnt_from(
    variable: Variable, names: list[str], known: Mapping[str, Levels], response: Response | None, design: Design
) -> Learnt:
    """A variable is a factor if values name its levels, as in `y.sex[female]`."""
    reference = (response.references if response else {}).get(variable.name)
    if variable.name in known:
        return Learnt(tuple(sorted(known[variable.name], key=lambda level: str(level) != str(reference))))
    for call in variable.calls():
        function, options = function_of(call), options_of(call)
        if function in ("poly", "bs", "cr"):
            degree = options.get("degree", 1 if function == "poly" else 3)
            return Learnt((), options.get("df") or degree + len(options.get("knots", ())), None)  # type: ignore[arg-type, operator]
    labels: dict[str, None] = {}
    for name in names:
        term = re.sub(r"\[[^\]]*\]", "", name)
        name = re.sub(r"\[\d+\]$", "", name) if response and response.varies(term, design) else name
        labels |= dict.fromkeys(re.findall(rf"(?:^|:){re.escape(variable.name)}\[([^\]]*)\]", name))
    others = [level for level in _as_levels(labels) if reference is None or level_name(level) != level_name(reference)]
    return Learnt((reference, *others) if labels else (), 1, None)


def _best_named(design: Design, learnt: list[Learnt], names: list[str]) -> Design:
    """In a term such as `f:x` the reference level has a column too, so the names may show every level of a factor.

    It is then the one that is named least often.
    """
    best = replace(design, learnt=tuple(learnt))
    given = {re.sub(r"\[\d+\]$", "", name) for name in names} | set(names)
    for number, variable in enumerate(design.formula.variables):
        levels, unnamed = learnt[number].levels[1:], f"{variable.name}[None]"
        if len(levels) > 1 and learnt[number].levels[0] is None and any(unnamed in name for name in best.names):
            ordered = sorted(levels, key=lambda level: sum(f"{variable.name}[{level}]" in name for name in given))
            whole = learnt[number]._replace(levels=(ordered[0], *(each for each in levels if each != ordered[0])))
            best = replace(design, learnt=tuple(learnt := [*learnt[:number], whole, *learnt[number + 1 :]]))
    return best


def _classes_from(spec: Spec, levels: tuple[Levels, ...], names: list[str]) -> tuple[StartClass, ...]:
    if spec.initial != "auto":
        return ((),)
    classes = set()
    for found in filter(None, (re.match(r"initial\[\s*\d+\s*\|?([^\]]*)\]", name) for name in names)):
        given = dict(part.strip().partition("=")[::2] for part in re.split(r",(?![^(]*\))", found[1]))
        start = []
        for condition in spec.conditions:
            response, level = condition.response, given.get(condition.label)
            labels = response.labels(levels[condition.number]) if response.discrete else [""]
            if level not in labels:
                start.append(UNCONDITIONED)
            elif response.discrete:
                start.append(labels.index(level))
            else:
                start.append(SLOPED if f"{found[0]}.{condition.label}" in names else FLAT)
        classes.add(tuple(start))
    if not classes or "initial" in names:
        classes.add((UNCONDITIONED,) * len(spec.conditions))
    return tuple(sorted(classes))
