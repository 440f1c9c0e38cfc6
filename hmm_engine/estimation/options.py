"""The options of a fit, checked once."""

import functools
import os
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

import numba

from hmm_kernels import structures as kernel

from ..checks import nonnegative, one_of, whole_number
from ..errors import ModelError, suggestion

MAX_STARTS = 1_000_000
_TOL = 1e-5  # about the distance still to go, in complete-data standard errors


@dataclass(frozen=True)
class Options:
    """See `HMM.fit`."""

    starts: int | None = None
    seed: int = 0
    method: str = "auto"
    equality: str = "exact"
    max_iter: int | None = None
    tol: float | None = None
    threads: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        one_of("method", self.method, ("auto", "em"))
        one_of("equality", self.equality, ("exact", "weighted", "search", "unweighted"))
        vars(self)["seed"] = whole_number("seed", self.seed, 0)
        for name, least, most in (("starts", 1, MAX_STARTS), ("max_iter", 0, 10**12), ("threads", 1, 4096)):
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = whole_number(name, value, least, most)
        if self.tol is not None:
            vars(self)["tol"] = nonnegative("tol", self.tol)

    @classmethod
    def of(cls, **given: Any) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in given.keys() - set(known):
            raise ModelError(f"There is no option {name!r} here.{suggestion(name, known)}")
        return cls(**given)

    @classmethod
    def for_refits(cls, equalities: Collection[str], **given: Any) -> "Options":
        """Refits treat ties as the fits did, whose ways are the `equalities`."""
        options = cls.of(**given)
        if "equality" in given and options.equality not in equalities:
            raise ModelError(f"Refits keep the fit's own way with ties. Give equality={options.equality!r} to fit.")
        return options

    @property
    def n_threads(self) -> int:
        """By default NUMBA_NUM_THREADS, which joblib sets for its workers, or else the cores this process may use."""
        if self.threads:
            return self.threads
        return numba.config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else _usable_cores()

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

    def for_kernel(self) -> kernel.Options:
        method = kernel.PLAIN_EM if self.method == "em" else kernel.ACCELERATED
        return kernel.Options(method, self.iteration_cap, self.tolerance)


@functools.cache
def _usable_cores() -> int:
    """Numba counts the cores of the host, even in a container that is allowed the time of only a few."""
    import loky

    return loky.cpu_count()
