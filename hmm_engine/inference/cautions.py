"""The warnings on one fit: those of its search, and those that take a look at the likelihood around it."""

import numpy as np

from ..checks import listed
from ..estimation.estimate import Fitted
from ..model.restarts import FEWEST_STARTS, candidates
from ..model.shrunk import shrunk_of
from .covariance import unidentified

_SMALL = 1_000_000  # parameters × observations; a larger fit is checked only if that costs less than its search did
_MOST_CHECKED = 1_000  # parameters
_MATTERS = 0.01  # the p-value of the score test


def cautions(estimate: Fitted) -> list[str]:
    return [*estimate.warnings, *filter(None, [_on_identification(estimate), _on_the_start(estimate)])]


def _on_identification(estimate: Fitted) -> str:
    options, size, iterations = estimate.options, estimate.structure.size, estimate.trials[:, 1].sum()
    at_maximum = estimate.status == "converged" and options.equality == "exact" and options.tolerance <= 1e-3
    affordable = size <= _MOST_CHECKED and (size * estimate.counts.n_obs <= _SMALL or 2 * size <= iterations)
    by_lasso = shrunk_of(estimate.structure).by_lasso  # whose slopes start at 0, so that starts agree on any twins
    if (estimate.pinpointed and not by_lasso.any()) or not (at_maximum and affordable):
        return ""
    if not (names := unidentified(estimate)):
        return ""
    twins = bool(np.isin(estimate.structure.names, names)[by_lasso].any())
    return (
        f"The data do not identify {listed(names)}: other values fit as well, so these estimates are arbitrary. "
        "Use fewer states, or add constraints."
    ) + " A lasso cannot choose between covariates that are the same: a slight Ridge shares them out." * twins


def _on_the_start(estimate: Fitted) -> str:
    spec = estimate.structure.spec
    if spec.initial == "auto" or spec.states == 1 or spec.n_classes > 1:
        return ""
    read = spec.initial_design.formula.reads() if spec.initial_design else ()
    for row, (number, back, response) in enumerate(spec.conditions):
        column = response.column
        ignored = back == 1 and number not in spec.corrected and (column, 1) not in read
        if ignored and (p := _score_test(estimate, row)) < _MATTERS:
            return (
                f"initial={spec.initial!r} ignores the {column} that is conditioned on, but the first state depends on "
                f"it (score test, p = {p:.1g}). That biases the effect of lag({column}). initial='auto' allows for it, "
                "as does a formula that does not remove the lag."
            )
    return ""


def _score_test(estimate: Fitted, row: int) -> float:
    """Of adding one conditioned response to the start's logits. The variance is that of the sequences' scores."""
    from scipy.special import chdtrc

    structure, data = estimate.structure, estimate.problem.data
    members, weights, sample = data.subsets.members, data.subsets.weights, data.sample
    known = ~np.isnan(sample.before[row, members])
    if (weights * known).sum() < FEWEST_STARTS:
        return 1.0
    members, weights, on_data = members[known], weights[known], estimate.on_data
    columns = np.array(list(candidates(structure.spec, structure.coding, sample.before[:, members])[row].values()))[1:]
    stated = np.vstack([np.ones(len(members)), sample.heads[1 : structure.n_heads, members]]).T
    root = np.sqrt(weights)[:, None]
    columns = columns.T - stated @ np.linalg.lstsq(root * stated, root * columns.T, rcond=None)[0]
    surprises = on_data.probabilities(smoothed=True)[sample.sources[members]] - on_data.classes[0].initial[members]
    if np.abs(surprises).max() < 1e-6:  # the start is certain
        return 1.0
    scores = root * (surprises[:, 1:, None] * columns[:, None]).reshape(len(members), -1)
    solution, _, rank, _ = np.linalg.lstsq(scores, root[:, 0], rcond=1e-6)
    return float(chdtrc(rank, root[:, 0] @ scores @ solution)) if rank else 1.0
