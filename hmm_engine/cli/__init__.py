"""The `hmm-engine` command."""

import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

from ..errors import DataError, FitWarning, ModelError
from .arguments import READING, parser
from .commands import run

_OPTIONS = (*READING, "missing", "id", "time", "step", "future", "event", "levels", "reference", "penalty")
_ARGUMENT = re.compile(rf"(?<!\S)({'|'.join(_OPTIONS)})=(?=(['\d])?)")
_SPELT_OTHERWISE = {
    r"\b(header|labels)=False": r"--no-\1",
    r"\btime=\[('[^']*'), ('[^']*')\]": r"--time \1 --time \2",
    r"missing=\[\]": "--missing ''",
    r"missing=\{'([^']*)': \[\]\}": r"--missing '\1='",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Results go to standard output. Progress, warnings and errors go to standard error, a line each."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it could not hold every id or name
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FitWarning)
            warnings.showwarning = lambda message, *_: _say("warning", message)
            run(args)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DataError, ModelError, OSError, ImportError) as error:
        _say("error", error)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _say(kind: str, message: object) -> None:
    """On one line, with Python's arguments named as the options that stand for them."""
    text = str(message)
    for python, option in _SPELT_OTHERWISE.items():
        text = re.sub(python, option, text)
    text = _ARGUMENT.sub(lambda found: f"--{found[1].replace('_', '-')}" + " " * bool(found[2]), text)
    print(f"hmm-engine: {kind}: {' '.join(text.split())}", file=sys.stderr)
