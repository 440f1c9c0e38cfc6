"""Drawing from a model on copies of one sample, with the lags fed back step by step."""

from typing import Any

import numpy as np

from hmm_kernels import sampling
from hmm_kernels.feedback import OPERATIONS, Program, feed_back
from hmm_kernels.runtime import WIDTH, lane_zeros
from hmm_kernels.structures import Sequences

from ..arrays import Array
from ..model.blocks.responses import ResponseBlock
from ..model.chains.blocks import ChainBlock
from ..model.encoding import Sample
from ..model.formulas.feedback import Feedback
from ..model.structure import Structure
from .parts import kernels_of, part_of, room_of, spare_rows_of
from .rows import chain_probabilities, hazards


def has_quantile_kernel(block: ResponseBlock) -> bool:
    return hasattr(kernels_of(block), "quantile")


def draw(
    structure: Structure, theta: Array, sample: Sample, feedback: Feedback, uniforms: Array, responses: Array
) -> Array:
    """Returns the hidden states (copies × occasions), and fills in the `responses` that have a quantile kernel.

    `uniforms` has a row for the states, and then one for each response. Each class draws every unit, and keeps its own.
    """
    if structure.membership is None:
        return _draw_class(structure, theta, sample, feedback, uniforms, responses)
    uniforms, given = uniforms.copy(), responses.copy()
    classes, hidden = (
        _draw_classes(structure.membership, theta, sample, uniforms[0]),
        np.full(uniforms.shape[1], np.nan),
    )
    for number, (component, places) in enumerate(zip(structure.components, structure.places)):
        own, drawn = classes == number, given.copy()
        states = _draw_class(component, theta[places], sample, feedback, uniforms, drawn)
        hidden[own], responses[:, own] = sum(structure.shape[:number]) + states[own], drawn[:, own]
    return hidden


def _draw_classes(block: ChainBlock, theta: Array, sample: Sample, uniforms: Array) -> Array:
    """(copies × occasions), NaN outside the sequences. A class takes the number of its unit's first state, and leaves
    it uniform again."""
    columns, uniforms = block.own(sample.heads), uniforms.reshape(-1, sample.cells.shape[1])
    leaders = np.flatnonzero(columns[0] == columns[0])
    shares, rows = chain_probabilities(block, theta[None], columns[:, leaders])[:, 0], sample.sources[leaders]
    below, each = shares.cumsum(axis=1) - shares, np.arange(len(leaders))
    drawn = ((below < uniforms[:, rows, None]) & (shares > 0)).cumsum(axis=2).argmax(axis=2)
    uniforms[:, rows] = (uniforms[:, rows] - below[each, drawn]) / shares[each, drawn]
    by_unit, classes = np.full((len(uniforms), sample.units[-1] + 1), np.nan), np.full(uniforms.shape, np.nan)
    by_unit[:, sample.units[leaders]] = drawn
    classes[:, sample.rows] = by_unit[:, np.repeat(sample.units, sample.lengths)]
    return classes.ravel()


def _draw_class(
    structure: Structure, theta: Array, sample: Sample, feedback: Feedback, uniforms: Array, responses: Array
) -> Array:
    mixing = {block: np.zeros((structure.k, 0)) for block in structure.responses}
    if structure.correlations:
        from scipy.special import ndtri

        uniforms = uniforms.copy()
    for correlations in structure.correlations:
        factors = np.linalg.cholesky(correlations.matrices(theta)) + np.zeros((structure.k, 1, 1))
        for row, block in enumerate(correlations.members):
            mixing[block], own = factors[:, row, row::-1].copy(), uniforms[1 + structure.responses.index(block)]
            ndtri(own, out=own)
    drawn = [
        sampling.Drawn(
            part_of(block, ()), number, kernels_of(block).quantile, block.constants(theta[block.span]), mixing[block]
        )
        for number, block in enumerate(structure.responses)
        if has_quantile_kernel(block)
    ]
    blocks, states = [*structure.chain, *structure.responses], np.full(uniforms.shape[1], np.nan)
    cells, ending = sample.cells, np.zeros((0, 0))
    if structure.spec.exact:
        own = structure.transition.n_columns
        cells = np.vstack([structure.transition.as_probabilities(cells), cells[own:]])
    if structure.stays:
        ending = np.ascontiguousarray(hazards(structure, theta, int(sample.lengths.max())).reshape(2 * structure.k, -1))
    run_program: Any = feed_back if feedback.steps else None
    job = sampling.Sampler(
        k=structure.k,
        initials=tuple(part_of(block, ("emit",)) for block in structure.initials),
        transition=part_of(structure.transition, ("emit",)),
        varying=structure.transition.n_columns > 0,
        hazards=ending,
        theta=np.ascontiguousarray(theta),
        cells=Sequences(cells, sample.sources, sample.lengths),
        heads=sample.heads,
        drawn=tuple(drawn),
        program=_program(feedback, sample.cells.shape[1]),
        feed_back=run_program,
        row=lane_zeros(1, max(len(sample.cells), len(sample.heads))),
        values=lane_zeros(1 + spare_rows_of(structure.transition), max(structure.k**2, *map(room_of, blocks))),
        numbers=np.zeros(max(structure.k, *(len(block.placements) + block.n_extras for block in blocks))),
        rows=np.zeros(4 * WIDTH, np.int64),
        uniforms=uniforms,
        responses=responses,
        states=states,
    )
    sampling.draw(job)
    return states


def _program(feedback: Feedback, occasions: int) -> Program:
    steps = [(OPERATIONS.index(word), number, back) for word, number, back in feedback.steps]
    return Program(
        steps=np.array(steps, np.int64).reshape(-1, 3),
        numbers=np.array(feedback.numbers, float),
        inputs=np.array(feedback.inputs, float).reshape(-1, occasions),
        stack=np.zeros(len(steps)),
    )
