"""A part's own kernels on rows that stand alone, outside any sequence. Predictions come from here."""

from collections.abc import Callable

from .runtime import WIDTH, FloatMatrix, Floats, Ints, LaneMatrix, Record, apart, exp, kernel
from .structures import Part


class Rows(Record):
    part: Part
    function: Callable[[Part, Floats, LaneMatrix, LaneMatrix], bool]  # as `Part.emit`
    thetas: FloatMatrix  # (data sets, θ)
    bounds: Ints  # (data sets + 1) where each one's rows start
    columns: FloatMatrix  # (columns, rows) the part's own
    wanted: Ints  # which columns of the function's values
    cells: LaneMatrix  # (steps, columns) memory to work in
    values: LaneMatrix  # (steps and any spare rows, room) likewise
    out: FloatMatrix  # (rows, wanted)


@kernel
def on_rows(job: Rows) -> None:
    """out = the function's values at each row, never as logarithms."""
    cells, values, at_once = apart(job.cells), apart(job.values), WIDTH * len(job.cells)
    for number in range(len(job.thetas)):
        stop = job.bounds[number + 1]
        for first in range(job.bounds[number], stop, at_once):
            count = min(at_once, stop - first)
            steps = (count + WIDTH - 1) // WIDTH
            for c in range(len(job.columns)):
                for place in range(steps * WIDTH):  # the last row fills the spare lanes
                    value = job.columns[c, min(first + place, stop - 1)]
                    cells[place // WIDTH, job.part.column + c, place % WIDTH] = value
            if job.function(
                job.part, job.thetas[number], job.cells[:steps], job.values[: steps + len(job.values) - len(job.cells)]
            ):
                for t in range(steps):
                    for c in range(len(job.wanted)):
                        job.values[t, job.wanted[c]] = exp(job.values[t, job.wanted[c]])
            for place in range(count):
                for c in range(len(job.wanted)):
                    job.out[first + place, c] = values[place // WIDTH, job.wanted[c], place % WIDTH]
