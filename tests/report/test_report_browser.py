"""A report, executed for real, in headless Chromium with no network."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from audit_helpers.cli import main

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)> **bold** <!-- é"
CELLS = [
    new_markdown_cell("# Charts\nEach bar is a response."),
    new_code_cell(
        f"""import json, pathlib
import altair as alt
from IPython.display import HTML, Markdown
from audit_helpers import enable_charts
enable_charts()
text = {HOSTILE!r}
pathlib.Path(out_dir, "results.json").write_text(json.dumps({{"title": text}}))
data = alt.Data(values=[{{"response": text, "wins": 3}}, {{"response": "plain", "wins": 1}}])
bars = alt.Chart(data, title=text, width=520, height=120).mark_bar()
bars = bars.encode(x="wins:Q", y="response:N", tooltip=["response:N", "wins:Q"])"""
    ),
    new_code_cell("bars", metadata={"tags": ["summary"]}),
    new_code_cell("bars.transform_filter('datum.wins > 2') + bars.mark_point()"),
    new_code_cell("print(text)"),
    new_code_cell("Markdown('[link](javascript:alert(3)) ' + text)"),
    new_code_cell(
        """HTML('<table style="color: rgb(1, 2, 3)"><tr>' + '<td>unbreakable</td>' * 30 + '</table>')"""
    ),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    nbformat.write(new_notebook(cells=CELLS), folder / "01_charts.ipynb")
    (folder / "log.csv").touch()
    assert (
        main(["run", str(folder / "log.csv"), "--notebooks", str(folder), "--out", str(folder / "out")]) == 0
    )
    return folder / "out" / "report.html"


def test_executed_notebook_holds_each_chart_as_spec_and_picture(report):
    notebook = nbformat.read(report.parent / "notebooks" / "01_charts.ipynb", as_version=4)
    (output,) = notebook.cells[3].outputs
    assert set(output.data) == {"application/vnd.vegalite.v5+json", "image/svg+xml", "text/plain"}


def test_charts_are_live_and_users_text_stays_text(report, open_report):
    opened = open_report(report)
    page = opened.page
    assert opened.drawn_charts() == page.locator("figure.chart.live").count() == 2

    page.locator("#summary .role-mark > path").first.hover()
    assert HOSTILE in page.locator("#vg-tooltip-element.visible").inner_text()
    assert page.locator("#summary .role-title-text").text_content() == HOSTILE
    assert page.locator("h1").inner_text() == page.locator("pre.output").inner_text() == HOSTILE
    assert page.locator("img[src=x], a[href^=javascript]").count() == 0
    opened.assert_quiet()


def test_charts_show_with_scripts_off(report, open_report):
    opened = open_report(report, scripts=False)
    assert opened.drawn_charts() == opened.page.locator("figure.chart > img:visible").count() == 2
    opened.assert_quiet()


def test_print_shows_pictures_and_no_code(report, open_report):
    opened = open_report(report)
    assert opened.page.locator("details.code:visible").count() > 0
    opened.page.emulate_media(media="print")
    assert opened.drawn_charts() == opened.page.locator("figure.chart > img:visible").count() == 2
    assert opened.page.locator("details.code:visible").count() == 0


def test_on_a_phone_only_the_wide_table_scrolls(report, open_report):
    opened = open_report(report, width=375)
    assert opened.drawn_charts() == 2
    assert opened.page.evaluate("document.documentElement.scrollWidth") == 375
    table = opened.page.locator("div.output > table")
    assert table.evaluate("e => e.parentElement.scrollWidth > e.parentElement.clientWidth")
    assert table.evaluate("e => getComputedStyle(e).color") == "rgb(1, 2, 3)"


def test_a_script_that_slips_into_the_page_does_not_run(report, open_report, tmp_path):
    altered = tmp_path / "report.html"
    page = report.read_text(encoding="utf-8").replace("<main>", "<main><script>alert(1)</script>", 1)
    altered.write_text(page, encoding="utf-8")
    opened = open_report(altered)
    assert opened.dialogs == []
    assert "Content Security Policy" in opened.console[0]
