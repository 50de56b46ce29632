"""The dashboard's charts, drawn from the monitor's tidy tables."""

from typing import Any

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import change_with_state
from audit_helpers.predictions import wording
from audit_helpers.tools.monitor.fitting import EVERYONE, Series
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.status import lately

_STATES = {"No alert": theme.INK, "Alert": theme.VERMILION}
_POINTS = "Fresh to late (points)"
MOST_TEAMS = 8


def shift_over_time(review: Review, shifts: pd.DataFrame, series: Series) -> Any:
    """One series of the `shifts` table."""
    own = _of_series(review, shifts, series)
    if own.empty:
        return None
    subject = wording.measure_name(series.measure) + " over the day" * (series.along == "hour")
    alerts = [a for a in review.alerts if Series(a.dimension, a.team, a.measure, a.along) == series]
    title = f"No shift in {subject} has reached an alert"
    if alerts:
        title = f"A shift in {subject} raised an alert in {review.periods.name(alerts[0].raised)}"
        title += "" if alerts[0].active else ", which has cleared"
    axis = "Early to late in the day (points)" if series.along == "hour" else _POINTS
    return _finish(review, _estimates(review, own, axis), title, _note(review), height=190)


def workload_over_time(review: Review, workload: pd.DataFrame) -> Any:
    own = workload[workload["team"] == EVERYONE]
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
    title = (
        f"The median rater made {loads.iloc[-1]:,.0f} judgments in {review.periods.name(review.lately[-1])}"
    )
    title += f", against a usual {loads.iloc[:-1].median():,.0f}" if len(loads) > 1 else ""
    return _finish(
        review, chart, title, "The latest week may be part-filled." * review.periods.has_clock, height=100
    )


def shift_by_team(review: Review, shifts: pd.DataFrame) -> Any:
    """The teams with an active alert first, then those with the largest shift lately."""
    effects = {name: lately(review, review.main._replace(team=name)) for name in review.teams.values()}
    sizes = {name: abs(effect.estimate) for name, effect in effects.items() if effect}
    alerting = {alert.team for alert in review.active if alert.kind == "shift"} & set(sizes)
    names = sorted(sizes, key=lambda name: (name not in alerting, -sizes[name]))[:MOST_TEAMS]
    if not names:
        return None
    table = pd.concat(
        [_of_series(review, shifts, review.main._replace(team=name)).assign(team=name) for name in names]
    )
    header = alt.Header(title=None, labelAngle=0, labelOrient="top", labelAnchor="start", labelFontSize=12)
    panels = _estimates(review, table, "Points").properties(width=theme.WIDTH, height=90)
    title = f"{len(alerting) or 'No'} team{'s have' if len(alerting) > 1 else ' has'} a separate shift alert"
    note = _note(review) + f" These are {MOST_TEAMS} of {len(sizes)} teams." * (len(sizes) > MOST_TEAMS)
    # The theme sizes a single view, so the facets take its title and style afterwards.
    themed = _finish(review, panels, title, note, height=90)
    facets = panels.facet(row=alt.Row("team:N", sort=names, header=header), spacing=8)
    return facets.properties(title=themed.title, config=themed.config, description=title)


def workload_by_hour(review: Review, hourly_workload: pd.DataFrame) -> Any:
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
    note = f"Over {review.periods.span(review.lately[0], review.lately[-1])}. Hours with under 5 raters are left out."
    return _finish(review, chart, title, note, height=100)


def _of_series(review: Review, shifts: pd.DataFrame, series: Series) -> pd.DataFrame:
    own = shifts[(shifts[list(series._fields)] == list(series)).all(axis=1) & shifts["estimate"].notna()]
    period = own["period"].astype(int) + review.periods.numbers[0] - 1
    state = pd.Series("No alert", own.index)
    for alert in review.alerts:
        if Series(alert.dimension, alert.team, alert.measure, alert.along) == series:
            state[period.between(alert.raised, alert.last_seen)] = "Alert"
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
    labels = [periods.name(periods.numbers[0] + tick - 1).split()[-1] for tick in ticks]
    axis = alt.Axis(
        values=ticks, labelExpr=f"{labels}[indexof({ticks}, datum.value)]", grid=False, labelFlush=False
    )
    scale = alt.Scale(domain=[0.4, count + 0.6], nice=False, zero=False)
    return alt.X("at:Q", title="Week beginning" if periods.has_clock else "Delivery", scale=scale, axis=axis)


def _estimates(review: Review, table: pd.DataFrame, axis: str) -> Any:
    smallest = review.periods.settings.smallest_effect
    base = alt.Chart().encode(
        x=_time_axis(review),
        color=theme.colour("state", _STATES, table["state"]),
        tooltip=theme.interval_tooltip("when"),
    )
    once = alt.Chart().transform_aggregate(count="count()")
    return alt.layer(
        once.mark_rect(color=theme.GREY, opacity=0.14).encode(y=alt.datum(-smallest), y2=alt.datum(smallest)),
        once.mark_rule(color=theme.INK).encode(y=alt.datum(0)),
        base.mark_rule(strokeWidth=1.5, opacity=0.5).encode(y=alt.Y("low:Q", title=axis), y2="high:Q"),
        base.mark_point(filled=True, size=45, opacity=1).encode(y="estimate:Q"),
        data=table,
    )


def _note(review: Review) -> str:
    band = theme.band_note(review.periods.settings.smallest_effect)
    return f"{band} One interval in twenty misses by chance, so an alert takes more than that."


def origin(review: Review) -> Any:
    """What the theme asks of a log."""
    return theme.Origin("simulated" * review.simulated)


def _finish(review: Review, chart: Any, title: str, note: str, height: int) -> Any:
    return theme.finish(origin(review), chart, title, note, height).configure_axisY(minExtent=40)


def shift_by_hour(review: Review) -> Any:
    return change_with_state(origin(review), review.hours, review.periods.settings.smallest_effect)
