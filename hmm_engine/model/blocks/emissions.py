"""The blocks of what a chain's states emit."""

from ...errors import DataError
from ..coding import Coding
from ..spec import Spec
from .base import Place
from .correlations import Correlations
from .responses import KnownStates, ResponseBlock, StateBlock, response_block


class Emissions:
    """The responses in turn, with correlations after their own, and then any known states."""

    def __init__(self, spec: Spec, coding: Coding, place: Place) -> None:
        self.responses: list[ResponseBlock] = []
        self.correlations: list[Correlations] = []
        self.blocks: list[StateBlock] = []
        k, first = spec.states, place.offset
        for response, levels, designs in zip(spec.responses, coding.levels, coding.designs):
            if response.discrete and not levels:
                raise DataError(f"Column {response.column!r} has no values.")
            self.responses.append(response_block(place, k, response, levels, designs))
            self.blocks.append(self.responses[-1])
            if response.joint and response is spec.correlated_with(response)[-1]:
                members = self.responses[-len(spec.correlated_with(response)) :]
                self.correlations.append(Correlations(members[-1].after, members))
                self.blocks.append(self.correlations[-1])
            place = self.blocks[-1].after
        self.known = [] if spec.known_states is None else [KnownStates(place, k, spec.known_states, coding.sets)]
        self.span, self.n_cells = slice(first, place.offset), place.column + len(self.known)
        joined = {member for block in self.correlations for member in block.members}
        self.parts = [
            block for block in (*self.blocks, *self.known) if block not in joined
        ]  # as the likelihood has them
