import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, drawn, panel_of, symbols

import hmm_engine as he
from hmm_engine import api
from hmm_engine.data.pieces import split


def test_each_sequence_gets_what_fit_gives_it():
    truth = symbols(2, 3)
    frame = truth.simulate(length=[50, 200, 200, 31, 1200], seed=0).to_frame()
    fits = truth.model.fit_many(panel_of(frame), by="id")
    for unit, rows in frame.groupby("id"):
        alone = truth.model.fit(panel_of(rows))
        pd.testing.assert_frame_equal(fits[unit].starts, alone.starts)
        assert fits.table.loc[unit, alone.params.index].tolist() == alone.params.tolist()
        assert fits.table.loc[unit, "aic_adjusted"] == pytest.approx(alone.aic_adjusted)


def test_bad_data_sets_get_a_row_with_the_reason_and_one_warning():
    frame = drawn("logit", [6] * 200).to_frame()
    panels = {
        "good": panel_of(frame),
        "flat": panel_of(frame.assign(x=1.0)),
        "empty": panel_of(frame.assign(y=np.nan)),
        "lacking": panel_of(frame.drop(columns="x")),
        "table": frame,
    }
    with pytest.warns(he.FitWarning, match="4 failed") as caught:
        fits = TRUTHS["logit"].model.fit_many(panels, starts=2)
    assert len(caught) == 1
    assert fits.table["status"].tolist() == ["converged"] + ["failed"] * 4
    for key, words in {"flat": "does not vary", "empty": "response|values", "lacking": "'x'", "table": "Panel"}.items():
        assert fits.table.loc[[key], "message"].str.contains(words).all()
        with pytest.raises(ValueError, match=words):
            fits[key]


def test_a_piece_that_lacks_a_level_is_fitted_as_it_would_be_alone():
    frame = drawn("gaussian", [6] * 120).to_frame()
    frame = frame.assign(site=frame["id"] // 60, f=np.array(["a", "b", "c"])[frame["id"] % (2 + frame["id"] // 60)])
    model = he.HMM(he.Gaussian("y ~ f"), 2)
    table = model.fit_many(panel_of(frame), by="site", starts=2).table
    assert table["y.f[c]"].isna().tolist() == [True, False]
    assert table.loc[0, "loglik"] == pytest.approx(model.fit(panel_of(frame.query("site == 0")), starts=2).loglik)


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_starts():
    truth = TRUTHS["categorical"]
    panel = truth.simulate(2000, 20, seed=0)
    truth.model.fit(panel, starts=1)
    few, many = (peak_bytes(lambda count=count: truth.model.fit(panel, starts=count)) for count in (2, 50))
    assert many < 1.2 * few


@pytest.mark.parametrize("together", [True, False])
def test_a_column_holds_one_contrast_whatever_levels_a_part_lacks(together):
    frame = pd.DataFrame({"id": [0] * 8 + [1] * 12, "f": list("bc" * 4 + "abc" * 4), "x": np.arange(20) % 5})
    frame["y"] = frame["f"].map({"a": 0, "b": 5, "c": 6}) + frame["x"] + np.random.default_rng(0).normal(0, 0.01, 20)
    model, panel = he.HMM(he.Gaussian("y ~ f + x"), 1), he.Panel(frame, id="id")
    parts = [api.panel.panel_of(each) for each in split(api.panel.data_of(panel), "id")[1]]
    table = (model.fit_many(panel, by="id") if together else model.fit_many(parts)).table
    wanted = {"y.intercept[0]": [np.nan, 0], "y.f[c]": [np.nan, 6], "y.x": [1, 1]}
    wanted |= {"y.intercept[0]|f=b": [5, np.nan], "y.f[c]|f=b": [1, np.nan]}
    np.testing.assert_allclose(table[list(wanted)], pd.DataFrame(wanted), atol=0.05)


def test_an_ordinal_column_counts_from_one_threshold():
    panels = [he.Panel({"y": levels * 10}) for levels in ([1, 2, 3, 4], [2, 3, 4])]
    table = he.HMM(he.Ordinal("y"), 1).fit_many(panels).table
    assert table["y.cut[4]"].isna().tolist() == [False, True]
    assert table.loc[1, "y.intercept[0]|y=3"] == pytest.approx(np.log(2), abs=1e-5)


@pytest.mark.parametrize("caller", ["bootstrap", "assess", "study"])
def test_memory_does_not_grow_with_the_replicates(caller):
    truth = he.HMM(he.Gaussian("y"), 2).at(CHAIN | {"y.intercept": [0, 5], "y.sd": [1, 1]})
    fit = truth.model.fit(truth.simulate(1000, 20, seed=0), starts=1)
    scenarios, estimators = {"a": he.Scenario(truth, 1000, 20)}, {"ml": he.Estimator(truth.model, starts=1)}

    def work(count):
        if caller == "study":
            return he.Study(scenarios, estimators, count).run(threads=1)
        return getattr(fit, caller)(replicates=count, starts=1, threads=1)

    work(19)
    few, many = (peak_bytes(lambda count=count: work(count)) for count in (100, 400))
    assert many < 1.2 * few
