"""The layers of docs/architecture.md, read from the source."""

import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the top down. A module may import from its own package, and from the layers below.
LAYERS = {
    "hmm_engine": [
        "__main__",
        "cli plots",
        "__init__",
        "study",
        "api",
        "inference",
        "estimation",
        "prediction",
        "engine",
        "model",
        "io",
        "data",
        "checks",
        "arrays errors version",
    ],
    "hmm_kernels": [
        "__init__ batch decoding moments packing rows sampling",
        "feedback workspace",
        "layout",
        "optimise",
        "estep",
        "classes",
        "tiles",
        "chains",
        "families recursions",
        "structures",
        "runtime",
    ],
}


def _trees():
    for top, folder in {"hmm_engine": "hmm_engine", "hmm_kernels": "kernels"}.items():
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT / folder).with_suffix("").parts
            yield ".".join([top, *parts]), ast.parse(path.read_text("utf-8"))


TREES = dict(_trees())


def imports_of(module):
    """Wherever they stand: under TYPE_CHECKING and inside functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names = [(source, alias.name) for alias in node.names]
        else:
            names = [(alias.name, "") for alias in node.names] if isinstance(node, ast.Import) else []
        for source, name in names:
            options = f"{source}.{name}", f"{source}.{name}.__init__", source, f"{source}.__init__"
            if target := next((each for each in options if each in TREES), None):
                yield target, name


IMPORTS = [(module, target, name) for module in TREES for target, name in imports_of(module)]


def package(module):
    return tuple(module.split(".")[:2])


def depth(module):
    top, name = package(module)
    (found,) = (number for number, layer in enumerate(LAYERS[top]) if name in layer.split())
    return found


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_imports_only_go_down():
    across = [(a, b) for a, b, _ in IMPORTS if package(a) != package(b) and package(a)[0] == package(b)[0]]
    assert len(across) > 300
    assert [(a, b) for a, b in across if depth(a) >= depth(b)] == []


def test_the_engine_is_the_one_door_to_the_kernels():
    assert {package(a) for a, b, _ in IMPORTS if package(a)[0] != package(b)[0]} == {("hmm_engine", "engine")}


def test_no_import_goes_in_a_circle():
    graph = graphlib.TopologicalSorter()
    for module, target, _ in IMPORTS:
        graph.add(module, target)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_nothing_private_is_imported():
    assert [(module, name) for module, _, name in IMPORTS if is_private(name)] == []


def test_no_private_attribute_is_read_across_packages():
    defined, read = {}, set()
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                read.add((package(module), node.attr))
            elif isinstance(node, ast.Attribute | ast.FunctionDef) or isinstance(getattr(node, "ctx", 0), ast.Store):
                name = getattr(node, "attr", None) or getattr(node, "name", None) or getattr(node, "id", "")
                defined.setdefault(name, set()).add(package(module))
    # What the project defines nowhere is a library's, such as a named tuple's `_replace`.
    assert [(own, name) for own, name in read if is_private(name) and own not in defined.get(name, [own])] == []


def test_no_two_classes_have_one_name():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
