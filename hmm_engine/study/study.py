"""A study: what is left to do, and keeping what is done."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..api.display import warn
from ..api.panel import Panel
from ..checks import MAX_REPLICATES, whole_number
from ..errors import ModelError, suggestion
from ..estimation.options import Options
from ..estimation.progress import Progress
from .design import Estimator, Scenario
from .directory import Directory
from .replicates import Chunk, Run, draw
from .results import StudyResults
from .workers import run_locally, run_on

_FEWEST_CHUNKS, _LARGEST_CHUNK = 100, 10  # enough to keep many workers busy; little to lose if a run is killed


@dataclass(frozen=True, eq=False)
class Study:
    """Every estimator on the same `replicates` draws from every scenario. Both are dicts by name.

    A draw depends only on the seed, the scenario with its name, and the replicate's number.
    """

    scenarios: Mapping[Any, Scenario]
    estimators: Mapping[Any, Any]
    replicates: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("scenarios", "estimators"):
            given = getattr(self, name)
            if not isinstance(given, Mapping) or not given or len(set(map(str, given))) < len(given):
                raise ModelError(f"{name} must be a dict, with at least one entry and a distinct name for each.")
        if not all(isinstance(each, Scenario) for each in self.scenarios.values()):
            raise ModelError("Each scenario must be a Scenario(truth, units, length).")
        vars(self).update(
            scenarios=dict(self.scenarios),
            estimators={
                name: each if isinstance(each, Estimator) else Estimator(each) for name, each in self.estimators.items()
            },
            replicates=whole_number("replicates", self.replicates, 1, MAX_REPLICATES),
            seed=whole_number("seed", self.seed, 0),
        )

    def draw(self, scenario: Any, replicate: int) -> Panel:
        """The data of one replicate, counted from 0."""
        if scenario not in self.scenarios:
            raise ModelError(f"There is no scenario {scenario!r}.{suggestion(str(scenario), map(str, self.scenarios))}")
        return draw(self.seed, scenario, self.scenarios[scenario], whole_number("replicate", replicate, 0))

    def run(
        self,
        directory: str | os.PathLike[str] | None = None,
        executor: Any = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> StudyResults:
        """Fit everything, or what `directory` does not hold yet.

        `executor` is a Dask `Client` or a `concurrent.futures` executor. Without one, the study uses `threads` cores
        of this machine, by default all.
        """
        if not (executor is None or hasattr(executor, "submit")):
            raise ModelError(f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r:.60}.")
        cores, manifest = Options(threads=threads).n_threads, self._manifest()
        folder = None if directory is None else Directory(directory)
        redefined = [name for name, each in self.estimators.items() if each.redefined]
        can_add = folder is None or folder.claim(manifest, bool(redefined))
        runs = folder.read() if folder else {}
        chunks = self._chunks_left(runs)
        if chunks and not can_add:
            raise ModelError(
                f"{directory} was begun by release 0.1, in which the estimator {redefined[0]!r} meant something else "
                "(see the changelog), so more results would not mix. load_study reads it; run in another directory."
            )
        finished = run_locally(chunks, cores) if executor is None else run_on(executor, chunks)
        total = sum(len(chunk.replicates) for chunk in chunks)
        with Progress(progress, total, "replicate") as bar, contextlib.closing(finished):
            for chunk, found in finished:
                runs.setdefault(str(chunk.name), []).extend(found)
                if folder:
                    folder.write(str(chunk.name), found)
                bar.advance(len(chunk.replicates))
        results = StudyResults.of(manifest, runs, [*self.scenarios], [*self.estimators])
        results.warn()
        return results

    def _chunks_left(self, runs: dict[str, list[Run]]) -> list[Chunk]:
        size, chunks = min(max(len(self.scenarios) * self.replicates // _FEWEST_CHUNKS, 1), _LARGEST_CHUNK), []
        for name, scenario in self.scenarios.items():
            sent = scenario.without_data()
            left = sorted(set(range(self.replicates)) - {run["replicate"] for run in runs.get(str(name), [])})
            for first in range(0, len(left), size):
                chunks.append(Chunk(self.seed, name, sent, self.estimators, left[first : first + size]))
        return chunks

    def _manifest(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "replicates": self.replicates,
            "scenarios": {str(name): each.description() for name, each in self.scenarios.items()},
            "labels": {str(name): dict(each.labels or {}) for name, each in self.scenarios.items()},
            "estimators": {str(name): each.description() for name, each in self.estimators.items()},
        }


def load_study(directory: str | os.PathLike[str]) -> StudyResults:
    """The results that a study's folder holds, finished or not."""
    folder = Directory(directory)
    manifest = folder.manifest()
    results = StudyResults.of(
        manifest | {"replicates": float("inf")}, folder.read(), [*manifest["scenarios"]], [*manifest["estimators"]]
    )
    warn([results.release_note])
    return results
