"""A panel as a pandas table."""

import numpy as np
import pandas as pd

from .columns import Factor
from .panel import PanelData
from .storage import gather, natural
from .units import names_of, whole


def to_frame(panel: PanelData, inserted: bool = False) -> pd.DataFrame:
    """See `Panel.to_frame`."""
    grid = panel.grid
    shown = grid if inserted else grid.without_gaps
    units = np.repeat(np.arange(panel.n_units), np.diff(shown.bounds))
    data = {name: natural(key[units]) for name, key in panel.keys.items()}
    for name, (ticks, calendar) in zip(names_of(panel.time), shown.times()):
        data[name] = calendar.render(ticks).array
    for name, cells in panel.cells.items():
        column = cells.coded() if isinstance(cells, Factor) else cells
        if not inserted:
            column = grid.given(column)
        elif name == panel.weight:
            column = column[grid.given_bounds[units]]
        elif len(column) < panel.n_occasions:
            column = gather(column, grid.spread(np.arange(len(column)), -1))
        data[name] = whole(natural(column)) if name in panel.added else natural(column)
    return pd.DataFrame({name: data[name] for name in panel.columns}, copy=True)
