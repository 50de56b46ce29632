"""Try to subtract the monitor's tables down to fewer than five raters."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from audit_helpers import monitor
from audit_helpers.log.disclosure import POOLED, safe_groups


def exposes(totals, raters):
    """By brute force: some combination lies within four raters' rows if leaving them out lowers the rank."""
    rows = np.unique(np.column_stack([pd.factorize(raters)[0], *totals]), axis=0).astype(float)
    people = np.unique(rows[:, 0])
    left = np.array([~np.isin(rows[:, 0], four) for four in combinations(people, min(4, len(people)))])
    return np.linalg.matrix_rank(left[:, :, None] * rows[:, 1:]).min() < np.linalg.matrix_rank(rows[:, 1:])


def published_totals(tables, log):
    """Each figure in the tables, as the rows of the log that it describes."""

    def of_group(week, column, name, named):
        if not name:
            return week
        return week & (~log[column].isin(named) if name == POOLED else log[column] == name)

    for period in range(1, log["week"].max() + 2):
        week, totals = log["week"] == period - 1, []
        own = {name: table[table["period"] == period] for name, table in tables.items() if "period" in table}
        for row in own["workload"].itertuples():
            totals.append(of_group(week, "team", row.team, own["workload"]["team"]))
            assert totals[-1].sum() == row.judgments
        totals += [week & (log["time"].dt.hour == hour) for hour in own["hourly_workload"]["hour"]]
        estimated = own["changes"].dropna(subset="estimate")[["by", "group"]].drop_duplicates()
        for by, name in estimated.itertuples(index=False):
            totals.append(of_group(week, by, name, estimated.loc[estimated["by"] == by, "group"]))
        yield from totals


def steady_weeks(raters_by_week):
    """Everyone starts at nine and judges the same pairs, each in an order of their own. Rater 0 stays on alone."""
    rng, rows = np.random.default_rng(0), []
    for week, raters in enumerate(raters_by_week):
        for rater in raters:
            start = pd.Timestamp("2025-09-01 09:00", tz="UTC") + pd.Timedelta(weeks=week)
            for minute, item in enumerate(rng.permutation(70 if rater == 0 else 50)):
                rows.append((rater, week, start + pd.Timedelta(minutes=minute), f"{week}-{item}"))
    log = pd.DataFrame(rows, columns=["rater", "week", "time", "item"])
    return log.assign(choice=rng.choice(["a", "b", "tie"], len(log)))


def test_a_team_of_one_cannot_be_had_from_everyone_less_the_other(add, history):
    add(pd.read_csv(Path(__file__).parent / "cases" / "one-person-team.csv"))
    review = monitor.review_history(history)
    tables = monitor.tidy_tables(review)
    assert set(tables["workload"]["team"]) == set(tables["shifts"]["team"]) == {""}
    assert re.search("The groups of team[^.]*fewer than five people", repr(monitor.views.unwatched(review)))


def test_no_figures_combine_to_a_few_people_across_groups_hours_and_weeks(add, history):
    log = steady_weeks([range(17), range(9), range(2)])
    log["team"] = pd.cut(log["rater"], [-1, 5, 10, 15, 16], labels=["blue", "red", "green", "solo"]).astype(
        str
    )
    log["office"] = np.where(log["rater"] < 5, "north", "south")  # team blue, less one person
    log["cohort"] = np.where(log["rater"] % 2, "odd", "even")
    add(log, by=("office", "cohort"))
    review = monitor.review_history(history)
    tables = monitor.tidy_tables(review)
    totals = list(published_totals(tables, log))
    assert not exposes(totals, log["rater"])
    assert exposes([*totals, log["week"] == 2], log["rater"])

    first = tables["changes"].query("period == 1")
    assert {"odd", "even", POOLED} <= set(first["group"]) and "solo" not in set(first["group"])
    assert tables["hourly_workload"].empty  # Everyone less the first hour is the one who stayed on.
    assert 3 not in set(tables["workload"]["period"])
    assert tables["changes"].query("period == 3")["estimate"].isna().all()
    assert (
        "solo" not in repr(monitor.status_of(review))
        and b"solo" not in (history / "history.sqlite").read_bytes()
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_search_withholds_just_what_brute_force_would(seed):
    rng, raters = np.random.default_rng(seed), np.repeat(np.arange(13), 2)
    groups = [(rng.permutation(13) < rng.integers(4, 9))[raters] for _ in range(3)]
    shown = [np.ones(len(raters), dtype=bool)]
    for total in (*groups, rng.random(len(raters)) < 0.3):
        named = [pd.Series(np.where(marks, "in", POOLED)) for marks in (total, *shown)]
        safe = "in" in set(safe_groups(named[0], pd.Series(raters), named[1:]))
        assert safe != exposes([*shown, total], raters)
        if safe:
            shown.append(total)


@pytest.mark.parametrize("other", ["Quillfeather", "bob@vendor.example"])
def test_reviewers_are_told_apart_but_never_named(add, history, other):
    log = steady_weeks([range(12)])
    add(log.assign(reviewer=np.where(log["rater"] < 6, "qa@vendor.example", other)), by=("reviewer",))
    groups = set(monitor.tidy_tables(monitor.review_history(history))["changes"]["group"].dropna()) - {""}
    assert [group.split()[0] for group in groups] == ["person", "person"]
    stored = (history / "history.sqlite").read_bytes()
    assert b"vendor.example" not in stored and b"Quillfeather" not in stored
