"""Times hmm-engine beside the peers that are installed, and writes tables and a figure."""

import argparse
import shlex
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from . import adapters, report
from .adapters import ON_REQUEST, OURS, PEERS
from .checks import CHECKS
from .compare import compare
from .families import family_rows
from .own_data import own_row
from .rows import Row, standard_rows
from .work import Basic


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def parser() -> argparse.ArgumentParser:
    names = [row.name for row in (*standard_rows(1, None), *family_rows(1, None))] + list(CHECKS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=names, metavar="ROW", help="default: all of %(choices)s")
    add("--peers", nargs="*", choices=PEERS, metavar="PEER", help="of %(choices)s; default: all but PenHMM")
    add("--repeats", type=positive, default=3, help="timed runs of each contender (default: 3)")
    add("--budget", type=float, default=1.0, metavar="SECONDS", help="a peer's time for one run (default: 1)")
    add("--quick", action="store_true", help="a tenth of the sizes and of the budget, to try the suite out")
    add("--output", type=Path, default=Path("results"), metavar="FOLDER", help="default: results")
    add("--srhs", type=existing, metavar="PATH", help="LMest's health data as a CSV file with columns id, t and srhs")
    add("--trex", type=existing, metavar="PATH", help="LaMa's track as a CSV file with columns step and angle")
    add = parser.add_argument_group("your own data, in place of the standard rows").add_argument
    add("--data", type=existing, metavar="PATH", help="a CSV file with a row per unit and occasion")
    add("--id", metavar="COLUMN", help="default: one sequence")
    add("--time", metavar="COLUMN", help="default: the rows are in order")
    add("--response", "--formula", dest="formula", help='a column, or a logit model such as "y ~ x + lag(y)"')
    add("--family", choices=get_args(Basic), help="default: categorical for a column, logit for a formula")
    add("--states", type=positive, default=2, help="default: 2")
    add("--penalty", type=float, default=0.0, help="default: 0")
    add("--starts", type=positive, default=25, help="default: 25")
    return parser


def chosen(options: argparse.Namespace, shrink: int) -> tuple[list[Row], list[str]]:
    standard = standard_rows(shrink, options.srhs) + family_rows(shrink, options.trex)
    names = options.rows or ([] if options.data else [*(row.name for row in standard), *CHECKS])
    rows = [row for row in standard if row.name in names]
    if options.data:
        if not options.formula:
            raise ValueError("--data needs --response or --formula")
        model = options.formula, options.family, options.states, options.penalty
        rows.append(own_row(options.data, options.id, options.time, *model, options.starts))
    return rows, [name for name in CHECKS if name in names]


def find_peers(wanted: list[str] | None) -> tuple[dict[str, str], dict[str, str]]:
    """The versions of the contenders, and why each other peer is skipped."""
    versions, skipped = {OURS: adapters.load(OURS).version()}, {}
    for name in PEERS:
        if name not in (PEERS.keys() - ON_REQUEST if wanted is None else wanted):
            skipped[name] = "not asked for"
            continue
        try:
            versions[name] = adapters.load(name).version()
        except ImportError as error:
            skipped[name] = str(error)
    return versions, skipped


def main() -> int:
    options = parser().parse_args()
    shrink = 10 if options.quick else 1
    try:
        rows, checks = chosen(options, shrink)
    except ValueError as error:
        parser().error(str(error))
    # Reports get shared, so they name files without their folders.
    words = [Path(word).name if Path(word).is_absolute() else word for word in sys.argv[1:]]
    results = report.Results(shlex.join(["python", "-m", "benchmarks", *words]), *find_peers(options.peers))

    by_name = {row.name: row for row in rows}
    for done, name in enumerate(names := [*by_name, *checks]):
        print(f"[{done + 1}/{len(names)}] {name}", file=sys.stderr)
        try:
            if name in by_name:
                budget = options.budget / shrink
                results.comparisons.append(compare(by_name[name], list(results.versions), options.repeats, budget))
            else:
                results.findings.extend(CHECKS[name](shrink))
        except Exception as error:  # one broken row should not cost the others
            traceback.print_exc()
            results.failures[name] = f"{type(error).__name__}: {error}".splitlines()[0]
        report.write(results, options.output)

    if results.comparisons and find_spec("matplotlib"):
        from .figure import draw

        draw(results.comparisons, options.output / "benchmarks.png")
    elif results.comparisons:
        print("No figure: matplotlib is not installed.", file=sys.stderr)
    print(report.markdown(results))
    return 1 if results.failures else 0
