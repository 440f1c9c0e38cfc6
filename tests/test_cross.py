"""Every part of the model with everything else that the library does."""

import pickle

import expanded
import naive
import numpy as np
import pandas as pd
import pytest
from cases import CHAINS, EVERY, SYMBOLIC, TRUTHS, design_for, drawn, fitted, members, panel_of
from scipy import stats

import hmm_engine as he
from hmm_engine.cli import main
from hmm_engine.cli.arguments import flag_of
from hmm_engine.model.families.base import arguments_of

pytestmark = pytest.mark.parametrize("name", [*TRUTHS, *list(CHAINS)[:7]])


def last_free(fit):
    return fit.se.dropna().index[-1]


def test_recovers_the_truth(name):
    fit, truth = fitted(name), EVERY[name]
    errors = (fit.params - truth.params) / fit.se
    assert list(fit.params.index) == list(truth.params.index)
    assert fit.converged
    assert errors.isna().tolist() == truth._valued.structure.feasible.fixed.tolist()
    assert errors.abs().max() < 3.5
    assert 0 < 2 * (fit.loglik - truth.score(fit.panel)) < stats.chi2.ppf(0.999, fit.n_params)
    assert fit.model.at(fit.params).score(fit.panel) == pytest.approx(fit.loglik, abs=1e-8)


def test_em_never_falls_and_ends_where_the_default_does(name):
    fit = fitted(name)
    with pytest.warns(he.FitWarning, match="max_iter"):
        climb = [fit.model.fit(fit.panel, starts=1, method="em", max_iter=n).objective for n in range(8)]
    assert (np.diff(climb) > 0).all()
    assert fit.model.fit(fit.panel, starts=1, method="em").loglik == pytest.approx(fit.loglik, abs=1e-6)


def test_penalty(name):
    fit = fitted(name)
    if name in SYMBOLIC:
        with pytest.raises(he.ModelError, match="Categorical response has none"):
            fit.model.replace(penalty=1.0)
        return
    shrunk = fit.model.replace(penalty=5.0).fit(fit.panel, start=fit)
    after, before = (expanded.penalty(shrunk.model, each.params, fit.panel) for each in (shrunk, fit))
    assert shrunk.loglik - shrunk.objective == pytest.approx(after)
    assert after < before


def test_a_constraint_at_the_end_of_a_profile_interval_is_rejected_at_five_percent(name):
    fit = fitted(name)
    held = last_free(fit)
    (lower, upper), wald = fit.conf_int(held, method="profile").loc[held], fit.conf_int(held).loc[held]
    assert upper - lower == pytest.approx(wald["upper"] - wald["lower"], rel=0.1)
    restricted = fit.model.replace(constraints=[*fit.model.constraints, f"{held} = {upper!r}"]).fit(
        fit.panel, start=fit
    )
    test = he.lr_test(restricted, fit)
    assert (test.df, test.p_value) == (1, pytest.approx(0.05, abs=1e-4))
    assert np.isnan(restricted.se[held])


@pytest.mark.filterwarnings("ignore:.*maximum at infinity")
@pytest.mark.parametrize("kind", ["parametric", "unit"])
def test_the_bootstrap_and_the_sandwich_agree_with_the_information(name, kind):
    fit = fitted(name)
    resampled = fit.bootstrap(60, kind, starts=1)
    assert resampled.n_failed == 0
    ratios = resampled.conf_int(0.6827).diff(axis=1)["upper"] / 2 / fit.se
    assert 0.75 < ratios.median() < 1.3
    np.testing.assert_allclose(fit.table("sandwich")["se"], fit.table()["se"], rtol=0.35)
    own = slice("y", None) if fit.model.initial == "stationary" else slice(None)  # its chain's leaves out the start
    assert not (np.diag(fit.cov("complete")) > fit.se**2 * (1 + 1e-6)).sort_index()[own].any()


def test_cross_validation_is_a_loop_over_folds(name):
    model, panel = EVERY[name].model, drawn(name, [6] * 400)
    frame = panel.to_frame()
    found = he.cross_validate(model, panel, folds={unit: unit % 2 for unit in range(400)}, starts=3)
    halves = [panel_of(frame[frame["id"] % 2 == fold]) for fold in (0, 1)]
    wanted = [model.fit(training, starts=3).score(held) for held, training in (halves, halves[::-1])]
    np.testing.assert_allclose(found.scores.iloc[0], wanted, rtol=1e-7)


def test_fit_many_gives_what_fit_gives(name):
    model, frame = EVERY[name].model, fitted(name).panel.to_frame()
    frame["site"] = frame["id"] % 2
    panels = [panel_of(rows) for _, rows in frame.groupby("site")]
    for fits in (model.fit_many(panels, starts=3), model.fit_many(panel_of(frame), by="site", starts=3)):
        for number, panel in enumerate(panels):
            alone = model.fit(panel, starts=3)
            pd.testing.assert_frame_equal(fits[number].table(), alone.table(), rtol=1e-6)
            assert fits.table.loc[number, "bic"] == pytest.approx(alone.bic)


def test_study(name):
    scenario = he.Scenario(EVERY[name], 600, 6, lambda rng, units, length: design_for(name, [length] * units, rng))
    study = he.Study({"only": scenario}, {"ml": he.Estimator(EVERY[name].model, starts=3)}, replicates=3)
    estimates = study.run().estimates
    assert len(estimates) == 3 * len(EVERY[name].params)
    estimates = estimates.query("estimated")
    assert ((estimates["estimate"] - estimates["truth"]).abs() < 4 * estimates["se"]).all()


def test_predictions_are_ratios_of_likelihoods_and_forecasts_continue_them(name):
    truth, frame = EVERY[name], drawn(name, [6] * 5).to_frame().assign(seen=np.nan)
    predicted, last = truth.predict(panel_of(frame)), frame.index % 6 == 5
    ahead = truth.forecast(panel_of(frame[~last]), steps=1, future=frame[last])
    np.testing.assert_allclose(ahead, predicted[last], atol=1e-12)
    (family, *others), rows = members(truth.model), frame[frame["id"] == 0]
    rows = rows.assign(**{each.column: rows[each.column].where(rows.index < 5) for each in others})
    if family.outcome in ("binary", "nominal", "ordered") and name in TRUTHS:
        with_one, without = (
            naive.chain_of(truth.model, truth.params, rows.assign(y=[*rows["y"][:5], y])).loglik() for y in (1, np.nan)
        )
        column = "y" if isinstance(family, he.Logit) else "y[1]"
        assert predicted.loc[(0, 5), column] == pytest.approx(np.exp(with_one - without))


def test_assessment_accepts_the_true_model(name):
    found = fitted(name).assess(replicates=19, starts=1)
    assert found.tests["p_value"].between(1 / 20, 1).all()
    assert found.tests["p_value"].median() > 0.1
    errors = found.errors.loc["y"].dropna(axis=1)
    assert (errors.loc["model"] < errors.loc["independence"]).all()


def test_saved_and_pickled_fits_are_whole(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit.json")
    for copy in (he.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.model == fit.model
        assert copy.summary() == fit.summary()
        pd.testing.assert_frame_equal(copy.cov("sandwich"), fit.cov("sandwich"))
        pd.testing.assert_frame_equal(copy.predict(fit.panel), fit.predict(fit.panel))
        pd.testing.assert_frame_equal(*(each.simulate(like=fit.panel, seed=1).to_frame() for each in (copy, fit)))


def chain_options(model):
    moves, classes = model.transition, expanded.classes_of(model)
    words = ["--classes", classes.count, "--membership", classes.formula] + ["--own-responses"] * (
        classes.responses == "own"
    )
    if isinstance(moves, he.Rates):
        return [*words, "--rates", moves.formula, *(f"--exact={state}" for state in moves.exact)]
    return words + (["--durations", moves.distribution] if isinstance(moves, he.Durations) else ["--transition", moves])


def test_command_line(name, tmp_path):
    fit, model = fitted(name), fitted(name).model
    fit.panel.to_frame().to_csv(data := tmp_path / "data.csv", index=False)
    words = [
        "fit",
        data,
        "--id",
        "id",
        "--time",
        "t",
        "--states",
        model.states,
        "--starts",
        8,
        "-o",
        tmp_path / "table.csv",
    ]
    for family in model.responses:
        words += [flag_of(type(family).__name__), family.formula]
        for option, value in list(arguments_of(family).items())[1:]:
            words.append(f"--{option.replace('_', '-')}")
            if value is not True:
                words.append(value if isinstance(value, str) else ",".join(map(str, value)))
    words += ["--initial", model.initial, *chain_options(model)]
    words += [f"--allowed={model.allowed}"] * bool(model.allowed)
    words += [f"--constraint={text}" for text in model.constraints] + ["--known-states=seen"] * (name == "known")
    assert main(list(map(str, words))) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.csv", index_col=0), fit.table(), rtol=1e-4)
