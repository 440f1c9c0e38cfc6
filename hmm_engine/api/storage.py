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
from ..estimation.estimate import AnyFit, Counts, Loaded
from ..estimation.options import Options
from ..estimation.search import STATUS_NAMES
from ..estimation.starts import ORIGINS
from ..inference.covariance import Covariance, every_covariance
from ..inference.reported import reported_names
from ..io.documents import read_document, write_document
from ..model.chains.kinds import KINDS, Classes, Durations, Rates
from ..model.coding import Coding
from ..model.families import FAMILIES
from ..model.families.base import arguments_of
from ..model.formulas.design import Design, Learnt
from ..model.shrinkage import SHRINKAGES, Shrinkage
from ..model.spec import Arguments, Spec, spec_of
from ..model.structure import structure_of

FORMAT, VERSION = "fit", 2
_RESULTS = ("loglik", "objective", "status", "message", "iterations")
_KEPT = ("n_params", "n_params_adjusted", "fingerprint", "roles")


def describe(spec: Spec) -> dict[str, Any]:
    """A model without `allowed`, `classes` or `shrink` reads as before them, so a stored study knows its own."""
    families = [{"family": type(family).__name__, **arguments_of(family)} for family in spec.model.responses]
    arguments = {
        name: list(map(_with_kind, value)) if name == "shrink" else _with_kind(value)
        for name, value in spec.model.__getstate__().items()
        if name != "response" and (name, value) not in (("allowed", None), ("classes", 1), ("shrink", ()))
    }
    return {"response": families if isinstance(spec.model.response, tuple) else families[0]} | arguments


def _with_kind(value: Any) -> Any:
    return (
        {"kind": type(value).__name__, **dataclasses.asdict(value)}
        if isinstance(value, Rates | Durations | Classes | Shrinkage)
        else value
    )


def _of_kind(value: Any) -> Any:
    """The opposite of `_with_kind`."""
    return (KINDS | SHRINKAGES)[value.pop("kind")](**value) if isinstance(value, dict) else value


def save(estimate: AnyFit, path: str | os.PathLike[str]) -> None:
    for family in estimate.structure.spec.model.responses:
        if FAMILIES.get(type(family).__name__) is not type(family):
            raise ModelError(
                f"The family {type(family).__name__} is not listed in FAMILIES, so its fit could not be loaded."
            )
    structure = estimate.structure
    objectives, iterations, statuses, origins = estimate.trials.T
    content = {
        "model": describe(structure.spec),
        "coding": _stored(structure.coding),
        "params": dict(zip(structure.names, estimate.theta)),
        **{name: getattr(estimate, name) for name in (*_RESULTS, "initial", "transition", *_KEPT)},
        "relaxed": estimate.relaxed,
        "counts": estimate.counts._asdict(),
        "options": estimate.options.that_matter(),
        "starts": {
            "objective": objectives,
            "iterations": iterations.astype(int),
            "status": STATUS_NAMES[statuses.astype(int)],
            "origin": [ORIGINS[int(origin)] for origin in origins],
        },
        "covariance": {kind: found._asdict() for kind, found in every_covariance(estimate).items()},
    }
    write_document(path, FORMAT, VERSION, content)


def _stored(coding: Coding) -> dict[str, Any]:
    """`designs` has that of each response's first parameter, and `further` those of the others."""
    stored = dataclasses.asdict(coding)
    stored["classes"] = stored.pop("starts")
    return stored | {
        "designs": [own[0] for own in stored["designs"]],
        "further": [own[1:] for own in stored["designs"]],
    }


def read(path: str | os.PathLike[str], model_type: type[Arguments]) -> Loaded:
    document = read_document(path, FORMAT, VERSION)
    try:
        return _estimate(document, model_type)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {error}") from None


def _estimate(document: dict[str, Any], model_type: type[Arguments]) -> Loaded:
    def family(given: dict[str, Any]) -> Any:
        return FAMILIES[given.pop("family")](**given)

    response = document["model"].pop("response")
    response = list(map(family, response)) if isinstance(response, list) else family(response)
    arguments: dict[str, Any] = {
        name: list(map(_of_kind, value)) if name == "shrink" else _of_kind(value)
        for name, value in document["model"].items()
    }
    spec = spec_of(model_type(response, **arguments))
    if document["version"] == 1:
        spec = _from_version_1(document, spec)
    structure = structure_of(spec, _coding(spec, document["coding"]))
    starts, statuses = document["starts"], list(STATUS_NAMES)
    trials = [starts["objective"], starts["iterations"], list(map(statuses.index, starts["status"]))]
    trials.append(list(map(ORIGINS.index, starts.get("origin", [""] * len(trials[0])))))
    size, k, classes = len(reported_names(structure)), structure.k, [structure.n_classes] * (structure.n_classes > 1)
    covariances = {
        kind: Covariance(_array(found["values"], size), _array(found["matrix"], size, size), found["reasons"])
        for kind, found in document["covariance"].items()
    }
    return Loaded(
        structure=structure,
        theta=_array([document["params"][name] for name in structure.names], structure.size),
        average_initial=_array(document["initial"], *classes, k),
        average_transition=_array(document["transition"], *classes, k, k),
        trials=np.array(trials, float).T,
        options=Options(**document["options"]),
        counts=Counts(**document["counts"]),
        covariances=covariances,
        relaxed=bool(document.get("relaxed")),
        **{name: document[name] for name in (*_RESULTS, *_KEPT)},
    )


def _array(values: Any, *shape: int) -> np.ndarray:
    return np.array(values, float).reshape(shape)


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
    further = stored.get("further", [[]] * len(blank.designs))
    return Coding(
        tuple(map(tuple, stored["levels"])),
        tuple(
            tuple(design(*pair) for pair in zip(own, [first, *others], strict=True))
            for own, first, others in zip(blank.designs, stored["designs"], further, strict=True)
        ),
        design(blank.initial, stored["initial"]),
        design(blank.transition, stored["transition"]),
        tuple(map(tuple, stored["classes"])),
        tuple(stored["times"]),
        tuple(stored["known"]),
        _frozen(stored["step"]),
        tuple(stored["corrections"]),
        stored["format_1"],
        design(blank.membership, stored.get("membership")),
        tuple(map(tuple, stored.get("sets", ()))),
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
