"""A study's runs as three tables: of scenarios, of fits and of estimates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.grid import offsets, ranges
from ..errors import DataError
from .runs import BY_FIT_AND_PARAMETER, Runs

_OF_A_FIT = ("seconds", "iterations", "loglik", "states", "penalty")


def scenario_table(states: Mapping[Any, int], labels: Mapping[Any, Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([{"scenario": name, "true_states": k, **labels[name]} for name, k in states.items()])


def result_tables(
    runs: Mapping[str, list[Runs]], scenarios: Sequence[Any], estimators: Sequence[Any], replicates: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fits and the estimates of the first `replicates`, by scenario, estimator and replicate."""
    numbers = {str(name): number for number, name in enumerate(estimators)}
    found = [(place, each) for place, name in enumerate(scenarios) for each in runs.get(str(name), [])]
    if not found:
        raise DataError("The study has no finished replicate yet.")
    parts = [each for _, each in found]
    counts, widths = (np.array([len(each[name]) for each in parts]) for name in ("replicate", "parameter"))
    part, replicate = np.repeat(np.arange(len(parts)), counts), np.concatenate([each["replicate"] for each in parts])
    scenario, estimator = np.array([(place, numbers[each["estimator"]]) for place, each in found])[part].T
    order = np.unique((scenario * len(numbers) + estimator) * (replicate.max() + 1) + replicate, return_index=True)[1]
    order = order[replicate[order] < replicates]
    if not len(order):
        raise DataError("The study has no finished replicate yet.")

    def text(name: str) -> Any:
        codes, values = pd.factorize(np.concatenate([np.array(each[name], object) for each in parts]))
        return _taken(list(values), codes[order])

    def number(name: str) -> Any:
        values = np.concatenate(
            [np.full(count, np.array(each.get(name), float)) for each, count in zip(parts, counts)]
        )[order]
        return (
            values.astype(np.int64)
            if name in ("iterations", "states", "classes") and not np.isnan(values).any()
            else values
        )

    keys = {
        "scenario": _taken(scenarios, scenario[order]),
        "estimator": _taken(estimators, estimator[order]),
        "replicate": replicate[order],
    }
    fits = {"status": text("status"), "message": text("message"), **{name: number(name) for name in _OF_A_FIT}}
    if any(each.get("classes", 1) > 1 for each in parts):
        fits["classes"] = number("classes")
    if any("strength" in each for each in parts):
        fits["strength"] = number("strength")
    fits["release"] = _taken([each["release"] for each in parts], part[order])

    sizes = widths[part[order]]
    fit, cells = np.repeat(np.arange(len(order)), sizes), ranges(offsets(widths[part])[order], sizes)
    parameter = ranges(offsets(widths)[part[order]], sizes)

    def by_parameter(name: str) -> Any:
        return np.concatenate([np.full(width, np.array(each.get(name), float)) for each, width in zip(parts, widths)])[
            parameter
        ]

    def by_cell(name: str) -> Any:
        shapes = zip(parts, zip(counts, widths))
        return np.concatenate([np.full(shape, np.array(each.get(name), float)).ravel() for each, shape in shapes])[
            cells
        ]

    estimate, se, lower, upper = map(by_cell, BY_FIT_AND_PARAMETER)
    estimates = {
        **{name: column.take(fit) for name, column in keys.items()},
        "parameter": _taken([name for each in parts for name in each["parameter"]], parameter),
        "truth": by_parameter("truth"),
        "estimate": estimate,
        "se": se,
        "status": fits["status"].take(fit),
        "lower": lower,
        "upper": upper,
        "estimated": by_parameter("estimated") == 1,
    }
    return pd.DataFrame(keys | fits), pd.DataFrame(estimates, copy=False)


def _taken(values: Sequence[Any], codes: Any) -> Any:
    """A column of these values, with the type that pandas would give it."""
    return pd.Series(list(values)).array.take(codes)
