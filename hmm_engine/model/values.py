"""Parameter values as users give them: by name or by block, with what the model determines left out."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from ..checks import SUM_TOLERANCE, listed, shaped
from ..errors import ModelError, suggestion
from .constraints import Forms
from .feasible import Domain, null_space
from .marks import class_in, unmarked
from .structure import Structure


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
    """θ from values. Only if `constrained` must they meet the constraints. Derived items are left at 0."""
    theta = _placed(structure, values)
    theta[structure.derived] = 0.0
    if np.isnan(theta).any():
        _fill_determined(structure, theta)
    _check(structure, theta, constrained)
    np.clip(theta, structure.domain.lower, structure.domain.upper, out=theta)
    theta[structure.domain.forbidden & constrained] = 0.0
    for start, stop in _rows_off_by(1e-13, structure.domain, theta):
        theta[start:stop] /= theta[start:stop].sum()
    return theta


def read_start(structure: Structure, values: Mapping[str, Array]) -> Array:
    """θ from starting values. How the start depends on a lag varies with the data, so they need not say."""
    if structure.spec.self_lagged and (structure.spec.initial == "auto" or structure.spec.corrected):
        places = {name: structure.vocabulary.place(name) for name in values if name.startswith("initial[")}
        values = {name: value for name, value in values.items() if places.get(name, 0) is not None}
        named = np.isin(np.arange(structure.size), [place for place in places.values() if place is not None])
        for start, stop in structure.domain.rows:
            named[start:stop] = named[start:stop].any()
        for place in np.flatnonzero(~named) if "initial" not in values else ():
            if structure.names[place].startswith("initial["):
                values[structure.names[place]] = np.array(structure.domain.centre[place])
    return read_values(structure, values, constrained=False)


def changed_values(structure: Structure, theta: Array, values: Mapping[str, Array]) -> Array:
    """θ with some values replaced. The rest of a row of probabilities keeps its proportions, and makes up the sum."""
    given = _placed(structure, values)
    changed, loose = np.where(np.isnan(given), theta, given), np.isnan(given) & ~structure.feasible.fixed
    for start, stop in _rows_off_by(SUM_TOLERANCE, structure.domain, changed):
        row, rest = changed[start:stop], loose[start:stop]
        shares = row[rest] + 1e-300
        row[rest] = max(1 - row[~rest].sum(), 0) * shares / shares.sum()
    return read_values(structure, dict(zip(structure.names, changed)), constrained=True)


def _placed(structure: Structure, values: Mapping[str, Array]) -> Array:
    """θ as far as values give it. Names override blocks."""
    theta = np.full(structure.size, np.nan)
    places = {name: structure.vocabulary.place(name) for name in values}
    for name in sorted((name for name in values if places[name] is None), key=lambda name: "[" in name):
        (_fill_classes if structure.membership else _fill_block)(structure, theta, name, values[name])
    for name, place in places.items():
        if place is not None:
            theta[place] = shaped(name, values[name], ())
    return theta


def _rows_off_by(amount: float, domain: Domain, theta: Array) -> Array:
    """The rows of probabilities whose sums miss 1 by more than an amount."""
    return domain.rows[np.abs(np.add.reduceat(np.append(theta, 0), domain.rows.ravel())[::2] - 1) > amount]


def _fill_classes(structure: Structure, theta: Array, name: str, value: Array) -> None:
    """A name without a class serves each, with one value for all or a first axis for the classes."""
    if name == "class" and structure.membership:
        theta[structure.membership.span] = structure.membership.fill(value)
        return
    named, count = class_in(name), structure.n_classes
    if name.startswith("class") or (named or 0) >= count:
        raise ModelError(f"The model has no parameter or block {name!r}.{suggestion(name, structure.names)}")
    for number in range(count) if named is None else [named]:
        component, places = structure.components[number], structure.places[number]
        shared = places >= (structure.size if structure.spec.own_responses else structure.chain_size)
        try:
            own, by_class = _placed(component, {unmarked(name): value}), named is not None
        except ModelError:
            if value.shape[:1] != (count,):
                raise
            own, by_class = _placed(component, {unmarked(name): value[number]}), True
        if by_class and (own == own)[shared].any():
            raise ModelError(f"The classes share their responses, so {unmarked(name)} cannot differ by class.")
        theta[places] = np.where(own == own, own, theta[places])


def _fill_block(structure: Structure, theta: Array, name: str, value: Array) -> None:
    blocks = [
        block for block in structure.blocks if block.title == name and block.names and block is not structure.stays
    ]
    for block in blocks:
        theta[block.span] = block.fill(value)
    if blocks or name in ("initial", "transition"):
        return
    places = [
        place for place, each in enumerate(structure.names) if re.fullmatch(rf"{re.escape(name)}\[[^\]]*\]", each)
    ]
    if name.endswith(".cut") and value.size == len(places) + 1 and value.flat[0] == 0:
        value = value.ravel()[1:]  # the first threshold, which is always 0
    elif structure.stays and name.startswith("duration.") and places and value.shape == (structure.k,):
        value = value[structure.stays.leaves]
    elif not places:
        raise ModelError(f"The model has no parameter or block {name!r}.{suggestion(name, structure.names)}")
    theta[places] = shaped(name, value, (len(places),))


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
    room = structure.traits.room(theta)
    if (faulty := np.where(domain.closed, room < -1e-12, room <= 0)).any():
        place = int(faulty.argmax())
        wanted = f"between {domain.lower[place]:g} and 1"
        if np.isinf(domain.upper[place]):
            wanted = f"{domain.lower[place]:g} or more" if domain.closed[place] else "positive"
        raise ModelError(f"{names[place]} is {theta[place]:g}, and must be {wanted}.")
    for block in structure.correlations:
        block.check(theta)
    for start, stop in _rows_off_by(SUM_TOLERANCE, domain, theta):
        raise ModelError(
            f"The probabilities {listed(names[start:stop], 4)} sum to {theta[start:stop].sum():.8g}, not 1."
        )
    if constrained and (faulty := domain.forbidden & (theta > SUM_TOLERANCE)).any():
        place = int(faulty.argmax())
        zeros = [each for chain in structure.chains for each in chain.zeros]
        for stated in zeros if not structure.membership else ():
            if any(place in each.terms for each in structure.vocabulary.resolve(stated)):
                raise ModelError(f"The values break the constraint {stated.text!r}.")
        if structure.stays and re.match(r"transition\[(\d+),\1\b", names[place]):
            raise ModelError(
                f"{names[place]} is {theta[place]:g}, but under Durations a stay that ends leads elsewhere."
            )
        raise ModelError(
            f"{names[place]} is {theta[place]:g}, but {'a constraint or ' * bool(zeros)}allowed= forbids that move."
        )
    if not (relations := [*domain.orderings, *(structure.relations if constrained else ())]):
        return
    for relation, excess in zip(relations, Forms(relations).excess(theta)):
        if excess > SUM_TOLERANCE * (1 + abs(relation.target)):
            raise ModelError(f"The values break the constraint {relation.text!r}.")
