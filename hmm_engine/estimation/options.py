"""The options of a fit, checked once."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypedDict

import numpy as np

from ..checks import nonnegative, one_of, whole_number
from ..engine.codes import ACCELERATED, PLAIN_EM
from ..engine.threads import default_threads
from ..errors import ModelError, suggestion

MAX_STARTS = 1_000_000
_TOL = 1e-5  # about the distance still to go, in complete-data standard errors

Method = Literal["auto", "em"]
Equality = Literal["exact", "weighted", "search", "unweighted"]


class SearchOptions(TypedDict, total=False):
    """The options of `HMM.fit` but `starts`, for the calls that hand them on."""

    seed: int
    method: Method
    equality: Equality
    max_iter: int | None
    tol: float | None
    threads: int | None
    progress: bool | None


class FitOptions(SearchOptions, total=False):
    starts: int | None


@dataclass(frozen=True)
class Options:
    """See `HMM.fit`."""

    starts: int | None = None
    seed: int = 0
    method: Method = "auto"
    equality: Equality = "exact"
    max_iter: int | None = None
    tol: float | None = None
    threads: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        one_of("method", self.method, ("auto", "em"))
        one_of("equality", self.equality, ("exact", "weighted", "search", "unweighted"))
        if not isinstance(self.progress, bool | np.bool_ | None) and self.progress not in (0, 1):
            raise ModelError(f"progress is True, False or None, not {self.progress!r}.")
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0))
        for name, least, most in (("starts", 1, MAX_STARTS), ("max_iter", 0, 10**12), ("threads", 1, 4096)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name), least, most))
        if self.tol is not None:
            object.__setattr__(self, "tol", nonnegative("tol", self.tol))

    @classmethod
    def of(cls, **given: Any) -> Self:
        known = [field.name for field in fields(cls)]
        for name in given.keys() - set(known):
            raise ModelError(f"There is no option {name!r} here.{suggestion(name, known)}")
        return cls(**given)

    @classmethod
    def for_refits(cls, equalities: Collection[str], **given: Any) -> Self:
        """Refits treat ties as the fits did, whose ways are the `equalities`."""
        options = cls.of(**given)
        if "equality" in given and options.equality not in equalities:
            raise ModelError(f"Refits keep the fit's own way with ties. Give equality={options.equality!r} to fit.")
        return options

    @property
    def n_threads(self) -> int:
        return self.threads or default_threads()

    def for_any_thread(self) -> Self:
        """With the caller's number of threads written in, since `numba.set_num_threads` binds that thread alone."""
        return replace(self, threads=self.n_threads)

    @property
    def method_code(self) -> int:
        return PLAIN_EM if self.method == "em" else ACCELERATED

    @property
    def iteration_cap(self) -> int:
        default = 5_000 if self.method == "auto" and self.equality == "exact" else 50_000
        return default if self.max_iter is None else self.max_iter

    @property
    def tolerance(self) -> float:
        return _TOL if self.tol is None else self.tol

    def that_matter(self) -> dict[str, Any]:
        """Those that the result depends on."""
        return {name: value for name, value in vars(self).items() if name not in ("threads", "progress")}
