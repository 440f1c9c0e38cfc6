"""A jitted JAX likelihood under SciPy's BFGS: what a careful user would write for a model that no package has."""

from collections.abc import Callable
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax.scipy.special import gammaln, i0e
from scipy.optimize import minimize

from ..work import MAX_ITERATIONS, Outcome, Parameters, Run, Work

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # on one core, handing work to a thread only adds delay

GRADIENT_TOLERANCE = 1e-3  # SciPy's 1e-5 finds the same maxima later
UNROLLED = 12  # short sequences run faster without a loop


def version() -> str:
    return f"{jax.__version__} (SciPy {scipy.__version__})"


def supports(work: Work) -> bool:
    return work.family in ("categorical", "logit", "movement") and work.task in ("gradients", "starts")


def logits(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities[..., 1:] / probabilities[..., :1]).ravel()


def simplex(free: jax.Array, rows: int) -> jax.Array:
    return jax.nn.softmax(jnp.pad(free.reshape(rows, free.size // rows), ((0, 0), (1, 0))))


def pack(work: Work, start: Parameters) -> np.ndarray:
    emission = logits(start.emission) if work.family == "categorical" else start.emission
    further = np.log([*start.shape, *start.concentration])
    initial = [] if work.stationary else logits(start.initial)
    return np.concatenate([initial, logits(start.transition), emission, start.slopes, further])


def time_major(work: Work, values: np.ndarray) -> np.ndarray:
    """Length × units, with zeros after a unit's end."""
    padded = np.zeros((work.lengths.max(), len(work.lengths), *values.shape[1:]), dtype=values.dtype)
    padded[work.frame["t"].to_numpy() - 1, np.repeat(np.arange(len(work.lengths)), work.lengths)] = values
    return padded


def loss_of(work: Work) -> Callable[[jax.Array], jax.Array]:
    """Minus the objective, by the scaled forward recursion with units along the fastest axis."""
    k = work.states
    y = time_major(work, work.frame["y"].to_numpy(int))
    x = time_major(work, work.frame[list(work.covariates)].to_numpy(float))
    observed = time_major(work, np.ones(len(work.frame), dtype=bool))

    def loss(point: jax.Array) -> jax.Array:
        first, moves, response = jnp.split(point, np.cumsum([0 if work.stationary else k - 1, k * (k - 1)]))
        transition = simplex(moves, k)
        initial = jnp.linalg.solve(jnp.eye(k) - transition.T + 1, jnp.ones(k)) if work.stationary else simplex(first, 1)
        if work.family == "categorical":
            density, penalty = simplex(response, k)[:, y].swapaxes(0, 1), 0.0
        else:
            intercepts, slopes = response[:k], response[k:]
            density = jax.nn.sigmoid((2.0 * y - 1)[:, None] * ((x @ slopes)[:, None] + intercepts[:, None]))
            penalty = work.penalty * k * intercepts.var()
        if not work.balanced:
            density = jnp.where(observed[:, None], density, 1.0)

        def step(predicted: jax.Array, density: jax.Array) -> tuple[jax.Array, jax.Array]:
            joint = predicted * density
            scale = joint.sum(axis=0)
            return transition.T @ (joint / scale), scale

        predicted = jnp.broadcast_to(initial.reshape(k, 1), density.shape[1:])
        _, scales = jax.lax.scan(step, predicted, density, unroll=len(y) <= UNROLLED)
        return penalty - jnp.log(scales).sum()

    return loss


def movement_loss(work: Work) -> Callable[[jax.Array], jax.Array]:
    """The same for one track, with what depends on the data alone computed once."""
    k, (steps, turns) = work.states, work.frame[work.columns].to_numpy().T
    terms = np.nan_to_num(np.column_stack([steps == steps, np.log(steps), steps, turns == turns, np.cos(turns)]))

    def loss(point: jax.Array) -> jax.Array:
        transition, (mean, shape, concentration) = simplex(point[: -3 * k], k), jnp.exp(point[-3 * k :]).reshape(3, k)
        rate, circle = shape / mean, -jnp.log(2 * jnp.pi * i0e(concentration)) - concentration
        density = jnp.exp(
            terms @ jnp.stack([shape * jnp.log(rate) - gammaln(shape), shape - 1, -rate, circle, concentration])
        )

        def step(predicted: jax.Array, density: jax.Array) -> tuple[jax.Array, jax.Array]:
            joint = predicted * density
            scale = joint.sum()
            return (joint / scale) @ transition, scale

        initial = jnp.linalg.solve(jnp.eye(k) - transition.T + 1, jnp.ones(k))
        return -jnp.log(jax.lax.scan(step, initial, density)[1]).sum()

    return loss


def prepare(work: Work) -> Run:
    points = np.array([pack(work, start) for start in work.starts])
    evaluate = jax.jit(jax.value_and_grad(movement_loss(work) if work.family == "movement" else loss_of(work)))
    evaluate_all = jax.jit(lambda points: jax.lax.map(evaluate, points))

    def gradients(count: int) -> Outcome:
        jax.block_until_ready(evaluate_all(points[:count]))  # each count compiles anew
        began = perf_counter()
        losses, _ = jax.block_until_ready(evaluate_all(points[:count]))
        return Outcome(perf_counter() - began, -np.asarray(losses))

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = evaluate(point)
        return float(loss), np.asarray(gradient)

    def fits(count: int) -> Outcome:
        options = {"gtol": GRADIENT_TOLERANCE, "maxiter": MAX_ITERATIONS}
        began = perf_counter()
        found = [minimize(loss_and_gradient, x, jac=True, method="BFGS", options=options).fun for x in points[:count]]
        return Outcome(perf_counter() - began, -np.array(found))

    loss_and_gradient(points[0])
    return gradients if work.task == "gradients" else fits
