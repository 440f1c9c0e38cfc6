"""Covariances, profiles and the bootstrap."""

import naive
import numpy as np
import pytest
from cases import CHAIN, TRUTHS, drawn, fitted, panel_of
from scipy import stats
from scipy.optimize import brentq

import hmm_engine as he
from hmm_engine.estimation.starts import as_start


def coin(heads, tails, **options):
    return he.HMM(he.Categorical("y", levels=[0, 1]), 1, **options).fit(he.Panel({"y": [1] * heads + [0] * tails}))


@pytest.mark.parametrize(("name", "penalty"), [("gaussian", 0.5), ("stationary", 0.5), ("categorical", 0)])
def test_observed_and_sandwich_covariances_match_numerical_derivatives(name, penalty):
    model, panel = TRUTHS[name].model.replace(penalty=penalty), drawn(name, [30] * 20)
    fit = model.fit(panel, start=TRUTHS[name])
    structure = fit._valued.structure
    lasts = {stop - 1: start for start, stop in structure.domain.rows}
    free = [place for place in np.flatnonzero(~structure.derived) if place not in lasts]
    steps = 2e-4 * np.eye(structure.size)[free]
    for last, start in lasts.items():
        steps[:, last] = -steps[:, start:last].sum(axis=1)

    def by_unit(step):
        params = fit.params + step
        apart = naive.penalty(model, params, panel)
        return np.array([chain.loglik() for chain in naive.chains_of(model, params, panel)]) - apart / panel.n_units

    ahead, behind, here = *(np.array([by_unit(sign * step) for step in steps]) for sign in (1, -1)), by_unit(0)
    bends = (ahead + behind - 2 * here).sum(axis=1)
    information = np.diag(-bends)
    for i, j in zip(*np.triu_indices(len(free), 1)):
        both = np.sum(by_unit(steps[i] + steps[j]) + by_unit(-steps[i] - steps[j]) - 2 * here)
        information[i, j] = information[j, i] = (bends[i] + bends[j] - both) / 2
    inverse, scores = np.linalg.inv(information), (ahead - behind) / 2
    for kind, wanted in {"observed": inverse, "sandwich": inverse @ scores @ scores.T @ inverse}.items():
        np.testing.assert_allclose(fit.cov(kind).iloc[free, free], 4e-8 * wanted, rtol=2e-3, atol=2e-6)


def test_a_proportion_has_its_textbook_error_and_intervals():
    fit = coin(3, 37)
    assert fit.se["y[0,1]"] == pytest.approx(np.sqrt(0.075 * 0.925 / 40))
    assert 0 < fit.table().loc["y[0,1]", "lower"] < 0.075 < 1.96 * fit.se["y[0,1]"]

    def excess(p):
        return 2 * (stats.binom.logpmf(3, 40, 0.075) - stats.binom.logpmf(3, 40, p)) - stats.chi2.ppf(0.9, 1)

    wanted = brentq(excess, 1e-6, 0.075), brentq(excess, 0.075, 0.9)
    np.testing.assert_allclose(fit.conf_int("y[0,1]", 0.9, "profile").iloc[0], wanted, atol=1e-6)
    curve = fit.profile("y[0,1]", values=[0.02, 0.3], level=0.9)
    np.testing.assert_allclose(curve.table["deviance"], excess(np.array([0.02, 0.3])) + stats.chi2.ppf(0.9, 1))


def test_a_parameter_on_the_boundary_has_a_profile_interval_and_no_standard_error():
    fit = coin(0, 40)
    assert fit.se.isna().all()
    assert "On the boundary, so without a standard error: y[0,0], y[0,1]" in fit.summary()
    wanted = [0, 1 - np.exp(-stats.chi2.ppf(0.95, 1) / 80)]
    np.testing.assert_allclose(fit.conf_int("y[0,1]", method="profile").iloc[0], wanted, atol=1e-6)


def test_an_active_inequality_is_a_boundary_and_a_slack_one_is_nothing():
    assert coin(10, 30, constraints=["y[0,1] <= 0.2"]).se.isna().all()
    np.testing.assert_allclose(coin(10, 30, constraints=["y[0,1] <= 0.5"]).se, coin(10, 30).se)


def test_unidentified_parameters_are_named_and_get_no_standard_error():
    panel = he.Panel.from_sequences([[0, 0]] * 40 + [[0, 1]] * 15 + [[1, 0]] * 20 + [[1, 1]] * 25)
    with pytest.warns(he.FitWarning, match=r"do not identify initial\[0\]"):
        fit = he.HMM(he.Categorical("y"), 2).fit(panel)
    assert fit.se.isna().all()
    assert "Not identified" in fit.summary()


def test_support_points_are_centred_by_the_initial_probabilities():
    fit = fitted("logit")
    table, cov = fit.table(), fit.cov()
    slopes = {"initial[0]": fit.params["y.intercept[0]"] - fit.params["y.intercept[1]"]}
    slopes |= {f"y.intercept[{i}]": fit.initial[i] for i in range(2)}
    assert table.loc[["y.alpha[0]", "y.alpha[1]"], "estimate"] @ fit.initial == pytest.approx(0, abs=1e-12)
    gradient = np.array(list(slopes.values()))
    assert table.loc["y.mu", "se"] ** 2 == pytest.approx(gradient @ cov.loc[[*slopes], [*slopes]] @ gradient, rel=1e-5)


def test_a_profile_hands_back_a_higher_maximum(toy, toy_fit):
    with pytest.warns(he.FitWarning):
        short = toy_fit.model.fit(toy, starts=1, method="em", max_iter=8)
    with pytest.warns(he.FitWarning, match="higher maximum"):
        better = short.profile("transition[0,0]").better
    assert better.loglik > short.loglik
    assert better.converged


def test_a_fixed_parameter_has_no_profile():
    with pytest.raises(he.ModelError, match="fixed"):
        coin(10, 30, constraints=["y[0,1] = 0.2"]).profile("y[0,1]")


def test_replicates_are_aligned_to_the_estimate_and_not_to_the_stable_order():
    values = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]], "y.intercept": [0, 0], "y.sd": [1, 4]}
    truth = he.HMM(he.Gaussian("y"), 2).at(values)
    fit = truth.model.fit(truth.simulate(100, 10, seed=0), start=truth)
    estimates = fit.bootstrap(40).estimates
    assert (estimates["y.sd[0]"] < estimates["y.sd[1]"]).all()
    assert 0 < (estimates["y.intercept[0]"] < estimates["y.intercept[1]"]).mean() < 1


def test_failed_replicates_are_counted():
    frame = drawn("gaussian", [6] * 30).to_frame()
    fit = he.HMM(he.Gaussian("y ~ rare"), 1).fit(panel_of(frame.assign(rare=frame["id"] == 0)))
    with pytest.warns(he.FitWarning, match="replicates failed"):
        found = fit.bootstrap(50, "unit")
    assert 5 < found.n_failed == found.estimates["y.rare"].isna().sum() < 35


@pytest.mark.parametrize(("origin", "unit"), [(2015, 1), (0, 0.01)])
def test_the_bootstrap_aligns_states_whatever_a_covariates_origin_and_unit(origin, unit):
    frame, model = drawn("gaussian", [6] * 100).to_frame(), he.HMM(he.Gaussian("y ~ x", by_state=True), 2)
    errors = [
        np.sort(model.fit(panel_of(each), starts=3).bootstrap(40, "unit").se[["y.sd[0]", "y.sd[1]"]])
        for each in (frame, frame.assign(x=origin + unit * frame["x"]))
    ]
    np.testing.assert_allclose(*errors, rtol=1e-3)


def test_the_profile_of_an_intercept_at_year_zero():
    """In a plain regression the deviance is n log(1 + z² / n)."""
    frame = drawn("gaussian", [4] * 50).to_frame()
    fit, name = he.HMM(he.Gaussian("y ~ I(t + 2010)"), 1).fit(panel_of(frame)), "y.intercept[0]"
    reach = np.sqrt(200 * np.expm1(stats.chi2.ppf(0.95, 1) / 200)) * fit.se[name]
    bounds = fit.conf_int(name, method="profile").iloc[0] - fit.params[name]
    np.testing.assert_allclose(bounds, [-reach, reach], rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e10])
def test_profiles_and_loose_inequalities_do_not_depend_on_units(unit):
    frame, names = drawn("gaussian", [6] * 50).to_frame(), ["y.sd[0]", "y.intercept[1]", "y.x"]
    model = he.HMM(he.Gaussian("y ~ x"), 2, constraints=["y.x >= 0"])
    plain, scaled = (model.fit(panel_of(frame.assign(y=each * frame["y"])), starts=3) for each in (1, unit))
    np.testing.assert_allclose(scaled.se[names] / unit, plain.se[names], rtol=1e-4, equal_nan=False)
    np.testing.assert_allclose(
        scaled.conf_int(names, method="profile") / unit, plain.conf_int(names, method="profile"), rtol=1e-4
    )


@pytest.mark.parametrize("constraint", ["initial[0] = 1", "y[0,3] = 0.3"])
def test_the_bootstrap_keeps_the_labels_of_states_that_a_constraint_names(toy, constraint):
    fit = he.HMM(he.Categorical("y"), 2, constraints=[constraint]).fit(toy)
    assert (fit.bootstrap(60).estimates["y[0,1]"] - fit.params["y[0,1]"]).abs().max() < 0.3  # the states differ by 0.67


def test_a_profile_keeps_its_labels_at_the_far_edge(toy_fit):
    deviance = toy_fit.profile("initial[0]", values=[0.999, 1]).table["deviance"]
    assert deviance[0] < deviance[1] < deviance[0] + 0.05


def test_a_separated_slope_has_a_finite_lower_profile_bound():
    x = np.arange(40)
    with pytest.warns(he.FitWarning, match="infinity"):
        fit = he.HMM(he.Logit("y ~ x"), 1).fit(he.Panel({"x": x, "y": x > 19}))
    lower = brentq(lambda slope: 2 * np.logaddexp(0, -slope * abs(x - 19.5)).sum() - stats.chi2.ppf(0.95, 1), 0.01, 9)
    assert fit.conf_int("y.x", method="profile").iloc[0].tolist() == [pytest.approx(lower, abs=1e-4), np.inf]


def test_a_profile_that_runs_into_a_collapse_warns():
    model = he.HMM(he.Gaussian("y"), 2)
    values = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]], "y.intercept": [0, 1.5], "y.sd": [1, 1]}
    fit = model.fit(model.at(values).simulate(10, 5, seed=5))
    with pytest.warns(he.FitWarning, match="collapses"):
        assert fit.conf_int(method="profile").notna().all(axis=None)


def test_a_bootstrap_does_not_start_from_coefficients_that_have_run_off():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=58), -1e-4, 1e-4]  # the narrow margin drives the slope far
    with pytest.warns(he.FitWarning, match="infinity"):
        fit = he.HMM(he.Logit("y ~ x"), 1).fit(he.Panel({"id": range(60), "x": x, "y": x > 0}, id="id"))
    start = as_start(fit._valued.problem, fit._valued.theta)[0, 0]
    assert fit.params["y.x"] > 1000 > 50 > start[-1] > 0


def test_only_coefficients_are_tested_against_zero():
    for name in ("mixed", "ordinal"):
        table = fitted(name).table()
        untested = table.index.str.match(r"initial|transition|c\[|y.sd|y.cut")
        assert (table["z"].isna() == untested).all()
        assert (table["p"].isna() == untested).all()


def test_the_bootstrap_gives_no_interval_at_an_estimated_zero():
    fit = he.HMM(he.Categorical("y", levels=range(3)), 1).fit(he.Panel({"y": [0] * 25 + [1] * 15}))
    found = fit.bootstrap(50)
    assert found.irregular == ("y[0,2]",)
    assert found.conf_int().filter(like="y[", axis=0).isna().all(axis=1).tolist() == [False, False, True]
    assert np.isnan(found.se["y[0,2]"])
    assert "profile interval: y[0,2]" in found.summary()


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_profiles_do_not_cross_a_swap_of_weakly_separated_states():
    truth = he.HMM(he.Gaussian("y"), 2, constraints=["y.sd[0] = y.sd[1]"]).at(
        CHAIN | {"y.intercept": [0, 1.3], "y.sd": [1, 1]}
    )
    for seed in range(12):
        fit = truth.model.fit(truth.simulate(10, 30, seed=seed))
        pinned = truth.model.replace(constraints=[*truth.model.constraints, "y.intercept[0] <= y.intercept[1]"])
        for value in fit.params["y.intercept[1]"] + np.array([-0.2, 0.5]):
            best = pinned.replace(constraints=[*pinned.constraints, f"y.intercept[0] = {value}"]).fit(fit.panel)
            assert fit.profile("y.intercept[0]", [value]).table["objective"][0] < best.objective + 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.bootstrap(equality="weighted"), "the fit's own"),
        (lambda fit: fit.assess(equality="weighted"), "the fit's own"),
        (lambda fit: fit.conf_int(replicates=9), "no option 'replicates'"),
        (lambda fit: fit.conf_int(method="profile", cov="sandwich"), "no option 'cov'"),
        (lambda fit: fit.profile("y[1,1]").plot(level=0.9), "takes no level"),
        (lambda fit: he.Estimator(fit.model, states=[1, 2], criterion="bic", folds=5), "belong to criterion='cv'"),
    ],
)
def test_options_that_would_do_nothing_are_refused(toy_fit, call, message):
    with pytest.raises(he.ModelError, match=message):
        call(toy_fit)


def test_a_support_point_that_a_certain_start_holds_at_zero_has_no_bootstrap_interval():
    found = TRUTHS["gaussian"].model.fit(drawn("gaussian", [200])).bootstrap(20)
    assert found.conf_int().filter(like="alpha", axis=0)["lower"].isna().sum() == 1
