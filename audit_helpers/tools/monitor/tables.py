"""Tidy tables for BI tools. Their columns and types are promised: docs/monitor.md lists them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from audit_helpers.findings.finding import possible_interval
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.periods import EVERYONE, hour_of_day, monday
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.status import describe_shifted

FORMAT = 1
"""Raised only if a column is taken away or changes its meaning. Earlier releases wrote format 1 unmarked."""
_DATE, _TEXT, _COUNT, _NUMBER, _FLAG = pd.ArrowDtype(pa.date32()), "str", "Int64", "float64", "bool"
_WHEN = {"period": _COUNT, "week": _DATE}
_SERIES = dict.fromkeys(("dimension", "team", "measure", "along"), _TEXT)
_ESTIMATE = dict.fromkeys(("estimate", "low", "high"), _NUMBER)
_SUPPORT = {"judgments": _COUNT, "design": _TEXT, "cannot_see": _TEXT}
COLUMNS: dict[str, Mapping[str, object]] = {
    "shifts": _WHEN | _SERIES | _ESTIMATE | _SUPPORT,
    "changes": {
        **_WHEN,
        "stretch": _COUNT,
        **dict.fromkeys(("dimension", "by", "group", "measure", "along", "unit"), _TEXT),
        **dict.fromkeys(("fresh", "late"), _NUMBER),
        **_ESTIMATE,
        **_SUPPORT,
    },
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
    "shifted": _WHEN | {"dealt_with": _FLAG, "files": _TEXT, "message": _TEXT},
}


def tidy_tables(review: Review) -> dict[str, pd.DataFrame]:
    """The monitor's figures as tables. None of them can be subtracted down to fewer than five raters.

    Parameters
    ----------
    review : Review
        From `review_history`.

    Returns
    -------
    dict of DataFrame
        `changes`, `shifts`, `workload`, `hourly_workload`, `hourly_shift`, `alerts` and `shifted`, as
        docs/monitor.md lists. `period` counts from 1, and `week` is its Monday. `cannot_see` says why a shift would
        not show. `judgments_a_rater` and `seconds_a_judgment` are medians. `shifts` is `changes` without effort, for
        everyone and each team. `hourly_shift` pools the last four periods.

    Examples
    --------
    >>> changes = ah.monitor.tidy_tables(ah.monitor.review_log(log))["changes"]
    >>> "ties" in set(changes["measure"])
    True
    """
    changes = _changes(review)
    tables = {
        "changes": changes,
        "shifts": changes[changes["in_shifts"]] if len(changes) else changes,
        "workload": _workload(review),
        "hourly_workload": _hourly_workload(review),
        "hourly_shift": review.hours.assign(dimension=review.main.dimension, hour=review.hours["at"] % 24),
        "alerts": _alerts(review, review.alerts),
        "shifted": pd.DataFrame(
            _when(review, one.period)
            | {
                "dealt_with": one.dealt_with,
                "files": "; ".join(one.files),
                "message": describe_shifted(review, one),
            }
            for one in review.shifted
        ),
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
            **{name: getattr(alert, name) for name in ("kind", "active", "message")},
            **alert.series._asdict(),
            **{f"raised_{name}": value for name, value in _when(review, alert.raised).items()},
            **{f"last_{name}": value for name, value in _when(review, alert.last_seen).items()},
            **_estimate(alert.effect),
        }
        for alert in alerts
    ]
    return _typed(pd.DataFrame(rows), COLUMNS["alerts"], review)


def _typed(table: pd.DataFrame, columns: Mapping[str, object], review: Review) -> pd.DataFrame:
    values = {name: table[name].tolist() if name in table else [None] * len(table) for name in columns}
    typed = pd.DataFrame({name: pd.Series(values[name], dtype=dtype) for name, dtype in columns.items()})
    typed = typed.round(dict.fromkeys(typed.select_dtypes(_NUMBER), 3)).assign(simulated=review.simulated)
    typed.attrs["format"] = FORMAT  # Parquet keeps it.
    return typed


def _when(review: Review, period: int) -> dict[str, object]:
    periods = review.periods
    return {"period": period - periods.numbers[0] + 1, "week": monday(period) if periods.has_clock else None}


def _estimate(effect: Effect | None) -> dict[str, float]:
    if effect is None:
        return {}
    low, high = possible_interval(effect, 0.95)
    return {"estimate": effect.estimate, "low": low, "high": high}


def _changes(review: Review) -> pd.DataFrame:
    rows = []
    for period, audit in review.audits.items():
        effects, usable = {fit.series: fit.effect for fit in audit.fits}, audit.usable
        for series, blindness in sorted(audit.blindness.items()):
            group, measure = review.periods.groups.get(series.team), review.periods.measure(series.measure)
            row = _when(review, period) | series._asdict()
            row |= {
                "stretch": review.periods.stretch[period],
                "by": group.by if group else "",
                "group": group.name if group else "",
                "unit": measure.unit,
                "judgments": effects[series].judgments if series in effects else 0,
                "design": effects[series].design if series in effects else "",
                "cannot_see": str(blindness or ""),
                "in_shifts": measure.kind is not Kind.EFFORT and (group is None or group.is_team),
            }
            if series in usable:
                effect = effects[series]
                row |= _estimate(effect) | {"fresh": effect.level, "late": effect.level + effect.estimate}
            rows.append(row)
    return pd.DataFrame(rows)


def _workload(review: Review) -> pd.DataFrame:
    periods, looks = review.periods, review.looks
    changed = periods.rows["slot"].isin(review.changes["slot"]).groupby(periods.rows["answer"]).sum()
    looks = looks.assign(changed_rows=changed)
    teams = [(EVERYONE, looks["period"].isin(periods.shown.periods))]
    teams += [
        (group.name, own) for group, own in periods.rows_of_groups(pd.Index(looks["row"])) if group.is_team
    ]
    rows = [
        {
            **_when(review, period),
            "team": team,
            "judgments": len(own),
            "raters": own["rater"].nunique(),
            "judgments_a_rater": own["rater"].value_counts().median(),
            "seconds_a_judgment": own["seconds"].dropna().median(),
            **own[["too_fast", "in_two_sessions", "changed_rows"]].sum(),
        }
        for team, is_theirs in teams
        for period, own in looks[is_theirs].groupby("period")
    ]
    return pd.DataFrame(sorted(rows, key=lambda row: (row["period"], row["team"])))


def _hourly_workload(review: Review) -> pd.DataFrame:
    if not review.periods.has_clock:
        return pd.DataFrame()
    looks = review.looks.assign(hour=hour_of_day(review.looks))
    cells = looks.groupby(["period", "hour"])["rater"].agg(["size", "nunique"])
    return pd.DataFrame(
        {**_when(review, period), "hour": hour, "judgments": judgments, "raters": raters}
        for (period, hour), judgments, raters in cells.itertuples()
        if (period, hour) in review.periods.shown.hours
    )
