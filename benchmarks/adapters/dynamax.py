"""dynamax in float64 with flat priors.

`fit_em` compiles on every call and cannot stop at convergence, so its E-step and M-step run here
in a loop that is compiled once, before the clock starts. Where the M-step is by Adam, it takes one step and not its
default of 50, as ours is one Newton step.
"""

from functools import partial
from importlib import metadata
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as hmm

from ..work import MAX_ITERATIONS, Outcome, Parameters, Run, Work

jax.config.update("jax_enable_x64", True)

FLAT = 1 + 1e-12  # at exactly 1, a Dirichlet's mode is NaN once a count vanishes


def version() -> str:
    return metadata.version("dynamax")


def supports(work: Work) -> bool:
    same_model = work.plain or work.family == "multinomial"
    return same_model and work.balanced and work.family != "logit" and work.task in ("iterations", "starts")


def model_of(work: Work) -> hmm.HMM:
    chain = {"initial_probs_concentration": FLAT, "transition_matrix_concentration": FLAT}
    if work.family == "categorical":
        return hmm.CategoricalHMM(work.states, 1, work.symbols, emission_prior_concentration=FLAT, **chain)
    if work.family == "poisson":
        return hmm.PoissonHMM(work.states, 1, emission_prior_concentration=FLAT, emission_prior_rate=0.0, **chain)
    if work.family == "gamma":
        return hmm.GammaHMM(work.states, m_step_num_iters=1, **chain)
    if work.family == "multinomial":
        return hmm.CategoricalRegressionHMM(
            work.states, work.symbols, len(work.covariates), m_step_num_iters=1, **chain
        )
    if work.family == "counts":
        trials = int(work.frame[work.columns].iloc[0].sum())
        return hmm.MultinomialHMM(work.states, 1, work.symbols, trials, emission_prior_concentration=FLAT, **chain)
    if work.family == "multivariate":
        return hmm.GaussianHMM(
            work.states, len(work.columns), emission_prior_concentration=0.0, emission_prior_scale=0.0, **chain
        )
    # The posterior mode divides by the concentration plus 1.5, so these values give maximum likelihood.
    flat = {"emission_prior_mean_concentration": 0.0, "emission_prior_concentration": -1.5, "emission_prior_scale": 0.0}
    return hmm.DiagonalGaussianHMM(work.states, 1, **flat, **chain)


def initialise(model: hmm.HMM, work: Work, start: Parameters) -> tuple[Any, Any]:
    level = start.emission[:, None]
    if work.family in ("categorical", "counts"):
        emission = {"emission_probs": level}
    elif work.family == "gamma":
        emission = {"emission_concentrations": start.shape, "emission_rates": start.shape / np.exp(start.emission)}
    elif work.family == "multinomial":
        weights = np.zeros((*start.emission.shape, len(work.covariates)))
        emission = {"emission_biases": start.emission, "emission_weights": weights}
    elif work.family == "multivariate":
        covariances = start.sd[..., None] ** 2 * np.eye(len(work.columns))
        emission = {"emission_means": start.emission, "emission_covariances": covariances}
    elif work.family == "poisson":
        emission = {"emission_rates": np.exp(level)}
    else:
        emission = {"emission_means": level, "emission_scale_diags": start.sd[:, None]}
    values = {"initial_probs": start.initial, "transition_matrix": start.transition, **emission}
    return model.initialize(**{name: jnp.asarray(value) for name, value in values.items()})


def prepare(work: Work) -> Run:
    model = model_of(work)
    starts, (properties, *_) = zip(*(initialise(model, work, start) for start in work.starts))
    dtype, shape = int if work.family in ("categorical", "multinomial") else float, (len(work.lengths), work.lengths[0])
    y = jnp.asarray(work.frame[work.columns].to_numpy(dtype).reshape(*shape, *model.emission_shape))
    x = jnp.asarray(work.frame[list(work.covariates)].to_numpy().reshape(*shape, -1)) if work.covariates else None
    emissions = y, x
    m_step_state = model.initialize_m_step_state(starts[0], properties)

    @jax.jit
    def em(start: Any, data: tuple, iterations: int, tolerance: float) -> tuple[Any, jax.Array]:
        if work.family == "multivariate":  # the mode divides by this plus d + 2; only a traced value may be improper
            model.emission_component.emission_prior_df = 0.0 * iterations - len(work.columns) - 2

        def step(state: tuple) -> tuple:
            params, done, previous, _ = state
            statistics, logliks = jax.vmap(partial(model.e_step, params))(*data)
            params, _ = model.m_step(params, properties, statistics, m_step_state)
            return params, done + 1, logliks.sum(), logliks.sum() - previous

        def unfinished(state: tuple) -> jax.Array:
            _, done, _, gain = state
            return (done < iterations) & (gain > tolerance)

        params, _, loglik, _ = jax.lax.while_loop(unfinished, step, (start, 0, -jnp.inf, jnp.inf))
        return params, loglik

    def run(count: int) -> Outcome:
        began = perf_counter()
        if work.task == "iterations":
            params, _ = jax.block_until_ready(em(starts[0], emissions, count, -np.inf))
            seconds = perf_counter() - began
            # A step reports the log-likelihood that it began with.
            return Outcome(seconds, np.array([em(params, emissions, 1, -np.inf)[1]]))
        tolerance = work.tolerance * len(work.frame)
        found = [float(em(start, emissions, MAX_ITERATIONS, tolerance)[1]) for start in starts[:count]]
        return Outcome(perf_counter() - began, np.array(found))

    jax.block_until_ready(em(starts[0], emissions, 1, -np.inf))
    return run
