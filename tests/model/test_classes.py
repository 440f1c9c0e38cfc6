import numpy as np
import pandas as pd
import pytest
from pytest import approx

import hmm_engine as he

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")

Y = he.Gaussian("y")
STICKY, RESTLESS = [[0.95, 0.05], [0.05, 0.95]], [[0.3, 0.7], [0.7, 0.3]]
MEASURES = {"initial": [0.5, 0.5], "y.intercept": [0, 4], "y.sd": [1, 1]}
TRUTH = he.HMM(Y, 2, classes=2).at(MEASURES | {"class": [0.3, 0.7], "transition": [STICKY, RESTLESS]})
PANEL = TRUTH.simulate(200, 12, seed=1)
UNEQUAL = he.HMM(Y, 2, classes=he.Classes(2, states=[1, 2], responses="own"))


def unequal_panel():
    values = {"class": [0.4, 0.6], "initial[0|class=1]": 0.5, "transition[class=1]": STICKY, "y.sd[class=0]": [1]}
    values |= {"y.intercept[class=0]": [10], "y.intercept[class=1]": [0, 4], "y.sd[class=1]": [1, 1]}
    return UNEQUAL.at(values).simulate(100, 8, seed=2)


@pytest.mark.parametrize("seed", range(3))
def test_the_largest_class_comes_first(seed):
    fit = TRUTH.model.fit(PANEL, starts=4, seed=seed)
    assert fit.transition == approx(np.array([RESTLESS, STICKY]), abs=0.05)
    drawn = PANEL.to_frame().groupby("id")["class"].first()
    assert (fit.membership(PANEL).to_numpy().argmax(axis=1) == 1 - drawn).mean() > 0.95


def test_classes_of_one_size_keep_their_labels_in_bootstraps_and_studies():
    even = TRUTH.at({"class": [0.5, 0.5]})
    fit = even.model.fit(even.simulate(100, 12, seed=3), starts=4)
    assert fit.bootstrap(20).se["transition[0,0|class=0]"] < 0.06
    study = he.Study({"even": he.Scenario(even, 100, 12)}, {"ml": he.Estimator(even.model, starts=4)}, 12)
    estimates = study.run().estimates.query("parameter == 'transition[0,0|class=0]'")
    assert estimates["estimate"].to_numpy() == approx(0.95, abs=0.08)


def test_classes_are_chosen():
    plain = he.HMM(Y, 2)
    chosen = he.select(plain, PANEL, states=[1, 2], classes=[1, 2, 3], starts=4)
    assert list(chosen.fits) == [(1, 1), (2, 1), (2, 2), (2, 3)]
    assert chosen.best is chosen.fits[2, 2]
    assert chosen.fits[2, 3].loglik >= chosen.best.loglik - 1e-6
    grid = he.cross_validate(plain, PANEL, states=[2], classes=[1, 2], folds=3, starts=3)
    assert grid.best.loglik == approx(chosen.best.loglik)
    estimator = he.Estimator(plain, states=[2], classes=[1, 2], starts=3)
    chose = he.Study({"two": he.Scenario(TRUTH, 100, 12)}, {"bic": estimator}, 3).run().selection()
    assert chose.reset_index()[["classes", "rate"]].to_numpy().tolist() == [[2, 1]]


def test_a_class_is_tested_by_the_bootstrap_alone():
    one, two = he.HMM(Y, 2).fit(PANEL, starts=2), TRUTH.model.fit(PANEL, starts=3)
    with pytest.raises(he.ModelError, match="classes"):
        he.lr_test(one, two)
    assert he.lr_test(one, two, bootstrap=9).p_value == approx(0.1)


def test_one_state_in_each_class_is_a_latent_class_model():
    items = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)) + np.repeat([0, 3], 30)[:, None])
    panel = he.Panel.from_sequences(items.to_numpy().tolist())
    mixture = he.HMM(Y, 1, classes=he.Classes(2, responses="own")).fit(panel)
    still = he.HMM(Y, 2, allowed=np.eye(2, dtype=bool)).fit(panel)
    assert (mixture.loglik, mixture.n_params) == (approx(still.loglik), still.n_params)


def test_unequal_classes_are_decoded_and_saved(tmp_path):
    panel = unequal_panel()
    fit = UNEQUAL.fit(panel, starts=6)
    assert fit.n_params == 1 + 2 + 7
    paths = fit.decode(panel)
    assert (paths.to_numpy() == panel.to_frame()[["class", "state"]].to_numpy()).all(axis=1).mean() > 0.97
    assert list(fit.smooth(panel).columns) == [(0, 0), (1, 0), (1, 1)]
    fit.save(tmp_path / "fit.json")
    loaded = he.load(tmp_path / "fit.json")
    assert (loaded.model, loaded.score(panel)) == (UNEQUAL, approx(fit.loglik))
    np.testing.assert_array_equal(loaded.transition, fit.transition)


@pytest.mark.parametrize("kind", ["transition", "coefficients", "starts", "states", "paths", "response"])
def test_plots(kind):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    for model, panel in [(UNEQUAL, unequal_panel()), (TRUTH.model, PANEL)]:
        assert model.fit(panel, starts=2).plot(kind).has_data()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: he.Classes(2, states=[2, 3]), "responses='own'"),
        (lambda: he.Classes(2, states=[2], responses="own"), "for each of the 2"),
        (lambda: he.Classes(2, "x"), "such as '~ x'"),
        (lambda: he.HMM(Y, 1, classes=2), "all alike"),
        (lambda: he.HMM(Y, 2, classes=he.Classes(2, "~ lag(y)")), "cannot depend on the response"),
        (lambda: he.HMM(Y, 2, classes=2, constraints=["initial[0|class=2] = 1"]).fit(PANEL), "run from 0 to 1"),
        (lambda: TRUTH.at({"y.sd[0|class=1]": 2}), "share their responses"),
        (lambda: he.select(UNEQUAL, PANEL, states=[2, 3]), "states= of its own"),
        (lambda: he.HMM(Y, 2, classes=2).fit(he.Panel({"y": np.arange(30.0) % 7})), "units"),
    ],
)
def test_what_has_no_meaning_is_refused(make, words):
    with pytest.raises(he.ModelError, match=words):
        make()
