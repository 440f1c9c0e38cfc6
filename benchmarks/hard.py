"""Problems whose likelihoods have many maxima. Each is a recipe, so that a new seed gives problems never seen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hmm_engine as he

Generator = np.random.Generator


class Problem(NamedTuple):
    model: he.HMM
    panel: he.Panel
    truth: Any  # a start, if the model is the true one


def chain(rng: Generator, k: int, kind: str) -> dict[str, Any]:
    """Sticky: stays last long. Rare: half of the states are seldom entered. Sparse: two moves out of each state."""
    eye, states = np.eye(k), np.arange(k)
    if kind == "rare":
        shares = rng.permutation(np.where(states < (k + 1) // 2, 1.0, 0.06))
        moves = 0.7 * eye + 0.3 * shares / shares.sum()
    elif kind == "sparse":
        moves = 0.6 * np.roll(eye, 1, axis=1) + 0.4 * eye[rng.permutation(k)]
    elif kind in ("left_right", "next", "band"):
        ahead = states - states[:, None]
        moves = {"left_right": 0.4**ahead * (ahead > 0), "next": ahead == 1, "band": abs(ahead) == 1}[kind] * 0.15
        moves = moves + np.diag(1 - moves.sum(axis=1))
        return {"initial": 0.8 * eye[0] + 0.2 / k, "transition": moves}
    else:
        staying = {"sticky": 0.92, "loose": 0.5}[kind]
        moves = staying * eye + (1 - staying) * rng.dirichlet(np.ones(k), k)
    return {"initial": np.full(k, 1 / k), "transition": moves}


def spaced(rng: Generator, k: int, gap: float) -> np.ndarray:
    values = np.cumsum(rng.uniform(0.7, 1.4, k) * gap)
    return rng.permutation(values - values.mean())


def response(rng: Generator, kind: str, name: str, k: int) -> tuple[Any, dict[str, Any]]:
    """A family with its true values."""
    sds, levels = rng.uniform(0.6, 1.2, k), [0, 1, 2, 3, 4, 5]
    if kind.startswith("symbols"):
        count = int(kind.split()[1])
        return he.Categorical(name, levels=range(count)), {name: rng.dirichlet(np.full(count, 0.3), k)}
    if kind == "letters":  # states share their symbol, and differ in where they lead
        return he.Categorical(name, levels=range(4)), {name: np.eye(4)[rng.permutation(k) % 4]}
    if kind == "correlated":  # the states differ as much in their correlations as in their means
        columns, loadings = [f"{name}{j}" for j in range(4)], rng.uniform(-0.95, 0.95, (k, 4))
        own = {f"corr({','.join(columns)})": np.maximum(loadings[:, None] * loadings[..., None], 2 * np.eye(4) - 1)}
        for column in columns:
            own |= {f"{column}.intercept": rng.normal(0, 1, k), f"{column}.sd": rng.uniform(0.6, 1.2, k)}
        return he.MultivariateGaussian(columns), own
    if kind == "levels":
        own = {f"{name}[{level}].intercept": rng.normal(0, 2, k) for level in levels[1:]}
        slopes = {f"{name}[{level}].x": rng.normal() for level in levels[1:]}
        return he.Categorical(f"{name} ~ x", levels=levels), own | slopes
    if kind in ("steps", "turns", "shares", "bursts", "scores"):
        return further_response(rng, kind, name, k)
    family, values = {
        "normal": (he.Gaussian(name), {"intercept": spaced(rng, k, 3.5), "sd": sds}),
        "blurred": (he.Gaussian(name), {"intercept": rng.normal(0, 1.3, k), "sd": sds}),
        "volatile": (he.Gaussian(name), {"intercept": rng.normal(0, 0.3, k), "sd": np.exp(spaced(rng, k, 0.7))}),
        "slopes": (
            he.Gaussian(f"{name} ~ x", by_state=True),
            {"intercept": rng.normal(0, 1, k), "x": spaced(rng, k, 1.5), "sd": sds},
        ),
        "lagged": (
            he.Gaussian(f"{name} ~ lag({name}, fill=0)"),
            {"intercept": spaced(rng, k, 2.5), f"lag({name})": 0.6, "sd": sds},
        ),
        "t": (he.StudentT(name), {"intercept": spaced(rng, k, 4), "scale": sds, "df": np.full(k, 4)}),
        "count": (he.Poisson(name), {"intercept": 2.5 + spaced(rng, k, 0.7)}),
        "event": (he.Logit(name), {"intercept": rng.choice([-2.0, 2.0], k) + rng.normal(0, 0.5, k)}),
        "logit": (he.Logit(f"{name} ~ x"), {"intercept": spaced(rng, k, 2), "x": 1}),
        "ordinal": (
            he.Ordinal(f"{name} ~ x", levels=levels),
            {"intercept": 4 + spaced(rng, k, 2.5), "x": 0.7, "cut": [2, 4, 6, 8]},
        ),
    }[kind]
    return family, {f"{name}.{key}": value for key, value in values.items()}


def further_response(rng: Generator, kind: str, name: str, k: int) -> tuple[Any, dict[str, Any]]:
    levels, shapes, zeros = spaced(rng, k, 1), rng.uniform(3, 12, k), rng.choice([0, 0.3], k)
    family, values = {
        "steps": (he.Gamma(name, zero=True), {"intercept": 1.2 * levels, "shape": shapes, "zero": zeros}),
        "turns": (he.VonMises(name), {"intercept": 2 * np.pi / k * levels, "concentration": shapes}),
        "shares": (he.Beta(name), {"intercept": levels, "precision": 8 * shapes}),
        "bursts": (he.NegativeBinomial(name), {"intercept": 3.5 + levels, "size": 2 * shapes}),
        "scores": (he.Binomial(name, trials=40), {"intercept": levels}),
    }[kind]
    return family, {f"{name}.{key}": value for key, value in values.items()}


def recipe(kinds: list[str], k: int, moves: str, units: int, length: int, **changes: Any) -> Callable[[int], Problem]:
    """`changes` make the fitted model out of the true one."""

    def draw(seed: int) -> Problem:
        rng = np.random.default_rng([seed, k, units, length])
        names = ["y"] if len(kinds) == 1 else [f"y{number}" for number in range(len(kinds))]
        families, values = zip(*(response(rng, kind, name, k) for kind, name in zip(kinds, names)))
        model = he.HMM(list(families), k)
        truth = chain(rng, k, moves) | {name: value for own in values for name, value in own.items()}
        frame = pd.DataFrame({"id": np.arange(units * length) // length, "x": rng.normal(size=units * length)})
        panel = model.at(truth).simulate(like=he.Panel(frame, id="id"), seed=seed)
        return Problem(model.replace(**changes), panel, None if "states" in changes else truth)

    return draw


def zeros_below(k: int) -> list[str]:
    return [f"transition[{i},{j}] = 0" for i in range(k) for j in range(i)]


PROBLEMS = {
    "Gaussian, 4 states, 2 rare": recipe(["normal"], 4, "rare", 1, 600),
    "Gaussian, 5 states, 2 rare": recipe(["normal"], 5, "rare", 10, 80),
    "Gaussian, 7 states, 3 rare": recipe(["normal"], 7, "rare", 20, 60),
    "Gaussian, 8 sticky states": recipe(["normal"], 8, "sticky", 16, 50),
    "Gaussian, 6 states, sparse": recipe(["normal"], 6, "sparse", 16, 30),
    "Gaussian, 4 volatilities": recipe(["volatile"], 4, "sticky", 16, 60),
    "Gaussian, 5 lines": recipe(["slopes"], 5, "sticky", 16, 40),
    "Autoregression, 5 states, 2 rare": recipe(["lagged"], 5, "rare", 16, 50),
    "3 Gaussians, 6 states, 3 rare": recipe(["blurred"] * 3, 6, "rare", 16, 50),
    "5 Gaussians, 9 states": recipe(["blurred"] * 5, 9, "loose", 16, 45),
    "Student's t, 5 states, 2 rare": recipe(["t"], 5, "rare", 16, 40),
    "Poisson, 5 states, 2 rare": recipe(["count"], 5, "rare", 1, 700),
    "Poisson, 7 sticky states": recipe(["count"], 7, "sticky", 16, 50),
    "Poisson, 6 states, sparse": recipe(["count"], 6, "sparse", 16, 35),
    "Categorical, 5 sticky states": recipe(["symbols 6"], 5, "sticky", 1, 600),
    "Categorical, 7 sticky states": recipe(["symbols 12"], 7, "sticky", 16, 45),
    "Categorical, 5 states, 2 rare": recipe(["symbols 15"], 5, "rare", 32, 40),
    "Categorical, 6 states, sparse": recipe(["symbols 6"], 6, "sparse", 16, 40),
    "A grammar of 7 states": recipe(["letters"], 7, "sparse", 16, 30),
    "A grammar of 9 states": recipe(["letters"], 9, "sparse", 16, 40),
    "Categorical, 4 states for 3": recipe(["symbols 5"], 3, "sticky", 16, 40, states=4),
    "3 categoricals, 6 states, 3 rare": recipe(["symbols 4"] * 3, 6, "rare", 64, 15),
    "6 events, 6 states": recipe(["event"] * 6, 6, "loose", 96, 6),
    "Penalised logit, 4 states": recipe(["logit"], 4, "sticky", 96, 15, penalty=0.05),
    "Ordinal, 4 states, 2 rare": recipe(["ordinal"], 4, "rare", 64, 15),
    "Steps and turns, 6 states, 3 rare": recipe(["steps", "turns"], 6, "rare", 16, 50),
    "Angles, 5 sticky states": recipe(["turns"], 5, "sticky", 16, 50),
    "Gamma with zeros, 5 states, 2 rare": recipe(["steps"], 5, "rare", 16, 50),
    "Beta, 5 states, 2 rare": recipe(["shares"], 5, "rare", 16, 45),
    "Negative binomial, 5 states, sparse": recipe(["bursts"], 5, "sparse", 16, 30),
    "Binomial, 6 states, 3 rare": recipe(["scores"], 6, "rare", 16, 50),
    "Levels with a covariate, 4 states": recipe(["levels"], 4, "sticky", 32, 30, penalty=0.05),
    "4 correlated Gaussians, 5 states": recipe(["correlated"], 5, "loose", 16, 60),
    "Mixed, 6 states, 3 rare": recipe(["blurred", "count", "symbols 3"], 6, "rare", 32, 25),
    "Gaussian, moves by a covariate": recipe(["normal"], 5, "rare", 32, 25, transition="~ x"),
    "Gaussian, stationary, tied sd": recipe(
        ["normal"], 5, "rare", 16, 40, initial="stationary", constraints=["y.sd[0] = y.sd[*]"]
    ),
    "Left-right Gaussian": recipe(["normal"], 6, "left_right", 32, 15, allowed="left_right"),
    "Left-right categoricals, by zeros": recipe(["symbols 3"] * 3, 5, "left_right", 96, 10, constraints=zeros_below(5)),
    "Poisson, to the next state": recipe(["count"], 6, "next", 16, 35, allowed="next"),
    "Gaussian, a band": recipe(["normal"], 6, "band", 16, 40, allowed=abs(np.arange(6) - np.arange(6)[:, None]) < 2),
}
