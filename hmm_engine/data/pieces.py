"""A panel cut into many small ones, each made only when asked for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from .grid import offsets, positions, ranges
from .panel import PanelData
from .storage import comparable
from .units import key_index, names_of, run_bounds, sort_order

MAX_COPIES = 20_000_000


class Pieces(Sequence[PanelData]):
    """Runs of consecutive units of a panel, as views of its arrays."""

    def __init__(self, panel: PanelData, cuts: NDArray[np.int64]) -> None:
        grid = panel.grid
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
        grid = self.panel.grid
        bounds = grid.bounds[first : last + 1] - start
        slots = None if grid.slots is None or stop - start == given_stop - given_start else grid.slots[given] - start
        return _select(self.panel, slice(first, last), rows, given, bounds, slots)


def split(panel: PanelData, by: str | Sequence[str]) -> tuple[pd.Index, Pieces]:
    """The ascending values of columns that are constant within units, and a panel for each."""
    advice = " If its values mark separate sequences, add it to id=."
    keys = {name: panel.unit_cells(name, advice) for name in names_of(by)}
    if not keys:
        raise DataError("by= needs at least one column.")
    if (order := sort_order([*map(comparable, keys.values())])) is not None:
        panel, keys = reorder(panel, order), {name: key[order] for name, key in keys.items()}
    cuts = run_bounds([*map(comparable, keys.values())], panel.n_units)
    return key_index({name: key[cuts[:-1]] for name, key in keys.items()}), Pieces(panel, cuts)


def reorder(panel: PanelData, units: NDArray[np.intp]) -> PanelData:
    """The panel with its units in another order."""
    grid = panel.grid
    bounds, rows = _rows_of(grid.bounds, units)
    if grid.slots is None:
        return _select(panel, units, rows, rows, bounds, None)
    given_bounds, given = _rows_of(grid.given_bounds, units)
    slots = grid.slots[given] + np.repeat(bounds[:-1] - grid.bounds[units], np.diff(given_bounds))
    return _select(panel, units, rows, given, bounds, slots)


def copies(panel: PanelData, times: int) -> PanelData:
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
    return replace(
        result,
        id=(name, *panel.id),
        weight=None,
        columns=(name, *(column for column in panel.columns if column != panel.weight)),
        keys={name: copy[order], **result.keys},
        cells={column: cells for column, cells in result.cells.items() if column != panel.weight},
        frequencies=None,
    )


def _rows_of(bounds: NDArray[np.int64], units: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    lengths = np.diff(bounds)[units]
    return offsets(lengths), ranges(bounds[units], lengths)


def _select(panel: PanelData, units: Any, rows: Any, given: Any, bounds: Any, slots: Any) -> PanelData:
    """This runs once for each piece, so it names every field: `replace` would make it a quarter slower."""
    size = panel.n_occasions
    return PanelData(
        panel.id,
        panel.time,
        panel.weight,
        panel.columns,
        panel.grid.taking(given, bounds, slots),
        {name: key[units] for name, key in panel.keys.items()},
        {name: cells[rows if len(cells) == size else given] for name, cells in panel.cells.items()},
        None if panel.frequencies is None else panel.frequencies[units],
        panel.added,
        panel.missing,
        panel.labels,
    )
