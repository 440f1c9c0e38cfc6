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

from ..arrays import Array, Mask
from ..data.columns import level_name
from ..errors import DataError, ModelError
from .blocks.base import Block, Place
from .blocks.correlations import Correlations
from .blocks.responses import KnownStates, ResponseBlock, StateBlock, response_block
from .chains.allowed import allowed_moves, has_one_closed_class, reachable
from .chains.blocks import ChainBlock, ChainLogits, ChainTable
from .coding import Coding, class_name, measured, tabled
from .constraints import Relation, Vocabulary, parse_constraint
from .feasible import RISING, Domain, Feasible, analyse
from .parameters import Placement, Traits
from .spec import Spec

NOT_STATIONARY = "The chain falls into parts that never meet, so it has no single stationary distribution."
MAX_PARAMETERS, MAX_CURVATURE = 200_000, 2_000_000


def structure_of(spec: Spec, coding: Coding) -> Structure:
    return _cached(spec, coding, repr((spec.model.response, coding)))  # the text tells the level 1 from True


@functools.lru_cache(maxsize=256)
def _cached(spec: Spec, coding: Coding, _: str) -> Structure:
    return Structure(spec, coding)


class Structure:
    """θ holds the initial blocks, the transition block and the responses, with correlations after their own."""

    def __init__(self, spec: Spec, coding: Coding) -> None:
        self.spec, self.coding, self.k, self.stationary = spec, coding, spec.states, spec.initial == "stationary"
        self._stated = [relation for text in spec.constraints for relation in parse_constraint(text)]
        self.initials = list(self._initial_blocks())
        self.transition = self._transition_block(Place(self.initials[-1].span.stop, 0))
        self.responses: list[ResponseBlock] = []
        self.correlations: list[Correlations] = []
        self.emissions = list(self._emission_blocks())
        last = self.emissions[-1].after
        self.known = [] if spec.known_states is None else [KnownStates(last, self.k, spec.known_states)]
        self.chain = [*self.initials, self.transition]
        self.blocks: list[Block] = [*self.chain, *self.emissions, *self.known]
        joined = {member for block in self.correlations for member in block.members}
        self.parts = [block for block in self.blocks if block not in joined]  # as the likelihood has them
        self.names = [name for block in self.blocks for name in block.names]
        self.size = len(self.names)
        self.runs = [run for block in self.parts for run in (*block.runs, *block.completed)]
        if self.size > MAX_PARAMETERS or sum(len(run) ** 2 for run in self.runs) > MAX_CURVATURE:
            raise ModelError(f"The model has {self.size:,} parameters, which is beyond the limits in the manual.")
        self.vocabulary = Vocabulary(self.names)
        if len(self.vocabulary.exact) < self.size:
            raise ModelError(
                f"Two parameters would be called {Counter(self.names).most_common(1)[0][0]}. Rename a column."
            )

    def __reduce__(self) -> Any:
        return structure_of, (self.spec, self.coding)

    def _emission_blocks(self) -> Iterator[StateBlock]:
        place = self.transition.after
        for response, levels, designs in zip(self.spec.responses, self.coding.levels, self.coding.designs):
            if response.discrete and not levels:
                raise DataError(f"Column {response.column!r} has no values.")
            self.responses.append(block := response_block(place, self.k, response, levels, designs))
            yield block
            place = block.after
            if response.joint and response is self.spec.correlated_with(response)[-1]:
                members = self.responses[-len(self.spec.correlated_with(response)) :]
                self.correlations.append(correlations := Correlations(place, members))
                yield correlations
                place = correlations.after

    def _initial_blocks(self) -> Iterator[ChainBlock]:
        spec, coding, place, anywhere = self.spec, self.coding, Place(0, 0), np.ones((1, self.k), bool)
        if coding.initial is not None:
            allowed = self._left_open("initial", anywhere)
            yield ChainLogits(place, "initial", allowed, coding.initial, coding.corrections or ())
            return
        if table := tabled(spec, coding):
            block = ChainTable(place, "initial", anywhere, [class_name(spec, coding, each) for each in table])
            yield block
            place = block.after
        allowed = anywhere if table else self._left_open("initial", anywhere)
        for start in coding.classes:
            if rows := measured(spec, start):
                columns = [spec.conditions[row].label for row in rows]
                logits = ChainLogits(place, "initial", allowed, None, columns, class_name(spec, coding, start))
                yield logits
                place = logits.after

    def _transition_block(self, place: Place) -> ChainBlock:
        allowed = allowed_moves(self.spec.allowed, self.k)
        if self.stationary and not reachable(allowed).all():
            raise ModelError(
                "Under allowed= the chain leaves some states for good, so a stationary chain would never be in them. "
                "Let it start freely."
            )
        if self.coding.transition is not None:
            return ChainLogits(place, "transition", self._left_open("transition", allowed), self.coding.transition)
        return ChainTable(place, "transition", allowed, [f"@{level_name(time)}" for time in self.coding.times] or [""])

    def _left_open(self, title: str, allowed: Mask) -> Mask:
        """Takes the constraints on probabilities that a formula governs, and returns the edges that they leave."""
        vocabulary, allowed = Vocabulary(ChainTable(Place(0, 0), title, allowed, [""]).names), allowed.copy()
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

    @cached_property
    def placements(self) -> list[Placement]:
        return [placement for block in self.blocks for placement in block.placements]

    @cached_property
    def regressions(self) -> list[ResponseBlock]:
        """The responses that have state intercepts."""
        return [block for block in self.responses if block.response.regression]

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.size, [(block.placements, column) for block, column in zip(self.blocks, self.first_columns)])

    @cached_property
    def domain(self) -> Domain:
        rows, orderings = [], []
        for block in (block for block in self.blocks if block.row_length):
            rows += [(start, start + block.row_length) for start in range(self.size)[block.span][:: block.row_length]]
        for placement in (each for each in self.placements if each.parameter.support == "ordered"):
            for lower, upper in itertools.pairwise([None, *placement.places.tolist()]):
                terms = {upper: -1.0} if lower is None else {lower: 1.0, upper: -1.0}
                orderings.append(Relation(terms, 0.0, False, RISING))
        centre = np.concatenate([block.centre for block in self.blocks])
        bounds = np.array(rows[self.stationary :], np.int64).reshape(-1, 2)
        traits = self.traits
        ends = traits.lower, np.where(traits.probability, np.inf, traits.upper), traits.closed
        return Domain(
            self.names, centre, bounds, traits.probability, *ends, traits.probability & (centre == 0), orderings
        )

    @cached_property
    def derived(self) -> Mask:
        """The parameters that others determine: the initial probabilities of a stationary chain."""
        return np.arange(self.size) < self.k * self.stationary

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
        if self.stationary and not has_one_closed_class(feasible.centre[self.transition.span].reshape(self.k, -1) > 0):
            raise ModelError(NOT_STATIONARY)
        for block in self.correlations:
            feasible = block.with_possible_centre(feasible)
        return feasible

    @cached_property
    def first_columns(self) -> list[int]:
        """Where each block's columns start, counting the sample's cells and then its heads."""
        cells = self.blocks[-1].after.column
        return [block.column + cells * (number < len(self.initials)) for number, block in enumerate(self.blocks)]

    @cached_property
    def blanks(self) -> Array:
        blanks = np.zeros(sum(block.n_columns for block in self.blocks))
        for block, column in zip(self.blocks, self.first_columns):
            blanks[column : column + min(block.n_columns, 1)] = block.gate_blank
        return blanks
