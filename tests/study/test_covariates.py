"""Whatever a scenario's function returns, each replicate gets what its draw would get alone."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, MEASURES, TRUTHS

import hmm_engine as he

TRUTH = TRUTHS["gaussian"]
TABLE, BUFFER = pd.DataFrame(index=range(300)), np.zeros(300)


def one_table(rng, units, length):
    TABLE["x"] = rng.normal(size=300)
    return TABLE


def one_buffer(rng, units, length):
    return {"x": rng.standard_normal(out=BUFFER)}


def categories_in_any_order(rng, units, length):
    g = rng.choice(["a", "b", "c"], 300)
    return pd.DataFrame({"x": rng.normal(size=300), "g": pd.Categorical(g, pd.unique(g))})


def own_ids(rng, units, length):
    count = rng.integers(8, 16)
    ids = 1 + rng.permutation(50)[:count]
    return {"id": ids.repeat(length), "t": np.tile(range(length), count), "x": rng.normal(size=count * length)}


def study_of(covariates, estimator, replicates=8, truth=TRUTH):
    return he.Study({"a": he.Scenario(truth, 50, 6, covariates)}, {"ml": estimator}, replicates)


@pytest.mark.parametrize("covariates", [one_table, one_buffer, categories_in_any_order])
def test_estimates_are_those_of_each_draw_alone(covariates):
    model = he.HMM(he.Gaussian("y ~ x + g" if covariates is categories_in_any_order else "y ~ x"), 1)
    study = study_of(covariates, he.Estimator(model, starts=1))
    for replicate, rows in study.run().estimates.groupby("replicate"):
        alone = model.fit(study.draw("a", replicate), starts=1)
        np.testing.assert_allclose(rows["estimate"], alone.params)


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize("folds", [10, {unit: unit % 3 for unit in range(1, 51)}], ids=["dealt", "by id"])
def test_folds_suit_each_replicates_own_units(folds):
    options = {"states": [1, 2, 3], "folds": folds, "starts": 2}
    study = study_of(own_ids, he.Estimator(TRUTH.model, **options), 12)
    for fit in study.run().fits.itertuples():
        panel = study.draw("a", fit.replicate)
        if folds == 10 and panel.n_units < 10:
            assert f"not {panel.n_units}." in fit.message
        else:
            assert fit.loglik == he.cross_validate(TRUTH.model, panel, **options).best.loglik


def test_covariates_that_the_truth_cannot_take_fail_their_replicate_unless_it_is_the_first():
    values = {name.replace("y.x", "y.log(x)"): value for name, value in (CHAIN | MEASURES).items()}
    truth, calls = he.HMM(he.Gaussian("y ~ log(x)"), 2).at(values), iter(range(99))

    def covariates(rng, units, length):
        return {"x": rng.uniform(1, 2, 300) * (-1 if next(calls) in (3, 4, 8) else 1)}

    study = study_of(covariates, he.Estimator(truth.model, starts=1), truth=truth)
    with pytest.warns(he.FitWarning, match="2 failed"):
        fits = study.run().fits
    assert fits.loc[fits["message"].str.contains("log"), "replicate"].tolist() == [3, 4]
    with pytest.raises(he.DataError, match=r"scenario 'a' cannot be drawn.*log"):
        study.run()


def test_a_version_1_folder_of_business_days_is_not_continued(tmp_path):
    def weekdays(rng, units, length):
        dates = np.tile(pd.bdate_range("2020-01-01", periods=30), 10)
        return {"id": np.arange(300) // 30, "t": dates, "x": rng.normal(size=300)}

    study_of(weekdays, TRUTH.model, 1).run(tmp_path)
    (tmp_path / "study.json").write_text((tmp_path / "study.json").read_text().replace('"version": 2', '"version": 1'))
    with pytest.raises(he.ModelError, match="scenario 'a' meant something else"):
        study_of(weekdays, TRUTH.model, 2).run(tmp_path)
