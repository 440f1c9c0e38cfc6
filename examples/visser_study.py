"""How often does each criterion choose two states for a sequence from Visser's two-state toy model?"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

import hmm_engine as he

MODEL = he.HMM(he.Categorical("y", levels=[1, 2, 3]), states=2)
TRUTH = MODEL.at({"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.3, 0.7]], "y": [[0.7, 0, 0.3], [0, 0.4, 0.6]]})
CRITERIA = {"AIC": "aic", "BIC": "bic", "A-AIC": "aic_adjusted", "A-BIC": "bic_adjusted"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replicates", type=int, default=200)
parser.add_argument("--output", type=Path, default="results")
args = parser.parse_args()

scenarios = {f"T={length}": he.Scenario(TRUTH, 1, length) for length in (50, 100, 200, 500, 1000, 2000)}
estimators = {
    name: he.Estimator(MODEL, states=[1, 2, 3], criterion=criterion, starts=25, cov=None)
    for name, criterion in CRITERIA.items()
}
results = he.Study(scenarios, estimators, args.replicates).run()

rates = results.selection().pivot_table("rate", "scenario", ["estimator", "states"], fill_value=0)
print("The share of sequences for which each criterion chooses 1, 2 or 3 states")
print(rates.loc[list(scenarios), list(CRITERIA)].round(3).to_string())

results.plot("right_states").set_xlabel("Share choosing two states")
args.output.mkdir(exist_ok=True)
plt.savefig(args.output / "visser_study.png", dpi=150)
results.selection().to_csv(args.output / "visser_study.csv", index=False)
