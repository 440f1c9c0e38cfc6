"""Drawing from a model on copies of one sample, with the lags fed back step by step."""

from typing import Any

import numpy as np

from hmm_kernels import sampling
from hmm_kernels.feedback import OPERATIONS, Program, feed_back
from hmm_kernels.runtime import WIDTH, lane_zeros

from ..arrays import Array
from ..model.blocks.responses import ResponseBlock
from ..model.encoding import Sample
from ..model.formulas.feedback import Feedback
from ..model.structure import Structure
from .parts import kernels_of, part_of, room_of
from .subsets import as_sequences


def has_quantile_kernel(block: ResponseBlock) -> bool:
    return hasattr(kernels_of(block), "quantile")


def draw(
    structure: Structure, theta: Array, sample: Sample, feedback: Feedback, uniforms: Array, responses: Array
) -> Array:
    """Returns the states (copies × occasions), and fills in those of the `responses` that have a quantile kernel.

    `uniforms` has a row for the states, and then one for each response.
    """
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
    run_program: Any = feed_back if feedback.steps else None
    job = sampling.Sampler(
        k=structure.k,
        initials=tuple(part_of(block, ("emit",)) for block in structure.initials),
        transition=part_of(structure.transition, ("emit",)),
        varying=structure.transition.n_columns > 0,
        theta=theta,
        cells=as_sequences(sample, sample.lengths)[0],
        heads=sample.heads,
        drawn=tuple(drawn),
        program=_program(feedback, sample.cells.shape[1]),
        feed_back=run_program,
        row=lane_zeros(1, max(len(sample.cells), len(sample.heads))),
        values=lane_zeros(1, max(structure.k**2, *map(room_of, blocks))),
        numbers=np.zeros(max(structure.k, *(len(block.placements) + block.n_extras for block in blocks))),
        rows=np.zeros(3 * WIDTH, np.int64),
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
