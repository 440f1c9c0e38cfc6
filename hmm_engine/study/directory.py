"""A study's folder: `study.json` says what the study is, and `chunks/` holds a JSON file for each finished piece."""

import os
import re
from pathlib import Path
from typing import Any

from ..errors import DataError, ModelError
from ..io.documents import as_json, read_document, write_document
from .draws import digest
from .runs import Runs, from_one_run

STUDY, VERSION = "study", 2
CHUNK, CHUNK_VERSION = "study chunk", 2
_FIRST_RELEASE = "0.1.0"  # which did not record itself


class Directory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._manifest, self._chunks = self.path / "study.json", self.path / "chunks"

    def manifest(self) -> dict[str, Any]:
        if not self._manifest.exists():
            raise DataError(f"{self.path} holds no study: it has no study.json.")
        return read_document(self._manifest, STUDY, VERSION)

    def claim(self, manifest: dict[str, Any], redefined: bool) -> bool:
        """Take the folder for a study that is the one it holds, or that one with more scenarios or replicates.

        Returns whether results may be added, which they may not to version 1 if an estimator is `redefined` since.
        """
        manifest = as_json(manifest)
        if self._manifest.exists():
            stored = self.manifest()
            differing = [
                f"the scenario {name!r}"
                for name, each in stored["scenarios"].items()
                if each not in _ways_to_write(manifest["scenarios"].get(name), stored["version"])
            ]
            differing += [f"the {name}" for name in ("seed", "estimators") if stored[name] != manifest[name]]
            if differing:
                hint = " If its truth was fitted by release 0.1, load that fit." * (stored["version"] == 1)
                raise ModelError(
                    f"{self.path} holds a different study (see {differing[0]}). Choose another directory.{hint}"
                )
            if redefined and stored["version"] == 1:
                return False
        elif any(self._chunks.glob("*.json")):
            raise DataError(
                f"{self.path} has results but no study.json to say what they are. Choose another directory."
            )
        self._chunks.mkdir(parents=True, exist_ok=True)
        write_document(self._manifest, STUDY, VERSION, manifest)
        return True

    def write(self, scenario: str, first: int, runs: list[Runs]) -> None:
        name = f"{digest(scenario)}-{first:07d}.json"
        write_document(self._chunks / name, CHUNK, CHUNK_VERSION, {"scenario": scenario, "runs": runs}, indent=None)

    def read(self) -> dict[str, list[Runs]]:
        runs: dict[str, list[Runs]] = {}
        for path in sorted(self._chunks.glob("[!.]*.json")):
            chunk = read_document(path, CHUNK, CHUNK_VERSION)
            stored = map(from_one_run, chunk["runs"]) if chunk["version"] == 1 else chunk["runs"]
            runs.setdefault(chunk["scenario"], []).extend({"release": _FIRST_RELEASE} | each for each in stored)
        return runs


def _ways_to_write(scenario: dict[str, Any] | None, version: int) -> list[Any]:
    """A fit of version 1 gains `- lag(y)` in its start's formula when it is loaded, and is the same truth."""
    if scenario is None or version > 1:
        return [scenario]
    model = scenario["model"] | {"initial": re.sub(r"( - lag\(.*\))$", "", scenario["model"]["initial"])}
    return [scenario, scenario | {"model": model}]
