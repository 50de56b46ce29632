"""What the page shows for each tag, from notebooks whose outputs are written by hand."""

from pathlib import Path

import altair as alt
import nbconvert
import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from audit_helpers.cli import main

ENDS = {"rater_audit": {"ends_section": True}}


@pytest.fixture(autouse=True)
def without_the_script(monkeypatch, in_an_awkward_folder):
    monkeypatch.setattr("audit_helpers.report.exporter.vega_bundle", lambda: "")


def shipped(*cells):
    for number, cell in enumerate(cells):
        cell.id = f"09-{number:02}"
    return list(cells)


def text(source, *tags):
    return new_markdown_cell(source, metadata={"tags": list(tags)})


def html(content, metadata=None):
    return new_output(
        "display_data", {"text/html": content, "text/plain": "<object>"}, metadata=metadata or {}
    )


def code(source, *outputs, tags=()):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": list(tags)})


def page_of(*series):
    for number, cells in enumerate(series):
        for cell in cells:
            if cell.cell_type == "code":
                cell.execution_count = 1
        nbformat.write(new_notebook(cells=cells), f"n{number}.ipynb")
    assert main(["render", ".", "--out", "page.html"]) == 0
    return BeautifulSoup(Path("page.html").read_bytes(), "html.parser")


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


def test_an_ending_output_leaves_itself_the_kept_cells_and_the_users_own():
    cells = shipped(
        text("# Stress\nclaim"),
        code("check", html("beside"), html("untestable", ENDS)),
        text("argument"),
        code("chart", html("chart"), html("untestable", ENDS)),
        text("introduction", "caption"),
        code("context", html("context"), tags=["keep"]),
    )
    page = page_of([*cells, text("hunch"), code("mine", html("table"))], [text("# Next\nwhole")])
    assert (
        " ".join(words(page.select_one("#section-n0")))
        == "Stress untestable introduction context hunch table"
    )
    assert words(page.select_one("#section-n1")) == ["Next", "whole"]


def test_neighbouring_details_share_a_fold_with_their_captions():
    checks = [text("## Checks\nwhy", "caption"), code("a", html("one"), tags=["details"]), code("silent")]
    cells = [text("# T"), *checks, code("b", html("two"), tags=["details"]), code("c", html("verdict"))]
    section = page_of(cells).select_one("#section-n0")
    (fold,) = section.select("details.fold")
    assert words(section) == ["T", "verdict"]
    assert [part.get_text() for part in fold.select(":scope > :not(.code)")] == [
        "Checks",
        "why",
        "one",
        "two",
    ]


def test_a_dataframe_keeps_its_index_and_a_plain_altair_chart_needs_no_network():
    frame = pd.DataFrame({"ties": [3]}, index=["north"])
    with alt.renderers.enable("default"):
        chart = alt.Chart(frame).mark_bar().encode(x="ties")._repr_mimebundle_()["text/html"]
    section = page_of([code("a", html(frame._repr_html_()), html(chart))]).select_one("#section-n0")
    assert "north" in words(section)
    assert section.select_one("figure.chart img")["src"].startswith("data:image/svg+xml")
    assert "cdn." not in str(section)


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


def test_nbconvert_gets_an_html_file_and_may_name_another_template(tmp_path):
    notebook = new_notebook(cells=[text("# Data")])
    exporter = nbconvert.get_exporter("rater_audit")
    page, resources = exporter().from_notebook_node(notebook)
    assert "<h2>Data</h2>" in page
    assert resources["output_extension"] == ".html"
    (tmp_path / "own.html.j2").write_text("Only {{ layout.sections[0].title }}")
    own = exporter(template_file=str(tmp_path / "own.html.j2"))
    assert own.from_notebook_node(notebook)[0] == "Only Data"
