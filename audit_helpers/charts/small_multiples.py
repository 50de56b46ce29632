"""Every measure's change in each group of a column."""

from typing import Any

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.findings import wording
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log

PANELS_A_ROW = 4


def groups(log: Log, changes: Changes, by: str) -> Any:
    """A small chart for each measure, with a row for each group.

    Parameters
    ----------
    log : Log
    changes : Changes
        From `find_changes`.
    by : str
        One of the columns that it was broken down by.

    Returns
    -------
    altair.FacetChart or None
        None if the column has no two groups of five raters or more.

    Examples
    --------
    >>> halves = log.assign(half=log.table()["rater"] % 2)
    >>> ah.charts.groups(halves, ah.find_changes(halves, "ties", by="half"), "half").to_dict()["description"]
    'By half, the groups do not clearly differ'
    """
    shown = [
        member
        for member in changes.members
        if member.by == by and theme.is_worth_drawing(member.shown_interval, member.unit)
    ]
    rows = [(_panel_name(m), m.group, m.estimate, *m.shown_interval, m.verdict.label) for m in shown]
    if not rows:
        return None
    table = pd.DataFrame(rows, columns=["measure", "group", "estimate", "low", "high", "result"]).round(2)
    marks = alt.Chart().encode(
        y=alt.Y("group:N", title=None, axis=alt.Axis(ticks=False, domain=False, labelLimit=150)),
        color=theme.colour("result", theme.VERDICT_COLOURS, table["result"]),
        tooltip=theme.interval_tooltip("measure", "group", "result"),
    )
    x = alt.X("low:Q", title=None, axis=alt.Axis(tickCount=3, labelFontSize=10, grid=False))
    panel = alt.layer(
        alt.Chart().mark_rule(color=theme.INK).encode(x=alt.datum(0)),
        marks.mark_rule(strokeWidth=2).encode(x=x, x2="high:Q"),
        marks.mark_point(filled=True, size=45, opacity=1).encode(x="estimate:Q"),
        data=table,
        width=135,
        height=alt.Step(15),
    )
    header = alt.Header(title=None, labelFontSize=12, labelPadding=2, labelAnchor="start")
    facet = alt.Facet("measure:N", sort=list(table["measure"].unique()), header=header)
    chart = panel.facet(facet, columns=PANELS_A_ROW, spacing=12).resolve_scale(x="independent")
    differing = [
        wording.label(next(member for member in changes.members if member.measure == difference.measure))
        for difference in changes.differences
        if difference.by == by
    ]
    title = f"By {by}, the groups do not clearly differ"
    if differing:
        title = f"By {by}, the groups differ in {wording.listed(differing)}"
    note = (
        "The change from fresh to late. Each line is its own interval; the colour allows for all the tests."
    )
    drawn = {member.measure for member in shown}
    if left_out := [member.measure for member in changes.overall if member.measure not in drawn]:
        note += f" The groups have too little data for {wording.listed(left_out, 'or')}."
    return theme.titled(log, chart, title, note)


def _panel_name(member: Member) -> str:
    name, unit = member.measure.replace("_", " "), wording.unit_of_change(member.unit)
    return name if unit in (name, "") else f"{name} ({unit})"
