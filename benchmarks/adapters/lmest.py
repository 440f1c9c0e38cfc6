"""LMest's basic model, with transitions constant in time."""

from ..work import Run, Work
from . import rscript

LONGEST = 300  # its recursions are not scaled, so longer sequences underflow


def version() -> str:
    return rscript.version("LMest")


def supports(work: Work) -> bool:
    short_panel = work.balanced and 2 < work.lengths[0] <= LONGEST
    return work.plain and short_panel and work.family == "categorical" and work.task in ("iterations", "starts")


def prepare(work: Work) -> Run:
    return rscript.RRun("lmest.R", work)
