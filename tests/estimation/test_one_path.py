"""Every caller of the batch path gets the same numbers and the same failures, whatever else is in the batch."""

import numpy as np
import pandas as pd
import pytest
from cases import CHAIN, TRUTHS, design, drawn, panel_of

import hmm_engine as he


@pytest.mark.parametrize("name", ["mixed", "lagged", "three_logits", "t_formulas", "left_right"])
def test_a_data_set_gets_the_same_bits_in_any_company(name):
    model, panels = TRUTHS[name].model, [drawn(name, [6] * (150 + 30 * seed), seed) for seed in range(4)]
    options = {} if name == "left_right" else {"starts": 2}
    alone = model.fit(panels[2], **options)
    for fit in (model.fit_many(panels, **options)[2], model.fit_many(panels[2:], threads=1, **options)[0]):
        pd.testing.assert_frame_equal(fit.table(), alone.table(), check_exact=True)


def test_refits_are_bit_identical_for_any_number_of_threads():
    rng, frame = np.random.default_rng(0), design([6] * 150)
    frame = frame.assign(**{f"x{j}": rng.normal(size=len(frame)) for j in range(12)})
    model = he.HMM(he.Gaussian("y ~ lag(y, fill=0) + " + " + ".join(f"x{j}" for j in range(12))), 2)
    slopes = {f"y.x{j}": 0.1 for j in range(12)} | {"y.lag(y)": 0.2}
    truth = model.at(CHAIN | {"y.intercept": [0, 3], "y.sd": [1, 1]} | slopes)
    fit = model.fit(truth.simulate(like=panel_of(frame), seed=0), starts=2)
    study = he.Study(
        {"a": he.Scenario(TRUTHS["categorical"], 200, 8)},
        {"ml": he.Estimator(TRUTHS["categorical"].model, starts=2)},
        90,
    )

    def tables(threads):
        yield fit.bootstrap(70, threads=threads, starts=1).conf_int()
        yield fit.bootstrap(70, "unit", threads=threads, starts=1).conf_int()
        yield fit.assess(replicates=70, threads=threads, starts=1).tests
        yield he.cross_validate(model, fit.panel, folds=5, threads=threads, starts=1).scores
        yield study.run(threads=threads).estimates

    for one, many in zip(tables(1), tables(5)):
        pd.testing.assert_frame_equal(one, many, check_exact=True)


@pytest.mark.parametrize("transition", ["~ g", "by_time"])
def test_a_list_of_unlike_panels_is_each_fitted_as_it_would_be_alone(transition):
    frame = drawn("gaussian", [5] * 150).to_frame()
    frame["f"] = np.array(["a", "b", "c"])[frame["id"] % 3]
    frame["w"] = 1 + frame["id"] % 2
    panels = [
        panel_of(frame),
        panel_of(frame[::-1]),
        panel_of(frame.drop(index=range(2, 700, 15))),
        panel_of(frame, weight="w"),
        panel_of(frame.assign(t=2000 + 2 * frame["t"])),
        panel_of(frame.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["t"], "D"))),
        panel_of(frame.assign(f=pd.Categorical(frame["f"], ["c", "b", "a"]))),
        panel_of(frame.assign(f=frame["f"].replace("a", "d"), id="u" + frame["id"].astype(str))),
        panel_of(frame.query("f != 'b'").astype({"x": "float32"})),
        panel_of(frame.assign(x=frame["x"].round().astype(int), f=frame["f"].mask(frame.index % 40 == 0))),
    ]
    model = he.HMM(he.Gaussian("y ~ x + f"), 2, transition=transition)
    with pytest.warns(he.FitWarning, match="left out|lost responses"):
        fits, alone = model.fit_many(panels, starts=2), [model.fit(panel, starts=2) for panel in panels]
    for number, wanted in enumerate(alone):
        pd.testing.assert_frame_equal(fits[number].table(), wanted.table(), rtol=1e-6)
        assert (fits[number].n_obs, fits[number].n_units) == (wanted.n_obs, wanted.n_units)


@pytest.mark.parametrize("spoilt", [{"x": 1.0}, {"y": 2.0}], ids=["a constant covariate", "a constant response"])
def test_what_fit_refuses_fails_in_a_batch_and_in_a_fold(spoilt):
    model, frame = TRUTHS["gaussian"].model, drawn("gaussian", [6] * 80).to_frame()
    frame["half"] = frame["id"] % 2
    frame.loc[frame["half"] == 0, list(spoilt)] = list(spoilt.values())
    with pytest.raises(he.DataError) as refused:
        model.fit(panel_of(frame.query("half == 0")), starts=2)
    with pytest.warns(he.FitWarning, match="1 failed"):
        table = model.fit_many(panel_of(frame), by="half", starts=2).table
    assert table.loc[0, ["status", "message"]].tolist() == ["failed", str(refused.value)]
    with pytest.raises(he.DataError) as in_a_fold:
        he.cross_validate(model, panel_of(frame), folds={unit: unit % 2 for unit in range(80)}, starts=2)
    assert str(refused.value) in str(in_a_fold.value)


def test_levels_that_python_takes_for_equal_keep_their_names():
    events = np.arange(50) % 3 == 0
    panels = [he.Panel({"b": pd.Categorical(each)}) for each in (events, 1 * events)]
    fits = he.HMM(he.Categorical("b"), 1).fit_many(panels)
    assert [fits[number].params.index[-1] for number in (0, 1)] == ["b[0,True]", "b[0,1]"]
