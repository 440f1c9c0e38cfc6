"""A column of states that are known, or known to lie in a set. The kernels have a state, or -1 - n for set n."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..data.columns import Factor, as_number, plain
from ..data.panel import PanelData
from ..errors import DataError
from .coding import Coding
from .formulas.source import Column
from .spec import Spec


def read_known(spec: Spec, coding: Coding, panel: PanelData, fitting: bool) -> tuple[Coding, Array]:
    """The coding gains any sets that it lacks."""
    name = str(spec.known_states)
    if not fitting and name not in panel.columns:
        return coding, np.full(panel.n_occasions, np.nan)
    known, sets = panel.column(name, strict=False), list(coding.sets)

    def refuse(state: float, row: int) -> None:
        raise DataError(
            f"Column {name!r} has the state {plain(state)} at {panel.where(row)}, but the model's states run from 0 to "
            f"{spec.states - 1}."
        )

    if not isinstance(known, Factor):
        if (faulty := (known < 0) | (known >= spec.states) | (known > np.floor(known))).any():
            refuse(known[faulty.argmax()], int(faulty.argmax()))
        return coding, known
    cells = np.full(len(known.levels) + 1, np.nan)
    for code in np.unique(known.codes[known.codes >= 0]).tolist():
        level = known.levels[code]
        numbers = [as_number(each.strip()) for each in level.split("|")] if isinstance(level, str) else [level]
        if None in numbers:
            raise DataError(
                f"The known states in {name!r} must be numbers from 0, or sets such as '1|2', not text such as "
                f"{level!r}."
            )
        for state in (each for each in numbers if each not in range(spec.states)):
            refuse(state, int((known.codes == code).argmax()))  # type: ignore[arg-type]
        states = tuple(sorted(set(map(int, numbers))))  # type: ignore[arg-type]
        if len(states) > 1 and states not in sets:
            sets.append(states)
        cells[code] = states[0] if len(states) == 1 else -1 - sets.index(states)
    return replace(coding, sets=tuple(sets)), cells[known.codes]


def write_known(coding: Coding, like: Array, states: Array) -> Column:
    """Drawn states, where the cells `like` show one. A set stays if it holds the state, and else gives way to it."""
    cells = states + 0 * like
    if not (like < 0).any():
        return cells
    k = int(np.nanmax(cells, initial=0)) + 1
    for number, each in enumerate(coding.sets):
        cells[(like == -1 - number) & np.isin(states, each)] = k + number
    levels = (*map(str, range(k)), *("|".join(map(str, each)) for each in coding.sets))
    return Factor(np.fmax(cells, -1).astype(np.int32), levels, True)
