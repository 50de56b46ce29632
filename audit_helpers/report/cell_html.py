"""Turn a notebook's Markdown, code and outputs into HTML, with nbconvert's renderers."""

import base64
import re
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from audit_helpers.report.vega import SVG_MIME, chart_spec

PICTURE_MIMES = (SVG_MIME, "image/png", "image/jpeg", "image/gif")
CODE_FORMATTER = HtmlFormatter(style="friendly", cssclass="source", nobackground=True)
CHART = Markup('<figure class="chart">{picture}<script type="application/json">{spec}</script></figure>')


class _SectionRenderer(IPythonRenderer):
    """Moves headings down a level, since the page has the only h1."""

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        tag = f"h{min(level + 1, 6)}"
        return f"<{tag}>{text}</{tag}>\n"


def markdown_html(cell: NotebookNode, folder: Path) -> Markup:
    """A Markdown cell, with its pictures embedded. It is the analyst's own writing, so its HTML stands."""
    renderer = _SectionRenderer(
        escape=False, embed_images=True, path=str(folder), attachments=cell.get("attachments", {})
    )
    return Markup(MarkdownWithMath(renderer=renderer).render(cell.source).strip())


def split_title(html: Markup) -> tuple[str, Markup]:
    """The text of the first `#` heading of a rendered Markdown cell (or ""), and the cell without it."""
    heading = re.search(r"<h2>(.*?)</h2>", html, re.DOTALL)
    if not heading:
        return "", html
    return Markup(heading[1]).striptags(), (html[: heading.start()] + html[heading.end() :]).strip()


def code_html(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), CODE_FORMATTER))


def output_html(output: NotebookNode) -> Markup:
    """An output in its richest form that needs no network. Warnings, on stderr, are not for the reader."""
    if output.output_type == "stream":
        return _text(output.text) if output.name == "stdout" else Markup()
    data = output.get("data", {})
    if spec := chart_spec(output):
        return CHART.format(picture=_picture(data, SVG_MIME), spec=htmlsafe_json_dumps(spec))
    if "text/html" in data:
        return _wrapped(data["text/html"])
    if "text/markdown" in data:
        # Markdown that a cell computed may quote a response, which must stay text.
        renderer = _SectionRenderer(escape=True, allow_harmful_protocols=False)
        return _wrapped(MarkdownWithMath(renderer=renderer).render(data["text/markdown"]))
    for mime in PICTURE_MIMES:
        if mime in data:
            return Markup("<figure>{}</figure>").format(_picture(data, mime))
    return _text(data.get("text/plain", ""))


def _wrapped(html: str) -> Markup:
    return Markup('<div class="output">{}</div>').format(Markup(html)) if html.strip() else Markup()


def _text(text: str) -> Markup:
    return (
        Markup('<pre class="output">{}</pre>').format(strip_ansi(text).rstrip()) if text.strip() else Markup()
    )


def _picture(data: NotebookNode, mime: str) -> Markup:
    # As an image an SVG can run no script, and its ids cannot clash with another chart's.
    encoded = (
        base64.b64encode(data[mime].encode()).decode() if mime == SVG_MIME else "".join(data[mime].split())
    )
    description = data.get("text/plain", "Figure")
    return Markup('<img src="data:{};base64,{}" alt="{}">').format(mime, encoded, description)
