import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, drawn, panel_of

import hmm_engine as he
from hmm_engine.estimation.cross_validation import held_out_weights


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


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_a_cell_with_a_separated_fold_is_shown_and_not_chosen():
    truth = he.HMM(he.Logit("y"), 2).at(CHAIN | {"y.intercept": [-40, 1]})
    found = he.cross_validate(truth.model, truth.simulate(200, 20, seed=1), penalties=[0, 100], folds=5, starts=10)
    assert found.table.loc[0, "separated"] > 0
    assert found.table["score"].idxmax() == 0
    assert found.best.model.penalty == 100
    assert "passed over" in found.note


def test_an_impossible_unit_is_counted():
    panel = he.Panel.from_sequences([[0, 1, 0], [1, 1, 0], [0, 0, 1], [2, 0, 1]])
    with pytest.warns(he.FitWarning, match="doubtful"):
        table = he.cross_validate(he.HMM(he.Categorical("y"), 1), panel, folds=4).table
    assert (table.loc[0, "impossible"], table.loc[0, "score"]) == (1, -np.inf)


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
    by_group = held_out_weights(panel_of(frame), 5, "family", seed=0)
    assert (np.ptp(by_group.reshape(5, 10, 3), axis=2) == 0).all()
    assert by_group.sum(axis=1).tolist() == [6] * 5
    by_copy = held_out_weights(panel_of(frame, weight="w"), 4, None, seed=0)
    assert (by_copy.sum(axis=0) == 2).all()
    assert (by_copy == 1).any()


def test_one_sequence_cannot_be_cross_validated(toy, toy_fit):
    with pytest.raises(he.ModelError, match="splits by unit"):
        he.cross_validate(toy_fit.model, toy)
