"""Deliveries and forms as vendors lay them out: each is read right or refused, and never misread."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit_helpers as ah
from audit_helpers.errors import InputError
from audit_helpers.reading import limits

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    ("name", "options", "judgments", "raters", "items", "set_aside"),
    [
        ("deliveries/best-of.csv", {}, 36, 3, None, {}),
        ("deliveries/chosen-and-messages.jsonl", {}, 18, 3, 6, {}),
        ("deliveries/two-reviews-a-record.json", {}, 60, 4, 30, {}),
        ("deliveries/top-two-of-four.csv", {}, 300, 4, None, {"not compared": 60}),
        ("deliveries/humans-and-a-model.csv", {}, 60, 4, 15, {}),
        ("forms/mturk-one-page-each.csv", {}, 540, 30, 165, {}),
        ("forms/numbered-pairs-a-row.csv", {}, 60, 4, 30, {}),
        ("forms/a-column-an-item.csv", {}, 120, 4, 30, {}),
        ("forms/qualtrics-unanswered.csv", {}, 56, 4, 15, {"no answer": 4}),
        ("forms/qualtrics-unanswered.csv", {"columns": {"rating": "Q*"}}, 56, 4, 15, {"no answer": 4}),
        ("forms/three-scores-a-row.csv", {}, 180, 4, 45, {}),
        ("forms/a-column-a-point.csv", {}, 60, 4, 15, {}),
    ],
)
def test_counts(name, options, judgments, raters, items, set_aside):
    log = ah.load(CASES / name, **options)
    data = log.describe()
    assert (data["judgments"], data["raters"], data["set_aside"]) == (judgments, raters, set_aside)
    assert items in (None, data["items"])


def test_scores_and_gold_follow_their_response(read):
    styles = {"warm": {"columns": ["warm_a", "warm_b"]}}
    rows = read(CASES / "deliveries/ranked-with-scores.csv", styles=styles).judgments
    assert rows[["own:warm_a", "own:warm_b"]].to_numpy().tolist()[:3] == [[1, 2], [1, 3], [2, 3]]
    assert rows["gold"].fillna("").tolist()[:3] == ["b", "", "a"]


def test_a_nested_delivery(read):
    rows = read(CASES / "deliveries/nested.jsonl").judgments
    assert (len(rows), rows["answer"].nunique(), rows["prelabel"].unique().tolist()) == (60, 18, ["a"])
    assert rows[["choice", "score_a", "score_b"]].to_numpy().tolist()[:2] == [["b", 4, 5], ["a", 4, 3]]
    assert rows["answer"][rows["review"].notna() & (rows["review"] != rows["choice"])].nunique() == 1
    assert rows["answer"][rows["gold"].notna()].nunique() == 3


def test_raters_in_a_task_are_offered_in_both_directions(read):
    with pytest.raises(InputError) as refusal:
        read(CASES / "deliveries/nested-raters.jsonl")
    offered = [
        read(CASES / "deliveries/nested-raters.jsonl", **own).judgments for own in refusal.value.readings
    ]
    assert [(len(rows), rows["rater"].nunique(), rows["choice"][0]) for rows in offered] == [
        (18, 3, "a"),
        (18, 3, "b"),
    ]


def test_ratings_inside_each_response(read):
    rows = read(CASES / "deliveries/rated-completions.jsonl").judgments
    assert rows["dimension"].value_counts().to_dict() == {"helpfulness": 54, "honesty": 54}
    assert rows.query("row == 0")["rating"].tolist() == [5, 1, 2, 1, 2, 3]


def test_an_unknown_status_is_asked_about(read):
    with pytest.raises(InputError, match=r"needs_rework=keep or with --choice needs_rework=skip"):
        read(CASES / "deliveries/statuses.csv")
    reading = read(CASES / "deliveries/statuses.csv", choices={"needs_rework": "keep"})
    assert (len(reading.judgments), reading.set_aside["overall"]) == (
        12,
        {"abandoned": 3, "no rater's answer": 3},
    )


def test_the_loser_loses(read):
    assert read(CASES / "deliveries/loser.csv").judgments["choice"].value_counts()["b"] == 12


def test_criteria_on_a_scale_in_doubt(read):
    with pytest.raises(InputError, match="--scale 1:6 --choice 0=skip"):
        read(CASES / "forms/criteria-one-to-six.csv")
    reading = read(CASES / "forms/criteria-one-to-six.csv", scale="1:6", choices={"0": "skip"})
    assert list(reading.scales.values()) == [(1, 6)] * 4


def test_a_form_is_in_each_persons_order():
    table = ah.load(CASES / "forms/qualtrics-display-order.csv").table().query("row == 0")
    assert table.sort_values("position")["item_id"].tolist()[:3] == ["Q4", "Q10", "Q9"]


def test_forms_whose_columns_mislead(read):
    assert "may name the row" in read(CASES / "forms/an-id-a-page.csv").warnings[0]
    trials = read(CASES / "forms/jspsych.csv", columns={"rater": "subject_id", "rating": "response"})
    assert trials.judgments["duration"].median() == pytest.approx(7.05)
    with pytest.raises(InputError, match="no header"):
        read(CASES / "forms/no-header.csv")


def test_a_page_done_twice_cannot_be_tested():
    assert not ah.audit(ah.load(CASES / "forms/same-page-twice.csv")).conclusion.testable


@pytest.mark.parametrize(
    ("answers", "choices", "places"),
    [
        (["😞", "😐", "😀"], {"😞": 1, "😐": 2, "😀": 3}, [0, 0.5, 1]),
        (["Cold", "Warm", "Warm"], {"cold": 1, "warm": 2, "glowing": 3}, [0, 0.5, 0.5]),
        ([1, -99, 5], {}, [0, 1]),
    ],
)
def test_any_scale(answers, choices, places, read):
    table = pd.DataFrame({"rater": "r", "response": ["One.", "Two.", "Three."], "rating": answers})
    assert read(table, choices=choices).judgments["place"].tolist() == places


def test_a_code_for_no_answer_never_removes_its_column(read):
    table = pd.DataFrame(
        {"rater": "r", "response": list("stuvw"), "fluency": [1, 2, 3, 4, 5], "wit": [1, 99, 3, 4, 5]}
    )
    with pytest.raises(InputError, match="--choice 99=skip"):
        read(table)
    assert read(table, choices={"99": "skip"}).set_aside == {"fluency": {}, "wit": {"skipped": 1}}


@pytest.mark.parametrize(
    ("columns", "options", "machines"),
    [
        ({"machine": [False, False, True, True]}, {}, 2),
        ({"annotator_kind": ["HUMAN", "HUMAN", "LLM", "LLM"]}, {}, 2),
        ({"source": ["human", "human", "model", "model"]}, {}, 2),
        ({"source": ["human", "model", "human", "model"]}, {}, 0),  # what wrote the response
        ({}, {"machine": ["GPT-*"]}, 2),
    ],
)
def test_machines_are_marked(columns, options, machines, read):
    table = pd.DataFrame(
        {"rater": ["ann", "ann", "gpt-4", "gpt-4"], "item": [1, 2, 1, 2], "choice": "a", **columns}
    )
    assert sum(read(table, **options).judgments.get("machine", [])) == machines


def test_a_review_and_a_prelabel_turn_with_their_pair(read):
    table = pd.DataFrame(
        {"rater": "r", "choice": "a", "prelabel": "b", "swapped": [1, 0, 0], "reviewer_id": "a"}
    )
    rows = read(table.assign(review=["approved", "", "b"], status=["approved", "", "rejected"])).judgments
    assert rows[["choice", "prelabel", "review"]].fillna("").to_numpy().tolist() == [
        ["b", "a", "b"],
        ["a", "b", ""],
        ["a", "b", "b"],
    ]


def test_answers_that_are_not_read_are_named_with_the_reason(read):
    table = pd.DataFrame({"rater": "r", "choice": ["a", "b"], "gpt4_pick": "a", "funnier": ["b", "a"]})
    said = " ".join(read(table).guesses)
    assert (
        "gpt4_pick as answers, since they do not look" in said
        and "funnier as answers, since they are not" in said
    )


def tasks(seed=1, sizes=(3, 4, 2, 3, 4, 3)):
    """Each task has its responses as shown, and `order`, which lists their positions best first."""
    rng = np.random.default_rng(seed)
    return [
        {
            "work": {
                "annotator": f"w{at % 2}",
                "submitted_at": f"2026-03-02T09:{at:02}:07Z",
                "prompt": f"Why {at}?",
            },
            "texts": [f"Reply {slot} to question {at}, in full." for slot in range(size)],
            "models": [f"m{slot}" for slot in rng.permutation(size)],
            "scores": rng.integers(1, 6, size).tolist(),
            "order": rng.permutation(size).tolist(),
        }
        for at, size in enumerate(sizes)
    ]


def as_pairs(delivery, top=None):
    """With `top`, only that many responses were placed."""
    return pd.DataFrame(
        task["work"]
        | {"response_a": task["texts"][a], "response_b": task["texts"][b]}
        | {"model_a": task["models"][a], "model_b": task["models"][b]}
        | {"score_a": task["scores"][a], "score_b": task["scores"][b]}
        | {"choice": "a" if task["order"].index(a) < task["order"].index(b) else "b"}
        for task in delivery
        for a, b in combinations(range(len(task["texts"])), 2)
        if {a, b} & set(task["order"][:top])
    )


def listed(task, text="text", **more):
    """The responses as objects. Each of `more` gives a key's value from a response's position."""
    return [
        {text: task["texts"][at], "model": task["models"][at], "score": task["scores"][at]}
        | {name: value(at) for name, value in more.items()}
        for at in range(len(task["texts"]))
    ]


def in_columns(task, labels="abcd", form="{}_{}", **more):
    cells = {"response": task["texts"], "model": task["models"], "score": task["scores"], **more}
    return {
        form.format(name, label): cell
        for name in cells
        for label, cell in zip(labels, cells[name], strict=False)
    }


def ids(task, at):
    return f"{task['work']['prompt'][4]}x{7 - at}"


def ranks(task):
    return [task["order"].index(at) + 1 for at in range(len(task["order"]))]


def letters(task):
    return ["ABCD"[at] for at in task["order"]]


def with_ids(task):
    return listed(task, id=lambda at: ids(task, at))


def without_scores(responses):
    return [{name: cell for name, cell in each.items() if name != "score"} for each in responses]


RANKED = {
    "by id": lambda t: t["work"] | {"responses": with_ids(t), "ranking": [ids(t, at) for at in t["order"]]},
    "by index": lambda t: t["work"] | {"completions": listed(t, "content"), "ranking": t["order"]},
    "by letter": lambda t: t["work"] | {"candidates": listed(t), "final_ranking": " > ".join(letters(t))},
    "by model": lambda t: (
        t["work"] | {"outputs": listed(t), "ranking": [t["models"][at] for at in t["order"]]}
    ),
    "a rank in each": lambda t: t["work"] | {"responses": listed(t, rank=ranks(t).__getitem__)},
    "a list of ranks": lambda t: t["work"] | {"responses": listed(t), "ranks": ranks(t)},
    "ranks by id": lambda t: (
        t["work"]
        | {"responses": with_ids(t), "ranking": {ids(t, at): rank for at, rank in enumerate(ranks(t))}}
    ),
    "lists side by side": lambda t: (
        t["work"]
        | {"responses": t["texts"], "models": t["models"], "scores": t["scores"], "ranking": letters(t)}
    ),
    "responses by letter": lambda t: (
        t["work"] | {"responses": dict(zip("ABCD", listed(t), strict=False)), "ranking": "".join(letters(t))}
    ),
    "all under keys": lambda t: {
        "task": {"input": {"prompt": t["work"]["prompt"], "generations": with_ids(t)}},
        "annotator": {"id": t["work"]["annotator"], "locale": "en"},
        "result": {"ranking": [ids(t, at) for at in t["order"]], "submitted_at": t["work"]["submitted_at"]},
    },
    "raters in the task": lambda t: {
        "prompt": t["work"]["prompt"],
        "created_at": "2026-01-01T00:00:01Z",
        "responses": without_scores(with_ids(t)),
        "consensus_best": ids(t, 0),
        "annotations": [
            {
                "annotator_id": t["work"]["annotator"],
                "timestamp": t["work"]["submitted_at"],
                "ranking": [{"response_id": ids(t, at), "rank": rank} for at, rank in enumerate(ranks(t))],
                "scores": {ids(t, at): score for at, score in reversed(list(enumerate(t["scores"])))},
            }
        ],
    },
    "stored best first": lambda t: (
        t["work"]
        | {"responses": [listed(t, position=int, rank=ranks(t).__getitem__)[at] for at in t["order"]]}
    ),
    "an order shown": lambda t: (
        t["work"]
        | {"responses": with_ids(t)[::-1], "ranking": [ids(t, at) for at in t["order"]]}
        | {"display_order": [ids(t, at) for at in range(len(t["texts"]))]}
    ),
    "worst first": lambda t: t["work"] | in_columns(t) | {"ranking_worst_to_best": letters(t)[::-1]},
    "named from 0": lambda t: (
        t["work"] | {"responses": listed(t), "ranking": [f"response_{at}" for at in t["order"]]}
    ),
    "tasks in a session": lambda t: {
        "annotator": t["work"]["annotator"],
        "tasks": [
            {
                "prompt": t["work"]["prompt"],
                "time": t["work"]["submitted_at"],
                "drafts": listed(t),
                "ranks": ranks(t),
            }
        ],
    },
    "a pick as well": lambda t: (
        t["work"] | in_columns(t) | {"best": letters(t)[0], "ranking": ",".join(letters(t))}
    ),
    "flat": lambda t: t["work"] | in_columns(t) | {"ranking": " > ".join(letters(t))},
    "flat and numbered": lambda t: t["work"] | in_columns(t, "1234", "{} {}", response_rank=ranks(t)),
    "1st and 2nd": lambda t: (
        t["work"]
        | in_columns(t)
        | dict(zip(["1st choice", "2nd choice", "3rd choice"], letters(t), strict=False))
    ),
    "models listed apart too": lambda t: RANKED["by id"](t) | {"models": sorted(t["models"])},
    "named after its response": lambda t: (
        t["work"]
        | {f"completion_{at}": text for at, text in enumerate(t["texts"], 1)}
        | in_columns(t, "1234", "completion_{1}_{0}", rank=ranks(t), response=[])
    ),
    "marks for the work": lambda t: RANKED["flat"](t) | {"qa_score": 5, "qa_rating": "A", "review_round": 2},
    "a final ranking too": lambda t: (
        t["work"] | in_columns(t) | {"final_ranking": letters(t)[::-1], "annotator_ranking": letters(t)}
    ),
    "a rater with a type": lambda t: (
        RANKED["by id"](t) | {"annotator": {"id": t["work"]["annotator"], "type": "human", "locale": "en"}}
    ),
    "a column a place": lambda t: (
        t["work"] | in_columns(t) | {f"rank_{at}": letter for at, letter in enumerate(letters(t), 1)}
    ),
}
PICKED = {
    "a letter": lambda t: t["work"] | in_columns(t) | {"winner": f"Response {letters(t)[0]}"},
    "a number": lambda t: t["work"] | in_columns(t, "1234") | {"choice": t["order"][0] + 1},
    "an index": lambda t: t["work"] | {"responses": listed(t), "best_index": t["order"][0]},
    "an id": lambda t: t["work"] | {"options": with_ids(t), "selected_response_id": ids(t, t["order"][0])},
    "a text": lambda t: t["work"] | {"replies": listed(t), "chosen": t["texts"][t["order"][0]]},
    "a flag": lambda t: t["work"] | {"responses": listed(t, is_selected=lambda at: at == t["order"][0])},
}
CORE = [
    "rater",
    "time",
    "prompt",
    "response_a",
    "response_b",
    "model_a",
    "model_b",
    "score_a",
    "score_b",
    "choice",
]


def core(reading):
    rows = reading.judgments.sort_values(["time", "response_a", "response_b"])
    return rows[CORE].assign(answer=pd.factorize(rows["answer"])[0]).reset_index(drop=True)


@pytest.fixture(scope="module")
def expected(read):
    return {top: core(read(as_pairs(tasks(), top))) for top in (None, 1)}


@pytest.mark.parametrize("layout", [*RANKED, *PICKED])
def test_each_layout_gives_the_same_pairs_with_no_flag(layout, expected, read, save):
    reading = read(save(list(map((RANKED | PICKED)[layout], tasks())), "log.json"))
    pd.testing.assert_frame_equal(core(reading), expected[None if layout in RANKED else 1])
    assert (list(reading.set_aside.items()), reading.warnings) == ([("overall", {})], ())
    assert "review" not in reading.judgments


@pytest.mark.parametrize("layout", ["by id", "raters in the task"])
def test_a_nested_delivery_in_other_files(layout, expected, read, save):
    table = pd.DataFrame(map(RANKED[layout], tasks()))
    for source in (save(table), save(table.to_parquet(), "log.parquet")):
        reading = read(source)
        pd.testing.assert_frame_equal(core(reading), expected[None])
        pd.testing.assert_frame_equal(read(source, columns=reading.columns).judgments, reading.judgments)


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), sizes=st.lists(st.integers(2, 4), min_size=1, max_size=3))
def test_one_delivery_saved_nested_flat_and_as_pairs_gives_one_log(seed, sizes):
    delivery = tasks(seed, [3, *sizes])
    saved = [pd.DataFrame(map(RANKED[layout], delivery)) for layout in ("by id", "flat")]
    nested, flat, pairs = (ah.load(table).judgments for table in (*saved, as_pairs(delivery)))
    for other in (nested, flat):
        pd.testing.assert_frame_equal(other[pairs.columns], pairs)


def test_paths_name_what_no_name_gives_away(expected, read):
    records = [
        {
            "snap": {"chat": {"q": task["work"]["prompt"]}},
            "alts": listed(task, "said", by=task["models"].__getitem__, pts=task["scores"].__getitem__),
            "log": [
                {"who": task["work"]["annotator"], "at": [task["work"]["submitted_at"]], "o": ranks(task)}
            ],
        }
        for task in tasks()
    ]
    columns = {
        "prompt": "snap.chat.q",
        "response": "alts[].said",
        "model": "alts[].by",
        "score_a": "alts[].pts",
    }
    columns |= {"rater": "log[].who", "time": "log[].at[0]", "rank": "log[].o"}
    pd.testing.assert_frame_equal(core(read(pd.DataFrame(records), columns=columns)), expected[None])


def test_a_path_names_a_family_of_columns(read):
    cells = {"ask{}": "Why {}?", "out{}_a": "Because {}.", "out{}_b": "No.", "v{}": "b"}
    row = {name.format(at): cell.format(at) for at in range(3) for name, cell in cells.items()}
    columns = {"prompt": "ask{n}", "response_a": "out{n}_a", "response_b": "out{n}_b", "choice": "v{n}"}
    rows = read(pd.DataFrame([{"rater": "r"} | row]), columns=columns).judgments
    assert rows[["prompt", "response_a", "choice"]].to_numpy().tolist()[2] == ["Why 2?", "Because 2.", "b"]


def test_a_path_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="nested over 100 levels"):
        read(as_pairs(tasks()), columns={"prompt": "a." * 200})


def test_numbers_that_may_be_an_order_or_ranks_are_offered_both_ways(expected, read):
    table = pd.DataFrame(
        task["work"] | {"responses": listed(task), "ranking": ranks(task)} for task in tasks()
    )
    with pytest.raises(InputError, match="--map ranking=ranking or with --map rank=ranking"):
        read(table)
    pd.testing.assert_frame_equal(core(read(table, columns={"rank": "ranking"})), expected[None])


@pytest.mark.parametrize(
    ("answer", "offered"),
    [
        (lambda t: {"order": [ids(t, at) for at in t["order"]]}, ["ranking", "choice"]),
        (lambda t: {"duels": [{"a": ids(t, 0), "b": ids(t, 1), "winner": "a"}]}, ["choice"]),
    ],
)
def test_scores_are_not_taken_for_the_answer_while_another_column_may_hold_it(answer, offered, read):
    with pytest.raises(InputError, match="may say which of them won") as refusal:
        read(pd.DataFrame(task["work"] | {"responses": with_ids(task)} | answer(task) for task in tasks()))
    assert [name for own in refusal.value.readings for name in own["columns"]] == offered


def test_a_chosen_response_beats_each_of_several_rejected(read):
    rows = read(
        pd.DataFrame([{"rater": "r", "chosen": "Yes.", "rejected": ["No.", "Never.", "Later."]}])
    ).judgments
    assert rows["response_a"].where(rows["choice"] == "a", rows["response_b"]).tolist() == ["Yes."] * 3


@pytest.mark.parametrize(("best", "worst"), [("best", "worst"), ("most_helpful", "least_helpful")])
def test_a_best_and_a_worst_are_one_answer(best, worst, read):
    table = pd.DataFrame(
        task["work"] | in_columns(task) | {best: letters(task)[0], worst: letters(task)[-1]}
        for task in tasks(sizes=[3, 3])
    )
    pd.testing.assert_frame_equal(core(read(table)), core(read(as_pairs(tasks(sizes=[3, 3])))))


def test_a_ranking_that_is_set_aside_counts_once(read):
    table = pd.DataFrame(map(RANKED["flat"], tasks())).assign(status=["rejected", *["done"] * 5])
    table.loc[[1, 3], "ranking"] = ["", "skip"]
    assert read(table).set_aside == {"overall": {"no answer": 1, "rejected": 1, "skipped": 1}}


def test_a_ranking_of_unknown_responses_names_its_record(read, save):
    records = list(map(RANKED["by id"], tasks()))
    records[4]["ranking"][0] = "other"
    with pytest.raises(InputError, match=r"log.jsonl, record 5: ranking is .* does not name"):
        read(save("\n".join(map(json.dumps, records)), "log.jsonl"))


@pytest.mark.parametrize(
    "layout",
    [
        lambda t: t["work"] | {"responses": listed(t)},
        lambda t: t["work"] | in_columns(t),
        lambda t: t["work"] | {"responses": t["texts"], "models": t["models"], "ratings": t["scores"]},
        lambda t: {
            "prompt": t["work"]["prompt"],
            "responses": without_scores(
                listed(t, ratings=lambda at: [{"rater": t["work"]["annotator"], "stars": t["scores"][at]}])
            ),
        },
    ],
)
def test_a_score_for_each_of_several_responses_is_a_rating(layout, read):
    rows = read(pd.DataFrame(map(layout, tasks()))).judgments
    for name, column in {"texts": "response_a", "models": "model_a", "scores": "rating"}.items():
        assert rows[column].tolist() == [cell for task in tasks() for cell in task[name]]


@pytest.mark.parametrize("name", ["forms/three-scores-a-row.csv", "tools/argilla-three-ratings.json"])
def test_the_ratings_of_one_record_are_one_piece_of_work(name):
    log = ah.load(CASES / name)
    answers = log.judgments.groupby("answer")["position"]
    assert (answers.ngroups, set(answers.size()), set(answers.nunique())) == (60, {3}, {1})
    assert "bursts" not in str(ah.audit(log).conclusion)


def test_a_flag_is_not_taken_for_the_rating_unasked(read):
    table = pd.DataFrame({"rater": "r", "response": ["One.", "Two.", "Three."], "flagged": [0, 1, 0]})
    with pytest.raises(InputError, match="--map rating=flagged"):
        read(table)


def refusal_of(read, table, **options):
    with pytest.raises(InputError) as refusal:
        read(table, **options)
    return refusal.value


def backwards(task, **more):
    return task["work"] | {"responses": listed(task, **more)[::-1], "ranking": letters(task)}


def winners(reading):
    rows = reading.judgments
    return sorted(rows["response_a"].where(rows["choice"] == "a", rows["response_b"]))


IN_DOUBT = {
    "an index": lambda t: backwards(t, index=int) | {"ranking": t["order"]},
    "a slot": lambda t: backwards(t, slot="ABCD".__getitem__),
    "a position": lambda t: backwards(t, position=int),
    "an order shown": lambda t: RANKED["an order shown"](t) | {"ranking": letters(t)},
    "ranks by letter": lambda t: (
        RANKED["an order shown"](t) | {"ranking": dict(zip("ABCD", ranks(t), strict=False))}
    ),
    "a shuffle": lambda t: backwards(t) | {"shuffle": list(range(len(t["texts"])))[::-1]},
    "a map of letters": lambda t: (
        backwards(t, id=lambda at: ids(t, at)) | {"label_map": {"ABCD"[at]: ids(t, at) for at in t["order"]}}
    ),
    "rank_order": lambda t: t["work"] | {"responses": listed(t), "rank_order": t["order"]},
    "places": lambda t: (
        t["work"] | in_columns(t, "1234") | {f"rank_{at}": own + 1 for at, own in enumerate(t["order"], 1)}
    ),
    "numbers": lambda t: t["work"] | {"responses": listed(t), "ranking": [at + 1 for at in t["order"]]},
}


@pytest.mark.parametrize("layout", IN_DOUBT)
def test_answers_that_may_name_other_responses_are_asked_about(layout, expected, read, save):
    file = save(list(map(IN_DOUBT[layout], tasks())), "log.json")
    refusal = refusal_of(read, file)
    meant, other = (winners(read(file, **own)) for own in refusal.readings)
    assert meant == winners(read(as_pairs(tasks()))) != other
    assert len(set(refusal.examples)) == 2


def scored_as_ranked():
    return [task | {"scores": [5 - rank for rank in ranks(task)]} for task in tasks(sizes=[4] * 20)]


@pytest.mark.parametrize("layout", ["by id", "a rank in each", "a list of ranks", "flat"])
def test_choices_against_the_raters_scores_are_refused(layout, read):
    delivery = scored_as_ranked()
    turned = [task | {"order": task["order"][::-1]} for task in delivery]
    table = pd.DataFrame(map(RANKED[layout], turned))
    offered = [winners(read(table, **own)) for own in refusal_of(read, table).readings]
    assert offered == [winners(read(as_pairs(own).filter(regex="^(?!score)"))) for own in (delivery, turned)]


def test_scores_settle_places_or_ranks(read):
    delivery = scored_as_ranked()
    as_ranks = [
        lambda t: t["work"] | {"responses": listed(t), "ranking": ranks(t)},
        lambda t: t["work"] | in_columns(t, "1234", rank=ranks(t)),
    ]
    for layout in (IN_DOUBT["places"], IN_DOUBT["numbers"], *as_ranks):
        assert winners(read(pd.DataFrame(map(layout, delivery)))) == winners(read(as_pairs(delivery)))


def test_a_models_ranking_is_a_prelabel_and_a_verdict_a_status(read):
    table = pd.DataFrame(RANKED["flat"](t) | {"ai_ranking": letters(t)} for t in tasks())
    reading = read(table.assign(review=[{"verdict": own} for own in ["rejected"] + ["approved"] * 5]))
    assert reading.set_aside == {"overall": {"rejected": 1}}
    assert reading.judgments["prelabel"].tolist() == reading.judgments["choice"].tolist()


def a_row_each(delivery, **more):
    """Each of `more` gives a column's values for a task's responses."""
    return pd.DataFrame(
        task["work"] | response | {name: values(task)[at] for name, values in more.items()}
        for task in delivery
        for at, response in enumerate(listed(task, "response"))
    )


@pytest.mark.parametrize(
    ("columns", "top"), [({"rank": ranks}, None), ({"is_best": lambda t: [own == 1 for own in ranks(t)]}, 1)]
)
def test_a_row_for_each_response_gives_the_same_pairs(columns, top, expected, read, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 11)  # which ends inside a task
    table = a_row_each(tasks(), position=lambda t: range(4), **columns)
    for rows in (table, table.sort_values(["prompt", "model"])):
        reading = read(save(rows))
        pd.testing.assert_frame_equal(core(reading), expected[top])
        assert reading.sources[0].rows == len(table)


def test_a_second_look_at_responses_in_rows_is_another_answer(read):
    table = a_row_each(tasks(sizes=[3]), rank=ranks)
    rows = read(pd.concat([table, table.assign(submitted_at="2026-03-03T09:00:07Z")])).judgments
    assert rows.groupby("answer")["time"].agg(["size", "nunique"]).to_numpy().tolist() == [[3, 1], [3, 1]]


def test_thumbs_for_each_response_stay_ratings(read):
    table = a_row_each(tasks(), label=lambda t: [score > 1 for score in t["scores"]]).drop(columns="score")
    assert read(table).kind == "ratings"


def test_responses_under_their_models_names(read):
    models = ["falcon", "mistral", "olmo", "phi"]
    records = [
        task["work"]
        | {"responses": dict(zip(models, task["texts"], strict=False))}
        | {"ranking": [models[at] for at in task["order"]]}
        for task in tasks()
    ]
    assert winners(read(pd.DataFrame(records))) == winners(read(as_pairs(tasks())))


def test_answers_under_their_raters_ids_are_offered(expected, read):
    records = [
        {"prompt": task["work"]["prompt"], "responses": listed(task)}
        | {
            "labels": {
                task["work"]["annotator"]: {"time": task["work"]["submitted_at"], "ranks": ranks(task)}
            }
        }
        for task in tasks()
    ]
    (offer,) = refusal_of(read, pd.DataFrame(records)).readings
    pd.testing.assert_frame_equal(core(read(pd.DataFrame(records), **offer)), expected[None])


@pytest.mark.parametrize("gold", ["a", "b"])
def test_gold_beside_the_loser_is_read_as_raters_mostly_answer(gold, read):
    table = pd.DataFrame({"rater": "r", "item": range(4), "loser": list("aaab"), "gold": gold})
    assert set(read(table).judgments["gold"]) == {"b"}


def test_choices_against_the_gold_are_refused_in_any_dimension(read):
    table = pd.DataFrame({"rater": "r", "item": range(20), "overall": "a", "tone": "b", "gold_tone": "a"})
    assert '"tone" prefers the response that is not the gold' in str(refusal_of(read, table))
    assert len(read(table, columns={"gold": ""}).judgments) == 40


def test_a_rating_has_its_gold_prelabel_and_review(read):
    table = pd.DataFrame({"rater": "r", "response": ["One.", "Two.", "Six."], "rating": [1, 3, 5]})
    rows = read(table.assign(gold=[2, None, 5], prelabel=3, review=["approved", "4", ""])).judgments
    assert rows[["gold", "prelabel", "review"]].fillna(0).to_numpy().tolist() == [
        [2, 3, 1],
        [0, 3, 4],
        [5, 3, 0],
    ]
    assert "gold" not in read(table.assign(gold="The model answer.")).judgments


def test_a_warning_names_only_a_flag_that_works(read):
    made = [f"2026-01-01T00:0{minute}:07Z" for minute in range(6)] * 2
    table = pd.DataFrame(
        {"rater": np.repeat(["r", "s"], 6), "item": [*range(6)] * 2, "choice": "a", "time": made}
    )
    table = table.assign(
        looked_at="the left", saved_at=[f"2026-01-02T10:{minute}:09Z" for minute in range(20, 32)]
    )
    assert read(table).warnings[0].endswith("If so, add --map time=saved_at.")


def with_unranked(code):
    return pd.DataFrame(
        task["work"] | in_columns(task, rank=[rank if rank == 1 else code for rank in ranks(task)])
        for task in tasks()
    )


@pytest.mark.parametrize(
    ("code", "options"), [(-1, {}), (99, {}), ("unranked", {}), (0, {"choices": {"0": "skip"}})]
)
def test_a_code_for_no_rank_loses_to_a_rank(code, options, expected, read):
    pd.testing.assert_frame_equal(core(read(with_unranked(code), **options)), expected[1])


def test_a_rank_of_0_is_the_best_only_if_each_answer_has_one(expected, read):
    assert "0 may be the best rank" in str(refusal_of(read, with_unranked(0)))
    table = pd.DataFrame(t["work"] | in_columns(t, rank=[rank - 1 for rank in ranks(t)]) for t in tasks())
    pd.testing.assert_frame_equal(core(read(table)), expected[None])


def test_a_spare_column_that_says_so_holds_no_response(expected, read):
    table = pd.DataFrame(map(PICKED["a letter"], tasks()))
    table = table.fillna({"response_c": "N/A", "response_d": "-"})
    pd.testing.assert_frame_equal(core(read(table)), expected[1])


ON_THE_SCREEN = {
    "swapped": [False, True],
    "display_order": ["AB", "BA"],
    "left_response": ["A", "B"],
    "right_response": ["B", "A"],
    "left_model": ["p", "q"],
    "response_a_position": ["left", "right"],
    "a_on_left": [True, False],
    "b_first": [0, 1],
}


@pytest.mark.parametrize("column", ON_THE_SCREEN)
def test_an_answer_of_left_follows_the_order_shown(column, read):
    cells = {"response_a": "Yes.", "response_b": "No.", "model_a": "p", "model_b": "q", "choice": "left"}
    table = pd.DataFrame({"rater": ["r", "s"], **cells, column: ON_THE_SCREEN[column]})
    options = {} if column == "swapped" else refusal_of(read, table).readings[0]
    rows = read(table, **options).judgments
    assert rows[["choice", "response_a", "model_a"]].to_numpy().tolist() == [
        ["a", "Yes.", "p"],
        ["a", "No.", "q"],
    ]


@pytest.mark.parametrize(
    ("general", "own", "cells"),
    [
        ("label", "annotator_label", "ab"),
        ("choice", "worker_answer", "ab"),
        ("rating", "human_rating", [1, 5]),
    ],
)
def test_the_raters_own_answer_comes_before_one_that_may_be_everyones(general, own, cells, read):
    reading = read(pd.DataFrame({"rater": "r", "item": [1, 2], general: list(cells)[::-1], own: list(cells)}))
    assert reading.judgments.iloc[:, 1].tolist() == list(cells)
    assert f'Did not read {general} as answers, since "{own}" holds the answers.' in reading.guesses


def test_a_first_answer_beside_a_final_one_is_asked_about(read):
    table = pd.DataFrame({"rater": "r", "item": [1, 2], "initial_choice": ["a", "b"], "final_choice": "b"})
    offered = [read(table, **reading).judgments for reading in refusal_of(read, table).readings]
    assert [rows["choice"].tolist() for rows in offered] == [["a", "b"], ["b", "b"]]


@pytest.mark.parametrize("column", ["prelabel_shown", "is_first_turn", "display_mode", "right_answer"])
def test_other_columns_of_two_values_are_not_taken_for_the_side(column, read):
    cells = {"display_mode": ["dark", "light"], "right_answer": ["a", "b"]}.get(column, [True, False])
    table = pd.DataFrame({"rater": "r", "item": [1, 2], "choice": "a", column: cells})
    assert read(table).judgments["choice"].tolist() == ["a", "a"]


def test_a_pairs_scores_may_be_named_after_their_response(read):
    cells = {"response_a": "Yes.", "response_b": "No.", "response_a_model": "p", "response_b_model": "q"}
    cells |= {
        "response_a_authenticity": 0.2,
        "response_b_authenticity": 0.7,
        "score_a": "Poor",
        "score_b": "Fine",
    }
    rows = read(
        pd.DataFrame([{"rater": "r", "choice": "b", **cells}]), choices={"poor": 1, "fine": 3}
    ).judgments
    assert rows[["model_b", "authenticity_b", "score_b"]].to_numpy().tolist() == [["q", 0.7, 3]]


def test_a_style_may_be_a_key_of_each_response():
    records = [
        RANKED["by id"](t) | {"responses": [own | {"feel": own["score"]} for own in with_ids(t)]}
        for t in tasks()
    ]
    table = ah.load(pd.DataFrame(records), styles={"warm": {"columns": ["responses[].feel"]}}).judgments
    assert table["warm_first"].tolist() == table["score_first"].tolist()


@pytest.mark.parametrize(
    "columns",
    [{"choice": ["a", "b", ""], "is_tie": [0, 1, 1]}, {"choice": list("aba"), "strength": [2, 0, 0]}],
)
def test_a_tie_may_stand_beside_the_choice(columns, read):
    table = pd.DataFrame({"rater": "r", "item": [1, 2, 3], **columns})
    assert read(table).judgments["choice"].tolist() == ["a", "tie", "tie"]


def test_every_status_and_flag_sets_its_rows_aside(read):
    table = pd.DataFrame({"rater": "r", "item": range(4), "choice": "a", "status": "completed"})
    table = table.assign(
        qa_status=["rejected", "ok", "ok", "ok"], is_draft=[0, 1, 0, 0], _tainted=[0, 0, 1, 0]
    )
    assert read(table).set_aside == {"overall": {"draft": 1, "rejected": 2}}


def test_a_page_may_number_its_columns_in_front(read):
    cells = {"prompt": "Why {}?", "response_a": "Because {}.", "response_b": "No.", "choice": "b"}
    row = {f"q{at}_{name}": cell.format(at) for at in (1, 2, 3) for name, cell in cells.items()}
    rows = read(pd.DataFrame([{"rater": "r"} | row])).judgments
    assert rows[["prompt", "response_a", "choice"]].to_numpy().tolist()[2] == ["Why 3?", "Because 3.", "b"]


def test_gold_and_a_review_are_found_beside_an_empty_column_or_as_flags(read):
    def flags(task):
        return listed(task, selected=lambda at: at == task["order"][0], reviewer_preferred=lambda at: at == 0)

    table = pd.DataFrame(t["work"] | {"responses": flags(t), "gold": None, "gold.best": "A"} for t in tasks())
    rows = read(table).judgments
    assert set(rows["gold"].dropna()) == set(rows["review"].dropna()) == {"a"}
