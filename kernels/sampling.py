"""Drawing states and responses step by step, sixteen sequences at a time, with the kernels that fit them.

Each number is a distribution inverted at its own uniform number, so a draw does not depend on what is drawn beside it.
"""

import math
from collections.abc import Callable

from .families.general import parameters_of, predict_parameters
from .families.table import quantile as pick
from .feedback import Program
from .runtime import WIDTH, FloatMatrix, Floats, Ints, LaneMatrix, Record, apart, kernel
from .structures import NO_MASS, Part, Sequences


class Drawn(Record):
    """A response that has a quantile kernel."""

    part: Part
    number: int  # its row of the responses
    quantile: Callable[[float, Floats, Floats], float]
    constants: FloatMatrix  # (k, any) what `quantile` needs in each state besides the parameters
    mixing: FloatMatrix  # (k, any) if it is correlated: the weights of its own normal number and of those before it


class Sampler(Record):
    """The sequences are drawn over and over, as many times as the last three fields have room for."""

    k: int
    initials: tuple[Part, ...]
    transition: Part
    varying: bool  # as in `Chain`
    hazards: FloatMatrix  # (2 k, ages) the chance that a stay ends, and then that the first does; empty if geometric
    theta: Floats
    cells: Sequences  # a response is drawn where it is not NaN
    heads: FloatMatrix  # (columns, sequences)
    drawn: tuple[Drawn, ...]
    program: Program
    feed_back: Callable[[Program, int, int, FloatMatrix, int, FloatMatrix, int], None]  # None if the program is empty
    row: LaneMatrix  # (1, columns) memory to work in, as are the next three
    values: LaneMatrix  # (1 and any spare rows, room)
    numbers: Floats
    rows: Ints  # (4 × WIDTH)
    uniforms: FloatMatrix  # (1 + responses, copies × occasions) the states' first; normal for correlated responses
    responses: FloatMatrix  # (responses, copies × occasions) what is not drawn stays
    states: Floats  # (copies × occasions) stays NaN where the chain lacks the covariates to go


@kernel
def _start(job: Sampler, first: int, lanes: int) -> int:
    """Draw the first state of each lane's sequence, and note where it lies. Returns the greatest length."""
    k, count, longest = job.k, len(job.cells.sources), 0
    occasions, rows, lengths = job.rows, job.rows[WIDTH:], job.rows[2 * WIDTH :]
    for lane in range(lanes):
        copy, sequence = divmod(first + lane, count)
        occasions[lane], lengths[lane] = job.cells.sources[sequence], job.cells.lengths[sequence]
        rows[lane] = copy * len(job.cells.columns[0]) + occasions[lane]
        longest, job.rows[3 * WIDTH + lane] = max(longest, lengths[lane]), 0
        for c in range(len(job.heads)):
            apart(job.row)[0, c, lane] = job.heads[c, sequence]
    for number in range(len(job.initials)):
        part = job.initials[number]
        for lane in range(lanes, WIDTH):
            apart(job.row)[0, part.column, lane] = math.nan
        part.emit(part, job.theta, job.row, job.values)
        for lane in range(lanes):
            if not math.isnan(apart(job.row)[0, part.column, lane]):
                for u in range(k):
                    job.numbers[u] = apart(job.values)[0, u, lane]
                job.states[rows[lane]] = pick(job.uniforms[0, rows[lane]], job.numbers, job.numbers[:k])
    for c in range(len(job.row[0])):
        job.row[0, c] = math.nan
    return longest


@kernel
def _move(job: Sampler, t: int, lanes: int) -> None:
    part, k, rows, lengths = job.transition, job.k, job.rows[WIDTH:], job.rows[2 * WIDTH :]
    begun = job.rows[3 * WIDTH :]  # the step at which each lane's stay began
    if job.varying:
        part.emit(part, job.theta, job.row, job.values)
    for lane in range(lanes):
        row = rows[lane] + t
        if t >= lengths[lane] or math.isnan(job.states[row - 1]):
            continue
        state, share = int(job.states[row - 1]), job.uniforms[0, row]
        if len(job.hazards):
            hazard = job.hazards[state + (0 if begun[lane] else k), t - 1 - begun[lane]]
            if share >= hazard:
                job.states[row] = state
                continue
            share, begun[lane] = share / hazard, t
        origin = k * state
        moves = job.theta[part.offset + origin :]
        if job.varying:
            if math.isnan(apart(job.row)[0, part.column, lane]):
                continue
            moves = job.numbers
            for j in range(k):
                moves[j] = apart(job.values)[0, origin + j, lane]
        job.states[row] = pick(share, moves, moves[:k])


@kernel
def _inverted(job: Sampler, drawn: Drawn, state: int, row: int, parameters: Floats) -> float:
    share, mixing = job.uniforms[1 + drawn.number, row], drawn.mixing[state]
    if len(mixing):
        noise = 0.0
        for back in range(len(mixing)):
            noise += mixing[back] * job.uniforms[1 + drawn.number - back, row]
        return parameters[0] + parameters[1] * noise
    if drawn.part.mass != NO_MASS:
        mass = parameters[len(drawn.part.links) - 1]
        if share <= mass:
            return 0.0
        share = (share - mass) / (1.0 - mass)
    return drawn.quantile(share, parameters, drawn.constants[state])


@kernel
def _respond(job: Sampler, drawn: Drawn, t: int, lanes: int) -> None:
    part, rows, lengths = drawn.part, job.rows[WIDTH:], job.rows[2 * WIDTH :]
    if len(part.links):
        predict_parameters(part, job.theta, job.row, job.values)
    for lane in range(lanes):
        row = rows[lane] + t
        if t >= lengths[lane] or math.isnan(apart(job.row)[0, part.column, lane]):
            continue
        y = math.nan
        if not math.isnan(job.states[row]):
            state, check = int(job.states[row]), 0.0
            own = apart(parameters_of(part, job.values, 0, state))
            for a in range(len(part.links)):
                job.numbers[a] = own[a, lane]
                check += job.numbers[a]
            for extra in range(part.n_extras):
                job.numbers[len(part.links) + extra] = apart(job.row)[0, part.extras + extra, lane]
            if math.isfinite(check):
                y = _inverted(job, drawn, state, row, job.numbers[: len(own) + part.n_extras])
        job.responses[drawn.number, row] = y


@kernel
def draw(job: Sampler) -> None:
    """Fill the states and the responses. A response whose parameters are not finite becomes NaN."""
    columns, cells = job.cells.columns, apart(job.row)[0]
    total = len(job.cells.sources) * (len(job.states) // len(columns[0]))
    occasions, rows, lengths = job.rows, job.rows[WIDTH:], job.rows[2 * WIDTH :]
    for first in range(0, total, WIDTH):
        lanes = min(WIDTH, total - first)
        for t in range(_start(job, first, lanes)):
            for lane in range(lanes):
                if t < lengths[lane]:
                    for c in range(len(columns)):
                        cells[c, lane] = columns[c, occasions[lane] + t]
                    if t and len(job.program.steps):  # what precedes a sequence is never drawn
                        job.feed_back(job.program, t, occasions[lane] + t, job.responses, rows[lane] + t, cells, lane)
            if t:
                _move(job, t, lanes)
            for number in range(len(job.drawn)):
                _respond(job, job.drawn[number], t, lanes)
