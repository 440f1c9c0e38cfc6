"""Pictures of one fit's parameters and search."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..api.fit import Fit
from ..api.given import Given, valued_of
from ..api.results import Profile
from ..errors import ModelError
from ..estimation.relaxing import dropped_by_lasso
from ..inference.reported import places_of
from ..inference.wald import critical_value
from ..model.spec import spec_of
from .canvas import axes, colours, legend, text

_STATUSES = {"converged": "o", "separated": "^", "max_iter": "s", "failed": "x", "spike": "+"}


def transition(fit: Given, ax: Axes | None = None) -> Axes:
    """Draw the transition matrix, averaged over the data where it varies. Classes lie along its diagonal.

    Parameters
    ----------
    fit : Fit or Given
        The model with its values.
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
    >>> plots.transition(fit).get_xlabel()
    'To state'
    """
    matrix, ax = fit.transition, axes(ax, (4.8, 4.0))
    classes, states = valued_of(fit).structure.hidden
    if matrix.ndim == 3:
        matrix = np.where(classes[:, None] == classes, matrix[classes[:, None], states[:, None], states], np.nan)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    for (i, j), value in np.ma.ndenumerate(np.ma.masked_invalid(matrix)) if len(matrix) <= 12 else ():
        size = 10 if len(matrix) <= 6 else 7
        ax.text(j, i, f"{value:.2f}", ha="center", va="center", color="white" if value > 0.6 else "black", size=size)
    ticks = range(0, len(matrix), -(-len(matrix) // 16))
    ax.set(xlabel="To state", ylabel="From state", xticks=ticks, yticks=ticks)
    if classes.any():
        labels = [f"{classes[at]}:{states[at]}" for at in ticks]
        ax.set(xlabel="To class:state", ylabel="From class:state", xticklabels=labels, yticklabels=labels)
    ax.figure.colorbar(image, ax=ax, label="Probability", shrink=0.85)
    return ax


def coefficients(
    fit: Fit, names: Any = None, level: float = 0.95, cov: str = "observed", ax: Axes | None = None
) -> Axes:
    """Draw estimates with their Wald intervals. Hollow ones have no standard error.

    Parameters
    ----------
    fit : Fit
        The fit.
    names : str or list of str, optional
        Parameter names, in which * means each index. By default the slopes that no lasso dropped or, without any,
        the parameters of the responses.
    level : float, default 0.95
        The confidence level.
    cov : {"observed", "sandwich", "complete"}, default "observed"
        The kind of standard errors, as for `Fit.cov`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    estimate = valued_of(fit)
    table, structure = fit.table(cov, level), estimate.structure
    slopes = np.flatnonzero((structure.traits.per >= 0) & ~dropped_by_lasso(estimate)).tolist()
    places = (
        places_of(list(table.index), names) if names else slopes or range(structure.responses[0].offset, structure.size)
    )
    table, (colour,) = table.iloc[places], colours(1)
    ax, heights = axes(ax, (6.4, 1.2 + 0.3 * len(table))), -np.arange(len(table))
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.hlines(heights, table["lower"], table["upper"], color=colour)
    ax.scatter(table["estimate"], heights, edgecolors=colour, c=np.where(table["se"].isna(), "white", colour), zorder=3)
    ax.set_yticks(heights, map(text, table.index))
    hollow = " (hollow: no standard error)" * bool(table["se"].isna().any())
    label = "Estimate, after a lasso" if estimate.selected else f"Estimate and {100 * level:g}% interval{hollow}"
    ax.set(xlabel=label, ylim=(0.5 - len(table), 0.5))
    return ax


def starts(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw where each start ended, best first. A step is a local maximum.

    Parameters
    ----------
    fit : Fit
        The fit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    table, ax = fit.starts.sort_values("objective", ascending=False, ignore_index=True), axes(ax)
    for (status, marker), colour in zip(_STATUSES.items(), colours(len(_STATUSES))):
        if len(own := table[table["status"] == status]):
            ax.plot(own.index + 1, own["objective"], marker, color=colour, markersize=4, label=f"{status} ({len(own)})")
    if (span := np.ptp(ax.get_ylim())) < 1:  # or rounding error would look like different maxima
        ax.set_ylim(fit.objective - 1 - span, fit.objective + 0.2)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Start, from best to worst", ylabel="Objective" if spec_of(fit.model).penalised else "Log-likelihood")
    legend(ax)
    return ax


def profile(curve: Profile | Fit, name: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw a profile curve with its interval.

    Parameters
    ----------
    curve : Profile or Fit
        A profile, or the fit to make one from.
    name : str, optional
        The parameter. A fit needs it, and a profile takes none.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.
    **options
        With a fit, `values`, `level` and `points` as for `Fit.profile`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    if isinstance(curve, Profile) and (name or options):
        raise ModelError(f"The profile is made already, so its plot takes no {next(iter(options), 'name')}=.")
    curve, ax = curve if isinstance(curve, Profile) else curve.profile(str(name), **options), axes(ax)
    table, (colour, accent) = curve.table.sort_values("value"), colours(2)
    ends = np.clip([curve.lower, curve.upper], table["value"].min(), table["value"].max())
    ax.axvspan(*ends, color=colour, alpha=0.12, linewidth=0, label=f"{100 * curve.level:g}% interval")
    ax.axhline(critical_value(curve.level) ** 2, color="grey", linestyle="--", linewidth=0.8, label="χ² cut-off")
    ax.plot(table["value"], table["deviance"], color=colour)
    if curve.upper < np.inf or curve.estimate <= table["value"].max():
        ax.plot(curve.estimate, 0, "o", color=accent, label="estimate", clip_on=False)
    if table["value"].max() > 100 * table["value"].min() > 0 and table["value"].median() < table["value"].mean() / 2:
        ax.set_xscale("log")  # as the values are spaced
    ax.set(xlabel=text(curve.name), ylabel="Deviance from the maximum")
    legend(ax)
    return ax
