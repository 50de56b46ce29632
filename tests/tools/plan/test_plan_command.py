"""One real plan, then its files filled in and audited."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from audit_helpers import audit, judge, load, score_authenticity
from audit_helpers.cli import main


@pytest.fixture(scope="module")
def study(tmp_path_factory, pairs_file):
    out = tmp_path_factory.mktemp("study")
    assert (
        main(["plan", "--shift", "4", "--budget", "1440", "--pairs", str(pairs_file), "--out", str(out)]) == 0
    )
    return out


@pytest.fixture(scope="module")
def filled(study):
    """Raters who begin with a taste for authenticity and end against it."""
    rng, work = np.random.default_rng(0), pd.read_csv(study / "schedule.csv")
    a, b = (score_authenticity(work[f"response_{side}"], work["prompt"])["score"] for side in "ab")
    position = work.groupby(["rater", "session"]).cumcount()
    lean = (a - b) / (a - b).std() * (1 - position / 30) + rng.normal(size=len(work))
    hour = work["notice"].str.extract(r"(\d+):00")[0].astype(float).ffill()
    seconds = (work["session"] * 24 + hour) * 3600 + position * 60 + rng.uniform(10, 50, len(work))
    time = pd.Timestamp("2026-03-01", tz="UTC") + pd.to_timedelta(seconds.round(), unit="s")
    return work.assign(choice=np.where(lean > 0, "A", "B"), time=time)


def test_the_page_and_settings_fix_the_threshold(study, filled):
    page = (study / "report.html").read_text(encoding="utf-8")
    results = json.loads((study / "results.json").read_text())
    threshold = judge(load(filled, config=study / "audit.toml"), "P2", robustness=False).threshold
    assert threshold < 2 and f"at least {threshold:.2g} points" in page
    assert "falls short of 80% power" in page
    assert results["files"]["schedule.csv"] in page
    assert "smallest_effect = 2.0" in (study / "audit.toml").read_text()


def test_the_filled_in_schedule_needs_no_flags(study, filled, tmp_path, capsys):
    filled.to_csv(tmp_path / "done.csv", index=False)
    assert main(["check", str(tmp_path / "done.csv"), "--json"]) == 0
    data, plan = json.loads(capsys.readouterr().out), json.loads((study / "results.json").read_text())["plan"]
    assert [data[name] for name in ("judgments", "raters", "items", "sessions", "second_looks")] == [
        *(plan[name] for name in ("judgments", "raters", "pairs")),
        *(plan["raters"] * plan[name] for name in ("sessions", "repeats")),
    ]
    assert list(data["dimensions"]) == ["overall"]


def test_a_label_studio_export_and_the_survey_give_the_same_audit(study, filled, tmp_path):
    tasks = [
        task for path in sorted(study.glob("label_studio/*.json")) for task in json.loads(path.read_text())
    ]
    config = (study / "label_studio" / "config.xml").read_text()
    control = ElementTree.fromstring(config).find("Choices")
    assert set(re.findall(r"\$(\w+)", config)) <= set(tasks[0]["data"])
    assert set(filled["choice"]) <= {choice.get("value") for choice in control}
    for number, (task, row) in enumerate(zip(tasks, filled.itertuples(), strict=True)):
        result = {"from_name": control.get("name"), "type": "choices", "value": {"choices": [row.choice]}}
        annotation = {
            "id": number,
            "completed_by": 100 + int(row.rater[5:]),
            "created_at": row.time.isoformat(),
        }
        task |= {"id": number, "annotations": [annotation | {"result": [result]}]}
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    survey = pd.read_csv(study / "survey.csv")
    before = filled.set_index(["rater", "order"]).loc[
        list(zip(survey["rater"], survey["before_pair"], strict=True))
    ]
    stress = np.random.default_rng(0).integers(1, 10, len(survey))
    survey = survey.assign(time=(before["time"] - pd.Timedelta(minutes=2)).array, stress=stress)
    survey.to_csv(tmp_path / "survey.csv", index=False)

    from_csv = audit(load(filled), ["P2"]).predictions["P2"]
    assert from_csv.supported and from_csv.estimate < -20 and from_csv.design == "within_item"
    from_export = audit(load(tmp_path / "export.json"), ["P2"]).predictions["P2"]
    # Not exactly: in the CSV, a response that opens with a dash has an apostrophe before it.
    assert from_export.estimate == pytest.approx(from_csv.estimate, abs=0.5)
    with_survey = load(
        tmp_path / "export.json", config=study / "audit.toml", state=str(tmp_path / "survey.csv")
    )
    assert with_survey.tested["stress"].notna().all()
    registered = json.loads((study / "results.json").read_text())["predictions_registered"]
    found = audit(with_survey).predictions
    assert [name for name in registered if found[name].estimate is None or found[name].obstacle] == []


def test_a_schedule_that_was_filled_in_is_never_replaced(study, filled, tmp_path, capsys):
    out = shutil.copytree(study, tmp_path / "study")
    filled.to_csv(out / "schedule.csv", index=False)
    before = (out / "schedule.csv").read_bytes()
    assert main(["plan", "--shift", "9", "--out", str(out)]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert (out / "schedule.csv").read_bytes() == before
