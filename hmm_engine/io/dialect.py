"""What a file may leave open, and what a reader makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..data.columns import as_number
from ..data.panel import Marks
from ..data.storage import Stored
from ..data.units import names_of
from ..errors import DataError

_USUAL = ("NA", "NaN", "nan")


def marks_of(missing: Any) -> Marks:
    if isinstance(missing, Mapping):
        return {str(name): _listed_marks(own) for name, own in missing.items()}
    return None if missing is None else _listed_marks(missing)


def _listed_marks(missing: Any) -> list[str]:
    marks = [mark.strip() for mark in names_of(missing)]
    for mark in marks:
        if "," in mark and any(as_number(part.strip()) is not None for part in mark.split(",")):
            raise DataError(f"missing={mark!r} has a comma. Give each mark apart, and a fraction with a point.")
    return marks


@dataclass(frozen=True)
class Dialect:
    """See `Panel.read`."""

    missing: Marks
    sep: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    sheet: str | int | None
    skip: int | None
    date_format: str | None
    header: bool
    labels: bool

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal= must be '.' or ',', not {self.decimal!r}.")
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands == self.decimal):
            raise DataError(f"thousands= must be one character other than the decimal mark, not {self.thousands!r}.")
        if not isinstance(self.header, bool):
            raise DataError(f"header= must be True or False, not {self.header!r}. skip= counts the lines above it.")
        if self.skip is not None and not (isinstance(self.skip, int) and self.skip >= 0):
            raise DataError(f"skip= must be a whole number, 0 or more, not {self.skip!r}.")

    @property
    def decimal_mark(self) -> str | None:
        """As far as the options say."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    def chosen(self, names: list[str], suitable: list[str], what: str) -> str:
        """The table that `sheet` gives by name or position or, without it, the only suitable one."""
        if self.sheet is None:
            found = suitable or names
        elif str(self.sheet) in names:
            found = [str(self.sheet)]
        else:
            found = [name for position, name in enumerate(names) if str(position) == str(self.sheet)]
        if len(found) != 1:
            raise DataError(f"Choose a {what} with sheet=: {', '.join(map(repr, names))}.")
        return found[0]

    def has_only_levels(self, column: str) -> bool:
        """An empty list for one column says that what looks like a mark there is a level."""
        return isinstance(self.missing, dict) and column in self.missing and not any(self.missing[column])

    def marks_in(self, column: str) -> list[str]:
        return [*self.marks, *(self.missing.get(column, ()) if isinstance(self.missing, dict) else ())]

    @property
    def marks(self) -> list[str]:
        """What is missing in every column. An empty list leaves NA a value, such as Namibia's code."""
        if not isinstance(self.missing, list):
            return ["", *_USUAL]
        return ["", *_USUAL, *self.missing] if any(self.missing) else [""]


@dataclass(frozen=True)
class Wanted:
    """The columns that the user has named."""

    id: tuple[str, ...]
    time: tuple[str, ...]
    weight: tuple[str, ...]
    wide: tuple[str, ...]

    @property
    def expected(self) -> list[str]:
        """Those that the file must have."""
        return [*self.id, *self.weight, *(() if self.wide else self.time)]

    @property
    def bare(self) -> bool:
        """Whether nothing but its place says where a row belongs."""
        return not (self.id or self.time or self.wide)


@dataclass
class Raw:
    """A file's columns by name."""

    columns: dict[str, Stored]
    typed: bool = False  # else text may spell numbers
    decimal: str | None = "."  # None if the file leaves it open
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column and code
