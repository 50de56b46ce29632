"""Raters' reliability, drift over the calendar, and known answers against state."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.charts.intervals import interval_rows
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms.drift import Drift
from audit_helpers.paradigms.references import BEHAVIOUR, ReferenceCheck
from audit_helpers.paradigms.review import Review
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Member, Verdict

_MEASURE_COLOURS = {"agreement": theme.INK, "ties": theme.GREY}


def reliability(review: Review) -> Any:
    bands = review.bands
    if bands.empty or bands["reliability"].round(2).nunique() == 1:
        return None
    table = bands.assign(reliability=100 * bands["reliability"]).round(1)
    chart = (
        alt.Chart(table)
        .mark_bar(color=theme.GREY)
        .encode(
            x=alt.X("band:O", title="Bands of raters, least reliable first", axis=alt.Axis(labelAngle=0)),
            y=alt.Y("reliability:Q", title="Matches (%)", scale=alt.Scale(domain=[0, 100])),
            tooltip=["raters", "reliability"],
        )
    )
    lowest, highest = table["reliability"].iloc[[0, -1]]
    where = f" in {review.log.dimension}" * (len(review.log.dimensions) > 1)
    title = (
        "From the lowest band to the highest, "
        f"raters match {review.basis} {lowest:.0f}% to {highest:.0f}% of the time{where}"
    )
    note = (
        "Each band is five raters or more. "
        "Each rater's rate is shrunk toward the mean by as much as chance explains."
    )
    return theme.finish(review.log, chart, title, note, height=130)


def over_the_calendar(log: Log, drift: Drift) -> Any:
    """The dimension that drifted most clearly, if any did."""
    drifted = drift.changes[drift.changes["drifted"]].sort_values("p")
    if drifted.empty:
        return None
    lead = drifted.iloc[0]
    table = drift.periods[drift.periods["dimension"] == lead["dimension"]].drop(columns="dimension").round(1)
    base = alt.Chart(table).encode(
        x=alt.X("start:O", title="Period beginning", axis=alt.Axis(labelAngle=0)),
        color=theme.colour("measure", _MEASURE_COLOURS, table["measure"]),
        tooltip=theme.interval_tooltip("measure", "start", "end"),
    )
    chart = alt.layer(
        base.mark_rule(strokeWidth=2).encode(y="low:Q", y2="high:Q"),
        base.mark_line(point=True).encode(y=alt.Y("estimate:Q", title="Share of judgments (%)")),
    )
    title = (
        f"In {lead['dimension']}, {wording.measure_name(lead['measure'])} "
        f"went from {lead['first']:.0f}% to {lead['last']:.0f}%"
    )
    return theme.finish(log, chart, title, "Lines are 95% intervals.", height=170)


def known_answers(log: Log, checks: Sequence[ReferenceCheck], smallest_effect: float) -> Any:
    """The primary dimension's check, in steps of its state. None where the steps may only show other pairs."""
    check = next((check for check in checks if check.dimension == log.dimension), None)
    if check is None or check.finding.obstacle or check.curve.empty:
        return None
    chart = change_with_state(log, check.curve, smallest_effect)
    title = chart.description.replace(wording.behaviour(check.measure), BEHAVIOUR[check.measure])
    note = f"The last step against the first. {theme.band_note(smallest_effect)}"
    return theme.finish(log, chart, title, note, height=180)


def shift_in_groups(log: Log, members: Mapping[str, Member], smallest_effect: float) -> Any:
    if not members:
        return None
    rows = [(name, m.estimate, *m.ci, m.verdict.label) for name, m in members.items()]
    found = sum(member.verdict is Verdict.SUPPORTED for member in members.values())
    measure = wording.measure_name(next(iter(members.values())).measure)
    title = f"A shift in {measure} through a session is established in {found or 'none'} of these {len(rows)} groups"
    note = f"{theme.band_note(smallest_effect)} Groups whose lines overlap may well not differ."
    return interval_rows(log, rows, theme.VERDICT_COLOURS, title, note, smallest_effect)
