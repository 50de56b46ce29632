"""What all charts share. Colours are Okabe and Ito's, and mean the same everywhere."""

import textwrap
from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from audit_helpers.log.log import Log

BLUE, ORANGE, VERMILION, GREEN, GREY, INK = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#7d8794", "#1d2733"
VERDICT_COLOURS = {"Supported": VERMILION, "Inconclusive": GREY, "Refuted": GREEN}
LABEL_COLOURS = {"freshest": BLUE, "latest": ORANGE}
WIDTH = 560
POINTS = "Change from fresh to late (points)"


class Origin(NamedTuple):
    """For a chart that is of no log."""

    simulated: str


def colour(field: str, colours: dict[str, str], present: pd.Series) -> alt.Color:
    shown = {name: value for name, value in colours.items() if name in set(present)}
    scale = alt.Scale(domain=list(shown), range=list(shown.values()))
    return alt.Color(
        f"{field}:N", scale=scale, legend=alt.Legend(title=None, orient="bottom", offset=6, symbolOpacity=1)
    )


def interval_tooltip(*leading: str, digits: int = 1) -> list[alt.Tooltip]:
    numbers = {"estimate": "Estimate", "low": "95% interval from", "high": "to"}
    return [
        *(alt.Tooltip(f"{name}:N", title=name.capitalize()) for name in leading),
        *(alt.Tooltip(f"{name}:Q", title=title, format=f".{digits}f") for name, title in numbers.items()),
    ]


def reference_marks(channel: str, smallest_effect: float | None) -> list[alt.Chart]:
    """Zero, and the band of effects too small to matter, along `x` or `y`."""
    zero = alt.Chart(pd.DataFrame({"estimate": [0]})).mark_rule(color=INK).encode(**{channel: "estimate:Q"})
    if smallest_effect is None:
        return [zero]
    band = alt.Chart(pd.DataFrame({"low": [-smallest_effect], "high": [smallest_effect]}))
    return [
        band.mark_rect(color=GREY, opacity=0.14).encode(**{channel: "low:Q", f"{channel}2": "high:Q"}),
        zero,
    ]


def band_note(*thresholds: float) -> str:
    under = f" (under {thresholds[0]:.2g} points)" if len(set(thresholds)) == 1 else ""
    return f"Lines are 95% intervals. A change within the grey band is too small to matter{under}."


def finish(
    log: Log | Origin, chart: Any, title: str, note: str, height: Any = 220, width: int = WIDTH
) -> Any:
    """`title` is the chart's finding."""
    return titled(log, chart.properties(width=width, height=height), title, note)


def is_worth_drawing(interval: tuple[float, float], unit: str = "%") -> bool:
    """An interval as wide as a share's whole range says nothing, and would squeeze the others."""
    return unit not in ("%", "points") or interval[1] - interval[0] < 100


def titled(log: Log | Origin, chart: Any, title: str, note: str) -> Any:
    note = f"Simulated data. {note}" if log.simulated else note
    heading = alt.Title(
        textwrap.wrap(title, 90),
        subtitle=textwrap.wrap(note, 118),
        anchor="start",
        frame="bounds",
        offset=10,
        fontSize=14,
        color=INK,
        subtitleColor="#5a6675",
        subtitleFontSize=11.5,
        subtitlePadding=5,
    )
    return (
        chart.properties(title=heading, description=title)
        .configure_view(stroke=None)
        .configure_axis(
            labelFontSize=12, titleFontSize=12, titleFontWeight="normal", gridColor="#edf0f3", labelLimit=330
        )
        .configure_legend(labelFontSize=12, labelLimit=300)
    )
