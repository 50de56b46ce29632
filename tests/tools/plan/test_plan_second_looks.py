"""Second looks at a log with one rater a pair."""

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main
from audit_helpers.tools.plan.second_looks import schedule_second_looks, with_second_looks


@pytest.fixture(scope="module")
def delivery():
    judgments = ah.simulate("single", raters=12, judgments=2_400).judgments.drop(columns="workload")
    team = judgments["rater"].str[-1].astype(int) % 2
    return judgments.assign(task_id=[f"t-{number}" for number in judgments.index], team=team)


@pytest.fixture(scope="module")
def plan(delivery):
    return ah.plan.make_plan(ah.plan.Request(shift=12, second_looks="15%"), ah.load(delivery), effort=0.1)


def test_each_goes_to_a_teammate_at_the_other_end_of_a_session_under_the_users_ids(delivery, plan, tmp_path):
    ah.plan.write_handouts(plan, tmp_path)
    looks = pd.read_json(tmp_path / "second_looks.jsonl", lines=True)
    assert pd.read_csv(tmp_path / "second_looks.csv")["task_id"].tolist() == looks["task_id"].tolist()
    first = delivery.join(plan.log.table()["minutes"]).iloc[looks["row"]].reset_index()
    assert len(looks) == 360 and looks["task_id"].is_unique and "choice" not in looks
    assert (
        looks[["task_id", "response_a"]].to_numpy().tolist()
        == first[["task_id", "response_a"]].to_numpy().tolist()
    )
    assert (looks["rater"] != first["rater"]).all()
    assert (looks["rater"].map(delivery.groupby("rater")["team"].first()) == first["team"]).all()
    assert not looks.duplicated(["rater", "session", "position"]).any()
    later = (looks["minutes"] - first["minutes"]).groupby(looks["when"])
    assert later.size().tolist() == [180, 180]
    assert later.mean()["fresh"] < -45 and later.mean()["late"] > 45


def test_the_choice_of_pairs_ignores_the_answers(delivery, plan):
    answered_otherwise = ah.load(delivery.assign(choice=np.roll(delivery["choice"], 1)))
    schedule = schedule_second_looks(answered_otherwise, 360, np.random.default_rng([0, 0]))
    pd.testing.assert_frame_equal(schedule, plan.schedule)


def test_it_says_what_the_looks_buy_and_registers_only_what_they_can_test(plan):
    assert plan.power_without == 0 < plan.power
    assert plan.power_by_size()["second_looks"].tolist() == [0, 180, 360, 720]
    assert not {"P3", "P4"} & set(plan.describe().secondary)
    assert not plan.settings.random_order


def test_a_log_with_an_order_but_no_clock_gets_positions(delivery):
    session = delivery["time"].dt.day
    unclocked = delivery.drop(columns=["time", "duration"]).assign(session=session, order=delivery.index)
    log, rng = ah.load(unclocked), np.random.default_rng(0)
    schedule = schedule_second_looks(log, 200, rng)
    coming = with_second_looks(log, schedule, rng).tested.iloc[len(delivery) :]
    assert coming["position"].tolist() == schedule["position"].tolist()


@pytest.mark.parametrize(("budget", "count"), [("10%", 240), (" 2.5 % ", 60), (0.25, 600), ("300", 300)])
def test_a_budget_is_a_share_or_a_count(budget, count):
    assert ah.plan.Request(second_looks=budget).count_second_looks(2_400) == count


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--second-looks", "10"], "such as 10%"),
        (["--second-looks", "lots"], "such as 10%"),
        (["--second-looks", "10%"], "Give their log"),
        (["--second-looks", "10%", "--raters", "20"], "--raters shapes a new study"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(flags, message, tmp_path, capsys):
    assert main(["plan", *flags, "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
