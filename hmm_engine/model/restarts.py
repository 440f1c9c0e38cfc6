"""How the start of a sequence depends on the responses conditioned on just before it. See docs/methods.md.

`before` (conditions, sequences) holds those responses, and NaN where there is none. `stated` (columns, sequences) holds
the gate and covariates of the start's formula, and has no rows without one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.columns import Factor, level_name
from ..data.grid import owners
from .coding import FLAT, SLOPED, UNCONDITIONED, Coding, StartClass, measured, tabled
from .spec import Spec

FEWEST_STARTS = 10  # for each response that the start is regressed on
_ABSENT = -3
_MOST_CELLS = 16  # combinations of levels, beyond which a start depends on no earlier lag that has levels
_DEPENDENT = 1e-8  # the share of a column's variance that those before it must leave


def with_starts(spec: Spec, coding: Coding, before: Array, stated: Array, weights: Array) -> Coding:
    """The coding, with a way to start for every sequence that has weight. One that has none yet learns how rich."""
    starts = _Starts(before, stated, weights, np.zeros(len(weights), np.int64), 1)
    if coding.corrections is None:
        supported = starts.corrections(spec, coding)
        coding = replace(coding, corrections=tuple(name for name, kept in supported.items() if kept[0]))
    if spec.initial != "auto" or not spec.self_lagged:
        return coding.with_further_starts([()])
    known = set(map(_kind_of, coding.starts))
    found = [tuple(start) for start in starts.classes(spec, coding, learning=not coding.starts)[0].tolist()]
    return coding.with_further_starts(start for start in found if _kind_of(start) not in known)


def start_patterns(
    spec: Spec, coding: Coding, before: Array, stated: Array, weights: Array, bounds: Indices
) -> Indices:
    """(data sets, any) rows that are equal where runs of sequences, each by itself, would learn to start alike."""
    count = len(bounds) - 1
    starts = _Starts(before, stated, weights, owners(bounds), count)
    patterns = [np.zeros((count, 0), np.int64), *(kept[:, None] for kept in starts.corrections(spec, coding).values())]
    if spec.initial == "auto" and spec.self_lagged:
        patterns.append(starts.classes(spec, coding, learning=True).reshape(count, -1))
    return np.hstack(patterns)


def start_columns(spec: Spec, coding: Coding, before: Array, stated: Array) -> Array:
    """The columns of the initial blocks, with a gate of NaN where a sequence has no way to start."""
    if coding.initial is not None:
        return _corrected(spec, coding, before, stated)
    if coding.starts == ((),):
        return np.zeros((1, before.shape[1]))
    kinds, which = _kinds(spec, coding, before)
    table = [_kind_of(start) for start in tabled(spec, coding)]
    rows = [np.array([table.index(kind) if kind in table else np.nan for kind in kinds], float)[which]] * bool(table)
    for start in coding.starts:
        if sloped := measured(spec, start):
            gate = np.array([0.0 if kind == _kind_of(start) else np.nan for kind in kinds])[which]
            rows += [gate, *(gate + before[sloped])]
    return np.array(rows).reshape(len(rows), before.shape[1])


def candidates(spec: Spec, coding: Coding, before: Array) -> list[dict[str, Array]]:
    """For each condition, the columns by name that could correct a start: whether it is unknown, and then its value."""
    found = []
    for condition, values in zip(spec.conditions, before):
        lag, name = condition.response.as_covariate(values, coding.levels[condition.number]), condition.lag
        columns = {f"unknown({condition.label})": np.isnan(values) * 1.0}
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


def _kinds(spec: Spec, coding: Coding, before: Array) -> tuple[list[StartClass], Indices]:
    """The distinct classes that sequences would have if every number had a slope, and each sequence's."""
    sizes = np.array([len(coding.levels[each.number]) for each in spec.conditions])
    backs = np.array([each.back for each in spec.conditions])
    cells = np.array([np.prod(sizes[backs <= back].clip(1), dtype=float) for back in backs])
    ignored = (sizes > 0) & (backs > 1) & (cells > _MOST_CELLS)
    codes = np.where(np.isnan(before) | ignored[:, None], UNCONDITIONED, np.where(sizes[:, None], before, SLOPED))
    codes, which = codes.astype(np.int64), np.zeros(before.shape[1], np.int64)
    for row, size in zip(codes, sizes):
        _, firsts, which = np.unique(which * (size + 2) + row, return_index=True, return_inverse=True)
    return list(map(tuple, codes[:, firsts].T.tolist())), which


def _kind_of(start: StartClass) -> StartClass:
    return tuple(SLOPED if code == FLAT else code for code in start)


class _Starts:
    """The sequences that have weight, in `count` data sets, and how rich a start each data set can support."""

    def __init__(self, before: Array, stated: Array, weights: Array, owner: Indices, count: int) -> None:
        self.count, kept = count, slice(None) if weights.all() else weights > 0
        self.before, self.stated, self.weights, self.owner = (
            before[:, kept],
            stated[:, kept],
            weights[kept],
            owner[kept],
        )

    def _totals(self, values: Array) -> Array:
        return np.bincount(self.owner, values, self.count)

    def classes(self, spec: Spec, coding: Coding, learning: bool) -> Indices:
        """(data sets, kinds, conditions) the class of each kind of sequence, or _ABSENT."""
        kinds, which = _kinds(spec, coding, self.before)
        found = np.zeros((self.count, len(kinds), len(spec.conditions)), np.int64)
        for place, kind in enumerate(kinds):
            own = _Starts(self.before, self.stated, self.weights * (which == place), self.owner, self.count)
            room = own._totals(own.weights) // FEWEST_STARTS * learning
            rows = measured(spec, kind)
            found[:, place] = kind
            for row, adds in zip(rows, own._adding_something([own.before[row] for row in rows])):
                found[:, place, row] = np.where(adds & (room > 0), SLOPED, FLAT)
                room -= adds
            found[own._totals(own.weights) == 0, place] = _ABSENT
        return found

    def corrections(self, spec: Spec, coding: Coding) -> dict[str, Mask]:
        """For each column that could correct the start's formula, the data sets that take it."""
        kept: dict[str, Mask] = {}
        if not spec.corrected:
            return kept
        others = list(self.stated[1:])
        for (number, *_), values, columns in zip(spec.conditions, self.before, candidates(spec, coding, self.before)):
            enough = (self._totals(self.weights * (values == values)) >= FEWEST_STARTS) & (number in spec.corrected)
            (unknown, marks), *rest = columns.items()
            kept[unknown] = enough & (self._totals(marks) > 0)
            others.append(marks * kept[unknown][self.owner])
            adding = list(self._adding_something([*others, *(column for _, column in rest)]))[len(others) :]
            for (name, column), adds in zip(rest, adding):
                kept[name] = enough & adds
                others.append(column * kept[name][self.owner])
        return kept

    def _adding_something(self, columns: Sequence[Array]) -> Iterator[Mask]:
        """For each column, the data sets in which a constant and the columns before it do not span it."""
        basis: list[Array] = []
        owner = self.owner
        for column in columns:
            rest = column - column[owner.searchsorted(owner)]
            rest = rest - self._totals(rest)[owner] / np.bincount(owner)[owner]
            whole = self._totals(rest * rest)
            for each in basis:
                rest -= self._totals(each * rest)[owner] * each
            left = self._totals(rest * rest)
            adds = left > _DEPENDENT * whole
            basis.append(rest * (adds / np.sqrt(np.where(adds, left, 1.0)))[owner])
            yield adds
