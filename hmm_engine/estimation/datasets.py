"""Data sets drawn from one sample, each standardised by itself and packed into lanes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hmm_kernels.moments import cross_products, thin
from hmm_kernels.packing import Packed, Source, pack
from hmm_kernels.structures import Sequences, Subsets

from ..arrays import Array, Indices
from ..checks import listed
from ..data.grid import offsets
from ..errors import DataError
from ..model.blocks.base import Block, Glance
from ..model.sample import NOTHING_TO_FIT, Sample
from ..model.structure import Structure
from ..prediction.applied import as_sequences

_GLANCE = 128  # values of a response that starts are based on
_COLLINEAR = 1e-11  # the least eigenvalue of a correlation matrix
_SLAB_CELLS, _SLAB_SETS, _SLAB_STARTS = 4_000_000, 2_000, 20_000_000


def by_units(sample: Sample, unit_weights: Array) -> Subsets:
    """A data set for each row of weights (data sets, units)."""
    weights = unit_weights[:, sample.units] * (sample.spans > 0)
    sets, members = np.nonzero(weights)
    return Subsets(sets.searchsorted(np.arange(len(weights) + 1)), members.copy(), weights[sets, members])


def by_runs(sample: Sample, weights: Array, bounds: Indices) -> Subsets:
    """A data set for each run of sequences between consecutive bounds."""
    own = slice(bounds[0], bounds[-1])
    members = bounds[0] + np.flatnonzero(weights[own] * sample.spans[own])
    return Subsets(members.searchsorted(bounds), members, weights[members])


def slabs(cells: Indices, searched: int = 0) -> Iterator[slice]:
    """Runs of data sets with these numbers of cells, few enough at a time that memory does not grow with them.

    `searched` is the size of one data set's starts.
    """
    ends, first, most = offsets(cells), 0, min(_SLAB_SETS, max(_SLAB_STARTS // max(searched, 1), 1))
    while first < len(cells):
        stop = int(np.clip(ends.searchsorted(ends[first] + _SLAB_CELLS), first + 1, min(first + most, len(cells))))
        yield slice(first, stop)
        first = stop


class DataSets:
    """The same for any number of states, so any structure of the sample's coding will do.

    `means` and `scales` (data sets, columns + 1) run over the cells, the heads and a last column that is 0 and 1.
    `faults` says why a data set cannot identify its coefficients.
    """

    def __init__(self, structure: Structure, sample: Sample, subsets: Subsets) -> None:
        self.sample, self.subsets, self.count = sample, subsets, len(subsets.bounds) - 1
        owner = np.repeat(np.arange(self.count), np.diff(subsets.bounds))
        self.n_obs = np.bincount(owner, subsets.weights * sample.scored[subsets.members], self.count)
        if not self.n_obs.all():
            raise DataError(NOTHING_TO_FIT)
        self.mean_weights = self.n_obs / np.bincount(owner, sample.scored[subsets.members], self.count)
        self._blanks, self._cells, self._heads = structure.blanks, *as_sequences(sample, sample.spans)
        self.means, self.scales = (
            np.zeros((self.count, len(self._blanks) + 1)),
            np.ones((self.count, len(self._blanks) + 1)),
        )
        self.jacobian = np.zeros(self.count)  # what standardising responses takes from the log-likelihood
        self._sums = 1 + sum(run**2 for run in structure.runs)
        self.faults: dict[int, str] = {}
        self.glances: dict[str, Glance] = {}
        for block, column in zip(structure.blocks, structure.first_columns):
            data = self._heads if block in structure.initials else self._cells
            if block.covariates:
                self._standardise(block, data, column + 1)
            if block.uses_glance:
                self.glances[block.title] = self._glance(block)

    def values(self, column: int, number: int) -> Array:
        """One data set's cells in a column, without those that are missing."""
        members = self.subsets.members[slice(*self.subsets.bounds[number : number + 2])]
        cells = self.sample.cells[column, self.sample.rows_of(members)]
        return cells[cells == cells]

    def _moments(self, data: Sequences, gate: int, first: int, width: int) -> tuple[Array, Array, Array]:
        """The count, the means and the covariances of some columns, in each data set."""
        pivots, sums = np.zeros((self.count, width + 1)), np.zeros((self.count, width + 1, width + 1))
        cross_products(data, self.subsets, gate, first, pivots, sums.reshape(self.count, -1))
        counts = sums[:, 0, 0].copy()
        sums /= np.maximum(counts, 1)[:, None, None]
        shift, products = sums[:, 1:, 0], sums[:, 1:, 1:]
        products = products + np.tril(products, -1).transpose(0, 2, 1)
        return counts, pivots[:, 1:] + shift, products - shift[:, :, None] * shift[:, None, :]

    def _standardise(self, block: Block, data: Sequences, first: int) -> None:
        names = np.array(block.covariates)
        _, means, covariances = self._moments(data, block.column, block.column + 1, len(names))
        scales = np.sqrt(np.einsum("gii->gi", covariances).clip(0))
        if not np.isfinite(scales).all():
            raise DataError(f"The values of {listed(names[~np.isfinite(scales).all(axis=0)])} are too large to square.")
        constant = scales <= 1e-14 * np.abs(means)
        scales[constant] = 1.0
        self.means[:, first : first + len(names)], self.scales[:, first : first + len(names)] = means, scales
        if not (stated := len(names) - block.n_automatic):  # the others may well be constant in a fold or a resample
            return
        correlations = (covariances / scales[:, :, None] / scales[:, None, :])[:, :stated, :stated]
        names, constant = names[:stated], constant[:, :stated]
        faulty = constant.any(axis=1) | (np.linalg.eigvalsh(correlations)[:, 0] < _COLLINEAR)
        for number in np.flatnonzero(faulty).tolist():
            if constant[number].any():
                fault = f"{listed(names[constant[number]])} does not vary where it is used"
            else:
                loadings = np.abs(np.linalg.eigh(correlations[number])[1][:, 0])
                fault = f"{listed(names[loadings > 1e-4])} are collinear, with each other or with the intercept"
            self.faults.setdefault(number, f"In the formula of {block.title}, {fault}. Leave a term out.")

    def _glance(self, block: Block) -> Glance:
        column, offset = block.column, np.zeros(self.count)
        counts, means, variances = self._moments(self._cells, column, column, 1)
        values = np.zeros((self.count, _GLANCE))
        thin(self._cells, self.subsets, column, counts, values)
        values.sort(axis=1)
        if (extra := 1 + len(block.covariates)) < block.n_columns:
            offset = self._moments(self._cells, column, column + extra, 1)[1][:, 0]
        for number in np.flatnonzero(counts == 0).tolist():
            self.faults.setdefault(
                number, f"The response {block.title} is never observed together with its covariates."
            )
        if block.has_unit:  # by quartiles, so that an outlier cannot make the other values look like one
            low, middle, high = values[:, _GLANCE // 4 :: _GLANCE // 4].T
            scale = np.where(high > low, (high - low) / 1.35, np.sqrt(variances[:, 0, 0].clip(0)))
            for number in np.flatnonzero(~(scale > 0)).tolist():
                self.faults.setdefault(number, f"The response {block.title} takes one value only.")
            self.means[:, column], self.scales[:, column] = middle, (scale := np.where(scale > 0, scale, 1.0))
            self.jacobian -= counts * np.log(scale)
        centre, scale = self.means[:, column, None], self.scales[:, column, None]
        mean, variance = ((means - centre) / scale)[:, 0], (variances[:, 0] / scale**2)[:, 0]
        return Glance(counts, mean, variance, (values - centre) / scale, offset)

    @cached_property
    def packed(self) -> Packed:
        return self.pack(merge=True)

    def pack(self, merge: bool) -> Packed:
        source = Source(self._cells, self._heads, self._blanks, self.means, self.scales)
        return pack(source, self.subsets, self.n_obs, merge, self._sums)
