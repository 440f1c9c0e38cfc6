import json
from pathlib import Path

import pandas as pd
import pytest
from cases import drawn, fitted, panel_of

import hmm_engine as he
from hmm_engine.io.documents import read_document, write_document

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def saved(tmp_path):
    fitted("logit").save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


def test_a_version_1_file_opens_whole(union):
    fit = he.load(STORED / "fit-1.json")
    assert json.loads((STORED / "fit-1.json").read_text())["version"] == 1
    table = pd.read_csv(STORED / "fit-1-table.csv", index_col=0)
    table.loc[table.index.str.match("initial|transition"), ["z", "p"]] = float("nan")  # which are not stored
    pd.testing.assert_frame_equal(fit.table(), table)
    assert (fit.seed, len(fit.starts), fit.n_obs, fit.model.penalty) == (7, 5, 3815, 0.05)
    assert fit.score(union) == pytest.approx(fit.loglik, abs=1e-8)
    assert fit.model.fit(union, start=fit).objective == pytest.approx(fit.objective, abs=1e-8)


@pytest.mark.parametrize("name", ["fit-1-formula", "fit-1-known", "fit-1-held", "fit-2"])
def test_stored_fits_keep_their_scores_where_defaults_differ(name, union, tmp_path):
    stored = json.loads((STORED / f"{name}.json").read_text())
    panel = union if name == "fit-1-formula" else he.Panel.read(STORED / "fit-1-gaps.csv", id="id", time="t")
    he.load(STORED / f"{name}.json").save(tmp_path / "again.json")
    for fit in map(he.load, (STORED / f"{name}.json", tmp_path / "again.json")):
        assert fit.params.to_dict() == stored["params"]
        assert fit.score(panel) == pytest.approx(stored["loglik"], abs=1e-8)
        assert fit.at(fit.params).score(panel) == pytest.approx(stored["loglik"], abs=1e-8)
        assert fit.objective == stored["objective"]
        assert fit.transition.tolist() == stored["transition"]
        assert f"{stored['loglik']:.4f}" in fit.summary()


def test_a_version_1_fit_keeps_its_weekends_knots_and_single_precision():
    fit, frame = he.load(STORED / "fit-1-days.json"), pd.read_csv(STORED / "fit-1-days.csv", dtype={"x": "float32"})
    assert fit.score(he.Panel(frame, time="day")) == pytest.approx(fit.loglik, abs=1e-9)


def test_a_version_1_formula_for_the_start_keeps_its_meaning(union):
    fit = he.load(STORED / "fit-1-formula.json")
    assert (fit.model.initial, fit.n_params) == ("~ black - lag(union)", 8)
    with pytest.warns(he.FitWarning, match="conditioned on"):
        assert fit.model.fit(union, start=fit).loglik == pytest.approx(fit.loglik, abs=1e-6)


def test_a_file_holds_no_ids_and_no_rows(tmp_path):
    frame = drawn("gaussian", [6] * 300).to_frame()
    fit = he.HMM(he.Gaussian("y ~ x"), 2).fit(panel_of(frame.assign(id="patient-" + frame["id"].astype(str))))
    fit.save(tmp_path / "fit.json")
    text = (tmp_path / "fit.json").read_text()
    assert "patient" not in text
    assert not any(repr(value)[:12] in text for value in frame["y"].tolist())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "damaged|not"),
        (lambda text: "", "damaged|not"),
        (lambda text: "[1, 2]", "not"),
        (lambda text: text.replace('"loglik": -', '"loglik": -1'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_error(saved, spoil, message):
    saved.write_text(spoil(saved.read_text()))
    with pytest.raises(he.DataError, match=message):
        he.load(saved)


def test_loading_runs_no_code(saved, tmp_path):
    document = read_document(saved, "fit", 2)
    del document["version"]
    document["model"]["response"]["formula"] = f"y ~ open({str(tmp_path / 'made')!r}, 'w')"
    write_document(saved, "fit", 2, document)
    with pytest.raises(he.DataError, match="not allowed"):
        he.load(saved)
    assert not (tmp_path / "made").exists()


def test_a_save_that_fails_leaves_the_old_file(saved, monkeypatch):
    def fail(*_):
        raise OSError(28, "The disk is full")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="full"):
        fitted("gaussian").save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]
