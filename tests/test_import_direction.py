"""Data flows one way, from reading to the report."""

import ast
import subprocess
import sys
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


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, part, f"{prefix}{name.name}".split(".")) for name in node.names)


def test_no_layer_imports_from_above_itself():
    upward = [
        (file, part, name[1])
        for file, part, name in imports()
        if name[0] == "audit_helpers" and name[1] != part and HEIGHT[name[1]] >= HEIGHT[part]
    ]
    assert upward == []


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
