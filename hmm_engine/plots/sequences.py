"""Pictures over time. Without a panel, they show the data that were fitted."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..api.fit import Fit
from ..api.given import Given, state_index, valued_of
from ..api.panel import Panel, data_of, panel_of
from ..checks import listed
from ..data.columns import level_name
from ..data.grid import offsets, positions
from ..data.panel import PanelData
from ..data.pieces import reorder
from ..data.units import names_of
from ..errors import DataError, ModelError
from .canvas import axes, colours, legend, text


def _data(fit: Given, panel: Panel | None) -> PanelData:
    if panel is not None:
        return valued_of(fit).structure.coding.aligned(data_of(panel))
    if not isinstance(fit, Fit):
        raise ModelError("This picture needs data: give a panel.")
    return data_of(fit.panel)


def _time_axis(ax: Axes, times: pd.Index) -> None:
    """Occasions stand at 0, 1, 2 and so on, and are labelled with their times, of whatever kind."""
    locator = MaxNLocator(8 if times.dtype.kind in "iuf" else 5, integer=True, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_locator(locator)
    if times.dtype.kind in "iu" and (np.diff(times) == 1).all():  # round times, rather than round positions
        ax.set_xticks(np.flatnonzero(times.isin(locator.tick_values(times[0], times[-1]))))
    ax.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: text(level_name(times[int(x)])) if 0 <= x < len(times) else "")
    )
    ax.tick_params(axis="x", labelrotation=30 * (times.dtype.kind == "M"))
    ax.set_xlabel(text(times.name))


def _index(panel: PanelData) -> pd.MultiIndex:
    """The panel's own, with several time columns as one."""
    index, names = panel.index(), names_of(panel.time)
    if len(names) < 2:
        return index
    times, units = panel.times(), range(index.nlevels - len(names))
    joined = pd.CategoricalIndex(
        pd.Categorical.from_codes(times.codes, times.levels, ordered=True), name="_".join(names)
    )
    return pd.MultiIndex.from_arrays([*map(index.get_level_values, units), joined])


def _by_time(table: Any, panel: PanelData) -> Any:
    """A result under that index."""
    return table.set_axis(_index(panel)[panel.index().get_indexer(table.index)])


def _palette(fit: Given) -> dict[str, Any]:
    """A colour for each state, by its label."""
    rows = state_index(valued_of(fit).structure).to_frame().to_dict("records")
    return dict(
        zip((", ".join(f"{name} {number}" for name, number in row.items()) for row in rows), colours(len(rows)))
    )


def _unit_label(unit: Any) -> str:
    return text(", ".join(map(str, unit)) if isinstance(unit, tuple) else unit)


def states(
    fit: Given, panel: Panel | None = None, unit: Any = None, smooth: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw the probability of each state along one unit.

    Parameters
    ----------
    fit : Fit or Given
        The model with its values.
    panel : Panel, optional
        The data. By default those that were fitted, which a `Given` or a loaded fit does not have.
    unit : hashable, optional
        The unit's id, or a tuple if there are several id columns. By default the first.
    smooth : bool, default True
        Smoothed probabilities, or else filtered ones.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from hmm_engine import plots
    >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
    >>> plots.states(fit, smooth=False).get_ylabel()
    'Filtered probability'
    """
    data = _data(fit, panel)
    unit = data.units[0] if unit is None else unit
    if unit not in data.units:
        raise DataError(f"There is no unit {unit!r}. The ids are {listed(map(repr, data.units.tolist()), 4)}.")
    own = reorder(data, data.units.get_indexer([unit]))
    table, ax = (fit.smooth if smooth else fit.filter)(panel_of(own)), axes(ax, (7.5, 3.0))
    times, table = _index(own).get_level_values(-1), table.reindex(own.index()).fillna(0).reset_index(drop=True)
    edges, tops = np.arange(len(table) + 1) - 0.5, table.cumsum(axis=1)
    for state, (label, colour) in zip(table, _palette(fit).items()):
        ax.stairs(tops[state], edges, baseline=tops[state] - table[state], fill=True, color=colour, label=label)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), ylabel=f"{'Smoothed' if smooth else 'Filtered'} probability")
    ax.set_title(f"Unit {_unit_label(unit)}" * (data.n_units > 1))
    _time_axis(ax, times)
    legend(ax, reverse=True)
    return ax


def paths(fit: Given, panel: Panel | None = None, sort: bool = True, ax: Axes | None = None) -> Axes:
    """Draw the decoded path of every unit, a row each.

    If the units' times interleave, as with weekly visits on different days, the axis counts each unit's occasions.

    Parameters
    ----------
    fit : Fit or Given
        The model with its values.
    panel : Panel, optional
        The data. By default those that were fitted, which a `Given` or a loaded fit does not have.
    sort : bool, default True
        Whether to put like paths together. Otherwise the units are in the order of their ids.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = _data(fit, panel)
    decoded = fit.decode(panel_of(data)).astype(float)
    if isinstance(decoded, pd.DataFrame):
        decoded = decoded["class"].map(dict(enumerate(offsets(valued_of(fit).structure.shape)))) + decoded["state"]
    decoded, index, ax = _by_time(decoded, data), _index(data), axes(ax)
    if (np.delete(np.diff(index.codes[-1]), data.bounds[1:-1] - 1) != 1).any():
        counts = pd.Index(positions(data.bounds) + 1, name="Occasion")
        decoded = decoded.reindex(index).droplevel(-1).to_frame().set_index(counts, append=True).iloc[:, 0]
    table = decoded.unstack(-1)
    if sort:
        table = table.iloc[np.lexsort([*table.fillna(-1).to_numpy().T[::-1], table.mean(axis=1)])]
    palette = _palette(fit)
    ax.imshow(
        table,
        ListedColormap([*palette.values()]),
        aspect="auto",
        interpolation="nearest",
        vmin=-0.5,
        vmax=len(palette) - 0.5,
    )
    if len(table) <= 25:
        ax.set_yticks(range(len(table)), map(_unit_label, table.index))
    ax.set_ylabel("Units, sorted by path" if sort else "Units")
    _time_axis(ax, table.columns)
    legend(ax, handles=[Patch(color=colour, label=label) for label, colour in palette.items()])
    return ax


def response(fit: Given, panel: Panel | None = None, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the expected response in each state over time, averaged over the units.

    Parameters
    ----------
    fit : Fit or Given
        The model with its values.
    panel : Panel, optional
        The data. By default those that were fitted, which a `Given` or a loaded fit does not have.
    name : str, optional
        A response, or a level as `y[level]`, where `fitted` has several. By default the first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, members = _data(fit, panel), [member for family in fit.model.responses for member in family.members]
    table = _by_time(fit.fitted(panel_of(data)), data)
    several = "response" in table.columns.names
    known = list(table.columns.unique(0)) if several else [members[0].column]
    if (name := name or known[0]) not in known:
        raise ModelError(f"name= must be one of {', '.join(known)}, not {name!r}.")
    table, ax = table[name] if several else table, axes(ax)
    weights = table.notna().mul(data.weights[data.units.get_indexer(table.index.droplevel(-1))], axis=0)
    angular = any(each.column == name and each.outcome == "angle" for each in members)
    totals = ((np.exp(1j * table) if angular else table) * weights).groupby(level=-1, observed=True).sum()
    means = totals / weights.groupby(level=-1, observed=True).sum()
    means = means.map(np.angle) if angular else means
    for state, (label, colour) in zip(means, _palette(fit).items()):
        ax.plot(
            means[state].to_numpy(),
            "o-" if len(means) <= 40 else "-",
            color=colour,
            markersize=4,
            label=label,
        )
    if "[" in name or any(each.column == name and each.outcome == "binary" for each in members):
        ax.set(ylabel=f"Probability of {text(name)}", ylim=(-0.03, 1.03))
    else:
        ax.set_ylabel(f"Expected {text(name)}")
    _time_axis(ax, means.index)
    legend(ax, reverse=True)
    return ax
