"""A structure with values for its parameters."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..engine.parts import with_stationary
from ..engine.rows import chain_probabilities
from ..errors import ModelError
from ..model.chains.blocks import ChainBlock
from ..model.coding import Coding
from ..model.implied import coding_from
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from ..model.values import changed_values, read_values


@dataclass(frozen=True, eq=False)
class ValuedModel:
    structure: Structure
    theta: Array

    @property
    def initial(self) -> Array:
        """(k) or (classes, k)."""
        return self.structure.by_class([self._average(chain.initials[0])[0] for chain in self.structure.chains])

    @property
    def transition(self) -> Array:
        """(k, k) or (classes, k, k). In continuous time, it is over one unit of that."""
        return self.structure.by_class([self._average(chain.transition) for chain in self.structure.chains])

    @property
    def transforms(self) -> dict[str, str | None]:
        """What each term such as `y.scale(x)` has learnt from data, or None; and levels that the names omit."""
        unnamed = (block for block in self.structure.regressions if block.response.family.outcome == "nominal")
        return {block.title: json.dumps(block.levels) for block in unnamed} | {
            f"{placement.title}.{variable.name}": learnt.transforms
            for placement in self.structure.placements
            if placement.design
            for variable, learnt in zip(placement.design.formula.variables, placement.design.learnt or ())
            if variable.learns
        }

    def changed(self, values: Mapping[str, Array]) -> ValuedModel:
        return ValuedModel(
            self.structure, with_stationary(self.structure, changed_values(self.structure, self.theta, values))
        )

    def _average(self, block: ChainBlock) -> Array:
        if block.placements[0].covariates:
            title = "transition" if block.of_moves else block.title
            raise ModelError(f"The {title} probabilities depend on data. Use {title}_at(frame).")
        if not block.row_length:
            return chain_probabilities(block, self.theta[None], block.as_probabilities(np.ones((1, 1))))[0]
        return self.theta[block.span].reshape(-1, block.origins, block.k).mean(axis=0)

    def under(self, coding: Coding, thetas: Array | None = None) -> tuple[Structure, Array]:
        """The same values, or other `thetas` (..., size), under a coding that data have extended.

        A way to start that is new takes the ordinary initial probabilities or, failing those, average or equal ones.
        """
        structure, theta = structure_of(self.structure.spec, coding), self.theta if thetas is None else thetas
        if structure.names == self.structure.names:
            return structure, theta
        places = np.array([self.structure.vocabulary.exact.get(name, -1) for name in structure.names])
        extended = theta.take(places, -1)
        for number, chain in enumerate(structure.chains):
            for block in (each for each in (*chain.initials, chain.transition) if (places[each.span] < 0).any()):
                stand_in = block.holding(self._stand_in(number, block, theta))
                extended[..., block.span] = np.where(places[block.span] < 0, stand_in, extended[..., block.span])
        return structure, extended

    def _stand_in(self, number: int, block: ChainBlock, theta: Array) -> Array:
        k, first = block.k, self.structure.chains[number].span.start
        if block.of_moves:
            return self.transition.reshape(-1, self.structure.k, self.structure.k)[number, :k, :k]
        if self.structure.components[number].names[0] == "initial[0]":
            return theta[..., None, first : first + k]
        try:
            return self.initial.reshape(-1, 1, self.structure.k)[number, :, :k]
        except ModelError:  # they depend on a response, and there are no fitted data to average over
            return np.full((1, k), 1 / k)


@dataclass(frozen=True, eq=False)
class Averaged(ValuedModel):
    """One that comes with the chain's probabilities averaged over some data, which it no longer has."""

    average_initial: Array
    average_transition: Array

    @property
    def initial(self) -> Array:
        return self.average_initial

    @property
    def transition(self) -> Array:
        return self.average_transition


def without_data(valued: ValuedModel) -> ValuedModel:
    """Enough to simulate from, with the averages that stand in for a way to start that a fit's data did not have."""
    if type(valued) is ValuedModel:
        return valued
    return Averaged(valued.structure, valued.theta, valued.initial, valued.transition)


def valued_at(spec: Spec, values: Mapping[str, Array], transforms: Mapping[str, str | None]) -> ValuedModel:
    structure = structure_of(spec, coding_from(spec, values, transforms))
    if spec.transition == "by_time" and not structure.coding.times and values.get("transition", np.eye(2)).ndim != 2:
        raise ModelError("Without data the times are unknown. Give each probability by name, as transition[0,1]@1983.")
    return ValuedModel(structure, with_stationary(structure, read_values(structure, values, constrained=True)))
