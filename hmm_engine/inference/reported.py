"""The quantities that tables report: the parameters, then each regression's mean intercept and support points."""

import numpy as np

from ..arrays import Array, Mask
from ..errors import ModelError, suggestion
from ..estimation.estimate import Estimate
from ..model.blocks.responses import Coefficients
from ..model.constraints import Vocabulary
from ..model.structure import Structure


def _regressions(structure: Structure) -> list[Coefficients]:
    return [block for block in structure.responses if isinstance(block, Coefficients)]


def reported_names(structure: Structure) -> list[str]:
    """A covariate called mu or alpha keeps its name, and the derived quantity takes an underscore."""
    names = list(structure.names)
    for block in _regressions(structure):
        mark = "_" * bool({"mu", "alpha"} & {name.partition("[")[0] for name in block.covariates})
        names += [f"{block.title}.mu{mark}", *(f"{block.title}.alpha{mark}[{i}]" for i in range(block.k))]
    return names


def reported(estimate: Estimate, theta: Array) -> Array:
    """μ = Σ π̄ᵢ interceptᵢ and αᵢ = interceptᵢ - μ, with π̄ the average initial probabilities."""
    structure = estimate.structure
    parts = [theta := structure.with_stationary(theta)]
    for block in _regressions(structure):
        intercepts = theta[block.span][: block.k]
        mu = intercepts @ estimate.average_initial(theta)
        parts += [np.array([mu]), intercepts - mu]
    return np.concatenate(parts)


def derived_from(structure: Structure, chosen: Mask) -> Mask:
    """Which of the quantities after the parameters involve one of the chosen intercepts."""
    blocks = _regressions(structure)
    return np.repeat(np.array([chosen[block.span][: block.k].any() for block in blocks], bool), 1 + structure.k)


def places_of(names: list[str], wanted: str | list[str]) -> list[int]:
    """Where the wanted names, or patterns with *, stand."""
    vocabulary, places = Vocabulary(names), list[int]()
    for name in [wanted] if isinstance(wanted, str) else map(str, wanted):
        if not (found := vocabulary.matches(name)):
            raise ModelError(f"There is no parameter {name!r}.{suggestion(name, names)}")
        places += found.values()
    return places
