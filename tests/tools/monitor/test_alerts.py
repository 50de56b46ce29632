"""What raises an alert, and what must not. benchmarks/monitor.py measures the rates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pushing
import pytest
from scipy import stats

from audit_helpers import monitor
from audit_helpers.errors import Reason
from audit_helpers.model.effect import Confirmation, Effect
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.tools.monitor.alerts import (
    LOOKS_A_YEAR,
    WINDOWS,
    allowing_for_the_queue,
    by_combined_p,
    combined_p,
    crossings,
    look_levels,
    pooled,
)
from audit_helpers.tools.monitor.periods import Series

MAIN = Series("overall", "", "authenticity", "session")
MAIN_LEVEL = look_levels({MAIN: False}, MAIN)[MAIN]
PUSHES = {
    "overload": pushing.overloaded,
    "speed": pushing.clicking_through,
    "two_sessions": pushing.sharing_an_id,
}


@pytest.fixture
def reviewed(add, history):
    def reviewed_(*deliveries, **settings):
        for delivery in deliveries:
            add(delivery, **settings)
        return monitor.review_history(history)

    return reviewed_


def kinds(review):
    return {alert.kind for alert in review.alerts}


def test_a_shift_alerts_when_it_starts_and_clears_when_it_ends(weeks, reviewed):
    size = {"raters": 30, "judgments": 5_000}
    log, clean = weeks(8, 2, shift=-18, **size), weeks(8, 8, shift=-18, **size)
    assert monitor.status_of(reviewed(log[log["week"] < 2])).state == "quiet"
    review = reviewed(log[log["week"].between(2, 3)])
    [alert] = review.active
    assert (alert.kind, alert.series) == ("shift", MAIN)
    assert alert.effect.estimate == pytest.approx(-18, abs=6)
    review = reviewed(clean[clean["week"] > 3])
    assert (monitor.status_of(review).state, kinds(review)) == ("quiet", {"shift"})
    assert [one.period - review.periods.numbers[0] for one in review.to_deal_with] == [2, 3]


def test_a_few_late_or_mistyped_rows_do_not_end_an_alert(weeks, reviewed):
    log = weeks(2, shift=-18, raters=30, judgments=5_000)
    few = [
        log.head(3).assign(time=log["time"] + pd.Timedelta(weeks=ahead), item=f"{ahead}" + log["item"])
        for ahead in (2, 3, 52, 999)
    ]
    review = reviewed(log, pd.concat(few))
    assert (monitor.status_of(review).state, len(review.periods.numbers)) == ("alert", 4)
    assert "6 of the rows" in monitor.status_of(review).lines[-1]


def test_a_queue_that_fools_a_plain_comparison_raises_nothing(weeks, reviewed):
    assert reviewed(weeks(6, queue=True, long_session_taste=True)).alerts == []


def test_one_rater_a_pair_is_blindness_and_not_an_all_clear(weeks, reviewed):
    review = reviewed(weeks(2, shift=-20, raters_per_item=1))
    assert (monitor.status_of(review).state, review.alerts) == ("blind", [])
    assert "cannot see" in monitor.status_of(review).headline


@pytest.mark.usefixtures("no_fits")
def test_a_log_with_no_clock_goes_by_deliveries(weeks, reviewed):
    log = weeks(2).sort_values("time")
    log = log.assign(order=log.groupby("session").cumcount()).drop(columns=["time", "duration"])
    review = reviewed(log[log["week"] == 0], log)
    assert review.periods.numbers == [1, 2]
    assert "Speeds" in repr(monitor.views.unwatched(review))


@pytest.mark.parametrize("kind", PUSHES)
@pytest.mark.usefixtures("no_fits")
def test_a_sustained_push_alerts(weeks, reviewed, kind):
    log = weeks(6, judgments=4_000)
    assert kinds(reviewed(PUSHES[kind](log, log["week"] >= 4, np.random.default_rng(0)))) == {kind}


@pytest.mark.usefixtures("no_fits")
def test_one_busy_week_and_a_few_fast_clicks_do_not(weeks, reviewed):
    log = weeks(7, judgments=4_000)
    log = pushing.overloaded(log, log["week"] == 5, np.random.default_rng(0))
    review = reviewed(log.assign(duration=log["duration"].mask(np.arange(len(log)) % 50 == 0, 0.5)))
    assert review.looks["too_fast"].sum() > 200
    assert review.alerts == []


def steady_work(days_by_week, light_raters_until=0):
    """Twelve raters who do 30 judgments a day, and at first 14 who work only on Mondays."""
    rows = [
        (
            f"r{rater}",
            pd.Timestamp("2025-09-01 09:00") + pd.Timedelta(days=7 * week + day, minutes=minute),
            "ab"[minute % 2],
        )
        for week, days in enumerate(days_by_week)
        for rater in range(26 if week < light_raters_until else 12)
        for day in range(days if rater < 12 else 1)
        for minute in range(30)
    ]
    return pd.DataFrame(rows, columns=["rater", "time", "choice"])


@pytest.mark.parametrize(
    ("days", "light_until", "expected"),
    [([3, 2, 3, 5, 5], 0, set()), ([5] * 7, 4, set()), ([2, 2, 2, 2, 6, 6], 0, {"overload"})],
    ids=["after holidays", "part-timers leave", "three times the days"],
)
@pytest.mark.usefixtures("no_fits")
def test_overload_is_more_work_from_the_same_people(reviewed, days, light_until, expected):
    assert kinds(reviewed(steady_work(days, light_until))) == expected


@pytest.mark.usefixtures("no_fits")
def test_durations_in_minutes_and_pages_saved_row_by_row_are_not_impossible_speeds(weeks, add, tmp_path):
    log, paged = weeks(2), weeks(2, page=10)
    paged["time"] += pd.to_timedelta(0.3 * paged.groupby(["rater", "time"]).cumcount(), unit="s")
    for name, table in {"minutes": log.assign(duration=log["duration"] / 60), "pages": paged}.items():
        add(table, tmp_path / name)
        assert monitor.review_history(tmp_path / name).alerts == []


@pytest.mark.parametrize(("rows", "expected"), [(3, set()), (150, {"changed_rows"})])
@pytest.mark.usefixtures("no_fits")
def test_a_rewritten_past_alerts_but_a_few_revisions_do_not(weeks, reviewed, rows, expected):
    log = weeks(2)
    past = log[log["week"] == 0]
    changed = pd.Series(log.index.isin(past.sample(rows, random_state=0).index))
    assert kinds(reviewed(past, pushing.rewritten(log, changed))) == expected


@pytest.fixture
def effect():
    def effect_(estimate, se, df, **more):
        found = Effect("ties", "minutes", estimate, Uncertainty(se, df, df + 1), "within_item", 1_000, 0, 60)
        return replace(found, **more)

    return effect_


def test_pooling_two_weeks_has_welchs_degrees_of_freedom(effect):
    one, other = np.random.default_rng(0).normal(size=(2, 30)) * [[1], [3]]
    other = other[:12]
    both = pooled([effect(week.mean(), stats.sem(week), len(week) - 1) for week in (one, other)])
    welch = stats.ttest_ind(one, -other, equal_var=False)
    assert (both.uncertainty.df, both.p) == pytest.approx((welch.df, welch.pvalue))


def test_weeks_are_combined_as_scipy_does(effect):
    weeks = [(-6.0, 2.0, 7, 400), (-3.0, 1.5, 30, 900), (1.0, 2.0, 12, 100)]
    effects = [replace(effect(*week[:3]), judgments=week[3]) for week in weeks]
    one_sided = [stats.t.cdf(estimate / se, df) for estimate, se, df, _ in weeks]
    expected = 2 * stats.combine_pvalues(one_sided, "stouffer", weights=[20, 30, 10]).pvalue
    assert combined_p(effects, -1) == pytest.approx(expected)
    assert combined_p([replace(one, allowance=(0, 6)) for one in effects], -1) == 1


def test_a_sorted_queue_that_the_second_looks_bear_out_by_chance_raises_nothing(effect):
    fluke = effect(-9.0, 1.0, 1_000, design="between_item", confirmation=Confirmation(1e-12, 0.03))
    usual = effect(0.0, 4.0, 1_000, caveats=(Reason("not_borne_out", ""),))
    levels = dict.fromkeys(range(4), MAIN_LEVEL)

    def alerts(weeks, random_order):
        allowed = allowing_for_the_queue(dict(enumerate(weeks)), random_order)
        return any(crossings(allowed, partial(by_combined_p, allowed, levels), 3.0))

    assert not alerts([fluke], random_order=False)
    assert not alerts([usual, usual, fluke], random_order=True)
    assert alerts([fluke], random_order=True)


def test_guessing_cannot_add_up_to_a_shift_that_the_plain_slopes_lack(effect):
    assert combined_p([effect(-3.0, 2.0, 1_000, plain_t=-1.5)] * 16, -1) < 1e-6
    assert combined_p([effect(-3.0, 2.0, 1_000, plain_t=-0.1)] * 16, -1) > 0.5


@pytest.mark.parametrize("main_is_tested", [True, False])
def test_the_levels_of_all_looks_in_a_year_add_up_to_the_budget(main_is_tested):
    is_effort = {
        MAIN._replace(team=team, measure=measure): measure == "seconds"
        for team in ("", "north", "south")
        for measure in ("authenticity", "ties", "seconds")
        if main_is_tested or (team, measure) != ("", "authenticity")
    }
    a_look = sum(level for series, level in look_levels(is_effort, MAIN).items() if not is_effort[series])
    assert a_look * LOOKS_A_YEAR * sum(WINDOWS.values()) == pytest.approx(0.04)


def test_a_year_of_noise_rarely_alerts_where_weekly_tests_nearly_always_would(effect):
    rng, alerted, naive = np.random.default_rng(0), 0, 0
    levels = dict.fromkeys(range(52), MAIN_LEVEL)
    for _ in range(30):
        year = {week: effect(estimate, 4.0, 1_000) for week, estimate in enumerate(rng.normal(0, 4, 52))}
        alerted += any(crossings(year, partial(by_combined_p, year, levels), 3.0))
        naive += any(week.p < 0.05 for week in year.values())
    assert alerted <= 2 < 24 <= naive
