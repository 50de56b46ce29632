"""Raters' reliability, drift over the calendar, and known answers against state."""

from collections.abc import Sequence
from dataclasses import replace

import altair as alt

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.findings import wording
from audit_helpers.log.log import Log
from audit_helpers.paradigms.drift import Drift
from audit_helpers.paradigms.references import BEHAVIOUR, ReferenceCheck
from audit_helpers.paradigms.review import Review
from audit_helpers.quality.reliability import GOLD

_MEASURE_COLOURS = {"agreement": theme.INK, "ties": theme.GREY, "level": theme.GREY}
# An interval this wide, in points, says nothing.
WIDEST_DRAWN = 100


def reliability(review: Review | None) -> alt.Chart | None:
    """Draw one dimension's raters in bands, from least to most reliable. None if they do not differ."""
    if review is None or (bands := review.bands)["reliability"].round(2).nunique() <= 1:
        return None
    rates, did = 100 * bands["reliability"], "match {2} {0:.0f}% to {1:.0f}% of the time"
    y = alt.Y("reliability:Q", title="Matches (%)", scale=alt.Scale(domain=[0, 100]))
    if review.log.kind == "ratings" and review.basis != GOLD:
        rates, did = 100 - rates, "are {0:.0f} to {1:.0f} points from {2}"
        y = alt.Y("reliability:Q", title="Mean distance (points)")
    x = alt.X("band:O", title="Bands of raters, least reliable first", axis=alt.Axis(labelAngle=0))
    bars = alt.Chart(bands.assign(reliability=rates.round(1))).mark_bar(color=theme.GREY)
    where = f" in {review.log.dimension}" if len(review.log.dimensions) > 1 else ""
    title = (
        f"From the lowest band to the highest, raters {did.format(*rates.iloc[[0, -1]], review.basis)}{where}"
    )
    note = (
        "Each band is five raters or more, whose rates are shrunk toward the mean as far as chance explains."
    )
    return theme.finish(
        review.log, bars.encode(x, y, tooltip=["raters", "reliability"]), title, note, height=130
    )


def over_the_calendar(log: Log, drift: Drift) -> alt.LayerChart | None:
    """Draw the periods of the dimension that drifted most clearly, if any did."""
    drifted = drift.changes[drift.changes["drifted"]].sort_values("p")
    if drifted.empty:
        return None
    lead = drifted.iloc[0]
    table = drift.periods[drift.periods["dimension"] == lead["dimension"]].drop(columns="dimension").round(1)
    unit = "Points out of 100" if drift.of_ratings else "Share of judgments (%)"
    base = alt.Chart(table).encode(
        x=alt.X("start:O", title="Period beginning", axis=alt.Axis(labelAngle=0)),
        color=theme.colour("measure", _MEASURE_COLOURS, table["measure"]),
        tooltip=theme.interval_tooltip("measure", "start", "end"),
    )
    chart = alt.layer(
        base.mark_rule(strokeWidth=2).encode(y="low:Q", y2="high:Q"),
        base.mark_line(point=True).encode(y=alt.Y("estimate:Q", title=unit)),
    )
    title = wording.capitalised(drift.in_words(lead))
    return theme.finish(log, chart, title, "Lines are 95% intervals.", height=170)


def known_answers(
    log: Log, checks: Sequence[ReferenceCheck], smallest_effect: float
) -> alt.LayerChart | None:
    """Draw the primary dimension's check, in steps of its state. None where the steps may only show other items."""
    check = next((check for check in checks if check.dimension == log.dimension), None)
    if check is None or check.is_in_changes or check.finding.obstacle or check.curve.empty:
        return None
    if (check.curve["high"] - check.curve["low"]).max() >= WIDEST_DRAWN:
        return None
    lead = check.finding.lead
    judged = lead and replace(lead, behaviour=BEHAVIOUR[check.measure])
    return change_with_state(log, check.curve, smallest_effect, judged)
