"""Goodness of fit from one-step-ahead predictions, in many data sets at once. docs/inference.md has the measures."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Indices
from ..data.grid import owners, positions
from ..data.panel import PanelData
from ..errors import ModelError
from ..estimation.estimate import Fitted
from ..estimation.options import Options
from ..estimation.progress import Progress
from ..model.angles import wrapped
from ..model.blocks.base import ROUND
from ..model.blocks.responses import ResponseBlock
from ..model.encoding import encode
from ..prediction.on_data import ModelOnData
from ..prediction.simulation import Draws
from .bootstrap import in_slabs, refit, template_of
from .dependence import dependence

PATTERNS = ("symbols", "pairs", "triples")
MAX_PATTERNS = 5_000_000
Measures = dict[str, Array]  # each has a value for each data set


class _Series:
    """One response at the occasions that the model scores, with what came before in the same unit."""

    def __init__(self, on_data: ModelOnData, block: ResponseBlock) -> None:
        self.on_data, self.block, self.count, panel = on_data, block, len(on_data.thetas), on_data.panel
        weights, gate = np.repeat(panel.weights, np.diff(panel.bounds)), on_data.sample.cells[block.column]
        structure, self._priors = on_data.structure, on_data.priors
        if structure.spec.exact:  # an entry sets its own time, so only the visits before it can be predicted
            exact = np.isin(structure.hidden[1], structure.spec.exact)
            weights = weights * ~(on_data.probabilities(smoothed=False)[:, exact].sum(axis=1) > 0.5)
            self._priors = self._priors * ~exact / self._priors[:, ~exact].sum(axis=1, keepdims=True).clip(1e-300)
        self.rows = np.flatnonzero((gate == gate) & (weights > 0))
        self.weights, self.y = weights[self.rows], gate[self.rows]
        self.positions = positions(panel.bounds)[self.rows]
        self.bounds = self.rows.searchsorted(on_data.row_bounds)
        self.owner, self.distribution = owners(self.bounds), on_data.response_at(block, self.rows)
        self._everywhere = block.response.read(panel, block.levels)

    def earlier(self, back: int) -> Array:
        return np.where(self.positions >= back, self._everywhere[np.maximum(self.rows - back, 0)], np.nan)

    @cached_property
    def n_obs(self) -> Array:
        return np.bincount(self.owner, self.weights, self.count)

    def mean(self, values: Array) -> Array:
        return np.bincount(self.owner, values * self.weights, self.count) / self.n_obs

    def centred(self, values: Array) -> Array:
        return values - self.mean(values)[self.owner]

    def mixed(self, by_state: Array) -> Array:
        return np.einsum("nk,nk...->n...", self._priors.take(self.rows, 0), by_state)


class Symbols(_Series):
    def __init__(self, on_data: ModelOnData, block: ResponseBlock) -> None:
        super().__init__(on_data, block)
        self.m = len(block.levels)
        if min(self.m**2, np.diff(self.bounds).max()) * self.m > MAX_PATTERNS:
            raise ModelError(
                f"assess counts triples of the {self.m:,} levels of {block.title}, and its limit is "
                f"{MAX_PATTERNS:,} of them. Merge some levels."
            )
        self.level = self.y.astype(np.int64)
        self.before = np.fmin(self.earlier(1), self.m).astype(np.int64)  # the previous level, or m

    @cached_property
    def _by_state(self) -> Array:
        return self.distribution.expectation()

    @cached_property
    def predicted(self) -> Array:
        return self.mixed(self._by_state)

    @cached_property
    def baselines(self) -> Array:
        """(data sets, levels + 1, levels) the chance of each level after each, and then overall, with half a count."""
        shape = self.count, self.m + 1, self.m
        cells = (self.owner * (self.m + 1) + self.before) * self.m + self.level
        counts = np.bincount(cells, self.weights, np.prod(shape)).reshape(shape)
        counts[:, -1] = counts.sum(axis=1)
        return (counts + 0.5) / (counts + 0.5).sum(axis=2, keepdims=True)

    def _after(self, training: "Symbols", before: Indices | int) -> Array:
        return training.baselines.reshape(-1, self.m).take(self.owner * (self.m + 1) + before, 0)

    def _seen(self, by_level: Array) -> Array:
        return by_level.take(self.m * np.arange(len(self.level)) + self.level)

    def errors(self, training: "Symbols") -> dict[str, Measures]:
        rivals = {"independence": self._after(training, self.m), "markov": self._after(training, self.before)}
        return {name: self._errors(each) for name, each in ({"model": self.predicted} | rivals).items()}

    def _errors(self, predicted: Array) -> Measures:
        seen = self._seen(predicted)
        brier = (predicted**2).sum(axis=1) - 2 * seen + 1
        with np.errstate(divide="ignore"):
            return {"brier": self.mean(brier), "log_score": self.mean(-np.log(np.nan_to_num(seen)))}

    def counts(self, length: int) -> tuple[Indices, Indices, Array, Array]:
        """The contexts that occur: their data sets, levels (c, length - 1), and observed and expected counts (c, m)."""
        m, codes = self.m, self.owner + 0 * self.predicted[:, 0]
        for back in range(length - 1, 0, -1):
            codes = codes * m + self.earlier(back)
        whole = codes == codes
        weights, codes = self.weights * whole, np.fmax(codes, 0).astype(np.int64)
        distinct: Any = np.arange(self.count * m ** (length - 1)) if self.count * m**length <= 4 * len(codes) else None
        if distinct is None:
            distinct, codes = np.unique(codes, return_inverse=True)
        observed = np.bincount(codes * m + self.level, weights, len(distinct) * m).reshape(-1, m)
        predicted = self.predicted if whole.all() else np.nan_to_num(self.predicted)
        expected = np.array([np.bincount(codes, weights * each, len(distinct)) for each in predicted.T]).T
        occurs = observed.any(axis=1)
        contexts = distinct[occurs, None] // m ** np.arange(length - 2, -1, -1) % m
        return distinct[occurs] // m ** (length - 1), contexts, observed[occurs], expected[occurs]

    def statistics(self, training: "Symbols", jitter: Array) -> Measures:
        # The model's lead over the Markov chain depends on its parameters, which would make the bootstrap's test
        # conservative. So the lead that the model expects is taken off.
        ours, markov = self.predicted, self._after(training, self.before)
        leads = {"brier": 2 * (markov - ours), "log_score": np.log(markov / ours.clip(1e-300))}
        found = {name: self.mean(self._seen(lead) - np.einsum("nm,nm->n", ours, lead)) for name, lead in leads.items()}
        for length, name in enumerate(PATTERNS, 1):
            sets, _, observed, expected = self.counts(length)
            totals = np.bincount(sets, ((observed - expected) ** 2 / expected.clip(1e-9)).sum(axis=1), self.count)
            found[name] = np.where(np.bincount(sets, minlength=self.count) > 0, totals, np.nan)
        return found

    def surprises(self, jitter: Array) -> tuple[Array, Array]:
        """(rows, k, levels) each level's indicator less its probability in each state, and their variances."""
        first = 1 if self.m == 2 else 0  # of two levels, one says it all
        own = self._by_state[..., first:]
        return (self.level[:, None, None] == np.arange(first, self.m)) - own, own * (1 - own)

    def count_rows(self) -> Iterator[tuple[str, str, float, float]]:
        labels = self.block.response.labels(self.block.levels)
        for length, name in enumerate(PATTERNS, 1):
            for _, context, observed, expected in zip(*self.counts(length)):
                for level, label in enumerate(labels):
                    yield name, " ".join([*(labels[code] for code in context), label]), observed[level], expected[level]


class Measurements(_Series):
    def residuals(self, jitter: Array) -> Array:
        """Φ⁻¹ of the predictive distribution function; for a count or a mass, of a point within its jump.

        `jitter` has a uniform number for each occasion.
        """
        return _normal_scores(self.mixed(self._shares(jitter)))

    @cached_property
    def _jumps(self) -> tuple[Array, Array | None]:
        """(rows, k) each state's distribution function, and how far it jumps there."""
        response, top = self.block.response, self.distribution.cdf(self.y[:, None])
        if not response.has_atoms:
            return top, None
        return top, self.distribution.density(self.y) * (response.counts | (self.y == 0))[:, None]

    def _shares(self, jitter: Array) -> Array:
        top, jump = self._jumps
        return top if jump is None else top - jitter[self.rows, None] * jump

    def _shares_in_state(self, jitter: Array) -> Array:
        """The same, for use without mixing."""
        return self._shares(jitter)

    def surprises(self, jitter: Array) -> tuple[Array, Array]:
        """(rows, k, 2) each state's normal score and its square, standardised; and their variances."""
        z = _normal_scores(self._shares_in_state(jitter))
        return np.stack([z, (z * z - 1) / np.sqrt(2)], axis=-1), np.ones(1)

    @cached_property
    def baselines(self) -> tuple[float, float, float]:
        """Of one data set: the mean, and the intercept and slope of the regression on the previous value."""
        before = self.earlier(1)
        known, (mean,) = before == before, self.mean(self.y)
        if len(np.unique(before[known])) < 2:
            return mean, mean, 0.0
        slope, intercept = np.polyfit(before[known] - mean, self.y[known], 1, w=np.sqrt(self.weights[known]))
        return mean, intercept - slope * mean, slope

    def errors(self, training: "Measurements") -> dict[str, Measures]:
        mean, intercept, slope = training.baselines
        rivals = {
            "model": self.mixed(self.distribution.expectation())[:, 0],
            "independence": mean,
            "markov": np.nan_to_num(intercept + slope * self.earlier(1), nan=mean),
        }
        return {name: {"squared_error": self.mean((self.y - each) ** 2)} for name, each in rivals.items()}

    def statistics(self, training: "Measurements", jitter: Array) -> Measures:
        residuals = self.residuals(jitter)
        follows = np.r_[False, np.diff(self.rows) == 1] & (self.positions > 0)
        centred = self.centred(residuals)
        variance = self.mean(centred**2)
        standard = centred / np.sqrt(variance)[self.owner]
        squares = standard**2

        def correlation(values: Array) -> Array:
            products = np.where(follows, values * np.roll(values, 1), 0.0)
            return np.abs(self.mean(products)) / self.mean(values**2)

        return {
            "mean": np.abs(self.mean(residuals)),
            "variance": np.abs(np.log(variance)),
            "skewness": np.abs(self.mean(squares * standard)),
            "kurtosis": np.abs(self.mean(squares**2) - 3),
            "autocorrelation": correlation(centred),
            "volatility": correlation(self.centred(squares)),
        }


class Angles(Measurements):
    """Errors go the shorter way round, and the baselines predict the cosine and the sine."""

    def _shares_in_state(self, jitter: Array) -> Array:
        """Counted from opposite the state's mean, so that the cut does not part its usual values."""
        return (self._shares(jitter) - self.distribution.cdf(self.distribution.parameters[0] - np.pi)) % 1

    def _predictors(self) -> Array:
        before = self.earlier(1)
        return np.nan_to_num(np.column_stack([np.ones(len(before)), before != before, np.cos(before), np.sin(before)]))

    def errors(self, training: Any) -> dict[str, Measures]:
        root = np.sqrt(training.weights)[:, None]
        points = np.column_stack([np.cos(training.y), np.sin(training.y)])
        rivals = {
            "model": self.mixed(self.distribution.expectation()),
            "independence": (root**2 * points).sum(axis=0),
            "markov": self._predictors() @ np.linalg.lstsq(root * training._predictors(), root * points, rcond=None)[0],
        }
        gaps = {name: wrapped(self.y - np.arctan2(each[..., 1], each[..., 0])) for name, each in rivals.items()}
        return {name: {"squared_error": self.mean(each**2)} for name, each in gaps.items()}


def _normal_scores(shares: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(shares.clip(1e-15, 1 - 1e-15))


def series_of(on_data: ModelOnData) -> list[Any]:
    return [
        (Symbols if block.response.discrete else Angles if block.response.angular else Measurements)(on_data, block)
        for block in on_data.structure.responses
    ]


def statistics(judged: list[Any], training: list[Any], jitters: Array) -> dict[tuple[str, str], Array]:
    """By response and test. `jitters` are (responses, occasions)."""
    found = [each.statistics(basis, jitter) for each, basis, jitter in zip(judged, training, jitters)]
    if len(judged) > 1:
        for own, values in zip(found, dependence(judged, jitters)):
            own["dependence"] = values
    return {(each.block.title, name): values for each, own in zip(judged, found) for name, values in own.items()}


def replicated_statistics(fitted: Fitted, held_out: PanelData | None, replicates: int, options: Options) -> Array:
    """Each replicate draws the training data anew and refits, then draws any held-out data. Failures are left out."""
    structure, options = fitted.structure, options.for_any_thread()
    template = template_of(fitted, fitted.data)
    other = None if held_out is None else template_of(fitted, held_out)
    training_rng, other_rng, jitter_rng = np.random.default_rng(options.seed).spawn(3)
    any_atoms = any(response.has_atoms for response in structure.spec.responses)

    def chance(count: int) -> tuple[Array, Any, Array]:
        jitters = (other or template).uniforms(jitter_rng, count * any_atoms)[1:]
        return template.uniforms(training_rng, count), other and other.uniforms(other_rng, count), jitters

    def on_held_out(draws: Draws, thetas: Array) -> ModelOnData:
        coding, sample = encode(structure.spec, structure.coding, draws.pieces.panel, fitting=False)
        return ModelOnData(*fitted.under(coding, thetas), sample, draws.pieces.panel, draws.pieces.cuts)

    def replicate(numbers: tuple[Array, Any, Array]) -> Array:
        uniforms, other_uniforms, jitters = numbers
        draws = template.draw(uniforms)
        reading, outcomes = refit(fitted, draws, options, progress)
        good, sample = outcomes.at_maximum, reading.problem.data.sample
        thetas = np.where(good[:, None], outcomes.theta, fitted.theta)
        judged = training = series_of(ModelOnData(structure, thetas, sample, draws.pieces.panel, draws.pieces.cuts))
        if other:
            draws = other.draw(other_uniforms)
            judged, good[list(draws.failures)] = series_of(on_held_out(draws, thetas)), False
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.transpose(list(statistics(judged, training, jitters).values()))[good]

    levels = max(len(block.levels) for block in structure.responses)
    surprises = sum(len(block.levels) or 2 for block in structure.responses) * (len(structure.responses) > 1)
    memory = structure.n_hidden * (structure.k + levels + surprises) + (
        0 if held_out is None else 10 * held_out.n_occasions // fitted.data.n_occasions
    )
    with Progress(options.progress, replicates * (options.starts or ROUND)) as progress:
        return np.vstack(list(in_slabs(fitted, replicates, options, chance, replicate, 1 + memory // 10)))
