"""The code in the manual and the examples runs, and its links lead somewhere."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from hmm_engine.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Each example's arguments, and words that it must print.
EXAMPLES = {
    "brusa_study": (["--replicates", "1"], "lower_rmsre"),
    "choosing_covariates": (["--replicates", "1", "--folds", "2"], "gradient boosting  "),
    "concept_identification": ([], "Likelihood-ratio test"),
    "disease_progression": ([], "rate[0,1].treated   0.40   0.59"),
    "early_warning": ([], "logistic regression  0.83"),
    "grammar": ([], "bic_adjusted chooses 8 states"),
    "movement": ([], "decoded rightly: 99"),
    "movers_and_stayers": ([], "class[1]    0.626"),
    "sleep_bouts": ([], "Decoded wrongly with durations: 4."),
    "stages_of_learning": ([], "BIC chooses 5 stages"),
    "switching_autoregression": ([], "BIC chooses AR("),
    "visser_study": (["--replicates", "2"], "A-BIC"),
    "visser_toy": ([], "bic_adjusted chooses 2 states"),
}

pytestmark = pytest.mark.filterwarnings("ignore::hmm_engine.FitWarning")


def blocks(page, language):
    return re.findall(rf"(?<!-->\n)^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page):
    code = []
    for block in blocks(page, "python"):
        if name := re.match(r"# file: (\S+)", block):
            Path(name[1]).write_text(block, "utf-8")
        else:
            code.append(block)
    Path("page.py").write_text("\n".join(code), "utf-8")
    runpy.run_path("page.py")


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_commands(page):
    commands = re.findall(r"hmm-engine (.*)", "".join(blocks(ROOT / page, "sh")))
    assert {main(shlex.split(command)) for command in commands} == {0}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem)
def test_examples(script, monkeypatch, capsys):
    arguments, words = EXAMPLES[script.stem]
    monkeypatch.setattr(sys, "argv", [script.name, *arguments])
    runpy.run_path(str(script))
    assert words in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
