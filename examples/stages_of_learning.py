"""A sparse chain: pupils pass through stages of a skill in order, one at a time, and never go back."""

import numpy as np

import hmm_engine as he

STAGES, PUPILS, WEEKS = 5, 300, 30
SHOWN = ["loglik", "n_params", "bic"]
model = he.HMM(he.Binomial("right", trials=12), STAGES, allowed="next", constraints=["initial[0] = 1"])

advance = np.array([0.3, 0.15, 0.1, 0.2, 0])
truth = model.at(
    {"transition": np.diag(1 - advance) + np.diag(advance[:-1], 1), "right.intercept": [-2, -0.8, 0.3, 1.4, 3]}
)
tests = truth.simulate(PUPILS, WEEKS, seed=1)

chosen = he.select(model, tests, states=range(3, 8))
print(chosen.table[["states", *SHOWN]].round(1))
fit = chosen.best
print(fit.summary())

print("\nThe same number of stages with any move allowed:")
print(he.compare({"in order": fit, "free": fit.model.replace(allowed=None).fit(tests)})[SHOWN].round(1))

stages = fit.smooth(tests).groupby(level=1).mean()
print("\nThe share of pupils at each stage, by week:")
print(stages.iloc[::5].round(2))
print(f"\nBIC chooses {fit.model.states} stages.")
