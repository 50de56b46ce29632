"""Decide from the cells' tags what the page shows, and where.

| tag | on | effect |
|---|---|---|
| `summary` | any cell | moves to the first screen, without its code |
| `provenance` | any cell | moves to the last section |
| `details` | any cell | goes into the fold at the end of its section, which is named after their headings |
| `lesson` | any cell | is for the notebook's reader, and is left out |
| `caption` | Markdown | goes where the next code cell goes, and both are dropped if that displays nothing |
| `keep` | any cell | is shown even after an output has ended its section |

An output's metadata can speak for its whole section. With `{"rater_audit": {"ends_section": true}}` it replaces
the rest, and with `folds_section` the rest folds away under it. Neither touches a cell that a user added or edited.
In a notebook's own metadata, `folds_section` folds all of it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache

from markupsafe import Markup
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode

from audit_helpers.bundled import notebooks_folder
from audit_helpers.report.cell_html import code_html, markdown_html, output_html, split_title
from audit_helpers.report.series import INJECTED, OURS, PARAMETERS, Notebook, has_tag

PROVENANCE_TITLE = "What was read"
FOLD_TITLE = "Details"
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
    gist: Markup | None = None
    """The output under which the section folds, if this cell has one. It is not part of `html`."""


@dataclass(frozen=True)
class Group:
    """Blocks that are all in view, or all in one fold."""

    blocks: list[Block]
    fold: str | None = None
    """The name of the fold."""


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    groups: list[Group]
    brief: bool = False
    """Whether it was ended or folded."""
    line: Markup | None = None
    """The output that ended it, if that is all there is. It then stands as one line, and not as a section."""


@dataclass(frozen=True)
class Layout:
    summary: list[Group]
    sections: list[Section]


def lay_out(notebooks: Sequence[Notebook]) -> Layout:
    summary: list[Block] = []
    provenance: list[Block] = []
    sections: list[Section] = []
    for notebook in notebooks:
        title, blocks = _title_and_blocks(notebook)
        own: list[Block] = []
        for block in blocks:
            place = summary if "summary" in block.tags else provenance if "provenance" in block.tags else own
            place.append(block)
        all_moved = len(own) < len(blocks) and not any(block.html for block in own)
        if not all_moved:
            anchor = f"section-{'-'.join(notebook.path.stem.split())}"
            _add(sections, _section(anchor, title, own, folded=_says(notebook.node, "folds_section")))
    if any(block.html for block in provenance):
        sections.append(_section("provenance", PROVENANCE_TITLE, provenance))
    return Layout(_grouped([Block(block.html, tags=block.tags) for block in summary]), sections)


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
        tags = frozenset(cell.metadata.get("tags", ()))
        if "lesson" in tags and not _is_by_user(cell):
            continue
        if cell.cell_type == "markdown":
            html = markdown_html(cell, notebook.path.parent)
            if not title:
                title, html = split_title(html)
            if "caption" in tags:
                captions.append(len(blocks))
            blocks.append(Block(html, tags=tags, by_user=_is_by_user(cell)))
        elif cell.cell_type == "code" and cell.source.strip() and not has_tag(cell, PARAMETERS, INJECTED):
            block = _code_block(cell, tags)
            for place in captions:
                caption = blocks[place]
                html = caption.html if block.html else Markup()
                blocks[place] = Block(
                    html, tags=caption.tags | tags, by_user=caption.by_user or block.by_user
                )
            if block.html or block.gist is not None or not captions:
                blocks.append(block)
            captions = []
    return title or notebook.path.stem, blocks


def _code_block(cell: NotebookNode, tags: frozenset[str]) -> Block:
    shown, ending, gist = [], None, None
    # The kernel cuts what a cell prints into pieces wherever it happens to flush.
    joined, _ = CoalesceStreamsPreprocessor().preprocess_cell(deepcopy(cell), {}, 0)
    for output in joined.outputs:
        html = output_html(output)
        if _says(output, "ends_section"):
            ending = ending or html
        elif _says(output, "folds_section"):
            gist = html
        else:
            shown.append(html)
    html = Markup().join(shown)
    return Block(html, code_html(cell.source), tags, by_user=_is_by_user(cell), ending=ending, gist=gist)


def _says(holder: NotebookNode, key: str) -> bool:
    return bool(holder.get("metadata", {}).get(OURS, {}).get(key))


def _is_by_user(cell: NotebookNode) -> bool:
    cell_id = cell.get("id", "")
    return not _SHIPPED_ID.fullmatch(cell_id) or _shipped_sources().get(cell_id, cell.source) != cell.source


@cache
def _shipped_sources() -> dict[str, str]:
    notebooks = (json.loads(path.read_bytes()) for path in notebooks_folder().glob("[0-9]*.ipynb"))
    return {cell.get("id"): "".join(cell["source"]) for one in notebooks for cell in one["cells"]}


def _section(anchor: str, title: str, blocks: list[Block], *, folded: bool = False) -> Section:
    endings = [Block(block.ending) for block in blocks if block.ending is not None]
    gists = [Block(block.gist) for block in blocks if block.gist is not None]
    if endings:
        kept = [block for block in blocks if block.html and (block.by_user or "keep" in block.tags)]
        line = None if kept else endings[0].html
        return Section(anchor, title, _grouped([endings[0], *kept]), brief=True, line=line)
    if gists or folded:
        # Whoever marked the notebook itself meant their own cells too.
        in_view = [block for block in blocks if block.by_user and block.html and not folded]
        inside = [replace(block, tags=frozenset({"details"})) for block in blocks if block not in in_view]
        return Section(anchor, title, _grouped([*gists[:1], *in_view, *inside]), brief=True)
    return Section(anchor, title, _grouped(blocks))


def _grouped(blocks: Sequence[Block]) -> list[Group]:
    shown = list(_with_silent_code_folded(blocks))
    in_view = [block for block in shown if "details" not in block.tags]
    folded = [block for block in shown if "details" in block.tags]
    groups = [Group(in_view)] if in_view else []
    return [*groups, _fold(folded)] if folded else groups


def _fold(blocks: list[Block]) -> Group:
    headings = [Markup(found) for block in blocks for found in re.findall(r"<h3>.*?</h3>", block.html)]
    if len(headings) == 1:  # It would stand twice.
        blocks = [replace(block, html=block.html.replace(headings[0], "")) for block in blocks]
    names = [heading.striptags() for heading in headings]
    return Group(blocks, " · ".join(names if len(names) <= 4 else [*names[:3], "and more"]) or FOLD_TITLE)


def _with_silent_code_folded(blocks: Sequence[Block]) -> Iterator[Block]:
    """Put the code of cells that display nothing into the fold of the next one that does."""
    waiting, tags = Markup(), frozenset[str]()
    for block in blocks:
        waiting += block.code
        if block.html:
            tags = block.tags
            yield replace(block, code=waiting) if block.code else block
            waiting = Markup() if block.code else waiting
    if waiting:
        yield Block(Markup(), waiting, tags)
