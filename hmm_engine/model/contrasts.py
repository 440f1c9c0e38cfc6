"""Names under which the estimates of several data sets can share a column, whatever levels each one lacks."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..arrays import Indices
from ..data.columns import Level, level_name
from .structure import Structure

Key = tuple[str, str]  # a parameter's title, and one of its factors
Levels = tuple[Level | None, ...]  # the reference first; see `Learnt`


def _factors(structure: Structure) -> Iterator[tuple[Key, Levels, Indices]]:
    """Each factor, with the parameters that count from its reference level."""
    for placement in structure.placements:
        if design := placement.design:
            for number, (variable, learnt) in enumerate(zip(design.formula.variables, design.learnt or ())):
                if learnt.levels:
                    counted = np.isin(placement.terms, np.flatnonzero(design.counted_from(number)))
                    yield (placement.title, variable.name), learnt.levels, placement.places[counted]
    for block in structure.regressions:
        cuts = np.flatnonzero(structure.traits.rising[block.span])
        if block.response.family.outcome == "ordered":  # all count from the first threshold
            yield (block.title, block.title), block.levels[1:], block.offset + np.r_[: block.k, cuts]
        elif block.response.family.outcome == "nominal":
            yield (block.title, block.title), block.levels, block.runs[0]


def usual_levels(structures: Iterable[Structure]) -> dict[Key, Levels]:
    """For each factor, the levels of a data set whose reference no other data set has a level before."""
    seen: dict[Key, list[Levels]] = {}
    for structure in structures:
        for key, levels, _ in _factors(structure):
            seen.setdefault(key, []).append(levels)
    usual = {}
    for key, codings in seen.items():
        later = {level for levels in codings for level in levels[1:]}
        usual[key] = min(codings, key=lambda levels: (levels[0] in later, isinstance(levels[0], str), levels[0]))
    return usual


def comparable_names(structure: Structure, usual: Mapping[Key, Levels]) -> list[str]:
    """A parameter that counts from another level than usual says which, as in `y.f[c]|f=b`."""
    names = list(structure.names)
    for key, (reference, *_), places in _factors(structure):
        first, *later = (None if level is None else level_name(level) for level in usual.get(key, [reference]))
        own = level_name(reference)  # type: ignore[arg-type]
        if own in later or first not in (None, own):
            for place in places:
                names[place] += f"|{key[1]}={own}"
    return names
