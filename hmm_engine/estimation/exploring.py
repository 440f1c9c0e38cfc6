"""The default search: random starts, and then rounds of moves from the maxima so far. docs/methods.md describes it.

A move is first climbed roughly, at half the cost. Only the best of a round are carried on, and count as starts.
Effort is counted in iterations and never in seconds, so that a result depends on nothing but the data and the seed.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine.codes import COLLAPSED, IMPOSSIBLE, ITERATIONS, MAX_ITER, OBJECTIVE, STATUS
from ..engine.problem import Jobs, Problem, run_jobs
from ..model.blocks.base import ROUND
from ..model.labels import interchangeable
from ..model.shrunk import shrunk_of
from ..model.spreads import spreads_of
from ..model.states import States
from ..model.structure import Structure
from .moves import TRIES, Mover, logits_of
from .options import Options
from .spreads import charges_of, mark_collapses, with_support
from .starts import ORIGINS, WEAKER, Proposal, drawn_in, drawn_starts
from .suiting import can_be_suited, from_stretches, with_a_fast_state, zeros_of

_MOVES = {
    "split": 5,
    "birth": 3,
    "graft": 3,
    "shake": 4,
    "steepen": 6,
    "stretch": 6,
    "swap": 3,
    "random": 1,
}  # a round, from k = 4
_FREE_FITS, _STRETCHES, _FAST = 12, 4, 3  # of the opening starts
_SPARE = 1 + _STRETCHES + _FAST  # the place of one that is none of those
_ROUGH_TOLERANCE, _ROUGH_ITERATIONS = 0.1, 150
_KEPT, _CARRIED_ON = 4, 2

# Differences in the objective.
_SLIGHT = 0.005  # between maxima that are known exactly
_DISTINCT = 0.05  # between maxima that are known roughly
_PROMISING = 1.0  # from the best, for a move to be carried on
_NOVEL = 0.7  # from every maximum that is kept, for the next round to set out from there
_RIVAL = 2.0  # from the best, for another maximum to put it in doubt
_CLOSE = 5.0  # from the best, for a new maximum to keep the search going
_MUCH = 1.0  # from the best of the opening starts, for the search to count as unsettled

# Shares of the opening starts that reach their best maximum.
_AGREEING = 0.4  # or it is in doubt
_ATTESTING = 0.15  # or the problem is hard

_BUDGET = 200  # for the moves, in the iterations of so many opening starts
_EARLY = 2  # rounds
_FEW_SURVIVORS, _MOST_PLAIN = 5, 200  # starts


class Round(NamedTuple):
    starts: Array  # (data sets, moves, size)
    drawn: Array  # random starts, for the moves that fail
    counts: list[dict[str, int]]  # of the moves in turn, by origin


class Exploration:
    """For each data set: its best few maxima, how long it has gone without a better one, and what it may yet spend."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self._problem, self._options, count, k = problem, options, problem.data.count, problem.structure.n_hidden
        self._merits = np.full((count, _KEPT), -np.inf)
        self._ends = np.tile(problem.structure.domain.centre, (count, _KEPT, 1))
        self._latest = self._ends[:, :2].copy()  # where the last round found something new, if lower
        self._at_first = np.zeros(count)  # the best merit of the opening starts
        self._confirmed = np.full(count, -np.inf)  # and of all that ran to the end: a rough one may yet collapse
        self._doubtful, self._hard = np.zeros(count, bool), np.zeros(count, bool)
        self._patience = min(4 * (k - 1), 10)  # quiet rounds, for a hard problem
        self._rounds = np.zeros(count, np.int64)
        self._idle = np.zeros(count, np.int64)  # rounds without a better maximum
        self._quiet = np.zeros(count)  # rounds without a new one that is close to the best
        self._left = np.zeros(count)  # iterations
        self._barren = np.zeros(0, np.int64)  # the data sets whose opening starts left little to move from
        self._stage, self._round = 0, 0
        self.seconds = np.zeros(count)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._options.seed, spawn_key=(self._stage, self._round)))

    def opening(self, chosen: Indices) -> Proposal:
        """Random starts. Some give way to starts that suit the model's zeros, or that were first climbed roughly."""
        problem, structure, seed = self._problem, self._problem.structure, self._options.seed
        _, starts, origins = Proposal.of("random", chosen, drawn_starts(problem, seed, 0, ROUND, chosen))
        zeros = zeros_of(structure)
        if zeros and zeros.ranks is not None:
            own = slice(1, 1 + _STRETCHES)
            starts[:, own] = from_stretches(problem, chosen, starts[:, own], zeros.ranks, self._rng())
            origins[:, own] = ORIGINS.index("stretches")
        if can_be_suited(structure) or structure.stays:
            steps = "constant" if structure.stays else structure.spec.transition
            free = problem.under(structure.spec.replace(allowed=None, constraints=(), transition=steps))
            ends, _ = self._roughly(free, chosen, drawn_starts(free, seed, 0, _FREE_FITS, chosen))
            states = States.of(free.structure, drawn_in(free.structure, ends))
            starts[:, -_FREE_FITS:] = Mover(problem, chosen, self._rng(), 1).finished(states)
            origins[:, -_FREE_FITS:] = ORIGINS.index("free fit")
        if structure.spec.rates:
            uneven, fast = with_a_fast_state(
                problem, chosen, drawn_starts(problem, seed, ROUND, 2 * ROUND, chosen), self._rng()
            )
            if len(uneven):
                ends, merits = self._roughly(problem, chosen[uneven], fast)
                places = uneven[:, None], 1 + _STRETCHES + np.arange(_FAST)
                starts[places], origins[places] = ends[highest(merits, _FAST)], ORIGINS.index("fast state")
        return self._with_a_weaker_lasso(Proposal(chosen, starts, origins))

    def _with_a_weaker_lasso(self, proposal: Proposal) -> Proposal:
        """Slopes narrow a spread, which raises their scores. So a lasso that holds them at 0 may also keep them.

        One start is first climbed under a weaker one. A path has its own.
        """
        structure, (chosen, starts, origins) = self._problem.structure, proposal
        if shrunk_of(structure).groups and spreads_of(structure) and not structure.spec.open_terms:
            terms = [replace(term, strength=(term.strength or 0) / WEAKER) for term in structure.spec.shrink]
            weaker, own = self._problem.under(structure.spec.replace(shrink=terms)), slice(_SPARE, _SPARE + 1)
            starts[:, own] = drawn_in(structure, self._roughly(weaker, chosen, starts[:, :1])[0])
            origins[:, own] = ORIGINS.index("weaker lasso")
        return proposal

    def opened(self, jobs: Jobs, merits: Array) -> None:
        """Take the opening starts' results. If max_iter stopped them all, the user wants no more."""
        chosen = jobs.chosen
        self.take(jobs, merits)
        self._latest[chosen], self._at_first[chosen] = self._ends[chosen, 1:3], self._merits[chosen, 0]
        gaps = self._merits[chosen, :1].clip(-1e300) - merits
        share = (gaps < _DISTINCT).mean(axis=1)
        self._doubtful[chosen] = (share < _AGREEING) | ((gaps > _SLIGHT) & (gaps < _RIVAL)).any(axis=1)
        self._hard[chosen] = share < _ATTESTING
        self._left[chosen] += _BUDGET * _effort(jobs).mean(axis=1)
        self._left[chosen] *= (jobs.results[..., STATUS] != MAX_ITER).any(axis=1)
        self._barren = chosen[(jobs.results[..., STATUS] != COLLAPSED).sum(axis=1) < _FEW_SURVIVORS]

    def take(self, jobs: Jobs, merits: Array) -> None:
        """The results of starts that ran to the end. A merit is an objective less its charges, or NaN."""
        self._confirmed[jobs.chosen] = np.fmax(self._confirmed[jobs.chosen], np.fmax.reduce(merits, axis=1))
        self._keep(jobs.chosen, jobs.outputs, merits)

    def _keep(self, chosen: Indices, ends: Array, merits: Array) -> None:
        """Add to the best few maxima, each once."""
        merits = np.c_[self._merits[chosen], np.where(np.isnan(merits), -np.inf, merits)]
        ends = np.concatenate([self._ends[chosen], ends[..., : self._ends.shape[2]]], axis=1)
        better = chosen[merits.max(axis=1) > merits[:, 0] + _DISTINCT]
        self._idle[better], self._hard[better] = 0, True
        each, before = np.arange(len(chosen)), self._merits[chosen]
        for place in range(_KEPT):
            best = merits.argmax(axis=1)
            self._merits[chosen, place] = top = merits[each, best]
            self._ends[chosen, place] = np.where(np.isfinite(top)[:, None], ends[each, best], self._ends[chosen, 0])
            merits[merits >= top[:, None] - _DISTINCT] = -np.inf
        now = self._merits[chosen]
        self._quiet[chosen[((now > before + _DISTINCT) & (now > now[:, :1] - _CLOSE)).any(axis=1)]] = 0
        self._doubtful[chosen] |= now[:, 1] > now[:, 0] - _RIVAL

    def resume(self, stage: int) -> None:
        """Rounds count afresh, so that a data set's random numbers do not depend on how long the others took."""
        self._stage, self._round = stage, 0

    @property
    def unsettled(self) -> Mask:
        """Whether moves gained much, the last of it late, and there are many close maxima or the budget ran out."""
        late = (self._rounds - self._idle > _EARLY) & (self._merits[:, 0] > self._at_first + _MUCH)
        crowded = self._merits[:, -1] > self._merits[:, 0] - _CLOSE
        return late & (crowded | ((self._left <= 0) & (self._idle < _EARLY)))

    def next(self) -> Proposal | None:
        """The moves worth carrying on, from the next round that has any. First more starts, if nearly all collapsed."""
        if len(self._barren):
            chosen, self._barren = self._barren, self._barren[:0]
            starts = drawn_starts(self._problem, self._options.seed, ROUND, _MOST_PLAIN, chosen)
            return Proposal.of("random", chosen, starts)
        while len(chosen := self._going_on()):
            self._round += 1
            with np.errstate(all="ignore"):  # a move from a wild maximum may overflow, and gives way to a random start
                starts, origins = self._moves(chosen)
            ends, merits = self._roughly(self._problem, chosen, starts)
            known = self._merits[chosen]
            for counter in (self._rounds, self._idle, self._quiet):
                counter[chosen] += 1
            self._keep(chosen, ends, merits)
            self._set_out_again(chosen, ends, merits, known)
            # In an easy problem, a move that ends just short of the best has only come back to it.
            sure = self._confirmed[chosen, None]
            easy = ~(self._hard | self._doubtful)[chosen, None]
            returned = easy & (merits > sure - _DISTINCT) & (merits < sure + _SLIGHT)
            merits = np.where(returned, -np.inf, merits)
            if len(own := np.flatnonzero((merits > sure - _PROMISING).any(axis=1))):
                best = highest(merits, _CARRIED_ON)
                return Proposal(chosen[own], ends[best][own], origins[best][own])
        return None

    def _going_on(self) -> Indices:
        # A maximum at which a logit turns sharply is so narrow that starts which agree say little against it.
        hard = self._hard | (self._doubtful & bool(logits_of(self._problem.structure)))
        idle_rounds = np.minimum(1 + self._doubtful, self._patience)
        unfinished = np.where(hard, self._quiet < self._patience, self._idle < idle_rounds)
        return np.flatnonzero(unfinished & (self._left > 0))

    def _set_out_again(self, chosen: Indices, ends: Array, merits: Array, known: Array) -> Array:
        """Make the best ends that are unlike the `known` the latest. Returns their merits, or else -inf."""
        with np.errstate(invalid="ignore"):
            novel = np.where((np.abs(merits[..., None] - known[:, None]) > _NOVEL).all(axis=2), merits, -np.inf)
        order = highest(novel, self._latest.shape[1])
        self._latest[chosen] = np.where(np.isfinite(novel[order])[..., None], ends[order], self._ends[chosen, :1])
        return novel[order]

    def _round_of_moves(self, chosen: Indices, rng: np.random.Generator) -> Round:
        """The longer nothing is gained, the fewer set out from the best."""
        problem, counts = self._problem, counts_of(self._problem.structure, self._round)
        total, ends = sum(counts.values()), self._ends[chosen]
        drawn = drawn_starts(problem, int(rng.integers(2**63)), 1, 1 + total, chosen)
        wandering = rng.random(total) < np.minimum(0.15 * self._idle[chosen, None], 0.6)
        others = self._latest[chosen][:, rng.integers(self._latest.shape[1], size=total)]
        parents = np.where(wandering[..., None], others, ends[:, :1])
        starts = Mover(problem, chosen, rng, self._options.n_threads).round(counts, parents, ends, drawn)
        return Round(starts, drawn, [counts])

    def _moves(self, chosen: Indices) -> tuple[Array, Indices]:
        """A round's starts and their origins."""
        starts, drawn, counts = self._round_of_moves(chosen, self._rng())
        kinds, k = (
            [ORIGINS.index(name) for own in counts for name in own for _ in range(own[name])],
            self._problem.structure.k,
        )
        # The passes that chose among tries, and the time in Python, which counts where the data are few.
        total = sum(map(Counter, counts), Counter[str]())
        tries = TRIES * total["birth"] + min(k, TRIES) * (total["split"] + total["graft"] / 2)
        self._left[chosen] -= tries + 1e6 / (k * self._problem.data.n_obs[chosen] + 1000)
        sound = np.isfinite(self._merits[chosen, :1]) & np.isfinite(starts).all(axis=2)
        return np.where(sound[..., None], starts, drawn), np.where(sound, kinds, ORIGINS.index("random"))

    def _roughly(self, problem: Problem, chosen: Indices, starts: Array) -> tuple[Array, Array]:
        """Where the starts end, and with what merits. One that fails stays where it was, with -inf."""
        options, jobs = self._options, problem.jobs(starts, chosen, with_support(problem.structure))
        iterations = min(_ROUGH_ITERATIONS, options.iteration_cap)
        seconds = run_jobs([jobs], options.method_code, iterations, _ROUGH_TOLERANCE, options.n_threads)
        mark_collapses(jobs)
        self.seconds[chosen] += seconds * jobs.work / jobs.work.sum()
        self._left[chosen] -= _effort(jobs).sum(axis=1)
        failed = np.isin(jobs.results[..., STATUS], (COLLAPSED, IMPOSSIBLE))
        merits = jobs.results[..., OBJECTIVE] + problem.data.jacobian[chosen, None] - charges_of(jobs)
        ends = np.where(failed[..., None], starts, jobs.outputs[..., : starts.shape[2]])
        return ends, np.where(failed, -np.inf, merits)


def counts_of(structure: Structure, number: int) -> dict[str, int]:
    """How many moves of each kind a round has. The first, which is all that an easy problem gets, has more."""
    k = structure.k
    counts = {name: round(count * min(k / 4, 1)) for name, count in _MOVES.items()}
    counts["steepen"] = min(len(logits_of(structure)), _MOVES["steepen"])
    counts["stretch"] = min(3 * int(structure.stays.leaves.sum()), _MOVES["stretch"]) if structure.stays else 0
    counts["swap"] *= len(interchangeable(structure)) > 1
    if number == 1:
        counts |= {name: counts[name] * min(k - 1, 4) for name in ("split", "birth")} | {"graft": 0}
    return counts


def _effort(jobs: Jobs) -> Array:
    """(data sets, starts) in iterations, with some for setting out and for the checks at the end."""
    return jobs.results[..., ITERATIONS] + 5


def highest(merits: Array, count: int) -> tuple[Indices, Indices]:
    """The index of the highest few in each row."""
    return np.arange(len(merits))[:, None], (-merits).argsort(axis=1, kind="stable")[:, :count]
