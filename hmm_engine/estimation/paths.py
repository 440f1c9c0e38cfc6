"""Fits along a path of strengths. A few are searched afresh, and the others start from their neighbours.

Each strength of each data set is a data set of one search, so a step along all the paths is one batch.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.datasets import DataSets
from ..engine.problem import Problem
from ..model.spec import Spec
from ..model.structure import Structure
from .estimate import Fitted, fitted_by
from .labelling import Labels
from .neighbours import run_grid
from .options import Options
from .progress import Progress
from .reading import Reading
from .search import SAME_MAXIMUM, Search, run
from .starts import Proposal, drawn_in


def anchors(steps: int) -> Indices:
    """The places that are searched afresh: the strongest, and one at which the covariates have their say."""
    return np.unique([0, 2 * steps // 3])


def along(
    structures: Sequence[Structure], data: DataSets, strengths: Array | None, options: Options, progress: Progress
) -> list[Search]:
    """Finished searches of a grid, on each data set at every one of some descending strengths in turn, if any."""
    searches = _opened(structures, data, strengths, options, progress)
    if strengths is not None:
        _walk(searches, len(strengths), progress)
    return searches


def _opened(
    structures: Sequence[Structure], data: DataSets, strengths: Array | None, options: Options, progress: Progress
) -> list[Search]:
    opened = None
    if strengths is not None:
        opened = (len(strengths) * np.arange(data.count)[:, None] + anchors(len(strengths))).ravel()
        data = data.at(strengths)
    searches = [Search(Problem(structure, data), options, opened=opened) for structure in structures]
    run_grid(searches, progress)
    return searches


def _walk(searches: Sequence[Search], steps: int, progress: Progress) -> None:
    """Down the path, and then to and fro for as long as a fit gains. A higher maximum may appear at any strength."""
    place = np.arange(searches[0].problem.data.count) % steps
    told = np.full((len(searches), 2, len(place)), -np.inf)  # the merit that each last handed down, and up

    def hand_on(sources: Mask, shift: int, stage: int) -> bool:
        """Returns whether any had news."""
        sources, any_news = sources & (place + shift >= 0) & (place + shift < steps), False
        for search, own in zip(searches, told[:, int(shift < 0)]):
            if len(news := np.flatnonzero(sources & search.usable & (search.merits > own + SAME_MAXIMUM))):
                own[news], any_news = search.merits[news], True
                search.offer(_handed(search, news, news + shift), stage)
        run(searches, progress, near=True)
        return any_news

    first = anchors(steps)
    since = place - first[first.searchsorted(place, "right") - 1]
    for stage in range(since.max() + 1):
        hand_on(since == stage, 1, stage)
    for stage in range(steps, 4 * steps):  # searches that max_iter cuts short could go on gaining for ever
        if not any([hand_on(place >= 0, shift, stage) for shift in (-1, 1)]):  # noqa: C419
            break


def _handed(search: Search, sources: Indices, targets: Indices) -> Proposal:
    structure = search.problem.structure
    return Proposal.of("other strength", targets, drawn_in(structure, search.ends[sources, None, : structure.size]))


def fit_on_path(
    spec: Spec, reading: Reading, strengths: Array, chosen: int, options: Options, thorough: Options
) -> tuple[Fitted, Array]:
    """The `thorough` fit of a reading at the chosen strength, and θ (strengths, size) under its labels, or NaN.

    The fit and the path start each other, so the two agree.
    """
    problem, here = reading.problem, np.zeros(1, np.int64)
    with Progress(options.progress) as progress:
        run([best := Search(problem, thorough)], progress)
        (path,) = _opened([problem.under(spec).structure], problem.data, strengths, options, progress)
        if best.usable[0]:
            path.offer(_handed(best, here, here + chosen), 0)
            run([path], progress)
        _walk([path], len(strengths), progress)
        if path.usable[chosen] and not path.merits[chosen] < best.merits[0] + SAME_MAXIMUM:
            best.offer(_handed(path, here + chosen, here), 1)
            run([best], progress)
    fitted, thetas = fitted_by(best, reading), path.estimates()
    thetas[path.usable] = Labels(problem, fitted.theta).matched(thetas[path.usable])
    thetas[chosen] = fitted.theta
    return fitted, thetas
