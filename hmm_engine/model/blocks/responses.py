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


class StateBlock(Block):
    """Parameters that each state has to itself, or shares with all."""

    by_state: Indices  # (any, k) the places in the block of each state's own items

    def keys(self, theta: Array) -> Array:
        """(..., keys, k) what states are sorted by, in turn. Each is linear in θ."""
        return theta[..., self.by_state]

    def relabel(self, theta: Array, orders: Indices) -> Array:
        renamed = theta.copy()
        renamed[:, self.by_state] = reordered(theta[:, self.by_state], orders, 2)
        return renamed


class ResponseBlock(StateBlock):
    locations: Sequence[Placement] = ()  # those that a regression's first formula governs
    stretch = (0.0, 1.0)  # of the data's quantiles or levels, over which some starts spread the states

    def __init__(self, place: Place, k: int, response: Response, levels: Levels) -> None:
        super().__init__(place, k, response.column)
        self.response, self.levels, self.width = response, levels, k

    @property
    def has_support_points(self) -> bool:
        """Whether its intercepts lie along one line, so that they have a mean and deviations from it."""
        return len(self.locations) == 1 and self.response.family.outcome not in ("angle", "nominal")

    @property
    def even_shares(self) -> Array:
        low, high = self.stretch
        return low + (high - low) * (np.arange(self.k) + 0.5) / self.k

    def constants(self, theta: Array) -> Array:
        """(k, any) what a state's quantile function needs besides its predictors."""
        raise NotImplementedError


class CategoryTable(ResponseBlock):
    kernels = "hmm_kernels.families.table"

    def __init__(self, place: Place, k: int, response: Response, levels: Levels) -> None:
        super().__init__(place, k, response, levels)
        self.row_length = len(levels)
        self.names = [f"{self.title}[{i},{label}]" for i in range(k) for label in response.labels(levels)]
        self.centre = np.full(len(self.names), 1 / len(levels))
        items, parameter = np.arange(len(self.names)), Parameter("probability", "simplex")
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
        rows[0] = np.exp(-3 * np.abs((np.arange(m) + 0.5) / m - self.even_shares[:, None]))
        return (rows / rows.sum(axis=2, keepdims=True)).reshape(ROUND, -1)[wanted]


class Coefficients(ResponseBlock):
    """θ holds the parameters in turn. A linked one has its intercepts, its slopes by state and its shared slopes.

    `designs` are those of the linked parameters: the first, and any other whose formula has covariates.
    """

    def __init__(self, place: Place, k: int, response: Response, levels: Levels, designs: Sequence[Design]) -> None:
        super().__init__(place, k, response, levels)
        self.kernels, self.names, self.n_columns = response.family.kernels, [], 1
        first, *others = response.parameters
        self.locations = [self._linked(first, title, designs[0]) for title in response.titles(levels)]
        self.n_columns += len(designs[0].names)
        self.placements, linked = list(self.locations), dict(zip(response.linked, designs))
        for parameter in others:
            title = f"{self.title}.{parameter.name}"
            if parameter in linked:
                self.placements.append(self._linked(parameter, title, linked[parameter]))
                self.n_columns += len(linked[parameter].names)
            else:
                self.placements.append(self._plain(parameter, title))
        self.n_extras, self.has_offset = response.n_extras, response.has_offset
        self.n_columns += self.n_extras
        self.runs = [np.arange(self.offset, self.span.stop)]
        own = np.concatenate([each.owners != SHARED for each in self.placements])
        self.by_state = np.flatnonzero(own).reshape(-1, k)
        self.centre = np.concatenate([_centre(each) for each in self.placements])

    def _linked(self, parameter: Parameter, title: str, design: Design) -> Placement:
        if "intercept" in design.names:
            raise ModelError(f"A covariate of {title} is called 'intercept', like the state intercepts. Rename it.")
        labels = ["intercept", *design.names]
        own = [0, *(c + 1 for c, term in enumerate(design.terms) if self.response.varies(term, design))]
        shared = [c for c in range(len(labels)) if c not in own]
        owners, terms = np.array([*((i, c) for c in own for i in range(self.k)), *((SHARED, c) for c in shared)]).T
        names = [f"{title}.{labels[c]}" + ("" if i == SHARED else f"[{i}]") for i, c in zip(owners, terms)]
        columns = np.where(terms > 0, self.n_columns - 1 + terms, 0)
        return Placement(
            parameter, title, True, self._add(names), owners, columns, design, self.n_columns, design.names
        )

    def _plain(self, parameter: Parameter, title: str) -> Placement:
        if parameter.support == "ordered":
            names = [f"{title}[{label}]" for label in self.response.labels(self.levels)[2:]]
            owners = np.full(len(names), SHARED)
        elif self.response.tied:
            names, owners = [title], np.array([SHARED])
        else:
            names, owners = [f"{title}[{i}]" for i in range(self.k)], np.arange(self.k)
        return Placement(parameter, title, False, self._add(names), owners, 0 * owners)

    def _add(self, names: list[str]) -> Indices:
        self.names += names
        return np.arange(self.span.stop - len(names), self.span.stop)

    def index(self) -> Indices:
        rows = [np.c_[np.where(each.owners == SHARED, self.k, each.owners), each.columns] for each in self.predictors]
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
        low, high = self.stretch
        shares[0], shares[3::3] = self.even_shares, low + (high - low) * shares[3::3]
        spread = np.r_[1.0, np.exp(rng.uniform(-1, 1.3, ROUND - 1))][:, None]
        for placement, items in zip(self.placements, self.proposed(shares[wanted], spread[wanted], marginal)):
            theta[..., placement.intercepts - self.offset] = items
        for location in self.locations:
            own: Mask = (location.owners != SHARED) & (location.columns > 0)
            slopes = rng.normal(0, min(location.parameter.reach / 8, 0.5), (ROUND - 1, own.sum()))
            theta[..., location.places[own] - self.offset] = np.vstack([np.zeros(own.sum()), slopes])[wanted]
        return theta

    def proposed(self, shares: Array, spread: Array, marginal: Marginal) -> list[Array]:
        """The family's starts, as the intercepts of each placement. See `Regression.starts`."""
        found = list(self.response.family.starts(shares, spread, marginal))
        if len(found) != (count := len(self.placements) - self.response.inflated):
            raise ModelError(f"The starts of {self.title} must be a list of {count}, one a parameter.")
        if self.response.inflated:  # more zeros in the lower states; a count has some of its own
            mass = marginal.zeros[:, None, None] * (1 - shares) * (1 + self.response.has_hurdle)
            found.append(mass.clip(0.01, 0.9))
        items = []
        for placement, values in zip(self.placements, found):
            if placement.parameter.support == "positive":  # a quantile of counts may well be 0
                values = np.where(np.greater(values, 0), values, 0.1)
            values = placement.as_items(np.asarray(values))
            items.append(values[..., :1] if self.response.tied and not placement.linked else values)
        items[0] = items[0] - self.has_offset * marginal.given[:, None, None]
        return items


def _centre(placement: Placement) -> Array:
    if placement.parameter.support == "share" and not placement.linked:
        return np.full(len(placement.places), 0.5)
    return np.arange(1.0, len(placement.places) + 1) * (not placement.linked)


def response_block(
    place: Place, k: int, response: Response, levels: Levels, designs: Sequence[Design]
) -> ResponseBlock:
    if response.regression:
        return Coefficients(place, k, response, levels, designs)
    return CategoryTable(place, k, response, levels)


class KnownStates(Block):
    """A column of partly known states acts as a response without parameters."""

    kernels = "hmm_kernels.families.known"

    def __init__(self, place: Place, k: int, title: str, sets: Sequence[Sequence[int]]) -> None:
        super().__init__(place, k, title)
        self.width, self.names, self.centre, self.sets = k, [], np.zeros(0), sets

    def index(self) -> Indices:
        return np.array([[state in each for each in self.sets] for state in range(self.k)], np.int64)

    def relabel(self, theta: Array, orders: Indices) -> Array:
        return theta

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        return np.zeros((len(wanted), 0))
