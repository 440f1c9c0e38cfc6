"""Plots, and results as a notebook shows them."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from cases import TRUTHS, drawn, fitted
from matplotlib.figure import Figure

import hmm_engine as he


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.savefig(io.BytesIO())


def test_transition(union_fit, ax):
    assert union_fit.plot("transition", ax=ax) is ax
    np.testing.assert_array_equal(ax.images[0].get_array(), union_fit.transition)


def test_coefficients(union_fit, ax):
    assert union_fit.plot("coefficients", ax=ax) is ax
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["union.married", "union.educ", "union.lag(union)"]
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], union_fit.conf_int(names))


def test_starts(toy_fit, ax):
    assert toy_fit.plot("starts", ax=ax) is ax
    assert ax.lines[0].get_ydata().tolist() == sorted(toy_fit.starts["objective"], reverse=True)


def test_profile(toy_fit, ax):
    curve = toy_fit.profile("transition[0,0]")
    assert curve.plot(ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), curve.table[["value", "deviance"]])


def test_states(union, union_fit, ax):
    unit = union.units[3]
    assert union_fit.plot("states", unit=unit, ax=ax) is ax
    np.testing.assert_allclose(ax.patches[0].get_data().values[1:], union_fit.smooth(union)[0].loc[unit])


def test_paths(union, union_fit, ax):
    assert union_fit.plot("paths", sort=False, ax=ax) is ax
    np.testing.assert_array_equal(ax.images[0].get_array().ravel(), union_fit.decode(union))


def test_response(union, union_fit, ax):
    assert union_fit.plot("response", ax=ax) is ax
    np.testing.assert_allclose(ax.lines[1].get_ydata(), union_fit.fitted(union)[1].groupby("year").mean())


def test_cross_validation(ax):
    found = he.cross_validate(TRUTHS["logit"].model, drawn("logit", [6] * 100), [1, 2], [0.1, 1], folds=3, starts=2)
    assert found.plot(ax=ax) is ax
    np.testing.assert_array_equal(ax.containers[0].lines[0].get_ydata(), found.table.query("penalty == 0.1")["score"])
    assert "<table" in found._repr_html_()


def test_study(ax):
    truth = TRUTHS["categorical"]
    scenarios = {f"n = {n}": he.Scenario(truth, n, 10) for n in (50, 200)}
    found = he.Study(scenarios, {"ml": he.Estimator(truth.model, starts=2)}, 3).run()
    assert found.plot(ax=ax) is ax
    np.testing.assert_array_equal(ax.containers[0].lines[0].get_xdata(), found.overview()["rmsre"])
    found.plot("coverage", parameters="y[0,0]", ax=ax)
    np.testing.assert_array_equal(ax.containers[1].lines[0].get_xdata(), found.summary(None, "y[0,0]")["coverage"])
    assert "<table" in found._repr_html_()


@pytest.mark.parametrize("kind", ["transition", "coefficients", "starts", "states", "paths", "response"])
@pytest.mark.parametrize("name", ["categorical", "mixed", "by_time"])
def test_a_plot_makes_its_own_labelled_axes(name, kind):
    ax = fitted(name).plot(kind)
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    assert ax.get_xlabel()


def test_text_from_the_data_stays_text_in_html():
    fit = he.HMM(he.Categorical("y"), 1).fit(he.Panel({"y": ["<script>", "b", "b"]}))
    assert "&lt;script&gt;" in fit._repr_html_()
    assert "<script>" not in fit._repr_html_()


def test_paths_of_units_seen_on_different_days_line_up(ax):
    panel = he.Panel({"id": [1, 1, 1, 2, 2, 2], "day": [0, 7, 14, 3, 10, 17], "y": [0, 0, 2, 2, 2, 2]}, "id", "day")
    TRUTHS["categorical"].plot("paths", panel=panel, sort=False, ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), [[0, 0, 1], [1, 1, 1]])


def test_a_path_and_its_scores(union, ax):
    model = he.HMM(he.Logit("union ~ married + educ + black"), 1, shrink=[he.Lasso("union")])
    found = he.cross_validate(model, union, strengths=[200, 50, 0], folds=3, starts=1)
    assert found.plot("path", ax=ax) is ax
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_allclose(lines["union.black"], found.path["union.black"] * union.to_frame()["black"].std(ddof=0))
    scores = found.plot(ax=ax.figure.add_subplot(2, 1, 1))
    np.testing.assert_allclose(scores.lines[0].get_xydata().astype(float), found.table[["strength", "score"]])
    with pytest.raises(he.ModelError, match="no path"):
        he.cross_validate(model.replace(shrink=[]), union, folds=2, starts=1).plot("path")


def test_coefficients_of_a_lasso_have_no_intervals(union, ax):
    fit = he.HMM(he.Logit("union ~ married + educ + black"), 1, shrink=[he.Lasso("union", 60)]).fit(union)
    fit.plot("coefficients", ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["union.married", "union.black"]
    assert not any(np.isfinite(each).any() for each in ax.collections[0].get_segments())
