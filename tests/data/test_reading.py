import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hmm_engine.api.panel import Panel, data_of
from hmm_engine.errors import DataError

CLEAN = "id,t,café x,y\n007,1,0.5,None\n007,2,,b\n7,1,1234.25,b\n7,2,-1,NA\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["007", 1, 0.5, "None"], ["007", 2, None, "b"], ["7", 1, 1234.25, "b"], ["7", 2, -1, None]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Panel.read(path, **options)

    return read


def check(panel):
    assert data_of(panel).index().tolist() == [("007", 1), ("007", 2), ("7", 1), ("7", 2)]
    assert_array_equal(data_of(panel).column("café x"), [0.5, np.nan, 1234.25, -1])
    assert (data_of(panel).column("y").levels, data_of(panel).column("y").codes.tolist()) == (
        ("None", "b"),
        [0, 1, 1, -1],
    )


@pytest.mark.parametrize(
    "content, options",
    [
        (CLEAN, {}),
        (EUROPEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (EUROPEAN.replace(";", "\t"), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", "\n\n,,,\n"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("é", "e\u0301"), {}),
        ("Survey, wave 1\n\n" + CLEAN, {}),
        ("Survey;;;\n" + EUROPEAN, {}),
        ("id,t,a,b\n" + CLEAN, {"skip": 1}),
        (CLEAN.replace(",,", ",-99,"), {"missing": -99}),
        (EUROPEAN.replace(";;", ";-99,0;"), {"missing": ["-99"]}),
        (CLEAN.replace(",,", ",.,"), {"missing": "."}),
        (CLEAN.replace(",,", ",NaN,"), {}),
        (CLEAN.replace("1234.25", '"1,234.25"'), {"thousands": ","}),
        (EUROPEAN.replace("1234", "1.234"), {"thousands": "."}),
        (EUROPEAN.replace("1234", "1\xa0234"), {"thousands": " "}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_files_as_people_save_them(read, content, options):
    check(read(content, id="id", time="t", **options))


@pytest.mark.parametrize(
    "content, options, message",
    [
        (CLEAN.encode("cp1252"), {}, "encoding="),
        (CLEAN.encode("utf-16-le"), {}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "encoding="),
        (CLEAN.replace("café x", "y"), {}, "named 'y'"),
        (CLEAN.replace(",,", ","), {}, "Line 3 .* 3 cells"),
        (CLEAN.replace("0.5", "0,5"), {}, "Line 2 .* 5 cells"),
        (CLEAN + "8,1,1,b\n" * 300 + "9,1,1,5,b\n", {}, "Line 306 .* 5 cells"),
        (CLEAN.replace("None", '"None'), {}, "quote"),
        (CLEAN + CLEAN, {}, "header .* again"),
        (CLEAN + "Total,,5,\n", {"id": "id"}, "'Total'"),
        (CLEAN, {"id": "unit"}, "no column 'unit'"),
        ("x;y\n1.234;1\n", {}, "'1.234'.*thousands="),
        ("x;y\n1.234;0,5\n", {}, "'1.234'.*thousands="),
        ("1,2\n3,4\n", {}, "column names"),
        ("x\n0,5\n1,5\n", {}, "sep="),
        ("", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        ("t\n01/02/2021\n", {"time": "t"}, "date_format="),
        ("t\n01/13/2021\n", {"time": "t", "date_format": "%d/%m/%Y"}, "'01/13/2021'"),
        ("t\n01/02/2021\n", {"time": "t", "date_format": "mixed"}, "codes such as"),
        (CLEAN, {"wide": "z", "id": "id"}, "matches no column"),
        ("id,y1,y01\n1,0,0\n", {"wide": "y"}, "'y1' and 'y01'"),
        ("id,y1,y\n1,0,0\n", {"wide": "y"}, "two columns named 'y'"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


@pytest.mark.parametrize("content, value", [(EUROPEAN.replace("-1", "-1o"), "-1o"), ("café x\tb\n1,234\t1", "1,234")])
def test_unclear_numbers_are_named_on_use(read, content, value):
    with pytest.raises(DataError, match=value):
        data_of(read(content)).column("café x")


@pytest.mark.parametrize("sep", ",;")
def test_types(read, sep):
    value = 0.1234567890123456789 / 7
    panel = read(f"id,b,x\n10,TRUE ,{value!r}\n9,false,1\n9,,2\n".replace(",", sep), id="id")
    assert panel.units.tolist() == [9, 10]
    assert_array_equal(data_of(panel).column("b"), [0, np.nan, 1])
    assert data_of(panel).column("x")[-1] == value


def test_an_empty_line_in_a_single_column_is_a_missing_value(read):
    assert_array_equal(data_of(read("y\n1\n\n0\n1\n\n\n")).column("y"), [1, np.nan, 0, 1])
    assert_array_equal(data_of(read("y\n1\nNA\n")).column("y"), [1, np.nan])


def test_an_accent_is_one_letter_however_it_is_encoded(read):
    assert data_of(read("id,y\n1,caf\u00e9\n1,cafe\u0301\n", id="id")).factor("y").levels == ("café",)


def test_na_can_be_a_value(read):
    assert read("id,y\nNA,1\nZA,0\n", id="id", missing=[]).units.tolist() == ["NA", "ZA"]


@pytest.mark.parametrize("times, date_format", [("01.02.2021 01.03.2021", "%d.%m.%Y"), ("202102 202103", "%Y%m")])
def test_date_format(read, times, date_format):
    panel = read("t;y\n" + "".join(f"{time};1\n" for time in times.split()), time="t", date_format=date_format)
    assert data_of(panel).times().levels == ("2021-02-01", "2021-03-01")


@pytest.mark.parametrize(
    "header, wide, times",
    [
        ("y1,y2,y3", "y", (1, 2, 3)),
        ("y_1980,y_1982,y_1984", ["y"], (1980, 1982, 1984)),
        ("2021-01-01,2021-02-01,2021-03-01", "y", ("2021-01-01", "2021-02-01", "2021-03-01")),
        ("wave 9 score,wave 10 score,wave 11 score", "y=wave * score", (9, 10, 11)),
        ("pre,mid,post", "y=*", ("pre", "mid", "post")),
    ],
)
def test_wide(read, header, wide, times):
    panel = read(f"who,{header}\nb,1,,0\na,0,1,1\n", id="who", wide=wide)
    assert (panel.columns, data_of(panel).times().levels) == (("who", "time", "y"), times)
    assert_array_equal(data_of(panel).column("y"), [0, 1, 1, 1, np.nan, 0])


def test_wide_with_several_variables(read):
    panel = read("sex;x1_2;x1_1;x_2;y1;y2\nf;0,5;1,5;7;yes;no\nm;2;3;8;no;no\n", wide=["y", "x", "x1"], time="t")
    assert data_of(panel).index().tolist() == [(0, 1), (0, 2), (1, 1), (1, 2)]
    assert data_of(panel).column("x1").tolist() == [1.5, 0.5, 3, 2]
    assert_array_equal(data_of(panel).column("x"), [np.nan, 7, np.nan, 8])
    assert (data_of(panel).factor("y").codes.tolist(), data_of(panel).per_unit("sex").tolist()) == (
        [1, 0, 0, 0],
        ["f", "m"],
    )


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(ROWS, columns=["id", "t", "café x", "y"]).astype({"y": "category"}).fillna({"café x": -99})
    frame.set_index(["id", "t"]).to_parquet(tmp_path / "data.parquet")
    check(Panel.read(tmp_path / "data.parquet", -99, id="id", time="t"))
    (tmp_path / "data.parquet").write_text(CLEAN, "utf-8")
    with pytest.raises(DataError, match="as Parquet"):
        Panel.read(tmp_path / "data.parquet")


def test_excel(tmp_path):
    book, path = pytest.importorskip("openpyxl").Workbook(), tmp_path / "data.xlsx"
    sheets = {
        "notes": [["About these data"]],
        "long": [["Survey"], [], ["id", "t", "café x", "y"], *ROWS[:2], [], *ROWS[2:]],
        "wide": [["who", datetime.date(2021, 1, 31), datetime.date(2021, 2, 28)], [1, 0.5, "#DIV/0!"], [2, 1, 2]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    check(Panel.read(path, id="id", time="t"))
    with pytest.raises(DataError, match=r"sheet=.*'long', 'wide'"):
        Panel.read(path)
    with pytest.raises(DataError, match="'#ERROR' at unit 1, time 2021-02-28"):
        data_of(Panel.read(path, id="who", wide="y", sheet="wide")).column("y")
    assert_array_equal(
        data_of(Panel.read(path, "#ERROR", id="who", wide="y", sheet=3)).column("y"), [0.5, np.nan, 1, 2]
    )


@pytest.mark.parametrize(
    ("times", "date_format"),
    [
        ("11.2021 12.2021 01.2022 02.2022", "%m.%Y"),
        ("2021.10 2021.11 2021.12 2022.01", "%Y.%m"),
        ("2021.3 2021.4 2022.1 2022.2", None),
        ("20213 20214 20221 20222", None),
        ("202151 202152 202201 202202", None),
    ],
)
def test_dates_that_pass_for_numbers_are_refused(read, times, date_format):
    content = "id;t;y\n" + "".join(f"1;{time};{y}\n" for y, time in enumerate(times.split()))
    with pytest.raises(DataError, match="look like dates"):
        read(content, id="id", time="t")
    if date_format:
        assert_array_equal(data_of(read(content, id="id", time="t", date_format=date_format)).column("y"), range(4))


def test_fractions_of_years_are_plain_numbers(read):
    assert read("t,y\n2021.5,1\n2021.75,1\n2022,0\n2022.5,0\n", time="t").n_inserted == 1


def test_marks_by_column(read):
    content = "id,t,x,y\n99,1,99,?\n99,2,1,99\n"
    panel = read(content, id="id", time="t", missing={"x": 99, "y": ["?"]})
    assert_array_equal([data_of(panel).column("x"), data_of(panel).column("y")], [[np.nan, 1], [np.nan, 99]])
    for missing, message in [(99, "by column"), ("-99,-98", "comma"), ({"z": 99}, "no column 'z'")]:
        with pytest.raises(DataError, match=message):
            read(content, id="id", time="t", missing=missing)


@pytest.mark.parametrize("foot", ["Mean,1,3\nSD,1,1", "Mittelwert,1,3", "Total,3,7\nSource: clinic 2,,"])
def test_rows_of_summaries_are_not_units(read, foot):
    with pytest.raises(DataError, match="at the foot"):
        read(f"id,y1,y2\nP1,1,3\nP2,2,4\n{foot}\n", id="id", wide="y")
    assert read("id,y1,y2\nND,1,3\nSD,2,4\n", id="id", wide="y").n_units == 2


def test_numbered_labels_keep_their_order_and_gaps(read):
    wide = read("id,y_w1,y_w10,y_w2\n1,1,10,2\n", id="id", wide="y=y_*")
    long = read("id,t,y\n1,T1,1\n1,T10,10\n1,T2,2\n", id="id", time="t")
    for panel in (wide, long):
        assert_array_equal(data_of(panel).column("y"), [1, 2, *[np.nan] * 7, 10])


@pytest.mark.parametrize(("names", "wide", "message"), [("age,2019,2020", "y=*", "'age'"), ("y1,Y2,y3", "y", "'Y2'")])
def test_doubtful_occasions_of_a_wide_file_are_named(read, names, wide, message):
    with pytest.raises(DataError, match=message):
        read(f"id,{names}\n1,0,1,0\n", id="id", wide=wide)
