import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.linalg import expm

import hmm_engine as he

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")

Y = he.Gaussian("y")
MEASURES = {"initial": [0.6, 0.4], "y.intercept": [0, 3], "y.sd": [1, 1]}
SWITCHING = he.HMM(Y, 2, transition=he.Rates()).at(MEASURES | {"rate": [[0, 0.3], [0.5, 0]]})
# A marker is measured in life, and a column tells of death.
ILLNESS = he.HMM(
    Y, 3, transition=he.Rates(exact=[2]), allowed="left_right", known_states="known", constraints=["initial[2] = 0"]
)
RATES = np.array([[0, 0.25, 0.05], [0, 0, 0.3], [0, 0, 0]])


def visits(frame):
    return he.Panel(frame, id="id", time="t", step="continuous")


def schedule(units, length):
    times = np.random.default_rng(0).uniform(0.3, 1.7, (units, length)).cumsum(axis=1)
    return visits(pd.DataFrame({"id": np.arange(units).repeat(length), "t": times.ravel()}))


def patients(units):
    """Drawn without the package: eight yearly visits, unless death comes first."""
    rng, rows = np.random.default_rng(1), []
    for unit in range(units):
        falls_ill, dies_well = rng.exponential(1 / RATES[0, 1:])
        dies = dies_well if dies_well < falls_ill else falls_ill + rng.exponential(1 / RATES[1, 2])
        rows += [(unit, t, rng.normal(3 * (t >= falls_ill)), "0|1") for t in range(8) if t < dies]
        rows += [(unit, dies, np.nan, "2")] * int(dies < 7)
    return visits(pd.DataFrame(rows, columns=["id", "t", "y", "known"]))


@pytest.mark.parametrize("unit", [1e-9, 365.25, 3e13])
def test_the_unit_of_time_changes_only_the_rates(unit):
    frame = SWITCHING.simulate(like=schedule(60, 8), seed=1).to_frame()
    fit, other = (SWITCHING.model.fit(visits(frame.assign(t=frame["t"] * each)), starts=3) for each in (1, unit))
    assert (other.status, other.loglik) == ("converged", approx(fit.loglik, abs=1e-6))
    assert other.params["rate[0,1]"] * unit == approx(fit.params["rate[0,1]"], rel=1e-4)
    assert other.se["rate[0,1]"] * unit == approx(fit.se["rate[0,1]"], rel=1e-3)


def test_dates_count_in_days():
    frame = SWITCHING.simulate(like=schedule(10, 5), seed=1).to_frame()
    dated = frame.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["t"], unit="D"))
    assert SWITCHING.score(visits(dated)) == approx(SWITCHING.score(visits(frame)))


def test_on_even_times_two_states_have_the_likelihood_of_the_discrete_chain():
    panel = SWITCHING.simulate(80, 10, seed=2)
    rates, steps = SWITCHING.model.fit(panel, starts=3), he.HMM(Y, 2).fit(panel, starts=3)
    assert rates.loglik == approx(steps.loglik, abs=1e-6)
    assert rates.transition == approx(steps.transition, abs=1e-4)
    assert rates.transition_at(elapsed=2.5)[0] == approx(expm(2.5 * generator_of(rates)))


def generator_of(fit):
    up, down = fit.params[["rate[0,1]", "rate[1,0]"]]
    return np.array([[-up, up], [down, -down]])


def test_deaths_that_a_column_tells_of(tmp_path):
    panel = patients(400)
    fit = ILLNESS.fit(panel)
    table = fit.table().loc[["rate[0,1]", "rate[0,2]", "rate[1,2]"]]
    assert (fit.status, fit.n_params) == ("converged", 8)
    assert "No part of the likelihood, so without a standard error: y.intercept[2], y.sd[2]" in str(fit.summary())
    assert (abs(table["estimate"] - RATES[RATES > 0]) < 3 * table["se"]).all()
    assert fit.bootstrap(30, starts=1).se[table.index].to_numpy() == approx(table["se"], rel=0.5)
    fit.save(tmp_path / "fit.json")
    assert he.load(tmp_path / "fit.json").score(panel) == approx(fit.loglik)


def test_a_rate_of_0_is_a_boundary_with_a_profile():
    panel = SWITCHING.at({"rate[1,0]": 0, "y.intercept": [0, 12]}).simulate(like=schedule(60, 6), seed=3)
    fit = SWITCHING.model.fit(panel, starts=3)
    assert (fit.status, fit.params["rate[1,0]"]) == ("converged", approx(0, abs=1e-9))
    assert np.isnan(fit.se["rate[1,0]"])
    lower, upper = fit.conf_int("rate[1,0]", method="profile").iloc[0][["lower", "upper"]]
    held = SWITCHING.model.replace(constraints=[f"rate[1,0] = {upper}"]).fit(panel, start=fit.at({"rate[1,0]": upper}))
    assert (lower, 2 * (fit.loglik - held.loglik)) == (approx(0, abs=1e-9), approx(3.841, abs=0.02))


def test_a_set_of_states_is_the_sum_of_its_members():
    model = he.HMM(Y, 3, known_states="known")
    given = model.at(
        {"initial": [0.5, 0.3, 0.2], "transition": 0.7 * np.eye(3) + 0.1, "y.intercept": [0, 1, 2], "y.sd": [1, 1, 1]}
    )
    both, *each = (
        given.score(he.Panel({"y": [0.2, 1.1, 1.5], "known": [None, cell, "2"]})) for cell in ("0|2", "0", "2")
    )
    assert both == approx(np.logaddexp(*each))


def test_a_set_is_drawn_as_what_would_have_been_seen():
    panel = patients(50)
    fit = ILLNESS.fit(panel, starts=3)
    drawn = fit.simulate(like=panel, seed=1)
    assert np.isfinite(fit.score(drawn))
    assert (fit.decode(drawn).to_numpy() == 2).sum() == (drawn.to_frame()["state"] == 2).sum() > 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: he.HMM(Y, 2).fit(SWITCHING.simulate(like=schedule(5, 5), seed=0)), "transition=Rates"),
        (
            lambda: SWITCHING.score(he.Panel({"t": [1, 5, 6], "y": [0.0, 1, 2]}, time="t", step="row")),
            "time that passes",
        ),
        (lambda: he.HMM(Y, 2, transition=he.Rates(exact=[2])), "run from 0 to 1"),
        (lambda: he.HMM(Y, 2, initial="stationary", transition=he.Rates(exact=[1])), "never left"),
        (lambda: he.HMM(Y, 2, transition=he.Rates(exact=[1]), allowed=np.ones((2, 2), bool)), "is absorbing"),
        (lambda: ILLNESS.replace(known_states=None).fit(patients(20)), "must show when"),
        (lambda: SWITCHING.at({"rate[0,1]": -1}), "0 or more"),
        (lambda: he.HMM(Y, 2).at(MEASURES | {"transition": np.eye(2)}).transition_at(elapsed=1), "is for Rates"),
    ],
)
def test_what_has_no_meaning_is_refused(make, words):
    with pytest.raises(he.ModelError, match=words):
        make()


def test_one_set_among_many_plain_states_is_no_slip():
    given = he.HMM(Y, 2, known_states="known").at(MEASURES | {"transition": [[0.9, 0.1], [0.2, 0.8]]})
    scores = [given.score(he.Panel({"y": [0, 1, 3.0], "known": ["0", cell, "1"]})) for cell in ("0|1", None)]
    assert scores[0] == approx(scores[1])


def test_a_forecast_is_for_every_time_that_is_asked_for():
    past, times = visits({"id": 0, "t": [0, 1.5], "y": [0.0, 3]}), [2, 2.1, 9]
    ahead = SWITCHING.forecast(past, future=pd.DataFrame({"id": 0, "t": times}))
    now = SWITCHING.filter(past).to_numpy()[-1]
    expected = [now @ expm((time - 1.5) * generator_of(SWITCHING)) @ [0, 3] for time in times]
    assert ahead["y"].tolist() == approx(expected)


@pytest.mark.parametrize("elapsed", [np.timedelta64(24, "h"), pd.Series(pd.to_timedelta(["1D"])), pd.Timedelta("1D")])
def test_a_duration_is_not_taken_for_its_ticks(elapsed):
    with pytest.raises(he.ModelError, match="in days"):
        SWITCHING.transition_at(elapsed=elapsed)


def test_densities_of_entries_are_compared_with_their_like_alone():
    panel = patients(60)
    fit = ILLNESS.fit(panel, starts=1)
    in_days = visits(panel.to_frame().assign(t=lambda frame: 365 * frame["t"]))
    with pytest.raises(he.ModelError, match="exact states"):
        he.compare([fit, ILLNESS.replace(transition=he.Rates()).fit(panel, starts=1)])
    with pytest.raises(he.ModelError, match="different observations"):
        he.compare([fit, ILLNESS.fit(in_days, starts=1)])
    assert he.lr_test(fit, ILLNESS.replace(transition=he.Rates("~ t", exact=[2])).fit(panel, starts=2)).df == 3
