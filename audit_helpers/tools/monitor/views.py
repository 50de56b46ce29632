"""The dashboard in words, and the files that go with it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from audit_helpers.predictions import wording
from audit_helpers.storage.table_files import write_table
from audit_helpers.tools.monitor.adding import TEST_SETTINGS
from audit_helpers.tools.monitor.fitting import EVERYONE
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.status import can_see_two_sessions, lately, not_watched, status_of
from audit_helpers.tools.monitor.tables import alert_records
from audit_helpers.views.data import spelt
from audit_helpers.views.elements import View, definitions, lead_line, note, span, table

SCHEMA = 1
MOST_ROWS = 60


def summary(review: Review) -> View:
    status = status_of(review)
    label = Markup('<p class="simulated">Simulated data: no real rater made these judgments.</p>')
    view = View(label * review.simulated) + lead_line(status.headline, status.state != "quiet")
    prominent = len(review.active) + bool(status.blindness)
    for line in status.lines[:prominent]:
        view += View(
            Markup('<div class="output"><div class="finding supported">{}</div></div>').format(
                note(line).html
            )
        )
    return view + (note(*status.lines[prominent:]) if status.lines[prominent:] else None)


def watched(review: Review) -> View | None:
    """Every series that can alert, with its latest periods pooled."""
    every = sorted({fit.series for period in review.lately for fit in review.fits[period]})
    rows = [
        {
            "Dimension": series.dimension,
            "Team": series.team or "everyone",
            "Measure": wording.measure_name(series.measure),
            "Through": "the day" if series.along == "hour" else "a session",
            "Change (points)": effect.estimate,
            "95% interval": span(*effect.interval()),
        }
        for series in every
        if (effect := lately(review, series))
    ]
    caption = f"Over {review.periods.span(review.lately[0], review.lately[-1])}"
    caption += f": the first {MOST_ROWS} of {len(rows)}" * (len(rows) > MOST_ROWS)
    return table(pd.DataFrame(rows[:MOST_ROWS]), caption)


def unwatched(review: Review) -> View | None:
    reasons = not_watched(review)
    return definitions(reasons.items()) if reasons else None


def process(review: Review, workload: pd.DataFrame, periods: int) -> View | None:
    """Everyone's rows of the `workload` table, for the latest periods and any with changed rows."""
    own = workload[workload["team"] == EVERYONE]
    own = own[own.index.isin(own.index[-periods:]) | (own["changed_rows"] > 0)]
    names = {"week": "Week"} if review.periods.has_clock else {"period": "Delivery"}
    names |= {
        "judgments": "Judgments",
        "raters": "Raters",
        "seconds_a_judgment": "Median seconds",
        "too_fast": "Too fast",
        "in_two_sessions": "In two sessions",
        "changed_rows": "Changed rows",
    }
    unseen = ["seconds_a_judgment", "too_fast"] * bool(own["seconds_a_judgment"].isna().all())
    unseen += ["in_two_sessions"] * (not can_see_two_sessions(review))
    names = {column: name for column, name in names.items() if column not in unseen}
    return table(own[list(names)].astype(object).rename(columns=names), digits=0)


def cleared(review: Review) -> View | None:
    past = [alert for alert in review.alerts if not alert.active][:MOST_ROWS]
    lines = [(f"Raised in {review.periods.name(alert.raised)}", alert.message) for alert in past]
    return definitions(lines) if lines else None


def record(review: Review, tables: Mapping[str, pd.DataFrame], folder: Path) -> View:
    """Write results.json and the tables, and say what the history holds."""
    for name, tidy in tables.items():
        for suffix in ("csv", "parquet"):
            write_table(tidy, folder / "tables" / f"{name}.{suffix}")
    periods = review.periods
    settings = {name: getattr(periods.settings, name) for name in TEST_SETTINGS}
    data = {
        "rows": len(periods.rows),
        "raters": periods.rows["rater"].nunique(),
        "periods": len(periods.numbers),
    }
    results = {
        "schema": SCHEMA,
        "title": "Monitor" + " (simulated)" * review.simulated,
        "stamp": review.stamp,
        "status": asdict(status_of(review)),
        "alerts": alert_records(review, review.alerts),
        "data": data | {"dimension": review.main.dimension, "simulated": review.simulated},
        "settings": settings,
        "version": version("rater-audit"),
    }
    (folder / "results.json").write_text(json.dumps(results, indent=1, allow_nan=False), encoding="utf-8")
    whole_span = periods.span(periods.numbers[0], periods.numbers[-1])
    held = f"{data['rows']:,} rows by {data['raters']:,} raters, over {whole_span}"
    return definitions(
        [
            ("History", held),
            (
                "Settings",
                ", ".join(f"{name.replace('_', ' ')}: {spelt(value)}" for name, value in settings.items()),
            ),
            ("Tables", f"{wording.listed(list(tables))}, as CSV and Parquet in tables/"),
        ]
    )
