"""Each family's gradient and curvature, against differences of the naive likelihood."""

import expanded
import naive
import numpy as np
import pytest
from cases import CHAIN, EVERY, SYMBOLIC, TRUTHS, drawn, panel_of, symbols
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.estimation.reading import read_one
from hmm_engine.model.spec import spec_of


def set_up(model, panel, params):
    """The problem, the parameters on the scale of its search, and a way back to parameters by name."""
    problem = read_one(spec_of(model), data_of(panel)).problem
    scaling, names = problem.scaling, problem.structure.names
    point = scaling.to_search(params[names].to_numpy()[None, None])[0, 0]
    return problem, point, lambda moved: dict(zip(names, scaling.to_user(moved[None, None])[0, 0]))


def direction_in(structure, seed):
    step = np.random.default_rng(seed).normal(size=structure.size) * ~(structure.derived | structure.feasible.fixed)
    for start, stop in structure.domain.rows:
        loose = start + np.flatnonzero(step[start:stop])
        step[loose] -= step[loose].sum() / max(len(loose), 1)
    return step


def assert_gradient(model, panel, params, seed, twin=naive):
    problem, point, named = set_up(model, panel, params)

    def objective(moved):
        values = named(moved)
        return twin.loglik(model, values, panel) - twin.penalty(model, values, panel)

    value, gradient = problem.evaluate(point[None, None])
    step = 1e-6 * direction_in(problem.structure, seed)
    assert value[0, 0] == pytest.approx(objective(point), rel=1e-11)
    assert gradient[0, 0] @ step == pytest.approx((objective(point + step) - objective(point - step)) / 2, rel=2e-5)


@pytest.mark.parametrize("lengths", [[6, 4, 1] * 7, [200, 6, 1, 1]], ids=["whole", "cut"])
@pytest.mark.parametrize("name", EVERY)
def test_gradients_match_finite_differences(name, lengths):
    truth = EVERY[name]
    model = truth.model.replace(penalty=0.3 * (name not in SYMBOLIC))
    longest = 6 if name == "by_time" else 200 if name in TRUTHS else 36
    panel = drawn(name, np.minimum(lengths, longest), missing=0.1)
    assert_gradient(model, panel, truth.params, 0, naive if name in TRUTHS else expanded)


@given(k=st.integers(1, 7), m=st.sampled_from([2, 5, 14]), seed=st.integers(0, 1000))
def test_categorical_gradients_at_any_size(k, m, seed):
    truth = symbols(k, m, seed)
    values = {name: 0.5 * value + 0.5 / (m if name[0] == "y" else k) for name, value in truth.params.items()}
    assert_gradient(truth.model, truth.simulate(length=[70, 3, 2], seed=seed), truth.model.at(values).params, seed)


@pytest.mark.parametrize("k", [1, 3, 4, 5])
@pytest.mark.parametrize("by_state", [False, True])
def test_regression_gradients_with_many_slopes(k, by_state):
    frame = drawn("logit", [5] * 20).to_frame()
    extra = {f"z{j}": np.random.default_rng(j).normal(j, 2, len(frame)) for j in range(6)}
    panel = he.Panel(frame.assign(**extra), id="id", time="t")
    model = he.HMM(he.Logit(f"y ~ {' + '.join(extra)}", by_state=by_state), k, penalty=0.1, transition="~ x")
    with pytest.warns(he.FitWarning):
        params = model.fit(panel, starts=2, max_iter=1).params
    assert_gradient(model, panel, params, seed=k)


@pytest.mark.parametrize("name", ["logit", "by_state", "ordinal", "poisson", "absorbing", "binomial", "multinomial"])
def test_curvature_is_the_complete_data_information(name):
    truth, panel = TRUTHS[name], drawn(name, [6] * 12, missing=0.1)
    problem, point, named = set_up(truth.model, panel, truth.params)
    chains = naive.chains_of(truth.model, truth.params, panel)

    def expected_complete_loglik(moved):
        return sum(
            np.sum(old.smoothed() * new.emissions) + np.sum(old.flows() * new.moves[1:].clip(-1e3))
            for old, new in zip(chains, naive.chains_of(truth.model, named(moved), panel))
        )

    for run, (square,) in problem.curvature(point[None])[1]:
        lower, step = np.tril(square), np.zeros(len(point))
        step[run] = own = 1e-3 * np.random.default_rng(0).normal(size=len(run))
        behind, here, ahead = (expected_complete_loglik(point + sign * step) for sign in (-1, 0, 1))
        assert own @ (lower + np.tril(lower, -1).T) @ own == pytest.approx(2 * here - behind - ahead, rel=1e-4)


@pytest.mark.parametrize("levels", [12, 13, 40])
def test_ordinal_gradients_with_many_levels(levels):
    model = he.HMM(he.Ordinal("y", levels=range(levels)), 2)
    truth = model.at(CHAIN | {"y.intercept": [1, 3], "y.cut": np.linspace(0, 4, levels - 1)})
    frame = truth.simulate(length=[200, 6, 3], seed=0).to_frame()
    assert_gradient(model, panel_of(frame.assign(y=frame["y"].where(frame.index % 9 > 0))), truth.params, seed=0)


ANGLES = (np.arange(4000) + 0.5) * np.pi / 4000 - np.pi / 2
ON_THE_LINE = np.tan(ANGLES), np.pi / 4000 / np.cos(ANGLES) ** 2
RULES = dict.fromkeys(["gaussian", "three_measures", "sd_formula", "student_t", "t_formulas"], ON_THE_LINE) | {
    "gamma": (np.exp(8 * ANGLES - 6), 8 * np.pi / 4000 * np.exp(8 * ANGLES - 6)),
    "angle": (2 * ANGLES, np.full(4000, 2 * np.pi / 4000)),
    "beta": (expit(20 * ANGLES), 20 * np.pi / 4000 * expit(20 * ANGLES) * expit(-20 * ANGLES)),
}


@pytest.mark.parametrize("name", RULES)
def test_a_measurements_curvature_is_its_expected_information(name):
    """Σ posterior × E[score score′], with the expectation by quadrature over the naive density."""
    truth, panel, (nodes, widths) = TRUTHS[name], drawn(name, [3] * 4, missing=0.2), RULES[name]
    if name == "beta":  # with a mass at zero, it is the information given which values are zeros
        truth = he.HMM(he.Beta("y ~ x"), 2).at(truth.params.drop(["y.zero[0]", "y.zero[1]"]))
        panel = truth.simulate(like=panel_of(panel.to_frame().drop(columns="y")), seed=0)
    problem, point, named = set_up(truth.model, panel, truth.params)
    ((run, (found,)),) = problem.curvature(point[None])[1]
    frame, (family,) = panel.to_frame(), truth.model.responses
    posterior = np.vstack([chain.smoothed() for chain in naive.chains_of(truth.model, truth.params, panel)])
    rows = frame.loc[frame.index.repeat(len(nodes))].assign(y=np.tile(nodes, len(frame)))
    wanted, steps = 0, 1e-5 * np.eye(len(point))[run]
    for state in range(truth.model.states):

        def log_density(moved, state=state):
            return naive.log_density(family, named(moved), rows, state)

        scores = np.array([(log_density(point + step) - log_density(point - step)) / 2e-5 for step in steps])
        weights = np.outer(posterior[:, state] * frame["y"].notna(), widths).ravel()
        wanted = wanted + scores * weights * np.exp(log_density(point)) @ scores.T
    np.testing.assert_allclose(np.tril(found), np.tril(wanted), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["correlated", "tied"])
def test_the_curvature_of_correlated_responses_is_the_information_of_one_state(name):
    """At the maximum with complete data, the observed information is the expected one."""
    fit = TRUTHS[name].model.replace(states=1).fit(drawn(name, [5] * 40))
    np.testing.assert_allclose(fit.cov("complete"), fit.cov(), rtol=1e-4, atol=1e-7)
