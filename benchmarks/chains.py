"""Times sparse chains against dense ones, durations against the length, and a fit in continuous time against msm."""

import argparse
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import hmm_engine as he

from . import cores
from .batches import in_turns

Figure = tuple[str, float, str]  # what was measured, the figure, and its target

ITERATIONS = 30
# The start of msm's manual, which msm.R has too.
CAV_RATES = [[0, 0.148, 0, 0.0171], [0, 0, 0.202, 0.081], [0, 0, 0, 0.126], [0, 0, 0, 0]]
CAV_GRADES = [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]]


def banded(k: int, family: str) -> he.Given:
    band = np.abs(np.arange(k) - np.arange(k)[:, None]) <= 1
    chain = {"initial": np.full(k, 1 / k), "transition": band / band.sum(axis=1, keepdims=True)}
    if family == "Gaussian":
        measures = {"y.intercept": 2.0 * np.arange(k), "y.sd": np.ones(k)}
        return he.HMM(he.Gaussian("y"), k, allowed=band).at(chain | measures)
    symbols = np.random.default_rng(0).dirichlet(np.full(8, 0.5), k)
    return he.HMM(he.Categorical("y", levels=range(8)), k, allowed=band).at(chain | {"y": symbols})


def sparse_iterations() -> Iterator[Figure]:
    for family in ("categorical", "Gaussian"):
        for units, length in [(320, 100), (1, 20_000)]:
            truth = banded(60, family)
            panel = truth.simulate(units, length, seed=1)
            values = {name: value for name, value in truth.params.items() if not name.startswith("transition")}
            dense = truth.model.replace(allowed=None).at(values | {"transition": 0.9 * truth.transition + 0.1 / 60})
            most = ITERATIONS if units > 1 else 3
            fits = [
                partial(each.model.fit, panel, start=each, method="em", max_iter=1 + n, tol=0, threads=1)
                for each in (dense, truth)
                for n in (0, most)
            ]
            full, band = np.diff(np.reshape(in_turns(*fits), (2, 2))).ravel()
            yield f"An iteration at k = 60, dense over banded: {family}, {units:,} × {length:,}", full / band, "≥ 5"


def set_up() -> Iterator[Figure]:
    """Each model is new, so that nothing of it is cached."""
    for stated in ("allowed", "constraints"):
        truth = banded(100, "Gaussian")
        panel, model = truth.simulate(50, 20, seed=1), truth.model
        zeros = [f"transition[{i},{j}] = 0" for i, j in np.argwhere(truth.transition == 0)]
        began = perf_counter()
        if stated == "constraints":
            model = model.replace(allowed=None, constraints=zeros)
        model.replace(response=he.Gaussian("y ~ 1")).fit(panel, starts=1, max_iter=0, threads=1)
        yield f"Seconds to set up a band at k = 100, by {stated}", perf_counter() - began, "≤ 1"


def left_right(path: Path) -> Iterator[Figure]:
    panel = he.Panel.read(path, id="id", time="t")
    free = he.HMM(he.Categorical(["married", "children", "left"]), 5)
    models = free.replace(allowed="left_right"), free
    ordered, plain = in_turns(*(partial(each.fit, panel, starts=25, threads=1) for each in models))
    yield "A start on biofam, left-right over free", ordered / plain, "≤ 2"


def durations() -> Iterator[Figure]:
    values = {"initial": [0.5, 0.5], "duration.mean": [8, 60], "y.intercept": [0, 2], "y.sd": [1, 1]}
    truth = he.HMM(he.Gaussian("y"), 2, transition=he.Durations("poisson")).at(values)
    short, long = in_turns(*(partial(truth.score, truth.simulate(1, n, seed=1)) for n in (10**5, 10**6)), repeats=3)
    yield "Microseconds an observation to score stays of 8 and 60", long, ""
    yield "The same at a million, over that at 100,000", long / short / 10, ""


def misclassification(path: Path) -> Iterator[Figure]:
    """Both are timed from the data frame to the standard errors."""
    frame = pd.read_csv(path)
    frame["grade"] = frame["grade"].mask(frame["t"] == 0)  # the state is known there
    never = [f"grade[{i},{level + 1}] = 0" for i, level in np.argwhere(np.array(CAV_GRADES) == 0)]
    model = he.HMM(
        he.Categorical("grade", levels=[1, 2, 3, 4]),
        4,
        transition=he.Rates(exact=[3]),
        allowed=np.array(CAV_RATES) > 0,
        constraints=["initial[0] = 1", *never],
    )

    def ours() -> tuple[float, pd.Series]:
        panel = he.Panel(frame, id="id", time="t", step="continuous")
        fit = model.fit(panel, start={"rate": CAV_RATES, "grade": CAV_GRADES}, threads=1)
        return fit.loglik, fit.se

    (seconds,) = in_turns(ours)
    yield "Milliseconds for the fit to cav", 1e3 * seconds, ""
    if not shutil.which("Rscript"):
        return
    script = Path(__file__).with_name("msm.R")
    printed = subprocess.run(["Rscript", script, path], stdout=subprocess.PIPE, text=True, check=True).stdout
    theirs, without_errors, loglik = map(float, printed.split())
    yield "msm's time over ours", theirs / seconds, "≥ 100"
    yield "The same if msm leaves out its standard errors", without_errors / seconds, ""
    yield "Our log-likelihood less msm's", ours()[0] - loglik, "≥ 0"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chains", description=__doc__)
    parser.add_argument("--biofam", type=Path, help="seqHMM's data, with id, t, married, children and left")
    parser.add_argument("--cav", type=Path, help="msm's data, with id, t and grade")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measures = [sparse_iterations(), set_up(), durations()]
    measures += [left_right(options.biofam)] if options.biofam else []
    measures += [misclassification(options.cav)] if options.cav else []
    with cores.pinned(1):
        for measure in measures:
            for what, figure, target in measure:
                print(f"{what:<72}{figure:>9.3g}  {target}", flush=True)


if __name__ == "__main__":
    main()
