import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hmm_engine import HMM, Gaussian
from hmm_engine.api.datasets import EXAMPLES
from hmm_engine.api.panel import Panel, data_of, panel_of
from hmm_engine.data.columns import Factor
from hmm_engine.data.frames import to_frame
from hmm_engine.data.future import extend
from hmm_engine.data.pieces import split
from hmm_engine.errors import DataError

nan = np.nan
DATA = {
    "id": [14, 3, 14, 3, 14],
    "t": [8, 2, 5, 1, 6],
    "x": [0.5, 2.0, 3.0, 1.0, 4.0],
    "s": ["b", "a", None, "c", "a"],
}


@pytest.fixture
def panel():
    return Panel(DATA, id="id", time="t")


def test_rows_are_sorted_and_skipped_occasions_inserted(panel):
    assert (panel.n_units, panel.n_occasions, panel.n_inserted, panel.step) == (2, 6, 1, 1)
    assert data_of(panel).bounds.tolist() == [0, 2, 6]
    assert_array_equal(data_of(panel).column("x"), [1, 2, 3, 4, nan, 0.5])
    assert data_of(panel).column("s").codes.tolist() == [2, 0, -1, 0, -1, 1]
    assert data_of(panel).column("t").tolist() == [1, 2, 5, 6, 7, 8]
    assert data_of(panel).column("id").tolist() == [3, 3, 14, 14, 14, 14]
    assert panel.to_frame().equals(pd.DataFrame(DATA).sort_values(["id", "t"], ignore_index=True))
    assert repr(panel) == "<Panel: 2 units, 6 occasions, 1 inserted, step 1; columns id, t, x, s>"


def test_labels(panel):
    assert data_of(panel).where(4) == "unit 14, time 7"
    assert data_of(panel).index(np.array([4, 0])).tolist() == [(14, 7), (3, 1)]
    assert data_of(panel).index(np.array([], int)).tolist() == []
    assert data_of(panel).index().names == ["id", "t"]
    assert panel.units.tolist() == [3, 14]
    assert data_of(panel).times().levels == (1, 2, 5, 6, 7, 8)


def test_without_time_rows_keep_their_order():
    panel = Panel(DATA, id="id")
    assert data_of(panel).column("x").tolist() == [2, 1, 0.5, 3, 4]
    assert data_of(panel).times().codes.tolist() == [0, 1, 0, 1, 2]
    single = Panel(DATA)
    assert (single.n_units, single.step, single.id) == (1, None, ())
    assert data_of(single).index().names == ["id", "time"]
    assert data_of(single).index()[-1] == (0, 4)


def test_several_id_columns():
    panel = Panel({"a": ["y", "x ", "x", "x"], "b": [1, 2, 2, 1], "v": [1, 2, 3, 4]}, id=["a", "b"])
    assert panel.units.tolist() == [("x", 1), ("x", 2), ("y", 1)]
    assert data_of(panel).unit_name(1) == "unit (x, 2)"
    assert data_of(panel).index().tolist() == [("x", 1, 0), ("x", 2, 0), ("x", 2, 1), ("y", 1, 0)]


def test_id_and_time_may_be_the_index(panel):
    assert Panel(pd.DataFrame(DATA).set_index(["id", "t"]), id="id", time="t").to_frame().equals(panel.to_frame())


@pytest.mark.parametrize("library, table", [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_tables(panel, library, table):
    other = Panel(getattr(pytest.importorskip(library), table)(DATA), id="id", time="t")
    assert other.to_frame().equals(panel.to_frame())


def test_polars_enums_and_zones():
    pl = pytest.importorskip("polars")
    days = pd.date_range("2021-03-27", periods=3, tz="Europe/Paris")
    grade = pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "high"]))
    panel = Panel(pl.DataFrame({"t": pl.from_pandas(pd.Series(days)), "g": grade}), time="t")
    assert (panel.step, data_of(panel).factor("g").levels, data_of(panel).factor("g").codes.tolist()) == (
        "1 day",
        ("low", "high"),
        [1, -1, 0],
    )


def test_later_changes_do_not_reach_the_panel():
    frame = pd.DataFrame({"t": [1, 2], "x": [1.0, 2.0], "s": ["a", "b"], "c": pd.Categorical(["u", "v"])})
    frame["n"] = pd.array([1, 2], "Int64")
    panel, before = Panel(frame, time="t"), frame.copy()
    piece = data_of(panel).with_columns({})
    copy = panel.to_frame()
    del panel
    for table in (frame, copy):
        for name, value in {"t": 0, "x": 9.0, "s": "z", "c": "v", "n": 7}.items():
            table.loc[0, name] = value
    assert to_frame(piece).to_dict() == before.to_dict()


def test_immutable_and_picklable(panel):
    copy = pickle.loads(pickle.dumps(panel))
    assert copy.to_frame().equals(panel.to_frame())
    with pytest.raises(AttributeError):
        copy.time = "x"
    for array in (data_of(copy).bounds, copy.weights, data_of(copy).column("x"), data_of(copy).factor("s").codes):
        assert not array.flags.writeable


@pytest.mark.parametrize(
    "data, options, message",
    [
        (DATA, {"id": "ID"}, "Did you mean 'id'"),
        (DATA, {"id": "id", "time": "id"}, "more than once"),
        (DATA, {"step": 1}, "needs time"),
        (DATA, {"id": "s"}, "id 's' is missing in row 2"),
        (DATA | {"t": [1, 2, nan, 4, 5]}, {"id": "id", "time": "t"}, "missing at row 2.*unit 14"),
        (DATA | {"t": [5, 2, 5, 1, 6]}, {"id": "id", "time": "t"}, "more than one row for unit 14, time 5"),
        (DATA | {"w": [1, 2, 1, 2, 3]}, {"id": "id", "time": "t", "weight": "w"}, "changes at unit 14, time 6"),
        (DATA | {"w": [1, 0.5, 1, 0.5, 1]}, {"id": "id", "weight": "w"}, "0.5 for unit 3"),
        (DATA | {"w": [-1] * 5}, {"id": "id", "weight": "w"}, "-1 for unit 3"),
        (DATA | {"w": [0] * 5}, {"id": "id", "weight": "w"}, "0 for every unit"),
        ({"y": []}, {}, "no rows"),
        ({"a": [1], "b": [1, 2]}, {}, "equally long"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), {}, "named 'y'"),
        ([[0, 1]], {}, "from_sequences"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(DataError, match=message):
        Panel(data, **options)


def test_weights(panel):
    assert panel.weights.tolist() == [1, 1]
    assert Panel(DATA | {"w": [0, 2, 0, 2, 0]}, id="id", weight="w").weights.tolist() == [2, 0]


@pytest.mark.parametrize(
    "sequences, lengths, bounds, values",
    [
        ([[0, 1], [0, None, nan]], None, [0, 2, 5], [0, 1, 0, nan, nan]),
        (np.array([[1, 2], [3, 4]]), None, [0, 2, 4], [1, 2, 3, 4]),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), None, [0, 2, 4], [1, 2, nan, 4]),
        (np.array([[1], [2], [3]]), [1, 2], [0, 1, 3], [1, 2, 3]),
        ([[1], [2], [3]], [1, 2], [0, 1, 3], [1, 2, 3]),
        ([np.array([[1], [2]]), np.array([[3]])], None, [0, 2, 3], [1, 2, 3]),
        ([[1]], None, [0, 1], [1]),
        ([1, 0, 1], None, [0, 3], [1, 0, 1]),
        (np.array([1.5, 0]), None, [0, 2], [1.5, 0]),
        ((range(n) for n in (1, 2)), None, [0, 1, 3], [0, 0, 1]),
        (["01", "1"], None, [0, 2, 3], [0, 1, 1]),
    ],
)
def test_from_sequences(sequences, lengths, bounds, values):
    panel = Panel.from_sequences(sequences, lengths)
    assert data_of(panel).bounds.tolist() == bounds
    assert_array_equal(data_of(panel).column("y"), values)


def test_strings_are_sequences_of_letters():
    panel = Panel.from_sequences(["GAT", "TA"])
    assert panel.to_frame().to_dict("list") == {"id": [0, 0, 0, 1, 1], "y": list("GATTA")}
    assert data_of(panel).where(4) == "unit 1, time 1"
    assert Panel.from_sequences("GAT").n_units == Panel.from_sequences(["G", "A", "T"]).n_units == 1


@pytest.mark.parametrize(
    "sequences, lengths, message",
    [
        (np.zeros((3, 1)), None, "lengths="),
        (np.zeros((3, 1)), [2, 2], "add up to 4"),
        (np.zeros((3, 2)), [3], "one value"),
        (np.zeros((2, 3, 2)), None, "one value"),
        ([[[0, 1], [1, 0]]], None, "one value"),
        ([[1], []], None, "Sequence 1 has length 0"),
        ([[1], 2], None, "Sequence 1 is 2"),
        ([], None, "no sequences"),
        ({"a": [1]}, None, "not a dict"),
    ],
)
def test_bad_sequences(sequences, lengths, message):
    with pytest.raises(DataError, match=message):
        Panel.from_sequences(sequences, lengths)


def test_blank():
    panel = Panel.blank(2, [1, 3])
    assert panel.to_frame().to_dict("list") == {"id": [0, 1, 1, 1], "t": [0, 0, 1, 2]}
    assert data_of(panel).column("t").tolist() == [0, 0, 1, 2]
    assert data_of(panel).with_step("1 month") is data_of(panel)
    assert data_of(Panel.blank(3, 2)).bounds.tolist() == [0, 2, 4, 6]
    for units, length in [(0, 1), (2, 0), (2, [1, 2, 3]), (2, 1.5)]:
        with pytest.raises(DataError):
            Panel.blank(units, length)


def test_with_columns(panel):
    codes = np.array([0, 1, 1, 0, 1, 0], np.int32)
    changed = data_of(panel).with_columns(
        {"x": np.arange(6.0), "n": Factor(codes, (2, 5)), "g": Factor(codes, ("lo", "hi"))}
    )
    assert changed.column("x").tolist() == [0, 1, 2, 3, 4, 5]
    assert changed.column("n").tolist() == [2, 5, 5, 2, 5, 2]
    assert changed.factor("g", ["hi", "lo"]).codes.tolist() == [1, 0, 0, 1, 0, 1]
    frame = to_frame(changed)
    assert (frame.x.tolist(), frame.x.dtype.kind, frame.n.dtype.kind) == ([0, 1, 2, 3, 5], "i", "i")
    assert list(frame.g.cat.categories) == ["lo", "hi"]
    assert data_of(panel).column("x")[0] == 1
    with pytest.raises(DataError, match="cannot be replaced"):
        data_of(panel).with_columns({"t": np.zeros(6)})


@settings(max_examples=40, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 6)), min_size=1), st.permutations([0, 0, 1, 1, 2, 2]))
def test_pieces_equal_panels_made_from_their_rows(cells, groups):
    rows = [(unit, t, "abc"[groups[unit]], unit + t / 10, unit + 1) for unit, t in cells]
    frame, options = pd.DataFrame(rows, columns=["id", "t", "g", "x", "w"]), {"time": "t", "step": 1, "weight": "w"}
    panel = Panel(frame, "id", **options)
    keys, pieces = split(data_of(panel).with_columns({"when": data_of(panel).column("t")}), "g")
    assert keys.tolist() == sorted(set(frame.g))
    for key, piece in zip(keys, pieces, strict=True):
        alone = Panel(frame[frame.g == key], "id", **options)
        assert piece.index().equals(data_of(alone).index())
        assert (piece.n_inserted, piece.weights.tolist()) == (alone.n_inserted, alone.weights.tolist())
        assert_array_equal(piece.column("x"), data_of(alone).column("x"))
        assert_array_equal(piece.column("when"), data_of(alone).column("t"))


def test_pieces_stand_alone():
    ids = np.repeat(np.arange(1000), 2).astype(str)
    y = np.where(np.arange(2000) == 3, "l", "1")
    keys, pieces = split(data_of(Panel({"id": ids, "y": y, "note": np.arange(2000).astype(str)}, id="id")), "id")
    assert pieces[0].factor("y", [0, 1]).codes.tolist() == [1, 1]
    assert pieces[-1].column("y").tolist() == [1, 1]
    with pytest.raises(DataError, match="'l' at unit 1, time 1"):
        pieces[keys.get_loc("1")].factor("y", [0, 1])
    assert len(pickle.dumps(pieces[7])) < 2000
    assert to_frame(pickle.loads(pickle.dumps(pieces[7]))).equals(to_frame(pieces[7]))


def test_per_unit_values(panel):
    assert data_of(panel).per_unit("id").tolist() == [3, 14]
    assert data_of(Panel(DATA | {"g": ["007", "7"] * 2 + ["007 "]}, id="id")).per_unit("g").tolist() == ["7", "007"]
    with pytest.raises(DataError, match=r"changes at unit 3, time 2.*add it to id="):
        split(data_of(panel), "x")
    with pytest.raises(DataError, match="missing at unit 14, time 5"):
        data_of(panel).per_unit("s")


def test_extended_carries_only_what_is_constant():
    longer = extend(data_of(Panel(DATA | {"sex": list("fmfmf")}, id="id", time="t")), 2)
    assert longer.column("t").tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    assert_array_equal(longer.column("x"), [1, 2, nan, nan, 3, 4, nan, 0.5, nan, nan])
    assert longer.factor("sex").codes.tolist() == [1, 1, 1, 1, 0, 0, -1, 0, 0, 0]
    assert_array_equal(extend(data_of(Panel({"id": [1, 2], "x": [1, 2]}, id="id")), 1).column("x"), [1, nan, 2, nan])


def test_extended_with_a_future(panel):
    future = {"id": [14, 3, 3], "t": [10, 3, 9], "x": [7, 8, 9], "s": ["d", "a", "e"], "z": [1, 2, 3]}
    longer = extend(data_of(panel), 2, future)
    assert_array_equal(longer.column("x"), [1, 2, 8, nan, 3, 4, nan, 0.5, nan, 7])
    assert_array_equal(longer.column("z"), [nan, nan, 2, nan, nan, nan, nan, nan, nan, 1])
    assert longer.factor("s").levels == ("a", "b", "c", "d")
    in_order = extend(data_of(Panel(DATA, id="id")), 2, data_of(Panel(future, id="id")))
    assert_array_equal(in_order.column("x"), [2, 1, 8, 9, 0.5, 3, 4, 7, nan])
    drawn = extend(data_of(Panel.blank(1, 2)).with_columns({"x": np.ones(2)}), 1, {"t": [2], "x": [5]})
    assert drawn.column("x").tolist() == [1, 1, 5]


@pytest.mark.parametrize(
    "future, message",
    [
        ({"id": [4], "t": [9]}, "unit 4, which is not in the data"),
        ({"id": [14], "t": [8]}, "unit 14, time 8, but its data run until 8"),
        ({"id": [14], "t": [9.5]}, "whole number of steps"),
        ({"id": [14, 14], "t": [9, 9]}, "more than once"),
        ({"id": [14], "t": ["2021-01-01"]}, "are dates"),
        ({"t": [9]}, "needs the column 'id'"),
    ],
)
def test_bad_futures(panel, future, message):
    with pytest.raises(DataError, match=message):
        extend(data_of(panel), 1, future)


def test_examples():
    shapes = {name: (load().n_units, load().n_occasions) for name, load in EXAMPLES.items()}
    assert shapes == {
        "union": (545, 4360),
        "toy": (1, 1000),
        "moderate": (500, 5000),
        "separated": (250, 2500),
        "fedfunds": (1, 226),
    }
    assert data_of(EXAMPLES["union"]()).column("union").sum() == 1064


def test_a_panel_shows_no_internals(panel):
    made = {"from_sequences", "read", "blank", "to_frame"}
    roles = {"columns", "id", "time", "weight", "step"}
    sizes = {"n_units", "n_occasions", "n_inserted", "units", "weights"}
    assert {name for name in dir(panel) if not name.startswith("_")} == made | roles | sizes


def test_a_fit_gives_its_panel_back(panel):
    assert {HMM(Gaussian("x"), 1).fit(panel).panel, panel_of(data_of(panel))} == {panel}
    assert panel != Panel(DATA, id="id", time="t")


def test_a_future_may_be_a_panel():
    given = HMM(Gaussian("x ~ z"), 1).at({"x.intercept": [0], "x.z": 2, "x.sd": [1]})
    past = Panel(DATA | {"z": 0}, id="id", time="t")
    future = Panel({"id": [3, 14], "t": [3, 9], "z": [1, 2]}, id="id", time="t")
    assert given.forecast(past, 1, future)["x"].tolist() == [2, 4]
