"""Decide from the cells' tags what the page shows, and where.

| tag | on | effect |
|---|---|---|
| `summary` | any cell | moves to the first screen, without its code |
| `provenance` | any cell | moves to the last section |
| `caption` | Markdown | goes where the next code cell goes, and both are dropped if that displays nothing |
| `keep` | any cell | is shown even after an output has ended its section |

An output with the metadata `{"rater_audit": {"ends_section": true}}` replaces the rest of its section.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from markupsafe import Markup
from nbformat import NotebookNode

from audit_helpers.report.cell_html import code_html, markdown_html, output_html, split_title
from audit_helpers.report.series import INJECTED, PARAMETERS, Notebook, has_tag

PROVENANCE_TITLE = "What was read"


@dataclass(frozen=True)
class Block:
    """What one cell shows, and the code that is folded away under it."""

    html: Markup
    code: Markup = field(default_factory=Markup)
    tags: frozenset[str] = frozenset()
    ending: Markup | None = None
    """The output that ends the section, if this cell has one."""


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list[Block]
    ended: bool = False


@dataclass(frozen=True)
class Layout:
    summary: list[Block]
    sections: list[Section]


def lay_out(notebooks: Sequence[Notebook]) -> Layout:
    summary: list[Block] = []
    provenance: list[Block] = []
    sections = []
    for notebook in notebooks:
        title, blocks = _title_and_blocks(notebook)
        own: list[Block] = []
        for block in blocks:
            place = summary if "summary" in block.tags else provenance if "provenance" in block.tags else own
            place.append(block)
        all_moved = len(own) < len(blocks) and not any(block.html for block in own)
        if not all_moved:
            sections.append(_section(f"section-{'-'.join(notebook.path.stem.split())}", title, own))
    if any(block.html for block in provenance):
        sections.append(_section("provenance", PROVENANCE_TITLE, provenance))
    return Layout([block for block in summary if block.html], sections)


def _title_and_blocks(notebook: Notebook) -> tuple[str, list[Block]]:
    title = ""
    blocks: list[Block] = []
    captions: list[int] = []
    for cell in notebook.node.cells:
        tags = frozenset(cell.metadata.get("tags", ()))
        if cell.cell_type == "markdown":
            html = markdown_html(cell, notebook.path.parent)
            if not title:
                title, html = split_title(html)
            if "caption" in tags:
                captions.append(len(blocks))
            blocks.append(Block(html, tags=tags))
        elif cell.cell_type == "code" and cell.source.strip() and not has_tag(cell, PARAMETERS, INJECTED):
            block = _code_block(cell, tags)
            for place in captions:
                caption = blocks[place]
                blocks[place] = Block(caption.html if block.html else Markup(), tags=caption.tags | tags)
            if block.html or not captions:
                blocks.append(block)
            captions = []
    return title or notebook.path.stem, blocks


def _code_block(cell: NotebookNode, tags: frozenset[str]) -> Block:
    shown = [(output, output_html(output)) for output in _with_prints_joined(cell.outputs)]
    endings = (html for output, html in shown if _ends_section(output))
    return Block(Markup().join(html for _, html in shown), code_html(cell.source), tags, next(endings, None))


def _with_prints_joined(outputs: Sequence[NotebookNode]) -> list[NotebookNode]:
    """The kernel cuts what a cell prints into pieces wherever it happens to flush."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if joined and output.get("name") == joined[-1].get("name") == "stdout":
            joined[-1] = NotebookNode(output, text=joined[-1].text + output.text)
        else:
            joined.append(output)
    return joined


def _ends_section(output: NotebookNode) -> bool:
    return bool(output.get("metadata", {}).get("rater_audit", {}).get("ends_section"))


def _section(anchor: str, title: str, blocks: list[Block]) -> Section:
    for place, block in enumerate(blocks):
        if block.ending is not None:
            kept = [later for later in blocks[place + 1 :] if "keep" in later.tags and later.html]
            return Section(anchor, title, [Block(block.ending), *kept], ended=True)
    return Section(anchor, title, list(_with_silent_code_folded(blocks)))


def _with_silent_code_folded(blocks: Sequence[Block]) -> Iterator[Block]:
    """Put the code of cells that display nothing into the fold of the next one that does."""
    waiting = Markup()
    for block in blocks:
        waiting += block.code
        if block.html and block.code:
            yield replace(block, code=waiting)
            waiting = Markup()
        elif block.html:
            yield block
    if waiting:
        yield Block(Markup(), waiting)
