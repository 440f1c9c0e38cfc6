"""A true model for each part of the library, and data drawn from them."""

import functools

import numpy as np
import pandas as pd

import hmm_engine as he

CHAIN = {"initial": [0.6, 0.4], "transition": [[0.85, 0.15], [0.25, 0.75]]}
SYMBOLS = {"y": [[0.7, 0.2, 0.1], [0.1, 0.25, 0.65]]}
EVENTS = {"y.intercept": [-2.0, 2.0], "y.x": 0.8}
MEASURES = {"y.intercept": [0.0, 3.0], "y.x": 0.5, "y.sd": [1.0, 0.7]}
LOCATIONS = {"y.intercept": [0.0, 3.0], "y.x": 0.5}
POSITIVE = {"y.intercept": [0.0, 2.0], "y.x": 0.3}
THREE = {"initial": [0.5, 0.3, 0.2], "transition": [[0.7, 0.2, 0.1], [0.15, 0.7, 0.15], [0.1, 0.25, 0.65]]}
THREE_SYMBOLS = {"y": 0.7 * np.eye(3) + 0.1, "c": [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]]}
THREE_MEASURES = {"y.intercept": [0.0, 3.0, 6.5], "y.x": 0.5, "y.sd": [1.0, 0.7, 1.2]}
LOGITS = {"transition[0,1].intercept": -1.5, "transition[0,1].x": 0.8}
TIMES = {
    f"transition[{i},{j}]@{t}": leaving if i != j else 1 - leaving
    for t in range(1, 6)
    for i, j in np.ndindex(2, 2)
    for leaving in [0.1 + 0.05 * t + 0.05 * i]
}


def _model(response, **options):
    return he.HMM(response, states=2, **options)


TRUTHS = {
    "categorical": _model(he.Categorical("y")).at(CHAIN | SYMBOLS),
    "logit": _model(he.Logit("y ~ x")).at(CHAIN | EVENTS),
    "lagged": _model(he.Logit("y ~ x + lag(y, fill=0)")).at(CHAIN | EVENTS | {"y.lag(y)": 0.5}),
    "stationary": _model(he.Logit("y ~ x"), initial="stationary").at({"transition": CHAIN["transition"]} | EVENTS),
    "by_state": _model(he.Logit("y ~ x + g", by_state=["x"])).at(CHAIN | EVENTS | {"y.x": [0.3, 1.0], "y.g": -0.5}),
    "ordinal": _model(he.Ordinal("y ~ x", levels=[0, 1, 2, 3])).at(
        CHAIN | {"y.intercept": [-0.5, 3.5], "y.x": 0.8, "y.cut": [1.2, 2.6]}
    ),
    "gaussian": _model(he.Gaussian("y ~ x")).at(CHAIN | MEASURES),
    "poisson": _model(he.Poisson("y ~ x", offset="log(exposure)")).at(CHAIN | {"y.intercept": [0.2, 1.8], "y.x": 0.3}),
    "mixed": _model([he.Gaussian("y ~ x"), he.Categorical("c"), he.Logit("b")]).at(
        CHAIN | MEASURES | {"c": SYMBOLS["y"], "b.intercept": [-1.0, 1.0]}
    ),
    "initial_formula": _model(he.Gaussian("y ~ x"), initial="~ g").at(
        {"initial[1].intercept": -0.7, "initial[1].g": 1.2, "transition": CHAIN["transition"]} | MEASURES
    ),
    "transition_formula": _model(he.Gaussian("y ~ x"), transition="~ x").at(
        {"initial": [0.6, 0.4], "transition[1,0].intercept": -1.0, "transition[1,0].x": -0.5} | LOGITS | MEASURES
    ),
    "absorbing": _model(he.Logit("y ~ x"), transition="~ x", constraints=["transition[1,1] = 1"]).at(
        {"initial": [0.8, 0.2]} | LOGITS | EVENTS
    ),
    "by_time": _model(he.Gaussian("y ~ x"), transition="by_time").at({"initial": [0.6, 0.4]} | TIMES | MEASURES),
    "known": _model(he.Logit("y ~ x"), known_states="seen").at(CHAIN | EVENTS),
    "sd_formula": _model(he.Gaussian("y ~ x", sd="~ g")).at(
        CHAIN | LOCATIONS | {"y.sd.intercept": [0.0, -0.4], "y.sd.g": 0.3}
    ),
    "student_t": _model(he.StudentT("y ~ x")).at(CHAIN | LOCATIONS | {"y.scale": [0.8, 0.5], "y.df": [3, 4]}),
    "t_formulas": _model(he.StudentT("y ~ x", scale="~ x", df="~ g")).at(
        CHAIN
        | LOCATIONS
        | {"y.scale.intercept": [-0.3, -0.7], "y.scale.x": 0.2, "y.df.intercept": [1.0, 1.2], "y.df.g": -0.3}
    ),
    "binomial": _model(he.Binomial("y ~ x", trials="n")).at(CHAIN | {"y.intercept": [-1.0, 1.0], "y.x": 0.4}),
    "overdispersed": _model(he.NegativeBinomial("y ~ x", offset="log(exposure)")).at(
        CHAIN | {"y.intercept": [0.5, 2.8], "y.x": 0.3, "y.size": [2, 4]}
    ),
    "zero_counts": _model(he.Poisson("y ~ x", zero=True)).at(
        CHAIN | {"y.intercept": [0.8, 2.3], "y.x": 0.3, "y.zero": [0.4, 0.15]}
    ),
    "log_normal": _model(he.LogNormal("y ~ x", zero="~ g")).at(
        CHAIN | POSITIVE | {"y.sd": [0.7, 0.4], "y.zero.intercept": [-1, -2], "y.zero.g": 0.5}
    ),
    "gamma": _model(he.Gamma("y ~ x", shape="~ g")).at(
        CHAIN | POSITIVE | {"y.shape.intercept": [0.5, 1.5], "y.shape.g": 0.3}
    ),
    "beta": _model(he.Beta("y ~ x", zero=True)).at(
        CHAIN | {"y.intercept": [-1.2, 1.0], "y.x": 0.3, "y.precision": [6, 15], "y.zero": [0.2, 0.1]}
    ),
    "angle": _model(he.VonMises("y ~ x")).at(
        CHAIN | {"y.intercept": [0.2, 2.9], "y.x": 0.3, "y.concentration": [3, 6]}
    ),
    "multinomial": _model(he.Categorical("y ~ x", levels=[0, 1, 2])).at(
        CHAIN | {"y[1].intercept": [-0.8, 1.5], "y[2].intercept": [1.8, -0.8], "y[1].x": 0.8, "y[2].x": -0.9}
    ),
    "correlated": _model(he.MultivariateGaussian("y + b + c ~ x")).at(
        CHAIN
        | MEASURES
        | {"b.intercept": [1, -1], "b.x": 0.2, "b.sd": [2, 1], "c.intercept": [0, 1], "c.x": 0, "c.sd": [0.5, 0.5]}
        | {"corr(y,b)": [0.7, -0.4], "corr(y,c)": [0.3, 0.2], "corr(b,c)": [0.1, 0.5]}
    ),
    "tied": _model(he.MultivariateGaussian("y + b", covariance="tied")).at(
        CHAIN | {"y.intercept": [0, 3], "b.intercept": [1, 0], "y.sd": 1, "b.sd": 2, "corr(y,b)": 0.6}
    ),
    "second_lag": _model(he.Gaussian("y ~ x + lag(y, fill=0) + lag(y, 2, fill=0)")).at(
        CHAIN | MEASURES | {"y.lag(y)": 0.3, "y.lag(y, 2)": -0.2}
    ),
    "three_symbols": he.HMM([he.Categorical("y"), he.Categorical("c")], 3).at(THREE | THREE_SYMBOLS),
    "three_measures": he.HMM(he.Gaussian("y ~ x"), 3, initial="stationary").at(
        {"transition": THREE["transition"]} | THREE_MEASURES
    ),
    "three_logits": he.HMM(he.Gaussian("y ~ x"), 3, initial="~ g", transition="~ x").at(THREE | THREE_MEASURES),
    "left_right": he.HMM(he.Gaussian("y ~ x"), 3, allowed="left_right").at(
        THREE | THREE_MEASURES | {"transition": [[0.7, 0.2, 0.1], [0, 0.75, 0.25], [0, 0, 1]]}
    ),
}
MEASURE, POISSON, DISPERSED = he.Gaussian("y ~ x"), he.Durations("poisson"), he.Durations("negative_binomial")
TWO_CHAINS = {
    "initial": [[0.6, 0.4], [0.3, 0.7]],
    "transition": [[[0.92, 0.08], [0.1, 0.9]], [[0.2, 0.8], [0.7, 0.3]]],
}
OWN_MEASURES = {"y.intercept": [[0.0, 3.0], [5.0, 8.0]], "y.x": [0.5, -0.3], "y.sd": [[1.0, 0.6], [0.8, 1.3]]}
RATES = {"initial": [0.6, 0.4], "rate": [[0, 0.3], [0.5, 0]]}
DEATH = ["y[2,2] = 1", "y[0,2] = 0", "y[1,2] = 0", "initial[2] = 0"]
# Chains beyond the dense one, which `expanded` has the twins of. The cross takes the first seven.
CHAINS = {
    "classes": _model(MEASURE, classes=he.Classes(2, "~ g")).at(
        TWO_CHAINS | MEASURES | {"class[1].intercept": -1.0, "class[1].g": 0.8}
    ),
    "own_responses": _model(MEASURE, classes=he.Classes(2, responses="own")).at(
        CHAIN | OWN_MEASURES | {"class": [0.6, 0.4]}
    ),
    "stayers": _model(MEASURE, classes=2, constraints=[f"transition[{i},{i}|class=1] = 1" for i in (0, 1)]).at(
        MEASURES | {"class": [0.7, 0.3], "initial": [0.6, 0.4], "transition[class=0]": [[0.6, 0.4], [0.3, 0.7]]}
    ),
    "rates": _model(MEASURE, transition=he.Rates("~ x")).at(
        RATES | MEASURES | {"rate[0,1].x": 0.4, "rate[1,0].x": -0.3}
    ),
    "death": he.HMM(he.Categorical("y"), 3, transition=he.Rates(exact=[2]), constraints=DEATH).at(
        {"initial": [0.7, 0.3, 0], "rate": [[0, 0.3, 0.06], [0.15, 0, 0.25], [0, 0, 0]], "y[0,1]": 0.05, "y[1,0]": 0.1}
        | {"y[2,2]": 1}
    ),
    "durations": _model(MEASURE, transition=POISSON).at({"initial": [0.6, 0.4], "duration.mean": [2.5, 4]} | MEASURES),
    "equilibrium": he.HMM(MEASURE, 3, initial="stationary", transition=DISPERSED).at(
        THREE_MEASURES
        | {"transition": [[0, 0.7, 0.3], [0.4, 0, 0.6], [0.5, 0.5, 0]]}
        | {"duration.mean": [2.5, 3, 2.2], "duration.size": [0.7, 1.5, 1]}
    ),
    "stationary_rates": _model(MEASURE, initial="stationary", transition=he.Rates()).at(
        {"rate": RATES["rate"]} | MEASURES
    ),
    "lagged_rates": _model(he.Logit("y ~ x + lag(y, fill=0)"), transition=he.Rates("~ lag(y)")).at(
        RATES | EVENTS | {"y.lag(y)": 0.5, "rate[0,1].lag(y)": 0.7}
    ),
    "last_stay": he.HMM(he.Poisson("y ~ x"), 3, transition=DISPERSED, allowed="left_right").at(
        {"initial": THREE["initial"], "transition[0,1]": 0.8, "duration.mean": [3, 2], "duration.size": [4, 0.5]}
        | {"y.intercept": [0, 1, 2], "y.x": 0.2}
    ),
    "lagged_stays": _model(he.Logit("y ~ x + lag(y, fill=0)"), initial="stationary", transition=POISSON, classes=2).at(
        EVENTS | {"y.lag(y)": 0.5, "class": [0.6, 0.4], "duration.mean": [[2, 3], [6, 1.5]]}
    ),
    "mixed_rates": _model(MEASURE, initial="~ g", transition=he.Rates(), classes=2).at(
        MEASURES | {"class": [0.6, 0.4], "initial": [0.6, 0.4], "rate": [[[0, 0.1], [0.1, 0]], [[0, 1], [2, 0]]]}
    ),
    "mixed_logits": _model(
        he.MultivariateGaussian("y + b"), transition="~ x", classes=he.Classes(2, responses="own")
    ).at(
        TWO_CHAINS
        | {"class": [0.6, 0.4], "transition[0,1].x": 0.5, "y.intercept": OWN_MEASURES["y.intercept"], "y.sd": [1, 2]}
        | {"b.intercept": [1, 0], "b.sd": [1, 1], "corr(y,b)[0|class=1]": -0.6, "corr(y,b)": [0.3, 0.1]}
    ),
    "unequal_classes": he.HMM(he.Categorical("y"), 2, classes=he.Classes(3, states=[1, 2, 2], responses="own")).at(
        {"class": [0.2, 0.5, 0.3], "y[class=0]": [0.2, 0.6, 0.2], "y[class=1]": SYMBOLS["y"]}
        | {"y[class=2]": [[0.1, 0.1, 0.8], [0.5, 0.4, 0.1]]}
        | {f"{name}[class={c + 1}]": TWO_CHAINS[name][c] for name in TWO_CHAINS for c in (0, 1)}
    ),
}
EVERY = TRUTHS | CHAINS
SYMBOLIC = ("categorical", "three_symbols", "death", "unequal_classes")  # which have no intercept to penalise


def design(lengths, seed=0):
    """Covariates: `x`, `n` and `exposure` vary within a unit and `g` between units. `seen` marks a fifth of rows."""
    rng, size = np.random.default_rng(seed), np.sum(lengths)
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(len(lengths)), lengths),
            "t": np.concatenate([np.arange(length) for length in lengths]),
            "x": rng.normal(0.3, 1.2, size),
            "g": np.repeat(rng.integers(0, 2, len(lengths)), lengths),
            "exposure": rng.uniform(0.5, 2, size),
            "seen": np.where(rng.random(size) < 0.2, 0, np.nan),
            "n": 4 + np.arange(size) % 5,
        }
    )


def members(model):
    return [member for family in model.responses for member in family.members]


def design_for(name, lengths, seed=0):
    """With irregular times, if the truth's are continuous."""
    frame = design(lengths, seed)
    if isinstance(EVERY[name].model.transition, he.Rates):
        frame["t"] = (0.1 + frame["exposure"] ** 2 / 2).groupby(frame["id"]).cumsum()
    return frame


def panel_of(frame, **options):
    if np.any(np.asarray(frame["t"]) % 1) if np.asarray(frame["t"]).dtype.kind == "f" else False:
        options.setdefault("step", "continuous")
    return he.Panel(frame, id="id", time="t", **options)


def drawn(name, lengths, seed=0, missing=0.0):
    """`missing` is the share of each response that is blanked, unless it has a lag."""
    truth, rng = EVERY[name], np.random.default_rng(seed + 1)
    frame = truth.simulate(like=panel_of(design_for(name, lengths, seed)), seed=seed).to_frame()
    for family in members(truth.model):
        kept = rng.random(len(frame)) >= missing * ("lag" not in name)
        kept |= (name == "death") & (frame[family.column] == 2)
        frame[family.column] = frame[family.column].astype(float).where(kept)
    return panel_of(frame)


@functools.cache
def fitted(name):
    return EVERY[name].model.fit(drawn(name, [6] * 600, missing=0.05), starts=8)


def symbols(k, m, seed=0):
    """A categorical model with random parameters."""
    rng = np.random.default_rng(seed)
    values = {"initial": rng.dirichlet(np.ones(k)), "transition": rng.dirichlet(np.ones(k), k)}
    return he.HMM(he.Categorical("y", levels=range(m)), k).at(values | {"y": rng.dirichlet(np.ones(m), k)})
