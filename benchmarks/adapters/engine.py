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


def response_of(work: Work) -> Any:
    formula = f"y ~ {' + '.join(work.covariates) or 1}"
    match work.family:
        case "categorical" | "multinomial":
            return he.Categorical(formula, levels=list(range(work.symbols)), by_state=bool(work.covariates))
        case "counts":  # each is binomial among the trials that those before it leave
            return [he.Binomial(name, trials=f"left_for_{name}") for name in work.columns[:-1]]
        case "multivariate":
            return he.MultivariateGaussian(work.columns)
        case "movement":
            return [he.Gamma("y0"), he.VonMises("y1")]
    return {"logit": he.Logit, "gaussian": he.Gaussian, "poisson": he.Poisson, "gamma": he.Gamma}[work.family](formula)


def model_of(work: Work) -> he.HMM:
    return he.HMM(
        response_of(work),
        states=work.states,
        penalty=work.penalty,
        initial="stationary" if work.stationary else "free",
        transition=f"~ {work.transition_covariate}" if work.transition_covariate else "constant",
        constraints=["y1.intercept[*] = 0"] * (work.family == "movement"),
    )


def panel_of(work: Work) -> he.Panel:
    frame = work.frame
    if work.family == "counts":
        frame = frame.join(frame[work.columns[::-1]].cumsum(axis=1).add_prefix("left_for_"))
    return he.Panel(frame, id="id", time="t")


def response_values(work: Work, start: Parameters) -> dict[str, Any]:
    emission, states = start.emission, work.states
    match work.family:
        case "categorical":
            return {"y": emission}
        case "multinomial":
            levels = range(1, work.symbols)
            slopes = {f"y[{level}].{name}": np.zeros(states) for level in levels for name in work.covariates}
            return slopes | {f"y[{level}].intercept": emission[:, level] - emission[:, 0] for level in levels}
        case "counts":
            odds = emission[:, :-1] / (1 - emission[:, :-1].cumsum(axis=1))
            return {f"{name}.intercept": np.log(each) for name, each in zip(work.columns, odds.T)}
        case "multivariate":
            values = {f"corr({','.join(work.columns)})": np.eye(len(work.columns))}
            for name, means, sds in zip(work.columns, emission.T, start.sd.T):
                values |= {f"{name}.intercept": means, f"{name}.sd": sds}
            return values
        case "movement":
            return {"y0.intercept": emission, "y0.shape": start.shape, "y1.concentration": start.concentration}
    further = {f"y.{name}": own for name, own in (("sd", start.sd), ("shape", start.shape)) if len(own)}
    return {"y.intercept": emission} | further | {f"y.{name}": own for name, own in zip(work.covariates, start.slopes)}


def values_of(work: Work, start: Parameters) -> dict[str, Any]:
    values = response_values(work, start)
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
