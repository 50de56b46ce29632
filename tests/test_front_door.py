"""`import audit_helpers as ah` is all that a notebook needs, and `help` serves every name behind it."""

import ast
import doctest
import inspect
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.bundled import notebooks_folder

ROOT = Path(__file__).parents[1]
api = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
PUBLIC = api["public_names"]()


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    judgments = ah.simulate("shift", judgments=3000).judgments
    judgments.head(600).to_csv(folder / "log.csv", index=False)
    names = {"log": ah.load(judgments), "log_file": str(folder / "log.csv"), "out_dir": str(folder / "out")}
    return {"ah": ah, "pd": pd, "np": np, **names}


@pytest.mark.parametrize("name", PUBLIC)
def test_help_names_every_parameter_and_its_example_runs(name, scope, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    if inspect.isfunction(PUBLIC[name]):
        parameters = [each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"]
        described = text.partition("Parameters\n---")[2].partition("Returns\n---")[0]
        assert [each for each in parameters if each not in described] == []
        assert "Returns\n---" in text or inspect.signature(PUBLIC[name]).return_annotation is None
    example = doctest.DocTestParser().get_doctest(text, dict(scope), name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted > 0
    assert failed == 0


def test_the_api_page_is_what_the_docstrings_say():
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == api["page"](), "Run docs/write_api.py"


@pytest.mark.parametrize("path", sorted(notebooks_folder().rglob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_imports_only_the_front_door_and_holds_no_output(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    nodes = ast.walk(ast.parse("\n".join(cell.source for cell in cells)))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in imports if "audit_helpers" in line] == ["import audit_helpers as ah"]
    assert not any(cell.outputs for cell in cells)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda log: ah.estimate_shift(log, "ties", state="sesion"), "Did you mean session?"),
        (lambda log: ah.estimate_curve(log, "ties", state="minuts"), "Did you mean minutes?"),
        (lambda log: ah.estimate_shift(log, "tie"), "Did you mean ties?"),
        (lambda log: ah.estimate_shift(log, "ties", holding=["rater"]), "Did you mean raters?"),
        (lambda log: ah.estimate_shift(log, "ties", by="nowhere"), "not a column"),
        (lambda log: ah.estimate_shift(log.table(), "ties"), "not a DataFrame"),
        (lambda log: ah.audit("log.csv"), "load"),
        (lambda log: ah.judge(log, "P9"), "P1"),
        (lambda log: log.where(log.table()["minutes"]), "true or false"),
        (lambda log: log.where(log.table().head()["minutes"] > 1), "each of the log's 3,000"),
        (lambda log: log.where(log.table()["minutes"] < 0), "No judgment"),
        (lambda log: log.assign(minutes=log.table()["hour"]), "another name"),
    ],
)
def test_a_first_mistake_says_what_to_do(scope, attempt, words):
    with pytest.raises(ah.InputError) as refused:
        attempt(scope["log"])
    assert words in str(refused.value)


def test_keywords_and_a_lone_string_work(scope):
    from audit_helpers.log.gaps import standard_gap

    log = scope["log"]
    shift = ah.estimate_shift(log=log, measures="ties", state="session", holding="raters")
    assert shift.effects == ah.estimate_shift(log, ["ties"], "session", ["raters"]).effects
    assert standard_gap(style="length", log=log).equals(standard_gap(log, "length"))
