"""A difference between a rater's sessions, kinds of item or days is no change with their state."""

import numpy as np
import pandas as pd

import audit_helpers as ah

RATERS, DAYS = 24, 8


def schedule(length=60):
    """A session a day for each rater, a judgment a minute, and three raters an item."""
    rng = np.random.default_rng(0)
    lengths = np.broadcast_to(length, RATERS * DAYS)
    session = np.repeat(np.arange(RATERS * DAYS), lengths)
    table = pd.DataFrame({"rater": session // DAYS, "day": session % DAYS, "length": lengths[session]})
    table["item"] = rng.permutation(len(table)) // 3
    table["gap"], table["merit"] = rng.choice([-1.0, 1.0], (2, len(table)))[:, table["item"]]
    return table.drop_duplicates(["rater", "item"], ignore_index=True)


def long_and_short():
    return schedule(np.random.default_rng(1).choice([25, 100], RATERS * DAYS))


def answered(table, taste=0.0, ties=0.0, seconds=60):
    """The log of a schedule, whose rows are worked in their order."""
    rng = np.random.default_rng(2)
    for_a = rng.random(len(table)) < 0.5 + 0.15 * table["merit"] + taste * table["gap"]
    choice = np.where(rng.random(len(table)) < ties, "tie", np.where(for_a, "a", "b"))
    worked = table.assign(seconds=seconds).groupby(["rater", "day"])["seconds"].cumsum()
    start = pd.Timestamp("2026-01-05 08:00") + pd.to_timedelta(
        table["day"] * 1440 + table["rater"] * 23, "min"
    )
    plain = table.filter(["rater", "item", "stress", "team", "category"]).assign(
        time=start + pd.to_timedelta(worked, "s"),
        choice=choice,
        authenticity_a=table["gap"],
        authenticity_b=0.0,
    )
    return ah.load(plain)


def assert_explained_away(log, measure, code, state="session"):
    effect = ah.estimate_shift(log, measure, state).effects[measure]
    assert code in [caveat.code for caveat in effect.caveats]
    assert effect.own_p > 0.05


def test_another_taste_on_long_days_is_no_shift():
    table = long_and_short()
    assert_explained_away(
        answered(table, taste=0.15 - 0.35 * (table["length"] > 50)), "authenticity", "within_sessions"
    )


def test_a_real_shift_keeps_its_size_beside_long_days():
    table = long_and_short()
    minute = table.groupby(["rater", "day"]).cumcount()
    log = answered(table, taste=0.2 - 0.2 * (table["length"] > 50) - 0.002 * minute)
    finding = ah.judge(log, "P2", robustness=False)
    assert finding.supported
    assert finding.ci[0] < -0.2 * np.ptp(np.quantile(minute, [0.1, 0.9])) < finding.ci[1]


def test_fast_days_in_shifts_of_fixed_length_are_no_rush():
    table = long_and_short()
    seconds = (3600 / table["length"] * np.random.default_rng(3).lognormal(0, 0.3, len(table))).round()
    assert_explained_away(answered(table, seconds=seconds), "seconds", "within_sessions")


def test_a_teams_own_guideline_for_the_category_that_it_does_last_is_no_shift():
    table = schedule()
    table["category"] = np.where(table["item"] % 3 == 0, "advice", "code")
    table["own_rule"] = (table["rater"] % 2 == 0) & (table["category"] == "advice")
    table = table.sort_values(["rater", "day", "own_rule"], ignore_index=True)
    assert_explained_away(
        answered(table, taste=0.1 - 0.35 * table["own_rule"]), "authenticity", "within_kinds"
    )


def test_one_teams_new_guideline_is_no_effect_of_its_stress():
    table = schedule()
    table["team"] = np.where(table["rater"] % 2 == 0, "north", "south")
    changed = (table["team"] == "north") & (table["day"] >= DAYS / 2)
    own = np.random.default_rng(4).normal(size=(RATERS, DAYS))[table["rater"], table["day"]]
    log = answered(table.assign(stress=(4 + own + 4 * changed).round(1)), taste=0.15 - 0.3 * changed)
    assert_explained_away(log, "authenticity", "within_team_days", state="stress")


def test_raters_who_tie_close_calls_and_stay_long_are_no_shift_where_easy_items_come_first():
    stays_long = np.arange(RATERS * DAYS) // DAYS % 3 == 0
    table = schedule(np.where(stays_long, 120, 45))
    table["closeness"] = np.random.default_rng(5).random(len(table))[table["item"]]
    table = table.sort_values(["rater", "day", "closeness"], ignore_index=True)
    log = answered(table, ties=table["closeness"] * np.where(table["length"] > 50, 0.6, 0.1))
    assert_explained_away(log, "ties", "habits_by_item")
