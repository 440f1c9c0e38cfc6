"""Forward, backward and Viterbi, against path enumeration and against their naive twins."""

import naive
import numpy as np
import pytest
from cases import TRUTHS, drawn, panel_of, symbols
from scipy.special import logsumexp, softmax

import hmm_engine as he

# Whole sequences in part-filled blocks; one among short ones, which is cut along time; one too long to stay whole.
SHAPES = {"ragged": [1, 2, 3, 5, 8, 13] * 7, "uneven": [300] + [3] * 20, "long": [2500]}


def assert_agrees(given, panel):
    chains = naive.chains_of(given.model, given.params, panel)
    assert given.score(panel) == pytest.approx(sum(chain.loglik() for chain in chains), rel=1e-11)
    np.testing.assert_allclose(given.filter(panel), np.vstack([chain.filtered() for chain in chains]), atol=1e-9)
    np.testing.assert_allclose(given.smooth(panel), np.vstack([chain.smoothed() for chain in chains]), atol=1e-9)
    for chain, (_, path) in zip(chains, given.decode(panel).groupby(level=0)):
        assert chain.score_of(path) == pytest.approx(chain.best_score(), rel=1e-11)


@pytest.mark.parametrize("name", TRUTHS)
def test_every_part_matches_path_enumeration(name):
    truth, panel = TRUTHS[name], drawn(name, [1, 2, 6, 5], missing=0.2)
    smoothed, decoded, total = truth.smooth(panel), truth.decode(panel), 0.0
    for unit, chain in enumerate(naive.chains_of(truth.model, truth.params, panel)):
        paths, scores = chain.enumerated()
        total += logsumexp(scores)
        np.testing.assert_allclose(smoothed[1].loc[unit], softmax(scores) @ (paths == 1), atol=1e-12)
        assert decoded.loc[unit].tolist() == paths[scores.argmax()].tolist()
    assert truth.score(panel) == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", [name for name in TRUTHS if name != "by_time"])
def test_every_part_matches_its_twin_however_the_lanes_are_filled(name, shape):
    assert_agrees(TRUTHS[name], drawn(name, SHAPES[shape], missing=0.1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "m"), [(1, 2), (2, 2), (3, 5), (4, 13), (5, 3), (8, 4), (17, 40)])
def test_any_number_of_states_and_symbols(k, m, shape):
    given = symbols(k, m)
    assert_agrees(given, given.simulate(length=SHAPES[shape], seed=1))


@pytest.mark.parametrize("run", [60, 400, 3000])
@pytest.mark.parametrize("copies", [1, 16])
def test_a_state_that_scaling_would_lose_comes_back(run, copies):
    """Neither state can be left, so the one that the first half all but rules out must survive to the second."""
    values = {"initial": [0.5, 0.5], "transition": np.eye(2), "y": [[1 - 1e-6, 1e-6], [1e-6, 1 - 1e-6]]}
    given = he.HMM(he.Categorical("y"), 2).at(values)
    t = np.tile(np.arange(2 * run + 1), copies)
    panel = panel_of({"id": np.repeat(np.arange(copies), 2 * run + 1), "t": t, "y": 1 * (t >= run)})
    assert given.score(panel) == pytest.approx(copies * (np.log(0.5) + run * np.log(1e-6 * (1 - 1e-6))), rel=1e-12)
    np.testing.assert_allclose(given.smooth(panel)[1], 1 - 1e-6, atol=1e-9)
    assert (given.decode(panel) == 1).all()


@pytest.mark.parametrize(("name", "value"), [("gaussian", 1e4), ("poisson", 1e6)])
@pytest.mark.parametrize("shape", SHAPES)
def test_an_outlier_does_not_underflow(name, value, shape):
    frame = drawn(name, SHAPES[shape]).to_frame()
    frame.loc[40, "y"] = value
    assert_agrees(TRUTHS[name], panel_of(frame))


def test_huge_logits_stay_exact():
    given = he.HMM(he.Logit("y ~ x"), 2).at(TRUTHS["logit"].params.to_dict() | {"y.intercept[0]": -900, "y.x": 200})
    assert_agrees(given, drawn("logit", SHAPES["ragged"]))


@pytest.mark.parametrize("length", [4, 3000])
def test_impossible_data_score_minus_infinity_and_are_named(length):
    given = he.HMM(he.Categorical("y"), 2).at({"initial": [1, 0], "transition": [[0.9, 0.1], [0, 1]], "y": np.eye(2)})
    panel = he.Panel.from_sequences([[0, 1, 1], [0] + [1] * length + [0]])
    assert given.score(panel) == -np.inf
    with pytest.raises(he.DataError, match="1 are impossible"):
        given.smooth(panel)


def test_weights_and_merged_sequences_count_as_copies():
    given = symbols(3, 2)
    frame = given.simulate(200, 3, seed=0).to_frame()
    weights = frame["id"] % 4
    logliks = [chain.loglik() for chain in naive.chains_of(given.model, given.params, panel_of(frame))]
    weighted, wanted = panel_of(frame.assign(w=weights), weight="w"), np.dot(logliks, np.arange(200) % 4)
    assert given.score(weighted) == pytest.approx(wanted, rel=1e-12)
    with pytest.warns(he.FitWarning, match="max_iter"):
        assert given.model.fit(weighted, start=given, max_iter=0).loglik == pytest.approx(wanted, rel=1e-12)
