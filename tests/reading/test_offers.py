"""A refusal names only readings that were tried, and `check` shows what each gives."""

import json

import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main
from audit_helpers.reading.files import Excerpt

COUNTS = ("judgments", "raters", "items", "sessions")


def checked(capsys, *words):
    code = main(["check", *map(str, words), "--json"])
    return code, json.loads(capsys.readouterr().out)


@pytest.fixture
def undated(plain):
    return plain.assign(time=[f"03/04/2025 10:{minute:02}" for minute in range(len(plain))])


def test_each_offered_reading_gives_the_counts_that_it_promised(undated, save, capsys):
    log = save(undated.rename(columns={"rater": "who"}))
    code, refusal = checked(capsys, log, "--map", "rater=who")
    assert (code, refusal["error"].count("--date-order day-first")) == (2, 0)
    assert [reading["flags"] for reading in refusal["readings"]] == [
        ["--map", "rater=who", "--date-order", order] for order in ("day-first", "month-first")
    ]
    for reading in refusal["readings"]:
        code, data = checked(capsys, log, *reading.pop("flags"))
        assert (code, reading) == (0, {name: data[name] for name in COUNTS})


def test_the_examples_tell_the_readings_apart_and_one_can_be_saved(undated, save, tmp_path, capsys):
    log, config = str(save(undated)), str(tmp_path / "audit.toml")
    assert main(["check", log]) == 2
    printed = capsys.readouterr().err
    assert (
        printed.index("03 April 2025")
        < printed.index("2. --date-order month-first")
        < printed.index("04 March")
    )
    assert checked(capsys, log, "--reading", 3)[0] == 2
    assert checked(capsys, log, "--reading", 2, "--save", config)[0] == 0
    assert ah.load(log, config=config).describe()["start"].startswith("2025-03-04")
    assert "exists already" in checked(capsys, log, "--reading", 1, "--save", config)[1]["error"]


def test_a_further_refusal_is_followed_and_a_reading_that_fails_is_dropped(undated, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        undated.to_excel(book, sheet_name="March", index=False)
        undated.assign(time="soon").to_excel(book, sheet_name="April", index=False)
    with pytest.raises(ah.InputError, match="--sheet March --date-order day-first or") as refusal:
        ah.load(tmp_path / "log.xlsx")
    assert [reading["sheet"] for reading in refusal.value.readings] == ["March", "March"]


def test_a_large_log_is_tried_on_its_first_rows_unless_the_fault_lies_beyond(
    undated, save, capsys, monkeypatch
):
    monkeypatch.setattr(Excerpt, "ROWS", 5)
    first = checked(capsys, save(undated))[1]["readings"][0]
    assert (first["judgments"], first["first_rows"]) == (5, 5)
    undated.loc[:8, "time"] = undated["time"].str.replace("03/04/2025", "2025-04-03")
    whole = checked(capsys, save(undated))[1]["readings"][0]
    assert (whole["judgments"], "first_rows" in whole) == (12, False)


@pytest.mark.parametrize("words", [["missing.csv"], ["missing.csv", "--map", "rater"]])
def test_any_refusal_is_json(words, capsys):
    code, refusal = checked(capsys, *words)
    assert (code, refusal["readings"], words[-1] in refusal["error"]) == (2, [], True)


def test_a_sheet_or_dimension_that_is_offered_was_tried(plain, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        plain.to_excel(book, sheet_name="March", index=False)
        plain[["prompt"]].to_excel(book, sheet_name="Prompts", index=False)
    for wrong, offered in (
        ({"sheet": "May"}, {"sheet": "March"}),
        ({"dimension": "x"}, {"dimension": "overall"}),
    ):
        with pytest.raises(ah.InputError) as refusal:
            ah.load(tmp_path / "log.xlsx", **wrong)
        assert refusal.value.readings == (offered,)
