"""What must hold for any data."""

import naive
import numpy as np
import pandas as pd
import pytest
from cases import SYMBOLIC, TRUTHS, drawn, panel_of, symbols
from hypothesis import given
from hypothesis import strategies as st

from hmm_engine.model.labels import relabel

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
names, seeds = st.sampled_from(list(TRUTHS)), st.integers(0, 10_000)


@given(name=names, seed=seeds, method=st.sampled_from(["em", "auto"]), penalty=st.sampled_from([0, 0.1]))
def test_the_objective_never_falls(name, seed, method, penalty):
    model = TRUTHS[name].model.replace(states=3, penalty=penalty * (name not in SYMBOLIC))
    panel = drawn(name, [6] * 40, seed, missing=0.1)
    ends = [model.fit(panel, starts=4, seed=seed, method=method, max_iter=n).starts for n in (0, 1, 2, 3, 5, 9, 10, 40)]
    assert not (np.diff([each["objective"] for each in ends], axis=0) < -1e-9).any()


@given(name=names, seed=seeds)
def test_posteriors_sum_to_one_and_meet_the_filter_at_the_end(name, seed):
    truth, panel = TRUTHS[name], drawn(name, [6, 1, 3], seed, missing=0.3)
    smoothed, filtered = truth.smooth(panel), truth.filter(panel)
    np.testing.assert_allclose(smoothed.sum(axis=1), 1)
    np.testing.assert_allclose(smoothed.groupby(level=0).last(), filtered.groupby(level=0).last(), atol=1e-12)


@given(name=st.sampled_from([name for name in TRUTHS if name not in ("known", "absorbing", "left_right")]), seed=seeds)
def test_relabelling_states_changes_nothing(name, seed):
    panel, order = drawn(name, [6] * 20, seed), np.random.default_rng(seed).permutation(3)
    fit = TRUTHS[name].model.replace(states=3).fit(panel, starts=1, max_iter=2)
    theta = relabel(fit._valued.structure, fit.params.to_numpy(), order)
    other = fit.model.at(dict(zip(fit.params.index, theta)))
    assert other.score(panel) == pytest.approx(fit.loglik, rel=1e-11)
    np.testing.assert_allclose(other.smooth(panel), fit.smooth(panel)[order], atol=1e-10)


@given(name=names, seed=seeds)
def test_shuffling_rows_changes_nothing(name, seed):
    model, panel = TRUTHS[name].model, drawn(name, [6, 4] * 20, seed)
    shuffled = panel_of(panel.to_frame().sample(frac=1, random_state=seed))
    pd.testing.assert_series_equal(*(model.fit(each, starts=3).params for each in (panel, shuffled)), check_exact=True)


@given(name=names, seed=seeds)
def test_weights_are_copies(name, seed):
    model, frame = TRUTHS[name].model, drawn(name, [6] * 200, seed).to_frame()
    frame["w"] = frame["id"] % 3
    twice = frame[frame["w"] == 2]
    copied = panel_of(pd.concat([frame[frame["w"] > 0], twice.assign(id=twice["id"] + 1000)]))
    weighted, plain = (model.fit(each, start=TRUTHS[name]) for each in (panel_of(frame, weight="w"), copied))
    assert (weighted.n_obs, weighted.n_units) == (plain.n_obs, plain.n_units)
    assert weighted.loglik == pytest.approx(plain.loglik, abs=1e-6)
    if plain.converged:
        np.testing.assert_allclose(weighted.table("sandwich")["se"], plain.table("sandwich")["se"], rtol=1e-2)


@given(k=st.integers(1, 6), m=st.integers(2, 15), seed=seeds)
def test_an_em_iteration_is_baum_and_welchs(k, m, seed):
    start = symbols(k, m, seed)
    panel = start.simulate(length=[90, 7, 1, 12], seed=seed)
    chains, y = naive.chains_of(start.model, start.params, panel), panel.to_frame()["y"].to_numpy(int)
    counts = {
        "initial": sum(chain.smoothed()[:1] for chain in chains),
        "transition": sum(chain.flows().sum(axis=0) for chain in chains),
        "y": np.vstack([chain.smoothed() for chain in chains]).T @ np.eye(m)[y],
    }
    wanted = np.concatenate([(each / each.sum(axis=1, keepdims=True)).ravel() for each in counts.values()])
    found = start.model.fit(panel, start=start, method="em", max_iter=1, tol=0)
    np.testing.assert_allclose(found.params, wanted, atol=1e-10)
