"""The errors and the warning that users meet."""

import difflib
from collections.abc import Iterable


class DataError(ValueError):
    """The data cannot be used as given.

    The message names the column, unit or time at fault.
    """


class ModelError(ValueError):
    """The model or an option has no meaning.

    The message names the term, value or constraint at fault.
    """


class Explosion(ModelError):
    """A simulated response outgrew the numbers. It may be that only some draws of a model do."""


class FitWarning(UserWarning):
    """A fit came back, with something about it that its user should know."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or nothing."""
    known = list(known)
    reordered = [each for each in known if sorted(each) == sorted(name)]  # as corr(b,a) is of corr(a,b)
    nearest = difflib.get_close_matches(name, reordered or known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
