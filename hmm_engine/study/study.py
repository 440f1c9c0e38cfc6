"""A study: what is left to do, and keeping what is done."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api.display import warn
from ..api.given import valued_of
from ..api.panel import Panel, panel_of
from ..arrays import Indices
from ..checks import MAX_REPLICATES, whole_number
from ..errors import ModelError, suggestion
from ..estimation.options import Options
from ..estimation.progress import Progress
from ..prediction.simulation import simulate
from ..prediction.valued import without_data
from .chunks import chunks_of
from .design import Estimator, Scenario
from .directory import Directory
from .draws import Recipe
from .replicates import Chunk
from .results import StudyResults, convergence_note, release_note
from .runs import Runs
from .tables import result_tables, scenario_table
from .workers import run_locally, run_on


@dataclass(frozen=True, eq=False)
class Study:
    """A simulation study: every estimator on the same draws from every scenario.

    A draw depends only on the seed, the scenario with its name, and the replicate's number.

    Parameters
    ----------
    scenarios : dict of Scenario
        By name.
    estimators : dict of Estimator or HMM
        By name. A bare model is fitted with the default options.
    replicates : int, default 100
        The number of draws from each scenario.
    seed : int, default 0
        The seed of the draws.

    Examples
    --------
    >>> model = he.HMM(he.Gaussian("y"), states=2)
    >>> chain = {"initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]]}
    >>> truth = model.at(chain | {"y.intercept": [0, 3], "y.sd": [1, 1]})
    >>> study = he.Study({"small": he.Scenario(truth, 50, 10)}, {"plain": model}, replicates=5)
    >>> study.run().overview()[["scenario", "estimator", "converged"]]
      scenario estimator  converged
    0    small     plain          5
    >>> study.draw("small", 0)
    <Panel: 50 units, 500 occasions, step 1; columns id, t, y, state>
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
        checked = {
            "scenarios": dict(self.scenarios),
            "estimators": {
                name: each if isinstance(each, Estimator) else Estimator(each) for name, each in self.estimators.items()
            },
            "replicates": whole_number("replicates", self.replicates, 1, MAX_REPLICATES),
            "seed": whole_number("seed", self.seed, 0),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def draw(self, scenario: Any, replicate: int) -> Panel:
        """Draw the data of one replicate.

        Parameters
        ----------
        scenario : hashable
            The scenario's name.
        replicate : int
            The replicate's number, from 0.

        Returns
        -------
        Panel
            What every estimator gets, with the true path in the column `state`.
        """
        if scenario not in self.scenarios:
            raise ModelError(f"There is no scenario {scenario!r}.{suggestion(str(scenario), map(str, self.scenarios))}")
        recipe = self._recipe(scenario)
        ((_, like, uniforms),) = recipe.ingredients(np.array([whole_number("replicate", replicate, 0, 2**32 - 1)]))
        return panel_of(simulate(recipe.truth, like.panel, uniforms, "state"))

    def run(
        self,
        directory: str | os.PathLike[str] | None = None,
        executor: Any = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> StudyResults:
        """Fit everything, or what `directory` does not hold yet.

        Parameters
        ----------
        directory : str or path, optional
            A folder that keeps results as they finish, so that the study can be resumed, or given more replicates
            or scenarios. One that holds a different study is refused. By default nothing is written.
        executor : Dask Client or concurrent.futures executor, optional
            Runs the tasks, each on one core. By default the study runs on threads in this process, and calls
            `covariates` in order on the caller's thread.
        threads : int, optional
            How many to use without an executor. By default every usable core, or what `numba.set_num_threads` or
            NUMBA_NUM_THREADS says.
        progress : bool, optional
            Whether to show a bar, as for `HMM.fit`.

        Returns
        -------
        StudyResults
            With a `FitWarning` if some fits did not converge.

        Examples
        --------
        >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
        >>> study = he.Study({"toy": he.Scenario(fit, 1, 1000)}, {"plain": fit.model}, replicates=3)
        >>> study.run(threads=1).fits["replicate"].tolist()
        [0, 1, 2]
        """
        if not (executor is None or hasattr(executor, "submit")):
            raise ModelError(f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r:.60}.")
        options = Options(threads=threads, progress=progress)
        recipes = [self._recipe(name) for name in self.scenarios]
        procedures = {name: each._procedure for name, each in self.estimators.items()}
        folder = None if directory is None else Directory(directory)
        redefined = [f"the estimator {name!r}" for name, each in procedures.items() if each.redefined]
        redefined += [f"the scenario {each.name!r}" for each in recipes if folder and each.redefined]
        can_add = folder is None or folder.claim(self._manifest(recipes), bool(redefined))
        runs = folder.read() if folder else {}
        left = [(each, own) for each in recipes if len(own := self._left(runs.get(str(each.name), [])))]
        if left and not can_add:
            raise ModelError(
                f"{directory} was begun by release 0.1, in which {redefined[0]} meant something else "
                "(see the changelog), so more results would not mix. load_study reads it; run in another directory."
            )
        chunks = list(chunks_of(left, procedures, options.n_threads if executor is None else None, bool(folder)))
        with Progress(progress, sum(len(chunk.replicates) for chunk in chunks), "replicate") as bar:

            def keep(chunk: Chunk, found: list[Runs]) -> None:
                runs.setdefault(str(chunk.recipe.name), []).extend(found)
                if folder:
                    folder.write(str(chunk.recipe.name), chunk.replicates[0], found)
                bar.advance(len(chunk.replicates))

            if executor is not None:
                run_on(executor, chunks, keep)
            else:
                first = 1 if folder else 0  # is saved before another is begun
                run_locally(chunks[:first], options.n_threads, keep)
                run_locally(chunks[first:], options.n_threads, keep)
        states = {name: each.truth.model.states for name, each in self.scenarios.items()}
        scenarios = scenario_table(states, {name: each.labels or {} for name, each in self.scenarios.items()})
        results = StudyResults(scenarios, *result_tables(runs, [*self.scenarios], [*self.estimators], self.replicates))
        warn([release_note(results.fits), convergence_note(results.fits)])
        return results

    def _recipe(self, name: Any) -> Recipe:
        each = self.scenarios[name]
        return Recipe(self.seed, name, without_data(valued_of(each.truth)), each.units, each.length, each.covariates)

    def _left(self, done: list[Runs]) -> Indices:
        return np.setdiff1d(np.arange(self.replicates), np.concatenate([[], *(each["replicate"] for each in done)]))

    def _manifest(self, recipes: list[Recipe]) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "replicates": self.replicates,
            "scenarios": {str(each.name): each.description() for each in recipes},
            "labels": {str(name): dict(each.labels or {}) for name, each in self.scenarios.items()},
            "estimators": {str(name): each._procedure.description() for name, each in self.estimators.items()},
        }


def load_study(directory: str | os.PathLike[str]) -> StudyResults:
    """Read the results that a study's folder holds, finished or not.

    Parameters
    ----------
    directory : str or path
        The folder that was given to `Study.run`.

    Returns
    -------
    StudyResults
        Of the finished replicates, with the names of scenarios and estimators as strings.

    Examples
    --------
    >>> import tempfile
    >>> fit = he.HMM(he.Categorical("y"), states=2).fit(he.datasets.toy())
    >>> study = he.Study({"toy": he.Scenario(fit, 1, 1000)}, {"plain": fit.model}, replicates=3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = study.run(folder)
    ...     len(he.load_study(folder).fits)
    3
    """
    folder = Directory(directory)
    manifest = folder.manifest()
    states = {name: each["model"]["states"] for name, each in manifest["scenarios"].items()}
    tables = result_tables(folder.read(), [*states], [*manifest["estimators"]], np.inf)
    results = StudyResults(scenario_table(states, manifest["labels"]), *tables)
    warn([release_note(results.fits)])
    return results
