"""Degenerate maxima of a measurement: collapses, spikes and rounding."""

import re

import numpy as np
import pytest
from cases import CHAIN

import hmm_engine as he

TWO = he.HMM(he.Gaussian("y"), 2)
QUIET = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")


def blocks(size, length=20):
    return np.arange(size) // length % 2


def test_a_collapsed_gaussian_state_never_wins():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.r_[rng.normal(0, 1, 100), rng.normal(4, 1, 100), np.full(6, 9.0)])
    with pytest.warns(he.FitWarning, match=r"In \d+ of 100 starts, a state collapsed"):
        fit = TWO.replace(states=3).fit(he.Panel({"y": y}), starts=100)
    assert fit.starts["objective"].isna().any()
    assert fit.params.filter(like="sd").min() > 0.01


def test_collapse_from_every_start_is_an_error_whose_advice_works():
    panel = he.Panel({"y": [0.0, 1.0] * 30})
    with pytest.raises(he.DataError, match="collapsed") as caught:
        TWO.fit(panel, start=CHAIN | {"y.intercept": [0, 1], "y.sd": [0.3, 0.3]})
    advice, least = re.search(r"'(y.sd\[\*\] >= (.*))'", str(caught.value)).groups()
    np.testing.assert_allclose(TWO.replace(constraints=[advice]).fit(panel).params.filter(like="sd"), float(least))


@pytest.mark.parametrize("gap", [1e4, 1e8, 1e10])
def test_far_apart_gaussian_states_are_not_taken_for_collapsed(gap):
    states, noise = blocks(400), np.random.default_rng(0).normal(size=400)
    fit = TWO.fit(he.Panel({"y": gap * states + noise}))
    wanted = [noise[states == state].std() for state in (0, 1)]
    np.testing.assert_allclose(fit.params[["y.sd[0]", "y.sd[1]"]], wanted, rtol=1e-4)


@QUIET
def test_a_spike_does_not_win_with_one_state_too_many():
    truth = TWO.at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1]})
    fits = TWO.replace(states=3).fit_many(truth.simulate(40, 80, seed=0), by="id")
    assert fits.table.filter(like="y.sd[").min(axis=None, skipna=False) > 0.1
    passed_over = [fit for fit in fits if (fit.starts["status"] == "spike").any()]
    assert len(passed_over) > 10
    assert passed_over[0].starts["objective"].max() == pytest.approx(passed_over[0].objective)
    assert "passed over" in passed_over[0].summary()


@QUIET
@pytest.mark.parametrize(("count", "mean", "sd"), [(200, 5, 1e-3), (30, 0, 0.1), (10, 3, 0.1), (5, 12, 1), (5, 6, 0.1)])
def test_a_state_that_is_truly_narrow_or_rare_stays(count, mean, sd):
    rng = np.random.default_rng(1)
    own = rng.normal(mean, sd, count)
    fit = TWO.fit(he.Panel({"y": np.insert(rng.normal(size=300), 100, own)}))
    state = np.argmin([fit.smooth(fit.panel)[i].sum() for i in range(2)])
    assert fit.params[f"y.intercept[{state}]"] == pytest.approx(own.mean(), abs=0.3 * sd)
    assert fit.params[f"y.sd[{state}]"] == pytest.approx(own.std(), rel=0.3)


@pytest.mark.parametrize("step", [1, 0.1, 5])
def test_a_rounded_measurement_is_no_narrower_than_half_its_step(step):
    rng, states = np.random.default_rng(0), blocks(200)
    panel = he.Panel({"calm": rng.normal(-states), "sad": step * np.round(states * rng.normal(30, 5, 200))})
    with pytest.warns(he.FitWarning, match=f"sad is rounded to steps of {step}"):
        fit = he.HMM([he.Gaussian("sad"), he.Gaussian("calm")], 2).fit(panel)
    assert (fit.starts["status"] == "converged").all()
    np.testing.assert_allclose(fit.params.filter(like="sad.intercept") / step, [0, 30], atol=1)
    assert fit.params["sad.sd[0]"] == pytest.approx(step / 2)
    assert fit.se.filter(like="sad.").isna().tolist() == [False, False, True, False]


def test_a_floor_is_an_error_that_names_its_response():
    rng, states = np.random.default_rng(0), blocks(200)
    panel = he.Panel({"calm": rng.normal(-states), "sad": states * rng.normal(30, 10, 200)})
    with pytest.raises(he.DataError, match="Many values of sad are exactly 0") as caught:
        he.HMM([he.Gaussian("calm"), he.Gaussian("sad")], 2).fit(panel)
    assert "calm" not in str(caught.value)


@pytest.mark.parametrize("known_states", [None, "awake"])
def test_a_state_in_which_a_response_is_never_measured_is_no_collapse(known_states):
    rng, awake = np.random.default_rng(0), blocks(300)
    rt = np.where(awake, rng.normal(5, 1, 300), np.nan)
    panel = he.Panel({"pulse": rng.normal(10 * awake), "rt": rt, "awake": awake})
    with pytest.warns(he.FitWarning, match=r"do not identify rt.intercept\[0\], rt.sd\[0\]:"):
        fit = he.HMM([he.Gaussian("pulse"), he.Gaussian("rt")], 2, known_states=known_states).fit(panel)
    np.testing.assert_allclose(fit.params[["rt.intercept[1]", "rt.sd[1]"]], [np.nanmean(rt), np.nanstd(rt)], rtol=1e-4)
    assert fit.table()["se"][["rt.mu", "rt.alpha[0]", "rt.alpha[1]"]].isna().all()


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_states_with_equal_means_are_ordered_by_their_next_parameter(unit):
    y = unit * np.random.default_rng(0).normal(size=(10, 300)) * (1 + 3 * blocks(300))
    model = TWO.replace(constraints=["y.intercept[0] = y.intercept[1]"])
    table = model.fit_many(he.Panel.from_sequences(y), by="id", starts=5).table
    assert (table["y.sd[0]"] < table["y.sd[1]"]).all()


@QUIET
def test_a_spike_does_not_win_by_capturing_shared_slopes():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=1600) for name in "abc"} | {"id": np.arange(1600) // 80}
    panel = he.Panel(columns | {"y": rng.normal(3 * blocks(1600, 10))}, id="id")
    table = he.HMM(he.Gaussian("y ~ a + b + c"), 3).fit_many(panel, by="id").table
    assert table.filter(like="y.sd[").min(axis=None, skipna=False) > 0.1


@QUIET
def test_a_common_weight_does_not_change_which_maximum_wins():
    for seed in range(10):
        columns = {"id": np.arange(100) // 10, "y": np.random.default_rng(seed).normal(3 * blocks(100, 5))}
        once, often = (
            TWO.replace(states=3).fit(he.Panel(columns | {"w": [w] * 100}, id="id", weight="w"), starts=50)
            for w in (1, 5)
        )
        assert often.loglik == pytest.approx(5 * once.loglik, abs=1e-4)


@QUIET
def test_a_short_calm_spell_mostly_stays():
    y = np.random.default_rng(0).normal(size=(40, 100)) * np.where(np.arange(100) < 10, 1, 6)
    table = TWO.fit_many(he.Panel.from_sequences(y), by="id").table
    assert (table.filter(like="y.sd[").min(axis=1) < 2).mean() > 0.85
