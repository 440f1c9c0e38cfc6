"""Pictures that compare estimators."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..checks import one_of
from ..errors import ModelError
from ..study.results import StudyResults
from .canvas import axes, colours, legend, nudges, text


def study(
    results: StudyResults, measure: str = "rmsre", baseline: Any = None, parameters: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw one measure of a study by scenario and estimator, with two Monte Carlo standard errors.

    Parameters
    ----------
    results : StudyResults
        From `Study.run` or `load_study`.
    measure : str, default "rmsre"
        A column of the study's `overview`. "bias", "rmse" and "coverage" come from its `summary`, for one parameter.
    baseline : hashable, optional
        An estimator's name, to show the percentage change against it in "rmsre", "rmse", "mean_se" or "seconds".
        By default the measure itself is shown.
    parameters : str or list of str, optional
        The parameters that the measure covers. By default all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    table = (results.summary if measure in ("bias", "rmse", "coverage") else results.overview)(baseline, parameters)
    if "parameter" in table and table["parameter"].nunique() > 1:
        raise ModelError(f"The {measure} belongs to one parameter. Name it in parameters=.")
    column = one_of("measure", measure if baseline is None else f"{measure}_change", table.select_dtypes("number"))
    scenarios = list(table["scenario"].unique())
    groups = table[~table["estimator"].isin([baseline])].groupby("estimator", sort=False)
    ax = axes(ax, (6.4, 1.6 + 0.3 * len(scenarios)))
    for (name, own), colour, nudge in zip(groups, colours(len(groups)), nudges(max(len(groups), 1))):
        heights = -np.array([scenarios.index(each) for each in own["scenario"]]) - 1.25 * nudge
        errors = 2 * own[f"{column}_mcse"] if f"{column}_mcse" in own else None
        ax.errorbar(
            own[column], heights, xerr=errors, fmt="o", color=colour, markersize=4, elinewidth=0.8, label=text(name)
        )
    if baseline is not None:
        ax.axvline(0, color="grey", linewidth=0.8)
    ax.set_yticks(-np.arange(len(scenarios)), map(text, scenarios))
    label = {"rmsre": "RMSRE", "rmse": "RMSE", "mean_se": "Mean standard error"}.get(
        measure, measure.replace("_", " ").capitalize()
    )
    ax.set(
        xlabel=label if baseline is None else f"{label}, % change against {text(baseline)}",
        ylim=(0.4 - len(scenarios), 0.6),
    )
    ax.grid(axis="y", linewidth=0.3)
    legend(ax)
    return ax
