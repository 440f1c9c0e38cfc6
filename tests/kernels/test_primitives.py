"""The small kernels, each against NumPy."""

import naive
import numpy as np
import pytest
from cases import symbols
from hypothesis import given
from hypothesis import strategies as st

from hmm_kernels.chains.stationary import solve_stationary
from hmm_kernels.layout import lay_out
from hmm_kernels.optimise.linear import cholesky, solve
from hmm_kernels.runtime import WIDTH, LaneRow, exp, kernel, lane_zeros, log
from hmm_kernels.workspace import new_elimination


@kernel
def _exp_and_log(x: LaneRow, exps: LaneRow, logs: LaneRow) -> None:
    for i in range(len(x)):
        exps[i], logs[i] = exp(x[i]), log(x[i])


def exp_and_log(values):
    x, exps, logs = (lane_zeros(len(values) // WIDTH) for _ in range(3))
    x.flat = values
    _exp_and_log(x, exps, logs)
    return exps.ravel(), logs.ravel()


def test_exp_and_log_are_good_to_the_last_places():
    x = np.linspace(-700, 700, 100 * WIDTH)
    np.testing.assert_allclose(exp_and_log(x)[0], np.exp(x), rtol=5e-16)
    x = np.r_[np.geomspace(1e-320, 1e300, 99 * WIDTH), 1 + np.linspace(-1e-9, 1e-9, WIDTH)]
    np.testing.assert_allclose(exp_and_log(x)[1], np.log(x), rtol=5e-16)
    assert exp_and_log(np.full(WIDTH, -np.inf))[0][0] == 0
    assert exp_and_log(np.zeros(WIDTH))[1][0] == -np.inf


@given(n=st.integers(1, 12), border=st.integers(0, 12), seed=st.integers(0, 1000))
def test_cholesky_solves_and_finds_where_the_matrix_turns_tridiagonal(n, border, seed):
    rng, (i, j) = np.random.default_rng(seed), np.indices((n, n))
    lower = np.tril(rng.uniform(-1, 1, (n, n))) * ((j < border) | (i - j <= 1))
    matrix, x = lower + lower.T + (n + 2) * np.eye(n), rng.normal(size=n)
    wanted, factor = np.linalg.solve(matrix, x), matrix.flatten()
    found = cholesky(n, factor, np.zeros(n))
    assert found == max(min(border, n - 2), 0)
    solve(n, found, factor, x)
    np.testing.assert_allclose(x, wanted, rtol=1e-8)


def stationary(matrix):
    pi = np.zeros(len(matrix))
    return pi if solve_stationary(len(pi), np.array(matrix, float).ravel(), pi, new_elimination(len(pi))) else None


@given(k=st.integers(1, 9), seed=st.integers(0, 1000))
def test_stationary_distribution_is_the_left_eigenvector(k, seed):
    matrix = np.random.default_rng(seed).dirichlet(np.ones(k), k)
    np.testing.assert_allclose(stationary(matrix), naive.stationary(matrix), atol=1e-12)


def test_stationary_distribution_of_nearly_reducible_chains():
    np.testing.assert_allclose(stationary([[1, 1e-20], [3e-20, 1]]), [0.75, 0.25])
    np.testing.assert_array_equal(stationary([[0.5, 0.5], [0, 1]]), [0, 1])
    assert stationary(np.eye(2)) is None


def test_paths_invert_the_cumulative_probabilities():
    truth, wanted = symbols(3, 2), []
    for t, share in enumerate(np.random.default_rng(0).random(40)):
        row = truth.initial if t % 25 == 0 else truth.transition[wanted[-1]]
        wanted.append(np.searchsorted(row.cumsum(), share))
    assert truth.simulate(length=[25, 15], seed=0).to_frame()["state"].tolist() == wanted


LENGTHS = st.lists(st.one_of(st.integers(1, 40), st.integers(1, 5000)), min_size=1, max_size=60)


def laid_out(data_sets):
    """For each data set, its fields of the layout."""
    layouts = lay_out(np.concatenate(data_sets), np.cumsum([0, *map(len, data_sets)]))
    runs = {name: each for name, each in layouts.records.owner[1].items() if name != "n_linked"}
    return [
        {name: each.items[each.bounds[number] : each.bounds[number + 1]] for name, each in runs.items()}
        for number in range(len(data_sets))
    ]


@given(st.lists(LENGTHS, min_size=1, max_size=4))
def test_a_layout_holds_every_occasion_once_whatever_lies_beside_it(data_sets):
    for lengths, layout in zip(data_sets, laid_out(data_sets)):
        used = layout["sequence"] >= 0
        own = (layout["last"].ravel() + 1 - layout["continued"])[used]
        np.testing.assert_array_equal(np.bincount(layout["sequence"][used], own), lengths)
        np.testing.assert_equal(layout, laid_out([lengths])[0])


@pytest.mark.parametrize("lengths", [[200_000], [10_000] + [10] * 1000, [200]])
def test_the_lanes_are_nearly_full_for_any_shape(lengths):
    assert sum(lengths) > 0.85 * WIDTH * laid_out([lengths])[0]["rows"][-1]


def test_a_kernel_refuses_an_array_of_the_wrong_kind():
    with pytest.raises(TypeError):
        solve(1, 0, np.ones(1, np.float32), np.ones(1))
