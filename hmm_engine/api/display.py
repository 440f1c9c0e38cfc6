"""Results as text and as HTML, and the warnings that go with them."""

import html
import importlib
import os
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from ..errors import FitWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def warn(messages: Iterable[str]) -> None:
    """Warn at the user's line, however deep the call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE + os.sep):
        frame, level = frame.f_back, level + 1
    for message in filter(None, messages):
        warnings.warn(message, FitWarning, stacklevel=level)


def picture(name: str) -> Callable[..., Any]:
    """A function of `hmm_engine.plots`. That builds on these classes and needs matplotlib, so it is loaded by name."""
    return getattr(importlib.import_module("hmm_engine.plots"), name)


def number(value: float) -> str:
    """Four decimals, or powers of ten where those would show too little or too much."""
    if value != value:
        return ""
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3e}"


class Summary(str):
    """Text that prints as it stands, and renders as tables in a notebook."""

    _html: str

    @classmethod
    def of(cls, *parts: str | tuple[str, pd.DataFrame]) -> "Summary":
        """From paragraphs, and tables with their titles."""
        text, markup = [], []
        for part in filter(None, parts):
            if isinstance(part, str):
                text.append("\n".join(textwrap.fill(line, 110, subsequent_indent="  ") for line in part.splitlines()))
                markup.append(f"<p>{html.escape(part).replace(chr(10), '<br>')}</p>")
            else:
                title, table = part
                named = not isinstance(table.index, pd.RangeIndex)
                options = {"float_format": number, "na_rep": "", "index": named, "index_names": False}
                text.append(
                    "\n".join(line.rstrip() for line in [title, *table.to_string(**options).splitlines()] if line)
                )
                markup.append(f"<p><b>{html.escape(title)}</b></p>{table.to_html(**options)}")
        summary = cls("\n\n".join(text))
        summary._html = "\n".join(markup)
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


class Shown:
    """A result that displays as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
