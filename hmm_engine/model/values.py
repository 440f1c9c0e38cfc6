"""Parameter values as users give them: by name or by block, with what the model determines left out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..checks import listed
from ..data.columns import Factor, as_number
from ..errors import ModelError, suggestion
from .blocks.chain import ChainBlock
from .blocks.responses import Coefficients
from .coding import UNCONDITIONED, Coding, StartClass
from .families import Family, Regression
from .families.base import Levels
from .feasible import Domain, as_matrix, null_space
from .formulas.design import Design, Learnt
from .formulas.syntax import Variable, function_of, options_of
from .spec import Spec
from .structure import Structure

TOLERANCE = 1e-6


def as_mapping(values: Any) -> dict[str, Array]:
    if not hasattr(values, "items"):
        raise ModelError(f"Parameter values are a dict from names or blocks to numbers, not {values!r:.80}.")
    result = {}
    for name, value in values.items():
        try:
            result[str(name)] = np.array(value, float)
        except (TypeError, ValueError):
            raise ModelError(
                f"The value of {name} must be a number or an array of numbers, not {value!r:.80}."
            ) from None
        if not np.isfinite(result[str(name)]).all():
            raise ModelError(f"The value of {name} must be finite, not {value!r:.80}.")
    return result


def read_values(structure: Structure, values: Mapping[str, Array], constrained: bool) -> Array:
    """θ from values, in which names override blocks. Only if `constrained` must they meet the constraints."""
    theta = np.full(structure.size, np.nan)
    places = {name: structure.vocabulary.place(name) for name in values}
    for name in (name for name in values if places[name] is None):
        _fill_block(structure, theta, name, values[name])
    for name, place in places.items():
        if place is not None:
            theta[place] = _shaped(name, values[name], ())
    theta[structure.derived] = 0.0
    if np.isnan(theta).any():
        _fill_determined(structure, theta)
    _check(structure, theta, constrained)
    np.maximum(theta, 0, out=theta, where=structure.domain.probability)
    for start, stop in _rows_off_by(1e-13, structure.domain, theta):
        theta[start:stop] /= theta[start:stop].sum()
    return structure.with_stationary(theta)


def _rows_off_by(amount: float, domain: Domain, theta: Array) -> Array:
    """The rows of probabilities whose sums miss 1 by more than an amount."""
    return domain.rows[np.abs(np.add.reduceat(np.append(theta, 0), domain.rows.ravel())[::2] - 1) > amount]


def _shaped(name: str, value: Array, *shapes: tuple[int, ...]) -> Array:
    for shape in shapes:
        if value.squeeze().shape == tuple(size for size in shape if size != 1):
            return value.reshape(shape)
    wanted = " or ".join(" × ".join(map(str, shape)) + " values" if shape else "one number" for shape in shapes)
    raise ModelError(f"{name} needs {wanted}, not {' × '.join(map(str, value.shape)) or 'one'}.")


def _fill_block(structure: Structure, theta: Array, name: str, value: Array) -> None:
    blocks = [block for block in structure.blocks if block.title == name and block.names]
    for block in blocks:
        if isinstance(block, ChainBlock):
            shape, cases = (block.origins, block.k), len(block.names) // block.width if block.row_length else 1
            rows = _shaped(name, value, shape, *([(cases, *shape)] if cases > 1 else []))
            if not block.row_length and ((rows < 0).any() or (np.abs(rows.sum(axis=-1) - 1) > TOLERANCE).any()):
                raise ModelError(f"The {name} probabilities must be 0 or more, and sum to 1 by rows.")
            theta[block.span] = block.holding(rows) if rows.ndim == 2 else rows.ravel()
        elif isinstance(block, Coefficients):
            raise ModelError(f"Give the parameters of {name} as '{name}.intercept' and by name, not as one array.")
        else:
            theta[block.span] = _shaped(name, value, (block.k, block.row_length)).ravel()
    if blocks or name in ("initial", "transition"):
        return
    places = [
        place for place, each in enumerate(structure.names) if re.fullmatch(rf"{re.escape(name)}\[[^\]]*\]", each)
    ]
    if name.endswith(".cut") and value.size == len(places) + 1 and value.flat[0] == 0:
        value = value.ravel()[1:]  # the first threshold, which is always 0
    elif not places:
        raise ModelError(f"The model has no parameter or block {name!r}.{suggestion(name, structure.names)}")
    theta[places] = _shaped(name, value, (len(places),))


def _fill_determined(structure: Structure, theta: Array) -> None:
    feasible, unknown = structure.feasible, np.isnan(theta)
    theta[unknown & feasible.fixed] = feasible.centre[unknown & feasible.fixed]
    unknown &= ~feasible.fixed
    fixed_part = np.where(feasible.fixed & structure.domain.probability, 0.0, theta)
    sums = structure.domain.row_sums()
    matrix = np.vstack([sums, feasible.equalities])[:, unknown]
    gaps = np.r_[1 - sums @ np.nan_to_num(theta), feasible.targets - feasible.equalities @ np.nan_to_num(fixed_part)]
    if (open_ := np.abs(null_space(matrix)).max(axis=1, initial=0) > 1e-9).any():
        raise ModelError(f"No value is given for {listed(np.array(structure.names)[unknown][open_])}.")
    theta[unknown] = np.linalg.lstsq(matrix, gaps, rcond=None)[0].round(15)


def _check(structure: Structure, theta: Array, constrained: bool) -> None:
    domain, names = structure.domain, structure.names
    if (faulty := domain.probability & (theta < -1e-12) | domain.spread & (theta <= 0)).any():
        place = int(faulty.argmax())
        raise ModelError(
            f"{names[place]} is {theta[place]:g}, and must be {'positive' if domain.spread[place] else '0 or more'}."
        )
    for start, stop in _rows_off_by(TOLERANCE, domain, theta):
        raise ModelError(
            f"The probabilities {listed(names[start:stop], 4)} sum to {theta[start:stop].sum():.8g}, not 1."
        )
    if not (relations := [*domain.orderings, *(structure.relations if constrained else ())]):
        return
    matrix, targets = as_matrix(relations, structure.size)
    for relation, gap in zip(relations, matrix @ theta - targets):
        if (abs(gap) if relation.equality else gap) > TOLERANCE * (1 + abs(relation.target)):
            raise ModelError(f"The values break the constraint {relation.text!r}.")


def coding_from(spec: Spec, values: Mapping[str, Array]) -> Coding:
    """The coding that parameter values imply, before there are any data."""
    names = [name.replace("`", "") for name in values]
    levels = tuple(_levels_from(spec, family, values) for family in spec.responses)
    lags = {
        f"lag({family.column})": family.as_covariate(np.zeros(0), own) for family, own in zip(spec.responses, levels)
    }
    known = {name: lag.levels for name, lag in lags.items() if isinstance(lag, Factor)}

    def coded(design: Design | None, prefix: str, family: Family | None = None) -> Any:
        if design is None:
            return None
        own = [
            name.partition(".")[2] if family is None else name[len(prefix) :]
            for name in names
            if name.startswith(prefix)
        ]
        return replace(
            design, learnt=tuple(_learnt_from(each, own, known, family) for each in design.formula.variables)
        )

    times = dict.fromkeys(name.partition("]@")[2] for name in names if re.match(r"transition\[.*\]@", name))
    return Coding(
        levels,
        tuple(coded(family.design, f"{family.column}.", family) for family in spec.responses),
        coded(spec.initial_design, "initial["),
        coded(spec.transition_design, "transition["),
        _classes_from(spec, levels, names),
        _as_levels(times) if spec.transition == "by_time" else (),
    )


def _as_levels(labels: Any) -> Levels:
    numbers: list[Any] = [as_number(label) for label in labels]
    return tuple(labels) if None in numbers else tuple(sorted(numbers))


def _levels_from(spec: Spec, family: Family, values: Mapping[str, Array]) -> Levels:
    if not family.discrete or family.assumed_levels():
        return family.assumed_levels()
    column = family.column
    if isinstance(family, Regression):
        if f"{column}.cut" in values:
            cuts = values[f"{column}.cut"].ravel()
            return tuple(range(len(cuts) + (1 if len(cuts) and cuts[0] == 0 else 2)))
    elif column in values:
        return tuple(range(values[column].size // spec.states))
    elif labels := dict.fromkeys(
        found[1] for name in values if (found := re.fullmatch(rf"{re.escape(column)}\[\d+, *(.*)\]", name))
    ):
        return _as_levels(labels)
    raise ModelError(f"Without data the levels of {column!r} are unknown. Give levels=, and values for its parameters.")


def _learnt_from(variable: Variable, names: list[str], known: Mapping[str, Levels], family: Family | None) -> Learnt:
    """A variable is a factor if values name its levels, as in `y.sex[female]`."""
    reference = (family.references if family else {}).get(variable.name)
    if variable.name in known:
        return Learnt(tuple(sorted(known[variable.name], key=lambda level: str(level) != str(reference))))
    for call in variable.calls():
        function, options = function_of(call), options_of(call)
        if function in ("poly", "bs", "cr"):
            degree = options.get("degree", 1 if function == "poly" else 3)
            return Learnt((), options.get("df") or degree + len(options.get("knots", ())), None)  # type: ignore[arg-type, operator]
    labels: dict[str, None] = {}
    for name in names:
        term = re.sub(r"\[[^\]]*\]", "", name)
        name = re.sub(r"\[\d+\]$", "", name) if isinstance(family, Regression) and family.varies(term) else name
        labels |= dict.fromkeys(re.findall(rf"(?:^|:){re.escape(variable.name)}\[([^\]]*)\]", name))
    return Learnt((reference, *_as_levels(labels)) if labels else (), 1, None)


def _classes_from(spec: Spec, levels: tuple[Levels, ...], names: list[str]) -> tuple[StartClass, ...]:
    if spec.initial != "auto":
        return ((),)
    classes = set()
    for found in filter(None, (re.match(r"initial\[\s*\d+\s*\|?([^\]]*)\]", name) for name in names)):
        given = dict(part.strip().partition("=")[::2] for part in found[1].split(","))
        start = []
        for number in spec.self_lagged:
            family = spec.responses[number]
            labels = family.labels(levels[number]) if family.discrete else [""]
            start.append(labels.index(given[family.column]) if given.get(family.column) in labels else UNCONDITIONED)
        classes.add(tuple(start))
    if not classes or "initial" in names:
        classes.add((UNCONDITIONED,) * len(spec.self_lagged))
    return tuple(sorted(classes))
