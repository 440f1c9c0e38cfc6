"""Continuous time: a disease graded with error at irregular visits, and deaths whose dates are known."""

import numpy as np
import pandas as pd

import hmm_engine as he

PATIENTS, VISITS = 1000, 9
MILD, SEVERE, DEAD = range(3)

# Everyone enters with the mild form. A grade may be wrong, but a death is not.
model = he.HMM(
    he.Categorical("grade", levels=["mild", "severe", "dead"]),
    states=3,
    transition=he.Rates("~ treated", exact=[DEAD]),
    allowed="left_right",
    constraints=["initial[0] = 1", "grade[2,dead] = 1", "grade[0,dead] = 0", "grade[1,dead] = 0"],
)
truth = model.at(
    {
        "rate": [[0, 0.25, 0.03], [0, 0, 0.3], [0, 0, 0]],
        "rate[0,1].treated": np.log(0.5),
        "grade": [[0.93, 0.07, 0], [0.15, 0.85, 0], [0, 0, 1]],
    }
)
rng = np.random.default_rng(0)
plan = pd.DataFrame({"id": np.arange(PATIENTS).repeat(VISITS)})
plan["years"] = (rng.uniform(0.5, 1.5, (PATIENTS, VISITS)) * (np.arange(VISITS) > 0)).cumsum(axis=1).ravel()
plan["treated"] = plan["id"] % 2
drawn = truth.simulate(like=he.Panel(plan, id="id", time="years", step="continuous"), seed=1).to_frame()

# An analysis starts from such records: a row for each visit, and one at the time of death.
records = drawn.dropna(subset="grade").drop(columns="state")
panel = he.Panel(records, id="id", time="years", step="continuous")
fit = model.fit(panel)
print(fit.summary())

print("\nHazard ratios of the treatment, which in truth halves progression and leaves the rest alone:")
print(np.exp(fit.conf_int("rate[*,*].treated")).round(2))
arms = pd.DataFrame({"treated": [0, 1]})
print("\nAfter five years:")
print(
    pd.DataFrame(
        fit.transition_at(arms, elapsed=5)[:, MILD], ["untreated", "treated"], ["mild", "severe", "dead"]
    ).round(2)
)
