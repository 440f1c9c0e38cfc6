"""How often the default search reaches the best known maximum of hard problems, and what that costs.

    python -m benchmarks.search --draws 1 --peers hmmlearn depmixS4

The best known is the highest regular maximum of every run here: the default from several seeds, many plain starts, a
start at the truth, and the peers. Times are those of the processor, on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

import hmm_engine as he

from . import restarts
from .batches import GAUSSIAN, SYMBOLS, in_turns
from .hard import PROBLEMS, Problem

SAME = 0.01  # in the objective
PLAIN, YARDSTICK = 600, 150  # starts that are run, and that the cost is set against
PEERS_TIME = 100  # times ours


def timed_fit(problem: Problem, **options: Any) -> tuple[he.Fit, float]:
    began = time.process_time()
    return problem.model.fit(problem.panel, threads=1, **options), time.process_time() - began


def runs_on(problem: Problem, seeds: int, peers: list[str]) -> Iterator[dict[str, Any]]:
    timed_fit(problem, max_iter=2)  # loads the kernels
    # Among other starts, the truth's is passed over like any of them if it ends on a spike.
    plain, seconds = timed_fit(problem, start=problem.truth, starts=PLAIN + bool(problem.truth), seed=seeds)
    ours = [timed_fit(problem, seed=seed) for seed in range(seeds)]
    best = timed_fit(problem, start=[plain, *(fit for fit, _ in ours)])[0].objective  # by that same rule
    budget = PEERS_TIME * sum(own for _, own in ours) / seeds
    theirs = {peer: restarts.PEERS[peer](problem, budget, best) for peer in peers if restarts.is_plain(problem)}
    best = max([best, *theirs.values()])
    yardstick = seconds * YARDSTICK / PLAIN
    for fit, own in ours:
        row = {"seconds": own, "yardstick": yardstick, "warned": "unsettled" in str(fit.summary())}
        short = best - fit.objective if fit.objective < best + SAME else float("nan")  # above it lie spikes
        yield {"search": "default", "short": short, "shared": bool(theirs), **row}
    drawn = plain.starts.query("origin == 'random'")["objective"]
    for first in range(0, PLAIN, YARDSTICK):
        reached = drawn.iloc[first : first + YARDSTICK].clip(upper=best).max()
        yield {"search": f"{YARDSTICK} plain starts", "short": best - reached, "shared": bool(theirs)}
    for peer, reached in theirs.items():
        yield {"search": peer, "short": max(best - reached - restarts.ROUGH + SAME, 0), "shared": True}


def easy_costs() -> pd.Series:
    """The default's time over that of its 25 opening starts, where those are enough."""
    union = he.HMM(he.Logit("union ~ married + educ + lag(union)"), 2)
    separated = he.HMM(he.Logit("y ~ x1 + x2 + x3 + y_prev"), 3, penalty=0.01)
    easy = {
        "toy, 2 states": (SYMBOLS.model, he.datasets.toy()),
        "union, 2 states": (union, he.datasets.union()),
        "separated, 3 states": (separated, he.datasets.separated()),
        "Gaussian, 20 × 10": (GAUSSIAN.model, GAUSSIAN.simulate(20, 10, seed=0)),
        "Gaussian, 1 × 20,000": (GAUSSIAN.model, GAUSSIAN.simulate(1, 20_000, seed=0)),
    }
    costs = {}
    for name, (model, panel) in easy.items():
        default, plain = in_turns(*(partial(model.fit, panel, starts=starts, threads=1) for starts in (None, 25)))
        costs[name] = default / plain
    return pd.Series(costs)


def report(runs: pd.DataFrame) -> str:
    runs = runs.assign(hit=runs["short"] <= SAME)
    columns = {"runs": ("hit", "size"), "hit": ("hit", "mean"), "worst": ("short", "max")}
    default = runs[runs["search"] == "default"].astype({"warned": bool})
    by_problem = default.groupby("problem", sort=False).agg(
        **columns, seconds=("seconds", "mean"), cost=("yardstick", "mean"), warned=("warned", "mean")
    )
    by_problem["cost"] = by_problem["seconds"] / by_problem["cost"]
    parts = [
        by_problem.round(2).to_string(),
        runs.groupby("search").agg(**columns).round(3).to_string(),
        f"Cost against {YARDSTICK} plain starts: {default['seconds'].sum() / default['yardstick'].sum():.2f}",
        f"Runs that missed by ending on a spike: {default['short'].isna().sum()}",
        f"Warned in {default['warned'].sum()} runs, of which {(default['warned'] & ~default['hit']).sum()} missed",
    ]
    if runs["shared"].any():
        shared = runs[runs["shared"]].groupby("search").agg(**columns)
        parts.append(f"On the problems that the peers can fit\n{shared.round(3).to_string()}")
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.search", description=__doc__)
    parser.add_argument("--draws", type=int, default=3, help="data sets for each problem (default: 3)")
    parser.add_argument("--first", type=int, default=400, help="the seed of the first draw (default: 400)")
    parser.add_argument("--seeds", type=int, default=4, help="runs of the default on each (default: 4)")
    parser.add_argument("--peers", nargs="*", default=[], choices=restarts.PEERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = [
        {"problem": name, **run}
        for name, recipe in PROBLEMS.items()
        for draw in range(options.first, options.first + options.draws)
        for run in runs_on(recipe(draw), options.seeds, options.peers)
    ]
    print(report(pd.DataFrame(runs)))
    print(f"\nCost of easy problems against 25 plain starts\n{easy_costs().round(2).to_string()}")


if __name__ == "__main__":
    main()
