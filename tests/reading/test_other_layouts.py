"""Logs as other tools and people lay them out: each is read right, warned of, or refused with sound advice."""

import json

import numpy as np
import pandas as pd
import pytest

from audit_helpers.cli import main
from audit_helpers.errors import InputError

ROWS = 15


def log(raters=("r0", "r1", "r2"), **columns):
    """Three raters judge five prompts. Each list of values repeats down its column."""
    rater, item = np.divmod(np.arange(ROWS), 5)
    times = [f"2026-03-02T09:0{at}:1{who}Z" for who, at in zip(rater, item, strict=True)]
    table = pd.DataFrame(
        {"rater": np.array(raters)[rater], "time": times, "prompt": [f"Q{at}" for at in item]}
    )
    return table.assign(**{name: np.resize(values, ROWS) for name, values in columns.items()})


def pairs(**columns):
    return log(response_a=["Wait a day."], response_b=["Call them."], **columns)


def rated(**columns):
    return log(response=["Wait a day."], **columns)


@pytest.mark.parametrize(
    "flags",
    [
        {"winner_model_a": [1, 0, 0], "winner_model_b": [0, 1, 0], "winner_tie": [0, 0, 1]},
        {"a_wins": [True, False, False], "b_wins": [False, True, False]},
    ],
)
def test_a_flag_for_each_side_is_a_choice(flags, read, save):
    reading = read(save(pairs(**flags)))
    assert list(reading.judgments["choice"]) == ["a", "b", "tie"] * 5
    assert reading.warnings == ()


def test_a_mapped_flag_is_still_the_choice(read):
    table = pairs(winner_a=[1, 0, 0], winner_b=[0, 1, 1])
    reading = read(table, columns={"choice": "winner_a"}, choices={"1": "a", "0": "b"})
    primary = reading.judgments[reading.judgments["dimension"] == reading.primary]
    assert list(primary["choice"]) == ["a", "b", "b"] * 5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("loser", {}),
        ("loser", {"choices": {"a": "b", "b": "a"}}),
        ("loser", {"columns": {"choice": "loser"}}),
        ("less_useful", {"columns": {"worst": "less_useful"}}),
    ],
)
def test_a_column_that_names_the_worse_response_is_turned_round(name, options, read):
    reading = read(pairs(**{name: ["a", "b", "b"]}), **options)
    assert (list(reading.judgments["choice"][:3]), reading.warnings) == (["b", "a", "a"], ())


def test_a_column_that_may_run_either_way_is_refused(read):
    with pytest.raises(InputError, match="--map worst=less_useful or with --map choice=less_useful"):
        read(pairs(less_useful=["a", "b", "b"]))
    with pytest.raises(InputError, match=r"high for a bad response.*--choice 0=1 --choice 1=0"):
        read(rated(thumbs_down=[0, 1]))


def test_a_rating_for_each_response_is_not_a_choice(read):
    reading = read(pairs(**{"Rating (A)": [1, 2, 3], "Rating (B)": [3, 4, 5]}))
    assert (reading.kind, len(reading.judgments)) == ("ratings", 2 * ROWS)
    numbered = pairs(rating_1=[1, 2, 3], rating_2=[3, 4, 5])
    with pytest.raises(InputError, match="score_a=rating_1"):
        read(numbered)
    reading = read(numbered, columns={"score_a": "rating_1", "score_b": "rating_2"})
    assert (reading.kind, len(reading.judgments)) == ("ratings", 2 * ROWS)


def test_a_rated_text_may_read_like_a_side(read):
    reading = read(log(response=[f"Answer {number}." for number in range(5)], rating=[1, 3, 5]))
    assert list(reading.judgments["rating"]) == [1, 3, 5] * 5


@pytest.mark.parametrize(
    "words", [["Bad (1)", "OK (3)", "Great (5)"], ["Very dissatisfied", "Neutral", "Very satisfied"]]
)
def test_ratings_in_words(words, read):
    assert list(read(rated(rating=words)).judgments["place"][:3]) == [0, 0.5, 1]


def test_ratings_out_of_ten_are_not_on_a_scale_of_five(read):
    with pytest.raises(InputError, match="--scale"):
        read(rated(rating=["1/10", "3/10", "5/10"]))


def test_questions_in_rows_under_any_name_are_asked_about(read):
    table = pd.concat([rated(key=["tone"], score=[1, 2, 5]), rated(key=["depth"], score=[5, 1, 3])])
    with pytest.raises(InputError, match="--map dimension=key"):
        read(table)
    reading = read(table, columns={"dimension": "key"})
    assert (set(reading.judgments["dimension"]), reading.warnings) == ({"tone", "depth"}, ())
    assert read(table, columns={"dimension": ""}).warnings == ()


def test_the_time_of_the_item_gives_a_warning(read):
    made = [f"2026-01-01T00:0{minute}:00Z" for minute in range(5)]
    table = pairs(choice=["a", "b"], created_at=made).rename(columns={"time": "updated_at"})
    assert "--map time=updated_at" in read(table).warnings[0]
    assert read(table, columns={"time": "updated_at"}).warnings == ()


def test_a_clock_with_dots_and_a_fraction_is_kept(read):
    table = pairs(choice=["a", "b"], time=[f"14-MAR-25 05.0{minute}.07.500000 PM" for minute in range(5)])
    assert read(table).judgments["time"][1] == pd.Timestamp("2025-03-14 17:01:07.5Z")


def test_raters_that_a_spreadsheet_lost_are_not_passed_over(read):
    merged = pairs(choice=["a", "b"])
    merged["rater"] = merged["rater"].mask(merged["rater"].duplicated(), "")
    assert "80% of the answers name no rater" in read(merged).warnings[0]
    rounded = pairs(raters=["1.23457E+17", "1.23457E+17", "2.5E+17"], choice=["a", "b"])
    with pytest.raises(InputError, match="rounded the raters' ids"):
        read(rounded)


@pytest.mark.parametrize(
    ("column", "values", "reason"),
    [("qa_status", ["rejected", "ok", "ok"], "rejected"), ("is_deleted", [True, False, False], "skipped")],
)
def test_other_marks_set_a_row_aside(column, values, reason, read):
    assert read(pairs(choice=["a", "b"], **{column: values})).set_aside == {"overall": {reason: 5}}


def test_a_second_header_in_another_order_is_refused(read, save):
    table = pairs(choice=["a", "b"])
    turned = table[["rater", "time", "prompt", "response_b", "response_a", "choice"]]
    with pytest.raises(InputError, match=r"row 12.*second header"):
        read(save(table[:10].to_csv(index=False) + turned[10:].to_csv(index=False)))


def test_a_sheet_of_judgments_under_other_names_gives_a_warning(read, tmp_path):
    table, path = pairs(choice=["a", "b"]), tmp_path / "log.xlsx"
    renamed = table[10:].rename(columns={"rater": "Name", "time": "When", "choice": "Pick one"})
    with pd.ExcelWriter(path) as book:
        table[:10].to_excel(book, sheet_name="one", index=False)
        renamed.to_excel(book, sheet_name="two", index=False)
    assert "sheet 2 is laid out like the log" in read(path).warnings[0]


@pytest.mark.parametrize(
    ("facts", "is_partial"),
    [
        ({"meta": {"pagination": {"page": 1, "pageCount": 4}}}, True),
        ({"page": 2, "total_pages": 2}, True),
        ({"next": None, "previous": "?page=1"}, True),
        ({"LastEvaluatedKey": {"id": 15}}, True),
        ({"offset": "itr1/rec2"}, True),
        ({"truncated": True}, True),
        ({"page": 1, "total_pages": 1, "offset": 0, "previous": None, "truncated": False}, False),
    ],
)
def test_any_page_of_several_gives_a_warning(facts, is_partial, read, save):
    page = {"data": pairs(choice=["a", "b"]).to_dict("records"), **facts}
    assert bool(read(save(page, "log.json")).warnings) == is_partial


@pytest.mark.parametrize("unknown", [1, 2, 4])
def test_every_multipref_answer_is_kept_or_counted(unknown, example_json, read, save, capsys):
    records = example_json("multipref.jsonl")
    for record in records[:unknown]:
        for annotation in record["normal_worker_annotations"] + record["expert_worker_annotations"]:
            annotation["harmless_pref"] = "Unknown"
    path = save("\n".join(map(json.dumps, records)), "log.jsonl")
    with pytest.raises(InputError, match="harmless_pref"):
        read(path)
    reading = read(path, choices={"unknown": "skip"})
    assert reading.set_aside["harmless"] == {"skipped": 3 * unknown}
    assert len(reading.judgments) == 48 - 3 * unknown
    assert main(["check", str(path), "--choice", "unknown=skip"]) == 0
    assert f"Set aside in harmless: skipped {3 * unknown}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "shared"),
    [("Quist_Zebulon.csv", "file 1"), ("from zebulon.csv", "file 1"), ("rater log.csv", "rater log.csv")],
)
def test_part_of_a_raters_name_is_not_shared(name, shared, read, save):
    table = pairs(raters=["zebulon.quist@example.org", "Ada Obi", "rater_two"], choice=["a", "b"])
    assert read(save(table, name)).sources[0].name == shared


def test_a_dimension_named_after_a_rater_is_numbered(read):
    table = pairs(raters=["zebulon", "ada", "obi"], choice=["a", "b"], **{"helpful (zebulon)": ["b", "a"]})
    reading = read(table)
    assert set(reading.judgments["dimension"]) == set(reading.set_aside) == {"overall", "dimension 2"}
    assert "zebulon" not in str(reading.guesses)


def test_a_multipref_question_that_nobody_answered_is_counted(example_json, read, save):
    records = example_json("multipref.jsonl")
    for record in records:
        for annotation in record["normal_worker_annotations"] + record["expert_worker_annotations"]:
            annotation["harmless_pref"] = None
    reading = read(save(records, "log.json"))
    assert (len(reading.judgments), reading.set_aside["harmless"]) == (36, {"no answer": 12})


def test_dates_that_may_begin_with_a_short_year_are_refused(read):
    table = pairs(choice=["a", "b"])
    with pytest.raises(InputError, match="the year may come first"):
        read(table.assign(time=[f"25-03-{14 + at // 5} 17:0{at % 5}" for at in range(ROWS)]))
    over_new_year = np.repeat(["30-12-24 17:00", "31-12-24 17:00", "02-01-25 17:00"], 5)
    assert list(read(table.assign(time=over_new_year)).judgments["time"].dt.year.unique()) == [2024, 2025]


def test_an_id_written_as_a_fraction_too_is_one_rater(read, save):
    assert set(read(save(pairs(raters=["7", "7.0", "8"], choice=["a", "b"]))).judgments["rater"]) == {
        "7",
        "8",
    }


def test_an_input_beside_an_instruction_gives_a_warning_until_the_prompt_is_named(read):
    table = pairs(choice=["a", "b"], input=["It rained all week.", ""]).rename(
        columns={"prompt": "instruction"}
    )
    assert '"instruction" alone, without "input"' in read(table).warnings[0]
    assert read(table, columns={"prompt": "instruction"}).warnings == ()


@pytest.mark.parametrize(
    ("system", "is_prompt"), [("You are a careful assistant.", True), ("gpt 4 turbo", False)]
)
def test_a_system_column_of_sentences_is_the_system_prompt(system, is_prompt, read):
    prompts = read(pairs(choice=["a", "b"], system=[system])).judgments["prompt"]
    assert prompts.str.contains(system).all() == is_prompt
