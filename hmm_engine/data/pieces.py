"""A panel cut into many small ones, each made only when asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from .grid import offsets, positions

if TYPE_CHECKING:
    from .panel import Panel

MAX_COPIES = 20_000_000


class Pieces(Sequence["Panel"]):
    """Runs of consecutive units of a panel, as views of its arrays."""

    def __init__(self, panel: Panel, cuts: NDArray[np.int64]) -> None:
        grid = panel._grid
        self.panel, self.cuts = panel, cuts
        self._cuts = np.column_stack([cuts, grid.bounds[cuts], grid.given_bounds[cuts]])

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        position = range(len(self))[position]
        (first, start, given_start), (last, stop, given_stop) = self._cuts[position : position + 2].tolist()
        rows, given = slice(start, stop), slice(given_start, given_stop)
        grid = self.panel._grid
        bounds = grid.bounds[first : last + 1] - start
        slots = None if grid.slots is None or stop - start == given_stop - given_start else grid.slots[given] - start
        return _select(self.panel, slice(first, last), rows, given, bounds, slots)


def reorder(panel: Panel, units: NDArray[np.intp]) -> Panel:
    """The panel with its units in another order."""
    grid = panel._grid
    bounds, rows = _rows_of(grid.bounds, units)
    if grid.slots is None:
        return _select(panel, units, rows, rows, bounds, None)
    given_bounds, given = _rows_of(grid.given_bounds, units)
    slots = grid.slots[given] + np.repeat(bounds[:-1] - grid.bounds[units], np.diff(given_bounds))
    return _select(panel, units, rows, given, bounds, slots)


def copies(panel: Panel, times: int) -> Panel:
    """The panel `times` over, with each unit as often as its weight says. A new first id column tells copies apart."""
    counts = panel.weights.astype(np.int64)
    if counts.sum() * times > MAX_COPIES:
        raise DataError(f"The weights stand for {counts.sum():,} units, too many to simulate one by one.")
    units = np.repeat(np.arange(panel.n_units), counts)
    copy = (positions(offsets(counts[counts > 0])) + counts.max() * np.arange(times)[:, None]).ravel()
    order = np.argsort(copy, kind="stable")
    result, name = reorder(panel, np.tile(units, times)[order]), "copy"
    while name in panel.columns:
        name += "_"
    return result._with(
        id=(name, *panel.id),
        weight=None,
        columns=(name, *(column for column in panel.columns if column != panel.weight)),
        _keys={name: copy[order], **result._keys},
        _cells={column: cells for column, cells in result._cells.items() if column != panel.weight},
        _weights=None,
    )


def _rows_of(bounds: NDArray[np.int64], units: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    lengths = np.diff(bounds)[units]
    moved = offsets(lengths)
    return moved, positions(moved) + np.repeat(bounds[units], lengths)


def _select(panel: Panel, units: Any, rows: Any, given: Any, bounds: Any, slots: Any) -> Panel:
    grid, size = panel._grid, panel.n_occasions
    return panel._with(
        _grid=grid.taking(given, bounds, slots),
        _keys={name: key[units] for name, key in panel._keys.items()},
        _cells={name: cells[rows if len(cells) == size else given] for name, cells in panel._cells.items()},
        _weights=None if panel._weights is None else panel._weights[units],
    )
