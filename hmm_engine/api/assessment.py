"""What `Fit.assess` returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.panel import PanelData
from ..data.pieces import copies
from ..errors import DataError
from ..estimation.estimate import Estimate
from ..estimation.options import Options
from ..inference.bootstrap import p_value
from ..inference.goodness import Measurements, Symbols, replicated_statistics, series_of, statistics
from .display import Shown, Summary
from .results import failure_note


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Shown):
    """Goodness of fit. A small p-value in `tests` says that the data differ from what the model would draw.

    errors: mean one-step-ahead errors of the model and of two baselines; lower is better.
    counts: observed and expected symbols, pairs and triples of each discrete response.
    residuals: one-step-ahead quantile residuals of each count or continuous response.
    """

    errors: pd.DataFrame
    counts: pd.DataFrame
    residuals: pd.DataFrame
    tests: pd.DataFrame
    replicates: int
    n_failed: int

    @classmethod
    def of(cls, estimate: Estimate, held_out: PanelData | None, replicates: int, options: Options) -> Assessment:
        judged = training = series_of(estimate, estimate.data)
        if held_out is not None:
            judged = series_of(estimate, held_out)
            held_out = judged[0].applied.panel
            judged[0].applied.refuse_impossible()
        for each in judged:
            if each.weights.sum() < (3 if isinstance(each, Measurements) else 1):
                raise DataError(f"The data hold too few values of {each.block.title} to assess.")
        errors = {
            (each.block.title, name): row
            for each, basis in zip(judged, training)
            for name, row in each.errors(basis).items()
        }
        counts = [(each.block.title, *row) for each in judged if isinstance(each, Symbols) for row in each.count_rows()]
        rng, measured = (
            np.random.default_rng([options.seed, 1]),
            [each for each in judged if isinstance(each, Measurements)],
        )
        residuals = {
            each.block.title: pd.Series(each.residuals(rng), each.applied.panel.index(each.rows)) for each in measured
        }
        if (panel := judged[0].applied.panel).weight and any(each.block.family.counts for each in measured):
            judged = series_of(estimate, copies(panel, 1))  # each copy of a count draws its own residual
        observed = statistics(judged, training, np.random.default_rng([options.seed, 1]))
        rows = replicated_statistics(estimate, held_out, replicates, options)
        return cls(
            pd.DataFrame.from_dict(errors, orient="index").rename_axis(["response", "predictor"]),
            pd.DataFrame(counts, columns=["response", "kind", "pattern", "observed", "expected"]),
            pd.DataFrame(residuals),
            observed.to_frame("statistic").assign(
                p_value=p_value(observed.to_numpy(), np.array(rows)) if rows else np.nan
            ),
            replicates,
            replicates - len(rows),
        )

    @property
    def note(self) -> str:
        return failure_note(self.n_failed, self.replicates)

    def summary(self) -> Summary:
        tests = f"Tests, with p-values from {self.replicates - self.n_failed:,} refitted replicates"
        return Summary.of(("One-step-ahead prediction error", self.errors), (tests, self.tests), self.note)
