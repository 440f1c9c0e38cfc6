"""Responses that are conditioned on for a lag, and the start that follows them."""

import naive
import numpy as np
import pytest
from cases import CHAIN, TRUTHS, design, drawn, panel_of

import hmm_engine as he

MEASURES, COUNTS = he.HMM(he.Gaussian("y ~ lag(y)"), 2), he.HMM(he.Poisson("y ~ log1p(lag(y))"), 2)


def without_lag(units, length, seed=0):
    """A persistent chain, and no true lag."""
    values = {"initial": [0.5, 0.5], "transition": [[0.97, 0.03], [0.03, 0.97]], "y.intercept": [-1.5, 1.5]}
    return he.HMM(he.Logit("y"), 2).at(values).simulate(like=panel_of(design([length] * units, seed)), seed=seed)


def test_an_autoregression_with_one_state_is_least_squares():
    y = np.random.default_rng(0).normal(size=30).cumsum()
    fit = MEASURES.replace(states=1).fit(he.Panel({"y": y}))
    np.testing.assert_allclose(fit.params[["y.lag(y)", "y.intercept[0]"]], np.polyfit(y[:-1], y[1:], 1), atol=1e-6)


@pytest.mark.parametrize(("model", "source"), [(MEASURES, "gaussian"), (COUNTS, "poisson")])
@pytest.mark.parametrize("units", [1, 2, 5, 9, 10, 15])
def test_the_start_is_as_rich_as_the_starts_support_and_never_separated(model, source, units):
    for seed in range(4):
        panel = drawn(source, [200 // units] * units, seed)
        fit = model.fit(panel)
        assert fit.converged
        assert ("initial[1|y].y" in fit.params) == (units >= 10)
        assert fit.se[fit.params.index.str.startswith("y.")].notna().all()
        assert fit.model.at(fit.params).score(panel) == pytest.approx(fit.loglik)


@pytest.mark.filterwarnings("ignore:The data do not identify initial")
def test_the_lag_that_a_formula_gains_is_never_the_reason_for_separation():
    truth = TRUTHS["gaussian"].at({"transition": [[0.97, 0.03], [0.03, 0.97]], "y.intercept": [0, 6]})
    panels = [truth.simulate(like=panel_of(design([20] * 15, seed)), seed=seed) for seed in range(8)]
    fits = [MEASURES.replace(initial="~ x").fit(panel) for panel in panels]
    assert all(fit.converged for fit in fits)
    assert any(np.isnan(fit.se["initial[1].x"]) for fit in fits)


def test_one_series_with_a_gap_has_one_free_start():
    frame = drawn("gaussian", [150]).to_frame()
    panel = panel_of(frame[frame["t"] != 70])
    assert MEASURES.fit(panel).loglik == pytest.approx(MEASURES.replace(initial="free").fit(panel).loglik, abs=1e-6)


def test_a_formula_for_the_start_gains_the_conditioned_response():
    panel, model = without_lag(2000, 4), he.HMM(he.Logit("y ~ lag(y)"), 2, initial="~ g")
    fit = model.fit(panel, starts=5)
    assert abs(fit.table().loc["y.lag(y)", "z"]) < 2.5
    assert fit.loglik == pytest.approx(model.replace(initial="~ g + lag(y)").fit(panel, starts=5).loglik, abs=1e-6)
    low, high = fit.initial_at({"g": [0, 0], "y": [0, 1]})[:, 1]
    assert low < 0.3 < 0.7 < high


@pytest.mark.parametrize("initial", ["free", "stationary", "~ g - lag(y)"])
def test_a_start_that_ignores_the_conditioned_response_warns_where_that_matters(initial):
    model, frame = he.HMM(he.Gaussian("y ~ lag(y)"), 2, initial=initial), drawn("gaussian", [6] * 200).to_frame()
    with pytest.warns(he.FitWarning, match="first state depends on it"):
        model.fit(panel_of(frame), starts=3)
    noise = np.random.default_rng(0).normal(size=len(frame))
    assert model.fit(panel_of(frame.assign(y=frame["y"].where(frame["t"] > 0, noise))), starts=3).converged


def test_dropping_the_first_wave_is_refused_for_the_constraint_that_tests_a_lag():
    panel, model = without_lag(1000, 5), he.HMM(he.Logit("y ~ lag(y)"), 2)
    full, plain = model.fit(panel, starts=5), he.HMM(he.Logit("y"), 2)
    for data in (panel, panel_of(panel.to_frame().query("t > 0"))):
        for judge in (he.lr_test, lambda *fits: he.lr_test(*fits, bootstrap=9), lambda *fits: he.compare(fits)):
            with pytest.raises(he.ModelError, match=r"constraints=\['y.lag\(y\) = 0'\]"):
                judge(plain.fit(data, starts=5), full)
    test = he.lr_test(model.replace(constraints=["y.lag(y) = 0"]).fit(panel, starts=5), full)
    assert test.df == 1
    assert test.p_value > 0.01


def test_one_series_may_drop_its_first_value():
    frame = drawn("gaussian", [200]).to_frame()
    assert he.lr_test(he.HMM(he.Gaussian("y"), 2).fit(panel_of(frame[1:])), MEASURES.fit(panel_of(frame))).df == 1


def test_a_state_that_is_known_at_a_conditioned_occasion_counts():
    frame = drawn("lagged", [6] * 20).to_frame()
    frame["seen"] = frame["state"].where(frame["t"] == 0)
    values = CHAIN | {"y.intercept": [-2.0, 2.0], "y.x": 0.8, "y.lag(y)": 0.5}
    given = he.HMM(he.Logit("y ~ x + lag(y)"), 2, known_states="seen").at(values)
    filled, wanted = TRUTHS["lagged"].model.replace(known_states="seen"), 0.0
    for chain in naive.chains_of(filled, given.params, panel_of(frame)):
        chain.emissions[0] = np.where(np.isneginf(chain.emissions[0]), -np.inf, 0)  # the state alone is scored
        wanted += chain.loglik()
    assert given.score(panel_of(frame)) == pytest.approx(wanted)
