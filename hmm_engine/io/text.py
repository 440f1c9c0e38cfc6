"""Delimited text. The first lines show how it is laid out, and pandas parses the rest, numbers included."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..data.columns import as_number
from ..data.storage import PANDAS, Coded, Stored, as_codes, is_missing
from ..errors import DataError
from .cells import as_lines, decimal_mark, is_text, shown_marks, texts_in
from .dialect import Dialect, Raw, Wanted
from .fixed_width import PLAIN_DATE, from_bytes
from .formats import READABLE
from .header import SAMPLE, Row, extent, find_header, has_names, named

MAX_LINE = 50_000_000  # characters
SPACES = " "  # as a separator: any run of spaces and tabs
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": SPACES, "\\s+": SPACES}
_EXACT_FLOATS = {"float_precision": "round_trip"} if PANDAS < (3, 1) else {}  # exact by default from then on
_NO_MARK = "\x01"  # as pandas' decimal mark, it leaves all fractions as text


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"{path.name} holds {len(names)} files. Unpack it, and read the one that you want.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def read_text(path: Path, wanted: Wanted, dialect: Dialect, as_written: bool) -> Raw:
    """With `as_written`, every cell stays text."""
    try:
        return _TextFile(path, wanted, dialect).read(as_written)
    except UnicodeError:
        raise DataError(
            f"{path.name} is not {dialect.encoding} text. Save it as UTF-8, or give its encoding=: 'cp1252' for most "
            f"CSV files from Windows, 'utf-16' for Excel's Unicode text. If it is not text, its name must end as its "
            f"format's do; these are read: {READABLE}."
        ) from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{path.name} cannot be read as a table; is a quote left open? {error}") from None
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise
        raise DataError(f"{path.name} cannot be unpacked: {error}") from None
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise DataError(f"encoding={dialect.encoding!r} is not a known text encoding.") from None


class _TextFile:
    def __init__(self, path: Path, wanted: Wanted, dialect: Dialect) -> None:
        self.path, self.wanted, self.dialect, skip = path, wanted, dialect, dialect.skip or 0
        top = self._first_lines(skip + SAMPLE)
        lines = top[skip:]
        given, expected = _SEPARATORS.get(dialect.sep or "", dialect.sep), wanted.expected if dialect.header else []
        self.sep = given or _separator(lines, expected, ".csv" in path.name.lower())
        if len(self.sep) != 1:
            raise DataError(f"sep= must be one character, 'tab' or 'space', not {self.sep!r}.")
        reader = _split(lines, self.sep)
        sample = [([cell.strip() for cell in row], reader.line_num) for row in reader]
        self.names, count = find_header([row for row, _ in sample], wanted, dialect, path)
        self.above = top[: skip + (sample[count - 1][1] if count else 0)]  # the lines before the data
        self._padded = any(cell.startswith(" ") for row in csv.reader(lines, delimiter=self.sep) for cell in row)
        self.rows = [row for row, _ in sample[count:] if any(row)]
        if dialect.header and self._has_row_names(lines[len(self.above) - skip :]):
            self.names = ["", *self.names]
        self.width = max(map(len, [self.names, *(row for row, _ in sample[count:])]))

    def _bytes(self) -> IO[bytes]:
        return _UNPACKERS.get(self.path.suffix.lower(), partial(open, mode="rb"))(self.path)

    @contextmanager
    def _text(self, skip: int) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as raw, io.TextIOWrapper(raw, self.dialect.encoding) as file:
            for _ in range(skip):
                file.readline()
            yield file

    def _first_lines(self, count: int) -> list[str]:
        lines = []
        with self._text(0) as file:
            for line in islice(iter(partial(file.readline, MAX_LINE), ""), count):
                if "\0" in line:
                    raise UnicodeError
                if len(line) == MAX_LINE:
                    raise DataError(f"A line of {self.path.name} is beyond the limit of {MAX_LINE:,} characters.")
                lines.append(line.removeprefix("\ufeff"))
            self._usual_line_ends = file.newlines in ("\n", "\r\n")
        return lines

    def _has_row_names(self, lines: list[str]) -> bool:
        """R's `write.table` names every column but the first, which holds distinct quoted names or row numbers."""
        firsts = [row[0] for row in self.rows]
        if {len(row) - 1 for row in self.rows} != {len(self.names)} or not any(row[-1] for row in self.rows):
            return False
        quoted = all(line.startswith('"') for line in [self.above[-1], *lines] if line.strip())
        numbered = all(map(str.isdigit, firsts))
        sure = (quoted and numbered) if self.sep == "," else (quoted or numbered)  # 1,5 may be a fraction
        return sure and len(set(firsts)) == len(firsts)

    def read(self, as_written: bool) -> Raw:
        given = self.dialect.decimal_mark or ("." if self.sep == "," else None)
        sample = [
            cell for row in self.rows for name, cell in zip(self.names, row) if name not in self.wanted.id and cell
        ]
        as_written = as_written or given == self.sep
        mark = given or shown_marks(sample)[0]
        columns = self._parse(mark, as_written)
        decimal = given
        if decimal is None:  # what pandas left as text may show that the first lines misled
            rest = (texts_in(column) for name, column in zip(self.names, columns) if name not in self.wanted.id)
            decimal = decimal_mark([*sample, *(text for texts in rest for text in texts)], self.sep == ";")
            if decimal != mark and not as_written and (mark or any(isinstance(each, Coded) for each in columns)):
                columns = self._parse(decimal, as_written)
        if not as_written and self._lost_something(columns):
            return self.read(as_written=True)
        self._check_lengths(columns)
        return Raw(named(columns, self.names, self.path), decimal=decimal)

    def _lost_something(self, columns: list[Stored]) -> bool:
        """The quick way guesses types piece by piece, misses quotes after spaces, and takes a last NA for a blank."""
        for values in (column.values for column in columns if is_text(column)):
            kinds = set(map(type, values))
            if len(kinds) > 1 or (kinds == {str} and not self._padded and re.search('\n +"', as_lines(values))):
                return True
        return self.wanted.bare and all(is_missing(column[-1:]).all() for column in columns)

    def _parse(self, decimal: str | None, as_written: bool) -> list[Stored]:
        marks: Any = self.dialect.marks
        if isinstance(self.dialect.missing, dict):
            marks = {at: self.dialect.marks_in(name) for at, name in enumerate(self._all_names)}
        kinds = {at: kind for at, name in enumerate(self.names) if (kind := self._kind(at, name))}
        kinds = {} if as_written else kinds
        parse = partial(
            pd.read_csv,
            sep=r"\s+" if self.sep == SPACES else self.sep,
            header=None,
            names=range(self.width),
            index_col=False,
            dtype=object if as_written else kinds,
            decimal=decimal or _NO_MARK,
            na_values=[""] if as_written else marks,
            keep_default_na=False,
            skipinitialspace=as_written or self._padded,
            skip_blank_lines=self.width > 1,  # in a single column, an empty line is an empty cell
            **_EXACT_FLOATS,
        )
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                table = self._parsed_by(parse)
        except pd.errors.ParserError:
            self._refuse_ragged()
            raise
        columns: list[Any] = [
            _stored(series, kinds.get(at), name in self.wanted.time)
            for name, (at, series) in zip(self._all_names, table.items())
        ]
        return self._parse(decimal, True) if any(each is None for each in columns) else columns

    @property
    def _all_names(self) -> Row:
        return self.names + [""] * (self.width - len(self.names))

    def _kind(self, at: int, name: str) -> Any:
        """Ids and formatted dates must keep their zeros. Short ids and plain dates come as bytes, which is quick."""
        if self.dialect.date_format and name in self.wanted.time[:1]:
            return object
        if name not in self.wanted.id and name not in self.wanted.time:
            return None
        cells = [row[at] for row in self.rows if at < len(row)]
        if name in self.wanted.time and not (cells and PLAIN_DATE.fullmatch(cells[0])):
            return None
        longest = max(map(len, map(str.encode, cells)), default=0)
        return f"S{8 * ((longest + 12) // 8)}" if longest < 40 else object

    def _parsed_by(self, parse: Any) -> pd.DataFrame:
        """Given a path, pandas reads on several threads. But it counts the lines to skip in its own way."""
        plain = self.path.suffix.lower() not in _UNPACKERS and self._usual_line_ends
        if plain and not any(line.count('"') % 2 for line in self.above):
            return parse(
                self.path.absolute(), skiprows=len(self.above), encoding=self.dialect.encoding, compression=None
            )
        with self._text(len(self.above)) as body:
            return parse(body)

    def _check_lengths(self, columns: list[Stored]) -> None:
        """pandas pads short rows without a word, so a gap in the last column calls for a count."""
        last, beyond = max(extent(self.names) - 1, 0), columns[extent(self.names) :]
        blank = is_text(column := columns[last]) and "" in column.values
        if any(not is_missing(column).all() for column in beyond) or (
            (blank or is_missing(columns[last]).any()) and not self._has_every_separator(columns)
        ):
            self._refuse_ragged()

    def _has_every_separator(self, columns: list[Stored]) -> bool:
        if self.sep == SPACES or not self.sep.isascii():
            return False
        count = len(columns[0]) * (self.width - 1) + "".join(self.above).count(self.sep)
        for column in columns:
            if is_text(column) and self.sep in "".join(texts_in(column)):
                count += np.array([*(str(each).count(self.sep) for each in column.values), 0])[column.codes].sum()
        with self._bytes() as raw:
            blocks = (np.frombuffer(block, np.uint8) for block in iter(partial(raw.read, 2**18), b""))
            return count == sum(np.count_nonzero(block == ord(self.sep)) for block in blocks)

    def _refuse_ragged(self) -> None:
        width, above = extent(self.names), len(self.above)
        with self._text(above) as body:
            reader = _split(body, self.sep)
            for row in reader:
                if len(row) != width and (filled := extent(row)) and (len(row) < width or filled > width):
                    others = f"the header on line {above} has" if self.dialect.header else "other lines have"
                    raise DataError(
                        f"Line {above + reader.line_num} of {self.path.name} has {len(row)} "
                        f"cell{'s' * (len(row) != 1)}, but {others} {width}: {self.sep.join(row)[:80]!r}. Mend or "
                        "remove the line; if the separator or the header is mistaken, give sep= or skip=."
                    )


def _stored(series: pd.Series, kind: Any, timed: bool) -> Stored | None:
    """None if a cell was cut short."""
    if series.dtype.kind in "biuf":
        return series.to_numpy()
    return from_bytes(np.asarray(series, kind), timed) if isinstance(kind, str) else as_codes(series)


def _is_number(cell: str) -> bool:
    return cell in ("NA", ".") or as_number(cell.replace(",", ".")) is not None


def _split(lines: Iterable[str], sep: str) -> Any:
    if sep == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _separator(lines: list[str], expected: list[str], named_csv: bool) -> str:
    """The one that cuts most rows alike. Text has spaces too, so they need the names, or else even rows with
    numbers: first or, unless the file is named as CSV, in any one column."""

    def rows(sep: str) -> list[Row]:
        return [[cell.strip() for cell in row] for row in _split(lines, sep) if row]

    def regular(sep: str) -> int:
        widths = Counter(len(row) for row in _split(lines, sep) if len(row) > 1) if sep in text else {}
        return max(widths.values(), default=0)

    text = "".join(lines)
    sep = max("\t;|,", key=regular)
    if SPACES not in text or (expected and has_names(rows(sep), expected)):
        return sep
    header, *body = rows(SPACES) or [[]]
    if expected and has_names([header, *body], expected):
        return SPACES
    widths = {len(row) for row in body}
    even = widths <= {len(header)} or (widths == {len(header) + 1} and (len(header) > 1 or text.startswith('"')))
    numeric = [all(map(_is_number, column)) for column in zip(*(body or [header]))]
    return SPACES if even and any(numeric[:1] if named_csv else numeric) and regular(SPACES) > regular(sep) else sep
