"""Classes: do some men never change their union status, or does everyone move at the same slow pace?"""

import hmm_engine as he

union = he.datasets.union()

# The true status is hidden, since some men report it wrongly. Class 1 never moves, and class 0 has a free chain.
everyone_moves = he.HMM(he.Categorical("union"), states=2)
stayers = ["transition[0,0|class=1] = 1", "transition[1,1|class=1] = 1"]
models = {
    "one chain": everyone_moves,
    "movers and stayers": everyone_moves.replace(classes=2, constraints=stayers),
    "with covariates": everyone_moves.replace(classes=he.Classes(2, "~ black + educ"), constraints=stayers),
    "two free chains": everyone_moves.replace(classes=2),
}
fits = {name: model.fit(union) for name, model in models.items()}
print(he.compare(fits)[["loglik", "n_params", "aic", "bic_units"]].round(1))

# No stayers is a null on the boundary, so χ² does not hold.
print("\nAre there stayers?")
print(he.lr_test(fits["one chain"], fits["movers and stayers"], bootstrap=39, starts=3))
print("\nDo race and schooling tell who they are?")
print(he.lr_test(fits["movers and stayers"], fits["with covariates"]))

fit = fits["movers and stayers"]
print(fit.summary())
changes = union.to_frame().groupby("id")["union"].agg(lambda status: (status.diff().abs() > 0).sum())
print("\nThe probability of being a stayer, by the number of changes reported:")
print(fit.membership(union)[1].groupby(changes.rename("changes")).mean().round(2).to_string())
