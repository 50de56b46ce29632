"""What one notebook saves is what the others build on."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import audit_helpers as ah


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "log.csv"
    table = ah.simulate("shift", seed=1, shift=-25, raters=12, judgments=1800).judgments
    table.rename(columns={"choice": "overall"}).assign(helpfulness=table["choice"][::-1].to_numpy()).to_csv(
        path, index=False
    )
    return str(path)


@pytest.fixture
def open_notebook(log_file, tmp_path):
    """Notebooks share nothing but their folder, as in JupyterLab, where each has a kernel of its own."""
    return lambda **settings: ah.open_study(log_file, tmp_path, **settings)


def test_p4_and_p5_take_p2s_threshold_even_from_a_notebook_that_ignores_it(open_notebook):
    edited = open_notebook(smallest_effect=99)
    edited.save(ah.judge(edited.log, "P2", robustness=False))
    unedited = open_notebook()
    for name in ("P4", "P5"):
        alone = ah.judge(unedited.log, name)
        assert alone.supported
        saved = unedited.save(alone)
        assert (saved.supported, saved.smallest_effect) == (False, 99)


def test_the_conclusion_computes_p4_with_p2s_controls(open_notebook):
    study = open_notebook()
    study.save(ah.judge(study.log, "P2", holding=["raters"], robustness=False))
    assert open_notebook().finding("P4").holding == ("raters",)


def test_a_finding_of_another_dimension_is_kept_under_that_dimension(open_notebook):
    other = open_notebook(dimension="helpfulness", smallest_effect=9)
    assert other.save(ah.judge(other.log, "P2")).summary.startswith("In helpfulness: ")
    result = open_notebook().gather()
    assert result.by_dimension["helpfulness"]["P2"].smallest_effect == 9
    assert result.predictions["P2"].smallest_effect == 3


def test_a_table_keeps_its_index_and_does_not_outlive_its_log(open_notebook, log_file, tmp_path):
    open_notebook().save_table("mine", pd.DataFrame({"rate": [1]}, pd.Index(["north"], name="site")))
    assert pd.read_csv(tmp_path / "tables" / "mine.csv")["site"].tolist() == ["north"]
    pd.read_csv(log_file).head(100).to_csv(tmp_path / "other.csv", index=False)
    ah.open_study(tmp_path / "other.csv", tmp_path)
    assert not (tmp_path / "tables" / "mine.csv").exists()


def test_a_path_from_the_projects_folder_works_beside_the_notebooks(log_file, tmp_path, monkeypatch):
    folder = Path(log_file).with_name("notebooks")
    folder.mkdir()
    (folder / "mine.ipynb").touch()
    monkeypatch.chdir(folder)
    assert ah.open_study("log.csv", tmp_path).log.describe()["judgments"] == 1800


def test_p2s_style_passes_on_unless_a_notebook_names_another(open_notebook):
    edited = open_notebook(style="length")
    edited.save(ah.judge(edited.log, "P2", robustness=False))
    assert open_notebook().finding("P4").style == "length"
    assert open_notebook(style="hedging").finding("P4").style == "hedging"


def test_a_changed_config_makes_a_saved_finding_stale(open_notebook, tmp_path):
    config = tmp_path / "own.toml"
    config.write_text("smallest_effect = 4")
    study = open_notebook(config=config)
    study.save(ah.judge(study.log, "P2", robustness=False))
    config.write_text("smallest_effect = 6")
    assert open_notebook(config=config).finding("P2").smallest_effect == 6


def test_bad_input_in_a_notebook_names_the_parameter_and_leaves_no_earlier_result(log_file, tmp_path):
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("import audit_helpers as ah; mine = 1")
opening = "study = ah.open_study({log_file!r}, {str(tmp_path)!r}, %s); log = study.log"
shell.run_cell(opening % "")
shell.run_cell(opening % "columns={{'choice': 'site_of_nothing'}}")
shell.run_cell(opening % "dimension='tone'")
print(sorted({{"ah", "mine", "log", "study"}} & set(shell.user_ns)))
"""
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    said = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    ).stdout
    *_, first, second, names = said.strip().splitlines()
    assert first.startswith("InputError: ")
    assert "site_of_nothing" in first
    assert "tone" in second
    assert "Traceback" not in said
    assert "--" not in said
    assert names == "['ah', 'mine']"


def test_the_audit_toml_in_the_working_folder_is_used_unless_another_is_named(tmp_path, monkeypatch):
    """A notebook that runs alone must agree with `run --notebooks` on its folder."""
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("rater,choice\nr1,a\nr2,b\n")
    Path("audit.toml").write_text("format = 1\nsmallest_effect = 10\n")
    Path("other.toml").write_text("format = 1\nsmallest_effect = 4\n")
    assert ah.open_study("log.csv").settings.smallest_effect == 10
    assert ah.open_study("log.csv", config="other.toml").settings.smallest_effect == 4
