"""A panel as a pandas table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .columns import Factor
from .storage import gather, natural
from .units import names_of, whole

if TYPE_CHECKING:
    from .panel import Panel


def to_frame(panel: Panel, inserted: bool) -> pd.DataFrame:
    """See `Panel.to_frame`."""
    grid, given = panel._grid, panel.given_rows
    rows = np.arange(panel.n_occasions) if inserted else given
    units = np.repeat(np.arange(panel.n_units), np.diff(grid.bounds if inserted else grid.given_bounds))
    data = {name: natural(key[units]) for name, key in panel._keys.items()}
    for name, (ticks, calendar) in zip(names_of(panel.time), grid.times(rows)):
        data[name] = calendar.render(ticks).array
    for name, cells in panel._cells.items():
        column = cells.coded() if isinstance(cells, Factor) else cells
        if not inserted:
            column = grid.given(column)
        elif name == panel.weight:
            column = column[grid.given_bounds[units]]
        elif len(column) < len(rows):
            column = gather(column, grid.spread(np.arange(len(given)), -1))
        data[name] = whole(natural(column)) if name in panel._added else natural(column)
    return pd.DataFrame({name: data[name] for name in panel.columns}, copy=True)
