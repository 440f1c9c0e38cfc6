"""The analysis of Visser's chapter on a draw from its toy model: select, constrain, test and assess."""

import pandas as pd

import hmm_engine as he

panel = he.datasets.toy()
model = he.HMM(he.Categorical("y"), states=2)

print(he.select(model, panel, states=[1, 2, 3, 4], criterion="bic_adjusted"), end="\n\n")

# The true model never draws a 2 in state 0 or a 1 in state 1.
zeros = ["y[0,2] = 0", "y[1,1] = 0"]
free = model.replace(constraints=zeros).fit(panel)
print(free.summary(), end="\n\n")

tied = model.replace(constraints=[*zeros, "y[0,1] = y[1,3]"])
fits = {way: tied.fit(panel, starts=5, equality=way) for way in ("exact", "weighted", "search", "unweighted")}
ways = pd.DataFrame({way: {"y[0,1] = y[1,3]": fit.params["y[0,1]"], "loglik": fit.loglik} for way, fit in fits.items()})
print("Four ways to impose the equality, as in the chapter's Table 5.1", ways.T.to_string(), sep="\n", end="\n\n")
print(he.lr_test(fits["exact"], free), end="\n\n")

names = ["y[0,1]", "y[1,2]", "transition[0,0]", "transition[1,1]"]
intervals = {method: free.conf_int(names, method=method) for method in ("wald", "profile", "bootstrap")}
print("95% intervals", pd.concat(intervals, axis=1).round(4).to_string(), sep="\n", end="\n\n")

print(
    "One state against two:",
    he.lr_test(model.replace(states=1).fit(panel), model.fit(panel), bootstrap=199),
    end="\n\n",
)
print(free.assess())
