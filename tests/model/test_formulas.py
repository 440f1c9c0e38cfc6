import formulaic
import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, drawn, panel_of
from hypothesis import given
from hypothesis import strategies as st

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.model.formulas.design import Design
from hmm_engine.model.formulas.source import Source
from hmm_engine.model.formulas.syntax import parse


@pytest.fixture(scope="module")
def frame():
    frame = drawn("gaussian", [6] * 50).to_frame()
    return frame.assign(f=np.array(["low", "mid", "top"])[frame["id"] % 3], **{"body mass": frame["exposure"]})


def regression(formula, frame, **options):
    return he.HMM(he.Gaussian(formula, **options), 1).fit(panel_of(frame))


@pytest.mark.parametrize(
    "terms",
    ["x * f", "f:x", "(x + g + exposure)**2", "C(t) + I(x**2)", "log(exposure) + `body mass`", "scale(x) + center(g)",
     "poly(x, 3)", "bs(x, df=5)", "f / x", "I(x > 0) + I(f == 'mid')"],
)  # fmt: skip
def test_one_gaussian_state_is_least_squares_on_formulaics_matrix(frame, terms):
    matrix = formulaic.model_matrix(terms, frame).to_numpy(float)
    fit = regression(f"y ~ {terms}", frame)
    np.testing.assert_allclose(
        fit.fitted(fit.panel)[0], matrix @ np.linalg.lstsq(matrix, frame["y"], rcond=None)[0], atol=1e-6
    )
    assert fit.n_params == matrix.shape[1] + 1


@pytest.mark.parametrize("terms", ["scale(x) + f", "poly(x, 2)", "bs(x, df=4)", "cr(x, df=3)", "C(g) * f"])
def test_what_a_formula_learnt_is_kept_for_new_data_and_in_a_file(frame, terms, tmp_path):
    fit = regression(f"y ~ {terms}", frame)
    fit.save(tmp_path / "fit.json")
    for each in (fit, he.load(tmp_path / "fit.json")):
        pd.testing.assert_frame_equal(each.fitted(panel_of(frame[-6:])), fit.fitted(fit.panel)[-6:])


def test_levels_are_named_and_the_reference_can_be_chosen(frame):
    assert {"y.f[mid]", "y.f[top]"} <= set(regression("y ~ f", frame).params.index)
    fit = regression("y ~ f", frame, reference={"f": "top"})
    assert {"y.f[low]", "y.f[mid]"} <= set(fit.params.index)
    assert fit.model.at(fit.params).score(fit.panel) == pytest.approx(fit.loglik)


def test_a_lag_is_the_previous_occasion_and_not_the_previous_row(frame):
    gappy = frame[frame["t"] != 2]
    fit = regression("y ~ lag(y)", gappy)
    pairs = gappy.merge(gappy.assign(t=gappy["t"] + 1), on=["id", "t"], suffixes=("", "_before"))
    assert fit.n_obs == len(pairs) == 150
    assert fit.params["y.lag(y)"] == pytest.approx(np.polyfit(pairs["y_before"], pairs["y"], 1)[0])


def test_a_filled_lag_is_a_ready_made_column():
    panel = he.datasets.moderate()
    own, ready = (he.HMM(he.Logit(f"y ~ x1 + {lag}"), 2).fit(panel, starts=2) for lag in ("lag(y, fill=0)", "y_prev"))
    np.testing.assert_allclose(own.params, ready.params)


def test_a_missing_covariate_costs_its_response_and_stops_the_chain(frame):
    holed = frame.assign(x=frame["x"].where(frame.index != 8))
    with pytest.warns(he.FitWarning, match="1 response is left out"):
        assert regression("y ~ x", holed).n_obs == 299
    with pytest.raises(he.DataError, match=r"need x, which is missing at .*1.*2"):
        he.HMM(he.Gaussian("y"), 2, transition="~ x").fit(panel_of(holed))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ 0 + x", "intercept"),
        ("y ~ x | g", "no meaning"),
        ("y ~ y", r"lag\(y\)"),
        ("y ~ lag(x, 0)", "fill="),
        ("y ~ lag(x, 1001)", "1 to 1,000 occasions"),
        ("y ~ lag(x, 2, 0)", "a number of occasions and fill="),
        ("y ~ x +", "cannot be read"),
        ("log(y) ~ x", "must be a column"),
        ("y ~ open('made.txt', 'w')", "not allowed"),
        ("y ~ I(x.__class__())", "not allowed"),
        ("y ~ {[x for x in 'a']}", "only columns"),
    ],
)
def test_formulas_that_mislead_or_run_code_are_refused(formula, message):
    with pytest.raises(he.ModelError, match=message):
        he.HMM(he.Gaussian(formula), 2)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ exposur", "Did you mean 'exposure'"),
        ("y ~ x + g + I(x - g)", "x, g, I.* are collinear"),
        ("y ~ log(x)", r"log\(x\) is not a finite number at"),
        ("f ~ x", "needs numbers"),
    ],
)
def test_columns_that_do_not_serve_are_named(frame, formula, message):
    with pytest.raises(he.DataError, match=message):
        regression(formula, frame)


def test_an_unseen_level_is_named_with_its_place(frame):
    with pytest.raises(he.DataError, match=r"'new'.* 49"):
        regression("y ~ f", frame).score(panel_of(frame.assign(f=frame["f"].where(frame["id"] < 49, "new"))))


def test_values_by_name_imply_a_factors_levels(frame):
    given = he.HMM(he.Gaussian("y ~ f"), 2).at(
        CHAIN | {"y.intercept": [0, 1], "y.sd": [1, 1], "y.f[mid]": 2, "y.f[top]": 5}
    )
    assert given.fitted(panel_of(frame))[0].groupby(level=0).first()[:3].tolist() == [0, 2, 5]


@pytest.fixture(scope="module")
def crossed():
    rng = np.random.default_rng(0)
    factors = {name: rng.choice(list(levels), 900) for name, levels in {"a": "pqr", "b": "uv", "c": "klm"}.items()}
    return pd.DataFrame(factors | dict(zip("xzy", rng.normal(size=(3, 900)))))


def columns_of(terms, frame):
    return Design(terms).build(Source(data_of(he.Panel(frame)), {}))[1].T


@given(
    terms=st.lists(st.lists(st.sampled_from([*"abcx", "poly(z, 2)"]), min_size=1, unique=True), min_size=1, max_size=5)
)
def test_the_columns_are_a_basis_of_formulaics_span(crossed, terms):
    terms = " + ".join(map(":".join, terms))
    ours, theirs = (
        np.c_[np.ones(900), columns_of(terms, crossed)],
        formulaic.model_matrix(terms, crossed).to_numpy(float),
    )
    assert ours.shape[1] == np.linalg.matrix_rank(ours) == np.linalg.matrix_rank(theirs)
    assert np.linalg.matrix_rank(np.c_[ours, theirs]) == ours.shape[1]


@pytest.mark.parametrize(
    ("terms", "dropped"),
    [
        ("a:b", "y.a[p]:b[u]"),
        ("a:x + b:x", "y.b[u]:x"),
        ("b:x + a:x", "y.a[p]:x"),
        ("a:c + b", "y.a[p]:c[k]"),
        ("a:x + a", "y.a[p]"),
    ],
)
def test_a_column_that_the_others_span_is_the_reference(crossed, terms, dropped):
    fit = he.HMM(he.Gaussian(f"y ~ {terms}"), 1).fit(he.Panel(crossed))
    assert dropped not in fit.params
    assert fit.model.at(fit.params).score(fit.panel) == pytest.approx(fit.loglik)


@pytest.mark.parametrize("terms", ["(c + a + x + b)**3", "(a:b + x + a)^2", "a * b * x - a:b", "(a + b):(x + z)"])
def test_terms_come_as_formulaic_gives_them(terms):
    formula = parse(terms)
    assert [*map(formula.term_name, formula.terms)] == [*map(str, formulaic.Formula(terms, _ordering="none"))][1:]


def test_formulas_that_would_expand_for_ever():
    assert (
        len(parse(f"({' + '.join('abcdefgh')})**8").terms)
        == len(parse(f"({' + '.join('abcdefgh')})**999").terms)
        == 255
    )
    for terms in (" * ".join(f"x{n}" for n in range(25)), f"({' + '.join(f'x{n}' for n in range(30))})**9"):
        with pytest.raises(he.ModelError, match="1,000 terms"):
            he.HMM(he.Gaussian(f"y ~ {terms}"), 2)


def test_knots_in_any_order(crossed):
    wanted = formulaic.model_matrix("0 + bs(x, knots=[-1, 0, 1])", crossed)
    np.testing.assert_allclose(columns_of("bs(x, knots=[1, -1, 0])", crossed), wanted)
    with pytest.raises(he.DataError, match="knot 9 is not inside"):
        columns_of("bs(x, knots=[0, 9])", crossed)


@pytest.mark.parametrize(("low", "high"), [(None, 0), (0, None), (-0.3, 0.3)])
@pytest.mark.parametrize("df", [4, 7])
def test_a_spline_of_a_covariate_with_a_ceiling_or_a_floor(crossed, low, high, df):
    frame = crossed.assign(x=crossed["x"].clip(low, high))
    fit = he.HMM(he.Gaussian(f"y ~ bs(x, df={df})"), 1).fit(
        he.Panel(frame.assign(y=frame["x"] ** 3 + 1e-4 * frame["y"]))
    )
    np.testing.assert_allclose(fit.fitted(fit.panel)[0], frame["x"] ** 3, atol=1e-3)


def test_pi_is_the_number_unless_the_fitted_data_had_such_a_column(crossed, tmp_path):
    model, priced = he.HMM(he.Gaussian("y ~ I(pi * x)"), 1), he.Panel(crossed.assign(pi=crossed["z"]))
    np.testing.assert_allclose(columns_of("I(pi * x)", crossed)[:, 0], np.pi * crossed["x"])
    np.testing.assert_allclose(columns_of("I(pi * x)", priced.to_frame())[:, 0], crossed["z"] * crossed["x"])
    np.testing.assert_allclose(columns_of("lag(I(x * pi))", crossed)[1:, 0], np.pi * crossed["x"][:-1])
    (plain := model.fit(he.Panel(crossed))).save(tmp_path / "fit.json")
    assert he.load(tmp_path / "fit.json").score(priced) == pytest.approx(plain.loglik)
    with pytest.raises(he.DataError, match="no column 'pi'"):
        model.fit(priced).score(he.Panel(crossed))


def test_a_threshold_holds_in_single_precision():
    assert columns_of("I(x >= 0.7)", {"x": np.float32([0.6, 0.7, 0.8])})[:, 0].tolist() == [0, 1, 1]
    timed = he.Panel({"t": np.float32([0.6, 0.7, 0.8])}, time="t")
    assert Design("I(t >= 0.7)").build(Source(data_of(timed), {}))[1].tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("terms", ["a:x + b:x", "b:x + a:x"])
def test_a_term_by_state_keeps_all_its_slopes(crossed, terms, tmp_path):
    model = he.HMM(he.Gaussian(f"y ~ {terms}", by_state=["b:x"]), 2)
    with pytest.warns(he.FitWarning, match="max_iter"):
        model.fit(he.Panel(crossed), starts=1, max_iter=1).save(tmp_path / "fit.json")
    fit = he.load(tmp_path / "fit.json")
    assert {"y.b[u]:x[0]", "y.b[v]:x[1]", "y.a[q]:x"} <= set(fit.params.index)
    assert model.at(fit.params).score(he.Panel(crossed)) == pytest.approx(fit.loglik)
