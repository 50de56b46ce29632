"""Data flows one way, from reading to the report."""

import ast
import subprocess
import sys
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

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
def names_imported(path, package=PACKAGE):
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = path.relative_to(package.parent).parts[: -node.level] if node.level else ()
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


def require_no_circle(package):
    """Imports in a function, under TYPE_CHECKING or in a lazy package's stub count. The error lists the circle."""
    imported = defaultdict(list)
    for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]:
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        imported[module] += map(".".join, names_imported(path, package))
    needs = {
        module: {name if name in imported else name.rpartition(".")[0] for name in names}
        for module, names in imported.items()
    }
    TopologicalSorter(needs).prepare()


def test_no_modules_import_each_other_in_a_circle():
    require_no_circle(PACKAGE)


@pytest.mark.parametrize(
    "closing",
    [
        "def later():\n    from sample.part.one import name",
        "def later():\n    import sample.part.one",
        "if TYPE_CHECKING:\n    from . import one",
        "from sample.part import name",
    ],
)
def test_a_circle_within_a_part_is_caught(tmp_path, closing):
    part = tmp_path / "sample" / "part"
    part.mkdir(parents=True)
    (part / "__init__.pyi").write_text("from .one import name as name")
    (part / "one.py").write_text("from sample.part.other import later")
    (part / "other.py").write_text(closing)
    with pytest.raises(CycleError):
        require_no_circle(part.parent)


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
