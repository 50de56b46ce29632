import json
import shutil
from pathlib import Path

import pandas as pd
from paradigm_worlds import SCENARIOS, simulate_panel

import audit_helpers as ah
from audit_helpers.cli import main

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"
HOSTILE, KEY = "=<img src=x onerror=alert(1)>", "a key for this test only"
CONFIG = f"""
[dimensions.facts]
paradigm = "extension"
reason = "{HOSTILE}"
per_rater_table = true
"""


def test_a_run_publishes_flags_and_tables_but_no_id_key_or_markup(tmp_path, monkeypatch):
    table, _ = simulate_panel(SCENARIOS["extension, camps by team"], 2, raters=20, each=100)
    table["team"] = table["team"].replace("south", HOSTILE)
    pd.concat([table.assign(dimension=name) for name in ("facts", "tone")]).to_csv(
        tmp_path / "log.csv", index=False
    )
    (tmp_path / "audit.toml").write_text(CONFIG)
    monkeypatch.setenv("RATER_AUDIT_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    Path("two").mkdir()
    for name in ("07_paradigms.ipynb", "08_conclusion.ipynb"):
        shutil.copy(NOTEBOOKS / name, "two")
    assert main(["run", "log.csv", "--config", "audit.toml", "--notebooks", "two", "--out", "out"]) == 0
    out = tmp_path / "out"
    page = (out / "report.html").read_text(encoding="utf-8")

    results = json.loads((out / "results.json").read_text())["paradigms"]
    assert {name: entry["flags"] for name, entry in results.items()} == {
        "facts": ["evidence_as_extension"],
        "tone": [],
    }
    assert "=&lt;img src=x" in page and HOSTILE not in page
    assert f"'{HOSTILE}" in set(pd.read_csv(out / "tables" / "coverage.csv")["group"])
    assert pd.read_csv(out / "tables" / "raters.csv")["dimension"].tolist() == ["facts"] * 20
    assert (out / "tables" / "pairs.csv").exists()
    for path in out.rglob("*.*"):
        text = path.read_text(encoding="utf-8")
        assert KEY not in text and "sim-rater" not in text, path


def test_crowdrag_is_reviewed_in_all_seven_dimensions(public_data):
    columns = {"order": "item_index", "session": "questionnaire"}
    log = ah.load(public_data / "crowdrag" / "judgments.parquet", columns, {"N": "tie"})
    assert (
        ah.paradigms.combined_labels(ah.paradigms.review_log(log)).groupby("dimension").size().tolist()
        == [975] * 7
    )
