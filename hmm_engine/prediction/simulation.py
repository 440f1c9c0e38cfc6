"""Drawing states and responses on the occasions of a panel."""

import numpy as np

from hmm_kernels.paths import draw_paths

from ..arrays import Array
from ..data.panel import PanelData
from ..errors import Explosion, ModelError
from ..model.sample import encode
from .applied import Applied
from .setting import Setting

_VAST = 1e150  # a response whose square is about to overflow


def simulate(
    setting: Setting, like: PanelData, rng: np.random.Generator, state_column: str | None = "state"
) -> PanelData:
    """`like` gives the covariates, the missing cells and the values that are conditioned on.

    Responses that feed back through a lag are redrawn, from the same random numbers, until none changes. Each round
    settles at least one more occasion of every unit, so the result is the draw that going step by step would give.
    """
    spec = setting.structure.spec
    if state_column in spec.variables:
        raise ModelError(f"The model uses the column {state_column!r}. Name another in state_column=.")
    coding, responses = setting.structure.coding, _template(setting, like)
    uniforms = rng.random((1 + len(responses), like.n_occasions)).clip(1e-300)
    lagged = [number for number, family in enumerate(spec.responses) if family.column in spec.columns_read]
    states = np.zeros(like.n_occasions, np.int64)
    while True:
        coding, sample = encode(spec, coding, like, fitting=False, responses=responses)
        structure, theta = setting.under(coding)
        initial, moves = structure.initial_of(theta, sample.heads), structure.transition_of(theta, sample.cells)
        draw_paths(sample.sources, sample.lengths, initial, moves.reshape(len(moves), -1).copy(), uniforms[0], states)
        drawn = []
        for block, y, shares in zip(structure.responses, responses, uniforms[1:]):
            columns, values = block.own(sample.cells), np.empty(len(states))
            for rows in block.stretches(len(states)):
                with np.errstate(over="ignore", invalid="ignore"):  # an explosion is named below
                    distribution = block.distribution(theta[block.span], columns[:, rows], states[rows])
                    values[rows] = distribution.quantile(shares[rows])
            if block.title not in like.columns and len(sample.conditioned):
                raise ModelError(
                    f"The model conditions on {block.title} where its lag is unknown, as at "
                    f"{like.where(sample.conditioned[0])}. Give like= a panel with that column, or use lag(..., fill=)."
                )
            drawn.append(np.where(np.isnan(columns[0]), y if block.title in like.columns else np.nan, values))
            if not (np.abs(values[columns[0] == columns[0]]) < _VAST).all():
                raise Explosion(f"The simulated {block.title} grows without bound. Does its lag make it explode?")
        settled = all(np.array_equal(drawn[number], responses[number], equal_nan=True) for number in lagged)
        responses = drawn
        if settled:
            break
    path = np.where(Applied(structure, theta, sample, like).reached, states, np.nan)
    result = {f.column: f.write(y, levels) for f, y, levels in zip(spec.responses, responses, coding.levels)}
    if spec.known_states in like.columns:
        result[spec.known_states] = np.where(np.isnan(sample.cells[-1]), np.nan, path)
    return like.with_columns(result | ({} if state_column is None else {state_column: path}))


def _template(setting: Setting, like: PanelData) -> list[Array]:
    """The responses of `like`. One that it lacks gets a placeholder at every given occasion."""
    responses = []
    for family, levels in zip(setting.structure.spec.responses, setting.structure.coding.levels):
        placeholders = np.full(like.n_occasions, np.nan)
        placeholders[like.given_rows] = 0.0 if family.discrete else 1.0
        responses.append(family.read(like, levels) if family.column in like.columns else placeholders)
    return responses
