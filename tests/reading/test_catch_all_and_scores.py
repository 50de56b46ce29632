import pandas as pd

from audit_helpers import load


def test_a_lone_wildcard_adds_to_the_built_in_spellings():
    table = pd.DataFrame({"rater": list("wxyz"), "choice": ["left", "right", "no idea", "tie"]})
    data = load(table, choices={"*": "skip"}).describe()
    assert (data["choices"], sum(data["set_aside"].values())) == ({"a": 1, "b": 1, "tie": 1}, 1)


def test_rows_that_differ_only_in_their_scores_are_not_duplicates():
    table = pd.DataFrame(
        {
            "rater": "x",
            "time": "2026-01-05 09:00",
            "choice": "a",
            "authenticity_a": [0.1, 0.7, 0.7],
            "authenticity_b": 0.0,
        }
    )
    assert load(table).describe()["judgments"] == 2
