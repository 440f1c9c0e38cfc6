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
    grid = panel._grid
    shown = grid if inserted else grid.without_gaps
    units = np.repeat(np.arange(panel.n_units), np.diff(shown.bounds))
    data = {name: natural(key[units]) for name, key in panel._keys.items()}
    for name, (ticks, calendar) in zip(names_of(panel.time), shown.times()):
        data[name] = calendar.render(ticks).array
    for name, cells in panel._cells.items():
        column = cells.coded() if isinstance(cells, Factor) else cells
        if not inserted:
            column = grid.given(column)
        elif name == panel.weight:
            column = column[grid.given_bounds[units]]
        elif len(column) < panel.n_occasions:
            column = gather(column, grid.spread(np.arange(len(column)), -1))
        data[name] = whole(natural(column)) if name in panel._added else natural(column)
    return pd.DataFrame({name: data[name] for name in panel.columns}, copy=True)
