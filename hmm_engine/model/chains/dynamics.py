"""The blocks of one chain: its start, its moves and any durations."""

import re
from collections.abc import Iterator

import numpy as np

from ...arrays import Mask
from ...data.columns import level_name
from ...errors import ModelError
from ..blocks.base import Block, Place
from ..coding import Coding, class_name, measured, tabled
from ..constraints import Relation, Vocabulary, parse_constraint
from ..spec import Spec
from .allowed import allowed_moves, reachable
from .blocks import ChainBlock, ChainLogits, ChainTable
from .rates import ChainRates
from .stays import StayLaws


class Dynamics:
    """Of a model with one class, at an offset in θ.

    Constraints that only close a move become its edges, and the others are left `stated`. `zeros` are those of the
    first kind whose parameter still stands in θ.
    """

    def __init__(self, spec: Spec, coding: Coding, offset: int) -> None:
        self.spec, self.coding, self.k = spec, coding, spec.states
        self.stated = [relation for text in spec.constraints for relation in parse_constraint(text)]
        self.zeros: list[Relation] = []
        self.initials = list(self._initial_blocks(Place(offset, 0)))
        self.transition = self._transition_block(Place(self.initials[-1].span.stop, 0))
        self.stays: StayLaws | None = None
        self.blocks: list[Block] = [*self.initials, self.transition]
        if spec.durations:
            leaves = ~np.diag(self.transition.allowed)
            self.stays = StayLaws(self.transition.after, leaves, spec.durations.distribution == "negative_binomial")
            self.blocks.append(self.stays)
        self.span = slice(offset, self.blocks[-1].span.stop)

    def _initial_blocks(self, place: Place) -> Iterator[ChainBlock]:
        spec, coding, anywhere = self.spec, self.coding, np.ones((1, self.k), bool)
        if coding.initial is not None:
            allowed = self._left_open("initial", anywhere)
            yield ChainLogits(place, "initial", allowed, coding.initial, coding.corrections or ())
            return
        if table := tabled(spec, coding):
            block = ChainTable(place, "initial", anywhere, [class_name(spec, coding, each) for each in table])
            yield block
            place = block.after
        allowed = anywhere if table else self._left_open("initial", anywhere)
        for start in coding.starts:
            if rows := measured(spec, start):
                columns = [spec.conditions[row].label for row in rows]
                logits = ChainLogits(place, "initial", allowed, None, columns, class_name(spec, coding, start))
                yield logits
                place = logits.after

    def _transition_block(self, place: Place) -> ChainBlock:
        spec, design, staying = self.spec, self.coding.transition, np.eye(self.k, dtype=bool)
        allowed = allowed_moves(spec.allowed, self.k)
        if spec.initial == "stationary" and not reachable(allowed).all():
            raise ModelError(
                "Under allowed= the chain leaves some states for good, so a stationary chain would never be in them. "
                "Let it start freely."
            )
        if spec.rates and design is not None:
            allowed[list(spec.rates.exact)] = staying[list(spec.rates.exact)]
            allowed = self._left_open("rate", allowed) if design.names else allowed
            return ChainRates(place, allowed | staying, design, spec.rates.exact)
        if design is not None:
            return ChainLogits(place, "transition", self._left_open("transition", allowed), design)
        allowed = self._without_zeros(allowed)
        if spec.durations:
            leaving = allowed & ~staying
            allowed = leaving | (staying & ~leaving.any(axis=1))
        return ChainTable(place, "transition", allowed, [f"@{level_name(time)}" for time in self.coding.times] or [""])

    def _vocabulary(self, title: str, allowed: Mask) -> Vocabulary:
        return Vocabulary(ChainTable(Place(0, 0), title, allowed | True, [""]).names)

    def _without_zeros(self, allowed: Mask) -> Mask:
        """Takes the constraints that put moves at 0, so that no linear programme sees them."""
        plain = re.compile(r"transition\[\s*(\d+|\*)\s*,\s*(\d+|\*)\s*\]")
        left, zeros, others = allowed.copy(), [], []
        for stated in self.stated:
            (name, coefficient), *further = stated.terms.items()
            found = None if further or stated.target or not (stated.equality and coefficient) else plain.fullmatch(name)
            if found and all(each == "*" or int(each) < self.k for each in found.groups()):
                left[tuple(slice(None) if each == "*" else int(each) for each in found.groups())] = False
                zeros.append(stated)
            else:
                others.append(stated)
        if not left.any(axis=1).all():  # the programmes name the contradiction
            return allowed
        self.stated, self.zeros = others, zeros
        return left

    def _left_open(self, title: str, allowed: Mask) -> Mask:
        """Takes the constraints on what a formula governs, and returns the edges that they leave."""
        governed = [each for each in self.stated if any(re.fullmatch(rf"{title}\[[^\]|]*\]", n) for n in each.terms)]
        vocabulary, allowed = self._vocabulary(title, allowed), allowed.copy()
        subject, ends = ("rates", "0") if title == "rate" else (f"{title} probabilities", "0 or 1")
        for stated in governed:
            self.stated.remove(stated)
            for terms, target, equality, text in vocabulary.resolve(stated) if len(stated.terms) == 1 else [stated]:
                place, coefficient = next(iter(terms.items()))
                if (
                    len(terms) > 1
                    or not equality
                    or not coefficient
                    or target not in (0, coefficient * (title != "rate"))
                ):
                    raise ModelError(
                        f"The {subject} depend on covariates, so the constraint {text!r} may only fix one at {ends}. "
                        "Constrain their coefficients instead."
                    )
                origin, state = divmod(place, self.k)
                allowed[origin] &= (np.arange(self.k) == state) == bool(target)
                if not allowed[origin].any() and title != "rate":
                    raise ModelError(f"The constraint {text!r} contradicts those before it: no state is left to enter.")
        return allowed
