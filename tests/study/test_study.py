import concurrent.futures
import json
import multiprocessing
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS

import hmm_engine as he

MODEL = he.HMM(he.Gaussian("y ~ x"), 2)
STORED = Path(__file__).parents[1] / "stored"


def normal_x(rng, units, length):
    return pd.DataFrame({"x": rng.normal(size=units * length)})


def scenario(units=40, **options):
    return he.Scenario(TRUTHS["gaussian"], units, 6, **{"covariates": normal_x} | options)


def study(replicates=12, scenarios=None, **options):
    estimators = {"ml": he.Estimator(MODEL, starts=2), "shrunk": he.Estimator(MODEL.replace(penalty=2), starts=2)}
    return he.Study(scenarios or {"small": scenario(labels={"n": 40})}, estimators, replicates, **options)


@pytest.fixture(scope="module")
def results():
    return study(30).run()


def test_every_estimator_sees_the_draw_that_can_be_rebuilt_alone(results):
    panel = study().draw("small", 17)
    for name, model in {"ml": MODEL, "shrunk": MODEL.replace(penalty=2)}.items():
        rows, fit = results.estimates.query(f"replicate == 17 and estimator == {name!r}"), model.fit(panel, starts=2)
        np.testing.assert_allclose(rows[["estimate", "se"]], np.c_[fit.params, fit.se])


def test_more_replicates_or_scenarios_leave_the_earlier_ones_unchanged(results):
    wider = study(5, {"first": scenario(), "small": scenario()}).run().estimates
    same, other = (wider.query("scenario == @name")["estimate"].to_numpy() for name in ("small", "first"))
    np.testing.assert_array_equal(same, results.estimates.query("replicate < 5")["estimate"])
    assert (same != other).all()


def test_the_summary_follows_its_definitions(results):
    table = results.summary(baseline="ml").set_index(["estimator", "parameter"])
    rows = results.estimates.query("estimator == 'shrunk'")
    slope, row = rows.query("parameter == 'y.x'"), table.loc[("shrunk", "y.x")]
    errors = slope["estimate"] - 0.5
    assert row[["bias", "bias_mcse", "rmse"]].tolist() == pytest.approx(
        [errors.mean(), errors.sem(), (errors**2).mean() ** 0.5]
    )
    assert row["coverage"] == (errors.abs() < 1.959964 * slope["se"]).mean()
    assert row["rmse_change"] == pytest.approx(100 * (row["rmse"] / table.loc[("ml", "y.x"), "rmse"] - 1))
    relative = rows.query("truth != 0").eval("estimate / truth - 1")
    assert row["rmsre"] == pytest.approx(((relative**2).groupby(rows["replicate"]).mean() ** 0.5).mean())
    assert results.overview()["n"].tolist() == [40, 40]


def test_states_are_aligned_to_a_truth_in_any_order():
    values = {
        "initial": [0.3, 0.3, 0.4],
        "transition": 0.7 * np.eye(3) + 0.1,
        "y.intercept": [5, -5, 0],
        "y.sd": [1, 1, 1],
    }
    truth = he.HMM(he.Gaussian("y"), 3).at(values)
    table = he.Study({"s": he.Scenario(truth, 50, 10)}, {"ml": truth.model}, 5).run().summary()
    assert table["rmse"].max() < 0.2


def test_selection_procedures_report_how_often_they_choose_each_cell():
    estimators = {
        "bic": he.Estimator(MODEL, states=[1, 2, 3], starts=2),
        "cv": he.Estimator(MODEL, states=[1, 2], penalties=[0, 500], folds=3, starts=2),
    }
    found = he.Study({"s": scenario()}, estimators, 4).run()
    assert found.selection()[["states", "penalty", "rate"]].to_numpy().tolist() == [[2, 0, 1]] * 2
    assert found.overview()["right_states"].tolist() == [1, 1]


def test_failed_and_separated_fits_are_counted():
    truth = he.HMM(he.Logit("y"), 2).at(CHAIN | {"y.intercept": [-30, 30]})
    estimators = {"ml": he.Estimator(truth.model, starts=2), "wrong": he.HMM(he.Logit("y ~ absent"), 2)}
    with pytest.warns(he.FitWarning, match="6 failed.*absent"):
        found = he.Study({"s": he.Scenario(truth, 50, 10)}, estimators, 6).run()
    table = found.overview().set_index("estimator")
    assert table.loc["ml", "separated"] > 0
    assert table.loc["wrong", ["replicates", "failed"]].tolist() == [6, 6]
    assert found.summary().query("estimator == 'wrong'")["n_estimates"].eq(0).all()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_run_that_was_killed_resumes_to_the_same_estimates(results, tmp_path):
    def dying(rng, units, length):
        if len(list(tmp_path.glob("chunks/*.json"))):
            os._exit(1)
        return normal_x(rng, units, length)

    doomed = study(30, {"small": scenario(covariates=dying, labels={"n": 40})})
    child = multiprocessing.get_context("fork").Process(target=doomed.run, args=(tmp_path, None, 1))
    child.start()
    child.join()
    assert child.exitcode == 1
    assert len(he.load_study(tmp_path).fits) == 8
    (first,) = tmp_path.glob("chunks/*.json")
    written = first.stat().st_mtime_ns
    pd.testing.assert_frame_equal(study(30).run(tmp_path).estimates, results.estimates, check_exact=True)
    pd.testing.assert_frame_equal(he.load_study(tmp_path).estimates, results.estimates, check_exact=True)
    assert first.stat().st_mtime_ns == written


def test_a_directory_with_a_different_study_is_refused_and_left_alone(tmp_path):
    study(2).run(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    shifted = scenario(covariates=lambda *arguments: normal_x(*arguments) + 1)
    others = [study(2, seed=1), study(2, {"small": scenario(41)}), study(2, {"small": shifted})]
    for other in (*others, he.Study({"small": scenario()}, {"ml": MODEL}, 2)):
        with pytest.raises(he.ModelError, match="different study"):
            other.run(tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.json")}


def test_a_damaged_chunk_is_named(tmp_path):
    study(1).run(tmp_path)
    (chunk,) = tmp_path.glob("chunks/*.json")
    chunk.write_text(chunk.read_text()[:100])
    with pytest.raises(he.DataError, match=chunk.name):
        study(2).run(tmp_path)


def test_a_version_1_folder_opens():
    stored = he.load_study(STORED / "study-1")
    assert json.loads((STORED / "study-1" / "study.json").read_text())["version"] == 1
    pd.testing.assert_frame_equal(stored.estimates, pd.read_csv(STORED / "study-1-estimates.csv"))


def test_a_local_study_calls_the_users_function_in_order_on_the_callers_thread(results, monkeypatch):
    callers = []

    def noting(rng, units, length):
        callers.append((os.getpid(), threading.get_ident()))
        return {"x": rng.normal(size=units * length)}

    monkeypatch.setattr("hmm_engine.engine.subsets._WORTH_A_SLAB", 1)
    threaded = study(30, {"small": scenario(covariates=noting)}).run(threads=3)
    assert callers == [(os.getpid(), threading.get_ident())] * 30
    pd.testing.assert_frame_equal(threaded.estimates, results.estimates, check_exact=True)


def test_a_process_pool_matches_a_local_run(results):
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        remote = study(30, {"small": scenario(covariates=lambda rng, n, t: {"x": rng.normal(size=n * t)})}).run(
            executor=pool
        )
    pd.testing.assert_frame_equal(remote.estimates, results.estimates, check_exact=True)


def test_dask_matches_a_local_run_though_a_worker_is_killed(results, tmp_path):
    from distributed import Client, LocalCluster

    mark, parent = tmp_path / "killed", os.getpid()

    def deadly(rng, units, length):
        if os.getpid() != parent and not mark.exists():
            mark.touch()
            os._exit(1)
        return {"x": rng.normal(size=units * length)}

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        remote = study(30, {"small": scenario(covariates=deadly)}).run(tmp_path / "study", client)
    assert mark.exists()
    pd.testing.assert_frame_equal(remote.estimates, results.estimates, check_exact=True)


@pytest.mark.parametrize("chain", [{}, {"transition": "~ x"}, {"initial": "~ x"}])
def test_states_that_a_constraint_names_are_aligned_too(chain):
    free = MODEL.replace(**chain)
    models = {"free": free, "reversed": free.replace(constraints=["y.intercept[0] >= y.intercept[1]"])}
    rows = he.Study({"one": scenario(100)}, models, 2).run().estimates
    columns = ["truth", "estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(*(own[columns] for _, own in rows.groupby("estimator")), atol=1e-4)


def test_a_label_keeps_its_name_in_the_summary(results):
    assert results.summary().loc[0, ["n", "n_estimates"]].tolist() == [40, 30]


@pytest.mark.parametrize("step", [2, 0.5])
def test_a_fit_with_any_step_can_be_the_truth(step):
    frame = study().draw("small", 0).to_frame()
    fit = MODEL.fit(he.Panel(frame.assign(t=step * frame["t"]), id="id", time="t"), starts=2)
    assert he.Study({"one": he.Scenario(fit, 10, 6, normal_x)}, {"ml": MODEL}).draw("one", 0).n_occasions == 60


def test_a_fixed_parameter_stays_fixed_where_the_other_state_suits_the_constraint():
    truth = TRUTHS["transition_formula"].at({"transition[0,1].x": 0, "transition[1,0].x": 1})
    model = truth.model.replace(constraints=["transition[1,0].x = 0"])
    summary = he.Study({"one": he.Scenario(truth, 100, 6, normal_x)}, {"ml": model}, 10).run().summary()
    summary = summary.set_index("parameter")
    assert summary.loc["transition[1,0].x", ["mean", "sd"]].tolist() == [0, 0]
    assert np.isnan(summary.loc["transition[1,0].x", "coverage"])
    assert summary.loc[["y.intercept[0]", "y.intercept[1]", "transition[0,1].x"], "bias"].abs().max() < 0.2


def test_an_interval_that_does_not_exist_does_not_cover():
    truth = he.HMM(he.Categorical("y", levels=[0, 1]), 1).at({"y": [0.95, 0.05]})
    estimators = {"ml": truth.model, "quick": he.Estimator(truth.model, cov=None)}
    found = he.Study({"one": he.Scenario(truth, 1, 20)}, estimators, 100).run()
    rows = found.estimates.query("parameter == 'y[0,1]' and estimator == 'ml'")
    coverage = found.summary(parameters="y[0,1]")["coverage"]
    assert coverage[0] == ((rows["lower"] < 0.05) & (rows["upper"] > 0.05)).sum() / 100 < 0.75
    assert np.isnan(coverage[1])


def test_another_contrast_than_the_truths_has_no_true_value():
    truth = he.HMM(he.Gaussian("y ~ f"), 1).at({"y.intercept": 0, "y.f[b]": 5, "y.f[c]": 6, "y.sd": 1})
    scenarios = {"one": he.Scenario(truth, 1, 30, lambda rng, units, length: {"f": list("abc") * 10})}
    models = {"same": truth.model, "other": he.HMM(he.Gaussian("y ~ f", reference={"f": "b"}), 1)}
    truths = he.Study(scenarios, models, 1).run().estimates.set_index(["estimator", "parameter"])["truth"]
    assert truths["same", "y.f[c]"] == 6
    assert np.isnan(truths["other", "y.f[c]|f=b"])


def test_a_version_1_folder_is_not_continued_with_an_estimator_that_meant_something_else(tmp_path):
    def begun(replicates):
        scenarios = {"one": he.Scenario(TRUTHS["gaussian"], 50, 6, normal_x)}
        return he.Study(scenarios, {"penalised": TRUTHS["gaussian"].model.replace(penalty=0.1)}, replicates)

    begun(2).run(tmp_path)
    (tmp_path / "study.json").write_text((tmp_path / "study.json").read_text().replace('"version": 2', '"version": 1'))
    assert len(begun(2).run(tmp_path).fits) == 2
    with pytest.raises(he.ModelError, match="'penalised' meant something else"):
        begun(3).run(tmp_path)
    assert len(he.load_study(tmp_path).fits) == 2


def test_a_folder_says_when_its_releases_differ(tmp_path, monkeypatch):
    assert set(he.load_study(STORED / "study-1").fits["release"]) == {"0.1.0"}
    study(2).run(tmp_path)
    monkeypatch.setattr("hmm_engine.study.replicates.__version__", "9.0")
    for results in (lambda: study(3).run(tmp_path), lambda: he.load_study(tmp_path)):
        with pytest.warns(he.FitWarning, match=f"4 by {he.__version__}, 2 by 9.0"):
            assert "different releases" in repr(results())


class Recording(concurrent.futures.ThreadPoolExecutor):
    sent = ()

    def submit(self, function, chunk):
        self.sent += (chunk,)
        return super().submit(function, chunk)


def test_an_executor_is_sent_whole_batches():
    with Recording(2) as pool:
        assert len(study(1500).run(executor=pool).fits) == 3000
    assert min(len(pickle.loads(sent).replicates) for sent in pool.sent[:-1]) > 100


def test_a_fit_is_sent_without_its_data():
    lagged = he.HMM(he.Gaussian("y ~ lag(y, fill=0)"), 2)
    fit = lagged.fit(
        lagged.at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1], "y.lag(y)": 0.3}).simulate(2000, 10, seed=0)
    )
    fit.summary()
    design = he.Study({"a": he.Scenario(fit, 20, 5)}, {"b": lagged}, 1)
    with Recording(1) as pool:
        assert design.run(executor=pool).fits["loglik"][0] == lagged.fit(design.draw("a", 0)).loglik
    assert [len(sent) < 10_000 for sent in pool.sent] == [True]


@pytest.mark.parametrize(
    "family, values", [(he.Poisson, {"y.lag(y)": 0.25}), (he.Gaussian, {"y.lag(y)": 1e9, "y.sd": [1]})]
)
def test_an_exploding_draw_is_one_failed_replicate(family, values):
    model = he.HMM(family("y ~ lag(y, fill=0)"), 1)
    design = he.Study({"a": he.Scenario(model.at(values | {"y.intercept": [0.2]}), 1, 60)}, {"b": model}, 20)
    with pytest.warns(he.FitWarning, match="failed"):
        fits = design.run().fits
    exploded = fits["message"].str.contains("explode")
    assert (len(fits), set(fits["status"][exploded])) == (20, {"failed"})
    assert family is he.Gaussian or (fits["status"] == "converged").any()


def test_a_cluster_without_workers_is_named_and_waited_for(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr("hmm_engine.study.workers._PATIENCE", 0.1)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        threading.Timer(1.5, cluster.scale, [1]).start()
        with pytest.warns(he.FitWarning, match="no workers, and 2 replicates"):
            assert len(study(2).run(executor=client).fits) == 4
