"""The family contract: Student's t, and a family that a user adds."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, design, panel_of
from scipy import stats

import hmm_engine as he
from hmm_kernels.runtime import LaneRow, Lanes, exp, kernel, log

T, NORMAL = he.HMM(he.StudentT("y"), 2), he.HMM(he.Gaussian("y"), 2)
HEAVY = CHAIN | {"y.intercept": [0, 4], "y.scale": [1, 0.7], "y.df": [4, 8]}
EULER = 1 - np.euler_gamma


@pytest.fixture(scope="module")
def light():
    """Tails that are lighter than normal in both states."""
    rng = np.random.default_rng(0)
    frame = NORMAL.at(CHAIN | {"y.intercept": [0, 5], "y.sd": [1, 1]}).simulate(100, 20, seed=1).to_frame()
    return panel_of(frame.assign(y=5 * frame["state"] + rng.uniform(-1, 1, 2000), x=rng.normal(size=2000)))


@pytest.mark.parametrize("df", [1e-3, 0.5, 1, 2.5, 39, 41, 1e3, 1e5, 1e8, 1e13])
def test_the_t_density_is_scipys(df):
    y = np.array([-1e6, -30, -1, 0.3, 0.3001, 2, 7])
    given = he.HMM(he.StudentT("y"), 1).at({"y.intercept": [0.3], "y.scale": [2], "y.df": [df]})
    scores = [given.score(he.Panel({"y": [value]})) for value in y]
    np.testing.assert_allclose(scores, stats.t.logpdf(y, df, 0.3, 2), rtol=1e-9)


def test_one_t_state_is_scipys_fit():
    y = stats.t(3, 2, 5).rvs(500, random_state=0)
    fit = he.HMM(he.StudentT("y"), 1).fit(he.Panel({"y": y}))
    np.testing.assert_allclose(fit.params[["y.df[0]", "y.intercept[0]", "y.scale[0]"]], stats.t.fit(y), rtol=1e-4)


@pytest.mark.parametrize("constraints", [[], ["y.df[0] = y.df[1]"], ["y.df[*] >= 2"]])
def test_normal_tails_are_a_boundary_and_not_a_failure(light, constraints):
    fit, normal = T.replace(constraints=constraints).fit(light), NORMAL.fit(light)
    assert fit.converged
    assert fit.loglik == pytest.approx(normal.loglik, abs=1e-5)
    assert fit.se[fit.se.isna()].index.tolist() == ["y.df[0]", "y.df[1]"]
    np.testing.assert_allclose(fit.se.dropna(), normal.se, rtol=1e-3)


def test_covariates_of_the_df_stop_at_the_normal_likelihood(light):
    fit = he.HMM(he.StudentT("y", df="~ x"), 2).fit(light)
    assert fit.converged
    assert fit.loglik == pytest.approx(NORMAL.fit(light).loglik, abs=1e-4)


@pytest.mark.parametrize("intercept", [-1e4, 1e4])
def test_a_df_beyond_the_range_of_floats_is_at_its_limit(intercept):
    given = he.HMM(he.StudentT("y", df="~ x"), 1).at(
        {"y.intercept": [0], "y.scale": [1], "y.df.intercept": [intercept], "y.df.x": 0}
    )
    score = given.score(he.Panel({"y": [1.0, 2.0], "x": [0, 1]}))
    assert score < -200 if intercept < 0 else score == pytest.approx(stats.norm.logpdf([1, 2]).sum())


@pytest.mark.parametrize("constraints", [[], ["y.df[0] = y.df[1]"], ["y.df[*] >= 2"]])
def test_a_start_at_the_limit_comes_back(constraints):
    model, panel = T.replace(constraints=constraints), T.at(HEAVY).simulate(100, 20, seed=1)
    from_afar = model.fit(panel, start=HEAVY | {"y.df": [1e13, 1e13]})
    assert from_afar.loglik == pytest.approx(model.fit(panel).loglik, abs=1e-6)


def test_the_df_has_no_unit():
    frame = T.at(HEAVY).simulate(100, 20, seed=1).to_frame()
    plain, scaled = (T.fit(panel_of(frame.assign(y=frame["y"] * unit))).params for unit in (1, 1000))
    np.testing.assert_allclose(scaled / plain, [1] * 6 + [1000] * 4 + [1] * 2, rtol=1e-4)


@kernel
def density(y: Lanes, parameters: LaneRow, score: LaneRow, information: LaneRow, kept: LaneRow) -> Lanes:
    scale, shape = parameters[0], parameters[1]
    ratio = log(y / scale)
    power = exp(shape * ratio)
    score[0], score[1] = shape * (power - 1.0) / scale, 1.0 / shape + ratio * (1.0 - power)
    information[0], information[1] = shape * shape / (scale * scale), -EULER / scale
    information[2] = (EULER * EULER + math.pi**2 / 6) / (shape * shape)
    return log(shape / y) + shape * ratio - power


@dataclass(frozen=True, repr=False)
class Weibull(he.Regression):
    _: KW_ONLY
    shape: str | None = None
    parameters = (he.Parameter("scale", "positive", reach=2.0), he.Parameter("shape", "positive", reach=1.0))
    kernels = __name__

    def admits(self, y):
        return y > 0

    def distribution(self, scale, shape):
        return stats.weibull_min(shape, scale=scale)

    def starts(self, shares, spread, marginal):
        return marginal.quantiles(shares), spread


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (Weibull("y ~ x"), {"y.shape": [1.5, 4]}),
        (Weibull("y ~ x", shape="~ g"), {"y.shape.intercept": [0.4, 1.2], "y.shape.g": 0.3}),
        (Weibull("y ~ x + log(lag(y, fill=1))"), {"y.shape": [1.5, 4], "y.log(lag(y))": 0.2}),
    ],
)
def test_a_users_family_with_a_shape_by_state_works_throughout(family, values):
    model = he.HMM(family, 2)
    truth = model.at(CHAIN | {"y.intercept": [0, 1.5], "y.x": 0.3} | values)
    panel = truth.simulate(like=panel_of(design([8] * 300)), seed=0)
    fit = model.fit(panel)
    assert ((fit.params - truth.params) / fit.se).abs().max() < 3.5
    assert 0.8 < (fit.bootstrap(40, starts=1).se / fit.se).median() < 1.25
    assert fit.predict(panel)["y"].mean() == pytest.approx(panel.to_frame()["y"].mean(), rel=0.05)
    pd.testing.assert_series_equal(model.fit_many([panel, panel])[1].params, fit.params)


def test_a_value_that_a_family_does_not_admit_is_named():
    with pytest.raises(he.DataError, match=r"-1.*unit 0"):
        he.HMM(Weibull("y"), 1).fit(panel_of(design([3]).assign(y=[1, -1, 2.0])))


@pytest.mark.parametrize("method", ["auto", "em"])
def test_a_rounded_t_keeps_its_scale_at_half_a_step_from_every_start(method):
    y = np.round(2 * (np.arange(500) // 50 % 2) + 0.45 * np.random.default_rng(1).standard_t(4, 500))
    with pytest.warns(he.FitWarning, match="half a step"):
        fit = T.fit(he.Panel({"y": y}), starts=200 if method == "auto" else 5, method=method)
    bounded = T.replace(constraints=["y.scale[*] >= 0.5"]).fit(fit.panel)
    assert fit.converged
    assert fit.loglik == pytest.approx(bounded.loglik, abs=1e-3)


def test_without_a_mean_the_location_is_predicted():
    given = T.at(HEAVY | {"y.df": [0.9, 1]})
    np.testing.assert_allclose(given.fitted(given.simulate(1, 3, seed=0)), [[0, 4]] * 3, atol=1e-12)


def test_a_spread_that_explodes_with_its_lag_is_not_forecast():
    model = he.HMM(he.StudentT("y ~ lag(y, fill=0)", scale="~ lag(y, fill=0)"), 1)
    values = {"y.intercept": [0], "y.lag(y)": 0.9, "y.scale.intercept": [0], "y.scale.lag(y)": 0.2, "y.df": [3]}
    given, panel = model.at(values), he.Panel({"y": [0.0, 1.0]})
    np.testing.assert_allclose(given.forecast(panel, 2)["y"], [0.9, 0.81], rtol=1e-6)
    with pytest.raises(he.ModelError, match="no mean 3 steps"):
        given.forecast(panel, 3)


def test_inference_on_a_df_that_may_be_infinite(light):
    fit = he.HMM(he.StudentT("y"), 1).fit(he.Panel({"y": np.random.default_rng(0).normal(size=500)}))
    profile, resampled = fit.profile("y.df[0]"), fit.bootstrap(60, starts=1)
    assert 0 < profile.table["value"].min() < profile.lower < profile.table["value"].iloc[4]
    assert resampled.se.isna()["y.df[0]"]
    assert resampled.conf_int().loc["y.df[0]"].tolist() == [pytest.approx(profile.lower, rel=0.4), np.inf]
    with pytest.raises(he.ModelError, match="not chi-squared"):
        he.lr_test(T.replace(constraints=["y.df[0] = y.df[1]"]).fit(light), T.fit(light))


def test_the_gaussian_is_tested_against_the_t_by_the_bootstrap():
    panel = T.at(HEAVY).simulate(50, 20, seed=1)
    fits = NORMAL.fit(panel), T.fit(panel)
    with pytest.raises(he.ModelError, match="boundary"):
        he.lr_test(*fits)
    assert he.lr_test(*fits, bootstrap=19, starts=1).p_value == 0.05


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("score[0], information[0] = 2.0 * (y - m) / (m * m), 1.0 / (m * m)", "score of Mine for mean"),
        ("score[0], information[0] = (y - m) / (m * m), 0.0 * m", "no information for mean"),
    ],
)
def test_a_wrong_kernel_is_caught(body, words, tmp_path, monkeypatch):
    name = f"mine_{len(body)}"
    (tmp_path / f"{name}.py").write_text(
        "from hmm_kernels.runtime import LaneRow as R, Lanes, kernel, log\n@kernel\n"
        "def density(y: Lanes, parameters: R, score: R, information: R, kept: R) -> Lanes:\n"
        f"    m = parameters[0]\n    {body}\n    return -log(m) - y / m\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    class Mine(he.Regression):
        parameters, kernels = (he.Parameter("mean", "positive"),), name

        def starts(self, shares, spread, marginal):
            return [marginal.quantiles(shares)]

    with pytest.raises(he.ModelError, match=words):
        he.HMM(Mine("y"), 2).fit(he.Panel({"y": np.random.default_rng(0).exponential(size=100)}))
