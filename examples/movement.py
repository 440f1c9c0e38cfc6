"""Animal tracks: resting and travelling, from the lengths of steps and the angles of turns between hourly fixes."""

import numpy as np
import pandas as pd

import hmm_engine as he

ANIMALS, HOURS = 12, 500
DAILY = "~ cos(2 * pi * t / 24) + sin(2 * pi * t / 24)"
model = he.HMM([he.Gamma("step", zero=True), he.VonMises("turn")], states=2, transition=DAILY)

# At rest an animal often does not move at all, and jitter in the fixes makes it seem to turn back.
truth = model.at(
    {
        "initial": [0.5, 0.5],
        "transition": [[0.85, 0.15], [0.2, 0.8]],
        "transition[0,1].cos(2 * pi * t / 24)": -1.2,
        "step.intercept": np.log([30, 600]),
        "step.shape": [1.2, 3],
        "step.zero": [0.2, 0],
        "turn.intercept": [np.pi, 0],
        "turn.concentration": [0.5, 4],
    }
)
hours = pd.MultiIndex.from_product([range(ANIMALS), range(HOURS)], names=["id", "t"]).to_frame(index=False)
drawn = truth.simulate(like=he.Panel(hours, id="id", time="t"), seed=1).to_frame()
moves = drawn["step"] * np.exp(1j * drawn.groupby("id")["turn"].cumsum())
fixes = hours.assign(
    east=pd.Series(np.real(moves)).groupby(hours["id"]).cumsum(),
    north=pd.Series(np.imag(moves)).groupby(hours["id"]).cumsum(),
)

# An analysis starts from such fixes. A step of no length has no heading, so the turns beside it are missing.
east, north = (fixes.groupby("id")[name].diff() for name in ("east", "north"))
step = np.hypot(east, north)
heading = np.arctan2(north, east).where(step > 0)
tracks = he.Panel(hours.assign(step=step, turn=heading.groupby(hours["id"]).diff()), id="id", time="t")

fit = model.fit(tracks)
print(fit.summary())
print("\nMean steps in metres, where there is one:")
print(np.exp(fit.table().loc[["step.intercept[0]", "step.intercept[1]"], ["estimate", "lower", "upper"]]).round(1))

print("\nDoes the time of day matter?")
print(he.lr_test(model.replace(transition="constant").fit(tracks), fit))
times = pd.DataFrame({"t": [0, 6, 12, 18]})
print(times.assign(sets_off=fit.transition_at(times)[:, 0, 1].round(2)).to_string(index=False))

print(f"\nStates decoded rightly: {(fit.decode(tracks).to_numpy() == drawn['state']).mean():.1%}")
print(fit.assess(replicates=39, starts=1).tests)
