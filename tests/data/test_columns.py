from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hmm_engine.data.columns import level_name, truth
from hmm_engine.data.frames import to_frame
from hmm_engine.data.panel import PanelData
from hmm_engine.errors import DataError

nan = np.nan


def panel(values):
    return PanelData.from_table({"id": 4, "t": range(1, len(values) + 1), "v": values}, id="id", time="t")


def test_names_and_truth():
    assert [level_name(level) for level in (1.0, np.int8(2), 0.5, True, "a")] == ["1", "2", "0.5", "True", "a"]
    assert [truth(level) for level in (1, 0.0, "1", True, "YES", "False")] == [True, False, True, True, True, False]
    assert [truth(level) for level in (2, "y", "case")] == [None] * 3


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 0],
        [True, None, False],
        [" 1.0", " ", "0e0"],
        [Decimal(1), None, 0],
        np.array([1, nan, 0], np.float32),
        pd.array([1, None, 0], "Int8"),
        pd.array([True, None, False], "boolean"),
        pd.array(["1", None, "0"], "string"),
    ],
)
def test_numbers(values):
    assert_array_equal(panel(values).column("v"), [1, nan, 0])
    assert panel(values).factor("v").codes.tolist() == [1, -1, 0]
    assert panel(values).factor("v", [1, 0]).codes.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    "values, levels, codes",
    [
        ([10.0, 2.0, 0.5, nan], (0.5, 2, 10), [2, 1, 0, -1]),
        (["10", "2", "2.0"], (2, 10), [1, 0, 0]),
        ([True, False], (False, True), [1, 0]),
        ([2**60, 2**60 + 1], (2**60, 2**60 + 1), [0, 1]),
        (["b ", " a", "", "None"], ("None", "a", "b"), [2, 1, -1, 0]),
        (["Yes", "yes ", "no", "YES"], ("no", "yes"), [1, 1, 0, 1]),
        (["Yes", "no"], ("no", "Yes"), [1, 0]),
        (["007", "7"], ("007", "7"), [0, 1]),
        (pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"]), ("lo", "mid", "hi"), [0, 2]),
        (pd.Categorical(["Aa", "aa"]), ("Aa", "aa"), [0, 1]),
        (pd.to_datetime(["2021-02-01", "2021-01-01"]), ("2021-01-01", "2021-02-01"), [1, 0]),
    ],
)
def test_levels(values, levels, codes):
    factor = panel(values).factor("v")
    assert repr(factor.levels) == repr(levels)
    assert (factor.codes.tolist(), factor.codes.dtype) == (codes, np.int32)
    assert factor.declared == isinstance(values, pd.Categorical)
    assert panel(values).factor("v", levels).codes.tolist() == codes


@pytest.mark.parametrize(
    "values, levels",
    [
        ([2.0, 1.0], ["1", "2"]),
        (["2", "1.0"], [1, 2]),
        (["YES", "No"], ["no", "yes"]),
        (["TRUE", "false"], [False, True]),
        ([True, False], ["FALSE", "TRUE"]),
        (["3+", "1"], [1, "3+", 2]),
        (["a", "A"], ["A", "a"]),
        (pd.Categorical(["b", "a"], ["b", "unused", "a"]), ["a", "b"]),
    ],
)
def test_matching_by_name(values, levels):
    factor = panel(values).factor("v", levels)
    assert (factor.codes.tolist(), factor.levels, factor.declared) == ([1, 0], tuple(levels), True)


@pytest.mark.parametrize("count", [3, 50])
def test_long_columns(count):
    codes = np.random.default_rng(0).integers(-1, count, 40_000)
    values = np.where(codes < 0, nan, 2.0 * codes)
    assert_array_equal(panel(values).factor("v").codes, codes)
    values[-1] = 1
    with pytest.raises(DataError, match="value 1 at unit 4, time 40000"):
        panel(values).factor("v", range(0, 2 * count, 2))


@pytest.mark.parametrize(
    "values, message",
    [
        ([1, np.inf], "infinite value at unit 4, time 2"),
        (["1", "-inf"], "infinite value at unit 4, time 2"),
        ([0.1, "0.3o1", 2], "'0.3o1' at unit 4, time 2"),
        (["1", "1", "l"], "'l' at unit 4, time 3"),
        ([".", ".", ".", "1.5", "2.5"], r"'\.' at unit 4, time 1"),
        (["0,5", "1,5"], "decimal="),
        (["male", "Male"], r"'Male' \(unit 4, time 2\) and 'male' \(unit 4, time 1\).*levels="),
        ([f"v{n}" for n in range(1001)], "1,001 different values"),
    ],
)
def test_faults_are_named_on_use(values, message):
    data = panel(values)
    for use in (data.column, data.factor):
        with pytest.raises(DataError, match=message):
            use("v")


@pytest.mark.parametrize("values", [pd.to_datetime(["2021-01-01"]), ["2021-01-01"], ["31/01/2021"]])
def test_dates_are_not_covariates(values):
    with pytest.raises(DataError, match=r"holds dates.*unit 4, time 1"):
        panel(values).column("v")


def test_other_refusals():
    with pytest.raises(DataError, match="Did you mean 'v'"):
        panel([1]).column("vv")
    with pytest.raises(DataError, match=r"value 7 at unit 4, time 2.*\(1, 2\)"):
        panel([1, 7]).factor("v", [1, 2])
    with pytest.raises(DataError, match="listed twice"):
        panel([1]).factor("v", [1, "1"])


def test_odd_columns_do_not_get_in_the_way():
    assert to_frame(panel([[1], {"a": 2}, None])).v.tolist()[:2] == [[1], {"a": 2}]


def test_faults_after_a_gap_have_the_right_time():
    with pytest.raises(DataError, match="time 5"):
        PanelData.from_table({"t": [1, 2, 5], "v": [0, 0, np.inf]}, time="t").column("v")
