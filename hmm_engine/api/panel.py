"""The data that users hand over."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..data.frames import to_frame
from ..data.grid import step_text
from ..data.panel import PanelData
from ..errors import DataError
from ..io.dialect import Dialect, marks_of
from ..io.reading import read_panel


class Panel:
    """Long data: a row for each unit and occasion.

    A panel cannot be changed, can be pickled, and is not affected by later changes to the table it was made from.
    Units are taken in ascending id. An occasion that a unit skipped is inserted, with its values missing.

    Parameters
    ----------
    frame : table or dict
        A pandas, polars or Arrow table, or a dict of columns. Named index levels count as columns.
    id : str or list of str, optional
        The column or columns that tell units apart. Without it there is one sequence.
    time : str or list of str, optional
        The column that orders each unit's rows. Without it they are taken as they come. With ["day", "beep"] the
        occasions are every beep of every day.
    step : number or str, optional
        The time between occasions, such as 2, "1 month" or "business day", "row" if the times only give an order, or
        "continuous" for irregular times under `Rates`.
        By default the commonest gap.
    weight : str, optional
        A column of whole-number frequencies, constant within each unit.

    Examples
    --------
    >>> import hmm_engine as he
    >>> visits = {"person": [1, 1, 1, 2, 2], "year": [2019, 2020, 2022, 2020, 2021], "y": [0, 1, 1, 0, None]}
    >>> he.Panel(visits, id="person", time="year")
    <Panel: 2 units, 6 occasions, 1 inserted, step 1; columns person, year, y>
    """

    if TYPE_CHECKING:  # or help would print the annotation
        _data: PanelData

    def __init__(
        self,
        frame: Any,
        id: str | Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        step: Any = None,
        weight: str | None = None,
    ) -> None:
        object.__setattr__(self, "_data", PanelData.from_table(frame, id, time, step, weight))

    @classmethod
    def from_sequences(
        cls, sequences: Any, lengths: ArrayLike | None = None, columns: str | Sequence[str] | None = None
    ) -> Self:
        """Make a panel from lists or arrays.

        Parameters
        ----------
        sequences : list or array
            A list of sequences, an n × T array, or a stacked column with `lengths`. None and NaN are missing, and a
            string is a sequence of letters.
        lengths : list of int, optional
            The length of each stacked sequence.
        columns : str or list of str, optional
            The names of the variables, by default "y". With d names each sequence is T × d, and stacked ones are
            hmmlearn's X.

        Returns
        -------
        Panel
            With the variables and a column `id`, which counts the sequences from 0.

        Examples
        --------
        >>> import hmm_engine as he
        >>> he.Panel.from_sequences([[0, 1, 1], [1, None, 0, 0]])
        <Panel: 2 units, 7 occasions; columns id, y>
        >>> he.Panel.from_sequences([[0.1, 5], [0.4, 7], [0.2, 6]], lengths=[2, 1], columns=["a", "b"])
        <Panel: 2 units, 3 occasions; columns id, a, b>
        """
        return cls._holding(PanelData.from_sequences(sequences, lengths, columns))

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        missing: Any = None,
        *,
        id: str | Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        step: Any = None,
        weight: str | None = None,
        wide: str | Sequence[str] | None = None,
        sep: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        skip: int | None = None,
        date_format: str | None = None,
        header: bool = True,
        labels: bool = True,
    ) -> Self:
        """Read a panel from a file.

        Parameters
        ----------
        path : str or path
            Delimited text, which may be compressed, a spreadsheet, or a Parquet, Feather, Stata, SPSS, SAS or R file.
        missing : value, list or dict, optional
            Marks of a missing value besides empty cells, NA and NaN, for every column or by column. An empty list
            makes NA a value.
        id, time, step, weight : optional
            As for `Panel`.
        wide : str or list of str, optional
            The variables that have a column for each occasion: "y" finds y1, y2, ... and "y=wave *" gives a pattern,
            with * for the time. `time` then names the new column of occasions.
        sep : str, optional
            One character, "tab", or "space" for runs of spaces. By default it is found from the file.
        decimal, thousands : str, optional
            The marks in numbers. Needed where digits are grouped, or where 1.234 could be read in two ways.
        encoding : str, default "utf-8"
            The encoding of text.
        sheet : str or int, optional
            The sheet or R data frame, by name or by position from 0. By default the only one with the named columns.
        skip : int, optional
            The number of lines above the header. By default it is found from the file.
        date_format : str, optional
            The format of the times, such as "%d/%m/%Y", or "excel" for day numbers.
        header : bool, default True
            False if there is no row of names. The columns are then "1", "2" and so on.
        labels : bool, default True
            False keeps the codes of labelled values.

        Returns
        -------
        Panel
            In long form, whatever the form of the file.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import hmm_engine as he
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "waves.csv")
        ...     _ = path.write_text("id,y1,y2,y3\\n1,0,1,1\\n2,1,-99,0\\n")
        ...     he.Panel.read(path, missing=-99, id="id", wide="y", time="wave")
        <Panel: 2 units, 6 occasions, step 1; columns id, wave, y>
        """
        marks = marks_of(missing)
        dialect = Dialect(marks, sep, decimal, thousands, encoding, sheet, skip, date_format, header, labels)
        return cls._holding(read_panel(path, dialect, id, time, step, weight, wide))

    @classmethod
    def blank(cls, units: int, length: ArrayLike) -> Self:
        """Make a panel that has occasions and no variables.

        Parameters
        ----------
        units : int
            The number of units.
        length : int or list of int
            The number of occasions: one for all units, or one for each.

        Returns
        -------
        Panel
            With only the columns `id` and `t`, both from 0.

        Examples
        --------
        >>> import hmm_engine as he
        >>> he.Panel.blank(2, [1, 3])
        <Panel: 2 units, 4 occasions, step 1; columns id, t>
        """
        return cls._holding(PanelData.blank(units, length))

    @classmethod
    def _holding(cls, data: PanelData) -> Self:
        panel = object.__new__(cls)
        object.__setattr__(panel, "_data", data)
        return panel

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Panel cannot be changed. Make a new one from to_frame().")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        """Whether both stand for the very same data, as a panel and its fit's `panel` do. No values are compared."""
        return self._data is other._data if isinstance(other, Panel) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._data)

    def __repr__(self) -> str:
        parts = [f"{self.n_units:,} unit{'s' * (self.n_units != 1)}"]
        parts += [f"{self.n_occasions:,} occasion{'s' * (self.n_occasions != 1)}"]
        parts += [f"{self.n_inserted:,} inserted"] * (self.n_inserted > 0)
        parts += [f"step {step_text(self.step)}"] * (self.step is not None)
        return f"<Panel: {', '.join(parts)}; columns {', '.join(self.columns)}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all columns.

        Returns
        -------
        tuple of str
            The id, time and weight are among them.
        """
        return self._data.columns

    @property
    def id(self) -> tuple[str, ...]:
        """The names of the columns that tell units apart.

        Returns
        -------
        tuple of str
            Empty if no id was given.
        """
        return self._data.id

    @property
    def time(self) -> str | tuple[str, ...] | None:
        """The name of the column that orders each unit's rows.

        Returns
        -------
        str, tuple of str or None
            A tuple if there are several, and None if the rows are taken as they come.
        """
        return self._data.time

    @property
    def weight(self) -> str | None:
        """The name of the column of frequencies.

        Returns
        -------
        str or None
            None if every unit counts once.
        """
        return self._data.weight

    @property
    def step(self) -> Any:
        """The time between occasions.

        Returns
        -------
        number, str, tuple or None
            A number, or a text such as "1 month" or "row". With several time columns, a tuple of that and the values
            of each inner column. None if there are no times, or no gap between them to go by.
        """
        return self._data.step

    @property
    def n_units(self) -> int:
        """The number of units.

        Returns
        -------
        int
            Each counts once, whatever its weight.
        """
        return self._data.n_units

    @property
    def n_occasions(self) -> int:
        """The number of occasions of all units together.

        Returns
        -------
        int
            Inserted ones are included, and weights are not applied.
        """
        return self._data.n_occasions

    @property
    def n_inserted(self) -> int:
        """The number of skipped occasions.

        Returns
        -------
        int
            Those between a unit's first row and its last that have no row of their own.
        """
        return self._data.n_inserted

    @property
    def units(self) -> pd.Index:
        """The ids of the units, ascending.

        Returns
        -------
        pandas.Index
            A MultiIndex if there are several id columns. Without any, the one unit is 0.
        """
        return self._data.units

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each unit's frequency.

        Returns
        -------
        numpy.ndarray
            Read-only, in the order of `units`. All 1 without a weight column.
        """
        return self._data.weights

    def to_frame(self, inserted: bool = False) -> pd.DataFrame:
        """The rows as a table, sorted by id and time.

        Parameters
        ----------
        inserted : bool, default False
            Whether skipped occasions have a row too, to be filled in.

        Returns
        -------
        pandas.DataFrame
            A copy, with every column of the panel.
        """
        return to_frame(self._data, inserted)


def data_of(panel: Panel) -> PanelData:
    """What a panel holds, for the layers below. Anything but a panel is refused."""
    if not isinstance(panel, Panel):
        raise DataError(
            f"The data must be a Panel, not a {type(panel).__name__}. Wrap a table in Panel(frame, id=...)."
        )
    return panel._data


def panel_of(data: PanelData) -> Panel:
    """The panel that users get for these data. Nothing is copied."""
    return Panel._holding(data)
