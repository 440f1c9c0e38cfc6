"""How the start of a sequence depends on the responses conditioned on just before it. See docs/methods.md.

`before` (responses with their own lag, sequences) holds those responses, and NaN where there is none. `stated`
(columns, sequences) holds the gate and covariates of the start's formula, and has no rows without one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, Indices
from ..data.columns import Factor, level_name
from .coding import FLAT, SLOPED, UNCONDITIONED, Coding, StartClass, measured, tabled
from .spec import Spec

FEWEST_STARTS = 10  # for each response that the start is regressed on
_DEPENDENT = 1e-8  # the share of a column's variance that those before it must leave


def with_starts(spec: Spec, coding: Coding, before: Array, stated: Array, weights: Array) -> Coding:
    """The coding, with a way to start for every sequence that has weight. One that has none yet learns how rich."""
    before, stated, weights = before[:, weights > 0], stated[:, weights > 0], weights[weights > 0]
    if coding.corrections is None:
        names = _supported_corrections(spec, coding, before, stated[1:], weights) if coding.initial else ()
        coding = replace(coding, corrections=tuple(names))
    if spec.initial != "auto" or not spec.self_lagged:
        return coding.with_classes([()])
    kinds, which = _kinds(spec, before)
    known, learning = set(map(_kind_of, coding.classes)), not coding.classes
    return coding.with_classes(
        _supported_class(spec, kind, before[:, which == number], weights[which == number] * learning)
        for number, kind in enumerate(kinds)
        if kind not in known
    )


def start_columns(spec: Spec, coding: Coding, before: Array, stated: Array) -> Array:
    """The columns of the initial blocks, with a gate of NaN where a sequence has no way to start."""
    if coding.initial is not None:
        return _corrected(spec, coding, before, stated)
    if coding.classes == ((),):
        return np.zeros((1, before.shape[1]))
    kinds, which = _kinds(spec, before)
    table = [_kind_of(start) for start in tabled(spec, coding)]
    rows = [np.array([table.index(kind) if kind in table else np.nan for kind in kinds], float)[which]] * bool(table)
    for start in coding.classes:
        if numbers := measured(spec, start):
            gate = np.array([0.0 if kind == _kind_of(start) else np.nan for kind in kinds])[which]
            rows += [gate, *(gate + before[spec.self_lagged.index(number)] for number in numbers)]
    return np.array(rows).reshape(len(rows), before.shape[1])


def candidates(spec: Spec, coding: Coding, before: Array) -> list[dict[str, Array]]:
    """For each response, the columns by name that could correct a start: whether it is unknown, and then its value."""
    found = []
    for number, values in zip(spec.self_lagged, before):
        family = spec.responses[number]
        lag, name = family.as_covariate(values, coding.levels[number]), f"lag({family.column})"
        columns = {f"unknown({family.column})": np.isnan(values) * 1.0}
        if isinstance(lag, Factor):
            levels = list(enumerate(lag.levels))[1:]
            found.append(
                columns | {f"{name}[{level_name(level)}]": (lag.codes == code) * 1.0 for code, level in levels}
            )
        else:
            found.append(columns | {name: np.nan_to_num(lag)})
    return found


def _corrected(spec: Spec, coding: Coding, before: Array, stated: Array) -> Array:
    rows, lacking = list(stated), np.zeros(before.shape[1], bool)
    for values, columns in zip(before, candidates(spec, coding, before)):
        used = [name for name in columns if name in (coding.corrections or ())]
        rows += [columns[name] for name in used]
        if used and next(iter(columns)) not in used:
            lacking |= np.isnan(values)
    return np.where(lacking, np.nan, rows)


def _kinds(spec: Spec, before: Array) -> tuple[list[StartClass], Indices]:
    """The distinct classes that sequences would have if every number had a slope, and each sequence's."""
    discrete = np.array([spec.responses[number].discrete for number in spec.self_lagged])[:, None]
    codes = np.where(np.isnan(before), UNCONDITIONED, np.where(discrete, before, SLOPED)).astype(np.int64) + 1
    shape = codes.max(axis=1, initial=0) + 1
    distinct, which = np.unique(np.ravel_multi_index(tuple(codes), shape), return_inverse=True)
    return list(map(tuple, (np.transpose(np.unravel_index(distinct, shape)) - 1).tolist())), which


def _kind_of(start: StartClass) -> StartClass:
    return tuple(SLOPED if code == FLAT else code for code in start)


def _supported_class(spec: Spec, kind: StartClass, before: Array, weights: Array) -> StartClass:
    numbers, room = measured(spec, kind), int(weights.sum() // FEWEST_STARTS)
    values = {number: before[spec.self_lagged.index(number)] for number in numbers}
    sloped = list(_adding_something(values, []))[:room] if room else []
    return tuple(FLAT if n in numbers and n not in sloped else code for n, code in zip(spec.self_lagged, kind))


def _supported_corrections(spec: Spec, coding: Coding, before: Array, covariates: Array, weights: Array) -> list[str]:
    kept: dict[str, Array] = {}
    for number, values, columns in zip(spec.self_lagged, before, candidates(spec, coding, before)):
        if number in spec.corrected and weights @ (values == values) >= FEWEST_STARTS:
            unknown = next(iter(columns))
            if (marks := columns.pop(unknown)).any():
                kept[unknown] = marks
            kept |= {name: columns[name] for name in _adding_something(columns, [*covariates, *kept.values()])}
    return list(kept)


def _adding_something(columns: Mapping, others: Sequence[Array]) -> Iterator:
    """The keys of the columns that a constant, the others and those before them do not span."""
    basis: list[Array] = []
    for key, column in [*((None, each) for each in others), *columns.items()]:
        rest = column - column[0]
        rest -= rest.mean()
        whole = rest @ rest
        for each in basis:
            rest -= (each @ rest) * each
        if rest @ rest > _DEPENDENT * whole:
            basis.append(rest / np.sqrt(rest @ rest))
            if key is not None:
                yield key
