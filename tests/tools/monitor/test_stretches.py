"""Histories from earlier releases, and what happens when scoring changes.

The folders in stored/ were written by the release at commit 7720f93, from simulated rows. Never make them anew.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from audit_helpers import monitor
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor import adding
from audit_helpers.tools.monitor.adding import add_delivery, read_delivery

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def stored(history):
    return lambda name: shutil.copytree(STORED / name, history)


@pytest.fixture
def deliver(history):
    def deliver_(source):
        receipt = add_delivery(history, read_delivery(source, Settings()))
        return receipt.added, receipt.known, receipt.changed

    return deliver_


@pytest.mark.usefixtures("no_fits")
def test_a_released_history_knows_its_rows(stored, deliver):
    history = stored("format-1")
    rows = len(pd.read_csv(history / "delivery.csv"))
    assert deliver(history / "delivery.csv") == (0, rows, 0)
    assert len(monitor.review_history(history).periods.rows) == rows
    with closing(sqlite3.connect(history / "history.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (3,)


@pytest.mark.parametrize("clock", ["times", "pages", "order"])
@pytest.mark.usefixtures("no_fits")
def test_chats_that_are_now_read_differently_count_once_and_are_not_changed(stored, deliver, clock):
    history = stored(f"format-1-chats-{clock}")
    first, second, third = (
        pd.read_json(history / f"{name}.jsonl.gz", lines=True, dtype=False)
        for name in ("first", "second", "undelivered")
    )
    assert deliver(pd.concat([second.tail(40), third.head(24)], ignore_index=True)) == (24, 40, 0)
    assert deliver(pd.concat([third, second, first], ignore_index=True)) == (48, 168, 0)
    # From its first re-export on, an old row is watched for changes again.
    first.loc[0, "choice"] = "b" if first.loc[0, "choice"] == "a" else "a"
    assert deliver(first) == (0, 71, 1)
    assert monitor.review_history(history).periods.rows["stretch"].value_counts().to_dict() == {1: 144, 2: 72}


def test_an_upgrade_that_reads_ids_differently_counts_no_row_twice(stored, deliver):
    log = pd.read_csv(stored("format-1") / "delivery.csv")
    assert deliver(log.assign(rater=log["rater"].str.removeprefix("sim-"))) == (0, len(log), 0)


def test_the_released_tables_keep_their_columns_types_and_figures(stored, tmp_path):
    history = stored("format-1-teams")
    review = monitor.review_history(history)
    monitor.views.record(review, monitor.tidy_tables(review), tmp_path)
    for released in (history / "tables").iterdir():
        assert pq.read_schema(tmp_path / "tables" / released.name).equals(pq.read_schema(released))
    now, then = (pd.read_parquet(folder / "tables/workload.parquet") for folder in (tmp_path, history))
    # The release also showed a team that left four people when it was taken from everyone.
    pd.testing.assert_frame_equal(now, then[then["team"] == ""].reset_index(drop=True))
    now, then = (
        pd.read_parquet(folder / "tables/shifts.parquet").query(
            "measure == 'authenticity' and along == 'session' and team == ''"
        )
        for folder in (tmp_path, history)
    )
    assert now["estimate"].tolist() == pytest.approx(then["estimate"].tolist(), abs=1)


def test_nothing_is_pooled_across_an_upgrade(stored, deliver):
    history = stored("format-1-teams")
    deliver(history / "undelivered.csv.gz")
    review = monitor.review_history(history)
    last = review.periods.numbers[-1]
    fit = review.audits[last].usable[review.main]
    assert review.periods.lately == [last]
    assert review.effect_lately(review.main).estimate == pytest.approx(fit.effect.estimate)


@pytest.mark.usefixtures("no_fits")
def test_any_change_of_score_starts_a_stretch(weeks, add, history, monkeypatch):
    log = weeks(2).sort_values("time")
    before = len(log) * 3 // 5  # into the second week
    assert not [note for note in add(log.head(before)).notes if "stretch" in note]
    monkeypatch.setattr(adding, "scoring_version", lambda: "another")
    receipt = add(log.assign(authenticity_a=2 * log["authenticity_a"]))
    assert (receipt.known, receipt.changed, "new stretch" in receipt.notes[-1]) == (before, 0, True)
    periods = monitor.review_history(history).periods
    assert [periods.stretch[period] for period in periods.numbers] == [1, 2]
    assert periods.untested == before - (log["week"] == 0).sum()
    assert set(periods.log(periods.numbers[1], periods.numbers[1]).judgments["stretch"]) == {2}


def test_the_scoring_version_follows_the_scores(monkeypatch):
    def with_a_longer_length(*arguments, load=adding.load_with):
        log = load(*arguments)
        return log.with_answers(log.judgments.assign(length_first=log.judgments["length_first"] + 0.01))

    version = adding.scoring_version()
    assert adding.scoring_version.__wrapped__() == version
    monkeypatch.setattr(adding, "load_with", with_a_longer_length)
    assert adding.scoring_version.__wrapped__() != version
