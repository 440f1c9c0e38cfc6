"""The comparisons: what is timed, against whom, and the ratio to reach."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from . import data
from .adapters import PEERS
from .work import Family, Task, Work

FASTER_EM = ("hmmlearn", "dynamax", "LMest")  # depmixS4, last in the first row, would add minutes to the larger ones


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    work: Callable[[], Work]  # built only if the row is chosen
    target: float | None = None
    peers: tuple[str, ...] = tuple(PEERS)  # of these, the ones that support the work take part


def em_iteration(family: Family, states: int, units: int, length: int) -> Work:
    frame = data.long_frame(data.responses(family, states, units, length))
    return Work("iterations", family, frame, data.random_starts(family, frame["y"], states, 1))


def toy(states: int, starts: int) -> Work:
    frame = data.example("toy")
    frame = frame.assign(y=data.coded(frame["y"]))
    return Work("starts", "categorical", frame, data.random_starts("categorical", frame["y"], states, starts))


def separated(task: Task, starts: int, stationary: bool = False) -> Work:
    frame, covariates = data.example("separated"), ("x1", "x2", "x3", "y_prev")
    points = data.random_starts("logit", frame["y"], 3, starts, slopes=len(covariates))
    return Work(task, "logit", frame, points, covariates, penalty=0.01, stationary=stationary)


def health(path: Path | None, units: int) -> Work:
    if path:
        source = pd.read_csv(path).sort_values(["id", "t"], ignore_index=True)
        frame = source[["id", "t"]].assign(y=data.coded(source["srhs"]))
    else:
        frame = data.long_frame(data.responses("categorical", 3, units, 8))
    return Work("starts", "categorical", frame, [data.ordered_start(3, 5)])


def batch(datasets: int) -> Work:
    frame = data.long_frame(data.responses("categorical", 2, datasets, 200, symbols=3))
    return Work("datasets", "categorical", frame, [data.ordered_start(2, 3)])


def transition_covariate(units: int) -> Work:
    frame = data.switching_panel(units, 20)
    return Work("starts", "gaussian", frame, data.random_starts("gaussian", frame["y"], 2, 1), transition_covariate="x")


def standard_rows(shrink: int, srhs: Path | None) -> list[Row]:
    """`shrink` divides the sizes of simulated data and the numbers of starts."""
    units, length, starts, points, people, datasets, switchers = (
        size // shrink for size in (4096, 200_000, 100, 500, 7074, 10_000, 500)
    )

    def em(name: str, family: Family, states: int, target: float, peers: tuple[str, ...] = tuple(PEERS)) -> Row:
        response = {"categorical": "categorical, 5 symbols", "gaussian": "Gaussian", "poisson": "Poisson"}[family]
        title = f"EM iteration, {response}, k = {states}, {units:,} × 20"
        return Row(name, title, partial(em_iteration, family, states, units, 20), target, peers)

    health_data = "srhs.csv" if srhs else f"Simulated stand-in for srhs.csv ({people:,} × 8)"
    return [
        em("em", "categorical", 3, 25),
        Row(
            "gradient",
            "Logit objective and gradient, k = 3, separated.csv",
            partial(separated, "gradients", points),
            25,
        ),
        em("em-8", "categorical", 8, 8, FASTER_EM),
        em("em-32", "categorical", 32, 3, FASTER_EM),
        Row(
            "em-long",
            f"EM iteration, one sequence of {length:,}, k = 3",
            partial(em_iteration, "categorical", 3, 1, length),
            8,
            FASTER_EM,
        ),
        Row("toy-2", f"toy.csv, k = 2, {starts} starts to the maximum", partial(toy, 2, starts), 300),
        Row("toy-3", f"toy.csv, k = 3, {starts} starts to the maximum", partial(toy, 3, starts), 300),
        Row("separated", f"separated.csv, k = 3, λ = 0.01, {starts} starts", partial(separated, "starts", starts), 40),
        Row(
            "stationary",
            f"separated.csv, k = 3, λ = 0.01, stationary chain, {starts} starts",
            partial(separated, "starts", starts, stationary=True),
        ),
        Row(
            "srhs",
            f"{health_data}, k = 3, one start, from the data frame",
            partial(health, srhs, people),
            100,
            ("dynamax", "JAX", "LMest"),  # the others, far slower an iteration, would take most of a run
        ),
        Row(
            "batch",
            f"{datasets:,} sequences of 200, a two-state model each",
            partial(batch, datasets),
            100,
            ("hmmlearn",),
        ),
        em("gaussian", "gaussian", 3, 10, ("dynamax",)),
        em("poisson", "poisson", 3, 10, ("dynamax",)),
        Row(
            "transition-covariate",
            f"Gaussian with a transition covariate, k = 2, {switchers:,} × 20, one start",
            partial(transition_covariate, switchers),
            100,
        ),
    ]
