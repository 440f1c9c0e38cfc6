"""Recover a sparse finite-state grammar from strings that it generated, as in studies of implicit learning.

Each of its eight states writes one letter, and four letters serve them all, so the state cannot be read off the
string. Most probabilities are 0, which the adjusted criteria take into account and the plain ones do not.
"""

import numpy as np

import hmm_engine as he

LETTERS = "ABCDABCD"
SUCCESSORS = [(1, 2), (3, 4), (5,), (3, 6), (7, 2), (0, 7), (0, 5), (4, 6)]

moves = np.array([np.isin(range(8), each) / len(each) for each in SUCCESSORS])
writes = [[letter == each for each in "ABCD"] for letter in LETTERS]
model = he.HMM(he.Categorical("y", levels=list("ABCD")), states=8)
truth = model.at({"initial": np.eye(8)[0], "transition": moves, "y": writes})
strings = truth.simulate(units=60, length=10, seed=0)

found = he.select(model, strings, states=range(5, 11), criterion="bic_adjusted", starts=200)
print(found, end="\n\n")
for criterion in ("aic", "bic", "aic_adjusted"):
    print(f"{criterion} would choose {found.table.set_index('states')[criterion].idxmin()} states.")

# Name each fitted state after the true state that it stands for in the decoded strings.
fit = found.best
true_path, path = strings.to_frame()["state"].astype(int), fit.decode(strings).to_numpy()
names = true_path.groupby(path).agg(lambda states: states.mode()[0])
print(f"\nThe decoded paths agree with the true ones at {np.mean(names[path].to_numpy() == true_path):.1%} of letters.")
for state, name in names.sort_values().items():
    letter = fit.params.filter(like=f"y[{state},").idxmax()[-2]
    onward = {int(names[j]): round(float(p), 2) for j, p in enumerate(fit.transition[state]) if p > 0}
    print(f"state {name} writes {letter} and moves to {dict(sorted(onward.items()))}; true: {SUCCESSORS[name]}")
