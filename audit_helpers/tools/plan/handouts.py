"""The files that a study is run from."""

import hashlib
import json
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.reading import names, read_log
from audit_helpers.reading.result import EXACT, OWN
from audit_helpers.storage.config import write_config
from audit_helpers.storage.safe_csv import write_csv
from audit_helpers.tools.plan.production import SecondLookPlan
from audit_helpers.tools.plan.second_looks import usual_sessions
from audit_helpers.tools.plan.sizing import Plan

SCHEDULE, SURVEY, SECOND_LOOKS, CONFIG = "schedule.csv", "survey.csv", "second_looks.csv", "audit.toml"
SECOND_LOOK_TASKS = "second_looks.jsonl"
_TEXTS = ("prompt", "response", "response_a", "response_b")
_LABELLING_CONFIG = """<View>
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
{choices}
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
    if "item" in shown:
        work["item"] = shown["item"].where(shown["item"] != "", work["item"])
    return work.join(shown.assign(**turned).drop(columns="item", errors="ignore")).assign(choice="", time="")


def second_looks_table(plan: SecondLookPlan) -> pd.DataFrame:
    """Who is to see what and when, under the user's own ids. `file` and `row` point to the first look."""
    log, schedule = plan.log, plan.schedule
    table = pd.DataFrame(
        {
            "rater": np.array(log.rater_ids, dtype=object)[schedule["rater"]],
            "session": schedule["session"] + 1,
            "position": schedule["position"] + 1,
            "when": np.where(schedule["late"], "late", "fresh"),
        }
    )
    if "pace" in (raters := usual_sessions(log)):
        table["minutes"] = (schedule["position"] * schedule["rater"].map(raters["pace"])).round().astype(int)
    return table.join(_first_looks(log, schedule["first_look"]))


def _first_looks(log: Log, labels: pd.Series) -> pd.DataFrame:
    """What finds each first look in the user's files, and what it showed. Its rater and answer stay out."""
    table = log.table().set_axis(log.judgments.index).loc[labels]
    own = [name.removeprefix(OWN) for name in log.given if name.startswith(OWN)]
    ids = names.named(table.columns.intersection(own), [*names.synonyms("item"), *names.WEAK_ITEMS])
    found = table.filter(["item_id", *ids, "file", "row", "model", "model_a", "model_b"])
    if log.source is not None:  # A log keeps no texts, so they are read again.
        rows = read_log(log.source, log.settings).judgments.loc[labels]
        for name in ("prompt", "response_a", "response_b"):
            if name in rows:
                shown = "response" if log.kind == "ratings" and name == "response_a" else name
                found[shown] = rows.get(name + EXACT, rows[name])
    return found.reset_index(drop=True)


def survey_table(plan: Plan) -> pd.DataFrame:
    """A row for each survey point. Filled in, it is the file for --state."""
    points = schedule_table(plan)[plan.schedule["survey"]]
    return points[["rater", "session"]].assign(before_pair=points["order"], time="", fatigue="", stress="")


def label_studio_tasks(schedule: pd.DataFrame) -> list[dict]:
    """Label Studio has a clock, so the audit goes by the sessions and order that really happened."""
    data = schedule.drop(columns=["choice", "time"])
    data = data.rename(columns={"session": "planned_session", "order": "planned_order"})
    return [{"data": row} for row in json.loads(data.to_json(orient="records", double_precision=15))]


def write_handouts(plan: Plan | SecondLookPlan, folder: str | Path) -> dict[str, str]:
    """Write the files that the work is run from: audit.toml, and the schedule if the plan has one.

    Parameters
    ----------
    plan : Plan or SecondLookPlan
        From `make_plan`.
    folder : path
        It is refused if it holds a schedule that someone has edited.

    Returns
    -------
    dict
        Each main file's name, with its SHA-256.

    Examples
    --------
    >>> plan = ah.plan.make_plan(ah.plan.Request(shift=12, budget=600), effort=0.05)
    >>> list(ah.plan.write_handouts(plan, f"{out_dir}/study"))
    ['audit.toml']
    """
    folder = Path(folder)
    refuse_to_replace_work(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_config(folder / CONFIG, plan.settings)
    tables = {}
    if isinstance(plan, SecondLookPlan):
        # A CSV would alter texts that look like formulas, and the audit would then take them for other items.
        tasks = second_looks_table(plan)
        tasks.to_json(folder / SECOND_LOOK_TASKS, orient="records", lines=True)
        tables = {SECOND_LOOKS: tasks.drop(columns=list(_TEXTS), errors="ignore")}
    elif plan.pairs.texts is not None:
        tables = {SCHEDULE: schedule_table(plan), SURVEY: survey_table(plan)}
        _write_for_label_studio(tables[SCHEDULE], plan.answers, folder / "label_studio")
    for name, table in tables.items():
        write_csv(table, folder / name)
    return {name: _sha256(folder / name) for name in (CONFIG, *tables)}


def _write_for_label_studio(schedule: pd.DataFrame, answers: tuple[str, ...], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    choices = "\n".join(f"    <Choice value={quoteattr(answer)}/>" for answer in answers)
    (folder / "config.xml").write_text(_LABELLING_CONFIG.format(choices=choices), encoding="utf-8")
    for slot, own in schedule.groupby("rater"):
        (folder / f"{slot}.json").write_text(json.dumps(label_studio_tasks(own), indent=1), encoding="utf-8")


def refuse_to_replace_work(folder: Path) -> None:
    """A schedule that has changed since it was written may hold the only copy of the raters' answers."""
    try:
        written = dict(json.loads((folder / "results.json").read_text(encoding="utf-8"))["files"])
    except (OSError, ValueError, KeyError, TypeError):
        written = {}
    for name in (SCHEDULE, SURVEY, SECOND_LOOKS, CONFIG):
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
