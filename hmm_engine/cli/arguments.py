"""The command line's grammar."""

import argparse
import re
from typing import Any, NoReturn

from ..api.datasets import EXAMPLES
from ..data.columns import as_number
from ..estimation.criteria import CRITERIA
from ..estimation.information import KINDS
from ..estimation.selection import RULES
from ..model.families import FAMILIES
from ..model.shrinkage import GROUPS
from ..version import __version__

READING = ("wide", "sep", "decimal", "thousands", "encoding", "sheet", "skip", "date_format", "header", "labels")
SEARCH = ("starts", "seed", "method", "equality", "max_iter", "tol", "threads")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"hmm-engine: error: {message} (see {self.prog} --help)\n")


class _Response(argparse.Action):
    """A family's option starts a response, and the others add to the latest one."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if self.const in FAMILIES:
            args.responses = [*(args.responses or []), {"family": self.const, "formula": value}]
        elif not args.responses:
            parser.error(f"{flag} must follow the response that it belongs to")
        else:
            args.responses[-1][self.const] = True if value == [] else value


def level(text: str) -> Any:
    return text if (number := as_number(text)) is None else number


def levels(text: str) -> list[Any]:
    return [level(each.strip()) for each in text.split(",")]


def pairs(text: str) -> dict[str, Any]:
    return {name.strip(): level(value.strip()) for name, value in (each.split("=") for each in text.split(","))}


def counts(text: str) -> list[int]:
    """1,2,4 or 1-4."""
    ends = [re.split(r"-|\.\.", each) for each in text.split(",")]
    return [count for each in ends for count in range(int(each[0]), min(int(each[-1]), 1000) + 1)]


def numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


def strengths(text: str) -> str | list[float]:
    return text if text == "path" else numbers(text)


def moves(text: str) -> Any:
    return [list(map(int, row.strip())) for row in text.split(",")] if text[:1].isdigit() else text


def flag_of(family: str) -> str:
    """Such as --student-t."""
    return "--" + re.sub(r"(?<=.)([A-Z])", r"-\1", family).lower()


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="hmm-engine", description="Fit hidden Markov models, choose among them, and apply them.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        if name in ("decode", "predict"):
            own.add_argument("fit", help="a file written by --save")
        _add_data(own)
        _add_output(own)
        return own

    fit = command("fit", "fit a model, or one for each part of the data")
    fit.add_argument("--states", type=int, required=True, metavar="K")
    fit.add_argument("--by", action="append", metavar="COLUMN", help="fit each value's units apart; a row for each")
    fit.add_argument("--classes", type=int, default=1, metavar="C", help="latent classes of units")
    select = command("select", "choose the numbers of states and classes, the penalty and the strength of shrinkage")
    select.add_argument("--classes", type=counts, nargs="+", metavar="C", help="such as 1-3")
    select.add_argument("--states", type=counts, nargs="+", required=True, metavar="K", help="such as 1-4 or 2,3")
    select.add_argument("--penalties", type=numbers, nargs="+", metavar="LAMBDA", help="such as 0,0.01,0.05")
    select.add_argument("--strengths", type=strengths, help="of a --lasso or --ridge without one: 1,10,100 or path")
    select.add_argument("--path", metavar="FILE", help="write the coefficients at each strength, as CSV")
    select.add_argument(
        "--criterion", choices=("cv", *CRITERIA), help="cv with penalties, strengths or folds, else bic"
    )
    select.add_argument("--folds", type=int, help="for cross-validation; 10 by default")
    select.add_argument("--groups", metavar="COLUMN", help="keep these units in one fold")
    select.add_argument("--rule", choices=RULES)
    for own in (fit, select):
        _add_model(own)
    decode = command("decode", "give the states of new data under a saved fit")
    decode.add_argument(
        "--probabilities", choices=("smooth", "filter", "membership"), help="add those of each state, or each class"
    )
    predict = command("predict", "predict one step ahead, or past the end, under a saved fit")
    predict.add_argument("--steps", type=int, help="forecast this many occasions past each unit's end")
    predict.add_argument("--future", metavar="FILE", help="ids, times and covariates of those occasions")
    return top


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "data", help=f"a text, Excel, Parquet, Stata, SPSS, SAS or R file, or an example: {', '.join(EXAMPLES)}"
    )
    group = command.add_argument_group("data")
    group.add_argument("--id", action="append", metavar="COLUMN", help="tells the units apart; may be repeated")
    group.add_argument("--one-sequence", action="store_true", help="all rows are one unit, whatever the columns")
    group.add_argument("--time", action="append", metavar="COLUMN", help="may be repeated, as for day and beep")
    group.add_argument(
        "--step", type=level, help="between occasions, such as 2, '7 days', 'business day', 'row' or 'continuous'"
    )
    group.add_argument("--weight", metavar="COLUMN", help="frequencies of the units")
    group.add_argument("--missing", action="append", metavar="MARK", help="such as -99, or age=99; may be repeated")
    group.add_argument(
        "--wide", action="append", metavar="VARIABLE", help="has a column for each occasion: y1, y2, ..."
    )
    for name in ("sep", "decimal", "thousands"):
        group.add_argument(f"--{name}", metavar="CHARACTER")
    group.add_argument("--encoding", help="utf-8 by default")
    group.add_argument("--sheet", help="its name, or that of a data frame in an R file")
    group.add_argument("--skip", type=int, metavar="LINES", help="above the header")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    switch: dict[str, Any] = {"action": "store_false", "default": None}
    group.add_argument("--no-header", dest="header", help="the columns are then named 1, 2, ...", **switch)
    group.add_argument("--no-labels", dest="labels", help="keep the codes of labelled values", **switch)


def _add_output(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", help="write the table here, as CSV or, for .json, JSON")
    group.add_argument("--format", choices=("text", "csv", "json"))


def _add_model(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("responses", "Name one or more. The options below apply to the one before them.")
    common: dict[str, Any] = {"action": _Response, "dest": "responses"}
    for name in FAMILIES:
        flags = dict.fromkeys([flag_of(name), f"--{name.lower()}"])
        group.add_argument(*flags, const=name, metavar="FORMULA", **common)
    for name in dict.fromkeys(
        each.name for kind in FAMILIES.values() for each in kind.parameters if hasattr(kind, each.name)
    ):
        group.add_argument(f"--{name}", const=name, metavar="'~ X'", help="covariates of that parameter", **common)
    group.add_argument("--also", const="also", nargs="+", metavar="COLUMN", help="further columns like it", **common)
    group.add_argument("--zero", const="zero", nargs="*", metavar="'~ X'", help="add a mass at 0", **common)
    group.add_argument("--trials", const="trials", type=level, metavar="N_OR_COLUMN", **common)
    group.add_argument("--covariance", const="covariance", choices=("full", "tied"), **common)
    group.add_argument("--event", const="event", type=level, metavar="VALUE", **common)
    group.add_argument("--levels", const="levels", type=levels, metavar="A,B,C", **common)
    group.add_argument("--offset", const="offset", metavar="EXPRESSION", **common)
    group.add_argument("--reference", const="reference", type=pairs, metavar="COLUMN=LEVEL,...", **common)
    group.add_argument("--by-state", const="by_state", nargs="*", metavar="TERM", help="all slopes, or these", **common)
    group = command.add_argument_group("model")
    group.add_argument("--penalty", type=float, default=0.0, metavar="LAMBDA")
    for name in ("lasso", "ridge"):
        group.add_argument(
            f"--{name}",
            action="append",
            default=[],
            nargs="+",
            metavar="ON",
            help="a block or names, and then the strength, unless select is to choose it; may be repeated",
        )
    group.add_argument("--lasso-group", choices=GROUPS, help="what leaves together")
    group.add_argument("--relaxed", action="store_true", help="refit what the lasso kept, without it")
    group.add_argument("--initial", default="auto", help="auto, free, stationary or '~ x'")
    kinds = group.add_mutually_exclusive_group()
    kinds.add_argument("--transition", default="constant", help="constant, by_time or '~ x'")
    kinds.add_argument("--rates", nargs="?", const="~ 1", metavar="'~ X'", help="continuous time, with any covariates")
    kinds.add_argument("--durations", choices=("poisson", "negative_binomial"), help="stays that are not geometric")
    group.add_argument("--exact", type=counts, metavar="STATE,...", help="entered at the time recorded, under --rates")
    group.add_argument("--membership", default="~ 1", metavar="'~ X'", help="covariates of the classes")
    group.add_argument("--own-responses", action="store_true", help="each class has its own response parameters")
    group.add_argument("--class-states", type=counts, metavar="K,K,...", help="the states of each class")
    group.add_argument("--allowed", type=moves, metavar="MOVES", help="left_right, next, or rows such as 110,011,001")
    group.add_argument("--constraint", action="append", default=[], help="such as 'y[0,2] = 0'; may be repeated")
    group.add_argument("--known-states", metavar="COLUMN")
    group = command.add_argument_group("fitting")
    for name in ("starts", "seed", "max-iter", "threads"):
        group.add_argument(f"--{name}", type=int, metavar="N")
    group.add_argument("--tol", type=float)
    group.add_argument("--method", choices=("auto", "em"))
    group.add_argument("--equality", choices=("exact", "weighted", "search", "unweighted"))
    group.add_argument("--cov", choices=KINDS, default="observed", help="the kind of standard errors")
    group.add_argument("--save", metavar="FILE", help="write the fit, for decode and predict")
    group.add_argument("--quiet", action="store_true", help="show no progress")
