"""PenHMM, the penalised logit model's reference implementation. It takes no start, so it uses its own."""

from ..work import Run, Work
from . import rscript


def version() -> str:
    return rscript.version("PenHMM")


def supports(work: Work) -> bool:
    same_model = work.family == "logit" and work.stationary and bool(work.covariates)
    return same_model and work.balanced and work.task == "starts"


def prepare(work: Work) -> Run:
    return rscript.RRun("penhmm.R", work)
