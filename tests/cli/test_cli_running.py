"""`run`, `init` and `demo`, on small notebooks executed in a real kernel."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import nbconvert
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from audit_helpers.cli import main

PARAMETERS = "log_path = None\nout_dir = None\nconfig = None\noptions = None\n"
CONCLUDE = """import json, pathlib
conclusion = {{"shift": {shift}, "found": False, "headline": "The headline.", "lines": ["A line."]}}
results = {{"title": "the log", "conclusion": conclusion}}
_ = pathlib.Path(out_dir, "results.json").write_text(json.dumps(results))"""
RECORD = """import json, pathlib, sys
seen = {{name: globals().get(name, "undefined") for name in {names!r}}}
_ = pathlib.Path(out_dir, "{file}").write_text(json.dumps(seen))"""


def write_notebook(path, *sources, parameters=PARAMETERS):
    cells = [new_markdown_cell(f"# Title of {path.stem}")]
    if parameters:
        cells.append(new_code_cell(parameters, metadata={"tags": ["parameters"]}))
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=[*cells, *map(new_code_cell, sources)]), path)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(autouse=True)
def beside_a_log(in_an_awkward_folder):
    Path("log.csv").write_text("worker,choice\nann,a\nbob,b\n")


def settings_in(folder):
    return tomllib.loads(Path(folder, "audit.toml").read_text(encoding="utf-8"))


def run(*flags):
    return main(["run", "log.csv", "--notebooks", "mine", "--out", "out", *flags])


def test_a_run_from_flags_to_report(capsys, monkeypatch):
    here = Path.cwd()
    # Neither another environment's kernel nor the user's IPython startup files may take part.
    Path("jupyter/kernels/python3").mkdir(parents=True)
    spec = {"argv": ["no-such-python"], "display_name": "other", "language": "python"}
    Path("jupyter/kernels/python3/kernel.json").write_text(json.dumps(spec))
    Path("ipython/profile_default/startup").mkdir(parents=True)
    Path("ipython/profile_default/startup/quit.py").write_text("import os; os._exit(1)")
    monkeypatch.setenv("JUPYTER_PATH", str(here / "jupyter"))
    monkeypatch.setenv("IPYTHONDIR", str(here / "ipython"))

    names = ["log_path", "config", "options", "choices", "style", "smallest_effect", "dimension", "left_over"]
    edited = 'choices = {"*": "skip", "N": "a"}\nstyle = "length"\nsmallest_effect = 5\ndimension = None\n'
    write_notebook(
        Path("mine/01_edited.ipynb"),
        RECORD.format(names=names, file="edited.json"),
        "left_over = sys.kept_in_a_module = 1\nprint(log_path[0], out_dir, config)",
        "import warnings; warnings.warn('take care')",
        parameters=PARAMETERS + edited + 'options = {"seed": 4}',
    )
    write_notebook(Path("mine/08_conclusion.ipynb"), CONCLUDE.format(shift=True))
    write_notebook(
        Path("mine/09_bare.ipynb"),
        RECORD.format(names=names, file="bare.json"),
        "assert sys.kept_in_a_module and pathlib.Path('audit.toml').exists()",
        parameters=None,
    )
    Path("mine/audit.toml").write_text("")

    flags = ["--choice", "N=tie", "--smallest-effect", "2", "--dimension", "007", "--state", "state.csv"]
    assert run(*flags, "--fail-on", "shift", "--title", "Week <9>") == 1

    printed = capsys.readouterr()
    *conclusion, digest, where = printed.out.splitlines()
    assert (conclusion, where) == (["The headline.", "A line.", ""], f"Report: {Path('out/report.html')}")
    assert hashlib.sha256(Path("out/integrity.json").read_bytes()).hexdigest() in digest
    assert printed.err.splitlines() == [
        f"Using the settings in {Path('mine/audit.toml')}",
        "[1/3] 01_edited",
        "[2/3] 09_bare",
        "[3/3] 08_conclusion",
        f"Warnings are left out of the report: see {Path('out/notebooks/01_edited.ipynb')}",
    ]

    paths = {"log_path": [str(here / "log.csv")], "config": str(here / "mine/audit.toml")}
    given = {"choices": {"N": "tie"}, "smallest_effect": 2, "dimension": "007"}
    state = {"state": str(here / "state.csv")}
    undefined = dict.fromkeys(names, "undefined")
    seen = json.loads(Path("out/edited.json").read_text())
    assert list(seen.pop("choices").items()) == [("N", "tie"), ("*", "skip")]
    assert seen == paths | {
        "options": state | {"seed": 4},
        "style": "length",
        "smallest_effect": 2,
        "dimension": "007",
        "left_over": "undefined",
    }
    assert json.loads(Path("out/bare.json").read_text()) == undefined | paths | {"options": given | state}

    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "log.csv out audit.toml" in report
    assert "<h1>Week &lt;9&gt;</h1>" in report
    assert "audit of the log" in report
    for shared in ("out/report.html", *Path("out/notebooks").iterdir()):
        assert "équipe" not in Path(shared).read_text(encoding="utf-8")
    assert main(["render", "out/notebooks", "--out", "again.html"]) == 0
    assert Path("again.html").read_text(encoding="utf-8") == report
    assert "UserWarning" not in report
    assert not any(b".staging" in content for content in snapshot(Path("out")).values() if content)
    executed = nbformat.read("out/notebooks/09_bare.ipynb", as_version=4)
    nbformat.validate(executed)
    assert [cell.get("execution_count") for cell in executed.cells] == [1, None, 2, 3]


def test_fail_on_found_passes_on_signs_of_a_shift_but_not_without_a_conclusion(capsys):
    write_notebook(Path("mine/08_conclusion.ipynb"), CONCLUDE.format(shift=True))
    assert run("--fail-on", "found") == 0
    Path("mine/08_conclusion.ipynb").unlink()
    write_notebook(Path("mine/01_other.ipynb"), "1")
    assert run("--fail-on", "shift") == 2
    assert "no notebook here drew a conclusion" in capsys.readouterr().err
    assert [path.name for path in Path("out/notebooks").iterdir()] == ["01_other.ipynb"]


def test_render_refuses_notebooks_that_did_not_finish_or_read_different_logs(capsys):
    def saved(name, *outputs):
        nbformat.write(new_notebook(cells=[new_code_cell("1", outputs=list(outputs))]), name)
        return name

    def read(log):
        said = {"rater_audit": {"log": {"name": f"{log}.csv", "stamps": {"log": log}}}}
        return new_output("display_data", {"text/plain": ""}, metadata=said)

    failure = new_output("error", ename="KeyError", evalue="", traceback=[])
    for notebooks, cause in (
        ([saved("bare.ipynb")], "bare.ipynb: it has not been run"),
        ([saved("failed.ipynb", read("a"), failure)], "failed.ipynb: one of its cells failed"),
        (
            [saved("a.ipynb", read("a")), saved("b.ipynb", read("b"))],
            "a.ipynb and b.ipynb disagree on the log",
        ),
    ):
        assert main(["render", *notebooks, "--out", "page.html"]) == 2
        assert cause in capsys.readouterr().err
    assert main(["render", "a.ipynb", "--out", "page.html"]) == 0
    page, _ = nbconvert.get_exporter("rater_audit")().from_filename("a.ipynb")
    assert "<h1>a.csv</h1>" in page
    assert page == Path("page.html").read_text(encoding="utf-8")


def test_demo_runs_the_bundled_notebooks_with_no_log_and_a_shift_alone_is_no_failure(monkeypatch):
    write_notebook(Path("mine/08_conclusion.ipynb"), "assert log_path is None", CONCLUDE.format(shift=True))
    monkeypatch.setattr("audit_helpers.cli.run.notebooks_folder", lambda: Path("mine"))
    assert main(["demo"]) == 0
    assert Path("out/demo/report.html").is_file()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import sys; sys.exit(0)", "called exit"),
        ("exit()", "called exit"),
        ("import os; os._exit(0)", "kernel died"),
        ("type('Broken', (), {'_repr_html_': lambda self: {}['lost']})()", "KeyError"),
    ],
)
def test_a_failing_cell_is_named_and_leaves_the_earlier_report(capsys, source, cause):
    write_notebook(Path("mine/01_fine.ipynb"), CONCLUDE.format(shift=False))
    write_notebook(Path("mine/02_broken.ipynb"), "1", source, "2")
    Path("out").mkdir()
    Path("out/report.html").write_text("earlier")
    Path("out/.rater-audit.json").write_text('{"schema": 1, "files": ["report.html"]}')
    before = snapshot(Path())
    assert run() == 3
    message = capsys.readouterr().err
    assert f"02_broken.ipynb, cell 4 failed: {source}" in message
    assert cause in message
    assert snapshot(Path()) == before


def test_bad_input_inside_a_cell_exits_2_with_its_message_alone(capsys):
    source = "from audit_helpers import InputError\nraise InputError('log.csv, row 2: no choice.')"
    write_notebook(Path("mine/00_data.ipynb"), source)
    assert run() == 2
    assert capsys.readouterr().err == "[1/1] 00_data\nrater-audit: log.csv, row 2: no choice.\n"
    assert not Path("out").exists()


@pytest.mark.parametrize("content", ["", "{", "[]", "{}", '{"nbformat": 4, "nbformat_minor": 5, "cells": 3}'])
def test_a_file_that_is_no_notebook_is_bad_input(capsys, content):
    Path("mine").mkdir()
    Path("mine/01_bad.ipynb").write_text(content)
    assert run() == 2
    assert "01_bad.ipynb cannot be read as a notebook" in capsys.readouterr().err


def test_usage_errors_exit_2(capsys):
    assert main([]) == main(["run", "log.csv"]) == run("--map", "rater") == run() == 2
    assert "mine is not a folder" in capsys.readouterr().err


def test_the_notebooks_being_run_are_never_overwritten(capsys):
    write_notebook(Path("notebooks/00_data.ipynb"), "1")
    assert main(["run", "log.csv", "--notebooks", "notebooks", "--out", "."]) == 2
    assert "is an input of this run" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGHUP"])
def test_stopping_a_run_leaves_no_kernel_and_no_files(stop):
    source = (
        "import os, time\nopen('id', 'w').write(str(os.getpid()))\nos.rename('id', 'pid')\ntime.sleep(600)"
    )
    write_notebook(Path("mine/00_slow.ipynb"), source)
    # A shell starts background jobs with SIGINT ignored, and the tests may be one.
    start = (
        "import signal, sys; from audit_helpers.cli import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        "code = main(); print('pandas' in sys.modules); sys.exit(code)"
    )
    command = [sys.executable, "-c", start, "run", "log.csv", "--notebooks", "mine", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while not Path("mine/pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, stop))
        imported_pandas, message = process.communicate(timeout=120)
    assert (process.returncode, message) == (3, "[1/1] 00_slow\nrater-audit: interrupted.\n")
    assert imported_pandas == "False\n"
    assert not Path("out").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("mine/pid").read_text()), 0)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "audit_helpers", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"altair", "nbformat", "numpy", "pandas", "papermill", "pyarrow"}
    assert done.stdout.index("    run ") < done.stdout.index("    init ") < done.stdout.index("    demo ")


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("rater-audit 0.")


def test_init_copies_the_notebooks_and_never_overwrites_an_edit(monkeypatch, capsys):
    for name in ("00_data", "08_conclusion"):
        write_notebook(Path(f"bundled/{name}.ipynb"))
    monkeypatch.setattr("audit_helpers.cli.run.notebooks_folder", lambda: Path("bundled"))
    assert main(["init", "mine", "--smallest-effect", "2"]) == 0
    Path("mine/00_data.ipynb").write_text("edited")
    Path("mine/08_conclusion.ipynb").unlink()

    assert main(["init", "mine", "--smallest-effect", "9"]) == 0
    assert "not recorded" in capsys.readouterr().out
    assert Path("mine/00_data.ipynb").read_text() == "edited"
    assert Path("mine/08_conclusion.ipynb").read_bytes() == Path("bundled/08_conclusion.ipynb").read_bytes()
    assert settings_in("mine")["smallest_effect"] == 2


def test_init_records_what_it_worked_out_from_a_log():
    Path("log.csv").write_text("who,choice,dimension\nann,a,tone\nbob,N,tone\nann,b,truth\n")
    assert main(["init", "mine", "log.csv", "--map", "rater=who", "--choice", "N=tie"]) == 0
    settings = settings_in("mine")
    assert settings["columns"]["rater"] == "who"
    assert (settings["choices"], settings["dimension"]) == ({"N": "tie"}, "tone")


def test_the_settings_that_init_works_out_read_the_log_the_same_way():
    assert main(["init", "mine", "log.csv"]) == 0
    settings = settings_in("mine")
    assert settings["columns"]["rater"] == "worker"
    assert main(["init", "again", "log.csv", "--config", "mine/audit.toml"]) == 0
    assert settings_in("again") == settings


def test_init_writes_nothing_for_a_log_it_cannot_read():
    assert main(["init", "mine", "missing.csv"]) == 2
    assert not Path("mine").exists()


def test_a_simulated_survey_never_replaces_its_log(capsys):
    assert main(["simulate", "--out", "both.csv", "--state-out", "./both.csv"]) == 2
    assert "would replace the log" in capsys.readouterr().err
