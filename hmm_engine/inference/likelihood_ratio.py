"""The likelihood-ratio test: by χ² where that holds, else by the parametric bootstrap."""

from collections.abc import Sequence

import numpy as np

from hmm_kernels.structures import LOGLIK

from ..arrays import Array
from ..checks import listed
from ..errors import ModelError
from ..estimation.estimate import Estimate
from ..estimation.options import Options
from ..estimation.progress import Progress
from ..model.feasible import as_matrix
from ..model.labels import interchangeable, relabel
from .bootstrap import drawn, refit, slab_sizes, succeeded
from .covariance import MAX_SIZE, covariance
from .nesting import embed

_ROUNDING = 1e-4


def refuse_different_data(estimates: Sequence[Estimate]) -> None:
    if len({estimate.fingerprint for estimate in estimates}) > 1:
        counts = ", ".join(f"{estimate.counts.n_obs:,}" for estimate in estimates)
        raise ModelError(
            f"The fits score different observations (n_obs {counts}), so their likelihoods cannot be compared. Fit "
            "them to the same data, with the same weights and known states; mind that a lag or a missing covariate "
            "leaves occasions out."
        )


def statistic(restricted: Estimate, full: Estimate) -> float:
    refuse_different_data([restricted, full])
    value = 2 * (full.loglik - restricted.loglik)
    if value < -_ROUNDING and not (restricted.structure.spec.penalty or full.structure.spec.penalty):
        raise ModelError(
            f"The full fit's log-likelihood is {-value / 2:.4f} below the restricted one's. "
            "Give the restricted fit first; if you did, the full one missed its maximum and needs more starts, or "
            "the models are not nested."
        )
    return max(value, 0.0)


def refuse_unless_chi_squared(restricted: Estimate, full: Estimate) -> None:
    if reason := _obstacle(restricted, full):
        raise ModelError(f"The statistic is not χ² here, as {reason}. Use the parametric bootstrap: bootstrap=999.")


def _obstacle(restricted: Estimate, full: Estimate) -> str:
    if restricted.structure.k != full.structure.k:
        return "the numbers of states differ"
    if restricted.structure.spec.penalty or full.structure.spec.penalty:
        return "a fit is penalised"
    stated = [[each for each in fit.structure.relations if not each.equality] for fit in (restricted, full)]
    shared = {each.text for each in stated[0]} & {each.text for each in stated[1]}
    for fit, relations in zip((restricted, full), stated):
        matrix, limits = as_matrix(relations, fit.structure.size)
        for relation, slack in zip(relations, limits - matrix @ fit.theta):
            if slack < 1e-9 or (fit is restricted and relation.text not in shared):
                return f"{relation.text!r} is an inequality"
    embedding = embed(restricted, full)
    if embedding is None:
        return "the first model is not a special case of the second (the restricted one comes first)"
    if embedding.on_boundary:
        return "the restricted model lies on the boundary of the full one"
    if full.n_params <= restricted.n_params:
        raise ModelError(f"Both models have {full.n_params} free parameters, so there is nothing to test.")
    if unidentified := _unidentified(restricted):
        return f"the restricted model does not identify {listed(unidentified, 4)}"
    return ""


def _unidentified(fit: Estimate) -> list[str]:
    """Such as the chain, once two states respond alike. A coefficient at infinity is flat for another reason."""
    if fit.status == "separated" or fit.structure.size > MAX_SIZE:
        return []
    return [name for name, reason in zip(fit.structure.names, covariance(fit).reasons) if reason == "unidentified"]


def relabelling_note(restricted: Estimate, full: Estimate) -> str:
    """A constraint on one state says little if another state meets it, and the fit simply swaps them."""
    ours, theirs = restricted.structure, full.structure
    if ours.names != theirs.names:
        return ""
    order = full.problem.matching(full.theta, restricted.theta)
    moved = [set(group) for group in interchangeable(ours)]
    if all(any({int(old), new} <= group for group in moved) for new, old in enumerate(order) if old != new):
        return ""
    matrix, targets = as_matrix([each for each in ours.relations if each.equality], ours.size)
    as_is, swapped = (
        np.abs(matrix @ theta - targets).max(initial=0) for theta in (full.theta, relabel(theirs, full.theta, order))
    )
    if swapped > 0.5 * as_is:
        return ""
    return (
        f"With its states relabelled as {order.tolist()}, the full fit all but meets the constraints. The "
        "restricted fit has taken those labels. The test is not about the states as the full fit numbers them; to pin "
        "them, give both models a constraint that tells the states apart."
    )


def replicated_statistics(restricted: Estimate, full: Estimate, replicates: int, options: Options) -> Array:
    """The statistic on data drawn from the restricted fit; NaN where a refit failed."""
    rng, values = np.random.default_rng(options.seed), []
    like = restricted.data
    if missing := [name for name in full.structure.spec.columns_read if name not in like.columns]:
        like = like.with_columns({name: full.data.column(name) for name in missing})
    with Progress(options.progress, 2 * replicates * (options.starts or 1)) as progress:
        for count in slab_sizes(full, replicates):
            pieces = drawn(restricted, like, count, rng)
            small, large = (refit(each, pieces, options, progress) for each in (restricted, full))
            gain = 2 * (large.best[:, LOGLIK] - small.best[:, LOGLIK])
            values.append(np.where(succeeded(small) & succeeded(large), gain.clip(0), np.nan))
    return np.concatenate(values)
