"""Starts, statuses, boundaries and the order of states."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, design, drawn, panel_of, symbols
from scipy.optimize import minimize

import hmm_engine as he

SEPARATED = he.HMM(he.Logit("y ~ x1 + x2 + x3 + y_prev"), 3)


def test_one_state_is_logistic_regression(union):
    fit, frame = he.HMM(he.Logit("union ~ married + educ"), 1).fit(union), union.to_frame()
    x, y = np.c_[np.ones(len(frame)), frame[["married", "educ"]]], frame["union"].to_numpy()
    rival = minimize(
        lambda beta: np.logaddexp(0, (1 - 2 * y) * (x @ beta)).sum(), np.zeros(3), method="Nelder-Mead", tol=1e-9
    )
    p, names = 1 / (1 + np.exp(-x @ rival.x)), ["union.intercept[0]", "union.married", "union.educ"]
    np.testing.assert_allclose(fit.params[names], rival.x, atol=1e-5)
    np.testing.assert_allclose(fit.cov().loc[names, names], np.linalg.inv(x.T * (p * (1 - p)) @ x), rtol=1e-5)
    assert (fit.aic, fit.bic) == pytest.approx((2 * rival.fun + 6, 2 * rival.fun + 3 * np.log(4360)))
    assert fit.bic_units == pytest.approx(2 * rival.fun + 3 * np.log(545))


def test_a_maximum_on_the_boundary_converges_to_exact_zeros(toy_fit):
    assert toy_fit.converged
    assert sorted(toy_fit.initial) == [0, 1]
    assert toy_fit.iterations < 100


def test_separation_is_reported_quickly_and_a_penalty_cures_it():
    with pytest.warns(he.FitWarning, match="penalty=0.01"):
        fit = SEPARATED.fit(he.datasets.separated(), starts=25)
    assert (fit.status, fit.converged) == ("separated", False)
    assert fit.starts["iterations"].max() < 2000
    assert SEPARATED.replace(penalty=0.01).fit(he.datasets.separated(), starts=25).converged


def test_more_starts_leave_the_earlier_ones_as_they_were(toy):
    model = he.HMM(he.Categorical("y"), 3)
    few, many = (model.fit(toy, starts=count).starts for count in (7, 60))
    pd.testing.assert_frame_equal(few, many[:7])
    assert many["objective"].round(3).nunique() > 3
    assert not model.fit(toy, starts=7, seed=1).starts[1:].equals(few[1:])


@pytest.mark.parametrize("name", ["categorical", "logit", "gaussian", "transition_formula"])
def test_states_come_back_in_one_order_whatever_the_seed(name):
    panel = drawn(name, [6] * 300)
    fits = [TRUTHS[name].model.fit(panel, starts=4, seed=seed).params for seed in range(4)]
    np.testing.assert_allclose(fits, [fits[0]] * 4, atol=1e-4)


def test_a_given_start_keeps_its_labels():
    swapped = CHAIN | {"y.intercept": [3.0, 0.0], "y.x": 0.0, "y.sd": [1, 1]}
    fit = TRUTHS["gaussian"].model.fit(drawn("gaussian", [6] * 100), start=swapped)
    assert len(fit.starts) == 1
    assert fit.params["y.intercept[0]"] > fit.params["y.intercept[1]"]


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_the_default_finds_the_best_maximum_as_often_as_plain_em(toy):
    problems = [(he.HMM(he.Categorical("y"), 3), toy), (SEPARATED.replace(penalty=0.05), he.datasets.separated())]
    problems += [(truth.model, truth.simulate(60, 10, seed=1)) for truth in (symbols(3, 4), symbols(4, 6))]
    problems += [(TRUTHS[name].model.replace(states=3), drawn(name, [6] * 80)) for name in ("poisson", "gaussian")]
    hits = np.zeros(2)
    for model, panel in problems:
        ends = np.array(
            [model.fit(panel, starts=50, method=each, max_iter=5000).starts["objective"] for each in ("auto", "em")]
        )
        hits += (ends > np.nanmax(ends) - 1e-3).sum(axis=1)
    assert hits[0] >= hits[1] > 0


def test_a_stationary_fit_near_a_reducible_matrix_can_be_rebuilt(union):
    model = he.HMM(he.Logit("union ~ married + educ + black + hisp + lag(union)"), 2, initial="stationary")
    with pytest.warns(he.FitWarning, match="conditioned on"):
        fit = model.fit(union)
    assert fit.model.at(fit.params).score(union) == pytest.approx(fit.loglik, abs=1e-7)
    np.testing.assert_allclose(fit.initial @ fit.transition, fit.initial)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize(
    "family", [he.Categorical("y", levels=range(5)), he.Ordinal("y", levels=range(5)), he.Poisson("y")]
)
def test_empty_states_and_categories_give_no_nan(family):
    panel = he.Panel.from_sequences([[0, 0, 3, 3, 1], [3, 0], [1]])
    fit = he.HMM(family, 6, constraints=["initial[5] = 0", "transition[*,5] = 0"]).fit(panel, starts=5)
    assert np.isfinite([fit.loglik, *fit.params, *fit.predict(panel).to_numpy().flat]).all()
    assert "nan" not in fit.summary().lower()


@pytest.mark.parametrize("missing", [0.0, 0.25])
def test_restarts_keep_the_lag_coefficient_unbiased(missing):
    """The chain and the response have been running for a while when observation begins."""
    values = {"initial": [0.5, 0.5], "transition": [[0.97, 0.03], [0.03, 0.97]], "y.intercept": [-2, 1], "y.x": 1}
    truth = he.HMM(he.Logit("y ~ x + lag(y, fill=0)"), 2).at(values | {"y.lag(y)": 1})
    frame = truth.simulate(like=panel_of(design([10] * 8000)), seed=0).to_frame().query("t >= 4")
    frame["y"] = frame["y"].where(np.random.default_rng(1).random(len(frame)) >= missing)
    fit = he.HMM(he.Logit("y ~ x + lag(y)"), 2).fit(panel_of(frame), starts=3)
    assert abs(fit.params["y.lag(y)"] - 1) < 3 * fit.se["y.lag(y)"] < 0.3
    assert {"initial[0|y=0]", "initial[0|y=1]"} <= set(fit.params.index)


@pytest.mark.parametrize(
    "options", [{"starts": 0}, {"seed": -1}, {"method": "bfgs"}, {"tol": np.nan}, {"threads": 1.5}, {"max_iter": True}]
)
def test_bad_options_are_named(toy, toy_fit, options):
    with pytest.raises(he.ModelError, match=next(iter(options))):
        toy_fit.model.fit(toy, **options)


def test_the_search_ends_where_slopes_overflow():
    """With more parameters than counts, coefficients run off until the slope along a direction is not finite."""
    columns = {
        "id": np.arange(10) // 2,
        "x": [-0.1, 1.0, 1.0, 0.6, -1.3, 0.2, 0.6, 2.9, 0.3, -0.1],
        "e": [1.5, 1.9, 1.7, 1.1, 1.1, 1.7, 1.3, 1.7, 1.9, 1.2],
        "y": [8, 3, 7, 5, 10, 3, 2, 6, 4, 0],
        "w": [1, 1, 2, 2, 1, 1, 3, 3, 3, 3],
    }
    model = he.HMM(he.Poisson("y ~ lag(y) + x", offset="log(e)"), 3)
    with pytest.warns(he.FitWarning, match="infinity"):
        fit = model.fit(he.Panel(columns, id="id", weight="w"), starts=1000)
    assert np.isfinite(fit.starts["objective"]).all()


def test_vast_slopes_of_nearly_collinear_covariates_are_not_separation():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    y = rng.random(200) < 1 / (1 + np.exp(-x - z))
    close, apart = (he.HMM(he.Logit("y ~ x + w"), 1).fit(he.Panel({"x": x, "w": w, "y": y})) for w in (x + z / 1e4, z))
    assert close.converged
    assert close.params["y.w"] == pytest.approx(1e4 * apart.params["y.w"], rel=1e-4)
