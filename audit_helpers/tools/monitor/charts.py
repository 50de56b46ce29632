"""The dashboard's charts. Each is an Altair chart of one of the tidy tables, or None if there is nothing to draw."""

import math
from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.findings import wording
from audit_helpers.log.measures import Kind
from audit_helpers.tools.monitor.periods import EVERYONE, Periods, Series
from audit_helpers.tools.monitor.review import Review

_STATES = {"None found": theme.INK, "Shifted": theme.VERMILION}
MOST_GROUPS, MOST_TICKS = 8, 6


def shift_over_time(review: Review, changes: pd.DataFrame, series: Series) -> theme.Chart | None:
    """Draw one `series` of the `changes` table in each period, such as `review.main` or `focus_of(review)`."""
    table = _of_series(review, changes, series)
    if table.empty:
        return None
    subject = review.periods.subject(series)
    title = f"The change in {subject}, period by period"
    if shifted := _shifted(review, series):
        title = f"There was a shift in {subject} in {review.periods.name(*shifted)}"
    axis = "Early to late in the day" if series.along == "hour" else "Fresh to late"
    chart, note = _estimates(review, table, series, axis)
    return _finish(review, chart.properties(width=theme.WIDTH, height=190), title, note)


def workload_over_time(review: Review, workload: pd.DataFrame) -> theme.Chart | None:
    """Draw the median rater's work in each period, from the `workload` table."""
    periods, own = review.periods, workload[workload["team"] == EVERYONE]
    if own.empty:
        return None
    numbers = {"judgments": "Judgments", "raters": "Raters", "judgments_a_rater": "By the median rater"}
    table = _placed(periods, own, list(numbers))
    tooltip = [alt.Tooltip(f"{name}:Q", title=title, format=",") for name, title in numbers.items()]
    width = min(28, 0.7 * theme.WIDTH / (periods.numbers[-1] - periods.offset))
    bars = _bars(table, "judgments_a_rater", "Judgments a rater", size=width)
    chart = bars.encode(x=_time_axis(periods), tooltip=["when:N", *tooltip])
    *earlier, load = own["judgments_a_rater"]
    latest = periods.name(periods.offset + table["at"].iloc[-1])
    title = f"The median rater made {load:,.0f} judgments in {latest}"
    if earlier:
        title += f", against a usual {np.median(earlier):,.0f}"
    return _finish(review, chart, title, "The latest week may be part-filled." if periods.has_clock else "")


def shift_by_group(review: Review, changes: pd.DataFrame, series: Series) -> theme.Chart | None:
    """Draw the measure and dimension of `series` in each period, with a panel for each of up to eight groups.

    They are the groups of one column. Those with an alert come first, then the largest shifts.
    """
    groups = review.periods.groups
    everyone = series._replace(team=EVERYONE, along="session")
    sizes = {}
    for label in groups:
        if effect := review.effect_lately(everyone._replace(team=label)):
            sizes[label] = abs(effect.estimate)
    if not sizes:
        return None
    marked = {sign.series for sign in review.active + review.effort}
    marked.update(*(one.shifts for one in review.to_deal_with))
    named = sorted(label for label in sizes if everyone._replace(team=label) in marked)
    labels = sorted(sizes, key=lambda label: (label not in named, -sizes[label]))
    # Groups of different columns overlap, and do not compare.
    columns = {groups[label].by for label in named or labels[:1]}
    labels = [label for label in labels if groups[label].by in columns][:MOST_GROUPS]
    tables = {}
    for label in labels:
        name = f"{groups[label].by}: {groups[label].name}"
        tables[name] = _of_series(review, changes, everyone._replace(team=label)).assign(group=name)
    panel, note = _estimates(review, pd.concat(tables.values()), everyone._replace(team=labels[0]), "Change")
    subject = review.periods.subject(everyone)
    title = f"No group stands out in {subject}"
    if named:
        title = f"The change in {subject} stands out {wording.listed([groups[one].place for one in named])}"
    if len(sizes) > len(labels):
        note += f" These are {len(labels)} of {len(sizes)} groups."
    header = alt.Header(title=None, labelAngle=0, labelOrient="top", labelAnchor="start", labelFontSize=12)
    rows = alt.Row("group:N", sort=list(tables), header=header)
    panels = panel.properties(width=theme.WIDTH, height=70).facet(row=rows, spacing=8)
    return _finish(review, panels, title, note)


def shift_by_hour(review: Review) -> theme.Chart | None:
    """Draw the audited style in steps of the day, over the latest weeks."""
    log = review.periods.log_lately() if len(review.hours) else None
    if log is None:
        return None
    log = replace(log, simulated="simulated" if review.simulated else "")
    return change_with_state(log, review.hours, _threshold(review, review.main))


def effort_by_group(review: Review, changes: pd.DataFrame) -> theme.Chart | None:
    """As `shift_by_group`, for the measure of effort that has changed."""
    if not review.effort:
        return None
    series = review.effort[0].series
    return shift_by_group(review, changes, series) or shift_over_time(review, changes, series)


def workload_by_hour(review: Review, hourly_workload: pd.DataFrame) -> theme.Chart | None:
    """Draw the latest weeks' work in each hour, from the `hourly_workload` table."""
    periods = review.periods
    recent = hourly_workload[hourly_workload["period"] + periods.offset >= periods.lately[0]]
    if recent.empty:
        return None
    by_hour = recent.groupby("hour")["judgments"].sum()
    axis = alt.Axis(labelAngle=0, values=list(range(0, 24, 2)))
    chart = _bars(by_hour.reset_index().astype(int), "judgments", "Judgments").encode(
        x=alt.X("hour:O", title="Hour of day", scale=alt.Scale(domain=list(range(24))), axis=axis),
        tooltip=["hour:O", alt.Tooltip("judgments:Q", format=",")],
    )
    note = f"Over {periods.span_lately}. Hours that could give away under 5 raters are left out."
    return _finish(review, chart, f"The busiest hour starts at {wording.clock(by_hour.idxmax())}", note)


def _bars(
    table: pd.DataFrame, column: str, title: str, size: alt.typing.Optional[float] = alt.Undefined
) -> alt.Chart:
    bars = alt.Chart(table, width=theme.WIDTH, height=100).mark_bar(color=theme.BLUE, size=size)
    return bars.encode(y=alt.Y(f"{column}:Q", title=title, axis=alt.Axis(tickCount=4)))


def _of_series(review: Review, changes: pd.DataFrame, series: Series) -> pd.DataFrame:
    wanted = series._asdict()
    by, group, _ = review.periods.groups.get(wanted.pop("team"), ("", "", False))
    wanted |= {"by": by, "group": group}
    own = changes[(changes[list(wanted)] == list(wanted.values())).all(axis=1)].dropna(subset="estimate")
    is_shifted = (own["period"] + review.periods.offset).isin(_shifted(review, series))
    table = _placed(review.periods, own, ["estimate", "low", "high"])
    return table.assign(state=np.where(is_shifted, "Shifted", "None found"))


def _shifted(review: Review, series: Series) -> list[int]:
    return [one.period for one in review.shifted if series in one.shifts]


def _placed(periods: Periods, table: pd.DataFrame, numbers: list[str]) -> pd.DataFrame:
    places = table["period"].astype(int)
    return table[numbers].astype(float).assign(at=places, when=(places + periods.offset).map(periods.key))


def _time_axis(periods: Periods) -> alt.X:
    """Periods are numbered and their dates are labels, so that no browser's time zone can move a week."""
    count = periods.numbers[-1] - periods.offset
    ticks = list(range(1, count + 1, math.ceil(count / MOST_TICKS)))
    labels = [periods.key(periods.offset + tick) for tick in ticks]
    label = f"{labels}[indexof({ticks}, datum.value)]"
    axis = alt.Axis(values=ticks, labelExpr=label, grid=False, labelFlush=False)
    scale = alt.Scale(domain=[0.4, count + 0.6], nice=False, zero=False)
    return alt.X("at:Q", title="Week beginning" if periods.has_clock else "Delivery", scale=scale, axis=axis)


def _threshold(review: Review, series: Series) -> float:
    """The one that its latest verdict went by."""
    for audit in reversed(review.audits.values()):
        if fit := audit.usable.get(series):
            return fit.member.threshold
    return review.periods.settings.smallest_effect


def _estimates(
    review: Review, table: pd.DataFrame, series: Series, axis: str
) -> tuple[alt.LayerChart | alt.FacetChart, str]:
    """The chart and its note."""
    measure = review.periods.measure(series.measure)
    threshold, note = None, "From fresh to late in a session. Lines are 95% intervals."
    if measure.kind is not Kind.EFFORT:
        threshold = _threshold(review, series)
        note = (
            f"{theme.band_note(threshold)} One interval in twenty misses by chance, so an alert takes more."
        )
        if "Shifted" in set(table["state"]):
            note += " Orange marks a shift."
        if len(set(review.periods.stretch.values())) > 1:
            note += " Scoring changed along the way, so earlier and later points may not compare."
    colour = theme.colour("state", _STATES, table["state"]).legend(None)
    x = _time_axis(review.periods)
    y = alt.Y("low:Q", title=f"{axis} ({wording.unit_of_change(measure.unit)})", axis=alt.Axis(tickCount=4))
    base = alt.Chart().encode(x=x, color=colour, tooltip=theme.interval_tooltip("when"))
    lines = base.mark_rule(strokeWidth=1.5, opacity=0.5).encode(y=y, y2="high:Q")
    points = base.mark_point(filled=True, size=45, opacity=1).encode(y="estimate:Q")
    return alt.layer(*theme.reference_marks("y", threshold), lines, points, data=table), note


def _finish(review: Review, chart: theme.Chart, title: str, note: str) -> theme.Chart:
    origin = theme.Origin("simulated" if review.simulated else "")
    return theme.titled(origin, chart, title, note).configure_axisY(minExtent=40)
