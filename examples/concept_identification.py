"""A theory of concept identification, stated as constraints and tested on simulated learners.

A learner guesses until an error prompts a new hypothesis, and makes no more errors once that is the right one.
The states are 0, guessing and wrong; 1, guessing and right; and 2, learnt. If hypotheses are drawn at random, the
chance of drawing the right one after an error equals the chance of holding it from the start.
"""

import hmm_engine as he

STRUCTURE = [
    "correct[0,0] = 1",  # each state fixes the answer
    "correct[1,1] = 1",
    "correct[2,1] = 1",
    "initial[0] = initial[1]",  # a guess is right half the time
    "transition[*,0] = transition[*,1]",
    "transition[1,2] = 0",  # nothing is learnt from a correct guess
    "transition[2,2] = 1",
]
THEORY = "transition[0,2] = initial[2]"

free = he.HMM(he.Categorical("correct", levels=[0, 1]), states=3, constraints=STRUCTURE)
theory = free.replace(constraints=[*STRUCTURE, THEORY])

groups = {
    "Learners who follow the theory": theory.at({"initial[2]": 0.2}),
    "Learners who gain more from an error": free.at({"initial[2]": 0.1, "transition[0,2]": 0.3}),
}
for title, truth in groups.items():
    panel = truth.simulate(units=200, length=30, seed=1)
    fits = {"free": free.fit(panel), "theory": theory.fit(panel)}
    print(title, "=" * len(title), sep="\n")
    print(fits["free"].conf_int(["initial[2]", "transition[0,2]"], method="profile").round(3), end="\n\n")
    print(he.compare(fits)[["loglik", "n_params", "aic", "bic"]].round(2), end="\n\n")
    print(he.lr_test(fits["theory"], fits["free"]), end="\n\n")
