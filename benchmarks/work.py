"""A piece of work, described in terms that belong to no one library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Basic = Literal[
    "categorical", "logit", "gaussian", "poisson"
]  # these have one column, and can be timed on a user's file
# "multinomial" is a level with covariates, "counts" a row of counts with a fixed sum, and "movement" a step and a turn.
Family = Literal[Basic, "gamma", "multinomial", "counts", "multivariate", "movement"]

# Each task is named for what a run does `count` of:
#   iterations  plain EM iterations from the first start
#   gradients   objectives and gradients, one at each start
#   starts      fits to convergence, one from each start
#   datasets    units, each fitted by itself from every start
Task = Literal["iterations", "gradients", "starts", "datasets"]

MAX_ITERATIONS = 20_000  # so that the tolerance, not a cap, stops a peer


@dataclass(frozen=True)
class Parameters:
    """A true model or a start. Effects of covariates on the transitions start at zero."""

    initial: np.ndarray
    transition: np.ndarray
    emission: np.ndarray  # states × symbols or columns, or else an intercept per state on the link's scale
    sd: np.ndarray = field(default_factory=lambda: np.empty(0))
    slopes: np.ndarray = field(default_factory=lambda: np.empty(0))
    shape: np.ndarray = field(default_factory=lambda: np.empty(0))
    concentration: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Work:
    """`frame` is sorted by `id` and `t`, has no gaps, and codes a discrete `y` from 0."""

    task: Task
    family: Family
    frame: pd.DataFrame
    starts: Sequence[Parameters]
    covariates: tuple[str, ...] = ()
    transition_covariate: str | None = None
    penalty: float = 0.0
    stationary: bool = False
    tolerance: float = 1e-8  # a peer's EM stops once an iteration gains less than this per observation

    @property
    def states(self) -> int:
        return len(self.starts[0].initial)

    @property
    def symbols(self) -> int:
        return self.starts[0].emission.shape[1]

    @property
    def columns(self) -> list[str]:
        """The responses: `y`, or `y0`, `y1` and so on."""
        return ["y"] if "y" in self.frame else [name for name in self.frame if name[0] == "y"]

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.frame.groupby("id").size().to_numpy()

    @property
    def balanced(self) -> bool:
        return bool(np.ptp(self.lengths) == 0)

    @property
    def plain(self) -> bool:
        """Whether this is the textbook model: no covariates, no penalty and a free initial distribution."""
        return not (self.covariates or self.transition_covariate or self.penalty or self.stationary)


class Outcome(NamedTuple):
    seconds: float
    objectives: np.ndarray  # one for each point, start or data set; after EM iterations, the last one


Run = Callable[[int], Outcome]
