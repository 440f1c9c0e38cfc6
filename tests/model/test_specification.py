"""Models, their families, and the values given for them."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, SYMBOLS, TRUTHS, drawn, fitted, panel_of

import hmm_engine as he

MODEL = he.HMM(he.Categorical("y"), 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"states": 0}, "states"),
        ({"states": 101}, "to 100"),
        ({"states": 2.5}, "whole number"),
        ({"penalty": -1}, "penalty"),
        ({"initial": "stationery"}, "Did you mean 'stationary'"),
        ({"initial": "stationary", "transition": "~ x"}, "no stationary distribution"),
        ({"response": "y"}, "family"),
        ({"response": [he.Logit("y"), he.Poisson("y")]}, "twice"),
    ],
)
def test_a_model_without_meaning_is_refused(changes, message):
    with pytest.raises(he.ModelError, match=message):
        MODEL.replace(**changes)


def test_models_and_results_cannot_be_changed(toy_fit):
    with pytest.raises(dataclasses.FrozenInstanceError):
        MODEL.states = 3
    for taken in (toy_fit.params, toy_fit.transition, toy_fit.se):
        taken[:] = -1
    assert min(toy_fit.params.min(), toy_fit.transition.min(), toy_fit.se.min()) >= 0


def test_at_fills_in_what_the_model_determines():
    model = MODEL.replace(constraints=["initial[0] = 1", "transition[0,0] = transition[1,1]"])
    given = model.at({"transition[0,1]": 0.2} | SYMBOLS)
    np.testing.assert_allclose(given.transition, [[0.8, 0.2], [0.2, 0.8]])
    assert given.initial.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (SYMBOLS | {"initial": [0.5, 0.5]}, r"No value is given for transition\[0,0\]"),
        (CHAIN | SYMBOLS | {"initial": [0.5, 0.6]}, "sum to 1.1"),
        (CHAIN | SYMBOLS | {"initial": [1.5, -0.5]}, "0 or more"),
        (CHAIN | SYMBOLS | {"transition": np.eye(3)}, "2 × 2"),
        (CHAIN | SYMBOLS | {"initial": [np.nan, 1]}, "finite"),
        (CHAIN | SYMBOLS | {"transitions": 1}, "no parameter or block"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(he.ModelError, match=message):
        MODEL.at(values)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["no", "yes"], {}),
        ([False, True], {}),
        (["FALSE", "TRUE"], {}),
        (["well", "ill"], {"event": "ill"}),
        ([1, 2], {"event": 2}),
    ],
)
def test_any_spelling_of_a_binary_response_gives_one_fit(labels, options):
    frame = drawn("lagged", [6] * 100).to_frame()
    spelt = panel_of(frame.assign(y=np.array(labels)[frame["y"].astype(int)]))
    plain, other = he.HMM(he.Logit("y ~ x + lag(y)"), 1), he.HMM(he.Logit("y ~ x + lag(y)", **options), 1)
    fit = other.fit(spelt)
    pd.testing.assert_series_equal(fit.params, plain.fit(panel_of(frame)).params)
    assert set(fit.simulate(like=spelt, seed=0).to_frame()["y"]) == set(spelt.to_frame()["y"])


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        (he.Logit("y"), ["ill", "well", "ill"], "event="),
        (he.Logit("y"), [0, 1, 2], "two values"),
        (he.Ordinal("y"), ["low", "high", "low"], "levels="),
        (he.Poisson("y"), [1, 2.5, 3], "2.5 .* not a count"),
        (he.Gaussian("y"), [1.0, 1.0, 1.0], "one value"),
        (he.Gaussian("y"), [1.0, np.inf, 2.0], "inf"),
        (he.Categorical("y", levels=[0, 1]), [0, 1, 2], "2"),
        (he.Categorical("y"), [np.nan] * 3, "no response to fit"),
    ],
)
def test_a_response_that_its_family_cannot_take_is_named(family, y, message):
    with pytest.raises(he.DataError, match=message):
        he.HMM(family, 2).fit(he.Panel({"y": y}))


def test_a_binary_ordinal_is_a_logit():
    fit = fitted("logit")
    np.testing.assert_allclose(he.HMM(he.Ordinal("y ~ x"), 2).fit(fit.panel, starts=3).table(), fit.table(), atol=1e-4)


def test_states_that_are_all_known_give_the_counts_of_their_moves():
    frame = TRUTHS["categorical"].simulate(100, 8, seed=0).to_frame()
    frame["state"] = 1 - frame["state"]
    fit = MODEL.replace(known_states="state").fit(panel_of(frame))
    np.testing.assert_allclose(
        fit.transition, pd.crosstab(frame.groupby("id")["state"].shift(), frame["state"], normalize="index")
    )
    with pytest.raises(he.DataError, match="from 0 to 1"):
        fit.model.fit(panel_of(frame.assign(state=frame["state"] + 1)))


def test_a_formula_admits_only_zeros_and_ones_among_probabilities():
    with pytest.raises(he.ModelError, match="0 or 1"):
        MODEL.replace(transition="~ x", constraints=["transition[0,1] = 0.2"]).fit(drawn("categorical", [6] * 10))


def test_a_table_is_not_taken_for_a_panel():
    with pytest.raises(he.DataError, match="Panel"):
        MODEL.fit(pd.DataFrame({"y": [0, 1]}))
