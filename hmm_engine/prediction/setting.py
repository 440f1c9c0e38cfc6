"""A structure with values for its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..errors import ModelError
from ..model.blocks.chain import ChainBlock
from ..model.coding import Coding
from ..model.implied import coding_from
from ..model.spec import Spec
from ..model.structure import Structure, structure_of
from ..model.values import read_values


@dataclass(frozen=True, eq=False)
class Setting:
    structure: Structure
    theta: Array

    @property
    def initial(self) -> Array:
        return self._average(self.structure.initials[0])[0]

    @property
    def transition(self) -> Array:
        return self._average(self.structure.transition)

    @property
    def transforms(self) -> dict[str, str | None]:
        """What each term such as `y.scale(x)` has learnt from data, or None."""
        return {
            f"{block.title}.{variable.name}": learnt.transforms
            for block, design in self.structure.designs
            for variable, learnt in zip(design.formula.variables, design.learnt or ())
            if variable.learns
        }

    def _average(self, block: ChainBlock) -> Array:
        if block.covariates:
            raise ModelError(f"The {block.title} probabilities depend on data. Use {block.title}_at(frame).")
        if not block.row_length:
            return block.probabilities(self.theta[block.span], np.zeros((1, 1)))[0]
        return self.theta[block.span].reshape(-1, block.origins, block.k).mean(axis=0)

    def under(self, coding: Coding) -> tuple[Structure, Array]:
        """The same values under a coding that data have extended.

        A way to start that is new takes the ordinary initial probabilities or, failing those, average or equal ones.
        """
        structure = structure_of(self.structure.spec, coding)
        if structure.names == self.structure.names:
            return structure, self.theta
        theta = np.append(self.theta, np.nan)[
            [self.structure.vocabulary.exact.get(name, -1) for name in structure.names]
        ]
        for block in (*structure.initials, structure.transition):
            if np.isnan(own := theta[block.span]).any():
                theta[block.span] = np.where(np.isnan(own), block.holding(self._stand_in(block)), own)
        return structure, theta

    def _stand_in(self, block: ChainBlock) -> Array:
        if block.title == "transition":
            return self.transition
        if self.structure.names[0] == "initial[0]":
            return self.theta[None, : block.k]
        try:
            return self.initial[None]
        except ModelError:  # they depend on a response, and there are no fitted data to average over
            return np.full((1, block.k), 1 / block.k)


def setting_at(spec: Spec, values: Mapping[str, Array], transforms: Mapping[str, str | None]) -> Setting:
    structure = structure_of(spec, coding_from(spec, values, transforms))
    if spec.transition == "by_time" and not structure.coding.times and values.get("transition", np.eye(2)).ndim != 2:
        raise ModelError("Without data the times are unknown. Give each probability by name, as transition[0,1]@1983.")
    return Setting(structure, read_values(structure, values, constrained=True))
