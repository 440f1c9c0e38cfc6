import numpy as np
import pytest
from pytest import approx

import hmm_engine as he

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")

Y = he.Gaussian("y")
POISSON, DISPERSED = (he.HMM(Y, 2, transition=he.Durations(law)) for law in ("poisson", "negative_binomial"))
MEASURES = {"initial": [0.5, 0.5], "y.intercept": [0, 2], "y.sd": [1, 1]}


@pytest.mark.parametrize(("means", "length"), [([8, 60], 300), ([120, 250], 1500)])
def test_the_default_search_finds_long_stays(means, length):
    truth = POISSON.at(MEASURES | {"duration.mean": means})
    panel = truth.simulate(1, length, seed=1)
    assert POISSON.fit(panel).loglik >= POISSON.fit(panel, start=truth).loglik - 1e-4


def test_a_size_of_1_is_the_plain_chain():
    panel = DISPERSED.at(MEASURES | {"duration.mean": [6, 9], "duration.size": [5, 8]}).simulate(20, 50, seed=1)
    plain = he.HMM(Y, 2).fit(panel, starts=2)
    geometric = DISPERSED.replace(constraints=["duration.size[*] = 1"]).fit(panel, starts=2)
    assert geometric.loglik == approx(plain.loglik, abs=1e-6)
    assert geometric.params["duration.mean[0]"] == approx(1 / plain.transition[0, 1], rel=1e-4)
    test = he.lr_test(plain, DISPERSED.fit(panel, starts=2))
    assert (test.df, test.p_value < 1e-4) == (2, True)


def test_stays_of_one_occasion_are_a_boundary():
    panel = POISSON.at(MEASURES | {"duration.mean": [1, 5], "y.intercept": [0, 10]}).simulate(1, 300, seed=1)
    fit = POISSON.fit(panel, starts=3)
    assert (fit.status, fit.params["duration.mean[0]"]) == ("converged", approx(1))
    assert np.isnan(fit.se["duration.mean[0]"]) and fit.se["duration.mean[1]"] > 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: he.Durations("gamma"), "negative_binomial"),
        (lambda: POISSON.at(MEASURES | {"duration.mean": [0.5, 2]}), "duration.mean"),
        (lambda: POISSON.at(MEASURES | {"duration.mean": [2, 2], "transition": np.full((2, 2), 0.5)}), "elsewhere"),
    ],
)
def test_what_has_no_meaning_is_refused(make, words):
    with pytest.raises(he.ModelError, match=words):
        make()


def test_a_study_takes_no_move_given_an_exit_for_a_plain_one():
    truth = DISPERSED.at(MEASURES | {"duration.mean": [5, 5], "duration.size": [1, 1]})
    study = he.Study({"only": he.Scenario(truth, 30, 20)}, {"plain": he.Estimator(he.HMM(Y, 2), starts=2)}, 2)
    truths = study.run().estimates.groupby("parameter")["truth"].first()
    assert truths.filter(like="transition").isna().all()
    assert truths["y.intercept[1]"] == 2
