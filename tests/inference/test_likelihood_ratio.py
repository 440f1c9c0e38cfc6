import numpy as np
import pytest
from cases import TRUTHS, design, drawn, fitted, panel_of
from scipy import stats

import hmm_engine as he
from hmm_engine.inference import likelihood_ratio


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
        ("transition_formula", {"constraints": ["transition[1,1] = 1"]}, "boundary"),
    ],
)
@pytest.mark.filterwarnings("ignore:The data do not identify")
def test_where_chi_squared_fails_the_error_points_to_the_bootstrap(name, changes, reason):
    with pytest.raises(he.ModelError, match=f"{reason}.*bootstrap"):
        he.lr_test(refit(name, **changes), fitted(name))


def test_the_bootstrap_follows_chi_squared_where_that_holds():
    full = refit("gaussian", he.Gaussian("y ~ x + g"))
    test = he.lr_test(fitted("gaussian"), full, bootstrap=199, starts=1)
    assert test.p_value == (1 + np.sum(test.replicates >= test.statistic)) / 200
    assert stats.kstest(test.replicates, stats.chi2(1).cdf).pvalue > 0.01


@pytest.mark.parametrize("bootstrap", [None, 9])
@pytest.mark.parametrize(
    "changes", [{"response": he.Logit("y ~ g")}, {"response": he.Logit("y ~ x + g")}, {"states": 3, "penalty": 0.1}]
)
def test_models_that_are_not_nested_are_refused(changes, bootstrap):
    with pytest.raises(he.ModelError, match="not a special case"):
        he.lr_test(refit("logit", **changes), fitted("logit"), bootstrap)


def test_fewer_states_must_be_nested_in_the_rest_too():
    with pytest.raises(he.ModelError, match="not a special case"):
        he.lr_test(refit("logit", he.Logit("y ~ g"), states=1), fitted("logit"), bootstrap=9)
    with pytest.raises(he.ModelError, match="not a special case"):
        he.lr_test(refit("logit", states=1), refit("logit", constraints=["y.x = 0"]), bootstrap=9)


@pytest.mark.parametrize("idle", ["y.sd[0] >= 0.01", "initial[1]<=0.99"])
def test_a_constraint_in_both_models_that_pins_nothing_does_not_hide_a_swap(idle):
    truth = TRUTHS["transition_formula"].at({"transition[0,1].x": 0, "transition[1,0].x": 1})
    panel, null = truth.simulate(like=panel_of(design([6] * 200)), seed=0), "transition[1,0].x = 0"
    plain = truth.model.replace(constraints=[null]).fit(panel), truth.model.fit(panel)
    full = truth.model.replace(constraints=[idle]).fit(panel, start=truth)
    restricted = truth.model.replace(constraints=[idle.replace("=", "= "), null]).fit(panel)
    with pytest.raises(he.ModelError, match="labels='full'"):
        he.lr_test(restricted, full)
    wanted = he.lr_test(*plain, labels="full").statistic
    assert he.lr_test(restricted, full, labels="full").statistic == pytest.approx(wanted, abs=1e-4)


def test_a_constraint_that_swapping_labels_dodges_needs_labels():
    truth = TRUTHS["categorical"]
    panel, model = truth.simulate(500, 10, seed=0), truth.model.replace(constraints=["y[1,0] = 0.7"])
    full, swapped, kept = truth.model.fit(panel), model.fit(panel), model.fit(panel, start=truth)
    for restricted in (swapped, kept):
        with pytest.raises(he.ModelError, match=r"labels='full'.*statistic.*labels='restricted'.*statistic"):
            he.lr_test(restricted, full)
        anywhere = he.lr_test(restricted, full, labels="restricted")
        assert anywhere.statistic == pytest.approx(2 * (full.loglik - swapped.loglik), abs=1e-5)
        assert anywhere.p_value > 0.05
        assert he.lr_test(restricted, full, labels="full").statistic > 500


def test_replicates_are_tested_under_the_same_labels_as_the_data():
    """Both states have the null's value, so under any labels the statistic is the lesser of two."""
    truth = TRUTHS["gaussian"].at({"y.sd": [1, 1]})
    panel = truth.simulate(like=panel_of(design([6] * 100)), seed=0)
    fits = [each.fit(panel, starts=3) for each in (truth.model.replace(constraints=["y.sd[0] = 1"]), truth.model)]
    named, anywhere = (he.lr_test(*fits, bootstrap=299, labels=each).replicates for each in ("full", "restricted"))
    assert stats.kstest(named, stats.chi2(1).cdf).pvalue > 0.01
    assert anywhere.mean() < 0.8 * named.mean()


@pytest.mark.parametrize(("starts", "fewest"), [(60, 61), (None, 26)])
@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_replicates_are_searched_as_hard_as_the_data(monkeypatch, starts, fewest):
    panel, counts, refit = drawn("poisson", [6] * 50), [], likelihood_ratio.refit
    fits = [he.HMM(he.Poisson("y"), k).fit(panel, starts=starts) for k in (2, 3)]

    def counting(*given):
        solved = refit(*given)
        counts.extend(np.isfinite(solved.outcomes.trials[..., 2]).sum(axis=1))
        return solved

    monkeypatch.setattr(likelihood_ratio, "refit", counting)
    he.lr_test(*fits, bootstrap=19)
    assert min(counts) == fewest
    assert (max(counts) > min(counts)) == (starts is None)


def test_one_sequence_cannot_inform_a_free_start(toy, toy_fit):
    with pytest.raises(he.ModelError, match=r"too few observations bear on initial.*bootstrap"):
        he.lr_test(toy_fit.model.replace(initial="stationary").fit(toy), toy_fit)


@pytest.mark.filterwarnings("ignore:The data do not identify")
def test_times_at_which_few_are_left_to_move_need_the_bootstrap():
    model = he.HMM(he.Categorical("y"), 2, constraints=["initial[0] = 1", "transition[1,0] = 0"])
    panel = model.at({"transition[0,1]": 0.35, "y": [[0.8, 0.2], [0.1, 0.9]]}).simulate(80, 12, seed=0)
    with pytest.raises(he.ModelError, match=r"too few observations bear on transition.*bootstrap"):
        he.lr_test(model.fit(panel), model.replace(transition="by_time").fit(panel))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boostrap": 99}, "no option 'boostrap'"),
        ({"seed": 1}, "seed= is for the refits"),
        ({"bootstrap": 9, "equality": "weighted"}, "the fit's own"),
        ({"labels": "ful"}, "Did you mean 'full'"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    with pytest.raises(he.ModelError, match=message):
        he.lr_test(refit("logit", he.Logit("y")), fitted("logit"), **options)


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
