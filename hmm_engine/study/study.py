"""Running a study, here or on an executor."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import pickle
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..checks import whole_number
from ..data.panel import Panel
from ..errors import ModelError, suggestion
from ..estimation.options import Options
from ..estimation.progress import Progress
from .design import Estimator, Scenario
from .directory import Directory
from .replicates import Run, draw, run_replicate
from .results import StudyResults

_CHUNK = 10  # replicates that are sent, and saved, together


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
            replicates=whole_number("replicates", self.replicates, 1),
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

        `executor` is a Dask `Client` or a `concurrent.futures` executor. Without one, `threads` run on this machine.
        """
        manifest, folder = self._manifest(), None if directory is None else Directory(directory)
        if folder:
            folder.claim(manifest)
        runs = folder.read() if folder else {}
        chunks = []
        for name in self.scenarios:
            done = {run["replicate"] for run in runs.setdefault(str(name), [])}
            left = [replicate for replicate in range(self.replicates) if replicate not in done]
            chunks += [(name, left[first : first + _CHUNK]) for first in range(0, len(left), _CHUNK)]
        with (
            Progress(progress, sum(len(numbers) for _, numbers in chunks), "replicate") as bar,
            contextlib.ExitStack() as stack,
        ):
            futures = stack.enter_context(self._submitted(chunks, executor, Options(threads=threads).n_threads))
            for future in concurrent.futures.as_completed(futures):
                name, numbers = futures[future]
                runs[str(name)] += future.result()
                if folder:
                    folder.write(str(name), future.result())
                bar.advance(len(numbers))
        results = StudyResults.of(manifest, runs, [*self.scenarios], [*self.estimators])
        results.warn()
        return results

    @contextlib.contextmanager
    def _submitted(self, chunks: list[tuple[Any, list[int]]], executor: Any, threads: int) -> Iterator[dict[Any, Any]]:
        """Futures of the chunks. Those still waiting are cancelled on the way out."""
        import cloudpickle  # a scenario's covariates are often a lambda
        from threadpoolctl import threadpool_limits

        stop, futures = threading.Event(), {}
        with contextlib.ExitStack() as stack:
            if executor is None:
                stack.enter_context(threadpool_limits(1))
                pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(threads))
            elif hasattr(executor, "get_executor"):
                pool = executor.get_executor(pure=False)
            elif not hasattr(pool := executor, "submit"):
                raise ModelError(
                    f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r:.60}."
                )
            try:
                for name, numbers in chunks:
                    work = (self.seed, name, self.scenarios[name], self.estimators)
                    call = (
                        (_run_here, work, numbers, stop)
                        if executor is None
                        else (_run_there, cloudpickle.dumps(work), numbers)
                    )
                    futures[pool.submit(*call)] = name, numbers
                yield futures
            finally:
                stop.set()
                for future in futures:
                    future.cancel()

    def _manifest(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "replicates": self.replicates,
            "scenarios": {str(name): each.description() for name, each in self.scenarios.items()},
            "labels": {str(name): dict(each.labels or {}) for name, each in self.scenarios.items()},
            "estimators": {str(name): each.description() for name, each in self.estimators.items()},
        }


def _run_here(work: Any, numbers: list[int], stop: threading.Event) -> list[Run]:
    return [run for number in numbers if not stop.is_set() for run in run_replicate(*work, number)]  # type: ignore[call-arg]


def _run_there(work: bytes, numbers: list[int]) -> list[Run]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return _run_here(pickle.loads(work), numbers, threading.Event())


def load_study(directory: str | os.PathLike[str]) -> StudyResults:
    """The results that a study's folder holds, finished or not."""
    folder = Directory(directory)
    manifest = folder.manifest()
    return StudyResults.of(
        manifest | {"replicates": float("inf")}, folder.read(), [*manifest["scenarios"]], [*manifest["estimators"]]
    )
