"""Work on many data sets, to be timed against other work or on other numbers of threads, in one process."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import hmm_engine as he

from . import cores

Call = Callable[[int], Any]  # of the number of threads

CHAIN = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]]}
GAUSSIAN = he.HMM(he.Gaussian("y"), 2).at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1]})
SYMBOLS = he.HMM(he.Categorical("y"), 2).at(CHAIN | {"y": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]})
LOGIT = he.HMM(he.Logit("y ~ x"), 2).at(CHAIN | {"y.intercept": [-2, 2], "y.x": 1})
SMALL_FITS = {"Gaussian, 20 × 10": (GAUSSIAN, 20, 10), "categorical, 1 × 300": (SYMBOLS, 1, 300)}
SMALL_FITS["logit with a covariate, 50 × 10"] = LOGIT, 50, 10


def in_turns(*calls: Callable[[], Any], repeats: int = 5) -> list[float]:
    """The least seconds of each call, after one run to load its kernels."""
    seconds = np.zeros((repeats + 1, len(calls)))
    for repeat, number in np.ndindex(seconds.shape):
        began = perf_counter()
        calls[number]()
        seconds[repeat, number] = perf_counter() - began
    return seconds[1:].min(axis=0).tolist()


def on_one_and_all(calls: dict[str, Call]) -> dict[str, list[float]]:
    """The seconds of each call on one thread, and on every core."""
    seconds = in_turns(*(partial(call, threads) for call in calls.values() for threads in (1, len(cores.AVAILABLE))))
    return dict(zip(calls, np.reshape(seconds, (-1, 2)).tolist()))


def normal_x(rng: np.random.Generator, units: int, length: int) -> dict[str, Any]:
    return {"x": rng.normal(size=units * length)}


def design(units: int, length: int) -> he.Panel:
    frame = he.Panel.blank(units, length).to_frame()
    return he.Panel(frame.assign(**normal_x(np.random.default_rng(0), units, length)), id="id", time="t")


def small_fits(name: str, count: int, starts: int) -> dict[str, Call]:
    """A study with standard errors, and `fit_many` on ready-made draws of the same size, both ways."""
    truth, units, length = SMALL_FITS[name]
    scenario = he.Scenario(truth, units, length, normal_x if truth is LOGIT else None)
    study = he.Study({"only": scenario}, {"ml": he.Estimator(truth.model, starts=starts)}, count)
    frame = truth.simulate(like=design(count * units, length), seed=0).to_frame()
    whole = he.Panel(frame.assign(part=frame["id"] // units), id="id", time="t")
    parts = [he.Panel(pd.DataFrame(rows), id="id", time="t") for _, rows in frame.groupby(frame["id"] // units)]
    return {
        "study": lambda threads: study.run(threads=threads),
        "by": lambda threads: truth.model.fit_many(whole, by="part", starts=starts, threads=threads).table,
        "list": lambda threads: truth.model.fit_many(parts, starts=starts, threads=threads).table,
    }


def refits(replicates: int) -> dict[str, Call]:
    fit = he.HMM(he.Logit("union ~ married + educ + lag(union)"), 2).fit(he.datasets.union())
    measured = GAUSSIAN.model.fit(GAUSSIAN.simulate(100, 10, seed=0))
    return {
        "Parametric bootstrap, the union data": lambda threads: fit.bootstrap(replicates, threads=threads),
        "Parametric bootstrap, Gaussian, 100 × 10": lambda threads: measured.bootstrap(replicates, threads=threads),
        "assess, the union data": lambda threads: fit.assess(replicates=replicates, threads=threads),
        "assess, Gaussian, 100 × 10": lambda threads: measured.assess(replicates=replicates, threads=threads),
    }


def large_replicates(count: int) -> dict[str, Call]:
    """Each replicate has 10,000 observations, and a result of a few numbers."""
    fit = GAUSSIAN.model.fit(GAUSSIAN.simulate(500, 20, seed=0), starts=1)
    study = he.Study({"only": he.Scenario(GAUSSIAN, 500, 20)}, {"ml": he.Estimator(GAUSSIAN.model, starts=1)}, count)
    return {
        "a study": lambda threads: study.run(threads=threads),
        "a bootstrap": lambda threads: fit.bootstrap(count, starts=1, threads=threads),
    }


def lags(units: int, length: int) -> dict[str, float]:
    """The time of `simulate` with a lag over that without."""
    cases = {
        "a measurement": (he.Gaussian, "lag(y, fill=0)", {"y.intercept": [0, 3], "y.sd": [1, 1]}),
        "an event": (he.Logit, "lag(y, fill=0)", {"y.intercept": [-2, 2]}),
        "a count, in logarithms": (he.Poisson, "log1p(lag(y, fill=0))", {"y.intercept": [0, 1]}),
    }
    like, ratios = design(units, length), {}
    for name, (family, lag, values) in cases.items():
        values = CHAIN | values | {"y.x": 0.3}
        plain = he.HMM(family("y ~ x"), 2).at(values)
        lagged = he.HMM(family(f"y ~ x + {lag}"), 2).at(values | {f"y.{lag.replace(', fill=0', '')}": 0.3})
        without, with_lag = in_turns(*(lambda each=each: each.simulate(like=like, seed=0) for each in (plain, lagged)))
        ratios[name] = with_lag / without
    return ratios
