"""Saved fits: JSON that holds the model, its coding and its results, and no row of the data.

A file is read back through the same constructors and checks as a model typed by hand, so it can run no code.
docs/reference.md describes the format.
"""

import dataclasses
import os
import re
from typing import Any

import numpy as np

from ..errors import DataError, ModelError
from ..estimation.estimate import Counts, Estimate
from ..estimation.options import Options
from ..estimation.search import STATUS_NAMES
from ..inference.covariance import Covariance, every_covariance
from ..inference.reported import reported_names
from ..io.documents import read_document, write_document
from ..model.coding import Coding
from ..model.families import FAMILIES
from ..model.formulas.design import Design, Learnt
from ..model.spec import Spec
from ..model.structure import structure_of

FORMAT, VERSION = "fit", 2
_RESULTS = ("loglik", "objective", "status", "message", "iterations")
_KEPT = ("n_params", "n_params_adjusted", "fingerprint", "roles")


def describe(spec: Spec) -> dict[str, Any]:
    families = [{"family": type(family).__name__, **family.arguments()} for family in spec.responses]
    return spec.__getstate__() | {"response": families if isinstance(spec.response, tuple) else families[0]}


def save(estimate: Estimate, path: str | os.PathLike[str]) -> None:
    for family in estimate.structure.spec.responses:
        if FAMILIES.get(type(family).__name__) is not type(family):
            raise ModelError(
                f"The family {type(family).__name__} is not listed in FAMILIES, so its fit could not be loaded."
            )
    structure = estimate.structure
    objectives, iterations, statuses = estimate.trials.T
    content = {
        "model": describe(structure.spec),
        "coding": dataclasses.asdict(structure.coding),
        "params": dict(zip(structure.names, estimate.theta)),
        **{name: getattr(estimate, name) for name in (*_RESULTS, "initial", "transition", *_KEPT)},
        "counts": estimate.counts._asdict(),
        "options": estimate.options.that_matter(),
        "starts": {
            "objective": objectives,
            "iterations": iterations.astype(int),
            "status": STATUS_NAMES[statuses.astype(int)],
        },
        "covariance": {kind: found._asdict() for kind, found in every_covariance(estimate).items()},
    }
    write_document(path, FORMAT, VERSION, content)


def read(path: str | os.PathLike[str], model_type: type[Spec]) -> Estimate:
    document = read_document(path, FORMAT, VERSION)
    try:
        return _estimate(document, model_type)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {error}") from None


def _estimate(document: dict[str, Any], model_type: type[Spec]) -> Estimate:
    def family(given: dict[str, Any]) -> Any:
        return FAMILIES[given.pop("family")](**given)

    response = document["model"].pop("response")
    spec = model_type(
        list(map(family, response)) if isinstance(response, list) else family(response), **document["model"]
    )
    if document["version"] == 1:
        spec = _from_version_1(document, spec)
    structure = structure_of(spec, _coding(spec, document["coding"]))
    starts, statuses = document["starts"], list(STATUS_NAMES)
    estimate = Estimate(
        structure,
        np.array([document["params"][name] for name in structure.names], float),
        **{name: document[name] for name in _RESULTS},
        trials=np.array(
            [starts["objective"], starts["iterations"], list(map(statuses.index, starts["status"]))], float
        ).T,
        options=Options(**document["options"]),
        counts=Counts(**document["counts"]),
        panel=None,
    )
    size, k = len(reported_names(structure)), structure.k
    for kind, found in document["covariance"].items():
        values, matrix = (
            np.array(found["values"], float).reshape(size),
            np.array(found["matrix"], float).reshape(size, size),
        )
        estimate.covariances[kind] = Covariance(values, matrix, found["reasons"])
    vars(estimate).update(
        initial=np.array(document["initial"], float).reshape(k),
        transition=np.array(document["transition"], float).reshape(k, k),
        **{name: document[name] for name in _KEPT},
    )
    return estimate


def _from_version_1(document: dict[str, Any], spec: Spec) -> Spec:
    """Adds what the document lacks, and returns the model as it is written now: its start's formula had no lag."""
    removed = "".join(f" - lag(`{spec.responses[number].column}`)" for number in spec.corrected)
    spec = spec.replace(initial=spec.initial + re.sub(r"`([^\W\d]\w*)`", r"\1", removed))
    document["coding"] |= {"corrections": (), "format_1": True}
    document["roles"]["step"] = document["coding"]["step"]  # so that data which were read then are read now
    document["n_params"] = structure_of(spec, _coding(spec, document["coding"])).feasible.dimension
    return spec


def _coding(spec: Spec, stored: dict[str, Any]) -> Coding:
    """The formulas are the model's own. The file adds only what they learnt."""

    def design(blank: Design | None, given: Any) -> Any:
        if blank is None:
            return None
        learnt = tuple(Learnt(tuple(levels), *rest) for levels, *rest in given["learnt"])
        return dataclasses.replace(blank, learnt=learnt)

    blank = Coding.blank(spec)
    return Coding(
        tuple(map(tuple, stored["levels"])),
        tuple(design(*pair) for pair in zip(blank.designs, stored["designs"], strict=True)),
        design(blank.initial, stored["initial"]),
        design(blank.transition, stored["transition"]),
        tuple(map(tuple, stored["classes"])),
        tuple(stored["times"]),
        tuple(stored["known"]),
        _frozen(stored["step"]),
        tuple(stored["corrections"]),
        stored["format_1"],
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
