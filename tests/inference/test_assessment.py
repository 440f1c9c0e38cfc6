import numpy as np
import pytest
from cases import TRUTHS, drawn, fitted
from scipy import stats

import hmm_engine as he


def test_errors_and_counts_follow_their_definitions(toy, toy_fit):
    found, y = toy_fit.assess(replicates=0), toy.to_frame()["y"].to_numpy(int)
    predicted, seen = toy_fit.predict(toy).to_numpy(), np.eye(3)[y - 1]
    wanted = [((predicted - seen) ** 2).sum(axis=1).mean(), -toy_fit.loglik / 1000]
    np.testing.assert_allclose(found.errors.loc[("y", "model"), ["brier", "log_score"]], wanted)
    assert found.errors.loc[("y", "independence"), "log_score"] == pytest.approx(stats.entropy(seen.sum(0)), rel=1e-5)
    counts = found.counts.set_index("pattern")
    after = np.flatnonzero((y[:-2] == 1) & (y[1:-1] == 3)) + 2
    assert counts.loc["1 3 2", ["observed", "expected"]].tolist() == pytest.approx(
        [seen[after, 1].sum(), predicted[after, 1].sum()]
    )
    assert counts.groupby("kind")["observed"].sum().to_dict() == {"symbols": 1000, "pairs": 999, "triples": 998}


def test_too_few_states_are_rejected(toy, toy_fit):
    p = toy_fit.model.replace(states=1).fit(toy).assess(replicates=39).tests["p_value"]["y"]
    assert p[["brier", "log_score", "pairs", "triples"]].tolist() == [1 / 40] * 4


@pytest.mark.parametrize("name", ["gaussian", "poisson"])
def test_quantile_residuals_are_standard_normal_under_the_model_alone(name):
    fit = fitted(name)
    assert stats.kstest(fit.assess(replicates=0).residuals["y"], "norm").pvalue > 0.01
    tests = fit.model.replace(states=1).fit(fit.panel).assess(replicates=19).tests
    assert tests.loc[("y", "autocorrelation"), "p_value"] == 1 / 20


def test_held_out_data_are_judged_by_the_training_fit():
    fit, same = fitted("categorical"), drawn("categorical", [6] * 300, seed=5)
    found = fit.assess(same, replicates=19)
    assert found.errors.loc[("y", "model"), "log_score"] == pytest.approx(-fit.score(same) / 1800)
    assert found.tests["p_value"].min() > 0.05
    other = fit.model.at(TRUTHS["categorical"].params.to_dict() | {"initial[0]": 0.1, "initial[1]": 0.9})
    assert fit.assess(other.simulate(300, 6, seed=0), replicates=19).tests.loc[("y", "symbols"), "p_value"] == 0.05


def test_a_loaded_fit_says_that_it_has_no_data(toy_fit, tmp_path):
    toy_fit.save(tmp_path / "fit.json")
    with pytest.raises(he.ModelError, match="none of the data"):
        he.load(tmp_path / "fit.json").assess()


def test_the_error_tests_take_off_what_the_model_expects(toy, toy_fit):
    y, ours = toy.to_frame()["y"].to_numpy(int) - 1, toy_fit.predict(toy).to_numpy()
    counts = np.full((4, 3), 0.5)
    np.add.at(counts, (np.r_[y[:-1], [3] * 1000], np.r_[y[1:], y]), 1)
    markov = (counts / counts.sum(axis=1, keepdims=True))[np.r_[3, y[:-1]]]
    losses = {"brier": lambda p: ((p[:, None] - np.eye(3)) ** 2).sum(axis=2), "log_score": lambda p: -np.log(p)}
    found = toy_fit.assess(replicates=0).tests["statistic"]["y"]
    for name, loss in losses.items():
        excess = loss(ours) - loss(markov)  # for each level that could come
        assert found[name] == pytest.approx(np.mean(excess[np.arange(1000), y] - (ours * excess).sum(axis=1)))


def test_weighted_counts_are_assessed_as_copies():
    patterns = np.array(list(np.ndindex(6, 6)))
    weights = np.rint(5000 * stats.poisson.pmf(patterns, 0.5).prod(axis=1))
    panel = he.Panel({"id": np.arange(72) // 2, "y": patterns.ravel(), "w": weights.repeat(2)}, id="id", weight="w")
    found = he.HMM(he.Poisson("y"), 1).fit(panel).assess(replicates=0).tests["statistic"]["y"]
    assert found[["mean", "variance", "autocorrelation"]].max() < 0.04  # about three standard errors


def test_a_missing_first_response_under_a_lag():
    frame = drawn("gaussian", [6] * 40).to_frame()
    panel = he.Panel(frame.assign(y=frame["y"].mask(frame.index == 0)), id="id")
    fit = he.HMM(he.Gaussian("y ~ lag(y)"), 2).fit(panel, starts=3)
    assert fit.assess(replicates=3).n_failed == 0
    assert fit.model.at(fit.params).score(panel) == pytest.approx(fit.loglik)
