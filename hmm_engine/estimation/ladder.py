"""The strengths to try, where the user gives none. docs/shrinkage.md has the rules."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..engine.codes import OBJECTIVE
from ..engine.problem import Problem
from ..errors import ModelError
from ..model.shrinkage import Lasso, Ridge
from ..model.shrunk import shrunk_of, without
from ..model.spec import Spec
from ..model.spreads import spreads_of
from .neighbours import run_grid
from .options import Options
from .outcomes import Outcomes, Solved
from .reading import Reading
from .search import SAME_MAXIMUM, Search, solve
from .starts import WEAKER, as_start

STEPS = 20
_SLIGHT = 0.25  # a lasso of so many standard deviations of a slope's score drops next to nothing
_DIGITS = 4
_UNLIKE = 10  # times
_TOO_MANY = 0.7  # coefficients for each observation


def ladder(specs: Sequence[Spec], reading: Reading, options: Options) -> Array:
    """Descending, for one data set and all the models of a grid."""
    problems = [reading.problem.under(spec) for spec in specs]
    problems = [each for each in problems if shrunk_of(each.structure).open.any()]
    if not problems:
        raise ModelError(f"{specs[0].open_terms[0]!r} has no free coefficient to act on in any of these models.")
    _refuse_unlike_units(problems[-1])
    _refuse_endless_likelihood(problems[-1])
    nulls = [Search(_without_open_terms(problem), options) for problem in problems]
    run_grid(nulls)
    ends = [_ends(problem, null, options) for problem, null in zip(problems, nulls) if null.usable[0]]
    if not ends:
        raise Solved(reading.under(nulls[0].problem.structure.spec), Outcomes.of(nulls[0])).failures().popitem()[1]
    top, bottom = max(top for top, _ in ends), min(bottom for _, bottom in ends)
    return np.array([_rounded_up(each) for each in np.geomspace(top, bottom, STEPS)])


def _refuse_unlike_units(problem: Problem) -> None:
    """A measurement's slopes are in its unit, so one strength may be nothing to some terms and crush the others."""
    structure, shrunk, charges = problem.structure, shrunk_of(problem.structure), {}
    units = problem.data.scales[0, structure.traits.of]
    beside_lasso = any(isinstance(term, Lasso) for term in structure.spec.open_terms)
    for places, term in [*shrunk.groups, *shrunk.ridges]:
        if term.strength is None:
            power = 2 if beside_lasso and isinstance(term, Ridge) else 1
            charges.update({(place, type(term).__name__.lower()): units[place] ** power for place in places})
    if max(charges.values()) > _UNLIKE * min(charges.values()):
        heavy, kind = max(charges, key=charges.__getitem__)
        light, other = min(charges, key=charges.__getitem__)
        far = max(heavy, light, key=lambda place: abs(math.log(units[place])))
        title = next(block.title for block in structure.blocks if block.offset <= far < block.span.stop)
        raise ModelError(
            f"One strength cannot suit both the {kind} on {structure.names[heavy]} and the {other} on "
            f"{structure.names[light]}, because the slopes of {title} are in its own units. Divide {title} by its "
            f"standard deviation, {units[far]:.3g}, or give one of the terms a strength."
        )


def _refuse_endless_likelihood(problem: Problem) -> None:
    """Down the path, slopes that can pass through the observations take a free spread to 0."""
    structure, feasible = problem.structure, problem.structure.feasible
    for spread in (each for each in spreads_of(structure) if not each.is_joint):
        count, seen = spread.n_coefficients, len(problem.data.values(spread.block.column, 0))
        bounded = (feasible.touched | feasible.fixed)[spread.places].any()
        if count > _TOO_MANY * seen and shrunk_of(structure).open[spread.located].any() and not bounded:
            name = structure.names[spread.places[0]].replace("[0]", "[*]")
            raise ModelError(
                f"{spread.block.title} has {count:,} coefficients for {seen:,} observations. They can fit a training "
                "set exactly, and then the likelihood has no bound at any strength. Fix the noise at a plausible "
                f"value, as in constraints=['{name} = 1']."
            )


def _without_open_terms(problem: Problem) -> Problem:
    """And with their coefficients at 0."""
    structure = problem.structure
    try:
        return problem.under(without(structure, shrunk_of(structure).open, structure.spec.open_terms))
    except ModelError:
        raise ModelError(
            f"The constraints keep some coefficient of {structure.spec.open_terms[0]!r} from 0, so the path has no "
            "first strength. Give strengths= as numbers."
        ) from None


def _at(problem: Problem, strength: float) -> Problem:
    return Problem(problem.structure, problem.data.at(np.array([strength])))


def _ends(problem: Problem, null: Search, options: Options) -> tuple[float, float]:
    """The strongest and the weakest for one model, from the scores and the information where all are 0."""
    structure, shrunk, point = problem.structure, shrunk_of(problem.structure), null.ends[:, : problem.structure.size]
    free = _at(problem, 0.0)
    per_item, per_slope = (problem.data.scales[0, each] for each in (structure.traits.of, structure.traits.per))
    steps = problem.scaling.steps_to_search(np.diag(1 / per_slope)[None])[0]  # of 1 in each b, the others held
    scores, information = steps @ free.curvature(point)[0][0], free.information(point)[0] / per_item**2
    groups = [places for places, term in shrunk.groups if term.strength is None]
    if not groups:  # a ridge leaves a slope about information / (information + 2 strength) of itself
        top = 10 * max(information[shrunk.open].max(), 1e-100)
        return top, 1e-5 * top
    top = max(1e-100, *(np.sqrt(np.mean(scores[places] ** 2)) for places in groups))
    noise = np.sqrt(np.median(information[np.concatenate(groups)]))
    return _beyond_other_maxima(problem, null, top, options), np.clip(_SLIGHT * noise, 1e-4 * top, 1e-2 * top)


def _beyond_other_maxima(problem: Problem, null: Search, strength: float, options: Options) -> float:
    """0 is a maximum from this strength on, but one with slopes may be higher, as when they shrink a variance.

    Each time that one is, the strength rises to where the two would tie (Dinkelbach's method).
    """
    options = Options(threads=options.threads)
    found = solve(_at(problem, strength / WEAKER), options, as_start(problem, null.estimates()[0]))
    for _ in range(20):
        if found.usable[0]:
            found = solve(_at(problem, strength), options, as_start(problem, found.estimates()[0]))
        if not (found.usable[0] and found.merits[0] > null.merits[0] + SAME_MAXIMUM):
            break
        charged = _at(problem, 0.0).evaluate(found.ends[:, None, : problem.structure.size])[0][0, 0]
        charged -= found.best[0, OBJECTIVE]
        if charged < SAME_MAXIMUM:  # it is only a better fit without slopes
            break
        strength *= 1 + (found.merits[0] - null.merits[0]) / charged
    return strength


def _rounded_up(value: float) -> float:
    """To digits that can be typed, and clear of the error in the fit that it came from."""
    exponent = math.floor(math.log10(value)) + 1 - _DIGITS
    return float(f"{math.ceil(1.00002 * value / 10.0**exponent)}e{exponent}")
