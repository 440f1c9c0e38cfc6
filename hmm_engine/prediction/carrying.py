"""Forecasts where later occasions depend on responses that are not known yet.

They carry a weighted list of cases: a state, and the latest values of each lagged response. For discrete responses
the list is complete and the sum is exact. A count or a measurement follows a quadrature rule, and close values are
pooled at their mean. Where every mean is linear in those lags, one case for each state is exact.
"""

import ast
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Indices, Mask
from ..engine.rows import hazards, transition_probabilities
from ..errors import Explosion, ModelError
from ..model.encoding import source_of
from ..model.formulas.source import Source
from ..model.formulas.syntax import Variable, function_of
from ..model.spec import Spec
from .ages import ages_at
from .conditional import given_the_others
from .distributions import ResponseAt, response_at
from .on_data import ModelOnData

_BINS_PER_SD = 8
_MOST_POOLED = 1_000  # cases of one unit and state, beyond which the bins widen
_MOST_CASES = 5_000_000
_NEGLIGIBLE = 1e-17  # a case's weight
_RUNAWAY = 1e6  # times the largest value seen
_CASES_AT_ONCE = 20_000  # before they branch


class _Cases(NamedTuple):
    unit: Indices
    state: Indices  # hidden
    stay: Indices  # under durations, twice its age, and 1 more for the first of a sequence
    weight: Array
    values: Array  # (cases, slots)

    def take(self, chosen: Any) -> "_Cases":
        return _Cases(*(each[chosen] for each in self))


class Carrier:
    """A *slot* is a lagged response's number and how far back its value lies. At 0 it is NaN until it is emitted."""

    def __init__(self, on_data: ModelOnData, responses: list[Array], steps: int) -> None:
        self.on_data, self.responses, self.steps = on_data, responses, steps
        self.structure, self.panel, spec = on_data.structure, on_data.panel, on_data.structure.spec
        self.whole = source_of(spec, self.structure.coding, self.panel, responses)
        depths = {number: spec.lags_of(spec.responses[number].column)[-1] for number in spec.lagged}
        self.slots = [(number, back) for number, depth in depths.items() for back in range(depth + 1)]
        self.pooled = np.array([not spec.responses[number].discrete for number, _ in self.slots])
        self.linear, self.ends, starts = _is_linear(spec), self.panel.bounds[1:], self.panel.bounds[:-1]
        # Each unit's cases begin at the last occasion at which every lag is known.
        positions, known = self.whole.positions, np.ones(self.panel.n_occasions, bool)
        for number, back in (slot for slot in self.slots if slot[1]):
            known &= np.roll(responses[number] == responses[number], back) | (positions < back)
        self.origins = _last(known, self.ends)
        self.last_seen = _last(np.any([y == y for y in responses], axis=0) | (positions == 0), self.ends)
        unfilled = [
            place for each in spec.formulas for n in depths for place in each.unfilled(spec.responses[n].column)
        ]
        self.too_short: Mask = self.origins - starts <= max(unfilled, default=-1)

    def predictions(self) -> dict[str, Array]:
        blocks, n = self.structure.responses, self.panel.n_units
        totals = [np.zeros((n * self.steps, len(each.levels) or 1 + each.response.angular)) for each in blocks]
        size = max(_CASES_AT_ONCE // self.structure.n_hidden // self._cases_of_a_state(), 1)
        for first in range(0, n, size):
            for cases, rows in self._walk(np.arange(first, min(first + size, n))):
                ahead = rows - self.ends[cases.unit] + self.steps
                cases, rows, ahead = cases.take(ahead >= 0), rows[ahead >= 0], ahead[ahead >= 0]
                for number, total in enumerate(totals) if len(rows) else ():
                    weighted = cases.weight[:, None] * self._distribution(number, cases, rows).expectation()
                    np.add.at(total, cases.unit * self.steps + ahead, weighted)
        columns: dict[str, Array] = {}
        for block, total in zip(blocks, totals):
            columns |= block.response.predicted(total, block.levels)
        return columns

    def _cases_of_a_state(self) -> int:
        """About how many one unit has."""
        lagged = [self.structure.responses[number] for number, back in self.slots if 0 < back <= self.steps]
        pooled = sum(not block.levels for block in lagged)
        of_levels = max(math.prod(len(block.levels) or 1 for block in lagged) // 10, 1)
        return of_levels * (1 if not pooled else 20 if self.linear else 200 if pooled == 1 else _MOST_POOLED)

    def _walk(self, units: Indices) -> Iterator[tuple[_Cases, Indices]]:
        origins = self.origins[units]
        before = [
            np.where(
                (origins - back >= self.panel.bounds[units]) & (back > 0),
                self.responses[number][(origins - back).clip(0)],
                np.nan,
            )
            for number, back in self.slots
        ]
        which, stays, weights = np.arange(len(units)), np.zeros(len(units), np.int64), self.on_data.priors[origins]
        if self.structure.stays:
            found = [ages_at(each, origins) for each in self.on_data.classes]
            which, ages, first, _ = found[0]
            stays, weights = 2 * ages + first, weights[which] * np.hstack([each[-1] for each in found])
        ways, states = np.nonzero(~(weights <= _NEGLIGIBLE * bool(self.structure.stays)) | (stays < 2)[:, None])
        cases = _Cases(
            units[which[ways]], states, stays[ways], weights[ways, states], np.column_stack(before)[which[ways]]
        )
        for step in range((self.ends[units] - origins).max()):
            if step:
                cases = self._emitted(cases.take(self.origins[cases.unit] + step < self.ends[cases.unit]), step - 1)
                self._refuse_runaway_spreads(cases, step)
                cases = self._moved(cases, step)
            yield cases, self.origins[cases.unit] + step

    def _refuse_runaway_spreads(self, cases: _Cases, step: int) -> None:
        """A spread that grows exponentially with its response's lag soon leaves the response without a mean."""
        for (number, back), lags in zip(self.slots, cases.values.T):
            block, y = self.structure.responses[number], self.responses[number]
            if back == 1 and len(block.response.linked) > 1 and np.isfinite(y).any():
                sizes = np.bincount(cases.unit, cases.weight * np.abs(np.nan_to_num(lags)))
                if sizes.max(initial=0) > _RUNAWAY * np.nanmax(np.abs(y)):
                    raise Explosion(
                        f"{block.title} has no mean {step + 1} steps past its last value, as its spread grows without "
                        "bound with its lag. Forecast fewer steps, or let the spread depend on a logarithm of the lag."
                    )

    def _source(self, cases: _Cases, rows: Indices) -> Source:
        previous = {}
        for (number, back), values in zip(self.slots, cases.values.T):
            if back:
                block = self.structure.responses[number]
                previous[block.title, back] = block.response.as_covariate(values, block.levels)
        return self.whole.at(rows, previous)

    def _moved(self, cases: _Cases, step: int) -> _Cases:
        structure, k, rows = self.structure, self.structure.n_hidden, self.origins[cases.unit] + step
        cells, rates = self.on_data.sample.cells[:1, rows], bool(structure.spec.rates)
        if design := structure.coding.transition:
            gate = self.panel.grid.intervals()[rows] if rates else np.zeros(len(rows))
            cells = np.vstack([gate, design.build(self._source(cases, rows).for_moves(rates))[1]])
        moves, (classes, states) = np.zeros((len(rows), k)), structure.hidden
        for number, each in enumerate(self.on_data.classes):
            own = np.flatnonzero(classes[cases.state] == number)
            matrices = transition_probabilities(each.structure, each.thetas, cells[:, own])
            matrices = np.broadcast_to(matrices, (len(own), *matrices.shape[1:]))
            moves[own[:, None], classes == number] = matrices[np.arange(len(own)), states[cases.state[own]]]
        ends, stays = np.tile(np.arange(k), (len(rows), 1)), np.zeros(moves.shape, np.int64)
        if structure.stays:
            ending = self._hazards[cases.stay % 2, cases.state, cases.stay // 2]
            moves, ends, stays = (
                np.c_[moves * ending[:, None], 1 - ending],
                np.c_[ends, cases.state],
                np.c_[stays, cases.stay + 2],
            )
        weights = (cases.weight[:, None] * moves).ravel()
        cases = cases.take(np.repeat(np.arange(len(rows)), moves.shape[1]))
        return self._merged(cases._replace(state=ends.ravel(), stay=stays.ravel(), weight=weights), step - 1)

    @cached_property
    def _hazards(self) -> Array:
        longest = int(np.diff(self.panel.bounds).max())
        return np.hstack([hazards(each.structure, each.thetas[0], longest) for each in self.on_data.classes])

    def _distribution(self, number: int, cases: _Cases, rows: Indices) -> ResponseAt:
        block, designs = self.structure.responses[number], self.structure.coding.designs[number]
        source, blank = self._source(cases, rows).for_responses(), np.zeros(len(rows))
        extras = block.response.extras(source, blank, np.zeros(len(rows), bool))
        columns = np.vstack([blank, *(design.build(source)[1] for design in designs), *extras])
        return response_at(self.structure.in_classes(block), self.on_data.thetas, columns, states=cases.state)

    def _given(self, number: int, known: dict[int, Array], cases: _Cases, rows: Indices) -> Any:
        """A response's distribution, given the `known` values of any that it is correlated with."""
        blocks, own = self.structure.responses, self._distribution(number, cases, rows)
        for place, correlations in enumerate(self.structure.emitted[0].correlations):
            if blocks[number] not in correlations.members:
                continue
            others = {
                correlations.members.index(blocks[other]): (self._distribution(other, cases, rows), y)
                for other, y in known.items()
                if other != number and blocks[other] in correlations.members and (y == y).any()
            }
            matrices = self.structure.correlation_matrices(place, self.on_data.thetas[0])[cases.state]
            return given_the_others(own, correlations.members.index(blocks[number]), others, matrices)
        return own

    def _emitted(self, cases: _Cases, step: int) -> _Cases:
        """Weigh the cases by what is observed, branch them over each lagged response that is not, and step on."""
        rows, weight, known = self.origins[cases.unit] + step, cases.weight, dict[int, Array]()
        for number, y in enumerate(y[rows] for y in self.responses):
            if (y == y).any():
                placed = np.where(y == y, y, self.structure.responses[number].response.placeholder)
                weight = weight * np.where(y == y, self._given(number, known, cases, rows).density(placed), 1.0)
                known[number] = y
        cases = cases._replace(weight=weight / np.bincount(cases.unit, weight)[cases.unit])
        now = {number: slot for slot, (number, back) in enumerate(self.slots) if not back}
        for number, slot in now.items():
            cases.values[:, slot] = self.responses[number][rows]
        for number, slot in now.items():
            rows = self.origins[cases.unit] + step
            known = {
                other: cases.values[:, now[other]] if other in now else y[rows]
                for other, y in enumerate(self.responses)
            }
            cases = self._merged(self._branched(cases, slot, self._given(number, known, cases, rows), step), step)
        values = np.roll(cases.values, 1, axis=1)
        values[:, list(now.values())] = np.nan
        return cases._replace(values=values)

    def _settled(self, cases: _Cases, step: int) -> Mask:
        """Whether nothing is left to weigh after this step, so that a linear model needs only the mean of each lag."""
        return self.linear & (self.origins[cases.unit] + step >= self.last_seen[cases.unit])

    def _branched(self, cases: _Cases, slot: int, distribution: Any, step: int) -> _Cases:
        if self.pooled[slot] and self._settled(cases, step).all():
            values, shares = distribution.expectation(), np.ones(1)
        else:
            values, shares = distribution.outcomes()
        seen, width = cases.values[:, slot, None], shares.shape[-1]
        if len(seen) * width > _MOST_CASES:
            raise ModelError(
                f"The lagged responses can take over {_MOST_CASES:,} courses, which is the limit. Forecast fewer "
                "steps, or average over simulate(like=)."
            )
        weights = cases.weight[:, None] * np.where(seen == seen, np.arange(width) == 0, shares)
        cases = cases.take(np.repeat(np.arange(len(seen)), width))._replace(weight=weights.ravel())
        cases.values[:, slot] = np.where(seen == seen, seen, values).ravel()
        return cases

    def _merged(self, cases: _Cases, step: int) -> _Cases:
        """With equal and close cases pooled. The older a value and the more cases there are, the wider its bins."""
        cases, bins = cases.take(~(cases.weight <= _NEGLIGIBLE)), np.full(self.panel.n_units, float(_BINS_PER_SD))
        while True:
            cases = self._pooled(cases, bins[cases.unit] * ~self._settled(cases, step))
            crowded = np.bincount(cases.unit, minlength=len(bins)) > _MOST_POOLED * self.structure.n_hidden
            if not (self.pooled.any() and (crowded & (bins > 0.01)).any()):
                return cases
            bins[crowded] /= 1.5

    def _pooled(self, cases: _Cases, bins: Array) -> _Cases:
        keys, fine = [cases.unit, cases.state + self.structure.n_hidden * cases.stay], bins == _BINS_PER_SD
        for (number, back), values, pooled in zip(self.slots, cases.values.T, self.pooled):
            if pooled:
                response = self.structure.responses[number].response
                keys += [(values == 0) & (bins > 0)] * response.inflated
                if not response.family.admits(-np.ones(1))[0] or response.counts:  # these are skewed, so by logarithms
                    values = np.log(np.where(values == 0, 1.0, values + response.counts))
                values = values - np.bincount(cases.unit, cases.weight * values)[cases.unit]
                values /= np.sqrt(np.bincount(cases.unit, cases.weight * values**2))[cases.unit].clip(1e-300)
                values = np.round(bins * np.where(fine, values, values.clip(-4, 4) / max(back, 1)))
            keys.append(np.nan_to_num(values).astype(np.int64))
        which = pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup().to_numpy()
        weight, first = np.bincount(which, cases.weight), np.unique(which, return_index=True)[1]
        merged = cases.take(first)._replace(weight=weight)
        for slot in np.flatnonzero(self.pooled):
            gaps = cases.values[:, slot] - merged.values[which, slot]  # so that equal values stay as they are
            merged.values[:, slot] += np.bincount(which, cases.weight * gaps) / weight
        return merged


def _last(chosen: Mask, ends: Indices) -> Indices:
    """The last chosen row before each end."""
    rows = np.flatnonzero(chosen)
    return rows[rows.searchsorted(ends) - 1]


def _is_linear(spec: Spec) -> bool:
    """Whether lagged numbers enter as they stand, one to a term, and only the means of responses in their own unit."""
    numbers = {response.column for response in spec.responses if not response.discrete}
    means = [each.designs[0].formula for each in spec.responses if each.parameters[0].unit == "location"]
    others = [each for each in spec.responses if each.parameters[0].unit != "location"]
    formulas = [formula for each in others for formula in each.formulas]
    formulas += [formula for each in spec.responses for formula in each.formulas[1:]]
    formulas += [design.formula for design in (spec.transition_design,) if design]
    if any(name in numbers for formula in formulas for name, _ in formula.reads()):
        return False
    if any(each.angular and each.column in spec.columns_read for each in others):
        return False
    for formula in means:
        for term in formula.terms:
            lags = [
                each for each in (formula.variables[at] for at in term) if {name for name, _ in each.reads()} & numbers
            ]
            if len(lags) > 1 or not all(map(_is_bare_lag, lags)):
                return False
    return True


def _is_bare_lag(variable: Variable) -> bool:
    tree = variable.tree
    return isinstance(tree, ast.Call) and function_of(tree) == "lag" and isinstance(tree.args[0], ast.Name)
