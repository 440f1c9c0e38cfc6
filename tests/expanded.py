"""Slow, plain twins of the further chains: each is one first-order chain over classes, states and ages."""

import re

import naive
import numpy as np
from scipy import linalg, stats
from scipy.special import logsumexp, softmax

import hmm_engine as he


def classes_of(model):
    return model.classes if isinstance(model.classes, he.Classes) else he.Classes(model.classes)


def _of_class(params, number):
    mark = rf"[|,]class={number}(?=\])|\[class={number}\]"
    return {re.sub(mark, "", name): value for name, value in params.items()}


def generators(params, k, rows):
    """(rows, k, k) Q at each row's covariates."""
    found = np.zeros((len(rows), k, k))
    for i, j in np.ndindex(k, k):
        name = f"rate[{i},{j}]"
        found[:, i, j] = (
            np.exp(naive.linear(params, name, rows)) if f"{name}.intercept" in params else params.get(name, 0)
        )
    return found - found.sum(axis=2, keepdims=True) * np.eye(k)


def _continuous(model, params, k, rows, recorded):
    rates, moves = generators(params, k, rows.assign(**{"lag(y)": rows["y"]})), [np.eye(k)]
    for generator, gap, is_entry in zip(rates, np.diff(rows["t"]), recorded[1:]):
        moves.append(move := linalg.expm(generator * gap).clip(0))
        living = [state not in model.transition.exact for state in range(k)]
        for state in model.transition.exact if is_entry is not None else ():
            move[living, state] = is_entry * (move @ generator[:, state])[living]
    return np.array(moves), naive.stationary(linalg.expm(rates[0]))


def stay_law(params, state):
    """Of the stay less 1."""
    mean, size = params.get(f"duration.mean[{state}]", 1) - 1, params.get(f"duration.size[{state}]")
    return stats.poisson(mean) if size is None else stats.nbinom(size, size / (size + mean))


def _by_age(model, params, k, start, length):
    """The start and the matrix over (state, whether the stay is the first, age)."""
    leads = np.array([[params[f"transition[{i},{j}]"] for j in range(k)] for i in range(k)])
    laws, ages = [stay_law(params, state) for state in range(k)], np.arange(length)
    means, moves = np.array([1 + law.mean() for law in laws]), np.zeros((k, 2, length, k, 2, length))
    for state, first in np.ndindex(k, 2):
        masses = laws[state].pmf(np.arange(5000))
        if first and model.initial == "stationary":
            masses = masses[::-1].cumsum()[::-1] / means[state]
        tails = masses[::-1].cumsum()[::-1].clip(1e-300)
        moves[state, first, :, :, 0, 0] = (masses / tails)[:length, None] * leads[state]
        moves[state, first, ages[:-1], state, first, ages[1:]] = tails[1:length] / tails[: length - 1]
    starts = np.zeros((k, 2, length))
    starts[:, 1, 0] = softmax(np.log(naive.stationary(leads) * means)) if model.initial == "stationary" else start
    return starts.ravel(), moves.reshape(starts.size, -1)


def _in_class(model, params, k, rows):
    """The start, the moves, the log emissions, and the state that each of its own stands for."""
    emissions, states = naive.emissions_of(model, params, rows, k), np.arange(k)
    start = None if model.initial == "stationary" else naive.start_of(model, params, rows, k)
    if isinstance(model.transition, he.Durations):
        start, moves = _by_age(model, params, k, start, len(rows))
        states = np.repeat(states, 2 * len(rows))
        return start, moves[None], emissions[:, states], states
    if isinstance(model.transition, he.Rates):
        seen = rows[[each.column for each in model.responses]].notna().any(axis=1).to_numpy()
        recorded = [each if seen[t:].any() else None for t, each in enumerate(seen)]
        moves, settled = _continuous(model, params, k, rows, recorded)
    else:
        moves = naive.moves_of(model, params, rows, k)
        settled = naive.stationary(moves[0])
    return settled if start is None else start, moves, emissions, states


class Expanded:
    """One unit. `labels` (any, 2) are the class and the state of each state of its `chain`."""

    def __init__(self, model, params, rows):
        classes, params, rows = classes_of(model), dict(params), naive.with_lags(model, rows)
        names = [f"class[{number}]" for number in range(classes.count)]
        shares = [params.get(name, 1) for name in names]
        if "class[1].intercept" in params:
            shares = naive.multinomial(params, names, 0, rows[:1])[0]
        sizes = classes.states or [model.states] * classes.count
        starts, moves, emissions, states = zip(
            *(_in_class(model, _of_class(params, c), k, rows) for c, k in enumerate(sizes))
        )
        self.labels = np.array([(number, state) for number, own in enumerate(states) for state in own])
        with np.errstate(divide="ignore"):
            moves = np.log([linalg.block_diag(*each) for each in zip(*moves)])
            start = np.log(np.concatenate([share * each for share, each in zip(shares, starts)]))
        self.chain = naive.Chain(start, np.broadcast_to(moves, (len(rows), *moves.shape[1:])), np.hstack(emissions))
        self.shown = self.labels if classes.responses == "own" else self.labels[:, 1:]

    def summed(self, probabilities, labels=None):
        """(occasions, any) over the states that users cannot tell apart."""
        which = np.unique(self.shown if labels is None else labels, axis=0, return_inverse=True)[1].ravel()
        return probabilities @ np.eye(which.max() + 1)[which]

    def best_score_along(self, path):
        """Of the paths that look to users like this one."""
        fits = (self.shown == np.reshape(np.asarray(path), (len(path), 1, -1))).all(axis=2)
        return self.chain._replace(emissions=np.where(fits, self.chain.emissions, -np.inf)).best_score()

    def enumerated(self):
        """The log-likelihood, from every path that can occur."""
        chain, paths = self.chain, [((state,), score) for state, score in enumerate(self.chain.start)]
        for move in chain.moves[1:]:
            paths = [
                ((*path, to), score + move[path[-1], to])
                for path, score in paths
                for to in np.flatnonzero(move[path[-1]] + score > -np.inf)
            ]
        return logsumexp([score + chain.emissions[range(len(path)), path].sum() for path, score in paths])


def units_of(model, params, panel):
    return [Expanded(model, params, rows) for _, rows in panel.to_frame().groupby("id")]


def loglik(model, params, panel):
    return sum(unit.chain.loglik() for unit in units_of(model, params, panel))


def penalty(model, params, panel):
    classes = classes_of(model)
    own = range(classes.count if classes.responses == "own" else 1)
    return sum(naive.penalty(model, _of_class(dict(params), number), panel) for number in own)
