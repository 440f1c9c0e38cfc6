"""Pictures of a cross-validation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..api.cross_validation import CrossValidation
from ..api.given import valued_of
from ..errors import ModelError
from .canvas import axes, colours, legend, nudges, text

_SYMBOLS = {"states": "k", "classes": "classes", "penalty": "λ"}
_NAMED = 16  # coefficients, which is as many as a legend can hold


def cross_validation(result: CrossValidation, ax: Axes | None = None) -> Axes:
    """Draw each cell's score, with one standard error, against the states or any strengths.

    Hollow cells have a separated fold; those that failed are absent.

    Parameters
    ----------
    result : CrossValidation
        From `cross_validate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    table, ax, along = result.table, axes(ax), "states" if result.path is None else "strength"
    keys = [name for name in _SYMBOLS if name in table and name != along]
    groups = table[np.isfinite(table["score"])].groupby(keys)
    for (values, own), colour, nudge in zip(groups, colours(len(groups)), nudges(max(len(groups), 1))):
        x = own["states"] + nudge if along == "states" else own["strength"] * 1.5**nudge
        label = ", ".join(f"{_SYMBOLS[name]} = {value:g}" for name, value in zip(keys, values))
        ax.errorbar(x, own["score"], own["se"], color=colour, linewidth=1.2, elinewidth=0.6, label=label)
        faces = ["white" if count else colour for count in own["separated"]]
        ax.scatter(x, own["score"], 36 if along == "states" else 12, faces, edgecolors=[colour], zorder=3)
        if result.chosen in own.index:
            chosen = x[result.chosen], own["score"][result.chosen]
            ax.scatter(*chosen, 220, facecolors="none", edgecolors="black", label="chosen", zorder=4)
    if table["separated"].any():
        ax.scatter([], [], edgecolors="grey", c="white", label="separated")
    ax.set(ylabel="Held-out log-likelihood per fold")
    if along == "states":
        ax.set(xlabel="States", xticks=table["states"].unique())
    else:
        _along_strengths(ax, table["strength"])
    legend(ax)
    return ax


def path(result: CrossValidation, ax: Axes | None = None) -> Axes:
    """Draw each shrunk coefficient against the strength, times its column's standard deviation.

    The largest of those that the chosen fit keeps are named, and the others are grey.

    Parameters
    ----------
    result : CrossValidation
        From `cross_validate`, with strengths.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    if result.path is None:
        raise ModelError("No strengths were tried, so there is no path. Give the model a term such as Lasso('y').")
    best, strength, ax = valued_of(result.best), result.table["strength"][result.chosen], axes(ax, (7.2, 4.2))
    spreads = pd.Series(best.problem.data.scales[0, best.structure.traits.per], best.structure.names)
    slopes = result.path * spreads[result.path.columns]
    sizes = slopes.loc[strength].abs()
    named = sizes[sizes > 0].nlargest(_NAMED).index
    ax.plot(slopes.index, slopes.drop(columns=named), color="0.75", linewidth=0.7)
    for number, name in enumerate(named):
        style = "-" if number < _NAMED // 2 else "--"
        ax.plot(slopes[name], style, color=colours(_NAMED // 2)[number % (_NAMED // 2)], label=text(name))
    ax.axvline(strength, color="black", linewidth=0.8, linestyle=":", label="chosen")
    ax.set(ylabel="Standardised coefficient")
    _along_strengths(ax, slopes.index)
    legend(ax, fontsize="small")
    return ax


def _along_strengths(ax: Axes, strengths: pd.Series | pd.Index) -> None:
    """In logarithms and from the strongest, so that slopes enter from left to right. 0 has a place at the end."""
    if strengths.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(strengths[strengths > 0], default=1))
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="Strength")
