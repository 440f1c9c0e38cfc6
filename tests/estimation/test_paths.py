"""Cross-validation along a path of strengths."""

import numpy as np
import pandas as pd
import pytest
from cases import TRUTHS, design, drawn, panel_of

import hmm_engine as he

MODEL = he.HMM(he.Gaussian("y ~ x + a + b + c"), 2, shrink=[he.Lasso("y")])
FOLDS = {unit: unit % 3 for unit in range(120)}


def with_noise(frame, rng):
    return frame.assign(**dict(zip("abc", rng.normal(size=(3, len(frame))))))


@pytest.fixture(scope="module")
def frame():
    frame = with_noise(drawn("gaussian", [6] * 120).to_frame(), np.random.default_rng(5))
    return frame.assign(x=frame["x"] * (1 + frame["id"] % 3 / 4))  # so that each fold has scales of its own


@pytest.fixture(scope="module")
def found(frame):
    return he.cross_validate(MODEL, panel_of(frame), states=[1, 2], folds=FOLDS, rule="one_se")


def at(strength, model=MODEL):
    return model.replace(shrink=[type(term)(term.on, term.strength or strength) for term in model.shrink])


@pytest.mark.parametrize("terms", [[he.Lasso("y")], [he.Ridge("y")], [he.Lasso("y"), he.Ridge("y", 5)]], ids=repr)
def test_each_cell_is_a_fit_to_the_training_units_alone(frame, terms):
    model = MODEL.replace(shrink=terms)
    scores = he.cross_validate(model, panel_of(frame), [2], [0, 2], FOLDS, strengths=[3, 200, 0, 40], starts=3).scores
    assert scores.index.tolist() == [(2, penalty, strength) for penalty in (0, 2) for strength in (200, 40, 3, 0)]
    for (_, penalty, strength), row in scores.iterrows():
        cell, fold = at(strength, model).replace(penalty=penalty), frame["id"] % 3
        fits = [cell.fit(panel_of(frame[fold != number]), starts=5) for number in range(3)]
        np.testing.assert_allclose(
            row, [fit.score(panel_of(frame[fold == n])) for n, fit in enumerate(fits)], rtol=1e-6
        )


def test_the_path_holds_the_fits_to_all_the_data(frame, found):
    assert found.path.columns.tolist() == ["y.x", "y.a", "y.b", "y.c"]
    assert found.path.shape == (20, 4) and found.path.index.is_monotonic_decreasing
    for strength, row in found.path[::4].iterrows():
        np.testing.assert_allclose(row, at(strength).fit(panel_of(frame)).params[row.index], atol=1e-5)
    strength = found.table.loc[found.chosen, "strength"]
    assert found.best.model == at(strength)
    assert found.path.loc[strength].tolist() == found.best.params[found.path.columns].tolist()


@pytest.mark.parametrize("name", ["gaussian", "logit", "poisson"])
def test_the_ladder_starts_at_the_least_strength_that_keeps_nothing(name):
    panel, model = drawn(name, [6] * 120), TRUTHS[name].model.replace(shrink=[he.Lasso("y")])
    path = he.cross_validate(model, panel, folds=2, starts=3).path
    kept = [at(share * path.index[0], model).fit(panel).params[path.columns].any() for share in (1, 0.99)]
    assert kept == [False, True] and not path.iloc[0].any()


def test_one_se_takes_the_fewest_states_and_then_the_greatest_strength(found):
    table = found.table
    top = table.loc[table["score"].idxmax()]
    close = table[table["score"] >= top["score"] - top["se"]]
    assert found.chosen == close.sort_values(["states", "strength"], ascending=[True, False]).index[0] != top.name
    assert found.best.model.states == 2
    assert (found.best.params[found.path.columns] != 0).tolist() == [True, False, False, False]


def test_threads_change_nothing(frame):
    one, three = (he.cross_validate(MODEL, panel_of(frame), folds=FOLDS, starts=3, threads=n) for n in (1, 3))
    pd.testing.assert_frame_equal(one.scores, three.scores, check_exact=True)
    pd.testing.assert_frame_equal(one.path, three.path, check_exact=True)


def test_a_strength_of_zero_may_win(frame):
    found = he.cross_validate(
        MODEL.replace(response=he.Gaussian("y ~ x")), panel_of(frame), strengths=[0, 1e4], folds=3
    )
    assert found.path["y.x"].tolist() == [0, found.best.params["y.x"]]
    assert found.best.table().loc["y.x", "p"] < 1e-6


def test_a_term_on_the_chain_with_one_state_in_the_grid():
    model = TRUTHS["transition_formula"].model.replace(shrink=[he.Lasso("transition")])
    found = he.cross_validate(model, drawn("transition_formula", [6] * 300), states=[1, 2], folds=3, starts=3)
    assert found.table.query("states == 1")["score"].round(5).nunique() == 1
    assert found.best.params["transition[0,1].x"] > 0.3


def test_a_study_chooses_a_strength_for_each_draw():
    scenario = he.Scenario(
        TRUTHS["gaussian"], 80, 6, lambda rng, units, length: with_noise(design([length] * units, rng), rng)
    )
    estimators = {
        "path": he.Estimator(MODEL, folds=3, starts=3),
        "given": he.Estimator(MODEL, folds=3, starts=3, strengths=[20, 1e4]),
        "fixed": he.Estimator(at(60), starts=3),
    }
    results = he.Study({"only": scenario}, estimators, 3).run()
    strengths = results.fits.groupby("estimator")["strength"]
    assert strengths.nunique().to_dict() == {"path": 3, "given": 1, "fixed": 0}
    slopes = results.estimates.query("parameter in ['y.x', 'y.a']")
    assert set(slopes["truth"]) == {0, 0.5} and slopes["se"].isna().all()
    assert (slopes["estimate"] - slopes["truth"]).abs().max() < 0.25


@pytest.mark.parametrize(
    ("model", "strengths", "words"),
    [
        (at(5), [1, 2], "no strength of its own"),
        (MODEL, "ladder", "'path'"),
        (MODEL, [], "from 1 to 1,000"),
        (MODEL, [1, -1], "strength"),
        (MODEL.replace(constraints=["y.x >= 0.1"]), None, "Give strengths="),
    ],
)
def test_bad_strengths(frame, model, strengths, words):
    with pytest.raises(he.ModelError, match=words):
        he.cross_validate(model, panel_of(frame), strengths=strengths)


def test_the_ladder_follows_the_unit_of_a_measurement(frame, found):
    other = he.cross_validate(MODEL, panel_of(frame.assign(y=1e3 * frame["y"])), [1, 2], folds=FOLDS, rule="one_se")
    assert other.chosen == found.chosen
    np.testing.assert_allclose(other.path / 1e3, found.path, atol=1e-3)


@pytest.mark.parametrize("terms", [[he.Lasso("y"), he.Ridge("y")], [he.Lasso(["y", "transition"])]], ids=repr)
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_one_strength_is_refused_for_unlike_units(frame, terms, unit):
    model = MODEL.replace(transition="~ x", shrink=terms)
    with pytest.raises(he.ModelError, match="Divide y by its standard deviation"):
        he.cross_validate(model, panel_of(frame.assign(y=unit * frame["y"])))
    assert he.cross_validate(model, panel_of(frame), folds=2, starts=2).best.params["y.x"] > 0.2


def test_more_slopes_than_observations_need_the_noise_fixed():
    rng = np.random.default_rng(4)
    x = pd.DataFrame(rng.normal(size=(60, 100))).add_prefix("x")
    panel = he.Panel(x.assign(id=np.arange(60) // 5, y=rng.normal(2 * x["x0"] + 1.5 * x["x1"])), id="id")
    model = he.HMM(he.Gaussian(f"y ~ {' + '.join(x)}"), 1, shrink=[he.Lasso("y")])
    with pytest.raises(he.ModelError, match=r"y.sd\[\*\] = 1"):
        he.cross_validate(model, panel)
    found = he.cross_validate(model.replace(constraints=["y.sd[*] = 1"]), panel, folds=4, starts=1)
    assert found.best.params[["y.x0", "y.x1"]].tolist() == pytest.approx([2, 1.5], abs=0.6)
