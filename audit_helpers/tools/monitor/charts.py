"""The dashboard's charts, drawn from the monitor's tidy tables."""

from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.findings import wording
from audit_helpers.log.measures import Kind
from audit_helpers.tools.monitor.periods import EVERYONE, Group, Series
from audit_helpers.tools.monitor.review import Review

_STATES = {"None found": theme.INK, "Shifted": theme.VERMILION}
MOST_TEAMS = 8
Chart = alt.TopLevelMixin


def shift_over_time(review: Review, shifts: pd.DataFrame, series: Series) -> Chart | None:
    """Draw one measure's shift in each period.

    Parameters
    ----------
    review : Review
    shifts : DataFrame
        The `changes` or the `shifts` table.
    series : Series
        Which one to draw, such as `review.main` or `focus_of(review)`.

    Returns
    -------
    An Altair chart, or None if the measure has no estimate.
    """
    own = _of_series(review, shifts, series)
    if own.empty:
        return None
    subject = review.periods.subject(series)
    title = f"The change in {subject}, period by period"
    if shifted := _shifted(review, series):
        title = f"There was a shift in {subject} in {review.periods.name(*shifted)}"
    span = "Early to late in the day" if series.along == "hour" else "Fresh to late"
    chart, note = _estimates(review, own, series, span)
    return _finish(review, chart.properties(width=theme.WIDTH, height=190), title, note)


def workload_over_time(review: Review, workload: pd.DataFrame) -> Chart | None:
    """Draw the median rater's work in each period, from the `workload` table. Returns an Altair chart."""
    own = workload[workload["team"] == EVERYONE]
    if own.empty:
        return None
    numbers = {"judgments": "Judgments", "raters": "Raters", "judgments_a_rater": "By the median rater"}
    table = _placed(review, own)[["at", "when", *numbers]].astype(dict.fromkeys(numbers, float))
    tooltip = [alt.Tooltip(f"{name}:Q", title=title, format=",") for name, title in numbers.items()]
    bars = _bars(
        table, "judgments_a_rater", "Judgments a rater", size=min(28, 0.7 * theme.WIDTH / _periods(review))
    )
    chart = bars.encode(x=_time_axis(review), tooltip=["when:N", *tooltip])
    loads = own["judgments_a_rater"]
    latest = review.periods.name(review.periods.numbers[0] + int(own["period"].iloc[-1]) - 1)
    title = f"The median rater made {loads.iloc[-1]:,.0f} judgments in {latest}"
    title += f", against a usual {loads.iloc[:-1].median():,.0f}" if len(loads) > 1 else ""
    note = "The latest week may be part-filled." if review.periods.has_clock else ""
    return _finish(review, chart, title, note)


def shift_by_group(review: Review, shifts: pd.DataFrame, series: Series) -> Chart | None:
    """Draw one measure's shift in each period, with a panel for each group.

    Parameters
    ----------
    review : Review
    shifts : DataFrame
        The `changes` table, or for teams alone the `shifts` table.
    series : Series
        The measure and dimension to draw.

    Returns
    -------
    An Altair chart of up to eight groups of one column, or None. Alerts come first, then the largest shifts.
    """
    groups = review.periods.groups
    own = {label: series._replace(team=label, along="session") for label in groups}
    tables = {label: _of_series(review, shifts, own[label]) for label in groups}
    sizes = {
        label: abs(effect.estimate)
        for label in groups
        if len(tables[label]) and (effect := review.effect_lately(own[label]))
    }
    if not sizes:
        return None
    marked = {sign.series for sign in (*review.active, *review.effort)}
    marked |= {each for one in review.to_deal_with for each in one.shifts}
    named = sorted(label for label in sizes if own[label] in marked)
    labels = sorted(sizes, key=lambda label: (label not in named, -sizes[label]))
    # Groups of different columns overlap, and do not compare.
    columns = {groups[label].by for label in named or labels[:1]}
    labels = [label for label in labels if groups[label].by in columns][:MOST_TEAMS]
    table = pd.concat(
        [tables[label].assign(group=f"{groups[label].by}: {groups[label].name}") for label in labels]
    )
    panels, note = _estimates(review, table, own[labels[0]], "Change")
    subject = review.periods.subject(own[labels[0]]._replace(team=EVERYONE))
    title = f"No group stands out in {subject}"
    if named:
        title = f"The change in {subject} stands out {wording.listed([groups[one].place for one in named])}"
    if len(sizes) > len(labels):
        note += f" These are {len(labels)} of {len(sizes)} groups."
    header = alt.Header(title=None, labelAngle=0, labelOrient="top", labelAnchor="start", labelFontSize=12)
    rows = alt.Row("group:N", sort=list(table["group"].unique()), header=header)
    return _finish(
        review, panels.properties(width=theme.WIDTH, height=70).facet(row=rows, spacing=8), title, note
    )


def shift_by_hour(review: Review) -> Chart | None:
    """Draw the audited style in steps of the day, over the latest weeks. Returns an Altair chart."""
    log = review.periods.log(review.lately[0], review.lately[-1]) if len(review.hours) else None
    if log is None:
        return None
    log = replace(log, simulated="simulated" if review.simulated else "")
    return change_with_state(log, review.hours, _threshold(review, review.main))


def effort_by_group(review: Review, changes: pd.DataFrame) -> Chart | None:
    """As `shift_by_group`, for the measure of effort that has changed. None if there is none."""
    if not review.effort:
        return None
    series = review.effort[0].series
    return shift_by_group(review, changes, series) or shift_over_time(review, changes, series)


def workload_by_hour(review: Review, hourly_workload: pd.DataFrame) -> Chart | None:
    """Draw the latest weeks' work in each hour, from the `hourly_workload` table. Returns an Altair chart."""
    recent = hourly_workload[hourly_workload["period"] > review.lately[0] - review.periods.numbers[0]]
    if recent.empty:
        return None
    table = recent.groupby("hour", as_index=False)["judgments"].sum().astype(int)
    axis = alt.Axis(labelAngle=0, values=list(range(0, 24, 2)))
    chart = _bars(table, "judgments", "Judgments").encode(
        x=alt.X("hour:O", title="Hour of day", scale=alt.Scale(domain=list(range(24))), axis=axis),
        tooltip=["hour:O", alt.Tooltip("judgments:Q", format=",")],
    )
    title = f"The busiest hour starts at {wording.clock(table.loc[table['judgments'].idxmax(), 'hour'])}"
    span = review.periods.span(review.lately[0], review.lately[-1])
    note = f"Over {span}. Hours that could give away under 5 raters are left out."
    return _finish(review, chart, title, note)


def _bars(
    table: pd.DataFrame, column: str, title: str, size: alt.typing.Optional[float] = alt.Undefined
) -> alt.Chart:
    bars = alt.Chart(table, width=theme.WIDTH, height=100).mark_bar(color=theme.BLUE, size=size)
    return bars.encode(y=alt.Y(f"{column}:Q", title=title, axis=alt.Axis(tickCount=4)))


def _of_series(review: Review, shifts: pd.DataFrame, series: Series) -> pd.DataFrame:
    wanted = series._asdict()
    if "group" in shifts:
        group = review.periods.groups.get(wanted.pop("team"), Group("", "", is_team=False))
        wanted |= {"by": group.by, "group": group.name}
    own = shifts[(shifts[list(wanted)] == list(wanted.values())).all(axis=1) & shifts["estimate"].notna()]
    own = _placed(review, own)
    is_shifted = (own["at"] + review.periods.numbers[0] - 1).isin(_shifted(review, series))
    return own[["at", "when", "estimate", "low", "high"]].assign(
        state=np.where(is_shifted, "Shifted", "None found")
    )


def _shifted(review: Review, series: Series) -> list[int]:
    return [one.period for one in review.shifted if series in one.shifts]


def _placed(review: Review, table: pd.DataFrame) -> pd.DataFrame:
    at, periods = table["period"].astype(int), review.periods
    return table.assign(at=at, when=[periods.key(periods.numbers[0] + place - 1) for place in at])


def _periods(review: Review) -> int:
    return review.periods.numbers[-1] - review.periods.numbers[0] + 1


def _time_axis(review: Review) -> alt.X:
    """Periods are numbered and their dates are labels, so that no browser's time zone can move a week."""
    count, periods = _periods(review), review.periods
    ticks = list(range(1, count + 1, -(-count // 6)))
    labels = [periods.key(periods.numbers[0] + tick - 1) for tick in ticks]
    axis = alt.Axis(
        values=ticks, labelExpr=f"{labels}[indexof({ticks}, datum.value)]", grid=False, labelFlush=False
    )
    scale = alt.Scale(domain=[0.4, count + 0.6], nice=False, zero=False)
    return alt.X("at:Q", title="Week beginning" if periods.has_clock else "Delivery", scale=scale, axis=axis)


def _threshold(review: Review, series: Series) -> float:
    """The one that its latest verdict went by."""
    thresholds = [
        audit.usable[series].member.threshold for audit in review.audits.values() if series in audit.usable
    ]
    return thresholds[-1] if thresholds else review.periods.settings.smallest_effect


def _estimates(
    review: Review, table: pd.DataFrame, series: Series, axis: str
) -> tuple[alt.LayerChart | alt.FacetChart, str]:
    """The chart and its note."""
    measure, threshold = review.periods.measure(series.measure), _threshold(review, series)
    colour = theme.colour("state", _STATES, table["state"]).legend(None)
    base = alt.Chart().encode(x=_time_axis(review), color=colour, tooltip=theme.interval_tooltip("when"))
    y = alt.Y("low:Q", title=f"{axis} ({wording.unit_of_change(measure.unit)})", axis=alt.Axis(tickCount=4))
    once = alt.Chart().transform_aggregate(count="count()")
    layers = [
        once.mark_rule(color=theme.INK).encode(y=alt.datum(0)),
        base.mark_rule(strokeWidth=1.5, opacity=0.5).encode(y=y, y2="high:Q"),
        base.mark_point(filled=True, size=45, opacity=1).encode(y="estimate:Q"),
    ]
    if measure.kind is Kind.EFFORT:
        return alt.layer(*layers, data=table), "From fresh to late in a session. Lines are 95% intervals."
    band = once.mark_rect(color=theme.GREY, opacity=0.14).encode(
        y=alt.datum(-threshold), y2=alt.datum(threshold)
    )
    note = f"{theme.band_note(threshold)} One interval in twenty misses by chance, so an alert takes more than that."
    note += " Orange marks a shift." if "Shifted" in set(table["state"]) else ""
    if len(set(review.periods.stretch.values())) > 1:
        note += " Scoring changed along the way, so earlier and later points may not compare."
    return alt.layer(band, *layers, data=table), note


def _finish(review: Review, chart: Chart, title: str, note: str) -> Chart:
    origin = theme.Origin("simulated" if review.simulated else "")
    return theme.titled(origin, chart, title, note).configure_axisY(minExtent=40)
