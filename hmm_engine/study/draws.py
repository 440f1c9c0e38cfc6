"""A scenario's random numbers and covariates, for a batch of replicates.

Each replicate has a generator of its own, which first serves the user's function and then the model. So its draw
depends only on the seed, the scenario with its name, and its number.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..api.storage import describe
from ..arrays import Array, Indices
from ..data.frames import to_frame
from ..data.grid import owners, positions
from ..data.joining import joined, repeated, some_of
from ..data.panel import PanelData
from ..data.pieces import Pieces
from ..data.storage import series_of, stored_columns
from ..errors import DataError
from ..prediction.simulation import halves
from ..prediction.valued import ValuedModel


def digest(name: Any) -> str:
    return hashlib.sha256(str(name).encode()).hexdigest()[:16]


class Ingredients(NamedTuple):
    """What some replicates are drawn from: a piece of `like` for each, or one for all."""

    replicates: Indices
    like: Pieces
    uniforms: Array  # as `Template.draw` takes them

    def halves(self) -> Iterator["Ingredients"]:
        """Of replicates that each have a piece."""
        for own, uniforms in halves(self.like, self.uniforms):
            yield Ingredients(self.replicates[own], some_of(self.like, own), uniforms)


class Recipe(NamedTuple):
    """A `Scenario` within a study, without any data that its truth was fitted to."""

    seed: int
    name: Any
    truth: ValuedModel
    units: int
    length: Any
    covariates: Callable[[np.random.Generator, int, Any], Any] | None

    @property
    def blank(self) -> PanelData:
        return PanelData.blank(self.units, self.length)

    def ingredients(self, replicates: Indices, keep_ids: bool = False) -> list[Ingredients]:
        """This is all that is done for one replicate at a time, and it happens on the caller's thread.

        Replicates that are drawn together lose any ids of their own, so `keep_ids` keeps those apart.
        """
        generators, rows = list(self._generators(replicates)), 1 + len(self.truth.structure.responses)
        if self.covariates is None:
            groups = [(list(range(len(replicates))), repeated(self.blank, 1))]
        else:
            groups = self._designs([self._table(*each) for each in zip(replicates, generators)], keep_ids)
        found = []
        for places, like in groups:
            lengths = np.resize(np.diff(like.panel.bounds[like.cuts]), len(places)).tolist()
            uniforms = [generators[place].random((rows, length)) for place, length in zip(places, lengths)]
            found.append(Ingredients(replicates[places], like, np.concatenate(uniforms, axis=1)))
        return found

    def _table(self, replicate: int, rng: np.random.Generator) -> Any:
        """A copy of what the user's function returns, since it may fill the same table again."""
        assert self.covariates is not None
        try:
            table = self.covariates(rng, self.units, self.length)
        except Exception as error:
            error.add_note(f"This came from covariates, in replicate {replicate} of the scenario {self.name!r}.")
            raise
        if isinstance(table, dict):
            return {name: [*cells] if type(cells) is list else deepcopy(cells) for name, cells in table.items()}
        return deepcopy(table)

    def _generators(self, replicates: Indices) -> Iterator[np.random.Generator]:
        """`default_rng([seed, digest, replicate])`, with the numbers cut into its 32-bit words once for all."""
        numbers = self.seed, int(digest(self.name), 16)
        words = [each >> shift & 0xFFFFFFFF for each in numbers for shift in range(0, max(each.bit_length(), 1), 32)]
        entropy = np.c_[np.tile(words, (len(replicates), 1)), replicates].astype(np.uint32)
        return map(np.random.Generator, map(np.random.PCG64, entropy))

    def _designs(self, tables: Sequence[Any], keep_ids: bool) -> list[tuple[list[int], Pieces]]:
        """The replicates in groups that can be drawn together, each with its panels."""
        structure, everyone = self.truth.structure, list(range(len(tables)))
        learns = None in self.truth.transforms.values() or (
            structure.spec.transition == "by_time" and not structure.coding.times
        )
        if not learns and (stacked := _stacked(tables)) is not None:
            return [(everyone, self._counted(*stacked, len(tables)))]
        panels = [structure.coding.aligned(self._design(table)) for table in tables]
        if learns or keep_ids or len(panels) == 1:
            return [([place], repeated(panel, 1)) for place, panel in enumerate(panels)]
        return list(joined(panels, dict.fromkeys(name for panel in panels for name in panel.columns), times=True))

    def _counted(self, columns: dict[str, Any], rows: int, count: int) -> Pieces:
        """Tables of equally many rows, end to end. Occasions are only counted, so they suit a fit with any step."""
        blank = self.blank
        self._check_rows(rows, blank)
        like, cells = repeated(blank, count), stored_columns(columns)
        if rows != blank.n_occasions:
            units = owners(like.panel.bounds)
            cells = {name: each[units] for name, each in cells.items()}
        return Pieces(replace(like.panel, columns=(*blank.columns, *cells), cells=cells), like.cuts)

    def _design(self, table: Any) -> PanelData:
        columns = {name: each.array for name, each in series_of(table).items()}
        own, blank, rows = {"id", "t"} & set(columns), self.blank, max(map(len, columns.values()), default=0)
        if not own:
            return self._counted(columns, rows, 1).panel
        if len(own) < 2:
            self._check_rows(rows, blank)
            units = owners(blank.bounds)
            columns = columns if rows == len(units) else {name: each.take(units) for name, each in columns.items()}
            columns = {"id": units, "t": positions(blank.bounds)} | columns
        return PanelData.from_table(
            columns, id="id", time="t", step="continuous" if self.truth.structure.spec.rates else None
        )

    def _check_rows(self, rows: int, blank: PanelData) -> None:
        if rows not in (blank.n_occasions, self.units):
            raise DataError(
                f"covariates returned {rows:,} rows for {self.units:,} units on {blank.n_occasions:,} occasions."
            )

    def _example(self) -> PanelData | None:
        return self._design(self._table(0, np.random.default_rng(0))) if self.covariates else None

    @property
    def redefined(self) -> bool:
        """Whether release 0.1 drew something else: it put weekends between business days."""
        example = self._example()
        return example is not None and getattr(example.grid.step, "unit", "") == "business day"

    def description(self) -> dict[str, Any]:
        """A function cannot be stored, so `covariates` is known by what it draws."""
        structure, known_by = self.truth.structure, None
        if (example := self._example()) is not None:
            frame = to_frame(example)
            known_by = hashlib.sha256(frame.to_csv(float_format="%.8g", lineterminator="\n").encode()).hexdigest()
        return {
            "model": describe(structure.spec),
            "params": {name: float(f"{value:.12g}") for name, value in zip(structure.names, self.truth.theta)},
            "units": self.units,
            "length": np.asarray(self.length),
            "covariates": known_by,
        }


def _stacked(tables: Sequence[Any]) -> tuple[Any, int] | None:
    """The tables as one, and the rows of each, if they are alike and leave the ids and times to us."""
    first = tables[0]
    if not isinstance(first, dict | pd.DataFrame) or any(type(table) is not type(first) for table in tables):
        return None
    if isinstance(first, dict):
        kinds = {
            tuple(
                (name, getattr(cells, "dtype", None), type(cells) is np.ndarray and cells.shape)
                for name, cells in table.items()
            )
            for table in tables
        }
        shapes = {shape for kind in kinds for _, _, shape in kind}
        if (
            len(kinds) == len(shapes) == 1
            and (shape := shapes.pop())
            and len(shape) == 1
            and not {"id", "t"} & set(first)
        ):
            return {name: np.concatenate([table[name] for table in tables]) for name in first}, shape[0]
        return _stacked([pd.DataFrame(series_of(table)) for table in tables])
    if {"id", "t"} & set(first) or any(first.index.names) or len({table.shape for table in tables}) > 1:
        return None
    for name in first.select_dtypes("category"):  # pandas takes categories in any order for the same
        if len({repr(list(getattr(table[name].dtype, "categories", ()))) for table in tables if name in table}) > 1:
            return None
    whole = pd.concat(tables, ignore_index=True)
    return (whole, len(first)) if whole.dtypes.equals(first.dtypes) else None
