"""Covariances and standard errors: of one fit's reported quantities, or of the parameters of many."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..checks import one_of
from ..errors import ModelError
from ..estimation.estimate import AnyFit, Fitted, with_data
from ..estimation.information import KINDS, MAX_SIZE, Information, groups_of
from ..estimation.outcomes import Solved
from ..model.shrunk import shrunk_of
from .reported import derived

TOO_LARGE = f"Standard errors are computed for up to {MAX_SIZE:,} parameters."


class Covariance(NamedTuple):
    """Over the reported quantities. Those with a reason have no standard error, and are NaN in the matrix."""

    values: Array
    matrix: Array
    reasons: list[str]  # of `information.REASONS`, or "lasso"

    @property
    def se(self) -> Array:
        return _errors(self.matrix)


def _errors(matrices: Array) -> Array:
    return np.sqrt(np.einsum("...ii->...i", matrices).clip(0))  # a sandwich of 0 can round to less


def _information(fitted: Fitted) -> Information:
    separated, further = np.array([fitted.status == "separated"]), functools.partial(derived, fitted)
    threads = fitted.options.n_threads
    return Information(
        fitted.problem,
        fitted.theta[None],
        separated,
        threads,
        further if fitted.structure.with_support_points else None,
    )


def _of_kind(information: Information, kind: str) -> Covariance:
    """What a lasso acts on has a mass at 0 and a bias, which no standard error describes."""
    (matrix,), (reasons,) = information.covariances(kind)
    shrunk = np.flatnonzero(shrunk_of(information.structure).by_lasso)
    matrix[shrunk] = matrix[:, shrunk] = np.nan
    reasons[shrunk[reasons[shrunk] != "unidentified"]] = "lasso"
    return Covariance(information.values[0], matrix, reasons.tolist())


def covariance(estimate: AnyFit, kind: str = "observed") -> Covariance:
    if one_of("The kind of covariance", kind, KINDS) not in estimate.covariances:
        if estimate.structure.size > MAX_SIZE:
            raise ModelError(TOO_LARGE)
        estimate.covariances[kind] = _of_kind(_information(with_data(estimate)), kind)
    return estimate.covariances[kind]


def every_covariance(estimate: AnyFit) -> dict[str, Covariance]:
    """The kinds that the fit has. They share the observed information, which is most of the work."""
    lacking = [kind for kind in KINDS if kind not in estimate.covariances]
    if lacking and isinstance(estimate, Fitted) and estimate.structure.size <= MAX_SIZE:
        information = _information(estimate)
        for kind in lacking:
            with contextlib.suppress(ModelError):  # the sandwich of too few units
                estimate.covariances[kind] = _of_kind(information, kind)
    return {kind: estimate.covariances[kind] for kind in KINDS if kind in estimate.covariances}


def unidentified(estimate: AnyFit) -> list[str]:
    """Such as the chain, once two states respond alike. A coefficient at infinity is flat for another reason."""
    if estimate.status == "separated" or estimate.structure.size > MAX_SIZE:
        return []
    reasons = zip(estimate.structure.names, covariance(estimate).reasons)
    return [name for name, reason in reasons if reason == "unidentified"]


def standard_errors(solved: Solved, kind: str, threads: int) -> Array:
    """(data sets, size), NaN where there is none."""
    theta, separated = solved.outcomes.theta, solved.outcomes.status == "separated"
    errors = np.full(theta.shape, np.nan)
    if solved.structure.size <= MAX_SIZE:
        for own in groups_of(*theta.shape):
            information = Information(solved.reading.problem.only(own), theta[own], separated[own], threads)
            errors[own] = _errors(information.covariances(kind)[0])
    return errors
