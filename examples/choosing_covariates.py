"""Which of 50 covariates matter, and how well do they predict? A study in the shape of Brusa's hypotension data.

There are 375 patients on 8 occasions. The 13 real slopes and the intercepts are the estimates on the slides. The chain
and the covariates' distributions are our choice, such that nearly a quarter of patients have an event. It needs
scikit-learn.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold

import hmm_engine as he

LAG = "lag(y, fill=0)"
SLOPES = {
    **{"female": 1.541, "supine": 0.813, "urology": 0.363, "general": -0.061, "ecg": -0.878, "age": 0.037},
    **{"marcain": -0.049, "midazolam": 0.243, "chirocaine": -0.049, "fentanyl": 1.215},
    **{"pressure": -0.167, "pulse": -0.002, "lag(y)": 2.675},
}
NOISE = [f"noise{number}" for number in range(37)]
COLUMNS = [*list(SLOPES)[:-1], *NOISE]
FORMULA = f"y ~ {' + '.join(COLUMNS)} + {LAG}"
PLAIN = he.HMM(he.Logit(FORMULA), states=3, penalty=0.01)
TRUTH = PLAIN.at(
    {"initial": [0.6, 0.3, 0.1], "transition": 0.94 * np.eye(3) + 0.02}
    | {"y.intercept": 3.597 + np.array([-0.827, 3.147, 7.359])}
    | {f"y.{name}": SLOPES.get(name, 0) for name in [*SLOPES, *NOISE]}
)


def patients(rng, units):
    def fixed(values):
        return np.repeat(values, 8)

    def varying():
        return 0.8 * fixed(rng.normal(size=units)) + 0.6 * rng.normal(size=8 * units)

    ward, pressure, age = fixed(rng.integers(3, size=units)), varying(), fixed(rng.normal(size=units))
    columns = {"urology": 1 * (ward == 1), "general": 1 * (ward == 2), "age": 50 + 18 * age}
    columns |= {"pressure": 84 + 12 * pressure, "pulse": 80 + 15 * varying()}
    for name, share in {"female": 0.45, "supine": 0.7, "ecg": 0.9}.items():
        columns[name] = fixed(rng.binomial(1, share, units))
    for name, mean in {"marcain": 6, "midazolam": 1.5, "chirocaine": 5, "fentanyl": 0.07}.items():
        columns[name] = fixed(rng.exponential(mean, units))
    for name in NOISE[::2]:  # each goes with a real covariate, as idle ones do
        columns[name] = 0.4 * age + fixed(rng.normal(size=units))
    for name in NOISE[1::2]:
        columns[name] = 0.4 * pressure + varying()
    design = he.Panel(he.Panel.blank(units, 8).to_frame().assign(**columns), id="id", time="t")
    frame = TRUTH.simulate(like=design, seed=int(rng.integers(2**31))).to_frame()
    # The rivals have no hidden state to remember a patient by, so they get the share of events so far.
    events = frame.groupby("id")["y"]
    return frame.assign(last=events.shift(fill_value=0), history=(events.cumsum() - frame["y"]) / frame["t"].clip(1))


def boosted(training, new):
    columns = [*COLUMNS, "last", "history"]
    booster = HistGradientBoostingClassifier(learning_rate=0.05, random_state=0)
    grid = {"max_depth": [1, 2, 4], "max_iter": [100, 300]}
    search = GridSearchCV(booster, grid, scoring="neg_log_loss", cv=GroupKFold(3))
    return search.fit(training[columns], training["y"], groups=training["id"]).predict_proba(new[columns])[:, 1]


def replicate(rng, folds):
    """Each method's scores on 2,000 new patients, a step ahead; and what the lassos kept."""
    training, new = patients(rng, 375), patients(rng, 2000)
    panel, held_out = (he.Panel(frame, id="id", time="t") for frame in (training, new))
    lasso = PLAIN.replace(shrink=[he.Lasso("y")])
    regression = he.HMM(he.Logit(f"{FORMULA} + history"), states=1, shrink=[he.Lasso("y")])
    best, sparse = (he.cross_validate(lasso, panel, folds=folds, rule=rule).best for rule in ("best", "one_se"))
    fits = {
        "the true parameters": TRUTH,
        "HMM, plain": PLAIN.fit(panel),
        "HMM, lasso": best,
        "HMM, lasso by one_se": sparse,
        "HMM, lasso by one_se, relaxed": sparse.relaxed(),
        "lasso logistic regression": he.cross_validate(regression, panel, folds=folds, starts=1).best,
    }
    risks = {name: fit.predict(held_out)["y"] for name, fit in fits.items()}
    risks["gradient boosting"] = boosted(training, new)
    scores = [[roc_auc_score(new["y"], risk), brier_score_loss(new["y"], risk)] for risk in risks.values()]
    kept = (
        pd.DataFrame({"best": best.params, "one_se": sparse.params}).rename(lambda name: name.removeprefix("y.")) != 0
    )
    return pd.DataFrame(scores, list(risks), ["AUC", "Brier"]), kept.loc[[*SLOPES, *NOISE]]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replicates", type=int, default=50)
parser.add_argument("--folds", type=int, default=10)
args = parser.parse_args()
warnings.simplefilter("ignore", he.FitWarning)

rng = np.random.default_rng(0)
population = patients(rng, 20_000).rename(columns={"last": "lag(y)"})
print(f"{population.groupby('id')['y'].max().mean():.0%} of patients have an event.\n")
scores, kept = (pd.concat(each) for each in zip(*(replicate(rng, args.folds) for _ in range(args.replicates))))

shares = kept.groupby(level=0, sort=False).mean()
shares.insert(0, "slope × sd", pd.Series(SLOPES) * population[list(SLOPES)].std())
table = shares.loc[list(SLOPES)].sort_values("slope × sd", key=abs, ascending=False)
table.loc["each of the 37 idle ones"] = shares.loc[NOISE].mean().fillna(0)
print("How often a covariate is kept, by each rule:", table.round(2).to_string(), "", sep="\n")
by_method = scores.groupby(level=0, sort=False)
print("Held out, with Monte Carlo standard errors:", by_method.agg(["mean", "sem"]).round(4).to_string(), sep="\n")
