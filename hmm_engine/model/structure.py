"""A specification together with its coding: the blocks, the parameter names, and the values that those may take."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hmm_kernels.stationary import solve_stationary
from hmm_kernels.structures import Model
from hmm_kernels.workspace import new_elimination

from ..arrays import Array, Mask
from ..data.columns import level_name
from ..errors import DataError, ModelError
from .blocks.base import Block, Place
from .blocks.chain import ChainBlock, ChainLogits, ChainTable
from .blocks.responses import KnownStates, ResponseBlock
from .coding import Coding, class_name, measured, tabled
from .constraints import Relation, Vocabulary, parse_constraint
from .feasible import RISING, Domain, Feasible, analyse
from .formulas.design import Design
from .spec import Spec

MAX_PARAMETERS, MAX_CURVATURE = 200_000, 2_000_000


def structure_of(spec: Spec, coding: Coding) -> Structure:
    return _cached(spec, coding, repr((spec.response, coding)))  # the text tells the level 1 from True


@functools.lru_cache(maxsize=256)
def _cached(spec: Spec, coding: Coding, _: str) -> Structure:
    return Structure(spec, coding)


class Structure:
    """θ holds the initial blocks, the transition block and the responses, in that order."""

    def __init__(self, spec: Spec, coding: Coding) -> None:
        self.spec, self.coding, self.k, self.stationary = spec, coding, spec.states, spec.initial == "stationary"
        self._stated = [relation for text in spec.constraints for relation in parse_constraint(text)]
        self.initials = list(self._initial_blocks())
        self.transition = self._transition_block(Place(self.initials[-1].span.stop, 0))
        self.responses: list[ResponseBlock] = []
        last: Block = self.transition
        for family, levels, design in zip(spec.responses, coding.levels, coding.designs):
            if family.discrete and not levels:
                raise DataError(f"Column {family.column!r} has no values.")
            self.responses.append(last := family.block(_after(last), self.k, levels, design))
        self.known = [] if spec.known_states is None else [KnownStates(_after(last), self.k, spec.known_states)]
        self.blocks: list[Block] = [*self.initials, self.transition, *self.responses, *self.known]
        self.names = [name for block in self.blocks for name in block.names]
        self.size = len(self.names)
        self.runs = [size for block in self.blocks for size in block.runs]
        if self.size > MAX_PARAMETERS or sum(size**2 for size in self.runs) > MAX_CURVATURE:
            raise ModelError(f"The model has {self.size:,} parameters, which is beyond the limits in the manual.")
        self.vocabulary = Vocabulary(self.names)
        if len(self.vocabulary.exact) < self.size:
            raise ModelError(
                f"Two parameters would be called {Counter(self.names).most_common(1)[0][0]}. Rename a column."
            )

    def __reduce__(self) -> Any:
        return structure_of, (self.spec, self.coding)

    def _initial_blocks(self) -> Iterator[ChainBlock]:
        spec, coding, place = self.spec, self.coding, Place(0, 0)
        if coding.initial is not None:
            yield ChainLogits(
                place, self.k, "initial", self._allowed("initial"), coding.initial.names, coding.corrections or ()
            )
            return
        if table := tabled(spec, coding):
            yield (block := ChainTable(place, self.k, "initial", [class_name(spec, coding, each) for each in table]))
            place = _after(block)
        allowed = np.ones((1, self.k), bool) if table else self._allowed("initial")
        for start in coding.classes:
            if numbers := measured(spec, start):
                columns = [spec.responses[number].column for number in numbers]
                logits = ChainLogits(place, self.k, "initial", allowed, (), columns, class_name(spec, coding, start))
                yield logits
                place = _after(logits)

    def _transition_block(self, place: Place) -> ChainBlock:
        if self.coding.transition is not None:
            return ChainLogits(place, self.k, "transition", self._allowed("transition"), self.coding.transition.names)
        return ChainTable(place, self.k, "transition", [f"@{level_name(time)}" for time in self.coding.times] or [""])

    def _allowed(self, title: str) -> Mask:
        """Takes the constraints on probabilities that a formula governs, and returns those that they leave open."""
        table = ChainTable(Place(0, 0), self.k, title, [""])
        vocabulary, allowed = Vocabulary(table.names), np.ones(table.shape[1:], bool)
        for stated in [
            each for each in self._stated if any(re.fullmatch(rf"{title}\[[^\]|]*\]", n) for n in each.terms)
        ]:
            self._stated.remove(stated)
            for terms, target, equality, text in vocabulary.resolve(stated) if len(stated.terms) == 1 else [stated]:
                place, coefficient = next(iter(terms.items()))
                if len(terms) > 1 or not equality or not coefficient or target not in (0, coefficient):
                    raise ModelError(
                        f"The {title} probabilities depend on covariates, so the constraint {text!r} may only fix "
                        "one at 0 or 1. Constrain their coefficients instead."
                    )
                origin, state = divmod(place, self.k)
                allowed[origin] &= (np.arange(self.k) == state) == bool(target)
                if not allowed[origin].any():
                    raise ModelError(f"The constraint {text!r} contradicts those before it: no state is left to enter.")
        return allowed

    @property
    def designs(self) -> list[tuple[Block, Design]]:
        """The blocks that a formula governs."""
        blocks: list[Block] = [self.initials[0], self.transition, *self.responses]
        designs = [self.coding.initial, self.coding.transition, *self.coding.designs]
        return [(block, design) for block, design in zip(blocks, designs) if design and not block.row_length]

    @cached_property
    def domain(self) -> Domain:
        probability, spread = np.zeros((2, self.size), bool)
        rows, orderings = [], []
        for block in self.blocks:
            probability[block.span] = block.row_length > 0
            spread[[block.offset + place for place in block.spreads]] = True
            if block.row_length:
                rows += [
                    (start, start + block.row_length) for start in range(self.size)[block.span][:: block.row_length]
                ]
            for lower, upper in itertools.pairwise([None, *(block.offset + place for place in block.rising)]):
                terms = {upper: -1.0} if lower is None else {lower: 1.0, upper: -1.0}
                orderings.append(Relation(terms, 0.0, False, RISING))
        centre = np.concatenate([block.centre for block in self.blocks])
        rows = rows[self.stationary :]
        return Domain(self.names, centre, np.array(rows, np.int64).reshape(-1, 2), probability, spread, orderings)

    @cached_property
    def derived(self) -> Mask:
        """The parameters that others determine: the initial probabilities of a stationary chain."""
        return np.arange(self.size) < self.k * self.stationary

    @cached_property
    def automatic(self) -> Mask:
        """The coefficients of a start that depends, unasked, on responses that are conditioned on."""
        return np.concatenate([np.full(len(block.names), block.n_automatic > 0) for block in self.blocks])

    @cached_property
    def may_run_off(self) -> Mask:
        """The coefficients whose maximum can lie at infinity: all but those of measurements."""
        return np.concatenate([np.full(len(each.names), bool(each.runs) and not each.has_unit) for each in self.blocks])

    @cached_property
    def relations(self) -> list[Relation]:
        relations = [each for stated in self._stated for each in self.vocabulary.resolve(stated)]
        for relation in relations:
            if self.derived[list(relation.terms)].any():
                raise ModelError(f"The constraint {relation.text!r} is on initial probabilities that are stationary.")
        return relations

    @cached_property
    def feasible(self) -> Feasible:
        feasible = analyse(self.domain, self.relations)
        self.with_stationary(feasible.centre)
        return feasible

    def with_stationary(self, theta: Array) -> Array:
        """θ with the derived parameters filled in."""
        if not self.stationary:
            return theta
        theta = np.array(theta)
        if not solve_stationary(self.k, theta[self.transition.span], theta, new_elimination(self.k)):
            raise ModelError("The chain falls into parts that never meet, so it has no single stationary distribution.")
        return theta

    @cached_property
    def kernel_model(self) -> Model:
        sizes = [sum(size**2 for size in block.runs) for block in self.blocks]
        parts = [block.part(self.size + start) for block, start in zip(self.blocks, np.cumsum([0, *sizes]))]
        n = len(self.initials)
        varying = self.transition.n_columns > 0
        return Model(
            self.k, self.size, sum(sizes), tuple(parts[n + 1 :]), tuple(parts[:n]), parts[n], varying, self.stationary
        )

    @cached_property
    def first_columns(self) -> list[int]:
        """Where each block's columns start, counting the sample's cells and then its heads."""
        cells = _after(self.blocks[-1]).column
        return [block.column + cells * (number < len(self.initials)) for number, block in enumerate(self.blocks)]

    @cached_property
    def blanks(self) -> Array:
        blanks = np.zeros(sum(block.n_columns for block in self.blocks))
        for block, column in zip(self.blocks, self.first_columns):
            blanks[column : column + min(block.n_columns, 1)] = block.gate_blank
        return blanks

    def initial_of(self, theta: Array, heads: Array) -> Array:
        """(sequences, k), NaN where what they depend on is missing."""
        each = [block.probabilities(theta[block.span], block.own(heads))[:, 0] for block in self.initials]
        return functools.reduce(np.fmax, each)

    def transition_of(self, theta: Array, cells: Array) -> Array:
        """(occasions, k, k) the move into each occasion, or (1, k, k) if that is constant."""
        return self.transition.probabilities(theta[self.transition.span], self.transition.own(cells))


def _after(block: Block) -> Place:
    return Place(block.span.stop, block.column + block.n_columns)
