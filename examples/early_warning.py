"""Who will be in a union next year? One-step-ahead predictions for held-out men, against logistic regression."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import hmm_engine as he

FORMULA = "union ~ married + educ + black + hisp + lag(union)"
MODELS = {
    "logistic regression": he.HMM(he.Logit(FORMULA), states=1),
    "2 states, λ = 0.05": he.HMM(he.Logit(FORMULA), states=2, penalty=0.05),
    "3 states, λ = 0.05": he.HMM(he.Logit(FORMULA), states=3, penalty=0.05),
}

frame = he.datasets.union().to_frame()
fold = frame["id"].map(dict(zip(np.random.default_rng(0).permutation(frame["id"].unique()), np.arange(545) % 10)))


def held_out_predictions(model):
    parts = []
    for number in range(10):
        training, held_out = (
            he.Panel(rows, id="id", time="year") for rows in (frame[fold != number], frame[fold == number])
        )
        parts.append(model.fit(training, starts=25).predict(held_out)["union"])
    return pd.concat(parts).sort_index()


def scores(risk, joined):
    auc = mannwhitneyu(risk[joined], risk[~joined]).statistic / joined.sum() / (~joined).sum()
    return {"AUC": auc, "Brier": np.mean((risk - joined) ** 2)}


member = frame.set_index(["id", "year"])["union"] == 1
rows = {}
for name, model in MODELS.items():
    risk = held_out_predictions(model)
    now, before = member[risk.index], member.groupby("id").shift(fill_value=False)[risk.index]
    rows["all men", name] = scores(risk, now)
    rows["not a member the year before", name] = scores(risk[~before], now[~before])
print(pd.DataFrame(rows).T.sort_index(level=0, sort_remaining=False).round(4).to_string())
