"""No sheet, file or row is left out in silence, and no header is taken for a judgment."""

import json
import shutil

import pandas as pd
import pytest

from audit_helpers import InputError, plan
from audit_helpers.cli import main


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, header=True):
        with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
            for at, sheet in enumerate(sheets):
                sheet.to_excel(book, sheet_name=f"S{at}", index=False, header=header or not at)
        return tmp_path / "log.xlsx"

    return write


def test_a_second_sheet_with_fewer_columns_is_asked_about(read, cases):
    with pytest.raises(InputError, match=r"--sheet '\*'"):
        read(cases / "files/two-sheets.xlsx")
    assert len(read(cases / "files/two-sheets.xlsx", sheet="*").judgments) == 8


def test_sheets_read_together_keep_their_row_numbers_and_need_the_same_names(read, plain, workbook):
    with pytest.raises(InputError, match='sheet 2, row 2: choice is "left-ish"'):
        read(workbook(plain[:6], plain[6:].assign(choice="left-ish").rename(columns=str.upper)), sheet="*")
    with pytest.raises(InputError, match="sheet 2 names its columns otherwise"):
        read(workbook(plain[:6], plain[6:].rename(columns={"rater": "worker"})), sheet="*")


def test_sheets_of_raters_and_pairs_are_no_logs_but_one_with_no_header_warns(read, plain, workbook):
    raters = plain[["rater"]].assign(team="blue", timezone="UTC")
    reading = read(workbook(raters, plain, plain[["prompt", "response_a", "response_b"]]))
    assert (len(reading.judgments), reading.warnings) == (12, ())
    assert "sheet 2" in read(workbook(plain, plain, header=False)).warnings[0]


def test_a_folder_gives_its_tables_and_lists_the_rest(read, cases, tmp_path, capsys):
    folder = shutil.copytree(cases / "files/folder", tmp_path / "in")
    (folder / "notes.txt").write_text("Dear rater, hello, and welcome.\n\nChoose A, or B.\nThank you.\n")
    assert (len(read(folder).judgments), read(folder).warnings) == (24, ())
    (folder / "r0.zip").write_bytes(b"PK")
    (warning,) = read(folder).warnings
    assert "(.zip)" in warning and "r0" not in warning
    assert main(["check", str(folder)]) == 0
    printed = capsys.readouterr().out
    assert "notes.txt" in printed and "r0.zip" in printed


def test_linked_folders_are_read_once_and_a_log_beside_a_report_is_listed(read, plain, save, tmp_path):
    save(plain[:6], "in/first.csv")
    save(plain[6:], "elsewhere/second.csv")
    for name, target in {"a": "elsewhere", "b": "elsewhere", "loop": "in", "up": "."}.items():
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    assert [source.rows for source in read(tmp_path / "in").sources] == [6, 6]
    save("<p>The vendor's own.</p>", "elsewhere/report.html")
    assert "beside a report.html" in read(tmp_path / "in").warnings[0]


@pytest.mark.parametrize("header_rows", [(0, 1, 2), (0, 1)])
def test_a_surveys_extra_header_rows_are_no_judgments(header_rows, read, cases, save):
    lines = (cases / "files/survey-headers.csv").read_text().splitlines(keepends=True)
    reading = read(save("".join([lines[at] for at in header_rows] + lines[3:])))
    assert (len(reading.judgments), reading.set_aside["overall"]) == (12, {})


def test_answers_that_are_spelled_like_names_are_no_header(read, save):
    lines = ["rater,Q1,Q2,Q3", "ann,Response A,Response B,Response A", "bob,Response B,Response B,Response A"]
    assert "".join(read(save("\n".join(lines))).judgments["choice"]) == "ababba"


def test_a_cut_off_file_warns(read, cases):
    assert "last row (13) is cut short" in read(cases / "files/cut-off.csv").warnings[0]


def test_a_file_cut_before_its_last_field_warns_or_is_refused(read, plain, save):
    whole = plain.to_csv(index=False).rstrip()
    for end in range(whole.rindex("\n") + 2, whole.rindex(",") + 1, 7):
        try:
            said = read(save(whole[:end])).warnings[0]
        except InputError as error:
            said = str(error)
        assert "cut short" in said


@pytest.mark.parametrize("keys", [600, 6000])
def test_too_many_keys_are_refused(keys, read, save):
    path = save("\n".join(json.dumps({"rater": "r", f"key {at}": 1}) for at in range(keys)), "log.jsonl")
    with pytest.raises(InputError, match="different keys") as error:
        read(path)
    assert error.value.code == "over_limit"


def test_a_separator_that_ends_each_row_adds_no_column_to_a_queue(plain, save, tmp_path):
    tasks = plain[["prompt", "response_a", "response_b"]].drop_duplicates().to_csv(index=False)
    request = plan.Request(sentinels=0.5)
    made = plan.make_plan(request, pairs=save(tasks.replace("\n", ",\n")), effort=0.01)
    assert list(made.tasks) == ["prompt", "response_a", "response_b"]


def test_the_examples_do_not_warn(read, examples):
    logs = [path for path in examples.iterdir() if not path.name.startswith(("README", "state", "survey"))]
    assert {path.name: found for path in logs if (found := read(path).warnings)} == {}
