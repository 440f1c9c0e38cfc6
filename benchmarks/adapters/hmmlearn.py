"""hmmlearn with scaling, its faster implementation, and no priors."""

import logging
from time import perf_counter

import hmmlearn
import numpy as np
from hmmlearn import hmm
from hmmlearn.base import BaseHMM

from ..work import MAX_ITERATIONS, Outcome, Parameters, Run, Work

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def version() -> str:
    return hmmlearn.__version__


def supports(work: Work) -> bool:
    families = ("categorical", "gaussian", "poisson", "counts", "multivariate")
    return work.plain and work.family in families and work.task != "gradients"


def model_at(work: Work, start: Parameters, iterations: int, tolerance: float) -> BaseHMM:
    options = {"implementation": "scaling", "init_params": "", "n_iter": iterations, "tol": tolerance}
    if work.family == "categorical":
        model = hmm.CategoricalHMM(work.states, n_features=work.symbols, **options)
        model.emissionprob_ = start.emission.copy()
    elif work.family == "gaussian":
        model = hmm.GaussianHMM(work.states, covariance_type="diag", covars_prior=0, **options)
        model.means_, model.covars_ = start.emission[:, None].copy(), start.sd[:, None] ** 2
    elif work.family == "multivariate":
        model = hmm.GaussianHMM(work.states, covariance_type="full", covars_prior=0, **options)
        model.means_, model.covars_ = start.emission.copy(), start.sd[..., None] ** 2 * np.eye(len(work.columns))
    elif work.family == "counts":
        model = hmm.MultinomialHMM(work.states, n_trials=int(work.frame[work.columns].iloc[0].sum()), **options)
        model.emissionprob_ = start.emission.copy()
    else:
        model = hmm.PoissonHMM(work.states, **options)
        model.lambdas_ = np.exp(start.emission)[:, None]
    model.startprob_, model.transmat_ = start.initial.copy(), start.transition.copy()
    return model


def prepare(work: Work) -> Run:
    column = work.frame[work.columns].to_numpy()
    sequences = np.split(column, work.lengths.cumsum()[:-1])

    def converge(start: Parameters, y: np.ndarray, lengths: np.ndarray | None = None) -> float:
        model = model_at(work, start, MAX_ITERATIONS, work.tolerance * len(y))
        return model.fit(y, lengths).monitor_.history[-1]

    def run(count: int) -> Outcome:
        began = perf_counter()
        if work.task == "iterations":
            model = model_at(work, work.starts[0], count, -np.inf).fit(column, work.lengths)
            return Outcome(perf_counter() - began, np.array([model.score(column, work.lengths)]))
        if work.task == "starts":
            found = [converge(start, column, work.lengths) for start in work.starts[:count]]
        else:
            found = [max(converge(start, y) for start in work.starts) for y in sequences[:count]]
        return Outcome(perf_counter() - began, np.array(found))

    return run
