"""What a history keeps, and what cannot harm it."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from audit_helpers import InputError, audit, load, monitor, simulate

FILE = "history.sqlite"
KILLED_IN_MID_WRITE = """import os, sys, numpy, pandas
from audit_helpers.tools.monitor.history import open_history
with open_history(sys.argv[1]) as history:
    history.facts.salt = "00"
    history.append("rows", pandas.DataFrame({"slot": numpy.random.default_rng(0).random(2_000_000)}))
    os._exit(9)"""


def assert_same_tables(one, other):
    for (name, table), expected in zip(
        monitor.tidy_tables(monitor.review_history(one)).items(),
        monitor.tidy_tables(monitor.review_history(other)).values(),
        strict=True,
    ):
        pd.testing.assert_frame_equal(table, expected, atol=0.02, obj=name)


def test_the_same_rows_again_change_nothing(weeks, add, history):
    log = weeks(2)
    assert add(log).added == len(log)
    stamp, stored = monitor.review_history(history).stamp, (history / FILE).read_bytes()
    again = add(log.sample(frac=0.7, random_state=0))
    assert (again.added, again.changed, again.known) == (0, 0, round(0.7 * len(log)))
    assert monitor.review_history(history).stamp == stamp
    assert (history / FILE).read_bytes() == stored


def test_overlapping_exports_that_cut_sessions_equal_one_export(weeks, add, history, tmp_path):
    log = weeks(3).sort_values("time")
    add(log, tmp_path / "whole")
    for start in (2_500, 0, 1_200):
        add(log.iloc[start : start + 2_100])
        monitor.review_history(history)
    assert_same_tables(history, tmp_path / "whole")


def test_a_week_has_the_estimate_that_an_audit_gives(weeks, add, history):
    log = weeks(1, shift=-10)
    add(log)
    review = monitor.review_history(history)
    [fit] = [period.usable[review.main] for period in review.audits.values()]
    audited = audit(load(log.drop(columns="week")), ["P2"]).to_dict()["predictions"]["P2"]
    assert [fit.effect.estimate, *fit.effect.interval()] == pytest.approx(
        [audited["estimate"], *audited["ci"]], abs=0.05
    )


def test_no_text_and_no_id_is_kept(add, history, kept_rows):
    log = simulate("clean", seed=0, raters=6, judgments=300).judgments
    add(
        log.assign(
            rater="person-" + log["rater"], team="only-" + log["rater"], item="ticket-" + log["prompt"]
        )
    )
    assert list(kept_rows().select_dtypes(exclude=["number", "bool", "datetimetz"])) == ["dimension"]
    stored = (history / FILE).read_bytes()
    assert not [
        word for word in ("person-", "only-", "ticket-", log["prompt"][0][:20]) if word.encode() in stored
    ]


def test_each_history_hashes_ids_in_its_own_way(weeks, add, kept_rows, tmp_path):
    raters = []
    for name in ("one", "other"):
        add(weeks(1), tmp_path / name)
        raters.append(set(kept_rows(tmp_path / name)["rater"]))
    assert len(raters[0]) == 12
    assert not raters[0] & raters[1]


def test_a_kill_in_mid_write_loses_nothing(weeks, add, history):
    log = weeks(2)
    add(log[log["week"] == 0])
    size = (history / FILE).stat().st_size
    assert subprocess.run([sys.executable, "-c", KILLED_IN_MID_WRITE, history]).returncode == 9
    assert (history / FILE).stat().st_size > size
    receipt = add(log)
    assert (receipt.known, receipt.added) == tuple(log["week"].value_counts()[[0, 1]])


@pytest.mark.usefixtures("no_fits")
def test_runs_at_once_each_add_their_rows_once(weeks, add, history):
    log = weeks(2)
    with ThreadPoolExecutor(3) as runs:
        receipts = list(runs.map(add, [log[log["week"] == 0], log, log[log["week"] == 1]]))
    assert (
        sum(receipt.added for receipt in receipts)
        == len(monitor.review_history(history).periods.rows)
        == len(log)
    )


def test_a_changed_row_is_counted_and_the_first_version_kept(weeks, add, history):
    log = weeks(1)
    add(log)
    before = monitor.tidy_tables(monitor.review_history(history))["shifts"]
    log.loc[:2, "choice"] = log.loc[:2, "choice"].map({"a": "b", "b": "a", "tie": "a"})
    log.loc[700, "time"] += pd.Timedelta(minutes=7)
    receipt = add(log)
    assert (receipt.added, receipt.changed) == (0, 4)
    pd.testing.assert_frame_equal(monitor.tidy_tables(monitor.review_history(history))["shifts"], before)


def test_a_text_that_changed_is_no_new_judgment_where_pairs_have_no_ids(add):
    log = simulate("clean", seed=0, raters=6, judgments=300).judgments
    add(log)
    receipt = add(log.assign(response_b=log["response_b"].mask(log.index < 3, "Reworded.")))
    assert (receipt.added, receipt.changed) == (0, 3)


@pytest.mark.parametrize("page", [1, 10])
@pytest.mark.parametrize(
    "resave",
    [
        lambda log: log.assign(rater=log["rater"].astype(int)),
        lambda log: log.assign(item="another name for " + log["item"]),
        lambda log: log.drop(columns="session").assign(item=log.index),
        lambda log: log.assign(
            time=log["time"].dt.round("min"), authenticity_a=log["authenticity_a"].round(2)
        ),
    ],
    ids=["zeros", "item names", "other columns", "rounding"],
)
def test_a_resaved_export_adds_only_its_new_week(weeks, add, resave, page):
    log = weeks(2, page=page)
    log["rater"] = log["rater"].str[-3:]
    add(log[log["week"] == 0])
    assert add(resave(log)).added == (log["week"] == 1).sum()


def test_times_that_lost_their_offset_are_refused(weeks, add):
    log = weeks(1)
    wall = log["time"].dt.strftime("%Y-%m-%dT%H:%M:%S")
    add(log.assign(time=wall + "+03:00"))
    with pytest.raises(InputError, match="with their offsets"):
        add(log.assign(time=wall))


@pytest.mark.parametrize("every", [2, 10])
def test_the_rest_of_a_page_with_one_time_is_new(weeks, add, every):
    log = weeks(1, page=10)
    late = np.arange(len(log)) % every == 0
    add(log[~late])
    assert add(log[late]).added == late.sum()


def test_rows_with_no_time_are_counted_as_set_aside(weeks, add):
    log = weeks(1)
    assert add(log.assign(time=log["time"].mask(log.index < 3))).set_aside == {"no time": 3}


def test_rows_that_mean_something_else_are_refused(weeks, add, history):
    add(weeks(1))
    stored = (history / FILE).read_bytes()
    with pytest.raises(InputError, match="Give the same --timezone"):
        add(weeks(2), timezone="Asia/Manila")
    assert (history / FILE).read_bytes() == stored


def test_a_newer_or_damaged_history_is_refused(weeks, add, history):
    add(weeks(1))
    with closing(sqlite3.connect(history / FILE)) as connection:
        connection.execute("PRAGMA user_version = 4")
    with pytest.raises(InputError, match="Upgrade rater-audit"):
        add(weeks(1))
    (history / FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="is damaged"):
        add(weeks(1))


@pytest.fixture
def standing(history, no_fits):
    return lambda: monitor.review_history(history).periods.rows


@pytest.mark.parametrize("order", [1, -1], ids=["rejected later", "exports out of order"])
def test_a_row_that_any_export_rejects_is_withdrawn(weeks, add, standing, order):
    log = weeks(1).assign(status="submitted")
    rejected = log["rater"] == log["rater"].iloc[0]
    for export in [log, log.assign(status=np.where(rejected, "spam", "approved"))][::order]:
        add(export)
    assert len(standing()) == (~rejected).sum()


def test_a_models_rows_are_no_raters_even_if_they_were_added_as_such(weeks, add, standing):
    log = weeks(1)
    model, other = log["rater"].unique()[:2]
    add(log)
    receipt = add(log, machine=(model,))
    assert (receipt.set_aside, receipt.changed) == ({"a model's": (log["rater"] == model).sum()}, 0)
    add(log)
    assert len(standing()) == (log["rater"] != model).sum()
    add(log, machine=(other,))
    assert len(standing()) == (log["rater"] != other).sum()
    with pytest.raises(InputError, match="is a model's"):
        add(log, machine=("*",))


def test_a_review_that_comes_in_a_later_export_is_kept(weeks, add, standing):
    log = weeks(1)
    add(log)
    for _ in range(2):
        assert add(log.assign(review=log["choice"].where(log.index < 100))).changed == 0
    assert standing()["review"].count() == 100


def test_a_column_of_groups_stays_watched_when_its_flag_is_forgotten(weeks, add, standing):
    log = weeks(2)
    log["queue"] = np.where(log.index % 2, "odd", "even")
    add(log[log["week"] == 0], by=("queue",))
    add(log[log["week"] == 1])
    assert (standing()["by:queue"] != 0).all()
