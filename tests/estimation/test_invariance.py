"""What must change nothing, for every family: units and origins, the company of other data, and a start's labels."""

import numpy as np
import pandas as pd
import pytest
from cases import SYMBOLIC, TRUTHS, drawn, panel_of
from hypothesis import given, settings
from hypothesis import strategies as st

import hmm_engine as he
from hmm_engine.model.labels import relabel

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")
seeds, few = st.integers(0, 10_000), settings(max_examples=4)

# Each model, with the truth that its data come from.
MODELS = {name: (truth.model, name) for name, truth in TRUTHS.items()} | {
    "logit_lag": (he.HMM(he.Logit("y ~ x + lag(y)"), 2), "logit"),
    "ordinal_lag": (he.HMM(he.Ordinal("y ~ x + lag(y)", levels=range(4)), 2), "ordinal"),
    "gaussian_lag": (he.HMM(he.Gaussian("y ~ x + lag(y)", by_state=True), 2), "gaussian"),
    "poisson_lag": (he.HMM(he.Poisson("y ~ x + log1p(lag(y))"), 2), "poisson"),
    "corrected": (he.HMM(he.Gaussian("y ~ x + lag(y)"), 2, initial="~ g"), "initial_formula"),
    "known_lag": (he.HMM(he.Logit("y ~ x + lag(y)"), 2, known_states="seen"), "known"),
    "two_lags": (he.HMM(he.Logit("y ~ x + lag(y) + lag(y, 2)"), 2), "logit"),
    "held": (he.HMM(he.Gaussian("y ~ x + lag(g, fill=0)"), 2, transition="~ g"), "gaussian"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def case(name, units, seed, missing=0.05):
    model, source = MODELS[name]
    return model, drawn(source, [6] * units, seed, missing).to_frame()


@every_model
@few
@given(seed=seeds, powers=st.tuples(st.integers(-8, 8), st.integers(-8, 8)), origin=st.sampled_from([0, -3, 2000]))
def test_units_and_origins_change_nothing(name, seed, powers, origin):
    model, frame = case(name, 200, seed)
    model = model.replace(penalty=0.5 * (name not in SYMBOLIC))
    measured, (of_x, of_y) = isinstance(model.responses[0], he.Gaussian), 10.0 ** np.array(powers)
    shift = origin * (name != "second_lag")  # whose lags are filled with 0
    other = frame.assign(x=of_x * (frame["x"] + origin), y=of_y * (frame["y"] - shift) if measured else frame["y"])
    plain, moved = (model.fit(panel_of(each), starts=3) for each in (frame, other))
    jacobian = measured * np.log(of_y) * (frame["y"].count() if name == "mixed" else plain.n_obs)
    assert (moved.status, moved.n_params) == (plain.status, plain.n_params)
    assert moved.objective + jacobian == pytest.approx(plain.objective, abs=1e-6)
    assert moved.loglik + jacobian == pytest.approx(plain.loglik, abs=1e-3)
    ours, theirs = (np.sort(each.table()["z"].filter(regex=r"^y\.x")) for each in (moved, plain))
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@every_model
@few
@given(seed=seeds)
def test_scores_add_over_units(name, seed):
    model, frame = case(name, 100, seed)
    fit, rng = model.fit(panel_of(frame), starts=1, max_iter=5), np.random.default_rng(seed)
    if not model.transition.startswith("~"):  # else the chain needs its covariates at every occasion
        frame = frame[(rng.random(len(frame)) > 0.1) | (frame["t"] == 0)]
        frame = frame.assign(g=frame["g"].where(frame.index != frame.index[-1], 1 - frame["g"]))
    parts = [panel_of(rows, step=1) for _, rows in frame.groupby(frame["id"] // 34)]
    assert fit.score(panel_of(frame)) == pytest.approx(sum(map(fit.score, parts)), rel=1e-12)
    pd.testing.assert_frame_equal(fit.smooth(panel_of(frame)), pd.concat(map(fit.smooth, parts)), atol=1e-12)


@every_model
@few
@given(seed=seeds)
def test_a_batch_equals_its_single_fits(name, seed):
    """The parts have too few starts for a slope, just enough, and many."""
    model, frame = case(name, 70, seed)
    frame["site"] = np.searchsorted([7, 19], frame["id"], "right")
    panels = [panel_of(rows) for _, rows in frame.groupby("site")]
    for fits in (model.fit_many(panel_of(frame), by="site", starts=3), model.fit_many(panels, starts=3)):
        for (_, row), panel in zip(fits.table.iterrows(), panels):
            try:
                alone = model.fit(panel, starts=3)
            except he.DataError as error:
                assert (row["status"], row["message"]) == ("failed", str(error))
                continue
            assert (row["status"], row["n_params"], row["n_obs"]) == (alone.status, alone.n_params, alone.n_obs)
            assert row[["loglik", "bic"]].tolist() == pytest.approx([alone.loglik, alone.bic])
            assert fits[row.name].params.to_dict() == pytest.approx(alone.params.to_dict())


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in ("known", "known_lag", "absorbing", "left_right")]
)
@settings(max_examples=2)
@given(seed=seeds)
def test_permuting_a_starts_labels_changes_no_test(name, seed):
    model, frame = case(name, 400, seed)
    full = model.fit(panel := panel_of(frame), starts=5)
    held = "y[0,0]" if name in SYMBOLIC else "y[1].intercept[0]" if name == "multinomial" else "y.intercept[0]"
    model = model.replace(constraints=[f"{held} = {full.params[held] + full.se[held]}"])
    theta = relabel(full._valued.structure, full.params.to_numpy(), np.arange(model.states)[::-1])
    starts = [full, dict(zip(full.params.index, theta))]
    for labels in ("full", "restricted"):
        kept, swapped = (statistic(model.fit(panel, start=each), full, labels) for each in starts)
        assert swapped == pytest.approx(kept, abs=1e-4)
        assert 0.3 < kept < 3  # about 1, as the value is one standard error away
    again = full.model.fit(panel, start=starts[1])
    assert statistic(model.fit(panel, start=full), again, "restricted") == pytest.approx(kept, abs=1e-4)


def statistic(restricted, full, labels):
    return he.lr_test(restricted, full, labels=labels).statistic
