import itertools

import naive
import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, MEASURES, TRUTHS, design, drawn, fitted, panel_of
from scipy.special import expit

import hmm_engine as he


@pytest.mark.parametrize("name", ["lagged", "mixed", "transition_formula"])
def test_a_prediction_uses_neither_the_present_nor_the_future(name):
    frame = drawn(name, [6] * 4).to_frame()
    changed = frame.assign(y=frame["y"].where(frame["t"] < 3, 1 - frame["y"]))
    before, after = (TRUTHS[name].predict(panel_of(each)) for each in (frame, changed))
    pd.testing.assert_frame_equal(before.query("t <= 3"), after.query("t <= 3"))
    assert (before.query("t == 4") != after.query("t == 4"))["y"].all()


def test_a_forecast_sums_exactly_over_a_lagged_response():
    truth, frame = TRUTHS["lagged"], drawn("lagged", [7]).to_frame()
    past, future = frame[:3], frame[3:].drop(columns="y")
    futures = np.array(list(itertools.product([0, 1], repeat=4)))
    joint = np.exp(
        [naive.chain_of(truth.model, truth.params, frame.assign(y=[*past["y"], *ys])).loglik() for ys in futures]
    )
    np.testing.assert_allclose(truth.forecast(panel_of(past), 4, future)["y"], joint @ futures / joint.sum())


@pytest.mark.parametrize(
    ("family", "chain", "values"),
    [
        (he.Gaussian("y ~ lag(y, fill=0)"), {}, {"y.intercept": [0, 2], "y.sd": [1, 0.5], "y.lag(y)": 0.6}),
        (he.Poisson("y ~ log1p(lag(y, fill=0))"), {}, {"y.intercept": [0, 1], "y.log1p(lag(y))": 0.5}),
        (
            he.Ordinal("y ~ lag(y, fill=0)", levels=[0, 1, 2]),
            {},
            {"y.intercept": [-1, 1], "y.cut": [1], "y.lag(y)[1]": 1, "y.lag(y)[2]": 2},
        ),
        (he.Logit("y"), {"transition": "~ lag(y)"}, {"y.intercept": [-2, 1], "transition[0,1].lag(y)": 2.5}),
    ],
)
def test_forecasts_match_the_mean_of_simulations(family, chain, values):
    truth = he.HMM(family, 2, **chain).at(CHAIN | values)
    y = truth.simulate(60_000, 4, seed=0).to_frame()["y"].to_numpy(float).reshape(-1, 4)
    ahead = truth.forecast(panel_of({"id": [0], "t": [0], "y": [np.nan]}), steps=3)
    if isinstance(family, he.Logit | he.Ordinal):
        ahead, y = ahead.iloc[:, -1], y == y.max()
    assert (np.abs(ahead.to_numpy().ravel() - y[:, 1:].mean(axis=0)) < 4 * y[:, 1:].std(axis=0) / 245).all()


def test_a_forecast_names_the_covariate_that_it_lacks():
    with pytest.raises(he.DataError, match="Give x in future="):
        TRUTHS["logit"].forecast(drawn("logit", [3, 3]), steps=2)


def test_a_forecast_holds_what_is_constant_within_units(union):
    ahead = he.HMM(he.Logit("union ~ educ + lag(union)"), 2).fit(union, starts=3).forecast(union, steps=2)
    assert ahead.index.get_level_values("year").unique().tolist() == [1988, 1989]
    assert ahead["union"].between(0, 1).all()


def test_transitions_by_time_end_where_the_data_did():
    with pytest.raises(he.ModelError, match="none into time 6"):
        fitted("by_time").forecast(fitted("by_time").panel, future=design([7] * 600))


def test_fitted_values_and_chain_probabilities_follow_their_formulas():
    panel = drawn("logit", [3, 2])
    x = panel.to_frame()["x"].to_numpy()
    np.testing.assert_allclose(TRUTHS["logit"].fitted(panel), expit(0.8 * x[:, None] + [-2, 2]))
    np.testing.assert_allclose(TRUTHS["transition_formula"].transition_at(panel)[:, 0, 1], expit(0.8 * x - 1.5))
    np.testing.assert_allclose(TRUTHS["initial_formula"].initial_at({"g": [0, 1]})[:, 1], expit([-0.7, 0.5]))
    np.testing.assert_allclose(TRUTHS["by_time"].transition_at({"t": [1, 5]})[:, 0, 1], [0.15, 0.35])


def test_the_average_transition_matrix_is_weighted_by_the_time_in_each_origin():
    fit = fitted("transition_formula")
    frame = fit.panel.to_frame()
    moved = frame["t"].between(1, frame["t"].where(frame["y"].notna()).groupby(frame["id"]).transform("max"))
    origins = fit.smooth(fit.panel).shift().to_numpy()[moved, :, None]
    wanted = (origins * fit.transition_at(frame[moved])).sum(axis=0) / origins.sum(axis=0)
    np.testing.assert_allclose(fit.transition, wanted)


def test_simulation_follows_the_parameters_and_its_seed():
    truth = TRUTHS["categorical"]
    frame = truth.simulate(20_000, 5, seed=0).to_frame()
    moves = pd.crosstab(frame.groupby("id")["state"].shift(), frame["state"], normalize="index")
    np.testing.assert_allclose(moves, truth.transition, atol=0.01)
    np.testing.assert_allclose(
        pd.crosstab(frame["state"], frame["y"], normalize="index").stack(), truth.params[6:], atol=0.01
    )
    assert frame.equals(truth.simulate(20_000, 5, seed=0).to_frame())
    assert not truth.simulate(50, 5).to_frame().equals(truth.simulate(50, 5).to_frame())


def test_simulation_keeps_missing_cells_and_conditioned_values(union, union_fit):
    frame = union.to_frame()
    frame["union"] = frame["union"].where(frame["year"] != 1983)
    new = union_fit.simulate(like=he.Panel(frame, id=union.id, time="year"), seed=0).to_frame()
    same = (new["union"].astype(float) == frame["union"]).groupby(frame["year"]).all()
    assert same[same].index.tolist() == [1980, 1984]
    assert new["union"].isna().equals(frame["union"].isna())


def test_a_skipped_occasion_is_a_missing_response():
    frame = drawn("categorical", [6] * 3).to_frame()
    skipped, blank = panel_of(frame[frame["t"] != 2]), panel_of(frame.assign(y=frame["y"].where(frame["t"] != 2)))
    pd.testing.assert_frame_equal(TRUTHS["categorical"].smooth(skipped), TRUTHS["categorical"].smooth(blank))


def test_a_fit_keeps_its_step_for_new_data():
    fit, frame = fitted("categorical"), drawn("categorical", [6] * 3).to_frame()
    assert len(fit.smooth(panel_of(frame[frame["t"] % 2 == 0]))) == 3 * 5


def test_an_explosive_lag_is_an_error():
    values = CHAIN | {"y.intercept": [1, 2], "y.lag(y)": 1}
    with pytest.raises(he.ModelError, match="explode"):
        he.HMM(he.Poisson("y ~ lag(y, fill=0)"), 2).at(values).simulate(5, 20, seed=0)


def test_simulating_needs_the_covariates():
    with pytest.raises(he.ModelError, match="needs the covariates x"):
        he.HMM(he.Gaussian("y ~ x"), 2).at(CHAIN | MEASURES).simulate(5, 5)


@pytest.mark.parametrize("family", [he.Gaussian, he.Logit, he.Poisson, he.Ordinal])
def test_a_response_without_covariates_is_predicted_where_it_is_missing(family):
    panel = drawn("gaussian" if family is he.Gaussian else "logit", [6] * 100)
    fit = he.HMM(family("y"), 2, penalty=0.1).fit(panel, starts=2)
    ahead, gap = fit.forecast(he.Panel({"y": [0, 1]}), 1), fit.predict(he.Panel({"y": [0, 1, np.nan]}))
    known = fit.predict(he.Panel({"y": [0, 1, 0]})).iloc[-1]
    np.testing.assert_allclose([ahead.iloc[0], gap.iloc[-1]], [known, known], equal_nan=False)


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, df=4)"])
def test_given_values_keep_the_fits_transforms(term):
    frame = drawn("transition_formula", [6] * 300).to_frame()
    fit = he.HMM(he.Gaussian(f"y ~ {term}"), 2, transition="~ center(x)").fit(panel_of(frame), starts=3)
    few = panel_of(frame[frame["id"] < 9])
    for given in (fit.at(fit.params), fit.at({}), fit.model.at(fit.params), fit.model.at(fit)):
        assert given.score(few) == pytest.approx(fit.score(few))
    with pytest.raises(he.ModelError, match=r"transition.center\(x\).*fit.at"):
        fit.model.at(fit.params.to_dict()).score(few)


def test_other_values_leave_the_rest_as_it_is():
    fit = fitted("categorical")
    other = fit.at({"y[0,0]": 0.5, "initial": [1, 0]}).params
    np.testing.assert_allclose(other[["initial[0]", "y[0,0]"]], [1, 0.5])
    assert other["y[0,1]"] / other["y[0,2]"] == pytest.approx(fit.params["y[0,1]"] / fit.params["y[0,2]"])
    assert other.filter(like="y[0,").sum() == pytest.approx(1)
    assert other.filter(regex=r"transition|y\[1").equals(fit.params.filter(regex=r"transition|y\[1"))
    with pytest.raises(he.ModelError, match="no parameter"):
        fit.at({"y[0,9]": 0.5})


def test_an_impossible_unit_of_weight_zero_only_goes_without_results():
    given = he.HMM(he.Categorical("y"), 2).at(CHAIN | {"y": [[0.7, 0.3, 0], [0.2, 0.8, 0]]})
    panel = he.Panel({"id": [0, 0, 1, 1], "y": [0, 1, 0, 2], "w": [1, 1, 0, 0]}, id="id", weight="w")
    assert given.decode(panel).isna().tolist() == [False, False, True, True]
    assert given.smooth(panel)[0].isna().tolist() == [False, False, True, True]


def test_what_holds_at_a_skipped_occasion_does_not_depend_on_other_units():
    frame = drawn("gaussian", [6] * 10).to_frame().query("t != 3")
    frame.loc[frame.index[-1], "g"] += 1
    values = CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1], "y.lag(g)": 1}
    given = he.HMM(he.Gaussian("y ~ lag(g, fill=0)"), 2).at(values)
    apart = [given.score(panel_of(rows)) for _, rows in frame.groupby("id")]
    assert given.score(panel_of(frame)) == pytest.approx(sum(apart))


def test_transforms_learn_nothing_from_a_unit_of_weight_zero():
    frame, model = drawn("gaussian", [6] * 60).to_frame(), he.HMM(he.Gaussian("y ~ bs(x, df=5)"), 1)
    frame["w"] = frame["id"] % 2
    weighted, dropped = model.fit(panel_of(frame, weight="w")), model.fit(panel_of(frame[frame["w"] > 0]))
    assert weighted.loglik == pytest.approx(dropped.loglik, abs=1e-6)
