"""Drawn entries into exact states: each is moved back to the time at which it happened, and nothing follows it."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.columns import Factor
from ..data.grid import positions
from ..data.panel import PanelData
from ..data.storage import gather
from ..engine.rows import transition_probabilities
from ..model.structure import Structure

_HALVINGS = 40


def entries_of(structure: Structure, panel: PanelData, states: Array) -> tuple[Indices, Mask]:
    """The rows that are their unit's first in an exact state, and those after them."""
    inside = np.isin(states, structure.spec.exact)
    after = inside & np.roll(inside, 1) & (positions(panel.bounds) > 0)
    return np.flatnonzero(inside & ~after), after


def entry_shares(
    structure: Structure, theta: Array, cells: Array, origins: Indices, ends: Indices, uniforms: Array
) -> Array:
    """How far into their intervals some entries lie, in one class. `cells` are the chain's columns there.

    The number that chose the state is uniform again within that state's share, so it chooses the time too.
    """
    each, cells = np.arange(len(ends)), cells.copy()
    whole, gaps = transition_probabilities(structure, theta[None], cells)[each, origins], cells[0].copy()
    wanted, shares = uniforms - (whole * (np.arange(structure.k) < ends[:, None])).sum(axis=1), np.ones(len(ends))
    for halving in range(1, _HALVINGS + 1):
        cells[0] = gaps * (shares - 0.5**halving)
        shares -= 0.5**halving * (
            transition_probabilities(structure, theta[None], cells)[each, origins, ends] >= wanted
        )
    return shares


def with_entry_times(panel: PanelData, rows: Indices, shares: Array) -> PanelData:
    """In continuous time, and so with every inserted occasion as a row of its own."""
    sources = panel.grid.spread(np.arange(panel.n_occasions - panel.n_inserted), -1)
    cells = {
        name: each
        if len(each) == panel.n_occasions
        else gather(each.coded() if isinstance(each, Factor) else each, sources)
        for name, each in panel.cells.items()
    }
    return replace(panel, grid=panel.grid.with_earlier_times(rows, shares), cells=cells)
