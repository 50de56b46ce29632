"""Data flows one way, from reading to the report."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import audit_helpers

PACKAGE = Path(audit_helpers.__file__).parent
LAYERS = [
    {"errors", "bundled"},
    {"settings", "parallel"},
    {"storage"},
    {"reading"},
    {"scoring"},
    {"model"},
    {"log"},
    {"design"},
    {"quality"},
    {"findings"},
    {"charts"},
    {"report"},
    {"views"},
    {"paradigms"},
    {"corrections"},
    {"simulating"},
    {"study"},
    {"tools"},
    {"cli"},
    {"__main__", "__init__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
DISPLAY = {"altair", "IPython", "nbformat", "nbconvert", "papermill"}


@cache
def names_imported(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = path.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            names += [[*above, *module, alias.name] for alias in node.names]
    return names


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield from ((path.name, part, name) for name in names_imported(path))


def test_no_layer_imports_from_above_itself():
    upward = [
        (file, part, name[1])
        for file, part, name in imports()
        if name[0] == "audit_helpers" and name[1] != part and HEIGHT[name[1]] >= HEIGHT[part]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside a function or under TYPE_CHECKING count. The error lists the circle."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    needs = {}
    for module, path in paths.items():
        imported = (".".join(name) for name in names_imported(path))
        needs[module] = {name if name in paths else name.rpartition(".")[0] for name in imported} & set(paths)
    assert "audit_helpers.log.tables" in needs["audit_helpers.log.log"]
    TopologicalSorter(needs).prepare()


def test_the_model_takes_arrays_and_never_a_log():
    assert [
        file for file, part, name in imports() if part == "model" and name[:2] == ["audit_helpers", "log"]
    ] == []


def test_statistics_know_nothing_of_charts_or_jupyter():
    assert [
        (file, name[0])
        for file, part, name in imports()
        if name[0] in DISPLAY and HEIGHT[part] < HEIGHT["charts"]
    ] == []


def test_the_public_surface_is_what_is_promised():
    assert set(audit_helpers.__all__) >= {"InputError", "audit", "load", "score_authenticity", "simulate"}
    assert all(getattr(audit_helpers, name).__doc__ for name in audit_helpers.__all__)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from audit_helpers.cli import main; main(['--help']); print('pandas' in sys.modules or "
        "'numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "False\n"
    )
