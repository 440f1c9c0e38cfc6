"""The results of fitting one model to many data sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..estimation.criteria import CRITERIA
from ..estimation.many import ManyFits
from ..model.contrasts import comparable_names, usual_levels
from .display import Summary
from .fit import Fit, fit_of
from .held import Held

_COUNTS = ("iterations", "n_obs", "n_units", "n_params")


class Fits(Held):
    """The fits of one model to many data sets, as `HMM.fit_many` returns them.

    ``fits[key]`` is the full `Fit` of one data set, or raises the error that fitting it alone would. The key is a
    position in a list, a key of a dict, or a value of `by`. Iteration gives the fits in order, and `len` their number.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each data set, failed ones included.

    Examples
    --------
    >>> fits = he.HMM(he.Categorical("y"), states=2).fit_many({"toy": he.datasets.toy()})
    >>> fits["toy"].status
    'converged'
    """

    if TYPE_CHECKING:
        _batch: ManyFits
        _keys: pd.Index

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Fit]:
        return (fit_of(self._batch.fitted(position)) for position in range(len(self)))

    def __getitem__(self, key: Hashable) -> Fit:
        if isinstance(self._keys, pd.RangeIndex) or (isinstance(key, int) and self._keys.inferred_type == "string"):
            return fit_of(self._batch.fitted(range(len(self))[key]))  # type: ignore[call-overload]
        return fit_of(self._batch.fitted(self._keys.get_loc(key)))

    def keys(self) -> pd.Index:
        """List the keys of the data sets.

        Returns
        -------
        pandas.Index
            In the order of `table`.
        """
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
        table = table.reindex(columns=list(dict.fromkeys([*first, *table])))
        ridged = any(each.n_params.dtype.kind == "f" for each in self._batch.kept)
        return table.astype(dict.fromkeys(_COUNTS, "Int64") | ({"n_params": "float64"} if ridged else {}))

    def summary(self) -> Summary:
        """Show the batch's warning, if any, and the start of `table`.

        Returns
        -------
        str
            Text that prints as it stands, and shows as tables in a notebook.
        """
        heading = f"{len(self):,} fits of {self._batch.spec.model!r}"
        shown = self._table.iloc[:10].drop(columns=["message", "objective", *_COUNTS, *CRITERIA[2:]]).iloc[:, :12]
        return Summary.of(heading, self._batch.warning, ("The start of .table", shown.set_axis(list(shown.index))))


def fits_of(batch: ManyFits, keys: pd.Index) -> Fits:
    """What users get for a batch, whose data sets have these keys."""
    return Fits._holding(_batch=batch, _keys=keys)
