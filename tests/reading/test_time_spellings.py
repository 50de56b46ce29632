from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_helpers import InputError

MOMENT = pd.Timestamp("2025-03-14T17:05:09Z")


def log(*times, **columns):
    return pd.DataFrame({"rater": "r", "item": range(len(times)), "choice": "a", "time": times, **columns})


def test_every_spelling_of_one_moment(read):
    spellings = [
        *[
            "2025-03-14T17:05:09Z",
            "2025-03-14 17:05:09.000+00:00",
            "2025-03-14T22:35:09+0530",
            "20250314T170509Z",
        ],
        *[
            "Fri Mar 14 10:05:09 PDT 2025",
            "Fri, 14 Mar 2025 18:05:09 +0100",
            "March 14, 2025 at 5:05:09 PM UTC",
        ],
        *[
            "Fri Mar 14 2025 20:05:09 GMT+0300 (East Africa Time)",
            "14-Mar-25 17:05:09 GMT",
            "2025/3/14 12:05:09 -05",
        ],
        *["1741971909", "1741971909000", 1741971909.0, 1741971909000000000, MOMENT.tz_convert("Asia/Tokyo")],
    ]
    times = read(log(*spellings, "2025-03-15T00:00:00Z")).judgments["time"]
    assert list(times[:-1]) == [MOMENT] * len(spellings)


def test_spellings_with_no_zone(read):
    spellings = [
        *["14/03/2025 17:05:09", "3-14-25 5:05:09 pm", "14.03.2025 17.05.09", "45730.711909722"],
        *["14/3/2025 5:05:09 p. m.", "14/3/2025, 5:05:09\u202fp.\u00a0m.", "14/3/2025 5:05:09P.M."],
        *["2025. 3. 14. 오후 5:05:09", "2025/3/14 下午5:05:09", "2025年3月14日 午後5:05:09"],
        *["14/3/2025 5:05:09 μ.μ.", "14/3/2025 5:05:09 CH", "14. 3. 2025 17:05:09", "14/03/2025 à 17:05:09"],
        *["14.03.2025, 17:05:09 Uhr", "14.3.2025 kl. 17.05.09", "2025-03-14_17-05-09", "17:05:09 14/03/2025"],
        *["Friday, 14/03/2025 17:05:09", "14th March 2025, 5:05:09 pm"],
    ]
    times = read(log(*spellings, "2025-03-15 00:30:00")).judgments["time"]
    assert dict(zip(spellings, times, strict=False)) == dict.fromkeys(spellings, MOMENT)


def test_noon_midnight_and_clocks_without_seconds(read):
    spellings = ["14/3/2025 12:05 a. m.", "14/3/2025 12:05 p. m.", "14/03/2025 17h05", "14.3.2025 17.05"]
    times = read(log(*spellings, "2025-03-14 24:00")).judgments["time"]
    assert list(times.dt.strftime("%d %H:%M")) == ["14 00:05", "14 12:05", "14 17:05", "14 17:05", "15 00:00"]


def test_each_files_dates_stand_alone(read, cases, save):
    files = [cases / "files/dates-us.csv", cases / "files/dates-german.csv"]
    with pytest.raises(InputError, match=r"dates-us.csv, row 2: .*--date-order"):
        read(files)
    files.append(save(log("03.04.2025 10:00").assign(rater="r3")))
    files.append(save(log("3/4/2025 10:00", "13/4/2025 10:00").assign(rater="r4"), "british.csv"))
    days = read(files, date_order="month-first").judgments["time"].dt.strftime("%b %d")
    assert list(days) == ["Mar 04", "Mar 04", "Mar 14", "Mar 14", "Apr 03", "Apr 03", "Apr 13"]
    assert read(files[2], date_order="month-first").judgments["time"][0].month == 3


def test_files_pasted_together_do_not_explain_each_other(read):
    with pytest.raises(InputError, match="--date-order"):
        read(log("3/4/2025 5:00 PM", "14.03.2025 17:00"))


@pytest.mark.parametrize("midnight", ["", " 00:00:00"])
def test_bare_dates_beside_times_have_no_clock(midnight, read, cases, save):
    bare = save((cases / "files/dates-only.csv").read_text().replace("-14", f"-14{midnight}"))
    reading = read([bare, cases / "files/dates-german.csv"])
    assert list(reading.judgments["time"].notna()) == [False, False, True, True]
    assert any("no time of day" in warning for warning in reading.warnings)


def test_midnight_is_a_bare_date_unless_the_rater_worked_around_it(read):
    times = ["2025-03-10 00:00:00"] * 2 + [
        "2025-03-13 23:58:00",
        "2025-03-14 00:00:00",
        "2025-03-14 00:00:00",
    ]
    assert list(read(log(*times)).judgments["time"].notna()) == [False, False, True, True, True]


@given(
    moment=st.datetimes(datetime(1995, 1, 1), datetime(2060, 1, 1)).filter(lambda moment: moment.hour),
    date=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%a, %B %d, %Y"]),
    clock=st.sampled_from(["%H:%M:%S", "%I:%M:%S %p", "%H.%M.%S"]),
)
def test_a_time_is_read_right_or_its_order_is_asked(moment, date, clock, read):
    try:
        times = read(log(moment.strftime(f"{date} {clock}"))).judgments["time"]
    except InputError:
        assert date in ("%d/%m/%Y", "%m/%d/%Y") and moment.day <= 12
    else:
        assert times[0] == moment.replace(microsecond=0, tzinfo=UTC)


def test_date_and_clock_in_two_columns(read):
    times = read(log("5:05:09 PM", "12:30 AM", date="2025-03-14")).judgments["time"]
    assert list(times) == [MOMENT, pd.Timestamp("2025-03-14T00:30Z")]


def test_a_start_time_gives_the_duration(read):
    assert list(
        read(log("10:01", "10:04", date="2025-03-14", start_time=["10:00", "10:02"])).judgments["duration"]
    ) == [60, 120]


def test_day_or_month_first_is_asked_unless_some_date_shows_it(read):
    unclear = log("03/04/2025 10:00", "03/04/2025 10:05")
    with pytest.raises(InputError, match="--date-order day-first"):
        read(unclear)
    assert read(unclear, date_order="month-first").judgments["time"][0].month == 3
    assert read(log("03/04/2025 10:00", "13/04/2025 10:00")).judgments["time"][0].month == 4


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("yesterday", "not a date and time"),
        ("2025-02-30 10:00Z", "not a date and time"),
        ("March 2025 10:00 UTC", "not a date and time"),
        ("2025-03-14 10:00 XYZ", "not a date and time"),
        ("03 04 2025 10:00Z", "not a date and time"),
        ("10:00 UTC", "not a date and time"),
        ("2025-03-14 5 PM UTC", "not a date and time"),
        ("12.5", "--map duration="),
        ("1.74197E+12", "rounded"),
        ("2025-03-14 10:00 IST", "several meanings"),
        ("2025-03-14 10:00", "names no zone"),
    ],
)
def test_unreadable_times_are_refused(time, message, read):
    with pytest.raises(InputError, match=f"row 2: time is .*{message}"):
        read(log("2025-03-14T09:00+01:00", time))


def test_the_raters_zone_wins_over_the_declared_one(read):
    rows = read(
        log("2025-03-14 20:05:09", "2025-03-14 09:00", tz=["Africa/Nairobi", ""]), timezone="Asia/Kolkata"
    ).judgments
    assert rows["time"][0] == MOMENT
    assert list(rows["utc_offset"]) == [180, 330]


@pytest.mark.parametrize("step", [1, -1])
def test_a_clock_change_in_mid_session(step, read):
    true = pd.date_range("2024-11-03T04:40Z", periods=20, freq="9min")[::step]
    local = true.tz_convert("America/New_York").strftime("%Y-%m-%d %H:%M:%S")
    rows = read(log(*local), timezone="America/New_York").judgments
    assert list(rows["time"]) == list(true)
    assert set(rows["utc_offset"]) == {-240, -300}


def test_a_repeated_hour_that_nothing_settles_is_left_unplaced(read):
    reading = read(
        log("2024-11-03 01:20", "2024-11-04 09:00", "2024-11-04 09:05"), timezone="America/New_York"
    )
    assert list(reading.judgments["time"].isna()) == [True, False, False]
    assert "clock change" in reading.notes[0]


@pytest.mark.parametrize("times", [["2025-03-14T10:00Z"] * 3, ["2025-03-14", "2025-03-15"]])
def test_times_that_cannot_give_sessions_are_dropped(times, read):
    reading = read(log(*times))
    assert "time" not in reading.judgments
    assert "no sessions" in reading.notes[0]
