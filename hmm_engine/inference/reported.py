"""The quantities that tables report: the parameters, then each regression's mean intercept and support points."""

import numpy as np

from ..arrays import Array
from ..errors import ModelError, suggestion
from ..estimation.estimate import Fitted
from ..model.constraints import Vocabulary
from ..model.structure import Structure


def reported_names(structure: Structure) -> list[str]:
    """A covariate called mu or alpha keeps its name, and the derived quantity takes an underscore."""
    names = list(structure.names)
    for block in structure.with_support_points:
        mark = "_" * bool({"mu", "alpha"} & {name.partition("[")[0] for name in block.placements[0].covariates})
        names += [f"{block.title}.mu{mark}", *(f"{block.title}.alpha{mark}[{i}]" for i in range(block.k))]
    return names


def derived(fitted: Fitted, thetas: Array) -> Array:
    """For each of thetas (any, size): μ = Σ π̄ᵢ interceptᵢ and αᵢ = interceptᵢ - μ.

    π̄ are the initial probabilities, averaged over the fitted data.
    """
    structure, parts = fitted.structure, [np.zeros((len(thetas), 0))]
    if blocks := structure.with_support_points:
        initial = fitted.average_initials(thetas)
        for block in blocks:
            intercepts = thetas[:, block.placements[0].intercepts]
            mu = (intercepts * initial).sum(axis=1, keepdims=True)
            parts += [mu, intercepts - mu]
    return np.hstack(parts)


def places_of(names: list[str], wanted: str | list[str]) -> list[int]:
    """Where the wanted names, or patterns with *, stand."""
    vocabulary, places = Vocabulary(names), list[int]()
    for name in [wanted] if isinstance(wanted, str) else map(str, wanted):
        if not (found := vocabulary.matches(name)):
            raise ModelError(f"There is no parameter {name!r}.{suggestion(name, names)}")
        places += found.values()
    return places
