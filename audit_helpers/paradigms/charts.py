"""Raters' reliability, drift over the calendar, and known answers against state."""

from collections.abc import Sequence

import altair as alt

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state, shaded_lines
from audit_helpers.findings import wording
from audit_helpers.log.log import Log
from audit_helpers.paradigms.drift import Drift
from audit_helpers.paradigms.references import ReferenceCheck
from audit_helpers.paradigms.review import RoleReview
from audit_helpers.quality.reliability import GOLD

_MEASURE_COLOURS = {"agreement": theme.INK, "ties": theme.GREY, "level": theme.GREY}


def reliability(review: RoleReview | None) -> theme.Chart | None:
    """Draw one dimension's raters in bands, from least to most reliable. None if they do not differ."""
    if review is None or review.bands["reliability"].round(2).nunique() <= 1:
        return None
    log, rates = review.log, 100 * review.bands["reliability"]
    lowest, highest = rates.iloc[[0, -1]]
    did = f"match {review.basis} {lowest:.0f}% to {highest:.0f}% of the time"
    y = alt.Y("reliability:Q", title="Matches (%)").scale(domain=[0, 100])
    if log.kind == "ratings" and review.basis != GOLD:
        rates = 100 - rates
        did = f"are {100 - lowest:.0f} to {100 - highest:.0f} points from {review.basis}"
        y = alt.Y("reliability:Q", title="Mean distance (points)")
    x = alt.X("band:O", title="Bands of raters, least reliable first").axis(labelAngle=0)
    bars = alt.Chart(review.bands.assign(reliability=rates.round(1))).mark_bar(color=theme.GREY)
    where = f" in {log.dimension}" if len(log.dimensions) > 1 else ""
    title = f"From the lowest band to the highest, raters {did}{where}"
    note = (
        "Each band is five raters or more, whose rates are shrunk toward the mean as far as chance explains."
    )
    return theme.titled(log, bars.encode(x, y, tooltip=["raters", "reliability"]), title, note, height=130)


def over_the_calendar(log: Log, drift: Drift) -> theme.Chart | None:
    """Draw the periods of the dimension that drifted most clearly, if any did."""
    drifted = drift.changes[drift.changes["drifted"]].sort_values("p")
    if drifted.empty:
        return None
    lead = drifted.iloc[0]
    table = drift.periods[drift.periods["dimension"] == lead["dimension"]]
    x = alt.X("start:O", title="Period beginning").axis(labelAngle=0)
    unit = "Points out of 100" if drift.of_ratings else "Share of judgments (%)"
    chart = shaded_lines(table, x, unit, theme.colour("measure", _MEASURE_COLOURS, table["measure"]))
    title = wording.capitalised(drift.in_words(lead))
    return theme.titled(log, chart, title, "Shades are 95% intervals.", height=170)


def known_answers(log: Log, checks: Sequence[ReferenceCheck], smallest_effect: float) -> theme.Chart | None:
    """Draw the primary dimension's check, in steps of its state. None where the steps may only show other items."""
    for check in checks:
        if check.dimension == log.dimension:
            if check.is_in_changes or check.finding.obstacle:
                return None
            return change_with_state(log, check.curve, smallest_effect, check.finding.lead)
    return None
