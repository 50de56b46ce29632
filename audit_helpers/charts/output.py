"""Make Altair charts display with no network, in JupyterLab, under papermill and in the report."""

from typing import Any

# JupyterLab 4 has no renderer for a later version, and draws Altair 6's specs under this one.
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"
SVG_MIME = "image/svg+xml"
# vl-convert lays text out in Liberation Sans, which has Arial's widths. A wider font would be clipped.
CHART_FONT = "Arial, Liberation Sans, Helvetica, sans-serif"


def enable_charts() -> None:
    """Display each chart as its Vega-Lite spec and as a picture. Altair's default needs a CDN."""
    import altair as alt

    alt.renderers.register("rater_audit", chart_bundle)
    alt.renderers.enable("rater_audit")


def chart_bundle(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    """The notebook output of one chart."""
    import vl_convert

    spec = {**spec, "config": {"font": CHART_FONT, **spec.get("config", {})}}
    return {
        VEGA_LITE_MIME: spec,
        SVG_MIME: vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]),
        "text/plain": _description(spec),
    }


def _description(spec: dict[str, Any]) -> str:
    title = spec.get("description") or spec.get("title") or "Chart"
    text = title["text"] if isinstance(title, dict) else title
    return " ".join(text) if isinstance(text, list) else str(text)
