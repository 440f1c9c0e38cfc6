"""Versioned JSON documents, written atomically and checked when read."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from .writing import write_atomically


def as_json(value: Any) -> Any:
    """In the types that JSON has. A number that is not finite becomes None, and an unknown object its text."""
    if isinstance(value, dict):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_document(path: str | os.PathLike[str], kind: str, version: int, content: Any, indent: int | None = 1) -> None:
    content = as_json(content)
    document = {"format": f"hmm-engine {kind}", "version": version, "checksum": _checksum(content), **content}
    write_atomically(path, json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_document(path: str | os.PathLike[str], kind: str, version: int) -> dict[str, Any]:
    """The content of a document of that version or an earlier one, with its "version"."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, or is not a saved {kind}: {error}.") from None
    if not isinstance(document, dict) or document.pop("format", None) != f"hmm-engine {kind}":
        raise DataError(f"{path} is not a saved {kind}.")
    found, checksum = document.pop("version", None), document.pop("checksum", None)
    if found not in range(1, version + 1):
        advice = " It comes from a newer release: upgrade hmm-engine." * (isinstance(found, int) and found > version)
        raise DataError(f"{path} has format version {found}, and this release reads up to {version}.{advice}")
    if checksum != _checksum(document):
        raise DataError(f"{path} is damaged or was edited: its content does not match its checksum.")
    return document | {"version": found}
