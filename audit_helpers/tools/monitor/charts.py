"""The dashboard's charts, drawn from the monitor's tidy tables."""

from dataclasses import replace
from typing import Any

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.findings import wording
from audit_helpers.log.measures import Kind
from audit_helpers.tools.monitor.fitting import Series, series_name
from audit_helpers.tools.monitor.periods import EVERYONE, Group
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.status import lately

_STATES = {"None found": theme.INK, "Shifted": theme.VERMILION}
MOST_TEAMS = 8


def shift_over_time(review: Review, shifts: pd.DataFrame, series: Series) -> Any:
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
    subject = series_name(series, review.main, review.periods)
    title = f"The change in {subject}, period by period"
    if shifted := [one.period for one in review.shifted if series in one.shifts]:
        title = f"There was a shift in {subject} in {review.periods.name(*shifted)}"
    span = "Early to late in the day" if series.along == "hour" else "Fresh to late"
    chart = _estimates(review, own, series, f"{span} ({_unit(review, series)})")
    return _finish(review, chart, title, _note(review, series), height=190)


def workload_over_time(review: Review, workload: pd.DataFrame) -> Any:
    """Draw the median rater's work in each period, from the `workload` table. Returns an Altair chart."""
    own = workload[workload["team"] == EVERYONE]
    if own.empty:
        return None
    numbers = {"judgments": "Judgments", "raters": "Raters", "judgments_a_rater": "By the median rater"}
    table = _placed(review, own)[["at", "when", *numbers]].astype(dict.fromkeys(numbers, float))
    chart = (
        alt.Chart(table)
        .mark_bar(color=theme.BLUE, size=min(28, 0.7 * theme.WIDTH / _periods(review)))
        .encode(
            x=_time_axis(review),
            y=alt.Y("judgments_a_rater:Q", title="Judgments a rater", axis=alt.Axis(tickCount=4)),
            tooltip=[
                "when:N",
                *(alt.Tooltip(f"{name}:Q", title=title, format=",") for name, title in numbers.items()),
            ],
        )
    )
    loads = own["judgments_a_rater"]
    latest = review.periods.name(review.periods.numbers[0] + own["period"].iloc[-1] - 1)
    title = f"The median rater made {loads.iloc[-1]:,.0f} judgments in {latest}"
    title += f", against a usual {loads.iloc[:-1].median():,.0f}" if len(loads) > 1 else ""
    note = "The latest week may be part-filled." if review.periods.has_clock else ""
    return _finish(review, chart, title, note, height=100)


def shift_by_group(review: Review, shifts: pd.DataFrame, series: Series) -> Any:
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
    series = series._replace(along="session")
    tables = {
        label: _of_series(review, shifts, series._replace(team=label)) for label in review.periods.groups
    }
    effects = {
        label: lately(review, series._replace(team=label)) for label, own in tables.items() if len(own)
    }
    sizes = {label: abs(effect.estimate) for label, effect in effects.items() if effect}
    marked = [sign.series for sign in (*review.active, *review.effort)]
    marked += [own for one in review.to_deal_with for own in one.shifts]
    named = {own.team for own in marked if own._replace(team=series.team) == series} & set(sizes)
    labels, groups = (
        sorted(sizes, key=lambda label: (label not in named, -sizes[label])),
        review.periods.groups,
    )
    if not labels:
        return None
    # Groups of different columns overlap, and do not compare.
    columns = {groups[label].by for label in named or labels[:1]}
    labels = [label for label in labels if groups[label].by in columns][:MOST_TEAMS]
    headings = {label: f"{groups[label].by}: {groups[label].name}" for label in labels}
    table = pd.concat([tables[label].assign(group=headings[label]) for label in labels])
    panels = _estimates(review, table, series, wording.capitalised(_unit(review, series)))
    panels = panels.properties(width=theme.WIDTH, height=70)
    subject = series_name(series._replace(team=EVERYONE), review.main, review.periods)
    title = f"No group stands out in {subject}"
    if named:
        title = f"The change in {subject} stands out {wording.listed([groups[one].place for one in sorted(named)])}"
    note = _note(review, series)
    if len(sizes) > len(labels):
        note += f" These are {len(labels)} of {len(sizes)} groups."
    # The theme sizes a single view, so the facets take its title and style afterwards.
    themed = _finish(review, panels, title, note, height=70)
    header = alt.Header(title=None, labelAngle=0, labelOrient="top", labelAnchor="start", labelFontSize=12)
    facets = panels.facet(row=alt.Row("group:N", sort=list(headings.values()), header=header), spacing=8)
    return facets.properties(title=themed.title, config=themed.config, description=title)


def effort_by_group(review: Review, changes: pd.DataFrame) -> Any:
    """As `shift_by_group`, for the measure of effort that has changed. None if there is none."""
    if not review.effort:
        return None
    series = review.effort[0].series
    return shift_by_group(review, changes, series) or shift_over_time(review, changes, series)


def workload_by_hour(review: Review, hourly_workload: pd.DataFrame) -> Any:
    """Draw the latest weeks' work in each hour, from the `hourly_workload` table. Returns an Altair chart."""
    recent = hourly_workload[hourly_workload["period"] > review.lately[0] - review.periods.numbers[0]]
    if recent.empty:
        return None
    table = recent.groupby("hour", as_index=False)["judgments"].sum().astype(int)
    chart = (
        alt.Chart(table)
        .mark_bar(color=theme.BLUE)
        .encode(
            x=alt.X(
                "hour:O",
                title="Hour of day",
                scale=alt.Scale(domain=list(range(24))),
                axis=alt.Axis(labelAngle=0, values=list(range(0, 24, 2))),
            ),
            y=alt.Y("judgments:Q", title="Judgments", axis=alt.Axis(tickCount=4)),
            tooltip=["hour:O", alt.Tooltip("judgments:Q", format=",")],
        )
    )
    title = f"The busiest hour starts at {wording.clock(table.loc[table['judgments'].idxmax(), 'hour'])}"
    span = review.periods.span(review.lately[0], review.lately[-1])
    note = f"Over {span}. Hours that could give away under 5 raters are left out."
    return _finish(review, chart, title, note, height=100)


def _of_series(review: Review, shifts: pd.DataFrame, series: Series) -> pd.DataFrame:
    wanted = series._asdict()
    if "group" in shifts:
        group = review.periods.groups.get(wanted.pop("team"), Group("", "", is_team=False))
        wanted |= {"by": group.by, "group": group.name}
    own = shifts[(shifts[list(wanted)] == list(wanted.values())).all(axis=1) & shifts["estimate"].notna()]
    period = own["period"].astype(int) + review.periods.numbers[0] - 1
    shifted = [one.period for one in review.shifted if series in one.shifts]
    state = period.isin(shifted).map({True: "Shifted", False: "None found"})
    return _placed(review, own.assign(state=state))[["at", "when", "state", "estimate", "low", "high"]]


def _placed(review: Review, table: pd.DataFrame) -> pd.DataFrame:
    first = review.periods.numbers[0]
    at = table["period"].astype(int)
    return table.assign(
        at=at, when=[wording.capitalised(review.periods.name(first + place - 1)) for place in at]
    )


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


def _estimates(review: Review, table: pd.DataFrame, series: Series, axis: str) -> Any:
    smallest = review.periods.settings.smallest_effect
    base = alt.Chart().encode(
        x=_time_axis(review),
        color=theme.colour("state", _STATES, table["state"])
        if "Shifted" in set(table["state"])
        else alt.value(theme.INK),
        tooltip=theme.interval_tooltip("when"),
    )
    once = alt.Chart().transform_aggregate(count="count()")
    band = once.mark_rect(color=theme.GREY, opacity=0.14).encode(
        y=alt.datum(-smallest), y2=alt.datum(smallest)
    )
    layers = [
        once.mark_rule(color=theme.INK).encode(y=alt.datum(0)),
        base.mark_rule(strokeWidth=1.5, opacity=0.5).encode(
            y=alt.Y("low:Q", title=axis, axis=alt.Axis(tickCount=4)), y2="high:Q"
        ),
        base.mark_point(filled=True, size=45, opacity=1).encode(y="estimate:Q"),
    ]
    if not _is_effort(review, series):
        layers.insert(0, band)
    return alt.layer(*layers, data=table)


def _is_effort(review: Review, series: Series) -> bool:
    return review.periods.measure(series.measure).kind is Kind.EFFORT


def _unit(review: Review, series: Series) -> str:
    return wording.unit_of_change(review.periods.measure(series.measure).unit)


def _note(review: Review, series: Series) -> str:
    if _is_effort(review, series):
        return "From fresh to late in a session. Lines are 95% intervals."
    note = theme.band_note(review.periods.settings.smallest_effect)
    note += " One interval in twenty misses by chance, so an alert takes more than that."
    if len(set(review.periods.stretch.values())) > 1:
        note += " Scoring changed along the way, so earlier and later points may not compare."
    return note


def origin(review: Review) -> Any:
    """What the theme asks of a log."""
    return theme.Origin("simulated" if review.simulated else "")


def _finish(review: Review, chart: Any, title: str, note: str, height: int) -> Any:
    return theme.finish(origin(review), chart, title, note, height).configure_axisY(minExtent=40)


def shift_by_hour(review: Review) -> Any:
    """Draw the audited style in steps of the day, over the latest weeks. Returns an Altair chart."""
    log = review.periods.log(review.lately[0], review.lately[-1]) if len(review.hours) else None
    if log is None:
        return None
    return change_with_state(
        replace(log, simulated=origin(review).simulated),
        review.hours,
        review.periods.settings.smallest_effect,
    )
