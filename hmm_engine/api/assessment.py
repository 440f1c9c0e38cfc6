"""What `Fit.assess` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.panel import PanelData
from ..data.pieces import copies
from ..errors import DataError
from ..estimation.estimate import Fitted
from ..estimation.options import Options
from ..inference.bootstrap import p_value
from ..inference.goodness import Measurements, Symbols, replicated_statistics, series_of, statistics
from ..prediction.on_data import ModelOnData
from .display import Shown, Summary
from .results import failure_note


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Shown):
    """Goodness of fit, as `Fit.assess` returns it. docs/inference.md defines each measure and test.

    Attributes
    ----------
    errors : pandas.DataFrame
        Mean one-step-ahead errors of the model and of two baselines: independence, and a first-order Markov chain
        or autoregression. Lower is better.
    counts : pandas.DataFrame
        Observed and expected symbols, pairs and triples of each response that has levels.
    residuals : pandas.DataFrame
        One-step-ahead quantile residuals of each count or continuous response.
    tests : pandas.DataFrame
        `statistic` and `p_value`, by response and test. A small p-value says that the data differ from what the
        model would draw. They are not adjusted for their number.
    replicates : int
        The size of the bootstrap.
    n_failed : int
        The number of replicates that failed, and are left out.
    """

    errors: pd.DataFrame
    counts: pd.DataFrame
    residuals: pd.DataFrame
    tests: pd.DataFrame
    replicates: int
    n_failed: int

    @property
    def note(self) -> str:
        """The warning about failed replicates, or an empty string."""
        return failure_note(self.n_failed, self.replicates)

    def summary(self) -> Summary:
        """Show the prediction errors and the tests.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        tests = f"Tests, with p-values from {self.replicates - self.n_failed:,} refitted replicates"
        return Summary.of(("One-step-ahead prediction error", self.errors), (tests, self.tests), self.note)


def assess(fitted: Fitted, held_out: PanelData | None, replicates: int, options: Options) -> Assessment:
    on_data = ModelOnData.of(fitted, fitted.data)
    judged = training = series_of(on_data)
    if held_out is not None:
        on_data = ModelOnData.of(fitted, held_out)
        judged, held_out = series_of(on_data), on_data.panel
        on_data.refuse_impossible()
    for each in judged:
        if each.weights.sum() < (3 if isinstance(each, Measurements) else 1):
            raise DataError(f"The data hold too few values of {each.block.title} to assess.")
    errors = {
        (each.block.title, predictor): {name: values[0] for name, values in measures.items()}
        for each, basis in zip(judged, training)
        for predictor, measures in each.errors(basis).items()
    }
    counts = [(each.block.title, *row) for each in judged if isinstance(each, Symbols) for row in each.count_rows()]
    residuals = {
        each.block.title: pd.Series(each.residuals(jitter), on_data.panel.index(each.rows))
        for each, jitter in zip(judged, _jitters(judged, options))
        if isinstance(each, Measurements)
    }
    if on_data.panel.weight and any(each.block.response.has_atoms for each in judged):
        judged = series_of(
            ModelOnData.of(fitted, copies(on_data.panel, 1))
        )  # each copy of a count draws its own residual
    found = statistics(judged, training, _jitters(judged, options))
    observed = pd.Series({key: values[0] for key, values in found.items()}).rename_axis(["response", "test"])
    replicated = replicated_statistics(fitted, held_out, replicates, options) if replicates else np.zeros((0, 0))
    p_values = p_value(observed.to_numpy(), replicated) if len(replicated) else np.nan
    return Assessment(
        errors=pd.DataFrame.from_dict(errors, orient="index").rename_axis(["response", "predictor"]),
        counts=pd.DataFrame(counts, columns=["response", "kind", "pattern", "observed", "expected"]),
        residuals=pd.DataFrame(residuals),
        tests=observed.to_frame("statistic").assign(p_value=p_values),
        replicates=replicates,
        n_failed=replicates - len(replicated),
    )


def _jitters(judged: list[Any], options: Options) -> Any:
    return np.random.default_rng([options.seed, 1]).random((len(judged), judged[0].on_data.panel.n_occasions))
