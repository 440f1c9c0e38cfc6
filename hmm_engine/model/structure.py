"""A specification together with its coding: the blocks, the parameter names, and the values that those may take."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Indices, Mask
from ..errors import ModelError
from .blocks.base import Block, Place
from .blocks.emissions import Emissions
from .blocks.responses import ResponseBlock
from .chains.allowed import has_one_closed_class
from .chains.blocks import ChainBlock, ChainLogits, ChainTable
from .chains.dynamics import Dynamics
from .coding import Coding
from .constraints import Relation, Vocabulary, parse_constraint
from .feasible import RISING, Domain, Feasible, analyse
from .marks import marked, unmarked
from .parameters import SHARED, Placement, Traits
from .spec import Spec

NOT_STATIONARY = "The chain falls into parts that never meet, so it has no single stationary distribution."
MAX_PARAMETERS, MAX_CURVATURE = 200_000, 2_000_000


def structure_of(spec: Spec, coding: Coding) -> Structure:
    return _cached(spec, coding, repr((spec.model.response, coding)))  # the text tells the level 1 from True


@functools.lru_cache(maxsize=256)
def _cached(spec: Spec, coding: Coding, _: str) -> Structure:
    return Structure(spec, coding)


class Structure:
    """θ holds any membership of classes, each class's chain, and then the responses: once, or for each class.

    `chains` and `emitted` have an entry for each class. All read the same columns of data, so `initials`, `transition`,
    `stays`, `responses` and `known` are the first class's. For the rest of a class's work there are the `components`.
    """

    def __init__(self, spec: Spec, coding: Coding) -> None:
        self.spec, self.coding, self.k, self.stationary = spec, coding, spec.states, spec.initial == "stationary"
        self.n_classes = spec.n_classes
        self.membership = self._membership_block()
        self.chains: list[Dynamics] = []
        self.emitted: list[Emissions] = []
        offset = self.membership.span.stop if self.membership else 0
        for own in spec.components:
            self.chains.append(Dynamics(own, coding, offset))
            offset = self.chains[-1].span.stop
        self.chain_size, first = offset, self.chains[0]
        for own in spec.components:
            shared = self.emitted and not spec.own_responses
            self.emitted.append(
                self.emitted[0] if shared else Emissions(own, coding, Place(offset, first.transition.n_columns))
            )
            offset = self.emitted[-1].span.stop
        if spec.own_responses:  # classes may well differ in their level
            for number, emitted in enumerate(self.emitted):
                for response in emitted.responses:
                    response.stretch = number / self.n_classes, (number + 1) / self.n_classes
        self.initials, self.transition, self.stays = first.initials, first.transition, first.stays
        self.responses, self.known = self.emitted[0].responses, self.emitted[0].known
        distinct, head = list(dict.fromkeys(self.emitted)), [self.membership] if self.membership else []
        self.chain = [block for each in self.chains for block in (*each.initials, each.transition)]
        self.heads: list[Block] = [*(block for each in self.chains for block in each.initials), *head]
        self.emissions = [block for each in distinct for block in each.blocks]
        self.correlations = [block for each in distinct for block in each.correlations]
        hidden: list[Block] = [*head, *(block for each in self.chains for block in each.blocks)]
        self.blocks = [*hidden, *(block for each in distinct for block in (*each.blocks, *each.known))]
        self.parts = [*hidden, *(block for each in distinct for block in each.parts)]  # as the likelihood has them
        if self.membership:
            self._mark_classes()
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

    def _membership_block(self) -> ChainBlock | None:
        """Its columns follow those of the start."""
        if self.n_classes == 1:
            return None
        place = Place(0, Dynamics(self.spec.components[0], self.coding, 0).initials[-1].after.column)
        anywhere, design = np.ones((1, self.n_classes), bool), self.coding.membership
        return (
            ChainTable(place, "class", anywhere, [""])
            if design is None
            else ChainLogits(place, "class", anywhere, design)
        )

    def _mark_classes(self) -> None:
        for number, (chain, emitted) in enumerate(zip(self.chains, self.emitted)):
            for block in chain.blocks:
                block.names = [marked(name, number, name.index("]")) for name in block.names]
            for block in emitted.blocks if self.spec.own_responses else ():
                owners = np.concatenate([each.owners for each in block.placements])
                block.names = [
                    marked(name, number, None if owner == SHARED else len(name) - 1)
                    for name, owner in zip(block.names, owners)
                ]

    @cached_property
    def components(self) -> list[Structure]:
        """Each class as a model of its own, whose θ lies at the class's `places`."""
        return [structure_of(each, self.coding) for each in self.spec.components] if self.membership else [self]

    @cached_property
    def places(self) -> list[Indices]:
        return [np.r_[chain.span, emitted.span] for chain, emitted in zip(self.chains, self.emitted)]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The number of states in each class."""
        return tuple(chain.k for chain in self.chains)

    @property
    def n_hidden(self) -> int:
        return sum(self.shape)

    @cached_property
    def hidden(self) -> tuple[Indices, Indices]:
        """The *hidden states* are those of all classes in turn. This is the class of each, and its state there."""
        return np.repeat(np.arange(self.n_classes), self.shape), np.concatenate([np.arange(k) for k in self.shape])

    def in_classes(self, block: ResponseBlock) -> list[ResponseBlock]:
        """Each class's block of one of the `responses`."""
        return [each.responses[self.responses.index(block)] for each in self.emitted]

    def correlation_matrices(self, number: int, theta: Array) -> Array:
        """(hidden states, d, d) of one set of correlated responses."""
        blocks = (each.correlations[number] for each in self.emitted)
        return np.concatenate([block.matrices(theta) + np.zeros((block.k, 1, 1)) for block in blocks])

    def by_class(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        """Each class's array, with states from an axis on, along a new one there. NaN pads those with fewer states."""
        if self.membership is None:
            return arrays[0]
        widths = ([(0, (self.k - size) * (at >= axis)) for at, size in enumerate(each.shape)] for each in arrays)
        return np.stack([np.pad(each, own, constant_values=np.nan) for each, own in zip(arrays, widths)], axis)

    @cached_property
    def edges(self) -> list[Mask]:
        """(k, k) for each class: the moves that are allowed, and that constraints do not hold at 0."""
        centre, blocks = self.feasible.centre, (chain.transition for chain in self.chains)
        return [
            centre[each.span].reshape(-1, each.k, each.k).sum(axis=0) > 0 if each.row_length else each.allowed
            for each in blocks
        ]

    @cached_property
    def placements(self) -> list[Placement]:
        return [placement for block in self.blocks for placement in block.placements]

    @cached_property
    def regressions(self) -> list[ResponseBlock]:
        """The responses that have state intercepts."""
        return [block for block in self.emissions if isinstance(block, ResponseBlock) and block.response.regression]

    @property
    def with_support_points(self) -> list[ResponseBlock]:
        return [block for block in self.responses if block.has_support_points and not self.membership]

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
        bounds = np.array([row for row in rows if not self.derived[row[0]]], np.int64).reshape(-1, 2)
        traits = self.traits
        ends = traits.lower, np.where(traits.probability, np.inf, traits.upper), traits.closed
        return Domain(
            self.names, centre, bounds, traits.probability, *ends, traits.probability & (centre == 0), orderings
        )

    @cached_property
    def derived(self) -> Mask:
        """The parameters that others determine: the initial probabilities of a stationary chain."""
        derived = np.zeros(self.size, bool)
        for chain in self.chains:
            derived[chain.initials[0].span] = self.stationary
        return derived

    @cached_property
    def _stated(self) -> list[Relation]:
        """The constraints that no chain has taken for its edges."""
        if not self.membership:
            return self.chains[0].stated
        taken = {
            text for chain in self.chains for text in {*chain.spec.constraints} - {each.text for each in chain.stated}
        }
        return [
            each for text in self.spec.constraints if unmarked(text) not in taken for each in parse_constraint(text)
        ]

    @cached_property
    def relations(self) -> list[Relation]:
        relations = [each for stated in self._stated for each in self.vocabulary.resolve(stated)]
        for relation in relations:
            if self.derived[list(relation.terms)].any():
                raise ModelError(f"The constraint {relation.text!r} is on initial probabilities that are stationary.")
        return relations

    @cached_property
    def feasible(self) -> Feasible:
        try:
            feasible = analyse(self.domain, self.relations)
        except ModelError:
            self._blame_zeros()
            raise
        for block in (chain.transition for chain in self.chains if self.stationary):
            if not has_one_closed_class(block.unpacked(feasible.centre[block.span])[0][0] > 0):
                raise ModelError(NOT_STATIONARY)
        for correlations in self.correlations:
            feasible = correlations.with_possible_centre(feasible)
        return feasible

    def _blame_zeros(self) -> None:
        """Raise the contradiction again, with the constraints that became edges among the suspects."""
        zeros = [
            each for stated in self.chains[0].zeros * (not self.membership) for each in self.vocabulary.resolve(stated)
        ]
        if zeros:
            forbidden = self.domain.forbidden & ~np.isin(np.arange(self.size), [[*each.terms] for each in zeros])
            analyse(replace(self.domain, forbidden=forbidden), [*zeros, *self.relations])

    @cached_property
    def first_columns(self) -> list[int]:
        """Where each block's columns start, counting the sample's cells and then its heads."""
        return [block.column + self.emitted[0].n_cells * (block in self.heads) for block in self.blocks]

    @property
    def n_heads(self) -> int:
        return self.heads[-1].after.column

    @cached_property
    def blanks(self) -> Array:
        blanks = np.zeros(self.emitted[0].n_cells + self.n_heads)
        for block, column in zip(self.blocks, self.first_columns):
            blanks[column : column + min(block.n_columns, 1)] = block.gate_blank
        return blanks
