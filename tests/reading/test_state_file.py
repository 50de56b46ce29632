import numpy as np
import pandas as pd
import pytest

from audit_helpers import InputError


def at(clock, day=14):
    return f"2025-03-{day}T{clock}:00Z"


def work(raters, *times, **columns):
    rows = [
        {"rater": f"r{r}", "time": time, "item": i} for r in range(raters) for i, time in enumerate(times)
    ]
    return pd.DataFrame(rows).assign(**{"choice": "a", "team": "Blue", "duration": 60} | columns)


@pytest.fixture
def joined(read, save):
    return lambda log, state, **options: read(log, state=save(pd.DataFrame(state), "state.csv"), **options)


def test_only_what_was_recorded_before_a_judgment_began_is_used(joined):
    state = {
        "Worker": "R0",
        "time": [at("09:00"), at("10:00"), at("11:00")],
        "stress": [1, 2, 3],
        "kss": [5, None, 7],
    }
    reading = joined(work(1, at("08:00"), at("10:01"), at("11:00")), state)
    np.testing.assert_equal(reading.judgments["stress"].to_numpy(), [np.nan, 2, 2])
    np.testing.assert_equal(reading.judgments["fatigue"].to_numpy(), [np.nan, 5, 5])
    assert "stress_group" not in reading.judgments
    assert reading.sources[-1].name == "state.csv"


def test_assignments_accepted_in_a_batch_begin_after_the_previous_one(joined):
    log = work(1, at("09:05"), at("11:00"), at("11:05"), duration=[300, 7200, 7500])
    state = {"rater": "r0", "time": [at("08:00"), at("10:00")], "stress": [1, 2]}
    assert list(joined(log, state).judgments["stress"]) == [1, 1, 2]


def test_a_score_for_a_day_or_session_and_a_mapped_measure(joined):
    log = work(1, at("09:00"), at("09:00", 15), session=["s1", "s2"])
    by_day = {"rater": "r0", "date": ["2025-03-15", "2025-03-14"], "queue": [2, 1]}
    assert list(joined(log, by_day, columns={"workload": "queue"}).judgments["workload"]) == [1, 2]
    by_session = {"rater": "r0", "session": ["s2", "s1"], "deadline": ["yes", "no"]}
    assert list(joined(log.drop(columns="time"), by_session).judgments["deadline"]) == [0, 1]


def test_a_roster_gives_each_rater_a_zone(joined):
    roster = {"rater": ["r0", "r1"], "timezone": ["Africa/Nairobi", "Asia/Manila"]}
    assert list(joined(work(2, at("09:00"), at("09:05")), roster).judgments["utc_offset"]) == [
        180,
        180,
        480,
        480,
    ]


def test_the_survey_template_joins_by_team_and_shift(read, examples):
    log = work(5, at("13:00"), at("17:00"), at("21:00"))
    rows = read(log, state=examples / "survey-template.csv").judgments
    np.testing.assert_equal(rows["fatigue"][:3].to_numpy(), [4, 5, np.nan])
    assert rows.groupby("fatigue_group").size().to_dict() == {"": 5, "blue shift 0": 5, "blue shift 1": 5}


@pytest.mark.parametrize(("raters", "answers"), [(4, 5), (5, 4)])
def test_nothing_comes_from_a_group_under_five(raters, answers, joined):
    log = pd.concat([work(5, at("09:00")), work(raters, at("09:00", 15))])

    def with_small_group(value):
        dates = ["2025-03-14"] * 5 + ["2025-03-15"] * answers
        return joined(log, {"team": "blue", "date": dates, "stress": [2] * 5 + [value] * answers})

    reading = with_small_group(9)
    assert list(reading.judgments["stress"].dropna()) == [2] * 5
    assert "withheld for 1 team shift" in reading.notes[0]
    pd.testing.assert_frame_equal(reading.judgments, with_small_group(1).judgments)


def test_team_means_need_five_respondents(joined):
    state = {"team": "blue", "date": ["2025-03-14", "2025-03-15"], "stress": [2, 3], "respondents": [5, 4]}
    assert set(joined(work(5, at("09:00"), at("09:00", 15)), state).judgments["stress"].dropna()) == {2}


def test_a_workload_from_one_answer_is_withheld(read, joined, cases):
    reading = read(cases / "privacy/five-raters.csv", state=cases / "privacy/one-answer-survey.csv")
    assert "workload" not in reading.judgments
    assert "Workload is withheld" in reading.notes[0]
    one_of_five = {"team": "blue", "date": "2025-03-14", "kss": [3] * 5, "nasa_tlx": [88, *[None] * 4]}
    assert {"fatigue", "workload"} & set(
        joined(work(5, at("09:00"), at("10:00")), one_of_five).judgments
    ) == {"fatigue"}


def test_a_named_night_shift_keeps_its_date_past_midnight(joined):
    log = work(5, at("23:00"), at("01:00", 15), at("23:00", 15), shift="Night")
    state = {"team": "blue", "shift": "night", "date": ["2025-03-14", "2025-03-15"] * 5, "stress": [1, 2] * 5}
    assert list(joined(log, state).judgments["stress"][:3]) == [1, 1, 2]


def test_timed_anonymous_answers_count_once_the_round_is_in(joined):
    state = {"team": "blue", "time": [at(f"10:0{m}") for m in range(5)], "stress": range(5)}
    stress = joined(work(5, at("10:03"), at("10:30")), state).judgments["stress"]
    np.testing.assert_equal(stress[:2].to_numpy(), [np.nan, 2])


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"rater": ["other"], "stress": 1}, "none of its raters"),
        ({"rater": ["r0"], "mood": 1}, "--map stress=COLUMN"),
        ({"rater": ["r0"], "team": "blue", "time": at("09:00"), "mood": 1}, "--map stress=COLUMN"),
        ({"rater": ["r0"], "time": "", "when": "x", "stress": "much"}, 'row 2: stress is "much"'),
        ({"rater": "r0", "time": [at("09:00"), ""], "stress": 1}, "row 3: .*cannot be placed"),
        ({"team": "blue", "shift": ["day", "night"], "stress": 1}, "shift_start"),
        ({"rater": ["r0"], "time": "2025-03-14 09:00", "stress": 1}, "--timezone"),
    ],
)
def test_a_state_file_that_cannot_be_joined_says_why(state, message, joined):
    with pytest.raises(InputError, match=f"state.csv.*{message}"):
        joined(work(1, "2025-03-14T12:00+03:00", "2025-03-14T12:05+03:00"), state)
