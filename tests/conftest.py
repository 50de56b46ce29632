from pathlib import Path

import nbformat
import pytest
from hypothesis import settings
from nbformat.v4 import new_code_cell, new_notebook

from audit_helpers.cli import main

READ_THE_LOG = """import json, pathlib
from audit_helpers import open_study
from audit_helpers.report.provenance import describe_run
study = open_study(log_path, out_dir, config, options)
results = describe_run(study.log) | {"data": study.log.describe()}
pathlib.Path(out_dir, "results.json").write_text(json.dumps(results))
study.save_table("choices", study.log.judgments[["choice"]])"""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def in_an_awkward_folder(tmp_path, monkeypatch):
    folder = tmp_path / "équipe {a} & b's"
    folder.mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def write():
    def write_(path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")

    return write_


@pytest.fixture
def log_text():
    def log_text_(*raters):
        rows = (f"{rater},{'ab'[order % 2]},{order},{order}\n" for rater in raters for order in range(4))
        return "rater,choice,order,item\n" + "".join(rows)

    return log_text_


@pytest.fixture
def write_notebook():
    def write_notebook_(path, *sources):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(
            new_notebook(cells=[new_code_cell(source, id=f"cell-{at}") for at, source in enumerate(sources)]),
            path,
        )

    return write_notebook_


@pytest.fixture
def run(monkeypatch, write_notebook):
    """`rater-audit run` on a notebook that reads the log. Its cells run in this process, which saves a kernel."""

    def execute_here(notebooks, *_, **__):
        for notebook in notebooks:
            names = {}
            for cell in notebook.node.cells:
                exec(cell.source, names)

    monkeypatch.setattr("audit_helpers.report.build.execute_notebooks", execute_here)

    def run_(*arguments, out="out", cells=(READ_THE_LOG,), then=None):
        write_notebook("mine/00_read.ipynb", *cells, *filter(None, [then]))
        return main(["run", *arguments, "--notebooks", "mine", "--out", out])

    return run_


@pytest.fixture
def verify(capsys):
    """The exit code of `rater-audit verify`, and what it printed, with this folder's path left out."""

    def verify_(*arguments):
        capsys.readouterr()
        code, printed = main(["verify", *arguments]), capsys.readouterr()
        text = (
            (printed.out + printed.err).replace("\\", "/").replace(f"{Path.cwd().resolve().as_posix()}/", "")
        )
        return code, [" ".join(line.split()) for line in text.splitlines()]

    return verify_
