"""Which occasions the times stand for: restarts, business days, rows, snapping and several time columns."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN
from numpy.testing import assert_array_equal

import hmm_engine as he
from hmm_engine.api.panel import data_of
from hmm_engine.data.future import extend

TRUTH = he.HMM(he.Gaussian("y"), 2).at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1]})
NAN = np.nan


def panel(times, step=None):
    return he.Panel({"t": times, "y": range(len(times))}, time="t", step=step)


def series(length):
    return data_of(TRUTH.simulate(1, length, seed=1)).column("y")


def night(start, hours, step):
    return pd.date_range(f"2021-01-01 {start}", periods=hours * 60 // step, freq=f"{step}min")


@pytest.mark.parametrize(
    "times",
    [
        [51, 52, 1, 2],
        [*range(30, 53), *range(1, 21)],
        [*range(40, 53), *range(1, 40)],
        [*range(7, 13), *range(1, 7)],
        [22, 23, 0, 1],
        [18, 21, 0, 3, 6],
        [8, 10, 12, 2, 4],
        ["14:00", "22:00", "06:00"],
        ["11:00", "12:00", "01:00"],
        [23.0, 23.5, 0.0, 0.5],
        [94, 96, 98, 0, 2, 4],
        [*range(68, 100), *range(24)],
        [80, 90, 0, 10],
        [364, 365, 1, 2],
        [29, 30, 1, 2],
        night("18:00", 18, 30).strftime("%H:%M"),
        night("16:00", 16, 240).strftime("%H:%M:%S"),
        night("23:00", 2, 10).time,
        pd.to_datetime(["30 12", "31 12", "01 01"], format="%d %m"),
    ],
)
@pytest.mark.parametrize("step", [None, "row"])
def test_times_that_start_again_are_not_sorted(times, step):
    with pytest.raises(he.DataError, match="starts again"):
        panel(times, step)


def test_a_restart_is_seen_under_a_clocks_step_and_beside_a_slip():
    with pytest.raises(he.DataError, match="starts again"):
        panel(night("22:00", 8, 30).strftime("%H:%M"), "30 minutes")
    with pytest.raises(he.DataError, match="starts again"):
        panel([*range(40, 51), *range(6, 21)])
    weeks = np.tile([*range(40, 53), *range(1, 21)], 5)
    weeks[:2] = 41, 40
    with pytest.raises(he.DataError, match="starts again"):
        he.Panel({"id": np.arange(5).repeat(33), "week": weeks}, id="id", time="week")


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2021-01-03", periods=60, freq="C", weekmask="Sun Mon Tue Wed Thu"),
        pd.bdate_range("2021-01-04", periods=90, freq="C", weekmask="Mon Tue Wed Thu Fri Sat"),
        pd.bdate_range("2021-01-04", periods=100).append(pd.DatetimeIndex(["2021-02-06"])),
        pd.bdate_range("2021-01-04", periods=60).as_unit("s").asi8,
        [hour + minute for hour in (800, 900, 1000) for minute in range(0, 60, 5)],
        [*range(2020001, 2020367), *range(2021001, 2021100)],
    ],
)
def test_gaps_that_the_calendar_makes_are_not_filled_unasked(times):
    with pytest.raises(he.DataError, match="step="):
        panel(times)
    assert panel(times, "row").n_inserted == 0


def test_a_step_says_that_the_times_are_plain_numbers():
    assert panel([51, 52, 1, 2], 1).to_frame()["y"].tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize("length", [3, 10, 30, 50, 100])
def test_rows_in_other_orders_are_sorted(length):
    times = np.arange(1, length + 1)
    for order in (np.roll(times, length // 2), times[::-1], np.random.default_rng(0).permutation(times)):
        assert panel(order).to_frame()["t"].tolist() == times.tolist()


def test_inserted_occasions_may_not_swamp_the_given_ones():
    with pytest.raises(he.DataError, match=r"swamp the 4 .*step='row'.*step=1"):
        panel([101, 102, 103, 340])
    assert (panel([101, 102, 103, 340], 1).n_inserted, panel([101, 102, 103, 340], "row").n_inserted) == (236, 0)
    assert {data_of(panel([last, 1, 2, 3], "row")).column("y")[-1] for last in (20, 50, 90, 350, 1400)} == {0}
    assert panel([0, 1, 2, 3, 6, 12, 24]).n_inserted == 18


def test_row_numbers_of_a_log_are_not_occasions():
    log = {"user": np.random.default_rng(0).integers(0, 3, 300), "entry": range(300)}
    with pytest.raises(he.DataError, match="swamp"):
        he.Panel(log, id="user", time="entry")
    assert he.Panel(log, id="user", time="entry", step="row").n_occasions == 300


def test_a_model_brings_its_step_to_sparse_data():
    fit = TRUTH.model.fit(he.Panel({"t": range(50), "y": series(50)}, time="t"))
    sparse = {"t": [0, 20, 40], "y": [0.0, 3, 3]}
    assert len(fit.decode(he.Panel(sparse, time="t"))) == 41


def test_trading_days_are_a_series_without_gaps():
    days, y = pd.bdate_range("2021-01-06", periods=200), series(200)
    model = he.HMM(he.Gaussian("y ~ lag(y)"), 2)
    fit = model.fit(he.Panel({"day": days, "y": y}, time="day"))
    assert (fit.panel.step, fit.n_obs, fit.loglik) == ("business day", 199, model.fit(he.Panel({"y": y})).loglik)
    assert [*fit.forecast(fit.panel, 6).index.get_level_values("day")] == [*pd.bdate_range(days[-1], periods=7)[1:]]


def test_a_holiday_is_a_skipped_business_day():
    days = pd.bdate_range("2021-03-25 16:00", periods=8, tz="Europe/Paris", normalize=False)
    data = panel(days.delete(2))
    assert (data.n_inserted, list(data_of(data).index().get_level_values("t"))) == (1, list(days))
    assert panel(days, "1 day").n_inserted == 4
    assert data_of(panel(days)).with_step("1 day").n_inserted == 4
    with pytest.raises(he.DataError, match="does not divide"):
        panel(pd.date_range("2021-03-25", periods=4), "business day")


@pytest.mark.parametrize(
    "days, step",
    [([4, 5, 6, 7], "1 day"), ([4, 11, 18], "7 days"), ([7, 8, 9, 11], "1 day"), ([7, 8, 11], "business day")],
)
def test_business_days_need_a_weekend_that_is_skipped(days, step):
    assert panel([datetime.date(2021, 1, day) for day in days]).step == step


def test_times_that_only_order_the_rows(tmp_path):
    frame = pd.DataFrame({"t": np.cumsum(np.random.default_rng(0).exponential(size=60)), "y": series(60)})
    fit = TRUTH.model.fit(he.Panel(frame[::-1], time="t", step="row"))
    fit.save(tmp_path / "fit.json")
    assert fit.loglik == TRUTH.model.fit(he.Panel(frame[["y"]])).loglik
    assert frame.join(fit.decode(fit.panel).droplevel(0), on="t")["state"].notna().all()
    gappy = {"t": [1, 2, 5], "y": [0, 3, 0]}
    assert he.load(tmp_path / "fit.json").score(he.Panel(gappy, time="t")) == fit.score(he.Panel({"y": [0, 3, 0]}))


def test_a_forecast_of_rows_takes_its_times_from_future_or_counts():
    given = he.HMM(he.Gaussian("y ~ x"), 1).at({"y.intercept": [0], "y.x": 2, "y.sd": [1]})
    data = he.Panel({"id": 4, "t": ["2021-01-04", "2021-01-09"], "x": [1, 2], "y": 0.0}, "id", "t", "row")
    ahead = given.forecast(data, 2, {"id": 4, "t": ["2021-03-01", "2021-02-01"], "x": [5, 7]})["y"]
    assert ahead.to_dict() == {(4, pd.Timestamp("2021-02-01")): 14, (4, pd.Timestamp("2021-03-01")): 10}
    assert given.forecast(data, 2, {"x": [5, 7]})["y"].to_dict() == {(4, 2): 10, (4, 3): 14}
    with pytest.raises(he.DataError, match="2021-01-05, but its data run later"):
        given.forecast(data, 1, {"t": ["2021-01-05"], "x": [5]})


@pytest.mark.parametrize(
    "times, step, following",
    [
        ([-0.09, 1.09, 2.09, 4.09], 1, 5),
        ([0.5, 1.53, 2.5, 4.48], 1, 5.5),
        ([0, 29, 62, 120], 30, 150),
        (pd.Timestamp("2022-03-01") + pd.to_timedelta([0, 3600, 7231, 14395], "s"), "1 hour", "2022-03-01T05:00:00"),
        (
            ["2021-01-01 09:00", "2021-01-02 08:20", "2021-01-03 09:00", "2021-01-05 10:30"],
            "1 day",
            "2021-01-06T09:00:00",
        ),
        (["2021-01-29", "2021-02-26", "2021-03-29", "2021-05-31"], "1 month", "2021-06-29"),
        (
            ["2021-01-07 16:00", "2021-01-08 16:02", "2021-01-11 16:00", "2021-01-13 15:58"],
            "business day",
            "2021-01-14T16:00:00",
        ),
    ],
)
def test_times_snap_to_a_given_step(times, step, following):
    data = panel(times, step)
    assert_array_equal(data_of(data).column("y"), [0, 1, 2, NAN, 3])
    assert extend(data_of(data), 1).times().levels[-1] == following
    shown = data_of(data).index().get_level_values("t").delete(3)
    assert list(shown) == list(data.to_frame()["t"]) == list(pd.to_datetime(times) if isinstance(step, str) else times)
    with pytest.raises(he.DataError, match="step"):
        panel(times)


@pytest.mark.parametrize("times", [[0, 1, 2.15, 3], [0, 0.95, 1.05, 2], np.arange(9) * 1.08])
def test_times_too_far_off_or_drifting_do_not_snap(times):
    with pytest.raises(he.DataError, match="within a tenth"):
        panel(times, 1)


def test_snapped_times_share_their_transitions_and_place_the_future():
    data = he.Panel({"id": [1, 1, 2, 2], "t": [0.02, 1.05, -0.04, 0.97]}, "id", "t", 1)
    assert data_of(data).times().levels == (0, 1)
    assert_array_equal(extend(data_of(data), 2, {"id": [1], "t": [3.08], "x": [5]}).column("x")[:4], [NAN, NAN, NAN, 5])


BEEPS = {"id": 1, "day": [1, 1, 1, 3, 3], "beep": [3, 2, 4, 2, 4], "y": [1, 0, 2, 3, 4]}


def test_every_beep_of_every_day():
    data = pickle.loads(pickle.dumps(he.Panel(BEEPS, id="id", time=["day", "beep"], step=1)))
    assert_array_equal(data_of(data).column("y"), [0, 1, 2, NAN, NAN, NAN, 3, NAN, 4])
    assert data_of(data).index().tolist() == [(1, day, beep) for day in (1, 2, 3) for beep in (2, 3, 4)]
    assert (data.step, data_of(data).where(4), data_of(data).column("beep").tolist()) == (
        (1, (2, 3, 4)),
        "unit 1, time (2, 3)",
        [2, 3, 4] * 3,
    )
    assert data.to_frame().equals(pd.DataFrame(BEEPS).sort_values(["day", "beep"], ignore_index=True))
    longer = extend(data_of(data), 4, {"day": [5, 4], "beep": [2, 3], "y": [9, 8]})
    assert_array_equal(longer.column("y")[9:], [NAN, 8, NAN, 9])
    assert he.Panel(BEEPS, id="id", time=["day", "beep"], step=(2, range(1, 6))).n_occasions == 8
    assert he.Panel(BEEPS, id="id", time=["day", "beep"], step="row").n_occasions == 5


@pytest.mark.parametrize(
    "beeps",
    [
        [1, 2, 3],
        ["09:00", "13:30", "20:00"],
        pd.Categorical(["morning", "noon", "late"], ["morning", "noon", "late"], True),
    ],
)
def test_a_saved_fit_keeps_the_beeps_that_new_data_lack(beeps, tmp_path):
    frame = pd.MultiIndex.from_product([pd.date_range("2021-01-01", periods=20), beeps], names=["day", "beep"])
    frame = frame.to_frame(index=False).assign(y=series(60))
    TRUTH.model.fit(he.Panel(frame, time=["day", "beep"])).save(tmp_path / "fit.json")
    fit, kept = he.load(tmp_path / "fit.json"), frame.index % 3 != 2
    assert fit.loglik == TRUTH.model.fit(he.Panel(frame[["y"]])).loglik
    assert fit.score(he.Panel(frame[kept], time=["day", "beep"])) == fit.score(he.Panel({"y": frame["y"].where(kept)}))
    with pytest.raises(he.DataError, match="several time columns"):
        fit.score(panel([1, 2]))


def test_a_date_puts_clock_times_past_midnight_in_order():
    at = night("22:00", 8, 30)
    data = he.Panel({"date": at.date, "clock": at.strftime("%H:%M"), "y": range(16)}, time=["date", "clock"])
    assert data_of(data).column("y").tolist() == list(range(16))
    with pytest.raises(he.DataError, match=r"'clock' .* starts again"):
        he.Panel({"night": 1, "clock": at.strftime("%H:%M")}, time=["night", "clock"])


def test_months_and_their_days_make_no_even_cycle():
    days = pd.date_range("2021-01-01", periods=90)
    with pytest.raises(he.DataError, match="Months differ"):
        he.Panel({"year": days.year, "month": days.month, "day": days.day}, time=["year", "month", "day"])


def test_beeps_work_with_batches_resamples_times_and_pictures():
    frame = TRUTH.simulate(60, 6, seed=2).to_frame().eval("day = t // 3").eval("beep = t % 3").eval("g = id % 2")
    frame = frame.drop(index=[4, 8, 15])
    plain, nested = he.Panel(frame, "id", "t"), he.Panel(frame, "id", ["day", "beep"])
    fit = TRUTH.model.fit(nested)
    assert fit.bootstrap(5).estimates.equals(TRUTH.model.fit(plain).bootstrap(5).estimates)
    assert TRUTH.model.fit_many(nested, by="g").table.equals(TRUTH.model.fit_many(plain, by="g").table)
    assert "transition[0,1]@1_0" in TRUTH.model.replace(transition="by_time").fit(nested, starts=2).params
    pytest.importorskip("matplotlib")
    assert {fit.plot(kind).get_xlabel() for kind in ("states", "paths", "response")} == {"day_beep"}


def test_functions_of_the_time_are_computed_at_skipped_occasions():
    at = pd.date_range("2021-01-01", periods=400, freq="h")
    frame = pd.DataFrame({"at": at, "n": range(400), "wave": np.cos(2 * np.pi * at.hour / 24), "y": series(400)})
    gappy, skipped = frame[frame.index % 7 != 3], frame.assign(y=frame["y"].where(frame.index % 7 != 3))
    wanted = TRUTH.model.replace(transition="~ wave").fit(he.Panel(skipped), starts=3).loglik
    for time, formula in [("at", "~ cos(2 * pi * hour(at) / 24)"), ("n", "~ cos(2 * pi * n / 24)")]:
        fit = TRUTH.model.replace(transition=formula).fit(he.Panel(gappy, time=time), starts=3)
        assert fit.loglik == pytest.approx(wanted)
        assert fit.forecast(fit.panel, 3).notna().all(axis=None)


def test_the_parts_of_a_date_are_those_of_its_own_clock():
    data = panel(pd.DatetimeIndex(["2021-03-01 00:30"], tz="Europe/Paris"))
    found = [data_of(data).date_part("t", part)[0] for part in ("hour", "weekday", "yday", "month", "year", "days")]
    assert found == pytest.approx([0.5, 0, 60, 3, 2021, 18687 + 0.5 / 24])


def test_the_advice_on_a_covariate_at_a_skipped_occasion_can_be_followed():
    frame = pd.DataFrame({"t": range(200), "x": np.sin(range(200)), "y": series(200)}).drop(index=7)
    model, data = TRUTH.model.replace(transition="~ x"), he.Panel(frame, time="t")
    with pytest.raises(he.DataError, match=r"time 7.*to_frame\(inserted=True\).*step='row'.*id="):
        model.fit(data)
    whole = data.to_frame(inserted=True)
    for mended in (
        he.Panel(whole.assign(x=whole["x"].ffill()), time="t"),
        he.Panel(frame, time="t", step="row"),
        he.Panel(frame.assign(part=frame["t"] > 7), id="part", time="t"),
    ):
        assert model.fit(mended, starts=3).n_obs == 199
