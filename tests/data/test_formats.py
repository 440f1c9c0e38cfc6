"""Files of other programs, and text in other layouts."""

import bz2
import gzip
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.model.responses import responses_of

TABLE = pd.DataFrame({"id": [7, 7, 8, 8], "t": [1, 2, 1, 2], "z": ["a b", "é", None, "é"], "x": [0.7, 1.5, -2, None]})
CSV = TABLE.to_csv(index=False).encode()


def check(path, **options):
    found = he.Panel.read(path, id="id", time="t", **options).to_frame()[list(TABLE)]
    pd.testing.assert_frame_equal(found, TABLE, check_dtype=False)


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("suffix, pack", [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress)])
def test_compressed_text(file, suffix, pack):
    check(file(pack(CSV), f"data.csv.{suffix}"))
    for damaged in (pack(CSV)[:-12], CSV):
        with pytest.raises(he.DataError, match="cannot be unpacked"):
            check(file(damaged, f"data.csv.{suffix}"))


def test_an_archive_of_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", CSV)
        archive.writestr("__MACOSX/._data.csv", "")
    check(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", CSV)
    with pytest.raises(he.DataError, match="holds 2 files"):
        check(path)


@pytest.mark.parametrize(
    "text",
    [
        'id  t z      x\n 7  1 "a b" .7 \n 7\t2 é   1.5\n\n 8  1 NA    -2\n 8  2 é     NA\n',
        'A title\nid t z x\n7 1 "a b" 0,7\n7 2 é 1,5\n8 1 NA -2\n8 2 é NA\n',
        '"id" "t" "z" "x"\n"a" 7 1 "a b" 0.7\n"b" 7 2 "é" 1.5\n"c" 8 1 NA -2\n"d" 8 2 "é" NA\n',
        '"id","t","z","x"\n"1",7,1,"a b",0.7\n"2",7,2,"é",1.5\n"3",8,1,NA,-2\n"4",8,2,"é",NA\n',
        "id\tt\tz\tx\n3\t7\t1\ta b\t0.7\n5\t7\t2\té\t1.5\n6\t8\t1\t\t-2\n9\t8\t2\té\t\n",
        '"","id","t","z","x"\n"1",7,1,"a b",0.7\n"2",7,2,"é",1.5\n"3",8,1,NA,-2\n"4",8,2,"é",NA\n',
    ],
)
def test_spaces_and_the_row_names_of_r(file, text):
    check(file(text, "data.dat"))


def test_spaces_inside_one_column_do_not_split_it(file):
    assert data_of(he.Panel.read(file("y\nlevel 1\nlevel 2\n"))).factor("y").levels == ("level 1", "level 2")
    assert he.Panel.read(file("my y\nvery good\nvery bad\n")).columns == ("my y",)
    assert he.Panel.read(file("sleep stage\nStage 1\nStage 2\n")).columns == ("sleep stage",)
    assert he.Panel.read(file("a b\n1 2\n")).columns == ("a", "b")
    with pytest.raises(he.DataError, match="Line 2"):
        he.Panel.read(file("id at y\n1 2021-01-01 10:00 5\n1 2021-01-02 10:00 6\n"), id="id")


def test_no_header(file):
    path = file("501 0 1 1\n502 1 1 0\n")
    for options in ({}, {"wide": "y=*"}, {"id": "id"}):
        with pytest.raises(he.DataError, match="header=False"):
            he.Panel.read(path, **options)
    assert data_of(he.Panel.read(path, header=False, id="1", wide="y=*")).column("y").tolist() == [0, 1, 1, 1, 1, 0]
    found = he.Panel.read(file("A title\np1,1,yes\np1,2,no\n"), header=False, skip=1, id="1", time="2")
    assert found.to_frame().values.tolist() == [["p1", 1, "yes"], ["p1", 2, "no"]]
    with pytest.raises(he.DataError, match="header=False"):
        he.Panel.read(file("2021-01-01,0.5\n2021-01-02,0.7\n"))
    assert data_of(he.Panel.read(file("1\n0\n1\n"), header=False)).column("1").tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "mark", [".", ".a", "#N/A", "#NULL!", "#DIV/0!", "NULL", "N/A", "\\N", "?", "-", "#N/D", "Err:502"]
)
def test_marks_of_missing_values_are_no_levels(file, mark):
    path = file(f"id,z\n1,agree\n1,{mark}\n1,disagree\n")
    for data in (he.Panel.read(path, id="id"), he.Panel({"z": ["agree", mark, "disagree"]})):
        with pytest.raises(he.DataError, match=r"at .*time 1, which looks like a mark"):
            data_of(data).column("z")
    assert data_of(he.Panel.read(path, mark, id="id")).column("z").codes.tolist() == [0, -1, 1]
    assert data_of(he.Panel.read(path, id="id")).factor("z", [mark, "agree", "disagree"]).codes.tolist() == [1, 0, 2]
    assert set(data_of(he.Panel.read(path, {"z": []}, id="id")).column("z").levels) == {mark, "agree", "disagree"}


def test_signs_can_be_levels_and_a_mark_is_no_id(file):
    assert data_of(he.Panel.from_sequences(["GA-T?"])).column("y").levels == ("-", "?", "A", "G", "T")
    assert data_of(he.Panel({"y": ["+", "++", "-"]})).column("y").levels == ("+", "++", "-")
    with pytest.raises(he.DataError, match="An id"):
        he.Panel.read(file("id,y\nP1,1\n#N/A,0\nP2,1\n"), id="id")


def test_nan_is_missing_among_text_as_among_numbers(file):
    assert data_of(he.Panel.read(file("id,z\n1,Nan\n1,NaN\n1,Ann\n"), id="id")).column("z").codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "last, column, value",
    [
        ("007;1;a", "id", "007"),
        ("123456789012345678901234567890;1;a", "id", "123456789012345678901234567890"),
        ("9;0,5;a", "x", 0.5),
        ("9;0.5;a", "x", 0.5),
        ('9;1; "b c"', "z", "b c"),
    ],
)
def test_what_the_first_lines_do_not_show(file, last, column, value):
    frame = he.Panel.read(file("id;x;z\n" + "1;1;z\n" * 300_000 + last), id="id").to_frame()
    assert (frame[column] == value).sum() == 1


def test_a_code_is_spelt_alike_all_through_a_long_file(file):
    frame = he.Panel.read(file("id,z\n" + "1,01\n" * 1_500_000 + "1,01\n1,a\n1,b\n1,c\n"), id="id").to_frame()
    assert set(frame["z"]) == {"01", "a", "b", "c"}


@pytest.mark.parametrize("row, cells", [("9,1", 2), ("9,1,a,5", 4), ('9,"a,b"', 2)])
def test_a_ragged_line_deep_in_a_large_file(file, row, cells):
    half = '1,0.123456789,"a,b"\n1,0.123456789,\n' * 150_000
    assert he.Panel.read(file(f"id,x,z\n{half}"), id="id").n_occasions == 300_000
    with pytest.raises(he.DataError, match=f"Line 300002 .* {cells} cells"):
        he.Panel.read(file(f"id,x,z\n{half}{row}\n{half}"), id="id")


@pytest.mark.parametrize("odd", ["2021-02-30", "2021", "2021-01-0x", "NA"])
def test_an_odd_date_among_plain_ones_is_named(file, odd):
    with pytest.raises(he.DataError, match="row 2"):
        he.Panel.read(file(f"t,y\n2021-01-01,1\n2021-01-02,1\n{odd},1\n"), time="t")


@pytest.mark.parametrize("names", ["y94,y96,y98,y00,y02", "y60,y70,y80,y90,y00"])
def test_two_digit_years_in_a_wide_file(file, names):
    path = file(f"id,{names}\n1,0,1,2,3,4\n")
    with pytest.raises(he.DataError, match="date_format='%y'"):
        he.Panel.read(path, id="id", wide="y")
    assert data_of(he.Panel.read(path, id="id", wide="y", date_format="%y")).column("y").tolist() == [0, 1, 2, 3, 4]


def test_a_code_is_spelt_alike_at_every_occasion_of_a_wide_file(file):
    assert he.Panel.read(file("y1,y2\n01,01\n01,ab\n01,cd\n01,ef\n01,gh\n"), wide="y").to_frame()["y"].nunique() == 5


@pytest.mark.parametrize("name", ["data.json", "data.xlsb", "data.csv.zst", "data.dta.gz", "data.mat"])
def test_formats_that_cannot_be_read_are_not_taken_for_text(file, name):
    with pytest.raises(he.DataError, match=r"These can|Unpack"):
        he.Panel.read(file(CSV, name))


@pytest.mark.parametrize(
    "suffix", ["xlsx", "xls", "ods", "feather", "dta", "sav", "por", "sas7bdat", "xpt", "rds", "rda"]
)
def test_every_suffix_has_its_library(file, suffix):
    with pytest.raises(he.DataError, match="cannot be read as"):
        he.Panel.read(file(CSV * 50, f"data.{suffix}"))
    with pytest.raises(FileNotFoundError):
        he.Panel.read(f"absent.{suffix}")


def test_a_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(he.DataError, match=r"hmm-engine\[spss\]"):
        he.Panel.read(file(CSV, "data.sav"))


def test_tables_written_by_libraries(tmp_path):
    readstat, rdata = pytest.importorskip("pyreadstat"), pytest.importorskip("rdata")
    writers = {
        "feather": TABLE.to_feather,
        "ods": lambda path: TABLE.to_excel(path, index=False, engine="odf"),
        "dta": lambda path: TABLE.astype({"x": "float32"}).fillna({"z": ""}).to_stata(path, version=118),
        "sav": lambda path: readstat.write_sav(TABLE, path),
        "xpt": lambda path: readstat.write_xport(TABLE, path),
        "rds": lambda path: rdata.write_rds(path, TABLE.fillna({"z": ""}).astype({"z": object})),
    }
    for suffix, write in writers.items():
        write(tmp_path / f"data.{suffix}")
        found = he.Panel.read(tmp_path / f"data.{suffix}", id="id", time="t")
        assert_array_equal(data_of(found).column("x"), TABLE["x"])
        assert (data_of(found).column("z").levels, data_of(found).column("z").codes.tolist()) == (
            ("a b", "é"),
            [0, 1, -1, 1],
        )


def test_value_labels_are_ordered_levels_and_declared_values_are_missing(tmp_path):
    path, health = tmp_path / "data.sav", {1: "poor", 2: "fair", 3: "good", 4: "unused", 8: "unsure", 9: "refused"}
    frame = pd.DataFrame({"id": 1, "t": [1, 2, 4, 5, 6], "y": [3, 1, 9, 2, 8], "age": [20, 21, 22, 23, 99]})
    labels = {"y": health, "t": dict.fromkeys(range(7), "a wave"), "age": {99: "or more"}}
    pytest.importorskip("pyreadstat").write_sav(frame, path, variable_value_labels=labels, missing_ranges={"y": [9]})
    for missing in ({"y": 8}, "unsure"):
        found = he.Panel.read(path, missing, id="id", time="t")
        assert responses_of(he.Ordinal("y"))[0].learn_levels(data_of(found)) == ("poor", "fair", "good")
        assert (data_of(found).column("y").codes.tolist(), data_of(found).column("age")[-1]) == (
            [2, 0, -1, -1, 1, -1],
            99,
        )
    codes = he.Panel.read(path, ["unsure", "or more"], labels=False)
    assert_array_equal(
        [data_of(codes).column("y"), data_of(codes).column("age")],
        [[3, 1, np.nan, 2, np.nan], [20, 21, 22, 23, np.nan]],
    )
    with pytest.raises(he.DataError, match="labels=False"):
        he.HMM(he.Gaussian("y"), 1).fit(he.Panel.read(path))


@pytest.mark.parametrize(
    "suffix, format, numbers",
    [("dta", "%tdDD/NN/CCYY", [22281.0, 22371.0]), ("sav", "QYR8", [13_828_838_400.0, 13_836_614_400.0])],
)
def test_dates_in_any_display_format(tmp_path, suffix, format, numbers):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")
    write(pd.DataFrame({"t": numbers, "y": [0, 1]}), tmp_path / f"data.{suffix}", variable_format={"t": format})
    assert data_of(he.Panel.read(tmp_path / f"data.{suffix}", time="t")).times().levels == ("2021-01-01", "2021-04-01")


def test_the_labels_of_a_wide_file(tmp_path):
    write, path = pytest.importorskip("pyreadstat").write_dta, tmp_path / "data.dta"
    frame, labels = pd.DataFrame({"y1": [3, 3], "y2": [1, 2]}), {1: "low", 2: "mid", 3: "high"}
    write(frame, path, variable_value_labels={"y1": labels, "y2": labels})
    assert data_of(he.Panel.read(path, wide="y")).factor("y").levels == ("low", "mid", "high")
    write(frame, path, variable_value_labels={"y1": labels, "y2": {1: "high", 2: "mid"}})
    with pytest.raises(he.DataError, match="code 1 means 'high' in 'y2'"):
        he.Panel.read(path, wide="y")


def test_the_column_types_of_r():
    pytest.importorskip("rdata")
    data = he.Panel.read(Path(__file__).with_name("every-type.rds"), id="id", time="day")
    first = data.to_frame().iloc[0]
    assert (data.step, first["at"], first["dt"]) == ("1 day", pd.Timestamp("2021-03-27 09:00+01"), pd.Timedelta("1min"))
    assert [data_of(data).factor(name).levels for name in ("f", "o", "lab")] == [
        ("lo", "hi"),
        ("b", "a"),
        ("good", "poor"),
    ]
    assert (data_of(data).factor("lab").codes.tolist(), first["s"], first["i64"]) == ([0, 1, -1, 0], "é", 2**53 + 1)
    assert_array_equal([data_of(data).column("n"), data_of(data).column("l")], [[1, np.nan, 3, 4], [1, np.nan, 0, 1]])


def test_one_data_frame_among_several(tmp_path):
    path, table = tmp_path / "data.RData", TABLE[["id", "t", "x"]]
    pytest.importorskip("rdata").write_rda(path, {"a": table, "b": table[["x"]], "v": np.ones(3)})
    assert he.Panel.read(path, id="id").n_units == 2
    assert he.Panel.read(path, sheet="b").columns == ("x",)
    with pytest.raises(he.DataError, match="sheet=: 'a', 'b'"):
        he.Panel.read(path)


def test_errors_and_formulas_in_a_sheet(tmp_path):
    book, path = pytest.importorskip("openpyxl").Workbook(), tmp_path / "data.xlsx"
    for row in [["z", "x"], ["a", 1], ["#N/A", 2], ["b", 3]]:
        book.active.append(row)
    book.save(path)
    with pd.option_context("io.excel.xlsx.reader", "calamine"), pytest.raises(he.DataError, match="'#ERROR' at time 1"):
        data_of(he.Panel.read(path)).column("z")
    book.active["B4"] = "=B3+1"
    book.save(path)
    with pytest.raises(he.DataError, match=r"Cell B4 .* formula but no value"):
        he.Panel.read(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(computed := tmp_path / "computed.xlsx", "w") as new:
        for name in old.namelist():  # as a spreadsheet saves a formula whose result is ""
            new.writestr(name, old.read(name).replace(b'<c r="B4">', b'<c r="B4" t="str">'))
    assert_array_equal(data_of(he.Panel.read(computed)).column("x"), [1, 2, np.nan])


def test_trading_days_as_a_spreadsheet_counts_them(file):
    path = file("t,y\n" + "".join(f"{44200 + day},1\n" for day in range(30) if day % 7 < 5))
    with pytest.raises(he.DataError, match="same days of each week"):
        he.Panel.read(path, time="t")
    found = he.Panel.read(path, time="t", date_format="excel")
    assert (found.step, found.n_inserted, data_of(found).times().levels[0]) == ("business day", 0, "2021-01-04")
