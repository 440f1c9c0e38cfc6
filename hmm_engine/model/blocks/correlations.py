"""The correlations among Gaussian responses, whose own blocks hold their means and standard deviations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Array, Indices
from ...checks import listed, shaped
from ...errors import ModelError
from ..families.base import Marginal
from ..feasible import Feasible, null_space
from ..parameters import SHARED, Parameter, Placement
from .base import Place
from .responses import ResponseBlock, StateBlock


class Correlations(StateBlock):
    """θ holds each pair in turn. There is a *set* of them for each state or, if they are tied, one for all."""

    members: Sequence[ResponseBlock]
    n_columns = 0

    def __init__(self, place: Place, members: Sequence[ResponseBlock]) -> None:
        columns, first = [member.title for member in members], members[0]
        super().__init__(place, first.k, f"corr({','.join(columns)})")
        self.members, self.width, self.kernels = members, self.k, first.response.joint.kernels
        self.pairs, tied = np.triu_indices(len(members), 1), first.response.tied
        self.sets = 1 if tied else self.k
        states = [""] if tied else [f"[{state}]" for state in range(self.k)]
        self.names = [f"corr({columns[a]},{columns[b]}){state}" for a, b in zip(*self.pairs) for state in states]
        self.centre, items = np.zeros(len(self.names)), np.arange(len(self.names))
        self.by_state = items[: 0 if tied else None].reshape(-1, self.k)
        owners = np.full(len(items), SHARED) if tied else items % self.k
        parameter = Parameter("corr", "correlation")
        self.placements = [Placement(parameter, self.title, False, self.offset + items, owners, 0 * items)]
        self.runs = [np.concatenate([member.locations[0].places for member in members])]
        self.completed = list(self.index())

    def index(self) -> Indices:
        """(sets, d (d + 1) / 2) a lower triangle of places, with the standard deviations on the diagonal."""
        d, (a, b) = len(self.members), self.pairs
        places = np.zeros((d, d, self.sets), np.int64)
        places[b, a] = self.placements[0].places.reshape(-1, self.sets)
        places[range(d), range(d)] = [member.placements[1].places for member in self.members]
        return np.ascontiguousarray(places[np.tril_indices(d)].T)

    def with_spreads(self) -> Indices:
        """(items, 3) the place of each correlation, and of its two standard deviations."""
        spreads = np.array([member.placements[1].places for member in self.members])
        return np.column_stack([self.placements[0].places, *(spreads[each].ravel() for each in self.pairs)])

    def matrices(self, theta: Array) -> Array:
        """(..., sets, d, d) from the whole of θ (..., size)."""
        d, (a, b) = len(self.members), self.pairs
        found = np.tile(np.eye(d), (*theta.shape[:-1], self.sets, 1, 1))
        own = theta[..., self.span].reshape(*theta.shape[:-1], len(a), self.sets).swapaxes(-1, -2)
        found[..., a, b] = found[..., b, a] = own
        return found

    def are_possible(self, theta: Array) -> bool:
        return bool(np.linalg.eigvalsh(self.matrices(theta)).min() > 1e-12)

    def with_possible_centre(self, feasible: Feasible) -> Feasible:
        """Linear programmes know only that each lies from -1 to 1. Where that fails, raise the least eigenvalue."""
        if self.are_possible(feasible.centre):
            return feasible
        from scipy.optimize import minimize

        loose = np.zeros(len(feasible.centre), bool)
        loose[self.span] = True
        along = null_space(feasible.equalities[:, loose])

        def moved(steps: Array) -> Array:
            point = feasible.centre.copy()
            point[loose] += along @ steps
            return point

        room = 0.01 * feasible.slack(feasible.centre)
        inside = [{"type": "ineq", "fun": lambda steps: feasible.slack(moved(steps)) - room}] if len(room) else []
        steps = np.zeros(along.shape[1])
        if len(steps):  # a smooth minimum of all the eigenvalues
            steps = minimize(
                lambda steps: np.logaddexp.reduce(-100 * np.linalg.eigvalsh(self.matrices(moved(steps))), None) / 100,
                steps,
                method="SLSQP",
                constraints=inside,
            ).x
        self.check(moved(steps))
        return replace(feasible, centre=moved(steps), touched=feasible.touched | loose)

    def check(self, theta: Array) -> None:
        if not self.are_possible(theta):
            names = listed(member.title for member in self.members)
            raise ModelError(f"The correlations among {names} cannot hold together: they are not positive definite.")

    def fill(self, value: Array) -> Array:
        """From a matrix for each state, or one for all."""
        d = len(self.members)
        if d == 2 and value.shape == (self.sets,):  # the block's title is that of its one pair
            return value
        matrices = np.broadcast_to(shaped(self.title, value, (self.sets, d, d), (d, d)), (self.sets, d, d))
        if not (np.allclose(matrices, matrices.swapaxes(1, 2)) and np.allclose(np.einsum("sii->si", matrices), 1)):
            raise ModelError(f"{self.title} takes correlation matrices, which are symmetric with 1 on the diagonal.")
        return matrices[:, *self.pairs].T.ravel()

    def starts(self, rng: np.random.Generator, marginal: Marginal, wanted: Indices) -> Array:
        return np.zeros((len(wanted), len(self.names)))
