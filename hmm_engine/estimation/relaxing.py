"""Fitting the slopes that a lasso kept, without it."""

from dataclasses import replace

from ..arrays import Mask
from ..errors import ModelError
from ..model.shrinkage import Lasso
from ..model.shrunk import shrunk_of, without
from .estimate import AnyFit, Fitted, fitted_by
from .labelling import Labels
from .options import Options
from .outcomes import Outcomes
from .progress import Progress
from .reading import read_one
from .search import solve
from .starts import as_start


def dropped_by_lasso(estimate: AnyFit) -> Mask:
    """What a lasso put at 0. There may be hundreds, so summaries and pictures leave them out."""
    structure = estimate.structure
    if estimate.relaxed:
        return structure.traits.slope & structure.feasible.fixed & (estimate.theta == 0)
    return shrunk_of(structure).dropped(estimate.theta)


def relaxed(fitted: Fitted, options: Options) -> Fitted:
    """The dropped coefficients are fixed at 0, and the states keep their labels."""
    structure = fitted.structure
    lassos = [term for term in structure.spec.shrink if isinstance(term, Lasso)]
    if not lassos:
        raise ModelError("relaxed() refits the slopes that a Lasso kept, and this model has none in shrink=.")
    spec = without(structure, shrunk_of(structure).dropped(fitted.theta), lassos)
    reading = read_one(spec, fitted.data, structure.coding, options.n_threads)
    with Progress(options.progress) as progress:
        search = solve(reading.problem, options, as_start(reading.problem, fitted.theta), progress, thorough=True)
    outcomes = Labels(reading.problem, fitted.theta).align(reading.problem, Outcomes.of(search), options)
    return replace(fitted_by(search, reading, outcomes), relaxed=fitted.selected)


def still_relaxed(found: Fitted, start: AnyFit) -> Fitted:
    """A fit that repeats a relaxed one on the same data, as after loading it, has the same chosen slopes."""
    return replace(found, relaxed=True) if start.relaxed and start.fingerprint == found.fingerprint else found
