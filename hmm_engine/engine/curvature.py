"""Where things lie in the curvature: the flat array of what the data would say of θ, were the states known."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ..arrays import Indices
from ..model.blocks.base import Block
from ..model.spreads import spreads_of
from ..model.structure import Structure


class Curvature:
    """First comes what is summed over the data. Each part has a square for each of its runs and then, for each block
    that can collapse, the expected number of measurements in each state and in all. The `completed` squares follow.
    """

    def __init__(self, structure: Structure) -> None:
        self.starts: dict[Block, int] = {}
        self.supports: dict[Block, int] = {}
        self.completed: dict[Block, int] = {}
        self.runs: list[tuple[Indices, int]] = []  # the places of each in θ, and where its square starts
        self.size = 0
        for part in structure.parts:
            self.starts[part] = self._add(part.runs)
            for block in (each for each in (part, *part.members) if each.can_collapse):
                self.supports[block], self.size = self.size, self.size + block.k + 1
        self.tallied = self.size
        for part in structure.correlations:
            self.completed[part] = self._add(part.completed)
        self.support = np.full(structure.size, -1)  # where that of each spread is
        for spread in spreads_of(structure):
            by_state = len(spread.places) == (k := spread.block.k)
            self.support[spread.places] = self.supports[spread.block] + (np.arange(k) if by_state else k)
        self._rows, self._columns = np.zeros((2, structure.size), np.int64)
        for places, at in self.runs:
            self._rows[places], self._columns[places] = at + len(places) * np.arange(len(places)), range(len(places))

    def _add(self, runs: Sequence[Indices]) -> int:
        first = self.size
        for places in runs:
            self.runs.append((places, self.size))
            self.size += len(places) ** 2
        return first

    def cells(self, i: Indices, j: Indices) -> Indices:
        """Of pairs of items in one run; -1 above the diagonal."""
        return np.where(self._columns[i] >= self._columns[j], self._rows[i] + self._columns[j], -1)

    def as_rules(self) -> dict[str, Indices]:
        """The fields of `Rules` that describe it."""
        sizes = [len(places) for places, _ in self.runs]
        runs = zip(itertools.accumulate(sizes, initial=0), sizes, (at for _, at in self.runs))
        items = np.concatenate([np.zeros(0, np.int64), *(places for places, _ in self.runs)])
        return {"runs": np.array(list(runs), np.int64).reshape(-1, 3), "items": items, "support": self.support}


curvature_of = functools.lru_cache(maxsize=256)(Curvature)
