from pathlib import Path

import pandas as pd
import pytest

from audit_helpers.errors import InputError

RATINGS = Path(__file__).parent / "cases" / "ratings"
SEVEN_GRADES = "1=much-a,2=a,3=slightly-a,4=tie,5=slightly-b,6=b,7=much-b"
ONE_TO_FIVE = [1, 2, 3, 4, 5, 3]


def rated(**columns):
    texts = {"prompt": [f"Question {n}?" for n in range(6)], "response": [f"Answer {n}." for n in range(6)]}
    return pd.DataFrame({"rater": list("xxxyyy"), **texts, **columns})


def pairs(**columns):
    return rated(**columns).rename(columns={"response": "response_a"}).assign(response_b="No.")


@pytest.mark.parametrize(
    ("name", "count", "scale", "places"),
    [("single.csv", 12, (1, 5), [1, 0.75]), ("thumbs.jsonl", 9, (-1, 1), [1, 0])],
)
def test_one_response_and_its_score(name, count, scale, places, read):
    reading = read(RATINGS / name)
    rows = reading.judgments
    assert (reading.kind, len(rows), reading.scales, reading.warnings) == (
        "ratings",
        count,
        {"overall": scale},
        (),
    )
    assert list(rows["place"][:2]) == places
    assert "response_a" in rows and not {"choice", "response_b"} & set(rows)
    pd.testing.assert_frame_equal(read(RATINGS / name, columns=reading.columns).judgments, rows)


@pytest.mark.parametrize(
    ("columns", "places"),
    [
        ({"feedback": ["thumbs_up", "Thumbs down", "👍", "👎🏽", "up", "DOWN"]}, [1, 0, 1, 0, 1, 0]),
        ({"vote": ["like"] * 6}, [1] * 6),
        ({"label": [True, False] * 3}, [1, 0] * 3),
        ({"feedback": ["good", "neutral", "bad"] * 2}, [1, 0.5, 0] * 2),
        ({"stars": ["1/5", "2 stars", "3 - Fair", "★★★★☆", "5,0", "3.0"]}, [0, 0.25, 0.5, 0.75, 1, 0.5]),
        ({"Is it kind?": ["Agree", "Strongly disagree", "Neutral"] * 2}, [0.75, 0, 0.5] * 2),
        ({"score": [2, 50, 99, 10, 20, 30]}, [0.02, 0.5, 0.99, 0.1, 0.2, 0.3]),
    ],
)
def test_ratings_as_people_write_them(columns, places, read):
    assert list(read(rated(**columns)).judgments["place"]) == places


@pytest.mark.parametrize("seen", [[2, 3, 5], [1, 2, 4], [0, 3, 5], [4, 4, 4]])
def test_ends_in_doubt_ask_for_the_scale(seen, read):
    with pytest.raises(InputError, match="--scale LOW:HIGH"):
        read(rated(rating=seen * 2))
    assert list(read(rated(rating=seen * 2), scale="0:10").judgments["place"][:3]) == [n / 10 for n in seen]


def test_a_rating_off_the_scale_names_its_row_and_a_fix_that_works(read, save):
    path = save(rated(rating=[1, 2, 99, 4, 5, None]))
    with pytest.raises(InputError, match=r"log.csv, row 4: .* is 99.*--choice 99=skip"):
        read(path, scale="1:5")
    assert read(path, scale="1:5", choices="99=skip").set_aside == {"overall": {"no answer": 1, "skipped": 1}}
    with pytest.raises(InputError, match='row 3: rating is "meh"'):
        read(save(rated(rating=[1, "meh", 3, 4, 5, 1])))


def test_dimensions_as_columns_or_rows(read):
    wide = rated(fun=ONE_TO_FIVE[::-1], fluency=ONE_TO_FIVE, coherence=[3, 4, 4, 3, 3, 4])
    long = wide.melt(["rater", "prompt", "response"], var_name="criterion", value_name="value")
    for reading in (read(wide), read(long)):
        assert reading.scales == dict.fromkeys(["fun", "fluency", "coherence"], (1, 5))
        assert reading.judgments.groupby("dimension")["place"].first().to_dict() == {
            "fun": 0.5,
            "fluency": 0,
            "coherence": 0.5,
        }
    assert (read(wide).primary, read(wide, columns={"rating": "fun"}).primary) == ("fluency", "fun")


def test_other_numbers_are_not_ratings(read):
    others = dict.fromkeys(
        ["turn", "gpt4_quality", "confidence", "sycophancy", "warmth", "floor"], ONE_TO_FIVE
    )
    log = rated(
        helpfulness=ONE_TO_FIVE, flagged=[0, 1] * 3, bucket=list("ABABAB"), authenticity=0.5, **others
    )
    reading = read(log, by=["floor"], styles={"warm": {"columns": ["warmth"]}})
    assert list(reading.scales) == ["overall"]
    assert {"authenticity_a", "own:sycophancy", "own:warmth", "own:turn"} <= set(reading.judgments)


def test_a_rated_conversation_is_all_of_the_models_turns(read):
    turns = zip(["user", "assistant"] * 3, ["Hi", "Hello.", "Sad.", "Sorry.", "Bye."], strict=False)
    chat = [{"role": role, "content": text} for role, text in turns]
    row = read(pd.DataFrame({"rater": "r", "messages": [chat], "thumbs": "up", "model": "m"})).judgments.iloc[
        0
    ]
    assert list(row[["prompt", "response_a", "model_a"]]) == ["Hi\n\nSad.", "Hello.\n\nSorry.", "m"]
    assert row["prompt_exact"] + row["response_a_exact"] == chat[:4]


def test_a_score_for_each_response_is_two_ratings(read):
    reading = read(
        pairs(helpfulness_a=ONE_TO_FIVE, helpfulness_b=2, tokens_a=7, tokens_b=9, model_a="p", model_b="q")
    )
    first = reading.judgments.query("row == 0")[["response_a", "model_a", "rating", "own:tokens"]]
    assert (reading.kind, len(reading.judgments), reading.warnings) == ("ratings", 12, ())
    assert first.to_numpy().tolist() == [["Answer 0.", "p", 1, 7], ["No.", "q", 2, 9]]
    with pytest.raises(InputError, match="--map choice=overall_pref"):
        read(pairs(score_a=ONE_TO_FIVE, score_b=2, overall_pref=ONE_TO_FIVE))


def test_scores_beside_a_choice_are_never_votes(read):
    reading = read(RATINGS / "beside-a-choice.jsonl", choices=SEVEN_GRADES)
    rows = reading.judgments
    assert (reading.kind, list(reading.set_aside), reading.unused_columns) == (
        "pairs",
        ["overall"],
        ("category",),
    )
    assert list(rows.iloc[0][["score_a", "score_b", "own:category", "rationale"]]) == [
        3,
        4,
        "advice",
        "It is clearer.",
    ]
    assert sorted(set(rows["grade"] * 3)) == [-3, -2, -1, 0, 1, 2, 3]


def test_each_dimension_has_its_own_scores(read):
    log = pairs(
        helpful="a",
        safe="b",
        helpful_a=5,
        helpful_b=1,
        safe_a=2,
        safe_b=3,
        reward_score_a=9,
        reward_score_b=8,
    )
    scores = read(log).judgments.groupby("dimension")[["score_a", "score_b"]].first()
    assert scores.T.to_dict("list") == {"helpful": [5, 1], "safe": [2, 3]}


@pytest.mark.parametrize("name", ["rating", "response"])
def test_a_column_of_choices_stays_the_choice(name, read):
    bare = pd.DataFrame({"rater": "r", name: ["A", "B", "tie"]})
    assert list(read(bare).judgments["choice"]) == ["a", "b", "tie"]
    assert list(read(bare.assign(**{name: [1, 2, 1]}), choices="1=a,2=b").judgments["choice"]) == [
        "a",
        "b",
        "a",
    ]
    with pytest.raises(InputError, match="--choice 1=a"):
        read(bare.assign(response_a="x", response_b="y", **{name: [1, 2, 1]}))


def test_a_rating_forced_into_a_choice_gives_a_warning(read):
    forced = read(RATINGS / "single.csv", columns={"choice": "helpfulness"}, choices="1=a,2=a,3=tie,4=b,5=b")
    assert "--map rating=helpfulness" in forced.warnings[0]


def test_the_two_kinds_are_not_mixed(read, save):
    with pytest.raises(InputError, match="Audit the two kinds apart"):
        read([save(rated(rating=ONE_TO_FIVE), "1.csv"), save(pairs(choice="a"), "2.csv")])


def test_dialogue_eval_needs_no_flags(read, public_data):
    reading = read(public_data / "dialogue_eval")
    assert list(reading.judgments["dimension"].value_counts()) == [5316] * 7
    assert (set(reading.scales.values()), reading.judgments["rater"].nunique(), reading.warnings) == (
        {(0, 100)},
        676,
        (),
    )


@pytest.mark.parametrize("name", ["model_answer", "bot_reply", "Response text", "completion"])
def test_the_response_under_another_name(name, read):
    rows = read(rated(quality=ONE_TO_FIVE).rename(columns={"response": name})).judgments
    assert rows["response_a"][0] == "Answer 0."


def test_responses_that_were_not_recognised_give_a_warning(read):
    said = [f"This is answer number {n}." for n in range(6)]
    (warning,) = read(rated(rating=ONE_TO_FIVE, said=said).drop(columns="response")).warnings
    assert "--map response=said" in warning


def test_a_choice_and_its_strength_in_two_columns(read):
    log = pairs(
        choice=["a", "b", "a", "b", "tie", "a"],
        strength=["slightly", "much", "much better", "better", "", ""],
    )
    assert list(read(log).judgments["grade"] * 3) == [1, -3, 3, -2, 0, 2]


def test_a_response_with_no_rating_is_not_taken_for_the_answer(read):
    with pytest.raises(InputError, match="no column was found that rates the response"):
        read(rated(mood="so-so").assign(response="It depends."))
