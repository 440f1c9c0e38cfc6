"""Which states a restricted model's constraints are about, where its fit may have swapped the full fit's labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmm_kernels.structures import OBJECTIVE

from ..errors import ModelError
from ..estimation.estimate import Estimate, outcome
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.search import SAME_MAXIMUM, Search, solve
from ..model.feasible import Feasible
from ..model.labels import interchangeable, orders, pairs_in, relabel, swap, swappable
from .nesting import rewritten

LABELS = ("full", "restricted")
_ALL_ORDERS = 5  # states; with more, pairs alone are swapped


class Null(NamedTuple):
    """The restricted maximum that a test uses, the set over which it is that, and the maximum under any labels."""

    estimate: Estimate
    feasible: Feasible
    best: Estimate


def null_of(restricted: Estimate, full: Estimate, labels: str | None, threads: int | None) -> Null:
    """See `lr_test` for `labels`."""
    structure, as_given = restricted.structure, Null(restricted, restricted.structure.feasible, restricted)
    names_states = interchangeable(structure) != swappable(structure) or swappable(structure) != swappable(
        full.structure
    )
    if structure.k != full.structure.k or not names_states or (reference := rewritten(full, restricted)) is None:
        return as_given
    problem, options = restricted.problem, Options(threads=threads)
    strict = pairs_in(interchangeable(full.structure)) - pairs_in(interchangeable(structure))
    theirs = Labels(problem, reference, strict)

    def in_order(estimate: Estimate) -> bool:
        return theirs.kept_by(theirs.matched(estimate.theta))

    if restricted.options.equality != "exact" and (labels == "restricted" or in_order(restricted)):
        return as_given  # an exact refit would test something else than was asked
    k = structure.k
    others = orders(k) if k <= _ALL_ORDERS else (swap(k, *pair) for pair in sorted(theirs.pairs))
    starts = problem.as_start(np.array([relabel(structure, reference, order) for order in others]))
    anywhere, ordered = (
        _found(each, restricted) for each in (solve(problem, options, starts), theirs.refit(problem, options))
    )
    best = _highest([restricted, *ordered, *anywhere])
    if labels == "restricted":
        return Null(best, structure.feasible, best)
    if not (candidates := [*filter(in_order, [restricted, *anywhere]), *ordered]):
        raise ModelError("The restricted model has no maximum under the full fit's labels. Give labels='restricted'.")
    named = _highest(candidates)
    if labels is None and best.objective > named.objective + SAME_MAXIMUM:
        raise ModelError(
            "The restricted model fits best with its states swapped, so its constraints may be about other states "
            f"than you meant. Give labels='full' to test the states as the full fit numbers them (statistic "
            f"{2 * (full.loglik - named.loglik):.3f}), or labels='restricted' to test whether the constraints hold "
            f"under any labels (statistic {2 * (full.loglik - best.loglik):.3f})."
        )
    return Null(named, theirs.feasible() if strict or named is not best else structure.feasible, best)


def _found(search: Search, restricted: Estimate) -> list[Estimate]:
    if not search.usable[0]:
        return []
    if search.best[0, OBJECTIVE] > restricted.objective > search.merits[0]:  # a spike, which `fit` would pass over
        return []
    options = replace(restricted.options, equality="exact")
    return [replace(outcome(search, restricted.data), options=options).knowing(restricted.problem)]


def _highest(estimates: list[Estimate]) -> Estimate:
    """The first, of those at the same maximum."""
    top = max(each.objective for each in estimates)
    return next(each for each in estimates if each.objective >= top - 1e-6)
