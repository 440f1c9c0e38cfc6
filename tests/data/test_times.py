import datetime
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hmm_engine.data.frames import to_frame
from hmm_engine.data.future import extend
from hmm_engine.data.panel import PanelData
from hmm_engine.errors import DataError


def panel(times, step=None):
    return PanelData.from_table({"id": 9, "t": times, "y": range(len(times))}, id="id", time="t", step=step)


def dates(start, freq, zone=None):
    return pd.date_range(start, periods=7, freq=freq, tz=zone)


REGULAR = [
    (pd.Index(range(1980, 1994, 2)), 2),
    (pd.Index(np.arange(7) * 0.1), 0.1),
    (dates("2021-01-01", "D"), "1 day"),
    (dates("2021-02-01", "7D"), "7 days"),
    (dates("2021-02-01", "28D"), "28 days"),
    (dates("2021-07-01", "MS"), "1 month"),
    (dates("2020-11-30", "ME"), "1 month"),
    (dates("2021-03-31", "QE"), "3 months"),
    (dates("1958-01-01", "YS"), "1 year"),
    (pd.to_datetime([f"2021-{m:02}-{28 if m == 2 else 30}" for m in range(1, 8)]), "1 month"),
    (dates("2021-03-26 09:00", "D", "Europe/Paris"), "1 day"),
    (dates("2021-03-26", "D", "UTC").tz_convert("Europe/Paris"), "24 hours"),
    (dates("2021-10-31", "h", "Europe/Paris"), "1 hour"),
    (dates("2021-01-01", "90s"), "90 seconds"),
    (pd.period_range("2021Q1", periods=7, freq="Q"), "3 months"),
    (pd.period_range("2021-01-04", periods=7, freq="W"), "7 days"),
    (pd.to_timedelta(range(7), "min"), "1 minute"),
    (pd.CategoricalIndex(list("gfedcba"), list("gfedcba"), ordered=True), 1),
]


@pytest.mark.parametrize("times, step", REGULAR)
def test_gaps_are_filled_and_the_series_goes_on(times, step):
    data = panel(times[[5, 0, 1, 2, 4]])
    assert data.step == step
    assert_array_equal(data.column("y"), [1, 2, 3, np.nan, 4, 0])
    assert panel(times[[5, 0, 1, 2, 4]], step).n_inserted == 1
    assert data.with_step(step) is data
    longer = extend(data, 1, {"t": times[6:], "y": [7]})
    assert longer.column("y")[-1] == 7
    assert list(longer.index().get_level_values("t")) == (pytest.approx(list(times)) if step == 0.1 else list(times))
    assert len(json.loads(json.dumps(longer.times().levels))) == 7
    assert PanelData.from_table(to_frame(data), id="id", time="t").index().equals(data.index())


@pytest.mark.parametrize(
    "times, step, last",
    [
        (["2021-01-31", "2021-02-28"], "1 month", "2021-02-28"),
        (["2021-01", "2021-02"], "1 month", "2021-02-01"),
        (["2021/1/9", "2021/1/10"], "1 day", "2021-01-10"),
        (["2021-01-01 10:00", "2021-01-01T10:30"], "30 minutes", "2021-01-01T10:30:00"),
        (["2021-03-28 00:00:00+01:00", "2021-03-29 00:00:00+02:00"], "1 day", "2021-03-29"),
        (["2021-03-28T01:00+01:00", "2021-03-28T03:00+02:00"], "1 hour", "2021-03-28T01:00:00+00:00"),
        (["2021Q4", "2022Q1"], "3 months", "2022Q1"),
        ([datetime.date(2021, 1, 1), datetime.date(2021, 1, 3)], "2 days", "2021-01-03"),
        (["9", " 10"], 1, 10),
        ([1.0, 2.0], 1, 2),
    ],
)
def test_times_as_text_and_objects(times, step, last):
    assert (panel(times).step, panel(times).times().levels[-1]) == (step, last)


def test_each_unit_keeps_its_day_of_the_month():
    times = ["2021-01-15", "2021-02-15", "2021-01-03", "2021-03-03"]
    data = PanelData.from_table({"id": [1, 1, 2, 2], "t": times}, id="id", time="t")
    assert (data.step, data.where(3)) == ("1 month", "unit 2, time 2021-02-03")


def test_rounded_fractions():
    data = panel(np.round(2020 + np.delete(np.arange(40), 7) / 12, 4))
    assert (data.n_inserted, data.step) == (1, pytest.approx(1 / 12, rel=1e-3))
    two = PanelData.from_table({"id": [1, 1, 2, 2], "t": [0.2, 0.1 + 0.2, 0.3, 0.4]}, id="id", time="t")
    assert two.times().levels == (0.2, 0.3, 0.4)
    assert two.column("t").tolist() == [0.2, 0.3, 0.3, 0.4]


@pytest.mark.parametrize(
    "times, step, message",
    [
        ([0, 2, 4, 7], None, "step of 2 .*from time 4 to 7 in unit 9.*step="),
        ([0, 1, 2.3], None, "does not divide"),
        ([0, 2, 4], 4, "does not divide"),
        (["2021-01-01", "2021-02-01", "2021-03-01", "2021-04-02"], None, "1 month .*2021-03-01 to 2021-04-02"),
        ([0.3, 0.1 + 0.2], None, "more than one row"),
        (["01/02/2021", "01/03/2021"], None, "never guessed"),
        (["2021-01-31", "2021-02-31"], None, "'2021-02-31' at row 1"),
        (["1", "2", "3a"], None, "'3a' at row 2"),
        (pd.Categorical(["pre", "post"]), None, "ordered categorical"),
        ([1, np.inf], None, "infinite"),
        ([1980, 1981, 1982, 19833], None, "unit 9 skips 17,850 occasions from time 1982 to 19833"),
        ([1, 2, 20210801], 1, "20210801"),
        ([1, 2, 1e300], None, "skips"),
        (np.append(0, np.arange(2000) * 9000 + 1), 1, "10,000,000"),
        ([202111, 202112, 202201], None, "dates written as digits"),
        ([20210130, 20210131, 20210201], None, "dates written as digits"),
        ([1, 2], 0, "positive"),
        ([1, 2], "soon", "positive"),
        ([1, 2], "1 day", "for dates"),
        (["2021-01-01"], 1, "needs a unit"),
    ],
)
def test_refusals(times, step, message):
    with pytest.raises(DataError, match=message):
        panel(times, step)


def test_long_gaps_in_real_data():
    assert panel([0, 1, 2, 5000], 1).n_inserted == 4997
    assert panel(np.append(np.arange(3600), 86_400 + np.arange(3600)), 1).n_occasions == 90_000


def test_with_step():
    assert_array_equal(panel([0, 2, 4]).with_step(1).column("y"), [0, np.nan, 1, np.nan, 2])
    assert panel([0, 1]).with_step(0.5).column("t").tolist() == [0, 0.5, 1]
    assert panel(dates("2021-01-01", "QS")).with_step("1 month").n_occasions == 19
    assert panel(dates("2021-01-01", "7D"), "1 week").with_step(pd.Timedelta(days=7)).step == "7 days"
    assert (panel([3]).step, extend(panel([3]).with_step(2), 1).where(1)) == (None, "unit 9, time 5")
    with pytest.raises(DataError, match="model's step"):
        panel([0, 1]).with_step(2)
    with pytest.raises(DataError, match="given step=2"):
        panel([0, 2], 2).with_step(1)


def test_labels_go_on_past_the_last():
    data = panel(pd.Categorical(["pre", "post"], ["pre", "post"], ordered=True))
    assert data.column("t").levels == ("pre", "post")
    assert extend(data, 1).where(2) == "unit 9, time post+1"
    assert extend(data, 1, {"t": ["later"], "y": [1]}).where(2) == "unit 9, time later"
