"""Lags of several occasions: what is conditioned on, and how they are carried forward."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, design, panel_of

import hmm_engine as he

FIRST, SECOND = "lag(y, fill=1)", "lag(y, 2, fill=1)"


def test_one_state_is_least_squares_on_the_rows_whose_lags_are_known():
    frame = design([12, 3, 30]).assign(y=np.random.default_rng(0).normal(size=45))
    frame.loc[[6, 25], "y"] = np.nan
    fit = he.HMM(he.Gaussian("y ~ lag(y, 1) + lag(y, 4) + lag(x, 2)"), 1).fit(panel_of(frame))
    shifted = [frame.groupby("id")[name].shift(back) for name, back in (("y", 0), ("y", 1), ("y", 4), ("x", 2))]
    y, *columns = pd.concat(shifted, axis=1).dropna().to_numpy().T
    wanted = np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0]
    assert fit.n_obs == len(y)
    np.testing.assert_allclose(fit.params[["y.intercept[0]", "y.lag(y)", "y.lag(y, 4)", "y.lag(x, 2)"]], wanted)


def test_the_start_depends_on_each_value_that_is_conditioned_on(union):
    first, second = (he.HMM(he.Logit(f"union ~ lag(union){more}"), 2) for more in ("", " + lag(union, 2)"))
    fit = second.fit(union)
    table = pd.DataFrame({"union": [1], "lag(union, 2)": [0]})
    assert (fit.n_obs, fit.n_params) == (545 * 6, 4 + 2 + 4)
    assert fit.initial_at(table)[0, 1] == pytest.approx(fit.params["initial[1|union=1,lag(union, 2)=0]"])
    assert second.at(fit.params).score(union) == pytest.approx(fit.loglik)
    assert "initial[1].lag(union, 2)" in second.replace(initial="~ black").fit(union).params
    with pytest.raises(he.ModelError, match=r"constraints=\['union.lag\(union, 2\) = 0'\]"):
        he.lr_test(first.fit(union), fit)


def test_a_forecast_of_levels_sums_over_every_course():
    slopes = {"y.lag(y)": 1, "y.lag(y, 3)": -2, "y.intercept": [-1, 1]}
    given = he.HMM(he.Logit(f"y ~ {FIRST} + lag(y, 3, fill=0)"), 2).at(CHAIN | slopes)
    courses = np.array(list(itertools.product([0, 1], repeat=4)))
    chances = np.exp([given.score(he.Panel({"y": [1, 0, *course]})) for course in courses])
    np.testing.assert_allclose(given.forecast(he.Panel({"y": [1, 0]}), 4)["y"], chances @ courses / chances.sum())


def test_a_linear_forecast_follows_its_recurrence_and_needs_enough_history():
    given = he.HMM(he.Gaussian("y ~ lag(y) + lag(y, 2)"), 1).at(
        {"y.intercept": [1], "y.lag(y)": 0.5, "y.lag(y, 2)": -0.25, "y.sd": [3]}
    )
    ahead = given.forecast(he.Panel({"id": [0, 0, 0, 1], "y": [9.0, 4, 2, 5]}, id="id"), 3)["y"]
    np.testing.assert_allclose(ahead, [1, 1, 1.25, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (he.Poisson(f"y ~ log1p({FIRST}) + log1p({SECOND})"), {"y.log1p(lag(y))": 0.4, "y.log1p(lag(y, 2))": 0.3}),
        (
            he.NegativeBinomial(f"y ~ log1p({FIRST})", zero=True),
            {"y.log1p(lag(y))": 0.5, "y.size": [0.3, 2], "y.zero": [0.3, 0]},
        ),
        (
            he.Gamma(f"y ~ I({FIRST} == 0)", zero=True),
            {"y.I(lag(y) == 0)": -1, "y.shape": [0.5, 2], "y.zero": [0.3, 0]},
        ),
        (he.Beta(f"y ~ {FIRST}"), {"y.lag(y)": -2, "y.precision": [1, 5]}),
        (he.VonMises(f"y ~ sin({FIRST})"), {"y.sin(lag(y))": 0.8, "y.concentration": [1, 5]}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_forecast_is_the_mean_of_many_draws(family, values):
    given = he.HMM(family, 2).at(CHAIN | {"y.intercept": [0, 1]} | values)
    draws = given.simulate(40_000, 4, seed=0).to_frame()["y"].to_numpy().reshape(-1, 4)[:, 1:]
    wanted = np.angle(np.exp(1j * draws).mean(axis=0)) if family.outcome == "angle" else draws.mean(axis=0)
    gaps = given.forecast(he.Panel({"y": [np.nan]}), 3)["y"] - wanted
    assert (gaps.abs() < 4 * draws.std(axis=0) / np.sqrt(len(draws))).all()
