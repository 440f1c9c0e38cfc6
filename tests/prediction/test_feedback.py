"""Responses that feed back through their lags while they are drawn."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, design, panel_of

import hmm_engine as he
from hmm_engine.model.formulas.feedback import Feedback

LIKE = design([1, 2, 7, 30])
TERMS = {
    "lag(y, fill=0.5)": lambda y, x: y,
    "x:lag(y, fill=0.5)": lambda y, x: x * y,
    "log(1 + lag(y, fill=0.5) ** 2)": lambda y, x: np.log(1 + y**2),
    "I(-lag(y, fill=0.5) / (2 + exp(x)))": lambda y, x: -y / (2 + np.exp(x)),
    "I(lag(y, fill=0.5) > x)": lambda y, x: y > x,
    "sqrt(abs(lag(y, fill=0.5) - x))": lambda y, x: np.sqrt(abs(y - x)),
}


def with_slopes(model, panel, values):
    """The model at the given values, with every other parameter 0.3."""
    names = model.fit(panel, starts=1, max_iter=0).params.index
    return model.at({name: 0.3 for name in names if name.partition("[")[0] not in values} | values)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize("term", TERMS)
def test_a_draw_without_noise_follows_its_recurrence(term):
    panel = panel_of(LIKE.assign(y=LIKE["exposure"]))
    given = with_slopes(
        he.HMM(he.Gaussian(f"y ~ {term}"), 2), panel, CHAIN | {"y.intercept": [-1, 1], "y.sd": [1e-9] * 2}
    )
    for _, rows in given.simulate(like=panel_of(LIKE), seed=0).to_frame().groupby("id"):
        wanted = 2 * rows["state"] - 1 + 0.3 * TERMS[term](rows["y"].shift(fill_value=0.5), rows["x"])
        np.testing.assert_allclose(rows["y"], wanted, atol=1e-7)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize(
    ("responses", "transition"),
    [
        ([he.Gaussian("y ~ lag(y) * x", sd="~ abs(lag(y))")], "~ lag(y)"),
        ([he.Poisson("n ~ log(1 + lag(n))", offset="log(exposure)"), he.StudentT("y ~ lag(n) + lag(y)")], "~ g"),
        ([he.Logit("b ~ lag(b) + C(lag(n > 1))"), he.Poisson("n ~ lag(b):x")], "~ lag(b)"),
        ([he.Gaussian("y ~ lag(c)"), he.Categorical("c")], "~ g"),
        ([he.Gaussian("y ~ lag(y, 3) + lag(n):lag(y, 2, fill=0)"), he.Poisson("n ~ lag(y, 2)")], "~ g"),
        ([he.Categorical("c ~ lag(c, 2, fill='p')"), he.Binomial("b ~ lag(b):lag(b, 2) + lag(c)", trials=1)], "~ g"),
        ([he.MultivariateGaussian("y + n ~ lag(y) + lag(n, 2, fill=1)")], "~ g"),
    ],
)
def test_feeding_back_step_by_step_equals_redrawing_until_nothing_changes(responses, transition, monkeypatch):
    rng, frame = np.random.default_rng(0), design([1, 2, 7, 12] * 10)
    size = len(frame)
    frame = frame.assign(y=rng.normal(size=size), n=rng.poisson(2, size), b=rng.integers(0, 2, size))
    frame = frame.assign(c=rng.choice(list("pqr"), size))
    frame.loc[::11, ["y", "b"]] = np.nan
    panel = panel_of(frame.drop(index=range(5, size, 17)))
    fit = he.HMM(responses, 2, transition=transition).fit(panel, starts=1, max_iter=2)
    stepwise = fit.simulate(like=panel, seed=1).to_frame()
    monkeypatch.setattr(Feedback, "add", lambda self, *_: setattr(self, "complete", False))
    pd.testing.assert_frame_equal(stepwise, fit.simulate(like=panel, seed=1).to_frame(), rtol=1e-9)


@pytest.mark.parametrize("term", ["lag(y, 3, fill=0.5)", "I(lag(y, fill=0.5) * lag(y, 3, fill=0.5))"])
def test_a_longer_lag_is_filled_until_it_reaches_a_draw(term):
    values = {"y.intercept": [-1, 1], "y.sd": [1e-9] * 2, f"y.{term.replace(', fill=0.5', '')}": 0.3}
    drawn = he.HMM(he.Gaussian(f"y ~ {term}"), 2).at(CHAIN | values).simulate(like=panel_of(LIKE), seed=0).to_frame()
    first, third = (drawn.groupby("id")["y"].shift(back, fill_value=0.5) for back in (1, 3))
    np.testing.assert_allclose(
        drawn["y"], 2 * drawn["state"] - 1 + 0.3 * third * (first if "*" in term else 1), atol=1e-7
    )


def test_a_lag_through_a_learnt_transform_is_fed_back_too():
    frame = LIKE.assign(y=LIKE["x"])
    fit = he.HMM(he.Gaussian("y ~ scale(lag(y, fill=0))"), 1).fit(panel_of(frame))
    given = fit.at({"y.sd": [1e-9]})
    drawn = given.simulate(like=panel_of(frame), seed=0)
    np.testing.assert_allclose(drawn.to_frame()["y"], given.predict(drawn)["y"], atol=1e-7)


def test_a_draw_that_a_term_is_not_defined_for_fails_alone_however_it_is_fed_back():
    panel = he.Panel({"y": np.random.default_rng(0).normal(2.3, 1, 40).clip(0.2)})
    failed = []
    for term in ("log(lag(y))", "scale(log(lag(y)))"):
        with pytest.warns(he.FitWarning):
            resampled = he.HMM(he.Gaussian(f"y ~ {term}"), 1).fit(panel).bootstrap(30)
        failed.append(resampled.n_failed)
    assert 0 < failed[0] <= failed[1] < 30
