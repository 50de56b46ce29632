"""What users stored with the first release still opens, and gives the same verdicts."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main
from audit_helpers.findings.verdict import labels_changed

V1 = Path(__file__).with_name("v1")
SAME = {"rel": 1e-4}  # results.json holds six digits


def near(estimate_and_interval):
    """Guessing is measured a little differently now, so a figure may move by a fiftieth of its interval."""
    _, low, high = estimate_and_interval
    return pytest.approx(estimate_and_interval, abs=(high - low) / 50)


def stored(name):
    return json.loads((V1 / name).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def log():
    return ah.load(V1 / "log.csv.gz", config=V1 / "audit.toml")


def test_the_stored_settings_give_the_same_verdicts(log):
    then, now = stored("series_results.json"), ah.audit(log).to_dict()
    assert {name: now["data"][name] for name in then["data"]} == then["data"]
    for name, found in then["predictions"].items():
        assert set(now["predictions"][name]) >= set(found)
        assert now["predictions"][name]["verdict"] == found["verdict"]
    for name in ("P1", "P2", "P3"):
        old, new = then["predictions"][name], now["predictions"][name]
        assert [new["estimate"], *new["ci"]] == near([old["estimate"], *old["ci"]])


@pytest.mark.parametrize("measure", ["authenticity", "side", "ties"])
def test_curves_and_changed_labels_are_as_they_were(log, measure):
    pinned, effect = stored("pinned.json"), ah.estimate_shift(log, [measure]).effects[measure]
    then = pd.DataFrame(pinned["curves"][measure])
    now = ah.estimate_curve(log, measure)
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-4, check_dtype=False)
    assert labels_changed(log, effect) == near(pinned["labels_changed"][measure])


@pytest.mark.usefixtures("run")
def test_a_stored_run_verifies_and_can_be_run_over(tmp_path, capsys):
    copy = shutil.copytree(V1, tmp_path / "v1")
    assert main(["verify", str(copy / "run")]) == 1
    said = capsys.readouterr().out
    assert "report.html" in said  # It is not kept.
    assert not [name for name in ("results.json", "findings.csv", "log.csv.gz", "audit.toml") if name in said]
    notebook = copy / "section" / "results.ipynb"
    notebook.write_text(notebook.read_text().replace("audit_helpers.report.study", "audit_helpers"))
    flags = ["--config", str(copy / "audit.toml"), "--notebooks", str(copy / "section")]
    assert main(["run", str(copy / "log.csv.gz"), *flags, "--out", str(copy / "run")]) == 0
    assert main(["verify", str(copy / "run")]) == 0


def test_a_saved_finding_is_never_taken_for_another_logs(tmp_path):
    copy = shutil.copytree(V1, tmp_path / "v1")
    pd.read_csv(copy / "log.csv.gz").head(20).to_csv(copy / "other.csv", index=False)
    study = ah.open_study(copy / "other.csv", copy / "saved", copy / "audit.toml", smallest_effect=4)
    assert study.finding("P2").summary != stored("saved/findings/P2.json")["finding"]["summary"]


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
