"""Columns of Arrow, polars and single-precision types, and arrays of several variables."""

import decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.data.future import extend
from hmm_engine.model.responses import responses_of

pa = pytest.importorskip("pyarrow")
TIMES = [
    pd.to_timedelta([2, 0, 1, 4], "h"),
    pd.date_range("2021-03-26 09:00", periods=5, tz="Europe/Paris")[[2, 0, 1, 4]],
    pd.date_range("2021-01-31", periods=5, freq="ME")[[2, 0, 1, 4]],
    pd.Categorical(["mid", "pre", "first", "post"], ["pre", "first", "mid", "late", "post"], ordered=True),
]


def arrow_backed(frame):
    return pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("times", TIMES)
def test_arrow_backed_times_are_like_any(times):
    frame = pd.DataFrame({"t": times, "y": [2, 0, 1, 4]})
    wanted, found = he.Panel(frame, time="t"), he.Panel(arrow_backed(frame), time="t")
    assert (found.step, data_of(found).times().levels, found.n_inserted) == (
        wanted.step,
        data_of(wanted).times().levels,
        1,
    )
    assert_array_equal(data_of(found).column("y"), [0, 1, 2, np.nan, 4])


def test_an_ordered_dictionary_keeps_its_order_and_a_duration_is_no_level():
    data = he.Panel(arrow_backed(pd.DataFrame({"y": TIMES[3], "d": TIMES[0]})))
    assert responses_of(he.Ordinal("y"))[0].learn_levels(data_of(data)) == ("pre", "first", "mid", "late", "post")
    with pytest.raises(he.DataError, match="dates or durations"):
        data_of(data).column("d")


ODD = [
    pa.array([[1], None, [2, 3]]),
    pa.array([{"a": 1}, {"a": 2}, None]),
    pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
    pa.array([b"\xff", b"", None]),
    pa.array([decimal.Decimal("1.5"), None, decimal.Decimal(2)]),
    pa.nulls(3),
    pa.array([1, None, 3], pa.time64("ns")),
    pa.array([2**62, None, 0], pa.timestamp("s")),
    pa.array([(1, 2, 3), None, (0, 0, 0)], pa.month_day_nano_interval()),
    pa.array([np.float16(1), None, np.float16(2)], pa.float16()),
    pa.array(["a", None, "b"], pa.string_view()),
    pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(list("abc"))]),
]


def use(table):
    data = he.Panel(table, time="t")
    assert data.to_frame()["y"].tolist() == [1, 0, 1]
    assert (extend(data_of(data), 1).n_occasions, data.to_frame(inserted=True).shape) == (5, (4, 3))


@pytest.mark.parametrize("odd", ODD, ids=lambda odd: str(odd.type))
def test_an_unused_arrow_column_is_harmless(odd, tmp_path):
    table = pa.table({"t": [4, 2, 1], "y": [1, 0, 1], "odd": odd})
    use(table)
    use(table.to_pandas(types_mapper=pd.ArrowDtype))
    pytest.importorskip("pyarrow.feather").write_feather(table, tmp_path / "data.feather")
    assert he.Panel.read(tmp_path / "data.feather", time="t").n_occasions == 4


@pytest.mark.parametrize(
    "odd",
    [
        [1j, 2j, 3j],
        [{1}, {2}, None],
        [np.ones(2), np.ones(3), np.ones(2)],
        [10**30, 1, "a"],
        [(1, 2), "a", 2.5],
        pd.interval_range(0, 3),
        pd.cut([1, 2, 3], 2),
        pd.arrays.SparseArray([0, np.nan, 1]),
        np.array([b"a", b"b", b"c"]),
        np.array(["0001-01-01", "9999-01-01", "NaT"], "M8[s]"),
    ],
)
def test_an_unused_pandas_column_is_harmless(odd):
    use(pd.DataFrame({"t": [4, 2, 1], "y": [1, 0, 1], "odd": odd}))


def test_an_unused_polars_column_is_harmless():
    pl = pytest.importorskip("polars")
    kinds = [
        pl.Series([[1], None, [2, 3]]),
        pl.Series([[1, 2]] * 3, dtype=pl.Array(pl.Int8, 2)),
        pl.Series([{"a": 1, "b": "x"}] * 3),
        pl.Series([object()] * 3, dtype=pl.Object),
        pl.Series([None] * 3),
        pl.Series([1, None, 3], dtype=pl.Int128),
        pl.Series([1, None, 3]).cast(pl.Time),
        pl.Series([1, None, 3]).cast(pl.Decimal(5, 2)),
    ]
    for odd in kinds:
        use(pl.DataFrame({"t": [4, 2, 1], "y": [1, 0, 1], "odd": odd}))


@pytest.mark.parametrize("kind", ["float32", "Float32", "float32[pyarrow]"])
def test_single_precision_stands_for_its_decimals(kind):
    rng = np.random.default_rng(0)
    typed = [float(f"{digits}e{power}") for digits, power in rng.integers([-999_999, -12], [999_999, 1], (5000, 2))]
    values = [0.7, np.nan, 0, *typed]
    assert_array_equal(data_of(he.Panel({"x": pd.Series(values).astype(kind)})).column("x"), values)
    drawn = rng.normal(size=5000).astype(np.float32)
    assert_array_equal(data_of(he.Panel({"x": drawn})).column("x").astype(np.float32), drawn)


def test_arrays_of_several_variables():
    stacked = np.arange(10.0).reshape(5, 2)
    wanted = [[0, 0, 1], [0, 2, 3], [1, 4, 5], [1, 6, 7], [1, 8, 9]]
    for given in [(stacked, [2, 3]), (np.split(stacked, [2]),), ([each.tolist() for each in np.split(stacked, [2])],)]:
        assert he.Panel.from_sequences(*given, columns=["a", "b"]).to_frame().values.tolist() == wanted
    assert he.Panel.from_sequences(stacked, columns=["a", "b"]).n_units == 1
    assert he.Panel.from_sequences(np.zeros((4, 3, 2)), columns=["a", "b"]).n_units == 4
    mixed = he.Panel.from_sequences([[(1.5, "u"), (None, "v")]], columns=["x", "z"])
    assert (data_of(mixed).column("x")[0], data_of(mixed).column("z").levels) == (1.5, ("u", "v"))
    assert he.Panel.from_sequences([[0, 1], [1]], columns="z").columns == ("id", "z")
    assert he.Panel.from_sequences(stacked[:, :1], columns=["z"]).n_units == 1
    with pytest.raises(he.DataError, match="rows of 3 values"):
        he.Panel.from_sequences(stacked, [2, 3], columns=["a", "b", "c"])
    with pytest.raises(he.DataError, match="columns="):
        he.Panel.from_sequences(stacked, [2, 3])
