"""Correlated Gaussian responses."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, design, drawn, fitted, panel_of

import hmm_engine as he

NAMES = ["y", "b", "c"]
MODEL = he.HMM(he.MultivariateGaussian(NAMES), 2)


@pytest.fixture(scope="module")
def frame():
    return (
        TRUTHS["correlated"]
        .at({f"{name}.x": 0 for name in NAMES})
        .simulate(like=panel_of(design([10] * 100)), seed=0)
        .to_frame()
    )


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_an_em_step_is_the_textbook_one(frame, covariance):
    model, panel = he.HMM(he.MultivariateGaussian(NAMES, covariance=covariance), 2), panel_of(frame)
    with pytest.warns(he.FitWarning, match="max_iter"):
        start, step = (model.fit(panel, starts=1, method="em", max_iter=n) for n in (1, 2))
    weights, y = start.smooth(panel).to_numpy().T, frame[NAMES].to_numpy()
    wanted = np.array([np.cov(y.T, aweights=own, ddof=0) for own in weights])
    wanted = np.average(wanted, 0, weights.sum(axis=1)) if covariance == "tied" else wanted[1]
    state = "[1]" * (covariance == "full")
    np.testing.assert_allclose([step.params[f"{name}.sd{state}"] ** 2 for name in NAMES], np.diag(wanted), rtol=1e-9)
    assert step.params[f"corr(y,c){state}"] == pytest.approx(wanted[0, 2] / np.sqrt(wanted[0, 0] * wanted[2, 2]))


def test_simpler_covariances_are_nested(frame):
    panel = panel_of(frame)
    full, apart = MODEL.fit(panel), he.HMM(he.Gaussian(NAMES), 2).fit(panel)
    assert MODEL.replace(constraints=["corr(*,*)[*] = 0"]).fit(panel).loglik == pytest.approx(apart.loglik)
    others = he.MultivariateGaussian(NAMES, covariance="tied"), [he.MultivariateGaussian("c + y"), he.Gaussian("b")]
    restricted = apart, *(he.HMM(each, 2).fit(panel) for each in others)
    assert [he.lr_test(each, full).df for each in restricted] == [6, 6, 4]


def test_constraints_that_zero_correlations_would_contradict(frame):
    given = ["corr(y,b)[*] = 0.9", "corr(y,c)[*] >= 0.9"]
    fit = MODEL.replace(constraints=given).fit(panel_of(frame))
    assert fit.converged
    assert fit.params["corr(b,c)[0]"] > 0.62
    with pytest.raises(he.ModelError, match="not positive definite"):
        MODEL.replace(constraints=[*given, "corr(b,c)[0] = 0"]).fit(panel_of(frame))


def test_values_are_given_as_matrices_and_checked():
    truth, matrix = TRUTHS["correlated"], np.array([[1, 0.2, 0.3], [0.2, 1, 0.4], [0.3, 0.4, 1]])
    given = truth.at({"corr(y,b,c)": [np.eye(3), matrix]})
    assert given.params.filter(like="corr").tolist() == [0, 0.2, 0, 0.3, 0, 0.4]
    for values, words in [
        ({"corr(y,b)[0]": 1}, "between -1 and 1"),
        ({"corr(y,c)[0]": -0.9}, "not positive definite"),
        ({"corr(y,b,c)": 2 * matrix}, "1 on the diagonal"),
    ]:
        with pytest.raises(he.ModelError, match=words):
            truth.at(values)


def test_the_interval_of_a_correlation_is_fishers():
    row = fitted("correlated").table().loc["corr(y,b)[0]"]
    reach = 1.959964 * row["se"] / (1 - row["estimate"] ** 2)
    np.testing.assert_allclose(row[["lower", "upper"]], np.tanh(np.arctanh(row["estimate"]) + reach * np.r_[-1, 1]))


def test_a_response_that_nearly_follows_from_the_others_changes_nothing_else(frame):
    plain = MODEL.fit(panel_of(frame))
    close = MODEL.fit(panel_of(frame.assign(c=frame["y"] + frame["b"] + frame["c"] / 100)))
    assert close.loglik - 1000 * np.log(100) == pytest.approx(plain.loglik, abs=1e-5)
    assert close.starts["iterations"].median() < 3 * plain.starts["iterations"].median()
    own = ["y.sd[0]", "b.sd[1]", "corr(y,b)[0]"]
    np.testing.assert_allclose(close.se[own], plain.se[own], rtol=0.005)
    with pytest.raises(he.DataError, match="follows from the others"):
        MODEL.fit(panel_of(frame.assign(c=frame["y"] + frame["b"])))


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_a_state_on_a_few_points_that_happen_to_line_up_is_passed_over():
    points = np.r_[np.random.default_rng(0).normal(size=(80, 2)), [[1, 1], [1.5, 1.51], [2, 2], [2.5, 2.51]]]
    model, panel = he.HMM(he.MultivariateGaussian("a + b"), 2), he.Panel(pd.DataFrame(points, columns=["a", "b"]))
    spike = CHAIN | {"corr(a,b)": [0, 0.9999]}
    spike |= {f"{name}.{key}": value for name in "ab" for key, value in (("intercept", [0, 1.75]), ("sd", [1, 0.6]))}
    regular = model.fit(panel, starts=1)
    assert model.fit(panel, start=spike).loglik > regular.loglik + 1
    assert model.fit(panel, start=[spike, regular]).starts["status"][0] == "spike"


def test_responses_that_are_never_seen_together_have_no_correlation_to_estimate(frame):
    apart = frame.assign(y=frame["y"].where(frame["x"] > 0), b=frame["b"].where(frame["x"] <= 0))
    with pytest.warns(he.FitWarning, match=r"do not identify corr\(y,b\)\[0\], corr\(y,b\)\[1\]:"):
        MODEL.fit(panel_of(apart))


def test_a_missing_cell_is_forecast_from_the_one_beside_it():
    values = {"a.intercept": [0], "a.lag(a)": 0.5, "a.sd": [2], "b.intercept": [1], "b.lag(a)": 1, "b.sd": [1]}
    given = he.HMM(he.MultivariateGaussian("a + b ~ lag(a)"), 1).at(values | {"corr(a,b)": [0.8]})
    unseen = 0.5 * 2 + 0.8 * 2 * (4 - 3)
    ahead = given.forecast(he.Panel({"a": [2, np.nan], "b": [0, 4]}), 2)
    np.testing.assert_allclose(ahead, [[0.5 * unseen, 1 + unseen], [0.25 * unseen, 1 + 0.5 * unseen]])


@pytest.mark.parametrize(("name", "families"), [("correlated", he.Gaussian(NAMES)), ("tied", he.Gaussian(["y", "b"]))])
def test_assess_rejects_independence(name, families):
    tests = he.HMM(families, 2).fit(drawn(name, [6] * 50)).assess(replicates=19, starts=1).tests
    assert tests.loc[("y", "dependence"), "p_value"] == 0.05
    assert tests.loc[("y", "dependence"), "statistic"] > 40


def test_assess_finds_dependence_between_a_level_and_a_count_and_only_there():
    rng, state = np.random.default_rng(0), np.arange(600) // 20 % 2
    level = rng.integers(3, size=600)
    columns = {"a": level, "n": rng.poisson(3 + 2 * (level == 1)), "y": rng.normal(6 * state)}
    fit = he.HMM([he.Categorical("a"), he.Poisson("n"), he.Gaussian("y")], 2).fit(he.Panel(columns))
    p = fit.assess(replicates=19, starts=1).tests["p_value"].xs("dependence", level="test")
    assert (p == 0.05).tolist() == [True, True, False]


def test_a_pair_in_the_other_order_is_offered(frame):
    with pytest.raises(he.ModelError, match=r"Did you mean 'corr\(y,b\)\[0\]'"):
        MODEL.replace(constraints=["corr(b,y)[0] = 0"]).fit(panel_of(frame))


def test_a_part_that_lacks_a_response_says_so(frame):
    lacking = frame.assign(b=frame["b"].where(frame["id"] % 2 == 0), half=frame["id"] % 2, x=frame["t"])
    model = he.HMM(he.MultivariateGaussian("y + b ~ x"), 2)
    with pytest.warns(he.FitWarning):
        table = model.fit_many(panel_of(lacking), by="half").table
    assert "b is never observed" in table["message"].iloc[1]
