"""Times a path of strengths against one strength, and models with 500 covariates."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import hmm_engine as he

from . import cores
from .batches import in_turns
from .chains import Figure

LENGTH, REAL = 10, 10


def problem(family: type, k: int, units: int, count: int) -> tuple[he.HMM, he.Panel]:
    """Covariates with correlations of 0.3, of which ten matter. The model has a lasso without a strength."""
    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(count)]
    x = 0.7**0.5 * rng.normal(size=(units * LENGTH, count)) + 0.3**0.5 * rng.normal(size=(units * LENGTH, 1))
    design = pd.concat([he.Panel.blank(units, LENGTH).to_frame(), pd.DataFrame(x, columns=names)], axis=1)
    model = he.HMM(family(f"y ~ {' + '.join(names)}"), k, penalty=0.01 * (family is he.Logit))
    values = {"initial": np.full(k, 1 / k), "transition": 0.85 * np.eye(k) + 0.15 / k}
    values |= {"y.intercept": 3 * (np.arange(k) - (k - 1) / 2)} | (
        {"y.sd": np.ones(k)} if family is he.Gaussian else {}
    )
    slopes = np.r_[np.linspace(0.3, 1, REAL) * (-1) ** np.arange(REAL), np.zeros(count - REAL)]
    truth = model.at(values | {f"y.{name}": slope for name, slope in zip(names, slopes)})
    return model.replace(shrink=[he.Lasso("y")]), truth.simulate(like=he.Panel(design, id="id", time="t"), seed=1)


def paths() -> Iterator[Figure]:
    """The path's time includes finding its ladder, and its fits to all the data."""
    for family, k, units, count in [(he.Logit, 3, 300, 50), (he.Gaussian, 2, 400, 100)]:
        model, panel = problem(family, k, units, count)
        chosen = he.cross_validate(model, panel, folds=5).best.model
        for starts in (25, 5, 1):
            calls = (partial(he.cross_validate, each, panel, folds=5, starts=starts) for each in (model, chosen))
            path, one = in_turns(*calls, repeats=3)
            what = f"20 strengths over 1: {family.__name__}, k = {k}, {count} covariates, starts={starts}"
            yield what, path / one, "≤ 5" * (starts == 25)


def wide() -> Iterator[Figure]:
    model, panel = problem(he.Logit, 2, 500, 500)
    lasso, ridge = (model.replace(shrink=[kind("y", 50)]) for kind in (he.Lasso, he.Ridge))
    calls = {
        "a lasso fit": partial(lasso.fit, panel),
        "its relaxed fit": lasso.fit(panel).relaxed,
        "a ridge fit": partial(ridge.fit, panel),
        "10 folds × 20 strengths": partial(he.cross_validate, model, panel),
    }
    for what, seconds in zip(calls, in_turns(*calls.values(), repeats=1)):
        yield f"Seconds with 500 covariates on 5,000 observations: {what}", seconds, ""


def main() -> None:
    warnings.simplefilter("ignore")
    with cores.pinned(1):
        for measure in (paths(), wide()):
            for what, figure, target in measure:
                print(f"{what:<80}{figure:>9.3g}  {target}", flush=True)


if __name__ == "__main__":
    main()
