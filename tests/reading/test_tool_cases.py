"""Each tool's export holds things that are no rater's judgment, and may rate one response at a time."""

import json

import pandas as pd
import pytest

from audit_helpers import InputError

FIVE_GRADES = "1=a,2=slightly-a,3=tie,4=slightly-b,5=b"
RATINGS = [1, 5, 3, 2, 4, 5]


@pytest.fixture
def tool(cases):
    def load(name):
        text = (cases / "tools" / name).read_text("utf-8")
        return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)

    return load


@pytest.mark.parametrize(
    ("name", "judgments", "raters", "set_aside", "warning"),
    [
        ("label-studio-pairwise.json", 20, 3, {"draft": 1, "skipped": 1}, None),
        ("label-studio-pairwise.csv", 20, 3, {"unlabelled": 1}, None),
        ("label-studio-ranker.json", 36, 3, {}, None),
        ("label-studio-rejected.json", 13, 2, {"draft": 1, "rejected": 7, "skipped": 1}, None),
        ("label-studio-ground-truth.json", 20, 3, {"ground truth": 4, "skipped": 1}, None),
        ("label-studio-from-predictions.json", 6, 1, {"copied from a prediction": 6}, None),
        ("argilla-first-page.json", 15, 3, {}, "5 of an API's 5,000 records"),
        ("argilla-to-json.json", 30, 3, {}, "no status"),
        ("argilla-to-datasets.parquet", 10, 1, {"draft": 10, "skipped": 10}, None),
        ("argilla-draft-then-submit.json", 60, 3, {}, "time of those judgments is unknown"),
        ("prodigy-two-datasets.jsonl", 180, 6, {}, "DATASET-name"),
        ("arena-sessions.jsonl", 30, 6, {}, "one browser session"),
    ],
)
def test_each_case(name, judgments, raters, set_aside, warning, read, cases):
    reading = read(cases / "tools" / name)
    assert (len(reading.judgments), reading.judgments["rater"].nunique()) == (judgments, raters)
    assert reading.set_aside["overall"] == set_aside
    assert warning in " ".join(reading.warnings) if warning else not reading.warnings


def test_label_studio_ratings_read_alike_from_csv_and_json(read, cases):
    def rows(name):
        judgments = read(cases / "tools" / name, choices=FIVE_GRADES).judgments
        return judgments.sort_values("time")[["rater", "time", "grade", "response_a"]].values.tolist()

    assert len(rows("label-studio-rating.csv")) == 15
    assert rows("label-studio-rating.csv") == rows("label-studio-rating.json")


def test_label_studio_ground_truth_is_gold_unless_an_import_marked_everything(read, tool, save):
    tasks = tool("label-studio-ground-truth.json")
    reading = read(save(tasks, "log.json"))
    gold = reading.judgments.dropna(subset="gold")
    assert (set(gold["prompt"]), set(gold["gold"])) == ({"q0", "q1", "q2", "q3"}, {"a"})
    assert len(read(save(tasks[4:], "next.json"), columns=reading.columns).judgments) == 9
    for annotation in (each for task in tasks for each in task["annotations"]):
        annotation["ground_truth"] = True
    assert len(read(save(tasks, "imported.json")).judgments) == 24


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"reviews": [{"id": 10, "accepted": True}, {"id": 9, "accepted": False}]}, None),
        ({"reviews": [{"id": 9, "accepted": True}, {"id": 10, "accepted": False}]}, "rejected"),
        ({"last_action": "fixed_and_accepted"}, "changed by a reviewer"),
        ({"parent_prediction": 7}, None),
        ({"bulk_created": True}, "made in bulk"),
    ],
)
def test_label_studio_keeps_what_the_rater_did(fields, reason, read, tool, save):
    task = tool("label-studio-pairwise.json")[0]
    task["annotations"][0] |= fields
    assert read(save([task], "log.json")).set_aside["overall"] == ({reason: 1} if reason else {})


def test_label_studio_with_nothing_saved_says_so(read, tool, save):
    rows = tool("label-studio-nothing-saved.json")
    with pytest.raises(InputError, match="holds no answers") as error:
        read(save(rows, "log.json"))
    assert error.value.code == "no_answers"
    with pytest.raises(InputError, match="--choice"):
        read(save([row | {"pick": "cat"} for row in rows], "log.json"))


def test_an_argilla_response_is_placed_at_its_last_save_if_that_is_near(read, tool, save):
    page = tool("argilla-draft-then-submit.json")
    for record in page["items"][:10]:
        for response in record["responses"]:
            response["updated_at"] = (
                pd.Timestamp(response["inserted_at"]) + pd.Timedelta("2min")
            ).isoformat()
    times = read(save(page, "log.json")).judgments["time"]
    assert (times.min(), times.count()) == (pd.Timestamp("2026-03-02T09:02:07Z"), 30)


def test_prodigy_datasets_in_two_files_warn_and_the_advice_joins_them(read, tool, save):
    tasks = tool("prodigy-two-datasets.jsonl")
    files = [save([t for t in tasks if name in t["_session_id"]], f"{name}.json") for name in ("ch1", "ch2")]
    assert "--map 'rater=annotator name'" in " ".join(read(files).warnings)
    joined = read(files, columns={"rater": "annotator name"})
    assert (set(joined.judgments["rater"]), joined.warnings) == ({"r0", "r1", "r2"}, ())


def test_toloka_tasks_with_no_id_are_known_by_their_inputs(read, public_data):
    reading = read(public_data / "parus", choices="0=a,1=b")
    assert (reading.judgments["item"].nunique(), reading.columns["prompt"]) == (500, "INPUT:question")


@pytest.mark.parametrize(
    "page",
    [
        {"count": 90, "next": "/api?page=2", "previous": None, "results": ...},
        {"total": 90, "total_annotations": 200, "tasks": ...},
        {"items": ..., "has_more": True},
        {"data": ..., "meta": {"pagination": {"page": 1, "total_pages": 3}}},
        {"records": ..., "nextPageToken": "abc"},
    ],
)
def test_any_first_page_warns(page, read, plain, save):
    page = {key: plain.to_dict("records") if value is ... else value for key, value in page.items()}
    reading = read(save(page, "page.json"))
    assert len(reading.judgments) == 12
    assert "other pages" in " ".join(reading.warnings)


def test_hugging_faces_viewer_gives_the_export_that_it_shows(read, examples, example_json, save):
    rows = [{"row_idx": at, "row": row} for at, row in enumerate(example_json("multipref.jsonl"))]
    reading = read(save({"rows": rows, "num_rows_total": len(rows)}, "page.json"))
    assert len(reading.judgments) == len(read(examples / "multipref.jsonl").judgments)


def test_all_pages_together_do_not_warn(read, plain, save):
    pages = [{"items": part.to_dict("records"), "total": 12} for part in (plain[:5], plain[5:])]
    for log in ([save(page, f"{at}.json") for at, page in enumerate(pages)], save(pages, "both.json")):
        reading = read(log)
        assert (len(reading.judgments), reading.warnings) == (12, ())


@pytest.mark.parametrize("kept", ["0", "1", "2", "01", "20", "12", "201"])
def test_pages_warn_exactly_when_one_is_missing(kept, read, plain, save):
    parts = {"0": plain[:5], "1": plain[5:11], "2": plain[11:]}
    pages = [{"items": parts[at].to_dict("records"), "total": 12} for at in kept]
    assert ("other pages" in " ".join(read(save(pages, "pages.json")).warnings)) == (len(kept) < 3)


def test_a_pair_with_its_judgments_is_no_page(read, save):
    pair = {"response_a": "Yes.", "response_b": "No.", "judgments": [{"rater": "r", "choice": "b"}]}
    assert list(read(save(json.dumps(pair), "log.jsonl")).judgments["response_b"]) == ["No."]


def label_studio(at, rating, kind="rating"):
    result = [{"from_name": "helpfulness", "value": {kind: rating}}]
    annotation = {"id": at, "completed_by": 1, "result": result}
    return {"id": at, "data": {"prompt": "Hi", "response": f"Reply {at}"}, "annotations": [annotation]}


def label_studio_min(at, rating):
    own = {"annotator": 1, "annotation_id": at, "lead_time": 5}
    return own | {"prompt": "Hi", "response": f"Reply {at}", "stars": [{"rating": rating}]}


def argilla(at, rating):
    response = {"user_id": "u", "status": "submitted", "values": {"quality": {"value": rating}}}
    return {"id": at, "fields": {"prompt": "Hi", "response": f"Reply {at}"}, "responses": [response]}


def mturk(at, rating):
    answers = [{"rating": {str(point): point == rating for point in range(1, 6)}}]
    return {"WorkerId": "w", "Input.response": f"Reply {at}", "Answer.taskAnswers": json.dumps(answers)}


def toloka(at, rating):
    return {"ASSIGNMENT:worker_id": "w", "INPUT:response": f"Reply {at}", "OUTPUT:result": rating}


def prodigy(at, rating):
    words = ["Awful", "Poor", "Fair", "Good", "Great"]
    options = [{"id": point, "text": text} for point, text in enumerate(words, 1)]
    own = {"_annotator_id": "u", "answer": "accept", "options": options, "accept": [rating]}
    return own | {"text": "Hi", "response": f"Reply {at}"}


@pytest.mark.parametrize(
    "export",
    [
        label_studio,
        lambda *given: label_studio(*given, "number"),
        label_studio_min,
        argilla,
        mturk,
        toloka,
        prodigy,
    ],
)
def test_each_tool_may_rate_one_response(export, read, save):
    reading = read(save([export(*given) for given in enumerate(RATINGS)], "log.json"), scale="1:5")
    assert (reading.kind, list(reading.judgments["rating"])) == ("ratings", RATINGS)
    assert reading.judgments["response_a"][1] == "Reply 1"


def test_one_mturk_assignment_may_rate_several_responses(read):
    row = {"WorkerId": "w"}
    for at, rating in enumerate(RATINGS, 1):
        row |= {f"Input.response_{at}": f"Reply {at}", f"Answer.rating_{at}": rating}
    rows = read(pd.DataFrame([row]), scale="1:5").judgments
    assert (list(rows["rating"]), rows["response_a"][5]) == (RATINGS, "Reply 6")


def test_prodigy_accept_and_reject_are_thumbs(read, save):
    tasks = [
        {"text": f"Reply {at}", "answer": answer, "_task_hash": at, "_annotator_id": "u"}
        for at, answer in enumerate(["accept", "reject", "ignore"])
    ]
    reading = read(save(tasks, "log.json"))
    assert (list(reading.judgments["place"]), reading.set_aside["overall"]) == ([1, 0], {"skipped": 1})
    assert list(reading.judgments["response_a"]) == ["Reply 0", "Reply 1"]


@pytest.mark.parametrize(
    ("name", "judgments", "items", "steps", "response"),
    [
        ("label-studio-worded-scale.json", 60, 15, 3, "That sounds hard, and I am sorry about plan 0."),
        ("argilla-three-ratings.json", 180, 45, 5, "That sounds hard, and I am sorry about plan 0."),
        ("open-webui-feedback.json", 60, 15, 2, "That sounds hard, and I am sorry about plan 3."),
        ("thumb-on-one-message.csv", 120, 30, 2, "That sounds hard, and I am sorry about plan 3."),
        ("../forms/a-column-a-point.csv", 60, 15, 5, "That sounds hard, and I am sorry about plan 3."),
    ],
)
def test_exports_of_ratings_need_no_flags(name, judgments, items, steps, response, read, cases):
    rows = read(cases / "tools" / name).judgments
    assert (len(rows), rows["response_a"].nunique(), rows["place"].nunique()) == (judgments, items, steps)
    assert (rows["response_a"][0], rows["rater"].nunique(), rows["time"].count()) == (response, 4, judgments)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("langfuse-no-author.csv", "names no rater"),
        ("prodigy-server-starts.jsonl", "name no person"),
        ("../forms/no-header.csv", "row 1: .* has no header"),
    ],
)
def test_exports_that_do_not_say_who_judged_are_refused(name, cause, read, cases):
    with pytest.raises(InputError, match=cause) as refusal:
        read(cases / "tools" / name)
    assert refusal.value.readings == ()


def test_langfuse_scores_belong_to_their_authors(read, cases):
    scores = pd.read_csv(cases / "tools/langfuse-no-author.csv")
    with pytest.raises(InputError, match="--map rater=userId"):
        read(scores.assign(source="API"))
    scores = scores.assign(authorUserId=scores["id"].str[:2])
    scores.loc[:9, ["source", "authorUserId"]] = "EVAL", ""
    rows = read(scores).judgments
    assert (set(rows["rater"][~rows["machine"]]), rows["machine"].sum()) == ({"s0", "s1", "s2", "s3"}, 10)


def test_a_rated_message_has_only_the_earlier_turns_as_its_prompt(read, cases):
    thumbs = pd.read_csv(cases / "tools/thumb-on-one-message.csv")
    first, second = read(thumbs).judgments[:2].to_dict("records")
    assert (first["prompt"], first["place"]) == ("My plan number 3 fell through. What now?", 0)
    assert (second["prompt"][-9:], second["response_a"][:10]) == ("And then?", "Write down")
    assert read(thumbs.rename(columns=str.upper)).judgments["place"].equals(read(thumbs).judgments["place"])
    from_one = thumbs.assign(index=(thumbs["index"] + 1).map("{}.0".format))
    assert read(from_one).judgments["response_a"].equals(read(thumbs).judgments["response_a"])
    numbered = thumbs.assign(index=thumbs.index).rename(columns={"flag": "rating"}).drop(columns="value")
    assert read(numbered).sources[0].format == "DataFrame"


def test_a_stray_pointer_in_a_short_last_batch_costs_only_its_own_row(read, cases, monkeypatch):
    monkeypatch.setattr("audit_helpers.reading.limits.BATCH_ROWS", 117)
    thumbs = pd.read_csv(cases / "tools/thumb-on-one-message.csv")
    thumbs.loc[119, "index"] = 50
    assert read(thumbs).set_aside["overall"] == {"no reply was rated": 1}


def test_open_webui_finds_a_reply_that_is_no_longer_on_show(read, tool, save):
    records = tool("open-webui-feedback.json")
    chat = records[0]["snapshot"]["chat"]["chat"]
    question, reply = chat["messages"]
    chat["history"] = {
        "messages": {question["id"]: question, reply["id"]: reply | {"parentId": question["id"]}}
    }
    chat["messages"] = [question, {"id": "again", "role": "assistant", "content": "Another try."}]
    row = read(save(records, "log.json")).judgments.iloc[0]
    assert (row["prompt"], row["response_a"]) == (question["content"], reply["content"])


def test_what_a_reviewer_edited_is_a_review_and_no_judgment(read, cases):
    reading = read(cases / "tools/label-studio-edited-by-reviewer.json")
    assert reading.set_aside["overall"] == {"changed by a reviewer": 6}
    assert (set(reading.judgments["rater"]), reading.judgments["review"].count()) == ({"1"}, 6)


def test_the_prediction_that_a_rater_started_from_is_the_prelabel(read, tool, save):
    task = tool("label-studio-synced.json")[0]
    task["predictions"] = [{"id": 7, "result": [{"from_name": "pick", "value": {"selected": "left"}}]}]
    task["annotations"][0] |= {"parent_prediction": 7, "lead_time": 12}
    rows = read(save([task], "log.json")).judgments
    assert (rows["choice"][0], rows["prelabel"].dropna().to_dict()) == ("b", {0: "a"})


def test_the_times_of_a_sync_are_dropped_also_among_real_work_and_many_raters(read, tool, save, cases):
    synced, real = tool("label-studio-synced.json"), tool("label-studio-pairwise.json")
    assert "time" not in read(save(synced, "log.json")).judgments
    for at, annotation in enumerate(each for task in synced for each in task["annotations"]):
        annotation |= {"id": 1000 + at, "completed_by": 100 + at % 30}
        annotation["created_at"] = annotation["updated_at"] = annotation["created_at"].replace("2026", "2027")
    assert (
        read(save(real + synced, "log.json")).judgments["time"].notna().tolist() == [True] * 20 + [False] * 60
    )


def test_numbered_options_of_a_ranker_are_not_taken_for_ranks(read, save):
    data = {"prompt": "Hi", "items": [{"id": str(at), "body": f"Text {at}."} for at in (1, 2, 3)]}
    result = [{"from_name": "rank", "value": {"ranker": {"rank": ["2", "3", "1"]}}}]
    task = {"id": 1, "data": data, "annotations": [{"id": 1, "completed_by": 1, "result": result}]}
    assert list(read(save([task], "log.json")).judgments["choice"]) == ["b", "b", "a"]


def test_mongo_times_are_read_as_they_are(read, cases):
    assert read(cases / "tools/mongo-times.jsonl").judgments["time"][0] == pd.Timestamp(
        "2026-03-02T09:00:07Z"
    )


def test_gradio_points_into_a_list_of_exchanges(read):
    chat = [["Hi", "Hello."], ["Why?", "Because."]]
    table = pd.DataFrame(
        {"username": "u", "chatbot": [chat, chat], "index": ["[0, 1]", "[1, 1]"], "rating": [1, 5]}
    )
    assert read(table).judgments["response_a"].tolist() == ["Hello.", "Because."]


def test_argillas_suggestion_is_the_prelabel(example_json, read, save):
    export = example_json("argilla.json")
    for record in export["items"]:
        ((question, answer),) = record["responses"][0]["values"].items()
        record["suggestions"] = [{"question_name": question, **answer}]
    rows = read(save(export, "log.json")).judgments.drop_duplicates("row")
    assert rows["prelabel"].tolist() == rows["choice"].tolist()
