"""The comparisons on further families, with their data and starts."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from . import data
from .rows import Row
from .work import Parameters, Work

STATES, LENGTH, TRIALS = 3, 20, 20


def _paths(units: int) -> tuple[np.random.Generator, np.ndarray, Parameters]:
    """With a chain to start from."""
    rng = np.random.default_rng(0)
    return rng, data.paths(rng, data.truth("poisson", STATES), units, LENGTH), data.truth("poisson", STATES, stay=0.6)


def _frame(y: np.ndarray) -> pd.DataFrame:
    """From units × length × columns."""
    columns = {f"y{j}": y[..., j] for j in range(y.shape[2])}
    return data.long_frame(y[..., 0], **columns).drop(columns="y")


def gamma(units: int) -> Work:
    rng, path, chain = _paths(units)
    y = rng.gamma(2.0 + path, np.exp(path) / (2.0 + path))
    start = Parameters(chain.initial, chain.transition, np.array([0.3, 1.0, 1.6]), shape=np.full(STATES, 1.5))
    return Work("iterations", "gamma", data.long_frame(y), [start])


def multinomial(units: int) -> Work:
    """Four levels, and two covariates whose slopes differ by state."""
    rng, path, chain = _paths(units)
    x, intercepts = rng.normal(size=(units, LENGTH, 2)), rng.normal(0, 1.5, (STATES, 4))
    eta = intercepts[path] + np.einsum("ntlp,ntp->ntl", rng.normal(0, 0.5, (STATES, 4, 2))[path], x)
    frame = data.long_frame((eta + rng.gumbel(size=eta.shape)).argmax(axis=2), x1=x[..., 0], x2=x[..., 1])
    return Work(
        "iterations", "multinomial", frame, [Parameters(chain.initial, chain.transition, intercepts / 2)], ("x1", "x2")
    )


def counts(units: int) -> Work:
    rng, path, chain = _paths(units)
    shares = rng.dirichlet(np.full(3, 5.0), STATES)
    start = Parameters(chain.initial, chain.transition, (shares + 1 / 3) / 2)
    return Work("iterations", "counts", _frame(rng.multinomial(TRIALS, shares[path])), [start])


def multivariate(units: int, d: int) -> Work:
    rng, path, chain = _paths(units)
    means, mixing = rng.normal(0, 2 / d**0.5, (STATES, d)), np.eye(d) + rng.normal(0, 0.5 / d**0.5, (STATES, d, d))
    y = means[path] + np.einsum("ntij,ntj->nti", mixing[path], rng.normal(size=(units, LENGTH, d)))
    start = Parameters(chain.initial, chain.transition, means / 2, sd=np.full((STATES, d), 1.5))
    return Work("iterations", "multivariate", _frame(y), [start])


def movement(path: Path | None, length: int) -> Work:
    """Gamma steps and von Mises turns about 0, under a stationary chain."""
    if path:
        steps, turns = pd.read_csv(path)[["step", "angle"]].to_numpy().T
    else:
        rng = np.random.default_rng(0)
        state = data.paths(rng, data.truth("poisson", 2), 1, length)[0]
        steps, turns = rng.gamma(2.5, np.where(state, 1.0, 0.12)), rng.vonmises(0, np.where(state, 1.5, 0.2))
    chain = data.truth("poisson", 2, stay=0.88)
    further = {"shape": np.array([2.25, 2.0]), "concentration": np.array([0.2, 0.7])}
    start = Parameters(chain.initial, chain.transition, np.log([0.3, 1.0]), **further)
    return Work("starts", "movement", _frame(np.stack([steps, turns], axis=1)[None]), [start], stationary=True)


def family_rows(shrink: int, trex: Path | None) -> list[Row]:
    units, length, peers = 4096 // shrink, 10_000 // shrink, ("hmmlearn", "dynamax")
    iterations = {
        "gamma": ("gamma", gamma, 10),
        "multinomial": ("4 levels with 2 covariates", multinomial, 10),
        "counts": (f"multinomial counts of {TRIALS} in 3 columns", counts, 10),
        "full-4": ("full covariance, d = 4", partial(multivariate, d=4), 5),
        "full-20": ("full covariance, d = 20", partial(multivariate, d=20), 5),
    }
    rows = [
        Row(name, f"EM iteration, {title}, k = {STATES}, {units:,} × {LENGTH}", partial(work, units), target, peers)
        for name, (title, work, target) in iterations.items()
    ]
    track = "trex.csv" if trex else f"Simulated stand-in for trex.csv ({length:,} steps)"
    title = f"{track}, k = 2, one start, from the data frame"
    return [*rows, Row("movement", title, partial(movement, trex, length), 30, ("JAX",))]
