"""No sum or difference of the groups that the section shows comes down to a few people."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah

POOLED = "(other groups)"
# Each case gives, for runs of raters, their number, team, language and group.
CASES = {
    "a language is a team and one more": [
        (6, "red", "en", "young"),
        (1, "blue", "en", "old"),
        (9, "blue", "sw", "old"),
    ],
    "a group is a team less two": [
        (6, "red", "en", "young"),
        (2, "red", "en", "old"),
        (8, "blue", "en", "old"),
    ],
    "a team of one": [(1, "red", "en", "young"), (7, "blue", "en", "young"), (7, "green", "en", "old")],
    "groups that cross freely": [
        (5, team, "en", group) for team in ("red", "blue") for group in ("young", "old")
    ],
}


def members_of_each_row(table, rows, column):
    """Who is behind each row of one breakdown, as a reader who knew the roster could tell."""
    named = [table[column] == group for group in rows["group"] if group != POOLED]
    pooled = [~table[column].isin(rows["group"])] if POOLED in set(rows["group"]) else []
    return [members.to_numpy(dtype=int) for members in named + pooled]


@pytest.mark.parametrize("case", CASES)
def test_subtraction_across_tables_reveals_no_small_group(case):
    roster = [labels for count, *labels in CASES[case] for _ in range(count)]
    table = pd.DataFrame(roster, columns=["team", "language", "group"]).rename_axis("rater").reset_index()
    declared = {"paradigm": "authority", "affected_groups": {"young": 0.5, "old": 0.5}}
    log = ah.load(
        table.assign(item=1, choice=np.resize(["a", "b"], len(table))), dimensions={"overall": declared}
    )
    coverage, panel = (
        ah.paradigms.measure_coverage(log),
        ah.paradigms.review_log(log)["overall"].representation,
    )

    shown = [np.ones(len(table), dtype=int), *members_of_each_row(table, panel.table, "group")]
    for column, rows in coverage.groupby("by"):
        shown += members_of_each_row(table, rows, column)
    shown = np.unique(shown, axis=0)
    assert len(shown) >= 3
    people = np.count_nonzero(np.array(list(product((-1, 0, 1), repeat=len(shown)))) @ shown, axis=1)
    assert people[people > 0].min() >= 5
