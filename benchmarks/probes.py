"""Measurements of hmm-engine alone. Each runs in a fresh process, which prints its result as JSON."""

import json
import sys
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import hmm_engine as he

from . import batches, cores, data, rows
from .adapters import engine
from .work import Work

GRID = {"states": [1, 2, 3, 4], "penalties": [0, 0.01, 0.05]}


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    began = perf_counter()
    function(*args, **options)
    return perf_counter() - began


def selection(formula: str, panel: he.Panel, starts: int) -> float:
    """Uses every core that the process has."""
    model = he.HMM(he.Logit(formula), states=2)
    he.cross_validate(model, panel, states=[1, 2], penalties=[0.05], folds=2, starts=2)  # loads the kernels
    return timed(he.cross_validate, model, panel, **GRID, folds=10, starts=starts)


def union_grid(starts: int) -> float:
    return selection("union ~ married + educ + black + hisp + lag(union)", he.datasets.union(), starts)


def paper_grid(starts: int) -> float:
    terms = " + ".join(f"x{j}" for j in range(1, 14))
    panel = he.Panel(data.logit_panel(375, 8, 13), id="id", time="t")
    return selection(f"y ~ {terms} + lag(y, fill=0)", panel, starts)


def categorical(frame: pd.DataFrame) -> Work:
    return Work("starts", "categorical", frame, [data.ordered_start(3, 5)])


def fit_seconds(work: Work, **options: Any) -> float:
    """From the data frame to the result."""
    model, start = engine.model_of(work), engine.values_of(work, work.starts[0])
    return timed(lambda: model.fit(engine.panel_of(work), start=start, progress=False, **options))


def peak_bytes() -> float:
    """Not `ru_maxrss`, which a child inherits from its parent."""
    status = Path("/proc/self/status")
    return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0]) if status.exists() else np.nan


def fixed_work(units: int, length: int) -> dict[str, float]:
    options = {"method": "em", "tol": 0, "max_iter": 10}
    fit_seconds(
        categorical(data.long_frame(data.responses("categorical", 3, min(units, 50), min(length, 10_000)))), **options
    )
    work = categorical(data.long_frame(data.responses("categorical", 3, units, length)))
    return {"seconds": fit_seconds(work, **options), "peak": peak_bytes(), "data": 8 * work.frame.size}


def large_fit(units: int) -> float:
    """The fit alone: building the panel is serial work."""
    work = categorical(data.long_frame(data.responses("categorical", 3, units, 20)))
    model, panel, start = engine.model_of(work), engine.panel_of(work), engine.values_of(work, work.starts[0])
    return min(timed(model.fit, panel, start=start, progress=False) for _ in range(2))


def many_fits(datasets: int) -> float:
    run = engine.prepare(rows.batch(datasets))
    run(100)
    return run(datasets).seconds


def small_fits(count: int, starts: int) -> dict[str, dict[str, list[float]]]:
    return {name: batches.on_one_and_all(batches.small_fits(name, count, starts)) for name in batches.SMALL_FITS}


def refits(replicates: int) -> dict[str, list[float]]:
    return batches.on_one_and_all(batches.refits(replicates))


def lags(units: int, length: int) -> dict[str, float]:
    return batches.lags(units, length)


def replicated(caller: int, replicates: int) -> float:
    """The peak memory of the process."""
    list(batches.large_replicates(replicates).values())[caller](len(cores.AVAILABLE))
    return peak_bytes()


def per_observation(frame: pd.DataFrame, constraints: tuple[str, ...] = ()) -> float:
    """Seconds per observation and EM iteration, without the set-up."""
    work = categorical(frame)
    model, panel = engine.model_of(work).replace(constraints=constraints), engine.panel_of(work)

    def seconds(iterations: int) -> float:
        options = {"starts": 1, "method": "em", "tol": 0, "max_iter": iterations, "progress": False}
        return min(timed(model.fit, panel, **options) for _ in range(5))

    return (seconds(205) - seconds(5)) / 200 / len(frame)


def unequal_lengths() -> float:
    even = data.long_frame(data.responses("categorical", 3, 2000, 10))
    unit = np.minimum(even["id"], 1000)  # joins the second thousand into one sequence
    return per_observation(even.assign(id=unit, t=even.groupby(unit).cumcount() + 1)) / per_observation(even)


def constrained() -> dict[str, float]:
    frame = data.long_frame(data.responses("categorical", 3, 500, 20))
    kinds = {
        "ties": ("transition[0,0] = transition[1,1]", "y[0,0] = y[2,4]"),
        "zeros": ("transition[0,2] = 0", "y[0,4] = 0"),
    }
    free = per_observation(frame)
    return {kind: per_observation(frame, constraints) / free for kind, constraints in kinds.items()}


def call_overhead() -> float:
    """With one iteration on eight observations, all the time is Python's."""
    model, panel = he.HMM(he.Categorical("y"), states=2), he.Panel.from_sequences([[0, 0, 1, 1], [1, 0, 1, 1]])
    seconds = [timed(model.fit, panel, starts=1, max_iter=1) for _ in range(21)]
    return median(seconds[1:])


def reading(size: int) -> dict[str, float]:
    """`Panel.read` over `pandas.read_csv`, which is told the separator, the decimal mark and the column of dates."""
    rng, position = np.random.default_rng(0), np.arange(size)
    numbers = pd.DataFrame({"id": position // 10, "t": position % 10, "y": rng.integers(0, 2, size)})
    numbers = numbers.assign(x=rng.normal(size=size), z=rng.normal(size=size).round(3))
    numbers["z"] = numbers["z"].where(rng.random(size) > 0.1)
    mixed = numbers.assign(
        id=[f"P{unit}" for unit in numbers["id"]],
        t=pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers["t"], "D"),
        group=rng.choice(["low", "mid", "very high"], size),
    )
    tables = {"numbers": (numbers, []), "text ids, dates and levels": (mixed, ["t"])}
    styles = {"commas": {}, "tabs": {"sep": "\t"}, "semicolons": {"sep": ";", "decimal": ","}}
    ratios = {}
    with TemporaryDirectory() as folder:
        for (kind, (table, dates)), (name, style) in product(tables.items(), styles.items()):
            table.to_csv(path := Path(folder, "data.csv"), index=False, **style)
            ours = min(timed(he.Panel.read, path, id="id", time="t") for _ in range(5))
            theirs = min(timed(pd.read_csv, path, **style, parse_dates=dates) for _ in range(5))
            ratios[f"{kind}, between {name}"] = ours / theirs
    return ratios


if __name__ == "__main__":
    warnings.simplefilter("ignore", he.FitWarning)
    name, *sizes = sys.argv[1:]
    print(json.dumps(globals()[name](*map(int, sizes))))
