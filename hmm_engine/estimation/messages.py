"""What the user should know about the outcome of a search on each data set."""

from collections.abc import Iterator

import numpy as np

from hmm_kernels.optimise.spreads import UNMEASURED
from hmm_kernels.structures import COLLAPSED, IMPOSSIBLE, MAX_ITER, OBJECTIVE, SEPARATED, STALLED

from ..model.blocks.responses import Coefficients
from ..model.structure import Structure
from .search import STATUS_NAMES, Search
from .spreads import heaps, measurements, n_coefficients

_BY_STATUS = {
    MAX_ITER: "The best start had not converged when it reached max_iter.",
    SEPARATED: "The maximum lies at infinity (separation), so some coefficients are arbitrarily large. {advice}",
    STALLED: "The search could not improve on its best point, though the gradient there is not 0.",
    IMPOSSIBLE: "The constraints make the data impossible.",
}


def messages_of(search: Search) -> np.ndarray:
    """(data sets) text, which is empty where all is well."""
    advice = _against_separation(search.problem.structure)
    texts = np.array([_BY_STATUS.get(status, "").format(advice=advice) for status in range(len(STATUS_NAMES))], object)
    messages = texts[search.statuses]
    for number, text in _on_spreads(search):
        messages[number] = f"{messages[number]} {text}".strip()
    for number, fault in search.problem.data.faults.items():
        messages[number] = fault
    return messages


def _against_separation(structure: Structure) -> str:
    curable = any(block.runs and not block.has_unit for block in structure.responses)
    if structure.spec.penalty or structure.k == 1 or not curable:
        return "A penalty cannot help here: look for a covariate, a level or a move that predicts perfectly."
    return (
        "If they are the states' intercepts, a penalty such as penalty=0.01 keeps them finite. Otherwise look for a "
        "covariate, a level or a move that predicts perfectly."
    )


def _on_spreads(search: Search) -> Iterator[tuple[int, str]]:
    problem, usable, failed = search.problem, search.usable, search.statuses == COLLAPSED
    for number, (block, places) in enumerate(measurements(problem.structure)):
        collapses, bounds = search.collapses[:, number], problem.limits.bounds[:, places]
        sds, support = search.ends[:, places], search.ends[:, problem.structure.size + places]
        most = (collapses > search.n_starts / 2) & (collapses > 2) & (support >= UNMEASURED).all(axis=1)
        for g in np.flatnonzero(most | failed & (collapses > 0)).tolist():
            yield g, _collapsed(search, block, g, int(collapses[g]))
        for g in np.flatnonzero(usable & ((sds <= bounds) & (support >= UNMEASURED)).any(axis=1)).tolist():
            step = 2 * bounds[g].max() * problem.data.scales[g, block.column]
            yield (
                g,
                f"{block.title} is rounded to steps of {step:.3g}, and a state holds little but one value. Its "
                f"standard deviation is kept at half a step. An Ordinal or Poisson response may suit it better.",
            )
        fewest = np.where(search.spikes(number, search.ends[:, None])[:, 0] > 0, support, np.inf).min(axis=1)
        regular = ((search.charges == 0) & np.isfinite(search.trials[..., OBJECTIVE])).any(axis=1)
        handful = (n_coefficients(block) + 2.5) * problem.data.mean_weights
        for g in np.flatnonzero(usable & (fewest < np.where(regular, handful, np.inf))).tolist():
            yield (
                g,
                f"A state is far narrower in {block.title} than the widest, on only {fewest[g]:.0f} observations, so "
                "its intervals are too short. Look at those observations, and try fewer states or more starts.",
            )


def _collapsed(search: Search, block: Coefficients, number: int, count: int) -> str:
    data, name = search.problem.data, block.title
    value, heaped = (each[number] for each in heaps(data.glances[name]))
    mean, scale = data.means[number, block.column], data.scales[number, block.column]
    cause = f"Many values of {name} are exactly {scale * round(mean / scale + value, 12):.6g}. " if heaped else ""
    return (
        f"In {count} of {search.n_starts[number]} starts, a state collapsed onto a single value of {name}, where the "
        f"likelihood has no bound. {cause}Check for outliers, floors and ceilings, use fewer states, or give a "
        f"constraint such as '{name}.sd[*] >= {scale / 10:.1g}'."
    )
