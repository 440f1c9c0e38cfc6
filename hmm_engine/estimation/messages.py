"""What the user should know about the outcome of a search on each data set."""

from collections.abc import Iterator

import numpy as np

from ..checks import listed
from ..engine.codes import COLLAPSED, IMPOSSIBLE, ITERATIONS, MAX_ITER, OBJECTIVE, SEPARATED, STALLED, UNMEASURED
from ..engine.limits import as_widths, floor_and_step
from ..model.spreads import Spread
from .search import STATUS_NAMES, Search
from .separation import advice_on
from .spreads import charges_on, heaps
from .suiting import zeros_of

_BY_STATUS = {
    MAX_ITER: "The best start had not converged when it reached max_iter.",
    SEPARATED: "The maximum lies at infinity (separation), so some coefficients are arbitrarily large.",
    STALLED: "The search could not improve on its best point, though the gradient there is not 0.",
    IMPOSSIBLE: "The constraints make the data impossible.",
}
_STEEP = 4.0  # a standardised slope of the logarithm of a spread
_IDLE = (
    "No start reached a regular maximum as high as the fit with fewer states. This is that fit, with a state that is "
    "never entered."
)
UNSETTLED = (
    "The search is unsettled: it found its best maximum late, among many, so there may be a higher one. Fit with other "
    "values of seed= and keep the highest objective, or use fewer states."
)


def messages_of(search: Search) -> np.ndarray:
    """(data sets) text, which is empty where all is well."""
    texts = np.array([_BY_STATUS.get(status, "") for status in range(len(STATUS_NAMES))], object)
    statuses = search.statuses
    messages = texts[statuses]
    messages[(statuses == STALLED) & (search.best[:, ITERATIONS] == 0)] = _IDLE
    unsettled = ((number, UNSETTLED) for number in np.flatnonzero(search.unsettled & search.usable).tolist())
    for number, text in [*_on_separation(search), *_on_spreads(search), *unsettled]:
        messages[number] = f"{messages[number]} {text}".strip()
    for number, fault in search.problem.data.faults.items():
        messages[number] = fault
    return messages


def _on_separation(search: Search) -> Iterator[tuple[int, str]]:
    if len(separated := np.flatnonzero(search.statuses == SEPARATED)):
        points = search.ends[separated, : search.problem.structure.size]
        yield from zip(separated.tolist(), advice_on(search.problem.only(separated), points))


def _on_spreads(search: Search) -> Iterator[tuple[int, str]]:
    problem, usable, failed = search.problem, search.usable, search.statuses == COLLAPSED
    for number, spread in enumerate(search.spreads):
        places = spread.places
        collapses, bounds = search.collapses[:, number], as_widths(problem.structure, spread, problem.limits.bounds)
        sds, support = spread.widths(search.ends), search.ends[:, problem.structure.size + places]
        most = (collapses > search.n_opening / 2) & (collapses > 2) & (support >= UNMEASURED).all(axis=1)
        if zeros_of(problem.structure):  # a state that cannot be returned to is easily left with one observation
            most &= heaps(problem, spread)[1]
        for g in np.flatnonzero(most | failed & (collapses > 0)).tolist():
            yield g, _collapsed(search, spread, g, int(collapses[g]))
        for g in np.flatnonzero(usable & ((sds <= bounds * (1 + 1e-9)) & (support >= UNMEASURED)).any(axis=1)).tolist():
            yield g, _rounded(search, spread, g)
        slopes = search.ends[:, spread.placement.places[spread.placement.columns > 0]]
        for g in np.flatnonzero(usable & (np.abs(slopes) > _STEEP).any(axis=1)).tolist():
            yield (
                g,
                f"{spread.placement.title} changes by orders of magnitude with a covariate. If that singles out a few "
                "observations, as a rare level does, the likelihood has no bound: leave the term out.",
            )
        fewest = np.where(charges_on(spread, problem, search.ends[:, None])[:, 0] > 0, support, np.inf).min(axis=1)
        regular = ((search.charges == 0) & np.isfinite(search.trials[..., OBJECTIVE])).any(axis=1)
        handful = (spread.n_coefficients + 2.5) * problem.data.mean_weights
        for g in np.flatnonzero(usable & (fewest < np.where(regular, handful, np.inf))).tolist():
            yield (
                g,
                f"A state is far narrower in {_subject(spread)} than the widest, on only {fewest[g]:.0f} "
                "observations, so its intervals are too short. Look at those observations, and try fewer states or "
                "another seed.",
            )


def _rounded(search: Search, spread: Spread, number: int) -> str:
    data, block = search.problem.data, spread.block
    step = (
        floor_and_step(data.marginals[block.title].only(np.array([number])))[1][0] * data.scales[number, block.column]
    )
    name = "scale" if spread.placement.parameter.name == "scale" else "standard deviation"
    other = "An Ordinal or Poisson"
    if block.response.angular:
        name, other = "width, 1 / √concentration,", "A Categorical"
    return (
        f"{block.title} is rounded to steps of {step:.3g}, and a state holds little but one value. Its {name} is kept "
        f"at half a step. {other} response may suit it better."
    )


def _subject(spread: Spread) -> str:
    return (
        f"some combination of {listed(each.title for each in spread.block.members)}"
        if spread.is_joint
        else spread.block.title
    )


def _collapsed(search: Search, spread: Spread, number: int, count: int) -> str:
    opening = (
        f"In {count} of {search.n_opening} starts, a state collapsed onto a single value of {_subject(spread)}, where "
        "the likelihood has no bound."
    )
    if spread.is_joint:
        return f"{opening} If one follows from the others, or all but does, leave it out. Else use fewer states."
    data, name, title = search.problem.data, spread.block.title, spread.placement.title
    (value,), (heaped,) = heaps(search.problem, spread, np.array([number]))
    mean, scale = data.means[number, spread.block.column], data.scales[number, spread.block.column]
    cause = f"Many values of {name} are exactly {scale * round(mean / scale + value, 12):.6g}. " if heaped else ""
    if spread.n_coefficients >= data.n_obs[number]:
        cause += f"Its {spread.n_coefficients:,} coefficients can fit every observation. "
    edge, linked = spread.items(np.array(scale / 10)), spread.placement.linked
    relation = ">=" if search.problem.structure.traits.widening[spread.places[0]] > 0 else "<="
    states = "[*]" * (not spread.block.response.tied)
    bound = (
        f"{title}.intercept[*] {relation} {edge:.2g}"
        if linked
        else f"{title}{states} {relation} {float(f'{edge:.1g}'):g}"
    )
    return (
        f"{opening} {cause}Check for outliers, floors and ceilings, use fewer states, or give a constraint such as "
        f"'{bound}'."
    )
