"""What a delivery holds beside people's plain choices: judges, rankings, pre-labels, reviews and rationales."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main


@pytest.fixture(scope="module")
def people():
    table = ah.simulate("shift", seed=3, raters=10, judgments=1200, shuffled_sides=True).judgments
    return table.drop(columns="simulated").reset_index(drop=True)


def level(log, measure):
    effect = ah.estimate_shift(log, measure).effects[measure]
    return effect.level, effect.level + effect.estimate


def test_a_judge_changes_nothing_that_is_found_in_people(people):
    extra = people.head(40).assign(prompt="Only the judge saw this.")
    judge = pd.concat([people.head(500), extra]).assign(rater="a-grader", choice="a")
    alone, both = ah.load(people), ah.load(pd.concat([judge, people], ignore_index=True), machine="a-*")
    assert both.describe() | {"set_aside": {}} == alone.describe() | {"set_aside": {}}
    assert "a-grader" not in both.rater_ids
    pd.testing.assert_frame_equal(ah.find_changes(both, by=[]).table(), ah.find_changes(alone, by=[]).table())

    judges = both.judges
    assert set(judges["judge"]) == {"a-grader"}
    assert "session" not in judges
    shared = judges.merge(both.judgments, on="item")
    assert shared["item"].nunique() == both.judgments.head(500)["item"].nunique()
    assert shared["length_first_x"].equals(shared["length_first_y"])
    assert alone.judges.empty


def test_a_judge_that_answered_under_a_persons_id_does_not_name_them(people):
    log = ah.load(people.assign(machine=people.index % 10 == 0))
    assert len(log.judges) == 120
    assert not set(log.judges["judge"]) & set(people["rater"])


def test_prelabels_and_reviews_follow_their_response_whichever_side_it_was_on(people):
    other = people["choice"].map({"a": "b", "b": "a", "tie": "a"})
    review = people["choice"].mask(people.index % 8 == 0, other).where(people.index % 2 == 0)
    log = ah.load(people.assign(prelabel=people["choice"].mask(people.index % 5 == 0, other), review=review))
    rows, table = log.judgments, log.table()
    assert (rows["prelabel"] == rows["first"]).mean() == pytest.approx(0.8)
    assert table["review"].fillna("").tolist() == review.loc[table["row"]].fillna("").tolist()
    assert np.mean(level(log, "prelabel")) == pytest.approx(80, abs=3)
    assert np.mean(level(log, "overturned")) == pytest.approx(25, abs=4)


def test_a_ratings_prelabel_is_on_its_scale():
    table = ah.simulate("clean", seed=1, raters=8, judgments=400, kind="ratings").judgments
    log = ah.load(table.assign(prelabel=4), scale="1:5")
    assert set(log.judgments["prelabel"]) == {0.75}
    assert set(log.table()["prelabel"]) == {4}
    assert ah.load(table.assign(prelabel=4, rater="grader"), machine="grader").table().empty


def test_a_ranking_is_one_piece_of_work():
    start, ranks = pd.Timestamp("2025-03-03 09:00", tz="UTC"), itertools.cycle(["B>A>C", "C>B>A", "A>C>B"])
    rows = [
        {"rater": f"r{rater}", "time": start + pd.Timedelta(minutes=2 * n, hours=rater), "prompt": f"Q{n}?"}
        | {f"response_{side}": f"Answer {side} to {n}." for side in "abc"}
        | {"ranking": next(ranks), "rationale": "Clearer." if n > 5 else f"Reason {n}"}
        for rater in range(3)
        for n in range(10)
    ]
    table = ah.load(pd.DataFrame(rows)).table()
    assert table.groupby("answer").size().tolist() == [3] * 30
    one = table[table["rater"] == 0].groupby("answer").first().sort_values("time")
    assert one["position"].tolist() == list(range(10))
    assert one["minutes"].tolist() == list(range(0, 20, 2))
    assert one["copied"].tolist() == [0] * 7 + [1] * 3


def test_copying_counts_other_items_only_whatever_the_case_or_punctuation():
    rationales = ["Clear and kind.", "clear and kind", "Shorter.", "", "CLEAR, and kind!", "Shorter"]
    rows = pd.DataFrame({"rater": "r", "order": range(6), "item": list("uuvwxy"), "choice": "a"})
    copied = ah.load(rows.assign(rationale=rationales)).table()["copied"]
    assert copied.fillna(-1).tolist() == [0, 0, 0, -1, 1, 1]


def test_a_stock_of_phrases_that_runs_out_is_not_taken_for_copying():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        [(f"r{rater}", n, f"i{item}") for rater in range(40) for n, item in enumerate(rng.permutation(40))],
        columns=["rater", "order", "item"],
    ).assign(choice=rng.choice(["a", "b"], 1600))
    stock = rows.assign(rationale=[f"Phrase {n}" for n in rng.integers(30, size=1600)])
    fresh, late = level(ah.load(stock), "copied")
    assert late - fresh == pytest.approx(0, abs=6)
    own = pd.Series([f"Reason {n}" for n in range(1600)]).mask(
        rng.random(1600) < rows["order"] / 50, "Better."
    )
    fresh, late = level(ah.load(rows.assign(rationale=own)), "copied")
    assert late - fresh > 40


def test_no_style_can_take_a_measures_name(people):
    from audit_helpers.log.measures import MEASURES

    for name in MEASURES:
        with pytest.raises(ah.InputError, match="name of a measure"):
            ah.load(people.head(5), styles={name: ["sorry"]})


def account(people, count, apart, duration):
    people = people[["rater", "time", "duration", "choice"]].assign(item=people.index % 400)
    start = pd.to_datetime(people["time"]).min()
    rows = people.sample(count, replace=True, random_state=0).assign(rater="acct 7", duration=duration)
    times = start + pd.to_timedelta(np.arange(count) * apart, unit="s")
    return pd.concat([people.assign(time=pd.to_datetime(people["time"])), rows.assign(time=times)])


@pytest.mark.parametrize(
    ("count", "apart", "duration", "evidence"),
    [
        (150, 60, 0.4, "150 answers in 0.4 seconds each"),
        (900, 1.5, np.nan, "900 answers in a row, 1.5 seconds apart"),
        (400, 120, 30, "13 hours without ten minutes off"),
        (200, 1200, 30, "66 hours without three hours off"),
    ],
)
def test_an_account_that_no_person_could_be_is_asked_about(people, count, apart, duration, evidence):
    table = account(people, count, apart, duration)
    with pytest.raises(ah.InputError, match=f"{evidence}.*--machine 'acct 7'.*--machine none"):
        ah.load(table)
    assert len(ah.load(table, machine="acct 7").judges) == count
    assert len(ah.load(table, machine="none").rater_ids) == 11


@pytest.mark.parametrize("name", ["gpt-4o", "Claude 3", "meta/llama3"])
def test_a_rater_named_like_a_model_is_asked_about(people, name):
    table = account(people, 50, 60, 30).replace({"rater": {"acct 7": name}})
    for others in ((), ("another-*",)):
        with pytest.raises(ah.InputError, match=f'"{name}" is named like a model.*--machine none'):
            ah.load(table, machine=others)
    assert len(ah.load(table, machine=name).judges) == 50
    assert len(ah.load(table, machine="none").rater_ids) == 11
    assert len(ah.load(table.replace({"rater": {name: "Claude Roy"}})).rater_ids) == 11


def test_the_monitor_does_not_take_a_model_for_a_person(people, tmp_path, capsys):
    account(people, 50, 60, 30).replace({"rater": {"acct 7": "gpt-4o"}}).to_csv(
        tmp_path / "week.csv", index=False
    )
    assert main(["monitor", str(tmp_path / "week.csv"), "--history", str(tmp_path / "history")]) == 2
    assert "--machine gpt-4o" in capsys.readouterr().err


def test_uploads_dates_and_a_careless_person_are_not_asked_about(people):
    uploaded = account(people, 900, 0.2, 40)
    dated = uploaded.assign(time=uploaded["time"].dt.floor("D"), order=range(len(uploaded)), duration=np.nan)
    for table in (uploaded, dated, account(people, 150, 2, 2)):
        assert ah.load(table).judges.empty


def test_a_log_of_one_judge_has_no_prediction_to_test(people):
    found = ah.audit(ah.load(people.head(60).assign(rater="grader"), machine="grader")).to_dict()
    assert (found["data"]["judgments"], found["data"]["raters"]) == (0, 0)
    for prediction in found["predictions"].values():
        assert prediction["verdict"] == "not_testable"
    assert "model" in found["predictions"]["P1"]["summary"]


def test_check_offers_both_readings_of_such_an_account(people, tmp_path, capsys):
    account(people, 150, 60, 0.4).to_csv(tmp_path / "batch.csv", index=False)
    assert main(["check", str(tmp_path / "batch.csv"), "--json"]) == 2
    readings = json.loads(capsys.readouterr().out)["readings"]
    assert [(each["flags"], each["raters"]) for each in readings] == [
        (["--machine", "acct 7"], 10),
        (["--machine", "none"], 11),
    ]
