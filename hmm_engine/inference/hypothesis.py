"""Which states a restricted model's constraints are about, where its fit may have swapped the full fit's labels."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Indices
from ..engine.codes import OBJECTIVE
from ..errors import ModelError
from ..estimation.counting import AT_ZERO
from ..estimation.estimate import Fitted, fitted_by
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.search import SAME_MAXIMUM, Search, solve
from ..estimation.starts import as_start
from ..model.constraints import Forms
from ..model.labels import Pair, interchangeable, n_labels, numberings, pairs_in, relabel, swap, swappable
from .nesting import rewritten

LABELS = ("full", "restricted")
_ALL_ORDERS = 5  # labels; with more, pairs alone are swapped


class Null(NamedTuple):
    """The restricted maximum that a test uses, the maximum under any labels, and the labels that bind the first."""

    estimate: Fitted
    best: Fitted
    labels: Labels | None = None


def null_of(restricted: Fitted, full: Fitted, labels: str | None, threads: int | None) -> Null:
    """See `lr_test` for `labels`."""
    structure, problem, options = restricted.structure, restricted.problem, Options(threads=threads)
    symmetric = interchangeable(structure) == swappable(structure) == swappable(full.structure)
    alike = structure.shape == full.structure.shape and n_labels(structure) == n_labels(full.structure)
    if symmetric or not alike or (reference := rewritten(full, restricted)) is None:
        return Null(restricted, restricted)
    strict = pairs_in(interchangeable(full.structure)) - pairs_in(interchangeable(structure))
    theirs = Labels(problem, reference, strict)

    def has_their_labels(estimate: Fitted) -> bool:
        return theirs.kept_by(theirs.matched(estimate.theta))

    if restricted.options.equality != "exact" and (labels == "restricted" or has_their_labels(restricted)):
        return Null(restricted, restricted)  # an exact refit would test something else than was asked
    starts = np.array([relabel(structure, reference, order) for order in _numberings(full, theirs.pairs)])
    found = [restricted, *_found(solve(problem, options, as_start(problem, starts)), restricted)]
    best = _highest(found)
    if labels == "restricted":
        return Null(best, best)
    if has_their_labels(best):
        return Null(best, best, theirs if strict else None)
    if not (kept := [*filter(has_their_labels, found), *_found(theirs.refit(problem, options), restricted)]):
        raise ModelError("The restricted model has no maximum under the full fit's labels. Give labels='restricted'.")
    named = _highest(kept)
    if labels is None and best.objective > named.objective + SAME_MAXIMUM:
        raise ModelError(
            "The restricted model fits best with its states swapped, so its constraints may be about other states "
            f"than you meant. Give labels='full' to test the states as the full fit numbers them (statistic "
            f"{2 * (full.loglik - named.loglik):.3f}), or labels='restricted' to test whether the constraints hold "
            f"under any labels (statistic {2 * (full.loglik - best.loglik):.3f})."
        )
    return Null(named, best, theirs)


def _numberings(full: Fitted, pairs: Collection[Pair]) -> Iterator[Indices]:
    """The relabellings under which the full fit still meets its own constraints, the identity first."""
    structure, k = full.structure, n_labels(full.structure)
    forms = Forms(structure.relations)
    allowed = 1e-9 * forms.size(full.theta) + AT_ZERO
    every = numberings(structure) if k <= _ALL_ORDERS else [np.arange(k), *(swap(k, *pair) for pair in sorted(pairs))]
    for number, order in enumerate(every):
        theta = relabel(structure, full.theta, order)
        if not number or ((forms.excess(theta) <= allowed).all() and not theta[structure.domain.forbidden].any()):
            yield order


def _found(search: Search, restricted: Fitted) -> list[Fitted]:
    if not search.usable[0]:
        return []
    if search.best[0, OBJECTIVE] > restricted.objective > search.merits[0]:  # a spike, which `fit` would pass over
        return []
    options = replace(restricted.options, equality="exact")
    return [replace(fitted_by(search, restricted.reading), options=options)]


def _highest(estimates: list[Fitted]) -> Fitted:
    """The first, of those at the same maximum."""
    top = max(each.objective for each in estimates)
    return next(each for each in estimates if each.objective >= top - 1e-6)
