"""Angles are the same after a full turn, so nothing may hinge on where the circle is cut."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN

import hmm_engine as he

MODEL = he.HMM(he.VonMises("y"), 2)
TRUTH = MODEL.at(CHAIN | {"y.intercept": [0.0, np.pi], "y.concentration": [4, 2]})


@pytest.fixture(scope="module")
def frame():
    return TRUTH.simulate(30, 30, seed=2).to_frame()


def panel(frame, turn=0.0):
    return he.Panel(frame.assign(y=(frame["y"] + turn) % (2 * np.pi)), id="id", time="t")


def about(fit, angle):
    """The name of the intercept nearest to an angle."""
    return np.cos(fit.params.filter(like="y.intercept") - angle).idxmax()


@pytest.mark.parametrize("penalty", [0, 5])
def test_turning_the_data_turns_the_estimates_and_all_their_intervals(frame, penalty):
    found = []
    for turn in (0.0, 1.5):
        fit = MODEL.replace(penalty=penalty).fit(panel(frame, turn))
        name = about(fit, np.pi + turn)
        intervals = fit.conf_int(name), fit.conf_int(name, method="profile"), fit.bootstrap(20, "unit").conf_int()
        found.append([fit.objective, *(end for each in intervals for end in each.loc[name] - fit.params[name])])
        assert fit.params.filter(like="y.intercept").between(-np.pi, np.pi).all()
    np.testing.assert_allclose(*found, atol=1e-4)
    assert 0.03 < found[0][2] < 0.2


def test_a_study_counts_errors_the_shorter_way_round():
    table = he.Study({"only": he.Scenario(TRUTH, 20, 20)}, {"ml": MODEL}, replicates=40).run().summary()
    row = table.set_index("parameter").loc["y.intercept[1]"]
    assert row["rmse"] < 0.15
    assert row["coverage"] > 0.85


def test_constraints_keep_an_angle_where_they_put_it(frame):
    fit = MODEL.replace(constraints=["y.intercept[1] = y.intercept[0] + 9.42"]).fit(panel(frame))
    assert fit.params["y.intercept[1]"] - fit.params["y.intercept[0]"] == pytest.approx(9.42)
    assert fit.model.at(fit.params).score(fit.panel) == pytest.approx(fit.loglik)


def test_a_prediction_is_the_mean_direction_of_the_mixture():
    given = TRUTH.at({"initial": [0.5, 0.5], "y.intercept": [3.0, -2.9], "y.concentration": [5, 5]})
    assert given.predict(he.Panel({"y": [0.0]}))["y"].item() == pytest.approx(0.05 - np.pi)


def test_angles_that_avoid_their_fixed_mean_are_uniform(frame):
    fit = MODEL.replace(constraints=["y.intercept[*] = 0"]).fit(panel(frame))
    assert fit.converged
    assert fit.params["y.concentration[0]"] < 1e-6
    assert fit.se.filter(like="concentration").isna().tolist() == [True, False]


def test_points_of_the_compass_are_no_narrower_than_half_a_step():
    step, values = np.pi / 4, TRUTH.at({"y.concentration": [15, 2]}).simulate(1, 1000, seed=0).to_frame()["y"]
    with pytest.warns(he.FitWarning, match="steps of 0.785"):
        fit = MODEL.fit(he.Panel(pd.DataFrame({"y": step * np.round(values / step)})))
    assert fit.params.filter(like="concentration").max() == pytest.approx(4 / step**2)


def test_an_angle_fixed_across_the_cut_from_its_estimate_keeps_its_state(frame):
    data = panel(frame, 0.15)
    full = MODEL.fit(data)
    assert full.params["y.intercept[0]"] < -2.9
    tests = [
        he.lr_test(MODEL.replace(constraints=[f"y.intercept[0] = {angle}"]).fit(data), full, **options)
        for options in ({}, {"bootstrap": 19})
        for angle in (np.pi, -np.pi)
    ]
    assert [test.statistic for test in tests] == pytest.approx([tests[1].statistic] * 4)
    assert tests[2].p_value == tests[3].p_value


def test_a_study_sees_no_bias_in_an_angle_fixed_a_turn_away():
    model = MODEL.replace(constraints=[f"y.intercept[1] = {-np.pi}"])
    table = he.Study({"only": he.Scenario(TRUTH, 20, 20)}, {"ml": model}, replicates=5).run().summary()
    assert table.set_index("parameter").filter(like="intercept", axis=0)["bias"].abs().max() < 0.1


@pytest.mark.parametrize("slope", [-8.0, 3.0, 4.5])
@pytest.mark.parametrize("by_state", [False, True])
def test_a_mean_that_winds_round_the_circle_is_found(frame, slope, by_state):
    x = np.random.default_rng(0).normal(size=len(frame))
    fit = he.HMM(he.VonMises("y ~ x", by_state=by_state), 2).fit(panel(frame.assign(x=x), slope * x))
    np.testing.assert_allclose(fit.params.filter(like="y.x"), slope, atol=0.15)


def test_the_slope_of_a_dummy_is_less_than_half_a_turn(frame):
    x = frame["id"] % 2
    for seed in range(5):
        fit = he.HMM(he.VonMises("y ~ x"), 2).fit(panel(frame.assign(x=x), 0.7 * x), seed=seed)
        assert fit.params["y.x"] == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize("turn", [0, np.pi])
def test_dependence_is_seen_wherever_the_circle_is_cut(turn):
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    data = he.Panel({"step": np.exp(z), "y": rng.vonmises(turn + 0.08 * z, 10)})
    tests = he.HMM([he.LogNormal("step"), he.VonMises("y")], 1).fit(data).assess(replicates=99).tests
    assert tests.loc[("y", "dependence"), "p_value"] == 0.01


def test_a_profile_past_the_bound_that_rounding_sets_finds_no_higher_maximum():
    step, values = np.pi / 4, TRUTH.at({"y.concentration": [15, 2]}).simulate(1, 1000, seed=0).to_frame()["y"]
    with pytest.warns(he.FitWarning, match="steps of 0.785"):
        fit = MODEL.fit(he.Panel(pd.DataFrame({"y": step * np.round(values / step)})))
    assert fit.profile(fit.params.filter(like="concentration").idxmax()).better is None
