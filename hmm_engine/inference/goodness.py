"""Goodness of fit from one-step-ahead predictions. docs/inference.md defines each measure."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Array, Indices
from ..data.panel import PanelData
from ..errors import ModelError
from ..estimation.estimate import Estimate
from ..estimation.options import Options
from ..estimation.progress import Progress
from ..model.blocks.responses import ResponseBlock
from ..model.distributions import Distribution
from ..prediction.applied import Applied
from ..prediction.setting import Setting
from .bootstrap import drawn, refit, slab_sizes, succeeded

PATTERNS = ("symbols", "pairs", "triples")
MAX_PATTERNS = 5_000_000


class _Series:
    """One response at the occasions that the model scores, with what came before in the same unit."""

    def __init__(self, applied: Applied, block: ResponseBlock) -> None:
        self.applied, self.block, panel = applied, block, applied.panel
        weights, gate = np.repeat(panel.weights, np.diff(panel.bounds)), applied.sample.cells[block.column]
        self.rows = np.flatnonzero((gate == gate) & (weights > 0))
        self.weights, self.y = weights[self.rows], gate[self.rows]
        self.positions = self.rows - panel.bounds[panel.bounds.searchsorted(self.rows, "right") - 1]
        self._everywhere = block.family.read(panel, block.levels)

    def earlier(self, back: int) -> Array:
        return np.where(self.positions >= back, self._everywhere[np.maximum(self.rows - back, 0)], np.nan)

    def mean(self, values: Array) -> float:
        return float(np.sum(values * self.weights) / self.weights.sum())

    def mixed(self, by_state: Array) -> Array:
        return np.einsum("nk,nk...->n...", self.applied.priors[self.rows], by_state)

    @cached_property
    def distribution(self) -> Distribution:
        return self.block.distribution(
            self.applied.theta[self.block.span], self.block.own(self.applied.sample.cells)[:, self.rows]
        )


class Symbols(_Series):
    def __init__(self, applied: Applied, block: ResponseBlock) -> None:
        super().__init__(applied, block)
        if min(len(block.levels) ** 2, len(self.y)) * len(block.levels) > MAX_PATTERNS:
            raise ModelError(
                f"assess counts triples of the {len(block.levels):,} levels of {block.title}, and its limit is "
                f"{MAX_PATTERNS:,} of them. Merge some levels."
            )

    @cached_property
    def predicted(self) -> Array:
        return self.mixed(self.distribution.expectation())

    @cached_property
    def before(self) -> Indices:
        """The previous level, or -1."""
        return np.nan_to_num(self.earlier(1), nan=-1).astype(int)

    @cached_property
    def baselines(self) -> Array:
        """(levels + 1, levels) the chance of each level after each, and then overall; half a count is added to each."""
        m = len(self.block.levels)
        counts = np.zeros((m + 1, m))
        np.add.at(counts, (self.before, self.y.astype(int)), self.weights)
        counts[-1] = counts.sum(axis=0)
        return (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)

    def errors(self, training: "Symbols") -> dict[str, dict[str, float]]:
        rivals = {
            "independence": training.baselines[np.full(len(self.y), -1)],
            "markov": training.baselines[self.before],
        }
        return {name: self._errors(each) for name, each in ({"model": self.predicted} | rivals).items()}

    def _errors(self, predicted: Array) -> dict[str, float]:
        seen = predicted[np.arange(len(self.y)), self.y.astype(int)]
        brier = (predicted**2).sum(axis=1) - 2 * seen + 1
        with np.errstate(divide="ignore"):
            return {"brier": self.mean(brier), "log_score": self.mean(-np.log(np.nan_to_num(seen)))}

    def counts(self, length: int) -> tuple[Indices, Array, Array]:
        """The contexts (c, length - 1) that occur, and the observed and expected counts (c, levels) after each."""
        m, before = len(self.block.levels), np.array([self.earlier(back) for back in range(length - 1, 0, -1)])
        whole = ~np.isnan(before).any(axis=0) & ~np.isnan(self.predicted[:, 0])
        codes = sum((each[whole] * m**power for power, each in enumerate(before[::-1])), np.zeros(whole.sum()))
        distinct, which = np.unique(codes.astype(np.int64), return_inverse=True)
        weights, size = self.weights[whole], len(distinct)
        observed = np.bincount(which * m + self.y[whole].astype(int), weights, size * m).reshape(size, m)
        expected = np.array([np.bincount(which, weights * each, size) for each in self.predicted[whole].T]).T
        return distinct[:, None] // m ** np.arange(length - 2, -1, -1) % m, observed, expected

    def statistics(self, training: "Symbols", rng: np.random.Generator) -> dict[str, float]:
        # The model's lead over the Markov chain depends on its parameters, which would make the bootstrap's test
        # conservative. So the lead that the model expects is taken off.
        ours, markov = self.predicted, training.baselines[self.before]
        surprise = (self.y[:, None] == np.arange(ours.shape[1])) - ours
        found = {
            "brier": self.mean((2 * surprise * (markov - ours)).sum(axis=1)),
            "log_score": self.mean((surprise * np.log(markov / ours.clip(1e-300))).sum(axis=1)),
        }
        for length, name in enumerate(PATTERNS, 1):
            _, observed, expected = self.counts(length)
            found[name] = float(((observed - expected) ** 2 / expected.clip(1e-9)).sum()) if len(observed) else np.nan
        return found

    def count_rows(self) -> Iterator[tuple[str, str, float, float]]:
        labels = self.block.family.labels(self.block.levels)
        for length, name in enumerate(PATTERNS, 1):
            for context, observed, expected in zip(*self.counts(length)):
                for level, label in enumerate(labels):
                    yield name, " ".join([*(labels[code] for code in context), label]), observed[level], expected[level]


class Measurements(_Series):
    def residuals(self, rng: np.random.Generator) -> Array:
        """Φ⁻¹ of the predictive distribution function; for a count, of a point drawn within its jump."""
        from scipy.special import ndtri

        share = self.mixed(self.distribution.cdf(self.y[:, None]))
        if self.block.family.counts:
            share -= rng.random(len(share)) * self.mixed(self.distribution.density(self.y[:, None]))
        return ndtri(share.clip(1e-15, 1 - 1e-15))

    @cached_property
    def baselines(self) -> tuple[float, float, float]:
        """The mean, and the intercept and slope of the regression on the previous value."""
        before = self.earlier(1)
        known, mean = before == before, self.mean(self.y)
        if len(np.unique(before[known])) < 2:
            return mean, mean, 0.0
        slope, intercept = np.polyfit(before[known] - mean, self.y[known], 1, w=np.sqrt(self.weights[known]))
        return mean, intercept - slope * mean, slope

    def errors(self, training: "Measurements") -> dict[str, dict[str, float]]:
        mean, intercept, slope = training.baselines
        model = self.mixed(self.distribution.expectation())[:, 0]
        rivals = {
            "model": model,
            "independence": mean,
            "markov": np.nan_to_num(intercept + slope * self.earlier(1), nan=mean),
        }
        return {name: {"squared_error": self.mean((self.y - each) ** 2)} for name, each in rivals.items()}

    def statistics(self, training: "Measurements", rng: np.random.Generator) -> dict[str, float]:
        residuals = self.residuals(rng)
        follows = np.r_[False, np.diff(self.rows) == 1] & (self.positions > 0)
        centred = residuals - self.mean(residuals)
        standard = centred / np.sqrt(self.mean(centred**2))

        def correlation(values: Array) -> float:
            values = values - self.mean(values)
            return abs(self.mean(values * np.roll(values, 1) * follows)) / self.mean(values**2)

        return {
            "mean": abs(self.mean(residuals)),
            "variance": abs(np.log(self.mean(centred**2))),
            "skewness": abs(self.mean(standard**3)),
            "kurtosis": abs(self.mean(standard**4) - 3),
            "autocorrelation": correlation(residuals),
            "volatility": correlation(standard**2),
        }


def series_of(setting: Setting, panel: PanelData) -> list:
    applied = Applied.of(setting, panel)
    return [
        (Symbols if block.family.discrete else Measurements)(applied, block) for block in applied.structure.responses
    ]


def statistics(judged: list, training: list, rng: np.random.Generator) -> pd.Series:
    found = {
        (each.block.title, name): value
        for each, basis in zip(judged, training)
        for name, value in each.statistics(basis, rng).items()
    }
    return pd.Series(found).rename_axis(["response", "test"])


def replicated_statistics(
    estimate: Estimate, held_out: PanelData | None, replicates: int, options: Options
) -> list[Array]:
    """Each replicate draws the training data anew and refits, then draws any held-out data. Failures are left out."""
    rng, rows = np.random.default_rng(options.seed), []
    with Progress(options.progress, replicates * (options.starts or 1)) as progress:
        for count in slab_sizes(estimate, replicates, options):
            search = refit(estimate, pieces := drawn(estimate, estimate.data, count, rng), options, progress)
            good = succeeded(search)
            for theta, number in zip(search.estimates()[good], np.flatnonzero(good)):
                training = series_of(setting := Setting(estimate.structure, theta), pieces[number])
                judged = training if held_out is None else series_of(setting, drawn(estimate, held_out, 1, rng).panel)
                found = (each.statistics(basis, rng).values() for each, basis in zip(judged, training))
                rows.append(np.array([value for values in found for value in values]))
    return rows
