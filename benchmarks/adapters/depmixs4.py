"""depmixS4's EM."""

from ..work import Run, Work
from . import rscript


def version() -> str:
    return rscript.version("depmixS4")


FAMILIES = ("categorical", "gaussian", "poisson")


def supports(work: Work) -> bool:
    # Its slopes always differ by state, so a response with covariates would be another model.
    same_model = not (work.covariates or work.penalty or work.stationary) and work.family in FAMILIES
    return same_model and work.task in ("iterations", "starts")


def prepare(work: Work) -> Run:
    return rscript.RRun("depmixs4.R", work)
