"""The results of fitting one model to many data sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..estimation.criteria import CRITERIA
from ..estimation.many import ManyFits
from ..model.contrasts import comparable_names, usual_levels
from .display import Shown, Summary
from .fit import Fit

_COUNTS = ("iterations", "n_obs", "n_units", "n_params")


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Shown):
    """`fits[key]` is the full `Fit` of one data set, or raises the error that fitting it alone would."""

    _batch: ManyFits
    _keys: pd.Index

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Fit]:
        return (Fit(self._batch.fitted(position)) for position in range(len(self)))

    def __getitem__(self, key: Hashable) -> Fit:
        if isinstance(self._keys, pd.RangeIndex) or (isinstance(key, int) and self._keys.inferred_type == "string"):
            return Fit(self._batch.fitted(range(len(self))[key]))  # type: ignore[call-overload]
        return Fit(self._batch.fitted(self._keys.get_loc(key)))

    def keys(self) -> pd.Index:
        return self._keys.copy()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each data set: `status`, `message`, `loglik`, counts, criteria, and then the parameters.

        Where a data set lacks a reference level, what counts from it has a column of its own, such as `y.f[c]|f=b`.
        """
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        failures = self._batch.failures
        usual = usual_levels(each.structure for each in self._batch.kept)
        parts = [
            pd.DataFrame(each.columns(comparable_names(each.structure, usual)), each.positions)
            for each in self._batch.kept
        ]
        if failures:
            parts.append(
                pd.DataFrame({"status": "failed", "message": list(map(str, failures.values()))}, list(failures))
            )
        table = pd.concat(parts).sort_index().set_axis(self._keys)
        first = ["status", "message", "loglik", "objective", *_COUNTS, *CRITERIA]
        return table.reindex(columns=list(dict.fromkeys([*first, *table]))).astype(dict.fromkeys(_COUNTS, "Int64"))

    def summary(self) -> Summary:
        heading = f"{len(self):,} fits of {self._batch.spec.model!r}"
        shown = self._table.iloc[:10].drop(columns=["message", "objective", *_COUNTS, *CRITERIA[2:]]).iloc[:, :12]
        return Summary.of(heading, self._batch.warning, ("The start of .table", shown.set_axis(list(shown.index))))
