"""The work of a study: drawing a batch of replicates, and fitting it with every estimator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Indices
from ..data.joining import some_of
from ..data.panel import PanelData
from ..errors import DataError
from ..estimation.reading import Reader
from ..prediction.simulation import Template, with_states
from ..prediction.valued import ValuedModel
from ..version import __version__
from .draws import Ingredients, Recipe
from .procedure import Procedure
from .runs import Runs, failed_runs


class Chunk(NamedTuple):
    """Replicates of one scenario that are drawn, fitted, sent and saved together."""

    recipe: Recipe
    procedures: Mapping[Any, Procedure]
    replicates: Indices

    def ingredients(self) -> list[Ingredients]:
        by_id = any(isinstance(each.folds, Mapping | pd.Series) for each in self.procedures.values())
        return self.recipe.ingredients(self.replicates, by_id)

    def run(self, ingredients: Sequence[Ingredients], threads: int) -> list[Runs]:
        return [
            {"estimator": str(label), "release": __version__, **runs}
            for each in ingredients
            for label, runs in self._fits(each, threads)
        ]

    def _fits(self, ingredients: Ingredients, threads: int) -> Iterator[tuple[Any, Runs]]:
        replicates = ingredients.replicates
        try:
            template = Template(self.recipe.truth, ingredients.like)
        except DataError as error:
            yield from self._without_bad_covariates(ingredients, error, threads)
            return
        draws, truth = template.draw(ingredients.uniforms), ValuedModel(template.structure, template.theta)
        pieces, sound = with_states(draws, truth, "state"), np.delete(np.arange(len(replicates)), list(draws.failures))
        failures = {int(replicates[number]): message for number, message in draws.failures.items()}

        def panel_at(replicate: int) -> PanelData:
            return pieces[int(replicates.searchsorted(replicate))]

        seen: dict[str, Reader] = {}
        for label, procedure in self.procedures.items():
            if failures:
                yield label, failed_runs(failures, truth)
            if len(sound):
                reader = procedure.read(some_of(pieces, sound), replicates[sound], panel_at, seen, threads)
                yield from ((label, runs) for runs in procedure.run(reader, truth, threads))

    def _without_bad_covariates(
        self, ingredients: Ingredients, error: DataError, threads: int
    ) -> Iterator[tuple[Any, Runs]]:
        """Covariates that the truth cannot take fail their replicate. In the first, the scenario itself is at fault."""
        if len(ingredients.like) > 1:
            for half in ingredients.halves():
                yield from self._fits(half, threads)
        elif ingredients.replicates[0] == 0 or self.recipe.covariates is None:
            raise DataError(f"The scenario {self.recipe.name!r} cannot be drawn. {error}") from None
        else:
            failure = {int(ingredients.replicates[0]): f"The replicate cannot be drawn. {error}"}
            yield from ((label, failed_runs(failure, self.recipe.truth)) for label in self.procedures)
