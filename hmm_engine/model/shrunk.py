"""Where in θ a model's lassos and ridges act."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..errors import ModelError, suggestion
from .constraints import as_typed
from .formulas.syntax import spelling
from .parameters import Placement
from .shrinkage import Lasso, Ridge, Shrinkage
from .spec import Spec
from .structure import Structure


class Group(NamedTuple):
    """Coefficients that a lasso sets to 0 together."""

    places: Indices
    term: Lasso


class Shrunk:
    """A term without a strength is *open*: a path supplies one. Terms of strength 0, and fixed values, are left out."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.groups, self.ridges = structure, list[Group](), list[tuple[Indices, Ridge]]()
        self.named, self.by_lasso, self.by_ridge, self.open = np.zeros((4, structure.size), bool)
        for term in structure.spec.shrink:
            named = np.any([_coefficients(structure, name) for name in term.names], axis=0)
            own = named & ~structure.feasible.fixed & (term.strength != 0)
            self.named |= named
            self.open |= own & (term.strength is None)
            if isinstance(term, Ridge):
                self.ridges.append((np.flatnonzero(own), term))
                self.by_ridge |= own
                continue
            for place in np.flatnonzero(own & self.by_lasso):
                raise ModelError(f"Two lassos act on {structure.names[place]}. Name each coefficient in one.")
            self.groups += [Group(places, term) for places in _groups(structure, own, term.group)]
            self.by_lasso |= own

    @property
    def from_the_origin(self) -> list[Placement]:
        """Those with a lasso on an intercept. The search does not centre their covariates, so its 0 is the user's."""
        return [each for each in self.structure.placements if self.by_lasso[each.intercepts].any()]

    def weights(self, strengths: Array) -> Array:
        """(any, groups) what each one's length is charged, where the open terms have these strengths."""
        stated = np.array([group.term.strength for group in self.groups], float)
        return np.where(np.isnan(stated), strengths[:, None], stated) * np.sqrt([len(each) for each, _ in self.groups])

    def squares(self, strengths: Array) -> Array:
        """(any, size) what each item's square is charged, likewise."""
        charges = np.zeros((len(strengths), self.structure.size))
        for places, term in self.ridges:
            charges[:, places] += strengths[:, None] if term.strength is None else term.strength
        return charges

    def charge(self, b: Array, strength: float) -> float:
        """The penalty on standardised values (size)."""
        lengths, strengths = [np.linalg.norm(b[places]) for places, _ in self.groups], np.array([strength])
        return float(self.weights(strengths)[0] @ lengths + self.squares(strengths)[0] @ b**2)

    def dropped(self, theta: Array) -> Mask:
        """(..., size) what a lasso has at 0."""
        found = self.by_lasso & (theta == 0)
        for places in (group.places for group in self.groups if len(group.places) > 1):
            found[..., places] = found[..., places].all(axis=-1, keepdims=True)
        return found


shrunk_of = functools.lru_cache(maxsize=256)(Shrunk)


def _linked(structure: Structure) -> list[Placement]:
    return [placement for placement in structure.placements if placement.linked]


def _mask(structure: Structure, places: Iterable[Any]) -> Mask:
    return np.isin(np.arange(structure.size), np.concatenate([[], *places]))


def _coefficients(structure: Structure, name: str) -> Mask:
    """The slopes of a block, or of one of its formulas; else the intercepts and slopes that a pattern stands for."""
    whole = [block.placements for block in structure.blocks if spelling(block.title) == spelling(name)]
    whole += [[each] for each in _linked(structure) if spelling(each.title) == spelling(name)]
    if whole:
        return structure.traits.slope & _mask(structure, (each.places for own in whole for each in own))
    eligible = _mask(structure, (each.places for each in _linked(structure))) & ~structure.traits.angle
    if places := structure.vocabulary.matches(name):
        return eligible & _mask(structure, [list(places.values())])
    pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", spelling(name)))) + r"(\[[^\]]*\])*")
    return eligible & np.array([bool(pattern.fullmatch(spelling(each))) for each in structure.names])


def _groups(structure: Structure, chosen: Mask, kind: str | None) -> list[Indices]:
    """A group never reaches beyond one parameter of one response, so its slopes have one unit."""
    groups = defaultdict(list)
    for block in structure.blocks:
        for placement in block.placements:
            terms = ["", *(placement.design.terms if placement.design else ())]
            for place, owner, column in zip(placement.places, placement.owners, placement.terms):
                if chosen[place]:
                    term = terms[column] if kind in ("term", "both") and column < len(terms) else column
                    predictor = None if kind in ("states", "both") else (placement.places[0], owner)
                    groups[block.title, placement.parameter.name, term, predictor].append(place)
    return list(map(np.array, groups.values()))


def refuse_idle_terms(structure: Structure) -> None:
    """A grid may hold a model with one state or class, in which there is nothing for a term on those to act on."""
    absent = ("initial", "transition", "rate") * (structure.k == 1) + ("class",) * (structure.n_classes == 1)
    for term in structure.spec.shrink:
        for name in term.names:
            if not (_coefficients(structure, name).any() or re.split(r"[\[.*]", spelling(name))[0] in absent):
                raise ModelError(f"{term!r} {_why_idle(structure, name)}")


def _why_idle(structure: Structure, name: str) -> str:
    titles = [block.title for block in structure.blocks]
    if name in titles:
        return f"acts on the slopes of {name}, which has none. Give it a formula with covariates."
    if structure.vocabulary.matches(name):
        return f"acts on slopes and intercepts, the mean of an angle apart, and {name} is neither."
    return f"names {name!r}, which is no block and no coefficient.{suggestion(name, [*titles, *structure.names])}"


def held_at_zero(structure: Structure, chosen: Mask) -> list[str]:
    """The constraints that do so."""
    return [f"{as_typed(structure.names[place])} = 0" for place in np.flatnonzero(chosen)]


def without(structure: Structure, chosen: Mask, terms: Iterable[Shrinkage]) -> Spec:
    """The model with the chosen coefficients fixed at 0, and without these terms."""
    spec, gone = structure.spec, set(terms)
    kept = [term for term in spec.shrink if term not in gone]
    return spec.replace(shrink=kept, constraints=[*spec.constraints, *held_at_zero(structure, chosen)])
