"""One class on a sample, as if every unit belonged to it. Most models have but the one."""

from functools import cached_property

import numpy as np

from ..arrays import Array, Indices, Mask
from ..engine import passes, rows
from ..model.encoding import Sample
from ..model.structure import Structure


class InClass:
    """Each of `thetas` (data sets, size) is for the occasions between two `row_bounds`.

    Results are NaN at occasions that are conditioned on, or that the chain lacks the covariates to reach.
    """

    def __init__(self, structure: Structure, thetas: Array, sample: Sample, row_bounds: Indices) -> None:
        self.structure, self.thetas, self.sample, self.row_bounds = structure, thetas, sample, row_bounds
        self.sequence_bounds = sample.sources.searchsorted(row_bounds)

    @cached_property
    def initial(self) -> Array:
        return rows.initial_probabilities(self.structure, self.thetas, self.sample.heads, self.sequence_bounds)

    def _transition(self) -> Array:
        """(occasions, k, k) the move into each occasion."""
        found = rows.transition_probabilities(self.structure, self.thetas, self.sample.cells, self.row_bounds)
        if self.structure.transition.n_columns:
            return found
        if len(found) == 1:
            return np.broadcast_to(found, (self.row_bounds[-1], *found.shape[1:]))
        return np.repeat(found, np.diff(self.row_bounds), axis=0)

    @cached_property
    def _unreached(self) -> Indices:
        sample, structure = self.sample, self.structure
        unknown: Mask = np.isnan(sample.cells[0]) & bool(structure.transition.n_columns)
        unknown[sample.sources] = np.isnan(sample.heads[[block.column for block in structure.initials]]).all(axis=0)
        if not unknown.any():
            return np.zeros(0, np.int64)
        so_far = np.cumsum(unknown)
        return sample.rows[so_far[sample.rows] > np.repeat((so_far - unknown)[sample.sources], sample.lengths)]

    def by_occasion(self, kind: str) -> Array:
        """See `passes.by_occasion`."""
        found = passes.by_occasion(kind, self.structure, self.thetas, self.sample, self.sequence_bounds)
        found[self._unreached] = np.nan
        return found

    def probabilities(self, smoothed: bool) -> Array:
        """(occasions, k), NaN from where a sequence's responses are impossible."""
        found = self.by_occasion("smoothed" if smoothed else "filtered")
        with np.errstate(invalid="ignore"):
            return found / np.einsum("nk->n", found)[:, None]

    @cached_property
    def priors(self) -> Array:
        """(occasions, k) P(state | earlier responses)."""
        if self.structure.stays:
            return self.by_occasion("predicted")
        priors = np.einsum("ni,nij->nj", np.roll(self.probabilities(smoothed=False), 1, axis=0), self._transition())
        priors[self.sample.sources], priors[self.sample.conditioned] = self.initial, np.nan
        return priors
