"""Chains with forbidden moves."""

import naive
import numpy as np
import pytest
from cases import design, panel_of

import hmm_engine as he


def band(k):
    return np.abs(np.arange(k) - np.arange(k)[:, None]) <= 1


def measures(allowed, moves, means, **options):
    k = len(means)
    matrix = 0.8 * np.eye(k) + 0.2 * moves / moves.sum(axis=1, keepdims=True)
    values = {"initial": np.eye(k)[0], "transition": matrix, "y.intercept": means, "y.sd": [1] * k}
    return he.HMM(he.Gaussian("y"), k, allowed=allowed, **options).at(values)


@pytest.mark.parametrize("lengths", [[1, 2, 5, 13] * 9, [2500]], ids=["panel", "sequence"])
@pytest.mark.parametrize("k", [6, 12], ids=["dense", "edge by edge"])
def test_a_band_matches_its_twin(k, lengths):
    given = measures(band(k), band(k), np.arange(k) / 2)
    panel = given.simulate(length=lengths, seed=0)
    chains = naive.chains_of(given.model, given.params, panel)
    assert given.score(panel) == pytest.approx(sum(chain.loglik() for chain in chains), rel=1e-11)
    np.testing.assert_allclose(given.smooth(panel), np.vstack([chain.smoothed() for chain in chains]), atol=1e-9)


@pytest.mark.parametrize("k", [3, 12])
def test_allowed_moves_are_zeros_stated_as_constraints(k):
    truth = measures(band(k), band(k), 3.0 * np.arange(k)).at({"initial": np.full(k, 1 / k)})
    panel = truth.simulate(200, 25, seed=0)
    zeros = [f"transition[{i},{j}] = 0" for i, j in np.argwhere(~band(k))]
    fits = [
        model.fit(panel, start=truth) for model in (truth.model, truth.model.replace(allowed=None, constraints=zeros))
    ]
    assert fits[0].n_params == fits[1].n_params == (k - 1) + 2 * (k - 1) + 2 * k
    np.testing.assert_allclose(*(fit.table()[["estimate", "se"]] for fit in fits), atol=1e-5)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")  # some allowed moves are never made
@pytest.mark.parametrize("transition", ["~ 1", "~ x"])
@pytest.mark.parametrize(("allowed", "k"), [("left_right", 5), ("next", 7)])
def test_the_default_starts_suit_the_chain(allowed, k, transition):
    moves = np.triu(np.ones((k, k))) if allowed == "left_right" else np.eye(k) + np.eye(k, k, 1)
    truth = measures(allowed, moves, 3.0 * np.random.default_rng(k).permutation(k))
    panel = truth.simulate(like=panel_of(design([25] * 20)), seed=0)
    model = truth.model.replace(transition=transition)
    fit = model.fit(panel)
    assert fit.loglik > truth.model.fit(panel, start=truth).loglik - 1e-3
    plain = model.fit(panel, starts=len(fit.starts))
    hits = [(each.starts["objective"] > fit.objective - 1e-3).sum() for each in (fit, plain)]
    assert hits[0] > hits[1]


def test_mirror_images_are_reported_one_way_and_aligned():
    truth = measures(band(3), band(3), [6.0, 0.0, 3.0]).at({"initial": [0.4, 0.3, 0.3]})
    panel = truth.simulate(100, 20, seed=0)
    for seed in range(4):
        means = truth.model.fit(panel, starts=10, seed=seed).params.filter(like="y.intercept")
        np.testing.assert_allclose(means, [3, 0, 6], atol=0.2)
    study = he.Study({"a": he.Scenario(truth, 100, 20)}, {"ml": he.Estimator(truth.model)}, replicates=4)
    estimates = study.run().estimates
    assert (estimates["estimate"] - estimates["truth"]).abs().max() < 0.25


@pytest.mark.parametrize(
    ("allowed", "words"),
    [
        ("leftright", "left_right"),
        (np.ones((2, 2)), "3 × 3"),
        (np.full((3, 3), 1 / 3), "True or False"),
        (np.eye(3, k=1), "state 2 nowhere"),
    ],
)
def test_a_bad_pattern_is_named(allowed, words):
    with pytest.raises(he.ModelError, match=words):
        he.HMM(he.Gaussian("y"), 3, allowed=allowed)


def test_a_matrix_is_saved(tmp_path):
    truth = measures(band(3), band(3), [0.0, 3.0, 6.0])
    fit = truth.model.fit(truth.simulate(50, 20, seed=0), start=truth)
    fit.save(tmp_path / "fit.json")
    assert he.load(tmp_path / "fit.json").model == truth.model


def test_a_stationary_chain_must_return_to_every_state():
    with pytest.raises(he.ModelError, match="leaves some states for good"):
        he.HMM(he.Gaussian("y"), 3, allowed="next", initial="stationary").fit(he.Panel({"y": np.arange(9.0)}))
