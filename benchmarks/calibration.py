"""Do intervals cover, and tests reject, as often as they claim? Run as `python -m benchmarks.calibration`."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import loky
import numpy as np
import pandas as pd

import hmm_engine as he

CHAIN = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.3, 0.7]]}
CHAIN_OF_3 = {"initial": np.ones(3) / 3, "transition": 0.7 * np.eye(3) + 0.1}
SYMBOLS, NUMBERS, COUNTS = (he.HMM(family("y"), 2) for family in (he.Categorical, he.Gaussian, he.Poisson))

TOY = SYMBOLS.replace(constraints=["y[0,1] = 0", "y[1,0] = 0"]).at(CHAIN | {"y": [[0.7, 0, 0.3], [0, 0.4, 0.6]]})
LOGIT = he.HMM(he.Logit("y ~ x + z + lag(y, fill=0)"), 2).at(
    CHAIN | {"y.intercept": [-2, 2], "y.x": 1, "y.z": 0, "y.lag(y)": 1}
)
# A true model, its sizes, the parameters to cover, and a constraint that holds.
INTERVALS = {
    "toy, 1 × 1,000": (
        TOY,
        1,
        1000,
        ["transition[0,0]", "transition[1,1]", "y[0,0]", "y[1,1]"],
        "y[0,0] = transition[1,1]",
    ),
    "logit, 500 × 10": (LOGIT, 500, 10, ["transition[0,0]", "y.intercept[1]", "y.x", "y.lag(y)"], "y.z = 0"),
}
PERSISTENT = he.HMM(he.Logit("y ~ x"), 2).at(
    {"initial": [0.5, 0.5], "transition": [[0.95, 0.05], [0.05, 0.95]], "y.intercept": [-1.5, 1.5], "y.x": 1}
)
LEVELS = NUMBERS.at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1]})
LEAVING = {"transition[0,1].intercept": -2, "transition[1,0].intercept": -1, "transition[1,0].x": 0}
MOVED = NUMBERS.replace(transition="~ x")
ONE_SLOPE, NO_SLOPE = (
    MOVED.at({"initial": [0.5, 0.5], "y.intercept": [0, 3], "y.sd": [1, 1], "transition[0,1].x": slope} | LEAVING)
    for slope in (0.3, 0)
)
LAGGED_LOGIT, AUTOREGRESSION = he.HMM(he.Logit("y ~ x + lag(y)"), 2), he.HMM(he.Gaussian("y ~ lag(y)"), 2)
# A true model, its sizes, the full model, and a constraint that holds.
TESTS = {
    "lag, logit, 500 × 6": (PERSISTENT, 500, 6, LAGGED_LOGIT, "y.lag(y) = 0"),
    "lag, logit with initial='~ z', 500 × 6": (PERSISTENT, 500, 6, LAGGED_LOGIT.replace(initial="~ z"), "y.lag(y) = 0"),
    "lag, Gaussian, 1 × 300": (LEVELS, 1, 300, AUTOREGRESSION, "y.lag(y) = 0"),
    "one state, the other's slope 0.3, 100 × 10": (ONE_SLOPE, 100, 10, MOVED, "transition[1,0].x = 0"),
    "one state, the other's slope 0, 100 × 10": (NO_SLOPE, 100, 10, MOVED, "transition[1,0].x = 0"),
}
# A true model and its sizes. It is fitted as it is, and with one state fewer.
ASSESSED = {
    "toy, 1 × 1,000": (SYMBOLS.at(TOY.params), 1, 1000),
    "categorical, k = 3, 100 × 10": (SYMBOLS.replace(states=3).at(CHAIN_OF_3 | {"y": 0.7 * np.eye(3) + 0.1}), 100, 10),
    "Gaussian, k = 3, 100 × 10": (
        NUMBERS.replace(states=3).at(CHAIN_OF_3 | {"y.intercept": [0, 2, 4], "y.sd": [1, 1, 1]}), 100, 10
    ),
    "Poisson, k = 2, 100 × 10": (COUNTS.at(CHAIN | {"y.intercept": [0.5, 1.5]}), 100, 10),
}  # fmt: skip


def draw(truth: he.Given, units: int, length: int, seed: int) -> he.Panel:
    rng, frame = np.random.default_rng([1, seed]), he.Panel.blank(units, length).to_frame()
    frame[["x", "z"]] = rng.normal(size=(len(frame), 2))
    return truth.simulate(like=he.Panel(frame, id="id", time="t"), seed=rng)


def intervals(title: str, scale: int, seed: int) -> dict[tuple[str, str], bool]:
    truth, units, length, names, constraint = INTERVALS[title]
    panel, true = draw(truth, scale * units, length, seed), truth.params[names]
    fit = truth.model.fit(panel, starts=5, threads=1)
    null = truth.model.replace(constraints=[*truth.model.constraints, constraint]).fit(panel, starts=5, threads=1)
    found = {("χ² rejects at 5%", constraint): he.lr_test(null, fit, labels="restricted").p_value <= 0.05}
    for method in ("wald", "profile"):
        bounds = fit.conf_int(names, method=method)  # no interval counts as a miss
        found |= {
            (f"{method} covers", name): hit for name, hit in true.between(bounds["lower"], bounds["upper"]).items()
        }
    return found


def tests(title: str, scale: int, seed: int) -> dict[tuple[str, str], bool]:
    truth, units, length, model, constraint = TESTS[title]
    panel = draw(truth, scale * units, length, seed)
    fits = [each.fit(panel, starts=5, threads=1) for each in (model.replace(constraints=[constraint]), model)]
    found = {}
    for labels in ("full", "restricted"):
        try:
            p = he.lr_test(*fits, labels=labels, threads=1).p_value
        except he.ModelError:
            p = np.nan
        found |= {("χ² rejects at 5%", f"labels={labels}"): p <= 0.05, ("refused", f"labels={labels}"): np.isnan(p)}
    return found


def assessment(title: str, scale: int, seed: int) -> dict[tuple[str, str], bool]:
    truth, units, length = ASSESSED[title]
    panel, found = draw(truth, scale * units, length, seed), {}
    for measure, states in {"size": truth.model.states, "power": truth.model.states - 1}.items():
        fit = truth.model.replace(states=states).fit(panel, threads=1)
        tests = fit.assess(replicates=39, seed=seed, threads=1).tests
        found |= {(measure, test): p <= 0.05 for test, p in tests["p_value"]["y"].items()}
    return found


def quietly(trial: Callable[[int], dict], seed: int) -> dict:
    with warnings.catch_warnings(action="ignore", category=he.FitWarning):
        return trial(seed)


def report(trial: Callable[..., dict], titles: dict, count: int, options: argparse.Namespace) -> None:
    print(f"\n{count:,} data sets; Monte Carlo standard error at 5% or 95%: {np.sqrt(0.0475 / count):.3f}")
    for title in (title for title in titles if title.startswith(options.only)):
        work = partial(quietly, partial(trial, title, options.scale))
        rates = pd.DataFrame(loky.get_reusable_executor().map(work, range(count), chunksize=5)).mean()
        rates.index = pd.MultiIndex.from_tuples(rates.index)
        print(
            f"\n{title}, units × {options.scale}\n{rates.unstack(0, sort=False).round(3).to_string(na_rep='')}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intervals", type=int, default=1000, metavar="N", help="data sets for intervals and χ²")
    parser.add_argument("--tests", type=int, default=1000, metavar="N", help="data sets for tests of lags and states")
    parser.add_argument("--assessments", type=int, default=200, metavar="N", help="data sets for assess()")
    parser.add_argument("--only", default="", metavar="TITLE", help="the models whose titles start so, such as logit")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the numbers of units")
    options = parser.parse_args()
    for trial, titles, count in (
        (intervals, INTERVALS, options.intervals),
        (tests, TESTS, options.tests),
        (assessment, ASSESSED, options.assessments),
    ):
        if count:
            report(trial, titles, count, options)
