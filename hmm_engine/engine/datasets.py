"""Data sets drawn from one sample, each standardised by itself and packed into lanes."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping

import numpy as np

from hmm_kernels.moments import cross_products, thin
from hmm_kernels.packing import Packed, Unpacked, pack
from hmm_kernels.structures import Sequences, Subsets

from ..arrays import Array, Indices, Mask
from ..checks import listed
from ..data.grid import offsets, owners
from ..model.blocks.base import Block
from ..model.blocks.responses import ResponseBlock
from ..model.encoding import NOTHING_TO_FIT, Sample
from ..model.families import Marginal
from ..model.families.base import without_zeros
from ..model.parameters import Placement
from ..model.shrunk import shrunk_of
from ..model.structure import Structure
from .subsets import as_sequences, only

_THINNED = 128  # values of a response that starts are based on
_COLLINEAR = 1e-11  # the least eigenvalue of a correlation matrix


class DataSets:
    """The same for any number of states, so any structure of the sample's coding will do, unless it has more classes.

    `means` and `scales` (data sets, columns + 1) run over the cells, the heads and a last column that is 0 and 1.
    `faults` says why a data set cannot be fitted. It may come with some that are known already. On a path, each has
    one of the `strengths`, for the terms that lack their own.
    """

    def __init__(
        self, structure: Structure, sample: Sample, subsets: Subsets, threads: int = 1, faults: Mapping[int, str] = {}
    ) -> None:
        self.sample, self.count, self.faults = sample, len(subsets.bounds) - 1, dict(faults)
        self.subsets = subsets = self._none_empty(subsets)
        scored, starts = sample.scored[subsets.members], subsets.bounds[:-1]
        self.n_obs = np.add.reduceat(subsets.weights * scored, starts)
        self._fault(self.n_obs == 0, NOTHING_TO_FIT)
        self.mean_weights = self.n_obs / np.maximum(np.add.reduceat(scored, starts), 1)
        self._blanks, self._threads = structure.blanks, threads
        self._cells, self._heads, self._units = as_sequences(structure, sample, sample.spans)
        self._sums = 1 + sum(len(run) ** 2 for part in structure.parts for run in part.runs)
        self._packed: Packed | None = None
        self.means = np.zeros((self.count, len(self._blanks) + 1))
        self.scales = np.ones_like(self.means)
        self.jacobian = np.zeros(self.count)  # what standardising responses takes from the log-likelihood
        self.strengths: Array | None = None
        self._tamed = _tamed_columns(structure)
        columns = dict(zip(structure.blocks, structure.first_columns))
        for block in filter(
            None, (*structure.initials, structure.transition, *structure.responses, structure.membership)
        ):
            for placement in block.sloped:
                self._standardise(
                    block, placement, self._heads if block in structure.heads else self._cells, columns[block]
                )
        for placement in shrunk_of(structure).from_the_origin:
            self.means[:, structure.traits.per[placement.places]] = 0.0
        if structure.spec.rates:
            self._standardise_time(structure.transition)
        self.marginals = {each.title: self._marginal(each) for each in structure.responses if each.response.regression}

    def _none_empty(self, subsets: Subsets) -> Subsets:
        """A data set without a sequence has failed, and holds one only so that the arrays keep their rows."""
        empty = np.diff(subsets.bounds) == 0
        if not empty.any():
            return subsets
        self._fault(empty, NOTHING_TO_FIT)
        places, shortest = (
            subsets.bounds[:-1][empty],
            np.where(self.sample.spans > 0, self.sample.spans, np.inf).argmin(),
        )
        members, weights = np.insert(subsets.members, places, shortest), np.insert(subsets.weights, places, 1.0)
        return Subsets(subsets.bounds + offsets(empty), members, weights)

    def _fault(self, faulty: Mask, messages: str | Iterable[str]) -> None:
        numbers = np.flatnonzero(faulty).tolist()
        for number, message in zip(numbers, [messages] * len(numbers) if isinstance(messages, str) else messages):
            self.faults.setdefault(number, message)

    def only(self, chosen: Indices) -> DataSets:
        """Some of them, without packing anything again."""
        some = copy.copy(self)
        some.count, some.subsets = len(chosen), only(self.subsets, chosen)
        some.n_obs, some.mean_weights, some.jacobian = (
            self.n_obs[chosen],
            self.mean_weights[chosen],
            self.jacobian[chosen],
        )
        some.means, some.scales = self.means[chosen], self.scales[chosen]
        some.strengths = None if self.strengths is None else self.strengths[chosen]
        some.marginals = {title: marginal.only(chosen) for title, marginal in self.marginals.items()}
        faulty = np.flatnonzero(np.isin(chosen, list(self.faults))).tolist() if self.faults else []
        some.faults = {number: self.faults[chosen[number]] for number in faulty}
        some._packed = self.packed._replace(data=self.packed.data[chosen])
        return some

    def at(self, strengths: Array) -> DataSets:
        """Each data set at every one of some strengths in turn."""
        path = self.only(np.arange(self.count).repeat(len(strengths)))
        path.strengths = np.tile(strengths, self.count)
        return path

    @property
    def owners(self) -> Indices:
        """The data set of each member."""
        return owners(self.subsets.bounds)

    def values(self, column: int, number: int) -> Array:
        """One data set's cells in a column, without those that are missing."""
        members = self.subsets.members[slice(*self.subsets.bounds[number : number + 2])]
        cells = self.sample.cells[column, self.sample.rows_of(members)]
        return cells[cells == cells]

    def _moments(self, data: Sequences, gate: int, columns: Iterable[int]) -> tuple[Array, Array, Array]:
        """The count, the means and the covariances of some columns, in each data set."""
        chosen = np.fromiter(columns, np.int64)
        pivots, sums = np.zeros((self.count, len(chosen) + 1)), np.zeros((self.count, *[len(chosen) + 1] * 2))
        cross_products(data, self.subsets, gate, chosen, pivots, sums.reshape(self.count, -1))
        counts = sums[:, 0, 0].copy()
        sums /= np.maximum(counts, 1)[:, None, None]
        shift, products = sums[:, 1:, 0], sums[:, 1:, 1:]
        products = products + np.tril(products, -1).transpose(0, 2, 1)
        with np.errstate(over="ignore", invalid="ignore"):  # such values are named where they matter
            return counts, pivots[:, 1:] + shift, products - shift[:, :, None] * shift[:, None, :]

    def _standardise(self, block: Block, placement: Placement, data: Sequences, column: int) -> None:
        """Tamed columns go one at a time, which spares the products of hundreds."""
        terms = np.arange(len(placement.covariates))
        tamed = self._tamed[column + placement.first_column + terms]
        for own in [terms[~tamed]] * (not tamed.all()) + list(terms[tamed, None]):
            self._standardise_terms(block, placement, data, column, own)

    def _standardise_terms(
        self, block: Block, placement: Placement, data: Sequences, column: int, terms: Indices
    ) -> None:
        names, first = np.array([placement.covariates[term] for term in terms]), placement.first_column
        counts, means, covariances = self._moments(data, block.column, block.column + first + terms)
        vast = ~np.isfinite(np.einsum("gii->gi", covariances))
        if (faulty := vast.any(axis=1)).any():
            self._fault(
                faulty, (f"The values of {listed(names[own])} are too large to square." for own in vast[faulty])
            )
            means[faulty], covariances[faulty] = 0.0, np.eye(len(names))
        scales = np.sqrt(np.einsum("gii->gi", covariances).clip(0))
        constant = scales <= 1e-14 * np.abs(means)
        scales[constant] = 1.0
        own = column + first + terms
        self.means[:, own], self.scales[:, own] = means, scales
        title = block.title if first == 1 and placement.title.startswith(f"{block.title}[") else placement.title
        # What the user did not ask for may well be constant in a fold or a resample.
        stated = (terms < len(placement.covariates) - placement.n_automatic).sum()
        if stated and not self._tamed[own[0]]:
            correlations = (covariances / scales[:, :, None] / scales[:, None, :])[:, :stated, :stated]
            faulty = constant[:, :stated].any(axis=1) | (np.linalg.eigvalsh(correlations)[:, 0] < _COLLINEAR)
            faulty &= (counts > 0) | (not isinstance(block, ResponseBlock))  # `_marginal` has the cause of that
            causes = (
                _redundancy(names[:stated], *each) for each in zip(constant[faulty, :stated], correlations[faulty])
            )
            self._fault(faulty, (f"In the formula of {title}, {cause}. Leave a term out." for cause in causes))

    def _standardise_time(self, block: Block) -> None:
        """The search counts it in mean intervals. The density of an exact entry stays in the user's units."""
        mean = self._moments(self._cells, block.column, [block.column])[1]
        self.scales[:, [block.column, block.after.column - 1][: 1 + bool(block.n_extras)]] = np.where(mean > 0, mean, 1)

    def _marginal(self, block: ResponseBlock) -> Marginal:
        column, given = block.column, np.zeros(self.count)
        counts, means, variances = self._moments(self._cells, column, [column])
        values = np.zeros((self.count, _THINNED))
        thin(self._cells, self.subsets, column, counts, values)
        values.sort(axis=1)
        zeros = (values == 0).mean(axis=1)
        if block.response.has_hurdle:  # if the sample has missed the few others, E y² / E y is a mean of them
            mean = means[:, 0]
            values = without_zeros(values, np.where(mean > 0, mean + variances[:, 0, 0] / mean.clip(1e-300), 0.5))
        if block.response.given or (block.response.counts and not block.has_offset):
            given = self._moments(self._cells, column, [block.extras_column])[1][:, 0]
        self._fault(counts == 0, f"The response {block.title} is never observed together with its covariates.")
        self._fault(
            block.can_collapse & ~(variances[:, 0, 0] != 0), f"The response {block.title} takes one value only."
        )
        if block.has_unit:  # by quartiles, so that an outlier cannot make the other values look like one
            low, middle, high = values[:, _THINNED // 4 :: _THINNED // 4].T
            scale = np.where(high > low, (high - low) / 1.35, np.sqrt(variances[:, 0, 0].clip(0)))
            self._fault(~(scale > 0), f"The response {block.title} takes one value only.")
            self.means[:, column], self.scales[:, column] = middle, np.where(scale > 0, scale, 1.0)
            self.jacobian -= counts * np.log(self.scales[:, column])
        centre, scale = self.means[:, column, None], self.scales[:, column, None]
        mean, variance = ((means - centre) / scale)[:, 0], (variances[:, 0] / scale**2)[:, 0]
        return Marginal(counts, mean, variance, (values - centre) / scale, zeros, given, len(block.levels))

    @property
    def packed(self) -> Packed:
        """With equal sequences merged."""
        if self._packed is None:
            self._packed = self._pack(merge=True)
        return self._packed

    def unmerged(self) -> Packed:
        return self._pack(merge=False) if self.packed.merged else self.packed

    def _pack(self, merge: bool) -> Packed:
        source = Unpacked(self._cells, self._heads, self._units, self._blanks, self.means, self.scales)
        return pack(source, self.subsets, self.n_obs, merge, self._sums, self._threads)


def _tamed_columns(structure: Structure) -> Mask:
    """Those that may be constant or collinear, since all their slopes are shrunk or fixed."""
    shrunk, per, width = shrunk_of(structure), structure.traits.per, len(structure.blanks)
    tamed = shrunk.by_lasso | shrunk.by_ridge | (structure.feasible.fixed if structure.spec.constraints else False)
    return np.isin(np.arange(width), np.setdiff1d(per[tamed], per[~tamed]))


def _redundancy(names: np.ndarray, constant: Mask, correlations: Array) -> str:
    if constant.any():
        return f"{listed(names[constant])} does not vary where it is used"
    loadings = np.abs(np.linalg.eigh(correlations)[1][:, 0])
    return f"{listed(names[loadings > 1e-4])} are collinear, with each other or with the intercept"
