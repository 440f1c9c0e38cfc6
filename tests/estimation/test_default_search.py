"""The default search: its moves, starts that suit zeros, and grids whose cells seed each other."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cases import TRUTHS, drawn, panel_of, symbols

import hmm_engine as he
from hmm_engine.api.given import valued_of
from hmm_engine.model.labels import relabel
from hmm_engine.model.states import States

MOVES = {"split", "birth", "graft", "shake", "steepen", "swap"}
RARE = he.HMM(he.Gaussian("y"), 7).at(
    {"initial": np.full(7, 1 / 7), "transition": 0.7 * np.eye(7) + 0.003 * np.array([2, 2, 52, 36, 4, 2, 2])}
    | {"y.intercept": [-10, -6, 0, 3, 6, 11, 15], "y.sd": [0.7] * 7}
)
LEFT_RIGHT = [f"transition[{i},{j}] = 0" for i in range(4) for j in range(i)]
unwarned = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")


@pytest.mark.parametrize("name", [name for name in TRUTHS if name not in ("absorbing", "left_right", "known")])
def test_states_can_be_renamed_and_doubled_whatever_the_parts(name):
    truth, panel = TRUTHS[name], drawn(name, [6] * 20)
    structure, theta, k = valued_of(truth).structure, truth.params.to_numpy(), truth.model.states
    states, order = States.of(structure, theta), np.roll(np.arange(k), 1)
    np.testing.assert_allclose(states.renamed(order).theta(structure), relabel(structure, theta, order), atol=1e-12)
    sources = np.eye(k)[[*range(k), 0]]
    larger = type(structure)(structure.spec.replace(states=k + 1), structure.coding)
    doubled = states.regrouped(sources, sources / sources.sum(axis=0)).theta(larger)
    given = truth.model.replace(states=k + 1).at(dict(zip(larger.names, doubled)))
    assert given.score(panel) == pytest.approx(truth.score(panel), abs=1e-9)


@unwarned
def test_moves_find_rare_states_that_plain_starts_miss():
    truth, plain_misses = RARE, 0
    for seed in range(4):
        panel = truth.simulate(16, 60, seed=seed)
        fit, wanted = truth.model.fit(panel), truth.model.fit(panel, start=truth).loglik
        assert fit.loglik > wanted - 1e-3
        if fit.starts["objective"][:25].max() < wanted - 1:
            plain_misses += 1
            assert fit.starts["origin"][fit.starts["objective"].idxmax()] in MOVES
    assert plain_misses


def test_an_easy_problem_keeps_its_plain_starts_and_a_count_means_that_many(toy, toy_fit):
    pd.testing.assert_frame_equal(toy_fit.starts, toy_fit.model.fit(toy, starts=25).starts)
    given = toy_fit.model.fit(toy, start=toy_fit, starts=4)
    assert given.starts["origin"].tolist() == ["given"] + ["random"] * 3


def test_a_maximum_that_many_starts_reach_gets_few_rounds_though_it_has_rivals():
    model = he.HMM(he.Logit("y ~ x1 + x2 + x3 + y_prev"), 3, penalty=0.01)
    objectives = model.fit(he.datasets.separated()).starts["objective"]
    assert (objectives.max() - objectives[:25]).between(0.1, 2).any()
    assert 25 < len(objectives) <= 25 + 2 * 2  # two rounds, of which two moves are carried on


def test_origins_are_saved(tmp_path):
    fit = he.HMM(he.Categorical("y"), 3).fit(he.datasets.toy())
    fit.save(tmp_path / "fit.json")
    assert MOVES & set(fit.starts["origin"])
    pd.testing.assert_frame_equal(he.load(tmp_path / "fit.json").starts, fit.starts)


def test_a_search_that_ends_among_many_maxima_says_so():
    model = he.HMM(he.Categorical("y"), 10)
    with pytest.warns(he.FitWarning, match="unsettled"):
        for seed in range(5):  # about half of such searches do
            model.fit(symbols(2, 8).simulate(16, 30, seed=seed))


@unwarned
def test_a_hard_search_is_the_same_in_any_company_and_on_any_threads():
    model = he.HMM(he.Categorical("y", levels=range(6)), 5)
    panels = [symbols(3, 6, seed).simulate(12, 20 + seed, seed=seed) for seed in range(4)]
    together = model.fit_many(panels, threads=3)
    assert len({len(together[number].starts) for number in range(4)}) > 1
    for number, panel in enumerate(panels):
        pd.testing.assert_frame_equal(together[number].starts, model.fit(panel, threads=1).starts, check_exact=True)


def test_a_left_right_chain_finds_the_change_points_of_one_series():
    means = np.resize([0, 2, 4, 1, 3], 8)
    panel = he.Panel({"y": means.repeat(50) + np.random.default_rng(0).normal(size=400)})
    fit = he.HMM(he.Gaussian("y"), 8, allowed="next").fit(panel)
    assert {"stretches", "free fit"} <= set(fit.starts["origin"])
    np.testing.assert_allclose(fit.params.filter(like="y.intercept"), means, atol=0.4)


@pytest.mark.parametrize("zeros", [{"constraints": LEFT_RIGHT}, {"allowed": "left_right"}])
def test_a_given_start_is_also_tried_in_the_order_that_suits_the_zeros(zeros):
    moves = np.diag([0.8, 0.8, 0.8, 1]) + 0.2 * np.eye(4, k=1)
    values = {"initial": np.eye(4)[0], "transition": moves, "y.intercept": [9, 0, 6, 3], "y.sd": [1] * 4}
    model, free = he.HMM(he.Gaussian("y"), 4, **zeros), he.HMM(he.Gaussian("y"), 4)
    panel = free.at(values).simulate(60, 15, seed=0)
    fit = model.fit(panel, start=free.fit(panel))
    assert fit.starts["origin"].tolist() == ["given", "reordered"]
    assert fit.loglik == pytest.approx(model.fit(panel, start=values).loglik)
    assert len(model.fit(panel, start=values).starts) == 1
    assert model.fit(panel, start=free.fit(panel), starts=3).starts["origin"].tolist() == [
        "given",
        "reordered",
        "random",
    ]


@unwarned
@pytest.mark.parametrize("name", ["categorical", "lagged", "stationary", "by_time", "three_logits", "left_right"])
@pytest.mark.parametrize("max_iter", [None, 2])
def test_a_larger_model_never_comes_out_below_one_that_it_contains(name, max_iter):
    chosen = he.select(TRUTHS[name].model, drawn(name, [6] * 40), [1, 2, 3, 5], starts=1, max_iter=max_iter)
    assert np.diff(chosen.table["loglik"]).min() > -1e-3
    assert "fewer states" in set(chosen.fits[3].starts["origin"])


@unwarned
def test_neighbours_lift_a_poor_search():
    truth, panel = RARE, RARE.simulate(16, 60, seed=0)
    wanted = truth.model.fit(panel, start=truth).loglik
    assert truth.model.fit(panel, starts=1).loglik < wanted - 10
    assert he.select(truth.model, panel, range(1, 9), starts=1).fits[7].loglik > wanted - 1e-3


@unwarned
def test_cells_seed_each_other_within_a_training_fold_only():
    """Doubling a fold's held-out units changes every other fold's training fits, and must only double its score."""
    frame, model = drawn("logit", [6] * 90).to_frame(), TRUTHS["logit"].model
    grid = {"states": [2, 3, 4], "penalties": [0.01, 0.1], "folds": {unit: unit % 3 for unit in range(90)}, "starts": 1}
    own = frame["id"] % 3 == 0
    doubled = pd.concat([frame, frame[own].assign(id=frame["id"] + 90)])
    once = he.cross_validate(model, panel_of(frame), **grid).scores[0]
    grid["folds"] = {unit: unit % 3 for unit in range(180)}
    np.testing.assert_allclose(he.cross_validate(model, panel_of(doubled), **grid).scores[0], 2 * once, rtol=1e-12)


def with_an_outlier(seed):
    rng = np.random.default_rng(seed)
    y = 3 * (np.cumsum(rng.random(100) < 0.1) % 2) + rng.normal(size=100)
    y[rng.integers(100)] = 25
    return he.Panel({"y": y})


@unwarned
def test_a_state_that_would_collapse_onto_an_outlier_is_left_idle():
    idle = 0
    for seed in range(25):
        chosen = he.select(he.HMM(he.Gaussian("y"), 2), with_an_outlier(seed), [1, 2, 3, 4], starts=5)
        assert np.diff(chosen.table["loglik"].dropna()).min(initial=0) > -1e-3
        for fit in chosen.fits.values():
            assert fit.score(fit.panel) == pytest.approx(fit.loglik)
            idle += "never entered" in fit.summary()
    assert idle


@unwarned
def test_a_start_that_gets_stuck_while_it_collapses_never_wins():
    for seed in range(40):
        fit = he.HMM(he.Gaussian("y"), 2).fit(with_an_outlier(21), seed=seed, starts=25)
        assert fit.params.filter(like="sd").min() > 1e-3


@unwarned
def test_more_starts_are_drawn_if_nearly_all_collapse():
    rng = np.random.default_rng(11)
    states, _ = np.cumsum(rng.random(200) < 0.1) % 2, rng.normal(size=200)
    panel, model = he.Panel({"y": 3 * states + rng.standard_t(3, 200)}), he.HMM(he.Gaussian("y"), 3)
    fit = model.fit(panel)
    assert (fit.starts["status"][:25] == "failed").mean() > 0.8
    assert fit.loglik >= model.fit(panel, starts=200).loglik - 1e-6


def test_select_is_silent_on_an_unsettled_search_that_cannot_change_its_choice():
    model, unsettled = he.HMM(he.Categorical("y"), 2), 0
    for seed in range(5):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            chosen = he.select(model, symbols(2, 8).simulate(16, 30, seed=seed), [2, 10])
        assert not any("unsettled" in str(each.message) for each in caught)
        unsettled += "unsettled" in chosen.fits[10].summary()
    assert unsettled
