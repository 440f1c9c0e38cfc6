"""What `help` shows: everything public is described, the examples run, and no internals appear."""

import copy
import dataclasses
import doctest
import inspect
import pickle
import pydoc
import re
from functools import cached_property

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import hmm_engine as he
from hmm_engine import plots

HELD = (he.Given, he.Fit, he.Fits)
RECORDS = (he.Assessment, he.Bootstrap, he.CrossValidation, he.LikelihoodRatio, he.Profile, he.Selection)
RESULTS = (*HELD, *RECORDS, he.StudyResults)
FOR_NEW_FAMILIES = (he.Parameter, he.Regression)  # docs/families.md has their example


def public():
    """Each class, function, method and property by name. What is inherited comes once."""
    found = {}
    for prefix, module in (("", he), ("datasets.", he.datasets), ("plots.", plots)):
        for name in module.__all__:
            item = getattr(module, name)
            if callable(item):
                found[prefix + name] = item
            if inspect.isclass(item) and not issubclass(item, Exception):
                for member, value in inspect.getmembers(item):
                    described = inspect.isroutine(value) or isinstance(value, property | cached_property)
                    if described and not member.startswith("_") and value not in found.values():
                        found[f"{name}.{member}"] = value
    return found


def doc_of(item):
    """A class needs its own. A method that overrides another may take that one's."""
    return inspect.cleandoc(item.__doc__ or "") if inspect.isclass(item) else inspect.getdoc(item) or ""


def entries(item, title):
    """The names that a section describes, or None if there is no such section."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", doc_of(item), flags=re.MULTILINE)
    section = dict(zip(parts[1::2], parts[2::2])).get(title)
    if section is None:
        return None
    heads = [line.partition(" : ")[0] for line in section.splitlines() if line[:1].strip()]
    return {name.strip(" *") for head in heads for name in head.split(",")}


PUBLIC = public()
CLASSES = {name: item for name, item in PUBLIC.items() if inspect.isclass(item) and not issubclass(item, Exception)}
CONSTRUCTED = [name for name, item in CLASSES.items() if item not in RESULTS]
ROUTINES = [name for name, item in PUBLIC.items() if inspect.isroutine(item)]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_begins_with_one_sentence_on_one_line(name):
    summary = doc_of(PUBLIC[name]).split("\n\n")[0]
    assert summary.endswith(".") and "\n" not in summary


@pytest.mark.parametrize("name", CONSTRUCTED + ROUTINES)
def test_parameters_are_the_arguments(name):
    arguments = set(inspect.signature(PUBLIC[name]).parameters) - {"self"}
    assert (entries(PUBLIC[name], "Parameters") or set()) == arguments


@pytest.mark.parametrize("name", ROUTINES)
def test_what_is_returned_is_described(name):
    assert entries(PUBLIC[name], "Returns") or inspect.signature(PUBLIC[name]).return_annotation in (None, "None")


@pytest.mark.parametrize("result", RESULTS)
def test_results_list_their_attributes(result):
    listed = entries(result, "Attributes")
    fields = set() if result in HELD else {field.name for field in dataclasses.fields(result)}
    assert listed and fields <= listed <= fields | set(dir(result))


@pytest.mark.parametrize("name", [name for name in CONSTRUCTED if PUBLIC[name] not in FOR_NEW_FAMILIES])
def test_what_users_construct_has_an_example(name):
    assert entries(PUBLIC[name], "Examples")


@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if ">>>" in doc_of(item)])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(doc_of(PUBLIC[name]), {"he": he, "np": np, "pd": pd}, name, None, 0)
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    plt.close("all")
    assert attempted and not failed, "".join(report)


@pytest.mark.parametrize("name", CLASSES)
def test_help_shows_no_private_field(name):
    assert not re.findall(r"[('] ?(_[a-zA-Z]\w*)", pydoc.plain(pydoc.render_doc(CLASSES[name])))


@pytest.mark.parametrize("result", HELD)
def test_held_results_have_no_constructor(result):
    assert not re.search(rf"\|\s+{result.__name__}\(", pydoc.plain(pydoc.render_doc(result)))
    with pytest.raises(TypeError, match="not made directly"):
        result()


def test_held_results_cannot_be_changed_and_can_be_copied(toy, toy_fit):
    for result in (toy_fit, toy_fit.at({}), toy_fit.model.fit_many([toy])):
        with pytest.raises(AttributeError, match="cannot assign"):
            result.extra = 1
        with pytest.raises(AttributeError, match="cannot delete"):
            del result.summary
        for twin in (pickle.loads(pickle.dumps(result)), copy.copy(result)):
            assert type(twin) is type(result) and repr(twin) == repr(result)
