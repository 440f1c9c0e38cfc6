"""Results as they are made and stored: by column, for the replicates on which one estimator has the same parameters."""

from collections.abc import Mapping
from typing import Any

from ..prediction.valued import ValuedModel

# Besides "estimator", and "parameter", "truth" and "estimated" for each parameter, it holds what it has of these.
Runs = dict[str, Any]
SHARED = ("states", "classes", "penalty", "strength", "release")  # one value for all
BY_FIT = ("replicate", "status", "message", "seconds", "iterations", "loglik")  # (fits)
BY_FIT_AND_PARAMETER = ("estimate", "se", "lower", "upper")  # (fits, parameters)


def failed_runs(messages: Mapping[int, str], truth: ValuedModel) -> Runs:
    return {
        "parameter": truth.structure.names,
        "truth": truth.theta,
        "replicate": list(messages),
        "status": ["failed"] * len(messages),
        "message": list(messages.values()),
    }


def from_one_run(run: dict[str, Any]) -> Runs:
    """From the record of one fit, as a chunk of version 1 has it."""
    return {name: [value] if name in (*BY_FIT, *BY_FIT_AND_PARAMETER) else value for name, value in run.items()}
