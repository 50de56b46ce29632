"""The dashboard in words, and the files that go with it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.storage.results import ResultsFolder
from audit_helpers.tools.monitor.adding import TEST_SETTINGS
from audit_helpers.tools.monitor.periods import EVERYONE
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.status import can_see_two_sessions, not_watched, status_of
from audit_helpers.tools.monitor.tables import FORMAT, alert_records
from audit_helpers.views.data import spelt
from audit_helpers.views.elements import (
    View,
    bullets,
    definitions,
    lead_line,
    note,
    span,
    table,
    tag,
    with_flags,
)

SCHEMA = 1
MOST_ROWS = 60
_COMMAND, _AS_CODE = re.compile(r"rater-audit \w+"), r'<code class="flag">\g<0></code>'
_SIMULATED = tag("p", "Simulated data: no real rater made these judgments.", css="simulated")


def summary(review: Review) -> View:
    """Show the status, each active alert, and what to do next."""
    status = status_of(review)
    view = _SIMULATED if review.simulated else View(Markup())
    view += lead_line(status.headline, status.state != "quiet" or bool(review.to_deal_with))
    prominent = len(review.active) + len(review.to_deal_with) + bool(status.blindness)
    for line in status.lines[:prominent]:
        view += tag("div", tag("div", note(line), css="finding supported"), css="output")
    rest = [note(line) for line in status.lines[prominent:]]
    steps = [Markup(_COMMAND.sub(_AS_CODE, str(with_flags(step)))) for step in status.next_steps]
    lead = Markup("<strong>What to do next.</strong>")
    next_steps = note(lead, *steps) if len(steps) == 1 else note(lead) + bullets(steps)
    # With nothing wrong, the advice follows from the rest.
    return sum([next_steps, *rest] if prominent else [*rest, next_steps], view)


def watched(review: Review, groups: bool = False) -> View | None:
    """Tabulate each measure from fresh to late, with the latest periods pooled: everyone's, or else the `groups`'."""
    periods = review.periods
    members = {fit.series: fit.member for period in periods.lately for fit in review.audits[period].fits}
    effects = {}
    for series in sorted(members):
        if (series.team != EVERYONE) == groups and (effect := review.effect_lately(series)):
            effects[series] = effect
    rows = []
    for series, effect in sorted(effects.items(), key=lambda pair: pair[1].p)[:MOST_ROWS]:
        fresh, late = wording.levels(replace(members[series], effect=effect))
        measure = wording.capitalised(periods.subject(series))
        change = f"{wording.signed(effect.estimate)} {wording.unit_of_change(effect.unit)}"
        rows.append((measure, fresh, late, change, span(*effect.interval())))
    caption = f"Over {periods.span_lately}, clearest first"
    if len(effects) > MOST_ROWS:
        caption += f": {MOST_ROWS} of {len(effects)}"
    return table(pd.DataFrame(rows, columns=["Measure", "Fresh", "Late", "Change", "95% interval"]), caption)


def unwatched(review: Review) -> View | None:
    """Show what could not have raised an alert lately, and why."""
    reasons = not_watched(review)
    return definitions(reasons.items()) if reasons else None


def process(review: Review, workload: pd.DataFrame, periods: int) -> View | None:
    """Show everyone's rows of the `workload` table, for the latest periods and any with changed rows."""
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
    unseen = [] if can_see_two_sessions(review) else ["in_two_sessions"]
    if own["seconds_a_judgment"].isna().all():
        unseen += ["seconds_a_judgment", "too_fast"]
    names = {column: name for column, name in names.items() if column not in unseen}
    return table(own[list(names)].astype(object).rename(columns=names), digits=0)


def cleared(review: Review) -> View | None:
    """Show the alerts that are no longer active."""
    past = [alert for alert in review.alerts if not alert.active][:MOST_ROWS]
    lines = [(f"Raised in {review.periods.name(alert.raised)}", alert.message) for alert in past]
    return definitions(lines) if lines else None


def record(review: Review, tables: Mapping[str, pd.DataFrame], folder: Path | str) -> View:
    """Write results.json and the `tables` in `folder`, and show what the history holds."""
    out = ResultsFolder(Path(folder))
    for name, tidy in tables.items():
        for suffix in (".csv", ".parquet"):
            out.write_table(name, tidy, suffix)
    periods = review.periods
    settings = {name: getattr(periods.settings, name) for name in TEST_SETTINGS}
    data = {
        "rows": len(periods.rows),
        "raters": periods.rows["rater"].nunique(),
        "periods": len(periods.numbers),
        "kind": periods.kind,
        "dimension": review.main.dimension,
        "simulated": review.simulated,
    }
    results = {
        "schema": SCHEMA,
        "title": "Monitor (simulated)" if review.simulated else "Monitor",
        "tables_format": FORMAT,
        "stamp": review.stamp,
        "status": asdict(status_of(review)),
        "alerts": alert_records(review, review.alerts),
        "data": data,
        "settings": settings,
        "version": version("rater-audit"),
    }
    out.write_json(results)
    whole_span = periods.span(periods.numbers[0], periods.numbers[-1])
    held = f"{data['rows']:,} rows by {data['raters']:,} raters, over {whole_span}"
    given = ", ".join(f"{name.replace('_', ' ')}: {spelt(value)}" for name, value in settings.items())
    written = f"{wording.listed(list(tables))}, as CSV and Parquet in tables/"
    return definitions([("History", held), ("Settings", given), ("Tables", written)])
