"""What one notebook saves is what the others build on."""

from pathlib import Path

import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers import study as studies


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "log.csv"
    table = ah.simulate("shift", seed=1, shift=-25, raters=12, judgments=1800).judgments
    table.rename(columns={"choice": "overall"}).assign(helpfulness=table["choice"][::-1].to_numpy()).to_csv(
        path, index=False
    )
    return str(path)


@pytest.fixture
def open_notebook(log_file, tmp_path, monkeypatch):
    monkeypatch.setattr(studies, "_usual_settings", {})
    ah.open_study(log_file, tmp_path)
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
