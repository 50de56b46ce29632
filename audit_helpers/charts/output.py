"""Make Altair charts display with no network, in JupyterLab, under papermill and in the report."""

import os
from typing import Any

from audit_helpers.parallel import RUN_VARIABLE

# JupyterLab 4 has no renderer for a later version, and draws Altair 6's specs under this one.
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"
SVG_MIME = "image/svg+xml"
# vl-convert lays text out in Liberation Sans, which has Arial's widths. A wider font would be clipped.
CHART_FONT = "Arial, Liberation Sans, Helvetica, sans-serif"
INK = "#1d2733"
_ON_WHITE = {"font": CHART_FONT, "background": "white"}
_TEXT_COLOURS: dict[str, dict[str, Any]] = {
    "title": {"color": INK, "subtitleColor": "#5a6675"},
    "axis": {
        "labelColor": INK,
        "titleColor": INK,
        "domainColor": "#888",
        "tickColor": "#888",
        "gridColor": "#edf0f3",
    },
    "legend": {"labelColor": INK, "titleColor": INK},
    "header": {"labelColor": INK, "titleColor": INK},
}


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
    import altair as alt

    alt.renderers.register("rater_audit", chart_bundle)
    alt.renderers.enable("rater_audit")


def chart_bundle(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    """The notebook output of one chart."""
    own = spec.get("config", {})
    # JupyterLab's dark theme would turn the text white, and leave our darker marks on black.
    config = {**_ON_WHITE, **own} | {
        name: {**colours, **own.get(name, {})} for name, colours in _TEXT_COLOURS.items()
    }
    spec = {**spec, "config": config}
    bundle = {VEGA_LITE_MIME: spec, "text/plain": _description(spec)}
    if RUN_VARIABLE in os.environ:  # `run` draws the pictures itself, while the kernel goes on.
        return bundle
    import vl_convert

    return bundle | {SVG_MIME: vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])}


def _description(spec: dict[str, Any]) -> str:
    title = spec.get("description") or spec.get("title") or "Chart"
    text = title["text"] if isinstance(title, dict) else title
    return " ".join(text) if isinstance(text, list) else str(text)
