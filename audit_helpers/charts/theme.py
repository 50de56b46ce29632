"""What all charts share. Colours are Okabe and Ito's, and mean the same everywhere.

They display with no network, in JupyterLab, under papermill and in the report.
"""

import os
import textwrap
from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from audit_helpers.log.log import Log
from audit_helpers.parallel import RUN_VARIABLE

Chart = alt.TopLevelMixin

BLUE, ORANGE, VERMILION, GREEN, GREY, INK = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#7d8794", "#1d2733"
VERDICT_COLOURS = {"Supported": VERMILION, "Inconclusive": GREY, "Refuted": GREEN}
WIDTH = 560
INTERVAL = ["estimate", "low", "high"]
# In points. An interval as wide as a share's whole range says nothing, and would squeeze the others.
WIDEST_DRAWN = 100
POINTS = "Change from fresh to late (points)"
# JupyterLab 4 has no renderer for a later version, and draws Altair 6's specs under this one.
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"
SVG_MIME = "image/svg+xml"
# vl-convert lays text out in Liberation Sans, which has Arial's widths. A wider font would be clipped.
CHART_FONT = "Arial, Liberation Sans, Helvetica, sans-serif"
_AXIS_LINES = {"domainColor": "#888", "tickColor": "#888", "gridColor": "#edf0f3"}
_COLOURS = {
    "title": {"color": INK, "subtitleColor": "#5a6675"},
    "axis": {"labelColor": INK, "titleColor": INK, **_AXIS_LINES},
    "legend": {"labelColor": INK, "titleColor": INK},
    "header": {"labelColor": INK, "titleColor": INK},
}


class Origin(NamedTuple):
    """For a chart that is of no log."""

    simulated: str


def colour(field: str, colours: dict[str, str], present: pd.Series) -> alt.Color:
    shown = {name: value for name, value in colours.items() if name in set(present)}
    scale = alt.Scale(domain=list(shown), range=list(shown.values()))
    return alt.Color(f"{field}:N", scale=scale).legend(title=None, orient="bottom", offset=6, symbolOpacity=1)


def interval_tooltip(*leading: str, digits: int = 1) -> list[alt.Tooltip]:
    numbers = {"estimate": "Estimate", "low": "95% interval from", "high": "to"}
    named = [alt.Tooltip(f"{name}:N", title=name.capitalize()) for name in leading]
    return named + [alt.Tooltip(f"{name}:Q", title=numbers[name], format=f".{digits}f") for name in numbers]


def reference_marks(channel: str, smallest_effect: float | None) -> list[alt.Chart]:
    """Zero, and the band of effects too small to matter, along `x` or `y`."""
    zero = alt.Chart(pd.DataFrame({"estimate": [0]})).mark_rule(color=INK).encode(**{channel: "estimate:Q"})
    if smallest_effect is None:
        return [zero]
    return [band(channel, pd.DataFrame({"high": [smallest_effect]})), zero]


def band(channel: str, limits: pd.DataFrame) -> alt.Chart:
    """Grey to each side of zero, as far as `high`."""
    grey = alt.Chart(limits.assign(low=-limits["high"])).mark_rect(color=GREY, opacity=0.14)
    return grey.encode(**{channel: "low:Q", f"{channel}2": "high:Q"})


def band_note(*thresholds: float) -> str:
    under = f" (under {thresholds[0]:.2g} points)" if len(set(thresholds)) == 1 else ""
    return f"Lines are 95% intervals. A change within the grey band is too small to matter{under}."


def is_worth_drawing(interval: tuple[float, float], unit: str = "%") -> bool:
    return unit not in ("%", "points") or interval[1] - interval[0] < WIDEST_DRAWN


def titled(log: Log | Origin, chart: Chart, title: str, note: str = "", **size: int) -> Chart:
    """`title` is the chart's finding. `size` is its `width` or `height`, if those are not the usual ones."""
    note = f"Simulated data. {note}" if log.simulated else note
    heading = alt.Title(textwrap.wrap(title, 90), subtitle=textwrap.wrap(note, 118), anchor="start")
    return (
        chart.properties(title=heading, description=title, **size)
        .configure_title(frame="bounds", offset=10, fontSize=14, subtitleFontSize=11.5, subtitlePadding=5)
        .configure_view(stroke=None, continuousWidth=WIDTH, discreteWidth=WIDTH, continuousHeight=220)
        .configure_axis(labelFontSize=12, titleFontSize=12, titleFontWeight="normal", labelLimit=330)
        .configure_legend(labelFontSize=12, labelLimit=300, symbolOpacity=1)
    )


def enable_charts() -> None:
    """Display each chart as its Vega-Lite spec and as a picture. Altair's default needs a CDN.

    `open_study` calls this, so only a notebook that opens no study has to.

    Examples
    --------
    >>> import altair as alt
    >>> ah.enable_charts()
    >>> alt.renderers.active
    'rater_audit'
    """
    alt.renderers.register("rater_audit", chart_bundle)
    alt.renderers.enable("rater_audit")


def chart_bundle(spec: dict[str, Any], **_: object) -> dict[str, Any]:
    """The notebook output of one chart."""
    own = spec.get("config", {})
    # JupyterLab's dark theme would turn the text white, and leave our darker marks on black.
    config = {name: colours | own.get(name, {}) for name, colours in _COLOURS.items()}
    spec = spec | {"config": {"font": CHART_FONT, "background": "white", **own, **config}}
    bundle = {VEGA_LITE_MIME: spec, "text/plain": _description(spec)}
    if RUN_VARIABLE in os.environ:  # `run` draws the pictures itself, while the kernel goes on.
        return bundle
    import vl_convert

    return bundle | {SVG_MIME: vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])}


def _description(spec: dict[str, Any]) -> str:
    title = spec.get("description") or spec.get("title") or "Chart"
    text = title["text"] if isinstance(title, dict) else title
    return " ".join(text) if isinstance(text, list) else str(text)
