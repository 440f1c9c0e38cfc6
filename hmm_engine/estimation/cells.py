"""The cells of a grid: the models that a selection chooses among."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import one_of
from ..errors import ModelError
from ..model.shrinkage import checked_strength
from ..model.spec import Spec

Strengths = Array | str | None  # descending; or "path"; or None, if every term has its own
_MOST_STRENGTHS = 1_000


def grid_of(spec: Spec, states: Any, penalties: Any, classes: Any = None) -> list[Spec]:
    """Ascending in classes, then in states, then in the penalty. So the last can read the data for all."""

    def values(given: Any, default: Any) -> list[Any]:
        return [default] if given is None else list(given) if isinstance(given, Iterable) else [given]

    counts, sizes = values(classes, spec.n_classes), values(states, spec.states)
    if spec.classes.states and any(k != spec.states for k in sizes):
        raise ModelError("Classes has states= of its own, so they cannot vary. Fit each choice, and compare() them.")
    pairs = list(itertools.product(counts, sizes))
    # Classes that share one state are all alike.
    pairs = [(count, k) for count, k in pairs if k != 1 or count == 1 or spec.own_responses] or pairs
    cells = {
        spec.with_classes(count, states=k, penalty=each)
        for count, k in pairs
        for each in values(penalties, spec.penalty)
    }
    if not cells:
        raise ModelError("states, classes and penalties need at least one value each.")
    return sorted(cells, key=lambda cell: (cell.n_classes, cell.states, cell.penalty))


def strengths_of(spec: Spec, given: Any) -> Strengths:
    if not spec.open_terms:
        if given is None:
            return None
        raise ModelError("Strengths are tried for a lasso or ridge that has no strength of its own, and there is none.")
    if given is None or isinstance(given, str):
        return one_of("strengths, unless it is numbers,", given or "path", ["path"])
    values = {*map(checked_strength, given if isinstance(given, Iterable) else [given])}
    if not 0 < len(values) <= _MOST_STRENGTHS:
        raise ModelError(f"strengths= takes from 1 to {_MOST_STRENGTHS:,} values, not {len(values):,}.")
    return np.array(sorted(values, reverse=True))


def cells_table(specs: Sequence[Spec], strengths: Array | None = None) -> pd.DataFrame:
    """`states` and `penalty`, and `classes` if any model has several. Each model has a row for any `strength`."""
    rows = [(spec.states, spec.n_classes, spec.penalty) for spec in specs]
    table = pd.DataFrame(rows, columns=["states", "classes", "penalty"])
    if strengths is not None:
        table = table.merge(pd.DataFrame({"strength": strengths}), how="cross")
    return table if (table["classes"] > 1).any() else table.drop(columns="classes")


def named(cell: Any) -> str:
    """A row of that table."""
    return ", ".join(f"{name}={value:g}" for name, value in cell.items())
