import numpy as np
import pytest
from cases import TRUTHS, design, drawn, fitted, panel_of
from scipy import stats

import hmm_engine as he


def refit(name, response=None, **changes):
    fit = fitted(name)
    return fit.model.replace(response=response or fit.model.response, **changes).fit(fit.panel, starts=5)


@pytest.mark.parametrize(
    ("name", "changes", "df"),
    [
        ("logit", {"response": he.Logit("y")}, 1),
        ("logit", {"response": he.Categorical("y")}, 1),
        ("logit", {"initial": "stationary"}, 1),
        ("by_state", {"response": he.Logit("y ~ x + g")}, 1),
        ("gaussian", {"constraints": ["y.sd[0] = y.sd[1]"]}, 1),
        ("initial_formula", {"initial": "free"}, 1),
        ("transition_formula", {"transition": "constant"}, 2),
        ("by_time", {"transition": "constant"}, 8),
        ("absorbing", {"transition": "constant"}, 1),
    ],
)
def test_nested_models_get_the_chi_squared_test(name, changes, df):
    restricted, full = refit(name, **changes), fitted(name)
    test = he.lr_test(restricted, full)
    assert (test.statistic, test.df) == (pytest.approx(2 * (full.loglik - restricted.loglik)), df)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, df))


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("logit", {"states": 1}, "numbers of states"),
        ("logit", {"penalty": 0.1, "response": he.Logit("y")}, "penalised"),
        ("logit", {"constraints": ["y.x <= 0.1"]}, "inequality"),
        ("logit", {"constraints": ["y.intercept[0] = y.intercept[1]"]}, "does not identify"),
        ("categorical", {"constraints": ["y[0,*] = y[1,*]"]}, "does not identify"),
        ("logit", {"constraints": ["transition[0,1] = 0"]}, "boundary"),
        ("logit", {"response": he.Logit("y ~ g")}, "not a special case"),
        ("transition_formula", {"constraints": ["transition[1,1] = 1"]}, "boundary"),
    ],
)
def test_where_chi_squared_fails_the_error_points_to_the_bootstrap(name, changes, reason):
    with pytest.raises(he.ModelError, match=f"{reason}.*bootstrap"):
        he.lr_test(refit(name, **changes), fitted(name))


def test_the_bootstrap_follows_chi_squared_where_that_holds():
    full = refit("gaussian", he.Gaussian("y ~ x + g"))
    test = he.lr_test(fitted("gaussian"), full, bootstrap=199, starts=1)
    assert test.p_value == (1 + np.sum(test.replicates >= test.statistic)) / 200
    assert stats.kstest(test.replicates, stats.chi2(1).cdf).pvalue > 0.01


def test_a_constraint_that_swapping_labels_dodges_is_pointed_out():
    truth = TRUTHS["categorical"]
    panel = truth.simulate(500, 10, seed=0)
    restricted = truth.model.replace(constraints=["y[1,0] = 0.7"]).fit(panel)
    with pytest.warns(he.FitWarning, match="relabelled"):
        he.lr_test(restricted, truth.model.fit(panel))


def test_two_groups_learning_rates():
    fixed = ["initial[0] = 1", "transition[1,1] = 1", "y[0,1] = 0.5"]
    model = he.HMM(he.Categorical("y"), 2, transition="~ g", constraints=fixed)
    truth = model.at({"transition[0,1].intercept": -2, "transition[0,1].g": 1, "y": [[0.5, 0.5], [0.05, 0.95]]})
    panel = truth.simulate(like=panel_of(design([20] * 300)), seed=0)
    full = model.fit(panel)
    assert he.lr_test(model.replace(transition="constant").fit(panel), full).p_value < 1e-4
    assert full.transition_at({"g": [0, 1]})[:, 0, 1] == pytest.approx([0.119, 0.269], abs=0.04)


def test_fits_to_other_data_are_refused():
    other = TRUTHS["logit"].model.fit(drawn("logit", [6] * 600, seed=1), starts=2)
    with pytest.raises(he.ModelError, match="different observations"):
        he.lr_test(other, fitted("logit"), bootstrap=9)
