"""Past a limit comes a refusal, and inside the limits memory stays in proportion."""

import contextlib
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, symbols

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.estimation.folds import held_out_weights
from hmm_engine.model import feasible

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
TRUTH = symbols(2, 3, 0)


@contextlib.contextmanager
def within_megabytes(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call, limit",
    [
        (lambda fit: fit.bootstrap(10**10), "1,000,000"),
        (lambda fit: fit.assess(replicates=10**10), "1,000,000"),
        (lambda fit: he.lr_test(fit, fit, bootstrap=10**10), "1,000,000"),
        (lambda fit: he.Study({"a": he.Scenario(fit, 1, 5)}, {"b": fit.model}, 10**10), "1,000,000"),
        (lambda fit: fit.profile("transition[0,0]", points=10**10), "10,000"),
        (lambda fit: fit.simulate(10**6, 10**6), "100,000,000"),
        (lambda fit: fit.simulate(length=[10**18] * 20), "100,000,000"),
        (lambda fit: he.Scenario(fit, 10**6, 10**6), "100,000,000"),
        (lambda fit: fit.model.replace(states=50).fit(fit.panel, starts=10**6), "50,000,000"),
        (lambda fit: fit.model.replace(states=50).fit_many([fit.panel], starts=10**6), "50,000,000"),
    ],
)
def test_refusals_name_the_limit(toy_fit, call, limit):
    with within_megabytes(50), pytest.raises(ValueError, match=limit):
        call(toy_fit)


def test_leave_one_out_needs_no_square_of_the_units():
    with within_megabytes(50):
        folds = held_out_weights(data_of(he.Panel.blank(5000, 1)), 5000, None, 0)
    assert set(folds.sum(axis=0)) == set(folds.sum(axis=1)) == {1}


@pytest.mark.parametrize("ties", [0, 49])
def test_a_bound_on_every_transition(ties):
    texts = ["transition[*,*] >= 0.0001", *(f"transition[{j},{j}] = transition[{j + 1},{j + 1}]" for j in range(ties))]
    model, panel = (
        he.HMM(he.Categorical("y"), 50, constraints=texts),
        TRUTH.simulate(5, 40, seed=0),
    )
    TRUTH.model.fit(panel)  # compiling takes memory too
    with within_megabytes(60):
        fit = model.fit(panel, starts=1, max_iter=30)
    assert 0.0001 <= fit.transition.min() < 0.00011
    assert fit.n_params == 49 + 50 * 49 + 50 * 2 - ties


def test_constraints_mean_the_same_when_their_system_is_split(monkeypatch):
    texts = ["y[*,0] <= 0.5", "transition[0,1] = y[2,1]", "transition[1,2] = 0", "y[1,1] <= y[1,2]", "initial[0] = 0.2"]
    structure = he.HMM(he.Categorical("y"), 3, constraints=texts).fit(TRUTH.simulate(5, 9, seed=0))._valued.structure
    monkeypatch.setattr(feasible, "_PART", 1)
    split, whole = feasible.analyse(structure.domain, structure.relations), structure.feasible
    assert (split.dimension, split.fixed.tolist()) == (whole.dimension, whole.fixed.tolist())
    np.testing.assert_allclose(np.sort(split.slack(whole.centre)), np.sort(whole.slack(whole.centre)))
    np.testing.assert_allclose(whole.equalities @ split.centre, whole.targets, atol=1e-12)
    assert whole.slack(split.centre).min() > 0


@pytest.mark.parametrize("declared", [1000, 60])
def test_an_ordinal_with_many_levels_is_the_empirical_distribution(declared):
    y = np.random.default_rng(0).permutation(np.r_[np.arange(declared), np.arange(declared) // 2])
    y = y[~np.isin(y, [7, 8, 30])]
    fit = he.HMM(he.Ordinal("y", levels=range(declared)), 1).fit(he.Panel({"y": y}), starts=1)
    counts = np.unique_counts(y).counts
    assert fit.loglik == pytest.approx(counts @ np.log(counts / len(y)), abs=1e-5)
    with within_megabytes(100):
        drawn = data_of(fit.simulate(1000, 100, seed=0)).column("y")
    assert (drawn.mean(), np.isin(drawn, [7, 8, 30]).sum()) == (pytest.approx(y.mean(), rel=0.01), 0)


def test_too_many_patterns_to_assess():
    fit = he.HMM(he.Categorical("y"), 1).fit(he.Panel({"y": np.arange(6000) % 1000}), starts=1)
    with pytest.raises(he.ModelError, match="5,000,000"):
        fit.assess(replicates=0)


def test_a_fit_too_large_for_standard_errors_prints_its_estimates(tmp_path):
    fit = he.HMM(he.Categorical("y"), 75).fit(TRUTH.simulate(2, 20, seed=0), starts=1, max_iter=1)
    fit.save(tmp_path / "fit.json")
    for each in (fit, he.load(tmp_path / "fit.json")):
        assert "transition[74,74]" in each.summary()
        assert "up to 5,000 parameters" in each.summary()
    with pytest.warns(he.FitWarning, match="5,000"):
        assert fit.table()["estimate"].equals(fit.params)
    with pytest.raises(he.ModelError, match="5,000"):
        fit.conf_int()


@pytest.mark.parametrize("formula, slopes", [("y ~ lag(y)", {"y.lag(y)": 0.5}), ("y ~ x", {"y.x": 0.5})])
def test_a_unit_without_responses_stops_no_forecast(formula, slopes):
    given = he.HMM(he.Gaussian(formula), 2).at(CHAIN | slopes | {"y.intercept": [0, 1], "y.sd": [1, 1]})
    frame = pd.DataFrame({"id": [1, 1, 2, 2], "x": [3, 3, 4, None], "y": [0.5, 1, None, None]})
    ahead = given.forecast(he.Panel(frame, id="id"), 2)
    assert ahead.loc[[1]].equals(given.forecast(he.Panel(frame[:2], id="id"), 2))
    assert ahead.loc[2].isna().all(axis=None)
