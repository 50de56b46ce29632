"""Tidy tables for BI tools. Their columns and types are promised: docs/monitor.md lists them."""

import json
from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa

from audit_helpers.findings.finding import possible_interval
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.periods import EVERYONE, monday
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
    shifted = [
        (one.period, one.dealt_with, "; ".join(one.files), describe_shifted(review, one))
        for one in review.shifted
    ]
    tables = {
        "changes": changes,
        "shifts": changes[changes["in_shifts"]] if len(changes) else changes,
        "workload": _workload(review),
        "hourly_workload": _hourly_workload(review),
        "hourly_shift": review.hours.assign(dimension=review.main.dimension, hour=review.hours["at"] % 24),
        "alerts": _alerts(review.alerts),
        "shifted": pd.DataFrame(shifted, columns=["period", "dealt_with", "files", "message"]),
    }
    return {name: _as_promised(table, COLUMNS[name], review) for name, table in tables.items()}


def alert_records(review: Review, alerts: Iterable[Alert]) -> list[dict[str, object]]:
    """Rows of the `alerts` table, as JSON holds them."""
    table = _as_promised(_alerts(alerts), COLUMNS["alerts"], review)
    return json.loads(table.astype({"raised_week": _TEXT, "last_week": _TEXT}).to_json(orient="records"))


def _as_promised(table: pd.DataFrame, columns: Mapping[str, object], review: Review) -> pd.DataFrame:
    """With these columns and types. Each period gets its week, and counts from 1."""
    table = table.reindex(columns=list(columns)).astype(object).reset_index(drop=True)
    for period in table.filter(like="period"):
        if review.periods.has_clock:
            table[period.replace("period", "week")] = table[period].map(monday)
        table[period] -= review.periods.offset
    table = table.astype(columns).assign(simulated=review.simulated)
    table = table.round(dict.fromkeys(table.select_dtypes(_NUMBER), 3))
    table.attrs["format"] = FORMAT  # Parquet keeps it.
    return table


def _alerts(alerts: Iterable[Alert]) -> pd.DataFrame:
    rows = []
    for alert in alerts:
        name = f"{alert.subject}-{alert.raised}"
        row = {"id": name, "raised_period": alert.raised, "last_period": alert.last_seen}
        rows.append(row | vars(alert) | alert.series._asdict() | _estimate(alert.effect))
    return pd.DataFrame(rows)


def _estimate(effect: Effect | None) -> dict[str, float]:
    if effect is None:
        return {}
    low, high = possible_interval(effect, 0.95)
    late = effect.level + effect.estimate
    return {"estimate": effect.estimate, "low": low, "high": high, "fresh": effect.level, "late": late}


def _changes(review: Review) -> pd.DataFrame:
    rows = []
    for period, audit in review.audits.items():
        effects = {fit.series: fit.effect for fit in audit.fits}
        for series, blindness in sorted(audit.blindness.items()):
            group = review.periods.groups.get(series.team)
            measure = review.periods.measure(series.measure)
            effect = effects.get(series)
            row = series._asdict() | {
                "period": period,
                "stretch": review.periods.stretch[period],
                "by": group.by if group else "",
                "group": group.name if group else "",
                "unit": measure.unit,
                "judgments": effect.judgments if effect else 0,
                "design": effect.design if effect else "",
                "cannot_see": str(blindness or ""),
                "in_shifts": measure.kind is not Kind.EFFORT and (group is None or group.is_team),
            }
            rows.append(row | _estimate(effect) if effect and not effect.obstacle else row)
    return pd.DataFrame(rows)


def _workload(review: Review) -> pd.DataFrame:
    periods = review.periods
    changed = periods.rows["slot"].isin(review.changes["slot"]).groupby(periods.rows["answer"]).sum()
    looks = review.looks.assign(changed_rows=changed)
    teams = [looks[looks["period"].isin(periods.shown)].assign(team=EVERYONE)]
    for group, own in periods.rows_of_groups(pd.Index(looks["row"])):
        if group.is_team:
            teams.append(looks[own].assign(team=group.name))
    cells = pd.concat(teams).groupby(["period", "team"])
    loads = cells["rater"].value_counts().groupby(["period", "team"])
    table = loads.agg(judgments="sum", raters="size", judgments_a_rater="median")
    table["seconds_a_judgment"] = cells["seconds"].median()
    return table.join(cells[["too_fast", "in_two_sessions", "changed_rows"]].sum()).reset_index()


def _hourly_workload(review: Review) -> pd.DataFrame:
    if not review.periods.shown_hours:
        return pd.DataFrame()
    cells = review.looks.groupby(["period", "hour"])["rater"].agg(judgments="size", raters="nunique")
    return cells[cells.index.isin(review.periods.shown_hours)].reset_index()
