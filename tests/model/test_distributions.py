"""What is particular to each family: its extremes, its limits, its support and its degenerate maxima."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, drawn, panel_of
from scipy import stats
from scipy.special import expit

import hmm_engine as he

STATES = np.arange(1000) // 25 % 2

# A family, the values of one state, and the same distribution in SciPy.
LAWS = [
    *((he.Gamma("y"), {"y.intercept": 1, "y.shape": a}, stats.gamma(a, scale=np.e / a)) for a in (0.05, 1, 12, 1e4)),
    *((he.LogNormal("y"), {"y.intercept": -20, "y.sd": s}, stats.lognorm(s, scale=np.exp(-20))) for s in (0.01, 5)),
    *(
        (he.Beta("y"), {"y.intercept": eta, "y.precision": p}, stats.beta(p * expit(eta), p * expit(-eta)))
        for eta, p in ((0, 2), (-3, 3), (2, 1e4), (-12, 1e6))
    ),
    *((he.VonMises("y"), {"y.intercept": 0, "y.concentration": c}, stats.vonmises(c)) for c in (1e-9, 1, 21, 1e7)),
    *(
        (he.Binomial("y", trials=n), {"y.intercept": eta}, stats.binom(n, expit(eta)))
        for eta, n in ((-0.3, 1), (-9, 50), (-0.5, 3000))
    ),
    *(
        (he.NegativeBinomial("y"), {"y.intercept": np.log(m), "y.size": r}, stats.nbinom(r, r / (r + m)))
        for m, r in ((2, 0.01), (3, 2), (500, 0.7), (5000, 1e4))
    ),
    *((he.Poisson("y"), {"y.intercept": np.log(m)}, stats.poisson(m)) for m in (0.1, 99, 101)),
]


@pytest.mark.parametrize(("family", "values", "law"), LAWS, ids=lambda each: str(each)[:45] * isinstance(each, dict))
def test_draws_invert_scipys_distribution_and_score_its_density(family, values, law):
    given = he.HMM(family, 1).at({name: [value] for name, value in values.items()})
    panel, shares = given.simulate(1, 300, seed=0), np.random.default_rng(0).random((2, 300))[1]
    y = panel.to_frame()["y"].to_numpy()
    if hasattr(law, "pmf"):
        np.testing.assert_array_equal(y, law.ppf(shares))
    else:
        np.testing.assert_allclose(law.cdf(y), shares, atol=1e-9)
    assert given.score(panel) == pytest.approx((law.logpmf if hasattr(law, "pmf") else law.logpdf)(y).sum(), rel=1e-9)


def test_successes_are_drawn_where_they_are_the_commoner():
    given = he.HMM(he.Binomial("y", trials="n"), 1).at({"y.intercept": [2.0]})
    trials = np.tile([0, 1, 30, 5000], 50)
    y = given.simulate(like=he.Panel({"n": trials}), seed=0).to_frame()["y"]
    np.testing.assert_array_equal(y, stats.binom(trials, expit(2)).ppf(np.random.default_rng(0).random((2, 200))[1]))
    np.testing.assert_allclose(given.predict(he.Panel({"n": trials, "y": y}))["y"], trials * expit(2))


def test_vast_shapes_lose_no_digits():
    counts = he.Panel({"y": [0, 3, 40]})
    vast = he.HMM(he.NegativeBinomial("y"), 1).at({"y.intercept": [2], "y.size": [1e13]})
    assert vast.score(counts) == pytest.approx(stats.poisson(np.exp(2)).logpmf([0, 3, 40]).sum(), abs=1e-9)
    narrow = he.HMM(he.Gamma("y"), 1).at({"y.intercept": [0], "y.shape": [2.0**60]})
    assert narrow.score(he.Panel({"y": [1 + 2.0**-30]})) == pytest.approx(stats.norm(0, 2.0**-30).logpdf(2.0**-30))


@pytest.mark.parametrize(
    ("family", "y", "words"),
    [
        (he.Gamma("y"), 0, "0 at unit 7, time 1.*give zero=True"),
        (he.LogNormal("y", zero=True), -2, "-2 at unit 7, time 1.*positive"),
        (he.Beta("y", zero=True), 1, "1 at unit 7, time 1.*complement"),
        (he.VonMises("y"), 90, "90 at unit 7, time 1.*radians"),
        (he.Binomial("y", trials=3), 4, "4 at unit 7, time 1.*its 3 trials"),
        (he.Binomial("y", trials="I(t / 2)"), 0, "trials of 'y' are 0.5 at unit 7, time 1"),
        (he.NegativeBinomial("y"), 0.5, "0.5 at unit 7, time 1.*not a count"),
    ],
)
def test_a_value_outside_the_support_is_named_with_the_way_out(family, y, words):
    with pytest.raises(he.DataError, match=words):
        he.HMM(family, 1).fit(panel_of(pd.DataFrame({"id": 7, "t": [0, 1], "y": [np.nan, y]})))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: he.Binomial("y"), "needs trials="),
        (lambda: he.Binomial("y", trials=2.5), "whole number"),
        (lambda: he.Gamma("y", zero=0.2), "True, False or a formula"),
        (lambda: he.Logit([]), "or a list of them"),
        (lambda: he.HMM(he.Logit(["a", "a ~ x"]), 2), "modelled twice"),
        (lambda: he.Gaussian("y ~ x", sd="~ z", by_state=["sd.x"]), "not in the formula"),
    ],
)
def test_bad_arguments_are_named(make, words):
    with pytest.raises(he.ModelError, match=words):
        make()


def test_a_list_of_columns_is_a_family_for_each(tmp_path):
    rng = np.random.default_rng(0)
    panel = he.Panel({name: (rng.random(1000) < 0.2 + 0.6 * STATES) * 1 for name in "abc"})
    together, apart = (he.HMM(each, 2).fit(panel) for each in (he.Logit(list("abc")), list(map(he.Logit, "abc"))))
    pd.testing.assert_frame_equal(together.table(), apart.table())
    together.save(tmp_path / "fit.json")
    assert he.load(tmp_path / "fit.json").model == together.model


@pytest.mark.parametrize(
    ("by_state", "own"), [(True, ["y.x", "y.sd.x", "y.sd.g"]), (["x"], ["y.x", "y.sd.x"]), (["sd.x"], ["y.sd.x"])]
)
def test_any_parameters_slopes_can_differ_by_state(by_state, own):
    fit = he.HMM(he.Gaussian("y ~ x", sd="~ x + g", by_state=by_state), 2).fit(drawn("sd_formula", [6] * 100))
    assert [name for name in ("y.x", "y.sd.x", "y.sd.g") if f"{name}[1]" in fit.params] == own
    assert fit.model.at(fit.params).score(fit.panel) == pytest.approx(fit.loglik)


@pytest.fixture(scope="module")
def steps():
    """Zeros in the lower state alone."""
    rng = np.random.default_rng(0)
    return he.Panel({"y": np.where(STATES, rng.gamma(9, 1, 1000), rng.gamma(2, 0.2, 1000) * (rng.random(1000) > 0.3))})


def test_a_state_without_zeros_is_on_the_boundary(steps):
    model = he.HMM(he.Gamma("y", zero=True), 2)
    fit, held = model.fit(steps), model.replace(constraints=["y.zero[1] = 0"]).fit(steps)
    assert (fit.status, fit.params["y.zero[1]"], fit.n_params - held.n_params) == ("converged", 0, 1)
    pd.testing.assert_series_equal(fit.se, held.se, rtol=1e-4)
    assert "y.zero[1]" in fit.bootstrap(5, starts=1).irregular
    lower, upper = fit.conf_int("y.zero[1]", method="profile").iloc[0]
    assert (lower, upper) == (0, pytest.approx(1.92 / 500, rel=0.2))
    with pytest.raises(he.ModelError, match="boundary"):
        he.lr_test(held, fit)


@pytest.mark.parametrize("start", [0, 1e-12, 1])
def test_a_mass_that_starts_at_an_end_leaves_it(start):
    fit = TRUTHS["zero_counts"].model.fit(drawn("zero_counts", [6] * 100))
    again = fit.model.fit(fit.panel, start=fit.at({"y.zero[1]": start}))
    assert again.loglik == pytest.approx(fit.loglik, abs=1e-6)


def test_zeros_that_constraints_forbid_are_impossible(steps):
    with pytest.raises(he.DataError, match="impossible"):
        he.HMM(he.Gamma("y", zero=True), 2, constraints=["y.zero[*] = 0"]).fit(steps)


def test_a_mass_at_zero_is_not_compared_with_a_density_there(steps):
    with pytest.raises(he.ModelError, match="a density and another a probability"):
        he.compare([he.HMM(family, 1).fit(steps) for family in (he.Gamma("y", zero=True), he.Gaussian("y"))])


def test_a_first_zero_in_held_out_data_costs_a_finite_amount():
    y = np.r_[0, np.random.default_rng(0).gamma(2, size=199)]
    found = he.cross_validate(
        he.HMM(he.Gamma("y", zero=True), 1), he.Panel({"id": np.arange(200) // 5, "y": y}, id="id")
    )
    assert (found.table.loc[0, "impossible"], np.isfinite(found.table.loc[0, "score"])) == (1, True)


@pytest.mark.parametrize(
    "family", [he.NegativeBinomial("y"), he.Poisson("y", zero=True), he.NegativeBinomial("y", zero=True)]
)
def test_counts_that_vary_less_than_a_poissons_end_at_that_limit(family):
    panel = he.Panel({"y": 1 + np.random.default_rng(0).binomial(20, 0.15 + 0.6 * STATES)})
    plain, fit = (he.HMM(each, 2).fit(panel) for each in (he.Poisson("y"), family))
    assert (fit.status, fit.loglik) == ("converged", pytest.approx(plain.loglik, abs=1e-5))
    pd.testing.assert_series_equal(fit.se.dropna(), plain.se.dropna(), rtol=1e-3)
    with pytest.raises(he.ModelError, match="boundary"):
        he.lr_test(plain, fit)


@pytest.mark.parametrize("family", [he.Gamma, he.LogNormal])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_a_positive_response_moves_only_its_intercepts(steps, family, unit):
    model = he.HMM(family("y", zero=True), 2, penalty=0.5)
    plain, scaled = model.fit(steps), model.fit(he.Panel({"y": unit * steps.to_frame()["y"]}))
    wanted = plain.params + np.log(unit) * plain.params.index.str.contains("intercept")
    pd.testing.assert_series_equal(scaled.params, wanted, atol=1e-5)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize(
    ("family", "link"), [(he.Gamma, np.exp), (he.LogNormal, np.exp), (he.Beta, expit), (he.VonMises, lambda z: z)]
)
def test_a_state_on_two_values_that_happen_to_agree_is_passed_over(family, link):
    z = np.r_[np.random.default_rng(1).normal(0, 0.5, 60), 1.2, 1.2005]
    model, panel = he.HMM(family("y"), 2), he.Panel({"y": link(z)})
    regular = model.fit(panel)
    width = regular.params.index[-1]
    spike = CHAIN | {"y.intercept": [0, 1.2002], width[:-3]: [0.5, 1e-3] if "sd" in width else [4, 1e6]}
    both = model.fit(panel, start=[spike, regular])
    assert model.fit(panel, start=spike).loglik > regular.loglik + 1
    assert (both.starts["status"][0], both.loglik) == ("spike", pytest.approx(regular.loglik))


def test_a_heap_that_every_start_collapses_onto_is_named():
    y = np.ceil(np.random.default_rng(0).gamma(2, 0.2 + 2 * STATES))
    with pytest.raises(he.DataError, match=r"exactly 1\. .*y\.shape\[\*\] <= "):
        he.HMM(he.Gamma("y"), 2).fit(he.Panel({"y": y}), starts=5)


def test_levels_with_covariates():
    frame = drawn("multinomial", [6] * 300).to_frame()
    panel = panel_of(frame.assign(y=np.array(list("abc"))[frame["y"].astype(int)]))
    fit = he.HMM(he.Categorical("y ~ x"), 2).fit(panel)
    for values in (fit.params, fit.params.to_dict()):  # the names do not show the first level
        pd.testing.assert_frame_equal(fit.model.at(values).predict(panel), fit.predict(panel))
    assert he.lr_test(he.HMM(he.Categorical("y"), 2).fit(panel), fit).df == 2
    orders = (he.HMM(he.Categorical("y ~ x", levels=list(each)), 2, penalty=3).fit(panel) for each in ("abc", "cab"))
    assert next(orders).objective == pytest.approx(next(orders).objective)


def test_a_model_compiles_only_its_own_families():
    code = """
import gc, hmm_engine as he, hmm_kernels.runtime as runtime
he.HMM(he.Gamma("rate"), 2).fit(he.datasets.fedfunds(), starts=1)
print(*{each.__module__ for each in gc.get_objects() if type(each) is runtime.Kernel and "_address" in vars(each)})
"""
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[2] for name in modules if ".families." in name} == {
        "gamma",
        "general",
        "regression",
        "table",
    }


def test_vast_counts_lose_no_digits():
    mean, y = 1e13, np.array([0.4e13, 1e13, 2.5e13])
    given = he.HMM(he.NegativeBinomial("y"), 1).at({"y.intercept": [np.log(mean)], "y.size": [5]})
    assert given.score(he.Panel({"y": y})) == pytest.approx(stats.gamma(5, scale=mean / 5).logpdf(y).sum(), abs=1e-9)


def test_the_profile_of_a_large_shape_is_the_likelihoods():
    y = np.random.default_rng(0).gamma(1500, 1 / 1500, 60)
    fit = he.HMM(he.Gamma("y"), 1).fit(he.Panel({"y": y}))
    for shape in fit.conf_int("y.shape[0]", method="profile").iloc[0]:
        held = stats.gamma(shape, scale=y.mean() / shape).logpdf(y).sum()
        assert 2 * (fit.loglik - held) == pytest.approx(stats.chi2(1).ppf(0.95), abs=1e-3)


def test_a_lone_value_among_zeros_is_named():
    with pytest.raises(he.DataError, match="exactly 7"):
        he.HMM(he.Gamma("y", zero=True), 2).fit(he.Panel({"y": 7.0 * (np.arange(600) == 5)}))


def test_unknown_trials_beside_a_missing_response_are_passed_over():
    panel = he.Panel({"y": [1, np.nan, 3, 2], "n": [4, np.nan, 5, 5], "x": [0, np.nan, 1, 3]})
    predicted = he.HMM(he.Binomial("y ~ x", trials="n"), 1).fit(panel).predict(panel)["y"]
    assert predicted.isna().tolist() == [False, True, False, False]
