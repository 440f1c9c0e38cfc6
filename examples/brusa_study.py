"""The simulation study of Brusa and others: does the penalty help, in 32 scenarios with three hidden states?

The slides give neither the support points nor the persistences, so those below are our choice. Each fit has one
start, and its standard errors are the complete-data ones, as in the slides.
"""

import argparse
import itertools
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import hmm_engine as he

SUPPORT = {"α1": (-2, 0, 2), "α2": (-5, -1, 3), "α3": (-10, -3, 4), "α4": (-20, -5, 5)}
STAYING = {"high": 0.9, "low": 0.75}
SLOPES = {"y.x1": 1, "y.x2": -1, "y.x3": 1, "y.lag(y)": 1}
MODEL = he.HMM(he.Logit("y ~ x1 + x2 + x3 + lag(y, fill=0)"), states=3)


def covariates(rng, units, length):
    return {name: rng.normal(size=units * length) for name in ("x1", "x2", "x3")}


def scenarios():
    for support, persistence, units, length in itertools.product(SUPPORT, STAYING, (250, 500), (10, 20)):
        staying = STAYING[persistence]
        moves = np.where(np.eye(3), staying, (1 - staying) / 2)
        truth = MODEL.at({"initial": np.ones(3) / 3, "transition": moves, "y.intercept": SUPPORT[support]} | SLOPES)
        scenario = he.Scenario(truth, units, length, covariates, labels={"support": support})
        yield f"{support}, {persistence}, n={units}, T={length}", scenario


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replicates", type=int, default=50)
parser.add_argument("--output", type=Path, default="results")
args = parser.parse_args()

estimators = {
    f"λ={penalty}": he.Estimator(MODEL.replace(penalty=penalty), starts=1, cov="complete")
    for penalty in (0, 0.01, 0.05)
}
began = time.perf_counter()
results = he.Study(dict(scenarios()), estimators, args.replicates).run()
print(f"{len(results.fits):,} fits in {time.perf_counter() - began:.1f} s")

table = results.overview(baseline="λ=0")
table[["mean_se", "mean_se_change"]] = results.overview("λ=0", list(SLOPES))[["mean_se", "mean_se_change"]]
groups = table.groupby(["support", "estimator"])
changes = groups[["rmsre", "rmsre_change", "mean_se_change", "seconds_change"]].median()
changes["lower_rmsre"] = groups["rmsre_change"].agg(lambda change: (change < 0).sum())
print("Medians over the 8 scenarios of each support; changes are percentages against λ=0; counts are totals.")
print(changes.join(groups[["separated", "max_iter", "failed"]].sum()).round(2).to_string())

_, axes = plt.subplots(1, 3, figsize=(13, 9), sharey=True, layout="constrained")
for ax, measure, parameters in zip(axes, ("rmsre", "mean_se", "seconds"), (None, list(SLOPES), None)):
    results.plot(measure, baseline="λ=0", parameters=parameters, ax=ax)
for ax in axes[:-1]:
    ax.get_legend().remove()
args.output.mkdir(exist_ok=True)
plt.savefig(args.output / "brusa_study.png", dpi=150)
table.to_csv(args.output / "brusa_study.csv", index=False)
