"""A shrunk fit meets the optimality conditions of the documented objective, judged from outside by `score` alone."""

import re

import numpy as np
import pandas as pd
import pytest
from cases import panel_of
from scipy.optimize import minimize

import hmm_engine as he

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
UNITS, LENGTH = 70, 6
SLOPES = "a + b + c + d + f"
RESPONSES = {
    "logit": (he.Logit, lambda rng, eta: 1 * (rng.logistic(eta) > 0)),
    "gaussian": (he.Gaussian, lambda rng, eta: 40 + 7 * rng.normal(eta)),
    "poisson": (he.Poisson, lambda rng, eta: rng.poisson(np.exp(1 + eta / 3))),
    "ordinal": (he.Ordinal, lambda rng, eta: np.digitize(rng.logistic(eta), [-1.5, 0, 1.5])),
    "gamma": (he.Gamma, lambda rng, eta: rng.gamma(6, np.exp(eta / 2))),
    "multinomial": (he.Categorical, lambda rng, eta: np.digitize(rng.logistic(eta), [-1, 1])),
}
# Each is Σ coefficient × slope against a number.
CONSTRAINTS = [
    [],
    [({"a": 1, "c": -1}, "=", 0)],
    [({"a": 1}, "<=", 0), ({"c": 1}, ">=", 0), ({"d": 1}, ">=", 0)],
    [({"b": 1, "c": 1, "d": 1}, "=", 0)],
    [({"c": 1, "d": 1}, "=", 0.1)],
    [({"a": 1, "c": -1}, "<=", 0), ({"c": 1, "d": -1}, "<=", 0)],
    [({"b": 1, "c": -1}, "=", 0), ({"c": 1, "d": -1}, "=", 0)],
    [({"d": 1}, "=", 0), ({"a": 1}, "<=", 0.05)],
]


def drawn(rng, family):
    """Covariates that are correlated, in different units and away from 0."""
    rows = UNITS * LENGTH
    x = rng.normal(size=(4, rows)) + rng.choice([0, 1, 3]) * rng.normal(size=rows)
    x /= x.std(axis=1, keepdims=True)
    factor = rng.integers(3, size=rows)
    moves = rng.logistic(x[0] - 1.5) > 0
    states = (moves.reshape(UNITS, -1).cumsum(axis=1) + rng.integers(2, size=(UNITS, 1))).ravel() % 2
    eta = 4 * states - 2 + x[0] - 0.6 * x[1] + 0.7 * (factor == 1)
    columns = dict(zip("abcd", (x + rng.normal(size=(4, 1))) * 10 ** rng.uniform(-1, 1, (4, 1))))
    index = {"id": np.arange(rows) // LENGTH, "t": np.arange(rows) % LENGTH}
    return pd.DataFrame(index | columns | {"f": np.array([*"pqr"])[factor], "y": RESPONSES[family][1](rng, eta)})


def problem(seed):
    rng = np.random.default_rng(seed)
    family, group = list(RESPONSES)[seed % 6], [None, None, "term", "states", "both"][seed % 5]
    relations = CONSTRAINTS[seed % 8 * (family != "multinomial")] if seed % 7 else []
    frame, by_state = drawn(rng, family), not relations and rng.random() < 0.5
    strength = 10 ** rng.uniform(-0.3, 1.5)
    shrink = [
        he.Lasso(
            "y.*" if seed % 11 == 0 and family != "multinomial" else "y",
            strength / 7 ** (family == "gaussian"),
            group=group,
        )
    ]
    chain = rng.choice(["constant", "~ a + c + f"])
    if chain != "constant":
        shrink += [he.Lasso("transition", strength / 3, group=group), he.Ridge("transition[*,*].intercept", 0.05)]
    shrink += [he.Ridge("y", 0.5)] * (rng.random() < 0.3)
    shrink += [he.Ridge("y*.intercept", 0.02)] * (family == "multinomial" or (family != "gaussian" and by_state))
    model = he.HMM(
        RESPONSES[family][0](f"y ~ {SLOPES}", by_state=by_state),
        states=2,
        penalty=0.02 * (family in ("logit", "ordinal") and not by_state),
        transition=str(chain),
        constraints=[
            f"{' + '.join(f'{c} * y.{x}' for x, c in terms.items())} {is_} {to}" for terms, is_, to in relations
        ],
        shrink=shrink,
    )
    return model, frame, relations


def columns_of(frame):
    return frame[[*"abcd"]].assign(**{f"f[{level}]": frame["f"] == level for level in "qr"})


def coefficients(fit, frame):
    """A row for each: its block, predictor, term and column, and that column's standard deviation."""
    columns, rows = columns_of(frame), {}
    for name in fit.params.index:
        if found := re.fullmatch(r"((y|transition)[^.]*)\.(intercept|[a-d]|f\[.\])(\[\d\])?", name):
            title, block, column, state = found.groups()
            scored = columns[frame["t"] > 0] if block == "transition" else columns
            sd = 1.0 if column == "intercept" else scored[column].std(ddof=0)
            rows[name] = block, f"{title}{state}", column.partition("[")[0], column, sd
    return pd.DataFrame(rows.values(), list(rows), ["block", "predictor", "term", "column", "sd"])


def chosen_by(term, table):
    block, intercept = table["block"] == re.match(r"\w+", term.on)[0], table["term"] == "intercept"
    return table[block & (intercept if "intercept" in term.on else ~intercept | ("*" in term.on))]


def lasso_groups(model, table):
    keys = {None: ["predictor", "column"], "term": ["predictor", "term"], "states": ["column"], "both": ["term"]}
    for term in (term for term in model.shrink if isinstance(term, he.Lasso)):
        for _, group in chosen_by(term, table).groupby(keys[term.group]):
            yield table.index.get_indexer(group.index), term.strength * np.sqrt(len(group))


def at_the_means(model, table, frame):
    """The matrix that moves each intercept to where a ridge takes it."""
    matrix, columns = np.eye(len(table)), columns_of(frame)
    for row, (name, own) in enumerate(table.iterrows()):
        if own["term"] == "intercept" and not (own["block"] == "y" and model.shrink[0].on == "y.*"):
            means = (columns[frame["t"] > 0] if own["block"] == "transition" else columns).mean()
            slopes = table["predictor"].isin([own["predictor"], f"{name.partition('.')[0]}None"])
            matrix[row] += (slopes * table["column"].map(means).fillna(0) / table["sd"]).to_numpy()
    return matrix


def residual(fit, frame, relations):
    """The objective as documented; and the least gradient, in b, that any multipliers and subgradients leave."""
    model, panel, table = fit.model, panel_of(frame), coefficients(fit, frame)
    sds, ridges = table["sd"].to_numpy(), pd.Series(0.0, table.index)
    for term in (term for term in model.shrink if isinstance(term, he.Ridge)):
        ridges[chosen_by(term, table).index] += term.strength
    b, groups = fit.params[table.index].to_numpy() * sds, list(lasso_groups(model, table))
    intercepts, free = table.index.str.startswith("y.intercept"), model.replace(constraints=[], shrink=[])
    free = free.fit(panel, start=fit.params, max_iter=0)

    centred = at_the_means(model, table, frame)

    def smooth(b):
        support = model.penalty * 2 * b[intercepts].var() if model.penalty else 0
        return free.at(dict(zip(table.index, b / sds))).score(panel) - support - ridges.to_numpy() @ (centred @ b) ** 2

    gradient = np.array([(smooth(b + step) - smooth(b - step)) / 2e-5 for step in 1e-5 * np.eye(len(b))])
    rows, bounds = np.zeros((len(relations) + 1, len(b))), [(0, 0)]
    for row, (terms, relation, target) in zip(rows[1:], relations):
        row[table.index.get_indexer([f"y.{name}" for name in terms])] = list(terms.values())
        gap = (row @ (b / sds) - target) * (-1 if relation == ">=" else 1)
        assert gap < 1e-9 and (relation != "=" or gap > -1e-9)
        row /= sds * np.abs(row / sds).max()
        bounds.append((0, 0) if gap < -1e-8 else {"=": (None, None), "<=": (0, None), ">=": (None, 0)}[relation])

    def left(multipliers):
        rest = gradient - multipliers @ rows
        for places, weight in groups:
            if length := np.linalg.norm(b[places]):
                rest[places] -= weight * b[places] / length
            else:
                rest[places] *= 1 - weight / max(np.linalg.norm(rest[places]), weight)
        return rest @ rest, -2 * rows @ rest

    least = minimize(left, np.zeros(len(rows)), jac=True, bounds=bounds, options={"ftol": 0, "gtol": 1e-9}).fun
    return smooth(b) - sum(weight * np.linalg.norm(b[places]) for places, weight in groups), np.sqrt(least)


@pytest.mark.parametrize("seed", range(40))
def test_the_optimality_conditions_hold(seed):
    model, frame, relations = problem(seed)
    fit = model.fit(panel_of(frame), starts=2)
    objective, gradient = residual(fit, frame, relations)
    assert fit.converged and fit.objective == pytest.approx(objective, abs=1e-8)
    assert gradient < 2e-3  # against strengths of 0.02 to 30


@pytest.mark.parametrize("seed", [1, 2, 14, 20])
def test_plain_em_meets_them_too(seed):
    model, frame, relations = problem(seed)
    fit = model.fit(panel_of(frame), starts=1, method="em")
    assert fit.converged and residual(fit, frame, relations)[1] < 2e-3


def test_they_fail_at_another_strength():
    model, frame, relations = problem(14)
    fit = model.fit(panel_of(frame), starts=2)
    other = model.replace(shrink=[he.Lasso("y", 1.05 * model.shrink[0].strength), *model.shrink[1:]])
    assert residual(other.fit(panel_of(frame), start=fit, max_iter=0), frame, relations)[1] > 2e-2
