"""Given parameters on a panel: likelihoods and state probabilities, as arrays over the panel's occasions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..arrays import Array, Indices, Mask
from ..data.panel import PanelData
from ..engine import passes, rows
from ..engine.subsets import by_runs
from ..errors import DataError
from ..model.blocks.responses import ResponseBlock
from ..model.encoding import Sample, encode
from ..model.structure import Structure
from .distributions import ResponseAt, response_at, stretches
from .valued import ValuedModel


class ModelOnData:
    """Each of `thetas` (data sets, size) is for the units between two `cuts`, which one data set does without.

    Results are NaN at occasions that are conditioned on, or that the chain lacks the covariates to reach.
    """

    def __init__(
        self, structure: Structure, thetas: Array, sample: Sample, panel: PanelData, cuts: Indices | None = None
    ) -> None:
        self.structure, self.thetas, self.sample, self.panel = structure, thetas, sample, panel
        self.cuts = np.array([0, panel.n_units]) if cuts is None else cuts
        self.row_bounds, self._sequence_bounds = panel.bounds[self.cuts], sample.units.searchsorted(self.cuts)

    @classmethod
    def of(cls, valued: ValuedModel, panel: PanelData) -> ModelOnData:
        panel = valued.structure.coding.aligned(panel)
        coding, sample = encode(valued.structure.spec, valued.structure.coding, panel, fitting=False)
        structure, theta = valued.under(coding)
        return cls(structure, theta[None], sample, panel)

    def unit_logliks(self, chosen: Mask | None = None) -> Array:
        """Unweighted, and 0 for units that are not chosen."""
        subsets = by_runs(self.sample, np.ones(self.panel.n_units) if chosen is None else 1.0 * chosen, self.cuts)
        logliks = passes.sequence_logliks(self.structure, self.thetas, self.sample, subsets)
        return np.bincount(self.sample.units[subsets.members], logliks, self.panel.n_units)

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
        return rows.initial_probabilities(self.structure, self.thetas, self.sample.heads, self._sequence_bounds)

    @cached_property
    def _transition(self) -> Array:
        """(occasions, k, k) the move into each occasion."""
        found = rows.transition_probabilities(self.structure, self.thetas, self.sample.cells, self.row_bounds)
        if self.structure.transition.n_columns:
            return found
        if len(found) == 1:
            return np.broadcast_to(found, (self.panel.n_occasions, *found.shape[1:]))
        return np.repeat(found, np.diff(self.row_bounds), axis=0)

    def _by_occasion(self, kind: str) -> Array:
        sample = self.sample
        found = passes.by_occasion(kind, self.structure, self.thetas, sample, self._sequence_bounds)
        unknown = np.isnan(sample.cells[0]) if self.structure.transition.n_columns else np.zeros(len(found), bool)
        unknown[sample.sources] = np.isnan(sample.heads[[block.column for block in self.structure.initials]]).all(
            axis=0
        )
        if unknown.any():
            so_far = np.cumsum(unknown)
            unreached = so_far[sample.rows] > np.repeat((so_far - unknown)[sample.sources], sample.lengths)
            found[sample.rows[unreached]] = np.nan
        return found

    def probabilities(self, smoothed: bool) -> Array:
        """(occasions, k), NaN from where a unit's responses are impossible."""
        found = self._by_occasion("smoothed" if smoothed else "filtered")
        with np.errstate(invalid="ignore"):
            return found / np.einsum("nk->n", found)[:, None]

    def path(self) -> Array:
        return self.where_possible(self._by_occasion("viterbi")[:, 0])

    def where_possible(self, values: Array) -> Array:
        if self.impossible.any():
            values[np.repeat(self.impossible, np.diff(self.panel.bounds))] = np.nan
        return values

    @cached_property
    def priors(self) -> Array:
        """(occasions, k) P(state | earlier responses)."""
        priors = np.einsum("ni,nij->nj", np.roll(self.probabilities(smoothed=False), 1, axis=0), self._transition)
        priors[self.sample.sources], priors[self.sample.conditioned] = self.initial, np.nan
        return priors

    def response_at(self, block: ResponseBlock, occasions: Indices | slice) -> ResponseAt:
        """A response at some occasions, in ascending order."""
        numbers = np.arange(*occasions.indices(self.panel.n_occasions)) if isinstance(occasions, slice) else occasions
        columns = block.own(self.sample.cells)[:, occasions]
        return response_at(block, self.thetas, columns, numbers.searchsorted(self.row_bounds))

    def _by_state(self, block: ResponseBlock) -> Iterator[tuple[slice, Array]]:
        """Runs of occasions, with the response's expectation (occasions, k, levels or 1) there."""
        for occasions in stretches(block, self.panel.n_occasions):
            yield occasions, self.response_at(block, occasions).expectation()

    def predictions(self) -> dict[str, Array]:
        """Each response's expectation given earlier responses."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            parts = [np.einsum("nk,nkm->nm", self.priors[own], each) for own, each in self._by_state(block)]
            columns |= block.response.predicted(np.concatenate(parts), block.levels)
        return columns

    def expectations(self) -> dict[str, Array]:
        """(occasions, k) each response's mean in each state or, for text levels, each level's probability."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            scores = block.response.scores(block.levels) if block.response.discrete else None
            found = np.concatenate([each if scores is None else each @ scores for _, each in self._by_state(block)])
            columns |= block.response.predicted(found, block.levels) if scores is None else {block.title: found}
        return columns
