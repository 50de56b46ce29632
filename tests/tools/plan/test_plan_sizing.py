import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers import InputError, load, simulate

Request, make_plan = ah.plan.Request, ah.plan.make_plan


def cautions(plan):
    return plan.describe().cautions


def schedule_table(plan):
    return plan.work().tables["schedule.csv"]


def planned(log=None, pairs=None, style="authenticity", **asked):
    return make_plan(Request(**asked), log, pairs=pairs, style=style, smallest_effect=3, effort=0.15)


def team_of(judgments):
    return make_plan(Request(sentinels="5%"), judgments).team


def test_a_plan_reaches_its_power_and_a_smaller_shift_costs_more():
    large, small = planned(shift=12), planned(shift=8)
    assert 0.79 < large.power < 0.86 and 0.79 < small.power < 0.86
    assert 1.5 < small.shape.judgments / large.shape.judgments < 3.2
    assert not cautions(small)


def test_a_budget_is_kept_and_its_shortfall_is_said():
    plan = planned(shift=5, budget=1_500, style="length")
    assert 1_300 < plan.shape.judgments <= 1_500
    assert plan.power < 0.4 and plan.shift_found > 9
    assert "falls short" in cautions(plan)[0]


def test_a_given_team_gets_more_sessions():
    plan = planned(shift=10, raters=10)
    assert plan.shape.raters == 10 and plan.shape.sessions > 4 and plan.power > 0.79


def test_raters_who_agree_little_get_more_overlap():
    choices = np.random.default_rng(0).choice(["a", "b"], 1_000)
    at_random = pd.DataFrame(
        {"rater": np.arange(1_000) % 10, "item": np.arange(1_000) // 10, "choice": choices}
    )
    assert planned(at_random, shift=12, budget=4_000).shape.overlap > 8


def test_few_pairs_shorten_the_sessions_and_say_so(tmp_path, written_pairs):
    written_pairs.head(100).to_csv(tmp_path / "few.csv", index=False)
    plan = planned(pairs=tmp_path / "few.csv", shift=12)
    assert plan.shape.pairs <= 100 and plan.chosen.is_unique
    assert any("sessions of only" in line for line in cautions(plan))


def test_a_past_log_gives_noise_and_pace():
    judgments = simulate("clean", judgments=1_800, raters=10, tie_rate=0.3).judgments
    team = team_of(judgments)
    assert team.ties == pytest.approx((judgments["choice"] == "tie").mean(), abs=0.005)
    assert team.seconds == pytest.approx(judgments["duration"].mean(), rel=0.05)
    decided = judgments[judgments["choice"] != "tie"]
    both = decided.merge(decided, on=["prompt", "response_a", "response_b"]).query("rater_x != rater_y")
    assert team.agreement == pytest.approx((both["choice_x"] == both["choice_y"]).mean(), abs=0.02)


def test_what_a_log_cannot_show_stays_an_assumption():
    log = pd.DataFrame({"rater": range(300), "choice": ["a", "b", "tie"] * 100})
    sources = [source for *_, source in planned(log, shift=12, budget=400).describe().assumed]
    assert sources == ["the log", *["assumed"] * 5]


def test_the_threshold_is_below_the_shift():
    assert [Request(shift=shift).threshold(None, 3.0) for shift in (3, 10)] == [1.5, 3.0]
    with pytest.raises(InputError, match="half the time"):
        Request(shift=3).threshold(3.0, 3.0)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"shift": float("nan")}, "--shift is nan"),
        ({"shift": 5, "power": 80}, "such as 0.8"),
        ({"shift": 5, "raters": 12, "overlap": 20}, "Lower --overlap"),
        ({"shift": 5, "budget": 50}, "smallest study"),
        ({"shift": 3.1, "power": 0.99}, "Give a larger --shift"),
    ],
)
def test_impossible_requests_are_refused(asked, message):
    with pytest.raises(InputError, match=message):
        planned(**asked)


def test_unusable_pairs_are_counted(tmp_path, written_pairs):
    good = written_pairs.head(80)
    turned = good.head(3).rename(columns={"response_a": "response_b", "response_b": "response_a"})
    bad = [
        turned,
        good.head(2).assign(response_a=""),
        good.head(1).assign(response_a="Yes.", response_b="Yes."),
    ]
    table = pd.concat([good, *bad]).rename(columns={"response_a": "chosen", "response_b": "rejected"})
    table.to_json(tmp_path / "pairs.jsonl", orient="records", lines=True)
    pairs = planned(pairs=tmp_path / "pairs.jsonl", shift=12, budget=400).pairs
    assert pairs.set_aside == {"a duplicate": 3, "an empty response": 2, "identical responses": 1}
    assert pairs.texts.to_numpy().tolist() == good.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompt,response\nHi,Hello\n", "needs the columns response_a"),
        ("prompt,response_a,response_b\n", "no pairs"),
        ("prompt,response_a,response_b\nHi,,\n", "no row holds"),
        ("prompt,response_a,response_b\nWhat is 2+2?,It is 4.,Four.\n", "only 0 of its 1"),
    ],
)
def test_a_bad_file_of_pairs_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        planned(pairs=tmp_path / "bad.csv")


@pytest.mark.parametrize(
    ("given", "choices", "offered"),
    [
        (["a", "b"], {}, ["A", "B"]),
        (
            ["a is much better", "a is slightly better", "tie", "b is much better"],
            {},
            ["A is better", "A is slightly better", "Tie", "B is slightly better", "B is better"],
        ),
        (
            ["1", "2", "3", "4"],
            {"4": "b", "3": "slightly-b", "2": "slightly-a", "1": "a"},
            ["1", "2", "3", "4"],
        ),
    ],
)
def test_a_plan_offers_the_scale_of_the_past_log(given, choices, offered):
    log = load(pd.DataFrame({"rater": range(len(given)), "choice": given}), choices=choices)
    assert list(make_plan(Request(sentinels="50%"), log).team.answers) == offered


def test_a_schedule_keeps_the_users_ids(tmp_path, written_pairs):
    written_pairs.assign(task_id=[f"t-{row}" for row in written_pairs.index]).to_csv(
        tmp_path / "ids.csv", index=False
    )
    schedule = schedule_table(planned(pairs=tmp_path / "ids.csv", shift=12, budget=400))
    rows = schedule["item"].str.removeprefix("t-").astype(int)
    assert schedule["prompt"].tolist() == written_pairs.loc[rows, "prompt"].tolist()


def test_a_style_read_from_columns_follows_the_sides_of_a_schedule(tmp_path, written_pairs):
    scores = {"left": written_pairs["response_a"].str.len(), "right": written_pairs["response_b"].str.len()}
    written_pairs.assign(**scores).to_csv(tmp_path / "scored.csv", index=False)
    styles = {"bulk": {"columns": ["left", "right"]}}
    request = Request(shift=12, budget=400)
    plan = make_plan(request, pairs=tmp_path / "scored.csv", effort=0.05, style="bulk", styles=styles)
    schedule = schedule_table(plan)
    assert plan.settings.styles["bulk"]["columns"] == ["bulk_a", "bulk_b"]
    assert schedule["bulk_a"].tolist() == schedule["response_a"].str.len().tolist()
