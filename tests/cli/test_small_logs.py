"""A log that is too small or too flat for a test says why, and no file ends in a traceback."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main

CASES = Path(__file__).parents[1] / "reading" / "cases"


def log(raters=4, items=15):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "rater": f"r{rater}",
            "time": pd.Timestamp("2026-03-02T09:00:07Z") + pd.Timedelta(hours=rater, minutes=3 * at),
            "response_a": f"That sounds hard, and I am sorry about plan {item}.",
            "response_b": f"Write down three options for plan {item}.",
            "choice": random.choice(["a", "b"]),
        }
        for rater in range(raters)
        for at, item in enumerate(random.permutation(items))
    )


FLAT = {
    "With 1 rater": log(raters=1),
    "Only 40 judgments": log(raters=40, items=1),
    "Too few pairs (15)": log(),
    'Every choice is "a"': log().assign(choice="a"),
    "Nothing in this log records time": log().assign(time="2026-03-02T09:00:07Z"),
    "Too few judgments tell fresh from late": log().assign(response_a="Yes.", response_b="No."),
    "nothing is left to change": log(6, 20).pipe(
        lambda rows: rows.assign(choice=np.where(rows["response_a"].str.contains("1"), "a", "b"))
    ),
}


@pytest.mark.parametrize("cause", FLAT)
def test_a_flat_log_is_told_the_true_cause(cause, tmp_path, capsys):
    FLAT[cause].to_csv(tmp_path / "log.csv", index=False)
    assert main(["check", str(tmp_path / "log.csv")]) == 0
    printed = capsys.readouterr().out
    assert cause in printed and "second rater" not in printed and "15 of 15" not in printed
    assert not ah.audit(ah.load(FLAT[cause])).conclusion.testable


@pytest.mark.parametrize("pattern", ["deliveries/*", "forms/*", "tools/*-three-*", "tools/*-reviewer.*"])
def test_each_case_is_audited_or_refused_with_readings_that_are(pattern):
    files = sorted(CASES.glob(pattern))
    assert files
    for file in files:
        try:
            logs = [ah.load(file)]
        except ah.InputError as refusal:
            logs = [ah.load(file, **reading) for reading in refusal.readings[:1]]
        for each in logs:
            assert json.dumps(ah.audit(each).to_dict(), allow_nan=False), file.name
