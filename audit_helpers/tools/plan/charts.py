"""A plan's power, against its size and against the true shift."""

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.tools.plan.plans import Plan, percent

# The theme asks a log only whether it is simulated, as a plan's rehearsals are.
_REHEARSED = theme.Origin(simulated="rehearsed")


def power_by_size(plan: Plan) -> theme.Chart:
    """Draw the power against the number of sentinels, second looks or raters, from `plan.power_by_size()`."""
    counted = plan.size_name.replace("_", " ")
    title = f"{plan.size:,} {counted} give {percent(plan.power)} power for a shift of {plan.request.shift:g} points"
    return _curve(plan, plan.power_by_size(), plan.size_name, counted.capitalize(), plan.size, title)


def power_by_shift(plan: Plan) -> theme.Chart:
    """Draw the power against the size of the true shift, from `plan.power_by_shift()`."""
    title = f"This plan has {percent(plan.request.power)} power for a shift of {plan.shift_found:.1f} points"
    axis = "True shift (percentage points)"
    return _curve(plan, plan.power_by_shift(), "shift", axis, plan.request.shift, title)


def _curve(plan: Plan, table: pd.DataFrame, along: str, axis: str, planned: float, title: str) -> theme.Chart:
    x = alt.X(f"{along}:Q", title=axis, axis=alt.Axis(tickCount=8))
    y = alt.Y("power:Q", title="Chance that P2 is supported").scale(domain=[0, 1]).axis(format="%")
    tooltip = [alt.Tooltip(f"{name}:Q", format=".0%" if name == "power" else ",.4~r") for name in table]
    aim = alt.Chart(pd.DataFrame({"power": [plan.request.power]}))
    here = alt.Chart(pd.DataFrame({along: [planned], "power": [round(plan.power, 3)]}))
    curve = alt.Chart(table.round(3)).mark_line(color=theme.BLUE, strokeWidth=2.5)
    chart = alt.layer(
        aim.mark_rule(color=theme.GREY, strokeDash=[4, 4]).encode(y=y),
        curve.encode(x=x, y=y, tooltip=tooltip),
        here.mark_point(filled=True, size=110, opacity=1, color=theme.INK).encode(x=x, y=y),
    )
    note = "The dot is this plan, and the dashed line the power asked for."
    return theme.titled(_REHEARSED, chart, title, note)
