"""Targets that need no peer: threads, scaling, memory and start-up."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import isnan, nan
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from . import cores

CORES = len(cores.AVAILABLE)
LINEAR = 1.5  # how much the time per item may rise over a tenfold size, as the data leave the caches
SMALL_FIT = "import hmm_engine as he; he.HMM(he.Categorical('y'), states=2).fit(he.datasets.toy())"
LOGIT_FIT = "import hmm_engine as he; he.HMM(he.Logit('union ~ educ + lag(union)'), states=2).fit(he.datasets.union())"


@dataclass(frozen=True)
class Finding:
    title: str
    value: float
    unit: str
    target: float
    at_least: bool = False

    @property
    def verdict(self) -> str:
        if isnan(self.value):
            return "not measured"
        return "met" if (self.value >= self.target if self.at_least else self.value <= self.target) else "not met"


def python(*arguments: str, threads: int = 1, executable: str = sys.executable, **environment: str) -> str:
    """The output of a fresh interpreter that has `threads` cores."""
    if threads > len(cores.AVAILABLE):
        raise RuntimeError(f"needs {threads} cores")
    environment = {**os.environ, "NUMBA_NUM_THREADS": str(threads), **environment}
    with cores.pinned(threads):
        done = subprocess.run(
            [executable, *arguments], env=environment, cwd=Path(__file__).parents[1], capture_output=True, text=True
        )
    if done.returncode:
        raise RuntimeError(f"the process ended with status {done.returncode}\n{done.stderr}")
    return done.stdout


def probe(name: str, *sizes: int, threads: int = 1) -> Any:
    return json.loads(python("-m", f"{__package__}.probes", name, *map(str, sizes), threads=threads).splitlines()[-1])


def process_seconds(code: str, **environment: str) -> float:
    began = perf_counter()
    python("-c", code, **environment)
    return perf_counter() - began


def gain(title: str, one: float, many: float) -> Finding:
    """The target is 1.8 on two cores and 12 on 16."""
    return Finding(f"{title}, {CORES} threads against one", one / many, "×", round(1.8 * (CORES / 2) ** 0.912, 1), True)


def grid(shrink: int) -> Iterator[Finding]:
    starts = 25 // shrink
    one, many = (probe("union_grid", starts, threads=threads) for threads in (1, CORES))
    title = f"The README's grid (12 cells, 10 folds, {starts} starts)"
    yield Finding(f"{title}, {CORES} threads", many, "s", 10)
    yield gain(title, one, many)


def selection(shrink: int) -> Iterator[Finding]:
    starts = 25 // shrink
    title = (
        f"The paper's selection (simulated 375 × 8, 13 covariates; 12 cells, 10 folds, {starts} starts), two threads"
    )
    yield Finding(title, probe("paper_grid", starts, threads=2), "s", 5)


def scaling(shrink: int, shape: str) -> Iterator[Finding]:
    sizes = 1_000_000 // shrink, 10_000_000 // shrink
    small, large = (probe("fixed_work", *((n // 20, 20) if shape == "units" else (1, n))) for n in sizes)
    title = f"{sizes[0]:,} to {sizes[1]:,} observations by {shape}, 10 EM iterations"
    yield Finding(f"{title}: rise in time per observation", large["seconds"] / small["seconds"] / 10, "×", LINEAR)
    # The slope leaves out the fixed amount. The peak includes the data frame (id, t, y) itself.
    slope = (large["peak"] - small["peak"]) / (large["data"] - small["data"])
    yield Finding(f"{title}: added peak memory over added data (peak {large['peak'] / 1e6:,.0f} MB)", slope, "×", 3)


def many(shrink: int) -> Iterator[Finding]:
    sizes = 10_000 // shrink, 100_000 // shrink
    small, large = (probe("many_fits", size) for size in sizes)
    yield Finding(
        f"fit_many, {sizes[0]:,} to {sizes[1]:,} data sets: rise in time each", large / small / 10, "×", LINEAR
    )


def large_fit(shrink: int) -> Iterator[Finding]:
    units = 200_000 // shrink
    yield gain(f"One start on {units:,} × 20", *(probe("large_fit", units, threads=count) for count in (1, CORES)))


def small_fits(shrink: int) -> Iterator[Finding]:
    count, starts = 1000 // shrink, 5
    for name, seconds in probe("small_fits", count, starts, threads=CORES).items():
        title = f"{count:,} data sets, {name}, {starts} starts"
        study, listed, by = (seconds[call][1] for call in ("study", "list", "by"))
        yield Finding(f"{title}: a study with standard errors against fit_many(by=)", study / by, "×", 3)
        yield Finding(f"{title}: a list against by=", listed / by, "×", 1.3)
        yield from (gain(f"{title}: {call}", *each) for call, each in seconds.items())


def refits(shrink: int) -> Iterator[Finding]:
    count = 1000 // shrink
    for title, seconds in probe("refits", count, threads=CORES).items():
        yield gain(f"{title}, {count:,} replicates", *seconds)


def lags(shrink: int) -> Iterator[Finding]:
    size = 1_000_000 // shrink
    for units, length in ((size // 20, 20), (1, size)):
        for name, ratio in probe("lags", units, length).items():
            yield Finding(f"simulate on {units:,} × {length:,} with a lag against without: {name}", ratio, "×", 2)


def replicates(shrink: int) -> Iterator[Finding]:
    counts = 500 // shrink, 5000 // shrink
    for number, caller in enumerate(("a study", "a bootstrap")):
        few, many = (probe("replicated", number, count, threads=CORES) for count in counts)
        title = f"Peak memory of {caller} on 500 × 20, {counts[1]:,} replicates against {counts[0]:,}"
        yield Finding(f"{title} ({many / 1e6:,.0f} MB)", many / few, "×", 1.2)


def brusa(shrink: int) -> Iterator[Finding]:
    """RELEASE_PYTHON names an interpreter that has release 0.1 and matplotlib."""

    def seconds(executable: str) -> float:
        with TemporaryDirectory() as folder:
            for count in (1, 50 // shrink):  # the first fills the cache
                words = "examples/brusa_study.py", "--replicates", str(count), "--output", folder
                printed = python(*words, threads=CORES, executable=executable)
        return float(printed.partition(" fits in ")[2].split()[0])

    ours, release = seconds(sys.executable), os.environ.get("RELEASE_PYTHON")
    title = f"Brusa's study, {4800 // shrink:,} fits ({ours:.1f} s), against release 0.1"
    yield Finding(title, ours / seconds(release) if release else nan, "×", 0.33)


def unequal(shrink: int) -> Iterator[Finding]:
    title = "One sequence of 10,000 among a thousand of 10, against even lengths, per observation"
    yield Finding(title, probe("unequal_lengths"), "×", 2)


def constraints(shrink: int) -> Iterator[Finding]:
    for kind, ratio in probe("constrained").items():
        yield Finding(f"An EM iteration with {kind} against a free one, 500 × 20", ratio, "×", 2)


def reading(shrink: int) -> Iterator[Finding]:
    size = 1_000_000 // shrink
    for kind, ratio in probe("reading", size, threads=2).items():
        yield Finding(f"Panel.read against pandas, {size:,} rows of {kind}", ratio, "×", 2)


def compilation(shrink: int) -> Iterator[Finding]:
    with TemporaryDirectory() as empty:
        yield Finding(
            "A first logit fit, with an empty cache", process_seconds(LOGIT_FIT, NUMBA_CACHE_DIR=empty), "s", 40
        )


def start_up(shrink: int) -> Iterator[Finding]:
    process_seconds(SMALL_FIT)  # fills the cache
    yield Finding(
        "A small fit from process start, warm cache", min(process_seconds(SMALL_FIT) for _ in range(3)), "s", 2
    )
    yield Finding("Python's overhead in a repeated call", 1e3 * probe("call_overhead"), "ms", 5)


CHECKS: dict[str, Callable[[int], Iterator[Finding]]] = {
    "grid": grid,
    "selection": selection,
    "units": partial(scaling, shape="units"),
    "length": partial(scaling, shape="length"),
    "many": many,
    "large-fit": large_fit,
    "small-fits": small_fits,
    "refits": refits,
    "lags": lags,
    "replicates": replicates,
    "brusa": brusa,
    "unequal": unequal,
    "constraints": constraints,
    "reading": reading,
    "compile": compilation,
    "start-up": start_up,
}
