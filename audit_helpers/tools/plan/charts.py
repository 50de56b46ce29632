"""A plan's power, against its size and against the true shift."""

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.tools.plan.production import SecondLookPlan
from audit_helpers.tools.plan.sizing import Plan

# The theme asks a log only whether it is simulated, as a plan's rehearsals are.
_REHEARSED = theme.Origin(simulated="rehearsed")


def power_by_size(plan: Plan | SecondLookPlan) -> alt.LayerChart:
    """Draw the power against the number of raters in a study, or of second looks.

    Parameters
    ----------
    plan : Plan or SecondLookPlan
        From `make_plan`. Its ``power_by_size()`` is the table behind the chart.

    Returns
    -------
    altair.LayerChart
    """
    gives = f"give {percent(plan.power)} power for a shift of {plan.request.shift:g} points"
    if isinstance(plan, SecondLookPlan):
        along, axis, planned = "second_looks", "Second looks", len(plan.schedule)
    else:
        along, planned = "raters", plan.shape.raters
        axis = f"Raters, each making {plan.shape.sessions * plan.shape.session_size:,} judgments"
    title = f"{planned:,} {along.replace('_', ' ')} {gives}"
    return _curve(plan, plan.power_by_size(), along=along, axis=axis, planned=planned, title=title)


def power_by_shift(plan: Plan | SecondLookPlan) -> alt.LayerChart:
    """Draw the power against the size of the true shift.

    Parameters
    ----------
    plan : Plan or SecondLookPlan
        From `make_plan`. Its ``power_by_shift()`` is the table behind the chart.

    Returns
    -------
    altair.LayerChart
    """
    title = f"This plan has {percent(plan.request.power)} power for a shift of {plan.shift_found:.1f} points"
    axis = "True shift (percentage points)"
    return _curve(
        plan, plan.power_by_shift(), along="shift", axis=axis, planned=plan.request.shift, title=title
    )


def percent(chance: float) -> str:
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _curve(
    plan: Plan | SecondLookPlan, table: pd.DataFrame, along: str, axis: str, planned: float, title: str
) -> alt.LayerChart:
    x = alt.X(f"{along}:Q", title=axis, axis=alt.Axis(tickCount=8))
    y = alt.Y(
        "power:Q",
        title="Chance that P2 is supported",
        scale=alt.Scale(domain=[0, 1]),
        axis=alt.Axis(format="%"),
    )
    tooltip = [alt.Tooltip(f"{name}:Q", format=".0%" if name == "power" else ",.4~r") for name in table]
    aim = alt.Chart(pd.DataFrame({"power": [plan.request.power]})).mark_rule(
        color=theme.GREY, strokeDash=[4, 4]
    )
    here = alt.Chart(pd.DataFrame({along: [planned], "power": [round(plan.power, 3)]}))
    chart = alt.layer(
        aim.encode(y=y),
        alt.Chart(table.round(3))
        .mark_line(color=theme.BLUE, strokeWidth=2.5)
        .encode(x=x, y=y, tooltip=tooltip),
        here.mark_point(filled=True, size=110, opacity=1, color=theme.INK).encode(x=x, y=y),
    )
    return theme.finish(
        _REHEARSED, chart, title, "The dot is this plan, and the dashed line the power asked for."
    )
