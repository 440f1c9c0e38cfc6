"""The printed summary of a fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..checks import listed
from ..data.grid import step_text
from ..estimation.criteria import CRITERIA
from ..estimation.estimate import AnyFit, criterion_of
from ..estimation.information import MAX_SIZE
from ..estimation.relaxing import dropped_by_lasso
from ..estimation.search import SAME_MAXIMUM, SPIKE
from ..inference.covariance import TOO_LARGE, covariance
from ..inference.wald import wald_table
from ..model.blocks.base import Block
from ..model.parameters import Amount
from ..model.shrunk import held_at_zero, shrunk_of
from ..model.structure import Structure
from .display import Summary

_REASONS = {"boundary": "On the boundary", "unidentified": "Not identified", "unused": "No part of the likelihood"}


def summarise(estimate: AnyFit, kind: str) -> Summary:
    structure, table = estimate.structure, wald_table(estimate, kind, 0.95)
    table["p"] = [f"{p:.4f}" if p == p else "" for p in table["p"]]
    table["z"] = [f"{z:.2f}" if z == z else "" for z in table["z"]]
    if structure.size > MAX_SIZE:
        table = table[["estimate"]]
    elif estimate.selected:
        table = table[["estimate", "se"]]
    sections: list[tuple[str, pd.DataFrame]] = []
    derived = table.iloc[structure.size :]
    if structure.membership:
        sections.append(_section("Classes", [structure.membership], table))
    for number, emitted in enumerate(dict.fromkeys(structure.emitted)):
        for block in emitted.blocks:
            title = "Correlations" if block.members else f"Response {block.title}"
            sections.append(
                _section(title + _of_class(structure, number) * structure.spec.own_responses, [block], table)
            )
            if block in structure.with_support_points:
                own, derived = derived.iloc[: block.k + 1], derived.iloc[block.k + 1 :]
                sections += [("Mean intercept and support points", own)] * (block.k > 1)
    for number, chain in enumerate(structure.chains):
        if chain.k > 1:
            sections += [
                (title + _of_class(structure, number), rows) for title, rows in _chain_sections(estimate, number, table)
            ]
    notes = "\n".join(
        [*_on_the_lasso(estimate), *_on_errors(estimate, kind, list(table.index)), *_on_the_search(estimate)]
    )
    dropped = dropped_by_lasso(estimate)
    names, fixing = np.array(structure.names, object)[dropped], set(held_at_zero(structure, dropped))
    sections = [(title, rows.drop(names, errors="ignore")) for title, rows in sections]
    model = structure.spec.model.replace(
        constraints=[text for text in structure.spec.constraints if text not in fixing]
    )
    return Summary.of(repr(model), "\n".join(_heading(estimate)), *(each for each in sections if len(each[1])), notes)


def _of_class(structure: Structure, number: int) -> str:
    return f", class {number}" * (structure.n_classes > 1)


def _chain_sections(estimate: AnyFit, number: int, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    structure, chain = estimate.structure, estimate.structure.chains[number]
    rates, block = structure.spec.rates, chain.transition
    yield _section("Initial probabilities" + " (stationary)" * structure.stationary, chain.initials, table)
    yield _section(
        "Rates" if rates else "Transition probabilities" + ", when a stay ends" * bool(chain.stays), [block], table
    )
    if chain.stays:
        yield _section("Durations", [chain.stays], table)
    if block.n_columns:
        states, matrices = (
            [f"{state}" for state in range(chain.k)],
            estimate.transition.reshape(-1, structure.k, structure.k),
        )
        title = "Transition matrix" if rates and not block.sloped else "Average transition matrix"
        yield (
            title + " over one unit of time" * bool(rates),
            pd.DataFrame(matrices[number, : chain.k, : chain.k], states, states),
        )


def _section(title: str, blocks: list, table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Probabilities, rates and durations are not tested against 0."""
    first: Block = blocks[0]
    rows = table.iloc[first.offset : blocks[-1].span.stop]
    plain = all(block.row_length or isinstance(block.placements[0].parameter, Amount) for block in blocks)
    return title, rows.drop(columns=["z", "p"], errors="ignore") if plain and not first.sloped else rows


def _heading(estimate: AnyFit) -> Iterator[str]:
    counts, step, objectives = estimate.counts, estimate.structure.coding.step, estimate.trials[:, 0]
    grid = (
        "rows in order" if step in (None, "row") else f"step {step_text(step)}, {counts.inserted:,} occasions inserted"
    )
    grid = "continuous time" if step == "continuous" else grid
    units = f"{counts.n_units:,} unit{'s' * (counts.n_units != 1)}"
    yield f"Data:            {units}, {counts.n_obs:,} observations; {grid}"
    if counts.conditioned or counts.left_out:
        left_out = f"{counts.left_out:,} left out for a missing covariate"
        yield f"Not scored:      {counts.conditioned:,} conditioned on for a lag, {left_out}"
    penalised = f"; penalised {estimate.objective:.4f}" if estimate.structure.spec.penalised else ""
    yield f"Log-likelihood:  {estimate.loglik:.4f}{penalised}"
    yield f"Parameters:      {round(estimate.n_params, 2)} (adjusted {round(estimate.n_params_adjusted, 2)})"
    aic, bic, by_units, a_aic, a_bic = (criterion_of(estimate, name) for name in CRITERIA)
    adjusted = f"A-AIC {a_aic:.2f}, A-BIC {a_bic:.2f}"
    also = f" (by units {by_units:.2f})" * (counts.n_units > 1)
    yield f"Criteria:        AIC {aic:.2f}, BIC {bic:.2f}{also}, {adjusted}"
    hits = int((objectives >= estimate.objective - SAME_MAXIMUM).sum())
    reached = f"{hits} of {len(objectives)} starts reached the best maximum"
    yield f"Search:          {estimate.status} after {estimate.iterations:,} iterations; {reached}"


def _on_the_lasso(estimate: AnyFit) -> Iterator[str]:
    dropped, shrunk = dropped_by_lasso(estimate), shrunk_of(estimate.structure).by_lasso
    if shrunk.any():
        yield f"The lasso keeps {(shrunk & ~dropped).sum():,} of {shrunk.sum():,} coefficients."
    if dropped.any():
        yield f"At 0, and not shown: {listed(np.array(estimate.structure.names)[dropped], 40)}."


def _on_errors(estimate: AnyFit, kind: str, names: list[str]) -> Iterator[str]:
    if estimate.structure.size > MAX_SIZE:
        yield TOO_LARGE
        return
    errors = f"Standard errors: {kind}{' information' * (kind != 'sandwich')}"
    if estimate.selected:
        yield f"{errors}, given the kept slopes. A lasso chose those, so no test or interval is valid."
    else:
        yield f"{errors}. Intervals: 95% Wald."
    if shrunk_of(estimate.structure).by_ridge.any() and not estimate.selected:
        yield "They take the ridge as a normal prior, so an interval is too near 0 for a slope that it shrinks much."
    reasons = np.array(covariance(estimate, kind).reasons)
    for reason, words in _REASONS.items():
        if (reasons == reason).any():
            yield f"{words}, so without a standard error: {listed(np.array(names)[reasons == reason], 40)}."


def _on_the_search(estimate: AnyFit) -> Iterator[str]:
    if estimate.options.equality != "exact":
        yield f"Equalities are by Visser's {estimate.options.equality!r} way, so this is not the exact maximum."
    alone = len(estimate.trials) > 1 and (estimate.trials[:, 0] >= estimate.objective - SAME_MAXIMUM).sum() == 1
    if alone and estimate.options.starts:
        yield "One start alone reached the best maximum, so there may be a higher one. Try the default search."
    if spikes := int((estimate.trials[:, 2] == SPIKE).sum()):
        yield f"{spikes} of the starts ended higher, on a spike of a few observations, and are passed over."
    if estimate.message:
        yield estimate.message
