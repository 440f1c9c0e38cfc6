"""Slow, plain twins of the kernels. They read parameters by name, and share no code with the library."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import hmm_engine as he


class Chain(NamedTuple):
    """One sequence, in logarithms: the start (k), the move into each step (T, k, k) and the emissions (T, k)."""

    start: np.ndarray
    moves: np.ndarray
    emissions: np.ndarray

    def forward(self):
        alpha = [self.start + self.emissions[0]]
        for move, emission in zip(self.moves[1:], self.emissions[1:]):
            alpha.append(np.logaddexp.reduce(alpha[-1][:, None] + move, axis=0) + emission)
        return np.array(alpha)

    def backward(self):
        beta = [np.zeros(len(self.start))]
        for move, emission in zip(self.moves[:0:-1], self.emissions[:0:-1]):
            beta.append(np.logaddexp.reduce(move + emission + beta[-1], axis=1))
        return np.array(beta[::-1])

    def loglik(self):
        return logsumexp(self.forward()[-1])

    def filtered(self):
        return softmax(self.forward(), axis=1)

    def smoothed(self):
        return softmax(self.forward() + self.backward(), axis=1)

    def flows(self):
        """(T - 1, k, k) the posterior probability of each move."""
        ahead = (self.emissions + self.backward())[1:, None, :]
        return np.exp(self.forward()[:-1, :, None] + self.moves[1:] + ahead - self.loglik())

    def best_score(self):
        best = self.start + self.emissions[0]
        for move, emission in zip(self.moves[1:], self.emissions[1:]):
            best = (best[:, None] + move).max(axis=0) + emission
        return best.max()

    def score_of(self, path):
        path, steps = np.asarray(path), np.arange(len(path))
        return (
            self.start[path[0]] + self.moves[steps[1:], path[:-1], path[1:]].sum() + self.emissions[steps, path].sum()
        )

    def enumerated(self):
        """Every path, and its joint log probability with the responses."""
        paths = np.array(list(itertools.product(range(len(self.start)), repeat=len(self.emissions))))
        return paths, np.array([self.score_of(path) for path in paths])


def stationary(matrix):
    values, vectors = np.linalg.eig(matrix.T)
    vector = vectors[:, np.abs(values - 1).argmin()].real
    return vector / vector.sum()


def linear(params, prefix, rows, state=None):
    """The intercept and slopes that go by `prefix.column`, or `prefix.column[state]`."""
    columns = {"intercept": np.ones(len(rows)), **{name: rows[name].to_numpy() for name in rows}}
    names = {name: (f"{prefix}.{name}", f"{prefix}.{name}[{state}]") for name in columns}
    return sum(params[each] * columns[name] for name in columns for each in names[name] if each in params)


def _positive(params, name, rows, state):
    plain = f"{name}[{state}]"
    return params[plain] if plain in params else np.exp(linear(params, name, rows, state))


def _law(family, params, rows, state):
    """Of a number, without any mass at zero."""
    eta = linear(params, family.column, rows, state)

    def further(name):
        return _positive(params, f"{family.column}.{name}", rows, state)

    mean = np.exp(eta) * (rows["exposure"].to_numpy() if getattr(family, "offset", None) else 1)
    laws = {
        he.Gaussian: lambda: stats.norm(eta, further("sd")),
        he.StudentT: lambda: stats.t(further("df"), eta, further("scale")),
        he.LogNormal: lambda: stats.lognorm(further("sd"), scale=mean),
        he.Gamma: lambda: stats.gamma(further("shape"), scale=mean / further("shape")),
        he.Beta: lambda: stats.beta(further("precision") * expit(eta), further("precision") * expit(-eta)),
        he.VonMises: lambda: stats.vonmises(further("concentration"), eta),
        he.Binomial: lambda: stats.binom(rows[family.trials].to_numpy(), expit(eta)),
        he.Poisson: lambda: stats.poisson(mean),
        he.NegativeBinomial: lambda: stats.nbinom(further("size"), further("size") / (further("size") + mean)),
    }
    return laws[type(family)]()


def _jointly(family, params, rows, state):
    names = [member.column for member in family.members]

    def own(name):
        return params.get(f"{name}[{state}]", params.get(name, 0))

    gaps = np.column_stack([rows[name] - linear(params, name, rows, state) for name in names])
    sds = np.array([own(f"{name}.sd") for name in names])
    upper = np.array([[own(f"corr({a},{b})") for b in names] for a in names])
    covariance, found = (upper + upper.T + np.eye(len(names))) * np.outer(sds, sds), np.zeros(len(rows))
    for seen in np.unique(gaps == gaps, axis=0):
        if seen.any():
            alike = ((gaps == gaps) == seen).all(axis=1)
            found[alike] = stats.multivariate_normal(cov=covariance[seen][:, seen]).logpdf(gaps[alike][:, seen])
    return found


def log_density(family, params, rows, state):
    """0 where the response is missing."""
    if isinstance(family, he.MultivariateGaussian):
        return _jointly(family, params, rows, state)
    y = rows[family.column].to_numpy(float)
    return np.where(y == y, _log_density(family, params, rows, state, np.nan_to_num(y)), 0)


def _log_density(family, params, rows, state, y):
    name = family.column
    if isinstance(family, he.Categorical) and "~" in family.formula:
        prefixes = [f"{name}[{level}]" for level in family.levels]
        eta = np.column_stack([linear(params, prefix, rows, state) + 0 * y for prefix in prefixes])
        return np.log(softmax(eta, axis=1)[np.arange(len(y)), y.astype(int)])
    if isinstance(family, he.Categorical):
        return np.log([params.get(f"{name}[{state},{value:g}]", np.nan) for value in y])
    eta = linear(params, name, rows, state)
    if isinstance(family, he.Logit):
        return -np.logaddexp(0, np.where(y == 1, -eta, eta))
    if isinstance(family, he.Ordinal):
        cuts = np.array([-np.inf, 0, *(params[each] for each in params if each.startswith(f"{name}.cut[")), np.inf])
        return np.log(expit(eta - cuts[y.astype(int)]) - expit(eta - cuts[y.astype(int) + 1]))
    law = _law(family, params, rows, state)
    plain = law.logpmf(y) if hasattr(law, "pmf") else law.logpdf(y)
    if not getattr(family, "zero", False):
        return plain
    mass = (
        params[f"{name}.zero[{state}]"] if family.zero is True else expit(linear(params, f"{name}.zero", rows, state))
    )
    at_zero = law.pmf(0) if hasattr(law, "pmf") else 0
    return np.where(y == 0, np.log(mass + (1 - mass) * at_zero), np.log1p(-mass) + plain)


def multinomial(params, prefixes, reference, rows):
    """A destination without coefficients is forbidden, unless it is the reference."""
    eta = np.full((len(rows), len(prefixes)), -np.inf)
    eta[:, reference] = 0
    for state, prefix in enumerate(prefixes):
        if f"{prefix}.intercept" in params:
            eta[:, state] = linear(params, prefix, rows)
    return softmax(eta, axis=1)


def moves_of(model, params, rows, k):
    states = range(k)
    if "~" in model.transition:
        by_origin = [multinomial(params, [f"transition[{i},{j}]" for j in states], i, rows) for i in states]
        return np.stack(by_origin, axis=1)
    times = [f"@{time}" * (model.transition == "by_time") for time in rows["t"]]
    return np.array([[[params.get(f"transition[{i},{j}]{at}", 1) for j in states] for i in states] for at in times])


def with_lags(model, rows):
    """A lag has a fill of 0, and no response before it is missing."""
    for name in (each.column for each in model.responses):
        rows = rows.assign(**{f"lag({name})": rows[name].shift(fill_value=0)})
        rows[f"lag({name}, 2)"] = rows[name].shift(2, fill_value=0)
    return rows


def start_of(model, params, rows, k):
    if "~" in model.initial:
        return multinomial(params, [f"initial[{j}]" for j in range(k)], 0, rows[:1])[0]
    return np.array([params[f"initial[{j}]"] for j in range(k)])


def emissions_of(model, params, rows, k):
    emissions = np.zeros((len(rows), k))
    with np.errstate(divide="ignore", invalid="ignore"):
        for family, state in itertools.product(model.responses, range(k)):
            emissions[:, state] += log_density(family, params, rows, state)
        if model.known_states:
            cells = rows[model.known_states]
            sets = [
                [*map(float, str(cell).split("|"))] if known else range(k) for cell, known in zip(cells, cells.notna())
            ]
            emissions += np.log([[1.0 * (state in each) for state in range(k)] for each in sets])
    return emissions


def chain_of(model, params, rows):
    """The chain of one unit's rows."""
    params, rows, k = dict(params), with_lags(model, rows), model.states
    moves = moves_of(model, params, rows, k)
    start = stationary(moves[0]) if model.initial == "stationary" else start_of(model, params, rows, k)
    with np.errstate(divide="ignore"):
        return Chain(np.log(start), np.log(moves), emissions_of(model, params, rows, k))


def chains_of(model, params, panel):
    return [chain_of(model, params, rows) for _, rows in panel.to_frame().groupby("id")]


def loglik(model, params, panel):
    return sum(chain.loglik() for chain in chains_of(model, params, panel))


def penalty(model, params, panel):
    """λ Σ(α - ᾱ)², with the intercepts at the covariates' means, and a measurement's in its standard deviations."""
    frame, total = panel.to_frame(), 0.0
    for family in (member for each in model.responses for member in each.members):
        rows, name = frame[frame[family.column].notna()], family.column
        if not isinstance(family, he.Categorical):
            alphas = _at_the_means(params, name, rows, model.states)
            unit = rows[name].var(ddof=0) if isinstance(family, he.Gaussian | he.StudentT) else 1
            total += np.var(np.exp(1j * alphas) if isinstance(family, he.VonMises) else alphas) / unit
        elif "~" in family.formula:
            alphas = [_at_the_means(params, f"{name}[{level}]", rows, model.states) for level in family.levels]
            total += sum(np.var(a - b) for a, b in itertools.combinations(alphas, 2)) / (len(alphas) - 1)
    return model.penalty * model.states * total


def _at_the_means(params, prefix, rows, states):
    return np.array([np.mean(linear(params, prefix, rows, state)) for state in range(states)])
