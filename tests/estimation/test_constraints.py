import naive
import numpy as np
import pytest
from cases import TRUTHS, drawn, fitted, panel_of, symbols
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import hmm_engine as he


def random_constraints(point, rng):
    """Rows, targets and which are equalities. `point` meets them all, and they mix blocks."""
    count = rng.integers(1, 5)
    rows = np.zeros((count, len(point)))
    for row in rows:
        places = rng.choice(len(point), rng.integers(1, 4), replace=False)
        row[places] = rng.choice([-2, -1, 1, 3], len(places))
    equal = rng.random(count) < 0.5
    return rows, rows @ point + 0.02 * ~equal, equal


def as_text(names, row, target, equal):
    terms = " + ".join(f"{row[place]:g} * {names[place]}" for place in np.flatnonzero(row))
    return f"{terms} {'=' if equal else '<='} {float(target)!r}"


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@given(name=st.sampled_from(["symbols", "logit", "ordinal", "gaussian", "poisson"]), seed=st.integers(0, 10_000))
def test_the_result_is_feasible_and_slsqp_finds_nothing_higher(name, seed):
    rng = np.random.default_rng(seed)
    truth = symbols(3, 3, seed) if name == "symbols" else TRUTHS[name]
    panel = truth.simulate(60, 8, seed=seed) if name == "symbols" else drawn(name, [8] * 60, seed)
    names, structure = list(truth.params.index), truth._valued.structure
    rows, targets, equal = random_constraints(0.6 * truth.params.to_numpy() + 0.4 * structure.domain.centre, rng)
    texts, penalty = [as_text(names, *each) for each in zip(rows, targets, equal)], 0.2 * (name != "symbols")
    fit = truth.model.replace(constraints=texts, penalty=penalty).fit(panel, starts=3, method="auto")
    theta, sums = fit.params.to_numpy(), structure.domain.row_sums()
    assert fit.converged
    assert np.where(equal, np.abs(rows @ theta - targets), rows @ theta - targets).max() < 1e-9
    assert theta[structure.domain.probability].min() >= 0
    np.testing.assert_allclose(sums @ theta, 1, atol=1e-12)

    evaluate = truth.model.replace(penalty=penalty).fit(panel, starts=1, max_iter=0)._valued.problem.evaluate_user
    conditions = [
        {"type": "eq", "fun": lambda z: np.r_[sums @ z - 1, (rows @ z - targets)[equal]]},
        {"type": "ineq", "fun": lambda z: np.r_[(targets - rows @ z)[~equal], 1.0]},
    ]
    bounds = [(0, None) if bounded else (None, None) for bounded in structure.domain.probability]
    rival = minimize(lambda z: -evaluate(z[None])[0][0], theta, method="SLSQP", bounds=bounds, constraints=conditions)
    assert -rival.fun < fit.objective + 1e-5


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize("method", ["auto", "em"])
@pytest.mark.parametrize("tied", [[], ["transition[0,0] = transition[1,1]"]])
@given(seed=st.integers(0, 10_000))
def test_bounds_give_what_general_inequalities_do(method, tied, seed):
    """With three levels, a bound on one is an inequality on the sum of the other two."""
    panel, model = symbols(3, 3, seed).simulate(60, 8, seed=seed), he.HMM(he.Categorical("y", levels=range(3)), 3)
    bounds = ["0.2 <= y[*,0] <= 0.45", "transition[*,1] >= 0.25", *tied]
    general = ["0.55 <= y[*,1] + y[*,2] <= 0.8", "transition[*,0] + transition[*,2] <= 0.75", *tied]
    options = {"starts": 1, "method": method, "max_iter": 20 if method == "em" else None}
    fit = model.replace(constraints=bounds).fit(panel, **options)
    other = model.replace(constraints=general).fit(panel, **options | ({} if method == "em" else {"start": fit}))
    assert fit.loglik == pytest.approx(other.loglik, abs=1e-5)
    assert fit.transition[:, 1].min() >= 0.25
    assert fit.params.filter(regex=r"y.*,0").between(0.2, 0.45).all()
    assert fit.n_params == other.n_params


def test_many_active_bounds_do_not_slow_the_search():
    k, model = 14, he.HMM(he.Gaussian("y"), 14)
    chain = {"initial": np.full(k, 1 / k), "transition": 0.8 * np.eye(k) + 0.2 * np.roll(np.eye(k), 1, 1)}
    panel = model.at(chain | {"y.intercept": 3.0 * np.arange(k), "y.sd": np.ones(k)}).simulate(100, 50, seed=0)
    fit = model.replace(constraints=["transition[*,*] >= 0.0001"]).fit(panel, starts=1, max_iter=200)
    assert fit.converged
    assert (fit.transition == 0.0001).sum() > 100


def test_plain_em_reaches_the_same_constrained_maximum():
    panel = fitted("categorical").panel
    model = he.HMM(
        he.Categorical("y"), 2, constraints=["transition[1,0] = 0.5 * initial[0]", "y[0,0] <= y[1,2] - 0.02"]
    )
    fast, plain = (model.fit(panel, starts=3, method=method) for method in ("auto", "em"))
    assert plain.loglik == pytest.approx(fast.loglik, abs=1e-6)
    assert fast.loglik == pytest.approx(naive.loglik(model, fast.params, panel))
    assert fast.params["transition[1,0]"] == pytest.approx(0.5 * fast.params["initial[0]"], abs=1e-12)


def test_projected_starts_stay_varied(toy):
    model = he.HMM(he.Categorical("y"), 3, constraints=["transition[0,0] = transition[1,1]", "y[0,1] >= 0.8"])
    with pytest.warns(he.FitWarning):
        assert model.fit(toy, starts=25, max_iter=0).starts["objective"].round(3).nunique() == 25


def test_redundant_constraints_count_once():
    texts = ["y[0,0] = y[1,2]", "2 * y[1,2] = y[0,0] / 0.5", "transition[0,0] = 0.8", "transition[0,1] = 0.2"]
    fit = fitted("categorical")
    assert fit.model.replace(constraints=texts).fit(fit.panel, starts=2).n_params == fit.n_params - 2


def test_the_adjusted_count_is_the_same_for_fixed_zeros_estimated_zeros_and_a_short_run():
    """States 0 and 1 alternate, and share no symbol: of 9 free parameters, 7 are at 0 and 3 at 1."""
    values = {"initial": [1, 0], "transition": [[0, 1], [1, 0]], "y": [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]}
    model = he.HMM(he.Categorical("y"), 2)
    panel = model.at(values).simulate(10, 20, seed=0)
    free, fixed = model.fit(panel), model.replace(constraints=["y[0,2] = 0", "y[0,3] = 0"]).fit(panel)
    with pytest.warns(he.FitWarning):
        short = model.fit(panel, method="em", max_iter=3)
    assert [each.n_params for each in (free, fixed, short)] == [9, 7, 9]
    assert [each.n_params_adjusted for each in (free, fixed, short)] == [5, 5, 5]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["transiton[0,1] = 0"], r"Did you mean 'transition\[0,1\]'"),
        (["y[0,1] = 0.7", "initial[0] = 0.5", "y[0,2] >= 0.4"], r"'y\[0,1\] = 0.7', 'y\[0,2\] >= 0.4' contradict"),
        (["y[0,1] = 1.5"], "cannot hold"),
        (["y[0,1] * y[1,1] = 0.1"], "not linear"),
        (["y[0,1] < 0.5"], "strict"),
        (["y[0,1]"], "cannot be read"),
        (["y[0,1] = __import__('os').getpid()"], "not a parameter|cannot be read"),
        (["y[*,1] = y[0,*]"], "stars"),
    ],
)
def test_bad_constraints_are_named(toy, texts, message):
    with pytest.raises(he.ModelError, match=message):
        he.HMM(he.Categorical("y"), 2, constraints=texts).fit(toy)


def test_data_that_the_constraints_forbid_are_named():
    model = he.HMM(he.Categorical("y"), 2, constraints=["y[0,0] = 1", "y[1,1] = 1", "transition[1,1] = 1"])
    with pytest.raises(he.DataError, match=r"1 impossible"):
        model.fit(he.Panel.from_sequences([[0, 1, 1], [0, 1, 0]]))


def test_constraints_on_a_stationary_start_are_refused(toy):
    with pytest.raises(he.ModelError, match="stationary"):
        he.HMM(he.Categorical("y"), 2, initial="stationary", constraints=["initial[0] = 0.5"]).fit(toy)


def test_vissers_weights_and_search_come_close_and_no_weights_does_not(toy):
    model = he.HMM(he.Categorical("y"), 2, constraints=["y[0,2] = 0", "y[1,1] = 0", "y[0,1] = y[1,3]"])
    exact = model.fit(toy)
    fits = {way: model.fit(toy, starts=5, equality=way) for way in ("weighted", "search", "unweighted")}
    losses = {way: exact.loglik - fit.loglik for way, fit in fits.items()}
    assert 0 <= losses["search"] + 1e-9 < 1e-5
    assert 0 < losses["weighted"] < 0.01
    assert losses["unweighted"] > 0.1
    assert "not the exact maximum" in fits["weighted"].summary()
    assert "not the exact maximum" not in exact.summary()


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["transition[1,1] = 1", "y[0,1] = y[1,3]"], "ergodic"), (["y[0,1] <= y[1,3]"], "no inequality")],
)
def test_vissers_weights_are_refused_where_undefined(toy, texts, message):
    with pytest.raises(he.ModelError, match=message):
        he.HMM(he.Categorical("y"), 2, constraints=texts).fit(toy, equality="weighted")


@pytest.mark.parametrize(
    ("of_x", "of_y", "origin"), [(1e11, 1, 0), (1e-11, 1, 0), (1, 1e11, 0), (1, 1e-9, 0), (1, 1, 1e7)]
)
def test_constraints_hold_in_any_units(of_x, of_y, origin):
    def results(of_x, of_y, origin):
        frame, slope = drawn("gaussian", [6] * 100).to_frame(), of_y / of_x
        panel = panel_of(frame.assign(x=of_x * frame["x"], y=of_y * frame["y"] + origin))
        texts = [f"0 <= y.x <= {slope}", f"0 <= y.x <= {0.3 * slope}", f"y.x = {0.4 * slope}"]
        texts += [f"{0.8 * of_y} <= y.sd[*] <= {0.9 * of_y}", f"y.intercept[1] - y.intercept[0] >= {3.5 * of_y}"]
        fits = [he.HMM(he.Gaussian("y ~ x"), 2, constraints=text).fit(panel, starts=5) for text in texts]
        interval = fits[0].conf_int("y.x", method="profile").iloc[0] / slope
        return [*(fit.loglik + 600 * np.log(of_y) for fit in fits), *interval, he.lr_test(fits[2], fits[0]).statistic]

    np.testing.assert_allclose(results(of_x, of_y, origin), results(1, 1, 0), atol=1e-4)
