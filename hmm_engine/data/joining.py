"""Many panels as the pieces of one, so that they can be read together."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Factor
from .grid import Grid, offsets, owners, ranges
from .panel import PanelData
from .pieces import Pieces, reorder
from .storage import Coded, objects


def narrowed(panel: PanelData, names: Collection[str]) -> PanelData:
    """The panel with no other columns than its id, its time and those named."""
    cells = {name: cells for name, cells in panel.cells.items() if name in names}
    columns = tuple(name for name in panel.columns if name in cells or name not in panel.cells)
    return replace(panel, columns=columns, cells=cells)


def repeated(panel: PanelData, times: int) -> Pieces:
    """The same panel as every piece, with the same ids."""
    whole = panel if times == 1 else reorder(panel, np.tile(np.arange(panel.n_units), times))
    return Pieces(whole, panel.n_units * np.arange(times + 1))


def some_of(pieces: Pieces, chosen: NDArray[np.int64]) -> Pieces:
    """The pieces with these ascending numbers, as those of a smaller panel."""
    if len(chosen) == len(pieces):
        return pieces
    sizes = np.diff(pieces.cuts)[chosen]
    if chosen[-1] - chosen[0] + 1 == len(chosen):
        return Pieces(Pieces(pieces.panel, pieces.cuts[[chosen[0], chosen[-1] + 1]])[0], offsets(sizes))
    return Pieces(reorder(pieces.panel, ranges(pieces.cuts[chosen], sizes)), offsets(sizes))


def joined(panels: Sequence[PanelData], names: Collection[str], times: bool) -> Iterator[tuple[list[int], Pieces]]:
    """The panels in groups whose named columns, and `times` if those are needed, are of one kind.

    Each group comes with its panels' places in the list. Its units are only numbered.
    """
    groups: dict[Hashable, tuple[list[int], list[list[Any]]]] = {}
    for place, panel in enumerate(panels):
        grid = panel.grid
        columns = [panel.cells[name] if name in panel.cells else _other_column(panel, name) for name in names]
        kinds = [_kind(cells) for cells in columns]
        if grid.slots is not None:
            kinds += [name for name, cells in zip(names, columns) if cells is not None and len(cells) > len(grid.slots)]
        if times:
            kinds += [grid.calendar, grid.step, grid.cycle, *(each is None for each in grid.by_row)]
        places, rows = groups.setdefault(tuple(kinds), ([], []))
        places.append(place)
        rows.append(columns)
    for places, rows in groups.values():
        own = [panels[place] for place in places]
        cells = {name: _end_to_end(parts) for name, parts in zip(names, zip(*rows)) if parts[0] is not None}
        yield places, _joined(own, cells, times)


def _other_column(panel: PanelData, name: str) -> Any:
    """An id or time column for every given row, or None if there is no such column."""
    if name in panel.keys:
        return panel.keys[name][owners(panel.grid.given_bounds)]
    return panel.stored(name)[0] if name in panel.columns else None


def _kind(cells: Any) -> Hashable:
    """Equal for columns that mean the same together as they do apart."""
    if type(cells) is np.ndarray:
        return cells.dtype
    if isinstance(cells, Factor):
        return repr(cells.levels), cells.declared  # the text tells the level 1 from True
    if not isinstance(cells, Coded):
        return None
    if cells.dtype is not None or not isinstance(cells.values, np.ndarray):
        return repr(list(cells.values)), cells.dtype is not None and cells.dtype.ordered, cells.dtype is None
    try:
        return frozenset((type(value), value) for value in cells.values.tolist())
    except TypeError:  # lists and the like
        return id(cells)


def _end_to_end(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, Factor) or first.dtype is not None or not isinstance(first.values, np.ndarray):
        return replace(first, codes=np.concatenate([part.codes for part in parts]))
    values = np.concatenate([part.values for part in parts]).tolist()
    code_of = {value: code for code, value in enumerate(dict.fromkeys(values))}
    lookup = np.array([*map(code_of.__getitem__, values), -1], np.int32)
    codes = np.concatenate([part.codes for part in parts])
    shifts = np.repeat(
        offsets(np.array([len(part.values) for part in parts]))[:-1], [len(part.codes) for part in parts]
    )
    return Coded(lookup[np.where(codes < 0, -1, codes + shifts)], objects(list(code_of)))


def _joined(panels: Sequence[PanelData], cells: dict[str, Any], times: bool) -> Pieces:
    grids = [panel.grid for panel in panels]
    ends = np.concatenate([grid.bounds for grid in grids])
    cuts = offsets(np.array([len(grid.bounds) - 1 for grid in grids]))
    steps = np.diff(ends)
    bounds = offsets(steps[steps > 0])
    grid = Grid(bounds)
    if any(each.slots is not None for each in grids):
        given = [panel.given_rows for panel in panels]
        grid = Grid(bounds, np.concatenate(given) + np.repeat(bounds[cuts[:-1]], list(map(len, given))))
    if times:
        by_row = zip(*(each.by_row for each in grids))
        ticks, recorded, places = (None if parts[0] is None else np.concatenate(parts) for parts in by_row)
        grid = grids[0]._replace(bounds=bounds, slots=grid.slots, ticks=ticks, recorded=recorded, places=places)
    weighted = any(panel.frequencies is not None for panel in panels)
    frequencies = np.concatenate([panel.weights for panel in panels]) if weighted else None
    numbers: dict[str, Any] = {"": np.arange(cuts[-1]) - np.repeat(cuts[:-1], np.diff(cuts))}
    return Pieces(PanelData(("",), None, None, tuple(cells), grid, numbers, cells, frequencies), cuts)
