"""Lassos and ridges at a given strength: what they act on, their values, and what a shrunk fit says of itself."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from cases import CHAINS, EVERY, TRUTHS, design, drawn, fitted, panel_of
from sklearn.linear_model import Lasso, PoissonRegressor

import hmm_engine as he

COLUMNS = ["married", "educ", "black", "hisp", "exper"]
SLOPES = [f"union.{name}" for name in COLUMNS]
UNION = he.HMM(he.Logit(f"union ~ {' + '.join(COLUMNS)}"), 1)


@pytest.fixture(scope="module")
def noisy():
    """Two states, in which x matters and a, b and the factor f do not."""
    frame, rng = drawn("gaussian", [6] * 150).to_frame(), np.random.default_rng(5)
    return frame.assign(a=rng.normal(5, 3, 900), b=rng.normal(size=900), f=rng.choice([*"pqr"], 900))


@pytest.fixture(scope="module")
def selected(noisy):
    return he.HMM(he.Gaussian("y ~ x + a + b + f"), 2, shrink=[he.Lasso("y", 90)]).fit(panel_of(noisy))


def wide(rows, columns):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))).add_prefix("x")
    return x, x.assign(id=np.arange(rows) // 5, y=rng.normal(x["x0"] - 2 * x["x1"]))


def test_more_covariates_than_observations():
    x, frame = wide(100, 150)
    model = he.HMM(he.Gaussian(f"y ~ {' + '.join(x)}"), 1, constraints=["y.sd[0] = 1"], shrink=[he.Lasso("y", 5)])
    fit, sds = model.fit(he.Panel(frame, id="id"), starts=1), x.std(ddof=0)
    wanted = Lasso(5 / 100, tol=1e-13, max_iter=100_000).fit(x / sds, frame["y"]).coef_ / sds
    slopes = fit.params.filter(like="y.x").to_numpy()
    np.testing.assert_allclose(slopes, wanted, atol=1e-5)
    assert (slopes != 0).tolist() == (wanted != 0).tolist()
    assert fit.n_params == 1 + (wanted != 0).sum() > 30


def test_a_ridge_on_counts():
    x, frame = wide(300, 20)
    frame["y"] = np.random.default_rng(1).poisson(np.exp(frame["y"] / 4))
    fit = he.HMM(he.Poisson(f"y ~ {' + '.join(x)}"), 1, shrink=[he.Ridge("y", 30)]).fit(he.Panel(frame, id="id"))
    peer = PoissonRegressor(alpha=2 * 30 / 300, tol=1e-12, solver="newton-cholesky").fit(x / x.std(ddof=0), frame["y"])
    np.testing.assert_allclose(fit.params.filter(like="y.x"), peer.coef_ / x.std(ddof=0), atol=1e-6)


def test_a_ridge_counts_by_the_trace_of_its_hat_matrix(union):
    fit = UNION.replace(shrink=[he.Ridge("union", 60)]).fit(union)
    x, p = union.to_frame()[COLUMNS].astype(float), fit.predict(union)["union"].to_numpy()
    x = np.c_[np.ones(len(x)), x / x.std(ddof=0)]
    information = x.T * p * (1 - p) @ x
    degrees = np.trace(np.linalg.solve(information + np.diag([0, *[120] * 5]), information))
    assert fit.n_params == pytest.approx(degrees, abs=1e-5)
    assert fit.aic == pytest.approx(2 * degrees - 2 * fit.loglik)


def test_a_strength_of_zero_is_no_term(union):
    fit = UNION.replace(shrink=[he.Lasso("union", 0), he.Ridge("union", 0)]).fit(union)
    pd.testing.assert_frame_equal(fit.table(), UNION.fit(union).table(), rtol=1e-6)


def test_units_and_origins_of_covariates_change_nothing(noisy, selected):
    moved = selected.model.fit(panel_of(noisy.assign(x=1e4 * noisy["x"] + 3e5, a=noisy["a"] / 1e6)))
    assert moved.objective == pytest.approx(selected.objective, abs=1e-7)
    assert 1e4 * moved.params["y.x"] == pytest.approx(selected.params["y.x"], abs=1e-5)


@pytest.mark.parametrize("states", [1, 2])
def test_a_covariate_given_twice_needs_a_ridge(noisy, states):
    model, panel = he.HMM(he.Gaussian("y ~ x + twin"), states), panel_of(noisy.assign(twin=noisy["x"]))
    with pytest.warns(he.FitWarning, match="slight Ridge"):
        model.replace(shrink=[he.Lasso("y", 20)]).fit(panel)
    fit = model.replace(shrink=[he.Lasso("y", 20), he.Ridge("y", 0.1)]).fit(panel)
    assert fit.params["y.x"] == pytest.approx(fit.params["y.twin"], abs=1e-4)


def test_weights_are_copies(noisy, selected):
    twice = pd.concat([noisy, noisy[noisy["id"] < 50].assign(id=lambda rows: rows["id"] + 1000)])
    weighted = panel_of(noisy.assign(w=1 + (noisy["id"] < 50)), weight="w")
    np.testing.assert_allclose(*(selected.model.fit(each).params for each in (panel_of(twice), weighted)), atol=1e-5)


def test_threads_and_batches_change_nothing(noisy, selected):
    one, three = (selected.model.fit(panel_of(noisy), threads=count) for count in (1, 3))
    assert one.params.tolist() == three.params.tolist()
    model, parts = selected.model.replace(shrink=[he.Lasso("y", 20), he.Ridge("y", 3)]), noisy["id"] % 2
    fits = model.fit_many(panel_of(noisy.assign(part=parts)), by="part")
    for part, rows in noisy.groupby(parts):
        alone = model.fit(panel_of(rows))
        pd.testing.assert_frame_equal(fits[part].table(), alone.table(), atol=1e-5)
        assert fits.table.loc[part, "bic"] == pytest.approx(alone.bic)


@pytest.mark.parametrize(
    ("on", "zeros"),
    [
        ("y", ["y.x", "y.a", "y.f[q]", "y.f[r]", "y.sd.b"]),
        ("y.sd", ["y.sd.b"]),
        ("y.f", ["y.f[q]", "y.f[r]"]),
        (["y.a", "transition[0,*].b"], ["y.a", "transition[0,1].b"]),
        ("*.b", ["y.sd.b", "transition[0,1].b", "transition[1,0].b"]),
        ("transition", ["transition[0,1].b", "transition[1,0].b"]),
        ("y.intercept[0]", ["y.intercept[0]"]),
    ],
)
def test_what_a_term_acts_on(noisy, on, zeros):
    model = he.HMM(he.Gaussian("y ~ x + a + f", sd="~ b"), 2, transition="~ b", shrink=[he.Lasso(on, 1e5)])
    fit = model.fit(panel_of(noisy), starts=2)
    assert sorted(fit.params.index[fit.params == 0]) == sorted(zeros)
    assert fit.n_params == len(fit.params) - 1 - len(zeros)


@pytest.mark.parametrize(("group", "keys"), [("term", r"\[[qr]\]"), ("states", r"\[\d\]"), ("both", r"\[.*")])
def test_groups_leave_together(noisy, group, keys):
    def split(group):
        model = he.HMM(he.Gaussian("y ~ a + b + f", by_state=True), 2)
        fits = (model.replace(shrink=[he.Lasso("y", each, group=group)]) for each in (3, 6, 12, 24))
        zeros = pd.concat(
            [each.fit(panel_of(noisy), starts=2).params.filter(regex=r"y\.[abf]") == 0 for each in fits], axis=1
        )
        assert 0 < zeros.to_numpy().mean() < 1
        return (zeros.groupby(lambda name: re.sub(keys, "", name)).nunique() > 1).any(axis=None)

    assert split(None) and not split(group)


@pytest.mark.parametrize(
    "name", [name for name in [*TRUTHS, *list(CHAINS)[:7]] if EVERY[name].params.filter(regex=r"\.x\b").size]
)
def test_every_kind_of_slope(name):
    plain = fitted(name)
    slopes = plain.params.filter(regex=r"\.x(\[|$)").index
    weak, strong, ridge = (
        plain.model.replace(shrink=[term]).fit(plain.panel, start=plain)
        for term in (he.Lasso("*.x", 0.5), he.Lasso("*.x", 1e5), he.Ridge("*.x", 2))
    )
    assert (strong.params[slopes] == 0).all() and strong.n_params == plain.n_params - len(slopes)
    assert 0 < weak.params[slopes].abs().sum() < plain.params[slopes].abs().sum()
    assert strong.n_params < ridge.n_params < plain.n_params
    assert weak.relaxed().loglik == pytest.approx(plain.loglik, abs=0.2)


def test_a_selected_fit_counts_what_it_kept_and_tests_nothing(selected):
    table = selected.table()
    assert selected.params.filter(regex=r"y\.(x|a|b|f)").ne(0).tolist() == [True, False, False, False, False]
    assert selected.n_params == 1 + 2 + 2 + 2 + 1
    assert table[["z", "p", "lower", "upper"]].isna().all(axis=None)
    assert np.isnan(selected.se["y.x"]) and selected.se["y.sd[0]"] > 0
    assert "keeps 1 of 5" in selected.summary() and "lower" not in selected.summary()
    for fit in (selected, selected.relaxed()):
        for call in (fit.conf_int, lambda fit=fit: fit.profile("y.x")):
            with pytest.raises(he.ModelError, match="lasso"):
                call()


def test_relaxed_is_the_plain_fit_of_the_kept_slopes(noisy, selected):
    relaxed, plain = selected.relaxed(), he.HMM(he.Gaussian("y ~ x"), 2).fit(panel_of(noisy))
    np.testing.assert_allclose(relaxed.params[plain.params.index], plain.params, atol=1e-5)
    assert relaxed.params["y.x"] > selected.params["y.x"] + 0.03 and relaxed.params["y.a"] == 0
    assert (relaxed.bic, relaxed.se["y.x"]) == pytest.approx((plain.bic, plain.se["y.x"]), rel=1e-4)
    assert relaxed.table()[["p", "lower"]].isna().all(axis=None)
    assert relaxed.model.fit(panel_of(noisy[300:])).table().loc["y.x", "p"] < 1e-6
    full = selected.model.replace(shrink=[]).fit(selected.panel)
    for refused in (
        relaxed.bootstrap,
        plain.relaxed,
        lambda: he.lr_test(relaxed, full),
        lambda: he.lr_test(selected, full),
    ):
        with pytest.raises(he.ModelError, match=r"(?i)lasso|penalised"):
            refused()


def test_a_bootstrap_tells_how_often_each_slope_is_kept(selected):
    found = selected.model.replace(shrink=[he.Lasso("y", 40)]).fit(selected.panel).bootstrap(60, starts=1)
    assert found.kind == "unit" and found.kept.index.tolist() == ["y.x", "y.a", "y.b", "y.f[q]", "y.f[r]"]
    assert found.kept["y.x"] == 1 and 0 < found.kept[1:].mean() < 0.6
    assert found.kept["y.a"] == (found.estimates["y.a"] != 0).mean()
    with pytest.raises(he.ModelError, match="no valid intervals"):
        found.conf_int()


def test_saved_and_pickled_fits_are_whole(selected, tmp_path):
    ridged = selected.model.replace(shrink=[he.Lasso(["y.a", "y.f"], 9, group="term"), he.Ridge("y.x", 50)])
    for fit in (selected, selected.relaxed(), ridged.fit(selected.panel)):
        fit.save(tmp_path / "fit.json")
        for copy in (he.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
            assert (copy.model, copy.summary(), copy.n_params) == (fit.model, fit.summary(), fit.n_params)
            pd.testing.assert_frame_equal(copy.table(), fit.table())
            assert copy.score(fit.panel) == pytest.approx(fit.loglik)


def separated_cases():
    frame, rng = design([8] * 60), np.random.default_rng(0)
    stays = (frame["id"] % 2).to_numpy()
    states = ((rng.random(480) < 0.3) * (1 - stays)).reshape(60, 8).cumsum(axis=1).ravel() + frame["id"] // 2
    frame = frame.assign(stays=stays, y=rng.normal(8 * (states % 2)), sign=frame["x"] > 0, state=states % 2)
    frame = frame.assign(count=rng.poisson(3 * stays), level=np.where(stays, rng.integers(3, size=480), frame["t"] % 2))
    frame = frame.assign(start=rng.normal(8 * np.where(frame["t"] == 0, stays, states % 2)))
    cases = {
        "Ridge('y'": (he.HMM(he.Logit("y ~ x"), 2, penalty=0.1), frame.assign(y=frame["sign"])),
        "Ridge('sign'": (he.HMM([he.Gaussian("y"), he.Logit("sign ~ x")], 2), frame),
        "Ridge('count'": (he.HMM(he.Poisson("count ~ stays"), 1), frame),
        "Ridge('level'": (he.HMM(he.Categorical("level ~ stays"), 1), frame),
        "Ridge('transition'": (he.HMM(he.Gaussian("y"), 2, transition="~ stays"), frame),
        "Ridge('initial'": (he.HMM(he.Gaussian("start"), 2, initial="~ stays"), frame),
        "penalty=0.01": (he.HMM([he.Gaussian("y"), he.Logit("state ~ x")], 2), frame),
        "Ridge('transition[*,*].intercept'": (he.HMM(he.Gaussian("y"), 2, transition="~ x"), frame[stays == 1]),
    }
    return [pytest.param(words, *case, id=words) for words, case in cases.items()]


@pytest.mark.parametrize(("words", "model", "frame"), separated_cases())
def test_the_advice_on_separation_cures_it(words, model, frame):
    with pytest.warns(he.FitWarning, match=re.escape(words)) as caught:
        assert model.fit(panel_of(frame)).status == "separated"
    advice = re.search(r"finite, give (.*?[]\d])\.(\s|$)", str(caught[0].message))[1].replace(" and ", ", ")
    assert model.replace(**eval(f"dict({advice})", {"Ridge": he.Ridge})).fit(panel_of(frame)).converged


@pytest.mark.parametrize(
    ("shrink", "words"),
    [
        (lambda: [he.Lasso("unoin", 1)], "Did you mean 'union'"),
        (lambda: [he.Lasso("union.age", 1)], "no block and no coefficient"),
        (lambda: [he.Lasso("transition", 1)], "which has none"),
        (lambda: [he.Ridge("transition[0,0]", 1)], "is neither"),
        (lambda: [he.Lasso("union")], "has no strength"),
        (lambda: [he.Lasso("union", 1), he.Lasso("union.educ", 2)], "Two lassos act on union.educ"),
        (lambda: [he.Lasso("union", -1)], "strength"),
        (lambda: [he.Ridge("union", np.inf)], "strength"),
        (lambda: [he.Lasso(20)], "first takes a block"),
        (lambda: [he.Lasso("union", 1, group="factor")], "'term'"),
        (lambda: "lasso", "shrink is a list"),
    ],
)
def test_bad_terms(union, shrink, words):
    with pytest.raises(he.ModelError, match=words):
        UNION.replace(states=2, shrink=shrink()).fit(union)


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("shrink", [[], [he.Ridge("union", 100)]], ids=["plain", "ridge"])
def test_a_slope_fixed_at_zero_is_as_if_left_out(union, name, shrink):
    fixed = UNION.replace(constraints=[f"union.{name} = 0"], shrink=shrink).fit(union)
    others = " + ".join(each for each in COLUMNS if each != name)
    smaller = he.HMM(he.Logit(f"union ~ {others}"), 1, shrink=shrink).fit(union)
    np.testing.assert_allclose(fixed.se[smaller.se.index], smaller.se, rtol=1e-5)
    assert fixed.n_params == pytest.approx(smaller.n_params)


@pytest.mark.parametrize("constraint", ["y.x0 + y.x1 + y.x2 + y.x3 = 0", "y.x0 + 0.5 * y.x1 = y.x2"])
def test_zeros_and_constraints_are_counted_together(constraint):
    x, frame = wide(400, 4)
    model = he.HMM(he.Gaussian(f"y ~ {' + '.join(x)}"), 1, constraints=[constraint], shrink=[he.Lasso("y", 60)])
    fit = model.fit(he.Panel(frame, id="id"))
    assert fit.n_params == fit.relaxed().n_params == 1 + fit.params.filter(like="y.x").ne(0).sum() == 3


def test_a_ridge_on_intercepts_does_not_depend_on_the_origin_of_covariates():
    frame = drawn("transition_formula", [6] * 200).to_frame()
    model = TRUTHS["transition_formula"].model.replace(shrink=[he.Ridge("transition*", 2)])
    near, far = (model.fit(panel_of(frame.assign(x=frame["x"] + shift)), starts=3) for shift in (0, 2000))
    for name in ("objective", "n_params"):
        assert getattr(far, name) == pytest.approx(getattr(near, name), abs=1e-4)
    assert far.params["transition[0,1].x"] == pytest.approx(near.params["transition[0,1].x"], abs=1e-4)


def test_no_bootstrap_interval_repeats_the_bias_of_a_ridge(union):
    fit = UNION.replace(shrink=[he.Ridge("union.black", 100), he.Ridge("union.educ", 0.1)]).fit(union)
    found = fit.bootstrap(20, starts=1)
    assert found.biased == ("union.black",) and "use a Wald interval: union.black" in found.summary()
    assert found.conf_int()["lower"][SLOPES].isna().tolist() == [name == "black" for name in COLUMNS]


def test_a_loaded_relaxed_fit_stays_selected_on_its_own_data(noisy, selected, tmp_path):
    selected.relaxed().save(tmp_path / "fit.json")
    loaded = he.load(tmp_path / "fit.json")
    same, other = (loaded.model.fit(panel_of(rows), start=loaded).table()["p"] for rows in (noisy, noisy[300:]))
    assert same.isna().all() and other["y.x"] < 1e-6
