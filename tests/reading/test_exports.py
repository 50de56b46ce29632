import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

from audit_helpers import InputError

CORE = ["rater", "time", "prompt", "response_a", "response_b", "choice"]
SET_ASIDE = {
    "label-studio.json": {"skipped": 1, "unlabelled": 1},
    "label-studio-min.json": {"unlabelled": 1},
    "label-studio.csv": {"unlabelled": 1},
    "mturk.csv": {"rejected": 1},
    "toloka.tsv": {"rejected": 1},
    "arena.json": {},
    "fastchat.jsonl": {},
    "argilla.json": {"draft": 1},
    "prodigy.jsonl": {"skipped": 1},
    "multipref.jsonl": {},
}


def core(reading):
    rows = reading.judgments[reading.judgments["dimension"] == reading.primary]
    rows = rows.assign(rater=rows["rater"].str.replace("192.0.2.", "00"))
    return rows.sort_values("time", kind="stable")[CORE].reset_index(drop=True)


@pytest.fixture(scope="module")
def expected(read, examples):
    return core(read(examples / "plain.csv"))


def letters(reading):
    return "".join(core(reading)["choice"].str[0])


@pytest.mark.parametrize("name", SET_ASIDE)
def test_each_export_gives_the_plain_log_with_no_flags(name, read, examples, expected):
    reading = read(examples / name)
    pd.testing.assert_frame_equal(core(reading), expected)
    assert reading.set_aside["overall"] == SET_ASIDE[name]
    again = read(examples / name, columns=reading.columns)
    pd.testing.assert_frame_equal(again.judgments, reading.judgments)


def test_the_examples_are_what_their_script_writes(examples, tmp_path):
    script = runpy.run_path(str(Path(__file__).with_name("write_examples.py")))
    for name, rows in script["FILES"].items():
        script["write"](tmp_path / name, rows())
        assert (tmp_path / name).read_text("utf-8") == (examples / name).read_text("utf-8")


@pytest.mark.parametrize("name", ["arena.json", "multipref.jsonl", "prodigy.jsonl"])
def test_nested_exports_read_the_same_from_parquet(name, read, expected, example_json, tmp_path):
    pd.DataFrame(example_json(name)).to_parquet(tmp_path / "log.parquet", row_group_size=3)
    pd.testing.assert_frame_equal(core(read(tmp_path / "log.parquet")), expected)
    pd.testing.assert_frame_equal(core(read(pd.read_parquet(tmp_path / "log.parquet"))), expected)


def test_an_annotation_in_two_exports_counts_once_even_under_another_rater_id(
    read, expected, example_json, save
):
    tasks = example_json("label-studio.json")
    for annotation in (a for task in tasks for a in task["annotations"]):
        annotation["completed_by"] = annotation["completed_by"]["id"]
    part = save(example_json("label-studio-min.json")[::2], "min.json")
    reading = read([save(tasks, "all.json"), part])
    assert reading.set_aside["overall"]["duplicate"] == 6
    pd.testing.assert_frame_equal(core(reading), expected)


def test_label_studio_storage_files_and_old_exports(read, example_json, save, tmp_path):
    tasks = example_json("label-studio.json")
    for annotation in tasks[0]["annotations"]:
        save(annotation | {"task": {"id": 1, "data": tasks[0]["data"]}}, f"bucket/{annotation['id']}")
    stored = read(tmp_path / "bucket")
    assert (letters(stored), stored.set_aside) == ("aab", {"overall": {"skipped": 1}})
    old = json.dumps(tasks).replace('"annotations"', '"completions"')
    assert letters(read(save(old, "old.json"))) == "abbaababbbba"


def test_label_studio_controls_are_dimensions_and_can_be_mapped(read, example_json, save):
    tasks = example_json("label-studio.json")
    for annotation in tasks[1]["annotations"]:
        annotation["result"].append({"from_name": "tone", "value": {"choices": ["Response 2"]}})
        annotation["result"].append({"from_name": "why", "value": {"text": ["It is kinder."]}})
    tasks[2]["annotations"][0]["completed_by"] = None
    tasks[3]["drafts"] = [{"result": []}]
    reading = read(save(tasks, "log.json"), columns={"choice": "tone"})
    assert reading.primary == "tone"
    kept = reading.judgments["dimension"].value_counts().to_dict()
    assert kept == {"comparison": 11, "tone": 3}
    assert reading.set_aside["comparison"] == {"draft": 1, "no rater": 1, "skipped": 1, "unlabelled": 1}
    assert {kept[name] + sum(reading.set_aside[name].values()) for name in kept} == {15}


def test_rankings_become_pairs_in_the_order_shown(read, examples):
    first = core(read(examples / "label-studio-ranker.json")).head(3)
    assert list(first["choice"]) == ["a", "a", "b"]
    assert list(first["response_b"]) == ["Please allow 5 more days.", "Ask later.", "Ask later."]
    assert letters(read(examples / "ranked-table.csv"))[:6] == "aatbaa"


def test_rank_columns_and_unclear_rank_lists(read, plain):
    log = plain.drop(columns="choice").assign(response_c="Later.")
    assert letters(read(log.assign(rank_a=2, rank_b=1, rank_c=2)))[:3] == "bta"
    assert letters(read(log.assign(ranking="C > A")))[:3] == "abb"
    with pytest.raises(InputError, match="best first"):
        read(log.assign(ranking="[2, 1, 3]"))


def test_an_export_whose_every_ranking_is_the_order_shown_is_refused(read, examples, save):
    text = json.dumps(json.loads((examples / "label-studio-ranker.json").read_text("utf-8")))
    for ranking in ('["x", "z", "y"]', '["y", "x", "z"]'):
        text = text.replace(ranking, '["x", "y", "z"]')
    with pytest.raises(InputError, match="all 12 rankings are the order"):
        read(save(text, "log.json"))


def test_reimported_annotations_give_no_sessions(read, example_json, save):
    tasks = example_json("label-studio.json")
    imported = json.loads(json.dumps(tasks[:4] * 2))
    for at, annotation in enumerate(a for task in imported for a in task["annotations"]):
        annotation |= {"id": 100 + at, "created_at": f"2025-05-01T10:00:03.{at:06}Z"}
    alone = read(save(imported, "imported.json"))
    assert "time" not in alone.judgments
    assert "one time" in alone.notes[0]
    mixed = read(save(tasks + imported, "mixed.json"))
    assert mixed.judgments["time"].notna().tolist() == [True] * 12 + [False] * 24


def test_argilla_ranks(read, example_json, save):
    records = example_json("argilla.json")["items"]
    ranking = records[1]["responses"][0]["values"]["preference"]
    ranking["value"] = [option | {"rank": 1} for option in ranking["value"]]
    for response in records[2]["responses"]:
        response["values"]["preference"]["value"].reverse()
    records[3]["responses"][0]["status"] = "discarded"
    damaged = json.loads(json.dumps(records[:1]))
    damaged[0]["responses"][0]["values"]["preference"]["value"][0]["rank"] = None
    assert read(save(damaged, "damaged.json")).set_aside["overall"]["no answer"] == 1
    reading = read(save(records, "log.json"), timezone="Africa/Nairobi")
    assert letters(reading) == "atbababbbba"
    assert reading.set_aside["overall"] == {"draft": 1, "skipped": 1}
    assert reading.judgments["time"].min() == pd.Timestamp("2025-03-14T17:00:07Z")


@pytest.mark.parametrize("flat", [False, True])
def test_argilla_sdk_export_is_refused_for_rankings_but_read_for_labels(flat, read, save):
    def export(values):
        fields = {"prompt": "Hi", "response_1": "Yes", "response_2": "No"}
        if flat:
            return [fields | {"best.responses": values, "best.responses.users": ["u", "v"]}]
        answers = [{"value": value, "user_id": user} for value, user in zip(values, "uv", strict=True)]
        return [{"fields": fields, "responses": {"best": answers}}]

    with pytest.raises(InputError, match="Argilla's SDK export drops"):
        read(save(export([["response_1", "response_2"]] * 2), "ranks.json"))
    reading = read(save(export(["response_2", "tie"]), "labels.json"))
    assert list(reading.judgments["choice"]) == ["b", "tie"]
    assert "no time" in reading.notes[0]


def test_mturk_with_several_pairs_short_rows_and_as_xlsx(read, examples, expected, save, tmp_path):
    several = read(examples / "mturk-several-pairs.csv")
    pd.testing.assert_frame_equal(core(several).drop(columns="time"), expected.drop(columns="time"))
    assert several.judgments["time"].nunique() == 6
    text = (examples / "mturk.csv").read_text("utf-8")
    pd.testing.assert_frame_equal(core(read(save(text.replace("\n", ",Approve,Reject\n", 1)))), expected)
    pd.read_csv(examples / "mturk.csv", dtype=str, na_filter=False).to_excel(
        tmp_path / "batch.xlsx", index=False
    )
    pd.testing.assert_frame_equal(core(read(tmp_path / "batch.xlsx")), expected)


def test_numbered_questions_on_one_mturk_pair_are_dimensions(read, examples):
    batch = pd.read_csv(examples / "mturk.csv", dtype=str, na_filter=False).drop(columns="Answer.taskAnswers")
    batch = batch.assign(**{"Input.model1": "x", "Input.model2": "y", "Answer.q1": "A", "Answer.q2": "B"})
    assert read(batch).judgments["dimension"].value_counts().to_dict() == {"q1": 12, "q2": 12}


def test_an_assignment_rejected_in_a_later_export_is_not_kept(read, examples, save):
    batch = pd.read_csv(examples / "mturk.csv", dtype=str, na_filter=False).head(12)
    later = save(batch.head(1).assign(AssignmentStatus="Rejected"), "later.csv")
    reading = read([save(batch), later])
    assert (len(reading.judgments), reading.set_aside["overall"]) == (11, {"duplicate": 1, "rejected": 1})


def test_toloka_control_tasks_are_attention_checks(read, examples):
    rows = read(examples / "toloka.tsv").judgments
    assert list(rows["gold"][rows["attention_check"]]) == ["b"] * 3
    assert set(rows["duration"]) == {40}


def test_toloka_times_are_utc_however_they_are_spelled(read, examples, save):
    text = (examples / "toloka.tsv").read_text("utf-8").replace("2025-03-14T", "14.03.2025 ")
    rows = read(save(text, "log.tsv"), timezone="Africa/Nairobi").judgments
    assert (rows["time"][0], rows["utc_offset"][0]) == (pd.Timestamp("2025-03-14T17:00:07Z"), 180)


def test_prodigy_labels_ties_and_more_than_two_options(read, save):
    def task(texts, accept, **data):
        options = [{"id": at, "text": text} for at, text in enumerate(texts)]
        return {"options": options, "accept": accept, "answer": "accept", "_session_id": "set-kim"} | data

    labels = [task(["B is better", "A is better"], [0], response_a="Yes", response_b="No")]
    assert list(read(save(labels, "labels.json")).judgments["choice"]) == ["b"]
    tasks = [task(["Yes", "No", "Tie"], [2]), task(["One", "Two", "Three"], [1]), task(["Yes", "No"], [])]
    reading = read(save(tasks, "texts.json"))
    assert list(reading.judgments["choice"]) == ["tie", "b", "a"]
    assert reading.set_aside["overall"] == {"no answer": 1}
    assert "session" not in reading.judgments


def test_multipref_has_grades_groups_and_four_dimensions(read, examples):
    reading = read(examples / "multipref.jsonl", dimension="helpful_pref")
    assert reading.primary == "helpful"
    assert set(reading.set_aside) == {"overall", "helpful", "truthful", "harmless"}
    assert set(reading.judgments["grade"]) == {-1, -0.5, 0, 0.5, 1}
    assert set(reading.judgments["group"]) == {"normal", "expert"}


def test_a_row_per_pair_with_a_list_of_annotations(read, plain, save):
    pairs = [
        rows.iloc[0][["prompt", "response_a", "response_b"]].to_dict()
        | {"votes": rows[["rater", "time", "choice"]].to_dict("records")}
        for _, rows in plain.groupby("prompt")
    ]
    pd.testing.assert_frame_equal(core(read(save(pairs, "log.json"))), core(read(plain)))


def test_chosen_and_rejected_files(read, plain):
    log = plain.drop(columns="choice").rename(columns={"response_a": "chosen", "response_b": "rejected"})
    reading = read(log)
    rows = reading.judgments
    assert not reading.sides_recorded
    assert list(rows["response_a"].where(rows["choice"] == "a", rows["response_b"])) == list(log["chosen"])
    assert set(rows["choice"]) == {"a", "b"}
    with pytest.raises(InputError, match="log a rater id and a time"):
        read(log[["prompt", "chosen", "rejected"]])


def test_summarize_from_feedback_is_read_and_said_to_lack_times(read, save):
    summaries = [{"text": "Short.", "policy": "sup"}, {"text": "Longer.", "policy": "ref"}]
    reading = read(
        save([{"info": {"post": "A post."}, "summaries": summaries, "choice": 1, "worker": "w"}], "s.json")
    )
    assert reading.judgments.loc[0, ["choice", "prompt", "model_b"]].tolist() == ["b", "A post.", "ref"]
    assert "no times" in reading.notes[0]
