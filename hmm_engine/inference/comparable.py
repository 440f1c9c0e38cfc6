"""Whether the likelihoods of several fits are of the same thing."""

from collections.abc import Sequence

import numpy as np

from ..checks import listed
from ..engine.codes import TINY
from ..errors import ModelError
from ..estimation.estimate import AnyFit


def refuse_incomparable(estimates: Sequence[AnyFit]) -> None:
    if len({len(estimate.structure.spec.exact) for estimate in estimates}) > 1:
        raise ModelError(
            "The fits differ in their exact states. One gives an entry a density and another a probability, so their "
            "likelihoods cannot be compared."
        )
    if len({estimate.fingerprint for estimate in estimates}) > 1:
        counts = ", ".join(f"{estimate.counts.n_obs:,}" for estimate in estimates)
        raise ModelError(
            f"The fits score different observations (n_obs {counts}), so their likelihoods cannot be compared. "
            + (
                _testing_a_lag(estimates)
                or "Fit them to the same data, with the same weights and known states; mind that a missing covariate "
                "leaves occasions out."
            )
        )
    one_start = all(estimate.counts.n_units == 1 and estimate.counts.conditioned <= 1 for estimate in estimates)
    if not one_start and (advice := _testing_a_lag(estimates)):
        raise ModelError(
            "The fits condition on different responses. Those say something of the states, so a fit that has them "
            f"wins even where the lag has no effect. {advice}"
        )
    measured = list(map(_with_a_density, estimates))
    if differing := {name for name, _ in set.union(*measured) - set.intersection(*measured)}:
        raise ModelError(
            f"One fit gives values of {listed(sorted(differing))} a density and another a probability, so their "
            "likelihoods cannot be compared. Judge each by assess(), or compare their predictions."
        )


def _with_a_density(estimate: AnyFit) -> set[tuple[str, bool]]:
    """Those responses, each with whether it has zeros that get a probability all the same."""
    found = set()
    for block in (each for each in estimate.structure.responses if not each.response.has_mass):
        last = block.placements[-1]
        masses = estimate.theta[last.intercepts] if block.response.inflated else np.zeros(1)
        found.add((block.title, bool(block.response.inflated and (masses > last.as_items(np.array(TINY))).any())))
    return found


def _conditioned_on(estimate: AnyFit) -> set[tuple[str, int]]:
    """Each response with its own lag, and how far back."""
    spec = estimate.structure.spec
    return {(each.response.column, each.back) for each in spec.conditions if estimate.counts.conditioned}


def _testing_a_lag(estimates: Sequence[AnyFit]) -> str:
    """The advice, if some fits condition on a value of a response and others do not."""
    shared = set.intersection(*map(_conditioned_on, estimates))
    names = [
        name
        for estimate in estimates
        for column, back in sorted(_conditioned_on(estimate) - shared)
        for block in estimate.structure.responses
        if block.title == column
        for name in block.names
        if column in (lag := name.partition("lag(")[2]) and (back == 1 or f", {back})" in lag)
    ]
    if not names:
        return ""
    constraints = [f"{name} = 0" for name in dict.fromkeys(names)]
    return f"To test a lag, keep it in both models, on the same data, and give one constraints={constraints}."
