"""What users wrote and stored with the first release still works, and gives the same figures."""

import ast
import importlib
import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers import _aliases
from audit_helpers.cli import main
from audit_helpers.estimating.descriptive import labels_changed, standardised_sizes

V1 = Path(__file__).with_name("v1")
SAME = {"rel": 1e-4}  # results.json holds six digits


def stored(name):
    return json.loads((V1 / name).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def log():
    return ah.load(V1 / "log.csv.gz", config=V1 / "audit.toml")


def test_the_copied_notebooks_give_the_same_figures(tmp_path):
    flags = ["--config", str(V1 / "audit.toml"), "--notebooks", str(V1 / "notebooks"), "--out", str(tmp_path)]
    assert main(["run", str(V1 / "log.csv.gz"), *flags]) == 0
    then, now = stored("series_results.json"), json.loads((tmp_path / "results.json").read_text())
    assert set(now) >= set(then)
    assert {name: now["data"][name] for name in then["data"]} == then["data"]
    for name, found in then["predictions"].items():
        assert set(now["predictions"][name]) >= set(found)
        assert now["predictions"][name]["verdict"] == found["verdict"]
    for name in ("P1", "P2", "P3"):
        for key in ("estimate", "ci", "p"):
            assert now["predictions"][name][key] == pytest.approx(then["predictions"][name][key], **SAME)


@pytest.mark.parametrize("path", sorted(V1.glob("notebooks/**/*.ipynb")), ids=lambda path: path.stem)
def test_every_name_that_a_copied_notebook_uses_is_there(path):
    cells = nbformat.read(path, 4).cells
    tree = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    imported = {}
    exec(
        compile(ast.Module([n for n in tree.body if isinstance(n, ast.ImportFrom)], []), "", "exec"), imported
    )
    used = {
        (node.value.id, node.attr)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("views", "charts")
    }
    assert used
    assert [name for module, name in used if not hasattr(imported[module], name)] == []


@pytest.mark.parametrize("old", _aliases.MOVED)
def test_an_old_path_imports(old):
    assert dir(importlib.import_module(f"audit_helpers.{old}"))


def test_an_old_path_gives_the_same_objects_and_an_unknown_one_fails():
    from audit_helpers.report.study import open_study

    assert open_study is ah.open_study
    with pytest.raises(ImportError):
        importlib.import_module("audit_helpers.monitoring.nothing")


@pytest.mark.parametrize("measure", ["authenticity", "side", "ties"])
def test_sizes_curves_and_changed_labels_are_as_they_were(log, measure):
    pinned, effect = stored("pinned.json"), ah.estimate_shift(log, [measure]).effects[measure]
    for name, table in (
        ("sizes", standardised_sizes(log, effect)),
        ("curves", ah.estimate_curve(log, measure)),
    ):
        then = pd.DataFrame(pinned[name][measure])
        pd.testing.assert_frame_equal(table[then.columns], then, rtol=1e-4, check_dtype=False)
    assert labels_changed(log, effect) == pytest.approx(pinned["labels_changed"][measure], **SAME)


def test_a_stored_run_verifies_and_can_be_run_over(tmp_path, capsys):
    copy = shutil.copytree(V1, tmp_path / "v1")
    assert main(["verify", str(copy / "run")]) == 1
    said = capsys.readouterr().out
    assert "report.html" in said  # It is not kept.
    assert not [name for name in ("results.json", "findings.csv", "log.csv.gz", "audit.toml") if name in said]
    flags = ["--config", str(copy / "audit.toml"), "--notebooks", str(copy / "section")]
    assert main(["run", str(copy / "log.csv.gz"), *flags, "--out", str(copy / "run")]) == 0
    assert main(["verify", str(copy / "run")]) == 0


def test_stored_findings_open_whole():
    for then in [
        stored("saved/findings/P2.json")["finding"],
        *stored("run/results.json")["predictions"].values(),
    ]:
        now = ah.Finding.from_dict(then).to_dict()
        assert (now["verdict"], now["summary"]) == (then["verdict"], then["summary"])
        assert [m["estimate"] for m in now["members"]] == pytest.approx(
            [m["estimate"] for m in then["members"]], **SAME
        )
