"""A row for the user's own file."""

from pathlib import Path

import numpy as np
import pandas as pd
from formulaic import model_matrix
from formulaic.errors import FormulaicError

from . import data
from .rows import Row
from .work import Family, Work


def design(source: pd.DataFrame, unit: np.ndarray, terms: str) -> pd.DataFrame:
    """Numeric columns x0, x1, ..., so that every contender gets the same model whatever its formula language."""

    def lag(column: pd.Series, fill: float = 0) -> pd.Series:
        return column.groupby(unit).shift(fill_value=fill)

    try:
        matrix = model_matrix(terms, source, context={"lag": lag}, na_action="raise")
    except FormulaicError as error:
        raise ValueError(str(error)) from error
    values = matrix.drop(columns="Intercept", errors="ignore").to_numpy(float)
    return pd.DataFrame(values).add_prefix("x")


def own_row(
    path: Path,
    id: str | None,
    time: str | None,
    formula: str,
    family: Family | None,
    states: int,
    penalty: float,
    starts: int,
) -> Row:
    """Rows are taken as consecutive occasions, as that is all that most peers allow."""
    response, _, terms = (part.strip() for part in formula.partition("~"))
    family = family or ("logit" if terms else "categorical")
    source, order = pd.read_csv(path), [name for name in (id, time) if name]
    for name in (*order, response):
        if name not in source:
            raise ValueError(f"{path.name} has no column {name!r}")
        if source[name].isna().any():
            raise ValueError(f"{name!r} has missing values, which the peers do not treat alike")
    if family != "logit" and (terms or penalty):
        raise ValueError("the peers share covariates and a penalty with us only in the logit family")
    if family == "logit" and source[response].nunique() != 2:
        raise ValueError(f"a logit response has two values, but {response!r} has {source[response].nunique()}")

    source = source.sort_values(order, kind="stable", ignore_index=True)
    if family in ("categorical", "logit"):
        source[response] = data.coded(source[response])
    unit = data.coded(source[id]) if id else np.zeros(len(source), dtype=int)
    x = design(source, unit, terms or "1")
    frame = pd.DataFrame({"id": unit, "t": source.groupby(unit).cumcount() + 1, "y": source[response]}).join(x)
    points = data.random_starts(family, frame["y"], states, starts, slopes=x.shape[1])
    work = Work("starts", family, frame, points, tuple(x.columns), penalty=penalty)
    return Row("own", f"{path.name}, {formula}, {family}, k = {states}, {starts} starts", lambda: work)
