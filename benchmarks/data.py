"""Data and starts, drawn with NumPy alone so that no contender makes its own input."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .work import Family, Parameters


def example(name: str) -> pd.DataFrame:
    import hmm_engine as he

    return getattr(he.datasets, name)().to_frame()


def coded(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, sort=True)[0]


def long_frame(y: np.ndarray, **covariates: np.ndarray) -> pd.DataFrame:
    """A row per unit and occasion, from units × length arrays."""
    units, length = y.shape
    index = {"id": np.repeat(np.arange(units), length), "t": np.tile(np.arange(1, length + 1), units)}
    return pd.DataFrame(index | {name: x.ravel() for name, x in {"y": y, **covariates}.items()}, copy=False)


def truth(family: Family, states: int, symbols: int = 5, stay: float = 0.85) -> Parameters:
    """Persistent states that overlap, in rising order."""
    transition = np.full((states, states), (1 - stay) / (states - 1))
    np.fill_diagonal(transition, stay)
    initial, level = np.full(states, 1 / states), np.linspace(0, 1, states)
    if family == "categorical":
        weights = np.exp(-np.abs(np.arange(symbols) - (symbols - 1) * level[:, None]) * 1.5)
        return Parameters(initial, transition, weights / weights.sum(axis=1, keepdims=True))
    if family == "gaussian":
        return Parameters(initial, transition, 2.0 * np.arange(states), sd=np.ones(states))
    return Parameters(initial, transition, 2.5 * level if family == "poisson" else 6 * level - 3)


def choose(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    """One draw from each row."""
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def paths(rng: np.random.Generator, model: Parameters, units: int, length: int) -> np.ndarray:
    path = np.empty((units, length), dtype=np.int8)
    path[:, 0] = rng.choice(len(model.initial), size=units, p=model.initial)
    for t in range(1, length):
        path[:, t] = choose(rng, model.transition[path[:, t - 1]])
    return path


def responses(family: Family, states: int, units: int, length: int, symbols: int = 5) -> np.ndarray:
    """A units × length array. Long sequences are joined from pieces, as the loop over time is in Python."""
    rng, model = np.random.default_rng(0), truth(family, states, symbols)
    piece = 1000 if length % 1000 == 0 else length
    path = paths(rng, model, units * length // piece, piece)
    if family == "categorical":
        y = np.empty(path.shape, dtype=np.int64)
        for t in range(piece):
            y[:, t] = choose(rng, model.emission[path[:, t]])
    elif family == "gaussian":
        y = rng.normal(model.emission[path], model.sd[path])
    else:
        y = rng.poisson(np.exp(model.emission[path]))
    return y.reshape(units, length)


def logit_panel(units: int, length: int, covariates: int) -> pd.DataFrame:
    """Three states and the columns x1, x2, ..., with the response fed back into its own lag."""
    rng, model = np.random.default_rng(0), truth("logit", 3)
    x = rng.normal(size=(covariates, units, length))
    eta = model.emission[paths(rng, model, units, length)] + np.tensordot(rng.normal(0, 0.5, covariates), x, 1)
    y = np.zeros((units, length), dtype=int)
    for t in range(length):
        y[:, t] = rng.logistic(size=units) < eta[:, t] + (y[:, t - 1] if t else 0)
    return long_frame(y, **{f"x{j + 1}": column for j, column in enumerate(x)})


def switching_panel(units: int, length: int) -> pd.DataFrame:
    """Two Gaussian states; a high x at t favours state 1 in the move into t."""
    rng = np.random.default_rng(0)
    x, path = rng.normal(size=(units, length)), rng.integers(2, size=(units, length))
    for t in range(1, length):
        path[:, t] = rng.logistic(size=units) < 4 * path[:, t - 1] - 2 + x[:, t]
    return long_frame(rng.normal(2.0 * path), x=x)


def random_starts(family: Family, y: pd.Series, states: int, count: int, slopes: int = 0) -> list[Parameters]:
    """Starts that differ in kind: every other one has a heavy diagonal."""
    rng = np.random.default_rng(1)
    symbols = int(y.max()) + 1

    def draw(persistence: float) -> Parameters:
        initial = rng.dirichlet(np.full(states, 5.0))
        transition = (1 - persistence) * rng.dirichlet(np.ones(states), states) + persistence * np.eye(states)
        spread = np.sort(rng.normal(size=states))
        if family == "categorical":
            return Parameters(initial, transition, rng.dirichlet(np.full(symbols, 2.0), states))
        if family == "gaussian":
            return Parameters(initial, transition, y.mean() + y.std() * spread, sd=np.full(states, y.std()))
        if family == "poisson":
            return Parameters(initial, transition, np.log(y.mean()) + spread / 2)
        return Parameters(initial, transition, rng.uniform(1, 6) * spread, slopes=np.zeros(slopes))

    return [draw(0.0 if i % 2 else 0.7) for i in range(count)]


def ordered_start(states: int, symbols: int) -> Parameters:
    """The usual single start for ordered categories: persistent states that lean towards rising levels."""
    model = truth("categorical", states, symbols, stay=0.8)
    return replace(model, emission=(model.emission + 1 / symbols) / 2)
