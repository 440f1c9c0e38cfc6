"""Given parameters on a panel: likelihoods and state probabilities, as arrays over the panel's occasions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Array, Indices, Mask
from ..data.grid import owners
from ..data.panel import PanelData
from ..engine import passes, rows
from ..engine.subsets import by_runs
from ..errors import DataError
from ..model.blocks.responses import ResponseBlock
from ..model.encoding import Sample, encode
from ..model.structure import Structure
from .distributions import ResponseAt, response_at, stretches
from .in_class import InClass
from .valued import ValuedModel

_NEVER = -1e200  # stands for the logarithm of 0 in a running sum


def _normalised(logs: Array) -> Array:
    with np.errstate(invalid="ignore"):
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class ModelOnData:
    """Each of `thetas` (data sets, size) is for the units between two `cuts`, which one data set does without.

    Results are NaN at occasions that are conditioned on, or that the chain lacks the covariates to reach.
    """

    def __init__(
        self, structure: Structure, thetas: Array, sample: Sample, panel: PanelData, cuts: Indices | None = None
    ) -> None:
        self.structure, self.thetas, self.sample, self.panel = structure, thetas, sample, panel
        self.cuts = np.array([0, panel.n_units]) if cuts is None else cuts
        self.row_bounds = panel.bounds[self.cuts]
        self.classes = [
            InClass(component, thetas[:, places], sample, self.row_bounds)
            for component, places in zip(structure.components, structure.places)
        ]

    @classmethod
    def of(cls, valued: ValuedModel, panel: PanelData) -> ModelOnData:
        panel = valued.structure.coding.aligned(panel)
        coding, sample = encode(valued.structure.spec, valued.structure.coding, panel, fitting=False)
        structure, theta = valued.under(coding)
        return cls(structure, theta[None], sample, panel)

    def unit_logliks(self, chosen: Mask | None = None, own: InClass | None = None) -> Array:
        """Unweighted, and 0 for units that are not chosen. They are those within one class if that is given."""
        subsets = by_runs(self.sample, np.ones(self.panel.n_units) if chosen is None else 1.0 * chosen, self.cuts)
        logliks = passes.sequence_logliks((own or self).structure, (own or self).thetas, self.sample, subsets)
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
    def _log_shares(self) -> Array:
        """(units, classes) before any response."""
        block, shares = self.structure.membership, np.full((self.panel.n_units, self.structure.n_classes), np.nan)
        if block is None:
            return np.zeros_like(shares)
        columns, bounds = block.own(self.sample.heads), self.classes[0].sequence_bounds
        leading = columns[0] == columns[0]
        shares[self.sample.units[leading]] = rows.chain_probabilities(block, self.thetas, columns, bounds)[leading, 0]
        with np.errstate(divide="ignore"):
            return np.log(shares)

    def membership(self) -> Array:
        """(units, classes) given all the responses."""
        return _normalised(self._log_shares + np.column_stack([self.unit_logliks(own=each) for each in self.classes]))

    @cached_property
    def _owners(self) -> Indices:
        return owners(self.panel.bounds)

    def _membership_so_far(self, back: int) -> Array:
        """(occasions, classes) given the responses up to `back` occasions before."""
        terms = np.nan_to_num(np.hstack([each.by_occasion("surprises") for each in self.classes]), neginf=_NEVER)
        terms = np.roll(terms, back, axis=0)
        terms[self.panel.bounds[:-1]] *= not back
        so_far = pd.DataFrame(terms).groupby(self._owners).cumsum().to_numpy()
        return _normalised(self._log_shares[self._owners] + np.where(so_far > _NEVER / 2, so_far, -np.inf))

    def _mixed(self, by_class: list[Array], shares: Array) -> Array:
        return np.hstack(
            [np.where(share[:, None] == 0, 0, share[:, None] * each) for each, share in zip(by_class, shares.T)]
        )

    def probabilities(self, smoothed: bool) -> Array:
        """(occasions, hidden states), NaN from where a unit's responses are impossible."""
        found = [each.probabilities(smoothed) for each in self.classes]
        if len(found) == 1:
            return found[0]
        return self._mixed(found, self.membership()[self._owners] if smoothed else self._membership_so_far(0))

    @cached_property
    def priors(self) -> Array:
        """(occasions, hidden states) given the earlier responses."""
        found = [each.priors for each in self.classes]
        return found[0] if len(found) == 1 else self._mixed(found, self._membership_so_far(1))

    def path(self) -> Array:
        """(occasions, 2) the class and the state of each unit's most probable class and path."""
        found = np.array([each.by_occasion("viterbi") for each in self.classes])
        if len(found) == 1:
            return self.where_possible(np.column_stack([0 * found[0, :, 0], found[0, :, 0]]))
        # The occasions past the last response count too, as they do within a class.
        terms = np.where(np.isnan(found[..., 1]), 0, found[..., 1])
        scores = self._log_shares + np.add.reduceat(terms, self.panel.bounds[:-1], axis=1).T
        best = scores.argmax(axis=1)[self._owners]
        states = np.where(np.isnan(scores[self._owners, 0]), np.nan, found[best, np.arange(len(best)), 0])
        return self.where_possible(np.column_stack([best + 0 * states, states]))

    def where_possible(self, values: Array) -> Array:
        if self.impossible.any():
            values[np.repeat(self.impossible, np.diff(self.panel.bounds))] = np.nan
        return values

    def response_at(self, block: ResponseBlock, occasions: Indices | slice) -> ResponseAt:
        """A response at some occasions, in ascending order."""
        numbers = np.arange(*occasions.indices(self.panel.n_occasions)) if isinstance(occasions, slice) else occasions
        columns = block.own(self.sample.cells)[:, occasions]
        return response_at(
            self.structure.in_classes(block), self.thetas, columns, numbers.searchsorted(self.row_bounds)
        )

    def _by_state(self, block: ResponseBlock) -> Iterator[tuple[slice, Array]]:
        """Runs of occasions, with the response's expectation (occasions, hidden states, levels or 1) there."""
        for occasions in stretches(block, self.structure.n_hidden, self.panel.n_occasions):
            yield occasions, self.response_at(block, occasions).expectation()

    def predictions(self) -> dict[str, Array]:
        """Each response's expectation given earlier responses."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            parts = [np.einsum("nk,nkm->nm", self.priors[own], each) for own, each in self._by_state(block)]
            columns |= block.response.predicted(np.concatenate(parts), block.levels)
        return columns

    def expectations(self) -> dict[str, Array]:
        """(occasions, hidden states) each response's mean or, for text levels, each level's probability."""
        columns: dict[str, Array] = {}
        for block in self.structure.responses:
            scores = block.response.scores(block.levels) if block.response.discrete else None
            found = np.concatenate([each if scores is None else each @ scores for _, each in self._by_state(block)])
            columns |= block.response.predicted(found, block.levels) if scores is None else {block.title: found}
        return columns
