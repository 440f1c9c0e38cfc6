"""Mixing classes. A unit's likelihood is Σ π[c] L[c], and its share in a class weighs it in that class's pass.

`Links.shares` holds log π + log L of each piece, and then the unit's posterior probability of the class. Only the first
piece of a unit has a gate for the membership, so π counts once.
"""

import math

from .runtime import WIDTH, Floats, Lanes, apart, exp, inline, kernel, log, maximum, splat, where
from .structures import Data, Links, Model, Scratch
from .tiles import likelihood

_NO_SHARE = 1e-45  # far enough below the floor of a probability to leave its gradient exact


@kernel
def weigh(model: Model, theta: Floats, data: Data, tile: int, number: int, links: Links, s: Scratch) -> None:
    """log π + log L, in one class."""
    loglik, part = likelihood(model.classes[number], theta, data, tile, links, s), model.membership
    part.emit(part, theta, data.heads[tile : tile + 1], s.values[0])
    links.shares[tile] = loglik + log(s.values[0, 0, number])


@inline
def _unit_of(data: Data, piece: int) -> int:
    sequence = data.layout.sequence[piece]
    return data.leaders[sequence] if len(data.leaders) else sequence


@kernel
def join_units(data: Data, links: Links) -> None:
    """Give each piece the sum over its unit."""
    shares, sequence = apart(links.shares), data.layout.sequence
    if not (data.layout.n_linked or len(data.leaders)):
        return
    for unit in range(len(sequence)):
        links.by_unit[unit] = 0.0
    for piece in range(len(sequence)):
        if sequence[piece] >= 0:
            links.by_unit[_unit_of(data, piece)] += shares[piece // WIDTH, piece % WIDTH]
    for piece in range(len(sequence)):
        if sequence[piece] >= 0:
            shares[piece // WIDTH, piece % WIDTH] = links.by_unit[_unit_of(data, piece)]


@kernel
def share_out(model: Model, data: Data, tile: int, links: tuple[Links, ...]) -> Lanes:
    """After `join_units`, the shares. Returns each unit's log-likelihood at its first piece, and 0 at the others."""
    top, scale, gate = splat(-1e300), splat(0.0), data.heads[tile, model.membership.column]
    for number in range(len(model.classes)):
        top = maximum(links[number].shares[tile], top)
    for number in range(len(model.classes)):
        shares = links[number].shares
        shares[tile] = where(shares[tile] > -math.inf, exp(shares[tile] - top), 0.0)
        scale += shares[tile]
    for number in range(len(model.classes)):
        shares = links[number].shares
        shares[tile] = where(shares[tile] > _NO_SHARE * scale, shares[tile] / scale, 0.0)
    return where(gate == gate, top + log(scale), 0.0)


@kernel
def tally_membership(
    model: Model,
    theta: Floats,
    data: Data,
    tile: int,
    weight: Lanes,
    curved: bool,
    links: tuple[Links, ...],
    s: Scratch,
) -> None:
    part, heads = model.membership, data.heads[tile : tile + 1]
    part.emit(part, theta, heads, s.values[0])
    for number in range(len(model.classes)):
        s.posterior[0, number] = weight * links[number].shares[tile]
    part.tally(part, theta, heads, s.values[0], s.posterior, s, curved)
