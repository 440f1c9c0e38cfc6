"""Given parameters on a panel: likelihoods and state probabilities, as arrays over the panel's occasions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hmm_kernels import decoding
from hmm_kernels.estep import Pass
from hmm_kernels.packing import Packed, Source, pack
from hmm_kernels.structures import NONNEGATIVE, REAL, Rules, Sequences, Subsets, Task
from hmm_kernels.workspace import Sizes, new_pass

from ..arrays import Array, Indices, Mask
from ..data.panel import PanelData
from ..errors import DataError
from ..model.blocks.responses import ResponseBlock
from ..model.sample import Sample, encode
from ..model.structure import Structure
from .setting import Setting


def as_sequences(sample: Sample, lengths: Indices) -> tuple[Sequences, Sequences]:
    """A sample's cells and heads, as the kernels read them."""
    heads = Sequences(sample.heads, np.arange(len(lengths)), np.ones(len(lengths), np.int64))
    return Sequences(sample.cells, sample.sources, lengths), heads


def one_pass(structure: Structure, theta: Array, packed: Packed) -> tuple[Any, Pass]:
    """What a decoding kernel needs."""
    model, rules = structure.kernel_model, _kinds_alone(structure)
    no_jobs, no_limits = np.zeros((1, 0, 0)), np.zeros((1, 0))
    unused = {"starts": no_jobs, "outputs": no_jobs, "results": no_jobs, "floors": no_limits, "bounds": no_limits}
    task = Task.many(1, model=model, data=packed.data, rules=rules, **unused)
    state = new_pass(Sizes.of(model, packed.layouts, rules), np.zeros(1, np.int64))
    state.theta[:] = theta
    return task, state


@functools.lru_cache(maxsize=256)
def _kinds_alone(structure: Structure) -> Rules:
    """A pass reads only which parameters are probabilities."""
    floats, ints, grid = np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
    kind = np.where(structure.domain.probability, NONNEGATIVE, REAL)
    return Rules(kind, floats, ints, floats, grid, grid, ints, ints, floats, floats, grid, floats, 0)


class Applied:
    """Results are NaN at occasions that are conditioned on, or that the chain lacks the covariates to reach."""

    def __init__(self, structure: Structure, theta: Array, sample: Sample, panel: PanelData) -> None:
        self.structure, self.theta, self.sample, self.panel = structure, theta, sample, panel

    @classmethod
    def of(cls, setting: Setting, panel: PanelData) -> Applied:
        spec, coding = setting.structure.spec, setting.structure.coding
        panel = coding.aligned(panel)
        coding, sample = encode(spec, coding, panel, fitting=False)
        return cls(*setting.under(coding), sample, panel)

    def _pass(self, members: Indices, lengths: Indices) -> tuple[Any, Pass]:
        blanks = self.structure.blanks
        source = Source(
            *as_sequences(self.sample, lengths), blanks, np.zeros((1, len(blanks))), np.ones((1, len(blanks)))
        )
        subsets = Subsets(np.array([0, len(members)]), members, np.ones(len(members)))
        return one_pass(self.structure, self.theta, pack(source, subsets, np.zeros(1), merge=False))

    def unit_logliks(self, chosen: Mask | None = None) -> Array:
        """Unweighted, and 0 for units that are not chosen."""
        sample = self.sample
        members = np.flatnonzero((sample.spans > 0) & (True if chosen is None else chosen[sample.units]))
        logliks = np.zeros((len(members), 1))
        if len(members):
            decoding.by_sequence(*self._pass(members, sample.spans), logliks)
        return np.bincount(
            sample.units[members], np.nan_to_num(logliks[:, 0], nan=-np.inf, neginf=-np.inf), self.panel.n_units
        )

    def loglik(self) -> float:
        weights = self.panel.weights
        return float(np.sum(weights * self.unit_logliks(weights > 0)))

    @cached_property
    def impossible(self) -> Mask:
        return np.isneginf(self.unit_logliks())

    def refuse_impossible(self) -> None:
        """A unit of weight 0 is no part of the data, so it only goes without results."""
        if len(units := np.flatnonzero(self.impossible & (self.panel.weights > 0))):
            raise DataError(f"The responses of {self.panel.unit_name(units[0])} are impossible under these parameters.")

    @cached_property
    def initial(self) -> Array:
        return self.structure.initial_of(self.theta, self.sample.heads)

    @cached_property
    def transition(self) -> Array:
        return self.structure.transition_of(self.theta, self.sample.cells)

    @cached_property
    def reached(self) -> Mask:
        sample, result = self.sample, np.zeros(self.panel.n_occasions, bool)
        unknown = np.broadcast_to(np.isnan(self.transition[:, 0, 0]), result.shape).copy()
        unknown[sample.sources] = np.isnan(self.initial[:, 0])
        so_far = np.cumsum(unknown)
        result[sample.rows] = so_far[sample.rows] == np.repeat((so_far - unknown)[sample.sources], sample.lengths)
        return result

    def _decode(self, kernel: Callable[..., None], width: int, *arguments: bool) -> Array:
        sample, out = self.sample, np.full((self.panel.n_occasions, width), np.nan)
        if len(sample.sources):
            kernel(*self._pass(np.arange(len(sample.sources)), sample.lengths), sample.sources, *arguments, out)
        out[~self.reached] = np.nan
        return out

    def probabilities(self, smoothed: bool) -> Array:
        """(occasions, k), NaN from where a unit's responses are impossible."""
        found = self._decode(decoding.state_probabilities, self.structure.k, smoothed)
        with np.errstate(invalid="ignore"):
            return found / found.sum(axis=1, keepdims=True)

    def path(self) -> Array:
        return self.where_possible(self._decode(decoding.viterbi, 1)[:, 0])

    def where_possible(self, values: Array) -> Array:
        if self.impossible.any():
            values[np.repeat(self.impossible, np.diff(self.panel.bounds))] = np.nan
        return values

    @cached_property
    def priors(self) -> Array:
        """(occasions, k) P(state | earlier responses)."""
        before = np.roll(self.probabilities(smoothed=False), 1, axis=0)
        priors = np.einsum("ni,nij->nj", before, np.broadcast_to(self.transition, (*before.shape, self.structure.k)))
        priors[self.sample.sources], priors[self.sample.conditioned] = self.initial, np.nan
        return priors

    def _by_state(self, block: ResponseBlock) -> Iterator[tuple[slice, Array]]:
        """Runs of occasions, with the response's expectation (occasions, k, levels or 1) there."""
        for rows in block.stretches(self.panel.n_occasions):
            columns = block.own(self.sample.cells)[:, rows]
            yield rows, block.distribution(self.theta[block.span], columns).expectation()

    def predictions(self) -> dict[str, Array]:
        """Each response's expectation given earlier responses."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            parts = [np.einsum("nk,nkm->nm", self.priors[rows], each) for rows, each in self._by_state(block)]
            columns |= block.family.predicted(np.concatenate(parts), block.levels)
        return columns

    def expectations(self) -> dict[str, Array]:
        """(occasions, k) each response's mean in each state or, for text levels, each level's probability."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            scores = block.family.scores(block.levels) if block.family.discrete else None
            found = np.concatenate([each if scores is None else each @ scores for _, each in self._by_state(block)])
            columns |= block.family.predicted(found, block.levels) if scores is None else {block.title: found}
        return columns
