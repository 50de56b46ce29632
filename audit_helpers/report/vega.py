"""What the page needs of Vega: a picture of each chart, and the script that makes it live."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import vl_convert
from nbformat import NotebookNode
from platformdirs import user_cache_path

from audit_helpers.errors import InputError
from audit_helpers.storage.whole_files import writing_whole

SVG_MIME = "image/svg+xml"
# What Altair displays unless told otherwise: HTML that fetches its scripts, and ends by passing them the chart.
_IN_ALTAIRS_HTML = re.compile(r'\}\)\((\{.*\}), \{[^{}]*"mode": "vega-lite"[^{}]*\}\);\s*</script>\s*$')


def chart_spec(output: NotebookNode) -> dict[str, Any] | None:
    """The Vega-Lite specification, if the output is a chart."""
    data = output.get("data", {})
    for mime, content in data.items():
        if mime.startswith("application/vnd.vegalite."):
            return content
    found = _IN_ALTAIRS_HTML.search(data.get("text/html", ""))
    return json.loads(found[1]) if found else None


def draw_charts(outputs: Iterable[NotebookNode]) -> None:
    """Give each chart that has none a picture, for print and for a reader with scripts off. Nothing is fetched."""
    for output in outputs:
        if (spec := chart_spec(output)) and SVG_MIME not in output.data:
            output.data[SVG_MIME] = vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])


@cache
def vega_bundle() -> str:
    """Vega, Vega-Lite and Vega-Embed as the text of one script element. Bundling takes seconds, so it is kept."""
    kept = user_cache_path("rater-audit") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    # A browser normalises line ends before it hashes a script, and these two sequences would cut one short.
    script = re.sub(r"\r\n?", "\n", vl_convert.javascript_bundle())  # type: ignore[call-arg]
    script = re.sub(r"<(?=/script|!--)", r"\\x3C", script, flags=re.IGNORECASE)
    with suppress(InputError), writing_whole(kept) as partial:
        partial.write_text(script, encoding="utf-8")
    return script
