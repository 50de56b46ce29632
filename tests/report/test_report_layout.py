"""What the page shows for each tag, from notebooks whose outputs are written by hand."""

from pathlib import Path

from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from audit_helpers.report.page import render_page
from audit_helpers.report.series import Notebook

ENDS = {"rater_audit": {"ends_section": True}}


def text(source, *tags):
    return new_markdown_cell(source, metadata={"tags": list(tags)})


def html(content, metadata=None):
    return new_output(
        "display_data", {"text/html": content, "text/plain": "<object>"}, metadata=metadata or {}
    )


def code(source, *outputs, tags=()):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": list(tags)})


def page_of(*series):
    notebooks = [Notebook(Path(f"n{i}.ipynb"), new_notebook(cells=cells)) for i, cells in enumerate(series)]
    return BeautifulSoup(render_page(notebooks, title="batch.csv", bundle=""), "html.parser")


def words(element):
    """What a reader sees with the code folded."""
    return [
        word for string in element.strings if not string.find_parent("details") for word in string.split()
    ]


def test_summary_comes_first_and_provenance_last_and_neither_is_repeated():
    page = page_of(
        [
            text("# Data"),
            text("hashes:", "caption"),
            code("h", html("abc"), tags=["provenance"]),
            text("rows"),
        ],
        [text("# Conclusion"), code("s", html("answer"), tags=["summary"]), code("d", html("detail"))],
    )
    contents = "Contents Data Conclusion What was read"
    expected = f"answer {contents} Data rows Conclusion detail What was read hashes: abc"
    assert " ".join(words(page.main)) == expected
    assert not page.select("#summary details")
    assert [link["href"][1:] for link in page.select("nav a")] == [
        s["id"] for s in page.select("nav ~ section")
    ]


def test_a_notebook_whose_cells_all_moved_leaves_no_empty_section():
    page = page_of([text("# Conclusion"), code("import x"), code("s", html("answer"), tags=["summary"])])
    assert words(page.main) == ["answer"]


def test_an_ending_output_leaves_the_title_itself_and_later_kept_cells():
    cells = [
        text("# Stress\nclaim"),
        code("early", html("early"), tags=["keep"]),
        code("check", html("beside"), html("untestable", ENDS)),
        text("argument"),
        code("chart", html("chart")),
        text("introduction", "caption"),
        code("context", html("context"), tags=["keep"]),
    ]
    page = page_of(cells, [text("# Next\nwhole")])
    assert words(page.select_one("#section-n0")) == ["Stress", "untestable", "introduction", "context"]
    assert words(page.select_one("#section-n1")) == ["Next", "whole"]


def test_a_caption_is_dropped_with_a_cell_that_displays_nothing():
    cells = [text("# T"), text("gone", "caption"), code("a"), text("blank", "caption"), code("b", html(""))]
    section = page_of([*cells, text("stays", "caption"), code("c", html("chart"))]).select_one("#section-n0")
    assert words(section) == ["T", "stays", "chart"]
    assert section.details.get_text().split() == ["codec"]


def test_silent_code_shares_the_next_fold_and_parameters_are_not_shown():
    hidden = [code("secret = 1", tags=[tag]) for tag in ("parameters", "injected-parameters")]
    page = page_of([*hidden, code("first"), text("prose"), code("second", html("x")), code("last")])
    folds = [[pre.get_text().strip() for pre in fold.select("pre")] for fold in page.select("details")]
    assert folds == [["first", "second"], ["last"]]


def test_title_is_the_first_real_heading_or_else_the_name():
    page = page_of([text("```\n# comment\n```\n# Q & *A*\n## Part")], [text("no heading")])
    assert [link.get_text() for link in page.select("nav a")] == ["Q & A", "n1"]
    assert [heading.name for heading in page.select("#section-n0 :is(h1, h2, h3)")] == ["h2", "h3"]


def test_prints_are_joined_warnings_left_out_and_pictures_embedded():
    outputs = [
        new_output("stream", name="stdout", text="<b>one"),
        new_output("stream", name="stdout", text=" two\n"),
        new_output("stream", name="stderr", text="FutureWarning"),
        new_output("display_data", {"image/png": "AAAA\n", "text/plain": "a plot"}),
    ]
    section = page_of([code("x", *outputs)]).select_one("#section-n0")
    assert [pre.get_text() for pre in section.select("pre.output")] == ["<b>one two"]
    assert section.img.attrs == {"src": "data:image/png;base64,AAAA", "alt": "a plot"}
