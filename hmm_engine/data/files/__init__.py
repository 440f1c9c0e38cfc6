"""Reading files: a reader for each format gives raw columns, and `reading` makes the long table of them."""

from .options import Marks, Options, marks_of
from .reading import read_table

__all__ = ["Marks", "Options", "marks_of", "read_table"]
