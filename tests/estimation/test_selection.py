import warnings

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, drawn, panel_of

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.estimation.folds import held_out_weights


def test_criteria_choose_the_true_number_of_states(toy, toy_fit):
    found = he.select(toy_fit.model, toy, states=[1, 2, 3], criterion="bic_adjusted")
    assert found.best.model.states == 2
    assert found.best.loglik == pytest.approx(toy_fit.loglik)
    pd.testing.assert_frame_equal(found.table, he.compare(list(found.fits.values())).reset_index(drop=True))
    assert found.best.bic_adjusted == pytest.approx(np.log(1000) * toy_fit.n_params_adjusted - 2 * toy_fit.loglik)


def test_compare_refuses_fits_to_different_observations(union, union_fit):
    with pytest.raises(he.ModelError, match="different observations"):
        he.compare([union_fit, he.HMM(he.Logit("union ~ married"), 2).fit(union)])


def test_the_one_se_rule_takes_the_fewest_states_and_then_the_largest_penalty():
    arguments = TRUTHS["logit"].model, drawn("logit", [8] * 300), [1, 2, 3], [0.01, 0.05], 5
    best, cautious = (he.cross_validate(*arguments, starts=4, rule=rule) for rule in ("best", "one_se"))
    top = best.table.loc[best.table["score"].idxmax()]
    assert (best.best.model.states, best.best.model.penalty) == (top["states"], top["penalty"])
    assert (cautious.best.model.states, cautious.best.model.penalty) == (2, 0.05)
    np.testing.assert_allclose(best.table["se"], best.scores.sem(axis=1))


def test_a_cell_with_a_separated_fold_is_chosen_on_its_score():
    truth = he.HMM(he.Logit("y"), 2).at(CHAIN | {"y.intercept": [-40, 1]})
    with pytest.warns(he.FitWarning, match="infinity"):
        found = he.cross_validate(truth.model, truth.simulate(200, 20, seed=1), penalties=[0, 100], folds=5, starts=10)
    assert found.table.loc[0, "separated"] > 0
    assert found.best.model.penalty == 0


def test_an_impossible_unit_is_scored_with_half_a_count_added():
    panel = he.Panel.from_sequences([[0, 1, 0], [1, 1, 0], [0, 0, 1], [2, 0, 1]])
    found = he.cross_validate(he.HMM(he.Categorical("y"), 1), panel, folds={unit: unit for unit in range(4)})
    assert found.table.loc[0, "impossible"] == 1
    assert found.scores.iloc[0, 3] == pytest.approx(np.log(np.array([5.5, 4.5, 0.5]) / 10.5).sum())
    assert found.scores.iloc[0, 0] == pytest.approx(3 * np.log(4 / 9))


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize("family", [he.Categorical("y"), he.Logit("y"), he.Ordinal("y"), he.Poisson("y")])
def test_one_odd_unit_does_not_decide(family):
    """All units but one go from 0 to 1 for good."""
    y = (np.arange(15) >= np.random.default_rng(0).integers(2, 13, (60, 1))).astype(int)
    y[0] = [0] * 5 + [1] * 5 + [0] * 5
    if not isinstance(family, he.Logit):
        y[1:] *= 9
    found = he.cross_validate(he.HMM(family, 2), he.Panel.from_sequences(y), states=[1, 2], starts=5)
    assert found.best.model.states == 2
    assert np.isfinite(found.scores).all(axis=None)
    assert found.table.loc[1, "impossible"] == 1


def test_a_fold_that_fit_would_refuse_is_left_out_of_every_score():
    frame = drawn("gaussian", [6] * 60).to_frame()
    panel, folds = panel_of(frame.assign(rare=frame["id"] == 0)), {unit: unit % 3 for unit in range(60)}
    with pytest.warns(he.FitWarning, match="leaves out fold 0.*rare.* does not vary"):
        found = he.cross_validate(he.HMM(he.Gaussian("y ~ rare"), 2), panel, [1, 2], folds=folds, starts=3)
    assert found.scores[0].isna().all()
    assert found.table["failed"].tolist() == [1, 1]
    np.testing.assert_allclose(found.table["score"], found.scores.mean(axis=1))


def test_the_standard_error_leaves_out_the_sizes_of_the_folds():
    """A change of units adds a constant to each observation's score."""
    frame = drawn("gaussian", np.random.default_rng(0).integers(3, 100, 40)).to_frame()
    plain, scaled = (
        he.cross_validate(TRUTHS["gaussian"].model, panel_of(frame.assign(y=unit * frame["y"])), [1, 2], starts=3)
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(plain.table["se"], scaled.table["se"], rtol=1e-5)
    assert (plain.table["se"] < plain.scores.sem(axis=1).to_numpy() / 3).all()


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ bs(x, df=4)"])
def test_nothing_of_a_held_out_unit_reaches_its_training_fit(formula):
    model, frame = he.HMM(he.Gaussian(formula), 2), drawn("gaussian", [6] * 120).to_frame()
    held = frame["id"] < 40
    frame.loc[held, "x"] += 1
    found = he.cross_validate(model, panel_of(frame), folds={unit: unit >= 40 for unit in range(120)}, starts=2)
    assert found.scores.iloc[0, 0] == pytest.approx(
        model.fit(panel_of(frame[~held]), starts=2).score(panel_of(frame[held]))
    )


def test_folds_are_even_keep_groups_together_and_split_copies():
    frame = drawn("logit", [2] * 30).to_frame().assign(family=lambda rows: rows["id"] // 3, w=2)
    by_group = held_out_weights(data_of(panel_of(frame)), 5, "family", seed=0).toarray()
    assert (np.ptp(by_group.reshape(5, 10, 3), axis=2) == 0).all()
    assert by_group.sum(axis=1).tolist() == [6] * 5
    by_copy = held_out_weights(data_of(panel_of(frame, weight="w")), 4, None, seed=0).toarray()
    assert (by_copy.sum(axis=0) == 2).all()
    assert (by_copy == 1).any()


def test_one_sequence_cannot_be_cross_validated(toy, toy_fit):
    with pytest.raises(he.ModelError, match="splits by unit"):
        he.cross_validate(toy_fit.model, toy)


def test_criteria_that_mean_nothing_are_refused():
    panel = drawn("poisson", [200])
    counts, measures = (he.HMM(family("y"), 1).fit(panel) for family in (he.Poisson, he.Gaussian))
    with pytest.raises(he.ModelError, match="one unit"):
        he.select(counts.model, panel, [1, 2], criterion="bic_units")
    with pytest.raises(he.ModelError, match="one unit"):
        _ = counts.bic_units
    assert he.compare([counts])["bic_units"].isna().all()
    with pytest.raises(he.ModelError, match="a density and another a probability"):
        he.compare([counts, measures])


@pytest.mark.parametrize(("initial", "states", "count"), [("free", 2, 5), ("stationary", 3, 8)])
def test_moves_that_nobody_makes_are_no_parameters(initial, states, count):
    rng = np.random.default_rng(0)
    panel = he.Panel({"id": range(300), "y": rng.normal(6 * rng.integers(states, size=300))}, id="id")
    model = he.HMM(he.Gaussian("y"), states, initial=initial)
    with warnings.catch_warnings(action="ignore" if initial == "stationary" else "error"):
        assert model.fit(panel).n_params == model.fit_many([panel]).table.loc[0, "n_params"] == count
