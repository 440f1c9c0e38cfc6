"""The work of a study: drawing a batch of replicates, and fitting it with every estimator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Indices
from ..data.joining import some_of
from ..data.panel import PanelData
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
        return self.recipe.ingredients(self.replicates)

    def run(self, ingredients: Sequence[Ingredients], threads: int) -> list[Runs]:
        return [
            {"estimator": str(label), "release": __version__, **runs}
            for each in ingredients
            for label, runs in self._fits(each, threads)
        ]

    def _fits(self, ingredients: Ingredients, threads: int) -> Iterator[tuple[Any, Runs]]:
        replicates, template = ingredients.replicates, Template(self.recipe.truth, ingredients.like)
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
