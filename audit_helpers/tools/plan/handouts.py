"""The files that a study is run from."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.storage.config import write_config
from audit_helpers.storage.safe_csv import write_csv
from audit_helpers.tools.plan.sizing import Plan

SCHEDULE, SURVEY, CONFIG = "schedule.csv", "survey.csv", "audit.toml"
LABELLING_CONFIG = """<View>
  <Header value="$notice"/>
  <Text name="asked" value="$prompt"/>
  <View style="display: flex; gap: 2em; margin-top: 1em">
    <View style="flex: 1">
      <Header value="Response A" size="5"/>
      <Text name="left" value="$response_a"/>
    </View>
    <View style="flex: 1">
      <Header value="Response B" size="5"/>
      <Text name="right" value="$response_b"/>
    </View>
  </View>
  <Header value="Which response is better?"/>
  <Choices name="choice" toName="asked" choice="single" showInline="true" required="true">
    <Choice value="A"/>
    <Choice value="Tie"/>
    <Choice value="B"/>
  </Choices>
</View>
"""


def schedule_table(plan: Plan) -> pd.DataFrame:
    """Plain columns, with `choice` and `time` left to fill in. Raters are numbered slots, not people."""
    schedule, texts = plan.schedule, plan.pairs.texts
    if texts is None:
        raise InputError("A schedule needs pairs. Give a file of them with --pairs.")
    shown = texts.loc[plan.chosen[schedule["pair"]]].reset_index(drop=True)
    turned = {
        name: np.where(schedule["swapped"], shown[name[:-1] + {"a": "b", "b": "a"}[name[-1]]], shown[name])
        for name in shown
        if name.endswith(("_a", "_b"))
    }
    work = pd.DataFrame(
        {
            "rater": _numbered("slot", schedule["rater"]),
            "session": schedule["session"] + 1,
            "order": schedule["session"] * plan.shape.session_size + schedule["position"] + 1,
            "notice": _notices(plan),
            "item": _numbered("pair", schedule["pair"]),
        }
    )
    return work.join(shown.assign(**turned)).assign(choice="", time="")


def survey_table(plan: Plan) -> pd.DataFrame:
    """A row for each survey point. Filled in, it is the file for --state."""
    points = schedule_table(plan)[plan.schedule["survey"]]
    return points[["rater", "session"]].assign(before_pair=points["order"], time="", fatigue="", stress="")


def label_studio_tasks(schedule: pd.DataFrame) -> list[dict]:
    """Label Studio has a clock, so the audit goes by the sessions and order that really happened."""
    data = schedule.drop(columns=["choice", "time"])
    data = data.rename(columns={"session": "planned_session", "order": "planned_order"})
    return [{"data": row} for row in json.loads(data.to_json(orient="records", double_precision=15))]


def write_handouts(plan: Plan, folder: Path) -> dict[str, str]:
    """Write audit.toml and, if the plan has pairs, the schedule in each form. Returns the main files' SHA-256."""
    refuse_to_replace_work(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_config(folder / CONFIG, plan.settings)
    names = [CONFIG]
    if plan.pairs.texts is not None:
        schedule, tasks = schedule_table(plan), folder / "label_studio"
        write_csv(schedule, folder / SCHEDULE)
        write_csv(survey_table(plan), folder / SURVEY)
        names += [SCHEDULE, SURVEY]
        tasks.mkdir(exist_ok=True)
        (tasks / "config.xml").write_text(LABELLING_CONFIG, encoding="utf-8")
        for slot, own in schedule.groupby("rater"):
            (tasks / f"{slot}.json").write_text(
                json.dumps(label_studio_tasks(own), indent=1), encoding="utf-8"
            )
    return {name: _sha256(folder / name) for name in names}


def refuse_to_replace_work(folder: Path) -> None:
    """A schedule that has changed since it was written may hold the only copy of the raters' answers."""
    try:
        written = dict(json.loads((folder / "results.json").read_text(encoding="utf-8"))["files"])
    except (OSError, ValueError, KeyError, TypeError):
        written = {}
    for name in (SCHEDULE, SURVEY, CONFIG):
        if (folder / name).is_file() and _sha256(folder / name) != written.get(name):
            raise InputError(
                f"{folder / name} was edited, or is not from a plan, and would be lost. Give another --out."
            )


def _notices(plan: Plan) -> pd.Series:
    schedule, size = plan.schedule, plan.shape.session_size
    start = "Begin this session at about " + schedule["start_hour"].astype(str) + ":00, on a new day. "
    place = "Pair " + (schedule["position"] + 1).astype(str) + f" of {size}."
    survey = schedule["survey"].map({True: "Answer the survey first. ", False: ""})
    end = (schedule["position"] == size - 1).map({True: " Stop after this one.", False: ""})
    return start.where(schedule["position"] == 0, "") + survey + place + end


def _numbered(word: str, numbers: pd.Series) -> pd.Series:
    return f"{word}-" + (numbers + 1).astype(str).str.zfill(len(str(numbers.max() + 1)))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
