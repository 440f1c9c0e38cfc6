"""Choosing between models by cross-validation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pandas as pd

from ..checks import one_of
from ..estimation.cells import grid_of, named, strengths_of
from ..estimation.options import Options, SearchOptions
from ..estimation.selection import Validated, validate_one
from ..inference.cautions import cautions
from ..model.shrunk import shrunk_of
from ..model.spec import Spec, spec_of
from ..model.structure import structure_of
from .display import Shown, Summary, picture, warn
from .fit import Fit, fit_of
from .hmm import HMM
from .panel import Panel, data_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Shown):
    """The choice of states and penalties on held-out units, as `cross_validate` returns it.

    Attributes
    ----------
    rule : str
        The rule that chose.
    table : pandas.DataFrame
        A row for each cell of the grid: `states`, any `classes`, `penalty`, any `strength`, the mean `score` over
        folds and its `se`, the numbers of `separated`, `unconverged` and `failed` training fits, and that of
        `impossible` held-out units.
    scores : pandas.DataFrame
        The held-out log-likelihoods, with a row for each cell and a column for each fold.
    best : Fit
        The chosen cell, fitted to all data.
    note : str
        The warning about folds and training fits that failed or did not converge, or an empty string.
    chosen : int
        The chosen cell's row in `table`.
    path : pandas.DataFrame or None
        If strengths were tried: the chosen states and penalty fitted to all data, with a row for each strength and a
        column for each coefficient that it acts on.
    """

    rule: str
    table: pd.DataFrame
    scores: pd.DataFrame
    best: Fit
    note: str
    chosen: int
    path: pd.DataFrame | None

    def summary(self) -> Summary:
        """Show the scores and the choice.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        title = f"Held-out log-likelihood, mean of {self.scores.shape[1]} folds"
        cell = self.table.loc[self.chosen, self.scores.index.names]
        return Summary.of((title, self.table), f"The rule {self.rule!r} chooses {named(cell)}. {self.note}".strip())

    def plot(self, kind: Literal["scores", "path"] = "scores", **options: Any) -> Axes:
        """Draw each cell's score with one standard error, or the path of the coefficients. It needs matplotlib.

        Parameters
        ----------
        kind : {"scores", "path"}, default "scores"
            Which of the two.
        **options
            `ax`, as for `hmm_engine.plots.cross_validation`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        one_of("kind", kind, ("scores", "path"))
        return picture("path" if kind == "path" else "cross_validation")(self, **options)


def cross_validate(
    model: HMM,
    panel: Panel,
    states: int | Iterable[int] | None = None,
    penalties: float | Iterable[float] | None = None,
    folds: int | Mapping[Any, Any] = 10,
    groups: str | Mapping[Any, Any] | None = None,
    starts: int | None = 25,
    rule: str = "best",
    *,
    classes: int | Iterable[int] | None = None,
    strengths: float | Iterable[float] | Literal["path"] | None = None,
    **options: Unpack[SearchOptions],
) -> CrossValidation:
    """Choose the number of states, the penalty and any strength by the log-likelihood of held-out units.

    A held-out unit that an estimated 0 rules out is scored by a softened training fit, and counted as `impossible`.

    Parameters
    ----------
    model : HMM
        The model, whose states and penalties are varied.
    panel : Panel
        The data, which are split by unit.
    states : int or list of int, optional
        The numbers of states to try. By default the model's own.
    penalties : float or list of float, optional
        The penalties to try with each. By default the model's own.
    folds : int or dict, default 10
        A number of random folds, or a mapping from unit to fold.
    groups : str or dict, optional
        A column, or a mapping from unit to group. A group's units stay together. By default each is dealt alone.
    starts : int, default 25
        The plain starts of each fit, besides those from neighbouring cells; None for the default search of `HMM.fit`.
        With 25, the chosen cell is refitted by that search.
    rule : {"best", "one_se"}, default "best"
        The highest score, or within a standard error of it the fewest states, then the greatest strength, and then the
        largest penalty.
    classes : int or list of int, optional
        The numbers of classes to try. By default the model's own.
    strengths : list of float or "path", optional
        Those to try for the terms of `shrink` that have none, such as ``Lasso("y")``. By default "path": 20, down from
        the least that puts all their coefficients at 0. Two get the `starts`, and the others start from neighbours.
    **options
        The other options of `HMM.fit`, except `start`. `seed` also deals the folds.

    Returns
    -------
    CrossValidation
        With the chosen model, fitted to all data, in `best`.

    Examples
    --------
    >>> model = he.HMM(he.Categorical("union"), states=2)
    >>> he.cross_validate(model, he.datasets.union(), states=[1, 2], folds=3, starts=3).best.model.states
    2
    """
    found = validate_one(
        grid_of(spec_of(model), states, penalties, classes),
        strengths_of(spec_of(model), strengths),
        data_of(panel),
        folds,
        groups,
        rule,
        Options.of(starts=starts, **options),
    )
    warn([found.note, *cautions(found.best)])
    return CrossValidation(
        rule,
        found.table,
        found.scores,
        fit_of(found.best),
        found.note,
        int(found.chosen),
        _path_table(spec_of(model), found),
    )


def _path_table(spec: Spec, found: Validated) -> pd.DataFrame | None:
    if found.path is None:
        return None
    best = found.best.structure
    varied = shrunk_of(structure_of(best.spec.replace(shrink=spec.open_terms), best.coding)).named
    strengths = pd.Index(found.table["strength"].unique(), name="strength")
    return pd.DataFrame(found.path[:, varied], strengths, pd.Index(np.array(best.names)[varied], name="parameter"))
