"""The nbconvert exporter that makes executed notebooks into one HTML file, which needs no network.

`jupyter nbconvert --to rater_audit`, `rater-audit render` and `rater-audit run` all use it. The cells' tags
decide what the page shows, and where.

| tag | on | effect |
|---|---|---|
| `summary` | any cell | moves to the first screen, without its code |
| `provenance` | any cell | moves to the last section |
| `details` | any cell | goes into the fold at the end of its section, which is named after their headings |
| `lesson` | any cell | is for the notebook's reader, and is left out |
| `caption` | Markdown | goes where the next code cell goes, and both are dropped if that displays nothing |
| `keep` | any cell | is shown even after an output has ended its section |

An output with the metadata `{"rater_audit": {"ends_section": true}}` replaces the rest of its section, except for
the cells that a user added or edited.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from nbconvert.exporters import FilenameExtension, TemplateExporter
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from traitlets import Unicode, default

from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError
from audit_helpers.report.series import INJECTED, OURS, PARAMETERS, Notebook, has_tag, said_by
from audit_helpers.report.vega import SVG_MIME, chart_spec, draw_charts, vega_bundle

FOLDER = Path(__file__).parent


class ReportExporter(TemplateExporter):
    """A page with a section for each notebook. `--template-file` takes a template of your own."""

    export_from_notebook = "Rater audit report"
    output_mimetype = "text/html"
    title = Unicode("", help="The page's heading. Unset: the name of the log.").tag(config=True)
    file_extension = FilenameExtension(".html").tag(config=True)
    template_name = Unicode("base").tag(config=True, affects_template=True)
    template_file = Unicode("page.html.j2").tag(config=True, affects_template=True)

    @default("extra_template_paths")
    def _default_extra_template_paths(self) -> list[str]:
        return [str(FOLDER), str(Path.cwd())]

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: dict[str, Any] | None = None, **_: object
    ) -> tuple[str, dict[str, Any]]:
        """One notebook's page, after nbconvert's preprocessors, such as the one of `--execute`."""
        node, resources = super(TemplateExporter, self).from_notebook_node(nb, resources)
        named = resources["metadata"]
        notebook = Notebook(Path(named.get("path") or "", f"{named['name']}.ipynb"), node)
        require_executed(notebook)
        return self.from_notebooks([notebook]), resources

    def from_notebooks(self, notebooks: Sequence[Notebook]) -> str:
        """The page of executed notebooks, in the order given."""
        for notebook in notebooks:
            draw_charts(notebook.outputs)
        scripts = [vega_bundle(), (FOLDER / "page.js").read_text(encoding="utf-8")]
        sheets = [sheet.read_text(encoding="utf-8") for sheet in sorted(FOLDER.glob("*.css"))]
        return self.template.render(
            title=self.title or said_by(notebooks, "title"),
            log_name=said_by(notebooks, "log_name") or (said_by(notebooks, "log") or {}).get("name"),
            layout=lay_out(notebooks),
            show_code=not self.exclude_input,
            styles=[*CODE_FORMATTER.get_token_style_defs(".source"), *sheets],
            scripts=scripts,
            policy=_content_security_policy(scripts),
        )

    def _create_environment(self) -> Environment:
        # nbconvert's own escapes nothing, and users' text must stay text.
        return super()._create_environment().overlay(autoescape=True, trim_blocks=True, lstrip_blocks=True)


def require_executed(notebook: Notebook) -> None:
    """A page of a notebook that stopped halfway would read as a finished audit."""
    code = [cell for cell in notebook.code_cells if cell.source.strip()]
    if any(output.output_type == "error" for output in notebook.outputs):
        cause = "one of its cells failed."
    elif code and not any(cell.execution_count or cell.outputs for cell in code):
        cause = "it has not been run."
    else:
        return
    remedy = "Run all its cells, in JupyterLab or with papermill, and save it."
    raise InputError(cause, remedy, code="not_executed", file=str(notebook.path))


def _content_security_policy(scripts: Sequence[str]) -> str:
    """Only these scripts may run and nothing may be fetched, whatever a response in the log holds."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


PICTURE_MIMES = (SVG_MIME, "image/png", "image/jpeg", "image/gif")
CODE_FORMATTER = HtmlFormatter(style="friendly", cssclass="source", nobackground=True)
CHART = Markup('<figure class="chart">{picture}<script type="application/json">{spec}</script></figure>')


class _SectionRenderer(IPythonRenderer):
    """Moves headings down a level, since the page has the only h1."""

    def heading(self, text: str, level: int, **attrs: object) -> str:
        tag = f"h{min(level + 1, 6)}"
        return f"<{tag}>{text}</{tag}>\n"


def markdown_html(cell: NotebookNode, folder: Path) -> Markup:
    """A Markdown cell, with its pictures embedded. It is the analyst's own writing, so its HTML stands."""
    attached = cell.get("attachments", {})
    renderer = _SectionRenderer(escape=False, embed_images=True, path=str(folder), attachments=attached)
    return Markup(MarkdownWithMath(renderer=renderer).render(cell.source).strip())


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
    text = strip_ansi(text).rstrip()
    return Markup('<pre class="output">{}</pre>').format(text) if text else Markup()


def _picture(data: NotebookNode, mime: str) -> Markup:
    # As an image an SVG can run no script, and its ids cannot clash with another chart's.
    content = data[mime]
    encoded = base64.b64encode(content.encode()).decode() if mime == SVG_MIME else "".join(content.split())
    description = data.get("text/plain", "Figure")
    return Markup('<img src="data:{};base64,{}" alt="{}">').format(mime, encoded, description)


# Such as 02-curve. Jupyter gives a new cell, even a pasted one, an id of another form.
_SHIPPED_ID = re.compile(r"\d\d-.+")


@dataclass(frozen=True)
class Block:
    """What one cell shows, and the code that is folded away under it."""

    html: Markup
    code: Markup = field(default_factory=Markup)
    tags: frozenset[str] = frozenset()
    by_user: bool = False
    ending: Markup | None = None
    """The output that ends the section, if this cell has one."""


@dataclass(frozen=True)
class Blocks:
    """Blocks that are all in view, or all in one fold."""

    blocks: list[Block]
    fold: str | None = None
    """The name of the fold."""


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    groups: list[Blocks]
    ended: bool = False
    line: Markup | None = None
    """The output that ended it, if that is all there is. It then stands as one line, and not as a section."""


@dataclass(frozen=True)
class PageLayout:
    summary: list[Blocks]
    sections: list[Section]


def lay_out(notebooks: Sequence[Notebook]) -> PageLayout:
    summary: list[Block] = []
    provenance: list[Block] = []
    sections: list[Section] = []
    for notebook in notebooks:
        title, blocks = _title_and_blocks(notebook)
        own: list[Block] = []
        for block in blocks:
            if "summary" in block.tags:
                summary.append(block)
            elif "provenance" in block.tags:
                provenance.append(block)
            else:
                own.append(block)
        all_moved = len(own) < len(blocks) and not any(block.html for block in own)
        if not all_moved:
            anchor = f"section-{'-'.join(notebook.path.stem.split())}"
            _add(sections, _section(anchor, title, own))
    if any(block.html for block in provenance):
        sections.append(_section("provenance", "What was read", provenance))
    return PageLayout(_grouped([Block(block.html, tags=block.tags) for block in summary]), sections)


def _add(sections: list[Section], section: Section) -> None:
    """Sections that ended for the same reason share a line."""
    for place, earlier in enumerate(sections):
        if section.line is not None and section.line == earlier.line:
            sections[place] = replace(earlier, title=f"{earlier.title} {section.title}")
            return
    sections.append(section)


def _title_and_blocks(notebook: Notebook) -> tuple[str, list[Block]]:
    title = ""
    blocks: list[Block] = []
    captions: list[int] = []
    for cell in notebook.node.cells:
        tags, by_user = frozenset(cell.metadata.get("tags", ())), _is_by_user(cell)
        if "lesson" in tags and not by_user:
            continue
        if cell.cell_type == "markdown":
            html = markdown_html(cell, notebook.path.parent)
            if not title and (heading := re.search(r"<h2>(.*?)</h2>", html, re.DOTALL)):
                title = Markup(heading[1]).striptags()
                html = (html[: heading.start()] + html[heading.end() :]).strip()
            if "caption" in tags:
                captions.append(len(blocks))
            blocks.append(Block(html, tags=tags, by_user=by_user))
        elif cell.cell_type == "code" and cell.source.strip() and not has_tag(cell, PARAMETERS, INJECTED):
            block = _code_block(cell, tags)
            for place in captions:
                caption = blocks[place]
                html = caption.html if block.html else Markup()
                blocks[place] = Block(html, tags=caption.tags | tags, by_user=caption.by_user or by_user)
            if block.html or not captions:
                blocks.append(block)
            captions = []
    return title or notebook.path.stem, blocks


def _code_block(cell: NotebookNode, tags: frozenset[str]) -> Block:
    shown, ending = [], None
    # The kernel cuts what a cell prints into pieces wherever it happens to flush.
    joined, _ = CoalesceStreamsPreprocessor().preprocess_cell(deepcopy(cell), {}, 0)
    for output in joined.outputs:
        html = output_html(output)
        if output.get("metadata", {}).get(OURS, {}).get("ends_section"):
            ending = ending or html
        else:
            shown.append(html)
    code = Markup(highlight(cell.source, PythonLexer(), CODE_FORMATTER))
    return Block(Markup().join(shown), code, tags, by_user=_is_by_user(cell), ending=ending)


def _is_by_user(cell: NotebookNode) -> bool:
    cell_id = cell.get("id", "")
    return not _SHIPPED_ID.fullmatch(cell_id) or _shipped_sources().get(cell_id, cell.source) != cell.source


@cache
def _shipped_sources() -> dict[str, str]:
    notebooks = (json.loads(path.read_bytes()) for path in notebooks_folder().glob("[0-9]*.ipynb"))
    return {cell.get("id"): "".join(cell["source"]) for one in notebooks for cell in one["cells"]}


def _section(anchor: str, title: str, blocks: list[Block]) -> Section:
    ending = next((block.ending for block in blocks if block.ending is not None), None)
    if ending is None:
        return Section(anchor, title, _grouped(blocks))
    kept = [block for block in blocks if block.html and (block.by_user or "keep" in block.tags)]
    return Section(anchor, title, _grouped([Block(ending), *kept]), ended=True, line=None if kept else ending)


def _grouped(blocks: Sequence[Block]) -> list[Blocks]:
    """Those in view, then the fold, which is named after its headings."""
    shown = list(_with_silent_code_folded(blocks))
    in_view = [block for block in shown if "details" not in block.tags]
    folded = [block for block in shown if "details" in block.tags]
    headings = [Markup(found) for block in folded for found in re.findall(r"<h3>.*?</h3>", block.html)]
    if len(headings) == 1:  # It would stand twice.
        folded = [replace(block, html=block.html.replace(headings[0], "")) for block in folded]
    names = [heading.striptags() for heading in headings]
    name = " · ".join(names if len(names) <= 4 else [*names[:3], "and more"]) or "Details"
    return [group for group in (Blocks(in_view), Blocks(folded, name)) if group.blocks]


def _with_silent_code_folded(blocks: Sequence[Block]) -> Iterator[Block]:
    """Put the code of cells that display nothing into the fold of the next one that does."""
    waiting, tags = Markup(), frozenset[str]()
    for block in blocks:
        waiting += block.code
        if block.html:
            tags = block.tags
            if block.code:
                block, waiting = replace(block, code=waiting), Markup()
            yield block
    if waiting:
        yield Block(Markup(), waiting, tags)
