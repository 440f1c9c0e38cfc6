"""The columns of data that a chain's blocks read."""

from dataclasses import replace

import numpy as np

from ...arrays import Array, Indices, Mask
from ...data.columns import level_name
from ...data.panel import PanelData
from ...data.steps import CONTINUOUS, ROW
from ...errors import DataError, ModelError
from ..coding import Coding
from ..formulas.design import Design
from ..formulas.source import Source
from ..formulas.syntax import Variable
from ..spec import Spec


def refuse_unsuited_times(spec: Spec, panel: PanelData) -> None:
    step = panel.grid.step
    if step == CONTINUOUS and not spec.rates and spec.states > 1:
        raise ModelError(
            "The data's times are continuous, but the model's chain moves in steps. Give transition=Rates(), or "
            "step='row' to take the rows as consecutive occasions."
        )
    if spec.rates and (step == ROW or panel.grid.cycle is not None):
        raise ModelError("Rates need the time that passes between rows. Give one time column, and step='continuous'.")


def chain_columns(design: Design, source: Source, needed: Mask, title: str) -> tuple[Design, Array]:
    """A gate, then the covariates. The chain cannot step over a missing covariate, as a response can."""
    design, matrix = design.build(source, needed)
    gate = np.where(np.isnan(matrix[:1]).any(axis=0), np.nan, 0.0)
    if (lacking := needed & np.isnan(gate)).any():
        place = int(lacking.argmax())
        variable = design.lacking(source, place)
        raise DataError(
            f"The {title} probabilities need {variable.name}, which is missing at {source.where(place)}. "
            f"{_way_out(variable, source, place)}"
        )
    return design, np.vstack([gate, matrix])


def _way_out(variable: Variable, source: Source, place: int) -> str:
    """What to do about a covariate that the chain lacks."""
    row, reads = place if source.rows is None else int(source.rows[place]), set(variable.reads())
    split = "make the rows after it a unit of their own, with one more column in id="
    reads = {(name, back + source.delay * (name not in source.responses)) for name, back in reads}
    if any(source.positions[place] < back for _, back in reads):
        return "Nothing precedes a unit's first occasion: use lag(..., fill=)."
    skipped = not np.isin([row - back for _, back in reads], source.panel.given_rows).all()
    close_up = f"give step={'continuous' if source.delay else 'row'!r} if no occasion was really skipped, or " * skipped
    if any(name in source.responses for name, _ in reads):
        return f"A missing response cannot be filled in: {close_up}{split}."
    if not skipped:
        return f"Fill it in, or {split}."
    return (
        f"The data have no row for the occasion that it comes from. Add one with the covariate filled in "
        f"(panel.to_frame(inserted=True) has every such row), {close_up}{split}. A function of the time, written in "
        f"the formula as in hour(t) or cos(2 * pi * t / 24), needs no row."
    )


def transition_columns(spec: Spec, coding: Coding, source: Source, needed: Mask, fitting: bool) -> tuple[Coding, Array]:
    if coding.transition is not None:
        design, columns = chain_columns(coding.transition, source.for_moves(bool(spec.rates)), needed, "transition")
        if spec.rates:
            columns[0] += source.panel.grid.intervals()
        if fitting:
            columns[0, ~needed] = np.nan
        return replace(coding, transition=design), columns
    times = source.panel.times()
    if not coding.times:
        wanted = needed if fitting else source.positions > 0
        coding = replace(coding, times=tuple(times.levels[code] for code in np.unique(times.codes[wanted])))
        if not coding.times:
            raise DataError("No unit has two occasions, so there are no transitions by time.")
    places = {level_name(time): place for place, time in enumerate(coding.times)}
    cases = np.array([places.get(level_name(time), np.nan) for time in times.levels], float)[times.codes]
    if (unknown := needed & np.isnan(cases)).any():
        raise DataError(f"The model has no transition probabilities into {source.where(int(unknown.argmax()))}.")
    return coding, cases[None]


def entry_columns(spec: Spec, coding: Coding, needed: Mask, observed: Mask, known: Array | None) -> list[Array]:
    """u and v of `hmm_kernels.chains.rates`: how the chain may enter an exact state at each occasion.

    An entry is recorded when it happens, so there is none at an occasion that cannot show it, if anything follows.
    After that, and where a set of states leaves it open, there is the ordinary probability of having entered.
    """
    if known is None:
        return [1.0 * ~needed, 1.0 * (needed & observed)]
    either = [
        -1 - number for number, each in enumerate(coding.sets) if {*each} - {*spec.exact} and {*each} & {*spec.exact}
    ]
    ordinary = ~needed | np.isin(known, either)
    return [1.0 * ordinary, 1.0 * (~ordinary & (known == known if spec.exact_by_known_states else observed))]


def membership_columns(coding: Coding, source: Source, units: Indices, needed: Mask) -> tuple[Coding, Array]:
    """(columns, sequences) with a gate at each unit's first sequence that is `needed`, or else at its first."""
    order = np.lexsort([~needed, units])
    leaders = order[np.diff(units[order], prepend=-1) > 0]
    own = np.zeros((1, len(leaders)))
    if coding.membership is not None:
        first = source.at(source.panel.bounds[units[leaders]])
        design, own = chain_columns(coding.membership, first, needed[leaders], "class")
        coding = replace(coding, membership=design)
    columns = np.full((len(own), len(units)), np.nan)
    columns[:, leaders] = own
    return coding, columns
