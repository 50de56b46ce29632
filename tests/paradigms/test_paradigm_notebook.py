import json
from pathlib import Path

import pandas as pd
from paradigm_worlds import SCENARIOS, simulate_panel

from audit_helpers import load
from audit_helpers.paradigms.review import KEY_VARIABLE, combined_labels, review_log
from audit_helpers.report.build import make_report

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
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    out, inputs = tmp_path / "out", {"log_path": tmp_path / "log.csv", "config": tmp_path / "audit.toml"}
    notebooks = [NOTEBOOKS / "07_paradigms.ipynb", NOTEBOOKS / "08_conclusion.ipynb"]
    page = make_report(notebooks, inputs, out).read_text(encoding="utf-8")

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
    log = load(public_data / "crowdrag" / "judgments.parquet", columns, {"N": "tie"})
    assert combined_labels(review_log(log)).groupby("dimension").size().tolist() == [975] * 7
