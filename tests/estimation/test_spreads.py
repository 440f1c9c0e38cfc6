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
