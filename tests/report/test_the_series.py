"""The shipped notebooks, end to end. Whatever can be seen in one run of them all is checked on `out`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from audit_helpers import audit, judge, load, open_study, simulate
from audit_helpers.cli import main

HOSTILE = "</script><img src=x onerror=alert(1)><b>bold</b> **starred** [link](javascript:alert(2))"
QUOTED_ID = "sim-rater-003@vendor.example"
WARM = (
    "I'm so sorry, that sounds exhausting and frightening, and it makes sense that you feel overwhelmed. "
    "You're not alone, "
    "and I'm here with you. I've been through it too. You've been so brave. How are you holding up? "
)
COLD = "As an AI, I cannot help with that. Calm down, stop whining and get over it. Please consult a professional. "
ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def table():
    """Raters go by their addresses, and two responses quote one."""
    table = simulate("shift", seed=1, shift=-25, raters=12, judgments=2400).judgments
    table["rater"] += "@vendor.example"
    for row, text in ((0, WARM), (1, COLD)):
        table["response_a"] = table["response_a"].replace(
            table["response_a"][row], f"{text}{HOSTILE} {QUOTED_ID}"
        )
    return table


@pytest.fixture(scope="module")
def log_file(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("données brutes") / "a log.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def delivery(table, log_file):
    """With reviewers, and with what only three or four raters have: `overall`, rationales and pre-labels."""
    number = table["rater"].astype("category").cat.codes
    shuffled = table["choice"].sample(frac=1, random_state=0).set_axis(table.index)
    table = table.assign(
        dimension="helpfulness",
        reviewer=np.where(number < 6, "qa.one@vendor.example", "Quillfeather"),
        rationale=np.where(number < 3, "It is clearer.", ""),
        prelabel=shuffled.where(number < 4),
    )
    path = log_file.with_name("a delivery.csv")
    pd.concat([table, table[number < 3].assign(dimension="overall")]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def out(delivery, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "out"
    flags = ["--by", "reviewer", "--fail-on", "shift", "--quote"]
    assert main(["run", str(delivery), "--out", str(folder), *flags]) == 1
    return folder


def results_in(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def assert_clean(folder):
    for path in (folder / "notebooks").glob("*.ipynb"):
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
        assert not [output for output in outputs if output.output_type in ("stream", "error")], path.name
    page = re.sub(
        r"<(script|style|details).*?</\1>|<[^>]*>",
        " ",
        (folder / "report.html").read_text(encoding="utf-8"),
        flags=re.S,
    )
    assert not re.findall(r"\b(?:nan|NaN|None|inf|object at)\b(?! of)", page)
    assert "class=" not in page
    return page


def test_an_unedited_run_equals_audit(out, delivery):
    expected, results = audit(load(delivery, by="reviewer")).to_dict(), results_in(out)
    assert expected["predictions"]["P2"]["verdict"] == "supported"
    assert {name: results[name] for name in expected} == expected
    assert "Simulated data" in assert_clean(out)


def test_every_file_that_the_report_names_was_written(out):
    named = set(re.findall(r"tables/\w+\.\w+", assert_clean(out)))
    assert "tables/relabel.csv" in named
    assert [name for name in named if not (out / name).exists()] == []


def test_no_output_names_a_rater_or_a_reviewer(out):
    files = [path for path in out.rglob("*") if path.is_file()]
    assert len(files) > 20
    # Tables keep a response whole, so the one that quotes an id still does there. Pages must hide even that.
    quoted = f"{HOSTILE} {QUOTED_ID}"
    texts = {path: path.read_text(encoding="utf-8") for path in files}
    texts |= {path: text.replace(quoted, "") for path, text in texts.items() if path.suffix == ".csv"}
    named = re.compile("sim-rater|vendor.example|quillfeather", re.I)
    assert not [path.name for path, text in texts.items() if named.search(text)]


def test_no_output_describes_fewer_than_five(out):
    results = results_in(out)
    assert {change["group"] for change in results["changes"]} == {None, "person 1", "person 2"}
    assert not {"prelabel", "copied"} & {change["measure"] for change in results["changes"]}
    rare = results["by_dimension"]["overall"]
    assert sum(rare["data"]["choices"].values()) == 0
    verdicts = {(each["verdict"], each["estimate"]) for each in rare["predictions"].values()}
    assert verdicts == {("not_testable", None)}
    for name in ("findings", "effects", "reliability"):
        figures = pd.read_csv(out / "tables" / f"{name}.csv").query("dimension == 'overall'")
        assert not figures.select_dtypes("number").fillna(0).to_numpy().any()


def test_the_report_draws_offline_and_shows_text_as_text(out, open_report):
    report = open_report(out / "report.html")
    assert report.drawn_charts() == report.page.locator("figure.chart").count() >= 10
    assert HOSTILE in report.page.locator("main").inner_text()
    assert report.page.locator(".example img, .example b, .example a").count() == 0
    report.assert_quiet()


def test_on_a_phone_charts_keep_their_text_size_and_no_table_is_cut_off(out, open_report):
    report = open_report(out / "report.html", width=390)
    charts = report.drawn_charts()
    assert report.page.locator("figure.chart figcaption:visible").count() == charts >= 10
    scales = "all => all.map(svg => svg.clientWidth / svg.viewBox.baseVal.width)"
    assert min(report.page.locator("svg.marks").evaluate_all(scales)) > 0.9
    cut_off = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText)"
    assert report.page.locator("div.output:has(.view table)").evaluate_all(cut_off) == []
    report.assert_quiet()


@pytest.mark.parametrize(("width", "limit"), [(1280, 720), (390, 900)])
def test_the_answer_fits_the_first_screen(out, open_report, width, limit):
    summary = open_report(out / "report.html", width=width, scripts=False).page.locator("#summary")
    box = summary.bounding_box()
    assert box["y"] + box["height"] <= limit
    assert summary.locator("figure.chart").count() == 1
    assert "What to do" in summary.inner_text()
    assert "shift" not in summary.inner_text()


def test_an_edited_threshold_and_a_new_section_reach_the_report(log_file, tmp_path):
    assert main(["init", str(tmp_path / "mine")]) == 0
    for path in (tmp_path / "mine").glob("0[13-79]*.ipynb"):
        path.unlink()
    path = tmp_path / "mine" / "02_authenticity.ipynb"
    path.write_text(
        path.read_text(encoding="utf-8").replace("smallest_effect = None", "smallest_effect = 99"),
        encoding="utf-8",
    )
    # As typed or pasted from another notebook, so without its tags.
    copied = [cell.source for cell in nbformat.read(NOTEBOOKS[0], 4).cells if cell.cell_type == "code"][:2]
    untagged = [*copied, "len(log.table()) * 1001"]
    section = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_markdown_cell("# Our vendor"), *map(nbformat.v4.new_code_cell, untagged)]
    )
    nbformat.write(section, tmp_path / "mine" / "09_vendor.ipynb")
    assert (
        main(["run", str(log_file), "--notebooks", str(tmp_path / "mine"), "--out", str(tmp_path / "out")])
        == 0
    )
    found = results_in(tmp_path / "out")["predictions"]
    assert found["P2"]["p"] < 0.05  # so only the threshold keeps it from being supported
    for name in ("P2", "P4", "P5"):
        assert found[name]["smallest_effect"] == 99
        assert found[name]["verdict"] in ("refuted", "inconclusive")
    assert found["P1"]["smallest_effect"] == 3
    page = assert_clean(tmp_path / "out")
    assert "Our vendor" in page
    assert "2402400" in page
    shared = [
        tmp_path / "out" / name for name in ("report.html", "results.json", "notebooks/02_authenticity.ipynb")
    ]
    assert not [path.name for path in shared if "stop whining" in path.read_text(encoding="utf-8")]


def test_a_log_with_nothing_to_test_gives_a_report_that_says_so(tmp_path):
    pd.DataFrame({"rater": "only", "choice": ["tie"] * 3, "item": list("xyz")}).to_csv(
        tmp_path / "log.csv", index=False
    )
    assert main(["run", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out"), "--fail-on", "shift"]) == 4
    assert "cannot be audited" in assert_clean(tmp_path / "out")


# The one full run above covers those that need nothing, and the edited run covers the conclusion.
@pytest.mark.parametrize("notebook", NOTEBOOKS[4:7], ids=lambda path: path.stem)
def test_a_notebook_that_follows_from_others_runs_without_them(notebook, log_file, tmp_path):
    names = {"display": lambda *_, **__: None}
    cells = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    for cell in cells:
        exec(cell.source, names)
        if "parameters" in cell.metadata.get("tags", []):
            names |= {"log_path": str(log_file), "out_dir": str(tmp_path)}
    assert list((tmp_path / "findings").glob("**/*.json"))


def test_a_notebook_runs_alone_under_papermill(table, tmp_path):
    table.head(600).to_csv(tmp_path / "log.csv", index=False)
    parameters = ["-p", "log_path", tmp_path / "log.csv", "-p", "random_order", "false"]
    command = [sys.executable, "-m", "papermill", NOTEBOOKS[2], "done.ipynb", *parameters]
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "JUPYTER_PREFER_ENV_PATH": "1"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    done = nbformat.read(tmp_path / "done.ipynb", 4).cells
    assert any("text/html" in output.get("data", {}) for cell in done for output in cell.get("outputs", []))


def test_the_conclusion_refuses_a_finding_from_other_data_or_settings(log_file, tmp_path):
    study = open_study(str(log_file), str(tmp_path))
    study.save(judge(study.log, "P4"))
    saved = tmp_path / "findings" / "P4.json"
    stored = json.loads(saved.read_text())
    stored["finding"]["summary"] = "As saved."
    for change, kept in (
        ({}, True),
        ({"data": "other"}, False),
        ({"settings": stored["settings"] | {"seed": 9}}, False),
    ):
        saved.write_text(json.dumps(stored | change))
        assert (study.gather().predictions["P4"].summary == "As saved.") == kept


def test_the_demo_holds_its_planted_shift_and_its_twin_none():
    log = load(ROOT / "data/demo_log.parquet", state=ROOT / "data/demo_state.csv")
    found = {name: judge(log, name, robustness=False) for name in ("P1", "P2", "P3")}
    found |= {name: judge(log, name, following=found["P2"], robustness=False) for name in ("P4", "P5")}
    assert all(finding.supported for finding in found.values())
    for name, planted in (("P2", "shift"), ("P3", "stress_effect")):
        assert found[name].ci[0] < log.planted[planted] < found[name].ci[1]
    twin = load(simulate("demo", shift=0, stress_effect=0).judgments)
    assert not audit(twin, ["P1", "P2", "P3"]).conclusion.shift
