"""What a run writes for others to read names no rater, and is never mistaken for the log."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from audit_helpers import load

pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")
NAMED_FILES = Path(__file__).parent / "cases" / "named-files"


def shared_text(out):
    files = [Path(out, "results.json"), Path(out, "report.html"), *Path(out, "notebooks").iterdir()]
    return "".join(file.read_text(encoding="utf-8") for file in files).lower()


def test_no_file_or_folder_gives_a_rater_away(run):
    shutil.copytree(NAMED_FILES, "for workerY/logs")
    assert run(*map(str, sorted(Path("for workerY/logs").iterdir())), out="VendorWorkerX-audit") == 0
    text = shared_text("VendorWorkerX-audit")
    assert not [name for name in ("workery", "vendorworkerx", "rater007", "z@example") if name in text]
    assert "log_path = ['file 1', 'file 2', 'file 3', 'file 4']" in text.replace('\\"', "'")


def test_a_lone_log_is_named_but_not_its_sheet(run):
    rows = pd.DataFrame({"rater": "annika", "choice": list("abab"), "order": range(4), "item": range(4)})
    with pd.ExcelWriter("week 9.xlsx") as book:
        for name in ("annika", "boris"):
            rows.assign(rater=name).to_excel(book, sheet_name=name, index=False)
    assert run("week 9.xlsx", "--sheet", "annika") == 0
    assert json.loads(Path("out/results.json").read_text())["title"] == "week 9.xlsx"
    assert not [name for name in ("annika", "boris") if name in shared_text("out")]


def test_a_folder_can_hold_its_own_audit(run, write, log_text, verify):
    write("d/log.csv", log_text("ann", "bob"))
    assert run("d", out="d") == run("d", out="d") == verify("d")[0] == 0
    assert len(load("d").judgments) == 8
