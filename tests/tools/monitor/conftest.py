import io
import sqlite3
from contextlib import closing
from functools import cache

import pandas as pd
import pytest

from audit_helpers.settings import Settings
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor import review
from audit_helpers.tools.monitor.adding import add_delivery, read_delivery


@cache
def _weeks(weeks, clean_weeks=0, **world):
    log = simulate_weeks(World(**{"raters": 12, "judgments": 1_500} | world), weeks, 0, clean_weeks)
    return log.reset_index(drop=True)


@pytest.fixture
def weeks():
    """A simulated team's log, with the `week` of each row."""
    return lambda *count, **world: _weeks(*count, **world).copy()


@pytest.fixture
def no_fits(monkeypatch):
    """For tests that are not about shifts. Fitting takes most of a review's time."""
    monkeypatch.setattr(review, "audit_period", lambda *_: review.PeriodAudit())
    monkeypatch.setattr(review, "estimate_curve", lambda *_: pd.DataFrame(columns=review.COLUMNS))


@pytest.fixture
def history(tmp_path):
    return tmp_path / "équipe history"


@pytest.fixture
def kept_rows(history):
    """The rows as they are on the disk."""

    def kept_rows_(folder=history):
        with closing(sqlite3.connect(folder / "history.sqlite")) as connection:
            parts = connection.execute("SELECT parquet FROM parts WHERE kind = 'rows'").fetchall()
        return pd.concat(pd.read_parquet(io.BytesIO(part)) for (part,) in parts)

    return kept_rows_


@pytest.fixture
def add(history):
    def add_(log, folder=history, **settings):
        return add_delivery(
            folder, read_delivery(log.drop(columns="week", errors="ignore"), Settings(**settings))
        )

    return add_
