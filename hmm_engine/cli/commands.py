"""What each command does. Each returns its table, and the text to print in the table's place."""

import dataclasses
import itertools
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..api.cross_validation import cross_validate
from ..api.datasets import EXAMPLES
from ..api.fit import Fit
from ..api.given import valued_of
from ..api.hmm import HMM, load
from ..api.panel import Panel, data_of
from ..api.selection import select
from ..data.columns import as_number
from ..data.units import names_of
from ..errors import DataError, ModelError
from ..io.formats import NOT_TEXT
from ..io.writing import write_atomically, write_table
from ..model.chains.kinds import Classes, Durations, Rates
from ..model.families import FAMILIES, Family, MultivariateGaussian
from ..model.formulas.syntax import halves
from ..model.shrinkage import Lasso, Ridge
from ..model.spec import spec_of
from .arguments import READING, SEARCH, flag_of

Output = tuple[pd.DataFrame, str | None]
_NAMED = {".csv": "csv", ".json": "json"}
_NEUTRAL = ("", ".txt", ".text", ".out", ".log", ".dat", ".tmp")  # these promise no more than text


def run(args: Namespace) -> None:
    _check_targets(args)
    table, text = {"fit": _fit, "select": _select, "decode": _decode, "predict": _predict}[args.command](args)
    suffix = Path(args.output or "").suffix.lower()
    kind = args.format or _NAMED.get(suffix) or ("text" if text and (not args.output or suffix == ".txt") else "csv")
    if kind != "text":
        write_table(table, args.output or sys.stdout, kind)
    elif args.output:
        write_atomically(args.output, f"{text or table.to_string()}\n")
    else:
        print(text or table.to_string())


def _check_targets(args: Namespace) -> None:
    """Before any work: nothing that is read may be written over, and the folders must be there."""
    taken = [
        Path(path).expanduser().resolve() for name in ("data", "fit", "future") if (path := getattr(args, name, None))
    ]
    for name in ("output", "save", "path"):
        if given := getattr(args, name, None):
            if (path := Path(given).expanduser().resolve()) in taken:
                raise DataError(f"--{name} {given} would overwrite another file of this command.")
            if not path.parent.is_dir() or path.is_dir():
                raise DataError(f"--{name} {given} must be a file in a folder that exists.")
            taken.append(path)
    if (suffix := Path(getattr(args, "save", None) or "").suffix.lower()) in (*NOT_TEXT, ".csv", ".tsv"):
        raise DataError(f"--save writes JSON, not {suffix}.")
    if (suffix := Path(getattr(args, "path", None) or "").suffix.lower()) not in (".csv", *_NEUTRAL):
        raise DataError(f"--path writes CSV, not {suffix}.")
    suffix = Path(args.output or "").suffix.lower()
    if suffix not in (*_NAMED, *_NEUTRAL):
        raise DataError(f"--output writes CSV, JSON or text, not {suffix}. End its name in .csv, .json or .txt.")
    if suffix in _NAMED and args.format not in (None, _NAMED[suffix]):
        raise DataError(f"--format {args.format} would not be what the name {args.output} says.")


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _missing(args: Namespace) -> dict[str, Any]:
    """--missing gives marks for every column, or else as COLUMN=MARK."""
    by_column: dict[str, list[str]] = {}
    for name, _, mark in (each.rpartition("=") for each in args.missing or ()):
        by_column.setdefault(name, []).append(mark)
    if "" in by_column and len(by_column) > 1:
        raise DataError("Give every --missing a column, or none.")
    return {"missing": by_column.get("", by_column)} if by_column else {}


def _panel(args: Namespace, defaults: dict[str, Any] | None = None) -> Panel:
    layout = _given(args, "id", "time", "step", "weight")
    if getattr(args, "rates", None) and "time" in layout:
        layout.setdefault("step", "continuous")
    if args.data in EXAMPLES and not Path(args.data).is_file():
        example = EXAMPLES[args.data]()
        return Panel(example.to_frame(), layout.pop("id", example.id), layout.pop("time", example.time), **layout)
    if defaults and args.time not in (None, list(names_of(defaults["time"]))):  # the step was that of other times
        defaults = defaults | {"step": None}
    layout = (defaults or {}) | layout | ({"id": None} if args.one_sequence else {})
    if "id" not in layout and getattr(args, "by", None):
        layout["id"] = args.by
    panel = Panel.read(args.data, **layout | _given(args, *READING) | _missing(args))
    if not (panel.id or args.one_sequence or defaults):
        raise DataError(
            "Name the column that tells units apart with --id, or say that there is none with --one-sequence."
        )
    return panel


def _model(args: Namespace, states: int, count: int) -> HMM:
    if not args.responses:
        raise ModelError(f"Name a response with {', '.join(map(flag_of, FAMILIES))}.")
    families = []
    for options in args.responses:
        kind = FAMILIES[options.pop("family")]
        if also := options.pop("also", None):
            options["formula"] = _with_further_columns(kind, options["formula"], also)
        if isinstance(options.get("zero"), list):
            options["zero"] = " ".join(options["zero"])
        for name in options.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise ModelError(f"{flag_of(kind.__name__)} takes no --{name.replace('_', '-')}.")
        families.append(kind(**options))
    response = families if len(families) > 1 else families[0]
    chain = args.initial, _transition(args), args.constraint, args.known_states
    return HMM(
        response,
        states,
        args.penalty,
        *chain,
        allowed=args.allowed,
        classes=_classes(args, count),
        shrink=_shrink(args),
    )


def _shrink(args: Namespace) -> list[Lasso | Ridge]:
    def arguments(words: list[str]) -> tuple[Any, Any]:
        strength = as_number(words[-1]) if len(words) > 1 else None
        names = words if strength is None else words[:-1]
        return names if len(names) > 1 else names[0], strength

    if (args.lasso_group or args.relaxed) and not args.lasso:
        raise ModelError("--lasso-group and --relaxed belong to --lasso.")
    lassos = [Lasso(*arguments(words), group=args.lasso_group) for words in args.lasso]
    return [*lassos, *(Ridge(*arguments(words)) for words in args.ridge)]


def _transition(args: Namespace) -> str | Rates | Durations:
    if args.exact and not args.rates:
        raise ModelError("--exact belongs to --rates.")
    if args.rates:
        return Rates(args.rates, exact=args.exact or ())
    return Durations(args.durations) if args.durations else args.transition


def _classes(args: Namespace, count: int) -> int | Classes:
    responses: Any = "own" if args.own_responses else "shared"
    classes = Classes(count, args.membership, states=args.class_states, responses=responses)
    if classes != Classes(count) and count == 1:
        raise ModelError("--membership, --own-responses and --class-states belong to --classes, with 2 or more.")
    return count if classes == Classes(count) else classes


def _with_further_columns(kind: type[Family], formula: str, columns: list[str]) -> str | list[str]:
    (left, right), quoted = halves(formula), [f"`{name}`" for name in columns]
    if kind is MultivariateGaussian:
        return f"{' + '.join([left, *quoted])} ~ {right}"
    return [formula, *(f"{name} ~ {right}" for name in quoted)]


def _search(args: Namespace, shown: bool | None) -> dict[str, Any]:
    return _given(args, *SEARCH) | {"progress": False if args.quiet else shown}


def _kept(fit: Fit, args: Namespace) -> Fit:
    if args.relaxed:
        fit = fit.relaxed(**_search(args, None))
    if args.save:
        fit.save(args.save)
    return fit


def _fit(args: Namespace) -> Output:
    model, panel, options = _model(args, args.states, args.classes), _panel(args), _search(args, None)
    if not args.by:
        fit = _kept(model.fit(panel, **options), args)
        return fit.table(args.cov), fit.summary(args.cov)
    if args.save:
        raise ModelError("--save writes one fit, and --by makes many. Write their table with --output.")
    if args.relaxed:
        raise ModelError("--relaxed refits one fit, and --by makes many.")
    table = model.fit_many(panel, by=args.by, **options).table
    if (table["status"] == "failed").all():
        raise DataError(f"No part could be fitted. The first: {table['message'].iloc[0]}")
    return table, None


def _select(args: Namespace) -> Output:
    states = [*itertools.chain(*args.states)]
    validation = _given(args, "penalties", "strengths", "folds", "groups", "rule")
    classes = args.classes and [*itertools.chain(*args.classes)]
    model, panel = _model(args, max(states, default=0), max(classes or [1])), _panel(args)
    on_a_path = bool(spec_of(model).open_terms)
    if args.path and not on_a_path:
        raise ModelError("--path needs a --lasso or a --ridge without a strength.")
    criterion = args.criterion or ("cv" if validation or on_a_path else "bic")
    result: Any
    if criterion == "cv":
        validation |= {"penalties": [*itertools.chain(*args.penalties)]} if args.penalties else {}
        result = cross_validate(model, panel, states, classes=classes, **validation, **_search(args, True))
    elif validation:
        raise ModelError(f"--{next(iter(validation))} belongs to --criterion cv.")
    else:
        result = select(model, panel, states, criterion, classes=classes, **_search(args, None))
    best, table = _kept(result.best, args), result.table
    if args.path:
        write_table(result.path, args.path, "csv")
    if criterion == "cv":
        chosen = table.index == result.chosen
    else:
        chosen = (table["states"] == best.model.states) & (table.get("classes", 1) == spec_of(best.model).n_classes)
    return table.assign(chosen=chosen), f"{result.summary()}\n\n{best.summary(args.cov)}"


def _applied(args: Namespace) -> tuple[Fit, Panel]:
    """Unless told otherwise, new data are read with the id, time and marks of missing values of the fitted ones."""
    fit = load(args.fit)
    return fit, _panel(args, valued_of(fit).roles)


def _decode(args: Namespace) -> Output:
    fit, panel = _applied(args)
    table = pd.DataFrame(fit.decode(panel))
    if not args.probabilities:
        return table, None
    found = getattr(fit, args.probabilities)(panel)
    prefix = "class" if args.probabilities == "membership" else "p"
    found.columns = [prefix + "_".join(map(str, row)) for row in found.columns.to_frame().itertuples(index=False)]
    return table.join(found), None


def _predict(args: Namespace) -> Output:
    fit, panel = _applied(args)
    if args.steps is None:
        if args.future:
            raise ModelError("--future needs --steps.")
        return fit.predict(panel), None
    return fit.forecast(panel, args.steps, args.future and _future(args, panel)), None


def _future(args: Namespace, panel: Panel) -> Panel:
    reading = _given(args, "sep", "decimal", "thousands", "encoding", "date_format")
    reading["labels"] = data_of(panel).labels
    reading |= {"id": panel.id, "time": panel.time, "step": panel.time and "row"}  # the forecast places the rows
    read, marks = partial(Panel.read, args.future, **reading), data_of(panel).missing
    if isinstance(marks, dict):  # the file need not have every column that has marks
        marks = {name: marks[name] for name in read().columns if name in marks}
    return read(missing=marks)
