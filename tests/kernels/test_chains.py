"""Sparse chains, classes, rates and durations, against path enumeration and against their twins."""

import expanded
import naive
import numpy as np
import pandas as pd
import pytest
from cases import CHAINS, MEASURES, TRUTHS, drawn, panel_of
from scipy import linalg, stats
from scipy.special import logsumexp

import hmm_engine as he

every_chain = pytest.mark.parametrize("name", CHAINS)


def assert_agrees(given, panel):
    units = expanded.units_of(given.model, given.params, panel)
    assert given.score(panel) == pytest.approx(sum(unit.chain.loglik() for unit in units), rel=1e-11)
    smoothed = [unit.chain.smoothed() for unit in units]
    np.testing.assert_allclose(
        given.filter(panel), np.vstack([unit.summed(unit.chain.filtered()) for unit in units]), atol=1e-9
    )
    np.testing.assert_allclose(
        given.smooth(panel), np.vstack([unit.summed(each) for unit, each in zip(units, smoothed)]), atol=1e-9
    )
    np.testing.assert_allclose(
        given.membership(panel),
        [unit.summed(each[0], unit.labels[:, :1]) for unit, each in zip(units, smoothed)],
        atol=1e-9,
    )
    for unit, (_, path) in zip(units, given.decode(panel).groupby(level=0)):
        assert unit.best_score_along(path) == pytest.approx(unit.chain.best_score(), rel=1e-11)


@every_chain
def test_every_chain_matches_path_enumeration(name):
    truth, panel = CHAINS[name], drawn(name, [1, 2, 6, 5], missing=0.2)
    total = sum(unit.enumerated() for unit in expanded.units_of(truth.model, truth.params, panel))
    assert truth.score(panel) == pytest.approx(total, rel=1e-12)


@every_chain
@pytest.mark.parametrize("lengths", [[1, 2, 3, 5, 8, 13] * 3, [40, 3, 3]], ids=["whole", "cut"])
def test_every_chain_matches_its_twin(name, lengths):
    assert_agrees(CHAINS[name], drawn(name, lengths, missing=0.1))


@pytest.mark.parametrize("name", ["lagged_rates", "lagged_stays"])
def test_a_forecast_through_lags_sums_over_every_course(name):
    truth, frame = CHAINS[name], drawn(name, [9]).to_frame()
    ahead = truth.forecast(panel_of(frame[:6]), steps=3, future=frame[6:].drop(columns="y"))
    courses = np.array(list(np.ndindex(2, 2, 2)))
    chances = np.exp([truth.score(panel_of(frame.assign(y=[*frame["y"][:6], *each]))) for each in courses])
    np.testing.assert_allclose(ahead["y"], chances @ courses / chances.sum(), rtol=1e-9)


@pytest.mark.parametrize("name", ["lagged_stays", "unequal_classes"])
def test_a_prediction_is_a_ratio_of_likelihoods(name):
    truth, frame = CHAINS[name], drawn(name, [8]).to_frame()
    with_one, without = (truth.score(panel_of(frame.assign(y=[*frame["y"][:7], y]))) for y in (1, np.nan))
    assert truth.predict(panel_of(frame)).filter(regex=r"^y(\[1\])?$").iloc[-1, 0] == pytest.approx(
        np.exp(with_one - without)
    )


def banded(k, spacing):
    band = np.abs(np.subtract.outer(range(k), range(k))) <= 1
    values = {"initial": np.full(k, 1 / k), "transition": band / band.sum(axis=1, keepdims=True)}
    model = he.HMM(he.Gaussian("y"), k, allowed=band)
    return model.at(values | {"y.intercept": spacing * np.arange(k), "y.sd": np.ones(k)})


@pytest.mark.parametrize("lengths", [[60] * 16, [700]], ids=["whole", "cut"])
@pytest.mark.parametrize("leap", [0, 3, 9])
def test_a_banded_chain_is_exact_even_where_the_data_leap_further_than_it_can(lengths, leap):
    given = banded(12, 7.0)
    frame = given.simulate(length=lengths, seed=1).to_frame()
    frame["y"] = (frame["y"] + 7 * leap * (frame["t"] >= 30)) % 84
    panel, start = panel_of(frame), dict(given.params)
    chains = naive.chains_of(given.model, given.params, panel)
    np.testing.assert_allclose(given.smooth(panel), np.vstack([chain.smoothed() for chain in chains]), atol=1e-9)
    np.testing.assert_allclose(given.filter(panel), np.vstack([chain.filtered() for chain in chains]), atol=1e-9)
    with pytest.warns(he.FitWarning):
        there, on = (given.model.fit(panel, start=start, method="em", max_iter=count) for count in (0, 1))
    assert [given.score(panel), there.loglik] == pytest.approx([sum(chain.loglik() for chain in chains)] * 2, rel=1e-11)
    flows = sum(chain.flows().sum(axis=0) for chain in chains)
    busy = flows.sum(axis=1) > 1e-3
    np.testing.assert_allclose(
        on.transition[busy], (flows / flows.sum(axis=1, keepdims=True).clip(1e-9))[busy], atol=1e-8
    )


def test_a_class_lasts_across_restarts():
    model = he.HMM(he.Logit("y ~ lag(y)"), 2, initial="free", classes=2)
    chains = [
        {"initial": [0.6, 0.4], "transition": [[0.9, 0.1], [0.1, 0.9]]},
        {"initial": [0.1, 0.9], "transition": [[0.2, 0.8], [0.7, 0.3]]},
    ]
    responses, shares = {"y.intercept": [-2, 1], "y.lag(y)": 0.5}, np.array([0.7, 0.3])
    given = model.at(responses | {"class": shares} | {name: [each[name] for each in chains] for name in chains[0]})
    rng = np.random.default_rng(0)
    sequences = [np.where(rng.random(n) < 0.2, np.nan, rng.integers(0, 2, n)) for n in [300, *[12] * 80]]
    joint = np.log(shares) + [
        [model.replace(classes=1).at(responses | each).score(he.Panel({"y": y})) for each in chains] for y in sequences
    ]
    panel, totals = he.Panel.from_sequences(sequences), logsumexp(joint, axis=1, keepdims=True)
    with pytest.warns(he.FitWarning):
        assert [given.score(panel), model.fit(panel, start=given, max_iter=0).loglik] == pytest.approx(
            [totals.sum()] * 2
        )
    np.testing.assert_allclose(given.membership(panel), np.exp(joint - totals))
    last = given.filter(panel).groupby(level=0).tail(1)
    np.testing.assert_allclose(last, given.smooth(panel).loc[last.index])


def test_a_class_that_one_stretch_all_but_rules_out_comes_back():
    model = he.HMM(he.Gaussian("y"), 1, classes=he.Classes(2, responses="own"))
    given, y = model.at({"class": [0.5, 0.5], "y.intercept": [0, 5], "y.sd": 1}), np.repeat([0.0, 5.0], [2000, 2001])
    assert given.score(he.Panel({"y": y})) == pytest.approx(
        logsumexp([stats.norm.logpdf(y, mean).sum() for mean in (0, 5)]) - np.log(2)
    )
    assert given.filter(he.Panel({"y": y})).iloc[[1999, 3999, 4000], 1].tolist() == pytest.approx([0, 0.5, 1], abs=1e-5)


@pytest.mark.parametrize(
    "rates",
    [np.diag([0.5, 0.5, 0.5], 1), np.diag([1e6, 1, 1e-6], 1) + np.diag([1e5, 0, 1e-7], -1), np.roll(np.eye(4), 1, 1)],
    ids=["equal eigenvalues", "far apart", "complex eigenvalues"],
)
def test_transition_probabilities_in_continuous_time(rates):
    given = he.HMM(he.Poisson("y"), 4, transition=he.Rates()).at(
        {"initial": [1, 0, 0, 0], "rate": rates, "y.intercept": range(4)}
    )
    gaps, generator = np.array([0, 1e-9, 0.3, 7, 1e3]), rates - np.diag(rates.sum(axis=1))
    found = given.transition_at(elapsed=gaps)
    np.testing.assert_allclose(found, [linalg.expm(generator * gap) for gap in gaps], atol=1e-7)
    np.testing.assert_allclose(found @ found, given.transition_at(elapsed=2 * gaps), rtol=1e-10, atol=1e-120)
    assert found[1, 0, 3] == pytest.approx(np.prod(np.diag(rates, 1)) * 1e-27 / 6, rel=1e-3)


def by_stays(params, emissions):
    """The log-likelihood of two states that take turns, by a sum over every length of every stay."""
    laws, (length, _) = [expanded.stay_law(params, state) for state in (0, 1)], emissions.shape
    masses, totals = (
        np.array([law.logpmf(np.arange(20 * length)) for law in laws]).T,
        np.vstack([[0, 0], emissions.cumsum(axis=0)]),
    )
    tails, entries = np.logaddexp.accumulate(masses[::-1])[::-1], np.log([[params["initial[0]"], params["initial[1]"]]])
    for t in range(1, length + 1):
        exits = logsumexp(entries + totals[t] - totals[:t] + (masses if t < length else tails)[:t][::-1], axis=0)
        entries = np.vstack([entries, exits[::-1]])
    return logsumexp(exits)


@pytest.mark.parametrize(
    ("means", "sizes"),
    [([3, 4], None), ([900, 1200], None), ([1.001, 200], None), ([5, 40], [0.3, 50]), ([20, 20], [1, 1])],
)
@pytest.mark.parametrize("apart", [0.3, 60])
def test_no_stay_is_cut_short(means, sizes, apart):
    """The data's stays are far longer or far shorter than the law expects."""
    rng = np.random.default_rng(0)
    y = rng.normal(apart * np.repeat([0, 1, 0, 1, 0], [500, 3, 1, 250, 40]))
    model = he.HMM(he.Gaussian("y"), 2, transition=he.Durations("negative_binomial" if sizes else "poisson"))
    values = {"initial": [0.4, 0.6], "duration.mean": means, "y.intercept": [0, apart], "y.sd": [1, 1]}
    given = model.at(values | ({"duration.size": sizes} if sizes else {}))
    wanted = by_stays(dict(given.params), stats.norm.logpdf(y[:, None], [0, apart]))
    assert given.score(he.Panel({"y": y})) == pytest.approx(wanted, abs=1e-7)


def test_stays_of_size_one_are_geometric_on_a_long_sequence_with_an_outlier():
    plain = (
        TRUTHS["gaussian"].model.replace(initial="stationary").at(MEASURES | {"transition": [[0.9, 0.1], [0.25, 0.75]]})
    )
    model = plain.model.replace(transition=he.Durations("negative_binomial"))
    given, frame = (
        model.at(MEASURES | {"duration.mean": [10, 4], "duration.size": [1, 1]}),
        drawn("gaussian", [20_000]).to_frame(),
    )
    frame.loc[40, "y"] = 1e4
    panel = panel_of(frame)
    assert given.score(panel) == pytest.approx(plain.score(panel), abs=1e-6)
    pd.testing.assert_frame_equal(given.smooth(panel), plain.smooth(panel), atol=1e-9, rtol=0)
    pd.testing.assert_series_equal(given.decode(panel), plain.decode(panel))


@pytest.mark.parametrize("transition", ["constant", he.Rates(), he.Durations("poisson")], ids=str)
def test_a_known_state_may_be_a_set(transition):
    model, frame = (
        he.HMM(he.Gaussian("y ~ x"), 3, transition=transition, known_states="seen"),
        drawn("three_measures", [8] * 6).to_frame(),
    )
    frame["seen"] = np.resize(np.array(["0|1", None, "2", "2 | 1", None], object), len(frame))
    with pytest.warns(he.FitWarning):
        assert_agrees(model.fit(panel_of(frame), starts=1, max_iter=1), panel_of(frame))
