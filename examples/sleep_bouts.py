"""Durations: bouts of sleep and waking, from a wrist sensor's counts of movement in each quarter of an hour."""

import numpy as np

import hmm_engine as he

SLEEPERS, QUARTERS = 10, 4 * 24 * 7
counts = he.NegativeBinomial("moves")

# A recording begins at any point of a bout, so the chain starts in equilibrium.
model = he.HMM(counts, states=2, initial="stationary", transition=he.Durations("negative_binomial"))
values = {"duration.mean": [30, 66], "duration.size": [25, 60], "moves.intercept": np.log([3, 8]), "moves.size": [1, 2]}
week = model.at(values).simulate(SLEEPERS, QUARTERS, seed=1)

# A plain chain has geometric stays, of which the commonest lasts one occasion. It is the case of size 1.
plain, fit = model.replace(transition="constant").fit(week), model.fit(week)
print(fit.summary())
print("\nAre the stays geometric?")
print(he.lr_test(plain, fit))

print("\nMean bouts in hours:")
print((fit.conf_int("duration.mean[*]") / 4).round(2))
states = week.to_frame()["state"].to_numpy()
for name, each in {"a plain chain": plain, "durations": fit}.items():
    print(f"Decoded wrongly with {name}: {(each.decode(week).to_numpy() != states).mean():.1%}")
