import io
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cases import drawn, panel_of

import hmm_engine as he
from hmm_engine.cli import main

FIT = "fit data.csv --id id --time t --logit 'y ~ x + lag(y)' --states 2 --starts 3 --penalty 0.1"
MODEL = he.HMM(he.Logit("y ~ x + lag(y)"), 2, penalty=0.1)


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = drawn("lagged", [6] * 300).to_frame()[["id", "t", "x", "g", "y"]]
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            ended = main(shlex.split(line))
        except SystemExit as stop:
            ended = stop.code
        captured = capsys.readouterr()
        assert ended == status, captured.err
        return captured.err if status else captured.out

    return run


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_fit_prints_the_summary_or_writes_the_table(frame, run):
    fit = MODEL.fit(panel_of(frame), starts=3)
    assert run(FIT).strip() == fit.summary()
    np.testing.assert_allclose(table(run(f"{FIT} --format csv"))["se"], fit.table()["se"])
    rows = json.loads(run(f"{FIT} --format json"))
    assert {row["parameter"]: row["estimate"] for row in rows} == pytest.approx(fit.table()["estimate"].to_dict())


def test_fit_by_writes_a_row_for_each_part(frame, run):
    run(f"{FIT} --by g -o parts.csv")
    wanted = MODEL.fit_many(panel_of(frame), by="g", starts=3).table
    np.testing.assert_allclose(pd.read_csv("parts.csv", index_col="g")["loglik"], wanted["loglik"])


def test_select_by_a_criterion_under_constraints(run, toy):
    found = table(
        run("select toy --categorical y --states 1-3 --criterion aic --constraint 'y[0,1] >= 0.4' --format csv")
    )
    wanted = he.select(he.HMM(he.Categorical("y"), 1, constraints=["y[0,1] >= 0.4"]), toy, [1, 2, 3], "aic")
    np.testing.assert_allclose(found["aic"], wanted.table["aic"])
    assert found.query("chosen")["states"].tolist() == [wanted.best.model.states]


def test_select_by_cross_validation_prints_the_grid_and_the_chosen_model(run):
    text = run("select union --logit 'union ~ educ + lag(union)' --states 1,2 --penalties 0,0.05 --folds 3 --starts 3")
    assert text.index("Held-out") < text.index("chooses states=2") < text.index("union.educ")


def test_decode_and_predict_apply_a_saved_fit(frame, run):
    run(f"{FIT} --save fit.json")
    fit, past = he.load("fit.json"), frame.query("t < 4")
    past.to_csv("new.csv", index=False)
    frame.query("t >= 4").drop(columns="y").to_csv("future.csv", index=False)
    decoded = table(run("decode fit.json new.csv --probabilities smooth"))
    assert decoded["state"].tolist() == fit.decode(panel_of(past)).tolist()
    np.testing.assert_allclose(decoded["p1"], fit.smooth(panel_of(past))[1])
    np.testing.assert_allclose(table(run("predict fit.json new.csv"))["y"], fit.predict(panel_of(past))["y"])
    ahead = pd.DataFrame(json.loads(run("predict fit.json new.csv --steps 2 --future future.csv --format json")))
    np.testing.assert_allclose(ahead["y"], fit.forecast(panel_of(past), 2, frame.query("t >= 4"))["y"])


def test_a_wide_spreadsheet_gives_the_same_fit_as_the_long_file(frame, run):
    wide = frame.assign(y=np.where(frame["y"] == 1, "Yes", "no ")).pivot(index="id", columns="t", values=["y", "x"])
    wide.set_axis([f"{name}{t}" for name, t in wide], axis=1).to_excel("wide.xlsx")
    assert run(FIT.replace("data.csv", "wide.xlsx --wide y --wide x")) == run(FIT)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("data.csv", "absent.csv"), "absent.csv"),
        (FIT.replace("~ x", "~ z"), "'z'"),
        (FIT.replace("--id id --time t", ""), "--id"),
        (f"{FIT} --states two", "--states"),
        (f"{FIT} --constraint 'y.z = 0'", "y.z"),
        (f"{FIT} --offset x", "takes no --offset"),
        (f"{FIT} -o data.csv", "overwrite"),
        (f"{FIT} --save nowhere/fit.json", "folder"),
        ("fit toy --states 2", "Name a response"),
        ("select toy --categorical y --states 3-1", "states"),
        ("decode data.csv data.csv", "data.csv"),
    ],
)
def test_bad_input_is_one_line_and_a_failing_exit(frame, run, line, message):
    (said,) = run(line, status=2).splitlines()
    assert message in said
    pd.testing.assert_frame_equal(pd.read_csv("data.csv"), frame)


@pytest.mark.parametrize("mark", ["-99", "x=-99"])
def test_a_saved_fit_remembers_the_marks_of_missing_values(frame, run, mark):
    frame.assign(x=frame["x"].mask(frame.index == 8, -99)).to_csv("data.csv", index=False)
    run(f"{FIT} --missing {mark} --save fit.json")
    assert table(run("predict fit.json data.csv"))["y"].isna().sum() == 1


def test_a_batch_in_which_every_part_fails_is_an_error(frame, run):
    assert "No part" in run("fit data.csv --id id --logit 'y ~ g' --states 2 --by g", 2)


def test_messages_name_options_as_they_are_typed(frame, run):
    frame.to_csv("data.csv", encoding="utf-16")
    assert "give its --encoding:" in run(FIT, 2)


@pytest.mark.parametrize("target", ["-o t.tex", "-o t.csv.gz", "-o t.md", "-o t.csv --format json", "--save fit.rds"])
def test_no_file_is_other_than_its_name_says(frame, run, target):
    assert target.split()[1].rpartition(".")[2] in run(f"{FIT} {target}", 2)
    assert os.listdir() == ["data.csv"]


def test_a_saved_fit_brings_its_time_columns_and_step(frame, run):
    frame.assign(day=frame["t"] // 3 * 1.02, beep=frame["t"] % 3).to_csv("data.csv", index=False, header=False)
    line = "data.csv --no-header --id 1 --time 6 --time 7 --step 1 --categorical 5 --states 2 --starts 2"
    run(f"fit {line} --save fit.json")
    assert table(run("decode fit.json data.csv --no-header")).columns.tolist() == ["1", "6", "7", "state"]
    assert table(run("predict fit.json data.csv --no-header --steps 2"))[["6", "7"]][:2].values.tolist() == [
        [2, 0],
        [2, 1],
    ]
    assert "--no-header" in run(f"fit {line.replace('--no-header', '')}", 2)


def test_output_redirected_on_windows_is_utf_8(frame, run):
    frame.assign(id="患者" + frame["id"].astype(str)).to_csv("data.csv", index=False)
    run(f"{FIT} --save fit.json")
    for line, words in [("decode fit.json data.csv", "患者7,"), ("select --help", "--penalties")]:
        command, environment = [sys.executable, "-m", "hmm_engine", *line.split()], {"PYTHONIOENCODING": "cp1252"}
        assert words in subprocess.check_output(command, env=os.environ | environment).decode()


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_results_print_in_ascii(toy, toy_fit):
    tied = toy_fit.model.replace(constraints=["transition[0,0] = transition[1,1]"]).fit(toy)
    profile, chosen = toy_fit.profile("transition[0,0]", points=3), he.select(toy_fit.model, toy, [1, 2])
    shown = [toy_fit.summary(), he.lr_test(tied, toy_fit), toy_fit.bootstrap(3), toy_fit.assess(replicates=0), profile]
    assert all(str(each).isascii() for each in [*shown, chosen])


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--rates", {"transition": he.Rates()}),
        ("--rates '~ x'", {"transition": he.Rates("~ x")}),
        ("--durations poisson", {"transition": he.Durations("poisson")}),
        ("--classes 2 --membership '~ g'", {"classes": he.Classes(2, "~ g")}),
        ("--classes 2 --own-responses --class-states 2,1", {"classes": he.Classes(2, states=[2, 1], responses="own")}),
    ],
)
def test_further_chains_are_fitted_and_applied(frame, run, options, arguments):
    run(f"fit data.csv --id id --time t --logit 'y ~ x' --states 2 --starts 1 {options} --save fit.json")
    fit, panel = he.load("fit.json"), panel_of(frame)
    assert fit.model == he.HMM(he.Logit("y ~ x"), 2, **arguments)
    decoded = table(run("decode fit.json data.csv --probabilities smooth --format csv"))
    assert decoded["state"].tolist() == pd.DataFrame(fit.decode(panel))["state"].tolist()
    np.testing.assert_allclose(decoded.iloc[:, -fit.smooth(panel).shape[1] :], fit.smooth(panel))


@pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
def test_classes_are_selected_and_their_members_listed(frame, run):
    grid = table(run("select data.csv --id id --time t --logit y --states 2 --classes 1-2 --starts 2 --format csv"))
    assert grid["classes"].tolist() == [1, 2]
    run("fit data.csv --id id --time t --logit y --states 2 --classes 2 --starts 2 --save fit.json")
    members = table(run("decode fit.json data.csv --probabilities membership --format csv"))
    np.testing.assert_allclose(
        members.groupby("id")[["class0", "class1"]].first(), he.load("fit.json").membership(panel_of(frame))
    )
    assert "belongs to --rates" in run(f"{FIT} --exact 1", status=2)


def test_fit_with_a_lasso_and_a_ridge(frame, run):
    fit = MODEL.replace(shrink=[he.Lasso("y", 9, group="term"), he.Ridge(["y.x"], 2)]).fit(panel_of(frame), starts=3)
    line = f"{FIT} --lasso y 9 --lasso-group term --ridge y.x 2 --format csv"
    np.testing.assert_allclose(table(run(line))["estimate"], fit.table()["estimate"])
    np.testing.assert_allclose(
        table(run(f"{line} --relaxed"))["estimate"], fit.relaxed().table()["estimate"], atol=1e-5
    )
    assert "no strength" in run(f"{FIT} --lasso y", status=2)


def test_select_a_strength(frame, run):
    line = FIT.replace("fit", "select", 1).replace("--penalty", "--penalties")
    model = MODEL.replace(shrink=[he.Lasso("y")])
    for words, strengths in [("", "path"), ("--strengths 30,2.5", [30, 2.5])]:
        wanted = he.cross_validate(model, panel_of(frame), folds=3, starts=3, strengths=strengths)
        printed = table(run(f"{line} --lasso y --folds 3 {words} --path path.csv --format csv"))
        np.testing.assert_allclose(printed[["strength", "score"]], wanted.table[["strength", "score"]])
        pd.testing.assert_frame_equal(pd.read_csv("path.csv", index_col=0), wanted.path, check_names=False)
