"""Times the contenders in turn on one piece of work, and judges the result."""

from dataclasses import dataclass, field
from statistics import median

import numpy as np

from . import adapters
from .adapters import OURS
from .rows import Row
from .work import Run, Work

BASE_ITERATIONS = 3  # log-likelihoods are compared after this many; only further ones are timed
MOST_ITERATIONS = 200
OUT_OF_REACH = 4  # a peer this many times slower than the fastest is not timed again


@dataclass
class Contender:
    """Times are seconds per item: a start, a data set, or an observation in one pass."""

    name: str
    run: Run
    work: Work
    count: int = 1
    times: list[float] = field(default_factory=list)
    objectives: np.ndarray = field(default_factory=lambda: np.empty(0))

    def measure(self) -> float:
        """Records one time, and returns the seconds spent on the timed items."""
        if self.work.task == "iterations":
            setup, self.objectives = self.run(BASE_ITERATIONS)
            seconds = self.run(BASE_ITERATIONS + self.count).seconds - setup
        else:
            seconds, self.objectives = self.run(self.count)
        passes = self.work.task in ("iterations", "gradients")
        self.times.append(seconds / self.count / (len(self.work.frame) if passes else 1))
        return seconds

    def calibrate(self, budget: float) -> None:
        """Warms up, and settles on as many items as fit in `budget` seconds. We always do all the work."""
        if self.work.task == "iterations":
            self.run(1)
            each = self.run(BASE_ITERATIONS).seconds / BASE_ITERATIONS
            self.count = int(np.clip(budget / each, BASE_ITERATIONS, MOST_ITERATIONS))
        elif self.name == OURS or self.work.task == "gradients":
            self.count = items(self.work)
            self.run(self.count)
        elif self.measure() < 3 * budget:  # a longer run stands as the first time: warm-up is negligible in it
            # Starts differ widely in cost, so the count grows in steps rather than from the first alone.
            while (seconds := self.measure()) < budget / 2 and self.count < items(self.work):
                self.count = min(items(self.work), 8 * self.count, int(self.count * budget / seconds))
            self.times.clear()


@dataclass(frozen=True)
class Timing:
    contender: str
    times: list[float]
    done: str
    objective: float
    lead: float = 0.0  # our objective less this one
    counts: bool = True
    note: str = ""

    @property
    def seconds(self) -> float:
        return median(self.times)


@dataclass(frozen=True)
class Comparison:
    row: Row
    unit: str
    ours: Timing
    peers: list[Timing]

    @property
    def fastest(self) -> Timing | None:
        finished = [peer for peer in self.peers if np.isfinite(peer.objective)]
        return min(finished, key=lambda peer: peer.seconds, default=None)

    def ratio(self, peer: Timing) -> float:
        return peer.seconds / self.ours.seconds

    @property
    def verdict(self) -> str:
        if not self.fastest:
            return "no peer"
        if ahead := [peer.contender for peer in self.peers if not peer.counts]:
            return f"does not count: our objective is below that of {', '.join(ahead)}"
        if self.row.target is None:
            return ""
        return "met" if self.ratio(self.fastest) >= self.row.target else "not met"


def items(work: Work) -> int:
    return len(work.lengths) if work.task == "datasets" else len(work.starts)


def at_least(ours: np.ndarray | float, theirs: np.ndarray | float) -> np.ndarray:
    return ours >= theirs - (1e-5 + 1e-9 * np.abs(theirs))


def judge(contender: Contender, ours: Contender) -> Timing:
    work, note = contender.work, ""
    if work.task == "starts":
        own, theirs = np.fmax.reduce(ours.objectives), np.fmax.reduce(contender.objectives)
    else:
        shared = ours.objectives[: len(contender.objectives)]
        own, theirs = shared.mean(), contender.objectives.mean()
        if lower := np.sum(~at_least(shared, contender.objectives)):
            note = f"ours is lower on {lower} of {len(shared)}"
    done = f"{contender.count:,}" if work.task == "iterations" else f"{contender.count:,} of {items(work):,}"
    counts = bool(at_least(own, theirs) or not np.isfinite(theirs))  # a peer that failed is not ahead
    return Timing(contender.name, contender.times, f"{done} {work.task}", theirs, own - theirs, counts, note)


def compare(row: Row, installed: list[str], repeats: int, budget: float) -> Comparison:
    work = row.work()
    names = [OURS, *(name for name in row.peers if name in installed and adapters.load(name).supports(work))]
    ours, *peers = contenders = [Contender(name, adapters.load(name).prepare(work), work) for name in names]
    for contender in contenders:
        contender.calibrate(budget)

    # Taking turns spreads any drift in the machine's speed over everyone.
    for turn in range(repeats):
        best = min((median(peer.times) for peer in peers if peer.times), default=np.inf)
        for contender in contenders:
            out_of_reach = contender is not ours and min(contender.times, default=0) > OUT_OF_REACH * best
            if len(contender.times) <= turn and not out_of_reach:
                contender.measure()

    unit = {"starts": "start", "datasets": "data set"}.get(work.task, "observation")
    return Comparison(row, unit, judge(ours, ours), [judge(peer, ours) for peer in peers])
