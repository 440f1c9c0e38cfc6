"""Drawing states and responses on the occasions of panels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.grid import owners
from ..data.joining import repeated, some_of
from ..data.panel import PanelData
from ..data.pieces import Pieces
from ..engine import sampler
from ..errors import DataError, Explosion, ModelError
from ..model.coding import Coding
from ..model.encoding import Sample, encode, source_of
from ..model.formulas.feedback import Feedback
from ..model.known import write_known
from .distributions import response_at
from .entries import entries_of, entry_shares, with_entry_times
from .valued import ValuedModel

_VAST = 1e150  # a response whose square is about to overflow


class Draws(NamedTuple):
    """Data sets, as the pieces of one panel. Those with a failure hold other responses than drawn ones."""

    pieces: Pieces
    states: Array
    classes: Array
    failures: dict[int, str]


class Template:
    """A model on the data sets `like`, which give the covariates, the missing cells and the values conditioned on."""

    def __init__(self, valued: ValuedModel, like: Pieces) -> None:
        self._valued, self._like = valued, like
        spec, panel = valued.structure.spec, like.panel
        self._given = [response.column in panel.columns for response in spec.responses]
        self._responses = _placeholders(valued, panel)
        coding, self._sample = self._settled()
        self.structure, self.theta = valued.under(coding)
        self._feedback = self._program()

    def _settled(self) -> tuple[Coding, Sample]:
        """The sample, once no placeholder is left where it cannot be drawn, and so cannot supply a lag."""
        structure, panel = self._valued.structure, self._like.panel
        while True:
            coding, sample = encode(structure.spec, structure.coding, panel, fitting=False, responses=self._responses)
            changed = False
            for number, block in enumerate(self._valued.under(coding)[0].responses):
                if self._given[number]:
                    continue
                if len(sample.conditioned):
                    raise ModelError(
                        f"The model conditions on {block.title} where its lag is unknown, as at "
                        f"{panel.where(sample.conditioned[0])}. Give that column, in like= or in a scenario's "
                        "covariates=, or use lag(..., fill=)."
                    )
                if len(sample.left_out):
                    y = sample.cells[block.column]
                    changed |= not np.array_equal(y, self._responses[number], equal_nan=True)
                    self._responses[number] = y
            if not changed:
                return coding, sample

    def _program(self) -> Feedback:
        structure, spec = self.structure, self.structure.spec
        lags = {}
        for number in spec.lagged:
            block = structure.responses[number]
            levels = block.response.as_covariate(np.arange(float(len(block.levels))), block.levels)
            lags[block.title] = number, levels if block.response.discrete else None
        feedback = Feedback(lags)
        if lags:
            source = source_of(spec, structure.coding, self._like.panel, self._responses)
            if structure.coding.transition:
                feedback.add(
                    structure.coding.transition, source.for_moves(bool(spec.rates)), structure.transition.column + 1
                )
            for block in structure.responses:
                for each in block.sloped:
                    feedback.add(each.design, source.for_responses(), block.column + each.first_column)  # type: ignore[arg-type]
                if block.response.given:
                    feedback.add(block.response.given, source.for_responses(), block.extras_column)
            if max(spec.lags_of(name)[-1] for name in lags) > 1 and (np.diff(self._sample.units) == 0).any():
                feedback.complete = False  # a long lag may reach an earlier sequence, which is drawn beside this one
        return feedback

    def uniforms(self, rng: np.random.Generator, copies: int) -> Array:
        """The random numbers for that many copies of `like`, each of which takes the same stretch of the stream."""
        rows = 1 + len(self._responses)
        return rng.random((copies, rows, self._like.panel.n_occasions)).swapaxes(0, 1).reshape(rows, -1)

    def draw(self, uniforms: Array) -> Draws:
        """As many copies of `like` as the uniforms (1 + responses, copies × occasions) are for."""
        like, structure = self._like, self.structure
        copies = uniforms.shape[1] // like.panel.n_occasions
        whole = repeated(like.panel, copies)
        pieces = Pieces(whole.panel, np.append((whole.cuts[:-1, None] + like.cuts[:-1]).ravel(), whole.cuts[-1]))
        uniforms, panel, spec = np.maximum(uniforms, 1e-300, order="C"), pieces.panel, structure.spec
        responses, hidden, failures = self._responses_and_states(uniforms, pieces)
        classes, states = 0 * hidden, hidden
        if structure.membership:
            classes, states = (each[np.nan_to_num(hidden).astype(np.int64)] + classes for each in structure.hidden)
        known = np.tile(self._sample.cells[-1], copies) if spec.known_states else np.zeros(0)
        if spec.exact:
            panel = self._with_entries(panel, uniforms, responses, known, classes, states)
        columns = {
            block.title: block.response.write(y, block.levels) for block, y in zip(structure.responses, responses)
        }
        if spec.known_states in like.panel.columns or (spec.exact and spec.exact_by_known_states):
            columns[str(spec.known_states)] = write_known(structure.coding, known, states)
        return Draws(Pieces(panel.with_columns(columns), pieces.cuts), states, classes, failures)

    def _with_entries(
        self, panel: PanelData, uniforms: Array, responses: Array, known: Array, classes: Array, states: Array
    ) -> PanelData:
        """The panel with the times of exact entries. The responses and the known cells come to show those, and end."""
        structure, spec = self.structure, self.structure.spec
        rows, after = entries_of(structure, panel, states)
        cells = encode(spec, structure.coding, panel, fitting=False, responses=[*responses])[1].cells
        ends, shares = states[rows].astype(np.int64), np.ones(len(rows))
        moved = ~np.isin(rows, panel.bounds) & (states[rows - 1] == states[rows - 1])
        for number, (component, places) in enumerate(zip(structure.components, structure.places)):
            theta, own = self.theta[places], classes[rows] == number
            for block, y, numbers in zip(component.responses, responses, uniforms[1:]):
                if block.row_length:  # even where `like` has none
                    below = block.constants(theta[block.span]).cumsum(axis=1)[ends[own], :-1]
                    y[rows[own]] = (below < numbers[rows[own], None]).sum(axis=1)
            at = rows[own & moved]
            origins = states[at - 1].astype(np.int64)
            shares[own & moved] = entry_shares(
                component, theta, cells[:, at], origins, ends[own & moved], uniforms[0, at]
            )
        responses[:, after] = np.nan
        if spec.exact_by_known_states:
            known[np.isin(known, spec.exact)] = np.nan
            known[rows], responses[:, rows] = ends, np.nan
        if len(known):
            known[after] = np.nan
        return with_entry_times(panel, rows[moved], shares[moved])

    def _responses_and_states(self, uniforms: Array, pieces: Pieces) -> tuple[Array, Array, dict[int, str]]:
        structure, copies = self.structure, len(pieces) // len(self._like)
        responses, failures = np.tile(self._responses, copies), dict[int, str]()
        if self._feedback.complete and all(map(sampler.has_quantile_kernel, structure.responses)):
            states = sampler.draw(structure, self.theta, self._sample, self._feedback, uniforms, responses)
            self._set_failures_aside(responses, pieces, failures)
            return responses, states, failures
        if copies > 1:
            return Template(self._valued, pieces)._responses_and_states(uniforms, pieces)
        try:
            return responses, self._draw_in_rounds(uniforms, responses, failures), failures
        except DataError as error:
            if len(pieces) == 1:
                failure = f"A term is not defined for a simulated response that it lags. {error}"
                return np.array(self._responses), np.zeros(uniforms.shape[1]), {0: failure}
        parts = []
        for own, shares in halves(pieces, uniforms):
            half = some_of(pieces, own)
            responses, states, failed = Template(self._valued, half)._responses_and_states(shares, half)
            parts.append(np.vstack([responses, states]))
            failures |= {int(own[number]): text for number, text in failed.items()}
        whole = np.hstack(parts)
        return whole[:-1], whole[-1], failures

    def _draw_in_rounds(self, uniforms: Array, responses: Array, failures: dict[int, str]) -> Array:
        """What the kernel cannot feed back is redrawn, from the same random numbers, until nothing changes.

        Each round settles at least one more occasion of every unit, so the result is that of going step by step.
        """
        structure, sample, lagged = self.structure, self._sample, self.structure.spec.lagged
        while True:
            before = responses[lagged]
            states = sampler.draw(structure, self.theta, sample, self._feedback, uniforms, responses)
            for block, y, shares in zip(structure.responses, responses, uniforms[1:]):
                if not sampler.has_quantile_kernel(block):
                    own = ~np.isnan(sample.cells[block.column] + states)
                    columns = block.own(sample.cells)[:, own]
                    with np.errstate(all="ignore"):  # an explosion is named below
                        at = response_at(
                            structure.in_classes(block), self.theta[None], columns, states=states[own].astype(np.int64)
                        )
                        y[own] = at.quantile(shares[own])
            self._set_failures_aside(responses, self._like, failures)
            if np.array_equal(responses[lagged], before, equal_nan=True):
                return states
            _, sample = encode(
                structure.spec, structure.coding, self._like.panel, fitting=False, responses=[*responses]
            )

    def _set_failures_aside(self, responses: Array, pieces: Pieces, failures: dict[int, str]) -> None:
        """Note the data sets with a response that is not a usable number, and give them the template's responses."""
        occasions, bounds = self._like.panel.n_occasions, pieces.panel.bounds[pieces.cuts]
        for block, y in zip(self.structure.responses, responses):
            if y.min() > -_VAST and y.max() < _VAST:
                continue
            faulty: Mask = ~(np.abs(y.reshape(-1, occasions)) < _VAST) & ~np.isnan(self._sample.cells[block.column])
            rows = np.flatnonzero(faulty)
            numbers, firsts = np.unique(bounds.searchsorted(rows, "right") - 1, return_index=True)
            for number, row in zip(numbers.tolist(), rows[firsts]):
                failures.setdefault(number, _failure(block.title, y[row], pieces.panel.where(row)))
        if failures:
            rows = np.flatnonzero(np.isin(owners(bounds), list(failures)))
            responses[:, rows] = np.array(self._responses)[:, rows % occasions]


def halves(pieces: Pieces, uniforms: Array) -> Iterator[tuple[Indices, Array]]:
    """The numbers of the pieces in each half, with their random numbers. Halving finds the few that are at fault."""
    middle = len(pieces) // 2
    shares = np.split(uniforms, [pieces.panel.bounds[pieces.cuts[middle]]], axis=1)
    return zip(np.split(np.arange(len(pieces)), [middle]), map(np.ascontiguousarray, shares))


def _failure(name: str, value: float, where: str) -> str:
    if value == value:
        return f"The simulated {name} grows without bound. Does its lag make it explode?"
    return (
        f"{name} cannot be drawn at {where}, where its predictor is not a finite number. Does its lag make it explode, "
        "or take a value that a term is not defined for?"
    )


def _placeholders(valued: ValuedModel, like: PanelData) -> list[Array]:
    """The responses of `like`. One that it lacks gets a placeholder at every given occasion."""
    found = []
    for response, levels in zip(valued.structure.spec.responses, valued.structure.coding.levels):
        if response.column in like.columns:
            found.append(response.read(like, levels))
        else:
            found.append(like.grid.spread(np.full(like.n_occasions - like.n_inserted, response.placeholder), np.nan))
    return found


def simulate(valued: ValuedModel, like: PanelData, uniforms: Array, state_column: str) -> PanelData:
    """One draw, with the true path."""
    draws = Template(valued, repeated(like, 1)).draw(uniforms)
    panel = with_states(draws, valued, state_column).panel
    if draws.failures:
        raise Explosion(draws.failures[0])
    return panel


def with_states(draws: Draws, valued: ValuedModel, state_column: str | None) -> Pieces:
    """The draws as users get them."""
    if state_column in valued.structure.spec.variables:
        raise ModelError(f"The model uses the column {state_column!r}. Name another in state_column=.")
    columns = {} if state_column is None else {state_column: draws.states}
    if columns and valued.structure.membership:
        name = "class" if state_column == "state" else f"{state_column}_class"
        if name in valued.structure.spec.variables:
            raise ModelError(f"The model uses the column {name!r}, which would get the classes. Give a state_column=.")
        columns[name] = draws.classes
    return Pieces(draws.pieces.panel.with_columns(columns), draws.pieces.cuts)
