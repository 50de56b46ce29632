"""Tidy tables for BI tools. Their columns and types are promised: docs/monitor.md lists them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from audit_helpers.estimating.effect import Effect
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.fitting import EVERYONE
from audit_helpers.tools.monitor.periods import SECONDS_A_DAY, local_seconds, monday
from audit_helpers.tools.monitor.review import Review

_DATE, _TEXT, _COUNT, _NUMBER, _FLAG = pd.ArrowDtype(pa.date32()), "str", "Int64", "float64", "bool"
_WHEN = {"period": _COUNT, "week": _DATE}
_SERIES = dict.fromkeys(("dimension", "team", "measure", "along"), _TEXT)
_ESTIMATE = dict.fromkeys(("estimate", "low", "high"), _NUMBER)
COLUMNS: dict[str, dict[str, Any]] = {
    "shifts": _WHEN | _SERIES | _ESTIMATE | {"judgments": _COUNT, "design": _TEXT, "cannot_see": _TEXT},
    "workload": {
        **_WHEN,
        "team": _TEXT,
        **dict.fromkeys(("judgments", "raters"), _COUNT),
        **dict.fromkeys(("judgments_a_rater", "seconds_a_judgment"), _NUMBER),
        **dict.fromkeys(("too_fast", "in_two_sessions", "changed_rows"), _COUNT),
    },
    "hourly_workload": _WHEN | dict.fromkeys(("hour", "judgments", "raters"), _COUNT),
    "hourly_shift": {"dimension": _TEXT, "measure": _TEXT, "hour": _NUMBER, **_ESTIMATE, "judgments": _COUNT},
    "alerts": {
        **{"id": _TEXT, "kind": _TEXT, "active": _FLAG},
        **{"raised_period": _COUNT, "raised_week": _DATE, "last_period": _COUNT, "last_week": _DATE},
        **_SERIES,
        **_ESTIMATE,
        "message": _TEXT,
    },
}


def tidy_tables(review: Review) -> dict[str, pd.DataFrame]:
    tables = {
        "shifts": _shifts(review),
        "workload": _workload(review),
        "hourly_workload": _hourly_workload(review),
        "hourly_shift": review.hours.assign(dimension=review.main.dimension, hour=review.hours["at"] % 24),
        "alerts": _alerts(review, review.alerts),
    }
    return {name: _typed(table, COLUMNS[name], review) for name, table in tables.items()}


def alert_records(review: Review, alerts: Iterable[Alert]) -> list[dict[str, Any]]:
    """Rows of the `alerts` table, as JSON holds them."""
    table = _alerts(review, alerts).astype({"raised_week": _TEXT, "last_week": _TEXT})
    return json.loads(table.to_json(orient="records"))


def _alerts(review: Review, alerts: Iterable[Alert]) -> pd.DataFrame:
    rows = [
        {
            "id": f"{alert.subject}-{alert.raised}",
            **{name: getattr(alert, name) for name in ("kind", "active", *_SERIES, "message")},
            **{f"raised_{name}": value for name, value in _when(review, alert.raised).items()},
            **{f"last_{name}": value for name, value in _when(review, alert.last_seen).items()},
            **_estimate(alert.effect),
        }
        for alert in alerts
    ]
    return _typed(pd.DataFrame(rows), COLUMNS["alerts"], review)


def _typed(table: pd.DataFrame, columns: Mapping[str, Any], review: Review) -> pd.DataFrame:
    values = {name: table[name].tolist() if name in table else [None] * len(table) for name in columns}
    typed = pd.DataFrame({name: pd.Series(values[name], dtype=dtype) for name, dtype in columns.items()})
    return typed.round(dict.fromkeys(typed.select_dtypes(_NUMBER), 3)).assign(simulated=review.simulated)


def _when(review: Review, period: int) -> dict[str, Any]:
    periods = review.periods
    return {"period": period - periods.numbers[0] + 1, "week": monday(period) if periods.has_clock else None}


def _estimate(effect: Effect | None) -> dict[str, float]:
    values = (effect.estimate, *effect.interval()) if effect else (np.nan,) * 3
    return dict(zip(_ESTIMATE, values, strict=True))


def _shifts(review: Review) -> pd.DataFrame:
    rows = [
        {
            **_when(review, period),
            **fit.series._asdict(),
            **_estimate(fit.effect if fit.can_alert else None),
            "judgments": fit.effect.judgments if fit.effect else 0,
            "design": fit.effect.design if fit.effect else "",
            "cannot_see": fit.blindness or "",
        }
        for period, fits in review.fits.items()
        for fit in sorted(fits, key=lambda fit: fit.series)
    ]
    return pd.DataFrame(rows)


def _workload(review: Review) -> pd.DataFrame:
    rows = []
    changes = review.changes.drop_duplicates("slot")
    for team, name in [(None, EVERYONE), *review.teams.items()]:
        own, changed = (
            table if team is None else table[table["team"] == np.uint64(team)]
            for table in (review.looks, changes)
        )
        for period, looks in own.groupby("period"):
            loads = looks["rater"].value_counts()
            if team is None or len(loads) >= SMALLEST_GROUP:
                rows.append(
                    {
                        **_when(review, period),
                        "team": name,
                        "judgments": len(looks),
                        "raters": len(loads),
                        "judgments_a_rater": loads.median(),
                        "seconds_a_judgment": looks["seconds"].dropna().median(),
                        **looks[["too_fast", "in_two_sessions"]].sum(),
                        "changed_rows": (changed["period"] == period).sum(),
                    }
                )
    return pd.DataFrame(rows).sort_values(["period", "team"])


def _hourly_workload(review: Review) -> pd.DataFrame:
    if not review.periods.has_clock:
        return pd.DataFrame()
    looks = review.looks.assign(hour=(local_seconds(review.looks) % SECONDS_A_DAY // 3600).astype(int))
    cells = looks.groupby(["period", "hour"])["rater"].agg(["size", "nunique"])
    return pd.DataFrame(
        {**_when(review, period), "hour": hour, "judgments": judgments, "raters": raters}
        for (period, hour), judgments, raters in cells.itertuples()
        if raters >= SMALLEST_GROUP
    )
