"""hmm-engine, through its public API. Fits are timed from the data frame to the result."""

import warnings
from importlib import metadata
from itertools import permutations
from time import perf_counter
from typing import Any

import numpy as np

import hmm_engine as he

from ..work import Outcome, Parameters, Run, Work


def version() -> str:
    return f"{metadata.version('hmm-engine')} (Numba {metadata.version('numba')})"


def supports(work: Work) -> bool:
    return True


def model_of(work: Work) -> he.HMM:
    if work.family == "categorical":
        response = he.Categorical("y", levels=list(range(work.symbols)))
    else:
        family = {"logit": he.Logit, "gaussian": he.Gaussian, "poisson": he.Poisson}[work.family]
        response = family(f"y ~ {' + '.join(work.covariates) or 1}")
    return he.HMM(
        response,
        states=work.states,
        penalty=work.penalty,
        initial="stationary" if work.stationary else "free",
        transition=f"~ {work.transition_covariate}" if work.transition_covariate else "constant",
    )


def panel_of(work: Work) -> he.Panel:
    return he.Panel(work.frame, id="id", time="t")


def values_of(work: Work, start: Parameters) -> dict[str, Any]:
    values: dict[str, Any] = {"y" if work.family == "categorical" else "y.intercept": start.emission}
    values |= {f"y.sd[{i}]": sd for i, sd in enumerate(start.sd)}
    values |= {f"y.{name}": slope for name, slope in zip(work.covariates, start.slopes)}
    if not work.stationary:
        values["initial"] = start.initial
    if not work.transition_covariate:
        return values | {"transition": start.transition}
    for i, j in permutations(range(work.states), 2):
        values[f"transition[{i},{j}].intercept"] = np.log(start.transition[i, j] / start.transition[i, i])
        values[f"transition[{i},{j}].{work.transition_covariate}"] = 0.0
    return values


def prepare(work: Work) -> Run:
    model, panel = model_of(work), panel_of(work)
    starts = [values_of(work, start) for start in work.starts]
    if work.task == "gradients":
        from hmm_engine.api.panel import data_of
        from hmm_engine.estimation.reading import read_one
        from hmm_engine.model.spec import spec_of

        evaluate = read_one(spec_of(model), data_of(panel)).problem.evaluate_user
        points = np.array([model.at(values).params for values in starts])

    def objectives(count: int) -> Any:
        match work.task:
            case "iterations":
                return [model.fit(panel, start=starts[0], method="em", tol=0, max_iter=count, threads=1).objective]
            case "gradients":
                return evaluate(points[:count])[0]
            case "starts":
                return model.fit(panel_of(work), start=starts[:count], threads=1, progress=False).starts["objective"]
            case "datasets":
                first = he.Panel(work.frame.iloc[: work.lengths[:count].sum()], id="id", time="t")
                return model.fit_many(first, by="id", start=starts, threads=1, progress=False).table["loglik"]

    def run(count: int) -> Outcome:
        with warnings.catch_warnings(action="ignore", category=he.FitWarning):
            began = perf_counter()
            found = objectives(count)
            return Outcome(perf_counter() - began, np.asarray(found, dtype=float))

    return run
