import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah


def worked(minutes, **columns):
    time = pd.Timestamp("2026-01-05 09:00") + pd.to_timedelta(minutes, unit="min")
    return ah.load(
        pd.DataFrame({"rater": "r", "choice": "a", "time": time, "item": range(len(minutes)), **columns})
    ).judgments


def test_a_gap_over_thirty_minutes_starts_a_session():
    judgments = worked([0, 2, 32, 63, 65])
    assert list(judgments["session"]) == [0, 0, 0, 1, 1]
    assert list(judgments["position"]) == [0, 1, 2, 0, 1]
    assert list(judgments["career"]) == [0, 1, 2, 3, 4]
    assert list(judgments["earlier_work"]) == [0, 0, 0, 3, 3]


def test_a_judgments_own_duration_is_no_part_of_its_state():
    quick, slow = worked([1, 2, 3], duration=[60, 60, 60]), worked([1, 2, 22], duration=[60, 60, 1200])
    assert list(quick["minutes"]) == list(slow["minutes"]) == [0, 1, 2]


def test_work_accepted_in_a_batch_begins_when_the_previous_one_ends():
    assert list(worked([1, 2, 3], duration=[60, 120, 180])["minutes"]) == [0, 1, 2]


def test_a_page_shares_one_state():
    judgments = worked([5, 5, 10, 10, 15, 15])
    assert list(judgments["position"]) == [0, 0, 2, 2, 4, 4]
    assert list(judgments["minutes"]) == [0, 0, 5, 5, 10, 10]


def test_a_declared_order_outranks_the_time_of_a_changed_answer():
    assert list(worked([1, 4, 2, 3], order=[0, 1, 2, 3])["position"]) == [0, 1, 2, 3]


def test_a_night_shift_is_one_day():
    judgments = worked(np.arange(13 * 60, 18 * 60, 10))
    assert judgments["day"].nunique() == 1
    assert judgments["hour"].is_monotonic_increasing


def test_an_order_that_restarts_with_each_session():
    table = pd.DataFrame(
        {
            "rater": "r",
            "choice": "a",
            "item": range(4),
            "session": ["s10", "s10", "s2", "s2"],
            "order": [1, 2, 1, 2],
        }
    )
    judgments = ah.load(table).judgments
    assert list(judgments["position"]) == [0, 1, 0, 1]
    assert list(judgments["career"]) == [2, 3, 0, 1]


def test_file_order_is_not_work_order():
    assert ah.load(pd.DataFrame({"rater": ["x", "x"], "choice": ["a", "b"]})).session_state is None


@pytest.mark.parametrize(
    ("name", "values"), [("response", ["one", "two"]), ("model", ["m", "n"]), ("authenticity", [0.1, 0.9])]
)
def test_an_item_is_one_item_either_way_round(name, values):
    table = pd.DataFrame(
        {
            "rater": ["x", "y"],
            "item": "i",
            "choice": ["a", "b"],
            f"{name}_a": values,
            f"{name}_b": values[::-1],
        }
    )
    judgments = ah.load(table).judgments
    assert judgments["item"].nunique() == judgments["first"].nunique() == 1
    assert sorted(judgments["side"]) == [-1, 1]


def test_an_id_that_covers_different_pairs_is_split():
    table = pd.DataFrame(
        {"rater": "x", "item": "i", "choice": "a", "response_a": ["one", "two"], "response_b": "three"}
    )
    assert ah.load(table).describe()["items"] == 2


def test_identical_and_empty_responses_and_second_looks_are_counted():
    table = pd.DataFrame(
        {
            "rater": "x",
            "order": range(4),
            "choice": "a",
            "response_a": ["same", "", "p", "q"],
            "response_b": ["same", "r", "q", "p"],
        }
    )
    log = ah.load(table)
    data = log.describe()
    assert (data["judgments"], len(log.tested), data["second_looks"]) == (4, 2, 1)
    assert data["left_out_of_tests"] == {"an empty response": 1, "identical responses": 1}


def test_named_sessions_are_kept_until_a_name_comes_round_again():
    judgments = worked([0, 50, 300, 301, 1440, 1441], session=["am", "am", "pm", "pm", "am", "am"])
    assert list(judgments["session"]) == [0, 0, 1, 1, 2, 2]
    assert list(judgments["career"]) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("left_open", [7200, 1700])
def test_a_draft_left_open_does_not_make_the_next_judgment_late(left_open):
    judgments = worked([0, 2, 4, 6], duration=[left_open, 110, 110, 110])
    assert list(judgments["minutes"].round()) == [0, 2, 4, 6]


def test_minutes_since_a_pause_restart_after_a_rest():
    judgments = worked([1, 2, 13, 14], duration=[60] * 4)
    assert list(judgments["minutes"]) == [0, 1, 12, 13]
    assert list(judgments["since_pause"]) == [0, 1, 0, 1]


def test_without_durations_a_rest_counts_from_the_next_judgment():
    assert list(worked([1, 2, 3, 23, 24, 25])["since_pause"]) == [0, 1, 2, 3, 0, 1]


def test_a_judgment_made_out_of_turn_came_back():
    assert list(worked([1, 4, 2, 3], order=[0, 1, 2, 3])["came_back"]) == [False, True, False, False]


TOOK = np.tile([4.0, 9, 6, 11, 5], 3)
BEGAN = np.cumsum(TOOK) - TOOK
UPLOAD = np.repeat([35, 70, 105], 5)


@pytest.mark.parametrize(
    ("arrived", "columns"),
    [
        (UPLOAD + np.tile(np.arange(5) / 12, 3), {"duration": TOOK * 60}),
        (UPLOAD, {"duration": TOOK * 60, "order": range(15)}),
    ],
    ids=["seconds apart", "at one instant"],
)
def test_minutes_of_batched_uploads_are_rebuilt_from_durations(arrived, columns):
    judgments = worked(arrived, **columns)
    assert judgments["uploaded"].all()
    assert judgments["session"].nunique() == 1
    assert list(judgments["minutes"]) == pytest.approx(BEGAN)


def test_durations_that_run_until_the_upload_give_the_openings():
    arrived = UPLOAD + np.tile(np.arange(5) / 12, 3)
    judgments = worked(arrived, duration=(arrived - BEGAN) * 60)
    assert judgments["session"].nunique() == 1
    assert list(judgments["minutes"][:5]) == pytest.approx(BEGAN[:5])


def test_an_idle_upload_interval_starts_a_session():
    judgments = worked(np.repeat([35, 70, 300], 5), duration=TOOK * 60, order=range(15))
    assert list(judgments["session"]) == [0] * 10 + [1] * 5


@pytest.mark.parametrize(
    ("minutes", "duration"),
    [
        (np.arange(12) / 12, 4000 + 37 * np.arange(12)),
        (10 + np.arange(12) / 12, 600 + 5 * np.arange(12)),
        (np.repeat([5, 10, 15], 4), 300),
        (np.arange(12), 120),
    ],
    ids=["milliseconds", "accepted at once", "pages", "two tabs"],
)
def test_other_overlapping_durations_are_no_uploads(minutes, duration):
    assert not worked(minutes, duration=duration)["uploaded"].any()
