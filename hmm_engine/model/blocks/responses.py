"""The blocks of responses: a table of probabilities, or the coefficients of a family's declared parameters."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Indices, Mask
from ...checks import shaped
from ...errors import ModelError
from ..families.base import Levels, Marginal
from ..formulas.design import Design
from ..parameters import SHARED, Parameter, Placement
from ..responses import Response
from .base import ROUND, Block, Place, reordered


class ResponseBlock(Block):
    by_state: Indices  # (any, k) the places in the block of each state's own items

    def __init__(self, place: Place, k: int, response: Response, levels: Levels) -> None:
        super().__init__(place, k, response.column)
        self.response, self.levels, self.width, self.kernels = response, levels, k, response.family.kernels

    def keys(self, theta: Array) -> Array:
        """(..., keys, k) what states are sorted by, in turn. Each is linear in θ."""
        return theta[..., self.by_state]

    def constants(self, theta: Array) -> Array:
        """(k, any) what a state's quantile function needs besides its predictors."""
        raise NotImplementedError

    def relabel(self, theta: Array, orders: Indices) -> Array:
        renamed = theta.copy()
        renamed[:, self.by_state] = reordered(theta[:, self.by_state], orders, 2)
        return renamed


class CategoryTable(ResponseBlock):
    def __init__(self, place: Place, k: int, response: Response, levels: Levels) -> None:
        super().__init__(place, k, response, levels)
        self.row_length = len(levels)
        self.names = [f"{self.title}[{i},{label}]" for i in range(k) for label in response.labels(levels)]
        self.centre = np.full(len(self.names), 1 / len(levels))
        items, (parameter,) = np.arange(len(self.names)), response.family.parameters
        self.by_state = items.reshape(k, -1).T
        self.placements = [
            Placement(parameter, self.title, False, place.offset + items, items // len(levels), 0 * items)
        ]

    def index(self) -> Indices:
        return self.offset + self.by_state.T

    def constants(self, theta: Array) -> Array:
        return theta.reshape(self.k, -1)

    def fill(self, value: Array) -> Array:
        return shaped(self.title, value, (self.k, self.row_length)).ravel()

    def keys(self, theta: Array) -> Array:
        """The mean level, and then each level's probability."""
        scores, rows = self.response.scores(self.levels), theta.reshape(*theta.shape[:-1], self.k, -1)
        scores = np.arange(self.row_length) if scores is None else scores - scores.min()
        mean = rows @ (scores / max(scores.max(), 1e-300))
        return np.concatenate([mean[..., None], rows], axis=-1).swapaxes(-1, -2)

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        """Rows from nearly flat to nearly pure. In the first start each state favours its own stretch of levels."""
        m = self.row_length
        rows = rng.gamma(rng.choice([0.3, 1.0, 1.0, 3.0], (ROUND, 1, 1)), size=(ROUND, self.k, m)) + 1e-3
        rows[0] = np.exp(-3 * np.abs((np.arange(m) + 0.5) / m - (np.arange(self.k)[:, None] + 0.5) / self.k))
        return (rows / rows.sum(axis=2, keepdims=True)).reshape(ROUND, -1)[wanted]


class Coefficients(ResponseBlock):
    """θ holds the parameters in turn. A linked one has its intercepts, its slopes by state and its shared slopes.

    `designs` are those of the linked parameters: the first, and any other whose formula has covariates.
    """

    def __init__(self, place: Place, k: int, response: Response, levels: Levels, designs: Sequence[Design]) -> None:
        super().__init__(place, k, response, levels)
        self.names, self.placements, self.n_columns = [], [], 1
        linked = dict(zip(response.linked, designs))
        for parameter in response.family.parameters:
            placement = self._linked(parameter, linked[parameter]) if parameter in linked else self._plain(parameter)
            self.placements = [*self.placements, placement]
        self.n_extras, self.has_offset = response.n_extras, response.n_extras > 0
        self.n_columns += self.n_extras
        self.runs = [len(self.names)]
        self.by_state = np.flatnonzero(np.concatenate([each.owners != SHARED for each in self.placements])).reshape(
            -1, k
        )
        self.centre = np.concatenate(
            [np.arange(1.0, len(each.places) + 1) * (not each.linked) for each in self.placements]
        )

    def _linked(self, parameter: Parameter, design: Design) -> Placement:
        first = not self.placements
        title = self.title if first else f"{self.title}.{parameter.name}"
        if "intercept" in design.names:
            raise ModelError(f"A covariate of {title} is called 'intercept', like the state intercepts. Rename it.")
        labels = ["intercept", *design.names]
        own = [0, *(c + 1 for c, term in enumerate(design.terms) if self.response.varies(term, first))]
        shared = [c for c in range(len(labels)) if c not in own]
        owners, terms = np.array([*((i, c) for c in own for i in range(self.k)), *((SHARED, c) for c in shared)]).T
        names = [f"{title}.{labels[c]}" + ("" if i == SHARED else f"[{i}]") for i, c in zip(owners, terms)]
        first_column, self.n_columns = self.n_columns, self.n_columns + len(design.names)
        columns = np.where(terms > 0, first_column - 1 + terms, 0)
        return Placement(parameter, title, True, self._add(names), owners, columns, design, first_column, design.names)

    def _plain(self, parameter: Parameter) -> Placement:
        title, ordered = f"{self.title}.{parameter.name}", parameter.support == "ordered"
        labels = self.response.labels(self.levels)[2:] if ordered else range(self.k)
        places = self._add([f"{title}[{label}]" for label in labels])
        owners = np.full(len(places), SHARED) if ordered else np.arange(self.k)
        return Placement(parameter, title, False, places, owners, 0 * places)

    def _add(self, names: list[str]) -> Indices:
        self.names += names
        return np.arange(self.span.stop - len(names), self.span.stop)

    def index(self) -> Indices:
        rows = [
            np.c_[np.where(each.owners == SHARED, self.k, each.owners), each.columns, np.full(len(each.places), number)]
            for number, each in enumerate(self.predictors)
        ]
        return np.vstack(rows)

    def constants(self, theta: Array) -> Array:
        return np.tile(theta[sum(len(each.places) for each in self.predictors) :], (self.k, 1))

    def fill(self, value: Array) -> Array:
        raise ModelError(
            f"Give the parameters of {self.title} as '{self.title}.intercept' and by name, not as one array."
        )

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        theta = np.zeros((len(marginal.mean), len(wanted), len(self.names)))
        shares = rng.uniform(0.01, 0.99, (ROUND, self.k))
        shares[0] = (np.arange(self.k) + 0.5) / self.k
        spread = np.r_[1.0, np.exp(rng.uniform(-1, 1.3, ROUND - 1))][:, None]
        proposed = self.response.family.starts(shares[wanted], spread[wanted], marginal)
        if len(proposed) != len(self.placements):
            raise ModelError(f"The starts of {self.title} must be a list of {len(self.placements)}, one a parameter.")
        for placement, values in zip(self.placements, proposed):
            if placement.parameter.support == "positive":  # a quantile of counts may well be 0
                values = np.where(np.greater(values, 0), values, 0.1)
            in_logs = placement.linked and placement.parameter.support == "positive"
            theta[..., placement.intercepts - self.offset] = np.log(values) if in_logs else values
        theta[..., : self.k] -= marginal.offset[:, None, None]
        location = self.placements[0]
        own: Mask = (location.owners != SHARED) & (location.columns > 0)
        slopes = rng.normal(0, min(location.parameter.reach / 8, 0.5), (ROUND - 1, own.sum()))
        theta[..., location.places[own] - self.offset] = np.vstack([np.zeros(own.sum()), slopes])[wanted]
        return theta


def response_block(
    place: Place, k: int, response: Response, levels: Levels, designs: Sequence[Design]
) -> ResponseBlock:
    if response.regression:
        return Coefficients(place, k, response, levels, designs)
    return CategoryTable(place, k, response, levels)


class KnownStates(Block):
    """A column of partly known states acts as a response without parameters."""

    kernels = "hmm_kernels.families.known"

    def __init__(self, place: Place, k: int, title: str) -> None:
        super().__init__(place, k, title)
        self.width, self.names, self.centre = k, [], np.zeros(0)

    def index(self) -> Indices:
        return np.zeros((1, 1), np.int64)

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return theta

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        return np.zeros((len(wanted), 0))
