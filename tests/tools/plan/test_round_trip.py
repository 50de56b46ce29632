"""What a plan writes for a labelling tool, exported as the tool would, is read back with no flags."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import audit_helpers as ah

CHATS = Path(__file__).parent / "cases" / "chats-to-schedule.jsonl"


def label_studio_export(folder, user=lambda number: 100 + number):
    """Each file of tasks is done by one user, a task a minute, with the first answer on offer."""
    control = ElementTree.parse(folder / "label_studio" / "config.xml").find("Choices")
    result = [
        {"from_name": control.get("name"), "type": "choices", "value": {"choices": [control[0].get("value")]}}
    ]
    tasks = []
    for number, file in enumerate(sorted(folder.glob("label_studio/*.json"))):
        for minute, task in enumerate(json.loads(file.read_bytes())):
            time = pd.Timestamp("2026-06-01 09:00Z") + pd.Timedelta(minutes=minute, hours=number)
            done = {
                "id": len(tasks),
                "completed_by": user(number),
                "created_at": time.isoformat(),
                "result": result,
            }
            tasks.append(task | {"id": len(tasks), "annotations": [done]})
    (folder / "export.json").write_text(json.dumps(tasks))
    return folder / "export.json"


def with_second_looks(judgments, folder, **settings):
    judgments.to_csv(folder / "batch.csv", index=False)
    log = ah.load(folder / "batch.csv", **settings)
    plan = ah.plan.make_plan(ah.plan.Request(shift=20, second_looks=200), log, effort=0.05)
    ah.plan.write_handouts(plan, folder / "plan")
    return log


@pytest.mark.parametrize("world", ["single", "ratings-clean"])
def test_second_looks_return_as_the_same_raters_items_and_dimension(tmp_path, world):
    simulated = ah.simulate(world, raters=10, judgments=1_000, raters_per_item=1)
    simulated.survey.to_csv(tmp_path / "survey.csv", index=False)
    judgments = simulated.judgments.rename(columns={"rater": "who", "prompt": "asked"}).assign(
        dimension="tone"
    )
    before = with_second_looks(
        judgments, tmp_path, columns={"rater": "who", "prompt": "asked"}, state=tmp_path / "survey.csv"
    )
    (tmp_path / "elsewhere").mkdir()
    moved = (tmp_path / "plan").rename(tmp_path / "elsewhere" / "plan")
    files, config = [tmp_path / "batch.csv", label_studio_export(moved)], moved / "audit.toml"
    after = ah.load(files, config=config)
    assert "stress" in after.state_measures  # The settings still find the state file.
    was, now = before.describe(), after.describe()
    assert now["dimensions"] == {"tone": was["judgments"] + 200}
    assert [now[name] for name in ("raters", "items", "scale")] == [
        was[name] for name in ("raters", "items", "scale")
    ]
    assert now["sessions"] - was["sessions"] == len(list(moved.glob("label_studio/*.json")))

    label_studio_export(moved, user=lambda number: 1)
    with pytest.raises(ah.InputError, match="planned for several raters"):
        ah.load(files, config=config)


def test_chats_are_handed_out_as_turns_with_roles_and_return_as_the_same_pairs(tmp_path):
    plan = ah.plan.make_plan(ah.plan.Request(shift=15, budget=600), pairs=CHATS, effort=0.05)
    ah.plan.write_handouts(plan, tmp_path)
    task = json.loads((tmp_path / "label_studio" / "slot-01.json").read_bytes())[0]["data"]
    assert "FOLLOWUP" not in task["prompt"]
    assert [turn["role"] for turn in task["response_a"]] == ["assistant", "user", "assistant"]
    assert '<Paragraphs name="shown_response_a"' in (tmp_path / "label_studio" / "config.xml").read_text()
    filled = pd.read_csv(tmp_path / "schedule.csv").assign(choice="A")
    assert json.loads(filled["response_a"][0]) == task["response_a"]
    for log in (ah.load(filled), ah.load(label_studio_export(tmp_path))):
        assert [log.describe()[name] for name in ("raters", "items")] == [plan.shape.raters, plan.shape.pairs]
